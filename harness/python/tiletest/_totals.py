"""Adds up --coverage and --write-baseline over sessions and processes.

The first process to name a file is the one that writes it. It keeps the counts in a database, which
the processes that it starts, such as xdist's workers, find through the environment.
"""

import atexit
import contextlib
import json
import os
import sys
import tempfile
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from tiletest._library import Session
from tiletest._report import Error

if TYPE_CHECKING:
    import sqlite3

_VARIABLE = "TILETEST_TOTALS"
_ADD = "INSERT INTO totals VALUES (?, ?) ON CONFLICT (key) DO UPDATE SET n = n + excluded.n"


@dataclass(frozen=True)
class _Output:
    session: Session
    option: str
    database: str
    process: int
    is_at_end: bool  # it is written once, and not after each launch


_outputs: dict[str, _Output] = {}  # by the option's word
_lock = threading.RLock()


@contextlib.contextmanager
def _opened(database: str) -> Iterator["sqlite3.Connection"]:
    import sqlite3

    with contextlib.closing(sqlite3.connect(database, timeout=600)) as connection, connection:
        connection.execute("PRAGMA synchronous = OFF")
        connection.execute("CREATE TABLE IF NOT EXISTS totals (key BLOB PRIMARY KEY, n INTEGER)")
        yield connection


def _databases() -> dict[str, str]:
    return dict(json.loads(os.environ.get(_VARIABLE, "{}")))


def _database_of(session: Session, option: str, is_at_end: bool) -> tuple[str, _Output | None]:
    """Also returns the output, if this process has it."""
    word = f"--{option}={session.option(option)}"
    with _lock:
        if word not in _outputs and not os.path.exists(_databases().get(word, "")):
            handle, database = tempfile.mkstemp(prefix="tiletest-", suffix=".sqlite")
            os.close(handle)
            _outputs[word] = _Output(session, option, database, os.getpid(), is_at_end)
            os.environ[_VARIABLE] = json.dumps({**_databases(), word: database})
        output = _outputs.get(word)
        return output.database if output else _databases()[word], output


def _write(output: _Output) -> str:
    with _opened(output.database) as connection:
        rows = connection.execute("SELECT n, key FROM totals").fetchall()
    return output.session.write_totals(output.option, b"".join(b"%d %b\n" % row for row in rows))


def begin(session: Session) -> None:
    """For options that hold for a whole program, whose files are written at its end."""
    for option in session.totalled:
        _database_of(session, option, is_at_end=True)


def keep(session: Session) -> None:
    """Takes what the session has counted since the last call."""
    if not session.totalled:
        return
    lines = (line.split(b" ", 1) for line in session.take_totals().split(b"\n") if line)
    rows = [(key, int(count)) for count, key in lines]
    for option in session.totalled:
        database, output = _database_of(session, option, is_at_end=False)
        if rows:
            with _opened(database) as connection:
                connection.executemany(_ADD, rows)
        if output and not output.is_at_end:
            _write(output)


def finish(is_whole: bool) -> tuple[list[str], bool]:
    """Writes this process's files. Returns lines that say so, and whether all went well.

    A baseline is left as it is unless the whole program ran, since it would lose findings.
    """
    lines, is_well = [], True
    for word, output in list(_outputs.items()):
        if output.process != os.getpid():
            continue
        try:
            if output.is_at_end and (is_whole or output.option == "coverage"):
                lines += _write(output).splitlines()
            elif output.is_at_end:
                lines.append("baseline: not written, since the run did not reach its end")
        except Error as error:
            lines += str(error).splitlines()
            is_well = False
        del _outputs[word]
        with contextlib.suppress(FileNotFoundError):
            os.remove(output.database)
    return lines, is_well


@atexit.register
def _finish_at_exit() -> None:
    for line in finish(is_whole=not hasattr(sys, "last_value"))[0]:
        print(line, file=sys.stderr)
