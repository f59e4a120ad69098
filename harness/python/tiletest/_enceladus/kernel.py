"""One specialisation of a kernel: its IR before the passes, and its launches as ours."""

import functools
import re
from collections.abc import Sequence
from typing import Any

import numpy
from enceladus import Tensor, synchronize
from enceladus.compiler import frontend, ir
from enceladus.compiler.codegen import debug
from enceladus.compiler.passes import widen_index
from enceladus.language import core
from enceladus.runtime import interop, launcher, raw

from tiletest._arrays import view_of
from tiletest._binding import Parameter, Pointer, Scalar
from tiletest._enceladus import markers, unwritten
from tiletest._frontend import Compiled, Source
from tiletest._library import Module
from tiletest._markers import Markers

_SIMD_WIDTH = 32


def host_array(value: Any) -> Any:
    """NumPy's view of an array's memory, which on a Mac the GPU shares, once its work is done."""
    synchronize()
    return value._view() if isinstance(value, Tensor) else interop.host_view(value)


def _text_of(module: Any) -> bytes:
    """The first two lines have names of Python's as they are, and the reader takes only ASCII."""
    heading, function, body = str(module.format(locs=True)).split("\n", 2)
    plain = re.sub(r"[^\0-\x7f]", "_", f"{heading}\n{function}\n")
    return (plain + body).encode(errors="surrogateescape")


class Kernel:
    """`real` is Enceladus's CompiledKernel."""

    def __init__(self, function: Any, specialisation: Any, real: Any) -> None:
        self._function, self._specialisation = function, specialisation
        self._num_warps, self._has_asserts = real.num_warps, real.assert_buffer_index is not None
        self._debug = core.debug_enabled()
        self._runtime = [each for each in function.params if not each.is_constexpr]
        with markers.watching() as watch:
            self._text = self._build()
        self._has_breakpoint = watch.met_breakpoint

    def _build(self) -> bytes:
        inputs = self._specialisation
        module = frontend.build_ir(
            self._function,
            inputs.arg_types,
            inputs.arg_facts,
            inputs.constexprs,
            self._num_warps,
            self._function.math_mode,
            debug=self._debug,
        )
        # This pass alone changes what a kernel means: its indices no longer wrap at 2^31.
        if widen_index.needs_idx64(module):
            widen_index.widen_index_math(module)
        if self._has_asserts:  # its Metal has one more parameter, where it notes a failure
            module.body.args.append(ir.Value(ir.PointerType(ir.u32), debug.ASSERT_BUFFER))
            module.func.attrs["arg_attrs"].append({})
        return _text_of(module)

    @functools.cached_property
    def _module(self) -> Module:
        return Module(self._function.__name__, self._text)

    def _with_markers(self, record: Markers) -> Module:
        with markers.watching(record):
            return Module(self._function.__name__, self._build())

    def _parameters(self, real: Any, values: Sequence[Any]) -> list[Parameter]:
        """Enceladus checks and converts each, as for a launch of its own."""
        packed, parameters = real._pack_scalars(values), list[Parameter]()
        slots = iter(launcher.scalar_slots(real.args))
        for declared, argument, value in zip(self._runtime, real.args, values, strict=True):
            if not argument.is_pointer:
                _, start, size = next(slots)
                bits = int.from_bytes(packed[start : start + size], "little")
                parameters.append(Scalar(declared.name, bits))
                continue
            real._span_check(value, argument.name)
            if argument.written:
                launcher._check_writable(value, argument.name)
            view = view_of(host_array(value))
            assert view
            view.storage = unwritten.storage_of(value)
            parameters.append(Pointer(declared.name, view, position=declared.index))
        if self._has_asserts:
            view = view_of(numpy.zeros(debug.ASSERT_WORDS, numpy.uint32))
            assert view
            parameters.append(Pointer(debug.ASSERT_BUFFER, view))
        return parameters

    def compile(self, real: Any, grid: tuple[int, ...], values: Sequence[Any]) -> Compiled:
        threads = _SIMD_WIDTH * self._num_warps
        raw.check_grid(grid, (threads, 1, 1))
        code = self._function.fn.__code__
        # Its lines stay those of the file in Enceladus's cache.
        metal = f"#pragma METAL fp math_mode({real.math_mode})\n#line 1\n{real.msl}"
        return Compiled(
            self._function.__name__,
            f"{code.co_filename}:{code.co_firstlineno}",
            self._module,
            grid,
            self._parameters(real, values),
            self._with_markers,
            self._has_breakpoint,
            own_source=Source(f"{real.name}.metal", metal, real.name, threads),
            prints_to_stderr=True,
        )
