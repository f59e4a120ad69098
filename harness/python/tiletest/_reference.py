"""Checks one launch against a reference that works in f64."""

import copy
import ctypes
import inspect
import mmap
import sys
from collections.abc import Callable, Mapping
from typing import Any

from tiletest import _library
from tiletest._arrays import View, view_of
from tiletest._binding import Binding, Lent
from tiletest._frontend import Arguments, Compile, Target
from tiletest._launcher import Launcher
from tiletest._report import InputError, Report

Reference = Callable[..., object]

_DOUBLE = 8


def call(function: Callable[..., Any], args: Arguments) -> Any:
    """Of a dict, the function gets those that it names; or if it names others, all in order."""
    if not isinstance(args, Mapping):
        return function(*args)
    signature = inspect.signature(function)
    kinds = {parameter.kind for parameter in signature.parameters.values()}
    takes_any = inspect.Parameter.VAR_KEYWORD in kinds
    named = {k: v for k, v in args.items() if takes_any or k in signature.parameters}
    try:
        signature.bind(**named)
    except TypeError:
        return function(*args.values())
    return function(**named) if named else function(*args.values())


def map_arrays(value: Any, convert: Callable[[Any, View], Any]) -> Any:
    """A copy of some arguments, with each array in them converted."""
    if isinstance(value, Mapping):
        return {name: map_arrays(item, convert) for name, item in value.items()}
    if isinstance(value, list | tuple):
        items = [map_arrays(item, convert) for item in value]
        return type(value)(*items) if hasattr(value, "_fields") else type(value)(items)
    if view := view_of(value):
        return convert(value, view)
    if view_of(getattr(value, "base", None)):  # a descriptor
        value = copy.copy(value)
        value.base = map_arrays(value.base, convert)
    return value


def _is_float(element: str) -> bool:
    return not element.startswith("i")


class _WideMemory:
    """A copy of one buffer, with its floats in f64."""

    def __init__(self, lent: Lent) -> None:
        self.lent = lent
        size = lent.count * _DOUBLE if _is_float(lent.element) else lent.size
        self.memory = mmap.mmap(-1, size + _DOUBLE, flags=mmap.MAP_PRIVATE)
        if hasattr(mmap, "MADV_HUGEPAGE"):
            self.memory.madvise(mmap.MADV_HUGEPAGE)
        self.address = ctypes.addressof(ctypes.c_char.from_buffer(self.memory))
        if _is_float(lent.element):
            _library.widen(lent.element, lent.count, lent.host_address, self.address)
        else:
            ctypes.memmove(self.address, lent.host_address, size)

    def is_unchanged(self) -> bool:
        return self.memory[:] == _WideMemory(self.lent).memory[:]

    def holds(self, view: View) -> bool:
        lent = self.lent
        fits = lent.start <= view.address and view.address + view.size <= lent.start + lent.size
        return fits and view.on_gpu == lent.on_gpu and view.element.name == lent.element

    def array_for(self, array: Any, view: View) -> Any:
        first = (view.address - self.lent.start) // view.element.size
        dtype = "float64" if _is_float(view.element.name) else view.element.dtype
        torch = sys.modules.get("torch")
        if torch and isinstance(array, torch.Tensor):
            flat = torch.frombuffer(self.memory, dtype=torch.uint8)
            flat = flat[: len(flat) // _DOUBLE * _DOUBLE].view(getattr(torch, dtype))
            return flat.as_strided(view.shape, view.strides, first)
        import numpy

        size = numpy.dtype(dtype).itemsize
        strides = [stride * size for stride in view.strides]
        return numpy.ndarray(view.shape, dtype, self.memory, first * size, strides)


def _unshared(array: Any, view: View) -> Any:
    """For an array that is no buffer of the launch, or shares one with another type."""
    if hasattr(array, "is_floating_point"):
        return array.double().clone() if array.is_floating_point() else array.clone()
    import numpy

    return numpy.array(array, "float64" if _is_float(view.element.name) else None)


class Matcher:
    """A runner that checks each launch. An autotuner makes one for each configuration."""

    def __init__(self, launcher: Launcher, args: Arguments, reference: Reference) -> None:
        self._launcher, self._args, self._reference = launcher, args, reference

    @property
    def target(self) -> Target:
        return self._launcher

    def run(self, compile: Compile) -> Report:
        __tracebackhide__ = True
        return self._launcher.execute(compile(), self._references)

    def submit(self, compile: Compile) -> None:
        __tracebackhide__ = True
        self.run(compile)

    def _references(self, binding: Binding) -> list[int | None]:
        self._memories = [_WideMemory(lent) for lent in binding.lent]

        def widened(array: Any, view: View) -> Any:
            home = next((memory for memory in self._memories if memory.holds(view)), None)
            return home.array_for(array, view) if home else _unshared(array, view)

        returned = call(self._reference, map_arrays(self._args, widened))
        if self._has_new_array(returned) and all(m.is_unchanged() for m in self._memories):
            raise InputError(
                "the reference returned an array and changed none of its arguments; it must fill "
                "the outputs in place, as in `out[...] = x + y`"
            )
        return [*(memory.address for memory in self._memories), *[None] * binding.table_count]

    def _has_new_array(self, value: Any) -> bool:
        views: list[View] = []
        map_arrays(value, lambda _, view: views.append(view))
        return any(
            not any(0 <= view.address - m.address < len(m.memory) for m in self._memories)
            for view in views
        )
