// Float arithmetic, comparisons and maths functions, against MPFR.
#include <string.h>

#include "tests/arithmetic/lanes.h"
#include "tests/arithmetic/samples.h"

enum { SAMPLES = 1 << 14, MATHS_SAMPLES = 1 << 12 };

static const TtElement elements[] = {TT_F16, TT_BF16, TT_F32, TT_F64};

#define MODE(name) (1U << TT_ROUND_##name)
#define IEEE (MODE(NEAREST_EVEN) | MODE(ZERO) | MODE(NEGATIVE_INF) | MODE(POSITIVE_INF))

enum {
    FLUSHES = 1 << 0,     // takes flush_to_zero in f32
    PROPAGATES = 1 << 1,  // takes propagate_nan
    THROUGH_F32 = 1 << 2, // for f16 and bf16
    SLEEF = 1 << 3,       // within 1 ULP in f64
    MATHS = THROUGH_F32 | SLEEF,
};

typedef struct {
    const char *name;
    size_t operand_count;
    unsigned traits;
    unsigned modes, f32_modes; // that can be written out
} Op;

static const Op ops[] = {
    {"absf", 1, 0, 0, 0},
    {"negf", 1, 0, 0, 0},
    {"ceil", 1, 0, 0, 0},
    {"floor", 1, 0, 0, 0},
    {"addf", 2, FLUSHES, IEEE, 0},
    {"subf", 2, FLUSHES, IEEE, 0},
    {"mulf", 2, FLUSHES, IEEE, 0},
    {"fma", 3, FLUSHES, IEEE, 0},
    {"divf", 2, FLUSHES | THROUGH_F32, IEEE, MODE(APPROX) | MODE(FULL)},
    {"sqrt", 1, FLUSHES | THROUGH_F32, IEEE, MODE(APPROX)},
    {"remf", 2, 0, 0, 0},
    {"minf", 2, FLUSHES | PROPAGATES, 0, 0},
    {"maxf", 2, FLUSHES | PROPAGATES, 0, 0},
    {"rsqrt", 1, FLUSHES | THROUGH_F32, 0, 0},
    {"exp", 1, MATHS, MODE(FULL), MODE(APPROX)},
    {"exp2", 1, MATHS | FLUSHES, 0, 0},
    {"log", 1, MATHS, 0, 0},
    {"log2", 1, MATHS, 0, 0},
    {"sin", 1, MATHS, 0, 0},
    {"cos", 1, MATHS, 0, 0},
    {"tan", 1, MATHS, 0, 0},
    {"sinh", 1, MATHS, 0, 0},
    {"cosh", 1, MATHS, 0, 0},
    {"tanh", 1, MATHS, MODE(FULL), MODE(APPROX)},
    {"pow", 2, MATHS, 0, 0},
    {"atan2", 2, MATHS, 0, 0},
};

typedef struct {
    const Op *op;
    Function function;
    TtElement element;
    TtRounding mode;
    bool flush, propagate;
} Variant;

static bool is(const Variant *variant, const char *name) {
    return strcmp(variant->op->name, name) == 0;
}

static uint64_t narrowed_from_f64(TtElement element, uint64_t bits) {
    if (element == TT_F64)
        return bits;
    uint64_t single = convert(TT_F32, TT_F64, bits, TT_ROUND_NEAREST_EVEN);
    return convert(element, TT_F32, single, TT_ROUND_NEAREST_EVEN);
}

// The result may come from the f64 on either side of the true one.
static void want_within_1_ulp_of_f64(Lane *lane, TtElement element, mpfr_srcptr result) {
    lane->want = narrowed_from_f64(element, encode(TT_F64, result, TT_ROUND_NEGATIVE_INF));
    lane->alternative = narrowed_from_f64(element, encode(TT_F64, result, TT_ROUND_POSITIVE_INF));
    lane->has_alternative = true;
}

