"""Tables of addresses: tensors of `data_ptr()`s, which a kernel casts to pointers."""

import bisect
import gc
import sys
from dataclasses import replace
from typing import Any

from tiletest._arrays import View, allocation_of, view_of
from tiletest._binding import Parameter, Pointer, Scalar, words_of
from tiletest._report import InputError


class _Allocations:
    """Those of all the torch tensors that the program holds."""

    def __init__(self) -> None:
        tensor_type: Any = getattr(sys.modules.get("torch"), "Tensor", ())
        found: dict[int, View] = {}
        for value in gc.get_objects():
            if issubclass(type(value), tensor_type):
                try:
                    view = view_of(value)
                    if (
                        view
                        and view.has_data
                        and (whole := allocation_of(view)).size
                        and whole.address
                    ):
                        found.setdefault(whole.address, whole)
                except (RuntimeError, TypeError):
                    continue  # one that no kernel could be given: sparse, fake, complex, ...
        self._starts = sorted(found)
        self._views = [found[start] for start in self._starts]

    def holding(self, address: int) -> View | None:
        index = bisect.bisect_right(self._starts, address) - 1
        view = self._views[index] if index >= 0 else None
        return view if view and address <= view.address + view.size else None


def follow(parameters: list[Parameter]) -> list[Parameter]:
    """Links each 64-bit element that is an address to the tensor that it points into."""
    if not any(map(_may_hold_addresses, parameters)):
        return parameters
    allocations, visited = _Allocations(), set()

    def linked(pointer: Pointer) -> Pointer:
        if not _may_hold_addresses(pointer) or pointer.view.address in visited:
            return pointer
        visited.add(pointer.view.address)
        links = {
            index: linked(Pointer(f"{pointer.name}_{index}", view, word - view.address))
            for index, word in enumerate(words_of(pointer.view))
            if (view := allocations.holding(word))
        }
        return replace(pointer, links=links)

    for parameter in parameters:
        if isinstance(parameter, Scalar) and allocations.holding(parameter.bits):
            raise InputError(
                f"tiletest cannot follow `{parameter.name}`, a tensor's address passed as a "
                "number; pass the tensor, or a tensor that holds its address"
            )
    return [linked(p) if isinstance(p, Pointer) else p for p in parameters]


def _may_hold_addresses(parameter: Parameter) -> bool:
    if isinstance(parameter, Pointer):
        return parameter.view.element.name == "i64" and parameter.view.has_data
    return isinstance(parameter, Scalar) and parameter.bits >= 1 << 16
