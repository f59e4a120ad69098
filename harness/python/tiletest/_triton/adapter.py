"""Triton as a front end."""

import contextlib
import functools
import sys
from types import ModuleType
from typing import Any

from tiletest._frontend import Arguments, Runner
from tiletest._imports import after_import, driving
from tiletest._recorder import Recorder, call
from tiletest._report import InputError, Report, UnsupportedVersionError
from tiletest._versions import TRITON


@functools.cache
def _hooks() -> ModuleType:
    """Installs the hooks, which do nothing until they have a runner."""
    with driving(TRITON, sys.modules["triton"].__version__):
        from tiletest._triton import hooks

        hooks.install()
    return hooks


def _ignore_tritons_interpreter() -> None:
    """TRITON_INTERPRET=1 changes each kernel as it is defined, Triton's own included."""
    settings = sys.modules["triton.knobs"].runtime
    if settings.interpret and "triton.language" in sys.modules:
        raise InputError("triton has been imported under TRITON_INTERPRET=1; unset that")
    vars(settings)["interpret"] = False


class Triton:
    kernels = "a Triton kernel (@triton.jit)"

    def owns(self, kernel: object) -> bool:
        package = sys.modules.get("triton")
        return isinstance(kernel, getattr(package, "KernelInterface", ()))

    def launch(self, runner: Runner, kernel: Any, grid: Any, args: Arguments) -> Report:
        __tracebackhide__ = True
        inner = kernel
        while hasattr(inner, "run") and not isinstance(inner, sys.modules["triton"].JITFunction):
            inner = inner.fn
        if not hasattr(inner, "run"):
            raise InputError("the kernel was defined under TRITON_INTERPRET=1; unset that")
        recorder = Recorder(runner)
        with _hooks().launching_on(recorder):
            call(kernel[grid], args)
        if recorder.report is None:
            raise InputError("the grid has 0 blocks")
        return recorder.report

    def redirect(self, runner: Runner) -> None:
        def adapt() -> None:
            try:
                _hooks().redirect(runner)
            except UnsupportedVersionError:
                # Raise at a launch instead: torch imports triton in programs that make none.
                sys.modules["triton"].JITFunction.run = lambda *_, **__: _hooks()

        after_import("triton.knobs", _ignore_tritons_interpreter)
        after_import("triton", adapt)

    def intercepting(self, runner: Runner) -> contextlib.AbstractContextManager[None]:
        if "triton" not in sys.modules:
            return contextlib.nullcontext()
        manager: contextlib.AbstractContextManager[None] = _hooks().launching_on(runner)
        return manager
