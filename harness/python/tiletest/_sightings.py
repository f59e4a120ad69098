"""Keeps the findings of a program or a test for its summary, whatever became of their errors."""

import json
import os
import tempfile
import threading
from collections.abc import Iterable
from dataclasses import asdict, dataclass

from tiletest._report import Finding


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
    annotation: str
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


def note(findings: Iterable[Finding]) -> None:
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
            annotation=finding.annotation,
        )
        _send_to_parent(sighting)
        _count(sighting)


def annotations(sightings: Iterable[Sighting]) -> list[str]:
    """One for each finding. An error that was caught has failed nothing, and so is a warning."""
    commands = {}
    for sighting in sorted(sightings, key=lambda sighting: sighting.severity == "error"):
        level, _, rest = sighting.annotation.partition(" ")
        level = "::warning" if sighting.severity == "caught" else level
        if rest:
            commands[sighting.file, sighting.line, sighting.fingerprint] = f"{level} {rest}"
    return list(commands.values())
