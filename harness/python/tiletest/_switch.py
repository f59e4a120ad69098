"""Turns tiletest on for a whole process, and for the Python processes that it starts."""

import functools
import json
import os
import sys
from pathlib import Path

from tiletest import _findings, _scopes, _totals
from tiletest._caller import caller
from tiletest._frontend import Compile, Compiled
from tiletest._frontends import FRONTENDS
from tiletest._imports import after_import
from tiletest._launcher import Launcher
from tiletest._report import Report
from tiletest._torch import graph

current = _scopes.current


def _execute(compiled: Compiled) -> None:
    __tracebackhide__ = True
    current().execute(compiled, is_quiet=True)


class _Runner:
    """Runs launches under the options that are enabled at the time."""

    @property
    def target(self) -> Launcher:
        return current()

    def run(self, compile: Compile) -> Report:
        __tracebackhide__ = True
        return current().execute(compile())

    def submit(self, compile: Compile) -> None:
        __tracebackhide__ = True
        compiled = compile()
        if graph.misses(compiled.stream):
            _report_uncaptured(compiled)
        graph.submit(functools.partial(_execute, compiled), compiled.stream)


def _report_uncaptured(compiled: Compiled) -> None:
    __tracebackhide__ = True
    file, line = caller()
    _findings.raise_finding(
        current().session,
        "uncaptured-launch",
        f"`{compiled.name}` is launched on another stream than the one that is being captured, so "
        "it runs now, and a replay of the graph leaves it out",
        kernel=compiled.name,
        file=file,
        line=line,
        hint="launch on torch.cuda.current_stream(), and ask for that at each launch",
    )


def _adapt_torch() -> None:
    from tiletest._torch import unwritten

    unwritten.install(lambda: current().session)
    if not sys.modules["torch"].cuda.is_available():
        from tiletest._torch import compiler, device, runtime

        runtime.install(lambda: current().capability)
        device.install()
        compiler.install()
    else:
        _scopes.on_change.append(unwritten.follow_if_wanted)
        unwritten.follow_if_wanted()


@functools.cache
def _redirect() -> None:
    after_import("torch", _adapt_torch)
    for frontend in FRONTENDS:
        frontend.redirect(_Runner())


def _install(launcher: Launcher) -> None:
    _scopes.enable(launcher)
    _redirect()


def enable(launcher: Launcher) -> None:
    _totals.begin(launcher.session)  # a new session checks the options
    _install(launcher)
    _scopes.export()
    startup = str(Path(__file__).resolve().parent / "_startup")
    paths = [path for path in os.environ.get("PYTHONPATH", "").split(os.pathsep) if path]
    if startup not in paths:
        os.environ["PYTHONPATH"] = os.pathsep.join([startup, *paths])


def inherit() -> None:
    """Follows the process that started this one."""
    words, capture = json.loads(os.environ[_scopes.VARIABLE])
    _install(Launcher(tuple(words), capture))


def unused_breaks() -> list[str]:
    """A warning for each --break that no kernel has had a statement for."""
    debugger = sys.modules.get("tiletest._pdb.debugger")
    if debugger and debugger.is_disabled():
        return []
    unused = [place for place in current().breaks if not debugger or place not in debugger.found]
    return [f"warning: no kernel has a statement at {file}:{line}" for file, line in unused]
