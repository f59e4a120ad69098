"""Our changes to Enceladus's runtime. Each leaves Enceladus as it was while there is no runner."""

import contextlib
import copy
import functools
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import enceladus
import numpy
from enceladus import testing
from enceladus.compiler.errors import Loc
from enceladus.runtime import autotuner, compile, interop
from enceladus.runtime.launcher import CompiledKernel

from tiletest._enceladus import markers, unwritten
from tiletest._enceladus.kernel import Kernel, host_array
from tiletest._frontend import Runner
from tiletest._launcher import Launcher
from tiletest._library import Session
from tiletest._report import Error, FindingError, InputError, Report
from tiletest._routing import Routing, setting
from tiletest._tuning import Search

_NOMINAL_MILLISECONDS = 1.0

_routing = Routing()
launching_on, redirect = _routing.launching_on, _routing.redirect
_is_timing = ContextVar("is_timing", default=False)  # candidates that have already been run
_is_writing = ContextVar("is_writing", default=False)


class FailedAssert(FindingError, enceladus.DeviceAssertionError):
    """Programs catch what Enceladus would have raised."""

    def __init__(self, message: str, report: Report) -> None:
        BaseException.__init__(self, message)
        self.report, self.finding = report, report.findings[-1]
        self.message, self.program_id = self.finding.message, self.finding.block
        self.loc = Loc(self.finding.file, self.finding.line, 1)

    def __str__(self) -> str:
        return BaseException.__str__(self)


def _submit(runner: Runner, real: Any, grid: tuple[int, ...], values: Sequence[Any]) -> None:
    __tracebackhide__ = True
    kernel = vars(real).get("_tiletest")
    if kernel is None:
        raise InputError(f"`{real.name}` was compiled before tiletest was enabled")
    if 0 in grid or _is_timing.get():
        return
    try:
        runner.submit(functools.partial(kernel.compile, real, tuple(grid), values))
    except FindingError as error:
        if error.report is None or error.report.findings[-1].kind != "assert":
            raise
        raise FailedAssert(str(error), error.report).with_traceback(error.__traceback__) from None


def _hook_compiler() -> None:
    compile_specialization, look_up = compile.compile_specialization, enceladus.JITFunction._lookup

    def compile_keeping_ir(function: Any, specialisation: Any, *args: Any, **keywords: Any) -> Any:
        real = compile_specialization(function, specialisation, *args, **keywords)
        if _routing.runner:
            real._tiletest = Kernel(function, specialisation, real)
        return real

    def look_up_ours(*args: Any) -> Any:
        """A kernel that was compiled for a real launch has lost its IR."""
        *found, real = look_up(*args)
        return *found, None if _routing.runner and not hasattr(real, "_tiletest") else real

    compile.compile_specialization = compile_keeping_ir
    enceladus.JITFunction._lookup = look_up_ours


def _hook_launches() -> None:
    launch, timed_launch, bench = (
        CompiledKernel.launch,
        CompiledKernel.timed_launch,
        testing.do_bench,
    )

    def launch_on_runner(real: Any, grid: tuple[int, ...], values: Sequence[Any]) -> None:
        __tracebackhide__ = True
        if runner := _routing.runner:
            _submit(runner, real, grid, values)
        else:
            launch(real, grid, values)

    def launch_untimed(real: Any, grid: tuple[int, ...], values: Sequence[Any]) -> Any:
        __tracebackhide__ = True
        if not _routing.runner:
            return timed_launch(real, grid, values)
        real.launch(grid, values)
        return _NOMINAL_MILLISECONDS / 1000

    @functools.wraps(bench)
    def run_once(
        fn: Callable[[], object], warmup_ms: float = 50, rep: int = 20, return_mode: str = "median"
    ) -> Any:
        __tracebackhide__ = True
        if not _routing.runner:
            return bench(fn, warmup_ms, rep, return_mode)
        fn()
        return [_NOMINAL_MILLISECONDS] * rep if return_mode == "all" else _NOMINAL_MILLISECONDS

    CompiledKernel.launch, CompiledKernel.timed_launch = launch_on_runner, launch_untimed
    testing.do_bench = run_once


def _session_for_unwritten() -> Session | None:
    launcher = _routing.runner and _routing.runner.target
    if isinstance(launcher, Launcher) and launcher.session.looks_for("uninitialised"):
        return launcher.session
    return None


