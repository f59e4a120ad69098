"""Takes the marks of unwritten memory through torch's ops, and warns when one reads such memory.

A function mode sees every call, and passes those on marked tensors to a dispatch mode. There they
are ATen ops, whose schemas say what they write.
"""

import functools
from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map

from tiletest import _unwritten
from tiletest._caller import caller
from tiletest._library import Session
from tiletest._torch.tensors import QUERIES, Tensor, is_custom_op, storage_of, tensors_in
from tiletest._unwritten import Blame, Marks, Unobserved

Function = Callable[..., Any]


def _names(words: str) -> frozenset[str]:
    return frozenset(words.split())


_ALLOCATORS = _names("empty empty_like empty_strided empty_permuted new_empty new_empty_strided")
# These reach a tensor's memory without an ATen op. After the second kind, anything may write it.
_READERS = frozenset(("tolist", "__repr__", "__format__", "numpy", "__array__"))
_EXPORTERS = frozenset(("numpy", "__array__", "__dlpack__"))
_LEFT_ALONE = frozenset(("__get__", "__set__", "backward", "grad", "untyped_storage"))

# ATen's names, without the `_` of a form that works in place.
_LAYOUT_ONLY = _names(
    "_unsafe_view unsafe_split unsafe_split_with_sizes is_same_size is_set_to is_pinned "
    "record_stream"
)
_OVERWRITING = _names(
    "fill zero normal uniform random bernoulli exponential cauchy geometric log_normal "
    "_foreach_zero _foreach_copy"
)
_COPYING = frozenset(("clone", "_to_copy", "copy", "_pin_memory"))
# They only move elements, so the same op moves the marks. The second kind also makes zeros.
_MOVING = _names(
    "cat stack index index_select gather take masked_select embedding flip roll repeat where "
    "masked_fill masked_scatter index_put _index_put_impl index_copy index_fill scatter put "
    "fill_diagonal slice_scatter select_scatter"
)
_ZEROING = frozenset(("tril", "triu", "constant_pad_nd"))
_DATA = _names("self other src source value values fill_value tensors weight")
_INTEGERS = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}

_session: Callable[[], Session]


def _marks(tensor: Any) -> Marks | None:
    storage = storage_of(tensor)
    marks = _unwritten.marks_of(storage)
    if marks and tensor.element_size() not in _INTEGERS:
        _unwritten.forget(storage)
        return None
    return marks


def _flags(tensor: Any, marks: Marks) -> Any:
    """The marks as a tensor like this one, whose element is 0 where that one's is unwritten."""
    words = torch.frombuffer(marks.bytes, dtype=_INTEGERS[tensor.element_size()])
    return words.as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())


def _has_unwritten(tensor: Any) -> bool:
    marks = _marks(tensor)
    if not marks or _flags(tensor, marks).all():
        return False
    _unwritten.verify(storage_of(tensor), marks)
    return not _flags(tensor, marks).all()


def _blame(tensor: Any) -> Blame | None:
    """For the first unwritten element."""
    marks = _marks(tensor)
    if not marks or not (marks.uses or marks.inherited) or not _has_unwritten(tensor):
        return None
    position, element = int((_flags(tensor, marks) == 0).char().argmax()), tensor.storage_offset()
    for size, stride in reversed([*zip(tensor.shape, tensor.stride(), strict=True)]):
        position, index = divmod(position, size)
        element += index * stride
    return marks.blame(element * tensor.element_size())


class _Reads:
    """Those of one call from the program. They are reported once it is safe to raise."""

    def __init__(self, reader: str) -> None:
        self._reader = reader
        self._found: list[tuple[int, Blame]] = []

    def add(self, tensors: Iterable[Any]) -> None:
        with Unobserved():
            for tensor in tensors:
                marks = _marks(tensor)
                if marks and caller() not in marks.reported and (blame := _blame(tensor)):
                    marks.reported.add(caller())
                    self._found.append((int((_flags(tensor, marks) == 0).sum()), blame))

    def report(self) -> None:
        __tracebackhide__ = True
        for count, blame in self._found:
            _unwritten.report_read(_session(), self._reader, count, blame)


def read(reader: str, tensors: Iterable[Any]) -> None:
    """For a read that no op shows."""
    __tracebackhide__ = True
    if _unwritten.live:
        reads = _Reads(reader)
        reads.add(tensors)
        reads.report()


