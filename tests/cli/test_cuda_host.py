"""The host code of `cuda` and `cuda-c`, on a mock driver, a mock NVRTC and a mock tileiras."""

import os
import re

import pytest
from case_files import write_case
from mock_drivers import Mocks, assert_failed, from_last, starting, write_tileiras
from small_cases import PASSING, STRAYING, write

GUARD = 4096
BOTH = pytest.mark.parametrize("backend", ["cuda", "cuda-c"])


@pytest.fixture
def mocks(tiletest, build, tmp_path):
    mocks = Mocks(
        tiletest, build, tmp_path, TILETEST_CUDA_LIBRARY="cuda", TILETEST_NVRTC_LIBRARY="nvrtc"
    )
    mocks.environment["TILETEST_TILEIRAS"] = str(write_tileiras(tmp_path / "bin"))
    return mocks


@pytest.fixture
def idle(tmp_path):
    """The mock's kernels do nothing, and neither does this one."""
    lines = ["launch grid=3,4,5", "arg x = [1, 2, 3]"]
    return write_case(tmp_path, lines, "%x: tile<ptr<i32>>")


def test_a_tile_kernel_is_launched_as_cutile_launches_it(mocks, idle):
    result = mocks(idle, "--backend=cuda", CUDA_HOME="/another/toolkit")
    size = 12 + 2 * GUARD
    assert starting(result.calls, "tileiras") == ["tileiras 13.4 --gpu-name sm_90 -O3"]
    assert from_last(result.calls, "cuInit 0") == [
        "cuInit 0",
        "cuDeviceGetCount",
        "cuDeviceGet 0",
        "cuDevicePrimaryCtxRetain 0",
        "cuCtxSetCurrent",
        f"cuCtxSetLimit 1 {1 << 26}",
        "cuModuleLoadData cubin",
        "cuModuleGetFunction idle",
        f"cuMemAlloc_v2 {size}",
        f"cuMemcpyHtoD_v2 {size}",
        "cuLaunchKernel grid 3,4,5 block 1,1,1 shared 0",
        "cuCtxSynchronize",
        f"cuMemcpyDtoH_v2 {size}",
        "cuMemFree_v2",
        "cuModuleUnload",
        "cuDevicePrimaryCtxRelease_v2 0",
    ]


def test_generated_code_is_launched_in_batches(mocks, tmp_path):
    case = write_case(tmp_path, ["launch grid=35000,2"])
    result = mocks(case, "--backend=cuda-c", MOCK_PARAMETERS="p8")
    assert starting(result.calls, "option") == [
        "option --gpu-architecture=sm_90",
        "option --fmad=false",
    ]
    assert "cuModuleGetFunction tt_kernel" in result.calls
    launches = "\n".join(starting(result.calls, "cuLaunchKernel", "parameter"))
    batch = r"cuLaunchKernel grid (\d+),1,1 block \d+,1,1 shared 0\nparameter allocation 0 \+ 0 .*\nparameter (\w+)"
    assert re.findall(batch, launches) == [("65535", "0"), ("4465", "ffff")]


def test_blocks_that_wait_are_launched_only_as_many_as_are_resident(mocks, tmp_path):
    case = tmp_path / "wait.tile"
    case.write_text("""//! launch grid=400
//! arg flag = [1]
cuda_tile.module @m { entry @wait(%flag: tile<ptr<i1>>) {
  loop {
    %set, %t = load_ptr_tko acquire device %flag : tile<ptr<i1>> -> tile<i1>, token
    if %set { break }
  }
  return
} }""")
    calls = "\n".join(mocks(case, "--backend=cuda-c").calls)
    # The mock has 58 multiprocessors, and room for 3 blocks on each.
    assert re.findall(r"cuLaunchKernel grid (\d+)", calls) == ["174", "174", "52"]


@BOTH
def test_a_mock_is_never_called_hardware(mocks, idle, backend):
    output = mocks(idle, "--backend", backend).output
    assert re.search(rf"{backend} +mock ", output)
    assert "hardware" not in output


@BOTH
def test_what_comes_back_is_the_devices(mocks, tmp_path, backend):
    case = write(tmp_path, {"halve.tile": PASSING})
    assert "diverged" in mocks(case, "--backend", backend, status=1).output


