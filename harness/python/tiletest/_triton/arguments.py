"""A launch's arguments, as Triton's launcher wants them and as the entry takes them."""

import ctypes
import operator
import struct
from collections.abc import Iterable
from typing import Any

from tiletest._arrays import View, allocation_of, view_of
from tiletest._binding import Null, Parameter, Pointer, Scalar
from tiletest._report import InputError


class _Tensor:
    """An array of another library, with as much of torch's interface as Triton uses."""

    def __init__(self, array: Any, view: View) -> None:
        self.array, self.view = array, view
        self.dtype, self.shape = view.element.dtype, view.shape

    def __getattr__(self, name: str) -> Any:
        return getattr(self.array, name)

    def data_ptr(self) -> int:
        return self.view.address

    def zero_(self) -> None:
        self.array[...] = 0

    def clone(self) -> Any:
        return self.array.copy()

    def copy_(self, other: Any) -> None:
        self.array[...] = other


_AS_THEY_ARE: set[type] = {int, float, bool, type(None)}  # and tensors, once one is met


def as_tensors(value: Any) -> Any:
    """Wraps the arrays in a value that Triton would not know as arrays."""
    if isinstance(value, tuple):
        if _AS_THEY_ARE.issuperset(map(type, value)):
            return value
        items = [item if type(item) in _AS_THEY_ARE else as_tensors(item) for item in value]
        same = all(map(operator.is_, items, value))
        return value if same else getattr(value, "_make", tuple)(items)
    if hasattr(value, "data_ptr"):
        if hasattr(type(value), "data_ptr"):
            _AS_THEY_ARE.add(type(value))
        return value
    view = view_of(value)
    return _Tensor(value, view) if view else value


def _pointer(name: str, position: int, value: Any) -> Pointer | Null:
    view = value.view if type(value) is _Tensor else view_of(value)
    if view is None:
        if value is None or (isinstance(value, int) and value == 0):
            return Null(name)
        if type(value).__name__ == "TensorWrapper":  # from triton.reinterpret
            return _pointer(name, position, value.base)
        raise InputError(f"tiletest cannot pass `{name}`: a {type(value).__name__} as a pointer")
    # A kernel gets an address and no shape, so all that lies in the allocation is in bounds.
    whole = allocation_of(view)
    return Pointer(name, whole, view.address - whole.address, part=view, position=position)


def _bits(kind: str, value: Any) -> int:
    """As Triton's launcher converts a number, which truncates to bf16."""
    if kind in ("fp32", "f32", "bf16"):
        bits = ctypes.c_uint32.from_buffer(ctypes.c_float(value)).value
        return bits >> 16 if kind == "bf16" else bits
    if kind.startswith("f"):
        return int.from_bytes(struct.pack("<e" if kind.endswith("16") else "<d", value), "little")
    return int(value)


class Flattened:
    """The entry's parameters, and what the TTIR does not say about its descriptors."""

    def __init__(self, lowered_descriptors: bool) -> None:
        self._lowered_descriptors = lowered_descriptors
        self.parameters: list[Parameter] = []
        self.settings: list[str] = []

    def add(self, name: str, position: int, kind: Any, value: Any) -> None:
        """`kind` is an entry of Triton's signature."""
        if kind == "i32":
            self.parameters.append(Scalar(name, int(value)))
        elif isinstance(kind, tuple):
            for index, item in enumerate(zip(kind, value, strict=True)):
                self.add(f"{name}_{index}", position, *item)
        elif kind[0] == "*":
            self.parameters.append(_pointer(name, position, value))
        elif kind == "constexpr":
            pass
        elif kind.startswith("tensordesc"):
            self._add_descriptor(name, position, value)
        else:
            self.parameters.append(Scalar(name, _bits(kind, value)))

    def _add_descriptor(self, name: str, position: int, descriptor: Any) -> None:
        def scalars(what: str, numbers: Iterable[int]) -> list[Scalar]:
            return [Scalar(f"{name}_{what}{axis}", int(n)) for axis, n in enumerate(numbers)]

        index = len(self.parameters)
        layout = scalars("shape", descriptor.shape) + scalars("stride", descriptor.strides)
        flags = {"nan_padding": descriptor.padding == "nan"}
        if hasattr(descriptor, "round_f32_to_tf32"):
            flags["round_tf32"] = descriptor.round_f32_to_tf32
        self.parameters.append(_pointer(name, position, descriptor.base))
        if self._lowered_descriptors:
            self.parameters += layout
            self.parameters += [Scalar(f"{name}_{flag}", int(on)) for flag, on in flags.items()]
        else:
            self.settings += [f"{flag}={index}" for flag, on in flags.items() if on]
        self.parameters += layout
