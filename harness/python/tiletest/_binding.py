"""Lends a launch the memory behind its arguments."""

import ctypes
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tiletest import _gpu
from tiletest._arrays import ALIGNMENT, View
from tiletest._library import NO_BUFFER, Launch
from tiletest._report import InputError

_WORD = 8
_MOST_AXES = 8


@dataclass(slots=True, eq=False)
class Pointer:
    """To `offset` bytes into an array. `links` are those of its 64-bit words that are addresses."""

    name: str
    view: View
    offset: int = 0
    links: "Mapping[int, Pointer]" = field(default_factory=dict)
    # The array that the program passed, if `view` is the whole allocation around it.
    part: View | None = None
    position: int | None = None  # among the program's arguments
    is_confined: bool = False  # the kernel knows the array's shape, and may write nothing else

    @property
    def array(self) -> View:
        return self.part or self.view


@dataclass(frozen=True)
class Null:
    name: str


@dataclass(frozen=True)
class Table:
    """A pointer to 64-bit words, which is how a list of arrays is passed."""

    name: str
    words: "Sequence[int | Pointer]"


class Scalar(NamedTuple):
    name: str
    bits: int


Parameter = Scalar | Pointer | Null | Table


@dataclass(frozen=True)
class Lent:
    """One buffer of a launch. It starts at `start` for the arrays, and the launch has it at
    `host_address`."""

    name: str
    element: str
    shape: tuple[int, ...]
    count: int
    start: int
    size: int
    on_gpu: bool
    host_address: int


class Place(NamedTuple):
    """The buffer that a pointer's array lies in."""

    pointer: Pointer
    buffer: int
    start: int
    size: int


class _Copy:
    """Host memory whose address has the low bits of another's."""

    def __init__(self, like: int, size: int) -> None:
        self._memory = ctypes.create_string_buffer(size + ALIGNMENT)
        start = ctypes.addressof(self._memory)
        self.address = start + (like - start) % ALIGNMENT
        self.data = memoryview(self._memory).cast("B")[self.address - start :][:size]


