"""Takes the marks of unwritten memory through torch's ops, and warns when one reads such memory.

A function mode sees every call, and passes those on marked tensors to a dispatch mode. There they
are ATen ops, whose schemas say what they write.
"""

import functools
from collections.abc import Callable, Container, Iterable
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
# They only make views. The dispatch mode would find that out too, at many times their cost.
_VIEWS = _names(
    "view narrow select transpose t permute squeeze unsqueeze expand detach split chunk"
)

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
# What these make of an unwritten element is no better, unless it is an integer times 0.
_ADDING = _names("add sub rsub neg")
_SCALING = _names("mul div addcmul addcdiv")
# The same, for the elements of `self` alone.
_ACCUMULATING = _names("index_add scatter_add addmm addmv addr addbmm baddbmm")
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


def _blames(tensor: Any) -> list[Blame]:
    """For the first unwritten element."""
    marks = _marks(tensor)
    if not marks or not (marks.uses or marks.inherited) or not _has_unwritten(tensor):
        return []
    position, element = int((_flags(tensor, marks) == 0).char().argmax()), tensor.storage_offset()
    for size, stride in reversed([*zip(tensor.shape, tensor.stride(), strict=True)]):
        position, index = divmod(position, size)
        element += index * stride
    return marks.blames(element * tensor.element_size())


class _Reads:
    """Those of one call from the program. They are reported once it is safe to raise."""

    def __init__(self, reader: str) -> None:
        self._reader = reader
        self._found: list[tuple[int, Blame]] = []

    def add(self, tensors: Iterable[Any]) -> None:
        with Unobserved():
            for tensor in tensors:
                marks = _marks(tensor)
                if marks and caller() not in marks.reported and (blames := _blames(tensor)):
                    marks.reported.add(caller())
                    count = int((_flags(tensor, marks) == 0).sum())
                    self._found += [(count, blame) for blame in blames]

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


def _inherit(
    result: Any, sources: list[Any], flags_as: Callable[[Any], Any], refills: bool
) -> None:
    """Marks a result. `sources` are the operands that had unwritten elements, and `flags_as` gives
    its flags in an integer type. `refills` is for an op that may have changed the fill."""
    storage, dtype = storage_of(result), _INTEGERS.get(result.element_size())
    is_fit = dtype and storage is not None and result.numel() and not result.is_meta
    marks = _marks(result)
    if not is_fit or not (marks or sources):
        return
    if not marks and _are_unknown(sources) and result.is_floating_point():
        return
    blames = [blame for source in sources for blame in _blames(source)]
    marks = marks or _unwritten.start_written(storage, is_for_unknowns=_are_unknown(sources))
    flags, moved = _flags(result, marks), flags_as(dtype)
    if moved.data_ptr() != flags.data_ptr():
        flags.copy_(moved)
    marks.inherited |= {(blame.use.kernel, blame.use.name): blame for blame in blames}
    if sources:
        marks.note_new_zeros()
    if sources and refills and marks.fill is not None:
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
        names = (parameter.name for parameter in op._schema.arguments)
        named = dict(zip(names, args, strict=False)) | kwargs
        kind, call = name.removesuffix("_"), functools.partial(op, *args, **kwargs)
        if named.get("accumulate") or (kind in _ACCUMULATING and not _is_zero(named.get("beta"))):
            return self._accumulate(call, named)
        if "reduce" not in named and (kind in _COPYING or kind in _MOVING or kind in _ZEROING):
            return self._move(call, name, named)
        return self._compute(call, op, named)

    def _move(self, call: Callable[[], Any], name: str, named: dict[str, Any]) -> Any:
        kind = name.removesuffix("_")
        indices = _operands(named, named.keys() - {"out", *_DATA})
        self._reads.add(indices)
        keeps_own = name.endswith("_") and kind not in _ZEROING
        with Unobserved():
            data = _operands(named, _DATA - {"self"} if keeps_own else _DATA)
            sources = list(filter(_has_unwritten, data))
        result = call()
        if kind in _COPYING and result.is_cpu:
            self._reads.add(source for source in sources if source.is_cuda)
        with Unobserved():
            flags_as = functools.partial(_moved_flags, name, named)
            _inherit(result, sources, flags_as, refills=kind in _COPYING)
            _set_unknown([result] if _are_unknown(indices) else [])
        return result

    def _accumulate(self, call: Callable[[], Any], named: dict[str, Any]) -> Any:
        others, total = _operands(named, named.keys() - {"out", "self"}), named["self"]
        self._reads.add(others)
        with Unobserved():
            sources = [total] if _has_unwritten(total) else []
            flags = _flags_as(total, torch.int8).clone()
        result = call()
        with Unobserved():
            _inherit(result, sources, lambda dtype: -(flags != 0).to(dtype), refills=True)
            _set_unknown([result] if _are_unknown(others) else [])
        return result

    def _compute(self, call: Callable[[], Any], op: Any, named: dict[str, Any]) -> Any:
        kind, schema = op.overloadpacket.__name__.removesuffix("_"), op._schema.arguments
        written = [p for p in schema if p.alias_info and p.alias_info.is_write]
        unread = {parameter.name for parameter in written if parameter.kwarg_only}
        if kind in _OVERWRITING or _is_zero(named.get("beta")):
            unread.add("self")
        inputs = _operands(named, named.keys() - unread)
        self._reads.add(inputs)
        with Unobserved():
            is_unknown, sources = _are_unknown(inputs), []
            if kind in _ADDING or (kind in _SCALING and inputs[0].is_floating_point()):
                # A read that has a launch to blame has been reported, and once is enough.
                sources = [x for x in inputs if _has_unwritten(x) and not _blames(x)]
            are_written = [_flags_as(source, torch.int8) != 0 for source in sources]
        result = call()
        with Unobserved():
            outputs = [*tensors_in(result), *_operands(named, {p.name for p in written})]
            if is_unknown:
                _set_unknown(outputs)
            elif sources:
                is_written = functools.reduce(torch.logical_and, are_written)
                _inherit(result, sources, lambda dtype: -is_written.to(dtype), refills=True)
            else:
                _set_written(outputs)
        return result


