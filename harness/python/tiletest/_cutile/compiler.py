"""Compiles a launch. Every use of cuda-tile's private names is here or in markers.py."""

import functools
import importlib
import inspect
import io
import sys
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NoReturn

from tiletest._arrays import View
from tiletest._binding import Null, Parameter, Pointer
from tiletest._cutile import arguments, driver, markers
from tiletest._frontend import Capability, Compiled, Target
from tiletest._library import Module
from tiletest._markers import Markers
from tiletest._recent import Recent
from tiletest._report import Error, UnsupportedVersionError
from tiletest._versions import CUTILE

_NEWEST_BYTECODE = (13, 4)  # that libtiletest reads
NOMINAL_MICROSECONDS = 1.0
_DRIVER_MODULE = "cuda.tile._load_libcuda"


def _unsupported(what: str) -> UnsupportedVersionError:
    version = getattr(sys.modules.get("cuda.tile"), "__version__", "of an unknown version")
    return UnsupportedVersionError(
        f"tiletest cannot drive cuda-tile {version}: {what}. "
        f"It is tested with cuda-tile {CUTILE.tested}; install one of those, or a newer tiletest."
    )


def _lookup(module: str, name: str) -> Any:
    try:
        importlib.import_module("cuda.tile")
    except ModuleNotFoundError as error:
        raise Error(f"{error}; run `pip install cuda-tile`") from None
    try:
        return getattr(importlib.import_module(f"cuda.tile.{module}"), name)
    except (ImportError, AttributeError):
        raise _unsupported(f"it has no cuda.tile.{module}.{name}") from None


def provide_driver(capability: Callable[[], Capability]) -> None:
    """Lets cuda-tile work without a driver. With one, this changes nothing."""
    sys.modules.setdefault(_DRIVER_MODULE, driver.Loader(capability))  # type: ignore[arg-type]


@functools.cache
def real_launch() -> Any:
    """cuda-tile's own, even after `redirect`."""
    return _lookup("_cext", "launch")


def redirect(launch: Callable[..., None], search_in: Callable[[Any], object]) -> Callable[[], None]:
    """Replaces the functions that start kernels, wherever they have been imported. Returns what
    puts them back. `search_in` takes the autotuner's package."""
    native = sys.modules["cuda.tile._cext"]
    functools.update_wrapper(launch, real_launch())
    describe = getattr(native, "get_parameter_constraints_from_pyargs", None)

    def benchmark(stream: Any, grid: Any, kernel: Any, args: Any, *_: Any) -> float:
        launch(stream, grid, kernel, args)
        return NOMINAL_MICROSECONDS

    replacements: dict[str, Any] = {
        # Behind KernelSignature.from_kernel_args, which insists on arrays that are on a GPU.
        "get_parameter_constraints_from_pyargs": describe
        and (lambda kernel, args, *rest: describe(kernel, arguments.disguise(args), *rest)),
        "launch": launch,
        "_benchmark": benchmark,
    }
    pairs = [(getattr(native, n), new) for n, new in replacements.items() if hasattr(native, n)]
    tune = importlib.import_module("cuda.tile.tune")
    pairs.append((tune.exhaustive_search, search_in(tune)))
    _replace_everywhere(pairs)
    return lambda: _replace_everywhere([(new, old) for old, new in pairs])


def _replace_everywhere(pairs: list[tuple[Any, Any]]) -> None:
    old = {id(before): after for before, after in pairs}
    for module in list(sys.modules.values()):
        if inspect.ismodule(module) and module.__dict__:
            for name, value in list(module.__dict__.items()):
                if id(value) in old:
                    module.__dict__[name] = old[id(value)]


class _Chosen(Exception):
    """Carries a signature, and the device's capability if it was given, out of the launcher."""


@functools.cache
def _probe_class() -> Any:
    kernel = _lookup("_execution", "kernel")
    if not hasattr(kernel, "_compile"):
        raise _unsupported("its kernels have no _compile")

    def stop(_self: Any, signature: Any, *rest: Any) -> NoReturn:
        raise _Chosen(signature, *rest[1:2])

    return type("kernel", (kernel,), {"_compile": stop})


@dataclass(eq=False)
class _KernelState:
    """What we keep on a kernel."""

    function: Any
    probe: Any
    names: list[str]
    # Signatures have no hash. Each module comes with whether it has a breakpoint.
    modules: list[tuple[object, tuple[Module, bool]]] = field(default_factory=list)
    lock: threading.Lock = field(default_factory=threading.Lock)


def _state_of(kernel: Any) -> _KernelState:
    if not isinstance(kernel, _lookup("_execution", "kernel")):
        raise TypeError(
            f"launch() expects a tile kernel as the third argument, got {type(kernel).__name__}"
        )
    if "_tiletest" not in vars(kernel):
        function = getattr(kernel, "_pyfunc", None)
        if function is None:
            raise _unsupported("its kernels have no _pyfunc")
        names = list(inspect.signature(function).parameters)
        vars(kernel).setdefault(
            "_tiletest", _KernelState(function, _probe_class()(function), names)
        )
    state: _KernelState = kernel._tiletest
    return state