static void predict(const Variant *variant, Lane *lane) {
    TtElement element = variant->element;
    REAL(a);
    REAL(b);
    REAL(c);
    REAL(result);
    mpfr_ptr operands[] = {a, b, c};
    for (size_t i = 0; i < variant->op->operand_count; i++)
        decode(operands[i], element,
               variant->flush ? flushed(element, lane->operands[i]) : lane->operands[i]);

    if (variant->propagate && mpfr_unordered_p(a, b))
        mpfr_set_nan(result);
    else if (variant->mode == TT_ROUND_APPROX && is(variant, "divf") && mpfr_regular_p(b) &&
             (mpfr_cmp_si_2exp(b, 1, 126) > 0 || mpfr_cmp_si_2exp(b, -1, 126) < 0))
        mpfr_mul_d(result, a, mpfr_signbit(b) ? -0.0 : 0.0, MPFR_RNDN);
    else if (element == TT_F64 && is(variant, "rsqrt")) {
        decode(b, element,
               correctly_rounded(element, function_of("sqrt"), element, lane->operands,
                                 variant->mode));
        mpfr_set_ui(a, 1, MPFR_RNDN);
        evaluate(result, function_of("divf"), a, b, c, variant->mode);
    } else
        evaluate(result, variant->function, a, b, c, variant->mode);

    unsigned traits = variant->op->traits;
    if (traits & SLEEF && (element == TT_F64 || variant->op->operand_count == 2)) {
        want_within_1_ulp_of_f64(lane, element, result);
        return;
    }
    if (traits & THROUGH_F32 && format_of(element)->width == 16)
        decode(result, TT_F32, encode(TT_F32, result, variant->mode));
    lane->want = encode(element, result, variant->mode);
    if (variant->flush)
        lane->want = flushed(element, lane->want);
}

// Chooses the last operand so that the result lands where independent operands seldom put it.
static void aim(const Variant *variant, Lane *lane, uint64_t *seed) {
    TtElement element = variant->element;
    uint64_t *operands = lane->operands, *last = &operands[variant->op->operand_count - 1];
    uint64_t largest = convert(element, TT_F64, 0x7FEFFFFFFFFFFFFF, TT_ROUND_ZERO);
    uint64_t limits[] = {1, UINT64_C(1) << format_of(element)->fraction_bits, largest, largest};
    uint64_t limit = limits[sample_below(seed, TT_COUNT(limits))];
    REAL(a);
    REAL(target);
    decode(a, element, operands[0]);
    decode(target, element, limit);
    if (is(variant, "fma")) {
        decode(target, element, operands[1]);
        mpfr_mul(target, target, a, MPFR_RNDN);
    } else if (is(variant, "mulf")) {
        mpfr_div(target, target, a, MPFR_RNDN);
    } else if (is(variant, "divf")) {
        mpfr_div(target, a, target, MPFR_RNDN);
    } else if (is(variant, "pow")) {
        mpfr_log(target, target, MPFR_RNDN);
        mpfr_log(a, a, MPFR_RNDN);
        mpfr_div(target, target, a, MPFR_RNDN);
    } else if (is(variant, "exp") || is(variant, "sinh") || is(variant, "cosh")) {
        mpfr_mul_2ui(target, target, !is(variant, "exp"), MPFR_RNDN);
        mpfr_log(target, target, MPFR_RNDN);
    } else if (is(variant, "sin") || is(variant, "cos") || is(variant, "tan")) {
        mpfr_const_pi(target, MPFR_RNDN);
        mpfr_mul_d(target, target, 0.5 * (double)sample_below(seed, 1000), MPFR_RNDN);
    } else {
        return;
    }
    *last = sample_near(seed, element, encode(element, target, TT_ROUND_NEAREST_EVEN));
}

