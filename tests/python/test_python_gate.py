"""Severities, baselines, coverage and pytest's summary, for cuTile and Triton kernels."""

import inspect
import linecache
import os
import re
import textwrap
import warnings

import numpy as np
import pytest

pytest.importorskip("cuda.tile")
pytest.importorskip("triton")

import gated_kernels as k
import tiletest
from triton.tools.tensor_descriptor import TensorDescriptor
from triton_kernels import Base

ALONE = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
PYTEST = "-m", "pytest", "-q", "-p", "tiletest.pytest_plugin", "-p", "no:cacheprovider"


@pytest.fixture(params=["", "triton_"], ids=["cutile", "triton"])
def kernel(request):
    return lambda name: getattr(k, request.param + name)


def function_of(kernel):
    return getattr(kernel, "fn", None) or kernel._pyfunc


def line_of(kernel, comment):
    lines, first = inspect.getsourcelines(function_of(kernel))
    return first + next(i for i, line in enumerate(lines) if f"# {comment}" in line)


def short():
    return np.ones(6, "f"), np.zeros(1, "f")


def test_a_warning_shows_the_cause_and_no_ir(kernel):
    total = kernel("total")
    with pytest.warns(tiletest.FindingWarning) as seen:
        (finding,) = tiletest.interpret(total, (1,), short()).findings
    (warning,) = (each for each in seen if each.category is tiletest.FindingWarning)
    assert (warning.filename, warning.lineno) == (k.__file__, line_of(total, "effect"))
    assert re.search(
        rf":{line_of(total, 'cause')}:\d+: note: .*\n.*values = ", str(warning.message)
    )
    assert "argument 1 `out` (f32[1])" in finding.text
    assert not re.search("_tko|padding_value|operand|token", finding.text)
    with pytest.raises(tiletest.FindingError, match="_tko"):
        tiletest.interpret(total, (1,), short(), strict=True, view="ir")


def test_a_warning_that_is_raised_keeps_the_kernels_line(kernel):
    with warnings.catch_warnings(), pytest.raises(tiletest.FindingWarning) as raised:
        warnings.simplefilter("error", tiletest.FindingWarning)
        tiletest.interpret(kernel("total"), (1,), short())
    assert raised.traceback[-1].lineno + 1 == line_of(kernel("total"), "effect")


def test_a_finding_is_at_the_users_line_and_not_in_the_front_end(kernel):
    arrays = np.full(4, 1e6, "f"), np.zeros(4, np.float16)
    with pytest.raises(tiletest.FindingError) as raised:
        tiletest.interpret(kernel("narrow"), (1,), arrays, error="nan")
    finding = raised.value.finding
    assert (finding.file, finding.line) == (k.__file__, line_of(kernel("narrow"), "cause"))
    assert "site-packages" not in finding.text


def test_a_line_or_a_kernel_can_be_excused(kernel):
    def findings(name, **options):
        return tiletest.interpret(kernel(name), (1,), short(), strict=True, **options).findings

    line, name = line_of(kernel("total"), "cause"), function_of(kernel("total")).__name__
    assert findings("excused") == ()
    assert findings("total", ignore=f"unspecified-value@gated_kernels.py:{line}") == ()
    assert findings("total", ignore=["race", f"all@{name}"]) == ()
    with pytest.raises(tiletest.FindingError):
        findings("total", ignore=f"all@gated_kernels.py:{line - 1}")


ADD = """
import cuda.tile as ct
{above}
@ct.kernel
def add(x, y, out):
    a = ct.load(x, (0,), (8,))
    {between}
    b = ct.load(y, (0,), (8,))
    ct.store(out, (0,), a + b)
"""


def test_a_baseline_outlasts_edits_and_hides_nothing_in_the_same_lanes(tmp_path):
    def run(sizes, above="", between="", **options):
        path = tmp_path / "kernels.py"
        path.write_text(ADD.format(above=above, between=between))
        scope = {}
        exec(compile(path.read_text(), path, "exec"), scope)
        arrays = [np.ones(size, "f") for size in (*sizes, 8)]
        report = tiletest.interpret(scope["add"], (1,), arrays, strict=True, **options)
        return [finding.severity for finding in report.findings]

    known = tmp_path / "known"
    assert run((8, 6), write_baseline=known) == ["known"]
    assert run((8, 5), "\n\n# More.", "a = a * 2", baseline=known) == ["known"]
    with pytest.raises(tiletest.FindingError, match=r"a = ct\.load"):
        run((6, 6), baseline=known)
    assert run((6, 6), write_baseline=tmp_path / "both.txt") == ["known"] * 2


