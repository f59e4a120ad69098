"""Turns a language's own call of a kernel into the report of one launch."""

from collections.abc import Callable, Mapping

from tiletest._frontend import Arguments, Compile, Runner, Target
from tiletest._report import Report


class Recorder:
    """A runner that keeps the last report, since an autotuned kernel is launched more than once."""

    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        self.report: Report | None = None

    @property
    def target(self) -> Target:
        return self._runner.target

    def run(self, compile: Compile) -> Report:
        __tracebackhide__ = True
        self.report = self._runner.run(compile)
        return self.report

    def submit(self, compile: Compile) -> None:
        __tracebackhide__ = True
        self.run(compile)


def call(launch: Callable[..., object], args: Arguments) -> None:
    __tracebackhide__ = True
    if isinstance(args, Mapping):
        launch(**args)
    else:
        launch(*args)
