"""Reading options, and everything else that the option table drives."""

import re
import shutil
import subprocess

import pytest
from small_cases import HALVE, PASSING, WARNING, write


@pytest.fixture
def case(tmp_path):
    return write(tmp_path, {"a.tile": PASSING})


@pytest.fixture(scope="module")
def names(root):
    table = (root / "harness/options/options.def").read_text()
    found = re.findall(r'^(?:OPTION|MODE)\(\w+, "([^"]+)"', table, re.M)
    assert len(set(found)) == len(found) > 40
    return found


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("--dif", "--diff"),
        ("--stirct", "--strict"),
        ("--flush_denormals", "--flush-denormals"),
        ("--denormals", "--flush-denormals"),
        ("--allow-atomic", "--allow-atomic-reorder"),
        ("--backends=cuda", "--backend"),
        ("--colour=never", "--color"),
        ("-verify", "--verify"),
    ],
)
def test_a_mistyped_option_suggests_the_right_one(tiletest, case, typed, meant):
    assert f"did you mean {meant}?" in tiletest(typed, case, status=2).stderr


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--xyzzy", "--help"),
        ("-qZ", "unknown option `-qZ`"),
        ("--seed", "--seed needs a value"),
        ("--save --diff", "--save needs a value"),
        ("--save=", "--save needs a value"),
        ("--strict=yes", "takes no value"),
        ("--seed -1", "whole number, not `-1`"),
        ("--seed 18446744073709551616", "whole number"),
        ("-j 2x", "whole number"),
        ("--arch h10", "a100|ada|h100|b200, not `h10`"),
        ("--backend cuda,", "cuda-emu"),
        ("--grid 0", "X[,Y[,Z]]"),
        ("--block 1,2,3,4", "X[,Y[,Z]]"),
        ("--block 3 --trace", "outside the grid"),
        ("--shard 3/2", "I/N"),
        ("--shard 0/0", "I/N"),
        ("--rtol nan", "not negative"),
        ("--timeout -1", "not negative"),
        ("--max-memory 4X", "512M"),
        ("--max-memory 99999999999T", "512M"),
        ("--launch 0", "from 1"),
        ("--launch 2", "no launch 2"),
        ("--exact --ulp 1", "--exact allows no"),
        ("--print --init", "cannot be used together"),
        ("--list-backends", "takes no path"),
    ],
)
def test_a_wrong_option_is_explained(tiletest, case, words, message):
    assert message in tiletest(case, *words.split(), status=2).stderr


def test_a_path_is_needed(tiletest):
    assert "usage: tiletest" in tiletest(status=2).stderr


def test_the_forms_of_an_option(tiletest, tmp_path):
    write(tmp_path, {"-a.tile": PASSING})
    for words in ["-qj2", "-q -j 2", "--quiet --jobs=2", "--max-memory 1.5GiB -q -j0"]:
        assert tiletest(*words.split(), "--", "-a.tile", cwd=tmp_path).output == ""


@pytest.mark.parametrize(
    ("environment", "file", "command", "status"),
    [
        ("", "", "", 0),
        ("--strict", "", "", 1),
        ("--strict", "--no-strict", "", 0),
        ("--no-strict", "--strict", "", 1),
        ("", "--strict", "--no-strict", 0),
        ("--strict", "--no-strict", "--strict", 1),
    ],
)
def test_precedence(tiletest, tmp_path, environment, file, command, status):
    case = write(tmp_path, {"a.tile": f"//! options {file}\n" * bool(file) + WARNING})
    tiletest(case, *command.split(), env={"TILETEST_OPTIONS": environment}, status=status)


def test_the_environment_is_split_as_by_a_shell(tiletest, case):
    def run(options, status):
        return tiletest(case, env={"TILETEST_OPTIONS": options}, status=status)

    assert "[4, 2, 3]" in run(""" --arg 'x=[8,'" 4,"\\ 6]\t""", 1).stdout
    for wrong in ["--arg 'x", "--dif", "b.tile"]:
        assert run(wrong, 2).stderr.startswith("TILETEST_OPTIONS: error: ")


@pytest.mark.parametrize(
    "words",
    ["--save out", "--junit r.xml", "--with a.tile", "--module a.tile", "--override .", "--diff"],
)
def test_a_case_names_no_path_and_starts_no_program(tiletest, tmp_path, words):
    write(tmp_path, {"a.tile": f"//! options --strict {words}\n{PASSING}"})
    error = tiletest("a.tile", cwd=tmp_path, status=2).stderr
    assert error.startswith(f"a.tile:1:22: error: a case file cannot set {words.split()[0]}")
    assert [path.name for path in tmp_path.iterdir()] == ["a.tile"]


def test_a_case_does_not_change_the_next_one(tiletest, tmp_path):
    write(tmp_path, {"a.tile": "//! options --strict\n" + PASSING, "b.tile": WARNING})
    assert "2 passed, 1 warning" in tiletest(tmp_path).stdout


def test_a_bare_module_runs_from_options(tiletest, tmp_path):
    module = write(tmp_path, {"k.mlir": HALVE})
    assert "--init" in tiletest(module, status=2).stderr
    result = tiletest(module, "--grid", "2", "--arg", "x=[1, 3]", "--arg", "out=zeros[2]")
    assert "[0.5, 1.5]" in result.stdout


def test_a_tolerance_without_a_diff_is_pointed_out(tiletest, case):
    assert "--rtol has no effect" in tiletest(case, "--rtol", "1").stderr


def test_help_starts_with_the_common_uses(tiletest, names):
    text = tiletest("--diff", "--help", "--print").stdout
    assert max(map(len, text.splitlines())) <= 80
    first_screen = "\n".join(text.splitlines()[:24])
    assert all(word in first_screen for word in ["--diff", "--strict", "--init", "--junit"])
    assert all(re.search(rf"^  (-\w, )?--{name}\s", text, re.M) for name in names)


def test_the_manual_names_every_option(root, names):
    pages = "".join(page.read_text() for page in (root / "docs").glob("*.md"))
    assert [name for name in names if not re.search(rf"--{name}(?![\w-])", pages)] == []


def tool(name, *arguments, text):
    if not shutil.which(name):
        pytest.skip(f"{name} is not installed")
    result = subprocess.run([name, *arguments], input=text, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def test_the_man_page_renders(tiletest, names):
    page = tool("groff", "-man", "-ww", "-Tascii", "-P-cbou", text=tiletest("--man").stdout)
    assert all(f"--{name}" in page for name in names)


@pytest.mark.parametrize(
    ("previous", "word", "offered"),
    [
        ("tiletest", "--st", ["--strict", "--stop-at-nan"]),
        ("--arch", "a", ["a100", "ada"]),
        ("--backend", "cuda,me", ["cuda,metal", "cuda,metal-emu"]),
        ("--save", "", []),
    ],
)
def test_bash_completes(tiletest, previous, word, offered):
    script = tiletest("--completion", "bash").stdout
    call = f"_tiletest tiletest '{word}' '{previous}'; echo \"${{COMPREPLY[@]}}\""
    assert tool("bash", text=script + call).split() == offered


def test_fish_completes(tiletest):
    script = tiletest("--completion", "fish").stdout + "complete -C 'tiletest --arch h'"
    assert tool("fish", "--no-config", text=script).startswith("h100\t")


def test_zsh_gets_a_specification_for_each_option(tiletest, names):
    script = '_arguments() { print -rl -- "$@"; }\n' + tiletest("--completion", "zsh").stdout
    specifications = tool("zsh", "-f", text=script)
    assert all(re.search(rf"^\*?--{name}=?\[.+\]", specifications, re.M) for name in names)