def test_each_scalar_is_packed_in_its_own_width(mocks, tmp_path):
    scalars = [
        ("i1", "1", 1, "1"),
        ("i8", "-2", 1, "fe"),
        ("i16", "-3", 2, "fffd"),
        ("i32", "-4", 4, "fffffffc"),
        ("i64", "-5", 8, "fffffffffffffffb"),
        ("f16", "1", 2, "3c00"),
        ("bf16", "1", 2, "3f80"),
        ("f32", "-2", 4, "c0000000"),
        ("f64", "0.5", 8, "3fe0000000000000"),
    ]
    lines = ["launch grid=1", *(f"arg {kind} = {value}" for kind, value, _, _ in scalars)]
    parameters = ", ".join(f"%a{i}: tile<{row[0]}>" for i, row in enumerate(scalars))
    widths = "".join(str(row[2]) for row in scalars)
    result = mocks(
        write_case(tmp_path, lines, parameters), "--backend=cuda", MOCK_PARAMETERS=widths
    )
    assert starting(result.calls, "parameter") == [f"parameter {row[3]}" for row in scalars]


def test_addresses_are_relocated_there_and_back(mocks, tmp_path):
    lines = [
        "launch grid=1",
        "arg x = [17, 18, 19]",
        "arg inside = &x+2",
        "arg table = [&x+1]",
        "arg number = &x",
    ]
    parameters = (
        "%x: tile<ptr<i8>>, %inside: tile<ptr<i8>>, %table: tile<ptr<i64>>, %number: tile<i64>"
    )
    case = write_case(tmp_path, lines, parameters)
    result = mocks(case, "--backend=cuda", "--exact", MOCK_PARAMETERS="pptp")
    assert starting(result.calls, "parameter") == [
        f"parameter allocation 0 + {GUARD + offset} holds {17 + offset:x}"
        for offset in (0, 2, 1, 0)
    ]


@pytest.mark.parametrize("offset", [-GUARD, -1, 12, 12 + GUARD - 1])
def test_guard_bytes_show_a_stray_write(mocks, idle, offset):
    output = mocks(idle, "--backend=cuda", status=1, MOCK_POKE=offset).output
    assert "diverged" in output
    assert f"1 byte outside `x`, from byte {offset} of its 12" in output


def test_memcheck_leaves_out_the_guards(mocks, idle):
    assert "cuMemAlloc_v2 12" in mocks(idle, "--backend=cuda", "--memcheck").calls


STAGES = {
    "cuInit": "probe",
    "cuDriverGetVersion": "probe",
    "cuDeviceGetCount": "probe",
    "cuDeviceGet": "probe",
    "cuDeviceGetName": "probe",
    "cuDeviceGetAttribute": "probe",
    "cuDevicePrimaryCtxRetain": "load",
    "cuCtxSetCurrent": "load",
    "cuCtxSetLimit": "load",
    "cuModuleLoadData": "load",
    "cuModuleGetFunction": "load",
    "cuMemAlloc_v2": "load",
    "cuMemcpyHtoD_v2": "load",
    "cuLaunchKernel": "run",
    "cuCtxSynchronize": "run",
    "cuMemcpyDtoH_v2": "read-back",
}


@BOTH
@pytest.mark.parametrize("call", STAGES)
def test_each_call_may_fail(mocks, idle, backend, call):
    result = mocks(idle, "--backend", backend, status=1, MOCK_FAIL=f"{call}=700")
    assert_failed(result, STAGES[call], f"{call} failed with CUDA_ERROR_ILLEGAL_ADDRESS (700)")


def test_a_failed_allocation_frees_those_before_it(mocks, tmp_path):
    case = write(tmp_path, {"halve.tile": PASSING})
    result = mocks(case, "--backend=cuda", status=1, MOCK_FAIL="cuMemAlloc_v2#2=2")
    assert_failed(result, "load", "an unknown error (2)")
    assert result.calls.count("cuMemFree_v2") == 1


