"""Buffers that are checked and summarised piece by piece, and the memory that they take."""

import os
import re
import subprocess
import sys

import ml_dtypes
import numpy as np
import pytest
from case_files import write_case

COUNT = 200_003
FLOATS = {"f16": np.float16, "bf16": ml_dtypes.bfloat16, "f32": np.float32, "f64": np.float64}

# Block `i` stores its number plus one at `to[start + i]`.
STORES = """cuda_tile.module @m {
  entry @stores(%to: tile<ptr<i8>>, %start: tile<i64>) {
    %i, %j, %k = get_tile_block_id : tile<i32>
    %wide = exti %i signed : tile<i32> -> tile<i64>
    %index = addi %start, %wide : tile<i64>
    %there = offset %to, %index : tile<ptr<i8>>, tile<i64> -> tile<ptr<i8>>
    %narrow = trunci %i : tile<i32> -> tile<i8>
    %one = constant <i8: 1> : tile<i8>
    %value = addi %narrow, %one : tile<i8>
    %t = store_ptr_tko weak %there, %value : tile<ptr<i8>>, tile<i8> -> token
    return
  }
}
"""


@pytest.mark.parametrize("pattern", ["iota", "random", "random(1,3)", "edges", "fill(2)", "empty"])
def test_a_pattern_is_the_same_in_pieces(tiletest, tmp_path, pattern):
    lines = ["launch grid=1"]
    for element in ["i4", "i8", "f16", "i32", "f64"]:
        value = f"{pattern}[{COUNT}]"
        lines += [f"buffer {element} = {element} {value}", f"expect {element} = {value}"]
    assert tiletest(write_case(tmp_path, lines)).stdout.count(": met") == 5


@pytest.mark.parametrize("order", ["C", "F"])
def test_a_file_is_judged_to_its_last_element(tiletest, tmp_path, order):
    want = np.arange(3 * COUNT, dtype=np.int32).reshape(3, COUNT).copy(order)
    want[1, 7], want[2, -1] = 0, -5
    np.save(tmp_path / "want.npy", want)
    lines = ["launch grid=1", f"buffer b = i32 iota[3,{COUNT}]", 'expect b = "want.npy"']
    output = tiletest(write_case(tmp_path, lines), status=1).stdout
    assert f"2 of {3 * COUNT} elements differ" in output
    assert f"first b[1, 7]  got {COUNT + 7} " in output
    assert re.search(rf"worst b\[2, {COUNT - 1}\].* expected -5 ", output)


@pytest.mark.parametrize("element", FLOATS)
@pytest.mark.parametrize(
    ("rtol", "atol", "ulp"), [(0.01, 0, 0), (0, 0.5, 0), (3, 1e-6, 0), (0, 0, 2)]
)
def test_tolerances_refuse_what_numpy_refuses(tiletest, tmp_path, element, rtol, atol, ulp):
    size, rng = np.dtype(FLOATS[element]).itemsize, np.random.default_rng(1)
    sign = 1 << (8 * size - 1)
    want = rng.integers(0, 2 * sign, 40_000, dtype=f"u{size}")
    steps = rng.integers(0, 4, want.size) << rng.choice([0, 0, 8 * size - 12], want.size)
    got = (want + steps.astype(want.dtype)) ^ (rng.random(want.size) < 0.1) * want.dtype.type(sign)
    with np.errstate(all="ignore"):
        a, b = (bits.view(FLOATS[element]).astype(np.float64) for bits in (got, want))
        scale = np.where(abs(b) > 1e300, 0.25, 1)  # exact, and keeps the difference finite
        close = abs(a * scale - b * scale) <= atol * scale + rtol * abs(b * scale)
    ranks = [[n if n < sign else sign - n for n in bits.tolist()] for bits in (got, want)]
    close |= [abs(x - y) <= ulp for x, y in zip(*ranks, strict=True)]
    passes = np.where(np.isfinite(a) & np.isfinite(b), close, (a == b) | np.isnan(a) & np.isnan(b))
    for name, bits in (("got", got), ("want", want)):
        np.save(tmp_path / f"{name}.npy", bits.view(FLOATS[element]))
    lines = ["launch grid=1", f'buffer b = {element} "got.npy"']
    lines += [f'expect b = "want.npy" rtol={rtol} atol={atol} ulp={ulp}']
    output = tiletest(write_case(tmp_path, lines), status=1).stdout
    assert f": {np.count_nonzero(~passes)} of {want.size} elements differ" in output


@pytest.mark.parametrize(
    ("element", "values", "summary"),
    [
        ("f16", "1, nan, -inf, 6e-8", "min -inf, max 1, 3 NaN"),
        ("bf16", "-1, -2, -3, bits(0xFFFF)", "min -3, max -1, 3 NaN"),
        ("tf32", "1, inf, 0.5, 2", "min 0.5, max inf"),
        ("f64", "0, -0.0, 0, 0", "min -0, max 0"),
        ("f32", "nan, nan, nan, nan", "], 12 NaN"),
        ("f8E4M3FN", "448, nan, -16, 0", "min -16, max 448, 3 NaN"),
        ("f8E8M0FNU", "1, 4, nan, 0.5", "min 0.5, max 4, 3 NaN"),
        ("f4E2M1FN", "1, -6, 6, 0", "min -6, max 6"),
        ("i1", "1, 0, 1, 1", "min 0, max 1"),
        ("i4", "1, -8, 7, 0", "min -8, max 7"),
        ("i64", "1, -9223372036854775808, 7, 0", "min -9223372036854775808, max 7"),
    ],
)
def test_the_range_of_each_type(tiletest, tmp_path, element, values, summary):
    lines = ["launch grid=1", f"buffer b = {element} [{values}, {values}, {values}]"]
    assert f"{summary}\n" in tiletest(write_case(tmp_path, lines), "-v").stdout


def test_more_than_2_to_the_31_elements_in_little_more_than_their_memory(
    build, sanitized, tmp_path
):
    count = 2**31 + 10
    if os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE") < 4 * count:
        pytest.skip("this machine has too little memory")
    if sanitized:
        pytest.skip("a sanitizer has memory of its own")
    lines = ["launch grid=2", f"arg to = zeros[{count}]", f"arg start = {count - 2}"]
    lines += [f"expect to = zeros[{count}]"]
    (tmp_path / "a.tile").write_text("".join(f"//! {line}\n" for line in lines) + STORES)
    command = [build / "tiletest", tmp_path / "a.tile"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env={}) as process:
        output = process.stdout.read()
        usage = os.wait4(process.pid, 0)[2]
    assert "[0, 0, 0, ..., 0, 1, 2], min 0, max 2" in output
    assert f"2 of {count} elements differ" in output
    assert f"worst to[{count - 1}]  got 2" in output
    assert usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) < 1.1 * count + 20e6
