"""Tensors on a "cuda" device that is really the CPU.

Their storage carries a note, which views share and results inherit. So `is_cuda` and `device` give
the answers that a GPU would, and `.cuda()` and `.cpu()` copy exactly when they would there.
"""

import contextlib
import functools
import threading
from collections.abc import Callable, Iterator
from typing import Any

import torch
import torch.utils._device
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.overrides import TorchFunctionMode

from tiletest import _placement
from tiletest._torch import graph, numerics, unwritten
from tiletest._torch.tensors import QUERIES, Tensor, is_custom_op, storage_of, tensors_in

Function = Callable[..., Any]

_CPU, CUDA = torch.device("cpu"), torch.device("cuda", 0)
_BEFORE_CUDA = 19  # among the priorities of torch.serialization
_PINNED = "_tiletest_pinned"


def holds(tensor: Any) -> bool:
    return getattr(storage_of(tensor), _placement.NOTE, None) is True


def _is_on_host(tensor: Any) -> bool:
    storage = storage_of(tensor)
    return getattr(storage, _placement.NOTE, None) is False or hasattr(storage, _PINNED)


def _mark(tensor: Any, on_cuda: bool | None = True) -> None:
    if tensor.is_cpu and (storage := storage_of(tensor)) is not None:
        setattr(storage, _placement.NOTE, on_cuda)


def _pinned(tensor: Any) -> Any:
    """A GPU can reach it, though it is on the CPU."""
    _mark(tensor, None)
    setattr(storage_of(tensor), _PINNED, True)
    return tensor


def _is_cuda(device: Any) -> bool:
    return isinstance(device, int) or torch.device(device).type == "cuda"


def _placed(result: Any, source: Any, on_cuda: bool) -> Any:
    """Finishes a move between devices, for which torch may have returned the source itself."""
    shares = not isinstance(source, Tensor) or storage_of(result) is storage_of(source)
    if shares and holds(result) != on_cuda:
        result, shares = result.clone(), False
    if not on_cuda and isinstance(source, Tensor) and holds(source):
        unwritten.read("a copy to the CPU", [source])
        unwritten.forget(result)
    if on_cuda or not shares:
        _mark(result, on_cuda)
    return result


def _to(tensor: Any, *args: Any, **kwargs: Any) -> Any:
    first = args[0] if args else kwargs.get("device", kwargs.get("other"))
    if isinstance(first, Tensor):
        on_cuda = holds(first)
    elif first is None or isinstance(first, torch.dtype):
        return _call(Tensor.to, (tensor, *args), kwargs)
    elif on_cuda := _is_cuda(first):
        if args:
            args = (_CPU, *args[1:])
        else:
            kwargs["device"] = _CPU
    return _placed(tensor.to(*args, **kwargs), tensor, on_cuda)


def _copy(target: Any, *args: Any, **kwargs: Any) -> Any:
    target.copy_(*args, **kwargs)
    if _is_on_host(target):
        unwritten.read("a copy to the CPU", filter(holds, tensors_in([*args, *kwargs.values()])))
    return target


def _attention(*args: Any, **kwargs: Any) -> Any:
    # The program may have chosen a back end that only a GPU has.
    with sdpa_kernel([SDPBackend.FLASH_ATTENTION, SDPBackend.MATH]):
        return _call(torch.nn.functional.scaled_dot_product_attention, args, kwargs)


def _differentiate(function: Function, *args: Any, **kwargs: Any) -> Any:
    """A custom backward is told that its gradients are on the device, wherever they are."""
    token = _placement.is_unsure.set(not any(map(holds, tensors_in(args[:1]))))
    try:
        return _call(function, args, kwargs)
    finally:
        _placement.is_unsure.reset(token)


_SPECIAL: dict[Function, Function] = {
    Tensor.device.__get__: lambda tensor: CUDA if holds(tensor) else tensor.device,
    Tensor.is_cuda.__get__: holds,
    Tensor.is_cpu.__get__: lambda tensor: tensor.is_cpu and not holds(tensor),
    Tensor.get_device: lambda tensor: 0 if holds(tensor) else -1,
    Tensor.to: _to,
    Tensor.cuda: lambda tensor, *_, **__: _placed(tensor, tensor, True),
    Tensor.cpu: lambda tensor, *_, **__: _placed(tensor.cpu(), tensor, False),
    Tensor.type_as: _to,
    Tensor.pin_memory: lambda tensor, *_, **__: _pinned(tensor.clone()),
    Tensor.is_pinned: lambda tensor, *_, **__: hasattr(storage_of(tensor), _PINNED),
    Tensor.copy_: _copy,
    torch.nn.functional.scaled_dot_product_attention: _attention,
    **{
        function: functools.partial(_differentiate, function)
        for function in (Tensor.backward, torch.autograd.backward, torch.autograd.grad)
    },
}


