"""Which device a program has put each tensor on, while its "cuda" is really the CPU.

A storage carries a note. One that was made out of our sight has none, and causes no finding.
"""

from collections.abc import Sequence
from contextvars import ContextVar

from tiletest import _findings
from tiletest._binding import Pointer
from tiletest._caller import caller
from tiletest._library import Session

NOTE = "_tiletest_on_cuda"

# While the notes say more than is known, as for the gradients of a result that is on the CPU.
is_unsure = ContextVar("is_unsure", default=False)


def check(session: Session, kernel: str, pointers: Sequence[Pointer]) -> None:
    """A GPU cannot reach a tensor that is on the CPU."""
    __tracebackhide__ = True
    on_cuda, on_cpu = None, []
    for pointer in pointers:
        view = pointer.view
        note = view.on_gpu or getattr(view.storage, NOTE, None)
        if note:
            on_cuda = on_cuda or pointer
        elif note is False and view.size:
            on_cpu.append(pointer)
    if not on_cuda or is_unsure.get():
        return
    for pointer in on_cpu:
        file, line = caller()
        _findings.raise_finding(
            session,
            "host-memory",
            f"`{kernel}` is given `{pointer.name}`, a tensor on the CPU, beside `{on_cuda.name}`, "
            "which is on cuda; a GPU would refuse the launch",
            kernel=kernel,
            file=file,
            line=line,
            hint='make it with device="cuda", or move it there',
            buffer=pointer.name,
        )
