"""Turns tiletest on for a whole process, and for the Python processes that it starts."""

import importlib.abc
import importlib.util
import json
import os
import sys
from collections import Counter
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

from tiletest._cutile import frontend
from tiletest._launcher import Launcher
from tiletest._report import Error, Report
from tiletest._torch import graph

VARIABLE = "TILETEST_ENABLED"  # _startup/sitecustomize.py reads it

_enabled: Launcher | None = None
tally: Counter[str] = Counter()  # of launches, and of their verdicts


def current() -> Launcher:
    return _enabled or Launcher()


def _counted(run: Callable[[], Report]) -> Report:
    __tracebackhide__ = True
    report = None
    try:
        report = run()
        return report
    except Error as error:
        report = error.report
        raise
    finally:
        verdicts = report.verdicts if report else ()
        tally.update(f"{v.backend} ({v.executor}) {v.verdict}" for v in verdicts)


def _launch(stream: Any, grid: Any, kernel: Any, kernel_args: Any, /, **keywords: Any) -> None:
    __tracebackhide__ = True
    tally["launches"] += 1
    run = current().prepare(stream, grid, kernel, kernel_args, keywords)
    if graph.is_capturing():
        graph.record_launch(run, kernel_args)
    else:
        _counted(run)


def _benchmark(stream: Any, grid: Any, kernel: Any, kernel_args: Any, *_: Any) -> float:
    """Microseconds, for the autotuner."""
    tally["launches"] += 1
    return _counted(lambda: current().launch(stream, grid, kernel, kernel_args)).seconds * 1e6


def _adapt_cutile() -> None:
    frontend.redirect(_launch, _benchmark)


def _adapt_torch() -> None:
    if not sys.modules["torch"].cuda.is_available():
        from tiletest._torch import device, runtime

        runtime.install(lambda: current().capability)
        device.install()


class _AfterImport(importlib.abc.MetaPathFinder):
    """Calls a function once a module has been imported. Both of ours are slow to import."""

    def __init__(self, name: str, action: Callable[[], None]) -> None:
        self._name, self._action, self._searching = name, action, False

    def find_spec(self, name: str, *_: Any, **__: Any) -> ModuleSpec | None:
        if name != self._name or self._searching:
            return None
        self._searching = True
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._searching = False
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_adapt(module: ModuleType) -> None:
                execute(module)
                if module.__name__ == name:
                    self._action()

            spec.loader.exec_module = execute_and_adapt  # type: ignore[method-assign]
        return spec


def _install(launcher: Launcher) -> None:
    global _enabled
    first, _enabled = _enabled is None, launcher
    if first:
        frontend.provide_driver(lambda: current().capability)
        for name, action in ("cuda.tile", _adapt_cutile), ("torch", _adapt_torch):
            if name in sys.modules:
                action()
            else:
                sys.meta_path.insert(0, _AfterImport(name, action))


def enable(launcher: Launcher) -> None:
    _ = launcher.session  # which checks the options
    _install(launcher)
    os.environ[VARIABLE] = json.dumps([launcher.words, launcher.capture])
    startup = str(Path(__file__).resolve().parent / "_startup")
    paths = [path for path in os.environ.get("PYTHONPATH", "").split(os.pathsep) if path]
    if startup not in paths:
        os.environ["PYTHONPATH"] = os.pathsep.join([startup, *paths])


def inherit() -> None:
    """Follows the process that started this one."""
    words, capture = json.loads(os.environ[VARIABLE])
    _install(Launcher(tuple(words), capture))


def summary(counts: Counter[str]) -> str:
    launches = counts["launches"]
    verdicts = [f"{what}: {count}" for what, count in sorted(counts.items()) if what != "launches"]
    return "; ".join([f"{launches} launch{'' if launches == 1 else 'es'}", *verdicts])
