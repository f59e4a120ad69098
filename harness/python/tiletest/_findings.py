"""Tells the program of findings, as warnings and exceptions."""

import functools
import warnings
from typing import Any

from tiletest import _sightings, _totals
from tiletest._library import Session
from tiletest._report import PASSED, Finding, FindingWarning, Report, error_of, traceback_at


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
    _sightings.note(report.findings)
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
