"""Finds the program's own line behind a call that has come through libraries."""

import sys
from types import FrameType

_LIBRARIES = "tiletest", "torch", "triton", "cuda", "enceladus", "numpy", "contextlib"


def caller() -> tuple[str, int]:
    """The file and the line."""
    frame: FrameType | None = sys._getframe(1)
    while frame:
        if str(frame.f_globals.get("__name__")).partition(".")[0] not in _LIBRARIES:
            return frame.f_code.co_filename, frame.f_lineno
        frame = frame.f_back
    return "<unknown>", 0
