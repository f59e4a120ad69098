"""cuTile Python as a front end."""

import contextlib
import functools
import sys
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from tiletest._cutile import compiler, tuning
from tiletest._frontend import Arguments, Runner
from tiletest._imports import after_import
from tiletest._report import Report
from tiletest._torch import graph


def _redirect(runner: Runner) -> Callable[[], None]:
    def launch(stream: Any, grid: Any, kernel: Any, args: Any, /, **keywords: Any) -> None:
        __tracebackhide__ = True
        # cuda-tile's own refusal, which a program would meet on a GPU.
        is_captured = graph.is_capturing(compiler.handle_of(stream))
        if is_captured and any(isinstance(argument, list) for argument in args):
            raise RuntimeError("List argument in CUDAGraph isn't supported yet")
        call = runner.target, stream, grid, kernel, args
        runner.submit(functools.partial(compiler.compile_launch, *call, **keywords))

    return compiler.redirect(launch, functools.partial(tuning.search_on, runner))


class CuTile:
    kernels = "a tile kernel (@ct.kernel)"

    def owns(self, kernel: object) -> bool:
        package = sys.modules.get("cuda.tile")
        return isinstance(kernel, getattr(package, "kernel", ()))

    def launch(self, runner: Runner, kernel: Any, grid: Any, args: Arguments) -> Report:
        __tracebackhide__ = True
        compiler.provide_driver(lambda: runner.target.capability)
        values = compiler.in_order(kernel, args) if isinstance(args, Mapping) else tuple(args)
        return runner.run(
            functools.partial(
                compiler.compile_launch, runner.target, 0, tuple(grid), kernel, values
            )
        )

    def redirect(self, runner: Runner) -> None:
        compiler.provide_driver(lambda: runner.target.capability)
        after_import("cuda.tile", lambda: _redirect(runner))

    @contextlib.contextmanager
    def intercepting(self, runner: Runner) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            if "cuda.tile" in sys.modules:
                launcher = runner.target
                compiler.provide_driver(lambda: launcher.capability)
                stack.callback(_redirect(runner))
            yield
