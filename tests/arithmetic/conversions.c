// ftof, ftoi and itof between every pair of types, against MPFR.
#include "tests/arithmetic/lanes.h"
#include "tests/arithmetic/samples.h"

enum { SAMPLES = 1 << 14 };

static const TtElement integers[] = {TT_I1, TT_I8, TT_I16, TT_I32, TT_I64};

// Every tie of a narrow format, and its neighbours in the wide one, where double rounding shows.
static void aim_at_ties(LaneCheck *check) {
    TtElement from = check->operands[0], to = check->result;
    uint64_t seed = 1, unit = UINT64_C(1) << format_of(to)->padding_bits;
    for (size_t i = 0; i < check->count / 2; i++) {
        uint64_t below = format_of(to)->width <= 8 ? i & all_bits(to) : sample(&seed, to);
        REAL(tie);
        REAL(above);
        decode(tie, to, below);
        decode(above, to, (below + unit) & all_bits(to));
        mpfr_add(tie, tie, above, MPFR_RNDN);
        mpfr_div_2ui(tie, tie, 1, MPFR_RNDN);
        check->lanes[2 * i].operands[0] =
            sample_near(&seed, from, encode(from, tie, TT_ROUND_ZERO));
    }
}

static bool is_valid(const LaneCheck *check) {
    Kernel kernel = {.blocks = 1,
                     .operand_count = 1,
                     .arrays = {{.element = check->operands[0], .count = 2},
                                {.element = check->result, .count = 2}}};
    SET_BODY(&kernel, "%s", check->body);
    return kernel_is_valid(&kernel);
}

START_TEST(float_to_float) {
    static const TtRounding modes[] = {TT_ROUND_NEAREST_EVEN, TT_ROUND_ZERO, TT_ROUND_NEGATIVE_INF,
                                       TT_ROUND_POSITIVE_INF, TT_ROUND_NEAREST_AWAY};
    TtElement from = (TtElement)_i;
    for (TtElement to = TT_F16; to <= TT_F4E2M1FN; to++) {
        int checked = 0;
        for (size_t m = 0; m < TT_COUNT(modes); m++) {
            LaneCheck check = {.operand_count = 1, .operands = {from}, .result = to};
            SET_BODY(&check, "%%r = ftof %%a rounding<%s> : tile<$x%s> -> tile<$x%s>",
                     mode_name(modes[m]), format_of(from)->name, format_of(to)->name);
            if (!is_valid(&check))
                continue;
            lanes_make(&check, SAMPLES);
            if (!lanes_are_exhaustive(&check))
                aim_at_ties(&check);
            for (Lane *lane = check.lanes; lane < check.lanes + check.count; lane++)
                lane->want = convert(to, from, lane->operands[0], modes[m]);
            lanes_check(&check);
            checked++;
        }
        ck_assert_int_ge(checked, to == from ? 0 : format_of(to)->width > 8 ? 2 : 1);
    }
}
END_TEST

static void predict_truncation(const LaneCheck *check, bool is_signed, Lane *lane) {
    uint64_t mask = all_bits(check->result), highest = mask >> is_signed;
    int64_t lowest = is_signed ? -(int64_t)highest - 1 : 0;
    REAL(value);
    decode(value, check->operands[0], lane->operands[0]);
    mpfr_trunc(value, value);
    lane->is_bad = true;
    if (mpfr_nan_p(value))
        lane->want = 0;
    else if (mpfr_cmp_ui(value, highest) > 0)
        lane->want = highest;
    else if (mpfr_cmp_si(value, lowest) < 0)
        lane->want = (uint64_t)lowest & mask;
    else {
        lane->is_bad = false;
        lane->want = is_signed ? (uint64_t)mpfr_get_si(value, MPFR_RNDZ) & mask
                               : mpfr_get_ui(value, MPFR_RNDZ);
    }
}

START_TEST(float_to_integer) {
    TtElement from = (TtElement)_i;
    for (size_t variant = 0; variant < 4 * TT_COUNT(integers); variant++) {
        bool is_signed = variant & 1, saturating = variant & 2;
        TtElement to = integers[variant / 4];
        LaneCheck check = {.operand_count = 1, .operands = {from}, .result = to};
        SET_BODY(&check, "%%r = ftoi %%a %s%s : tile<$x%s> -> tile<$x%s>",
                 is_signed ? "signed" : "unsigned", saturating ? " saturating" : "",
                 format_of(from)->name, format_of(to)->name);
        lanes_make(&check, SAMPLES / 2);
        for (Lane *lane = check.lanes; lane < check.lanes + check.count; lane++) {
            predict_truncation(&check, is_signed, lane);
            lane->is_bad &= !saturating;
        }
        lanes_check(&check);
    }
}
END_TEST

START_TEST(integer_to_float) {
    TtElement from = integers[_i / 2];
    bool is_signed = _i % 2;
    for (TtElement to = TT_F16; to <= TT_F4E2M1FN; to++) {
        if (to == TT_F8E8M0FNU) // Tile IR has no such conversion
            continue;
        LaneCheck check = {.operand_count = 1, .operands = {from}, .result = to};
        SET_BODY(&check, "%%r = itof %%a %s : tile<$x%s> -> tile<$x%s>",
                 is_signed ? "signed" : "unsigned", format_of(from)->name, format_of(to)->name);
        lanes_make(&check, SAMPLES);
        for (Lane *lane = check.lanes; lane < check.lanes + check.count; lane++) {
            REAL(value);
            if (is_signed)
                mpfr_set_si(value, as_signed(from, lane->operands[0]), MPFR_RNDN);
            else
                mpfr_set_ui(value, lane->operands[0], MPFR_RNDN);
            lane->want = encode(to, value, TT_ROUND_NEAREST_EVEN);
        }
        lanes_check(&check);
    }
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("conversions");
    TCase *tests = tcase_create("conversions");
    tcase_add_loop_test(tests, float_to_float, TT_F16, TT_F4E2M1FN + 1);
    tcase_add_loop_test(tests, float_to_integer, TT_F16, TT_F4E2M1FN + 1);
    tcase_add_loop_test(tests, integer_to_float, 0, 2 * TT_COUNT(integers));
    suite_add_tcase(suite, tests);
    return suite;
}
