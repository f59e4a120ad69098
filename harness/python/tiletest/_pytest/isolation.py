"""Keeps the options of one test, fixture or module from the tests that come after it."""

import contextlib
import shlex
from collections.abc import Generator, Iterator
from typing import Any

import pytest

from tiletest import _scopes
from tiletest._launcher import Launcher
from tiletest._report import Error
from tiletest._scopes import Scope

MARKER = (
    "tiletest(*words, **options): add options of tiletest for this test, "
    "such as tiletest(ignore='race') or tiletest('--no-strict')"
)


@contextlib.contextmanager
def _within(scope: Scope, *, outermost: bool = False) -> Iterator[Scope]:
    _scopes.open_scope(scope, outermost=outermost)
    try:
        yield scope
    finally:
        _scopes.close_scope(scope)


def _marked_words(item: pytest.Item) -> list[str]:
    """Those of the nearest marker come last, and so prevail."""
    words: list[str] = []
    for marker in reversed(list(item.iter_markers("tiletest"))):
        words += [word for text in marker.args for word in shlex.split(str(text))]
        words += Launcher.words_of(marker.kwargs)
    if not words:
        return words
    before, after = _scopes.current(), _scopes.current().with_words(words)
    for option in after.session.totalled:
        if after.session.option(option) != before.session.option(option):
            raise Error(f"--{option} is for a whole run: give it in --tiletest-options")
    return words


class Isolation:
    def __init__(self) -> None:
        self._modules: dict[str, Launcher] = {}  # what each enabled as it was imported
        self._marked: Scope | None = None

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator[None, Any, None]:
        # If the run has no options of its own, those of a module are meant for all of it.
        if not isinstance(collector, pytest.Module) or not _scopes.process_has_options():
            yield
            return
        with _within(Scope()) as scope:
            yield
        if scope.enabled:
            self._modules[str(collector.path)] = scope.enabled

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, Any, None]:
        launcher = self._modules.get(str(item.path))
        with _within(Scope(launcher), outermost=True) if launcher else contextlib.nullcontext():
            yield
        if self._marked:
            _scopes.close_scope(self._marked)
            self._marked = None

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        try:
            words = _marked_words(item)
        except (Error, ValueError) as error:
            raise pytest.fail.Exception(f"@pytest.mark.tiletest: {error}", pytrace=False) from None
        if words and not self._marked:
            self._marked = _scopes.open_scope(Scope(words=words))

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, request: pytest.FixtureRequest) -> Generator[None, Any, None]:
        scope = _scopes.open_scope(Scope())
        yield
        if scope.enabled:
            request.addfinalizer(lambda: _scopes.close_scope(scope))
        else:
            _scopes.close_scope(scope)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_call(self) -> Generator[None, Any, None]:
        with _within(Scope()):
            yield

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_teardown(self) -> Generator[None, Any, None]:
        with _within(Scope()):
            yield
