"""Stands in for Triton's CUDA driver."""

from types import SimpleNamespace
from typing import Any

from triton.backends.compiler import GPUTarget
from triton.backends.nvidia.driver import ty_to_cpp

from tiletest._frontend import Capability
from tiletest._report import Error
from tiletest._torch import graph

# Programs size their grids by these. They are an H100's, but for the count, which is torch's here.
_PROPERTIES = {
    "max_shared_mem": 232448,
    "max_num_regs": 65536,
    "multiprocessor_count": 128,
    "warpSize": 32,
    "sm_clock_rate": 1980000,
    "mem_clock_rate": 2619000,
    "mem_bus_width": 5120,
}
_REGISTERS, _SPILLS, _MOST_THREADS = 32, 0, 1024  # nominal, since no binary is compiled
_HANDLE = 1  # anything but None


class _Device(int):
    """Device 0, as a key of its own: Triton keeps its compiled kernels by device."""

    __hash__ = object.__hash__

    def __eq__(self, other: object) -> bool:
        return self is other


def run_once(launch: Any, quantiles: Any = None, **_: Any) -> Any:
    """In place of a benchmark. All times are equal, so the first configuration wins."""
    launch()
    return [1.0] * len(quantiles) if quantiles else 1.0


def _refuse_launch(*_: Any) -> None:
    raise Error("this kernel was compiled for tiletest, which is no longer taking launches")


class StandIn:
    def __init__(self, capability: Capability, device: int) -> None:
        self._capability, self._device = capability, device
        self.utils = SimpleNamespace(
            get_device_properties=lambda _device: dict(_PROPERTIES),
            load_binary=lambda *_: (_HANDLE, _HANDLE, _REGISTERS, _SPILLS, _MOST_THREADS),
            unload_module=lambda _module: None,
            set_printf_fifo_size=lambda _size: None,
        )

    def launcher_cls(self, _source: Any, _metadata: Any) -> object:
        return _refuse_launch

    def is_active(self) -> bool:
        return True

    def get_current_target(self) -> Any:
        major, minor = self._capability
        return GPUTarget("cuda", major * 10 + minor, _PROPERTIES["warpSize"])

    def get_device_capability(self, _device: Any = None) -> Capability:
        return self._capability

    def get_current_device(self) -> int:
        return self._device

    def set_current_device(self, _device: Any) -> None:
        pass

    def get_current_stream(self, _device: Any = None) -> int:
        return graph.current_stream()

    def map_python_to_cpp_type(self, kind: str) -> Any:
        return ty_to_cpp(kind)

    def get_device_interface(self) -> Any:
        import torch

        return torch.cuda

    def get_active_torch_device(self) -> Any:
        import torch

        return torch.device("cuda", torch.cuda.current_device())

    def get_benchmarker(self) -> Any:
        return run_once

    def get_empty_cache_for_benchmark(self) -> None:
        pass

    def clear_cache(self, _cache: Any) -> None:
        pass


_stand_ins: dict[Capability, StandIn] = {}


def stand_in(capability: Capability, alone: bool) -> StandIn:
    """`alone` says that no real driver will be used, so the first may be plain device 0."""
    if capability not in _stand_ins:
        _stand_ins[capability] = StandIn(capability, 0 if alone and not _stand_ins else _Device())
    return _stand_ins[capability]
