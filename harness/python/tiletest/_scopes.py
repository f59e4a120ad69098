"""The options that are enabled, in scopes that pytest opens for a module, a fixture or a test."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass

from tiletest._launcher import Launcher

VARIABLE = "TILETEST_ENABLED"  # _startup/sitecustomize.py reads it


@dataclass(eq=False)
class Scope:
    enabled: Launcher | None = None  # by tiletest.enable, in place of that of earlier scopes
    words: Sequence[str] = ()  # of a marker, which add to whatever is enabled


_scopes = [Scope()]  # the first is the process's
_current = Launcher()


def current() -> Launcher:
    return _current


def _settle() -> None:
    global _current
    enabled = [scope.enabled for scope in _scopes if scope.enabled]
    words = [word for scope in _scopes for word in scope.words]
    _current = (enabled[-1] if enabled else Launcher()).with_words(words)
    if VARIABLE in os.environ:
        export()


def export() -> None:
    """Passes the options on to the processes that start from now on."""
    os.environ[VARIABLE] = json.dumps([_current.words, _current.capture])


def enable(launcher: Launcher) -> None:
    """Until the latest scope that is open is closed."""
    _scopes[-1].enabled = launcher
    _settle()


def process_has_options() -> bool:
    return _scopes[0].enabled is not None


def open_scope(scope: Scope, *, outermost: bool = False) -> Scope:
    _scopes.insert(1 if outermost else len(_scopes), scope)
    if scope.enabled or scope.words:
        _settle()
    return scope


def close_scope(scope: Scope) -> None:
    _scopes.remove(scope)
    if scope.enabled or scope.words:
        _settle()
