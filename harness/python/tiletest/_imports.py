"""Adapts a package when the program imports it, since all of those that we adapt load slowly."""

import contextlib
import importlib.abc
import importlib.util
import sys
import warnings
from collections.abc import Callable, Iterator
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from tiletest._report import UnsupportedVersionError
from tiletest._versions import Language


class _AfterImport(importlib.abc.MetaPathFinder):
    def __init__(self, name: str, action: Callable[[], object]) -> None:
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


@contextlib.contextmanager
def replaced(owner: object, name: str, value: object) -> Iterator[None]:
    """Changes an attribute for a while. unittest.mock would add much to every start."""
    original = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, original)


def after_import(name: str, action: Callable[[], object]) -> None:
    """Calls `action` once the module has been imported, which may be now."""
    if name in sys.modules:
        action()
    else:
        sys.meta_path.insert(0, _AfterImport(name, action))


def adapt_module(name: str, action: Callable[[Any], None]) -> None:
    """The same, for a private module, which many programs import and never use."""

    def adapt() -> None:
        try:
            action(sys.modules[name])
        except AttributeError as error:
            warnings.warn(f"tiletest cannot adapt this version of {name}: {error}", stacklevel=1)

    after_import(name, adapt)


@contextlib.contextmanager
def driving(language: Language, version: str | None) -> Iterator[None]:
    """Blames the package's version, which may be unknown, for what our hooks find missing."""
    name = language.module
    try:
        if version and language.is_too_old(version):
            raise ImportError("it is too old")
        yield
    except (ImportError, AttributeError) as error:
        raise UnsupportedVersionError(
            f"tiletest cannot drive {name} {version or 'of this version'}: {error}. It works with "
            f"{name} {language.tested}; install one of those, or a newer tiletest."
        ) from None
