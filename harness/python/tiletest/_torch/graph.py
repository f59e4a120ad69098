"""CUDA graphs: work on a stream that is being captured does not happen until it is replayed."""

from collections.abc import Callable
from typing import Any

_capturing: "CUDAGraph | None" = None
streams: list[Any] = []  # those that have been made current, and the latest last


def current_stream() -> int:
    """Its handle."""
    return streams[-1].cuda_stream if streams else 0


class CUDAGraph:
    def __init__(self, *_: Any, **__: Any) -> None:
        self.steps: list[Callable[[], object]] = []
        self.streams: set[int] = set()  # that it is captured from

    def capture_begin(self, *_: Any, **__: Any) -> None:
        global _capturing
        _capturing, self.streams = self, {current_stream()}

    def capture_end(self) -> None:
        global _capturing
        _capturing = None

    def replay(self) -> None:
        __tracebackhide__ = True
        for step in self.steps:
            step()

    def reset(self) -> None:
        self.steps = []

    def pool(self) -> None:
        pass


def capture_of(stream: int | None = None) -> CUDAGraph | None:
    """The graph that takes the work of a stream, or of the current one."""
    if _capturing and (current_stream() if stream is None else stream) in _capturing.streams:
        return _capturing
    return None


def is_capturing(stream: int | None = None) -> bool:
    return _capturing is not None and capture_of(stream) is not None


def misses(stream: int | None) -> bool:
    """Whether a graph is being captured, but not from this stream."""
    return _capturing is not None and capture_of(stream) is None


def join(stream: int, graph: CUDAGraph | None) -> None:
    """A stream that waits for captured work is captured too."""
    if graph and graph is _capturing:
        graph.streams.add(stream)


def submit(step: Callable[[], object], stream: int | None = None) -> None:
    """Does the work now, unless its stream is being captured."""
    __tracebackhide__ = True
    if graph := _capturing and capture_of(stream):
        graph.steps.append(step)
    else:
        step()
