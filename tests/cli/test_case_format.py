"""The lines of a case: what they bind, what they expect, and how their faults are reported."""

import numpy as np
import pytest
from case_files import idle_entry, saved_buffers, write_case

PARAMETERS = "%x: tile<ptr<f32>>, %n: tile<i32>"

# Stores `n` through `to`, and through the first pointer in `table`.
STORES = """cuda_tile.module @m {
  entry @stores(%to: tile<ptr<i32>>, %table: tile<ptr<i64>>, %n: tile<i32>) {
    %a = store_ptr_tko weak %to, %n : tile<ptr<i32>>, tile<i32> -> token
    %word, %b = load_ptr_tko weak %table : tile<ptr<i64>> -> tile<i64>, token
    %there = int_to_ptr %word : tile<i64> -> tile<ptr<i32>>
    %c = store_ptr_tko weak %there, %n : tile<ptr<i32>>, tile<i32> -> token
    return
  }
}
"""
STORES_CASE = (
    """// Grüße, 世界
//! launch stores grid=1
//! arg n = 7   // a comment
//! arg table = [&rows+8,
//!              null,]
//! arg to = &rows+4
//! buffer rows = i32 "données/rows.npy"
//! expect rows = [[0, 7], [7, 3]]
"""
    + STORES
)

MESSY = {
    "clean": lambda text: text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "bom": lambda text: "\ufeff" + text.partition("\n")[2],
    "tabs": lambda text: text.replace(" ", "\t"),
    "no final newline": lambda text: text.rstrip(),
    "backslash": lambda text: text.replace("données/", "données\\"),
    "indented": lambda text: text.replace("//!", "  //!").replace("\n", " \n"),
    "tight": lambda text: text.replace("//! ", "//!").replace(" = ", "=", 5),
    "directives last": lambda text: STORES + text.removesuffix(STORES).rstrip(),
    "single quotes": lambda text: text.replace('"', "'"),
}


@pytest.mark.parametrize("mess", MESSY)
def test_messy_files_give_the_same_result(tiletest, tmp_path, mess):
    (tmp_path / "données").mkdir()
    np.save(tmp_path / "données/rows.npy", np.arange(4, dtype=np.int32))
    case = tmp_path / "é.tile"
    case.write_bytes(MESSY[mess](STORES_CASE).encode())
    buffers = saved_buffers(tiletest, case, env={"LC_ALL": "de_DE.UTF-8"})
    assert buffers["rows"].tolist() == [0, 7, 7, 3]


def test_other_names_bind_in_order_and_launches_start_afresh(tiletest, tmp_path):
    launch = "//! launch grid=1\n//! arg a = zeros[2]\n//! arg b = [&a+4]\n//! arg c = {0}\n"
    launch += "//! expect a = [{0}, {0}]\n"
    (tmp_path / "k.mlir").write_text(STORES)
    case = tmp_path / "case.tile"
    case.write_text('//! module "k.mlir"\n' + launch.format(1) + launch.format(2))
    assert tiletest(case).stdout.count("expect a: met") == 2


def test_the_command_line_overrides_lines(tiletest, tmp_path):
    np.save(tmp_path / "a b.npy", np.array([5, 6], np.float32))
    folder = tmp_path / "sub"
    folder.mkdir()
    case = write_case(folder, ["launch grid=1", "arg first = [1]", "arg second = 2"], PARAMETERS)
    for name in ("first", "x"):
        options = ["--arg", f"{name}=[9]", "--arg", f"{name}=a b.npy"]
        assert saved_buffers(tiletest, case, *options, cwd=tmp_path)["first"].tolist() == [5, 6]
    assert "one argument too many" in tiletest(case, "--arg", "third=1", status=2).output
    assert "--arg:1:8" in tiletest(case, "--arg", "second=1.5", status=2).output


