"""What came of a launch, and the exceptions that carry it."""

import html
import json
from dataclasses import dataclass, field
from types import TracebackType
from typing import Any


@dataclass(frozen=True)
class Finding:
    """A fault in the kernel. `file` and `line` are in its Python source."""

    kind: str
    is_error: bool
    message: str
    file: str
    line: int
    function: str | None
    block: tuple[int, ...]
    lane: int | None
    buffer: str | None
    text: str
    severity: str = "error"  # or "warning", or "known" for one that is in the baseline
    kernel: str = ""
    fingerprint: str = ""  # which stands for it in a baseline
    details: str = ""  # `text` from the message on
    annotation: str = ""  # a workflow command, under GitHub Actions
    other_file: str | None = None  # where a bad lane arose, or the other access of a race
    other_line: int | None = None


@dataclass(frozen=True)
class Verdict:
    """How one back end compared with the interpreter.

    `freedoms` explain what was accepted, `cause` is what would explain a divergence, and
    `unchecked` has the reasons for an inconclusive verdict.
    """

    backend: str
    executor: str
    verdict: str
    summary: str
    freedoms: tuple[str, ...] = ()
    cause: str | None = None
    unchecked: tuple[str, ...] = ()


@dataclass(frozen=True)
class Divergence:
    """A buffer on which a back end diverged. `first` and `worst` are row-major indices.

    The rest is about the worst element: the interpreter's value and the back end's, the range that
    was allowed, and the store that wrote it.
    """

    backend: str
    buffer: str
    count: int
    first: int
    worst: int
    ulp: int
    want: int | float = 0
    got: int | float = 0
    want_bits: int = 0
    got_bits: int = 0
    allowed: tuple[float, float] | None = None
    file: str | None = None
    line: int | None = None
    block: tuple[int, ...] | None = None


class Documents:
    """A report's long texts. Few are ever read, so the library writes them only then."""

    def __init__(self, json: str = "", html_results: str = "") -> None:
        self.json, self.html_results = json, html_results


@dataclass(frozen=True)
class Report:
    """`status` is the command's exit status, and `text` what the command would show."""

    status: int
    text: str
    prints: str
    seconds: float
    findings: tuple[Finding, ...]
    verdicts: tuple[Verdict, ...]
    divergences: tuple[Divergence, ...]
    _documents: Documents = field(default_factory=Documents, repr=False, compare=False)

    @property
    def json(self) -> str:
        return self._documents.json

    @property
    def html_results(self) -> str:
        """The end of `html`. Appended to another page, it adds this launch."""
        return self._documents.html_results

    @property
    def data(self) -> dict[str, Any]:
        """All that is known of the launch, as docs/json.md describes it."""
        return dict(json.loads(self.json)["launches"][0]) if self.json else {}

    @property
    def html(self) -> str:
        """A whole page, as --html writes it."""
        from tiletest._library import html_start

        return html_start() + self.html_results

    def _repr_html_(self) -> str:
        """For a notebook. The frame keeps its script and styles apart from the notebook's."""
        height = 640 if self.status != PASSED or self.findings else 260
        return (
            f'<iframe title="tiletest" sandbox="allow-scripts" srcdoc="{html.escape(self.html)}" '
            f'style="width: 100%; height: {height}px; border: 0; resize: vertical"></iframe>'
        )

    def __str__(self) -> str:
        return self.text


class Error(RuntimeError):
    """The base of tiletest's exceptions."""

    __module__ = "tiletest"

    def __init__(self, message: str, report: Report | None = None) -> None:
        super().__init__(message)
        self.report = report


class InputError(Error, ValueError):
    """An option, an argument or a module is wrong, or passes a limit."""

    __module__ = "tiletest"


class UnsupportedVersionError(Error):
    """The installed cuda-tile or triton lacks something that tiletest relies on."""

    __module__ = "tiletest"


class FindingError(Error, AssertionError):
    """The kernel did something that stopped the launch."""

    __module__ = "tiletest"

    def __init__(self, message: str, report: Report) -> None:
        super().__init__(message, report)
        self.finding = report.findings[-1]

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (str(self), self.report)


class DivergenceError(Error, AssertionError):
    """A back end diverged from the interpreter, or failed."""

    __module__ = "tiletest"


class NotComparedError(Error, AssertionError):
    """A verdict is inconclusive, a named back end is missing, or none could run the kernel."""

    __module__ = "tiletest"


class FindingWarning(RuntimeWarning):
    """A finding whose severity is `warning`."""

    __module__ = "tiletest"


PASSED, FAILED, BAD_INPUT, NOT_COMPARED, INTERRUPTED = 0, 1, 2, 77, 130


def traceback_at(finding: Finding) -> TracebackType | None:
    """A traceback whose one frame stands at the kernel's line, where no Python ever ran."""
    if finding.line < 1:
        return None
    code = compile("raise LookupError", finding.file, "exec")
    code = code.replace(co_name=finding.function or "<kernel>", co_firstlineno=finding.line)
    try:
        exec(code, {})
    except LookupError as error:
        here = error.__traceback__
        if here and here.tb_next:
            # With no instruction, Python underlines no part of the line.
            return TracebackType(None, here.tb_next.tb_frame, -1, finding.line)
    return None


def error_of(report: Report, note: str = "") -> Error:
    """The exception for a report that did not pass."""
    message = report.text.rstrip() + note
    if report.status == FAILED and report.findings and report.findings[-1].is_error:
        finding = report.findings[-1]
        text = "".join(each.text for each in report.findings if each.is_error)
        error = FindingError(text.rstrip() + note, report)
        return error.with_traceback(traceback_at(finding))
    kinds = {FAILED: DivergenceError, BAD_INPUT: InputError, NOT_COMPARED: NotComparedError}
    return kinds.get(report.status, Error)(message, report)