def _call(function: Function, args: Any, kwargs: dict[str, Any]) -> Any:
    inputs = list(tensors_in([*args, *kwargs.values()]))
    device = kwargs.get("device")
    if device is None and function in torch.utils._device._device_constructors():
        device = torch.utils._device.CURRENT_DEVICE  # from torch.set_default_device
    on_cuda = any(map(holds, inputs)) if device is None else _is_cuda(device)
    if on_cuda and device is not None:
        kwargs["device"] = _CPU
    if is_pinned := kwargs.get("pin_memory"):
        kwargs["pin_memory"] = False
    by_position = not kwargs.keys() & {"input", "other", "mat2"}
    replacement = numerics.REPLACEMENTS.get(function) if on_cuda and by_position else None
    if on_cuda and torch.is_autocast_enabled() and "out_dtype" not in kwargs:
        replacement = numerics.under_autocast
    result = replacement(function, *args, **kwargs) if replacement else function(*args, **kwargs)
    if device is not None and args and function in (torch.as_tensor, torch.asarray):
        return _placed(result, args[0], on_cuda)
    if on_cuda:
        mark_results(result, inputs)
    elif is_pinned:
        _pinned(result)
    elif device is not None or all(map(_is_on_host, inputs)):
        mark_results(result, inputs, on_cuda=False)
    return result


