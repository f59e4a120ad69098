#include "ir/device/profile.h"

#include "tests/unit/suite.h"

static void assert_covers(TtErrorBound wide, TtErrorBound narrow) {
    ck_assert(wide.ulps >= narrow.ulps && wide.ulps_per_unit >= narrow.ulps_per_unit &&
              wide.relative >= narrow.relative);
}

START_TEST(the_default_grants_what_every_profile_does) {
    const TtProfile *any = &tt_profile_any, *one;
    for (size_t i = 0; (one = tt_profile_at(i)); i++) {
        ck_assert_ptr_eq(tt_profile_named(one->name), one);
        ck_assert_uint_eq(one->freedoms & ~any->freedoms, 0);
        if (one == tt_profile_of_language(TT_ENCELADUS, NULL)) // which takes no other language
            continue;
        for (TtFunction function = 0; function < TT_FUNCTION_COUNT; function++) {
            const TtMathsBound *own = tt_profile_function(one, function);
            const TtMathsBound *loosest = tt_profile_function(any, function);
            if (own) {
                assert_covers(loosest->f32, own->f32);
                assert_covers(loosest->f64, own->f64);
            }
        }
        for (TtOpKind kind = 0; kind < TT_OP_COUNT; kind++) {
            TtOp op = {.kind = kind, .attributes.atomic_mode = TT_ATOMIC_ADDF};
            ck_assert_uint_eq(
                tt_profile_flushed_formats(one, &op) & ~tt_profile_flushed_formats(any, &op), 0);
            for (TtRounding mode = TT_ROUND_APPROX; mode <= TT_ROUND_FULL; mode++) {
                assert_covers(tt_profile_bound(any, kind, TT_F32, mode),
                              tt_profile_bound(one, kind, TT_F32, mode));
                assert_covers(tt_profile_bound(any, kind, TT_F64, mode),
                              tt_profile_bound(one, kind, TT_F64, mode));
            }
        }
    }
}
END_TEST

START_TEST(nvidia_flushes_only_atomic_sums_of_f32) {
    for (TtOpKind kind = 0; kind < TT_OP_COUNT; kind++) {
        TtOp op = {.kind = kind, .attributes.atomic_mode = TT_ATOMIC_ADDF};
        ck_assert_uint_eq(tt_profile_flushed_formats(&tt_profile_cuda, &op),
                          tt_op_has(kind, TT_PROP_ATOMIC) ? 1U << TT_F32 : 0);
        ck_assert_uint_eq(tt_profile_flushed_formats(&tt_profile_cuda_c, &op), 0);
    }
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("profile");
    TCase *tests = tcase_create("profile");
    tcase_add_test(tests, the_default_grants_what_every_profile_does);
    tcase_add_test(tests, nvidia_flushes_only_atomic_sums_of_f32);
    suite_add_tcase(suite, tests);
    return suite;
}
