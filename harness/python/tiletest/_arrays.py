"""Describes NumPy arrays, torch tensors and their kin in one way, without copying them."""

import functools
import math
import sys
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from tiletest import _dlpack
from tiletest._report import InputError

ALIGNMENT = 16  # how much of an address a kernel is compiled to rely on


class Element(NamedTuple):
    """An element type: as NumPy, ml_dtypes and torch name it, as Tile IR does, and in DLPack."""

    dtype: str
    name: str
    code: int
    bits: int
    lanes: int = 1

    @property
    def size(self) -> int:
        return self.bits * self.lanes // 8


_ELEMENTS = {
    element.dtype: element
    for element in (
        *(Element(f"int{bits}", f"i{bits}", 0, bits) for bits in (8, 16, 32, 64)),
        *(Element(f"uint{bits}", f"i{bits}", 1, bits) for bits in (8, 16, 32, 64)),
        *(Element(f"float{bits}", f"f{bits}", 2, bits) for bits in (16, 32, 64)),
        Element("bfloat16", "bf16", 4, 16),
        Element("bool", "i1", 6, 8),
        Element("float8_e4m3fn", "f8E4M3FN", 10, 8),
        Element("float8_e5m2", "f8E5M2", 12, 8),
        Element("float8_e8m0fnu", "f8E8M0FNU", 14, 8),
        Element("float4_e2m1fn_x2", "i8", 17, 4, 2),
    )
}
_IN_DLPACK = {(e.code, e.bits, e.lanes): e for e in _ELEMENTS.values()}


@functools.lru_cache(maxsize=4096)
def _span(shape: tuple[int, ...], strides: tuple[int, ...], element: Element) -> int:
    if 0 in shape:
        return 0
    last = sum((n - 1) * stride for n, stride in zip(shape, strides, strict=True))
    return (last + 1) * element.size


@dataclass(slots=True, eq=False)
class View:
    """Where an array's elements are. Strides count elements."""

    owner: Any
    address: int
    element: Element
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    on_gpu: bool
    writable: bool
    storage: Any = None  # a torch tensor's
    has_data: bool = True  # a tensor on `meta` has none, and a made-up address
    size: int = field(init=False)  # the bytes from its first element to the end of its last
    form: tuple[object, ...] = field(init=False)  # all that a compiler may make use of

    def __post_init__(self) -> None:
        self.size = _span(self.shape, self.strides, self.element)
        self.form = self.element.dtype, self.shape, self.strides, self.address % ALIGNMENT

    @property
    def is_row_major(self) -> bool:
        axes = zip(self.shape, self.strides, _row_major(self.shape), strict=True)
        return all(n == 1 or stride == dense for n, stride, dense in axes)


