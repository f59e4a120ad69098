"""Which runner takes a language's launches."""

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any

from tiletest._frontend import Runner


@contextlib.contextmanager
def setting(variable: ContextVar[Any], value: object) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


class Routing:
    """The runner of the call in hand, or else that of the whole process."""

    def __init__(self) -> None:
        self.everywhere: Runner | None = None
        self._for_one_call: ContextVar[Runner | None] = ContextVar("runner", default=None)

    @property
    def runner(self) -> Runner | None:
        return self._for_one_call.get() or self.everywhere

    @property
    def is_for_one_call(self) -> bool:
        return self._for_one_call.get() is not None

    def launching_on(self, runner: Runner) -> contextlib.AbstractContextManager[None]:
        return setting(self._for_one_call, runner)

    def redirect(self, runner: Runner) -> None:
        self.everywhere = runner
