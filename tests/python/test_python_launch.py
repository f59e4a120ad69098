"""tiletest.interpret and tiletest.assert_agrees, on NumPy arrays."""

import dataclasses
import inspect
import io
import pickle
import threading
import traceback

import ml_dtypes
import numpy as np
import pytest

ct = pytest.importorskip("cuda.tile")

import cutile_kernels as k  # noqa: E402
import tiletest as tt  # noqa: E402

SMALLEST_NORMAL = np.float32(2.0**-126)


def floats(n):
    return np.arange(1, n + 1, dtype=np.float32)


def test_a_launch_runs_in_place():
    x, out = floats(10), np.zeros(10, np.float32)
    report = tt.interpret(k.scale, (3,), (x, out, 0.1))
    np.testing.assert_array_equal(out, x * np.float32(0.1))
    assert (report.status, report.findings, report.verdicts) == (0, (), ())
    assert "wrote argument 3 `out` (f32[10])" in report.text


@pytest.mark.parametrize(
    "name",
    "bool int8 uint8 int16 uint16 int32 uint32 int64 uint64 float16 float32 float64 "  # noqa: SIM905
    "bfloat16 float8_e4m3fn float8_e5m2 float8_e8m0fnu".split(),
)
def test_every_element_type(name):
    x = (2 ** (np.arange(16) % 7)).reshape(4, 4).astype(getattr(ml_dtypes, name, name))
    out = np.zeros_like(x)
    tt.interpret(k.copy, (1,), (x, out))
    assert out.tobytes() == x.tobytes()


@pytest.mark.parametrize("seed", range(12))
def test_strided_views_of_one_array(seed):
    """Both views are cut from one allocation, and may overlap. A tile is loaded before any store."""
    random = np.random.default_rng(seed)
    whole = floats(256).reshape(16, 16)
    expected = whole.copy()

    def cut():
        rows, columns = (
            slice(start, start + 4 * step, step)
            for start, step in zip(random.integers(0, 5, 2), random.integers(1, 4, 2), strict=True)
        )
        axes = random.permutation(2)
        return [array[rows, columns].transpose(axes) for array in (whole, expected)]

    (source, expected_source), (target, expected_target) = cut(), cut()
    expected_target[...] = expected_source.copy()
    tt.interpret(k.copy, (1,), (source, target))
    np.testing.assert_array_equal(whole, expected)


def test_aliases_of_different_types_see_each_others_writes():
    @ct.kernel
    def kernel(as_floats, as_bits, out):
        if ct.bid(0) == 0:
            ct.store(as_floats, (0,), ct.full((4,), 1.0, ct.float32))
        else:
            ct.store(out, (0,), ct.load(as_bits, (0,), (4,)))

    x, out = np.zeros(6, np.float32), np.zeros(4, np.int32)
    tt.interpret(kernel, (2,), (x, x[2:].view(np.int32), out))
    assert list(out) == [0x3F800000, 0x3F800000, 0, 0]


def test_a_list_of_arrays():
    x, out = floats(12), np.zeros(4, np.float32)
    tt.interpret(k.add_all, (1,), ([x[:4], x[1::3], x[8:], x[:4]], out))
    np.testing.assert_array_equal(out, 2 * x[:4] + x[1::3] + x[8:])


def test_tuples_scalars_and_constants():
    @ct.kernel
    def kernel(pair, wide: ct.ScalarInt64, flag, size: ct.Constant[int]):
        out, (small, real) = pair
        total = wide + small + ct.astype(real * 4, ct.int64) + ct.astype(flag, ct.int64)
        ct.store(out, (0,), ct.full((size,), total, ct.int64))

    out = np.zeros(4, np.int64)
    tt.interpret(kernel, (1,), ((out, (-7, 2.5)), -(2**40), True, 2))
    assert list(out) == [-(2**40) - 7 + 10 + 1] * 2 + [0, 0]


@pytest.mark.skipif(
    not hasattr(ct.compilation.CallingConvention, "cutile_python_v3"),
    reason="this cuda-tile takes no dataclasses",
)
def test_a_dataclass():
    @dataclasses.dataclass(frozen=True)
    class Job:
        out: np.ndarray
        value: int

    @ct.kernel
    def kernel(job):
        ct.store(job.out, (0,), ct.full((4,), job.value, ct.int32))

    job = Job(np.zeros(4, np.int32), 9)
    tt.interpret(kernel, (1,), (job,))
    assert list(job.out) == [9] * 4


