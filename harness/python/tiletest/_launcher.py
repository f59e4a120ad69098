"""One launch from start to end: compile, bind, capture, run or judge, and tell the user."""

import functools
import os
import re
import sys
import time
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from types import TracebackType

from tiletest import (
    _capture,
    _findings,
    _interrupts,
    _page,
    _placement,
    _tally,
    _totals,
    _unwritten,
)
from tiletest._binding import Binding, Place, Snapshot, pointers_in
from tiletest._frontend import Capability, Compile, Compiled
from tiletest._library import Launch, Session, capability_of
from tiletest._markers import Break
from tiletest._repeats import Repeat
from tiletest._report import PASSED, Error, InputError, Report, error_of

Option = bool | int | float | str | os.PathLike[str] | Sequence[str] | None
References = Callable[[Binding], Sequence[int | None]]

_DEFAULT_ARCH = "b200"  # which has every type
# Their news is in the text.
_SHOWN = "verbose", "trace", "time", "hash", "explain", "override", "precision"
_FILES = "--baseline", "--write-baseline", "--coverage"
_MARKERS_MATTERED = (
    "tiletest: warning: the debugger's build of {} computed other bits than the usual one, whose "
    "results the program gets; keeping variables alive has changed what the compiler fused"
)

# A launch that last took less than the first is tried on this thread, for at most the second.
_BRIEF_SECONDS, _TRIAL_SECONDS = 0.002, 0.05


