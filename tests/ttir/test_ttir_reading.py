"""TTIR wherever a module goes, and what is said of text that cannot be run."""

import numpy as np
import pytest
from ttir_cases import write_case

PYTHON = """\
@triton.jit
def k(x, n):
    where = x + n
    tl.store(where, n)
"""
LOCATED = """\
#loc = loc("kernel.py":2:0)
module {
  tt.func public @k(%x: !tt.ptr<i32> loc("x"(#loc)), %n: i32 loc("n"(#loc))) {
    %0 = tt.addptr %x, %n : !tt.ptr<i32>, i32 loc(#loc3)
    tt.store %0, %n : !tt.ptr<i32> loc(#loc2)
    tt.return loc(#loc)
  } loc(#loc)
} loc(#loc)
#loc1 = loc("kernel.py":3:16)
#loc2 = loc("kernel.py":4:4)
#loc3 = loc("where"(#loc1))
"""


@pytest.fixture
def located(tmp_path):
    (tmp_path / "kernel.py").write_text(PYTHON)
    (tmp_path / "k.ttir").write_text(LOCATED)
    return tmp_path / "k.ttir"


@pytest.fixture
def samples(root):
    return sorted((root / "tests/fuzz/seeds/ttir").glob("*.ttir"))


def test_a_finding_and_a_trace_speak_of_the_python(tiletest, located):
    launch = [located, "--grid=1", "--arg=x=zeros[4]"]
    output = tiletest(*launch, "--arg=n=4", status=1, cwd=located.parent).output
    assert "kernel.py:4:" in output
    assert "tl.store(where, n)" in output
    trace = tiletest(*launch, "--arg=n=3", "--trace").output
    assert "| at kernel.py:3\n    4 | %where = offset %x, %n" in trace


def test_the_outermost_frame_is_in_the_kernel(tiletest, located):
    launch = [located, "--grid=1", "--arg=x=zeros[4]", "--arg=n=4", "--json=-"]
    assert '"function":"k"' in tiletest(*launch, status=1).stdout


def test_what_is_unsupported_is_named_with_its_line(tiletest, located):
    located.write_text(LOCATED.replace("tt.addptr", "tt.teleport"))
    output = tiletest("--verify", located, status=None).output
    assert "the op `tt.teleport` is not supported, at kernel.py:3" in output


def test_what_triton_wrote_prints_as_text_that_reads_back(tiletest, samples, tmp_path):
    for sample in samples:
        (tmp_path / "printed.mlir").write_text(text := tiletest("--print", sample).stdout)
        assert tiletest("--print", tmp_path / "printed.mlir").stdout == text


def test_every_outside_sample_verifies(tiletest, shared):
    files = sorted((shared / "triton/ttir").glob("*/*.ttir"))
    assert tiletest("--verify", *files).stdout.count(".ttir  valid") == len(files) > 150


@pytest.mark.parametrize("name", ["softmax", "matmul_grouped", "desc_host", "gather"])
def test_a_proposed_case_agrees_with_its_lowered_text(tiletest, root, tmp_path, name):
    sample = root / f"tests/fuzz/seeds/ttir/{name}.ttir"
    (tmp_path / "k.tile").write_text(tiletest("--init", sample).stdout)
    (tmp_path / "lowered.mlir").write_text(tiletest("--print", sample).stdout)
    tiletest(tmp_path / "k.tile", "--with", tmp_path / "lowered.mlir")


def test_parts_of_parameters_have_names_that_a_case_can_spell(tiletest, root):
    proposal = tiletest("--init", root / "tests/fuzz/seeds/ttir/desc_host.ttir").stdout
    assert "//! arg src_shape1 = " in proposal


def test_the_launch_line_survives_an_editor(tiletest, located):
    text = "\ufeff// launch: num_warps=4 enable_fp_fusion=0\n" + LOCATED
    for edited in text.replace("\n", "\r\n"), text.replace("\ufeff", "// A note.\n\n"):
        located.write_bytes(edited.encode())
        assert "tiletest.unfused" in tiletest("--print", located).stdout


def test_internal_ops_are_not_tile_ir(tiletest, root, tmp_path):
    sample = root / "tests/fuzz/seeds/ttir/gather.ttir"
    text = tiletest("--print", sample).stdout.replace('tiletest.language = "triton"', "")
    (tmp_path / "k.mlir").write_text(text)
    assert "it is not Tile IR" in tiletest("--verify", tmp_path / "k.mlir", status=2).output
    refusal = tiletest("--emit-bytecode", tmp_path / "k.tilebc", sample, status=None)
    assert "cannot hold a lowered kernel" in refusal.output
    assert not (tmp_path / "k.tilebc").exists()


ASM = '%r = tt.elementwise_inline_asm "{}" {{packed_element = 1 : i32}} %n : i32 -> i32'
EXTERN = '%r = tt.extern_elementwise %n {{symbol = "{}"}} : (i32) -> i32'


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("%r = arith.addi %n, %m : i32", "3:21: error: `%m` is not defined"),
        ("%r = arith.addi %n, %r : i32", "3:21: error: `%r` is used before it is defined"),
        ("%r = arith.addi %n : i32", "3:6: error: arith.addi: it has too few operands"),
        ("%r = arith.addf %n, %n : i32", "3:6: error: `addf`: lhs must be a tile of f16"),
        ("%r = tt.splat %n : i32 -> tensor<3xi32>", "3:6: error: each dimension of a tile"),
        ("%r = tt.splat %n : i32 -> tensor<4xi32", "expected `>`"),
        ("%r = tt.bitcast %n : i32 -> f8E4M3FNUZ", "the type `f8E4M3FNUZ` is not supported"),
        ("cf.br ^again\n^again:\ncf.br ^again\n^rest:", "a loop that is made of branches"),
        ("tt.call @k(%x, %n) : (!tt.ptr<i32>, i32) -> ()", "nested more than 200 deep"),
        ("scf.execute_region {\n" * 300 + "}\n" * 300, "nested more than 200 deep"),
        (ASM.format("shfl.sync.bfly.b32 $0, $1, 1, 31, -1;"), "instruction `shfl.sync.bfly.b32`"),
        (ASM.format("add.cc.u32 $0, $1, $1;"), "the PTX instruction `add.cc.u32` is not"),
        (ASM.format("mov.u32 $0, %laneid;"), "the PTX register `%laneid` is not supported"),
        (EXTERN.format("__ocml_exp_f32"), "the external function `__ocml_exp_f32` is not"),
        (EXTERN.format("__nv_expf"), "`__nv_expf` does not have these types"),
    ],
    ids=lambda text: text[:30],
)
def test_errors_say_where_and_what(tiletest, tmp_path, body, message):
    case = write_case(tmp_path, body, {"x": np.zeros(1, np.int32), "n": 1})
    result = tiletest(case, status=None)
    assert result.returncode in (2, 77)
    assert message in result.output
    assert "^" in result.output
