"""What a GPU is given: on the mock drivers, which compute nothing, and on the real NVRTC."""

import re

import pytest
from mock_drivers import Mocks, starting


@pytest.fixture
def cuda(tiletest, build, tmp_path):
    libraries = {"TILETEST_CUDA_LIBRARY": "cuda", "TILETEST_NVRTC_LIBRARY": "nvrtc"}
    return Mocks(tiletest, build, tmp_path, **libraries)


@pytest.fixture
def metal(tiletest, build, tmp_path):
    mocks = Mocks(tiletest, build, tmp_path, TILETEST_METAL_LIBRARY="metal")
    mocks.environment["MOCK_HAND_WRITTEN"] = "1"
    return mocks


@pytest.fixture
def softmax(root, kernels):
    return lambda name: [root / "corpus/softmax.tile", "--launch=2", "--source", kernels / name]


@pytest.mark.parametrize(
    ("options", "shared", "opted_in"),
    [([], 49152 - 1000, []), (["--shared-memory=64K"], 65536, ["cuFuncSetAttribute 8 65536"])],
)
def test_cuda_gets_the_launch(cuda, softmax, options, shared, opted_in):
    result = cuda(
        *softmax("softmax.cu"), "--threads=32,4", *options, status=1, MOCK_PARAMETERS="pp44"
    )
    assert re.search("cuda-c +mock +diverged", result.output)
    assert "expression &ops::softmax<float, 128>" in result.calls
    assert "option --fmad=false" not in result.calls
    calls = starting(result.calls, "cuModuleGetF", "cuFuncSet", "cuLaunch", "parameter")
    assert [call.split(" holds")[0] for call in calls] == [
        "cuModuleGetFunction _Z7lowered",
        *opted_in,
        f"cuLaunchKernel grid 16,1,1 block 32,4,1 shared {shared}",
        "parameter allocation 0 + 4096",
        "parameter allocation 1 + 4096",
        f"parameter {64:x}",
        f"parameter {100:x}",
    ]


@pytest.mark.parametrize(
    "call",
    ["nvrtcAddNameExpression", "nvrtcGetLoweredName", "cuFuncGetAttribute", "cuLaunchKernel"],
)
def test_each_call_of_cuda_may_fail(cuda, softmax, call):
    result = cuda(*softmax("softmax.cu"), "--threads=32,4", status=1, MOCK_FAIL=f"{call}=6")
    assert f"{call} failed" in result.output


@pytest.mark.parametrize(("options", "shared"), [([], 31760), (["--shared-memory=250"], 256)])
def test_metal_gets_the_launch(metal, softmax, options, shared):
    result = metal(*softmax("softmax.metal"), "--threads=32,2", *options, status=1)
    assert re.search("metal +mock +diverged", result.output)
    assert starting(result.calls, "newFunction", "setB", "setT", "groups", "dispatch") == [
        "newFunctionWithName: softmax",
        "setBuffer:offset:atIndex: 4096 0",
        f"setBuffer:offset:atIndex: {4096 + 64 * 100 * 4 + 4096 + 256 + 4096} 1",
        f"setBytes:length:atIndex: {64 + (100 << 32)} 8 2",
        f"setThreadgroupMemoryLength:atIndex: {shared} 0",
        "groups in y and z 1,1, threads 2,1",
        "dispatchThreadgroups:threadsPerThreadgroup: 16 32",
    ]


def test_metal_gets_the_headers_and_an_instance(metal, root, kernels, tmp_path):
    source = ["--source", kernels / "matmul.metal", "--threads=128", "--kernel=product<half, 16>"]
    case = root / "corpus/kernels/matmul_f16.tile"
    result = metal(case, "--launch=1", *source, "--dump", tmp_path, status=1)
    assert "newFunctionWithName: tt_kernel" in result.calls
    text = next(tmp_path.rglob("matmul.metal")).read_text()
    assert "#include <metal_stdlib>" in text
    assert "struct Loader" in text
    assert '[[host_name("tt_kernel")]] kernel decltype(product<half, 16>)' in text


@pytest.mark.parametrize(
    ("options", "settings", "words"),
    [
        (["--threads=128"], {"MOCK_THREADS": 64}, "needs 128 threads in a group"),
        (["--threads=64", "--shared-memory=32K"], {}, "the device has 31768 left"),
    ],
)
def test_metals_limits(metal, softmax, options, settings, words):
    assert words in metal(*softmax("softmax.metal"), *options, status=77, **settings).output


@pytest.mark.parametrize(("vendor", "name"), [("cuda", "row_sum.cu"), ("metal", "row_sum.metal")])
def test_a_write_beside_a_buffer_is_found(request, kernels, vendor, name):
    launch = [kernels / "row_sum.tile", "--source", kernels / name, "--threads=128"]
    result = request.getfixturevalue(vendor)(*launch, status=1, MOCK_POKE=24000)
    assert "changed 1 byte outside `x`, from byte 24000 of its 24000" in result.output


@pytest.mark.parametrize(("vendor", "name"), [("cuda", "row_sum.cu"), ("metal", "row_sum.metal")])
def test_without_a_device_the_emulation_runs(request, kernels, vendor, name):
    launch = [kernels / "row_sum.tile", "--source", kernels / name, "--threads=128"]
    result = request.getfixturevalue(vendor)(*launch, MOCK_DEVICES=0)
    assert re.search(f"{vendor}-emu +emulation +consistent", result.output)


@pytest.mark.parametrize(
    ("name", "case"),
    [
        ("matmul.cu", "kernels/matmul_f16.tile"),
        ("softmax.cu", "softmax.tile"),
        ("histogram.cu", "kernels/histogram.tile"),
        ("rmsnorm.cu", "kernels/rmsnorm_bf16.tile"),
    ],
)
def test_nvrtc_compiles_the_kernels(nvrtc, root, kernels, name, case):
    assert re.search("cuda-c +\\S+ +compiled", nvrtc(kernels / name, root / "corpus" / case))


def test_nvrtc_compiles_errors_at_their_lines(nvrtc, kernels, edited):
    source = edited("row_sum.cu", r"sum \+= x", "total += x")
    assert f"{source}(5): error" in nvrtc(source, kernels / "row_sum.tile", status=1)
