"""Keeps launches that have run, since describing a small one costs far more than running it.

A launch is used again for the same module and grid, on arrays that have the same forms and overlap
in the same way. Only its addresses and numbers are then changed.
"""

from dataclasses import dataclass

from tiletest._binding import Binding, Place, Pointer, Scalar, Table
from tiletest._frontend import Compiled
from tiletest._library import Launch
from tiletest._recent import Recent


@dataclass(slots=True)
class Kept:
    """It refers to no array, so it keeps none alive."""

    launch: Launch
    leaders: list[int]  # for each buffer, a pointer whose array starts it
    buffers: list[tuple[int, int]]  # for each pointer, the index and the size of its buffer
    addresses: list[int]  # of each pointer's array
    scalars: list[tuple[int, Scalar]]  # by parameter
    seconds: float  # that it last took


_kept: Recent[object, Kept] = Recent(512)


def _overlaps(spans: list[tuple[int, int, int]]) -> tuple[tuple[int, int, int], ...]:
    """For each array that starts within those below it: its index, the lowest one's, and how far
    in it starts. A span is an address, a size and an index."""
    found, start, end, lowest = [], 0, 0, 0
    for address, size, index in sorted(spans):
        if address < end:
            found.append((index, lowest, address - start))
            end = max(end, address + size)
        else:
            start, end, lowest = address, address + size, index
    return tuple(found)


class Repeat:
    """What a launch has in common with earlier ones. `key` is None if it cannot be kept."""

    __slots__ = "_addresses", "_pointers", "_scalars", "key"

    def __init__(self, compiled: Compiled) -> None:
        self.key: object = None
        self._pointers: list[Pointer] = []
        self._addresses: list[int] = []
        self._scalars: list[tuple[int, Scalar]] = []
        forms, spans = [], []
        for index, parameter in enumerate(compiled.parameters):
            if isinstance(parameter, Scalar):
                self._scalars.append((index, parameter))
            elif isinstance(parameter, Pointer):
                view = parameter.view
                is_lent = view.has_data and view.writable and view.size and not view.on_gpu
                if parameter.links or not is_lent:
                    return
                part = parameter.part
                forms.append((index, parameter.offset, view.form, part and part.form))
                spans.append((view.address, view.size, index))
                self._addresses.append(view.address)
                self._pointers.append(parameter)
            elif isinstance(parameter, Table):
                return
        self.key = compiled.module, compiled.grid, tuple(forms), _overlaps(spans)

    def take(self) -> Kept | None:
        """An earlier launch, brought up to date. No other thread has it until it is given back."""
        kept = _kept.pop(self.key, None)
        if kept and kept.addresses != self._addresses:
            for buffer, leader in enumerate(kept.leaders):
                if kept.addresses[leader] != self._addresses[leader]:
                    kept.launch.move_buffer(buffer, self._addresses[leader])
            kept.addresses = self._addresses
        if kept and kept.scalars != self._scalars:
            for index, scalar in self._scalars:
                kept.launch.set_scalar(index, scalar.bits)
            kept.scalars = self._scalars
        return kept

    def places(self, kept: Kept) -> list[Place]:
        return [
            Place(pointer, buffer, self._addresses[kept.leaders[buffer]], size)
            for pointer, (buffer, size) in zip(self._pointers, kept.buffers, strict=True)
        ]

    def give_back(self, kept: Kept) -> None:
        _kept.add(self.key, kept)

    def keep(self, launch: Launch, binding: Binding, seconds: float) -> None:
        if self.key is not None:
            leaders = [self._addresses.index(lent.start) for lent in binding.lent]
            places = {place.pointer: (place.buffer, place.size) for place in binding.places()}
            buffers = [places[pointer] for pointer in self._pointers]
            self.give_back(Kept(launch, leaders, buffers, self._addresses, self._scalars, seconds))
