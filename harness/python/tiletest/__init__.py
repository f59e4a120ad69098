"""Runs Triton and cuTile Python kernels on tiletest's interpreter, and checks GPUs against it.

`python -m tiletest script.py` and `pytest --tiletest` need no change to a program. The functions
here are for tests that ask for tiletest by name. docs/python.md is the manual.
"""

import sys
from collections.abc import Collection
from typing import Any

from tiletest import _library, _reference, _switch
from tiletest._frontend import Arguments
from tiletest._frontends import FRONTENDS, frontend_of
from tiletest._launcher import Launcher, Option
from tiletest._report import (
    Divergence,
    DivergenceError,
    Error,
    Finding,
    FindingError,
    FindingWarning,
    InputError,
    NotComparedError,
    Report,
    UnsupportedVersionError,
    Verdict,
)

__all__ = [
    "Divergence",
    "DivergenceError",
    "Error",
    "Finding",
    "FindingError",
    "FindingWarning",
    "InputError",
    "NotComparedError",
    "Report",
    "UnsupportedVersionError",
    "Verdict",
    "assert_agrees",
    "assert_matches",
    "enable",
    "interpret",
    "version",
]


def version() -> str:
    """The version of libtiletest, such as "0.1.0"."""
    return _library.version()


def enable(**options: Option) -> None:
    """Sends every later launch to tiletest, here and in Python processes started from here.

    Options are the command's, with `_` for `-`: `enable(strict=True, arch="h100")`. `capture`
    names a folder in which to save each launch. A second call replaces the options. Under pytest,
    they add to those of the run, and only for the test, or the fixture's tests.
    """
    _switch.enable(Launcher().with_options(options))


def interpret(kernel: Any, grid: Any, args: Arguments, **options: Option) -> Report:
    """Runs one launch on the interpreter, in place.

    `args` is a sequence, or a dict by parameter name. Options add to those that are enabled.
    """
    __tracebackhide__ = True
    launcher = _switch.current().with_options({"diff": False, **options})
    return frontend_of(kernel).launch(launcher, kernel, grid, args)


def assert_agrees(kernel: Any, grid: Any, args: Arguments, **options: Option) -> Report:
    """Runs one launch in place, and raises unless the back ends agree with the interpreter.

    If the arrays are on a GPU, the real launch is what is judged. Options add to those that are
    enabled: `assert_agrees(kernel, grid, args, flush_denormals=True)`.
    """
    __tracebackhide__ = True
    launcher = _switch.current().with_options({**options, "diff": True})
    return frontend_of(kernel).launch(launcher, kernel, grid, args)


def assert_matches(
    kernel: Any,
    grid: Any,
    args: Arguments,
    reference: _reference.Reference,
    *,
    scratch: str | Collection[str] = (),
    **options: Option,
) -> Report:
    """Runs one launch in place, and raises unless the kernel computes what `reference` does.

    There is no tolerance. `reference(*args)` gets copies of the arguments, with float arrays in
    float64, and fills the outputs in place; the kernel is then run with all its floats in f64.
    `scratch` names arrays whose contents afterwards do not matter.

    With a `grid` of None, `kernel` is a function of torch tensors that launches kernels. What it
    returns is checked too, and so are the gradients of arguments that require them.
    """
    __tracebackhide__ = True
    names = [scratch] if isinstance(scratch, str) else list(scratch)
    launcher = _switch.current().with_options({"diff": False, **options})
    if grid is None and not any(frontend.owns(kernel) for frontend in FRONTENDS):
        if "torch" not in sys.modules or not callable(kernel):
            raise InputError("without a grid, give a function of torch tensors")
        from tiletest._torch import tape

        return tape.assert_matches(launcher, kernel, args, reference, names)
    launcher = launcher.with_words([f"--scratch={name}" for name in names])
    matcher = _reference.Matcher(launcher, args, reference)
    return frontend_of(kernel).launch(matcher, kernel, grid, args)
