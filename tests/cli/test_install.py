"""What `make install` gives, used as someone without the checkout would."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from types import SimpleNamespace

import pytest
from small_cases import PASSING, write


def call(*words, **keywords):
    result = subprocess.run(words, capture_output=True, text=True, **keywords)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def make(build, target, stage):
    environment = {key: value for key, value in os.environ.items() if not key.startswith("MAKE")}
    call("make", "-C", build, target, f"DESTDIR={stage}", env=environment)


@pytest.fixture(scope="module")
def installed(build, tmp_path_factory):
    stage = tmp_path_factory.mktemp("stage")
    make(build, "install", stage)
    (description,) = stage.rglob("tiletest.pc")
    (command,) = stage.rglob("bin/tiletest")
    yield SimpleNamespace(stage=stage, command=command, lib=description.parent.parent)
    make(build, "uninstall", stage)
    assert [path for path in stage.rglob("*") if not path.is_dir()] == []


def test_the_installed_command_runs_the_main_job(installed, tmp_path):
    names = {path.name for path in installed.stage.rglob("*")}
    assert {"tiletest.h", "tiletest.1", "_tiletest", "tiletest.fish", "c-api.md"} <= names
    write(tmp_path, {"a.tile": PASSING})
    environment = {"PATH": os.environ["PATH"], "HOME": str(tmp_path)}
    assert "identical" in call(installed.command, "--diff", "a.tile", cwd=tmp_path, env=environment)


def test_the_library_exports_its_header_and_no_more(installed, root):
    header = re.sub("//.*", "", (root / "harness/tiletest.h").read_text())
    flags, name = (
        (["-gU"], "dylib") if sys.platform == "darwin" else (["-D", "--defined-only"], "so")
    )
    symbols = call("nm", *flags, installed.lib / f"libtiletest.{name}").splitlines()
    exported = {line.split()[-1].removeprefix("_") for line in symbols}
    assert exported == set(re.findall(r"\b(tiletest_\w+)\(", header))


def test_the_example_in_the_manual(installed, root, build, tmp_path):
    shutil.copytree(root / "docs/examples", tmp_path / "docs/examples")
    source = "docs/examples/halve.c"
    environment = {
        **os.environ,
        "PKG_CONFIG_PATH": str(installed.lib / "pkgconfig"),
        "PKG_CONFIG_SYSROOT_DIR": str(installed.stage),
        "LD_LIBRARY_PATH": str(installed.lib),
        "DYLD_LIBRARY_PATH": str(installed.lib),
        "XDG_CACHE_HOME": str(tmp_path),
        "TILETEST_OPTIONS": "",
    }
    # A library that was built with sanitizers needs them in the program too.
    compiler = " ".join(
        re.findall(r"^(?:CC|CFLAGS) = (.*)", (build / "Makefile").read_text(), re.M)
    )
    flags = call("pkg-config", "--cflags", "--libs", "tiletest", env=environment)
    call(*shlex.split(f"{compiler} -std=c99 -Wall -Wextra -Werror {source} {flags}"), cwd=tmp_path)
    assert call("./a.out", cwd=tmp_path, env=environment).startswith("out[2] diverged\n")
    assert "[1, 2, 3]" in call(installed.command, "saved", cwd=tmp_path, env=environment)
