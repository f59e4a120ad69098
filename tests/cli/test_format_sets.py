"""NVIDIA's test modules and the compiled cases, through the readers, verifier and writers."""

import csv
import os
import re
import shutil
import subprocess

import pytest


def files(shared, *patterns):
    found = [sorted(shared.glob(pattern)) for pattern in patterns]
    assert all(found), f"nothing matches one of {patterns}"
    return [path for paths in found for path in paths]


def tagged(shared, tag):
    with open(shared / "format/MANIFEST.tsv", newline="") as manifest:
        rows = csv.DictReader(manifest, delimiter="\t", quoting=csv.QUOTE_NONE)
        return {shared / "format" / row["file"] for row in rows if tag in row["tags"].split(",")}


def texts(shared):
    return files(shared, "format/valid/*.mlir", "cases/*/kernel.mlir")


def bytecodes(shared):
    return files(shared, "format/valid/*.tilebc", "format/older/*.tilebc", "cases/*/kernel.tilebc")


def print_each(tiletest, paths, *options):
    """Returns the text of each module, from one run of the command."""
    modules = tiletest("--print", *options, *paths).stdout.split("// -----\n")
    return dict(zip(paths, modules, strict=True))


def without_module_name(text):
    """Bytecode does not store it."""
    return re.sub(r"(?m)^cuda_tile\.module @\S+", "cuda_tile.module", text)


def emit(tiletest, path, folder, *options):
    output = folder / f"{len(os.listdir(folder))}.tilebc"
    tiletest("--emit-bytecode", output, *options, path)
    return output


def nvidia_tool(name):
    """Returns a function that runs a program from the folder that tileiras is in."""
    tileiras = shutil.which("tileiras")
    program = tileiras and shutil.which(name, path=os.path.dirname(os.path.realpath(tileiras)))
    if not program:
        pytest.skip(f"{name} is not installed")
    # A toolkit of another version would lend it the wrong libraries.
    environment = {k: v for k, v in os.environ.items() if k not in ("CUDA_HOME", "CUDA_PATH")}

    def run(*arguments):
        result = subprocess.run(
            [program, *arguments], env=environment, capture_output=True, text=True, check=False
        )
        assert result.returncode == 0, result.stderr
        return result.stdout

    return run


def marked_lines(path):
    """The lines of the ops that `expected-error @below` comments mark, counted from 1."""
    lines = path.read_text().splitlines()
    code = [
        n for n, line in enumerate(lines, 1) if line.strip() and not line.strip().startswith("//")
    ]
    marked = set()
    for number, line in enumerate(lines, 1):
        if "expected-error @below" in line:
            below = next(n for n in code if n > number)
            marked.add(below)
            if lines[below - 1].strip() == "}":  # where NVIDIA notices that an op was cut short
                marked.add(code[code.index(below) - 1])
    return marked


def test_valid_modules_verify(tiletest, shared):
    tiletest("--verify", *texts(shared), *bytecodes(shared))


def test_invalid_modules_are_refused_at_the_marked_op(tiletest, shared):
    wrong = {}
    for path in files(shared, "format/invalid/*.mlir"):
        result = tiletest("--verify", path, status=None)
        place = re.search(rf"{re.escape(path.name)}:(\d+):\d+: error: ", result.output)
        marked = marked_lines(path)  # none where the comment says `@unknown`
        if result.returncode != 2 or not place or (marked and int(place[1]) not in marked):
            wrong[path.name] = result.output
    assert not wrong


@pytest.mark.parametrize("options", [[], ["--locations"]], ids=["plain", "locations"])
def test_print_read_print_is_a_fixed_point(tiletest, shared, tmp_path, options):
    printed = print_each(tiletest, texts(shared) + bytecodes(shared), *options)
    copies = {tmp_path / f"{number}.mlir": path for number, path in enumerate(printed)}
    for copy, path in copies.items():
        copy.write_text(printed[path])
    for copy, text in print_each(tiletest, list(copies), *options).items():
        assert text == printed[copies[copy]], copies[copy]


def test_text_gives_the_same_module_as_nvidias_bytecode(tiletest, shared):
    without_bytecode = tagged(shared, "no-bytecode")
    paths = [path for path in texts(shared) if path not in without_bytecode]
    twins = [path.with_suffix(".tilebc") for path in paths]
    printed = print_each(tiletest, paths + twins, "--renumber")
    for path in paths:
        theirs = printed[path.with_suffix(".tilebc")]
        assert without_module_name(printed[path]) == without_module_name(theirs), path


def test_the_trip_through_bytecode_is_a_fixed_point(tiletest, shared, tmp_path):
    paths = texts(shared) + files(shared, "cases/*/kernel.tilebc")
    ours = {path: emit(tiletest, path, tmp_path) for path in paths}
    printed = print_each(tiletest, paths + list(ours.values()), "--renumber")
    for path in paths:
        assert without_module_name(printed[ours[path]]) == without_module_name(printed[path]), path


@pytest.mark.parametrize("version", ["13.1", "13.2", "13.3"])
def test_our_bytecode_holds_what_nvidias_does(tiletest, shared, tmp_path, version):
    """Both are written from the same text, and then compared with their debug information."""
    pattern = "format/valid/*.tilebc" if version == "13.3" else f"format/older/*.{version}.tilebc"
    ours = {}
    for path in files(shared, pattern):
        source = shared / "format/valid" / f"{path.stem.removesuffix(f'.{version}')}.mlir"
        ours[path] = emit(tiletest, source, tmp_path, "--bytecode-version", version)
        assert ours[path].read_bytes()[:12] == path.read_bytes()[:12]
    printed = print_each(tiletest, [*ours, *ours.values()], "--locations")
    for path, copy in ours.items():
        assert printed[copy] == printed[path], path


def test_tileiras_compiles_our_bytecode(tiletest, shared, tmp_path):
    tileiras = nvidia_tool("tileiras")
    for path in files(shared, "cases/*/kernel.tilebc"):
        bytecode = emit(tiletest, path, tmp_path)
        cubin = bytecode.with_suffix(".cubin")
        tileiras("--gpu-name", "sm_100", "-O0", bytecode, "-o", cubin)
        assert cubin.read_bytes().startswith(b"\x7fELF"), path


def test_nvidias_disassembler_sees_no_change_in_any_case(tiletest, shared, tmp_path):
    disassemble = nvidia_tool("tileirdisasm")
    for path in files(shared, "cases/*/kernel.tilebc"):
        ours = emit(tiletest, path, tmp_path, "--bytecode-version", "13.4")
        assert disassemble("-g", ours) == disassemble("-g", path), path
