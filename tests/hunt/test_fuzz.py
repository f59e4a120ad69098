"""--fuzz, with honest back ends and with compilers that are broken on purpose."""

import hashlib
import re

import pytest
from broken_compilers import crashing_on, miscompiling
from plant import FAULTS


def test_kernels_are_valid_and_strictly_clean_and_reach_everything(tiletest):
    output = tiletest("--fuzz", 600, "--no-diff").stdout
    assert output == "reached 102 of 102 ops and 17 of 17 element types\n600 kernels, 0 failed\n"


@pytest.mark.parametrize(("backend", "count"), [("cuda-emu", 40), ("metal-emu", 40), ("opencl", 4)])
def test_a_quick_batch_agrees(tiletest, backend, count):
    result = tiletest("--fuzz", count, "--seed", count, "--backend", backend, status=None)
    if result.returncode == 77:
        pytest.skip(result.stdout)
    assert result.stdout.endswith(f"\n{count} kernels, 0 failed\n")
    assert re.search(r"verdicts: \d+ identical", result.stdout)


def test_every_path_gives_the_same_bits(tiletest):
    words = ["--fuzz", 300, "--seed", 5, "--no-diff", "--no-strict", "--hash"]
    assert tiletest(*words).stdout == tiletest(*words, "--vector-path=scalar").stdout


def test_a_seed_gives_the_kernels_that_it_always_gave(tiletest, tmp_path):
    """The digest pins version 1 of the generator."""
    tiletest("--fuzz", 200, "--seed", 7, "--no-diff", "--keep-all", "-o", tmp_path, "-j2")
    texts = b"".join((tmp_path / f"passed/kernel-7-{n}.tile").read_bytes() for n in range(200))
    assert hashlib.sha256(texts).hexdigest()[:16] == "85aab0f69bf6c4ca"
    assert tiletest(tmp_path).stdout.endswith("\n200 passed\n")


def test_generator_3_nests_scans_and_reduces_and_keeps_its_kernels(tiletest, tmp_path):
    tiletest("--fuzz", 200, "--generator", 3, "--no-diff", "--keep-all", "-o", tmp_path)
    texts = [(tmp_path / f"passed/kernel-0-{n}.tile").read_text() for n in range(200)]
    assert hashlib.sha256("".join(texts).encode()).hexdigest()[:16] == "7a2fffaa54037cbb"
    for outer in ("for", "loop", "if"):
        for inner in ("scan", "reduce"):
            nested = rf"^( +)(%.* = )?{outer} .*\n(\1 .*\n)*?\1  %.* = {inner} "
            assert sum(bool(re.search(nested, text, re.MULTILINE)) for text in texts) >= 20


# With several threads, PoCL 3.1 miscompiles kernel 8.
@pytest.mark.parametrize(("backend", "count"), [("cuda-emu", 12), ("metal-emu", 12), ("opencl", 2)])
def test_nested_barriers_agree(tiletest, backend, count):
    words = ["--fuzz", count, "--generator", 3, "--first", 8, "--backend", backend]
    result = tiletest(*words, status=None)
    if result.returncode == 77:
        pytest.skip(result.stdout)
    assert result.stdout.endswith(f"\n{count} kernels, 0 failed\n")
    assert re.search(r"verdicts: \d+ identical", result.stdout)


def test_a_kernel_without_parameters_is_saved_as_a_case(tiletest, tmp_path):
    tiletest("--fuzz", 1, "--first", 107, "--no-diff", "--keep-all", "-o", tmp_path)
    text = (tmp_path / "passed/kernel-0-107.tile").read_text()
    assert "@fuzz()" in text
    assert "//! launch grid=" in text


def test_first_and_shard_choose_among_the_same_kernels(tiletest):
    def hashes(*words):
        return re.findall("hash: .*", tiletest(*words, "--no-diff", "--hash").stdout)

    every = hashes("--fuzz", 9)
    assert hashes("--fuzz", 2, "--first", 7) == every[7:]
    assert hashes("--fuzz", 9, "--shard", "2/3") in (every[1::3], every[2::3])


def test_a_miscompile_is_shrunk_grouped_and_saved(tiletest, tmp_path):
    env = miscompiling(tmp_path, "return x < 0 ? 0ul - (ulong)x : (ulong)x", "return (ulong)x")
    words = ["--fuzz", 200, "--backend=cuda-emu", "--fail-fast", "-o", tmp_path / "found"]
    output = tiletest(*words, env=env, status=1).stdout
    (case,) = tmp_path.glob("found/*/*.tile")
    assert re.fullmatch(r"cuda-emu-diverged\+.*(absi|divi|remi|itof).*", case.parent.name)
    assert int(re.search(r"saved, with (\d+) ops", output)[1]) <= 15
    tiletest(case, "--backend=cuda-emu", env=env, status=1)
    tiletest(case, "--backend=cuda-emu")
    repeat = re.search("repeat: tiletest (.*)", output)[1].split()
    assert tiletest(*repeat, env=env, status=1).stdout.count("diverged") == 3


def test_a_crash_is_found_without_running_anything(tiletest, tmp_path):
    words = [
        "--fuzz",
        50,
        "--backend=cuda-emu",
        "--compile-only",
        "--fail-fast",
        "-o",
        tmp_path / "f",
    ]
    tiletest(*words, env=crashing_on(tmp_path, "= scan"), status=1)
    (case,) = tmp_path.glob("f/*/*.tile")
    assert "= scan" in case.read_text()
    assert case.read_text().count("\n    ") <= 8


def test_a_missing_back_end_is_no_pass(tiletest):
    tiletest("--fuzz", 1, "--backend=cuda-emu", env={"TILETEST_CXX": "absent"}, status=77)


def test_the_planted_faults_still_fit_the_source(root):
    assert [
        title for title, name, text, _ in FAULTS if (root / name).read_text().count(text) != 1
    ] == []
