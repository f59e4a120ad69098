"""DLPack's capsules, of both kinds."""

import ctypes
import weakref
from ctypes import (
    c_char_p,
    c_int,
    c_int32,
    c_int64,
    c_uint8,
    c_uint16,
    c_uint32,
    c_uint64,
    c_void_p,
)
from typing import Any

from tiletest._report import InputError

CPU, CUDA, CUDA_HOST, METAL, CUDA_MANAGED = 1, 2, 3, 8, 13  # of DLDeviceType
_READ_ONLY, _COPIED = 1, 2
_VERSION = 1, 0
# A capsule keeps the address of its name.
_PLAIN, _PLAIN_USED = b"dltensor", b"used_dltensor"
_VERSIONED, _VERSIONED_USED = b"dltensor_versioned", b"used_dltensor_versioned"


def _python_api(name: str, *prototype: Any) -> Any:
    return ctypes.PYFUNCTYPE(*prototype)((name, ctypes.pythonapi))


_new = _python_api("PyCapsule_New", ctypes.py_object, c_void_p, c_char_p, c_void_p)
_is_named = _python_api("PyCapsule_IsValid", c_int, ctypes.py_object, c_char_p)
_contents = _python_api("PyCapsule_GetPointer", c_void_p, ctypes.py_object, c_char_p)
_rename = _python_api("PyCapsule_SetName", c_int, ctypes.py_object, c_char_p)
_Deleter = ctypes.PYFUNCTYPE(None, c_void_p)
_delete_nothing = _Deleter(lambda _managed: None)


class Tensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("ndim", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", ctypes.POINTER(c_int64)),
        ("strides", ctypes.POINTER(c_int64)),
        ("byte_offset", c_uint64),
    )


class _Managed(ctypes.Structure):
    _fields_ = (("tensor", Tensor), ("context", c_void_p), ("deleter", _Deleter))


class _ManagedVersioned(ctypes.Structure):
    _fields_ = (
        ("major", c_uint32),
        ("minor", c_uint32),
        ("context", c_void_p),
        ("deleter", _Deleter),
        ("flags", c_uint64),
        ("tensor", Tensor),
    )


class Exported:
    """Offers a tensor in capsules, which are good while this lasts."""

    def __init__(self, tensor: Tensor) -> None:
        self._managed = _Managed(tensor=tensor, deleter=_delete_nothing)

    def capsule(self) -> object:
        return _new(ctypes.addressof(self._managed), _PLAIN, None)


class Imported:
    """An array's tensor, which its library keeps while this lasts."""

    def __init__(self, array: Any) -> None:
        try:
            capsule = array.__dlpack__(max_version=_VERSION)
        except TypeError:  # how a producer says that it has only the older kind
            capsule = array.__dlpack__()
        managed: Any
        if _is_named(capsule, _VERSIONED):
            managed = _ManagedVersioned.from_address(_contents(capsule, _VERSIONED))
            if managed.major != _VERSION[0]:
                raise InputError(f"cannot read version {managed.major} of DLPack")
            self.writable = not managed.flags & (_READ_ONLY | _COPIED)
            _rename(capsule, _VERSIONED_USED)
        elif _is_named(capsule, _PLAIN):
            managed = _Managed.from_address(_contents(capsule, _PLAIN))
            self.writable = True
            _rename(capsule, _PLAIN_USED)
        else:
            raise InputError(f"the __dlpack__ of a {type(array).__name__} gave no unused capsule")
        self.tensor, self._array = managed.tensor, array
        if managed.deleter:
            weakref.finalize(self, managed.deleter, ctypes.addressof(managed)).atexit = False
