"""What the modes of this folder ask of the values that they see."""

from collections.abc import Iterator
from typing import Any

import torch

Tensor: Any = torch.Tensor

# They ask about a tensor's layout, often and at every launch, and no mode need look further.
QUERIES = frozenset(
    [getattr(Tensor, name).__get__ for name in ("dtype", "shape", "ndim", "requires_grad")]
    + [getattr(Tensor, name) for name in ("data_ptr", "stride", "size", "numel", "dim")]
    + [Tensor.is_contiguous, Tensor.element_size, Tensor.__len__]
)


def storage_of(tensor: Any) -> Any:
    try:
        return Tensor.untyped_storage(tensor)
    except (RuntimeError, NotImplementedError):
        return None  # sparse, say


def tensors_in(value: Any) -> Iterator[Any]:
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, tuple | list):
        for item in value:
            if isinstance(item, Tensor | tuple | list):
                yield from tensors_in(item)


def is_custom_op(function: object) -> bool:
    """Such an op may do anything, launches included."""
    kinds = torch._ops.OperatorBase, torch._ops.OpOverloadPacket
    return isinstance(function, kinds) and not str(function).startswith("aten.")
