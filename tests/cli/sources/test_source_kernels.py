"""Kernels in the styles that people write agree with their modules, and not once they are broken."""

import re
import shutil

import pytest

KERNELS = {
    "matmul.cu": ("kernels/matmul_f16.tile", "16,16"),
    "matmul.metal": ("kernels/matmul_f16.tile", 128, "--kernel", "product_f16"),
    "softmax.cu": ("softmax.tile", "32,4"),
    "softmax.metal": ("softmax.tile", 64),
    "histogram.cu": ("kernels/histogram.tile", 64),
    "histogram.metal": ("kernels/histogram.tile", 64),
    "rmsnorm.cu": ("kernels/rmsnorm_bf16.tile", 8),
    "rmsnorm.metal": ("kernels/rmsnorm_bf16.tile", 4, "--kernel", "rmsnorm<bfloat>"),
    # These two carry their sums over other stretches than the module does.
    "prefix_sum.cu": ("kernels/prefix_sum.tile", 96, "--atol", "1e-5"),
    "prefix_sum.metal": ("kernels/prefix_sum.tile", 32, "--atol", "1e-5"),
}


@pytest.fixture
def judge(emulate, root):
    def run(source, **settings):
        case, threads, *options = KERNELS[source.name]
        return emulate(source, *options, case=root / "corpus" / case, threads=threads, **settings)

    return run


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
@pytest.mark.parametrize("name", KERNELS)
def test_a_kernel_agrees(judge, kernels, name, compiler):
    if not shutil.which(compiler):
        pytest.skip(f"{compiler} is not installed")
    output = judge(kernels / name, env={"TILETEST_CXX": compiler})
    assert re.search("emulation +(identical|consistent)", output)


@pytest.mark.parametrize(
    ("name", "barrier"),
    [
        ("matmul.cu", "filled"),
        ("matmul.cu", "used"),
        ("matmul.metal", "filled"),
        ("matmul.metal", "used"),
        ("matmul.metal", "stored"),
        ("histogram.cu", "cleared"),
        ("histogram.cu", "counted"),
        ("prefix_sum.cu", "written"),
        ("prefix_sum.cu", "scanned"),
        ("prefix_sum.cu", "used"),
    ],
)
def test_each_missing_barrier_shows(judge, edited, name, barrier):
    output = judge(edited(name, f".*// {barrier}", ""), status=1)
    assert re.search(rf"{name}:\d+: .*a race: .* wrote at \S+:\d+", output)


@pytest.mark.parametrize("barrier", ["cleared", "counted"])
def test_a_missing_barrier_between_atomics_shows(judge, edited, barrier):
    output = judge(edited("histogram.metal", f".*// {barrier}", ""), status=1)
    assert (
        "the results differ when threadgroups, SIMD groups and lanes run in another order" in output
    )


@pytest.mark.parametrize("name", ["row_sum.cu", "row_sum.metal"])
class TestRowSum:
    def test_it_agrees_on_the_default_back_end(self, tiletest, kernels, name):
        result = tiletest(kernels / "row_sum.tile", "--source", kernels / name, "--threads", 128)
        assert re.search("consistent|identical", result.output)

    def test_a_loop_that_stops_short_diverges(self, emulate, edited, name):
        output = emulate(edited(name, "i < width;", "i < width - 1;"), status=1)
        assert "diverged" in output
        assert "order" not in output

    def test_a_missing_barrier_names_both_lines(self, emulate, edited, name):
        source = edited(name, ".*(_barrier|syncthreads).*", "")
        output = emulate(source, status=1)
        assert "run in another order" in output
        read, write = (12, 9) if name == "row_sum.cu" else (16, 13)
        assert re.search(
            rf"{source}:{read}: a race: thread 0 reads `partial`, which thread \d+ wrote at "
            rf"{source}:{write}, with no barrier between them",
            output,
        )
