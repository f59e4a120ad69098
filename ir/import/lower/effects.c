// Accesses, assumptions and prints.
#include "ir/core/marker.h"
#include "ir/import/lower/lower.h"

void tt_lower_barrier(TtLowering *l) {
    tt_build_op(&l->b, TT_OP_BARRIER, TT_NO_TYPES, TT_NO_VALUES);
}

TtOp *tt_lower_access(TtLowering *l, TtOpKind kind, TtAccessOperands operands) {
    const TtValue *mask = operands.mask;
    const TtOp *constant = mask && mask->op && mask->op->kind == TT_OP_CONSTANT ? mask->op : NULL;
    if (constant && !l->b.failed && constant->attributes.value.count == 1 &&
        mask->type == tt_build_type_like(&l->b, TT_I1, operands.pointers->type) &&
        tt_element_get(TT_I1, constant->attributes.value.data, 0))
        operands.mask = operands.padding = NULL;
    return tt_build_access(&l->b, kind, &operands);
}

void tt_lower_set_order(TtOp *op, TtMemoryOrder order, TtScope scope) {
    op->attributes.memory_order = order;
    op->attributes.scope = scope;
    op->attributes.has_scope = true;
}

TtValue *tt_lower_assume(TtLowering *l, TtValue *x, TtAssumption assumption) {
    TtAssumption *copy = tt_build_alloc(&l->b, 1, sizeof *copy);
    if (copy)
        *copy = assumption;
    TtValue *result = tt_make_unary(&l->b, TT_OP_ASSUME, x);
    result->op->attributes.assumption = copy;
    return result;
}

void tt_lower_divisibility(TtLowering *l, const TtMlirDefinition *name, const char *attribute,
                           TtValue *parameter) {
    const TtTerm *term = tt_mlir_lookup(&name->attributes, attribute);
    int64_t divisor = 0;
    if (!term || l->b.failed || tt_is_float(parameter->type->element))
        return;
    if (!tt_mlir_term_integer(l->reader, term, attribute, &divisor))
        l->reported = l->b.failed = true;
    tt_lower_assume(l, parameter, (TtAssumption){.kind = TT_DIV_BY, .divisor = (uint64_t)divisor});
}

void tt_lower_put_literally(TtText *format, TtString text) {
    for (size_t i = 0; i < text.length; i++) {
        if (text.data[i] == '%')
            tt_text_putc(format, '%');
        tt_text_putc(format, text.data[i]);
    }
}

void tt_lower_print(TtLowering *l, TtText *format, TtOperands values) {
    TtBuilder *b = &l->b;
    tt_text_putc(format, '\n');
    char *copy =
        format->failed ? NULL : tt_arena_string(&b->module->arena, format->data, format->length);
    b->failed |= !copy;
    TtOp *op = tt_build_op(b, TT_OP_PRINT_TKO, TT_TYPES(tt_build_token_type(b)), values);
    op->attributes.string = (TtString){copy, format->length};
    tt_text_free(format);
}

bool tt_lower_marker(TtLowering *l, TtString prefix, TtValue *const *x) {
    if (!tt_format_marker(prefix))
        return false;
    TtOperands values = {x, l->op->operands.count};
    tt_build_op(&l->b, TT_OP_PRINT_TKO, TT_TYPES(tt_build_token_type(&l->b)), values)
        ->attributes.string = prefix;
    return true;
}

TtValue *tt_lower_lane_index(TtLowering *l, TtValue *lane, const TtType *type, int axis) {
    uint64_t stride = 1;
    for (int inner = axis + 1; inner < type->rank; inner++)
        stride *= (uint64_t)type->shape[inner];
    TtValue *index = tt_make_with_bits(&l->b, TT_OP_DIVI, lane, stride);
    return tt_make_with_bits(&l->b, TT_OP_REMI, index, (uint64_t)type->shape[axis]);
}
