"""Keeps the options of one test, fixture or module from the tests that come after it."""

import contextlib
import shlex
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any

import pytest

from tiletest import _scopes
from tiletest._launcher import Launcher
from tiletest._report import Error
from tiletest._scopes import Level, Scope

MARKER = (
    "tiletest(*words, **options): add options of tiletest for this test, "
    "such as tiletest(ignore='race') or tiletest('--no-strict')"
)


@contextlib.contextmanager
def _opened(scope: Scope) -> Iterator[Scope]:
    _scopes.open_scope(scope)
    try:
        yield scope
    finally:
        _scopes.close_scope(scope)


def _marked_options(item: pytest.Item) -> Launcher | None:
    """Those of the nearest marker come last, and so prevail."""
    words: list[str] = []
    for marker in reversed(list(item.iter_markers("tiletest"))):
        words += [word for text in marker.args for word in shlex.split(str(text))]
        words += Launcher.words_of(marker.kwargs)
    if not words:
        return None
    before, after = _scopes.current(), _scopes.current().with_words(words)
    for option in after.session.totalled:
        if after.session.option(option) != before.session.option(option):
            raise Error(f"--{option} is for a whole run: give it in --tiletest-options")
    return Launcher().with_words(words)


class Isolation:
    def __init__(self) -> None:
        # What each enabled as it was imported, or set up.
        self._modules: dict[Path, Launcher] = {}  # and folders, by their conftest.py
        self._fixtures: dict[Any, Scope] = {}  # by definition
        self._test = contextlib.ExitStack()  # the scopes of the test that is running

    def _add(self, level: Level, options: Launcher | None) -> None:
        if options:
            self._test.enter_context(_opened(Scope(level, options, is_running=False)))

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator[None, Any, None]:
        # If the run has no options of its own, those of a module are meant for all of it.
        if not _scopes.process_has_options():
            yield
            return
        with _opened(Scope(Level.MODULE)) as scope:
            yield
        if scope.options:
            self._modules[collector.path] = scope.options

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_protocol(self) -> Generator[None, Any, None]:
        with self._test:
            yield

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        for path, options in self._modules.items():
            self._add(Level.MODULE, options if item.path.is_relative_to(path) else None)
        for fixture, scope in self._fixtures.items():
            if fixture.argname in getattr(item, "fixturenames", ()):
                self._test.enter_context(_opened(scope))
        try:
            self._add(Level.MARKER, _marked_options(item))
        except (Error, ValueError) as error:
            raise pytest.fail.Exception(f"@pytest.mark.tiletest: {error}", pytrace=False) from None

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(
        self, fixturedef: Any, request: pytest.FixtureRequest
    ) -> Generator[None, Any, None]:
        with _opened(Scope(Level.FIXTURE)) as scope:
            yield
        if scope.options:
            scope.is_running = False
            self._fixtures[fixturedef] = scope
            self._test.enter_context(_opened(scope))
            request.addfinalizer(lambda: self._forget(fixturedef))

    def _forget(self, fixturedef: Any) -> None:
        """A fixture with parameters ends while the next test is set up."""
        if scope := self._fixtures.pop(fixturedef, None):
            _scopes.clear(scope)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_call(self) -> Generator[None, Any, None]:
        with _opened(Scope(Level.TEST)):
            yield

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_teardown(self) -> Generator[None, Any, None]:
        with _opened(Scope(Level.TEST)):
            yield
