"""The options that are enabled, and what pytest's modules, fixtures and tests add to them."""

import contextlib
import enum
import json
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from tiletest._launcher import Launcher

VARIABLE = "TILETEST_ENABLED"  # _startup/sitecustomize.py reads it


class Level(enum.IntEnum):
    """The options of a later one prevail."""

    PROCESS = enum.auto()
    CONFTEST = enum.auto()
    MODULE = enum.auto()  # or folder
    FIXTURE = enum.auto()
    MARKER = enum.auto()
    TEST = enum.auto()


@dataclass(eq=False)
class Scope:
    level: Level
    options: Launcher | None = None
    is_running: bool = True  # if not, it only lends its options


_scopes = [Scope(Level.PROCESS)]  # in the order in which they were opened
_current = Launcher()
on_change: list[Callable[[], None]] = []


def current() -> Launcher:
    return _current


def _settle() -> None:
    global _current
    whole = _scopes[0].options or Launcher()
    for scope in sorted(_scopes[1:], key=lambda scope: scope.level):
        if more := scope.options:
            whole = replace(
                whole,
                words=whole.words + more.words,
                capture=more.capture or whole.capture,
                breaks=whole.breaks + more.breaks,
            )
    _current = whole
    for listener in on_change:
        listener()
    if VARIABLE in os.environ:
        export()


def export() -> None:
    """Passes the options on to the processes that start from now on."""
    os.environ[VARIABLE] = json.dumps([_current.words, _current.capture])


def enable(launcher: Launcher) -> None:
    """Replaces the options of the innermost code that is running: a fixture, a test or a module."""
    next(scope for scope in reversed(_scopes) if scope.is_running).options = launcher
    _settle()


@contextlib.contextmanager
def for_the_run() -> Iterator[None]:
    """What is enabled in here is pytest's command line, to which a conftest.py can only add."""
    others = _scopes[1:] or [Scope(Level.CONFTEST)]
    del _scopes[1:]
    try:
        yield
    finally:
        _scopes.extend(others)
        _settle()


def process_has_options() -> bool:
    return _scopes[0].options is not None


def clear(scope: Scope) -> None:
    scope.options = None
    _settle()


def open_scope(scope: Scope) -> None:
    _scopes.append(scope)
    if scope.options:
        _settle()


def close_scope(scope: Scope) -> None:
    _scopes.remove(scope)
    if scope.options:
        _settle()
