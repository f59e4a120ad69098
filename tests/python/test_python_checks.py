"""Findings in cuTile kernels on whole tiles, and correct kernels that look like them."""

import numpy as np
import pytest

ct = pytest.importorskip("cuda.tile")

import tiletest  # noqa: E402


def kinds(kernel, grid, *args, **options):
    try:
        report = tiletest.interpret(kernel, (grid,), args, **{"strict": True, **options})
    except tiletest.FindingError as error:
        return [error.finding.kind]
    return [finding.kind for finding in report.findings]


def square():
    return np.arange(64, dtype="f").reshape(8, 8)


@ct.kernel
def rework(x, out, how: ct.Constant[str]):
    tile = ct.load(x, (0, 0), (8, 8))
    if how == "transpose":
        ct.store(out, (0, 0), ct.transpose(tile))
    elif how == "transpose twice":
        ct.store(out, (0, 0), ct.transpose(ct.transpose(tile) * 2))
    elif how == "centre":
        ct.store(out, (0, 0), tile - ct.sum(tile, axis=1, keepdims=True))
    elif how == "multiply":
        ct.store(out, (0, 0), tile @ tile)
    else:
        left, right = ct.extract(tile, (0, 0), (8, 4)), ct.extract(tile, (0, 1), (8, 4))
        ct.store(out, (0, 0), left - right if how == "rotate" else right)
        ct.store(out, (0, 1), left + right if how == "rotate" else left)


@pytest.mark.parametrize("how", ["transpose twice", "centre", "multiply", "rotate"])
def test_a_tile_may_be_reworked_in_place(how):
    x = square()
    assert kinds(rework, 1, x, x, how) == []


@pytest.mark.parametrize("how", ["transpose", "swap"])
def test_lanes_may_not_trade_places(how):
    x = square()
    assert kinds(rework, 1, x, x, how) == ["race"]


@ct.kernel
def normalise(x, out):
    total = ct.zeros((1, 4), ct.float32)
    for j in range(2):
        total += ct.load(x, (ct.bid(0), j), (1, 4))
    for j in range(2):
        ct.store(out, (ct.bid(0), j), ct.load(x, (ct.bid(0), j), (1, 4)) / ct.sum(total))


def test_two_passes_over_a_row_in_place():
    x = square()
    assert kinds(normalise, 8, x, x) == []
    np.testing.assert_allclose(x.sum(1), 1, rtol=1e-6)


@ct.kernel
def shift(x, out, by: int):
    lane = ct.arange(32, dtype=ct.int32)
    ct.scatter(out, lane + by, ct.gather(x, lane))


@pytest.mark.parametrize(("by", "expected"), [(0, []), (1, ["race"])])
def test_a_shift_in_place(by, expected):
    x = square().ravel()
    assert kinds(shift, 1, x, x, by) == expected


@ct.kernel
def mark(out, values):
    ct.scatter(out, ct.arange(4, dtype=ct.int32) // 2, ct.load(values, (0,), (4,)))


def test_lanes_that_store_to_one_place():
    out = np.zeros(2, "i")
    with pytest.warns(tiletest.FindingWarning, match="the same value"):
        assert kinds(mark, 1, out, np.array([5, 5, 6, 6], "i")) == ["same-value-store"]
    assert kinds(mark, 1, out, np.array([5, 6, 7, 7], "i")) == ["race"]


@ct.kernel
def fill_row(out, odd_one: int):
    lane = ct.arange(64, dtype=ct.int32)
    ct.store(out, (0,), ct.where(lane == odd_one, ct.bid(0), 7))


@pytest.mark.filterwarnings("ignore::tiletest.FindingWarning")
@pytest.mark.parametrize(("odd_one", "expected"), [(-1, "same-value-store"), (41, "race")])
def test_one_lane_that_differs_is_a_race(odd_one, expected):
    assert kinds(fill_row, 2, np.zeros(64, "i"), odd_one) == [expected]


@ct.kernel
def look_up(table, keys, out, hashed: ct.Constant[bool]):
    at = ct.load(keys, (0,), (4,)) * 1103515245 + 12345
    ct.store(out, (0,), ct.gather(table, at % table.shape[0] if hashed else at))


@pytest.mark.parametrize(("hashed", "expected"), [(True, []), (False, ["overflow"])])
def test_a_hash_table(hashed, expected):
    keys, out = np.arange(4, dtype="i"), np.zeros(4, "f")
    assert kinds(look_up, 1, np.ones(7, "f"), keys, out, hashed) == expected


def copy_tile(x, out, i, tiles):
    if i >= tiles:
        return
    ct.store(out, (i,), ct.load(x, (i,), (4,)) * 2)


@ct.kernel
def copy_some(x, out, tiles: int):
    copy_tile(x, out, ct.bid(0), tiles)


@pytest.mark.parametrize(("tiles", "expected"), [(2, []), (3, ["out-of-bounds"])])
def test_a_load_behind_an_early_return(tiles, expected):
    assert kinds(copy_some, 3, np.ones(8, "f"), np.zeros(12, "f"), tiles) == expected


def test_a_hoisted_load_passes_a_diff():
    args = np.ones(8, "f"), np.zeros(12, "f"), 2
    tiletest.assert_agrees(copy_some, (3,), args, backend="cuda-emu")


def count_once(total):
    if ct.bid(0) != 1:
        return
    ct.store(total, (0,), ct.load(total, (0,), (1,)) + 1)


@ct.kernel
def count_launches(total):
    count_once(total)


def test_a_load_behind_an_early_return_is_no_race():
    total = np.zeros(1, "i")
    assert kinds(count_launches, 3, total) == []
    assert total[0] == 1
