"""Cuts Triton's compiler short after TTIR, and turns a launch of its kernel into one of ours."""

import functools
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import triton
from triton.backends.nvidia.compiler import CUDABackend

from tiletest._frontend import Compiled
from tiletest._library import Module
from tiletest._markers import Markers
from tiletest._report import InputError
from tiletest._triton import addresses, arguments, markers

_SHARED_MEMORY = 1024  # nominal; programs divide by it
_MOST_BLOCKS = 2**31 - 1
_FIRST_WITH_TMA = 90  # before it, Triton lowers descriptors to pointers
_OPTIONS = (
    "num_warps num_ctas num_stages maxnreg enable_fp_fusion enable_reflect_ftz "
    "launch_cooperative_grid"
)


class TtirBackend(CUDABackend):
    """A kernel that starts after TTIR, as Gluon's do, is compiled in full. It cannot be run."""

    starts_later = False

    def hash(self) -> str:
        """Keeps what we leave in Triton's cache apart from real kernels."""
        return f"tiletest-ttir-{self.target.arch}"

    def add_stages(self, stages: dict[str, Any], options: Any, language: Any) -> None:
        super().add_stages(stages, options, language)
        if self.starts_later or "ttir" not in stages:
            return
        for name in stages.keys() - {"ttir"}:
            del stages[name]
        stages[self.binary_ext] = _no_binary


def _no_binary(module: Any, metadata: dict[str, Any]) -> bytes:
    metadata.update(
        name=module.get_entry_func_name(),
        shared=_SHARED_MEMORY,
        global_scratch_size=0,
        profile_scratch_size=0,
        ttir_only=True,
        has_breakpoint=markers.met_breakpoint.get(),
    )
    markers.met_breakpoint.set(False)
    return b""


def has_binary(kernel: Any) -> bool:
    return not hasattr(kernel.metadata, "ttir_only")


def options_of(kernel: Any) -> dict[str, Any]:
    """Those that compile it again. They have been through JSON, which has no tuples."""

    def frozen(value: Any) -> Any:
        return tuple(map(frozen, value)) if isinstance(value, list) else value

    return {name: frozen(value) for name, value in kernel.metadata._asdict().items()}


def _launch_line(kernel: Any, settings: Sequence[str]) -> str:
    """What decides a launch's results but is not in its TTIR."""
    metadata = kernel.metadata
    options = ((name, getattr(metadata, name, None)) for name in _OPTIONS.split())
    words = [f"{name}={int(value)}" for name, value in options if value is not None]
    words += [f"sm={_sm(kernel)}", f"version={triton.__version__}", *settings]
    return f"// launch: {' '.join(words)}\n"


def _sm(kernel: Any) -> int:
    return int(kernel.metadata.arch.removeprefix("sm"))


def _load(kernel: Any, settings: Sequence[str], ttir: str) -> Module:
    return Module(kernel.name, (_launch_line(kernel, settings) + ttir).encode())


class Prepared:
    """What every launch of one of Triton's CompiledKernels has in common."""

    def __init__(self, kernel: Any) -> None:
        if "ttir" not in kernel.asm:
            raise InputError(
                f"tiletest runs TTIR, and `{kernel.name}` has none: it is written in Gluon or in a "
                "later IR, or TRITON_STORE_BINARY_ONLY is set"
            )
        self._ttir = kernel.asm["ttir"]
        code = kernel.src.fn.fn.__code__ if hasattr(kernel.src, "fn") else None
        self._source = f"{code.co_filename}:{code.co_firstlineno}" if code else kernel.src.path
        self._signature = [
            (name if isinstance(name, str) else f"arg{name}", position, kind)
            for position, (name, kind) in enumerate(kernel.src.signature.items())
        ]
        self._lowers_descriptors = _sm(kernel) < _FIRST_WITH_TMA
        self._makes_pointers = "tt.int_to_ptr" in self._ttir
        self._has_breakpoint = getattr(kernel.metadata, "has_breakpoint", False)
        self._has_binary = has_binary(kernel)
        self._modules: dict[tuple[str, ...], Module] = {}  # by the descriptors' settings
        # A descriptor that a kernel makes lives in memory from `triton.set_allocator`.
        self.needs_allocator = "tt.make_tensor_descriptor" in self._ttir

    def _with_markers(self, kernel: Any, settings: tuple[str, ...], record: Markers) -> Module:
        if not hasattr(kernel.src, "fn"):
            return self._modules[settings]  # it has no Python
        backend = TtirBackend(kernel.metadata.target)
        options = backend.parse_options(options_of(kernel))
        return _load(kernel, settings, markers.ttir_with_markers(kernel, backend, options, record))

    def compile(
        self,
        kernel: Any,
        grid: tuple[int, ...],
        stream: int | None,
        args: Sequence[Any],
        real_launch: Callable[[], object],
    ) -> Compiled:
        """`args` has the kernel's constants too."""
        name, count = kernel.name, len(self._signature)
        if min(grid) < 0 or max(grid) > _MOST_BLOCKS:
            raise InputError(f"the grid is {grid}, but an axis has from 0 to {_MOST_BLOCKS} blocks")
        if len(args) != count:
            raise TypeError(f"`{name}` takes {count} arguments, not {len(args)}")
        flat = arguments.Flattened(self._lowers_descriptors)
        for (parameter, position, kind), value in zip(self._signature, args, strict=True):
            flat.add(parameter, position, kind, value)
        settings = tuple(flat.settings)
        if settings not in self._modules:
            self._modules[settings] = _load(kernel, settings, self._ttir)
        return Compiled(
            name,
            self._source,
            self._modules[settings],
            grid,
            addresses.follow(flat.parameters) if self._makes_pointers else flat.parameters,
            functools.partial(self._with_markers, kernel, settings),
            self._has_breakpoint,
            real_launch if self._has_binary else None,
            stream=stream,
        )


_prepared: weakref.WeakKeyDictionary[Any, Prepared] = weakref.WeakKeyDictionary()


def prepare(kernel: Any) -> Prepared:
    return _prepared.get(kernel) or _prepared.setdefault(kernel, Prepared(kernel))