def forget(tensor: Any) -> None:
    if _marks(tensor):
        _unwritten.forget(storage_of(tensor))


def verify(tensors: Iterable[Any]) -> None:
    """After code that may have written them unseen."""
    for tensor in tensors if _unwritten.live else ():
        if marks := _marks(tensor):
            _unwritten.verify(storage_of(tensor), marks)


def _set_written(tensors: Iterable[Any]) -> None:
    for tensor in tensors:
        if marks := _marks(tensor):
            _flags(tensor, marks).fill_(-1)
            _unwritten.forget_if_written(storage_of(tensor), marks)


def _are_unknown(tensors: Iterable[Any]) -> bool:
    """Whether any has an integer that a launch under --addresses-only could not compute."""
    return any((marks := _marks(x)) and marks.fill is None and _has_unwritten(x) for x in tensors)


def _set_unknown(tensors: Iterable[Any]) -> None:
    for tensor in tensors:
        if tensor.numel() and not (
            tensor.is_floating_point() or tensor.is_complex() or tensor.is_meta
        ):
            marks = _marks(tensor) or _unwritten.start_written(
                storage_of(tensor), is_for_unknowns=True
            )
            _flags(tensor, marks).zero_()
            marks.note_new_zeros()


def _flags_as(value: Any, dtype: Any) -> Any:
    """An operand of an op that moves marks."""
    if not isinstance(value, Tensor):
        return -1
    if not (marks := _marks(value)):
        return torch.full((), -1, dtype=dtype).expand(value.shape)
    flags = _flags(value, marks)
    return flags if flags.dtype == dtype else -(flags != 0).to(dtype)


def _moved_flags(name: str, named: dict[str, Any], dtype: Any) -> Any:
    """What the op gives for its operands' flags. One that works in place changes the marks."""
    if name.removesuffix("_") in _COPYING:
        return _flags_as(named.get("src", named["self"]), dtype)
    operands = {
        key: tree_map(functools.partial(_flags_as, dtype=dtype) if key in _DATA else _on_cpu, value)
        for key, value in named.items()
        if key != "out"
    }
    if name.removesuffix("_") not in _ZEROING:
        return _call_by_name(name, operands)
    operands.pop("value", None)
    return ~_call_by_name(name.removesuffix("_"), {**operands, "self": ~operands["self"]})


def _on_cpu(value: Any) -> Any:
    return value.cpu() if isinstance(value, Tensor) else value


def _call_by_name(name: str, operands: dict[str, Any]) -> Any:
    return getattr(torch.ops.aten, name)(**operands)


def _move(name: str, named: dict[str, Any], sources: list[Any], result: Any) -> None:
    """`sources` are the operands that had unwritten elements."""
    storage, dtype = storage_of(result), _INTEGERS.get(result.element_size())
    is_fit = dtype and storage is not None and result.numel() and not result.is_meta
    marks = _marks(result)
    if not is_fit or not (marks or sources):
        return
    blame = next(filter(None, map(_blame, sources)), None)
    if not marks and _are_unknown(sources) and result.is_floating_point():
        return
    marks = marks or _unwritten.start_written(storage, is_for_unknowns=_are_unknown(sources))
    flags, moved = _flags(result, marks), _moved_flags(name, named, dtype)
    if moved.data_ptr() != flags.data_ptr():
        flags.copy_(moved)
    if sources:
        marks.inherited = marks.inherited or blame
        marks.note_new_zeros()
        if (
            name.removesuffix("_") in _COPYING and marks.fill is not None
        ):  # it may have converted the fill
            fill = int.from_bytes([marks.fill] * result.element_size(), "little", signed=True)
            layout = result.storage_offset(), result.shape, result.stride()
            bits = torch.empty(0, dtype=dtype, device=result.device).set_(storage, *layout)
            bits.masked_fill_(flags.to(result.device) == 0, fill)
    _unwritten.forget_if_written(storage, marks)


