"""A cache whose entries can be taken out, which those of functools cannot."""

from collections import OrderedDict
from typing import TypeVar

K = TypeVar("K")
V = TypeVar("V")


class Recent(OrderedDict[K, V]):
    """Forgets its oldest entry to make room."""

    def __init__(self, capacity: int) -> None:
        super().__init__()
        self._capacity = capacity

    def add(self, key: K, value: V) -> None:
        self[key] = value
        if len(self) > self._capacity:
            self.popitem(last=False)
