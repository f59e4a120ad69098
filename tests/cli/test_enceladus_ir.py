"""Reading Enceladus's IR. tests/python has what its kernels compute."""

from pathlib import Path

import pytest

SEEDS = Path(__file__).resolve().parent.parent / "fuzz" / "seeds" / "enceladus"
RETURN = '"return"() : () -> ()'
ONE = '%1 = "const"() {value = 1} : () -> i32\n'
LANES = '%t = "arange"() {end = 4, start = 0} : () -> tile<4xi32>\n'


def module(body, parameters="%p: ptr<i32>, %u: u32", attributes="num_warps = 4"):
    lines = f"module @k attributes {{{attributes}}} {{", f"func @k({parameters}) {{", body, RETURN
    return "\n".join([*lines, "}", "}", ""])


@pytest.fixture
def case(tmp_path):
    def write(text, *lines):
        (tmp_path / "ir.txt").write_text(text)
        lines = 'module "ir.txt"', "launch grid=1", *lines
        (tmp_path / "k.tile").write_text("".join(f"//! {line}\n" for line in lines))
        return tmp_path / "k.tile"

    return write


@pytest.mark.parametrize("path", sorted(SEEDS.iterdir()), ids=lambda path: path.name)
def test_the_lowered_text_reads_back(tiletest, tmp_path, path):
    printed = tiletest("--print", path).stdout
    assert 'tiletest.language = "enceladus"' in printed
    (tmp_path / "k.mlir").write_text(printed)
    assert tiletest("--print", tmp_path / "k.mlir").stdout == printed


def test_a_case_may_name_the_ir_or_hold_it(tiletest, case, tmp_path):
    text = (SEEDS / "count.ir.txt").read_text()
    lines = "arg out = [0, 0]", "arg start = 1", "arg stop = -4", "arg step = -2"
    lines += (f"expect out = [3, {1 * 9 - 1 * 3 - 3}]",)
    tiletest(case(text, *lines))
    (tmp_path / "all.tile").write_text(
        "".join(f"//! {x}\n" for x in ("launch grid=1", *lines)) + text
    )
    tiletest(tmp_path / "all.tile")
    assert "//! arg stop" in tiletest("--init", tmp_path / "ir.txt").stdout


def test_the_facts_of_an_argument_are_checked(tiletest, case):
    text = module("", "%a: i32 {equal_to_1 = true}, %b: i32 {divisibility = 16}")
    tiletest(case(text, "arg a = 1", "arg b = 32"))
    for a, b in (2, 32), (1, 8):
        path = case(text, f"arg a = {a}", f"arg b = {b}")
        assert "false-assume" in tiletest("--strict", path, status=1).output


def test_a_race_between_simd_groups(tiletest, case):
    text = (SEEDS / "take_ticket.ir.txt").read_text()
    path = case(text, "arg count = [0]", f"arg out = {[9] * 128}", f"expect out = {[0] * 128}")
    tiletest(path)
    assert "take_ticket.py:11:5: error: race" in tiletest("--strict", path, status=1).output


def test_what_python_prints_is_read(tiletest, case):
    attributes = (
        'constexprs = {A = none, B = [tl.float32, <M.X: 1>], C = np.float64(-1e-07), D = "}"}'
    )
    body = r"""%no = "const"() {value = false} : () -> i1
        "assert"(%no) {msg = "\u00e9\ud83d\ude00\"\fab"} : (i1) -> ()  loc(C://a "(é).py:3:4)"""
    output = tiletest(case(module(body, "", attributes)), status=1).output
    assert 'C://a "(é).py:3:4: error: assert' in output
    assert 'é😀"' in output


