// `make sweep`: all 2^32 inputs of each f32 unary function, on each vector path.
//
// MPFR would take days over all of them. The C library's f64 result settles an input if everything
// within 2^-44 of it, over 250 ULP, rounds to one f32. MPFR settles the rest.
#include <inttypes.h>
#include <math.h>
#include <omp.h>
#include <stdlib.h>
#include <string.h>

#include "tests/arithmetic/kernel.h"

enum { HALF = 1 << 18, TILE = 1 << 10, CANONICAL_NAN = 0x7FFFFFFF };
#define SIGN UINT32_C(0x80000000)

static double reciprocal_root(double x) {
    return 1 / sqrt(x);
}

typedef struct {
    const char *name;
    double (*estimate)(double);
    enum { NO_SYMMETRY, ODD, EVEN, NAN_BELOW_ZERO } symmetry;
} Swept;

static const Swept functions[] = {
    {"exp", exp, NO_SYMMETRY},
    {"exp2", exp2, NO_SYMMETRY},
    {"log", log, NAN_BELOW_ZERO},
    {"log2", log2, NAN_BELOW_ZERO},
    {"sin", sin, ODD},
    {"cos", cos, EVEN},
    {"tan", tan, ODD},
    {"sinh", sinh, ODD},
    {"cosh", cosh, EVEN},
    {"tanh", tanh, ODD},
    {"sqrt", sqrt, NAN_BELOW_ZERO},
    {"rsqrt", reciprocal_root, NAN_BELOW_ZERO},
};

typedef union {
    uint32_t bits;
    float value;
} Single;

static uint32_t right_result(const Swept *swept, uint32_t input, uint64_t *near_ties) {
    double estimate = swept->estimate((Single){input}.value);
    if (isnan(estimate))
        return CANONICAL_NAN;
    Single below = {.value = (float)(estimate * (1 - 0x1p-44))};
    Single above = {.value = (float)(estimate * (1 + 0x1p-44))};
    if (below.bits == above.bits)
        return below.bits;
    ++*near_ties;
    return (uint32_t)correctly_rounded(TT_F32, function_of(swept->name), TT_F32,
                                       (uint64_t[3]){input}, TT_ROUND_NEAREST_EVEN);
}

// Fills in HALF inputs from `first` on, and then their negations.
static uint64_t predict(const Swept *swept, uint32_t first, uint32_t *inputs, uint32_t *want) {
    uint64_t near_ties = 0;
#pragma omp parallel for reduction(+ : near_ties) if (mpfr_buildopt_tls_p())
    for (uint32_t i = 0; i < HALF; i++) {
        inputs[i] = first + i;
        inputs[HALF + i] = inputs[i] | SIGN;
        want[i] = right_result(swept, inputs[i], &near_ties);
        if (swept->symmetry == NO_SYMMETRY || inputs[i] == 0)
            want[HALF + i] = right_result(swept, inputs[HALF + i], &near_ties);
        else if (swept->symmetry == NAN_BELOW_ZERO || want[i] == CANONICAL_NAN)
            want[HALF + i] = CANONICAL_NAN;
        else
            want[HALF + i] = swept->symmetry == ODD ? want[i] ^ SIGN : want[i];
    }
    return near_ties;
}

static uint64_t count_wrong(const Kernel *kernel, const TtBuffer *want, TtVectorPath path,
                            uint64_t wrong) {
    const TtBuffer *got = &kernel->arrays[1];
    if (memcmp(got->data, want->data, want->bytes) == 0)
        return wrong;
    for (size_t i = 0; i < want->count; i++)
        if (array_get(got, i) != array_get(want, i) && wrong++ < 20)
            printf("%s: on the %s path, %08" PRIx64 " gave %08" PRIx64 ", not %08" PRIx64 "\n",
                   kernel->body, path_name(path), array_get(&kernel->arrays[0], i),
                   array_get(got, i), array_get(want, i));
    return wrong;
}

START_TEST(every_input) {
    const Swept *swept = &functions[_i];
    Kernel kernel = {.blocks = 2 * HALF / TILE,
                     .operand_count = 1,
                     .arrays = {array_new(TT_F32, 2 * HALF), array_new(TT_F32, 2 * HALF)}};
    SET_BODY(&kernel, "%%r = %s %%a : tile<$xf32>", swept->name);
    TtBuffer want = array_new(TT_F32, 2 * HALF);
    uint64_t near_ties = 0, results = 0, wrong = 0;
    for (uint32_t first = 0; first < SIGN; first += HALF) {
        near_ties +=
            predict(swept, first, (uint32_t *)kernel.arrays[0].data, (uint32_t *)want.data);
        TtRunOptions options = {.path = TT_PATH_SCALAR, .threads = omp_get_max_threads()};
        while (next_path(&options.path)) {
            TtRunResult result = kernel_run(&kernel, &options);
            tt_run_result_free(&result);
            wrong = count_wrong(&kernel, &want, options.path, wrong);
            results += want.count;
        }
    }
    printf("%-5s  %" PRIu64 " results, %" PRIu64 " inputs left to MPFR, %" PRIu64 " wrong\n",
           swept->name, results, near_ties, wrong);
    fflush(stdout);
    ck_assert_uint_gt(results, UINT32_MAX);
    ck_assert_uint_eq(wrong, 0);
    free(want.data);
    kernel_free(&kernel);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("sweep");
    for (int i = 0; i < (int)TT_COUNT(functions); i++) {
        TCase *tests = tcase_create(functions[i].name);
        tcase_set_timeout(tests, 0);
        tcase_add_loop_test(tests, every_input, i, i + 1);
        suite_add_tcase(suite, tests);
    }
    return suite;
}
