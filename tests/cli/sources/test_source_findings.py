"""What the emulations find wrong with a running kernel, and what they must let pass."""

import platform
import re

import pytest

BOTH = pytest.mark.parametrize("suffix", [".cu", ".metal"])
WORDS = {
    ".cu": {
        "SHARED": "__shared__",
        "BARRIER": "__syncthreads()",
        "SYNC_LANES": "__syncwarp()",
        "DEVICE": "",
    },
    ".metal": {
        "SHARED": "threadgroup",
        "BARRIER": "threadgroup_barrier(mem_flags::mem_threadgroup)",
        "SYNC_LANES": "simdgroup_barrier(mem_flags::mem_threadgroup)",
        "DEVICE": "device",
    },
}


def spelled(suffix, body):
    return re.sub("|".join(WORDS[suffix]), lambda word: WORDS[suffix][word[0]], body)


FAULTS = {
    "one past the end": (
        "\nout[t] = x[t + 1];",
        r":4: thread 63 of block \(0,0,0\) .* reads 4 bytes outside `x`, at byte 256 of its 256",
    ),
    "before the start": ("out[int(t) - 1] = 0;", ":3: thread 0 .* writes .* `out`, at byte -4 "),
    "an index that wraps": ("out[t - 1u] = 0;", ":3: .* outside `out`, at byte 17179869180 "),
    "past a shared array": (
        "SHARED float a[63], b[64];\nb[t] = 0;\na[t] = 0;",
        ":5: thread 63 .* outside `a`, at byte 252 of its 252",
    ),
    "a vector across the end": (
        "float4 v = ((DEVICE const float4 *)x)[t];\nout[t] = v.x;",
        ":3: thread 16 .* reads 16 bytes outside `x`",
    ),
    "a misaligned vector": (
        "*(DEVICE int2 *)(out + 1) = int2{0, 0};",
        ":3: thread 0 .* misaligned access: it writes 8 bytes at byte 4 of `out`",
    ),
    "a null pointer": ("DEVICE int *p = nullptr;\np[t] = 1;", ":4: .* at a null pointer"),
    "a barrier that some go round": (
        "if (t < 32)\nBARRIER;\nout[t] = 0;",
        ":4: thread 0 .* divergent barrier: thread 32 never comes to it",
    ),
    "a barrier that some go round to a return": (
        "if (t < 32)\nBARRIER;\nreturn;",
        ":4: .* divergent barrier",
    ),
    "two barriers": (
        "if (t % 2)\nBARRIER;\nelse\nBARRIER;",
        r":6: thread 0 .* divergent barrier: thread 1 waits at another, at probe\.\w+:4",
    ),
    "a sum without an atomic": (
        "out[0] += 1;",
        r":3: thread 1 .* race: it updates `out`, which thread 0 wrote at probe\.\w+:3",
    ),
    "lanes that are taken to be in step": (
        "SHARED int a[64];\na[t] = 0;\nout[t] = a[t ^ 1];",
        r":5: a race: .* with no barrier or (__syncwarp|simdgroup_barrier)",
    ),
    "two writers": ("out[0] = t;", r":3: a race: thread 1 writes `out`, which thread 0 wrote"),
    "two writers of a vector": (
        "*(DEVICE uint2 *)out = uint2{t, t};",
        ":3: a race: thread 1 writes `out`",
    ),
    "a scratch that all warps use": (
        "SHARED int a[32];\na[t % 32] = t;\nSYNC_LANES;\nout[t] = a[t % 32 ^ 1] - (t ^ 1);",
        r":4: a race: thread 32 writes `a`, which thread 0 wrote",
    ),
    "unwritten shared memory": (
        "SHARED int a[64];\nout[t] = a[t];",
        ":4: thread 0 reads a part of `a` that nothing has written",
    ),
    "a crash": ("if (t == 5)\n__builtin_trap();", ":4: thread 5 .* crashes: "),
}


@BOTH
@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_found_at_its_line(probe, suffix, name):
    body, pattern = FAULTS[name]
    report = probe(suffix, spelled(suffix, body), status=1).report
    assert re.search(f"^    probe\\{suffix}{pattern}", report, re.MULTILINE), report


