// Ops that move lanes, and ranges.
#include "ir/import/lower/lower.h"

TtValue *tt_lower_range(TtLowering *l, const TtType *type) {
    int64_t start = tt_lower_integer(l, "start", INT32_MIN, INT32_MAX);
    if (tt_lower_integer(l, "end", INT32_MIN, INT64_C(1) + INT32_MAX) - start !=
        (int64_t)type->count)
        return tt_lower_fail(l, "its type must have `end` - `start` elements");
    TtValue *iota = tt_build_value(&l->b, TT_OP_IOTA, type, TT_NO_VALUES);
    return start ? tt_make_with_bits(&l->b, TT_OP_ADDI, iota, (uint64_t)start) : iota;
}

static TtValue *checked(TtLowering *l, TtValue *result) {
    if (result->type != tt_lower_result_type(l, 0))
        return tt_lower_fail(l, "its operands do not give a result of this type");
    return result;
}

TtValue *tt_lower_broadcast(TtLowering *l, const TtLowerRule *rule, TtValue *const *x) {
    (void)rule;
    return checked(l, tt_make_broadcast(&l->b, x[0], tt_lower_result_type(l, 0)));
}

// Where a language leaves the order of the elements open, they keep the order that they had.
TtValue *tt_lower_reshape(TtLowering *l, const TtLowerRule *rule, TtValue *const *x) {
    (void)rule;
    const TtType *type = tt_lower_result_type(l, 0);
    return checked(l, tt_make_reshape(&l->b, x[0], type->rank, type->shape));
}

TtValue *tt_lower_join(TtLowering *l, const TtLowerRule *rule, TtValue *const *x) {
    (void)rule;
    return checked(l, tt_make_join(&l->b, x[0], x[1]));
}

TtValue *tt_lower_split(TtLowering *l, const TtLowerRule *rule, TtValue *const *x) {
    (void)rule;
    const TtType *type = x[0]->type;
    if (type->rank == 0 || type->shape[type->rank - 1] != 2)
        return tt_lower_fail(l, "the last axis of its operand must have two elements");
    TtValue *first = checked(l, tt_make_part(&l->b, x[0], 0));
    return tt_lower_results(l, TT_VALUES(first, tt_make_part(&l->b, x[0], 1)));
}

TtValue *tt_lower_permute(TtLowering *l, TtValue *x, const char *attribute) {
    TtIntegers order = tt_lower_integers(l, attribute);
    if (x->type->rank < 2)
        return checked(l, x);
    TtValue *result = TT_BUILD(&l->b, TT_OP_PERMUTE, tt_lower_result_type(l, 0), x);
    result->op->attributes.permutation = order;
    return result;
}
