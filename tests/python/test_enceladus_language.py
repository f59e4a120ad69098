"""What Enceladus's kernels compute. Expected values are NumPy's or Python's."""

import math

import ml_dtypes
import numpy as np
import pytest
import tiletest  # first, since it lets the package be imported without a Mac

enceladus = pytest.importorskip("enceladus")
tl = enceladus.language
pytestmark = pytest.mark.filterwarnings("ignore:.*has been compiled 17 times")

NAN, INF = math.nan, math.inf
BF16 = ml_dtypes.bfloat16
INTEGERS = [np.dtype(f"{sign}int{bits}") for sign in ("", "u") for bits in (8, 16, 32, 64)]


@pytest.fixture(autouse=True)
def own_cache(monkeypatch, cache):
    monkeypatch.setenv("ENCELADUS_CACHE_DIR", str(cache / "enceladus"))


def run(kernel, *args, grid=(1,), **keywords):
    named = dict(zip(kernel.arg_names, args, strict=False), **keywords)
    return tiletest.interpret(kernel, grid, named, strict=True)


def finding(kernel, *args, **keywords):
    try:
        run(kernel, *args, **keywords)
    except tiletest.FindingError as error:
        return error.finding.kind
    return None


def same(got, expected):
    if got.dtype == BF16:
        got, expected = got.astype("f"), np.asarray(expected).astype("f")
    np.testing.assert_array_equal(got, expected)


def bits(dtype, *shape, seed=0):
    count = math.prod(shape) * np.dtype(dtype).itemsize
    return np.frombuffer(np.random.default_rng(seed).bytes(count), dtype).reshape(shape).copy()


