"""One case: its report, its status, and the modes that look at it."""

import re
import subprocess

import numpy as np
import pytest
from small_cases import (
    ENDLESS,
    FAILING,
    HALVE,
    INVALID,
    PASSING,
    STRAYING,
    SUBNORMAL,
    WARNING,
    launch,
    printing,
    write,
)


@pytest.fixture
def run(tiletest, tmp_path):
    def run_text(text, *words, **keywords):
        write(tmp_path, {"a.tile": text})
        return tiletest(*words, "a.tile", cwd=tmp_path, **keywords)

    return run_text


@pytest.fixture
def results(launches, tmp_path):
    def run_text(text, *words, **keywords):
        write(tmp_path, {"a.tile": text})
        return launches(*words, "a.tile", cwd=tmp_path, **keywords)

    return run_text


def verdicts(results):
    return [comparison["verdict"] for result in results for comparison in result["comparisons"]]


def first_diverging(result):
    return result["comparisons"][0]["buffers"][-1]["diverging"]["first"]["index"]


def test_a_pass(run):
    assert run(PASSING).output == (
        "a.tile  @halve  grid 3\n"
        "  wrote argument 1 `out` (f32[3]) = [1, 2, 3]\n"
        "  expect out: met\n"
        "1 passed\n"
    )
    assert run(PASSING, "-q").output == ""
    assert "argument 0 `x` (f32[3]) = [2, 4, 6]" in run(PASSING, "-v").stdout


def test_a_long_result_is_shortened(run):
    x = "[2, 4, 6, nan, -8, 100, nan, 0, 0, 10, 12, 14]"
    output = run(launch(x, None, 12, 12) + HALVE).stdout
    assert "[1, 2, 3, ..., 5, 6, 7], min -4, max 50, 2 NaN\n" in output


@pytest.mark.parametrize("words", [[], ["-q"]])
def test_a_failed_expectation(run, words):
    output = run(FAILING, *words, status=1).stdout
    assert "expect out: not met (a.tile:4)" in output
    assert "out[2]" in output


def test_bad_input_goes_to_stderr(run):
    result = run(INVALID, status=2)
    assert result.stdout == ""
    assert result.stderr.startswith("a.tile:11:10: error: ")


def test_a_finding(run):
    lines = run(STRAYING, status=1).stdout.splitlines()
    assert lines[1].startswith("a.tile:8:")
    assert ": error: out-of-bounds: " in lines[1]
    assert "load_ptr_tko weak %from" in lines[2]
    assert lines[3].endswith("^")
    assert lines[4].startswith("  load_ptr_tko in block (3,0,0)")
    assert "argument 0 `x`" in lines[4]


def test_a_warning_gives_both_ends_and_passes(run):
    output = run(WARNING).stdout
    assert re.search(r"^a.tile:13:\d+: warning: unspecified-value: ", output, re.M)
    assert re.search(r"^a.tile:9:\d+: note: ", output, re.M)
    assert "3 times in all" in output
    assert output.endswith("1 passed, 1 warning\n")


def test_a_finding_leads_with_the_users_line(run, tiletest, tmp_path):
    located = 'tile<f32>, token loc(callsite("k.py":2:11 at "k.py":5:4))'
    source = "def fetch(x):\n    return ct.gather(x, i)\n\ndef kernel(x):\n    fetch(x)\n"
    text = STRAYING.replace("tile<f32>, token", located)
    assert "load_ptr_tko weak %from" in run(text, status=1).stdout
    write(tmp_path, {"k.py": source})
    lines = tiletest(tmp_path / "a.tile", status=1).stdout.splitlines()
    assert lines[1].startswith(f"{tmp_path}/k.py:2:12: error: out-of-bounds")
    assert lines[3].index("^") == lines[2].index("ct.gather")
    assert lines[4].endswith("inlined at k.py:5:5")
    assert lines[5].startswith("  in block (3,0,0)")
    detailed = tiletest(tmp_path / "a.tile", "-v", status=1).stdout
    assert f"load_ptr_tko at {tmp_path}/a.tile:8 in block" in detailed


