"""What other people's tools make of generated source: clang, NVRTC and Oclgrind."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import block_kernels as kernels
import pytest
from generated_runs import run_on, sample, verdicts
from op_sweeps import all_sweeps
from random_programs import Program

GPUS = ["sm_80", "sm_90", "sm_120"]


@pytest.fixture(params=["own", "corpus", "cutile"])
def cases(request, root, tmp_path):
    if request.param == "corpus":
        return sorted((root / "corpus").rglob("*.tile"))
    if request.param == "cutile":
        return sorted((request.getfixturevalue("shared") / "cases").glob("*/*.tile"))
    paths = [Program(seed, 256).write(tmp_path / str(seed)) for seed in range(8)]
    for name, kernel in all_sweeps(has_64_bits=False, blocks=1).items():
        paths.append(kernel.write(tmp_path / name))
    for name in ("LOCK", "TALKER"):
        paths.append(tmp_path / f"{name}.tile")
        paths[-1].write_text(getattr(kernels, name))
    return paths


def lint_metal(paths):
    """Clang's complaints, with the address spaces kept strictly apart as Metal keeps them."""
    if not shutil.which("clang"):
        pytest.skip("clang is not installed")
    features = [
        "generic_address_space",
        "pipes",
        "device_enqueue",
        "program_scope_global_variables",
    ]
    command = ["clang", "-x", "cl", "-cl-std=clc++2021", "-target", "spir64", "-cl-no-stdinc"]
    command += ["-Xclang", "-cl-ext=" + ",".join(f"-__opencl_c_{name}" for name in features)]
    command += [
        "-fsyntax-only",
        "-w",
        "-ferror-limit=0",
        "-include",
        Path(__file__).with_name("metal_lint.clcpp"),
    ]
    said = subprocess.run([*command, *paths], capture_output=True, text=True, check=False).stderr
    # Without a generic address space, clang cannot copy any struct.
    copying = re.compile(r"no matching constructor for initialization of 'tt_(block|real|wide)'")
    return [line for line in said.splitlines() if "error:" in line and not copying.search(line)]


def metal_sources(tiletest, cases, folder):
    # Text is dumped before it is compiled, so a compiler that does nothing will do.
    options = ["--backend=metal-emu", "--compile-only", "--no-cache", "--dump", folder]
    tiletest(*cases, *options, status=None, env={"TILETEST_CXX": "true"})
    return sorted(folder.rglob("*.metal"))


def test_metal_text_keeps_to_its_address_spaces(tiletest, cases, tmp_path):
    sources = metal_sources(tiletest, cases, tmp_path / "dump")
    assert len(sources) > len(cases) / 2
    assert lint_metal(sources) == []


def test_metal_text_avoids_what_apples_compiler_gets_wrong(tiletest, root, tmp_path):
    sources = metal_sources(tiletest, [root / "corpus/ops"], tmp_path / "dump")
    text = re.sub("//.*", "", "".join(source.read_text() for source in sources))
    arrays = re.findall(r"^ +(?:uchar|ushort|uint|ulong|float) \w+\[\d+\](.*)", text, re.MULTILINE)
    assert set(arrays) == {" = {0};"}
    assert not re.search(r"for \([^;]*; *;|while \((true|1)\)", text)
    # A tile's extent is a power of two. Any other divisor of a kernel's value goes through here.
    assert set(re.findall(r"(\w+) % [a-z]\b", text)) == {"dividend"}
    assert "TT_HIDDEN ulong dividend" in text
    assert "#define TT_HIDDEN volatile" in text


@pytest.mark.parametrize(
    "slip",
    [
        "uint *lost = (uint *)tt_image;",
        "TT_GROUP uint *moved = (TT_GROUP uint *)tt_image;",
        "tt_atomic_cas32((TT_GROUP uchar *)tiles, 0, 1);",
        "tt_fault(block, 0, 0, 0, *(ulong *)tiles);",
        "double wide = 0;",
        "erf(1.0f);",
    ],
)
def test_the_metal_lint_can_fail(tiletest, tmp_path, slip):
    (tmp_path / "case.tile").write_text(kernels.TRANSPOSE)
    (source,) = metal_sources(tiletest, [tmp_path / "case.tile"], tmp_path / "dump")
    assert lint_metal([source]) == []
    source.write_text(source.read_text().replace("    TT_BARRIER();", slip))
    assert lint_metal([source])


@pytest.mark.parametrize("gpu", GPUS)
def test_nvrtc_compiles(tiletest, cases, gpu):
    chosen = sample(cases, max(len(cases) // 3, 1), start=GPUS.index(gpu))
    output = run_on(tiletest, "cuda-c", *chosen, "--compile-only", "--gpu-name", gpu)
    assert set(verdicts(output)) == {"compiled"}


@pytest.fixture
def under_oclgrind(build):
    if not shutil.which("oclgrind"):
        pytest.skip("oclgrind is not installed")

    def run(*arguments):
        command = ["oclgrind", "--data-races", "--uninitialized", build / "tiletest", "--verbose"]
        command += ["--backend=opencl", "--flush-denormals", "--allow-atomic-reorder", *arguments]
        # A sanitizer's runtime would insist on being loaded before Oclgrind's.
        settings = {
            "ASAN_OPTIONS": "verify_asan_link_order=0:detect_leaks=0",
            "TILETEST_OPTIONS": "",
        }
        result = subprocess.run(
            command, env=os.environ | settings, capture_output=True, text=True, check=False
        )
        return result.stdout + result.stderr

    return run


def test_oclgrind_finds_no_race_or_stray_access(under_oclgrind, cases):
    output = under_oclgrind(*sample(cases, max(len(cases) // 4, 1), start=1))
    assert verdicts(output)
    assert set(verdicts(output)) <= {"identical", "consistent"}, output


def test_oclgrind_finds_a_missing_barrier(under_oclgrind, tmp_path):
    case, dump = tmp_path / "case.tile", tmp_path / "dump"
    case.write_text(kernels.TRANSPOSE)
    assert verdicts(under_oclgrind(case, "--dump", dump)) == ["identical"]
    source = dump / "opencl/kernel.cl"
    source.write_text(source.read_text().replace("    TT_BARRIER();", ""))
    output = under_oclgrind(case, "--override", dump)
    assert verdicts(output) == ["failed"]
    assert re.search("data race|Uninitialized", output)
