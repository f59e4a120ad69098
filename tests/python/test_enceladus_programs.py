"""Whole Enceladus programs under the switch, with the real package and its compiler."""

import importlib.util
import re

import pytest

if not importlib.util.find_spec("enceladus"):
    pytest.skip("enceladus is not installed", allow_module_level=True)

PYTEST = "-m", "pytest", "-q", "-p", "tiletest.pytest_plugin", "-p", "no:cacheprovider"
ALONE = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
HEAD = """
import numpy as np, tiletest, enceladus, enceladus.language as tl

@enceladus.jit
def double(x, out, n, B: tl.constexpr):
    i = tl.program_id(0) * B + tl.arange(0, B)
    twice = 2 * tl.load(x + i, mask=i < n)
    tl.store(out + i, twice, mask=i < n)

x, out = np.arange(100, dtype="f"), np.zeros(100, "f")
"""
LOAD_LINE = 7


@pytest.fixture(autouse=True)
def own_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("ENCELADUS_CACHE_DIR", str(tmp_path / "cache"))


@pytest.fixture
def program(python):
    def run(text, *options, **settings):
        return python("-m", "tiletest", *options, "p.py", p=HEAD + text, **settings)

    return run


@pytest.fixture
def samples(root):
    return root / "tests" / "python" / "enceladus_samples.py"


def test_the_samples_pass_with_no_finding(python, samples):
    assert python("-m", "tiletest", "--strict", samples).stdout.count(" ok\n") == 6


def test_the_metal_of_the_samples_agrees(python, samples):
    result = python("-m", "tiletest", "--diff", "--flush-denormals", samples)
    assert re.search(r"6 launches; metal.* (agrees|identical)", result.stderr)


def test_a_finding_has_pythons_place_and_names(program):
    output = program("double[(1,)](x, out, 101, B=128)", status=1).output
    assert f"p.py:{LOAD_LINE}:17: error: out-of-bounds" in output
    assert "`x`" in output


def test_a_bug_in_a_pass_diverges_and_its_capture_replays(program, tiletest, tmp_path):
    planted = """
from enceladus.compiler import pipeline
simplify = pipeline.simplify
def wrongly(module):
    next(op for op in module.walk() if op.name == "cmp").attrs["pred"] = "gt"
    simplify(module)
pipeline.simplify = wrongly
double[(1,)](x, out, 100, B=128)
"""
    program(planted + "assert (out == 2 * x).all()")
    output = program(planted, "--diff", "--capture", "cases", status=1).output
    assert "DivergenceError" in output
    replay = re.search(r"to replay: tiletest (.*)", output)[1].split()
    assert "diverge" in tiletest(*replay, status=1).output
    tiletest(tmp_path / "cases" / "double-0001" / "kernel.tile")


def test_the_allowance_covers_its_own_functions_and_no_more(program, tmp_path):
    text = """
@enceladus.jit
def gelu(x, out):
    v = tl.load(x + tl.arange(0, 64)) / 8 - 4
    tl.store(out + tl.arange(0, 64), v * (1 + tl.erf(v)) + tl.tanh(v))

gelu[(1,)](x, out)
"""
    assert "consistent" in program(text, "--diff").stderr
    metal = next((tmp_path / "cache").glob("*/kernel.metal")).read_text()
    (tmp_path / "gelu.metal").write_text(metal.replace("1.061405429f", "1.0615f"))
    program(text, "--diff", env={"ENCELADUS_OVERRIDE_DIR": str(tmp_path)}, status=1)


def test_the_functions_need_no_switch(python):
    text = """
def twice(x, out, n, B): out[:] = 2 * x
def thrice(x, out, n, B): out[:] = 3 * x
tensor = enceladus.from_numpy(x)
tiletest.assert_matches(double, (2,), (tensor, enceladus.zeros(100), 100, 64), twice)
tiletest.interpret(double, lambda meta: (128 // meta["B"],), dict(x=tensor, out=out, n=100, B=32))
assert (out == 2 * x).all()
try:
    tiletest.assert_matches(double, (2,), (x, out, 100, 64), thrice)
except tiletest.DivergenceError:
    print("caught")
"""
    assert python("p.py", p=HEAD + text).stdout == "caught\n"


def test_pytest_runs_them(python):
    text = """
def test_good(): double[(1,)](x, out, 100, B=128); assert out[99] == 198
def test_bad(): double[(1,)](x, out[:50], 100, B=128)
"""
    output = python(*PYTEST, "--tiletest", test_p=HEAD + text, env=ALONE, status=1).output
    assert "1 failed, 1 passed" in output
    assert "out-of-bounds" in output


def test_memory_from_empty_is_unwritten_until_something_writes_it(program):
    text = """
def reads_unwritten(tensor):
    try:
        double[(1,)](tensor, out, len(tensor), B=128)
    except tiletest.FindingError as error:
        return error.finding.kind == "uninitialised"
    return False

half, filled = enceladus.empty(100), enceladus.empty_like(x).copy_(x)
double[(1,)](x, half, 50, B=128)
print(*map(reads_unwritten, [half, half[:50], half[49:], filled, enceladus.zeros(9)]))
print(reads_unwritten(enceladus.empty(9)[2:][1:]))
"""
    assert program(text, "--strict").stdout == "True False True False False\nTrue\n"


