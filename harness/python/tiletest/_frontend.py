"""The interface between tiletest and a kernel language. `_frontends.py` lists the adapters."""

import weakref
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from tiletest._binding import Parameter
from tiletest._library import Module
from tiletest._markers import Break, Markers
from tiletest._report import Report

Capability = tuple[int, int]
Arguments = Sequence[Any] | Mapping[str, Any]

_marked: weakref.WeakKeyDictionary[Module, dict[object, tuple[Module, Markers]]]
_marked = weakref.WeakKeyDictionary()


class Source(NamedTuple):
    """A kernel in Metal or CUDA C, as the extension of its file's name says."""

    file: str
    text: str
    kernel: str
    threads: int  # of each block


@dataclass(slots=True)
class Compiled:
    """One launch, as the library takes it."""

    name: str
    source: str  # file:line
    module: Module
    grid: tuple[int, ...]
    parameters: list[Parameter]
    with_markers: Callable[[Markers], Module]  # compiles it again, for a debugger
    has_breakpoint: bool
    real_launch: Callable[[], object] | None = None  # the language's own, if a GPU here can run it
    profile: str | None = None  # of that launch, unless the module's language says
    own_source: Source | None = None  # from the language's compiler, for --diff to judge
    prints_to_stderr: bool = False
    stream: int | None = None  # its handle; None is whichever is current

    def marked(self, breaks: tuple[Break, ...] = ()) -> tuple[Module, Markers]:
        """The build with markers, which is made once."""
        known = _marked.setdefault(self.module, {})
        if breaks not in known:
            markers = Markers(breaks)
            known[breaks] = self.with_markers(markers), markers
        return known[breaks]


class Target(Protocol):
    """What the options ask of a compilation."""

    @property
    def named_capability(self) -> Capability | None:
        """That of the GPU which the options name."""

    @property
    def capability(self) -> Capability:
        """That of the GPU which we pretend to be."""

    @property
    def judges_real_launch(self) -> bool:
        """Whether `Compiled.real_launch` may be called."""


Compile = Callable[[], Compiled]


class Runner(Protocol):
    """Takes launches from an adapter. It raises for one that does not pass."""

    @property
    def target(self) -> Target: ...

    def run(self, compile: Compile) -> Report:
        """Compiles the launch and runs it."""

    def submit(self, compile: Compile) -> None:
        """The same, but while a CUDA graph is captured, the run waits for each replay."""


class Frontend(Protocol):
    """An adapter. It imports its language's package only after the program has."""

    kernels: str  # what it takes, for messages

    def owns(self, kernel: object) -> bool: ...

    def launch(self, runner: Runner, kernel: Any, grid: Any, args: Arguments) -> Report:
        """Runs one launch, and leaves the language's later launches as they would have been."""

    def redirect(self, runner: Runner) -> None:
        """Sends every later launch to `runner`, whose target may change. It is called once."""

    def intercepting(self, runner: Runner) -> AbstractContextManager[None]:
        """Sends launches to `runner` for a while, if the language has been imported."""
