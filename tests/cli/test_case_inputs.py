"""The inputs that a seed gives are a stored format: this is docs/case-files.md, in Python."""

import bisect
import functools
import math

import ml_dtypes
import numpy as np
import pytest
from case_files import bits, make_buffers

MASK = 2**64 - 1
COUNT = 1031  # odd, and more than two of the generator's runs
INTEGERS = {"i1": 1, "i4": 4, "i8": 8, "i16": 16, "i32": 32, "i64": 64}
NARROW = {
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "f8E4M3FN": ml_dtypes.float8_e4m3fn,
    "f8E5M2": ml_dtypes.float8_e5m2,
    "f8E8M0FNU": ml_dtypes.float8_e8m0fnu,
    "f4E2M1FN": ml_dtypes.float4_e2m1fn,
}
FLOATS = {**NARROW, "tf32": np.float32, "f32": np.float32, "f64": np.float64}


def word(stream, index):
    z = (stream + (index + 1) * 0x9E3779B97F4A7C15) & MASK
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 & MASK
    z = (z ^ z >> 27) * 0x94D049BB133111EB & MASK
    return z ^ z >> 31


def stream_of(seed, name):
    digest = 0xCBF29CE484222325
    for byte in name.encode():
        digest = (digest ^ byte) * 0x100000001B3 & MASK
    return word(seed, digest)


