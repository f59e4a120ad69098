"""libtiletest through ctypes. tiletest.h says what each function does."""

import ctypes
import functools
import os
import shutil
import sys
import weakref
from collections.abc import Callable, Mapping, Sequence
from ctypes import POINTER, c_char_p, c_int, c_int64, c_size_t, c_uint32, c_uint64, c_void_p
from pathlib import Path
from typing import Any

from tiletest._report import (
    PASSED,
    Divergence,
    Documents,
    Error,
    Finding,
    Report,
    Verdict,
    error_of,
)

_FAILURE = POINTER(c_void_p)
_OnStop = ctypes.CFUNCTYPE(c_int, c_void_p, c_void_p, c_int)
_WORK = ctypes.CFUNCTYPE(c_int, c_void_p, POINTER(c_void_p))
_PROTOTYPES: dict[str, tuple[Any, ...]] = {
    "version": (c_char_p,),
    "arch_capability": (c_int, c_char_p),
    "report_status": (c_int, c_void_p),
    "report_text": (c_void_p, c_void_p, c_int, POINTER(c_size_t)),
    "report_count": (c_size_t, c_void_p, c_int),
    "report_field": (c_char_p, c_void_p, c_int, c_size_t, c_char_p),
    "report_free": (None, c_void_p),
    "session_new": (c_void_p, POINTER(c_char_p), c_size_t, _FAILURE),
    "session_option": (c_char_p, c_void_p, c_char_p),
    "session_interrupt": (None, c_void_p),
    "session_progress": (c_uint64, c_void_p),
    "session_looks_for": (c_int, c_void_p, c_char_p),
    "session_raise": (c_void_p, c_void_p, *[c_char_p] * 4, c_uint32, c_char_p, c_char_p),
    "session_take_totals": (c_void_p, c_void_p),
    "session_write_totals": (c_void_p, c_void_p, c_char_p, c_char_p),
    "session_free": (None, c_void_p),
    "module_load": (c_void_p, c_char_p, c_char_p, c_size_t, _FAILURE),
    "module_free": (None, c_void_p),
    "launch_new": (c_void_p, c_void_p, c_char_p, c_uint32, c_uint32, c_uint32, _FAILURE),
    "launch_add_buffer": (c_size_t, c_void_p, c_char_p, c_char_p, c_size_t, c_void_p, c_void_p),
    "launch_add_dataless_buffer": (c_size_t, c_void_p, c_char_p, c_char_p, c_size_t, c_void_p),
    "launch_set_written": (None, c_void_p, c_size_t, c_void_p),
    "launch_set_array": (
        None,
        c_void_p,
        c_size_t,
        c_char_p,
        *[c_size_t] * 2,
        *[c_void_p] * 2,
        c_int,
    ),
    "launch_set_fill": (None, c_void_p, c_size_t, ctypes.c_uint8),
    "launch_only_reads": (c_int, c_void_p, c_size_t),
    "launch_move_buffer": (None, c_void_p, c_size_t, c_void_p),
    "launch_set_scalar": (None, c_void_p, c_size_t, c_uint64),
    "launch_set_name": (None, c_void_p, c_size_t, c_char_p),
    "launch_set_pointer": (None, c_void_p, c_size_t, c_size_t, c_int64),
    "launch_link": (None, c_void_p, c_size_t, c_size_t, c_size_t, c_int64),
    "launch_run": (c_void_p, c_void_p, c_void_p),
    "launch_try": (c_int, c_void_p, c_void_p, ctypes.c_double, c_int, POINTER(c_void_p)),
    "launch_set_candidate": (None, c_void_p, c_char_p, c_char_p),
    "launch_judge": (c_void_p, c_void_p, c_void_p, POINTER(c_void_p)),
    "launch_save": (c_void_p, c_void_p, c_void_p, c_char_p, c_char_p),
    "launch_set_source": (None, c_void_p, *[c_char_p] * 3, *[c_uint32] * 3),
    "launch_set_markers": (None, c_void_p, c_void_p),
    "launch_debug": (c_void_p, c_void_p, c_void_p, c_void_p, c_size_t, c_size_t, _OnStop, c_void_p),
    "launch_match": (c_void_p, c_void_p, c_void_p, POINTER(c_void_p)),
    "widen": (c_int, c_char_p, c_size_t, c_void_p, c_void_p),
    "sequence_new": (c_void_p, c_char_p, _FAILURE),
    "sequence_add_buffer": (c_size_t, c_void_p, c_char_p, c_char_p, c_size_t, c_void_p, c_void_p),
    "sequence_add_launch": (None, c_void_p, c_void_p),
    "sequence_add_work": (None, c_void_p, c_void_p, c_void_p),
    "sequence_match": (c_void_p, c_void_p, c_void_p, POINTER(c_void_p)),
    "sequence_free": (None, c_void_p),
    "launch_free": (None, c_void_p),
    "stop_block": (POINTER(c_uint32), c_void_p),
    "stop_frame_count": (c_size_t, c_void_p),
    "stop_marker": (c_size_t, c_void_p, c_size_t),
    "stop_value": (c_void_p, c_void_p, c_size_t, c_size_t, c_void_p, c_void_p, c_void_p, c_void_p),
    "stop_buffer_address": (c_uint64, c_void_p, c_size_t),
}
_OUTPUT, _ERROR, _PRINTS, _JSON, _HTML, _HTML_RESULTS = range(6)
_LAUNCH, _FINDINGS, _VERDICTS, _DIVERGENCES, _EXPECTATIONS, _UNCHECKED = range(6)
AT_BREAKPOINT, AT_STATEMENT, AT_FINDING, AT_WRITE = range(4)
_UNEVENTFUL, _NOTHING_TO_SAY = 2, Report(PASSED, "", "", 0.0, (), (), ())
NO_BUFFER = c_size_t(-1).value

