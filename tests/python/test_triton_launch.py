"""`interpret` and `assert_agrees` on Triton kernels, with the real triton and no torch."""

import ml_dtypes
import numpy as np
import pytest

triton = pytest.importorskip("triton")

import tiletest  # noqa: E402
import triton_kernels as k  # noqa: E402
from triton.runtime import _allocation  # noqa: E402
from triton.tools.tensor_descriptor import TensorDescriptor  # noqa: E402


@pytest.mark.parametrize("dtype", [np.float32, np.float16, ml_dtypes.bfloat16, np.uint8])
def test_a_kernel_works_in_place(dtype):
    x, out = np.arange(8).astype(dtype), np.full(8, 9, dtype)
    tiletest.interpret(k.scale, (2,), (x, 7, 3, out), strict=True)
    assert out.tolist() == [0, 3, 6, 9, 12, 15, 18, 9]


def test_arguments_by_name_and_a_grid_that_is_a_function():
    x, out = np.ones(6, "f"), np.zeros(6, "f")
    args = {"x": x, "out": out, "n": 6, "factor": 2.0, "BLOCK": 2, "num_warps": 1}
    tiletest.interpret(k.scale, lambda meta: (meta["n"] // meta["BLOCK"],), args)
    assert out.tolist() == [2] * 6


def test_scalars_are_converted_as_tritons_launcher_does():
    out = np.zeros(8)
    values = 1, -(2**40), 0.1, 1 + 255 / 256 / 128, 0.1, 0.1, True, 2**63 + 2**11
    tiletest.interpret(k.store_scalars, (1,), (out, *values))
    # The launcher truncates to bf16, and rounds to the other types.
    assert out.tolist() == [1, -(2**40), np.float32(0.1), 1, np.float16(0.1), 0.1, 1, values[7]]


@pytest.mark.parametrize("bias", [None, np.array([100], "f")])
def test_tuples_and_none(bias):
    x, out = np.arange(12, dtype="f"), np.zeros(4, "f")
    tiletest.interpret(k.add_all, (1,), (out, ((x[1:], 1), (x, 3)), bias))
    assert out.tolist() == (x[1:5] + x[::3] + (0 if bias is None else 100)).tolist()


def test_a_pointer_reaches_its_whole_allocation_and_no_further():
    x, out = np.arange(12, dtype="f"), np.zeros(8, "f")
    tiletest.interpret(k.overrun, (1,), (x[4:6], 0, 0, out))
    assert out.tolist() == list(range(4, 12))
    with pytest.raises(tiletest.FindingError) as caught:
        tiletest.interpret(k.overrun, (1,), (x[5:], 0, 0, out))
    finding = caught.value.finding
    assert (finding.kind, finding.buffer, finding.lane) == ("out-of-bounds", "x", 7)
    assert (finding.file, finding.line) == (k.__file__, k.overrun.fn.__code__.co_firstlineno + 3)


def test_strict_finds_a_race_but_none_in_an_update_in_place():
    x = np.ones(8, "f")
    tiletest.interpret(k.scale, (2,), (x, 8, 2.0, x), strict=True)
    with pytest.raises(tiletest.FindingError, match="race"):
        tiletest.interpret(k.last_wins, (2,), (np.zeros(1, "i"),), strict=True)


@pytest.mark.parametrize("arch", ["a100", "h100"])  # Triton lowers descriptors for the first
@pytest.mark.parametrize(("padding", "filler"), [("zero", 0), ("nan", np.nan)])
def test_a_host_descriptor(arch, padding, filler):
    x, out = np.arange(24, dtype="f").reshape(3, 8), np.ones((4, 4), "f")
    source = TensorDescriptor(k.Base(x), [3, 2], [8, 1], [4, 4], padding)
    tiletest.interpret(k.copy_block, (1,), (source, out), arch=arch)
    np.testing.assert_array_equal(out, np.pad(x[:, :2], [(0, 1), (0, 2)], constant_values=filler))


def test_a_device_descriptor_needs_an_allocator_as_on_a_gpu():
    x, out = np.arange(16, dtype="f"), np.zeros(16, "f")
    with pytest.raises(RuntimeError, match="no allocator was set"):
        tiletest.interpret(k.copy_through_descriptor, (1,), (x, out))
    token = _allocation._allocator.set(lambda *_: None)
    try:
        tiletest.interpret(k.copy_through_descriptor, (1,), (x, out))
    finally:
        _allocation._allocator.reset(token)
    assert out.tolist() == x.tolist()


def add_up(kernel, n):
    total = np.zeros(1, "i")
    args = {"x": np.arange(n, dtype="i"), "total": total, "n": n}
    tiletest.interpret(kernel, lambda meta: (triton.cdiv(n, meta["BLOCK"]),), args)
    return total[0]


def test_autotune_and_heuristics():
    kernel = k.tuned_sum([4, 8], lambda args: args["n"] % args["BLOCK"] == 0)
    assert add_up(kernel, 12) == 66
    assert kernel.cache == {}, "a real launch would take our choice"


def test_a_fault_in_any_configuration_is_found():
    with pytest.raises(tiletest.FindingError, match="out-of-bounds"):
        add_up(k.tuned_sum([4, 8], lambda args: args["n"] % 4 == 0), 12)


def test_every_configuration_must_match_the_reference():
    def check(is_even):
        x = np.linspace(0.1, 1, 16, dtype=np.float16)
        args = {"x": x, "total": np.zeros(1, np.float16), "n": 12}
        tiletest.assert_matches(
            k.tuned_sum([4, 8], is_even),
            lambda meta: (triton.cdiv(12, meta["BLOCK"]),),
            args,
            lambda x, total, n: total.fill(x[:n].sum()),
        )

    check(lambda args: args["n"] % args["BLOCK"] == 0)
    with pytest.raises(tiletest.DivergenceError):
        check(lambda args: args["n"] % 4 == 0)


def test_precision_names_the_line_that_calls_the_library():
    x, total = np.linspace(0.1, 1, 256, dtype=np.float32), np.zeros(1, np.float32)
    report = tiletest.interpret(k._add_sum, (1,), (x, total, 256, 256, True), precision=True)
    assert "triton_kernels.py:63  addf in f32" in report.text


@pytest.mark.parametrize(("grid", "message"), [((0,), "0 blocks"), ((1, -1), "an axis has")])
def test_a_bad_grid(grid, message):
    with pytest.raises(tiletest.InputError, match=message):
        tiletest.interpret(k.last_wins, grid, (np.zeros(1, "i"),))


def test_the_generated_back_ends_run_the_lowered_kernel():
    x, out = np.arange(8, dtype="f"), np.zeros(8, "f")
    report = tiletest.assert_agrees(k.scale, (2,), (x, 8, 0.5, out), backend="cuda-emu")
    assert [(v.backend, v.verdict) for v in report.verdicts] == [("cuda-emu", "identical")]
    assert out.tolist() == (x / 2).tolist()
