"""The end of a run: the table of findings, annotations, coverage and the baseline."""

from collections.abc import Generator, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import pytest

from tiletest import _sightings, _totals
from tiletest._sightings import Sighting

_HEADINGS = "kernel", "line", "kind", "severity", "other line", "launches", "tests"
_NO_TEST = "(collection)"


@dataclass
class _Row:
    sighting: Sighting
    tests: set[str] = field(default_factory=set)


def _relative(file: str, folder: Path) -> str:
    """Only if the file is in the folder."""
    path, root = Path(file).resolve(), folder.resolve()
    return str(path.relative_to(root)) if path.is_relative_to(root) else file


def _aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


class Summary:
    """Findings travel on the tests' reports, so that xdist's workers make one table."""

    def __init__(self, config: pytest.Config, is_enabled: bool) -> None:
        self._config = config
        self._inbox = _sightings.Inbox() if is_enabled else None
        if self._inbox:
            config.add_cleanup(self._inbox.close)
        self._rows: dict[tuple[str, str, str, int], _Row] = {}
        self._collected: list[Sighting] = []
        self._lines: list[str] = []

    def pytest_collection_finish(self) -> None:
        # Every worker collects every test.
        is_first = getattr(self._config, "workerinput", {}).get("workerid", "gw0") == "gw0"
        self._collected = _sightings.take()[: None if is_first else 0]

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, Any, None]:
        report = (yield).get_result()
        seen = [(_NO_TEST, sighting) for sighting in self._collected]
        self._collected = []
        if self._inbox:
            self._inbox.collect()
        for sighting in _sightings.take():
            is_caught = sighting.severity == "error" and not report.failed
            seen.append(
                (item.nodeid, replace(sighting, severity="caught") if is_caught else sighting)
            )
        report.tiletest_findings = [[test, asdict(sighting)] for test, sighting in seen]

    def _add(self, test: str, sighting: Sighting) -> None:
        key = sighting.fingerprint, sighting.severity, sighting.file, sighting.line
        row = self._rows.setdefault(key, _Row(replace(sighting, launches=0)))
        row.sighting.launches += sighting.launches
        row.tests.add(test)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        for test, fields in getattr(report, "tiletest_findings", ()):
            self._add(test, Sighting(**fields))

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        for sighting in self._collected + _sightings.take():
            self._add(_NO_TEST, sighting)
        has_ended = session.exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED)
        is_whole = has_ended and not session.shouldfail and not self._config.option.collectonly
        self._lines, is_well = _totals.finish(is_whole)
        if not is_well and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.USAGE_ERROR

    def _cells(self, row: _Row) -> list[str]:
        sighting, folder = row.sighting, self._config.invocation_params.dir
        cause, _, cause_line = sighting.cause.rpartition(":")
        more = f" and {len(row.tests) - 1} more" if len(row.tests) > 1 else ""
        return [
            sighting.kernel,
            f"{_relative(sighting.file, folder)}:{sighting.line}",
            sighting.kind,
            "error, caught" if sighting.severity == "caught" else sighting.severity,
            f"{_relative(cause, folder)}:{cause_line}" if cause else "-",
            str(sighting.launches),
            min(row.tests) + more,
        ]

    @pytest.hookimpl(trylast=True)
    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        rows = sorted(self._rows.values(), key=self._order)
        lines = self._lines + _sightings.annotations(row.sighting for row in rows)
        if rows:
            terminalreporter.write_sep("=", "tiletest findings")
            lines[:0] = _aligned([_HEADINGS, *map(self._cells, rows)])
        for line in lines:
            terminalreporter.write_line(line)

    @staticmethod
    def _order(row: _Row) -> tuple[object, ...]:
        s = row.sighting
        return s.file, s.kernel, s.line, s.kind, s.severity, s.cause