def _call_custom_op(function: Function, types: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    """Its Python, which may allocate and launch, has to see the device too."""
    redispatch = getattr(torch.overrides, "redispatch_function", None)
    if redispatch is None or isinstance(function, torch._ops.HigherOrderOperator):
        return _call(function, args, kwargs)
    with mode():
        result = redispatch(function, types, args, kwargs)
    inputs = list(tensors_in([*args, *kwargs.values()]))
    if any(map(holds, inputs)):
        mark_results(result, inputs)
    return result


def _trace(function: Function, args: Any, kwargs: dict[str, Any]) -> Any:
    """The same as Dynamo sees it, which cannot follow marks. compiler.py does the rest."""
    if function is Tensor.cuda:
        return args[0]
    if function is Tensor.to and len(args) > 1 and isinstance(args[1], (str, int, torch.device)):
        args = (args[0], _CPU if _is_cuda(args[1]) else args[1], *args[2:])
    if kwargs.get("device") is not None and _is_cuda(kwargs["device"]):
        kwargs = {**kwargs, "device": _CPU}
    return function(*args, **kwargs)


def mark_results(result: Any, inputs: list[Any], on_cuda: bool = True) -> None:
    for tensor in _fresh(result, inputs):
        _mark(tensor, on_cuda)


def _fresh(result: Any, inputs: list[Any]) -> list[Any]:
    """The results that are not views of an input."""
    return [
        tensor
        for tensor in tensors_in(result)
        if not any(storage_of(tensor) is storage_of(old) for old in inputs)
    ]


# ---- While a graph is captured ----

_OPERATORS = "add sub mul div truediv floordiv mod pow and or xor lshift rshift"
_ASSIGNMENTS = {"__setitem__", *(f"__i{name}__" for name in _OPERATORS.split())}
_RESHAPES = "requires_grad_ detach_ squeeze_ unsqueeze_ t_ transpose_ resize_ as_strided_"


def _capture(function: Function, call: Callable[[], Any], args: Any, kwargs: dict[str, Any]) -> Any:
    """Writes are put off. Other ops run now, to make their results, and at each replay."""
    name = getattr(function, "__name__", "")
    followed = _outside(lambda: unwritten.follow(function, call, args, kwargs))
    in_place = name.endswith("_") and not name.endswith("__") and name not in _RESHAPES.split()
    target = args[0] if in_place or name in _ASSIGNMENTS else kwargs.get("out")
    inputs = list(tensors_in([*args, *kwargs.values()]))
    if any(map(holds, tensors_in(target))):
        graph.submit(torch.no_grad()(followed))
        return target
    # What it reads now has not been computed yet.
    result = followed() if "empty" in name else _outside(call)()
    fresh = _fresh(result, inputs)

    def again() -> None:
        for old, new in zip(fresh, _fresh(followed(), inputs), strict=True):
            old.detach().copy_(new.detach())

    if any(map(holds, fresh)) and "empty" not in name and name != "__get__":
        graph.submit(torch.no_grad()(again))
    return result


class CudaOnCpu(TorchFunctionMode):
    def __torch_function__(
        self, function: Function, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        __tracebackhide__ = True
        kwargs = kwargs or {}
        if torch.compiler.is_dynamo_compiling():
            return _trace(function, args, kwargs)
        if function in QUERIES:
            return function(*args, **kwargs)

        def call() -> Any:
            __tracebackhide__ = True
            if special := _SPECIAL.get(function):
                return special(*args, **kwargs)
            if is_custom_op(function) and not graph.is_capturing():
                return _call_custom_op(function, types, args, kwargs)
            return _call(function, args, dict(kwargs))

        if graph.is_capturing():
            return _capture(function, call, args, kwargs)
        return unwritten.follow(function, call, args, kwargs)


def _outside(function: Function) -> Function:
    def run() -> Any:
        with torch._C.DisableTorchFunction():
            return function()

    return run


# ---- Places that a mode does not reach by itself ----


@contextlib.contextmanager
def mode() -> Iterator[None]:
    stack = torch.overrides._get_current_function_mode_stack()  # type: ignore[no-untyped-call, unused-ignore]
    present = any(isinstance(entry, CudaOnCpu) for entry in stack)
    with contextlib.nullcontext() if present else CudaOnCpu():
        yield


def _reach_threads() -> None:
    start = threading.Thread.start

    @functools.wraps(start)
    def start_in_mode(thread: Any) -> None:
        thread.run = mode()(thread.run)
        start(thread)

    threading.Thread.start = start_in_mode  # type: ignore[method-assign, assignment]


def _reach_backward() -> None:
    """A custom backward runs inside `Tensor.backward`, with gradients that were made in C++."""
    node: Any = torch.autograd.function.BackwardCFunction

    def wrap(apply: Function) -> Function:
        def apply_in_mode(context: Any, *gradients: Any) -> Any:
            with torch._C.DisableTorchFunction():
                for gradient in tensors_in(gradients):
                    _mark(gradient)
            with mode():
                results = apply(context, *gradients)
            unwritten.read("autograd", tensors_in(results))
            return results

        return apply_in_mode

    for name in "apply", "apply_boxed":
        if hasattr(node, name):
            setattr(node, name, wrap(getattr(node, name)))


def _reach_generators() -> None:
    real: Any = torch.Generator

    class Meta(type(real)):  # type: ignore[misc]
        def __instancecheck__(cls, value: object) -> bool:
            return isinstance(value, real)

    class Generator(real, metaclass=Meta):
        def __new__(cls, device: Any = "cpu") -> Any:
            return real(_CPU if _is_cuda(device) else device)

    vars(torch)["Generator"] = Generator


def _reach_other_sources() -> None:
    from_numpy = torch.from_numpy

    @functools.wraps(from_numpy)
    def from_numpy_on_host(array: Any) -> Any:
        tensor = from_numpy(array)
        if not torch.compiler.is_dynamo_compiling():
            with torch._C.DisableTorchFunction():
                _mark(tensor, on_cuda=False)
        return tensor

    def load_on_device(storage: Any, location: str) -> Any:
        if not location.startswith("cuda"):
            return None
        setattr(storage, _placement.NOTE, True)
        return storage

    vars(torch)["from_numpy"] = from_numpy_on_host
    torch.serialization.register_package(_BEFORE_CUDA, lambda _: None, load_on_device)


def install() -> None:
    Tensor.record_stream = lambda *_: None  # torch's would refuse our stream before a mode saw it
    _reach_other_sources()
    CudaOnCpu().__enter__()  # type: ignore[no-untyped-call, unused-ignore]
    _reach_threads()
    _reach_backward()
    _reach_generators()
