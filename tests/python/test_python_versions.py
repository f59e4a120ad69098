"""What --list-backends says of the front ends, for Pythons with made-up packages."""

import re
import subprocess
import sys

import pytest
from packaging.requirements import Requirement
from tiletest._versions import CUTILE, LANGUAGES, TRITON

NO_DRIVERS = {
    f"TILETEST_{name}": "/nowhere"
    for name in ("NVRTC_LIBRARY", "OPENCL_LIBRARY", "TILEIRAS", "CXX")
}


@pytest.fixture
def listed(tiletest, tmp_path):
    """Takes the version of each distribution, and gives the state of each front end."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "env"], check=True)
    (site,) = tmp_path.glob("env/lib/*/site-packages")

    def run(versions, python=tmp_path / "env/bin/python"):
        for name, version in versions.items():
            package = site / name.removeprefix("pytorch-").replace("-", "/")
            package.mkdir(parents=True)
            (package / "__init__.py").write_text("raise SystemExit(1)")
            if version:
                metadata = site / f"{name.replace('-', '_')}-{version}.dist-info/METADATA"
                metadata.parent.mkdir()
                metadata.write_text(f"Name: {name}\nVersion: {version}\n")
        env = {**NO_DRIVERS, "TILETEST_PYTHON": str(python), "PYTHONPATH": ""}
        return tiletest("--list-backends", env=env, cwd=tmp_path).stdout.split("\nfront ends ")[1]

    return run


def states(text):
    return dict(re.findall(r"^ {11}(\w+) +([a-z ]+):", text, re.MULTILINE))


def test_missing_front_ends_say_what_to_install(listed, tmp_path):
    (tmp_path / "re.py").write_text("raise SystemExit(1)")
    (tmp_path / "triton.py").touch()
    text = listed({})
    assert states(text) == dict.fromkeys(["cutile", "triton", "enceladus"], "missing")
    assert text.count("pip install") == 3


def test_supported_front_ends_need_no_fix(listed):
    text = listed(
        {"cuda-tile": "1.9.12", "pytorch-triton": "3.6.0+git9844da", "enceladus": "0.1.76"}
    )
    assert states(text) == dict.fromkeys(["cutile", "triton", "enceladus"], "supported")
    assert "cuda-tile 1.9.12" in text and "pip install" not in text


def test_other_versions_are_not_called_supported(listed):
    text = listed({"cuda-tile": "1.100.0", "triton": "3.5.1", "enceladus": None})
    assert states(text) == {"cutile": "untested", "triton": "too old", "enceladus": "untested"}
    assert f"triton 3.5.1; tiletest supports triton {TRITON.tested}" in text


@pytest.mark.parametrize("python", ["/nowhere", "false", "true"])
def test_without_a_python_the_back_ends_are_still_listed(listed, python):
    assert re.fullmatch(rf"are unknown: .*{python}.*TILETEST_PYTHON\n", listed({}, python))


@pytest.mark.parametrize("language", LANGUAGES, ids=lambda language: language.extra)
def test_the_suggested_requirement_admits_what_is_supported(language):
    admitted = Requirement(language.requirement).specifier
    versions = [f"{a}.{b}.{c}" for a in range(5) for b in range(12) for c in (0, 1, 75, 76, 77)]
    supported = [v for v in versions if not language.is_too_old(v) and not language.is_too_new(v)]
    assert supported and supported == list(admitted.filter(versions))


@pytest.mark.parametrize("language", [CUTILE, TRITON], ids=lambda language: language.extra)
def test_the_newest_version_is_the_one_that_ci_runs(root, language):
    pins = root / ".ci/requirements.txt"
    if not pins.exists():
        pytest.skip("this is no clone")
    assert f"\n{language.distributions[0]}=={language.newest}." in pins.read_text()