_PACKAGE = Path(__file__).resolve().parent
_LIBRARY = "libtiletest.0.dylib" if sys.platform == "darwin" else "libtiletest.so.0"


def _find(in_wheel: str, in_build: str) -> str | None:
    """Looks in the build that TILETEST_BUILD names, or in the wheel, or in the checkout."""
    if build := os.environ.get("TILETEST_BUILD"):
        return str(Path(build, in_build))
    places = _PACKAGE / "_native" / in_wheel, _PACKAGE.parent.parent.parent / "build" / in_build
    return next((str(place) for place in places if place.exists()), None)


def name_this_python() -> None:
    """For the back end `triton`, whose compiler is a Python package."""
    os.environ.setdefault("TILETEST_PYTHON", sys.executable)


def command() -> str:
    """The path of the tiletest executable."""
    path = _find("bin/tiletest", "tiletest")
    if path is None or not shutil.which(path):
        raise Error("this package lacks the tiletest command; install it again with pip")
    return path


@functools.cache
def _library() -> ctypes.CDLL:
    try:
        library = ctypes.CDLL(_find(f"lib/{_LIBRARY}", f".libs/{_LIBRARY}") or _LIBRARY)
        for name, (result, *parameters) in _PROTOTYPES.items():
            function = getattr(library, f"tiletest_{name}")
            function.restype, function.argtypes = result, parameters
    except (OSError, AttributeError) as error:
        raise Error(
            f"cannot load libtiletest: {error}\n"
            "Install the package with pip, or run ./bootstrap in its checkout."
        ) from None
    return library


def version() -> str:
    return str(_library().tiletest_version().decode())


def _text(report: int | None, which: int) -> str:
    length = c_size_t()
    start = _library().tiletest_report_text(report, which, length)
    return ctypes.string_at(start, length.value).decode(errors="replace") if length else ""


@functools.cache
def html_start() -> str:
    """What every page starts with, which is what any report's page has before its results."""
    library, report = _library(), c_void_p()
    library.tiletest_module_load(None, b"", 0, report)
    page, results = (_text(report.value, which) for which in (_HTML, _HTML_RESULTS))
    library.tiletest_report_free(report)
    return page.removesuffix(results)


@functools.cache
def capability_of(arch: str) -> tuple[int, int]:
    return divmod(int(_library().tiletest_arch_capability(arch.encode())), 10)


def widen(element: str, count: int, source: int, target: int) -> None:
    if not _library().tiletest_widen(element.encode(), count, source, target):
        raise Error(f"{element} is no type of float")


class _LazyDocuments(Documents):
    def __init__(self, report: int | None) -> None:
        self._report, self._free = report, _library().tiletest_report_free

    def __del__(self) -> None:
        self._free(self._report)

    def __getattr__(self, name: str) -> str:
        if name not in ("json", "html_results"):
            raise AttributeError(name)
        return _text(self._report, _JSON if name == "json" else _HTML_RESULTS)

    def __reduce__(self) -> tuple[object, ...]:
        return Documents, (self.json, self.html_results)


