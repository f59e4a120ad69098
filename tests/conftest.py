"""Fixtures for the tests that drive the command."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent

# The findings that the tests provoke are not to become annotations on this repository.
os.environ.pop("GITHUB_ACTIONS", None)


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(scope="session")
def build():
    return Path(os.environ.get("TILETEST_BUILD", ROOT / "build")).resolve()


@pytest.fixture(scope="session")
def sanitized(build):
    """Whether the build runs under a sanitizer."""
    return bool(re.search(r"^CFLAGS = .*-fsanitize=", (build / "Makefile").read_text(), re.M))


@pytest.fixture(scope="session")
def cache(tmp_path_factory):
    """Where compiled kernels are kept. A test that needs an empty cache makes its own."""
    folder = tmp_path_factory.getbasetemp()
    common = folder.parent if "PYTEST_XDIST_WORKER" in os.environ else folder
    return Path(os.environ.get("TILETEST_TEST_CACHE") or common / "cache").resolve()


@pytest.fixture(scope="session")
def shared():
    """The folder of outside test sets, which the repository does not carry."""
    if not os.environ.get("TILETEST_SHARED"):
        pytest.skip("TILETEST_SHARED is not set")
    return Path(os.environ["TILETEST_SHARED"]).resolve()


@pytest.fixture(scope="session")
def tiletest(build, cache):
    """Runs the command, and checks its exit status unless `status` is None."""

    def run(*arguments, status=0, env=None, cwd=None):
        environment = {**os.environ, "XDG_CACHE_HOME": str(cache), "TILETEST_OPTIONS": ""}
        result = subprocess.run(
            [build / "tiletest", *map(str, arguments)],
            env={**environment, **(env or {})},
            cwd=cwd,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=900,
            check=False,
        )
        result.output = result.stdout + result.stderr
        assert status is None or result.returncode == status, result.output
        return result

    return run


@pytest.fixture(scope="session")
def launches(tiletest):
    """Runs the command, and returns its launches as --json has them."""

    def run(*arguments, **options):
        def refuse(constant):
            raise ValueError(f"{constant} is not JSON")

        result = tiletest("--json", "-", *arguments, **options)
        document = json.loads(result.stdout, parse_constant=refuse)
        assert document["status"] == result.returncode
        return document["launches"]

    return run