STORES = """
import triton, triton.language as tl

@triton.jit
def kernel(x, y):
    '''A bracket (, and a quote's #.
    '''
    i = tl.arange(0, 8)
{}
"""


def test_a_statement_is_known_by_all_its_lines_however_they_are_broken(tmp_path):
    def run(*statements, **options):
        path = tmp_path / "kernels.py"
        path.write_text(STORES.format(textwrap.indent("\n".join(statements), "    ")))
        linecache.clearcache()
        scope = {"__name__": "kernels"}
        exec(compile(path.read_text(), path, "exec"), scope)
        return tiletest.interpret(scope["kernel"], (1,), short(), **options).findings

    known = tmp_path / "known"
    to_x, to_y = (f"tl.store(\n    {name} + i,\n    1.0,\n)" for name in "xy")
    run(to_x, write_baseline=known)
    assert known.read_text().endswith("  tl.store(x + i, 1.0)\n")
    run("tl.store(\n    y, 2.0\n)", "tl.store(x+i, 1.0)", baseline=known)
    with pytest.raises(tiletest.FindingError, match="`y`"):
        run(to_y, baseline=known)
    assert run(to_y + "  # tiletest: ignore out-of-bounds") == ()
    with pytest.raises(tiletest.FindingError):
        run('tl.device_print("# tiletest: ignore all", tl.load(y + i))')


def read_lcov(path):
    lines, branches = {}, {}
    for tag, fields in re.findall(r"^(DA|BRDA):(.*)", path.read_text(), re.M):
        line, *_, count = fields.split(",")
        if tag == "DA":
            lines[int(line)] = int(count)
        else:
            branches.setdefault(int(line), []).append(count)
    return lines, branches


def test_coverage_has_lines_branches_and_each_edge(kernel, tmp_path):
    relu, path = kernel("relu"), tmp_path / "coverage.info"
    for rows in 8, 6:
        arrays = np.ones((rows, 8), "f"), np.ones((rows, 8), "f")
        tiletest.interpret(relu, (2,), (*arrays, rows, 8, 2), coverage=path)
    lines, branches = read_lcov(path)
    assert re.findall("SF:(.*)", path.read_text()) == [os.path.realpath(k.__file__)]
    counts = [lines[line_of(relu, name)] for name in ("load", "branch", "clamped", "plain")]
    assert counts == [4, 4, 4, 0]
    assert branches[line_of(relu, "branch")] == ["4", "0"]
    assert branches[line_of(relu, "load")] == ["3", "1", "4", "0"]
    assert branches[line_of(relu, "plain")] == ["-"] * 4


def test_a_front_ends_own_bounds_checks_are_told_apart(kernel, tmp_path):
    path = tmp_path / "coverage.info"
    x = np.ones((3, 8), "f")
    if kernel("corner") is k.triton_corner:
        x = TensorDescriptor(Base(x), [3, 8], [8, 1], [4, 8])
    tiletest.interpret(kernel("corner"), (1,), (x, np.zeros(1, "f")), coverage=path)
    assert read_lcov(path)[1][line_of(kernel("corner"), "load")] == ["0", "1", "1", "0"]


def test_the_command_that_replays_a_capture_has_the_baseline(tmp_path):
    (tmp_path / "known").write_text("")
    options = {"strict": True, "baseline": tmp_path / "known", "capture": tmp_path}
    with pytest.raises(tiletest.FindingError, match="to replay: tiletest --baseline=/"):
        tiletest.interpret(k.total, (1,), short(), **options)


# ---- pytest ----

KERNELS = """
import cuda.tile as ct, numpy as np

@ct.kernel
def total(x, out):
    values = ct.load(x, (0,), (8,))
    ct.store(out, (0,), ct.sum(values, keepdims=True))

def launch(size=6):
    ct.launch(None, (1,), total, (np.ones(size, "f"), np.zeros(1, "f")))
"""

ISOLATED = """
import subprocess, sys, pytest, tiletest
from kernels import launch

def is_strict():
    try:
        launch()
    except tiletest.FindingError:
        return True
    return False

def test_enable():
    tiletest.enable(strict=False)
    assert not is_strict()

def test_after_enable():
    assert is_strict()

def test_enable_adds_to_the_run_and_replaces_itself():
    tiletest.enable(strict=False)
    tiletest.enable(ignore="overflow")
    assert is_strict()

@pytest.mark.tiletest(ignore="unspecified-value")
class TestMarked:
    def test_class(self):
        assert not is_strict()

    @pytest.mark.tiletest("--error unspecified-value")
    def test_nearer(self):
        assert is_strict()

@pytest.fixture(scope="module")
def lenient():
    tiletest.enable(warn="all")

@pytest.fixture(scope="module", params=[False, True])
def lenient_if_not(request):
    if not request.param:
        tiletest.enable(warn="all")
    return request.param

def test_parameters(lenient_if_not):
    assert is_strict() == lenient_if_not

@pytest.mark.usefixtures("lenient")
class TestFixture:
    def test_first(self):
        tiletest.enable(error="all")
        assert is_strict()

    def test_second(self):
        assert not is_strict()

@pytest.mark.xfail(strict=True)
def test_that_fails():
    tiletest.enable(strict=False)
    raise RuntimeError

@pytest.mark.tiletest(ignore="rase")
def test_bad_marker():
    pass

def test_last():
    assert is_strict()
    code = "import os; print(os.environ['TILETEST_ENABLED'])"
    assert b'"--strict", "--arch=h100"]' in subprocess.check_output([sys.executable, "-I", "-c", code])
"""