@pytest.mark.parametrize(
    "call",
    [
        "nvrtcCreateProgram",
        "nvrtcCompileProgram",
        "nvrtcGetProgramLogSize",
        "nvrtcGetProgramLog",
        "nvrtcGetCUBINSize",
        "nvrtcGetCUBIN",
    ],
)
def test_each_call_of_nvrtc_may_fail(mocks, idle, call):
    result = mocks(idle, "--backend=cuda-c", status=1, MOCK_FAIL=f"{call}=6")
    assert_failed(result, "compile", "NVRTC_ERROR_COMPILATION")
    assert ("error: the mock refuses" in result.output) == (call == "nvrtcCompileProgram")
    assert not starting(result.calls, "cuModuleLoadData")


@pytest.mark.parametrize(
    ("setting", "stage", "words"),
    [
        ({"MOCK_FAIL": "cuInit=crash"}, "probe", "SIGSEGV"),
        ({"MOCK_FAIL": "cuModuleLoadData=crash"}, "load", "SIGSEGV"),
        ({"MOCK_FAIL": "cuCtxSynchronize=702"}, "run", "702"),
        ({"MOCK_TILEIRAS": "kill -SEGV $$"}, "compile", "SIGSEGV"),
        ({"MOCK_TILEIRAS": "echo 'error: no good'; exit 5"}, "compile", "error: no good"),
        ({"MOCK_TILEIRAS": "exit 0"}, "compile", "compiled"),
    ],
)
def test_a_failure_names_its_stage_and_the_run_goes_on(mocks, idle, setting, stage, words):
    idle.write_text(
        idle.read_text().replace("//! launch", "//! launch grid=1\n//! arg x = [1]\n//! launch")
    )
    result = mocks(idle, "--backend=cuda", status=1, **setting)
    assert_failed(result, stage, words)
    assert len(re.findall(r"cuda +\S* +failed", result.output)) == 2


def test_a_hung_gpu_is_left_behind(mocks, idle):
    result = mocks(
        idle, "--backend=cuda", "--timeout=0.5", status=1, MOCK_FAIL="cuCtxSynchronize=hang"
    )
    assert_failed(result, "run", "timed out after 0.5 s")
    with pytest.raises(ProcessLookupError):
        os.kill(int(result.calls[-1].removeprefix("hanging ")), 0)


def test_a_crash_while_releasing_is_no_pass(mocks, idle):
    result = mocks(idle, "--backend=cuda", status=1, MOCK_FAIL="cuModuleUnload=crash")
    assert_failed(result, "read-back", "SIGSEGV")


def test_a_grid_beyond_the_gpu_is_unsupported(mocks, tmp_path):
    case = write_case(tmp_path, ["launch grid=1,65536"])
    output = mocks(case, "--backend=cuda", status=77).output
    assert "65536 blocks along y, and the GPU allows 65535" in output


def test_a_launch_that_ended_in_an_error_needs_force(mocks, tmp_path):
    case = write(tmp_path, {"stray.tile": STRAYING})
    assert not starting(mocks(case, "--backend=cuda", status=1).calls, "cuLaunchKernel")
    assert starting(mocks(case, "--backend=cuda", "--force", status=1).calls, "cuLaunchKernel")


def with_statements(case, *statements):
    body = "".join(f"    {statement}\n" for statement in statements)
    case.write_text(case.read_text().replace("    return", body + "    return"))
    return case


def test_prints_come_from_the_drivers_output(mocks, tmp_path):
    case = with_statements(
        write_case(tmp_path, ["launch grid=2"]),
        "%x, %y, %z = get_tile_block_id : tile<i32>",
        '%p = print_tko "block %d\\0A", %x : tile<i32> -> token',
    )
    result = mocks(case, "--backend=cuda", MOCK_PRINT="block 1\nblock 0\n")
    assert f"cuCtxSetLimit 1 {1 << 26}" in result.calls
    # The same bytes may be interleaved lines, or wrong ones.
    mocks(case, "--backend=cuda", status=77, MOCK_PRINT="block block 0\n1\n")
    for printed, said in [
        ("", "cuda prints nothing more"),
        ("block 0\n", "interpreter: block 1\\n\n      cuda prints nothing more"),
        ("block 2\nblock 0\n", "interpreter: block 1\\n\n      cuda: block 2\\n"),
        ("block 0\nblock 1\nblock", "interpreter prints nothing more\n      cuda: block\n"),
    ]:
        assert said in mocks(case, "--backend=cuda", status=1, MOCK_PRINT=printed).output