def test_a_finding_in_bytecode_names_a_line_of_its_print(run):
    run(STRAYING, "--emit-bytecode", "k.bc")
    output = run(STRAYING, "--module", "k.bc", status=1).stdout
    line = int(re.search(r"load_ptr_tko at k.bc:(\d+)", output)[1])
    assert "load_ptr_tko" in run(STRAYING, "--module=k.bc", "--print").stdout.splitlines()[line - 1]


@pytest.mark.parametrize(
    ("text", "kind", "status", "message"),
    [
        (STRAYING, "out-of-bounds", 0, "expect error out-of-bounds: met"),
        (STRAYING, "assert", 1, "not met; the launch ended in out-of-bounds"),
        (PASSING, "hang", 1, "not met; the launch ended without an error"),
        (WARNING, "unspecified-value", 1, "only under --strict"),
    ],
    ids=["met", "another", "none", "warning"],
)
def test_expect_error(run, text, kind, status, message):
    text = text.replace("cuda_tile.module", f"//! expect error {kind}\ncuda_tile.module")
    assert message in run(text, status=status).stdout


def test_timeout(results):
    assert results(ENDLESS, "--timeout", "0.05", status=1)[0]["findings"][0]["kind"] == "hang"


def test_stop_at_nan(run, results):
    text = launch("[1, 3e38, 1]", None) + HALVE.replace("0.5", "2.0")
    run(text)
    (finding,) = results(text, "--stop-at-nan", status=1)[0]["findings"]
    assert (finding["site"]["op"], finding["block"]) == ("mulf", [1, 0, 0])


def test_prints_are_passed_on(run):
    assert "\nhi\nhi\nhi\n" in run(printing(r"hi\n")).stdout
    assert "\nhihihi\n" in run(printing("hi")).stdout


def test_trace_shows_one_block(run):
    output = run(launch("[10, 30, 50]", None) + HALVE, "--trace", "--block", "1", "-q").stdout
    assert output.count("mulf") == 1
    assert re.search(r"^ +10 \| %b = mulf %a, %half : .*\n +%b = 15$", output, re.M)


def test_time_is_given_for_each_launch(run):
    output = run(launch() + PASSING, "--time", "-q").stdout
    assert len(re.findall(r"^interpreter: \d+\.\d+ s$", output, re.M)) == 2


def test_the_hash_covers_buffers_prints_and_findings(run, results):
    def hashed(text, *words):
        return results(text, "--hash", *words, status=None)[0]["hash"]

    assert f"\nhash: {hashed(PASSING)}\n" in run(PASSING, "--hash").stdout
    assert hashed(PASSING) == hashed(FAILING, "-j2", "--vector-path", "scalar")
    changed = [PASSING, SUBNORMAL, printing("a"), printing("b"), STRAYING]
    assert len({hashed(text) for text in changed}) == len(changed)


def test_save_and_against(run, results, tmp_path):
    run(PASSING, "--save", "kept/here")
    saved = tmp_path / "kept/here/out.npy"
    assert np.load(saved).tolist() == [1, 2, 3]
    assert verdicts(results(PASSING, "--against", "kept/here")) == ["identical"]
    np.save(saved, np.float32([1, 2, 5]))
    assert first_diverging(results(PASSING, "--against", "kept/here", status=1)[0]) == 2
    run(PASSING, "--against", "kept/here", "--save", "kept/../kept/here", status=2)
    assert np.load(saved).tolist() == [1, 2, 5]


def test_each_launch_has_a_subfolder(run, results, tmp_path):
    text = launch() + launch("[8, 8, 8]", None) + HALVE
    run(text, "--save", "kept")
    assert np.load(tmp_path / "kept/2/out.npy").tolist() == [4, 4, 4]
    assert verdicts(results(text, "--against", "kept")) == ["identical"] * 2
    assert verdicts(results(text, "--against", "kept", "--launch", "2")) == ["identical"]


