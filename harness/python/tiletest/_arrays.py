"""Describes NumPy arrays, torch tensors and their kin in one way, without copying them."""

import math
import sys
from dataclasses import dataclass
from typing import Any, NamedTuple

from tiletest._report import InputError


class Element(NamedTuple):
    """An element type: as Tile IR spells it, and as DLPack's code, bits and lanes."""

    name: str
    code: int
    bits: int
    lanes: int = 1

    @property
    def size(self) -> int:
        return self.bits * self.lanes // 8


# By the name that NumPy, ml_dtypes and torch all give it.
_ELEMENTS = {
    **{f"int{bits}": Element(f"i{bits}", 0, bits) for bits in (8, 16, 32, 64)},
    **{f"uint{bits}": Element(f"i{bits}", 1, bits) for bits in (8, 16, 32, 64)},
    **{f"float{bits}": Element(f"f{bits}", 2, bits) for bits in (16, 32, 64)},
    "bfloat16": Element("bf16", 4, 16),
    "bool": Element("i1", 6, 8),
    "float8_e4m3fn": Element("f8E4M3FN", 10, 8),
    "float8_e5m2": Element("f8E5M2", 12, 8),
    "float8_e8m0fnu": Element("f8E8M0FNU", 14, 8),
    "float4_e2m1fn_x2": Element("i8", 17, 4, 2),
}


@dataclass(frozen=True, eq=False)
class View:
    """Where an array's elements are. Strides count elements."""

    owner: Any
    address: int
    element: Element
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    on_gpu: bool
    writable: bool

    @property
    def size(self) -> int:
        """The bytes from its first element to the end of its last."""
        if 0 in self.shape:
            return 0
        last = sum((n - 1) * stride for n, stride in zip(self.shape, self.strides, strict=True))
        return (last + 1) * self.element.size

    @property
    def is_row_major(self) -> bool:
        axes = zip(self.shape, self.strides, _row_major(self.shape), strict=True)
        return all(n == 1 or stride == dense for n, stride, dense in axes)


def _row_major(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def _element(dtype: Any) -> Element:
    # NumPy writes a type of the other byte order as `>f4`, so that is refused too.
    element = _ELEMENTS.get(str(dtype).removeprefix("torch."))
    if element is None:
        raise TypeError(f"Unsupported array dtype {dtype}")
    return element


def _of_tensor(tensor: Any) -> View:
    torch = sys.modules["torch"]
    # Past any pretence that it is on a GPU.
    with torch._C.DisableTorchFunction():
        if not (tensor.is_cpu or tensor.is_cuda):
            raise InputError(f"cannot reach a tensor on {tensor.device}; move it to the CPU")
        element, shape = _element(tensor.dtype), tuple(tensor.shape)
        return View(
            tensor, tensor.data_ptr(), element, shape, tensor.stride(), tensor.is_cuda, True
        )


def _of_interface(array: Any, interface: dict[str, Any], on_gpu: bool) -> View:
    dtype = getattr(array, "dtype", None)
    if dtype is None:
        import numpy

        dtype = numpy.dtype(interface["typestr"])
    element, shape = _element(dtype), tuple(interface["shape"])
    strides = _row_major(shape)
    if interface.get("strides") is not None:
        axes = list(zip(shape, interface["strides"], strict=True))
        if any(n > 1 and (step < 0 or step % element.size) for n, step in axes):
            raise InputError(
                f"an array has the byte strides {interface['strides']}, but cuTile assumes that "
                "strides are whole elements, and not negative; pass a copy"
            )
        strides = tuple(max(step, 0) // element.size for _, step in axes)
    address, read_only = interface["data"]
    return View(array, address, element, shape, strides, on_gpu, not read_only)


def view_of(value: Any) -> View | None:
    """Returns None for what is no array."""
    if isinstance(value, int | float):
        return None
    torch, numpy = sys.modules.get("torch"), sys.modules.get("numpy")
    if torch and isinstance(value, torch.Tensor):
        return _of_tensor(value)
    if numpy and isinstance(value, numpy.ndarray):
        return _of_interface(value, value.__array_interface__, on_gpu=False)
    if isinstance(value, type):
        return None
    if interface := getattr(value, "__cuda_array_interface__", None):
        return _of_interface(value, interface, on_gpu=True)
    if hasattr(value, "__dlpack__"):
        from numpy import from_dlpack

        return view_of(from_dlpack(value))
    return None