class _Region:
    """Arrays that overlap, which the library must see as one buffer."""

    def __init__(self, first: Pointer) -> None:
        self.pointers = [first]
        self.start, self.size = first.view.address, first.view.size
        self.on_gpu, self.has_data = first.view.on_gpu, first.view.has_data
        self.copy: _Copy | None = None
        self.name = ""  # of its buffer

    def absorb(self, pointer: Pointer) -> bool:
        view = pointer.view
        if view.on_gpu != self.on_gpu or view.address >= self.start + self.size:
            return False
        self.pointers.append(pointer)
        self.size = max(self.size, view.address + view.size - self.start)
        if not self.has_data:  # such a buffer is aligned, and the arrays must keep their places
            self.start, self.size = (
                self.start - self.start % ALIGNMENT,
                self.size + self.start % ALIGNMENT,
            )
        return True

    @property
    def writable(self) -> bool:
        return any(pointer.view.writable for pointer in self.pointers)

    def layout(self) -> tuple[str, tuple[int, ...]]:
        """The element type and the shape that reports use."""
        views = [pointer.view for pointer in self.pointers]
        element = views[0].element
        if any(v.element != element or (v.address - self.start) % element.size for v in views):
            return "i8", (self.size,)
        for view in views:
            if view.size == self.size and view.is_row_major and 0 < len(view.shape) <= _MOST_AXES:
                return element.name, view.shape
        return element.name, (self.size // element.size,)

    def read(self) -> _Copy:
        if not self.has_data:
            raise InputError(f"`{self.pointers[0].name}` is on the meta device, and has no data")
        copy = _Copy(self.start, self.size)
        if self.on_gpu:
            _gpu.require().read(copy.address, self.start, self.size)
        else:
            ctypes.memmove(copy.address, self.start, self.size)
        return copy


def words_of(view: View) -> list[int]:
    """The 64-bit words that an array spans."""
    copy = _Region(Pointer("", view)).read()
    return _bytes_at(copy.address, view.size).cast("Q").tolist() if view.size else []


def pointers_in(parameters: Iterable[Parameter | int]) -> list[Pointer]:
    pointers = []
    for parameter in parameters:
        if type(parameter) is Pointer:
            pointers.append(parameter)
            if parameter.links:
                pointers += pointers_in(parameter.links.values())
        elif type(parameter) is Table:
            pointers += pointers_in(parameter.words)
    return pointers


def _regions_of(pointers: list[Pointer]) -> list[_Region]:
    """In the order of the arguments, so that no result depends on the host's addresses."""
    position = {pointer: index for index, pointer in enumerate(pointers)}
    regions: list[_Region] = []
    for pointer in sorted(pointers, key=lambda p: (p.view.on_gpu, p.view.address, -p.view.size)):
        if not (regions and regions[-1].absorb(pointer)):
            regions.append(_Region(pointer))
    for region in regions:
        region.pointers.sort(key=position.__getitem__)
    return sorted(regions, key=lambda region: position[region.pointers[0]])


class Snapshot:
    """A copy of the memory behind a launch's arguments."""

    def __init__(self, parameters: Sequence[Parameter]) -> None:
        self.copies = [region.read() for region in _regions_of(pointers_in(parameters))]

    def put_back(self, parameters: Sequence[Parameter]) -> None:
        """`parameters` are those that it was taken from."""
        for region, copy in zip(_regions_of(pointers_in(parameters)), self.copies, strict=True):
            if region.on_gpu:
                _gpu.require().write(region.start, copy.address, region.size)
            elif region.writable:
                ctypes.memmove(region.start, copy.address, region.size)

    def is_like(self, other: "Snapshot") -> bool:
        return [copy.data for copy in self.copies] == [copy.data for copy in other.copies]


class Binding:
    """Sets a launch's arguments. Only memory that is read-only or on a GPU is copied.

    With a snapshot, the launch works on that instead.
    """

    def __init__(
        self, launch: Launch, parameters: Sequence[Parameter], snapshot: Snapshot | None = None
    ) -> None:
        self._launch = launch
        self._names: set[str] = set()
        self._tables: list[Any] = []
        self._places: dict[Pointer, tuple[int, int]] = {}
        self.lent: list[Lent] = []  # the buffers, but for tables, which come last
        self._regions = _regions_of(pointers_in(parameters))
        for index, region in enumerate(self._regions):
            if snapshot:
                region.copy = snapshot.copies[index]
            elif region.on_gpu or not region.writable:
                region.copy = region.read()
            self._add_region(region)
        for pointer, (holder, offset) in self._places.items():
            for index, link in pointer.links.items():
                launch.link(holder, offset - pointer.offset + index * _WORD, *self._places[link])
        for index, parameter in enumerate(parameters):
            if isinstance(parameter, Pointer):
                launch.set_pointer(index, *self._places[parameter])
                _describe_array(launch, index, parameter)
            elif isinstance(parameter, Null):
                launch.set_pointer(index, NO_BUFFER, 0)
            elif isinstance(parameter, Table):
                launch.set_pointer(index, self._add_table(parameter), 0)
            else:
                launch.set_scalar(index, parameter.bits)
                launch.set_name(index, self._new_name(parameter.name))

    def _new_name(self, wanted: str) -> str:
        name = re.sub(r"\W", "_", wanted, flags=re.ASCII)
        while name in self._names:
            name += "_"
        self._names.add(name)
        return name

    def _add_region(self, region: _Region) -> None:
        address = region.copy.address if region.copy else region.start
        region.name = self._new_name(region.pointers[0].name)
        element, shape = region.layout()
        if region.has_data:
            buffer = self._launch.add_buffer(region.name, element, shape, address)
        else:
            buffer = self._launch.add_dataless_buffer(region.name, element, shape)
        self.lent.append(
            Lent(
                region.name,
                element,
                shape,
                math.prod(shape),
                region.start,
                region.size,
                region.on_gpu,
                address,
            )
        )
        for pointer in region.pointers:
            self._places[pointer] = buffer, pointer.view.address + pointer.offset - region.start

    def _add_table(self, table: Table) -> int:
        words = (ctypes.c_int64 * len(table.words))()
        self._tables.append(words)
        name = self._new_name(table.name)
        holder = self._launch.add_buffer(name, "i64", [len(words)], ctypes.addressof(words))
        for index, word in enumerate(table.words):
            if isinstance(word, Pointer):
                self._launch.link(holder, index * _WORD, *self._places[word])
            else:
                words[index] = word
        return holder

    def places(self) -> list[Place]:
        return [
            Place(pointer, buffer, region.start, region.size)
            for buffer, region in enumerate(self._regions)
            for pointer in region.pointers
        ]

    def buffers(self) -> list[tuple[str, memoryview]]:
        """Those of a launch on a snapshot, by name."""
        return [(region.name, region.copy.data) for region in self._regions if region.copy]

    def place_of(self, name: str, element: int) -> tuple[int, int]:
        """The index of a buffer, and the first byte of one of its elements."""
        index = [region.name for region in self._regions].index(name)
        region = self._regions[index]
        return index, element * region.size // math.prod(region.layout()[1])

    @property
    def table_count(self) -> int:
        return len(self._tables)

    def write_back(self) -> None:
        """Gives the arrays that were copied what the interpreter left in their copies."""
        for region in self._regions:
            if region.copy is None:
                continue
            if region.on_gpu:
                _gpu.require().write(region.start, region.copy.address, region.size)
            elif _bytes_at(region.start, region.size) != _bytes_at(
                region.copy.address, region.size
            ):
                raise InputError(
                    f"the kernel changed `{region.pointers[0].name}`, a read-only array"
                )

    def read_results(self) -> list[int | None]:
        """For each buffer, the address of a copy of what its array now holds."""
        self._results = [region.read() for region in self._regions]
        return [*(copy.address for copy in self._results), *(None for _ in self._tables)]


def _describe_array(launch: Launch, index: int, pointer: Pointer) -> None:
    array, position = pointer.array, index if pointer.position is None else pointer.position
    if (
        array.element.lanes == 1
        and len(array.shape) <= _MOST_AXES
        and (pointer.part or not pointer.offset)
    ):
        layout = array.shape, array.strides, pointer.is_confined
        launch.set_array(index, pointer.name, position, *layout)


def _bytes_at(address: int, size: int) -> memoryview:
    return memoryview((ctypes.c_ubyte * size).from_address(address)).cast("B")
