"""Memory from `enceladus.empty` is unwritten until a launch or the host writes it."""

import ctypes
import weakref
from types import SimpleNamespace
from typing import Any

import numpy
from enceladus import Tensor

from tiletest import _unwritten
from tiletest._caller import caller
from tiletest._library import Session

_storages: dict[int, "_Storage"] = {}  # by the id of a buffer, which may take no attributes


class _Storage:
    """A tensor's buffer, with as much of torch's interface as marks need."""

    device = SimpleNamespace(type="cpu")

    def __init__(self, buffer: Any) -> None:
        self._buffer = buffer

    def data_ptr(self) -> int:
        return int(self._buffer.ptr)

    def nbytes(self) -> int:
        return int(self._buffer.nbytes)


def start(array: Any) -> None:
    if isinstance(array, Tensor) and array.numel:
        key = id(array.buffer)
        _storages[key] = _Storage(array.buffer)
        _unwritten.start(_storages[key])
        weakref.finalize(array, _storages.pop, key)


def storage_of(array: Any) -> _Storage | None:
    """None unless some of it is unwritten. If the host has written any, it is taken to have all."""
    storage = _storages.get(id(array.buffer)) if isinstance(array, Tensor) else None
    if not storage or not (marks := _unwritten.marks_of(storage)):
        return None
    data = numpy.asarray((ctypes.c_uint8 * marks.size).from_address(storage.data_ptr()))
    if ((data != marks.fill) & (numpy.frombuffer(marks.bytes, numpy.uint8, marks.size) == 0)).any():
        _unwritten.forget(storage)
        return None
    return storage


def check_read(session: Session, tensor: Any) -> None:
    """The host is given a tensor's elements, all of which a launch may have been meant to write."""
    __tracebackhide__ = True
    marks = _unwritten.marks_of(storage_of(tensor))
    if not (marks and marks.uses and tensor.numel) or caller() in marks.reported:
        return
    steps = [stride * tensor.itemsize for stride in tensor.strides]
    flags = numpy.ndarray(tensor.shape, numpy.uint8, marks.bytes, tensor.byte_offset, steps)
    if flags.all():
        return
    index = numpy.unravel_index(flags.argmin(), flags.shape)
    for blame in marks.blames(tensor.byte_offset + int(numpy.dot(index, steps))):
        marks.reported.add(caller())
        _unwritten.report_read(session, "the host", int((flags == 0).sum()), blame)
