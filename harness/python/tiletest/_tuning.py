"""What every autotuner's search has in common.

A GPU may pick any candidate, so each is run once and its faults reach the program. Nothing is
timed. Each finds memory as unwritten as the first did, or it could rely on another's work.
"""

import contextlib
from collections.abc import Iterator

from tiletest import _unwritten
from tiletest._agreement import Agreement
from tiletest._binding import Binding, pointers_in
from tiletest._frontend import Compile, Compiled, Runner, Target
from tiletest._launcher import Launcher
from tiletest._library import Launch
from tiletest._report import Error, Report


def _is_on_dummies(compiled: Compiled) -> bool:
    """Programs tune on inputs fresh from `torch.empty`, and throw the results away. If such an
    input is a mistake, the winner's launch shows it."""
    launch = Launch(compiled.module, compiled.grid)
    binding = Binding(launch, compiled.parameters)
    return any(
        (marks := _unwritten.marks_of(place.pointer.view.storage))
        and marks.is_untouched()
        and launch.only_reads(place.buffer)
        for place in binding.places()
    )


class Search:
    """A runner for the candidates of one search."""

    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        self._candidate = ""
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
            error.args = (f"{error}\n  in the autotuner's candidate {config}",)
            raise

    def rewind_marks(self) -> None:
        while self._marks:
            self._marks.pop().restore()

    def run(self, compile: Compile) -> Report:
        __tracebackhide__ = True
        compiled = compile()
        storages = [pointer.view.storage for pointer in pointers_in(compiled.parameters)]
        self._marks.append(_unwritten.Saved(storages))
        if self._marks[-1] and _is_on_dummies(compiled):
            for storage in filter(_unwritten.marks_of, storages):
                _unwritten.forget(storage)
            try:
                return self._runner.run(lambda: compiled)
            finally:
                self.rewind_marks()
        if self._agreement is None:
            return self._runner.run(lambda: compiled)
        with self._agreement.checking(self._candidate, compiled):
            return self._runner.run(lambda: compiled)

    def submit(self, compile: Compile) -> None:
        __tracebackhide__ = True
        self.run(compile)