def test_a_bare_module_lists_its_signature(tiletest, tmp_path):
    module = tmp_path / "bare.mlir"
    module.write_text(idle_entry(PARAMETERS))
    output = tiletest(module, status=2).output
    assert "@idle(x: ptr<f32>, n: i32)" in output
    assert f"--init {module}" in output
    assert saved_buffers(tiletest, module, "--arg", "n=1", "--arg", "x=[3]")["x"].tolist() == [3]
    bytecode = tmp_path / "bare.bin"
    tiletest(module, "--emit-bytecode", bytecode)
    assert "@idle(arg0: ptr<f32>, arg1: i32)" in tiletest(bytecode, status=2).output
    tiletest(bytecode, "--arg", "arg1=1", "--arg", "arg0=[3]")
    tiletest(bytecode, "--arg", "data=[3]", "--arg", "arg1=1")


@pytest.mark.parametrize(
    ("got", "want", "passes"),
    [
        ("f32 [0]", "[-0.0]", False),
        ("f32 [0]", "[-0.0] ulp=1", True),
        ("f32 [bits(0xFFC00001)]", "[nan]", True),
        ("f32 [nan]", "[1] atol=1e30 ulp=18446744073709551615", False),
        ("f32 [inf]", "[0x1.fffffep127] ulp=1 rtol=1e300", False),
        ("f32 [inf]", "[-inf] atol=1", False),
        ("f32 [-inf]", "[-inf] atol=1", True),
        ("f32 [0x1.000004p0]", "[1] ulp=2", True),
        ("f32 [0x1.000006p0]", "[1] ulp=2", False),
        ("f32 [5.25]", "[4] rtol=0.25 atol=0.25", True),
        ("f32 [4]", "[3] rtol=0.25", False),
        ("f32 [3]", "[4] rtol=0.25", True),
        ("f64 [1.7e308]", "[-1.7e308] rtol=1.5", False),
        ("i64 [9007199254740993]", "[9007199254740992] atol=0.5", False),
        ("i8 [-1]", "[1] atol=2", True),
        ("i8 [127]", "[-128] ulp=1", False),
        ("f4E2M1FN [1, 2, 3]", "[1, 2, 4]", False),
        ("f16 random[9]", "random[9]", True),
        ("f32 empty[1]", "0 atol=1e6", False),
    ],
)
def test_tolerances(tiletest, tmp_path, got, want, passes):
    case = write_case(tmp_path, ["launch grid=1", f"buffer b = {got}", f"expect b = {want}"])
    tiletest(case, status=0 if passes else 1)


def test_a_failed_expectation_gives_the_first_and_the_worst(tiletest, tmp_path):
    lines = ["launch grid=1", "buffer b = f32 [[1, 2], [3, 4]]", "expect b = [1, 2.5, 3, 400]"]
    output = tiletest(write_case(tmp_path, lines), status=1).stdout
    assert "2 of 4 elements differ" in output
    assert "first b[0, 1]  got 2 (0x40000000)  expected 2.5 (0x40200000)  2097152 ULP" in output
    assert "worst b[1, 1]" in output


GOOD = "launch grid=1|arg x = [1]|arg n = 1|"