@enceladus.jit
def integers(a, b, out):
    i = tl.arange(0, 16)
    x, y = tl.load(a + i), tl.load(b + i)
    tl.store(out + i, x // y)
    tl.store(out + 16 + i, x % y)
    tl.store(out + 32 + i, x >> (y & 7))
    tl.store(out + 48 + i, tl.maximum(x, y) - tl.minimum(x, y) * tl.abs(x))
    tl.store(out + 64 + i, tl.where(x < y, ~x, -x) ^ (x << (y & 7)))


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_signedness_comes_from_the_type(dtype):
    x, y, out = bits(dtype, 16), bits(dtype, 16, seed=1) >> 2 | 2, np.zeros((5, 16), dtype)
    run(integers, x, y, out)
    same(out[0], (x - np.fmod(x, y)) // y)
    same(out[1], np.fmod(x, y))
    same(out[2], x >> (y & 7))
    same(out[3], np.maximum(x, y) - np.minimum(x, y) * abs(x))
    same(out[4], np.where(x < y, ~x, -x) ^ (x << (y & 7)))


@enceladus.jit
def convert(x, out, N: tl.constexpr):
    tl.store(out + tl.arange(0, N), tl.load(x + tl.arange(0, N)))


@pytest.mark.parametrize("dtype", [*INTEGERS, np.dtype(bool)], ids=str)
def test_floats_saturate_except_to_int64(dtype):
    sizes = [0.9, 200.5, 7e4, 2.0**31, 2.0**63, 1.5 * 2**64, 2.0**86 + 2.0**63]
    x = np.array([*sizes, *(-size for size in sizes), INF, NAN], "f")
    out = np.ones(16, dtype)
    run(convert, x, out, 16)

    def expected(value):
        if dtype.kind == "b":
            return value != 0
        if dtype == np.int64:
            return (int(value) + 2**63) % 2**64 - 2**63 if math.isfinite(value) else 0
        limits = np.iinfo(dtype)
        return 0 if math.isnan(value) else int(min(max(value, limits.min), limits.max))

    assert out.tolist() == [expected(value) for value in x.tolist()]


@pytest.mark.parametrize("source", [bool, np.uint8, np.int16, np.uint32, np.int64])
@pytest.mark.parametrize("target", [np.float16, BF16, np.int64])
def test_integers_become_floats_through_f32(source, target):
    x = np.array([1, -1, 200, 65519, 65520, 2**30 + 2**22 + 1, 2049, 0]).astype(source)
    out = np.zeros(8, target)
    run(convert, x, out, 8)
    with np.errstate(over="ignore"):
        same(out, (x if target == np.int64 else x.astype("f")).astype(target))


@enceladus.jit
def floats(a, b, out):
    i = tl.arange(0, 8)
    x, y = tl.load(a + i), tl.load(b + i)
    tl.store(out + i, tl.maximum(x, y))
    tl.store(out + 8 + i, (x != y) + 2 * (x <= y) + 4 * (x == y))
    tl.store(out + 16 + i, x % y)
    tl.store(out + 24 + i, tl.fma(x, y, x / y))
    tl.store(out + 32 + i, tl.sigmoid(x))
    tl.store(out + 40 + i, tl.erf(x))


@pytest.mark.parametrize("dtype", [np.float32, np.float16, BF16])
def test_floats(dtype):
    x = np.array([1.5, NAN, -7.25, 3, NAN, 0.1, -0.6, 2], "f").astype(dtype)
    y = np.array([NAN, 2, 2, 3, NAN, 0.7, 11, -INF], "f").astype(dtype)
    out = np.zeros((6, 8), dtype)
    run(floats, x, y, out)
    x, y = x.astype("d"), y.astype("d")
    with np.errstate(invalid="ignore"):
        same(out[:3], [np.fmax(x, y), (x != y) + 2 * (x <= y) + 4 * (x == y), np.fmod(x, y)])
        same(out[3], (x * y + (x / y).astype(dtype).astype("d")).astype("f").astype(dtype))
    expected = [1 / (1 + np.exp(-x)), list(map(math.erf, x))]
    np.testing.assert_allclose(out[4:].astype("d"), expected, float(ml_dtypes.finfo(dtype).eps))


@enceladus.jit
def affine(a, b, c, d):
    return a * c, b * c + d


@enceladus.jit
def combine(x, out, places, AXIS: tl.constexpr):
    i = tl.arange(0, 4)
    at = i[:, None] * 4 + i[None, :]
    tile = tl.load(x + at)
    tl.store(places + i, tl.argmax(tile, AXIS))
    tl.store(places + 4 + i, tl.argmin(tile, AXIS))
    tl.store(out + at, tl.cumsum(tile, AXIS, reverse=True))
    tl.store(out + 16 + at, tl.associative_scan((tile, tile), AXIS, affine)[1])
    tl.store(out + 32 + i, tl.min(tile, AXIS))


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("dtype", [np.float32, np.uint32])
def test_reduces_and_scans(axis, dtype):
    odd = NAN if dtype == np.float32 else 2**32 - 1
    x = np.array([[odd, 2, 5, 5], [odd, odd, odd, odd], [1, 1, 0, odd], [3, 9, 3, 9]], dtype)
    out, places = np.zeros((9, 4), dtype), np.zeros((2, 4), np.int32)
    run(combine, x, out, places, axis)
    rows = np.moveaxis(x, axis, 0)
    missing = np.isnan(rows)
    same(places, [np.where(missing, -1.0, rows).argmax(0), np.where(missing, INF, rows).argmin(0)])
    same(out[:4], np.flip(np.flip(x, axis).cumsum(axis, dtype), axis))
    scanned = rows.copy()
    for k in range(1, 4):
        scanned[k] = scanned[k - 1] * rows[k] + rows[k]
    same(out[4:8], np.moveaxis(scanned, 0, axis))
    same(out[8], np.fmin.reduce(rows))


@enceladus.jit
def total(x, out):
    tl.store(out, tl.sum(tl.load(x + tl.arange(0, 4))))


def test_halves_are_summed_in_f32():
    out = np.zeros(1, np.float16)
    run(total, np.array([60000, 60000, -60000, -59968], np.float16), out)
    assert out[0] == 32


@enceladus.jit
def product(a, b, out):
    at = tl.arange(0, 16)[:, None] * 16 + tl.arange(0, 16)[None, :]
    tl.store(out + at, tl.dot(tl.load(a + at), tl.load(b + at), tl.load(out + at)))


@pytest.mark.parametrize("dtype", [x for x in INTEGERS if x.itemsize < 8], ids=str)
def test_integer_products_wrap(dtype):
    a, b = bits(dtype, 16, 16), bits(dtype, 16, 16, seed=1)
    out = np.full((16, 16), 2**31 - 5, np.int32)
    expected = (a.astype(np.int64) @ b.astype(np.int64) + out).astype(np.int32)
    run(product, a, b, out)
    same(out, expected)


@pytest.mark.parametrize("dtype", [np.float32, np.float16, BF16])
def test_an_f16_sum_is_rounded_every_eight_terms(dtype):
    a, b = (bits(np.int8, 16, 16, seed=seed) >> 1 for seed in (0, 1))
    out = np.ones((16, 16), np.float16)
    run(product, a.astype(dtype), b.astype(dtype), out)
    half = (a[:, :8].astype("d") @ b[:8] + 1).astype("e")
    same(out, (a[:, 8:].astype("d") @ b[8:] + half).astype("e"))


@enceladus.jit
def count(out, start, stop, step):
    trips, checksum = 0, tl.zeros((1,), tl.int64)
    for i in range(start, stop, step):
        trips += 1
        checksum = checksum * 3 + i.to(tl.int64)
    tl.store(out, trips)
    tl.store(out + 1 + tl.arange(0, 1), checksum)


@pytest.mark.parametrize(
    "bounds",
    [(0, 7, 2), (7, 0, -3), (0, 7, -1), (3, 3, 1), (-2, -9, -1), (2**40, 2**40 - 5, -2)],
    ids=str,
)
def test_loops_count_as_range_does(bounds):
    out, checksum = np.zeros(2, np.int64), 0
    run(count, out, *bounds)
    for i in range(*bounds):
        checksum = checksum * 3 + i
    assert out.tolist() == [len(range(*bounds)), checksum]


def test_a_step_of_zero_counts_down_for_ever():
    assert finding(count, np.zeros(2, np.int64), 5, 0, 0) == "hang"


@enceladus.jit
def stride_through(x, steps, out):
    pointers, step = x + tl.load(steps + tl.arange(0, 2)), tl.load(steps)
    for _ in range(2):
        pointers += step
    tl.store(out + tl.arange(0, 2), tl.load(pointers))


def test_unsigned_offsets_are_not_negative():
    out = np.zeros(2, np.int32)
    run(stride_through, np.arange(999, dtype=np.int32), np.array([200, 255], np.uint8), out)
    assert out.tolist() == [600, 655]


@enceladus.jit
def window(x, out, rows, row, column):
    block = tl.make_tensor_descriptor(x, [rows, 5], [5, 1], [4, 4]).load([row, column])
    even, odd = tl.split(tl.reshape(block, (4, 2, 2)))
    swapped = tl.reshape(tl.join(odd, even), (4, 4))
    tl.make_tensor_descriptor(out, [4, 3], [3, 1], [4, 4]).store([0, 0], tl.trans(swapped))


@pytest.mark.parametrize(("rows", "row", "column"), [(3, -2, -1), (3, 1, 3), (-1, 0, 0)])
def test_descriptors_pad_on_every_side(rows, row, column):
    x, out = np.arange(1, 16, dtype="f").reshape(3, 5), np.full((4, 3), -1, "f")
    run(window, x, out, rows, row, column)
    padded = np.pad(x * (rows > 0), 4)[4 + row :, 4 + column :][:4, :4]
    same(out, padded[:, [1, 0, 3, 2]].T[:, :3])


@enceladus.jit
def extrema(memory, x, old, IS_MAX: tl.constexpr, SPREAD: tl.constexpr):
    i = tl.arange(0, 64)
    if IS_MAX:
        seen = tl.atomic_max(memory + i // SPREAD, tl.load(x + i), mask=i < 63)
    else:
        seen = tl.atomic_min(memory + i // SPREAD, tl.load(x + i), mask=i < 63)
    tl.store(old + i, seen)


@pytest.mark.parametrize("is_max", [True, False])
@pytest.mark.parametrize("dtype", [np.float32, np.float16, BF16, np.int8, np.uint16])
def test_atomic_extrema_skip_nans(is_max, dtype):
    values = (
        np.array([NAN, -NAN, 1, -2, INF, -INF, 3, -0.5], "f").astype(dtype)
        if np.dtype(dtype).kind not in "iu"
        else bits(dtype, 8)
    )
    best, x = np.fmax if is_max else np.fmin, np.tile(values, 8)
    before = np.repeat(values, 8)
    memory, old = before.copy(), np.ones(64, dtype)
    run(extrema, memory, x, old, is_max, 1)
    same(memory[:63], best(before.astype("f"), x.astype("f"))[:63])
    same(memory[63:], before[63:])
    same(old, [*before[:63], 0])

    memory = values.copy()  # now eight lanes meet at each element
    run(extrema, memory, x, old, is_max, 8)
    same(memory, [best.reduce(values.astype("f"))] * 8)


@enceladus.jit
def promise(x, KIND: tl.constexpr):
    offsets = tl.load(x + tl.arange(0, 8))
    if KIND == "runs":
        tl.max_contiguous(offsets, 4)
    elif KIND == "multiples":
        tl.multiple_of(offsets, 4)
    else:
        tl.multiple_of(x + offsets, 4)


@pytest.mark.parametrize(
    ("kind", "values", "holds"),
    [
        ("runs", [126, 127, 128, 129, 5, 6, 7, 8], True),
        ("runs", [0, 1, 2, 3, 4, 5, 7, 8], False),
        ("multiples", [8, 9, 10, 11, 4, 16, 0, 12], True),
        ("multiples", [8, 9, 10, 11, 5, 6, 7, 8], False),
        ("multiples", [8, 10, 12, 16, 0, 0, 0, 0], False),
        ("pointers", [0, 1, 2, 3, 4, 5, 6, 7], True),
        ("pointers", [1, 2, 3, 4, 4, 5, 6, 7], False),
    ],
)
def test_hints_are_checked(kind, values, holds):
    assert finding(promise, np.array(values, np.uint8), kind) == (None if holds else "false-assume")


@enceladus.jit
def ticket(counter, out, HOW: tl.constexpr, N: tl.constexpr):
    i = tl.arange(0, N)
    old = tl.load(counter)
    if HOW == "barrier":
        tl.debug_barrier()
    tl.store(counter, old + 1)
    if HOW == "branch":
        if old == 0:
            tl.store(out + i, 1)
    elif HOW == "carried":
        later = 0
        for _ in range(2):
            tl.store(out + i, later)
            later = old
    elif HOW == "scalar":
        tl.store(out, old)
        tl.store(out + 1 + i, 7)
    else:
        tl.store(out + i, old)


@pytest.mark.parametrize(
    ("how", "lanes", "groups", "races"),
    [
        ("tile", 128, 4, True),
        ("branch", 128, 4, True),
        ("carried", 128, 4, True),
        ("barrier", 128, 4, False),
        ("scalar", 128, 4, False),
        ("tile", 32, 4, False),
        ("tile", 128, 1, False),
    ],
)
def test_a_scalar_races_if_other_simd_groups_need_it(how, lanes, groups, races):
    counter, out = np.zeros(1, np.int32), np.zeros(129, np.int32)
    assert finding(ticket, counter, out, how, lanes, num_warps=groups) == (
        "race" if races else None
    )
    assert races or counter[0] == 1