def test_an_empty_array():
    out = np.ones(0, np.float32)
    with pytest.raises(tt.FindingError, match="axis 0 of size 0, counted in tiles of `out`"):
        tt.interpret(k.scale, (1,), (floats(4), out, 2.0))


def test_alignment_is_assumed_only_where_it_holds():
    """A kernel that was compiled for the aligned array would make a false assumption."""
    x, out = floats(40), np.zeros(16, np.float32)
    for start in 0, 1, 4:
        tt.interpret(k.scale, (4,), (x[start : start + 16], out, 1.0), strict=True)
        np.testing.assert_array_equal(out, x[start : start + 16])


def test_a_read_only_array_is_read_and_never_written():
    frozen, out = np.broadcast_to(np.float32(3), 4), np.zeros(4, np.float32)
    tt.interpret(k.scale, (1,), (frozen, out, 2.0))
    assert list(out) == [6] * 4
    with pytest.raises(tt.InputError, match="changed `out`, a read-only array"):
        tt.interpret(k.scale, (1,), (out, frozen, 2.0))
    assert list(frozen) == [3] * 4


@pytest.mark.parametrize(
    ("grid", "arguments", "error", "message"),
    [
        ((1,), (floats(4)[::-1], floats(4), 1.0), tt.InputError, "not negative; pass a copy"),
        ((1,), (floats(4).astype(">f4"), floats(4), 1.0), TypeError, "dtype >f4"),
        ((1,), (floats(4).astype(complex), floats(4), 1.0), TypeError, "dtype complex128"),
        ((1,), (floats(4), floats(4)), TypeError, "expects 3 arguments"),
        ((1,), (floats(4), floats(4), {}), TypeError, "dict"),
        ((1,), (floats(4), floats(4), 2**31), OverflowError, None),
        ((0,), (floats(4), floats(4), 1.0), tt.InputError, "the grid has 0 blocks"),
        ((2**24,), (floats(4), floats(4), 1.0), ValueError, "24-bit limit"),
    ],
)
def test_a_bad_launch(grid, arguments, error, message):
    with pytest.raises(error, match=message):
        tt.interpret(k.scale, grid, arguments)


def test_arguments_by_name():
    x, out = floats(4), np.zeros(4, np.float32)
    tt.interpret(k.scale, (1,), {"factor": 2.0, "out": out, "x": x})
    assert list(out) == [2, 4, 6, 8]


def test_what_is_no_kernel():
    with pytest.raises(TypeError, match=r"expects a tile kernel .* got function"):
        tt.interpret(floats, (1,), ())


def test_a_mistyped_option():
    with pytest.raises(tt.InputError, match="--strict"):
        tt.interpret(k.greet, (1,), (1,), strikt=True)


def test_arch_decides_which_types_a_kernel_may_use():
    x = np.ones((4, 4), ml_dtypes.float8_e5m2)
    with pytest.raises(ct.TileUnsupportedFeatureError, match="sm_80"):
        tt.interpret(k.copy, (1,), (x, x.copy()), arch="a100")


def test_an_error_points_at_the_kernels_line():
    with pytest.raises(tt.FindingError, match="out-of-bounds") as caught:
        tt.interpret(k.overrun, (1,), (floats(6), floats(8)))
    finding, line = caught.value.finding, k.line_of(k.overrun, "ct.gather")
    assert (finding.kind, finding.buffer, finding.lane) == ("out-of-bounds", "x", 6)
    assert (finding.file, finding.line) == (inspect.getfile(k), line)
    frame = traceback.extract_tb(caught.tb)[-1]
    assert (frame.filename, frame.lineno, frame.name) == (finding.file, line, "overrun")
    assert pickle.loads(pickle.dumps(caught.value)).finding == finding


def test_a_warning_is_an_error_under_strict():
    arguments = floats(6), floats(8)
    with pytest.warns(tt.FindingWarning, match="unspecified-value") as caught:
        tt.interpret(k.past_the_edge, (1,), arguments)
    assert caught[0].lineno == k.line_of(k.past_the_edge, "ct.store")
    with pytest.raises(tt.FindingError, match="unspecified-value"):
        tt.interpret(k.past_the_edge, (1,), arguments, strict=True)


def test_strict_finds_a_race():
    with pytest.raises(tt.FindingError, match="race"):
        tt.interpret(k.last_wins, (2,), (np.zeros(4, np.int32),), strict=True)


def test_prints(capsys):
    report = tt.interpret(k.greet, (2,), (2,))
    assert capsys.readouterr().out == report.prints == "block 0 of 2\nblock 1 of 2\n"