def _hook_host_reads() -> None:
    """Every way to a tensor's elements leads through `numpy`, and so does `copy_`, which writes."""
    to_numpy, copy_from = enceladus.Tensor.numpy, enceladus.Tensor.copy_

    @functools.wraps(to_numpy)
    def read(tensor: Any) -> Any:
        __tracebackhide__ = True
        is_programs = not (_is_writing.get() or _is_timing.get() or _routing.is_for_one_call)
        if is_programs and (session := _session_for_unwritten()):
            unwritten.check_read(session, tensor)
        return to_numpy(tensor)

    @functools.wraps(copy_from)
    def write(tensor: Any, src: Any) -> Any:
        values = numpy.asarray(src, tensor.np_dtype)
        with setting(_is_writing, True):
            return copy_from(tensor, values)

    enceladus.Tensor.numpy, enceladus.Tensor.copy_ = read, write


def _hook_slices() -> None:
    subscript = enceladus.Tensor.__getitem__

    @functools.wraps(subscript)
    def slice_sharing_marks(tensor: Any, key: Any) -> Any:
        part = subscript(tensor, key)
        unwritten.share(tensor, part)
        return part

    enceladus.Tensor.__getitem__ = slice_sharing_marks


def _hook_allocator(name: str) -> None:
    allocate = getattr(enceladus, name)

    @functools.wraps(allocate)
    def allocate_unwritten(*args: Any, **keywords: Any) -> Any:
        array = allocate(*args, **keywords)
        if _session_for_unwritten():
            unwritten.start(array)
        return array

    setattr(enceladus, name, allocate_unwritten)


def _try_candidates(runner: Runner, tuner: Any, launch: Any, named: dict[str, Any]) -> None:
    """Runs each on the program's own arrays, and puts back what they held."""
    __tracebackhide__ = True
    arrays = {name: host_array(x) for name, x in named.items() if interop.is_array_like(x)}
    saved = [(array, array.copy()) for array in arrays.values() if array.flags.writeable]
    search = Search(runner)
    for config in tuner._candidates(named):
        try:
            with search.candidate(config), launching_on(search):
                for name in arrays.keys() & tuner.reset_to_zero:
                    arrays[name][...] = 0
                if config.pre_hook:
                    config.pre_hook(named)
                launch(**config.kwargs, **config.launch_options())
        except (Error, Warning):
            raise
        except Exception:  # the autotuner meets it again, and skips the candidate
            continue
        finally:
            for array, contents in saved:
                array[...] = contents
            search.rewind_marks()


def _hook_autotuner() -> None:
    """It would swallow a candidate's finding, or skip them all for a choice that it has saved. So
    we run each first. Its own search then finds equal times, and that choice is kept apart."""
    tuners = autotuner.Autotuner
    run, tune, path_of = tuners.run, tuners._tune, tuners._path

    def run_after_candidates(tuner: Any, *args: Any, grid: Any, **keywords: Any) -> None:
        __tracebackhide__ = True
        if runner := _routing.runner:
            if _routing.is_for_one_call:
                tuner = copy.copy(tuner)
                vars(tuner).update(best={}, timings={}, _saved={}, _loaded=False, _tried=set())
            named = autotuner._named_args(tuner.jit, args, keywords)
            key, tried = tuner._key(named), vars(tuner).setdefault("_tried", set())
            if key not in tried:
                launch = functools.partial(tuner.fn.run, *args, grid=grid, **keywords)
                _try_candidates(runner, tuner, launch, named)
                tried.add(key)
        run(tuner, *args, grid=grid, **keywords)

    def tune_without_launches(*args: Any) -> Any:
        with setting(_is_timing, True) if _routing.runner else contextlib.nullcontext():
            return tune(*args)

    def path_apart(tuner: Any) -> Path:
        path: Path = path_of(tuner)
        return path.with_stem("tiletest") if _routing.runner else path

    tuners.run, tuners._tune, tuners._path = run_after_candidates, tune_without_launches, path_apart


def install() -> None:
    _hook_compiler()
    _hook_launches()
    _hook_autotuner()
    _hook_host_reads()
    _hook_slices()
    for name in "empty", "empty_like", "new_empty":
        _hook_allocator(name)
    markers.install(lambda: _routing.runner is not None)
