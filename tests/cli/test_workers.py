"""One worker and one context serve a run's launches, until one of them goes wrong."""

import pytest
from case_files import write_case
from mock_drivers import Mocks, starting, write_tileiras

CONTEXT = "cuDevicePrimaryCtxRetain"


@pytest.fixture
def mocks(tiletest, build, tmp_path):
    libraries = {f"TILETEST_{name.upper()}_LIBRARY": name for name in ("cuda", "nvrtc", "metal")}
    mocks = Mocks(tiletest, build, tmp_path, **libraries)
    mocks.environment["TILETEST_TILEIRAS"] = str(write_tileiras(tmp_path / "bin"))
    return mocks


def idle(folder, launches):
    return write_case(folder, ["launch grid=1", "arg x = [1]"] * launches, "%x: tile<ptr<i32>>")


def verdicts(result):
    words = (line.split() for line in result.stdout.splitlines())
    return [line[2] for line in words if line[1:2] == ["mock"]]


@pytest.mark.parametrize(
    ("backend", "context", "launch"),
    [("cuda", CONTEXT, "cuLaunchKernel"), ("metal", "newCommandQueue", "commit")],
)
def test_a_thousand_launches_make_one_context(mocks, tmp_path, backend, context, launch):
    result = mocks(idle(tmp_path, 1000), "--backend", backend)
    assert verdicts(result) == ["identical"] * 1000
    assert len(starting(result.calls, launch)) == 1000
    assert len(starting(result.calls, context)) == 1


def test_cases_and_back_ends_share_a_drivers_context(mocks, tmp_path):
    (tmp_path / "other").mkdir()
    cases = [idle(tmp_path, 2), idle(tmp_path / "other", 2)]
    calls = mocks(*cases, "--backend=cuda,metal,cuda-c").calls
    assert len(starting(calls, "cuLaunchKernel")) == 8
    assert len(starting(calls, CONTEXT, "newCommandQueue")) == 2


@pytest.mark.parametrize(
    ("backend", "failure"),
    [
        ("cuda", "cuCtxSynchronize#3=crash"),
        ("cuda", "cuCtxSynchronize#3=hang"),
        ("cuda", "cuCtxSynchronize#3=700"),
        ("cuda-c", "cuModuleLoadData#3=crash"),
        ("cuda-c", "cuModuleUnload#3=crash"),
        ("metal", "waitUntilCompleted#3=crash"),
        ("metal", "waitUntilCompleted#3=hang"),
        ("metal", "waitUntilCompleted#3=3"),
    ],
)
def test_a_fault_fails_only_its_own_launch(mocks, tmp_path, backend, failure):
    """The third launch of each worker goes wrong."""
    timeout = ["--timeout=2"] if "hang" in failure else []
    result = mocks(idle(tmp_path, 5), "--backend", backend, *timeout, status=1, MOCK_FAIL=failure)
    assert verdicts(result) == ["identical", "identical", "failed", "identical", "identical"]
    assert len(starting(result.calls, CONTEXT, "newCommandQueue")) == 2


@pytest.mark.parametrize(
    ("setting", "verdict"),
    [
        ({"MOCK_POKE": -1}, "diverged"),
        ({"MOCK_FAIL": "cuMemFree_v2=700"}, "identical"),
        ({"MOCK_FAIL": "cuModuleUnload=700"}, "identical"),
    ],
)
def test_a_context_that_may_be_damaged_is_not_used_again(mocks, tmp_path, setting, verdict):
    result = mocks(idle(tmp_path, 3), "--backend=cuda", status=None, **setting)
    assert verdicts(result) == [verdict] * 3
    assert len(starting(result.calls, CONTEXT)) == 3


def test_each_launch_has_its_own_prints(mocks, tmp_path):
    quiet = idle(tmp_path, 1)
    talker = write_case(tmp_path, ["launch grid=1"] * 3, name="talker.tile")
    statement = '%p = print_tko "hello\\0A" -> token\n'
    talker.write_text(talker.read_text().replace("return", statement + "return"))
    result = mocks(quiet, talker, "--backend=cuda", MOCK_PRINT="hello\n")
    assert len(starting(result.calls, "cuLaunchKernel")) == 4
    assert len(starting(result.calls, CONTEXT)) == 1


def test_a_crash_as_the_context_is_released_spoils_nothing(mocks, tmp_path):
    failure = "cuDevicePrimaryCtxRelease_v2=crash"
    result = mocks(idle(tmp_path, 2), "--backend=cuda", MOCK_FAIL=failure)
    assert verdicts(result) == ["identical"] * 2
