"""Fixtures for the tests of hand-written kernels."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

KERNELS = Path(__file__).parent / "kernels"
EMULATIONS = {".cu": "cuda-emu", ".metal": "metal-emu"}


class Probed(NamedTuple):
    report: str
    out: np.ndarray | None
    source: Path
    case: Path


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


PRELUDES = {".cu": "#include <cuda_fp16.h>", ".metal": "using namespace metal;"}
HEADS = {
    ".cu": "__global__ void probe(const {0} *x, {1} *out) {{ const int t = threadIdx.x, "
    "block = blockIdx.x;",
    ".metal": "kernel void probe(device const {0} *x, device {1} *out, "
    "uint t [[thread_index_in_threadgroup]], uint block [[threadgroup_position_in_grid]]) {{",
}
TYPES = {"float32": ("f32", "float"), "int32": ("i32", "int"), "int64": ("i64", "long")}


@pytest.fixture
def probe(emulate, tmp_path):
    """Runs statements on `x`, `out`, `t` and `block`, against a module that leaves `out` zero.

    `before` is on line 1 and the statements start on line 3. Gives the report, and what is in `out`.
    """

    def run(suffix, body, *options, x=None, out=None, before="", grid=1, threads=64, **settings):
        x = np.zeros(64, np.float32) if x is None else x
        out = np.zeros(64, np.int32) if out is None else out
        (x_ir, x_c), (out_ir, out_c) = TYPES[x.dtype.name], TYPES[out.dtype.name]
        np.save(tmp_path / "x.npy", x)
        case, source = tmp_path / "probe.tile", tmp_path / f"probe{suffix}"
        case.write_text(
            f'//! launch grid={grid}\n//! arg x = "x.npy"\n'
            f"//! arg out = zeros{list(out.shape)}\n"
            f"cuda_tile.module @m {{ entry @probe(%x: tile<ptr<{x_ir}>>, %out: tile<ptr<{out_ir}>>)"
            " {\n return\n} }\n"
        )
        head = HEADS[suffix].format(x_c, out_c)
        prelude = PRELUDES[suffix] + ("\n#line 1\n" if suffix == ".cu" else " ")
        source.write_text(f"{prelude}{before}\n{head}\n{body}\n}}\n")
        saved = tmp_path / "saved" / EMULATIONS[suffix] / "out.npy"
        saved.unlink(missing_ok=True)
        options = [*options, "--save", saved.parents[1]]
        settings = {"status": None, "case": case, "threads": threads, **settings}
        report = emulate(source, *options, **settings).replace(f"{tmp_path}/", "")
        return Probed(report, np.load(saved) if saved.exists() else None, source, case)

    return run