def _bytecode_version() -> str:
    """The version that a real launch would use, unless that is too new for us."""
    known = [(v.major(), v.minor()) for v in _lookup("_compile", "_SUPPORTED_VERSIONS")]
    newest = min(max(known), _NEWEST_BYTECODE)
    if _has_tileiras():
        folder = _lookup("_cext", "default_tile_context").config.temp_dir
        best = _lookup("_compile", "_get_max_supported_bytecode_version")(folder)
        newest = min(newest, (best.major(), best.minor()))
    return "{}.{}".format(*newest)


@functools.cache
def _has_tileiras() -> bool:
    try:
        _lookup("_compile", "_find_compiler_bin")()
    except FileNotFoundError:
        return False
    return True


def _choose_signature(probe: Any, stream: Any, grid: Any, args: Any, keywords: Any) -> Any:
    if gpu := driver.real_gpu():
        gpu.ensure_context()
    try:
        real_launch()(stream, grid, probe, args, **keywords)
    except _Chosen as chosen:
        return chosen.args
    except OSError as error:
        raise _unsupported(f"it loads the driver in a new way ({error})") from None
    raise _unsupported("it launched a kernel without calling _compile")


def in_order(kernel: Any, args: Mapping[str, Any]) -> tuple[Any, ...]:
    return inspect.signature(_state_of(kernel).function).bind(**args).args


@dataclass(frozen=True)
class _Pattern:
    """A compiled launch without its arrays."""

    compiled: Compiled
    pointers: list[tuple[int, str, int | None]]  # the index, name and position of each

    @staticmethod
    def of(compiled: Compiled) -> "_Pattern":
        parameters = list(enumerate(compiled.parameters))
        rest: list[Parameter] = [Null("") if isinstance(p, Pointer) else p for _, p in parameters]
        pointers = [
            (index, p.name, p.position) for index, p in parameters if isinstance(p, Pointer)
        ]
        return _Pattern(replace(compiled, parameters=rest), pointers)

    def on(self, views: list[View], stream: int | None) -> Compiled:
        old = self.compiled
        parameters = old.parameters.copy()
        for (index, name, position), view in zip(self.pointers, views, strict=True):
            parameters[index] = Pointer(name, view, position=position, is_confined=True)
        return Compiled(
            old.name,
            old.source,
            old.module,
            old.grid,
            parameters,
            old.with_markers,
            old.has_breakpoint,
            profile=old.profile,
            stream=stream,
        )


_patterns: Recent[object, _Pattern] = Recent(1024)


def handle_of(stream: Any) -> int | None:
    handle = getattr(stream, "cuda_stream", stream)
    return handle if isinstance(handle, int) else None


def compile_launch(
    target: Target, stream: Any, grid: Any, kernel: Any, args: Any, /, **keywords: Any
) -> Compiled:
    """Raises what `ct.launch` would for a bad launch."""
    views: list[View] = []
    state, named = getattr(kernel, "_tiletest", None), target.named_capability
    is_plain = type(args) is tuple and type(grid) is tuple and not keywords
    forms = arguments.forms_of((grid, args), views) if is_plain else None
    if state and (pattern := _patterns.get((state, named, type(stream), forms))):
        return pattern.on(views, handle_of(stream))
    compiled = _compile_launch(named, stream, grid, kernel, args, keywords)
    compiled.stream = handle_of(stream)
    if forms is not None and not compiled.real_launch:
        _patterns.add((_state_of(kernel), named, type(stream), forms), _Pattern.of(compiled))
    return compiled


def _compile_launch(
    named: Capability | None, stream: Any, grid: Any, kernel: Any, args: Any, keywords: Any
) -> Compiled:
    stream = 0 if stream is None else stream
    launch = functools.partial(real_launch(), stream, grid, kernel, args, **keywords)
    export = _lookup("compilation", "export_kernel")
    state, args = _state_of(kernel), arguments.disguise(args)
    signature, *device = _choose_signature(state.probe, stream, grid, args, keywords)
    capability = named or (device[0] if device else _lookup("_cext", "get_compute_capability")())
    name, code = state.function.__name__, state.function.__code__
    key = signature, capability

    def build() -> Module:
        bytecode = io.BytesIO()
        export(
            kernel,
            [signature],
            bytecode,
            gpu_code="sm_{}{}".format(*capability),
            output_format="tileir_bytecode",
            bytecode_version=_bytecode_version(),
        )
        return Module(name, bytecode.getvalue())

    def with_markers(record: Markers) -> Module:
        try:
            with markers.marking(record):
                return build()
        except (ImportError, AttributeError, _lookup("_exception", "TileInternalError")) as error:
            raise _unsupported(f"it cannot be debugged, which needs 1.9 ({error})") from error

    with state.lock:
        built = next((built for known, built in reversed(state.modules) if known == key), None)
        if built is None:
            with markers.allowing_breakpoints():
                built = build(), markers.met_breakpoint.get()
            state.modules.append((key, built))
    module, has_breakpoint = built
    parameters = list(arguments.flatten(state.names, signature.parameters, args))
    source = f"{code.co_filename}:{code.co_firstlineno}"
    on_gpu = launch if driver.real_gpu() else None
    return Compiled(
        name, source, module, grid, parameters, with_markers, has_breakpoint, on_gpu, profile="cuda"
    )
