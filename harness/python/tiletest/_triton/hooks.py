"""Our changes to Triton's runtime. Each leaves Triton as it was while there is no runner."""

import contextlib
import functools
import importlib
import sys
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any

import triton
from triton.compiler import compiler as triton_compiler
from triton.runtime import Autotuner, _allocation

from tiletest import _gpu, _library, _unwritten
from tiletest._frontend import Runner
from tiletest._routing import Routing, setting
from tiletest._triton import arguments, compiler, driver, inductor, markers
from tiletest._tuning import Search

_routing = Routing()
launching_on = _routing.launching_on
_search: ContextVar[Search | None] = ContextVar("search", default=None)
_wants_binary = ContextVar("wants_binary", default=False)


def redirect(runner: Runner) -> None:
    _routing.redirect(runner)
    inductor.redirect(_stand_in, searching, trying)


def _stand_in() -> driver.StandIn | None:
    """None where Triton's own driver and its whole compiler are wanted."""
    runner, gpu = _routing.runner, _gpu.find()
    if runner is None or (gpu and runner.target.judges_real_launch):
        return None
    target = runner.target
    capability = (target.named_capability or gpu.capability) if gpu else target.capability
    return driver.stand_in(capability, alone=_routing.everywhere is not None and not gpu)


def _hook_driver() -> None:
    config: Any = type(triton.runtime.driver)
    active = config.active.fget
    config.active = property(lambda self: _stand_in() or active(self))


def _hook_compiler() -> None:
    make_backend, hash_source = triton_compiler.make_backend, triton_compiler.ASTSource.hash

    def backend_for(target: Any) -> Any:
        if _wants_binary.get() or not (stand_in := _stand_in()):
            return make_backend(target)
        # Inductor asks for the CPU, since that is where its tensors are.
        return compiler.TtirBackend(
            target if target.backend == "cuda" else stand_in.get_current_target()
        )

    def hash_with_file(source: Any) -> Any:
        """Or a copy of a file would be given the TTIR of the first, and its path in findings."""
        return hash_source(source) + (source.fn.fn.__code__.co_filename if _routing.runner else "")

    def read_noting_stage(source: Any, path: str, context: Any, backend: Any) -> None:
        read(source, path, context, backend)
        backend.starts_later = source.ext != "ttir"

    read = triton_compiler.IRSource.__init__
    triton_compiler.IRSource.__init__ = read_noting_stage
    triton_compiler.make_backend = backend_for
    triton_compiler.ASTSource.hash = hash_with_file


class _LaterStages(dict[str, Any]):
    """A kernel's `asm`, which compiles the stages after TTIR if a program asks for one."""

    def __init__(self, kernel: Any) -> None:
        super().__init__({name: text for name, text in kernel.asm.items() if name != "cubin"})
        source = getattr(kernel.src, "path", kernel.src)
        self._arguments = source, kernel.metadata.target, compiler.options_of(kernel)

    def __missing__(self, stage: str) -> Any:
        with setting(_wants_binary, True):
            return triton.compile(*self._arguments).asm[stage]


def _require_allocator() -> None:
    """Raises what Triton's launcher would, though the interpreter needs no scratch memory."""
    allocator = _allocation._allocator.get()
    if isinstance(allocator, _allocation.NullAllocator):
        allocator(0, 0, None)


def _launch(kernel: Any, real: Callable[..., None], *words: Any) -> None:
    """`words` are the arguments of Triton's launcher."""
    __tracebackhide__ = True
    x, y, z, stream, _function, _packed, metadata, on_enter, on_exit, *args = words
    runner, grid = _routing.runner, (int(x), int(y), int(z))
    if runner is None:
        return real(*words)
    if 0 in grid:
        if _unwritten.live:
            empty = compiler.prepare(kernel).compile(kernel, grid, stream, args, lambda: None)
            _unwritten.note_empty_grid(empty)
        return None
    prepared = compiler.prepare(kernel)
    if prepared.needs_allocator:
        _require_allocator()
    if on_enter:
        on_enter(metadata)
    without_hooks = functools.partial(real, *words[:7], None, None, *args)
    runner.submit(functools.partial(prepared.compile, kernel, grid, stream, args, without_hooks))
    if on_exit:
        on_exit(metadata)


