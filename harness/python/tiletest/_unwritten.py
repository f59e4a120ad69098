"""Which bytes of a torch storage nothing has written yet.

A storage from `torch.empty` carries marks, one for each byte, until it has been written in full.
Launches borrow them, and `_torch/unwritten.py` takes them through torch's ops. Memory can also be
written where neither sees it, as by a C++ extension. So it starts filled with one value, and what
no longer holds that value is taken to be written.

Under --addresses-only, the same marks say which integers a launch could not compute.
"""

import ctypes
import mmap
import sys
import weakref
from collections.abc import Iterable
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

from tiletest import _findings
from tiletest._binding import Place, Pointer, pointers_in
from tiletest._caller import caller
from tiletest._frontend import Compiled
from tiletest._library import Launch, Session
from tiletest._recent import Recent
from tiletest._report import Report

_ATTRIBUTE = "_tiletest_marks"
_FILL = 0xEB  # as in a case file's `empty[...]`
_MOST_FILLED = 1 << 28  # a larger storage is new pages of zeros, which cost nothing until touched
_LEAST_MAPPED = 1 << 20
_BY_A_LAUNCH = b"\1"  # the mark that one leaves
_WORD = 8
_CHUNK = 1 << 24

live: "weakref.WeakSet[Marks]" = weakref.WeakSet()


