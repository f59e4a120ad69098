"""The emulations' types and functions, against NumPy and the vendors' definitions."""

import math
import os
import shutil
import subprocess

import ml_dtypes
import numpy as np
import pytest

T = np.arange(64)
LANE = T % 32
FIRST = T - LANE
X = ((T * 37) % 23 - 11).astype(np.int32)
GROUPS = X.reshape(2, 32)


def each_group(values):
    return np.repeat(values, 32)


def bits(votes):
    return each_group((votes.reshape(2, 32) << np.arange(32)).sum(axis=1))


@pytest.fixture(params=["g++", "clang++"])
def check(request, probe):
    """Evaluates each expression of `v`, which is `x[t]`, and compares it with its expected value."""
    if not shutil.which(request.param):
        pytest.skip(f"{request.param} is not installed")

    def run(suffix, rows, x=X, dtype=np.int64, rtol=0, **settings):
        body = "const auto v = x[t];\n" + "\n".join(
            f"{{ {row.rpartition('; ')[0]}; out[{i * len(x)} + t] = {row.rpartition('; ')[2]}; }}"
            for i, row in enumerate(rows)
        )
        out = np.zeros((len(rows), len(x)), dtype)
        env = {"TILETEST_CXX": request.param}
        probed = probe(suffix, body, x=x, out=out, threads=len(x), env=env, **settings)
        assert probed.out is not None, probed.report
        assert "another order" not in probed.report
        for (row, want), got in zip(rows.items(), probed.out, strict=True):
            if rtol:
                np.testing.assert_allclose(got, want, rtol, err_msg=row)
            else:
                np.testing.assert_array_equal(got, want, err_msg=row)
        return probed

    return run