def draw(stream, element, index):
    if element in ("i64", "f64"):
        return word(stream, index)
    return (word(stream, index // 2) >> 32 * (index % 2) & 0xFFFFFFFF) << 32


@functools.cache
def finite_values(element):
    """Every (value, bits) of a narrow format in rising order, without -0."""
    size = np.dtype(NARROW[element]).itemsize
    codes = np.arange(16 if element == "f4E2M1FN" else 256**size, dtype=f"u{size}")
    with np.errstate(invalid="ignore"):
        values = codes.view(NARROW[element]).astype(np.float64).tolist()
    pairs = zip(values, codes.tolist(), strict=True)
    return sorted((v, c) for v, c in pairs if math.isfinite(v) and (v != 0 or c == 0))


def round_down(element, x):
    if element in NARROW:
        table = finite_values(element)
        return table[max(bisect.bisect(table, (x, math.inf)) - 1, 0)][1]
    near = np.array([x], FLOATS[element])
    (code,) = bits(near if float(near[0]) <= x else np.nextafter(near, -np.inf))
    return code if element != "tf32" else (code + (0x1FFF if x < 0 else 0)) & ~0x1FFF


def random_element(stream, element, index, ends=None):
    u = draw(stream, element, index)
    if element in INTEGERS:
        low, high = ends or (0, 2 ** INTEGERS[element])
        return (low + (u * (high - low) >> 64)) % 2 ** INTEGERS[element]
    low, high = ends or (0 if element == "f8E8M0FNU" else -1, 1)
    t = (u >> 12) / 2**52
    x = min(max(low * (1 - t) + high * t, low), math.nextafter(high, -math.inf))
    return round_down(element, x)


def edge_values(element):
    if element in INTEGERS:
        n = INTEGERS[element]
        low = -(2 ** (n - 1))
        values = [0, 1, -1, low, -low - 1, low + 1, -low - 2, 2, -2, n - 1, n, 2 ** (n // 2)]
        return [value % 2**n for value in values]
    info = ml_dtypes.finfo(FLOATS[element])
    tiny, normal, top = float(info.smallest_subnormal), float(info.smallest_normal), float(info.max)
    huge = math.inf if info.bits > 8 else top
    values = [0.0, -0.0, tiny, tiny - normal, normal, 1, top, -top, huge, -huge, 0, -1]
    codes = bits(np.array(values, FLOATS[element]))
    codes[10] = 2 ** (info.bits - 1) - 1
    return codes


def edge_slot(stream, index):
    places = stream ^ MASK
    if index < 16:
        return (index * (word(places, 0) | 1) + (word(places, 0) >> 32)) % 16
    return (word(places, index // 8) >> 8 * (index % 8)) % 64


def test_the_generator_is_splitmix64():
    # The first outputs of Vigna's reference code for the seed 1234567.
    assert [word(1234567, i) for i in range(2)] == [6457827717110365317, 3203168211198807973]


@pytest.mark.parametrize("seed", [0, 2**63 + 5])
def test_random_has_the_documented_bits(tiletest, tmp_path, seed):
    elements = [*INTEGERS, *FLOATS]
    values = {element: f"{element} random[{COUNT}]" for element in elements}
    buffers = make_buffers(tiletest, tmp_path, values, "--seed", seed)
    for element in elements:
        stream = stream_of(seed, element)
        wanted = [random_element(stream, element, i) for i in range(COUNT)]
        assert bits(buffers[element]) == wanted, element


def test_ranges_have_the_documented_bits_and_exclude_their_top(tiletest, tmp_path):
    ranges = [
        ("i8", -3, 4),
        ("i8", 200, 256),
        ("i32", 0, 1000),
        ("i64", -(2**63), 2**63),
        ("i64", 2**64 - 3, 2**64),
        ("f16", -(2.0**-20), 2.0**-13),
        ("f16", -65504.0, 65504.0),
        ("bf16", 1.0, 1.0078125),
        ("f32", 2.0**24, 2.0**24 + 4),
        ("f32", -(2.0**-130), 2.0**-125),
        ("f64", -1.7e308, 1.7e308),
        ("f8E4M3FN", -448.0, 448.0),
    ]
    values = {f"r{i}": f"{e} random({lo},{hi})[{COUNT}]" for i, (e, lo, hi) in enumerate(ranges)}
    buffers = make_buffers(tiletest, tmp_path, values)
    for name, (element, *ends) in zip(values, ranges, strict=True):
        wanted = [random_element(stream_of(0, name), element, i, ends) for i in range(COUNT)]
        assert bits(buffers[name]) == wanted, values[name]
    assert set(buffers["r0"].tolist()) == set(range(-3, 4))
    assert set(buffers["r8"].tolist()) == {2.0**24, 2.0**24 + 2}


def test_edges_have_the_documented_bits(tiletest, tmp_path):
    elements = [*INTEGERS, "f16", "bf16", "f32", "f64", "f8E4M3FN", "f4E2M1FN"]
    buffers = make_buffers(tiletest, tmp_path, {e: f"{e} edges[{COUNT}]" for e in elements})
    for element in elements:
        stream, edges = stream_of(0, element), edge_values(element)
        slots = [edge_slot(stream, i) for i in range(COUNT)]
        wanted = [
            edges[slot] if slot < 12 else random_element(stream, element, i)
            for i, slot in enumerate(slots)
        ]
        assert bits(buffers[element]) == wanted, element
        assert set(wanted[:16]) >= set(edges), element


def test_iota_wraps_integers_and_rounds_floats(tiletest, tmp_path):
    count = 70001
    floats = ["f16", "bf16", "f32", "f64", "f8E4M3FN", "f4E2M1FN"]
    buffers = make_buffers(
        tiletest, tmp_path, {e: f"{e} iota[{count}]" for e in [*INTEGERS, *floats]}
    )
    for element, width in INTEGERS.items():
        assert bits(buffers[element]) == [i % 2**width for i in range(count)], element
    for element in floats:
        info = ml_dtypes.finfo(FLOATS[element])
        exact = np.minimum(np.arange(count), float(info.max) if info.bits <= 8 else math.inf)
        with np.errstate(over="ignore"):
            assert bits(buffers[element]) == bits(exact.astype(FLOATS[element])), element


def test_literals_are_rounded_once(tiletest, tmp_path):
    cases = {
        # Just above a tie, which a trip through a double or a float would land on.
        "a": ("f32 [1.00000005960464477539062500000000001]", [0x3F800001]),
        "b": ("f16 [1.00048828125000000001, 1.00048828125]", [0x3C01, 0x3C00]),
        "c": ("f32 [7, -0.5, 0x1p-126]", [0x40E00000, 0xBF000000, 0x00800000]),
        "d": ("f32 [1e-3, 1., .5, +2, -0]", [0x3A83126F, 0x3F800000, 0x3F000000, 1 << 30, 1 << 31]),
        "e": ("bf16 [inf, -inf, nan, bits(0xFFC1)]", [0x7F80, 0xFF80, 0x7FFF, 0xFFC1]),
        "f": ("i8 [-128, 255, 0x7f, 010]", [0x80, 0xFF, 0x7F, 10]),
        "g": ("i64 [-9223372036854775808, 18446744073709551615]", [2**63, MASK]),
        "h": ("i1 [true, False, 1, 0]", [1, 0, 1, 0]),
        "i": ("f4E2M1FN fill(-6)[3]", [15, 15, 15]),
        "j": ("i16 empty[2]", [0xEBEB, 0xEBEB]),
        "k": ("f64 zeros[2,0]", []),
    }
    buffers = make_buffers(tiletest, tmp_path, {name: value for name, (value, _) in cases.items()})
    assert {name: bits(buffers[name]) for name in cases} == {n: b for n, (_, b) in cases.items()}