@pytest.mark.parametrize("folder", ["kept/cuda-emu", "kept/cuda-emu/"])
def test_a_back_ends_saved_results_are_found_for_each_launch(run, results, tmp_path, folder):
    text = launch() + launch("[8, 8, 8]", None) + HALVE
    run(text, "--backend", "cuda-emu", "--save", "kept")
    assert verdicts(results(text, "--against", folder)) == ["identical"] * 2
    np.save(tmp_path / "kept/2/cuda-emu/out.npy", np.float32([4, 5, 4]))
    assert first_diverging(results(text, "--against", folder, status=1)[1]) == 1
    assert "kept/1/metal" in run(text, "--against", "kept/metal", status=2).output


@pytest.mark.parametrize(("text", "status"), [(INVALID, 2), (STRAYING, 1)], ids=["input", "error"])
def test_nothing_is_saved_of_a_launch_that_did_not_end(run, tmp_path, text, status):
    run(text, "--save", "kept", status=status)
    assert not (tmp_path / "kept").exists()


def test_a_later_origin_chooses_between_exact_and_a_tolerance(run, tmp_path):
    write(tmp_path, {"b.mlir": HALVE.replace("0.5", "0.501")})
    run("//! options --exact\n" + PASSING, "--with", "b.mlir", "--rtol", "0.01")
    run("//! options --rtol 0.01\n" + PASSING, "--with", "b.mlir", "--exact", status=1)


def test_a_diff(run, tmp_path):
    output = run(SUBNORMAL, "--backend", "cuda-emu,metal-emu", "--save", "kept", status=1).stdout
    assert re.search(r"cuda-emu +emulation +identical\n +metal-emu +emulation +diverged", output)
    assert np.load(tmp_path / "kept/out.npy")[1] == 2.0**-127
    assert np.load(tmp_path / "kept/metal-emu/out.npy")[1] == 0
    run(SUBNORMAL, "--backend", "metal-emu", "--flush-denormals")


def test_a_default_back_end_starts_no_diff(results):
    assert verdicts(results(PASSING, env={"TILETEST_OPTIONS": "--backend cuda-emu"})) == []


def test_an_error_reaches_no_back_end(results):
    assert verdicts(results(STRAYING, "--backend", "cuda-emu", status=1)) == []


def test_77_for_a_missing_back_end_or_nothing_compared(run, results):
    doubles = PASSING.replace("f32", "f64")
    assert verdicts(results(doubles, "--backend=metal-emu", status=77)) == ["unsupported"]
    (result,) = results(PASSING, "--backend", "cuda-emu,metal", status=None)
    if "skipped" not in verdicts([result]):
        pytest.skip("this machine has Metal")
    assert result["status"] == 77
    run(FAILING, "--backend", "metal", status=1)


def test_compile_only_needs_no_arguments(results):
    assert verdicts(results(HALVE, "--compile-only", "--backend", "cuda-emu")) == ["compiled"]


def test_verify_runs_nothing(run):
    assert run(STRAYING, "--verify").output == "a.tile  valid\n"
    assert run(STRAYING, "--verify", "-q").output == ""
    assert run(INVALID, "--verify", status=2).stdout == ""


def test_emit_bytecode(run, tmp_path):
    run(PASSING, "--emit-bytecode", "k.bc", "--bytecode-version", "13.2")
    written = (tmp_path / "k.bc").read_bytes()
    assert written.startswith(b"\x7fTileIR\0\x0d\x02")
    run(INVALID, "--emit-bytecode", "k.bc", status=2)
    assert (tmp_path / "k.bc").read_bytes() == written
    assert run(PASSING, "--emit-bytecode", "-").stdout.startswith("\x7fTileIR")
    assert "takes one file" in run(PASSING, "--emit-bytecode", "2.bc", "k.bc", status=2).stderr


def test_output_that_is_lost_is_no_pass(build, tmp_path):
    case = write(tmp_path, {"a.tile": PASSING})
    with case.open() as unwritable:
        result = subprocess.run(
            [build / "tiletest", "--print", case], stdout=unwritable, stderr=subprocess.PIPE
        )
    assert result.returncode == 2
    assert b"cannot write the output" in result.stderr