def test_warp_functions(check, nvrtc):
    probed = check(
        ".cu",
        {
            "__shfl_sync(~0u, v, 35)": X[FIRST + 3],
            "__shfl_sync(~0u, v, 9, 8)": X[T // 8 * 8 + 1],
            "__shfl_up_sync(~0u, v, 3, 16)": X[np.where(T % 16 >= 3, T - 3, T)],
            "__shfl_down_sync(~0u, (long long)v, 5)": X[np.where(LANE < 27, T + 5, T)],
            "__shfl_xor_sync(~0u, v, 9, 8)": X[np.where(T & 8, T ^ 9, T)],
            "t % 2 ? __shfl_sync(~0u, v, 0) : __shfl_sync(~0u, v, 1)": X[FIRST + 1 - T % 2],
            "__shfl_sync(t & 16 ? 0xffff0000 : 0xffff, v, 2, 16)": X[T // 16 * 16 + 2],
            "__ballot_sync(~0u, v > 0)": bits(X > 0),
            "__any_sync(~0u, t == 40) + 2 * __all_sync(~0u, t != 40)": each_group([2, 1]),
            "t % 4 ? 0 : __activemask()": np.where(T % 4, 0, 0x11111111),
            "__match_any_sync(~0u, t % 2)": np.where(T % 2, 0xAAAAAAAA, 0x55555555),
            "__reduce_add_sync(~0u, v)": each_group(GROUPS.sum(axis=1)),
            "__reduce_min_sync(~0u, v)": each_group(GROUPS.min(axis=1)),
            "__syncthreads_count(v > 0)": (X > 0).sum(),
            "__syncthreads_and(t < 63) + 2 * __syncthreads_or(t == 63)": 2,
        },
    )
    nvrtc(probed.source, probed.case)


def test_simd_group_functions(check):
    odd = T % 2 == 1
    check(
        ".metal",
        {
            "simd_shuffle(v, 31 - t % 32)": X[FIRST + 31 - LANE],
            "simd_broadcast(int2(0, v), 4).y": X[FIRST + 4],
            "simd_shuffle_xor(v, 6)": X[T ^ 6],
            "simd_shuffle_up(v, 2)": X[np.where(LANE >= 2, T - 2, T)],
            "simd_shuffle_down(v, 2)": X[np.where(LANE < 30, T + 2, T)],
            "simd_shuffle_rotate_down(v, 2)": X[FIRST + (LANE + 2) % 32],
            "simd_shuffle_and_fill_up(v, -v, 2)": np.where(LANE < 2, -1, 1)
            * X[FIRST + (LANE - 2) % 32],
            "simd_shuffle_and_fill_down(v, -v, 1, 8)": np.where(T % 8 == 7, -1, 1)
            * X[T // 8 * 8 + (T + 1) % 8],
            "int(simd_sum(half(v)))": each_group(GROUPS.sum(axis=1)),
            "simd_max(int2(v, -v)).y": each_group(-GROUPS.min(axis=1)),
            "simd_xor(v)": each_group(np.bitwise_xor.reduce(GROUPS, axis=1)),
            "simd_prefix_exclusive_sum(v)": GROUPS.cumsum(axis=1).ravel() - X,
            "simd_prefix_inclusive_product(v > 0 ? 2L : 1L)": 2
            ** (GROUPS > 0).cumsum(axis=1).ravel(),
            "simd_vote::vote_t(simd_ballot(v > 0))": bits(X > 0),
            "simd_any(t == 40) + 2 * simd_all(t != 40)": each_group([2, 1]),
            "quad_sum(v)": np.repeat(X.reshape(-1, 4).sum(axis=1), 4),
            "quad_broadcast(v, 3)": X[T | 3],
            # Only the lanes that come take part, and afterwards all do again.
            "t % 2 ? simd_broadcast_first(v) : simd_is_first()": np.where(
                odd, X[FIRST + 1], LANE == 0
            ),
            "int part = t % 2 ? total(v) : 0; total(part)": each_group(
                16 * GROUPS[:, 1::2].sum(axis=1)
            ),
        },
        before="int total(int v) { return simd_sum(v); }",
    )


@pytest.mark.parametrize("elements", [64, 1 << 20], ids=["plain", "optimised"])
@pytest.mark.parametrize(
    "loop",
    [
        "for (int i = 0; i < 3; i++) {{ {} }}",
        "int i = 0; while (i++ < 3) {{ {} }}",
        "int i = 0; do {{ {} }} while (++i < 3);",
    ],
)
def test_lanes_come_together_after_each_round(probe, loop, elements):
    rounds = loop.format("out[t] += simd_sum(1); if (t % 4) continue; out[t] += 100 * count();")
    before = "int count() { return simd_sum(1); }"
    probed = probe(".metal", rounds, before=before, x=np.zeros(elements, np.int32))
    np.testing.assert_array_equal(probed.out, 3 * (32 + np.where(T % 4, 0, 800)), probed.report)


def test_a_lanes_place_in_a_matrix(check):
    row = (LANE >> 2 & 4) + (LANE >> 1 & 3)
    column = (LANE >> 1 & 4) + (LANE << 1 & 2)
    m = X.reshape(8, 8)
    load = "simdgroup_float8x8 m; simdgroup_load(m, x"
    check(
        ".metal",
        {
            f"{load}); m.thread_elements()[1]": m[row, column + 1],
            f"{load}, 8, 0, true); m.thread_elements()[1]": m.T[row, column + 1],
            f"{load}); (m * m).thread_elements()[0]": (m @ m)[row, column],
            "int(simdgroup_half8x8(3).thread_elements()[0])": 3 * (row == column),
        },
        x=X.astype(np.float32),
    )


def test_metals_vectors(check):
    check(
        ".metal",
        {
            "int4(int2(1, v), 3, 4).wzyx.z": X,
            "int4 a = 0; a.zx = int2(v, 2); a.rg += 1; a.x * 1000 + a.y * 100 + a.b": 3100 + X,
            "Pair p = {7}; p.xy": 7,
            "dot(float3(1, 2, 3), float3(v) * 2.0)": 12 * X,
            "select(int2(1), int2(2), int2(v, -v) > 0).y": np.where(X < 0, 2, 1),
            "int2(clamp(half2(v), -2.0h, 3.0h)).x": X.clip(-2, 3),
            "as_type<char4>(v).w": X >> 24,
            "(packed_int3(1, 2, v) + int3(1)).z": X + 1,
            "(float2x2(1, 2, 3, 4) * float2(v, 1)).y": 2 * X + 4,
            "sizeof(float3) * 100 + sizeof(packed_float3) + sizeof(1.0) * 10000": 41612,
            "int a[3] = {[0 ... 2] = v}; a[2]": X,
            "popcount(v) + 100 * clz(uchar(t))": np.array(
                [int(v).bit_count() for v in X.view(np.uint32)]
            )
            + 100 * np.array([8 - int(t).bit_length() for t in T]),
            "extract_bits(v, 1, 3)": ((X >> 1 & 7) ^ 4) - 4,
            "mulhi(v, 1 << 30)": X >> 2,
            "first(x + t) + first(&v)": 2 * X,
        },
        before="struct Pair { int xy; }; int first(device const int *p) { return *p; } "
        "int first(thread const int *p) { return *p; }",
    )


EDGES = np.array([np.nan, np.inf, -np.inf, 3e9, -3e9, 300.7, -1.5, 2.0**64 + 2.0**41], np.float32)


def test_floats_out_of_an_integers_range(check):
    most, least = 2**31 - 1, -(2**31)
    ints = [0, most, least, most, least, 300, -1, most]
    common = {
        "int(v)": ints,
        "(int)v": ints,
        "static_cast<decltype(1)>(0) + static_cast<int>(v)": ints,
        "using I = int; (I)v": ints,
        "typedef signed int J; J(v)": ints,
        "(unsigned int)v": [0, 2**32 - 1, 0, 3e9, 0, 300, 0, 2**32 - 1],
    }
    metal = {
        "char(v)": [0, 127, -128, 127, -128, 127, -1, 127],
        "ulong(v)": [0, -1, 0, 3e9, 0, 300, 0, -1],
        "long(v)": [0, 0, 0, 3e9, -3e9, 300, -1, 2**41],
    }
    check(".metal", common | metal, x=EDGES)
    check(".cu", common, x=EDGES)


def test_packing_and_casts_to_other_types(check):
    before = "\n#pragma pack(push, 1)\nstruct Block { short a; int b; };\n#pragma pack(pop)\n"
    before += "struct Plain { short a; int b; };"
    before += "template <class T, class U> __device__ T to(const U &u) { return (T)u; }"
    rows = {
        "10 * sizeof(Block) + sizeof(Plain)": 68,
        "using P = const int *; *(P)x": X[0],
        "to<float>(v) + int(to<half>(v))": 2 * X,
        "int T = 3; (T) * v": 3 * X,
    }
    check(".cu", rows, before=before)


def test_sixteen_bit_floats_round_once(check):
    random = np.random.default_rng(1)
    # Each is at, just below or just above a tie of one of the formats.
    wide = random.integers(0x3200_0000, 0x4800_0000, 512) & -0x1000
    wide[::2] = wide[::2] & -0x10000 | 0x8000
    x = (wide + random.integers(-1, 2, 512)).astype(np.uint32).view(np.float32)
    x[::3] *= -1
    x[:4] = np.nan, np.inf, 65519.996, 65520
    with np.errstate(all="ignore"):
        half, brain = x.astype(np.float16), x.astype(ml_dtypes.bfloat16)
        rows = {
            "{h}(v)": half,
            "{b}(v)": brain,
            "{h}(v) * {h}(v) + {h}(v)": half * half + half,
            "{b}(v) / {b}(3) - {b}(v)": brain / ml_dtypes.bfloat16(3) - brain,
            # Through f32, this would be a tie, and round down.
            "{b}(0x1010001 + int(t * 0))": np.full(512, 0x1020000),
        }
    for suffix, b in (".metal", "bfloat"), (".cu", "__nv_bfloat16"):
        spelled = {row.format(h="half", b=b): want.astype(np.float32) for row, want in rows.items()}
        check(suffix, spelled, x=x, dtype=np.float32)


def test_each_operation_on_halves_rounds(probe):
    body = "half a = x[0], b = x[1], c = x[2];\nout[0] = (a + a) / 2.0h;\nout[1] = (c + b) - c;"
    x = np.array([60000, 0.5, 2048], np.float32)
    assert probe(".metal", body, x=x, out=x, threads=1).out.tolist() == [np.inf, 0, 0]


def test_only_metal_flushes_subnormals(check):
    x = np.array([2.0**-126, 1], np.float32)
    check(".metal", {"v / 2": [0, 0.5]}, x=x, dtype=np.float32)
    check(".cu", {"v / 2": x / 2}, x=x, dtype=np.float32)


REALS = np.linspace(0.05, 0.95, 16, dtype=np.float32)
V = REALS.astype(np.float64)
MATHS = {
    **{
        f"{name}#(v)": getattr(np, name)(V)
        for name in ["exp", "exp2", "log", "log2", "log10", "sqrt"]
    },
    **{
        f"{name}#(v)": getattr(np, name)(V)
        for name in ["sin", "cos", "tan", "sinh", "cosh", "tanh"]
    },
    **{
        f"a{name}#(v)": getattr(np, f"arc{name}")(V)
        for name in ["sin", "cos", "tan", "sinh", "tanh"]
    },
    **{f"{name}#(4 * v)": getattr(np, name)(4 * V) for name in ["floor", "ceil", "trunc", "rint"]},
    "rsqrt#(v)": V**-0.5,
    "exp10#(v)": 10**V,
    "pow#(v, 3)": V**3,
    "atan2#(v, 2)": np.arctan2(V, 2),
    "fmod#(v, 0.25f)": V % 0.25,
    "fma#(v, v, 1)": V * V + 1,
    "fmax#(NAN, v) + fmin#(v, INFINITY)": 2 * V,
    "sinpi#(2 * v)": np.sin(2 * np.pi * V),
    "cospi#(2 * v)": np.cos(2 * np.pi * V),
}


def test_maths(check, nvrtc):
    metal = {row.replace("#", ""): want for row, want in MATHS.items()}
    metal |= {"fast::exp(float2(v)).y": np.exp(V), "mix(1, 3, v)": 1 + 2 * V, "fract(-v)": 1 - V}
    check(".metal", metal, x=REALS, dtype=np.float32, rtol=2**-23)
    cuda = {row.replace("#", "f"): want for row, want in MATHS.items()}
    cuda |= {"erff(v)": [math.erf(v) for v in V], "exp(v * 1.0)": np.exp(V), "__logf(v)": np.log(V)}
    halves = REALS.astype(np.float16)
    cuda["__high2float(__hmul2(__floats2half2_rn(0, v), __float2half2_rn(3)))"] = (
        halves * np.float16(3)
    )
    probed = check(".cu", cuda, x=REALS, dtype=np.float32, rtol=2**-23)
    nvrtc(probed.source, probed.case)


def test_atomics(probe, nvrtc):
    reductions = [
        X.sum(),
        -X.sum(),
        X.min(),
        X.max(),
        np.bitwise_or.reduce(X),
        np.bitwise_xor.reduce(X),
    ]
    names = ["add", "sub", "min", "max", "or", "xor"]
    metal = [
        f"atomic_fetch_{name}_explicit((device atomic_int *)out + {i}, x[t], memory_order_relaxed);"
        for i, name in enumerate(names)
    ]
    assert probe(".metal", "\n".join(metal), x=X).out[:6].tolist() == reductions
    cuda = [f"atomic{name.title()}(out + {i}, x[t]);" for i, name in enumerate(names)]
    cuda += ["atomicInc((unsigned *)out + 6, 9);", "atomicDec((unsigned *)out + 7, 9);"]
    probed = probe(".cu", "\n".join(cuda), x=X)
    assert probed.out[:8].tolist() == [*reductions, 64 % 10, -64 % 10]
    nvrtc(probed.source, probed.case)


@pytest.mark.parametrize("suffix", [".cu", ".metal"])
def test_the_whole_library_compiles(root, suffix):
    """A kernel gets only the functions that it names, so the tests above leave some unseen."""
    language = suffix.strip(".").replace("cu", "cuda")
    parts = [f"{language}_{part}.hpp" for part in ("types", "maths", "groups")]
    command = ["c++", "-std=gnu++17", "-w", "-fsyntax-only", f"-DTT_{language.upper()}"]
    command += [f"-include{name}" for name in ("host.h", "runtime.hpp", "numbers.hpp", *parts)]
    subprocess.run([*command, "-xc++", os.devnull], cwd=root / "gpu/emulate/library", check=True)
