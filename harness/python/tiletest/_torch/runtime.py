"""torch.cuda for a device that is really the CPU, where all work is done when it is asked for."""

import contextlib
import itertools
import os
import time
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any

import torch

from tiletest._torch import graph

_NAME = "tiletest interpreter"


def _nothing(*_: Any, **__: Any) -> None:
    pass


def _always(value: object) -> Callable[..., object]:
    return lambda *_, **__: value


class Event:
    synchronize = _nothing
    query = _always(True)

    def __init__(self, *_: Any, **__: Any) -> None:
        self._time = 0.0
        self._graph: graph.CUDAGraph | None = None

    def record(self, stream: "Stream | None" = None) -> None:
        handle = (stream or _streams[-1]).cuda_stream
        self._graph = graph.capture_of(handle)
        graph.submit(lambda: setattr(self, "_time", time.perf_counter()), handle)

    def wait(self, stream: "Stream | None" = None) -> None:
        graph.join((stream or _streams[-1]).cuda_stream, self._graph)

    def elapsed_time(self, end_event: "Event") -> float:
        return (end_event._time - self._time) * 1e3


class Stream:
    synchronize = _nothing
    query = _always(True)
    priority = device_index = 0
    device = torch.device("cuda", 0)
    _handles = itertools.count(0, 16)  # the default stream's is 0, and CUDA reserves 1 and 2

    def __init__(self, *_: Any, **__: Any) -> None:
        self.cuda_stream = next(self._handles)

    def is_capturing(self) -> bool:
        return graph.is_capturing(self.cuda_stream)

    def record_event(self, event: Event | None = None) -> Event:
        event = event or Event()
        event.record(self)
        return event

    def wait_event(self, event: Event) -> None:
        event.wait(self)

    def wait_stream(self, stream: "Stream") -> None:
        graph.join(self.cuda_stream, graph.capture_of(stream.cuda_stream))

    def __enter__(self) -> "Stream":
        _streams.append(self)
        return self

    def __exit__(self, *_: object) -> None:
        _streams.pop()


_default_stream = Stream()
_streams = graph.streams
_streams.append(_default_stream)


class _Context(contextlib.nullcontext[None]):
    def __init__(self, *_: Any, **__: Any) -> None:
        super().__init__()


@contextlib.contextmanager
def _use_stream(stream: Stream | None) -> Iterator[None]:
    with stream or _streams[-1]:
        yield


def _set_stream(stream: Stream) -> None:
    _streams[-1] = stream


@contextlib.contextmanager
def _capture(
    cuda_graph: graph.CUDAGraph, pool: Any = None, stream: Stream | None = None, *_: Any, **__: Any
) -> Iterator[None]:
    """As torch does, it captures from a stream of its own unless it is given one."""
    with stream or Stream():
        cuda_graph.capture_begin()
        try:
            yield
        finally:
            cuda_graph.capture_end()


def _seed(seed: int) -> None:
    torch.default_generator.manual_seed(int(seed))


def install(capability: Callable[[], tuple[int, int]]) -> None:
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")

    def properties(*_: Any, **__: Any) -> SimpleNamespace:
        major, minor = capability()
        # Programs size their work by those after the memory, which are near a real GPU's.
        return SimpleNamespace(
            name=_NAME,
            major=major,
            minor=minor,
            total_memory=memory,
            warp_size=32,
            multi_processor_count=128,
            max_threads_per_multi_processor=2048,
            regs_per_multiprocessor=65536,
            shared_memory_per_block_optin=232448,
            shared_memory_per_multiprocessor=233472,
            L2_cache_size=32 << 20,
        )

    idle = "init synchronize set_device empty_cache reset_peak_memory_stats"
    zero = (
        "current_device memory_allocated max_memory_allocated memory_reserved max_memory_reserved"
    )
    # torch._dynamo tells these apart by identity, so each name gets a function of its own.
    replacements: dict[str, object] = {
        **{name: _always(None) for name in idle.split()},
        **{name: _always(0) for name in zero.split()},
        "is_available": _always(True),
        "is_bf16_supported": _always(True),
        "device_count": _always(1),
        "device": _Context,
        "device_of": type("device_of", (_Context,), {}),
        "get_device_name": _always(_NAME),
        "get_device_capability": lambda *_, **__: capability(),
        "get_device_properties": properties,
        "mem_get_info": _always((memory, memory)),
        "Event": Event,
        "Stream": Stream,
        "stream": _use_stream,
        "set_stream": _set_stream,
        "current_stream": lambda *_, **__: _streams[-1],
        "default_stream": _always(_default_stream),
        "CUDAGraph": graph.CUDAGraph,
        "graph": _capture,
        "graph_pool_handle": _always(None),
        "is_current_stream_capturing": lambda: graph.is_capturing(),
        # Random tensors on the device come from the CPU's generator.
        "manual_seed": _seed,
        "manual_seed_all": lambda seed: _seed(seed),
        "get_rng_state": lambda *_, **__: torch.get_rng_state(),
        "set_rng_state": lambda state, *_, **__: torch.set_rng_state(state),
    }
    vars(torch.cuda).update(replacements)
    if accelerator := getattr(torch, "accelerator", None):
        vars(accelerator).update(
            current_device_index=_always(0),
            synchronize=_always(None),
            current_stream=lambda *_, **__: _streams[-1],
        )
    vars(torch.cuda.nvtx).update(
        {name: _always(None) for name in ("range_push", "range_pop", "mark")}
    )
