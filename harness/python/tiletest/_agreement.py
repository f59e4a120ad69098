"""--compare-candidates: each candidate of an autotuner must compute what the first one does.

Other tile sizes round differently, so unless the bits are the same, the first candidate's ideal run
serves as the reference for the other's. No tolerance is involved.
"""

import contextlib
import ctypes
import functools
import os
import re
import warnings
from collections.abc import Iterator
from typing import Any

from tiletest import _findings
from tiletest._binding import Binding, Snapshot
from tiletest._caller import caller
from tiletest._frontend import Compiled
from tiletest._launcher import Launcher
from tiletest._library import Launch, LaunchSequence
from tiletest._report import PASSED, Divergence

_DOUBLE = 8
_KEPT_OPTIONS = "allow-outside-tiles", "arch", "jobs", "max-memory", "timeout"


class _Run:
    """One candidate's launch on a copy of its inputs, and what the real one made of them."""

    def __init__(self, config: str, compiled: Compiled) -> None:
        self.config, self.compiled = config, compiled
        self.launch, self.inputs = (
            Launch(compiled.module, compiled.grid),
            Snapshot(compiled.parameters),
        )
        self.binding = Binding(self.launch, compiled.parameters, self.inputs)
        self.before = dict(self.binding.buffers())
        self.layouts = {lent.name: (lent.element, lent.count) for lent in self.binding.lent}
        self.after: dict[str, memoryview] = {}

    def finish(self) -> None:
        copies = Snapshot(self.compiled.parameters).copies
        self.after = {name: copy.data for name, copy in zip(self.before, copies, strict=True)}
        self.changed = {name for name, data in self.after.items() if data != self.before[name]}


def _describe(first: _Run, run: _Run, divergence: Divergence) -> str:
    name = divergence.buffer
    lent = next(lent for lent in run.binding.lent if lent.name == name)
    size, rest, index = lent.size // lent.count, divergence.worst, list[int]()
    for extent in reversed(lent.shape):
        rest, position = divmod(rest, extent)
        index.insert(0, position)

    def outcome(of: _Run, ideal: float) -> str:
        element = slice(divergence.worst * size, (divergence.worst + 1) * size)
        is_left = of.after[name][element] == of.before[name][element]
        return f"{'is left as it was' if is_left else f'becomes {ideal:.9g}'} with {of.config}"

    return (
        f"the candidates of `{run.compiled.name}` differ beyond rounding in {divergence.count}"
        f" of {lent.count} elements of `{name}`: {name}{index} {outcome(first, divergence.got)}, "
        f"and {outcome(run, divergence.want)}"
    )


class Agreement:
    def __init__(self, launcher: Launcher) -> None:
        self._session = launcher.session
        words = " ".join([os.getenv("TILETEST_OPTIONS", ""), *launcher.words])
        self._scratch = set(",".join(re.findall(r"--scratch[= ]([\w,]+)", words)).split(","))
        # The candidates' own launches have been checked and counted, and these need not be.
        kept = {name: self._session.option(name) for name in _KEPT_OPTIONS}
        kept_options = {name: value or True for name, value in kept.items() if value is not None}
        self._quiet = Launcher().with_options({**kept_options, "diff": False, "strict": False})
        self._first: _Run | None = None
        self._to_rewind: tuple[Snapshot, Compiled] | None = None

    def rewind(self) -> None:
        """Gives the arrays what they held before the last candidate."""
        if self._to_rewind:
            inputs, compiled = self._to_rewind
            inputs.put_back(compiled.parameters)
        self._to_rewind = None

    @contextlib.contextmanager
    def checking(self, config: str, compiled: Compiled) -> Iterator[None]:
        __tracebackhide__ = True
        if self._session.option("addresses-only") is not None:
            self.decline(config, compiled, "--addresses-only computes no results")
            yield
            return
        run = _Run(config, compiled)
        self._to_rewind = Snapshot(compiled.parameters), compiled
        yield
        run.finish()
        if self._first is None:
            self._first = run
        else:
            self._compare(self._first, run)

    @functools.cached_property
    def _ideal(self) -> dict[str, Any]:
        """The first candidate's buffers after its ideal run. It is empty if there is none."""
        first, results = self._first, {}
        assert first
        sequence = LaunchSequence(first.compiled.name)
        for lent in first.binding.lent:
            sequence.add_buffer(lent.name, lent.element, [lent.count], lent.host_address)
        sequence.add_launch(first.launch)

        def take(addresses: Any) -> bool:
            """The first run is the one that nothing disturbs."""
            for index, lent in enumerate(first.binding.lent):
                if lent.name not in results:
                    size = lent.size if lent.element.startswith("i") else lent.count * _DOUBLE
                    results[lent.name] = ctypes.create_string_buffer(size + _DOUBLE)
                    ctypes.memmove(results[lent.name], addresses[index], size)
            return True

        sequence.add_work(take)
        self._quiet.wait(lambda session: sequence.match(session, {}))
        return results

    def _compare(self, first: _Run, run: _Run) -> None:
        __tracebackhide__ = True
        # A workspace whose size depends on the candidate is no result.
        alike = {name for name, layout in run.layouts.items() if first.layouts.get(name) == layout}
        outputs = (first.changed | run.changed) & (alike - self._scratch)
        if not outputs and (first.changed | run.changed) - alike:
            return self.decline(run.config, run.compiled, "their outputs differ in size")
        if all(first.after[name] == run.after[name] for name in outputs):
            return None
        if not self._ideal:
            return self.decline(run.config, run.compiled, "the first has no ideal run")
        other_inputs = [n for n in sorted(alike - outputs) if first.before[n] != run.before[n]]
        own_inputs = {name: bytes(run.before[name]) for name in outputs}
        for name in outputs:  # each may have been given new memory
            run.before[name][:] = first.before[name]
        references = [
            ctypes.addressof(self._ideal[n]) if n in outputs else None for n in run.before
        ]
        references += [None] * run.binding.table_count
        matcher = self._quiet.with_words([f"--scratch={n}" for n in run.before if n not in outputs])
        report = matcher.wait(lambda session: run.launch.match(session, references))
        if report.status == PASSED:
            return None
        if not report.divergences or other_inputs:
            reason = f"they get different `{other_inputs[0]}`" if other_inputs else report.text
            return self.decline(run.config, run.compiled, reason.rstrip())
        for name, data in own_inputs.items():  # in place of what that run has made of them
            run.before[name][:] = data
        file, line = caller()
        _findings.raise_finding(
            self._session,
            "candidates-differ",
            "; ".join(_describe(first, run, each) for each in report.divergences),
            kernel=run.compiled.name,
            file=file,
            line=line,
            buffer=report.divergences[0].buffer,
        )

    @staticmethod
    def decline(config: str, compiled: Compiled, reason: str) -> None:
        message = f"tiletest cannot compare `{compiled.name}` with {config} to the first candidate"
        warnings.warn_explicit(f"{message}: {reason}", RuntimeWarning, *caller())
