"""torch code that asks for a GPU. It all runs in one child, since torch is slow to import."""

import importlib.util

import pytest

pytest.importorskip("cuda.tile")


@pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="torch is not installed")
def test_torch_programs(python, root):
    words = "-m", "pytest", "-p", "tiletest.pytest_plugin", "--tiletest", "--noconftest"
    programs = root / "tests/python/torch_programs.py"
    result = python(*words, programs, env={"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"})
    assert " passed" in result.stdout