def _operands(named: dict[str, Any], names: Container[str]) -> list[Any]:
    return list(tensors_in([value for name, value in named.items() if name in names]))


def _needs_only_layout(name: str) -> bool:
    return name in _LAYOUT_ONLY or name.endswith("_like") or name.startswith(("new_", "sym_"))


def _is_zero(number: Any) -> bool:
    return isinstance(number, int | float) and number == 0


def _is_followed(tensor: Any) -> bool:
    session = _session()
    if not session.looks_for("uninitialised") or session.option("addresses-only") is not None:
        return False
    storage = storage_of(tensor) if type(tensor) is Tensor else None
    return storage is not None and storage.nbytes() > 0 and storage.device.type in ("cpu", "cuda")


def _allocates(function: Function, name: str, args: Any, kwargs: dict[str, Any]) -> bool:
    if name == "new":  # with sizes, and not with data
        return all(isinstance(size, int | torch.Size) for size in args[1:])
    return name in _ALLOCATORS and "out" not in kwargs and not is_custom_op(function)


def _makes_view(function: Function, name: str, args: Any) -> bool:
    if name == "__getitem__":
        indices = args[1] if type(args[1]) is tuple else args[1:]
        return all(
            index is None or index is ... or type(index) in (int, slice) for index in indices
        )
    return name in _VIEWS and not is_custom_op(function)


def _resize(call: Callable[[], Any], tensor: Any) -> Any:
    storage = tensor.untyped_storage()
    size, marks = storage.nbytes(), _marks(tensor)
    if marks:
        _unwritten.verify(storage, marks)
    result = call()
    if storage.nbytes() > size and _is_followed(tensor):
        _unwritten.grow(storage, marks.bytes[:size] if marks else b"\xff" * size)
    return result


def follow(function: Function, call: Callable[[], Any], args: Any, kwargs: dict[str, Any]) -> Any:
    """Makes a call that a function mode has seen."""
    __tracebackhide__ = True
    name = getattr(function, "__name__", "").partition(".")[0]
    if _allocates(function, name, args, kwargs):
        if _is_followed(result := call()):
            _unwritten.start(storage_of(result))
        return result
    if function is Tensor.resize_:
        return _resize(call, args[0])
    if not _unwritten.live or name in _LEFT_ALONE or _makes_view(function, name, args):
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


@functools.cache
def _start_following() -> None:
    Following().__enter__()  # type: ignore[no-untyped-call, unused-ignore]


def follow_if_wanted() -> None:
    """On a machine with a GPU, torch is left alone until the options ask for this."""
    if _session().looks_for("uninitialised"):
        _start_following()
