// Results do not depend on the caller's floating-point environment, which is left as it was.
#include <fenv.h>
#include <stdlib.h>
#include <string.h>

#include "tests/arithmetic/kernel.h"
#include "tests/arithmetic/samples.h"

enum { LANES = 1 << 15, BLOCKS = LANES / 64 };

// The register that holds the rounding mode, the traps and the flushing of subnormals.
#ifdef __x86_64__
#include <xmmintrin.h>
#define read_control() _mm_getcsr()
#define write_control(bits) _mm_setcsr((unsigned)(bits))
#define WITH_FLUSHING(bits) ((bits) | 0x8040)
#define WITH_TRAPS(bits) ((bits) & ~UINT64_C(0x1F80))
#else
static uint64_t read_control(void) {
    uint64_t bits;
    __asm__ volatile("mrs %0, fpcr" : "=r"(bits));
    return bits;
}

static void write_control(uint64_t bits) {
    __asm__ volatile("msr fpcr, %0" : : "r"(bits));
}
#define WITH_FLUSHING(bits) ((bits) | 0x1080000)
#define WITH_TRAPS(bits) ((bits) | 0x9F00)
#endif

typedef enum { UPWARD, DOWNWARD, TOWARD_ZERO, FLUSHING, TRAPPING, FLAGGED, UPSET_COUNT } Upset;

static void upset(Upset how) {
    feclearexcept(FE_ALL_EXCEPT);
    switch (how) {
    case UPWARD: fesetround(FE_UPWARD); break;
    case DOWNWARD: fesetround(FE_DOWNWARD); break;
    case TOWARD_ZERO: fesetround(FE_TOWARDZERO); break;
    case FLUSHING: write_control(WITH_FLUSHING(read_control())); break;
    case TRAPPING: write_control(WITH_TRAPS(read_control())); break;
    default: feraiseexcept(FE_DIVBYZERO | FE_INVALID); break;
    }
}

static const char *const bodies[] = {
    "%r = addf %a, %b : tile<$xf32>",
    "%r = divf %a, %b : tile<$xf32>",
    "%r = mulf %a, %b rounding<positive_inf> : tile<$xf32>",
    "%r = maxf %a, %b : tile<$xf32>",
    "%r = remf %a, %b : tile<$xf32>",
    "%r = exp %a : tile<$xf32>",
    "%r = pow %a, %b : tile<$xf32>",
    ("%tenth = constant <f32: 0.1> : tile<$xf32>\n%tiny = constant <f32: 1.0e-40> : tile<$xf32>\n"
     "%r = fma %a, %tenth, %tiny : tile<$xf32>"),
    "%h = ftof %a : tile<$xf32> -> tile<$xf16>\n%r = ftof %h : tile<$xf16> -> tile<$xf32>",
    ("%n = bitcast %a : tile<$xf32> -> tile<$xi32>\n"
     "%r = itof %n signed : tile<$xi32> -> tile<$xf32>"),
    ("%x = reshape %a : tile<$xf32> -> tile<8x8xf32>\n"
     "%y = mmaf %x, %x, %x : tile<8x8xf32>, tile<8x8xf32>, tile<8x8xf32>\n"
     "%r = reshape %y : tile<8x8xf32> -> tile<$xf32>"),
};

static void run(Kernel *kernel, TtVectorPath path, int threads) {
    TtRunResult result = kernel_run(kernel, &(TtRunOptions){.path = path, .threads = threads});
    ck_assert_uint_eq(result.finding_count, 0);
    tt_run_result_free(&result);
}

// Each test is a new process, so OpenMP's threads start in the upset environment, and inherit it.
START_TEST(upset_environment) {
    Kernel kernel = {.blocks = BLOCKS, .operand_count = 2};
    uint64_t seed = 1;
    for (size_t i = 0; i <= kernel.operand_count; i++) {
        kernel.arrays[i] = array_new(TT_F32, LANES);
        for (size_t lane = 0; lane < LANES; lane++)
            array_set(&kernel.arrays[i], lane, sample(&seed, TT_F32));
    }
    upset((Upset)_i);
    int started = 0;
#pragma omp parallel num_threads(2) reduction(+ : started)
    started++;
    ck_assert_int_gt(started, 0);

    const TtBuffer *out = &kernel.arrays[2];
    TtBuffer usual = array_new(TT_F32, LANES);
    for (size_t b = 0; b < TT_COUNT(bodies); b++) {
        SET_BODY(&kernel, "%s", bodies[b]);
        fesetenv(FE_DFL_ENV);
        run(&kernel, TT_PATH_FASTEST, 1);
        memcpy(usual.data, out->data, out->bytes);
        upset((Upset)_i);
        uint64_t control = read_control();
        int rounding = fegetround(), flags = fetestexcept(FE_ALL_EXCEPT);
        for (TtVectorPath path = TT_PATH_FASTEST; next_path(&path);) {
            run(&kernel, path, 2);
            ck_assert_msg(memcmp(usual.data, out->data, out->bytes) == 0, "%s: on the %s path",
                          bodies[b], path_name(path));
            ck_assert_uint_eq(read_control(), control);
            ck_assert_int_eq(fegetround(), rounding);
            ck_assert_int_eq(fetestexcept(FE_ALL_EXCEPT), flags);
        }
    }
    fesetenv(FE_DFL_ENV);
    free(usual.data);
    kernel_free(&kernel);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("environment");
    TCase *tests = tcase_create("environment");
    tcase_add_loop_test(tests, upset_environment, 0, UPSET_COUNT);
    suite_add_tcase(suite, tests);
    return suite;
}