def test_a_second_module_is_judged_with_the_freedoms_of_metal(tiletest, case, tmp_path):
    def kernel(last):
        body = f"""%x = "load"(%p) : (ptr<f32>) -> f32
            %c = "const"() {{value = {last[1]}}} : () -> f32
            %y = "binary"(%x, %c) {{op = "{last[0]}"}} : (f32, f32) -> f32
            "store"(%p, %y) : (ptr<f32>, f32) -> ()"""
        return module(body, "%p: ptr<f32>")

    path = case(kernel(("div", 3.0)), "arg p = [5]")
    for factor, status in (1 / 3, 0), (0.33334, 1):
        (tmp_path / "after.txt").write_text(kernel(("mul", factor)))
        tiletest(path, "--with", tmp_path / "after.txt", status=status)


LOOP = (
    '%r = "for"(%1, %1, %1, %1) ({{\n^bb0(%i: i32, %a: {}):\n{}\n}}) : (i32, i32, i32, i32) -> i32'
)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ('"frob"() : () -> ()', "the op `frob` is not supported"),
        ('%a = "unary"(%u) {op = "tan"} : (u32) -> u32', '`op = "tan"` is not supported'),
        ('%a = "unary"(%u) : (u32) -> u32', "expected a string"),
        ('%a = "unary"(%u) {op = "exp"} : (u32) -> u32', "must be a tile of f16"),
        ('%a = "unary"(%u) {op = "neg"} : (i32) -> i32', "`%u` was defined with another type"),
        ('%a = "unary"(%u) {op = "neg"} : (u32) -> u64', "do not give a result of this type"),
        ('%a = "unary"(%u) {op = "neg"}', "expected the types of 1 operands"),
        ('%a = "unary"(%b) {op = "neg"} : (u32) -> u32', "`%b` is not defined"),
        ('%a = "unary"(%a) {op = "neg"} : (u32) -> u32', "used before it is defined"),
        (ONE + '%a = "binary"(%u, %1) {op = "add"} : (u32, i32) -> i32', "must have one type"),
        ('%a = "const"() {value = 300} : () -> i8', "out of range"),
        ('%a = "const"() {value = 1.0} : () -> f64', "found `f64`"),
        ('%a = "const"() {value = none} : () -> f32', "needs a number"),
        ('%a = "full"() {value = 1} : () -> tile<3xi32>', "power of two"),
        ('%a = "program_id"() {axis = 3} : () -> i32', "from 0 to 2"),
        ('%a = "load"(%u) : (u32) -> u32', "load"),
        ('%a = "cast"(%p) : (ptr<i32>) -> i64', "converts numbers"),
        ('%a = "make_desc"(%p, %u, %u) : (ptr<i32>, u32, u32) -> desc<4x4xi32>', "for each axis"),
        (
            LANES + '%a = "reduce"(%t) {axis = 1, kind = "sum"} : (tile<4xi32>) -> i32',
            "from 0 to 0",
        ),
        (LANES + '%a = "reduce"(%t) {axis = 0} : (tile<4xi32>) -> i32', "expected 1 regions"),
        (ONE + LOOP.format("u32", '"yield"(%1) : (i32) -> ()'), "arguments of its region"),
        (ONE + LOOP.format("i32", '"yield"() : () -> ()'), "what its region yields"),
        (ONE + LOOP.format("i32", RETURN), "cannot stand here"),
        (ONE + LOOP.format("i32", ""), "ends in `yield`"),
        ('"barrier"() : () -> ()  loc(k.py:3)', "expected `(file:line:column)`"),
        (r'"print"() {prefix = "\u12"} : () -> ()', "unknown escape"),
    ],
)
def test_malformed_ir_is_refused_with_a_place(tiletest, tmp_path, body, message):
    (tmp_path / "ir.txt").write_text(module(body))
    result = tiletest("--verify", "ir.txt", cwd=tmp_path, status=2)
    assert message in result.output
    assert result.output.startswith(tuple(f"ir.txt:{line}:" for line in range(3, 8)))


def test_a_file_that_is_cut_short_is_refused(tiletest, tmp_path):
    text = (SEEDS / "product_f16.ir.txt").read_text()
    for end in range(40, len(text) - 2, 131):
        (tmp_path / "ir.txt").write_text(text[:end])
        assert "error: " in tiletest("--verify", tmp_path / "ir.txt", status=2).output
