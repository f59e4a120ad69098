"""The host code of `metal`, on a mock Objective-C runtime."""

import re
from itertools import pairwise

import pytest
from case_files import write_case
from mock_drivers import Mocks, assert_failed, from_last, starting
from small_cases import PASSING, write


@pytest.fixture
def metal(tiletest, build, tmp_path):
    mocks = Mocks(tiletest, build, tmp_path, TILETEST_METAL_LIBRARY="metal")
    idle = write_case(tmp_path, ["launch grid=35000,2"])

    def run(*options, case=idle, **settings):
        return mocks(case, "--backend=metal", *options, **settings)

    return run


def batch(first, groups, threads):
    return [
        "commandBuffer",
        "computeCommandEncoder",
        "setComputePipelineState:",
        "setBuffer:offset:atIndex: 0 0",
        f"setBytes:length:atIndex: {first} 8 1",
        f"dispatchThreadgroups:threadsPerThreadgroup: {groups} {threads}",
        "endEncoding",
        "commit",
        "waitUntilCompleted",
    ]


def test_messages_come_in_order(metal):
    result = metal("--explain")
    threads = re.search(r"threads: (\d+)", result.output)[1]
    sizes = [int(call.split()[1]) for call in starting(result.calls, "dispatchThreadgroups")]
    # How fast they grow depends on how long each took.
    assert sizes[0] == 1024
    assert sum(sizes) == 70000
    assert all(size <= min(4 * before, 65535) for before, size in pairwise(sizes))
    assert from_last(result.calls, "MTLCreateSystemDefaultDevice") == [
        "MTLCreateSystemDefaultDevice",
        "alloc MTLCompileOptions",
        "respondsToSelector:",
        "setMathMode: 0",
        "setMathFloatingPointFunctions: 1",
        f"setLanguageVersion: {(3 << 16) + 2}",
        "newLibraryWithSource:options:error:",
        "newFunctionWithName: tt_kernel",
        "newComputePipelineStateWithFunction:error:",
        "newCommandQueue",
        "newBufferWithLength:options:",
        *(call for i, size in enumerate(sizes) for call in batch(sum(sizes[:i]), size, threads)),
    ]
    assert re.search(r"metal +mock ", result.output)
    assert "hardware" not in result.output


def test_batches_shrink_while_they_are_slow(metal, tmp_path):
    case = write_case(tmp_path, ["launch grid=1420"], name="slow.tile")
    calls = metal(case=case, MOCK_FAIL="waitUntilCompleted=slow").calls
    sizes = [int(call.split()[1]) for call in starting(calls, "dispatchThreadgroups")]
    assert sizes == [1024, 256, 64, 64, 12]


def test_what_comes_back_is_the_devices(metal, tmp_path):
    assert "diverged" in metal(case=write(tmp_path, {"halve.tile": PASSING}), status=1).output


def test_an_older_macos_turns_fast_maths_off_the_older_way(metal):
    assert "setFastMathEnabled: 0" in metal(MOCK_MACOS=14).calls


def test_compile_only_stops_at_the_pipeline(metal):
    assert metal("--compile-only").calls[-1] == "newComputePipelineStateWithFunction:error:"


@pytest.mark.parametrize(
    ("failure", "stage", "words"),
    [
        ("alloc=1", "compile", "no compile options"),
        ("newLibraryWithSource:options:error:=1", "compile", "3:1: error: the mock refuses"),
        ("newLibraryWithSource:options:error:=crash", "compile", "SIGSEGV"),
        ("newFunctionWithName:=1", "compile", "no kernel named tt_kernel"),
        ("newComputePipelineStateWithFunction:error:=1", "compile", "the mock refuses"),
        ("newCommandQueue=1", "load", "no command queue"),
        ("newBufferWithLength:options:=1", "load", "no buffer"),
        ("commandBuffer=1", "run", "no command encoder"),
        ("computeCommandEncoder=1", "run", "no command encoder"),
        ("waitUntilCompleted=2", "run", "the mock's GPU stopped"),
        ("waitUntilCompleted#2=3", "run", "the mock's GPU stopped"),
        ("MTLCreateSystemDefaultDevice=crash", "probe", "SIGSEGV"),
    ],
)
def test_each_message_may_fail(metal, failure, stage, words):
    assert_failed(metal(status=1, MOCK_FAIL=failure), stage, words)


def test_a_hung_gpu_times_out(metal):
    result = metal("--timeout=1", status=1, MOCK_FAIL="waitUntilCompleted=hang")
    assert_failed(result, "run", "timed out after 1 s")


def test_an_override_that_is_not_utf8(metal, tmp_path):
    (tmp_path / "idle.metal").write_bytes(b"\xff")
    assert_failed(metal("--override", tmp_path, status=1), "compile", "not UTF-8")


@pytest.mark.parametrize("limit", [{"MOCK_THREADS": 0}, {"MOCK_BUFFER": 1}])
def test_a_launch_beyond_the_devices_limits_is_unsupported(metal, limit):
    output = metal(status=77, **limit).output
    assert "unsupported" in output
    assert "the device allows" in output


def test_devices_are_listed_when_there_is_no_default(metal):
    assert "objectAtIndex: 0" in metal(MOCK_FAIL="MTLCreateSystemDefaultDevice=1").calls
    assert "objectAtIndex: 1" in metal("--device=1", MOCK_DEVICES=2).calls
    for setting in {"MOCK_DEVICES": 1}, {"MOCK_FAIL": "MTLCopyAllDevices=1"}:
        assert "no Metal device 1" in metal("--device=1", status=77, **setting).output
    assert "skipped" in metal(status=77, MOCK_DEVICES=0).output


def test_gputrace_records_every_batch(metal, tmp_path):
    trace = tmp_path / "idle.gputrace"
    calls = metal("--gputrace", trace).calls
    start = calls.index("alloc MTLCaptureDescriptor")
    assert calls[start + 1 : start + 5] == [
        "setCaptureObject: MTLDevice ",
        "setDestination: 2",
        f"setOutputURL: NSURL {trace}",
        "startCaptureWithDescriptor:error:",
    ]
    assert not starting(calls[:start], "commandBuffer")
    assert calls[-2:] == ["waitUntilCompleted", "stopCapture"]


def test_gputrace_stops_after_a_failure_and_only_if_it_started(metal, tmp_path):
    options = ["--gputrace", tmp_path / "idle.gputrace"]
    assert metal(*options, status=1, MOCK_FAIL="waitUntilCompleted=3").calls[-1] == "stopCapture"
    result = metal(*options, status=1, MOCK_FAIL="startCaptureWithDescriptor:error:=1")
    assert_failed(result, "load", "did not start the trace")
    assert "stopCapture" not in result.calls


def test_gputrace_needs_metal(tiletest, tmp_path):
    case = write_case(tmp_path, ["launch grid=1"])
    result = tiletest(case, "--backend=metal-emu", "--gputrace", tmp_path / "a.gputrace", status=2)
    assert "--gputrace" in result.output
