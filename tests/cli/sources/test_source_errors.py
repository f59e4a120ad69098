"""Sources that cannot run: wrong options, parameters that do not bind, and what does not compile."""

import re

import pytest


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--source=row_sum.cu"], "--source needs --threads"),
        (["--source=row_sum.tile", "--threads=1"], "must end in .metal or .cu"),
        (["--source=absent.cu", "--threads=1"], "absent.cu: error"),
        (["--source=row_sum.cu", "--threads=32,33"], "from 1 to 1024 threads, not 32 x 33 x 1"),
        (["--source=row_sum.cu", "--threads=1", "--backend=metal"], "name cuda-c or cuda-emu"),
        (["--source=row_sum.cu", "--threads=1", "--shrink"], "which --shrink would change"),
        (["--source=row_sum.cu", "--threads=1", "--shared-memory=1M"], "no GPU gives a block"),
        (["--source=row_sum.cu", "--threads=1", "--kernel=sum"], "with --kernel: row_sum"),
        (["--source=matmul.metal", "--threads=1"], "--kernel: product_f16, product_f32"),
        (["--source=rmsnorm.metal", "--threads=1"], "--kernel 'rmsnorm<...>'"),
    ],
)
def test_wrong_options(tiletest, kernels, options, words):
    assert words in tiletest("row_sum.tile", *options, cwd=kernels, status=2).output


@pytest.mark.parametrize(
    ("name", "old", "new", "words"),
    [
        ("row_sum.cu", ", int width", "", ":1: error: `row_sum` takes 2 parameters, but the entry"),
        ("row_sum.cu", "int width", "int width, int2 more", "takes 5 parameters"),
        ("row_sum.cu", "int width", "size_t width", "`size_t width` does not match the entry's"),
        ("row_sum.cu", "int width", "unsigned long int width", "parameter 2, `%width: i32`"),
        ("row_sum.cu", "int width", "float width", "parameter 2"),
        ("row_sum.cu", "int width", "int *width", "parameter 2"),
        ("row_sum.cu", r"float \*x", "__half *x", "parameter 0, `%x: ptr<f32>`"),
        ("row_sum.cu", r"float \*out", "int out[]", "parameter 1"),
        ("row_sum.cu", r"^(.*)float \*x", r"typedef double real; \1real *x", "parameter 0"),
        ("row_sum.metal", "constant int &", "device int *", ":4: error: `device int *width` does"),
        ("row_sum.metal", r"buffer\(0\)", "buffer(3)", "`constant int &width` does not match"),
        ("row_sum.metal", r"buffer\(1\)", "buffer(0)", "its index is taken"),
    ],
)
def test_parameters_that_do_not_match(emulate, edited, name, old, new, words):
    assert words in emulate(edited(name, old, new), status=2)


def test_a_case_may_say_how_many_threads(tiletest, kernels, edited):
    case = edited("row_sum.tile", "//! launch", "//! options --threads 128\n//! launch")
    tiletest(case, "--source", kernels / "row_sum.cu")


def test_a_mismatch_lists_the_entrys_parameters(emulate, edited):
    output = emulate(edited("row_sum.cu", "int width", "long width"), status=2)
    assert "bind in order, to @row_sum(%x: ptr<f32>, %out: ptr<f32>, %width: i32)" in output


def test_a_struct_takes_a_parameter_for_each_field(emulate, edited):
    source = edited(
        "row_sum.cu",
        r'^extern "C" (.*)\(.*\) {',
        r"struct Ends { const float *x; float *out; }; struct Rows { Ends ends; int width[1]; }; "
        r"\1(Rows r) { auto x = r.ends.x; auto out = r.ends.out; int width = *r.width;",
    )
    assert "consistent" in emulate(source)


@pytest.mark.parametrize(
    ("suffix", "body", "name"),
    [
        (".cu", 'asm volatile("bar.sync 0;");', "asm"),
        (
            ".cu",
            "nvcuda::wmma::fragment<nvcuda::wmma::accumulator, 16, 16, 16, float> c;",
            "nvcuda",
        ),
        (".cu", "cooperative_groups::this_thread_block().sync();", "cooperative_groups"),
        (".cu", "out[t] = tex1Dfetch<int>(0, t);", "tex1Dfetch"),
        (".cu", "out[t] = __fadd_rz(x[t], 1);", "__fadd_rz"),
        (".cu", "out[t] = std::gcd(t, 4);", "gcd"),
        (".metal", "sampler s;", "sampler"),
        (".metal", "out[t] = pack_float_to_unorm4x8(float4(x[t]));", "pack_float_to_unorm4x8"),
    ],
)
def test_what_is_unsupported_is_named(probe, suffix, body, name):
    report = probe(suffix, body, status=77).report
    assert re.search(f"unsupported\n +probe{suffix}:3: .* does not support `{name}`", report)


def test_a_texture_is_unsupported(emulate, edited):
    source = edited("row_sum.metal", r"uint row", "texture2d<float> image [[texture(0)]], uint row")
    assert ":5: `texture2d<float> image [[texture(0)]]` cannot be bound" in emulate(
        source, status=77
    )


def test_what_the_kernel_does_not_use_may_be_unsupported(probe):
    probe(".cu", "", before='__device__ void unused() { asm("trap;"); tex1D(0, 0); }', status=0)


@pytest.mark.parametrize(
    ("suffix", "body", "words"),
    [
        (".cu", "\nout[t] = missing;", ":4: .*missing"),
        (".cu", "#define TWICE(a) \\\n (a) + (a)\nout[t] = TWICE(missing);", ":5: .*missing"),
        (".cu", "\n#error no", ":4:.* no"),
        (".cu", "\nout[t] = (1;", ":4: this `.` has no partner"),
        (".metal", "\nout[t] = float2(1).xz.x;", ":4: .*a lane that the vector lacks"),
        (".metal", "\ndouble wide = x[t];", ":4: Metal has no `double`"),
    ],
)
def test_a_compile_error_has_the_users_line(probe, suffix, body, words):
    report = probe(suffix, body, status=1).report
    assert re.search(f"failed\n +compile: probe{suffix}{words}", report), report


def test_lines_are_counted_in_and_after_headers(emulate, edited):
    source = edited(
        "row_sum.cu",
        "^",
        '#if 0\n#include "own.h"\n#endif\n#include "own.h"\n',
        "sum = 0",
        "sum = ZERO",
    )
    header = source.with_name("own.h")
    header.write_text('#pragma once\n#include "own.h"\nconstexpr float ZERO = missing;\n')
    assert f"{header}:3: " in emulate(source, status=1)
    header.write_text("#pragma once\n\n")
    assert f"{source}:7: " in emulate(source, status=1)
    header.write_text("#define ZERO 0\n")
    assert "consistent" in emulate(source)
    header.unlink()
    assert re.search(f'{source}:4:.* the header "own.h" was not found', emulate(source, status=1))
    (source.parent / "far").mkdir()
    (source.parent / "far/own.h").write_text("#define ZERO 0\n")
    emulate(source, env={"CPATH": f"/nowhere:{source.parent}/far"})


def test_host_code_may_have_a_raw_string(probe):
    probe(".cu", "", before='const char *help() { return R"x(a " ( )")x"; }', status=0)


def test_a_path_stays_text(emulate, edited):
    source = edited("row_sum.cu", "i < width", "i <= width")
    odd = source.rename(source.with_name('a "b\\ %s @.cu'))
    assert f"{odd}:5: thread" in emulate(odd, status=1)