def _row_major(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


@functools.lru_cache(maxsize=256)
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
        is_cpu = tensor.is_cpu
        if not (is_cpu or tensor.is_cuda or tensor.is_meta):
            raise InputError(f"cannot reach a tensor on {tensor.device}; move it to the CPU")
        layout = _element(tensor.dtype), tuple(tensor.shape), tensor.stride()
        storage = tensor.untyped_storage()
        if is_cpu or tensor.is_cuda:
            return View(tensor, tensor.data_ptr(), *layout, not is_cpu, True, storage)
        address = _made_up_address(storage) + tensor.storage_offset() * layout[0].size
        return View(tensor, address, *layout, False, True, storage, has_data=False)


def _made_up_address(storage: Any) -> int:
    """Apart from real memory, and from every other storage that is alive."""
    return id(storage) << 64


def _in_elements(steps: Any, shape: tuple[int, ...], element: Element) -> tuple[int, ...]:
    axes = list(zip(shape, steps, strict=True))
    if any(n > 1 and (step < 0 or step % element.size) for n, step in axes):
        raise InputError(
            f"an array has the byte strides {tuple(steps)}, but kernels assume that strides are "
            "whole elements, and not negative; pass a copy"
        )
    return tuple(max(step, 0) // element.size for _, step in axes)


def _of_cuda_interface(array: Any, interface: dict[str, Any]) -> View:
    dtype = getattr(array, "dtype", None)
    if dtype is None:
        import numpy

        dtype = numpy.dtype(interface["typestr"])
    element, shape = _element(dtype), tuple(interface["shape"])
    strides = _row_major(shape)
    if interface.get("strides") is not None:
        strides = _in_elements(interface["strides"], shape, element)
    address, read_only = interface["data"]
    return View(array, address, element, shape, strides, True, not read_only)


@functools.lru_cache(maxsize=4096)
def _numpy_layout(
    dtype: Any, shape: tuple[int, ...], steps: tuple[int, ...] | None
) -> tuple[Element, tuple[int, ...], tuple[int, ...]]:
    element = _element(dtype)
    strides = _row_major(shape) if steps is None else _in_elements(steps, shape, element)
    return element, shape, strides


def _of_numpy(array: Any) -> View:
    flags = array.flags
    layout = _numpy_layout(array.dtype, array.shape, None if flags.c_contiguous else array.strides)
    return View(array, array.ctypes.data, *layout, False, flags.writeable)


def _of_dlpack(array: Any) -> View:
    imported = _dlpack.Imported(array)
    tensor = imported.tensor
    on_gpu = tensor.device_type in (_dlpack.CUDA, _dlpack.CUDA_MANAGED)
    if not on_gpu and tensor.device_type not in (_dlpack.CPU, _dlpack.CUDA_HOST):
        raise InputError(
            f"cannot reach an array on DLPack's device type {tensor.device_type}; "
            "move it to the CPU"
        )
    kind = tensor.code, tensor.bits, tensor.lanes
    if kind not in _IN_DLPACK:
        raise TypeError(
            "Unsupported array dtype: DLPack's code {}, {} bits, {} lanes".format(*kind)
        )
    element, shape = _IN_DLPACK[kind], tuple(tensor.shape[: tensor.ndim])
    strides = _row_major(shape)
    if tensor.strides:
        steps = [stride * element.size for stride in tensor.strides[: tensor.ndim]]
        strides = _in_elements(steps, shape, element)
    address = (tensor.data or 0) + tensor.byte_offset
    return View(imported, address, element, shape, strides, on_gpu, imported.writable)


_READERS: dict[type, Callable[[Any], View]] = {}  # for the types of array met so far


def view_of(value: Any) -> View | None:
    """Returns None for what is no array."""
    if reader := _READERS.get(type(value)):
        return reader(value)
    if isinstance(value, (int, float)):
        return None
    torch, numpy = sys.modules.get("torch"), sys.modules.get("numpy")
    if torch and isinstance(value, torch.Tensor):
        return _READERS.setdefault(type(value), _of_tensor)(value)
    if numpy and isinstance(value, numpy.ndarray):
        return _READERS.setdefault(type(value), _of_numpy)(value)
    if isinstance(value, type):
        return None
    if interface := getattr(value, "__cuda_array_interface__", None):
        return _of_cuda_interface(value, interface)
    if hasattr(value, "__dlpack__"):
        if hasattr(value, "__array__") and value.__dlpack_device__()[0] == _dlpack.METAL:
            return _of_numpy(value.__array__())  # the host shares its memory
        return _of_dlpack(value)
    return None


def _extent_of_allocation(view: View) -> tuple[int, int]:
    """The address and size of the tensor's storage, or of the NumPy array that it is a view of."""
    if view.storage is not None:
        start = view.storage.data_ptr() if view.has_data else _made_up_address(view.storage)
        return start, view.storage.nbytes()
    array, numpy = view.owner, sys.modules.get("numpy")
    if numpy and isinstance(array, numpy.ndarray) and array.base is not None:
        while isinstance(array.base, numpy.ndarray):
            array = array.base
        if array.flags.forc:
            return array.ctypes.data, array.nbytes
    return view.address, view.size


def allocation_of(view: View) -> View:
    """All the elements around a view that a pointer to it may reach."""
    if view.storage is None and getattr(view.owner, "base", None) is None:
        return view
    start, size = _extent_of_allocation(view)
    if (start, size) == (view.address, view.size) or not start <= view.address <= start + size:
        return view
    skipped = (view.address - start) % view.element.size
    count = (size - skipped) // view.element.size
    return replace(view, address=start + skipped, shape=(count,), strides=(1,))
