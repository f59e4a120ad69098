// Integer ops, against GMP's integers, which have no width to overflow.
#include <gmp.h>

#include "tests/arithmetic/lanes.h"

enum { SAMPLES = 1 << 13 };

static const TtElement elements[] = {TT_I1, TT_I8, TT_I16, TT_I32, TT_I64};

typedef void (*Operation)(mpz_ptr result, mpz_srcptr a, mpz_srcptr b);

static void negate(mpz_ptr result, mpz_srcptr a, mpz_srcptr b) {
    (void)b;
    mpz_neg(result, a);
}

static void magnitude(mpz_ptr result, mpz_srcptr a, mpz_srcptr b) {
    (void)b;
    mpz_abs(result, a);
}

static void lower(mpz_ptr result, mpz_srcptr a, mpz_srcptr b) {
    mpz_set(result, mpz_cmp(a, b) < 0 ? a : b);
}

static void higher(mpz_ptr result, mpz_srcptr a, mpz_srcptr b) {
    mpz_set(result, mpz_cmp(a, b) > 0 ? a : b);
}

static mp_bitcnt_t amount(mpz_srcptr b) {
    return mpz_cmp_ui(b, 64) < 0 ? mpz_get_ui(b) : 64;
}

static void shift_left(mpz_ptr result, mpz_srcptr a, mpz_srcptr b) {
    mpz_mul_2exp(result, a, amount(b));
}

static void shift_right(mpz_ptr result, mpz_srcptr a, mpz_srcptr b) {
    mpz_fdiv_q_2exp(result, a, amount(b));
}

enum {
    SIGNED = 1 << 0,        // how the operands are read
    FITS_SIGNED = 1 << 1,   // a lane is bad unless the op on signed operands fits
    FITS_UNSIGNED = 1 << 2, // likewise
    SHIFTS = 1 << 3,
    DIVIDES = 1 << 4,
    HIGH_HALF = 1 << 5,
};

typedef struct {
    const char *text;
    Operation operation;
    unsigned traits;
} Op;

// clang-format off
#define WITH_PROMISES(text, operation, traits) \
    {text, operation, traits}, \
    {text " overflow<no_signed_wrap>", operation, (traits) | FITS_SIGNED}, \
    {text " overflow<no_unsigned_wrap>", operation, (traits) | FITS_UNSIGNED}, \
    {text " overflow<no_wrap>", operation, (traits) | FITS_SIGNED | FITS_UNSIGNED}
// clang-format on

static const Op ops[] = {
    {"absi %a", magnitude, SIGNED},
    {"negi %a", negate, 0},
    {"negi %a overflow<no_signed_wrap>", negate, FITS_SIGNED},
    WITH_PROMISES("addi %a, %b", mpz_add, 0),
    WITH_PROMISES("subi %a, %b", mpz_sub, 0),
    WITH_PROMISES("muli %a, %b", mpz_mul, 0),
    WITH_PROMISES("shli %a, %b", shift_left, SHIFTS),
    {"shri %a, %b signed", shift_right, SHIFTS | SIGNED},
    {"shri %a, %b unsigned", shift_right, SHIFTS},
    {"mulhii %a, %b", mpz_mul, HIGH_HALF},
    {"andi %a, %b", mpz_and, 0},
    {"ori %a, %b", mpz_ior, 0},
    {"xori %a, %b", mpz_xor, 0},
    {"mini %a, %b signed", lower, SIGNED},
    {"mini %a, %b unsigned", lower, 0},
    {"maxi %a, %b signed", higher, SIGNED},
    {"maxi %a, %b unsigned", higher, 0},
    {"divi %a, %b signed", mpz_tdiv_q, DIVIDES | SIGNED | FITS_SIGNED},
    {"divi %a, %b signed rounding<negative_inf>", mpz_fdiv_q, DIVIDES | SIGNED | FITS_SIGNED},
    {"divi %a, %b signed rounding<positive_inf>", mpz_cdiv_q, DIVIDES | SIGNED | FITS_SIGNED},
    {"divi %a, %b unsigned", mpz_tdiv_q, DIVIDES},
    {"divi %a, %b unsigned rounding<positive_inf>", mpz_cdiv_q, DIVIDES},
    {"remi %a, %b signed", mpz_tdiv_r, DIVIDES | SIGNED},
    {"remi %a, %b unsigned", mpz_tdiv_r, DIVIDES},
};

// Room for the operands and the result, made once for each test.
static mpz_t a, b, result;

static void make_room(void) {
    mpz_inits(a, b, result, NULL);
}

static void free_room(void) {
    mpz_clears(a, b, result, NULL);
}

static void read_integer(mpz_ptr value, TtElement element, uint64_t bits, bool is_signed) {
    if (is_signed)
        mpz_set_si(value, as_signed(element, bits));
    else
        mpz_set_ui(value, bits);
}

static uint64_t wrapped(TtElement element, mpz_srcptr value) {
    uint64_t low = mpz_get_ui(value);
    return (mpz_sgn(value) < 0 ? -low : low) & all_bits(element);
}

static bool fits(TtElement element, mpz_srcptr value, bool is_signed) {
    uint64_t bits = wrapped(element, value);
    return (is_signed ? mpz_cmp_si(value, as_signed(element, bits)) : mpz_cmp_ui(value, bits)) == 0;
}