def _take_report(handle: int | None) -> Report:
    """Copies a report out, but for its documents, with which it is freed."""
    library, documents = _library(), _LazyDocuments(handle)

    status, count = library.tiletest_report_status(handle), library.tiletest_report_count
    text = functools.partial(_text, handle)
    if status == PASSED and not count(handle, _FINDINGS) and not count(handle, _VERDICTS):
        seconds = float(library.tiletest_report_field(handle, _LAUNCH, 0, b"seconds") or 0)
        return Report(status, text(_OUTPUT), text(_PRINTS), seconds, (), (), (), documents)

    def reader(which: int, index: int) -> Callable[[str], str]:
        return lambda name: os.fsdecode(
            library.tiletest_report_field(handle, which, index, name.encode()) or b""
        )

    def records(which: int) -> list[Callable[[str], str]]:
        return [reader(which, i) for i in range(count(handle, which))]

    return Report(
        status=status,
        text=text(_OUTPUT) + text(_ERROR),
        prints=text(_PRINTS),
        seconds=float(reader(_LAUNCH, 0)("seconds") or 0),
        findings=tuple(_finding(field) for field in records(_FINDINGS)),
        verdicts=tuple(_verdict(field, records(_UNCHECKED)) for field in records(_VERDICTS)),
        divergences=tuple(_divergence(field) for field in records(_DIVERGENCES)),
        _documents=documents,
    )


def _finding(field: Callable[[str], str]) -> Finding:
    return Finding(
        kind=field("kind"),
        is_error=field("severity") == "error",
        message=field("message"),
        file=field("file"),
        line=int(field("line") or 0),
        function=field("function") or None,
        block=tuple(map(int, field("block").split(","))),
        lane=int(field("lane")) if field("lane") else None,
        buffer=field("buffer") or None,
        text=field("text"),
        severity=field("severity"),
        kernel=field("kernel"),
        fingerprint=field("fingerprint"),
        details=field("details"),
        annotation=field("annotation").rstrip(),
        other_file=field("other-file") or None,
        other_line=int(field("other-line") or 0) or None,
    )


def _verdict(field: Callable[[str], str], unchecked: Sequence[Callable[[str], str]]) -> Verdict:
    return Verdict(
        backend=field("backend"),
        executor=field("executor"),
        verdict=field("verdict"),
        summary=field("summary"),
        freedoms=tuple(filter(None, field("freedoms").split(","))),
        cause=field("cause") or None,
        unchecked=tuple(
            item("reason") for item in unchecked if item("backend") == field("backend")
        ),
    )


def _divergence(field: Callable[[str], str]) -> Divergence:
    number = float if "f" in field("type") else int
    return Divergence(
        backend=field("backend"),
        buffer=field("buffer"),
        count=int(field("count")),
        first=int(field("first")),
        worst=int(field("worst")),
        ulp=int(field("ulp")),
        want=number(field("want")),
        got=number(field("got")),
        want_bits=int(field("want-bits"), 16),
        got_bits=int(field("got-bits"), 16),
        allowed=(float(field("low")), float(field("high"))) if field("low") else None,
        file=field("file") or None,
        line=int(field("line") or 0) or None,
        block=tuple(map(int, field("block").split(","))) if field("block") else None,
    )


class _Handle:
    def __init__(self, make: Any, free: Any, *arguments: Any) -> None:
        failure = c_void_p()
        self._as_parameter_ = c_void_p(make(*arguments, failure))
        if not self._as_parameter_:
            raise error_of(_take_report(failure.value))
        # At exit, a daemon thread may still be using it.
        weakref.finalize(self, free, self._as_parameter_).atexit = False


