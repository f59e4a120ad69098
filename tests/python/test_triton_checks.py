"""Findings in Triton kernels, and correct kernels that look like them."""

import numpy as np
import pytest

triton = pytest.importorskip("triton")

import tiletest  # noqa: E402
import triton.language as tl  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore::tiletest.FindingWarning")


def kinds(kernel, grid, *args, **options):
    try:
        report = tiletest.interpret(kernel, grid, args, **{"strict": True, **options})
    except tiletest.FindingError as error:
        return [error.finding.kind]
    return [finding.kind for finding in report.findings]


@triton.jit
def heads_of_rows(x, out, first, width, size, wide: tl.constexpr):
    rows = first + tl.arange(0, 2)
    if wide:
        rows = rows.to(tl.int64)
    at = rows[:, None] * width + tl.arange(0, 4)[None, :]
    values = tl.load(x + at, (at >= 0) & (at < size), other=0)
    tl.store(out + tl.arange(0, 2)[:, None] * 4 + tl.arange(0, 4)[None, :], values)


@pytest.mark.parametrize("addresses_only", [False, True])
@pytest.mark.parametrize(("wide", "expected"), [(True, []), (False, ["overflow"])])
def test_a_row_offset_that_wraps_under_a_mask(wide, expected, addresses_only):
    args = np.ones(64, "f"), np.zeros(8, "f"), 2**23 - 1, 256, 64, wide
    assert kinds(heads_of_rows, (1,), *args, addresses_only=addresses_only) == expected


@triton.jit
def reach(x, out, step, size, how: tl.constexpr):
    start, lane = tl.program_id(0) * step, tl.arange(0, 4)
    if how == "shift":
        at = (start >> 2) + lane
    elif how == "or":
        at = start | lane
    elif how == "align":
        at = (start & -4) + lane
    elif how == "narrow":
        at = (tl.program_id(0).to(tl.int64) * step).to(tl.int32) + lane
    elif how == "high bits":
        at = (start.to(tl.uint32) >> 28).to(tl.int32) + lane
    else:
        at = (start ^ (start >> 3)) & 15 | lane
    tl.store(out + tl.program_id(0) * 4 + lane, tl.load(x + at, (at >= 0) & (at < size), other=0))


@pytest.mark.parametrize("how", ["shift", "or", "align", "narrow", "high bits", "low bits"])
def test_only_cutting_a_value_down_makes_it_a_hash(how):
    args = np.ones(32, "f"), np.zeros(12, "f"), 2**30, 32, how
    assert kinds(reach, (3,), *args) == ([] if "bits" in how else ["overflow"])


@triton.jit
def reverse(x, out, loaded, skipped):
    lane = tl.arange(0, 8)
    tl.store(out + lane, tl.flip(tl.load(x + lane, lane < loaded), 0), lane >= skipped)


@pytest.mark.parametrize(("skipped", "expected"), [(5, []), (4, ["unspecified-value"])])
def test_bad_lanes_move_with_a_flip(skipped, expected):
    assert kinds(reverse, (1,), np.ones(8, "f"), np.zeros(8, "f"), 3, skipped) == expected


@triton.jit
def whole_part_of_root(x, out):
    tl.store(out, tl.sqrt(tl.load(x)).to(tl.int32).to(tl.float32) + 1)


def test_a_conversion_does_not_hide_a_nan():
    args = np.full(1, -1, "f"), np.zeros(1, "f")
    assert kinds(whole_part_of_root, (1,), *args, stop_at_nan=True) == ["nan"]


@triton.jit
def draw(x, out, seed):
    lane = tl.program_id(0) * 8 + tl.arange(0, 8)
    chosen = tl.load(x + tl.abs(tl.randint(seed, lane).to(tl.int32) % 16))
    keep = (tl.rand(seed, lane) > 0.5) & (lane * 1664525 * 1664525 + seed < 1000)
    tl.store(out + lane, chosen, keep)


def test_random_numbers_may_wrap():
    assert kinds(draw, (2,), np.ones(16, "f"), np.zeros(16, "f"), 1234567) == []


@triton.jit
def weights(x, out, length, kept):
    lane = tl.arange(0, 4)
    scores = tl.where(lane < length, tl.load(x + lane), -float("inf"))
    tl.store(out + lane, tl.exp(scores - tl.max(scores)), lane < kept)


@pytest.mark.parametrize(("length", "kept", "expected"), [(2, 4, []), (0, 0, []), (0, 4, ["nan"])])
def test_softmax_of_nothing(length, kept, expected):
    args = np.ones(4, "f"), np.zeros(4, "f"), length, kept
    assert kinds(weights, (1,), *args, stop_at_nan=True) == expected


@triton.jit
def negate_head(source, target, lanes):
    lane = tl.arange(0, 4)
    at = 3 * tl.program_id(0) + lane
    tl.store(target + at, -tl.load(source + at, lane < lanes), lane < lanes)


@pytest.mark.parametrize(("lanes", "expected"), [(3, []), (4, ["race"])])
def test_lanes_that_spill_into_the_next_head(lanes, expected):
    x = np.arange(1, 8, dtype="f")
    assert kinds(negate_head, (2,), x, x, lanes) == expected


@triton.jit
def mark(flag, step):
    tl.store(flag, 1 + step * tl.program_id(0))


@pytest.mark.parametrize(("step", "expected"), [(0, "same-value-store"), (2, "race")])
def test_programs_that_set_one_flag(step, expected):
    assert kinds(mark, (2,), np.zeros(1, "i"), step) == [expected]


@triton.jit
def repeat_item(x, out, at, times):
    for i in range(times):
        tl.store(out + i, tl.load(x + at))


@triton.jit
def load_before_testing(x, out, at, size):
    item = tl.load(x + at)
    if at < size:
        tl.store(out, item)


def test_only_a_load_that_the_source_guards_may_be_outside():
    x, out = np.ones(4, "f"), np.zeros(4, "f")
    assert kinds(repeat_item, (1,), x, out, 9, 0) == []
    assert kinds(load_before_testing, (1,), x, out, 9, 4) == ["out-of-bounds"]


@triton.jit
def pick_largest(x, table, out):
    tl.store(out, tl.load(table + tl.argmax(tl.load(x + tl.arange(0, 4)), 0)))


def test_an_index_from_floats_is_undecided():
    x, out = np.ones(4, "f"), np.full(1, 7, "f")
    assert kinds(pick_largest, (1,), x, x, out, addresses_only=True) == ["undecided"]
    assert out[0] == 7