@dataclass(frozen=True)
class Use:
    """One argument of a launch. `first` counts bytes from the start of the storage."""

    kernel: str
    grid: tuple[int, ...]
    caller: tuple[str, int]
    name: str
    first: int
    shape: tuple[int, ...]
    steps: tuple[int, ...]  # in bytes
    element_size: int
    wrote: bool

    @staticmethod
    def of(compiled: Compiled, pointer: Pointer, marks: "Marks", may_write: bool) -> "Use":
        view, size = pointer.array, pointer.array.element.size
        first = view.address - pointer.view.storage.data_ptr()
        steps = tuple(stride * size for stride in view.strides)
        wrote = may_write and marks.bytes.find(_BY_A_LAUNCH, first, first + view.size) >= 0
        launch = compiled.name, compiled.grid, caller()
        return Use(*launch, pointer.name, first, view.shape, steps, size, wrote)

    def index_of(self, byte: int) -> list[int] | None:
        """That of the element which holds a byte of the storage, if there is one."""
        rest, index = byte - self.first, [0] * len(self.shape)
        for axis in sorted(range(len(index)), key=self.steps.__getitem__, reverse=True):
            if self.steps[axis] and rest > 0:
                index[axis] = min(rest // self.steps[axis], self.shape[axis] - 1)
                rest -= index[axis] * self.steps[axis]
        return index if 0 <= rest < self.element_size else None


@dataclass(frozen=True)
class Blame:
    """The launch that should have written an element, and that element's index in its argument."""

    use: Use
    index: list[int] | None


def _describe(reader: str, count: int, blame: Blame) -> str:
    use, (file, line) = blame.use, blame.use.caller
    launch = f"`{use.kernel}`, launched at {file}:{line} on a grid of {use.grid},"
    if blame.index is None:
        cause = f"{launch} got only another part of the tensor, as `{use.name}`"
    elif not use.wrote:
        cause = f"{launch} wrote nothing to `{use.name}`"
    else:
        index = ", ".join(map(str, blame.index))
        cause = f"{launch} wrote only part of `{use.name}`, and not {use.name}[{index}]"
    return f"{reader} reads {count} element{'s' * (count != 1)} that nothing has written: {cause}"


def report_read(
    session: Session, reader: str, count: int, blame: Blame, other_hint: str = ""
) -> None:
    """The program has read `count` elements that the blamed launch should have written."""
    __tracebackhide__ = True
    file, line = caller()
    _findings.raise_finding(
        session,
        "unwritten-output",
        _describe(reader, count, blame),
        kernel=blame.use.kernel,
        file=file,
        line=line,
        hint=f"check that the grid covers the array, and its stores' masks and strides{other_hint}",
        buffer=blame.use.name,
    )


class Marks:
    """A mark is 0 while its byte is unwritten, or if there is no `fill`, unknown."""

    def __init__(self, size: int, fill: int | None) -> None:
        self.size, self.fill = size, fill
        padded = size + -size % _WORD
        self.bytes: Any = (
            bytearray(padded)
            if size < _LEAST_MAPPED
            else mmap.mmap(-1, padded, flags=mmap.MAP_PRIVATE)
        )
        if isinstance(self.bytes, mmap.mmap) and fill and hasattr(mmap, "MADV_HUGEPAGE"):
            self.bytes.madvise(mmap.MADV_HUGEPAGE)  # page faults are most of what marks cost
        self.address = ctypes.addressof(ctypes.c_char.from_buffer(self.bytes))
        self.uses: Recent[object, Use] = Recent(64)
        self.inherited: dict[object, Blame] = {}  # from the tensors that it holds copies of
        self.reported: set[tuple[str, int]] = set()  # lines that have read it
        self._first = 0  # no byte before this one is unwritten

    def any_left(self) -> bool:
        found = self.bytes.find(b"\0", self._first, self.size)
        self._first = self.size if found < 0 else found
        return bool(found >= 0)

    def is_untouched(self) -> bool:
        chunks = (self.bytes[first : first + _CHUNK] for first in range(0, self.size, _CHUNK))
        return all(chunk == bytes(len(chunk)) for chunk in chunks)

    def note_new_zeros(self) -> None:
        self._first = 0

    def blames(self, byte: int) -> list[Blame]:
        """The latest launch that had the byte in an argument which it wrote to, or the nearest
        thing to one."""
        blames = [Blame(use, use.index_of(byte)) for use in reversed(self.uses.values())]
        if self.inherited and not any(blame.use.wrote for blame in blames):
            return list(self.inherited.values())
        return sorted(blames, key=lambda blame: (not blame.use.wrote, blame.index is None))[:1]

    def note_use(self, use: Use) -> None:
        key = use.kernel, use.name, use.first
        self.uses.pop(key, None)
        self.uses.add(key, use)


class HostStorage:
    """Memory that is not torch's. Its adapter looks for unseen writes, and puts back contents."""

    device = SimpleNamespace(type="cpu")

    def __init__(self, address: int, size: int) -> None:
        self._address, self._size = address, size

    def data_ptr(self) -> int:
        return self._address

    def nbytes(self) -> int:
        return self._size


def _bytes_of(storage: Any) -> Any:
    torch = sys.modules["torch"]
    return torch.empty(0, dtype=torch.uint8, device=storage.device).set_(storage)


def _tensor_of(marks: Marks) -> Any:
    torch = sys.modules["torch"]
    return torch.frombuffer(marks.bytes, dtype=torch.uint8)


class Unobserved:
    """Keeps our own use of torch from the program's modes, and from ours."""

    def __enter__(self) -> None:
        native = sys.modules["torch"]._C
        self._guards = native.DisableTorchFunction(), native._DisableTorchDispatch()
        for guard in self._guards:
            guard.__enter__()

    def __exit__(self, *error: object) -> None:
        for guard in reversed(self._guards):
            guard.__exit__(*error)


def marks_of(storage: Any) -> Marks | None:
    marks: Marks | None = getattr(storage, _ATTRIBUTE, None)
    if marks and marks.size != storage.nbytes():
        forget(storage)
        return None
    return marks


def attach(storage: Any, marks: Marks) -> Marks:
    setattr(storage, _ATTRIBUTE, marks)
    live.add(marks)
    return marks


def forget(storage: Any) -> None:
    if marks := vars(storage).pop(_ATTRIBUTE, None):
        live.discard(marks)


def forget_if_written(storage: Any, marks: Marks) -> None:
    if not marks.any_left():
        forget(storage)


def start(storage: Any) -> None:
    """For new memory."""
    size, fill = storage.nbytes(), _FILL
    if storage.device.type != "cpu":
        with Unobserved():
            _bytes_of(storage).fill_(fill)
    elif size <= _MOST_FILLED:
        ctypes.memset(storage.data_ptr(), fill, size)
    else:
        fill = 0
    attach(storage, Marks(size, fill))


def grow(storage: Any, old_marks: bytes) -> None:
    """For a storage that has been made larger."""
    marks = attach(storage, Marks(storage.nbytes(), _FILL))
    marks.bytes[: len(old_marks)] = old_marks
    refill(storage, marks)


def start_written(storage: Any, *, is_for_unknowns: bool) -> Marks:
    """For memory into which unwritten or unknown elements are about to be put."""
    marks = Marks(storage.nbytes(), None if is_for_unknowns else _FILL)
    ctypes.memset(marks.address, 0xFF, marks.size)
    return attach(storage, marks)


def refill(storage: Any, marks: Marks) -> None:
    if marks.fill is None or isinstance(storage, HostStorage):
        return
    with Unobserved():
        data = _bytes_of(storage)
        data.masked_fill_((_tensor_of(marks)[: marks.size] == 0).to(data.device), marks.fill)


def verify(storage: Any, marks: Marks) -> None:
    """Finds what has been written unseen. One changed byte speaks for its word, since the others
    may have been given the fill's value."""
    if marks.fill is None or isinstance(storage, HostStorage):
        return
    torch = sys.modules["torch"]
    with Unobserved():
        data, own = _bytes_of(storage), _tensor_of(marks)
        for first in range(0, marks.size, _CHUNK):
            part, held = own[first : first + _CHUNK], data[first : first + _CHUNK].cpu()
            changed = torch.zeros_like(part)
            changed[: len(held)] = (part[: len(held)] == 0) & (held != marks.fill)
            if changed.any():
                part.view(torch.int64).masked_fill_(changed.view(torch.int64) != 0, -1)


class Loan:
    """The marks that one launch has borrowed."""

    def __init__(self, launch: Launch, places: Iterable[Place], addresses_only: bool) -> None:
        self._launch = launch
        self._lent: list[tuple[Place, Marks]] = []
        self._buffers: set[int] = set()
        for place in places:
            view = place.pointer.view
            storage, marks = view.storage, marks_of(view.storage)
            if marks and (marks.fill is None) != addresses_only:
                forget(storage)  # the options have changed
                marks = None
            is_integer = view.element.name.startswith("i")
            if addresses_only and is_integer and view.has_data and storage is not None:
                marks = marks or start_written(storage, is_for_unknowns=True)
                marks.note_new_zeros()
            if not marks:
                continue
            first = place.start - storage.data_ptr()
            if not 0 <= first <= marks.size - place.size:
                continue  # it overlaps an array of another library's
            self._lent.append((place, marks))
            if place.buffer not in self._buffers:
                self._buffers.add(place.buffer)
                launch.set_written(place.buffer, marks.address + first, marks.fill)

    def verify(self) -> None:
        for place, marks in self._lent:
            verify(place.pointer.view.storage, marks)

    def partly_written(self) -> list[str]:
        """The names of the arrays that lie in such buffers."""
        names = []
        for place, marks in self._lent:
            first = place.start - place.pointer.view.storage.data_ptr()
            if 0 < marks.bytes[first : first + place.size].count(0) < place.size:
                names.append(place.pointer.name)
        return names

    def end(self, compiled: Compiled, report: Report) -> None:
        for buffer in self._buffers:
            self._launch.set_written(buffer, None)
        for place, marks in self._lent:
            if not marks.any_left():
                forget(place.pointer.view.storage)
            elif marks.fill is not None and not any(f.is_error for f in report.findings):
                may_write = not self._launch.only_reads(place.buffer)
                marks.note_use(Use.of(compiled, place.pointer, marks, may_write))


def note_empty_grid(compiled: Compiled) -> None:
    """Such a launch does nothing, but may be why an output is unwritten."""
    for pointer in pointers_in(compiled.parameters):
        if (marks := marks_of(pointer.view.storage)) and marks.fill is not None:
            marks.note_use(Use.of(compiled, pointer, marks, may_write=False))


class Saved:
    """The marks of some storages, to go back to."""

    def __init__(self, storages: Iterable[Any]) -> None:
        self._states = []
        for storage in {id(storage): storage for storage in storages}.values():
            if marks := marks_of(storage):
                verify(storage, marks)
                self._states.append((storage, marks, bytes(marks.bytes)))

    def __bool__(self) -> bool:
        return bool(self._states)

    def restore(self) -> None:
        for storage, marks, state in self._states:
            if marks.size == storage.nbytes():
                marks.bytes[:] = state
                marks.note_new_zeros()
                refill(storage, attach(storage, marks))