class Session(_Handle):
    def __init__(self, words: Sequence[str]) -> None:
        library = _library()
        array = (c_char_p * len(words))(*map(os.fsencode, words))
        super().__init__(
            library.tiletest_session_new, library.tiletest_session_free, array, len(words)
        )

        self._options: dict[str, str | None] = {}
        self._searches: dict[str, bool] = {}
        self.totalled = [name for name in ("write-baseline", "coverage") if self.option(name)]

    def option(self, name: str) -> str | None:
        if name not in self._options:
            value = _library().tiletest_session_option(self, name.encode())
            self._options[name] = None if value is None else os.fsdecode(value)
        return self._options[name]

    def looks_for(self, kind: str) -> bool:
        if kind not in self._searches:
            self._searches[kind] = bool(_library().tiletest_session_looks_for(self, kind.encode()))
        return self._searches[kind]

    def raise_finding(
        self,
        kind: str,
        kernel: str,
        buffer: str | None,
        file: str,
        line: int,
        message: str,
        hint: str | None,
    ) -> Report:
        texts = [
            None if text is None else os.fsencode(text)
            for text in (kind, kernel, buffer, file, message, hint)
        ]
        return _take_report(_library().tiletest_session_raise(self, *texts[:4], line, *texts[4:]))

    def take_totals(self) -> bytes:
        handle = _library().tiletest_session_take_totals(self)
        totals = ctypes.string_at(_library().tiletest_report_text(handle, _OUTPUT, None))
        if (report := _take_report(handle)).status != PASSED:
            raise error_of(report)
        return totals

    def write_totals(self, option: str, totals: bytes) -> str:
        write = _library().tiletest_session_write_totals
        if (report := _take_report(write(self, option.encode(), totals))).status != PASSED:
            raise error_of(report)
        return report.text

    def progress(self) -> int:
        return int(_library().tiletest_session_progress(self))

    def interrupt(self) -> None:
        _library().tiletest_session_interrupt(self)


class Module(_Handle):
    def __init__(self, name: str, data: bytes) -> None:
        library = _library()
        make, free = library.tiletest_module_load, library.tiletest_module_free
        super().__init__(make, free, os.fsencode(name), data, len(data))


class Stop:
    """It lasts until the callback that was given it returns."""

    def __init__(self, handle: int) -> None:
        self._as_parameter_ = c_void_p(handle)

    def block(self) -> tuple[int, ...]:
        return tuple(_library().tiletest_stop_block(self)[:3])

    def markers(self) -> list[int]:
        count = _library().tiletest_stop_frame_count(self)
        return [_library().tiletest_stop_marker(self, frame) for frame in range(count)]

    def value(self, frame: int, index: int) -> tuple[int, tuple[int, ...], int | None]:
        """The address of its lanes, its shape, and the address of the marks on bad ones."""
        element, rank, shape, bad = c_char_p(), c_size_t(), POINTER(c_int64)(), c_void_p()
        outputs = map(ctypes.byref, (element, rank, shape, bad))
        address = _library().tiletest_stop_value(self, frame, index, *outputs)
        return address, tuple(shape[axis] for axis in range(rank.value)), bad.value

    def buffer_address(self, buffer: int) -> int:
        return int(_library().tiletest_stop_buffer_address(self, buffer))