def test_the_host_is_warned_of_what_a_launch_left_unwritten(program):
    text = """
half = enceladus.empty((10, 10))
double[(1,)](x, half, 72, B=128)
half[:7].numpy()
half[:, 1:].tolist()
half.copy_(1).numpy()
"""
    warnings = re.findall(r"p.py:(\d+): .*(unwritten-output.*)", program(text, "--strict").stderr)
    assert [line for line, _ in warnings] == ["15"]
    assert re.search(r"reads 26 elements .* and not out\[7, 2\]", warnings[0][1])


TUNED = """
@enceladus.autotune([enceladus.Config({"B": b}) for b in BLOCKS], key=[])
@enceladus.jit
def add_one(out, B: tl.constexpr):
    i = tl.arange(0, B)
    tl.store(out + i, tl.load(out + i) + 1)
"""


def test_every_candidate_runs_even_after_a_choice_was_saved(program):
    good = "BLOCKS = 32, 64\n" + TUNED + "add_one[(1,)](out)\n"
    program(good + "assert out.tolist() == [1] * 32 + [0] * 68")
    output = program(good.replace("(1,)](out)", "(1,)](out[:40])"), status=1).output
    assert "out-of-bounds" in output
    assert "'B': 64" in output


def test_each_candidate_finds_memory_as_unwritten_as_it_was(program):
    text = """
work = enceladus.empty(100)
double[(1,)](x, work, 32, B=32)
add_one[(1,)](work)
"""
    program("BLOCKS = 32, 16\n" + TUNED + text, "--strict")
    output = program("BLOCKS = 32, 64\n" + TUNED + text, "--strict", status=1).output
    assert "error: uninitialised" in output
    assert "'B': 64" in output


def test_candidates_can_be_compared(program):
    text = "BLOCKS = 32, {}\n" + TUNED.replace("{", "{{").replace("}", "}}") + "add_one[(1,)](out)"
    program(text.format(32), "--compare-candidates")
    assert "'B': 64" in program(text.format(64), "--compare-candidates", status=1).output


def test_each_candidate_is_matched_and_no_choice_is_kept(python):
    text = """
def reference(out): out[:32] += 1
try:
    tiletest.assert_matches(add_one, (1,), (out,), reference)
except tiletest.DivergenceError as error:
    print("'B': 64" in str(error))
tiletest.interpret(add_one, (1,), (out,))
print(add_one.best, out.sum())
"""
    result = python("p.py", p=f"{HEAD}BLOCKS = 32, 64\n{TUNED}{text}")
    assert result.stdout == "True\n{} 32.0\n"


def test_prints_and_asserts_take_enceladus_forms(program):
    text = """
@enceladus.jit
def check(x, limit):
    v = tl.load(x + tl.arange(0, 2))
    tl.device_print("100% v", v, limit, v > 0)
    tl.device_assert(v < limit, "too größ", mask=v > 0)

check[(1,)](x, 2)
try:
    check[(1,)](x, 0)
except enceladus.DeviceAssertionError as error:
    print(error.message, error.loc.line, error.program_id)
"""
    result = program(text, env={"ENCELADUS_DEBUG": "1"})
    assert "pid (0, 0, 0) idx (1) 100% v: 1.000000 2 1\n" in result.stderr
    assert result.stdout.endswith("too größ 16 (0, 0, 0)\n")


def test_pdb_stops_at_a_line(program):
    typed = "p 'is', twice[3].item(), int(n), B\ncontinue\n"
    text = "double[(1,)](x, out, 100, B=128)"
    assert (
        "('is', 6.0, 100, 128)"
        in program(text, f"--break=p.py:{LOAD_LINE + 1}", typed=typed).output
    )


def test_breakpoint_in_a_loop(program):
    text = """
@enceladus.jit
def halve(x, n):
    v = tl.load(x + 8)
    for k in range(n):
        v = v / 2
        breakpoint()
    tl.store(x, v)

halve[(1,)](x, 2)
print("result", x[0])
"""
    output = program(text, typed="p 'is', int(k), float(v)\ncontinue\n" * 2).output
    assert re.findall(r"\('is', (.*)\)", output) == ["0, 4.0", "1, 2.0"]
    assert "result 2.0" in output


def test_an_old_version_is_refused_by_name(python):
    text = "enceladus.__version__ = '0.1.33'\ntiletest.interpret(double, (1,), (x, out, 1, 32))"
    assert "cannot drive enceladus 0.1.33" in python("p.py", p=HEAD + text, status=1).stderr


def test_indices_do_not_wrap_in_an_array_of_over_2_to_the_31(program):
    text = """
@enceladus.jit
def far(x, stride):
    tl.store(x + (tl.program_id(0) * stride + tl.arange(0, 2)), 7)

large = np.zeros(2**31 + 3, np.uint8)
far[(3,)](large, 2**30)
print(large[2**31:])
"""
    assert program(text).stdout == "[7 7 0]\n"
