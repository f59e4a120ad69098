"""A launch's arguments, as cuda-tile's launcher wants them and as the entry takes them."""

import copy
import ctypes
import dataclasses
import enum
import functools
from collections.abc import Iterator, Sequence
from typing import Any

from tiletest import _dlpack
from tiletest._arrays import View, view_of
from tiletest._binding import Parameter, Pointer, Scalar, Table
from tiletest._cutile.driver import real_gpu
from tiletest._report import InputError

_PAGE = 4096


class _Disguise:
    """An array that says it is on a GPU. Nothing reads its elements."""

    def __init__(self, view: View) -> None:
        self.view = view

    def __dlpack__(self, **_: object) -> object:
        view, gpu = self.view, real_gpu()
        sizes = ctypes.c_int64 * len(view.shape)
        address = view.address if view.has_data else _PAGE + view.address % _PAGE
        tensor = _dlpack.Tensor(
            data=gpu.placeholder + address % 256 if gpu and not view.on_gpu else address,
            device_type=_dlpack.CUDA,
            ndim=len(view.shape),
            code=view.element.code,
            bits=view.element.bits,
            lanes=view.element.lanes,
            shape=sizes(*view.shape),
            strides=sizes(*view.strides),
        )
        self._exported = _dlpack.Exported(tensor)
        return self._exported.capsule()


@functools.cache
def _disguise_named(name: str) -> type[_Disguise]:
    """cuda-tile's errors name an argument's type, which should be the one that the user passed."""
    return type(name, (_Disguise,), {})


def _disguise_array(value: Any) -> Any:
    view = view_of(value)
    return _disguise_named(type(value).__name__)(view) if view else value


def disguise(value: Any) -> Any:
    """Replaces every array in a value. What cuda-tile does not accept is left for it to refuse."""
    if type(value) is tuple:
        return tuple(disguise(item) for item in value)
    if isinstance(value, tuple) and hasattr(value, "_make"):
        return value._make(disguise(item) for item in value)
    if isinstance(value, list):
        return [_disguise_array(item) for item in value]
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        twin = copy.copy(value)
        for field in dataclasses.fields(value):
            object.__setattr__(twin, field.name, disguise(getattr(value, field.name)))
        return twin
    return _disguise_array(value)


def _array_words(name: str, array: _Disguise) -> list[int | Pointer]:
    return [Pointer(name, array.view), *array.view.shape, *array.view.strides]


def _flatten(name: str, constraint: Any, value: Any) -> Iterator[Parameter]:
    match type(constraint).__name__:
        case "ConstantConstraint":
            pass
        case "ScalarConstraint" if isinstance(value, float):
            yield Scalar(name, ctypes.c_uint32.from_buffer(ctypes.c_float(value)).value)
        case "ScalarConstraint" if isinstance(value, int):
            yield Scalar(name, int(value))
        case "ArrayConstraint" if isinstance(value, _Disguise):
            yield Pointer(name, value.view, is_confined=True)
            for what, numbers in ("shape", value.view.shape), ("stride", value.view.strides):
                yield from (Scalar(f"{name}_{what}{axis}", n) for axis, n in enumerate(numbers))
        case "ListConstraint":
            items = (_array_words(f"{name}_{i}", item) for i, item in enumerate(value))
            yield Table(name, [word for item in items for word in item])
            yield Scalar(f"{name}_length", len(value))
        case "TupleConstraint":
            yield from flatten([f"{name}_{i}" for i in range(len(value))], constraint.items, value)
        case "DataclassConstraint":
            fields = [field.name for field in dataclasses.fields(value)]
            values = [getattr(value, field) for field in fields]
            yield from flatten([f"{name}_{field}" for field in fields], constraint.fields, values)
        case kind:
            raise InputError(f"tiletest cannot pass `{name}`: a {type(value).__name__} as a {kind}")


def flatten(
    names: Sequence[str], constraints: Sequence[Any], values: Sequence[Any]
) -> Iterator[Parameter]:
    """The entry's parameters, given a signature's constraints and the disguised arguments."""
    for position, argument in enumerate(zip(names, constraints, values, strict=True)):
        for parameter in _flatten(*argument):
            if isinstance(parameter, Pointer):
                parameter.position = position  # the outermost call has the last word
            yield parameter


def forms_of(values: tuple[Any, ...], views: list[View]) -> tuple[object, ...] | None:
    """All that a signature may depend on, or None for arguments that are not so easily compared.
    Adds their arrays to `views`, in the order of the entry's pointers."""
    forms: list[object] = []
    for value in values:
        kind = type(value)
        form: object
        if kind is int or kind is bool or kind is str or value is None:
            form = kind, value
        elif kind is float:
            form = value.hex()  # -0.0 == 0.0
        elif kind is tuple:
            form = forms_of(value, views)
        elif view := view_of(value):
            views.append(view)
            form = view.form
        else:
            form = (kind, value) if isinstance(value, enum.Enum) else None
        if form is None:
            return None
        forms.append(form)
    return tuple(forms)
