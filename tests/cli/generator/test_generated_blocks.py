"""Locks, prints, asserts, planted faults, and what a device cannot do."""

import re

import block_kernels as kernels
import pytest
from generated_runs import EMULATIONS, EXECUTORS, run_on, verdicts


@pytest.fixture
def run(tiletest, tmp_path):
    def run_text(backend, text, *options, status=0):
        (tmp_path / "case.tile").write_text(text)
        return run_on(tiletest, backend, tmp_path / "case.tile", *options, status=status)

    return run_text


@pytest.fixture
def run_edited(run, tmp_path):
    """Runs the case after replacing the first `old` in its kernel with `new`."""

    def edit(backend, text, old, new, *options):
        dump = tmp_path / "dump"
        assert verdicts(run(backend, text, "--dump", dump)) == ["identical"]
        (source,) = (path for path in dump.glob("*/*") if path.suffix in (".cu", ".metal", ".cl"))
        prelude, marker, body = source.read_text().partition("TT_KERNEL {")
        assert old in body
        source.write_text(prelude + marker + body.replace(old, new, 1))
        return run(backend, text, "--override", dump, *options, status=1)

    return edit


@pytest.mark.parametrize("backend", EXECUTORS)
def test_a_spin_lock(run, backend):
    output = run(backend, kernels.LOCK, "--explain")
    assert verdicts(output) == ["identical"]
    line = kernels.line_of(kernels.LOCK, "loop")
    assert f"loop, line {line} may wait for another block" in output


@pytest.mark.parametrize("backend", EXECUTORS)
def test_blocks_that_wait_for_earlier_ones(run, backend):
    assert verdicts(run(backend, kernels.relay(range(8)))) == ["identical"]


def test_cuda_blocks_may_wait_for_later_ones(run):
    assert verdicts(run("cuda-emu", kernels.relay(range(8)[::-1]))) == ["identical"]


@pytest.mark.parametrize("backend", ["metal-emu", "opencl"])
def test_a_wait_that_the_device_cannot_end_is_unsupported(run, backend):
    text = kernels.relay(range(8)[::-1])
    output = run(backend, text, status=77)
    assert verdicts(output) == ["unsupported"]
    assert re.search(
        rf"case.tile:{kernels.line_of(text, 'loop')}\b.*waits for a later block", output
    )


@pytest.mark.parametrize(
    ("text", "op", "lacks"),
    [
        pytest.param(kernels.NEEDS_F64, "itof", "f64", id="f64"),
        pytest.param(kernels.NEEDS_WIDE_ATOMICS, "atomic_rmw_tko", "64-bit atomics", id="atomics"),
    ],
)
def test_what_metal_lacks_is_unsupported(run, text, op, lacks):
    output = run("metal-emu", text, status=77)
    assert verdicts(output) == ["unsupported"]
    assert re.search(rf"case.tile:{kernels.line_of(text, op)}\b.*`{op}` needs {lacks}", output)
    assert verdicts(run("cuda-emu", text)) == ["identical"]


@pytest.mark.parametrize("backend", EXECUTORS)
def test_prints_are_compared(run_edited, backend):
    output = run_edited(backend, kernels.TALKER, "k < 2u", "k < 1u")
    assert verdicts(output) == ["diverged"]
    assert re.search(
        r"interpreter.*block 1, turn 0: \[\[0.50*, -1.50*\], .* \[-1, 4294967296\]", output
    )
    assert re.search(rf"{backend}.*block 1, turn 0: .* \[-1, 0\]", output)


@pytest.mark.parametrize("backend", EXECUTORS)
def test_an_assert_fails_on_the_device_too(run, backend):
    output = run(backend, kernels.ASSERTING, "--force", status=None)
    assert re.search(rf'{backend} .* skipped\n +lane 77 " \*/ is here\n +in assert at', output)


def test_an_assert_that_fails_on_the_interpreter_alone(run, tmp_path):
    run("cuda-emu", kernels.ASSERTING, "--force", "--dump", tmp_path, status=None)
    source = tmp_path / "cuda-emu/kernel.cu"
    source.write_text(source.read_text().replace("77u", "200u"))
    output = run("cuda-emu", kernels.ASSERTING, "--force", "--override", tmp_path, status=1)
    assert verdicts(output) == ["diverged"]
    assert "no assert failed here" in output


@pytest.mark.parametrize("backend", EXECUTORS)
def test_an_assert_that_fails_on_the_device_alone(run_edited, backend):
    holding = kernels.ASSERTING.replace("i32: 77", "i32: 200").replace(
        "//! expect error assert\n", ""
    )
    output = run_edited(backend, holding, "200u", "77u")
    assert verdicts(output) == ["diverged"]
    assert 'lane 77 " */ is here' in output


def test_a_stray_access_is_dropped_and_named(run):
    output = run("metal-emu", kernels.STRAYING, "--force", status=None)
    assert "byte 508 of `x`, which has 508" in output


@pytest.mark.parametrize("backend", EXECUTORS)
def test_a_wrong_index_diverges(run_edited, backend):
    output = run_edited(backend, kernels.TRANSPOSE, "(i & 7u)", "(i & 6u)")
    assert verdicts(output) == ["diverged"]
    assert "argument 1 `out` (i32[128]): 64 of 128 elements differ" in output


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("backend", EMULATIONS)
def test_a_missing_barrier_diverges(run_edited, backend, seed):
    output = run_edited(backend, kernels.TRANSPOSE, "TT_BARRIER();", "", f"--seed={seed}")
    assert verdicts(output) == ["diverged"]
    assert "argument 1 `out`" in output


@pytest.mark.parametrize("backend", EMULATIONS)
def test_a_barrier_that_some_threads_miss_fails(run_edited, backend):
    output = run_edited(backend, kernels.TRANSPOSE, "TT_BARRIER();", "if (tt_thread) TT_BARRIER();")
    assert verdicts(output) == ["failed"]
    assert "only some threads of block 0 reach the barrier on line" in output


def test_explain_says_where_each_tile_lives(run):
    output = run("metal-emu", kernels.TRANSPOSE, "--explain")
    assert "threads: 64 for each block; barriers in the text: 1" in output
    assert re.search(r"threadgroup memory: \d+ of 32768 bytes", output)
    line = kernels.line_of(kernels.TRANSPOSE, "load_ptr_tko")
    assert f"%flat = load_ptr_tko, line {line}: 128 x i32, in threadgroup memory at" in output