def test_an_assert_that_fails_only_on_the_device_diverges(mocks, tmp_path):
    case = with_statements(
        write_case(tmp_path, ["launch grid=3,2"]),
        "%true = constant <i1: 1> : tile<i1>",
        'assert %true, "first" : tile<i1>',
        'assert %true, "first and second" : tile<i1>',
    )
    said = "tile block: [2, 1, 0], position: []: first and second\n"
    result = mocks(
        case, "--backend=cuda", status=1, MOCK_PRINT=said, MOCK_FAIL="cuCtxSynchronize=719"
    )
    assert "diverged" in result.output
    assert "block (2,1,0): first and second" in result.output
    assert "case.tile:6" in result.output


@pytest.mark.parametrize(
    ("options", "tileiras", "nvrtc"),
    [
        (["--opt-level=1"], "sm_90 -O1", "--ptxas-options=-O1"),
        (["--lineinfo"], "sm_90 -O3 --lineinfo", "--generate-line-info"),
        (["--device-debug"], "sm_90 -O0 --device-debug", "--device-debug"),
        (["--memcheck"], "sm_90 -O3 --sanitize=memcheck", "--generate-line-info"),
        (["--gpu-name=sm_80"], "sm_80 -O3", "--gpu-architecture=sm_80"),
    ],
)
def test_options_reach_the_compilers_past_the_cache(mocks, idle, options, tileiras, nvrtc):
    mocks(idle, "--backend=cuda,cuda-c")
    calls = mocks(idle, "--backend=cuda,cuda-c", *options).calls
    assert starting(calls, "tileiras") == [f"tileiras 13.4 --gpu-name {tileiras}"]
    assert f"option {nvrtc}" in calls


@BOTH
@pytest.mark.parametrize(
    "options", [["--gpu-name=sm_90 -o x"], ["--device-debug", "--opt-level=2"]]
)
def test_options_that_the_compilers_would_refuse(mocks, idle, backend, options):
    assert not starting(
        mocks(idle, "--backend", backend, *options, status=2).calls, "tileiras", "option"
    )


def test_the_cache_knows_the_kernel_and_the_toolchain(mocks, idle, tmp_path):
    def compiles(*options):
        return bool(starting(mocks(idle, "--backend=cuda", *options).calls, "tileiras"))

    assert compiles("--no-cache")
    assert not (tmp_path / "cache").exists()
    assert compiles()
    assert not compiles()
    assert compiles("--no-cache")
    for change in (
        lambda: with_statements(idle, "%t = make_token : token"),
        lambda: os.utime(tmp_path / "bin/tileiras", (1, 1)),
        lambda: (tmp_path / "bin/ptxas").touch(),
    ):
        change()
        assert compiles()
        assert not compiles()


@pytest.mark.parametrize("newest", [1, 2, 3, 4, 9])
def test_bytecode_is_the_newest_that_tileiras_reads(mocks, idle, tmp_path, newest):
    write_tileiras(tmp_path / "bin", newest)
    calls = mocks(idle, "--backend=cuda", MOCK_SM=120).calls
    assert starting(calls, "tileiras") == [f"tileiras 13.{min(newest, 4)} --gpu-name sm_120 -O3"]


def test_an_op_that_tileiras_is_too_old_for_is_unsupported(mocks, tmp_path):
    write_tileiras(tmp_path / "bin", 2)
    case = with_statements(write_case(tmp_path, ["launch grid=1"]), "%t = gdc_wait_tko -> token")
    output = mocks(case, "--backend=cuda", status=77, MOCK_SM=120).output
    assert "unsupported" in output
    assert "gdc_wait_tko" in output