SOUND = {
    "a return before a barrier": "if (t >= 40) return;\nBARRIER;",
    "lanes that wait for each other": "SHARED int a[64];\na[t] = 0;\nSYNC_LANES;\nout[t] = a[t ^ 1];",
    "one value from many writers": "SHARED int flag;\nflag = 0;\nif (flag == 0) flag = 0;\nout[t] = flag;",
    "neighbouring bytes": "SHARED char a[64];\na[t] = 1;\na[t] -= 1;\nout[t] = a[t];",
    "a division by zero that is dropped": "int d = x[t];\nlong q = (int(t) / d) + (long(t) % d);\n"
    "out[t] = d ? q : 0;",
}


@BOTH
@pytest.mark.parametrize("name", SOUND)
def test_a_sound_kernel_passes(probe, suffix, name):
    assert "identical" in probe(suffix, spelled(suffix, SOUND[name]), status=0).report


def test_a_line_in_a_function_comes_with_its_caller(probe):
    before = "__device__ float at(const float *p, int i) { return p[i]; }"
    report = probe(".cu", "\nout[t] = at(x, 64);", before=before, status=1).report
    assert "probe.cu:1, from probe.cu:4: thread 0" in report


def test_blocks_that_share_a_sum_without_an_atomic(probe):
    report = probe(".cu", "if (t == 0)\nout[0] += 1;", grid=2, status=1).report
    assert re.search(r"probe.cu:4: thread 0 of block \(1,0,0\) .* of another block", report)


def test_blocks_that_share_a_scratch(probe):
    body = "out[t] = block + 1;\n__syncthreads();\nint off = out[t ^ 1] - block - 1;\n"
    body += "__syncthreads();\nout[t] = 0;\nif (off) out[t] = 9;"
    assert "of another block" in probe(".cu", body, grid=2, status=1).report


def test_a_race_is_a_fault_even_within_the_tolerance(emulate, edited):
    nudged = r"out[blockIdx.x] = threadIdx.x * 1e-5f +"
    changes = [r"out\[blockIdx.x\] =", nudged, r"threadIdx.x == 0", "threadIdx.x == LAST"]
    for last in "01":
        emulate(edited("row_sum.cu", *changes, "LAST", last), "--atol=1e-3")
    source = edited("row_sum.cu", *changes, "== LAST", "< 2")
    assert "a race" in emulate(source, "--atol=1e-3", status=1)


def test_writes_of_one_value_are_not_blamed(probe):
    report = probe(".cu", "out[1] = 0;\natomicExch(out, t);", status=1).report
    assert "in another order, as they may with atomics" in report
    assert "race" not in report


def test_with_atomics_each_order_is_judged(emulate, edited):
    # Forwards, the last exchange leaves the sum as it is.
    nudged = r"atomicExch(out + blockIdx.x, (threadIdx.x ? 0 : 1e-2f) + \1);"
    source = edited("row_sum.cu", r"out\[blockIdx.x\] = (.*);", nudged, "x == 0", "x < 2")
    assert "in another order" in emulate(source, "--atol=1e-3", status=1)
    assert "consistent" in emulate(source, "--atol=1e-1")


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("assert(t != 7);", "probe.cu:3: thread 7 of block (0,0,0) fails assert(t != 7)"),
        (
            "__syncwarp(1);",
            "probe.cu:3: thread 1 of block (0,0,0) calls a warp function with a mask",
        ),
        ("if (t < 16) __shfl_down_sync(~0u, t, 1);\n__syncthreads();", "not all of those lanes"),
        ("if (t < 16) out[t] = __shfl_down_sync(0xffff, 0, 1);", ":3: a shuffle reads a lane"),
        (
            "out[t] = __shfl_sync(~0u, 0, 0, 33);",
            ":3: thread 0 of block (0,0,0) shuffles with a width",
        ),
        ("__shared__ int n;\nout[t] = atomicAdd(&n, 0);", ":4: thread 0 reads a part of `n` that"),
        ("__shared__ float a[12289];\na[t] = 0;", "declares 49156 bytes of shared memory"),
        ("volatile char a[1 << 20];\nfor (int i = sizeof a; i--;) a[i] = 0;", "stack overflows"),
    ],
)
def test_cudas_own_faults(probe, body, words):
    assert words in probe(".cu", body, status=1).report


def test_a_matrix_needs_its_whole_simd_group(probe):
    body = "simdgroup_float8x8 m(1);\nif (t < 16)\nsimdgroup_multiply(m, m, m);"
    assert "probe.metal:5: thread 0" in probe(".metal", body, status=1).report


def test_dynamic_shared_memory_has_the_size_that_is_given(probe):
    body = "extern __shared__ int a[];\na[t] = 0;"
    probe(".cu", body, "--shared-memory=256", status=0)
    assert "outside `a`, at byte 252" in probe(".cu", body, "--shared-memory=252").report