class Launch(_Handle):
    def __init__(self, module: Module, grid: Sequence[int]) -> None:
        library = _library()
        make, free = library.tiletest_launch_new, library.tiletest_launch_free
        super().__init__(make, free, module, None, *(*grid, 1, 1, 1)[:3])
        self._module = module

    def add_buffer(self, name: str, element: str, shape: Sequence[int], address: int) -> int:
        sizes = (c_int64 * len(shape))(*shape)
        add = _library().tiletest_launch_add_buffer
        return int(add(self, name.encode(), element.encode(), len(shape), sizes, address))

    def add_dataless_buffer(self, name: str, element: str, shape: Sequence[int]) -> int:
        sizes = (c_int64 * len(shape))(*shape)
        add = _library().tiletest_launch_add_dataless_buffer
        return int(add(self, name.encode(), element.encode(), len(shape), sizes))

    def set_written(self, buffer: int, marks: int | None, fill: int | None = None) -> None:
        _library().tiletest_launch_set_written(self, buffer, marks)
        if fill is not None:
            _library().tiletest_launch_set_fill(self, buffer, fill)

    def set_array(
        self,
        parameter: int,
        name: str,
        position: int,
        shape: Sequence[int],
        strides: Sequence[int],
        is_confined: bool,
    ) -> None:
        numbers = c_int64 * len(shape)
        layout = len(shape), numbers(*shape), numbers(*strides), is_confined
        _library().tiletest_launch_set_array(self, parameter, name.encode(), position, *layout)

    def only_reads(self, buffer: int) -> bool:
        return bool(_library().tiletest_launch_only_reads(self, buffer))

    def move_buffer(self, buffer: int, address: int) -> None:
        _library().tiletest_launch_move_buffer(self, buffer, address)

    def set_scalar(self, parameter: int, bits: int) -> None:
        _library().tiletest_launch_set_scalar(self, parameter, bits)

    def set_name(self, parameter: int, name: str) -> None:
        _library().tiletest_launch_set_name(self, parameter, name.encode())

    def set_pointer(self, parameter: int, buffer: int, offset: int) -> None:
        _library().tiletest_launch_set_pointer(self, parameter, buffer, offset)

    def link(self, holder: int, position: int, buffer: int, offset: int) -> None:
        _library().tiletest_launch_link(self, holder, position, buffer, offset)

    def run(self, session: Session) -> Report:
        return _take_report(_library().tiletest_launch_run(self, session))

    def try_for(self, session: Session, seconds: float, is_quiet: bool) -> Report | None:
        report = c_void_p()
        outcome = _library().tiletest_launch_try(self, session, seconds, is_quiet, report)
        if outcome == _UNEVENTFUL:
            return _NOTHING_TO_SAY
        return _take_report(report.value) if outcome else None

    def set_candidate(self, name: str, executor: str) -> None:
        _library().tiletest_launch_set_candidate(self, name.encode(), executor.encode())

    def judge(self, session: Session, results: Sequence[int | None]) -> Report:
        array = (c_void_p * len(results))(*results)
        return _take_report(_library().tiletest_launch_judge(self, session, array))

    def set_source(self, file: str, text: str, kernel: str, threads: int) -> None:
        names = file.encode(), text.encode(), kernel.encode()
        _library().tiletest_launch_set_source(self, *names, threads, 1, 1)

    def set_markers(self, module: Module) -> None:
        _library().tiletest_launch_set_markers(self, module)
        self._marked = module

    def debug(
        self,
        session: Session,
        block: Sequence[int] | None,
        watched: tuple[int, int] | None,
        on_stop: Callable[[Stop, int], bool],
    ) -> Report | None:
        """Returns a report if it could not run. Raises what `on_stop` does."""
        errors: list[BaseException] = []

        def callback(_context: int, stop: int, reason: int) -> bool:
            try:
                return not errors and on_stop(Stop(stop), reason)
            except BaseException as error:  # ctypes would print it, and go on
                errors.append(error)
                return False

        only = (c_uint32 * 3)(*block) if block else None
        debug, place = _library().tiletest_launch_debug, watched or (NO_BUFFER, 0)
        failure = debug(self, session, only, *place, _OnStop(callback), None)
        report = _take_report(failure) if failure else None
        if errors:
            raise errors[0]
        return report

    def match(self, session: Session, references: Sequence[int | None]) -> Report:
        array = (c_void_p * (len(references) + 1))(*references)
        return _take_report(_library().tiletest_launch_match(self, session, array))

    def save(self, session: Session, folder: Path, comment: str) -> Report:
        save = _library().tiletest_launch_save
        return _take_report(save(self, session, os.fsencode(folder), os.fsencode(comment)))


class LaunchSequence(_Handle):
    def __init__(self, name: str) -> None:
        library = _library()
        super().__init__(
            library.tiletest_sequence_new, library.tiletest_sequence_free, name.encode()
        )
        self._buffer_count = 0
        self._alive: list[object] = []
        self._errors: list[Exception] = []

    def add_buffer(self, name: str, element: str, shape: Sequence[int], address: int) -> int:
        sizes = (c_int64 * len(shape))(*shape)
        add = _library().tiletest_sequence_add_buffer
        self._buffer_count += 1
        return int(add(self, name.encode(), element.encode(), len(shape), sizes, address))

    def add_launch(self, launch: Launch) -> None:
        self._alive.append(launch)
        _library().tiletest_sequence_add_launch(self, launch)

    def add_work(self, work: Callable[[Any], bool] | None) -> None:
        """`work` takes the addresses of the buffers."""
        errors = self._errors

        def guarded(_context: int, addresses: Any) -> bool:
            try:
                return work is not None and work(addresses)
            except Exception as error:
                errors.append(error)
                return False

        callback = _WORK(guarded) if work else None
        self._alive.append(callback)
        _library().tiletest_sequence_add_work(self, callback, None)

    def match(self, session: Session, references: Mapping[int, int]) -> Report:
        array = (c_void_p * (self._buffer_count + 1))(
            *map(references.get, range(self._buffer_count))
        )
        return _take_report(_library().tiletest_sequence_match(self, session, array))

    @property
    def first_error(self) -> Exception | None:
        """That some work has raised."""
        return self._errors[0] if self._errors else None
