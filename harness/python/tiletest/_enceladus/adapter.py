"""Enceladus as a front end."""

import contextlib
import functools
import importlib.abc
import importlib.util
import sys
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

from tiletest._frontend import Arguments, Runner
from tiletest._imports import after_import, driving
from tiletest._recorder import Recorder, call
from tiletest._report import InputError, Report
from tiletest._versions import ENCELADUS

_OF_A_CHECKOUT = "0.0.0"


class _NativePart(importlib.abc.MetaPathFinder):
    """It is the last finder, so it is asked only where the package has no native part."""

    def find_spec(self, name: str, *_: Any, **__: Any) -> ModuleSpec | None:
        if name != "enceladus._C":
            return None
        after_import("enceladus.runtime.cache", _adapt_to_no_mac)
        return importlib.util.spec_from_file_location(name, Path(__file__).with_name("native.py"))


def _adapt_to_no_mac() -> None:
    """Enceladus asks macOS for its version, and the GPU for the layout of its matrices."""
    vars(sys.modules["enceladus.runtime.cache"]).update(os_build=lambda: sys.platform)
    vars(sys.modules["enceladus.runtime.device"]).update(_simd_layout_ok=True)


@functools.cache
def _hooks() -> ModuleType:
    """Installs the hooks, which do nothing until they have a runner."""
    version = sys.modules["enceladus"].__version__
    with driving(ENCELADUS, None if version == _OF_A_CHECKOUT else version):
        from tiletest._enceladus import hooks

        hooks.install()
    return hooks


class Enceladus:
    kernels = "an Enceladus kernel (@enceladus.jit)"

    def __init__(self) -> None:
        sys.meta_path.append(_NativePart())

    def owns(self, kernel: object) -> bool:
        inner = getattr(kernel, "jit", kernel)  # of an autotuner, or of heuristics
        return isinstance(inner, getattr(sys.modules.get("enceladus"), "JITFunction", ()))

    def launch(self, runner: Runner, kernel: Any, grid: Any, args: Arguments) -> Report:
        __tracebackhide__ = True
        recorder = Recorder(runner)
        with _hooks().launching_on(recorder):
            call(kernel[grid], args)
        if recorder.report is None:
            raise InputError("the grid has 0 blocks, or Enceladus's own interpreter ran the kernel")
        return recorder.report

    def redirect(self, runner: Runner) -> None:
        after_import("enceladus", lambda: _hooks().redirect(runner))

    def intercepting(self, runner: Runner) -> contextlib.AbstractContextManager[None]:
        if "enceladus" not in sys.modules:
            return contextlib.nullcontext()
        manager: contextlib.AbstractContextManager[None] = _hooks().launching_on(runner)
        return manager