def test_threads():
    outs = [np.zeros(64, np.float32) for _ in range(4)]

    def work(index):
        for _ in range(20):
            tt.interpret(k.scale, (16,), (floats(64), outs[index], float(index)))

    threads = [threading.Thread(target=work, args=(index,)) for index in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    np.testing.assert_array_equal(outs, np.outer(range(4), floats(64)))


def test_assert_agrees_names_the_argument_that_diverged():
    x, out = np.array([1, SMALLEST_NORMAL, 3, 4], np.float32), np.zeros(4, np.float32)
    with pytest.raises(tt.DivergenceError, match=r"out\[1\]") as caught:
        tt.assert_agrees(k.scale, (1,), (x, out, 0.5), backend="metal-emu")
    (divergence,) = caught.value.report.divergences
    assert (divergence.buffer, divergence.count, divergence.first) == ("out", 1, 1)
    assert out[1] == SMALLEST_NORMAL / 2
    assert (divergence.want, divergence.want_bits, divergence.got) == (2.0**-127, 0x400000, 0)
    assert (divergence.file, divergence.block) == (k.__file__, (0, 0, 0))
    assert "ct.store" in inspect.getsource(k).splitlines()[divergence.line - 1]
    assert caught.value.report.verdicts[0].cause == "subnormals"
    assert caught.value.report.data["comparisons"][0]["cause"]["freedoms"] == ["subnormals"]
    assert pickle.loads(pickle.dumps(caught.value.report)).html == caught.value.report.html

    report = tt.assert_agrees(
        k.scale, (1,), (x, out, 0.5), backend="metal-emu", flush_denormals=True
    )
    assert [(v.executor, v.verdict) for v in report.verdicts] == [("emulation", "consistent")]
    assert report.verdicts[0].freedoms == ("subnormals",)


def test_saving_never_replaces_what_is_judged(tmp_path):
    x, out = floats(4), np.zeros(4, np.float32)
    np.save(tmp_path / "out.npy", x)
    (tmp_path / "saved").mkdir()
    (tmp_path / "saved/out.npy").symlink_to(tmp_path / "out.npy")
    with pytest.raises(tt.InputError, match="would overwrite"):
        tt.interpret(k.scale, (1,), (x, out, 2.0), against=tmp_path, save=tmp_path / "saved")
    np.testing.assert_array_equal(np.load(tmp_path / "out.npy"), x)


def test_an_inconclusive_verdict_is_no_pass():
    x, out = floats(0), np.zeros(4, np.float32)
    with pytest.raises(tt.NotComparedError) as caught, pytest.warns(tt.FindingWarning):
        tt.assert_agrees(k.scale, (1,), (x, out, 2.0), backend="cuda-emu", allow_outside_tiles=True)
    (verdict,) = caught.value.report.verdicts
    assert (verdict.verdict, verdict.unchecked) == ("inconclusive", ("unspecified",))


def test_a_long_judgement_shows_progress_on_a_terminal(monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

        def flush(self):
            seen.set()

    seen, terminal = threading.Event(), Terminal()
    monkeypatch.setattr("sys.stderr", terminal)
    monkeypatch.setattr(tt._interrupts, "_SILENT_SECONDS", 0.001)
    monkeypatch.setenv("TERM", "xterm")
    assert tt._interrupts.call(lambda: seen.wait(60), seen.set, lambda: 7)
    assert "judging: 7 blocks rerun" in terminal.getvalue()
    assert terminal.getvalue().endswith("\r\033[K")


def test_assert_agrees_does_not_pass_without_a_comparison():
    with pytest.raises(tt.NotComparedError):
        tt.assert_agrees(k.scale, (1,), (floats(4), floats(4), 1.0), backend="cuda", device=99)


def test_a_reference_that_returns_its_result_is_refused():
    x, out = np.ones(4, np.float32), np.zeros(4, np.float32)
    with pytest.raises(tt.InputError, match="in place"):
        tt.assert_matches(k.scale, (1,), (x, out, 0.0), lambda x, out, factor: x + 1)
    tt.assert_matches(k.scale, (1,), (x, out, 0.0), lambda x, out, f: np.multiply(x, f, out=out))


def test_a_captured_mismatch_replays(tiletest, tmp_path):
    x, out = np.ones((4, 4), np.float16), np.zeros((4, 4), np.float16)
    with pytest.raises(tt.DivergenceError) as caught:
        tt.assert_matches(k.copy, (1,), (x, out), lambda x, out: out.fill(2), capture=tmp_path)
    tiletest(*str(caught.value).split("to replay: tiletest")[1].split(), status=1)