def _hook_kernels() -> None:
    kernels = triton_compiler.CompiledKernel
    initialise, launcher = kernels.__init__, kernels.run.fget
    finalise = getattr(kernels, "__del__", lambda _kernel: None)

    def initialise_kernel(kernel: Any, *args: Any, **keywords: Any) -> None:
        initialise(kernel, *args, **keywords)
        if not compiler.has_binary(kernel):
            kernel.asm = _LaterStages(kernel)

    def launcher_of(kernel: Any) -> Any:
        real = launcher(kernel)
        return functools.partial(_launch, kernel, real) if _routing.runner else real

    def finalise_kernel(kernel: Any) -> None:
        if hasattr(kernel, "module") and compiler.has_binary(kernel):
            finalise(kernel)

    kernels.__init__, kernels.__del__ = initialise_kernel, finalise_kernel
    kernels.run = property(launcher_of)


def _hook_arguments() -> None:
    """Before the autotuner and heuristics, which treat arrays as torch's."""
    jit: Any = importlib.import_module("triton.runtime.jit")
    make_binder = jit.create_function_from_signature

    def make_quick_binder(*args: Any) -> Any:
        """It asks tensors only for their types and addresses, which our torch modes leave alone."""
        bind = make_binder(*args)

        def bind_without_modes(*args: Any, **keywords: Any) -> Any:
            with sys.modules["torch"]._C.DisableTorchFunction():
                return bind(*args, **keywords)

        return bind_without_modes if _routing.everywhere and "torch" in sys.modules else bind

    jit.create_function_from_signature = make_quick_binder
    with_grid = triton.KernelInterface.__getitem__

    def subscript(kernel: Any, grid: Any) -> Any:
        def launch(*args: Any, **keywords: Any) -> Any:
            __tracebackhide__ = True
            if _routing.runner:
                args = arguments.as_tensors(args)
                for name, value in keywords.items():
                    keywords[name] = arguments.as_tensors(value)
            return with_grid(kernel, grid)(*args, **keywords)

        return launch

    triton.KernelInterface.__getitem__ = subscript


def searching() -> contextlib.AbstractContextManager[None]:
    runner = _routing.runner
    return setting(_search, runner and Search(runner))


@contextlib.contextmanager
def trying(config: object) -> Iterator[None]:
    """One candidate. The winner is launched again, and so finds memory as unwritten as this did."""
    __tracebackhide__ = True
    runner = _routing.runner
    if runner is None:
        yield
        return
    search = _search.get() or Search(runner)
    with search.candidate(config), launching_on(search):
        yield
    search.rewind_marks()


def _hook_autotuner() -> None:
    """Each configuration is run once, and our choice is never kept for a real launch."""
    bench, check_disk_cache = Autotuner.do_bench, Autotuner.check_disk_cache

    def choices(tuner: Any) -> Any:
        return vars(tuner).setdefault(
            "_tiletest_cache" if _routing.is_for_one_call else "cache", {}
        )

    def tune(tuner: Any, key: Any, configs: Any, benchmark: Callable[[], None]) -> Any:
        return benchmark() if _routing.runner else check_disk_cache(tuner, key, configs, benchmark)

    def run_as_search(tuner: Any, *args: Any, **keywords: Any) -> Any:
        __tracebackhide__ = True
        with searching():
            return run(tuner, *args, **keywords)

    def try_as_candidate(tuner: Any, *args: Any, config: Any, **keywords: Any) -> Any:
        __tracebackhide__ = True
        with trying(config):
            return try_config(tuner, *args, config=config, **keywords)

    run, try_config = Autotuner.run, Autotuner._bench
    Autotuner.run, Autotuner._bench = run_as_search, try_as_candidate
    Autotuner.do_bench = property(
        lambda tuner: driver.run_once if _routing.runner else bench.__get__(tuner),
        lambda tuner, value: vars(tuner).update(do_bench=value),
    )
    Autotuner.cache = property(choices, lambda tuner, value: vars(tuner).update(cache=value))
    Autotuner.check_disk_cache = tune


def install() -> None:
    _library.name_this_python()
    _hook_driver()
    _hook_compiler()
    _hook_kernels()
    _hook_arguments()
    _hook_autotuner()
    markers.install()