LENIENT_MODULE = """
import tiletest
from kernels import launch
tiletest.enable(ignore="all")

def test_module():
    launch()
"""


def test_no_tests_options_reach_the_next(python, tmp_path, without_torch):
    (tmp_path / "a").mkdir()
    for folder, options in (".", "arch='h100'"), ("a", "ignore='all'"):
        (tmp_path / folder / "conftest.py").write_text(
            f"import tiletest; tiletest.enable({options})"
        )
    (tmp_path / "a/test_folder.py").write_text("from kernels import launch as test_folder")
    files = {"kernels": KERNELS, "test_a": LENIENT_MODULE, "test_b": ISOLATED}
    output = python(*PYTEST, "--tiletest-options=--strict", env=ALONE, status=1, **files).stdout
    assert re.search(r"12 passed, 1 xfailed, \d+ warnings?, 1 error", output)
    assert "did you mean race?" in output
    assert "races were looked for in 11 of 12 launches" in output


SUITE = """
import subprocess, sys, pytest, tiletest
from kernels import launch

@pytest.mark.parametrize("size", [5, 6])
def test_fails(size):
    launch(size)

def test_catches():
    with pytest.raises(tiletest.FindingError):
        launch()
    subprocess.run([sys.executable, "-c", "import kernels; kernels.launch()"], check=False)

def test_clean():
    launch(8)
"""


def test_workers_make_one_table_one_baseline_and_one_coverage(python, tmp_path, without_torch):
    workers = *PYTEST, "-p", "xdist", "-n", 2
    env = {**ALONE, "GITHUB_ACTIONS": "true", "GITHUB_WORKSPACE": str(tmp_path.parent)}
    options = "--tiletest-options=--strict --coverage out/coverage.info"
    output = python(*workers, options, kernels=KERNELS, test_it=SUITE, env=env, status=1).stdout
    table = output.partition("tiletest findings")[2].splitlines()[1:4]
    start = "total|kernels.py:7|unspecified-value"
    assert [re.sub("  +", "|", line) for line in table] == [
        "kernel|line|kind|severity|other line|launches|tests",
        f"{start}|error, caught|kernels.py:6|2|test_it.py::test_catches",
        f"{start}|error|kernels.py:6|2|test_it.py::test_fails[5] and 1 more",
    ]
    title = "title=unspecified-value in total"
    assert (
        f"\n::error file={tmp_path.name}/kernels.py,line=7,col=5,{title}::an unspecified" in output
    )
    assert "::warning" not in output
    lines, branches = read_lcov(tmp_path / "out/coverage.info")
    assert (lines[6], branches[6]) == (5, ["1", "4"])

    output = python(*workers, "--tiletest-options=--write-baseline known", "-k", "fails", env=env)
    assert "baseline: wrote 1 finding" in output.stdout
    options = "--tiletest-options=--strict --baseline known"
    output = python(*PYTEST, options, "-k", "fails", env=env).stdout
    assert re.search(r"unspecified-value +known", output)
    assert "\n::" not in output


def test_a_program_and_its_children_make_one_coverage(python, tmp_path, without_torch):
    main = """
        import os, subprocess, sys, kernels
        kernels.launch(8)
        if len(sys.argv) == 1:
            subprocess.run([sys.executable, __file__, "child"], check=True, cwd="/")
            raise SystemExit(3)
        os._exit(0)
    """
    (tmp_path / "known").write_text("# mine\n")
    options = "--coverage", "coverage.info", "--write-baseline", "known"
    result = python("-m", "tiletest", *options, "main.py", main=main, kernels=KERNELS, status=3)
    assert read_lcov(tmp_path / "coverage.info")[0][6] == 2
    assert "kernels.py:6:14: load: no tile crossed the edge of axis 0\n" in result.stderr
    assert (tmp_path / "known").read_text() == "# mine\n"
