"""Makes gdb show tiles, and keeps it in the kernel. `tiletest --gdb` loads this."""

import os
import sys
from collections.abc import Iterable, Iterator
from typing import Any

import gdb
from gdb.FrameDecorator import FrameDecorator

sys.path.insert(0, os.path.dirname(os.path.abspath(__file__)))
from tiletest_values import Element, Launch

SETTINGS = """
set breakpoint pending on
set max-value-size unlimited
set print inferior-events off
set print thread-events off
set disable-randomization off
"""


def _read(address: int, size: int) -> bytes:
    return bytes(gdb.selected_inferior().read_memory(address, size))


def _launch() -> Launch:
    """The drivers of earlier launches are still loaded, so the frame says which is meant."""
    frame = _kernel_frame()
    if not frame:
        raise gdb.error("no kernel is running")
    manifest = frame.find_sal().symtab.objfile.lookup_static_symbol("tiletest_manifest")
    return Launch(_read, manifest.value().address.cast(gdb.lookup_type("char").pointer()).string())


class Text:
    def __init__(self, text: str) -> None:
        self._text = text

    def to_string(self) -> str:
        return self._text


def _printer(value: Any) -> "Text | None":
    kind, shape = value.type, []
    kind = kind.target() if kind.code == gdb.TYPE_CODE_REF else kind
    while kind.code == gdb.TYPE_CODE_ARRAY:
        shape.append(kind.range()[1] + 1)
        kind = kind.target()
    element = Element.of_type(kind.name or "")
    if not element:
        return None
    try:
        value = value.referenced_value() if value.type.code == gdb.TYPE_CODE_REF else value
        launch = _launch()
        # A watchpoint's old value and a value from the history are no longer what memory holds.
        if not launch.knows(element) or value.address is None or not _is_current(value):
            return None
        limit = gdb.parameter("print elements") or 0
        return Text(launch.show(element, shape, int(value.address), limit))
    except gdb.error:
        return None


def _is_current(value: Any) -> bool:
    if value.is_lazy:
        return True
    now = value.address.dereference()
    raw = {"raw": True, "format": "x", "max_elements": 0}
    return bool(value.format_string(**raw) == now.format_string(**raw))


def _is_kernel(frame: Any) -> bool:
    library = gdb.solib_name(frame.pc()) or ""
    return library.endswith("tiletest-driver.so") and frame.find_sal().symtab is not None


def _kernel_frame() -> Any:
    frame = gdb.newest_frame()
    while frame and not _is_kernel(frame):
        frame = frame.older()
    return frame


class KernelFrames:
    """Leaves the interpreter out of a backtrace. `bt -no-filters` shows it."""

    name, priority, enabled = "tiletest", 100, True

    def filter(self, frames: Iterable[FrameDecorator]) -> Iterator[FrameDecorator]:
        every = list(frames)
        return iter([frame for frame in every if _is_kernel(frame.inferior_frame())] or every)


def _on_stop(_event: Any) -> None:
    """A watchpoint or Ctrl-C stops inside the interpreter, below the kernel's line."""
    frame = _kernel_frame()
    if frame and frame != gdb.newest_frame():
        frame.select()
        gdb.execute("frame")


class ReturnToKernel(gdb.Command):
    """Lets the interpreter finish what it is doing for the kernel's line."""

    def invoke(self, _arguments: str, _from_tty: bool) -> None:
        while gdb.selected_thread() and (frame := _kernel_frame()) and frame != gdb.newest_frame():
            gdb.events.stop.disconnect(_on_stop)
            try:
                gdb.execute(f"tbreak *{frame.pc()}", to_string=True)
                gdb.execute("with suppress-cli-notifications on -- continue", to_string=True)
            finally:
                gdb.events.stop.connect(_on_stop)


for _setting in SETTINGS.strip().splitlines():
    gdb.execute(_setting)
gdb.pretty_printers.append(_printer)
gdb.frame_filters[KernelFrames.name] = KernelFrames()
gdb.events.stop.connect(_on_stop)
ReturnToKernel("tiletest-return", gdb.COMMAND_OBSCURE)
for _command in "next", "step":
    gdb.execute(f"define hook-{_command}\ntiletest-return\nend")
