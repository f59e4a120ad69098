"""`breakpoint()` in an Enceladus kernel, and its build with markers."""

import ast
import contextlib
import sys
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import numpy
from enceladus.compiler import ir
from enceladus.compiler.errors import Loc
from enceladus.compiler.frontend import CodeGenerator
from enceladus.language import core

from tiletest import _markers
from tiletest._markers import Markers, Statement, Unavailable

_COMBINERS = "reduce", "_scan_frontend"  # they call a function for each element


@dataclass
class Watch:
    """What the compilation in hand is to add, and has met."""

    markers: Markers | None
    met_breakpoint: bool = False


_watch: ContextVar[Watch | None] = ContextVar("watch", default=None)


@contextlib.contextmanager
def watching(markers: Markers | None = None) -> Iterator[Watch]:
    watch = Watch(markers)
    token = _watch.set(watch)
    try:
        yield watch
    finally:
        _watch.reset(token)


def _describe(value: Any, statement: Statement, operands: list[Any]) -> Any:
    value = core.unwrap(value)
    if isinstance(value, tuple):
        return tuple(_describe(item, statement, operands) for item in value)
    if not isinstance(value, ir.Value):
        return value
    if isinstance(value.type, ir.DescType):
        return Unavailable("a tensor descriptor")
    element = ir.elem_of(value.type)
    is_pointer = isinstance(element, ir.PointerType)
    operands.append(value)
    dtype = (element.elem if is_pointer else element).dtype
    return statement.add_operand(numpy.dtype(dtype.to_numpy()).name, is_pointer)


def _mark(
    markers: Markers,
    generator: Any,
    node: Any,
    is_first: bool = False,
    assigned: Sequence[str] = (),
) -> None:
    """Adds the marker before a statement, or with `assigned`, the one after it."""
    source, scope = generator.src, generator.scope
    function = _markers.Function(
        generator.fn.__name__, source.file, source.first_line, generator.globals
    )
    lines, offset = _markers.lines_of(node), source.first_line - 1
    lines = range(lines.start + offset, lines.stop + offset)
    if assigned:
        statement = markers.add_assignment(function, lines)
    else:
        statement = markers.add(function, lines, is_first, _markers.is_breakpoint(node))
    operands: list[Any] = []
    for name in assigned or scope:
        statement.variables[name] = _describe(scope.get(name), statement, operands)
    prefix = markers.format_of(len(markers.statements) - 1)
    generator.b.create("print", operands, [], {"prefix": prefix}).loc = Loc(
        source.file, lines.start, 1
    )


def _is_in_combiner() -> bool:
    frame: Any = sys._getframe()
    while frame and not (
        frame.f_code.co_name in _COMBINERS and frame.f_globals["__name__"].startswith("enceladus.")
    ):
        frame = frame.f_back
    return frame is not None


def install(is_ours: Callable[[], bool]) -> None:
    """`is_ours` says whether a kernel that is compiled now will run on the interpreter."""
    visit_body, visit_expression = CodeGenerator.visit_body, CodeGenerator.visit_Expr

    def visit_skipping_breakpoint(generator: Any, node: Any) -> None:
        if not (_markers.is_breakpoint(node) and is_ours()):
            visit_expression(generator, node)
        elif watch := _watch.get():
            watch.met_breakpoint = True

    def visit_marking(generator: Any, nodes: Any) -> None:
        watch, tree = _watch.get(), generator.src.tree
        if not (watch and watch.markers) or _is_in_combiner():
            return visit_body(generator, nodes)  # type: ignore[no-any-return]
        loops = (each for each in ast.walk(tree) if isinstance(each, ast.For))
        loop, is_first = next((x for x in loops if x.body is nodes), None), nodes is tree.body
        if loop:
            _mark(watch.markers, generator, loop, assigned=_markers.assigned_by(loop))
        for node in nodes:
            if not _markers.does_nothing(node):
                _mark(watch.markers, generator, node, is_first)
                is_first = False
            visit_body(generator, [node])
            if generator.returned:
                return
            if not isinstance(node, ast.For) and (names := _markers.assigned_by(node)):
                _mark(watch.markers, generator, node, assigned=names)
        if loop:
            _mark(watch.markers, generator, loop)

    CodeGenerator.visit_body = visit_marking
    CodeGenerator.visit_Expr = visit_skipping_breakpoint
