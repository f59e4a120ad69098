"""What every autotuner's search has in common.

A GPU may pick any candidate, so each is run once and its faults reach the program. Nothing is
timed. Each finds memory as unwritten as the first did, or it could rely on another's work.
"""

import contextlib
from collections.abc import Iterator
from typing import Any

from tiletest import _unwritten
from tiletest._agreement import Agreement
from tiletest._binding import Binding, pointers_in
from tiletest._frontend import Compile, Compiled, Runner, Target
from tiletest._launcher import Launcher
from tiletest._library import Launch
from tiletest._report import Error, Report


def _dummies(compiled: Compiled) -> set[str]:
    """The inputs that are fresh from `torch.empty`."""
    launch = Launch(compiled.module, compiled.grid)
    binding = Binding(launch, compiled.parameters)
    return {
        place.pointer.name
        for place in binding.places()
        if (marks := _unwritten.marks_of(place.pointer.view.storage))
        and marks.is_untouched()
        and launch.only_reads(place.buffer)
    }


def _storages(compiled: Compiled) -> list[Any]:
    return [pointer.view.storage for pointer in pointers_in(compiled.parameters)]


class Search:
    """A runner for the candidates of one search."""

    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        self._candidate = ""
        # The first candidate, its launch if that was on dummies, and their names.
        self._first: tuple[str, Compiled | None, set[str]] | None = None
        self.has_rewound = False  # some candidate's results have been taken back
        self._marks: list[_unwritten.Saved] = []
        self._agreement: Agreement | None = None
        launcher = runner.target
        if isinstance(launcher, Launcher) and launcher.session.option("compare-candidates") == "":
            self._agreement = Agreement(launcher)

    @property
    def target(self) -> Target:
        return self._runner.target

    @contextlib.contextmanager
    def candidate(self, config: object) -> Iterator[None]:
        """Enter this before the candidate's arguments are made or reset."""
        __tracebackhide__ = True
        self.has_rewound |= any(self._marks) or self._agreement is not None
        if self._agreement:
            self._agreement.rewind()
        self.rewind_marks()
        self._candidate = str(config)
        try:
            yield
        except Error as error:
            error.args = (f"{error}\n  in the autotuner's candidate {self._candidate}",)
            raise

    def rewind_marks(self) -> None:
        while self._marks:
            self._marks.pop().restore()

    def run(self, compile: Compile) -> Report:
        __tracebackhide__ = True
        compiled = compile()
        self._marks.append(_unwritten.Saved(_storages(compiled)))
        dummies = _dummies(compiled) if self._marks[-1] else set()
        self._first = self._first or (self._candidate, compiled if dummies else None, dummies)
        config, first, firsts_dummies = self._first
        if first and firsts_dummies - dummies:  # so those were no dummies, but a mistake
            self._first, own = (config, None, set()), self._candidate
            self._candidate = config
            self._marks.append(_unwritten.Saved(_storages(first)))
            self._runner.run(lambda: first)
            self._marks.pop().restore()
            self._candidate = own
        elif dummies and dummies == firsts_dummies:
            return self._run_dry(compiled)
        if self._agreement is None:
            return self._runner.run(lambda: compiled)
        with self._agreement.checking(self._candidate, compiled):
            return self._runner.run(lambda: compiled)

    def _run_dry(self, compiled: Compiled) -> Report:
        """Programs tune on inputs that hold nothing, and throw the results away. If every
        candidate reads such an input by mistake, the winner's launch shows it."""
        __tracebackhide__ = True
        if self._agreement:
            self._agreement.decline(self._candidate, compiled, "nothing has written its inputs")
        for storage in filter(_unwritten.marks_of, _storages(compiled)):
            _unwritten.forget(storage)
        try:
            return self._runner.run(lambda: compiled)
        finally:
            self.rewind_marks()

    def submit(self, compile: Compile) -> None:
        __tracebackhide__ = True
        self.run(compile)
