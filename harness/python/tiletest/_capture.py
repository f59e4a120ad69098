"""--capture: saves launches as cases."""

import ctypes
import functools
import itertools
import os
import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from tiletest._binding import Lent
from tiletest._frontend import Compiled
from tiletest._library import Launch, Session
from tiletest._report import PASSED, error_of

# Each folder, and the command that replays it, until pytest takes them.
captured: dict[Path, str] = {}
_NUMPY_TYPES = {"i1": "bool", **{f"i{bits}": f"int{bits}" for bits in (8, 16, 32, 64)}}


@functools.cache
def _numbers(_root: Path, _name: str) -> "itertools.count[int]":
    return itertools.count(1)


def _new_folder(root: Path, name: str) -> Path:
    """Never one that an earlier run or another process has made."""
    root.mkdir(parents=True, exist_ok=True)
    while True:
        folder = root / f"{name}-{next(_numbers(root, name)):04}"
        try:
            folder.mkdir()
        except FileExistsError:
            continue
        return folder


def _save_reference(folder: Path, lent: Lent, address: int) -> None:
    import numpy

    dtype = numpy.dtype(_NUMPY_TYPES.get(lent.element, "float64"))
    memory = (ctypes.c_char * (lent.count * dtype.itemsize)).from_address(address)
    folder.mkdir(exist_ok=True)
    numpy.save(folder / f"{lent.name}.npy", numpy.frombuffer(memoryview(memory), dtype))


def save(
    root: Path,
    session: Session,
    launch: Launch,
    compiled: Compiled,
    references: Sequence[tuple[Lent, int | None]],
) -> str:
    """Returns the command that replays it."""
    folder = _new_folder(root, re.sub(r"\W", "_", compiled.name))
    comment = f"A launch of {compiled.name} ({compiled.source})."
    if test := os.environ.get("PYTEST_CURRENT_TEST"):
        comment += f"\nFrom {test}."
    words = [] if session.option("diff") is None else ["--diff"]
    if words and (source := compiled.own_source):
        saved = (folder / "kernel").with_suffix(Path(source.file).suffix)
        words += f"--source={saved}", f"--threads={source.threads}"
    if baseline := session.option("baseline"):  # which a case cannot name
        words.append(f"--baseline={baseline}")
    if references:
        words.append(f"--reference={folder / 'reference'}")
    captured[folder] = shlex.join(["tiletest", *words, str(folder / "kernel.tile")])
    report = launch.save(session, folder, comment)
    if report.status != PASSED:
        raise error_of(report)
    for lent, address in references:
        if address:
            _save_reference(folder / "reference", lent, address)
    return captured[folder]
