"""The rows of faults/checks.tsv, which are cuTile programs, and their twins in Triton.

test_python_torch.py runs these under --strict. The rows share its process, since torch is slow to
import. Triton has no twin of store_escapes_view.py: a pointer may reach all of its storage. The
twins of the rows on unwritten memory, devices and autotuners are with the other tests of those.
"""

import runpy
import warnings
from pathlib import Path

import numpy as np
import pytest
import tiletest
import torch
import triton
import triton.language as tl
from twins import ones

FAULTS = Path(__file__).parent / "faults"
ROWS = [row for row in (FAULTS / "checks.tsv").read_text().splitlines() if row[0] != "#"]


@pytest.mark.filterwarnings("default")
@pytest.mark.parametrize("row", ROWS, ids=lambda row: row.split()[-1])
def test_row(row):
    status, pattern, command = row.split("\t")
    *words, script = command.removeprefix("$PYTHON -m tiletest").split()
    assert (status, pattern) == ("0", "-")
    assert words in ([], ["--strict"])
    tiletest.enable(strict=bool(words))
    try:
        runpy.run_path(str(FAULTS / script), run_name="__main__")
    except SystemExit as end:
        assert not end.code


def finding_of(kernel, grid, *args, **options):
    with pytest.raises(tiletest.FindingError) as caught:
        tiletest.interpret(kernel, grid, args, **options)
    return caught.value.finding


def line_of(kernel, text):
    lines = Path(__file__).read_text().splitlines()
    first = kernel.fn.__code__.co_firstlineno
    return first + next(i for i, line in enumerate(lines[first - 1 :]) if text in line)


def test_a_grid_past_cudas_limit():
    @triton.jit
    def number(out, AXIS: tl.constexpr):
        tl.store(out + tl.program_id(AXIS), tl.program_id(AXIS))

    out = np.zeros(65600, np.int32)
    number[(65600, 1)](out, 0)
    assert (out == np.arange(65600)).all()
    with pytest.raises(tiletest.FindingError, match=r"grid-limit.*65535"):
        number[(1, 65600)](out, 1)


def test_lanes_that_spill_into_the_next_head():
    @triton.jit
    def negate_head(source, target, LANES: tl.constexpr):
        lane = tl.arange(0, 4)
        at = 3 * tl.program_id(0) + lane
        tl.store(target + at, -tl.load(source + at, lane < LANES), lane < LANES)

    q = torch.arange(1.0, 8.0, device="cuda")
    negate_head[(2,)](q, q, 3)
    assert q.tolist() == [-1, -2, -3, -4, -5, -6, 7]
    finding = finding_of(negate_head, (2,), q, q, 4)
    assert finding.kind == "race"
    assert "element 3" in finding.message or "[3]" in finding.message


@pytest.mark.parametrize("checked", [False, True])
def test_a_row_offset_that_wraps(checked):
    @triton.jit
    def head_of_row(x, out, row, width, size, WIDE: tl.constexpr, CHECKED: tl.constexpr):
        start = (row.to(tl.int64) if WIDE else row) * width
        at = start + tl.arange(0, 4)
        values = tl.load(x + at, (at >= 0) & (at < size), 0) if CHECKED else tl.load(x + at)
        tl.store(out + tl.arange(0, 4), values)

    x, out = np.zeros(2**31 + 256, np.int8), np.zeros(4, np.int8)
    x[2**31 :] = 7
    head_of_row[(1,)](x, out, 2**23, 256, len(x), True, checked)
    assert out.tolist() == [7] * 4
    finding = finding_of(head_of_row, (1,), x, out, 2**23, 256, len(x), False, checked)
    assert (finding.kind, finding.line) == ("overflow", line_of(head_of_row, "* width"))


def test_a_load_that_is_never_used():
    @triton.jit
    def guarded(x, out, n):
        at = tl.program_id(0) * 4 + tl.arange(0, 4)
        if tl.program_id(0) * 4 >= n:
            return
        tl.store(out + at, tl.load(x + at))

    guarded[(3,)](ones(8), out := ones(8) * 0, 8)
    assert out.tolist() == [1] * 8


def test_a_finding_names_the_view_that_was_accessed():
    @triton.jit
    def copy(q, k):
        tl.store(q + tl.arange(0, 4), tl.load(k + 9 * 12 + tl.arange(0, 4)))

    qkv = ones(4, 3, 4)
    text = finding_of(copy, (1,), qkv[:, 0], qkv[:, 1]).text
    assert "`k`" in text
    assert "`q`" not in text


def test_a_finding_is_in_the_programs_file():
    @triton.jit
    def narrow(x, out):
        tl.store(out, tl.sum(tl.load(x + tl.arange(0, 4))))

    finding = finding_of(narrow, (1,), ones(4) * 3e38, ones(1), stop_at_nan=True)
    assert (finding.kind, finding.file, finding.line) == (
        "nan",
        __file__,
        line_of(narrow, "tl.sum"),
    )


def test_a_nan_from_infinities():
    @triton.jit
    def weights(x, out, length, GUARDED: tl.constexpr):
        at = tl.arange(0, 4)
        scores = tl.where(at < length, tl.load(x + at), -float("inf"))
        top = tl.max(scores)
        if GUARDED:
            top = tl.where(top == -float("inf"), 0.0, top)
        tl.store(out + at, tl.exp(scores - top))

    tiletest.interpret(weights, (1,), (ones(4), out := ones(4), 0, True), stop_at_nan=True)
    assert out.tolist() == [0] * 4
    finding = finding_of(weights, (1,), ones(4), ones(4), 0, False, stop_at_nan=True)
    assert (finding.kind, finding.line) == ("nan", line_of(weights, "scores - top"))


def test_a_nan_in_a_dropped_lane():
    @triton.jit
    def normalise(x, out, rows):
        row = tl.arange(0, 4)[:, None]
        at = row * 4 + tl.arange(0, 4)
        values = tl.load(x + at, row < rows, 0)
        tl.store(out + at, values / tl.sum(values, 1, keep_dims=True), row < rows)

    tiletest.interpret(normalise, (1,), (ones(3, 4), out := ones(3, 4), 3), stop_at_nan=True)
    assert out.tolist() == [[0.25] * 4] * 3
    assert (
        finding_of(normalise, (1,), ones(4, 4) * 0, ones(4, 4), 4, stop_at_nan=True).kind == "nan"
    )


def test_stores_of_the_same_value():
    @triton.jit
    def mark(flag, step):
        tl.store(flag, 1 + step * tl.program_id(0))

    with pytest.warns(tiletest.FindingWarning, match="same-value-store"):
        mark[(2,)](ones(1), 0)
    assert finding_of(mark, (2,), ones(1), 2).kind == "race"


def test_a_warning_shows_its_cause():
    @triton.jit
    def total(x, out):
        values = tl.load(x + tl.arange(0, 8), tl.arange(0, 8) < 6)
        tl.store(out, tl.sum(values))

    with warnings.catch_warnings(record=True) as seen:
        warnings.simplefilter("always")
        tiletest.interpret(total, (1,), (ones(6), ones(1)), strict=False)
    [warning] = [warning for warning in seen if warning.category is tiletest.FindingWarning]
    assert f":{line_of(total, 'tl.load')}:" in str(warning.message)
