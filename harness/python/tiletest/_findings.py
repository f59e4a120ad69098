"""Tells the user of findings: as warnings and exceptions at once, and in a table at the end."""

import functools
import json
import os
import tempfile
import threading
import warnings
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from tiletest import _totals
from tiletest._library import Session
from tiletest._report import PASSED, Finding, FindingWarning, Report, error_of, traceback_at


@dataclass
class Sighting:
    """A finding, and how often it was seen. Its fields are plain, so that xdist can send them."""

    fingerprint: str
    severity: str
    kind: str
    kernel: str
    file: str
    line: int
    cause: str  # the other end, as FILE:LINE, or empty
    details: str
    launches: int = 0


_VARIABLE = "TILETEST_FINDINGS"

_sightings: dict[tuple[str, str, str], Sighting] = {}
_lock = threading.Lock()


class Inbox:
    """While it is open, the processes that this one starts send their findings here."""

    def __init__(self) -> None:
        handle, self._path = tempfile.mkstemp(prefix="tiletest-", suffix=".jsonl")
        self._file = os.fdopen(handle)
        self._partial = ""  # a line that is still being written
        os.environ[_VARIABLE] = f"{os.getpid()} {self._path}"

    def collect(self) -> None:
        *lines, self._partial = (self._partial + self._file.read()).split("\n")
        for line in lines:
            _count(Sighting(**json.loads(line)))

    def close(self) -> None:
        os.environ.pop(_VARIABLE, None)
        self._file.close()
        os.remove(self._path)


def _send_to_parent(sighting: Sighting) -> None:
    process, _, path = os.environ.get(_VARIABLE, "").partition(" ")
    if path and process != str(os.getpid()) and os.path.exists(path):
        with open(path, "ab", buffering=0) as inbox:
            inbox.write(json.dumps(asdict(sighting)).encode() + b"\n")


def _count(sighting: Sighting) -> None:
    key = sighting.fingerprint, sighting.severity, sighting.file
    with _lock:
        _sightings.setdefault(key, sighting).launches += 1


def take() -> list[Sighting]:
    """Those since the last call."""
    with _lock:
        taken = list(_sightings.values())
        _sightings.clear()
    return taken


def _note(findings: Iterable[Finding]) -> None:
    for finding in {(f.fingerprint, f.severity): f for f in findings}.values():
        cause = f"{finding.other_file}:{finding.other_line}" if finding.other_file else ""
        sighting = Sighting(
            fingerprint=finding.fingerprint,
            severity=finding.severity,
            kind=finding.kind,
            kernel=finding.kernel,
            file=os.path.abspath(finding.file),
            line=finding.line,
            cause=cause,
            details=finding.details.rstrip(),
        )
        _send_to_parent(sighting)
        _count(sighting)


@functools.cache
def _warned(_file: str) -> dict[Any, Any]:
    """Where `warnings` notes what it has shown, so that a loop of launches warns once."""
    return {}


def _warn(finding: Finding, report: Report) -> None:
    __tracebackhide__ = True
    message = f"{finding.kind}: {finding.details.rstrip()}"
    registry = _warned(finding.file)
    try:
        warnings.warn_explicit(
            message, FindingWarning, finding.file, finding.line, registry=registry
        )
    except FindingWarning as raised:  # by a filter, and not to take the place of an error
        if report.status == PASSED:
            raise raised.with_traceback(traceback_at(finding)) from None


def announce(report: Report) -> None:
    """Call it before the report's error is raised, since the program may catch that."""
    __tracebackhide__ = True
    _note(report.findings)
    for finding in report.findings:
        if finding.severity == "warning":
            _warn(finding, report)
        elif finding.is_error and finding.kind == "assert":
            # A GPU writes this to the standard output, and programs look for it there.
            place = f"{finding.file}:{finding.line}: block {finding.block}"
            print(f"{place}: {finding.message}", flush=True)


def raise_finding(
    session: Session,
    kind: str,
    message: str,
    *,
    kernel: str,
    file: str,
    line: int,
    hint: str | None = None,
    buffer: str | None = None,
) -> None:
    """For one that only Python can see. It warns, raises or does nothing, as the options say."""
    __tracebackhide__ = True
    report = session.raise_finding(kind, kernel, buffer, file, line, message, hint)
    _totals.keep(session)
    announce(report)
    if report.status != PASSED:
        raise error_of(report)


# ---- GitHub Actions ----


def _escaped(text: str, special: str = "%\r\n") -> str:
    return "".join(f"%{ord(c):02X}" if c in special else c for c in text)


def relative(file: str, folder: str | os.PathLike[str]) -> str:
    """Only if the file is in the folder."""
    path, root = Path(file).resolve(), Path(folder).resolve()
    return str(path.relative_to(root)) if path.is_relative_to(root) else file


def annotations(sightings: Iterable[Sighting]) -> list[str]:
    """Workflow commands, which GitHub shows beside the source. There are none elsewhere."""
    if os.environ.get("GITHUB_ACTIONS") != "true":
        return []
    commands = []
    gravest_last = sorted(sightings, key=lambda sighting: sighting.severity == "error")
    places = {(s.file, s.line, s.fingerprint): s for s in gravest_last if s.severity != "known"}
    for sighting in places.values():
        properties = {
            "file": relative(sighting.file, os.environ.get("GITHUB_WORKSPACE", ".")),
            "line": str(max(sighting.line, 1)),
            "title": f"{sighting.kind} in {sighting.kernel}",
        }
        special = "%\r\n:,"
        words = ",".join(f"{name}={_escaped(text, special)}" for name, text in properties.items())
        level = "error" if sighting.severity == "error" else "warning"
        commands.append(f"::{level} {words}::{_escaped(sighting.details)}")
    return commands