static void check_variant(const Variant *variant, bool writes_mode) {
    TtElement element = variant->element;
    size_t count = variant->op->operand_count;
    LaneCheck check = {
        .operand_count = count, .operands = {element, element, element}, .result = element};
    char rounding[32] = "";
    if (writes_mode)
        snprintf(rounding, sizeof rounding, " rounding<%s>", mode_name(variant->mode));
    SET_BODY(&check, "%%r = %s %.*s%s%s%s : tile<$x%s>", variant->op->name, 4 * (int)count - 2,
             "%a, %b, %c", rounding, variant->flush ? " flush_to_zero" : "",
             variant->propagate ? " propagate_nan" : "", format_of(element)->name);
    lanes_make(&check, variant->op->traits & SLEEF ? MATHS_SAMPLES : SAMPLES);
    uint64_t seed = 1;
    for (size_t i = 0; i < check.count; i++) {
        if (i % 4 == 1 && !lanes_are_exhaustive(&check))
            aim(variant, &check.lanes[i], &seed);
        predict(variant, &check.lanes[i]);
    }
    lanes_check(&check);
}

START_TEST(arithmetic) {
    const Op *op = &ops[_i / TT_COUNT(elements)];
    Variant variant = {op, function_of(op->name), .element = elements[_i % TT_COUNT(elements)]};
    bool is_f32 = variant.element == TT_F32;
    unsigned modes = op->modes | (is_f32 ? op->f32_modes : 0);
    for (variant.mode = 0; variant.mode <= TT_ROUND_FULL; variant.mode++) {
        if (!((modes ? modes : MODE(NEAREST_EVEN)) >> variant.mode & 1))
            continue;
        for (unsigned flags = 0; flags <= (FLUSHES | PROPAGATES); flags++) {
            variant.flush = flags & FLUSHES;
            variant.propagate = flags & PROPAGATES;
            if ((flags & ~op->traits) == 0 && (is_f32 || !variant.flush))
                check_variant(&variant, modes != 0);
        }
    }
}
END_TEST

START_TEST(integer_powers) {
    static const TtElement exponents[] = {TT_I1, TT_I8, TT_I16, TT_I32};
    TtElement element = elements[_i];
    for (size_t e = 0; e < TT_COUNT(exponents); e++) {
        LaneCheck check = {
            .operand_count = 2, .operands = {element, exponents[e]}, .result = element};
        SET_BODY(&check, "%%r = fpowi %%a, %%b : tile<$x%s>, tile<$x%s>", format_of(element)->name,
                 format_of(exponents[e])->name);
        lanes_make(&check, MATHS_SAMPLES);
        for (Lane *lane = check.lanes; lane < check.lanes + check.count; lane++) {
            REAL(base);
            REAL(exponent);
            REAL(result);
            decode(base, element, lane->operands[0]);
            mpfr_set_si(exponent, as_signed(exponents[e], lane->operands[1]), MPFR_RNDN);
            evaluate(result, function_of("pow"), base, exponent, NULL, TT_ROUND_NEAREST_EVEN);
            want_within_1_ulp_of_f64(lane, element, result);
        }
        lanes_check(&check);
    }
}
END_TEST

START_TEST(comparisons) {
    TtElement element = elements[_i / 2];
    bool ordered = _i % 2;
    for (size_t p = 0; p < PREDICATE_COUNT; p++) {
        LaneCheck check = {.operand_count = 2, .operands = {element, element}, .result = TT_I1};
        SET_BODY(&check, "%%r = cmpf %s %s %%a, %%b : tile<$x%s> -> tile<$xi1>", predicates[p].name,
                 ordered ? "ordered" : "unordered", format_of(element)->name);
        lanes_make(&check, MATHS_SAMPLES);
        for (Lane *lane = check.lanes; lane < check.lanes + check.count; lane++) {
            REAL(a);
            REAL(b);
            decode(a, element, lane->operands[0]);
            decode(b, element, lane->operands[1]);
            lane->want = mpfr_unordered_p(a, b) ? !ordered : holds(&predicates[p], mpfr_cmp(a, b));
        }
        lanes_check(&check);
    }
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("floats");
    TCase *tests = tcase_create("floats");
    tcase_add_loop_test(tests, arithmetic, 0, TT_COUNT(ops) * TT_COUNT(elements));
    tcase_add_loop_test(tests, integer_powers, 0, TT_COUNT(elements));
    tcase_add_loop_test(tests, comparisons, 0, 2 * TT_COUNT(elements));
    suite_add_tcase(suite, tests);
    return suite;
}
