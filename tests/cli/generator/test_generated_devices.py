"""Generated code on devices that use the freedoms which their specifications give them."""

import ctypes.util
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from generated_runs import EXECUTORS, run_on, verdicts

T = "tile<256xf32>"
P = "tile<256xptr<f32>>"


def lanewise(folder, a, b, ops):
    """A case whose buffers `r0`, `r1`, ... take what each op makes of %a and %b."""
    names = ["a", "b", *(f"r{i}" for i in range(len(ops)))]
    values = [a, b, *["zeros[256]"] * len(ops)]
    lines = ["//! launch grid=1"]
    lines += [f"//! arg p{name} = {value}" for name, value in zip(names, values, strict=True)]
    parameters = ", ".join(f"%p{name}: tile<ptr<f32>>" for name in names)
    lines += [f"cuda_tile.module @m {{ entry @k({parameters}) {{", "%i = iota : tile<256xi32>"]
    for name, op in zip(names, [None, None, *ops], strict=True):
        lines += [
            f"%{name}_one = reshape %p{name} : tile<ptr<f32>> -> tile<1xptr<f32>>",
            f"%{name}_all = broadcast %{name}_one : tile<1xptr<f32>> -> {P}",
            f"%{name}_at = offset %{name}_all, %i : {P}, tile<256xi32> -> {P}",
            f"%{name} = {op} : {T}\nstore_ptr_tko weak %{name}_at, %{name} : {P}, {T} -> token"
            if op
            else f"%{name}, %{name}_read = load_ptr_tko weak %{name}_at : {P} -> {T}, token",
        ]
    path = folder / "lanewise.tile"
    path.write_text("\n".join([*lines, "return } }"]))
    return path


def test_metal_emu_flushes_a_result_that_would_round_up_to_a_normal(tiletest, tmp_path):
    # 2^-126 (1 - 2^-24) is a tie between the largest subnormal and the least normal.
    ops = ["mulf %a, %b", "fma %a, %b, %r0", "divf %a, %b"]
    case = lanewise(tmp_path, "fill(0x1p-126)[256]", "fill(0x1.fffffep-1)[256]", ops)
    tiletest(case, "--backend=metal-emu", "--save", tmp_path / "out", status=1)
    bits = [np.load(tmp_path / f"out/metal-emu/pr{i}.npy").view(np.uint32)[0] for i in range(3)]
    assert bits == [0, 0, 0x00800001]


# The real library, but its devices do not promise to round division correctly.
SHIM = """
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stddef.h>
int clGetDeviceInfo(void *device, unsigned what, size_t size, void *value, size_t *length) {
    int (*real)(void *, unsigned, size_t, void *, size_t *) = dlsym(RTLD_NEXT, "clGetDeviceInfo");
    int status = real(device, what, size, value, length);
    if (what == 0x101B) // CL_DEVICE_SINGLE_FP_CONFIG
        *(unsigned long *)value &= ~0x80ul;
    return status;
}
"""


def wrap_opencl(tmp_path, source):
    """An environment in which these functions stand before the real library's."""
    library = ctypes.util.find_library("OpenCL")
    if not library or not library.startswith("libOpenCL.so"):
        pytest.skip("there is no OpenCL loader to wrap")
    shim = tmp_path / "shim.so"
    link = ["-o", shim, "-Wl,--no-as-needed", f"-l:{library}", "-ldl"]
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-xc", "-", *link], input=source, text=True, check=True
    )
    return {"TILETEST_OPENCL_LIBRARY": str(shim)}


def test_opencl_divides_in_integers_where_the_device_may_be_off(tiletest, tmp_path):
    env = wrap_opencl(tmp_path, SHIM)
    ops = ["divf %a, %b", "divf %a, %b rounding<approx>", "sqrt %a"]
    case = lanewise(tmp_path, "edges[256]", "edges[256]", ops)
    run_on(tiletest, "opencl", case, "--exact")
    options = ["--backend=opencl", "--exact", "--dump", tmp_path]
    tiletest(case, *options, env=env)
    kernel = (tmp_path / "opencl/k.cl").read_text().split("TT_KERNEL {")[-1]
    assert (kernel.count("tt_exact_divide("), kernel.count("tt_exact_sqrt(")) == (2, 1)


# The real library, but it notes each context and build, and a process crashes in its third launch.
COUNTING_SHIM = """
#define _GNU_SOURCE
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))
static void note(const char *word) {
    FILE *log = fopen("calls", "a");
    fprintf(log, "%s ", word);
    fclose(log);
}
void *clCreateContext(void *a, unsigned count, void *b, void *c, void *d, int *status) {
    note("context");
    return REAL(clCreateContext)(a, count, b, c, d, status);
}
int clBuildProgram(void *program, unsigned count, void *a, void *b, void *c, void *d) {
    note("build");
    return REAL(clBuildProgram)(program, count, a, b, c, d);
}
int clFinish(void *queue) {
    static int launches;
    return ++launches == 3 ? raise(SIGKILL) : REAL(clFinish)(queue);
}
"""


def test_opencl_keeps_its_context_and_kernel_until_a_crash(tiletest, tmp_path):
    env = wrap_opencl(tmp_path, COUNTING_SHIM)
    case = lanewise(tmp_path, "edges[256]", "edges[256]", ["addf %a, %b"])
    run_on(tiletest, "opencl", case)
    header, text = case.read_text().split("cuda_tile.module")
    case.write_text(f"{header * 5}cuda_tile.module{text}")
    output = tiletest(case, "--backend=opencl", env=env, cwd=tmp_path, status=1).output
    assert [verdict == "failed" for verdict in verdicts(output)] == [0, 0, 1, 0, 0]
    assert (tmp_path / "calls").read_text().split() == ["context", "build"] * 2


@pytest.mark.parametrize("backend", EXECUTORS)
@pytest.mark.parametrize("mask", ["false, false, false, true", "true, false, false, false"])
def test_each_lane_keeps_its_mask_between_barriers_in_a_loop(tiletest, tmp_path, backend, mask):
    text = Path(__file__).with_name("two_scans_in_a_loop.tile").read_text()
    case = tmp_path / "case.tile"
    case.write_text(re.sub(r"(?<=<i1: \[\[)(\w+, ){3}\w+", mask, text))
    assert verdicts(run_on(tiletest, backend, case)) == ["identical"]


def test_pocl_gets_threads_only_where_every_path_meets_every_barrier(tiletest, root):
    def threads(case):
        output = run_on(tiletest, "opencl", case, "--compile-only", "--explain")
        if "PoCL" not in output:
            pytest.skip("the OpenCL device is not PoCL's")
        return re.search(r"threads: (\d+) for each block; barriers in the text: [1-9]", output)[1]

    assert threads(root / "corpus/softmax.tile") != "1"
    assert threads(root / "corpus/edges/work_after_a_loop.tile") == "1"
