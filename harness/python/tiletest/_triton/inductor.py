"""Has torch.compile write Triton kernels, and launch them through Triton's runtime."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

from tiletest import _gpu
from tiletest._imports import adapt_module
from tiletest._torch import graph


def _configure(config: Any) -> None:
    config.use_static_cuda_launcher = False
    config.compile_threads = 1
    config.triton.autotune_pointwise = False
    # Or our choices would be kept for real runs.
    config.autotune_local_cache = config.autotune_remote_cache = False
    if not _gpu.find():
        config.cpu_backend = "triton"


def _allow_cpu(interfaces: Any) -> None:
    interfaces.CpuInterface.raise_if_triton_unavailable = staticmethod(lambda *_: None)


def redirect(
    stands_in: Callable[[], object],
    searching: Callable[[], AbstractContextManager[None]],
    trying: Callable[[object], AbstractContextManager[None]],
) -> None:
    def adapt_tuner(heuristics: Any) -> None:
        tuners = heuristics.CachingAutotuner
        search, run = tuners.benchmark_all_configs, tuners.run

        def try_once(tuner: Any, launcher: Any, *args: Any, **keywords: Any) -> float:
            """The candidates of a user's kernel. Inductor's own are left untried."""
            keywords.pop("with_profiler", None)
            if tuner.custom_kernel:
                with trying(launcher.config):
                    copies, named_copies = tuner.clone_args(*args, **keywords)
                    tuner.reset_to_zero_args(*args, **keywords)
                    launcher(*copies, **named_copies, stream=graph.current_stream())
            return 1.0

        def search_once(tuner: Any, *args: Any, **keywords: Any) -> Any:
            with searching():
                return search(tuner, *args, **keywords)

        def run_on_stream(tuner: Any, *args: Any, stream: Any, **keywords: Any) -> Any:
            """Code that was written for the CPU has none."""
            __tracebackhide__ = True
            return run(tuner, *args, stream=stream or graph.current_stream(), **keywords)

        tuners.bench, tuners.benchmark_all_configs, tuners.run = (
            try_once,
            search_once,
            run_on_stream,
        )

    def keep_driver(helpers: Any) -> None:
        for name in "set_driver_to_cpu", "set_driver_to_gpu":
            choose = getattr(helpers, name)
            setattr(helpers, name, lambda choose=choose: None if stands_in() else choose())

    adapt_module("torch._dynamo.device_interface", _allow_cpu)
    adapt_module("torch._inductor.config", _configure)
    adapt_module("torch._inductor.runtime.triton_helpers", keep_driver)
    adapt_module("torch._inductor.runtime.triton_heuristics", adapt_tuner)