class _Follower(TorchDispatchMode):
    def __init__(self, reads: _Reads) -> None:
        super().__init__()
        self._reads = reads

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # or torch would import it, which takes seconds

    def __torch_dispatch__(self, op: Any, _types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        tensors = list(tensors_in([*args, *kwargs.values()]))
        if not any(map(_marks, tensors)):
            return op(*args, **kwargs)
        if op.namespace != "aten":
            result = op(*args, **kwargs)
            verify(tensors)
            return result
        with self:  # under inference_mode, composite ops come here whole
            if (result := op.decompose(*args, **kwargs)) is not NotImplemented:
                return result
        name = op.overloadpacket.__name__
        if op.is_view or torch.Tag.inplace_view in op.tags or _needs_only_layout(name):
            return op(*args, **kwargs)
        schema = op._schema.arguments
        named = dict(zip((parameter.name for parameter in schema), args, strict=False)) | kwargs
        kind, adds = name.removesuffix("_"), named.get("accumulate") or "reduce" in named
        if not adds and (kind in _COPYING or kind in _MOVING or kind in _ZEROING):
            indices = list(tensors_in([named[key] for key in named.keys() - {"out", *_DATA}]))
            self._reads.add(indices)
            data = [named[key] for key in _DATA & named.keys()]
            with Unobserved():
                if name.endswith("_") and kind not in _ZEROING:  # its own elements stay in place
                    data = [value for value in data if value is not named["self"]]
                sources = list(filter(_has_unwritten, tensors_in(data)))
            result = op(*args, **kwargs)
            if kind in _COPYING and result.is_cpu:
                self._reads.add(source for source in sources if source.is_cuda)
            with Unobserved():
                _move(name, named, sources, result)
                _set_unknown([result] if _are_unknown(indices) else [])
            return result
        written = [p for p in schema if p.alias_info and p.alias_info.is_write and p.name in named]
        unread = {parameter.name for parameter in written if parameter.kwarg_only}
        if kind in _OVERWRITING or _is_zero(named.get("beta")):
            unread.add("self")
        inputs = list(tensors_in([named[key] for key in named.keys() - unread]))
        self._reads.add(inputs)
        result = op(*args, **kwargs)
        with Unobserved():
            outputs = list(tensors_in([result, *(named[parameter.name] for parameter in written)]))
            (_set_unknown if _are_unknown(inputs) else _set_written)(outputs)
        return result


def _needs_only_layout(name: str) -> bool:
    return name in _LAYOUT_ONLY or name.endswith("_like") or name.startswith(("new_", "sym_"))


def _is_zero(number: Any) -> bool:
    return isinstance(number, int | float) and number == 0


def _allocate(call: Callable[[], Any]) -> Any:
    result, session = call(), _session()
    if session.looks_for("uninitialised") and session.option("addresses-only") is None:
        storage = storage_of(result) if type(result) is Tensor else None
        if storage is not None and storage.nbytes() and storage.device.type in ("cpu", "cuda"):
            _unwritten.start(storage)
    return result


def follow(function: Function, call: Callable[[], Any], args: Any, kwargs: dict[str, Any]) -> Any:
    """Makes a call that a function mode has seen."""
    __tracebackhide__ = True
    name = getattr(function, "__name__", "").partition(".")[0]
    is_new = name == "resize_" and args[0].untyped_storage().nbytes() == 0
    if is_new or (name in _ALLOCATORS and "out" not in kwargs and not is_custom_op(function)):
        return _allocate(call)
    if not _unwritten.live or name in _LEFT_ALONE:
        return call()
    marked = list(filter(_marks, tensors_in([*args, *kwargs.values()])))
    if not marked:
        return call()
    reads = _Reads(f"`{name.strip('_')}`")
    if name in _READERS or name in _EXPORTERS or is_custom_op(function):
        reads.add(marked if name in _READERS else ())
        result = call()
        for tensor in marked if name in _EXPORTERS else ():
            forget(tensor)
        verify(marked if is_custom_op(function) else ())
    else:
        with _Follower(reads):
            result = call()
    reads.report()
    return result


class Following(TorchFunctionMode):
    """For a machine with a GPU. Without one, the stand-in device calls `follow`."""

    def __torch_function__(
        self, function: Function, _types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        __tracebackhide__ = True
        kwargs = kwargs or {}
        if torch.compiler.is_dynamo_compiling() or function in QUERIES:
            return function(*args, **kwargs)
        return follow(function, functools.partial(function, *args, **kwargs), args, kwargs)


def install(session: Callable[[], Session]) -> None:
    global _session
    _session = session