# Lines are parted by `|`, and `^` stands before the fault.
FAULTS = {
    "^lanch grid=1": "did you mean `launch`",
    "^arg x = 1": "belongs to no launch",
    "launch idle^": "expected `grid=`",
    "launch grid=^0": "from 1 to 16777215",
    "launch grid=1,1,1^,1": "three axes",
    "launch ^idel grid=1": "the module has @idle",
    'module ^"gone.bc"': "gone.bc: cannot open",
    'module "a"|^module "b"': "only one",
    'module ^"a': "never closed",
    "^launch grid=1|arg x = [1]": "`n: i32`",
    "launch grid=1|arg x = [1]|arg ^m = 1": "`m` is not a parameter",
    "launch grid=1|arg a = [1]|arg b = 1|arg ^c = 1": "too many",
    GOOD + "arg ^n = 2": "on line 3",
    "launch grid=1|arg x = ^1|arg n = 1": "needs a buffer of f32",
    "launch grid=1|arg x = [1]|arg n = ^[1]": "a scalar i32",
    "launch grid=1|arg x = &^n|arg n = 1": "no buffer behind `n`",
    "launch grid=1|arg x = &^x|arg n = 1": "circle",
    "launch grid=1|arg x = [1]|arg n = &^x": "takes 64 bits",
    GOOD + "buffer b = ^zeros[1]": "an element type",
    GOOD + "buffer b = f32 ^zero[1]": "did you mean `zeros`",
    GOOD + "buffer b = f32 zeros^(4)": "a shape",
    GOOD + "buffer b = f32 zeros[^4x8]": "a size",
    GOOD + "buffer b = f32 zeros[^-1]": "a size",
    GOOD + "buffer b = f32 ^zeros[4294967296,4294967296]": "too large",
    GOOD + "buffer b = f32 [1 ^2]": "expected `,` or `]`",
    GOOD + "buffer b = f32 [1, 2^|expect x = [1]": "the line ends",
    GOOD + "buffer b = f32 [[1, 2], ^[3]]": "not as long",
    GOOD + "buffer b = f32 [[1], ^2]": "mixes",
    GOOD + "buffer b = f32 " + "[" * 32 + "^[": "at most 32 axes",
    GOOD + "buffer b = f32 [^1.2.3]": "not a number",
    GOOD + "buffer b = f32 [^0x3F800000]": "bits(0x3F800000)",
    GOOD + "buffer b = f16 [^65520]": "too large",
    GOOD + "buffer b = f8E4M3FN [^inf]": "infinities",
    GOOD + "buffer b = f4E2M1FN [^nan]": "NaN",
    GOOD + "buffer b = f8E8M0FNU [^-1]": "sign",
    GOOD + "buffer b = i8 [^256]": "from -128 to 255",
    GOOD + "buffer b = i32 [^1.5]": "not an integer",
    GOOD + "buffer b = i8 [bits(^256)]": "at most 8 bits",
    GOOD + "buffer b = i32 random(^3,3)[1]": "not a range",
    GOOD + "buffer b = f32 random(^0,inf)[1]": "not a range",
    GOOD + 'buffer b = f32 ^"gone.npy"': "gone.npy",
    GOOD + "buffer b = f32 ^“x.npy”": "curly",
    GOOD + "expect ^y = [1]": "nothing called `y`",
    GOOD + "expect x = ^[1, 2]": "2 elements, but `x` has 1",
    GOOD + "expect x = [1] ^tol=1": "rtol, atol, ulp",
    GOOD + "expect x = [1] atol=^-1": "not negative",
    GOOD + "expect x = [1] ulp=1 ^ulp=2": "twice",
    GOOD + "expect error ^out_of_bounds": "did you mean `out-of-bounds`",
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_gets_its_place_a_caret_and_a_fix(tiletest, tmp_path, fault):
    before = fault[: fault.index("^")].split("|")
    column = len("//! " + before[-1]) + 1
    case = write_case(tmp_path, fault.replace("^", "").split("|"), PARAMETERS)
    output = tiletest(case, status=2).output
    assert f"case.tile:{len(before)}:{column}: error: " in output
    assert FAULTS[fault] in output
    assert f"| {' ' * (column - 1)}^\n" in output
    assert "hint: " in output


def test_utf16_is_named(tiletest, tmp_path):
    (tmp_path / "case.tile").write_text(idle_entry(), encoding="utf-16")
    assert "UTF-16" in tiletest(tmp_path / "case.tile", status=2).output


def test_memory_is_counted_before_any_is_taken(tiletest, tmp_path):
    lines = ["launch grid=1", "buffer a = i8 zeros[600000]", "buffer b = i8 zeros[600000]"]
    output = tiletest(write_case(tmp_path, lines), "--max-memory", "1000000", status=2).output
    assert "with `b`, the launch needs 1200000 bytes" in output
    huge = write_case(tmp_path, ["launch grid=1", "buffer a = i8 zeros[4000000000000]"])
    assert "this machine has" in tiletest(huge, status=2).output
