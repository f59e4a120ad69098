"""`pytest --tiletest`. pytest finds this through the package's entry point."""

import os
import shlex
import shutil
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

from tiletest import _page, _scopes, _switch, _tally
from tiletest._capture import captured
from tiletest._launcher import Launcher
from tiletest._pytest.isolation import MARKER, Isolation
from tiletest._pytest.summary import Summary
from tiletest._report import Error


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("tiletest", "Triton and cuTile kernels on tiletest")
    group.addoption("--tiletest", action="store_true", help="run every kernel on the interpreter")
    group.addoption(
        "--tiletest-diff",
        action="store_true",
        help="also check each launch against the back ends, or against the real one on a GPU",
    )
    group.addoption("--tiletest-capture", metavar="DIR", help="also save each launch as a case")
    group.addoption(
        "--tiletest-capture-failed", metavar="DIR", help="keep the cases of failing tests only"
    )
    group.addoption(
        "--tiletest-html", metavar="FILE", help="write a page that shows each failure as a picture"
    )
    group.addoption(
        "--tiletest-options",
        metavar="WORDS",
        help="options of the tiletest command, such as --tiletest-options='--strict --arch h100'",
    )


def _words(options: Any) -> list[str] | None:
    """None unless tiletest is asked for."""
    words = shlex.split(options.tiletest_options or "")
    if options.tiletest_diff:
        words.append("--diff")
    if options.tiletest_capture and options.tiletest_capture_failed:
        raise pytest.UsageError("give --tiletest-capture or --tiletest-capture-failed, not both")
    if folder := options.tiletest_capture or options.tiletest_capture_failed:
        words.append(f"--capture={folder}")
    if options.tiletest_html:
        _page.check(Path(options.tiletest_html))
        words.append("--pictures")
    return words if words or options.tiletest else None


def _enable(options: Any) -> None:
    try:
        if (words := _words(options)) is not None:
            launcher = Launcher(post_mortem=getattr(options, "usepdb", False))
            with _scopes.for_the_run():
                _switch.enable(launcher.with_words(words))
    except (Error, ValueError) as error:
        raise pytest.UsageError(f"tiletest: {error}") from None


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """Before any conftest.py, since those may ask about the GPU as they are imported."""
    _enable(early_config.known_args_namespace)


def pytest_configure(config: pytest.Config) -> None:
    _enable(config.option)
    config.addinivalue_line("markers", MARKER)
    config.pluginmanager.register(Isolation(), "tiletest-isolation")
    config.pluginmanager.register(
        Summary(config, _words(config.option) is not None), "tiletest-summary"
    )
    if _words(config.option) is not None:
        config.pluginmanager.register(_Reporter(), "tiletest-reporter")
        config.pluginmanager.register(_Cases(bool(config.option.tiletest_capture_failed)))
    if config.option.tiletest_html:
        config.pluginmanager.register(_PageWriter(config), "tiletest-page")


class _PageWriter:
    """Each test's launches travel on its reports, so that xdist's workers make one page."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._path = config.invocation_params.dir / config.option.tiletest_html
        self._parts: list[str] = []
        _page.take()

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, Any, None]:
        report = (yield).get_result()
        words = [word for word in _words(self._config.option) or [] if word != "--pictures"]
        options = f"--tiletest-options={shlex.join(words)}" if words else "--tiletest"
        file = os.path.relpath(item.path, self._config.invocation_params.dir)
        repeat = shlex.join(["pytest", options, "::".join([file, *item.nodeid.split("::")[1:]])])
        report.tiletest_html = _page.take(item.nodeid, repeat)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._parts.append(getattr(report, "tiletest_html", ""))

    def pytest_sessionfinish(self) -> None:
        if not hasattr(self._config, "workerinput"):
            _page.write(self._path, self._parts)

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        terminalreporter.write_line(f"tiletest: wrote {self._path}")


class _Cases:
    """Names a failing test's captured cases, and may delete those of the others."""

    def __init__(self, only_failed: bool) -> None:
        self._only_failed, self._has_failed = only_failed, False

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> Generator[None, Any, None]:
        report = (yield).get_result()
        if report.failed and captured:
            report.sections.append(
                ("tiletest: to replay its launches", "\n".join(captured.values()))
            )
        self._has_failed |= report.failed
        if call.when == "teardown":
            for folder in captured if self._only_failed and not self._has_failed else ():
                shutil.rmtree(folder)
            captured.clear()
            self._has_failed = False


class _Reporter:
    """Notes each test's launches among its properties, which reach --junit-xml and xdist."""

    def __init__(self) -> None:
        self._before = _tally.tally.copy()
        self._total = type(self._before)()
        self._tests = 0

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, Any, None]:
        if call.when == "teardown":
            new, self._before = _tally.tally - self._before, _tally.tally.copy()
            item.user_properties += [(f"tiletest {what}", count) for what, count in new.items()]
        yield

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        counts = {
            name.removeprefix("tiletest "): count
            for name, count in report.user_properties
            if name.startswith("tiletest ") and isinstance(count, int)
        }
        if counts and report.when == "teardown":
            self._tests += 1
            self._total.update(counts)

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        tests = f"{self._tests} test{'' if self._tests == 1 else 's'}"
        terminalreporter.write_line(f"tiletest: in {tests}, {_tally.summary(self._total)}")
        if self._total:
            terminalreporter.write_line(f"tiletest: {_tally.race_summary(self._total)}")
        for warning in _switch.unused_breaks():
            terminalreporter.write_line(f"tiletest: {warning}")
