"""Keeps Ctrl-C working during a long call into C.

Python runs signal handlers only on the main thread, and only between bytecodes. So that thread
hands the call to another, and waits.
"""

import os
import queue
import threading
from collections.abc import Callable
from concurrent import futures
from functools import cache
from typing import Any, TypeVar

T = TypeVar("T")
Jobs = queue.SimpleQueue[tuple[Callable[[], Any], futures.Future[Any]]]


def _serve(jobs: Jobs) -> None:
    while True:
        work, outcome = jobs.get()
        try:
            outcome.set_result(work())
        except Exception as error:
            outcome.set_exception(error)
        del work, outcome


@cache
def _jobs() -> Jobs:
    """One thread serves them all, since OpenMP keeps a pool for each thread that calls it."""
    jobs = Jobs()
    threading.Thread(target=_serve, args=(jobs,), name="tiletest", daemon=True).start()
    return jobs


os.register_at_fork(after_in_child=_jobs.cache_clear)


def call(work: Callable[[], T], interrupt: Callable[[], None]) -> T:
    """If a signal handler raises, calls `interrupt`, which must make `work` return soon."""
    if threading.current_thread() is not threading.main_thread():
        return work()
    outcome: futures.Future[T] = futures.Future()
    _jobs().put((work, outcome))
    try:
        futures.wait([outcome])
    finally:
        # The work uses the caller's arrays, so it has to end first.
        if not outcome.done():
            interrupt()
            futures.wait([outcome])
    return outcome.result()
