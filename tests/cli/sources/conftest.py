"""Fixtures for the tests of hand-written kernels."""

import re
from pathlib import Path

import pytest

KERNELS = Path(__file__).parent / "kernels"
EMULATIONS = {".cu": "cuda-emu", ".metal": "metal-emu"}


@pytest.fixture(scope="session")
def kernels():
    return KERNELS


@pytest.fixture
def edited(tmp_path):
    """Copies a kernel with each pattern replaced. It keeps its name, and its lines their numbers."""

    def edit(name, *changes):
        text = (KERNELS / name).read_text()
        for pattern, replacement in zip(changes[::2], changes[1::2], strict=True):
            text, count = re.subn(pattern, replacement, text)
            assert count, pattern
        (tmp_path / "tiles.h").write_text((KERNELS / "tiles.h").read_text())
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return edit


@pytest.fixture
def emulate(tiletest):
    """Judges a source on its emulation, against the sum of each row unless told another case."""

    def run(source, *options, case=KERNELS / "row_sum.tile", threads=128, **settings):
        chosen = ["--source", source, "--threads", threads, "--backend", EMULATIONS[source.suffix]]
        return tiletest(case, *chosen, *options, **settings).output

    return run


@pytest.fixture
def nvrtc(tiletest):
    """Compiles a source with the real NVRTC."""

    def run(source, case, status=0):
        options = ["--threads=32", "--backend=cuda-c", "--compile-only", "--launch=1"]
        result = tiletest(case, "--source", source, *options, status=None)
        if result.returncode == 77 and "skipped" in result.output:
            pytest.skip("NVRTC is not installed")
        if 'cannot open source file "cuda_' in result.output:
            pytest.skip("the headers of CUDA's runtime are not installed")
        assert result.returncode == status, result.output
        return result.output

    return run
