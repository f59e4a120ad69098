"""Runs the manual's examples as they are written. manual_pages.py has the rules."""

import os
import re
import shutil
import subprocess
import sys
import textwrap
from importlib import metadata
from pathlib import Path

import pytest
from manual_pages import BLOCKS, EXAMPLES, EXCUSES, ROOT, shows

SESSIONS = [block for block in BLOCKS if block.commands]
EXCERPTS = [block for block in BLOCKS if not block.commands]
COMMANDS = [command for block in SESSIONS for command in block.commands]

# These tests run inside the first, and .ci/run tries the second on a bare system.
INSTALLS = re.compile(r"\./bootstrap( check)?|pip install '\.\[\w+\]'")
PACKAGES = {
    "triton": "triton",
    "cuda.tile": "cuda-tile",
    "enceladus": "enceladus",
    "torch": "torch",
}


def each(blocks):
    return pytest.mark.parametrize("block", blocks, ids=lambda block: block.name)


def named_files(text):
    return re.findall(r"(?<![\w/.-])(?:docs|corpus|tests|\.ci)/[\w./-]*\w", text)


def skip_unless_it_can_run(text, sanitized):
    if sanitized and re.search(r"^(python|pytest|cc) |--gdb", text):
        pytest.skip("a sanitized build cannot be loaded or traced")
    tools = {"--gdb": "gdb", "oclgrind ": "oclgrind", "--compile-only": "tileiras"}
    for word, tool in tools.items():
        if word in text and not shutil.which(tool):
            pytest.skip(f"{tool} is not installed")
    for name in named_files(text):
        source = (ROOT / name).read_text() if name.endswith(".py") else ""
        for module in PACKAGES.keys() & set(re.findall(r"^import ([\w.]+)", source, re.M)):
            try:
                metadata.version(PACKAGES[module])
            except metadata.PackageNotFoundError:
                pytest.skip(f"{PACKAGES[module]} is not installed")


@pytest.fixture
def shell(build, cache, tmp_path):
    """Runs a command in a stand-in for the repository's root, with this build as if installed."""
    shutil.copytree(ROOT / "docs/examples", tmp_path / "docs/examples")
    for name, target in {
        "corpus": ROOT / "corpus",
        "tests": ROOT / "tests",
        "build": build,
    }.items():
        (tmp_path / name).symlink_to(target)
    (tmp_path / "tiletest.pc").write_text(
        f"Name: tiletest\nDescription:\nVersion: 0\nCflags: -I{ROOT}/harness\n"
        f"Libs: -L{build}/.libs -Wl,-rpath,{build}/.libs -ltiletest\n"
    )
    environment = {
        **{name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")},
        # The pages show what a machine without a GPU prints.
        "CUDA_VISIBLE_DEVICES": "",
        "TILETEST_METAL_LIBRARY": str(tmp_path / "missing"),
        "PATH": os.pathsep.join([str(build), str(Path(sys.executable).parent), os.environ["PATH"]]),
        "PKG_CONFIG_PATH": str(tmp_path),
        # Building a package leaves metadata in the checkout, which would load the plugin twice.
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "PYTEST_PLUGINS": "tiletest.pytest_plugin",
        "PYTHONPATH": str(ROOT / "harness/python"),
        "PYTHONUNBUFFERED": "1",
        "TILETEST_BUILD": str(build),
        "TILETEST_OPTIONS": "",
        "TRITON_CACHE_DIR": str(cache / "triton"),
        "XDG_CACHE_HOME": str(cache),
    }

    def run(text, typed):
        return subprocess.run(
            ["bash", "-o", "pipefail", "-c", text],
            cwd=tmp_path,
            env=environment,
            input=typed,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=600,
            check=False,
        )

    return run


@each(SESSIONS)
def test_commands_do_what_the_page_says(block, shell, sanitized):
    runnable = [
        command
        for command in block.commands
        if command.comment not in EXCUSES and not INSTALLS.fullmatch(command.text)
    ]
    if not runnable:
        pytest.skip(block.commands[0].comment or "it installs")
    for command in runnable:
        skip_unless_it_can_run(command.text, sanitized)
        result = shell(command.text.removeprefix("./bootstrap && "), command.typed)
        assert result.returncode == (1 if command.comment == "fails" else 0), result.stdout
        assert command.output is None or shows(command.output, result.stdout), result.stdout


@each(SESSIONS)
def test_a_command_that_is_not_run_has_a_reason_and_its_files(block):
    for command in block.commands:
        if command.comment in EXCUSES:
            assert re.search(EXCUSES[command.comment], command.text)
            assert not command.output, "nothing checks this output"
            assert [name for name in named_files(command.text) if not (ROOT / name).exists()] == []


@each(EXCERPTS)
def test_other_blocks_are_from_the_examples(block):
    excuse = block.text.partition("\n")[0].removeprefix("# ")
    if excuse in EXCUSES:
        assert re.search(EXCUSES[excuse], block.text)
        return
    count = block.text.count("\n")
    files = [path.read_text().splitlines(keepends=True) for path in EXAMPLES]
    runs = ("".join(lines[i : i + count]) for lines in files for i in range(len(lines)))
    assert block.text in map(textwrap.dedent, runs)


def test_every_example_is_run():
    run = {name for c in COMMANDS if c.comment not in EXCUSES for name in named_files(c.text)}
    assert {str(path.relative_to(ROOT)) for path in EXAMPLES} <= run


def test_ci_runs_the_test_command_of_the_readme():
    assert BLOCKS[0].name.startswith("README.md")
    _, test = BLOCKS[0].commands
    assert re.search(rf"^ +{re.escape(test.text)}\b", (ROOT / ".ci/run").read_text(), re.M)


@pytest.mark.parametrize(
    ("written", "matches"),
    [
        ("a\nb = 1\nc\n", True),
        ("...\na\n...= 1\n...\n", True),
        ("a\nb = 1\n", False),
        ("...\nb = 2\n...\n", False),
        ("...\nc\n...\na\n", False),
    ],
)
def test_only_the_dots_stand_for_other_text(written, matches):
    assert shows(written, "a\n(gdb) b = 1\nc\n") == matches
