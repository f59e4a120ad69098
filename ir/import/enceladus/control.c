// Branches and loops.
#include "ir/import/enceladus/lower.h"

// Unless its step is positive, a loop counts down. Then the complement of its counter counts up.
static TtValue *lower_for(TtLowering *l, const TtLowerRule *rule, TtValue *const *x) {
    (void)rule;
    TtBuilder *b = &l->b;
    tt_enceladus_need_alike(l, 0, 3);
    TtElement element = x[2]->type->element;
    const TtOp *step = x[2]->op;
    bool is_signed = tt_enceladus_is_signed(l, 0);
    if (!tt_is_integer(element))
        return tt_lower_fail(l, "its bounds and its step must be integers");
    if (!is_signed ||
        (step && step->kind == TT_OP_CONSTANT &&
         tt_integer_signed(element, tt_element_get(element, step->attributes.value.data, 0)) > 0))
        return tt_lower_for(l, x, !is_signed, NULL);
    TtValue **operands = tt_lower_values(l, l->op->operands.count);
    if (!operands)
        return NULL;
    TtValue *flip = tt_make_resize(b, tt_make_test(b, TT_LE, true, x[2], 0), element, true);
    for (uint32_t i = 0; i < l->op->operands.count; i++)
        operands[i] = i < 2 ? tt_make_binary(b, TT_OP_XORI, x[i], flip) : x[i];
    operands[2] = tt_make_unary(b, TT_OP_ABSI, x[2]);
    return tt_lower_for(l, operands, false, flip);
}

const TtLowerRule tt_enceladus_control_rules[] = {
    {"if", tt_lower_if, 1, 1, 0, 0},
    {"for", lower_for, 3, TT_ANY_COUNT, 0, 0},
    {0},
};