def _share_of_cores() -> int:
    """pytest-xdist's workers divide them, and OMP_NUM_THREADS says how many are ours."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    workers, most = (
        os.getenv(name, "") for name in ("PYTEST_XDIST_WORKER_COUNT", "OMP_NUM_THREADS")
    )
    if workers.isdecimal():
        cores //= max(1, int(workers))
    return max(1, min(cores, int(most)) if most.isdecimal() else cores)


class _Settings:
    """A session, and what each launch asks about its options."""

    def __init__(self, words: tuple[str, ...]) -> None:
        session = Session(words)
        if session.option("jobs") is None:
            session = Session((f"--jobs={_share_of_cores()}", *words))
        self.session = session
        self.named_capability: Capability | None = None
        if name := re.fullmatch(r"sm_(\d+)(\d)[a-z]?", session.option("gpu-name") or ""):
            self.named_capability = int(name[1]), int(name[2])
        elif arch := session.option("arch"):
            self.named_capability = capability_of(arch)
        self.shows_text = any(session.option(name) is not None for name in _SHOWN)


@functools.lru_cache(maxsize=64)
def _settings(words: tuple[str, ...], _defaults: str | None) -> _Settings:
    return _Settings(words)


def _word(name: str, value: Option) -> str:
    name = name.replace("_", "-")
    if isinstance(value, bool):
        return f"--{name}" if value else f"--no-{name}"
    if isinstance(value, list | tuple):
        value = ",".join(value)
    return f"--{name}={os.fspath(value) if isinstance(value, os.PathLike) else value}"


def _break_at(place: str) -> Break:
    if not (found := re.fullmatch(r"(.+):([1-9][0-9]*)", place)):
        raise InputError(f"--break needs FILE:LINE, not `{place}`")
    return found[1], int(found[2])


@dataclass(frozen=True)
class Launcher:
    """Launches under one set of options, which are words as the command takes them."""

    words: tuple[str, ...] = ()
    capture: str | None = None
    breaks: tuple[Break, ...] = ()
    post_mortem: bool = False  # an exception carries the kernel's variables

    def with_words(self, words: Sequence[str]) -> "Launcher":
        """Takes out --capture and --break, which are ours, and leaves the rest for the library."""
        launcher, remaining = self, iter(words)
        for word in remaining:
            name, equals, value = word.partition("=")
            if name in ("--gdb", "--lldb"):
                raise InputError(
                    f"{name} steps through a saved launch: run with --capture DIR, and then "
                    f"`tiletest {name} DIR/KERNEL-0001/kernel.tile`; or use --break for pdb"
                )
            if name in _FILES and (value := value if equals else next(remaining, "")):
                word = f"{name}={os.path.abspath(value)}"  # a test may change its folder
            if name not in ("--capture", "--break"):
                launcher = replace(launcher, words=(*launcher.words, word))
                continue
            value = value if equals else next(remaining, "")
            if name == "--break":
                launcher = replace(launcher, breaks=(*launcher.breaks, _break_at(value)))
            elif value:
                launcher = replace(launcher, capture=os.path.abspath(value))
            else:
                raise InputError("--capture needs a folder")
        return launcher

    @staticmethod
    def words_of(options: Mapping[str, Option]) -> list[str]:
        return [_word(*item) for item in options.items() if item[1] not in (None, [], ())]

    def with_options(self, options: Mapping[str, Option]) -> "Launcher":
        return self.with_words(self.words_of(options))

    @property
    def _settings(self) -> _Settings:
        return _settings(self.words, os.environ.get("TILETEST_OPTIONS"))

    @property
    def session(self) -> Session:
        return self._settings.session

    @property
    def named_capability(self) -> Capability | None:
        """That of the GPU which --gpu-name or --arch names."""
        return self._settings.named_capability

    @property
    def capability(self) -> Capability:
        """That of the GPU which we pretend to be."""
        return self._settings.named_capability or capability_of(_DEFAULT_ARCH)

    @property
    def judges_real_launch(self) -> bool:
        return self.session.option("diff") is not None and self.session.option("backend") is None

    @property
    def target(self) -> "Launcher":
        return self

    def submit(self, compile: Compile) -> None:
        __tracebackhide__ = True
        self.run(compile)

    def run(self, compile: Compile) -> Report:
        __tracebackhide__ = True
        return self.execute(compile())

    def _real_launch(self, compiled: Compiled) -> Callable[[], object] | None:
        """The launch to judge in place of the back ends."""
        pointers = pointers_in(compiled.parameters)
        on_gpu = pointers and all(pointer.view.on_gpu for pointer in pointers)
        return compiled.real_launch if on_gpu and self.judges_real_launch else None

    def execute(
        self, compiled: Compiled, references: References | None = None, is_quiet: bool = False
    ) -> Report:
        """`references` gives the addresses of what the buffers should become, in f64. If it
        `is_quiet`, nobody will read the report of a pass."""
        __tracebackhide__ = True
        settings, note = self._settings, ""
        pointers = pointers_in(compiled.parameters)
        _placement.check(settings.session, compiled.name, pointers)
        wants_inputs = self.post_mortem and all(pointer.view.has_data for pointer in pointers)
        inputs = Snapshot(compiled.parameters) if wants_inputs else None
        is_watched = self.capture or self.breaks or compiled.has_breakpoint or settings.shows_text
        if references or is_watched or (compiled.real_launch and self._real_launch(compiled)):
            report, note = self._run_with_extras(compiled, references)
        else:
            report = self._run_plainly(compiled, settings.session, is_quiet)
        if settings.shows_text:
            print(report.text, end="", file=sys.stderr)
        _page.note(report)
        _tally.note(settings.session, report)
        if report.findings:
            _findings.announce(report)
        if report.status == PASSED:
            return report
        error = error_of(report, note)
        if inputs and (traceback := self._look_back(report, compiled, inputs)):
            error = error.with_traceback(traceback)
        raise error

    def _run_plainly(self, compiled: Compiled, session: Session, is_quiet: bool) -> Report:
        __tracebackhide__ = True
        repeat = Repeat(compiled)
        if kept := repeat.take():
            needs_loan = _unwritten.live or session.option("addresses-only") is not None
            loan = _lend(session, kept.launch, repeat.places(kept)) if needs_loan else None
            is_brief = kept.seconds < _BRIEF_SECONDS
            is_quiet = is_quiet and not _page.is_wanted()
            start = time.perf_counter()
            report = kept.launch.try_for(session, _TRIAL_SECONDS, is_quiet) if is_brief else None
            report = report or self.wait(kept.launch.run)
            _totals.keep(session)
            if loan:
                loan.end(compiled, report)
            kept.seconds = report.seconds or time.perf_counter() - start
            repeat.give_back(kept)
        else:
            launch = _launch_of(compiled)
            binding = Binding(launch, compiled.parameters)
            loan = _lend(session, launch, binding.places())
            report = self.wait(launch.run)
            loan.end(compiled, report)
            binding.write_back()
            if report.status == PASSED:
                repeat.keep(launch, binding, report.seconds)
        _show(report.prints, compiled.prints_to_stderr)
        return report

    def _run_with_extras(
        self, compiled: Compiled, references: References | None
    ) -> tuple[Report, str]:
        """Also returns a line that says where the launch was saved."""
        __tracebackhide__ = True
        launch = _launch_of(compiled)
        binding = Binding(launch, compiled.parameters)
        on_gpu = None if references else self._real_launch(compiled)
        if self.capture or self.session.option("trace") is not None:
            _add_markers(launch, compiled)
        loan = None if on_gpu else _lend(self.session, launch, binding.places())
        wanted, note = references(binding) if references else None, ""
        if self.capture:
            if loan:
                loan.verify()
            saved = list(zip(binding.lent, wanted or (), strict=False))
            command = _capture.save(Path(self.capture), self.session, launch, compiled, saved)
            note = f"\n  to replay: {command}"
            for name in loan.partly_written() if loan else ():
                note += f"\n  the case does not keep which part of `{name}` was unwritten"
        debugged = self._step_through(compiled) if compiled.has_breakpoint or self.breaks else None
        if on_gpu:
            profile = self.session.option("profile") or compiled.profile
            judge = self.with_options({"diff": False, "profile": profile})
            return judge._judge(compiled, launch, binding, on_gpu), note
        report = self.wait(launch.run if wanted is None else lambda s: launch.match(s, wanted))
        if loan:
            loan.end(compiled, report)
        binding.write_back()
        if debugged and not debugged.is_like(Snapshot(compiled.parameters)):
            print(_MARKERS_MATTERED.format(compiled.name), file=sys.stderr)
        _show(report.prints, compiled.prints_to_stderr)
        return report, note

    def _step_through(self, compiled: Compiled) -> Snapshot | None:
        __tracebackhide__ = True
        from tiletest._pdb import debugger

        text = self.session.option("block")
        block = (*map(int, text.split(",")), 0, 0)[:3] if text else None
        if debugger.is_disabled():
            return None
        return debugger.step_through(compiled, self.words, self.breaks, block)

    def _look_back(
        self, report: Report, compiled: Compiled, inputs: Snapshot
    ) -> TracebackType | None:
        from tiletest._pdb import debugger

        try:
            return debugger.traceback_of(report, compiled, self.session, inputs)
        except Error as error:  # the kernel's own failure matters more
            print(f"tiletest: cannot show the kernel's variables: {error}", file=sys.stderr)
            return None

    def _judge(
        self,
        compiled: Compiled,
        launch: Launch,
        binding: Binding,
        on_gpu: Callable[[], object],
    ) -> Report:
        # A kernel that faults takes the whole CUDA context with it, so the interpreter goes first.
        rehearsal = Launch(compiled.module, compiled.grid)
        scratch = Binding(rehearsal, compiled.parameters)
        loan = _lend(self.session, rehearsal, scratch.places())
        report = self.wait(rehearsal.run)
        loan.end(compiled, report)
        del scratch
        if report.status != PASSED and self.session.option("force") is None:
            return report
        on_gpu()
        results = binding.read_results()
        launch.set_candidate("launch", "hardware")
        return self.wait(lambda session: launch.judge(session, results))

    def wait(self, run: Callable[[Session], Report]) -> Report:
        session = self.session

        def interrupt() -> None:
            _settings.cache_clear()  # a session stays interrupted
            session.interrupt()

        report = _interrupts.call(lambda: run(session), interrupt, session.progress)
        _totals.keep(session)
        return report


def _lend(session: Session, launch: Launch, places: list[Place]) -> _unwritten.Loan:
    return _unwritten.Loan(launch, places, session.option("addresses-only") is not None)


def _launch_of(compiled: Compiled) -> Launch:
    launch = Launch(compiled.module, compiled.grid)
    if compiled.own_source:
        launch.set_source(*compiled.own_source)
    return launch


def _add_markers(launch: Launch, compiled: Compiled) -> None:
    try:
        module, markers = compiled.marked()
    except Exception as error:  # the usual build compiled, and the launch needs no other
        warnings.warn(f"{compiled.name} will not have Python's names: {error}", stacklevel=1)
        return
    if markers.statements:
        launch.set_markers(module)


def _show(text: str, on_stderr: bool = False) -> None:
    if text:
        print(text, end="", file=sys.stderr if on_stderr else None, flush=True)
