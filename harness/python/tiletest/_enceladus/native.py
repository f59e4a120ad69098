"""Stands in for `enceladus._C`, the package's one native part, where that cannot be imported.

It has memory and runs nothing. This module is itself what is imported under that name.
"""

import ctypes
import mmap
import os
from collections.abc import Callable
from typing import Any, NoReturn

_MOST_THREADS = 1024


class MetalError(RuntimeError):
    __module__ = "enceladus"


class Device:
    """As an M3 or an M4, but with no Metal 4, so that every `dot` uses `simdgroup_matrix`."""

    name = "tiletest"
    architecture = "tiletest"  # which keeps our kernels apart in Enceladus's cache

    def query(self) -> dict[str, Any]:
        memory = os.sysconf("SC_PHYS_PAGES") * mmap.PAGESIZE
        return {
            "apple_families": range(1, 10),
            "metal3": True,
            "metal4": False,
            "max_threadgroup_memory": 32768,
            "max_threads_per_threadgroup": _MOST_THREADS,
            "max_buffer_length": memory,
            "recommended_max_working_set": memory,
            "max_concurrent_compilations": 1,
        }


class Buffer:
    def __init__(self, ptr: int, nbytes: int, owner: object) -> None:
        self.ptr, self.nbytes, self._owner = ptr, nbytes, owner


class Pipeline:
    max_total_threads_per_threadgroup = _MOST_THREADS

    def bindings(self) -> NoReturn:
        raise MetalError(
            "enceladus.metal_kernel needs a Mac, since hand-written Metal has no IR to interpret; "
            "`tiletest --source` judges it against a module"
        )


class LaunchPlan:
    def __init__(self, *_: Any) -> None:
        pass


class Stream:
    """Launches end before they return, so none is ever pending."""

    pending = 0

    def __init__(self, _queue: object, flush_every: int) -> None:
        self.flush_every = flush_every

    def flush(self) -> None:
        pass

    def sync(self) -> None:
        pass

    def dispatch(self, *_: Any) -> NoReturn:
        raise MetalError(
            "there is no Metal here: use `python -m tiletest`, `pytest --tiletest` or "
            "tiletest.interpret"
        )

    timed_run = flush_timed = dispatch


def default_device() -> Device:
    return Device()


def new_queue(device: Device) -> Device:
    return device


def new_buffer(_device: Device, nbytes: int) -> Buffer:
    memory = mmap.mmap(-1, max(nbytes, 1), flags=mmap.MAP_PRIVATE)
    return Buffer(ctypes.addressof(ctypes.c_char.from_buffer(memory)), nbytes, memory)


def buffer_nocopy(_device: Device, ptr: int, nbytes: int, owner: object) -> Buffer:
    return Buffer(ptr, nbytes, owner)


def compile(_device: Device, source: str, **_: Any) -> tuple[str, str]:
    return source, ""


def pipeline(_device: Device, _library: str, _name: str) -> Pipeline:
    return Pipeline()


def _needing_a_mac(what: str) -> Callable[..., NoReturn]:
    def refuse(*_: Any) -> NoReturn:
        raise MetalError(f"{what} needs a Mac")

    return refuse


buffer_from_mtl = dlpack_export = dlpack_inspect = _needing_a_mac("sharing Metal's memory")
capture_start = _needing_a_mac("a GPU trace")
new_logging_queue = _needing_a_mac("a shader's log")
