"""Memory from `enceladus.empty` is unwritten until a launch or the host writes it."""

import ctypes
import weakref
from typing import Any

import numpy
from enceladus import Tensor

from tiletest import _unwritten
from tiletest._caller import caller
from tiletest._library import Session

# By tensor, since a buffer may take neither attributes nor weak references.
_storages: weakref.WeakKeyDictionary[Any, _unwritten.HostStorage] = weakref.WeakKeyDictionary()


def start(array: Any) -> None:
    if isinstance(array, Tensor) and array.numel:
        _storages[array] = _unwritten.HostStorage(array.buffer.ptr, array.buffer.nbytes)
        _unwritten.start(_storages[array])


def share(tensor: Any, part: Any) -> None:
    if storage := _storages.get(tensor):
        _storages[part] = storage


def storage_of(array: Any) -> _unwritten.HostStorage | None:
    """None unless some of it is unwritten. If the host has written any, it is taken to have all."""
    storage = _storages.get(array) if isinstance(array, Tensor) else None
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
        hint = "; to read a part, slice first: `tensor[:n].numpy()`"
        _unwritten.report_read(session, "the host", int((flags == 0).sum()), blame, hint)
