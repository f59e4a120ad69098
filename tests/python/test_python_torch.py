"""torch code that asks for a GPU. Each file runs in one child, since torch is slow to import."""

import importlib.util

import pytest


@pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="torch is not installed")
@pytest.mark.parametrize(
    ("package", "programs"), [("cuda.tile", "torch_programs.py"), ("triton", "triton_programs.py")]
)
def test_torch_programs(python, root, package, programs):
    pytest.importorskip(package)
    words = "-m", "pytest", "-p", "tiletest.pytest_plugin", "--tiletest", "--noconftest"
    alone = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    assert " passed" in python(*words, root / "tests/python" / programs, env=alone).stdout


@pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="torch is not installed")
def test_findings_in_torch_programs(python, root):
    pytest.importorskip("cuda.tile")
    pytest.importorskip("triton")
    topics = "fault", "unwritten", "device", "tuning"
    programs = [root / f"tests/python/{topic}_programs.py" for topic in topics]
    words = "-m", "pytest", "-p", "tiletest.pytest_plugin", "--tiletest-options=--strict"
    alone = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    result = python(*words, "--noconftest", "-W", "error::RuntimeWarning", *programs, env=alone)
    assert " passed" in result.stdout
    assert "skipped" not in result.stdout


@pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="torch is not installed")
def test_unwritten_memory_where_torch_says_that_it_has_a_gpu(python):
    pytest.importorskip("cuda.tile")
    main = """
        import cutile_kernels as k, tiletest, torch

        torch.cuda.is_available = lambda: True
        tiletest.enable()
        assert not torch.overrides._get_current_function_mode_stack()
        tiletest.enable(strict=True)
        tiletest.interpret(k.scale, (1,), (torch.empty(4), torch.ones(4), 1.0))
    """
    assert "uninitialised" in python("main.py", main=main, status=1).stderr
