// What a kernel asserts, assumes and prints.
#include "ir/import/triton/lower.h"

static TtValue *lower_assume(TtLowering *l, const TtLowerRule *rule, TtValue *const *x) {
    (void)rule;
    tt_lower_assume(l, tt_make_resize(&l->b, x[0], TT_I32, false),
                    (TtAssumption){.kind = TT_BOUNDED, .has_lower = true, .lower = 1});
    return NULL;
}

static TtValue *lower_assert(TtLowering *l, const TtLowerRule *rule, TtValue *const *x) {
    TtString message = tt_lower_string(l, NULL);
    tt_build_op(&l->b, rule->kind, TT_NO_TYPES, TT_VALUES(x[0]))->attributes.string = message;
    return NULL;
}

static bool prints_signed(TtLowering *l, uint32_t operand) {
    const TtTerm *list = tt_mlir_lookup(&l->op->attributes, "isSigned");
    const TtTerm *item = list && list->kind == TT_TERM_LIST ? list->items : NULL;
    for (uint32_t i = 0; item && i < operand; i++)
        item = item->next;
    return !item || item->kind != TT_TERM_LITERAL || !tt_lexeme_is(&item->literal.token, "0");
}

static TtValue *add_element(TtLowering *l, TtText *format, uint32_t operand, TtValue *element) {
    TtElement type = element->type->element;
    if (type == TT_PTR)
        tt_text_puts(format, "0x%llx");
    else if (tt_lower_flag(l, "hex", false))
        tt_text_printf(format, "0x%%0%d%sx", tt_format(type)->bits / 4,
                       tt_format(type)->bits > 32 ? "ll" : "");
    else if (tt_is_float(type))
        return tt_text_puts(format, "%f"), element;
    else
        tt_text_printf(format, "%%%s%c", type == TT_I64 ? "ll" : "",
                       prints_signed(l, operand) ? 'i' : 'u');
    return tt_make_bits(&l->b, element);
}

// As on a GPU, each element gets a line: `pid (0, 0, 0) idx ( 3) x: 1.000000`.
static void print_operand(TtLowering *l, const TtOp *ids, uint32_t operand, TtValue *x) {
    TtBuilder *b = &l->b;
    const TtType *type = x->type;
    TtValue *values[TT_MAX_RANK + 4], *flat = tt_make_flat(b, x);
    uint32_t count = 0;
    for (; count < 3; count++)
        values[count] = tt_build_result(b, ids, count);
    TtCountedLoop loop = tt_lower_begin_loop(l, (int64_t)type->count, 1, TT_NO_VALUES);
    TtText format = {0};
    tt_text_puts(&format, "pid (%u, %u, %u) idx (");
    for (int axis = 0; axis < type->rank; axis++) {
        int digits = 0;
        for (int64_t covered = 1; covered < type->shape[axis]; covered *= 10)
            digits++;
        values[count++] = tt_lower_lane_index(l, loop.counter, type, axis);
        tt_text_printf(&format, "%s%%%du", axis ? ", " : "", digits ? digits : 1);
    }
    tt_text_putc(&format, ')');
    tt_lower_put_literally(&format, tt_lower_string(l, NULL));
    if (l->op->operands.count > 1)
        tt_text_printf(&format, "(operand %u) ", operand);
    values[count++] = add_element(l, &format, operand, tt_make_element(b, flat, loop.counter));
    tt_lower_print(l, &format, (TtOperands){values, count});
    tt_lower_end_loop(l, &loop, TT_NO_VALUES);
}

static TtValue *lower_print(TtLowering *l, const TtLowerRule *rule, TtValue *const *x) {
    (void)rule;
    if (tt_lower_marker(l, tt_lower_string(l, NULL), x))
        return NULL;
    const TtType *i32 = tt_build_tile_type(&l->b, TT_I32, 0, NULL);
    TtOp *ids = tt_build_op(&l->b, TT_OP_GET_TILE_BLOCK_ID, TT_TYPES(i32, i32, i32), TT_NO_VALUES);
    for (uint32_t i = 0; !l->b.failed && i < l->op->operands.count; i++)
        print_operand(l, ids, i, x[i]);
    if (l->op->operands.count == 0) {
        TtText format = {0};
        tt_text_puts(&format, "pid (%u, %u, %u)");
        tt_lower_put_literally(&format, tt_lower_string(l, NULL));
        tt_lower_print(l, &format, tt_lower_array(l, ids->results, 3));
    }
    return NULL;
}

const TtLowerRule tt_claim_rules[] = {
    {"tt.assert", lower_assert, 1, 1, TT_OP_ASSERT, 0},
    {"llvm.intr.assume", lower_assume, 1, 1, 0, 0},
    {"tt.print", lower_print, 0, 256, 0, 0},
    {0},
};
