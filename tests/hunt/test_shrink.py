"""--shrink keeps the failure, adds no undefined behaviour, and loses nothing."""

import os
import re
import signal
import subprocess

import pytest
from broken_compilers import miscompiling

EMULATION = "--backend=cuda-emu"


def ops_left(result):
    return int(re.search(r": (\d+) ops, from \d+\n$", result.stdout)[1])


def test_a_miscompile_in_attention(tiletest, shared, tmp_path):
    env, small = miscompiling(tmp_path, "TT_MATHS(exp2)", "TT_MATHS(exp)"), tmp_path / "small.tile"
    case = shared / "cases/attention_causal/kernel.tile"
    assert ops_left(tiletest("--shrink", case, EMULATION, "-o", small, env=env)) <= 15
    assert "= exp2 " in small.read_text()
    assert "diverged" in tiletest(small, EMULATION, "--strict", env=env, status=1).stdout
    tiletest(small, EMULATION, "--strict")


def test_a_flush_stays_a_flush(tiletest, root, tmp_path):
    words = ["--backend=metal-emu", "--no-flush-denormals"]
    case = root / "corpus/reports/subnormal_comparisons.tile"
    assert ops_left(tiletest("--shrink", case, *words, "-o", tmp_path / "s.tile")) <= 10
    assert "subnormals were flushed" in tiletest(tmp_path / "s.tile", words[0], status=1).stdout


@pytest.mark.parametrize(
    "name",
    [
        "out_of_bounds_view",
        "race_broken_locks",
        "unspecified_in_matmul",
        "hang_waiting",
        "overflow_flags",
    ],
)
def test_a_finding(tiletest, root, tmp_path, name):
    case, small = root / f"corpus/faults/{name}.tile", tmp_path / "small.tile"
    kind = re.search(r"expect error (\S+)", case.read_text())[1]
    assert ops_left(tiletest("--shrink", case, "-o", small)) <= 12
    assert f": error: {kind}: " in tiletest(small, status=1).stdout


def test_an_interrupt_keeps_the_best_so_far(tiletest, build, root, tmp_path):
    env, small = miscompiling(tmp_path, "TT_MATHS(exp)", "TT_MATHS(exp2)"), tmp_path / "small.tile"
    command = [build / "tiletest", "--shrink", root / "corpus/softmax.tile", EMULATION, "-o", small]
    with subprocess.Popen(
        command,
        env={**os.environ, **env, "XDG_CACHE_HOME": str(tmp_path)},
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        for _ in ("the failure", "the first size", "a smaller one"):
            process.stdout.readline()
        process.send_signal(signal.SIGTERM)
        rest = process.stdout.read()
    assert process.returncode == -signal.SIGTERM
    left, before = map(int, re.search(r": (\d+) ops, from (\d+)", rest).groups())
    assert left < before
    tiletest(small, EMULATION, env=env, status=1)


def test_what_cannot_be_shrunk_is_refused(tiletest, root, tmp_path):
    case, out = tmp_path / "a.tile", tmp_path / "b.tile"
    case.write_text((root / "corpus/softmax.tile").read_text())
    assert "-o small.tile" in tiletest("--shrink", case, status=2).output
    assert "overwrite" in tiletest("--shrink", case, "-o", case, status=2).output
    assert "no finding" in tiletest("--shrink", case, "-o", out, status=2).output
    assert not out.exists()


ZERO_STEP = """\
//! launch grid=1
//! arg x = zeros[1]
//! arg s = 0
cuda_tile.module @kernels {
  entry @k(%x: tile<ptr<i32>>, %s: tile<i32>) {
    %z = constant <i32: 0> : tile<i32>
    %one = constant <i32: 1> : tile<i32>
    %n = constant <i32: 100> : tile<i32>
    %r = loop iter_values(%i = %z) : tile<i32> -> tile<i32> {
      %a = addi %i, %one : tile<i32>
      %c = cmpi equal %a, %n, signed : tile<i32> -> tile<i1>
      if %c {
        break %a : tile<i32>
      }
      continue %a : tile<i32>
    }
    for %t in (%z to %r, step %s) : tile<i32> {
      continue
    }
    return
  }
}
"""


def test_a_cut_that_makes_another_loop_endless_is_dropped(tiletest, tmp_path):
    (tmp_path / "a.tile").write_text(ZERO_STEP)
    assert ops_left(tiletest("--shrink", tmp_path / "a.tile", "-o", tmp_path / "b.tile")) <= 6
    assert "the loop's step is 0" in tiletest(tmp_path / "b.tile", status=1).stdout
