"""Turns tiletest on for a whole process, and for the Python processes that it starts."""

import functools
import json
import os
import sys
from collections import Counter
from pathlib import Path

from tiletest._frontend import Compile, Compiled
from tiletest._frontends import FRONTENDS
from tiletest._imports import after_import
from tiletest._launcher import Launcher
from tiletest._report import Error, Report
from tiletest._torch import graph

VARIABLE = "TILETEST_ENABLED"  # _startup/sitecustomize.py reads it

_enabled: Launcher | None = None
tally: Counter[str] = Counter()  # of launches, and of their verdicts


def current() -> Launcher:
    return _enabled or Launcher()


def _execute(compiled: Compiled) -> Report:
    __tracebackhide__ = True
    report = None
    try:
        report = current().execute(compiled)
        return report
    except Error as error:
        report = error.report
        raise
    finally:
        verdicts = report.verdicts if report else ()
        for verdict in verdicts:
            tally[f"{verdict.backend} ({verdict.executor}) {verdict.verdict}"] += 1


class _Runner:
    """Runs launches under the options that are enabled at the time, and counts them."""

    @property
    def target(self) -> Launcher:
        return current()

    def run(self, compile: Compile) -> Report:
        __tracebackhide__ = True
        tally["launches"] += 1
        return _execute(compile())

    def submit(self, compile: Compile) -> None:
        __tracebackhide__ = True
        tally["launches"] += 1
        graph.submit(functools.partial(_execute, compile()))


def _adapt_torch() -> None:
    if not sys.modules["torch"].cuda.is_available():
        from tiletest._torch import compiler, device, runtime

        runtime.install(lambda: current().capability)
        device.install()
        compiler.install()


def _install(launcher: Launcher) -> None:
    global _enabled
    first, _enabled = _enabled is None, launcher
    if first:
        after_import("torch", _adapt_torch)
        for frontend in FRONTENDS:
            frontend.redirect(_Runner())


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


def unused_breaks() -> list[str]:
    """A warning for each --break that no kernel has had a statement for."""
    debugger = sys.modules.get("tiletest._pdb.debugger")
    if debugger and debugger.is_disabled():
        return []
    unused = [place for place in current().breaks if not debugger or place not in debugger.found]
    return [f"warning: no kernel has a statement at {file}:{line}" for file, line in unused]


def summary(counts: Counter[str]) -> str:
    launches = counts["launches"]
    verdicts = [f"{what}: {count}" for what, count in sorted(counts.items()) if what != "launches"]
    return "; ".join([f"{launches} launch{'' if launches == 1 else 'es'}", *verdicts])