static mpz_srcptr apply(const Op *op, TtElement element, const Lane *lane, bool is_signed) {
    read_integer(a, element, lane->operands[0], is_signed);
    read_integer(b, element, lane->operands[1], is_signed && !(op->traits & SHIFTS));
    op->operation(result, a, b);
    if (op->traits & HIGH_HALF)
        mpz_fdiv_q_2exp(result, result, (mp_bitcnt_t)format_of(element)->width);
    return result;
}

static void predict(const Op *op, TtElement element, Lane *lane) {
    unsigned traits = op->traits;
    lane->want = wrapped(element, apply(op, element, lane, traits & SIGNED));
    lane->is_bad =
        (traits & SHIFTS && lane->operands[1] >= (uint64_t)format_of(element)->width) ||
        (traits & FITS_SIGNED && !fits(element, apply(op, element, lane, true), true)) ||
        (traits & FITS_UNSIGNED && !fits(element, apply(op, element, lane, false), false));
}

START_TEST(arithmetic) {
    const Op *op = &ops[_i];
    bool is_unary = op->operation == negate || op->operation == magnitude;
    for (size_t e = 0; e < TT_COUNT(elements); e++) {
        TtElement element = elements[e];
        LaneCheck check = {
            .operand_count = is_unary ? 1 : 2, .operands = {element, element}, .result = element};
        SET_BODY(&check, "%%r = %s : tile<$x%s>", op->text, format_of(element)->name);
        lanes_make(&check, SAMPLES);
        for (size_t i = 0; i < check.count; i++) {
            uint64_t *second = &check.lanes[i].operands[1];
            if (op->traits & SHIFTS && !lanes_are_exhaustive(&check) && i % 8 != 0)
                *second = i / 8 % ((uint64_t)format_of(element)->width + 2);
            // Storing a quotient by zero stops the launch. The corpus has those.
            if (op->traits & DIVIDES && *second == 0)
                *second = all_bits(element);
            predict(op, element, &check.lanes[i]);
        }
        lanes_check(&check);
    }
}
END_TEST

START_TEST(comparisons) {
    TtElement element = elements[_i / 2];
    bool is_signed = _i % 2;
    for (size_t p = 0; p < PREDICATE_COUNT; p++) {
        LaneCheck check = {.operand_count = 2, .operands = {element, element}, .result = TT_I1};
        SET_BODY(&check, "%%r = cmpi %s %%a, %%b, %s : tile<$x%s> -> tile<$xi1>",
                 predicates[p].name, is_signed ? "signed" : "unsigned", format_of(element)->name);
        lanes_make(&check, SAMPLES);
        for (Lane *lane = check.lanes; lane < check.lanes + check.count; lane++) {
            read_integer(a, element, lane->operands[0], is_signed);
            read_integer(b, element, lane->operands[1], is_signed);
            lane->want = holds(&predicates[p], mpz_cmp(a, b));
        }
        lanes_check(&check);
    }
}
END_TEST

// i4 cannot be loaded or stored, so it travels in the low half of an i8.
static LaneCheck resizing(TtElement from, TtElement to, const char *op, const char *clause) {
    LaneCheck check = {.operand_count = 1,
                       .operands = {from == TT_I4 ? TT_I8 : from},
                       .result = to == TT_I4 ? TT_I8 : to};
    SET_BODY(&check, "%s%%%s = %s %%%s %s : tile<$x%s> -> tile<$x%s>%s",
             from == TT_I4 ? "%x = trunci %a : tile<$xi8> -> tile<$xi4>\n" : "",
             to == TT_I4 ? "y" : "r", op, from == TT_I4 ? "x" : "a", clause, format_of(from)->name,
             format_of(to)->name,
             to == TT_I4 ? "\n%r = exti %y unsigned : tile<$xi4> -> tile<$xi8>" : "");
    lanes_make(&check, SAMPLES);
    return check;
}

static bool survives(TtElement from, TtElement to, uint64_t bits, bool is_signed) {
    read_integer(a, from, bits & all_bits(from), is_signed);
    return fits(to, a, is_signed);
}

START_TEST(widths) {
    static const char *const promises[] = {"", "overflow<no_signed_wrap>",
                                           "overflow<no_unsigned_wrap>", "overflow<no_wrap>"};
    TtElement from = (TtElement)_i;
    for (TtElement to = TT_I1; to <= TT_I64; to++) {
        for (int is_signed = 0; to > from && is_signed < 2; is_signed++) {
            LaneCheck check = resizing(from, to, "exti", is_signed ? "signed" : "unsigned");
            for (Lane *lane = check.lanes; lane < check.lanes + check.count; lane++) {
                read_integer(a, from, lane->operands[0] & all_bits(from), is_signed);
                lane->want = wrapped(to, a);
            }
            lanes_check(&check);
        }
        for (size_t p = 0; to < from && p < TT_COUNT(promises); p++) {
            LaneCheck check = resizing(from, to, "trunci", promises[p]);
            for (Lane *lane = check.lanes; lane < check.lanes + check.count; lane++) {
                lane->want = lane->operands[0] & all_bits(to);
                lane->is_bad = (p & 1 && !survives(from, to, lane->operands[0], true)) ||
                               (p & 2 && !survives(from, to, lane->operands[0], false));
            }
            lanes_check(&check);
        }
    }
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("integers");
    TCase *tests = tcase_create("integers");
    tcase_add_checked_fixture(tests, make_room, free_room);
    tcase_add_loop_test(tests, arithmetic, 0, TT_COUNT(ops));
    tcase_add_loop_test(tests, comparisons, 0, 2 * TT_COUNT(elements));
    tcase_add_loop_test(tests, widths, TT_I1, TT_I64 + 1);
    suite_add_tcase(suite, tests);
    return suite;
}