@pytest.mark.parametrize(
    ("backend", "newest", "setting", "words"),
    [
        ("cuda", 4, {"MOCK_SM": 75}, "too old for Tile IR, which needs sm_80"),
        ("cuda", 4, {"MOCK_DRIVER": 12080}, "the driver is for CUDA 12.8"),
        ("cuda", 1, {"MOCK_SM": 80}, "too old for sm_80, which needs 13.2"),
        ("cuda", 2, {}, "too old for sm_90, which needs 13.3"),
        ("cuda", 4, {"MOCK_DEVICES": 0}, "there is no NVIDIA GPU 0"),
        ("cuda", 4, {"MOCK_FAIL": "cuInit=100"}, "sees no GPU"),
        ("cuda", 4, {"MOCK_FAIL": "cuInit=34"}, "the toolkit's stub"),
        ("cuda", 4, {"TILETEST_TILEIRAS": "/nowhere"}, "names no program"),
        ("cuda-c", 4, {"MOCK_SM": 70}, "too new for this GPU"),
        ("cuda-c", 4, {"MOCK_DRIVER": 12080}, "too new for this driver"),
    ],
)
def test_what_is_missing_or_too_old_is_skipped(
    mocks, idle, tmp_path, backend, newest, setting, words
):
    write_tileiras(tmp_path / "bin", newest)
    output = mocks(idle, "--backend", backend, status=77, **setting).output
    assert "skipped" in output
    assert words in output


def test_a_gpu_newer_than_nvrtc_gets_ptx(mocks, idle):
    calls = mocks(idle, "--backend=cuda-c", MOCK_SM=120).calls
    assert {"option --gpu-architecture=compute_90", "cuModuleLoadData ptx"} <= set(calls)


def test_device_chooses_the_gpu(mocks, idle):
    calls = mocks(idle, "--backend=cuda", "--device=1", MOCK_DEVICES=2).calls
    assert "cuDevicePrimaryCtxRetain 1" in calls


def test_an_old_tileiras_on_path_does_not_hide_a_newer_one(mocks, tmp_path):
    old = write_tileiras(tmp_path / "old", 2)
    new = write_tileiras(tmp_path / "toolkit/bin")
    setting = {
        "TILETEST_TILEIRAS": "",
        "PATH": f"{old.parent}:{os.environ['PATH']}",
        "CUDA_HOME": tmp_path / "toolkit",
    }
    assert str(old) in mocks("--list-backends", MOCK_SM=120, **setting).stdout
    assert str(new) in mocks("--list-backends", MOCK_SM=90, **setting).stdout


@pytest.mark.parametrize(
    ("setting", "status", "chosen"),
    [
        ({}, 0, "cuda"),
        ({"MOCK_SM": 75}, 0, "cuda-c"),
        ({"TILETEST_TILEIRAS": "/nowhere"}, 0, "cuda-c"),
        ({"MOCK_FAIL": "cuInit=999"}, 1, "cuda"),
    ],
)
def test_a_plain_diff_takes_the_best_route_to_the_gpu(mocks, idle, setting, status, chosen):
    output = mocks(idle, "--diff", status=status, **setting).stdout
    assert re.findall(r"^  (cuda\S*|metal-emu) ", output, re.MULTILINE) == [chosen]


def test_a_dumped_launch_replays_in_one_process(mocks, idle, tmp_path):
    first = mocks(idle, "--backend=cuda", "--dump", tmp_path / "dump")
    names = {path.name for path in (tmp_path / "dump/cuda").iterdir()}
    assert names == {f"idle.{end}" for end in ("mlir", "tilebc", "cubin", "txt", "launch")}
    replay = mocks("--backend-worker", tmp_path / "dump/cuda/idle.launch")
    assert replay.calls == from_last(first.calls, "cuInit 0")


def test_an_edited_module_overrides_the_cases(mocks, idle, tmp_path):
    dump = tmp_path / "dump"
    mocks(idle, "--backend=cuda", "--dump", dump)
    edited = with_statements(dump / "cuda/idle.mlir", "%t = make_token : token")
    mocks(idle, "--backend=cuda", "--override", dump, "--dump", tmp_path / "again")
    assert "make_token" in mocks("--print", tmp_path / "again/cuda/idle.tilebc").stdout
    edited.write_text(edited.read_text().replace("tile<ptr<i32>>", "tile<i32>"))
    assert (
        "launch's parameters" in mocks(idle, "--backend=cuda", "--override", dump, status=2).output
    )
