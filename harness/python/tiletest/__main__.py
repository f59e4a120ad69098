"""`python -m tiletest`: runs a Python program on tiletest, or else is the tiletest command."""

import os
import runpy
import signal
import sys
import traceback
from types import TracebackType
from typing import NoReturn

from tiletest import _library, _sightings, _switch, _tally, _totals
from tiletest._launcher import Launcher
from tiletest._report import BAD_INPUT, FAILED, Error

_USAGE = """\
usage: python -m tiletest [OPTIONS] (SCRIPT.py | -m MODULE | -c CODE) [ARGUMENTS]

Runs a Triton or cuTile program with every kernel on the interpreter. It needs no GPU.

  --strict           make warnings errors, and look for races and uninitialised reads
  --diff             check each launch against the back ends, or against the real one on a GPU
  --capture DIR      save each launch as a case, which the command replays, debugs and shrinks
  --break FILE:LINE  open pdb at that line of a kernel, as breakpoint() does; see also --block
  --arch GPU         be an a100, ada, h100 or b200, with its tensor cores' arithmetic
  -j N               use N threads; 0 is every core

The options below apply too. Without a Python program, this is the command that they describe.
"""


def _become_command(words: list[str]) -> NoReturn:
    command = _library.command()
    if words in (["-h"], ["--help"]):
        print(_USAGE, flush=True)
    # Python ignores these, and a new program would inherit that.
    for number in signal.SIGPIPE, signal.SIGXFSZ:
        signal.signal(number, signal.SIG_DFL)
    _library.name_this_python()
    os.execv(command, [command, *words])


def _program_start(words: list[str]) -> int | None:
    for index, word in enumerate(words):
        if word == "--":
            break
        if word in ("-m", "-c") or (word.endswith(".py") and not word.startswith("-")):
            return index
    return None


def _refuse(message: str, status: int = BAD_INPUT) -> NoReturn:
    print(message if "error:" in message else f"tiletest: error: {message}", file=sys.stderr)
    sys.exit(status)


def _run(first: str, rest: list[str]) -> None:
    """Sets up `sys.argv` and `sys.path` as Python itself would."""
    if first in ("-m", "-c") and not rest:
        _refuse(f"{first} needs a value")
    if first.endswith(".py") and not os.path.isfile(first):
        _refuse(f"there is no file {first}")
    folders = {"-m": os.getcwd(), "-c": ""}
    if not getattr(sys.flags, "safe_path", sys.flags.isolated):
        sys.path[0] = folders.get(first, os.path.dirname(os.path.realpath(first)))
    sys.argv = [first, *(rest[1:] if first in folders else rest)]
    if first == "-m":
        runpy.run_module(rest[0], run_name="__main__", alter_sys=True)
    elif first == "-c":
        exec(compile(rest[0], "<string>", "exec"), {"__name__": "__main__"})
    else:
        runpy.run_path(os.path.abspath(first), run_name="__main__")


def _without_our_frames(entry: TracebackType | None) -> TracebackType | None:
    kept = []
    while entry:
        module = entry.tb_frame.f_globals.get("__spec__")
        if getattr(module, "name", "").partition(".")[0] not in ("tiletest", "runpy"):
            kept.append(entry)
        entry = entry.tb_next
    for old in reversed(kept):
        entry = TracebackType(entry, old.tb_frame, old.tb_lasti, old.tb_lineno)
    return entry


def _close(is_whole: bool) -> None:
    for command in _sightings.annotations(_sightings.take()):
        print(command, flush=True)
    lines, is_well = _totals.finish(is_whole)
    for line in lines:
        print(line, file=sys.stderr)
    if is_whole and not is_well:
        sys.exit(BAD_INPUT)


def main() -> None:
    words = sys.argv[1:]
    start = _program_start(words)
    try:
        if start is None:
            _become_command(words)
        launcher = Launcher().with_words(words[:start])
        _switch.enable(launcher)
    except Error as error:
        _refuse(str(error))
    is_whole = False
    try:
        _run(words[start], words[start + 1 :])
        is_whole = True
    except SystemExit as end:
        is_whole = not end.code
        raise
    except Error as error:
        traceback.print_exception(type(error), error, _without_our_frames(error.__traceback__))
        sys.exit(error.report.status if error.report else FAILED)
    finally:
        _close(is_whole)
    for warning in _switch.unused_breaks():
        print(f"tiletest: {warning}", file=sys.stderr)
    # A diff that passed should say what it compared.
    if launcher.session.option("diff") is not None and launcher.session.option("quiet") is None:
        print(f"tiletest: {_tally.summary(_tally.tally)}", file=sys.stderr)


if __name__ == "__main__":
    main()
