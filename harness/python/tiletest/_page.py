"""Gathers launches for the page of `pytest --tiletest-html`."""

import html
import os
from pathlib import Path

from tiletest import _library
from tiletest._report import PASSED, InputError, Report

_MOST_PASSING = 100  # of one test's launches
_INPUTS = ".py", ".tile", ".tilebc", ".mlir", ".ttir", ".npy"

_parts: list[str] | None = None  # None unless a page is wanted


def check(path: Path) -> None:
    """In `pytest --tiletest-html test_a.py`, a test has taken the place of a forgotten value."""
    if path.is_dir() or (path.exists() and path.resolve().suffix.lower() in _INPUTS):
        raise InputError(f"--tiletest-html would overwrite {path}; it takes a file for the page")


def is_wanted() -> bool:
    return _parts is not None


def note(report: Report) -> None:
    if _parts is not None and (
        report.status != PASSED or report.findings or len(_parts) < _MOST_PASSING
    ):
        _parts.append(report.html_results)


def take(name: str = "", repeat: str = "") -> str:
    """The launches since the last call, as those of a test. The first call starts the gathering."""
    global _parts
    parts, _parts = _parts, []
    if not parts:
        return ""
    attributes = f'data-name="{html.escape(name)}" data-repeat="{html.escape(repeat)}"'
    return f"<div hidden {attributes}>\n{''.join(parts)}</div>\n"


def write(path: Path, parts: list[str]) -> None:
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".tiletest-{os.getpid()}")
    temporary.write_text(_library.html_start() + "".join(parts), "utf-8", "backslashreplace")
    temporary.replace(path)
