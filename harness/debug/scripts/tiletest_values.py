"""Tiles, pointers and views as text. The scripts for gdb and lldb share this."""

import json
import math
import re
import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass

Reader = Callable[[int, int], bytes]

NOT_COMPUTED, BAD_LANE = "<not computed yet>", "<unspecified>"
ITEMS_AT_AN_END = 3
_TYPE = re.compile(r"tt_(ptr|view)<(.+?)(?:, ?(\d+))?>|tt_(\w+)")
# Compilers spell out the arguments of a template.
_PLAIN_NAMES = {
    "bool": "i1",
    "signed char": "i8",
    "short": "i16",
    "short int": "i16",
    "int": "i32",
    "long long": "i64",
    "long long int": "i64",
    "float": "f32",
    "double": "f64",
    "_Float16": "f16",
    "__fp16": "f16",
}


def _decode(name: str, bits: int) -> float:
    code, shift = {"f16": ("e", 0), "bf16": ("f", 16), "f64": ("d", 0)}.get(name, ("f", 0))
    raw = (bits << shift).to_bytes(struct.calcsize(code), "little")
    return float(struct.unpack(f"<{code}", raw)[0])


def _shortest(name: str, bits: int) -> str:
    """The fewest digits that lie nearer to this float than to its neighbours."""
    step = 1 << 13 if name == "tf32" else 1
    bits -= bits % step
    value = _decode(name, bits)
    if value == 0 or not math.isfinite(value) or name == "f64":
        return repr(value).removesuffix(".0")
    margin = min(abs(_decode(name, bits + way) - value) for way in (-step, step)) / 2
    whole_digits = len(str(int(abs(value)))) if abs(value) < 1e6 else 1
    texts = (f"{value:.{digits}g}" for digits in range(whole_digits, 18))
    return next(text for text in texts if abs(float(text) - value) < margin)


@dataclass
class Element:
    """A number of some format, or a pointer to one, or a view of such numbers."""

    kind: str
    format: str
    rank: int = 0

    @staticmethod
    def of_type(name: str) -> "Element | None":
        match = _TYPE.fullmatch(name.removeprefix("const ").strip())
        if not match or match[4] == "byte":
            return None
        if match[4]:
            return Element("number", match[4])
        inner = _PLAIN_NAMES.get(match[2], match[2].removeprefix("tt_"))
        return Element(match[1], inner, int(match[3] or 0))


class Launch:
    """The running launch, read through the debugger. See TtDebugHost for the layout."""

    def __init__(self, read: Reader, manifest: str) -> None:
        self._read = read
        self._manifest = json.loads(manifest)
        self._next_op, count, table = self._words(self._manifest["host"], 3)
        words = self._words(table, 5 * count) if count else ()
        self._values = [words[i : i + 5] for i in range(0, len(words), 5)]

    def _words(self, address: int, count: int) -> tuple[int, ...]:
        return struct.unpack(f"<{count}Q", self._read(address, 8 * count))

    def knows(self, element: Element) -> bool:
        return element.format in self._manifest["formats"]

    def _size(self, element: Element) -> int:
        if element.kind == "number":
            return int(self._manifest["formats"][element.format][0])
        return 8 + 16 * element.rank

    def number(self, name: str, bits: int) -> str:
        size, table = self._manifest["formats"][name]
        if table:
            return str(table[bits % len(table)])
        if name.startswith("i"):
            return str(bits - (bits >> (8 * size - 1) << 8 * size))
        return _shortest(name, bits)

    def _pointer(self, name: str, address: int) -> str:
        window_bits, buffers = self._manifest["window bits"], self._manifest["buffers"]
        index = (address >> window_bits) - 1
        if 0 <= index < len(buffers):
            owner, base = buffers[index]
        elif 0 <= index < 1 << 19:
            globals_, number = self._manifest["globals"], index - len(buffers)
            owner = f"<global {number}>" if number < globals_ else f"<alloca {number - globals_}>"
            base = (index + 1 << window_bits) + (1 << window_bits - 1)
        else:
            return hex(address)
        size, table = self._manifest["formats"][name]
        elements, rest = divmod(address - base, size)
        return (
            f"&{owner}{address - base:+}" if rest or len(table) == 16 else f"&{owner}[{elements}]"
        )

    def _lane(self, element: Element, address: int) -> str:
        if element.kind == "number":
            raw = self._read(address, self._size(element))
            return self.number(element.format, int.from_bytes(raw, "little"))
        base, *axes = self._words(address, 1 + 2 * element.rank)
        text = self._pointer(element.format, base)
        return (
            f"{text}, shape {axes[::2]}, strides {axes[1::2]}" if element.kind == "view" else text
        )

    def show(self, element: Element, shape: Sequence[int], address: int, limit: int) -> str:
        """A tile with more than `limit` lanes shows only the ends of each axis."""
        owner = next((v for v in self._values if v[0] <= address < v[0] + v[1]), (0, 0, 1, 0, 0))
        start, _, lane_bytes, marks, computed_at = owner
        if self._next_op < computed_at:
            return NOT_COMPUTED
        shortened = 0 < limit < math.prod(shape)

        def lanes(axes: Sequence[int], at: int) -> str:
            if not axes:
                if marks and any(self._read(marks + 4 * ((at - start) // lane_bytes), 4)):
                    return BAD_LANE
                return self._lane(element, at)
            count, step = axes[0], math.prod(axes[1:]) * self._size(element)
            skips = shortened and count > 2 * ITEMS_AT_AN_END
            ends = [*range(ITEMS_AT_AN_END), *range(count - ITEMS_AT_AN_END, count)]
            items = [lanes(axes[1:], at + i * step) for i in (ends if skips else range(count))]
            if skips:
                items.insert(ITEMS_AT_AN_END, "...")
            return "{" + ", ".join(items) + "}"

        name = f"ptr<{element.format}>" if element.kind == "ptr" else element.format
        heading = f"{name}[{', '.join(map(str, shape))}] " if shape else ""
        return heading + lanes(shape, address)