def test_threads_may_wait_for_each_other(probe):
    body = """
        if (t == 0) { while (atomicAdd(out + 1, 0) != block) {} }
        __syncthreads();
        while (atomicCAS(out, 0, 1)) {}
        out[2] += 1;
        __threadfence();
        atomicExch(out, 0);
        __syncthreads();
        if (t == 0) atomicAdd(out + 1, 1);"""
    probed = probe(".cu", body, grid=3)
    assert probed.out[:3].tolist() == [0, 3, 192], probed.report
    assert "another order" not in probed.report


def test_blocks_that_all_wait_for_each_other_are_unsupported(probe):
    body = "if (t == 0) { atomicAdd(out, 1); while (*(volatile int *)out < 2) {} }"
    assert "blocks that wait for each other" in probe(".cu", body, grid=2, status=77).report


@pytest.mark.parametrize("condition", ["x[t] == 0", "t == 0"])
def test_an_endless_kernel_times_out(probe, condition):
    report = probe(".cu", f"\nwhile ({condition}) {{}}", "--timeout=1", status=1).report
    assert "timed out: probe.cu:4: thread 0 of block (0,0,0) is still running" in report


def test_blocks_that_share_a_global(emulate, edited):
    source = edited("row_sum.cu", "    __shared__.*", "", "^", "__device__ float partial[4]; ")
    assert re.search(":9: a race: .* `partial`, .* of another block", emulate(source, status=1))


def test_an_unrelated_atomic_hides_no_race(probe):
    body = "out[t % 32] += 1;\natomicAdd(out + 63, 0);"
    assert "probe.cu:3: thread 32 of block (0,0,0) is in a race" in probe(".cu", body).report


def test_the_last_block_may_read_what_the_others_wrote(probe):
    body = """
        __shared__ bool is_last;
        if (t == 0) { out[1] += 0; out[2 + block] = 1; __threadfence(); }
        if (t == 0) is_last = atomicAdd(out, 1) == 2;
        __syncthreads();
        if (is_last && t < 3) out[2 + t] -= 1;
        if (is_last && t == 0) *out = 0;"""
    probe(".cu", body, grid=3, status=0)


@pytest.mark.parametrize(("suffix", "space"), [(".cu", "__constant__"), (".metal", "constant")])
def test_a_global_array_has_bounds(probe, suffix, space):
    before = f"{space} int table[] = {{1, 2, 3}};"
    probe(suffix, "out[t] = table[t % 3] - t % 3 - 1;", before=before, status=0)
    assert "outside `table`, at byte 12" in probe(suffix, "*out = table[t];", before=before).report


@pytest.mark.skipif(platform.machine() != "x86_64", reason="other processors do not trap")
def test_a_division_by_zero_that_is_used(probe):
    report = probe(".cu", "out[t] = t % int(x[t]);", status=1).report
    assert "probe.cu:3: an integer is divided by zero" in report


def test_shared_memory_has_one_limit_for_all(probe, emulate, kernels, root):
    body = "extern __shared__ int a[];\n__shared__ int b[12280];\nb[0] = 0; a[t] = 0;"
    assert "outside `a`, at byte 32 of its 32" in probe(".cu", body).report
    options = {"case": root / "corpus/softmax.tile", "status": 1}
    assert "limit is 32768" in emulate(kernels / "softmax.metal", "--shared-memory=33K", **options)


def test_a_plain_read_races_with_atomics(probe):
    body = (
        "__shared__ int n;\nn = 0; __syncthreads();\natomicAdd(&n, 1);\nif (t == 0) *out = n - 64;"
    )
    assert "probe.cu:6: a race: thread 0 reads `n`" in probe(".cu", body, status=1).report


@pytest.mark.parametrize("name", ["row_sum.cu", "row_sum.metal"])
def test_a_variable_that_is_never_set_is_not_zero(emulate, edited, name):
    assert "diverged" in emulate(edited(name, "sum = 0", "sum"), status=1)


@pytest.mark.parametrize(
    ("name", "limit"),
    [
        ("row_sum.cu", "__launch_bounds__({}, 2)"),
        ("row_sum.metal", "[[max_total_threads_per_threadgroup({})]]"),
    ],
)
def test_a_kernels_own_limit_on_threads_holds(emulate, edited, name, limit):
    emulate(edited(name, "void", limit.format("4 * 32") + " void"))
    assert "cannot start" in emulate(edited(name, "void", limit.format(127) + " void"), status=1)
