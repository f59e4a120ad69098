"""Fixtures that drive the real debuggers."""

import shutil
from pathlib import Path

import pytest


@pytest.fixture
def walk():
    return Path(__file__).with_name("walk.tile")


@pytest.fixture
def debugger(tiletest, tmp_path):
    """Runs the commands in gdb or lldb, and returns all that was written."""

    def run(name, arguments, *commands, env=None):
        if not shutil.which(name):
            pytest.skip(f"{name} is not installed")
        batch, option = ("-batch", "-ex") if name == "gdb" else ("-b", "-o")
        words = [word for command in commands for word in (option, command)]
        (tmp_path / "tmp").mkdir(exist_ok=True)
        # The leak checker cannot run in a traced process.
        env = {"TMPDIR": str(tmp_path / "tmp"), "ASAN_OPTIONS": "detect_leaks=0", **(env or {})}
        result = tiletest(f"--{name}", *arguments, "--", batch, *words, env=env, status=None)
        assert not list((tmp_path / "tmp").iterdir())
        assert "Traceback" not in result.output
        assert "Python Exception" not in result.output
        return result.output

    return run
