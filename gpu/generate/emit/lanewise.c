// Ops in which a lane depends on that lane alone, and their integer arithmetic. It is done on
// unsigned types, so it wraps.
#include "gpu/generate/emit/emitter.h"

static const char *compare(TtEmitter *emitter, TtElement element, bool is_signed,
                           TtPredicate predicate, const char *a, const char *b) {
    static const char *const symbols[] = {"==", "!=", "<", "<=", ">", ">="};
    return tt_emit_format(emitter, "%s %s %s", is_signed ? tt_emit_signed(emitter, element, a) : a,
                          symbols[predicate], is_signed ? tt_emit_signed(emitter, element, b) : b);
}

const char *tt_emit_integer_extreme(TtEmitter *emitter, TtElement element, bool is_signed,
                                    bool highest, const char *a, const char *b) {
    return tt_emit_format(emitter, "(%s ? %s : %s)",
                          compare(emitter, element, is_signed, highest ? TT_GT : TT_LT, a, b), a,
                          b);
}

static const char *infix(TtOpKind kind) {
    switch (kind) {
    case TT_OP_ADDI: return "+";
    case TT_OP_SUBI: return "-";
    case TT_OP_MULI: return "*";
    case TT_OP_ANDI: return "&";
    case TT_OP_ORI: return "|";
    default: return "^";
    }
}

// The result may have bits set above the element's width.
static const char *integer(TtEmitter *emitter, const TtOp *op, const char *a, const char *b) {
    TtElement element = op->operands[0]->type->element;
    bool is_signed = op->attributes.is_signed;
    const char *suffix = is_signed ? "_signed" : "";
    const char *x = is_signed ? tt_emit_signed(emitter, element, a) : a;
    const char *y = is_signed ? tt_emit_signed(emitter, element, b) : b;
    TtRounding mode = op->attributes.rounding;
    switch (op->kind) {
    case TT_OP_EXTI:
    case TT_OP_TRUNCI: return x;
    case TT_OP_ABSI:
        return tt_emit_format(emitter, "tt_magnitude(%s)", tt_emit_signed(emitter, element, a));
    case TT_OP_NEGI: return tt_emit_format(emitter, "0u - %s", a);
    case TT_OP_SHLI: return tt_emit_format(emitter, "tt_shift_left(%s, %s)", a, b);
    case TT_OP_SHRI: return tt_emit_format(emitter, "tt_shift_right%s(%s, %s)", suffix, x, b);
    case TT_OP_REMI: return tt_emit_format(emitter, "tt_remainder%s(%s, %s)", suffix, x, y);
    case TT_OP_DIVI:
        return tt_emit_format(emitter, "tt_divide%s(%s, %s, %d)", suffix, x, y,
                              (mode == TT_ROUND_POSITIVE_INF) - (mode == TT_ROUND_NEGATIVE_INF));
    case TT_OP_MAXI:
    case TT_OP_MINI:
        return tt_emit_integer_extreme(emitter, element, is_signed, op->kind == TT_OP_MAXI, a, b);
    case TT_OP_MULHII:
        return element == TT_I64
                   ? tt_emit_format(emitter, "tt_multiply_high(%s, %s)", a, b)
                   : tt_emit_format(emitter, "(ulong)%s * %s >> %u", a, b, tt_emit_width(element));
    default: return tt_emit_format(emitter, "%s %s %s", a, infix(op->kind), b);
    }
}

static const char *lane_expression(TtEmitter *emitter, const TtOp *op, const char *const *x) {
    const TtType *first = op->operands[0]->type;
    switch (op->kind) {
    case TT_OP_SELECT: return tt_emit_format(emitter, "%s != 0 ? %s : %s", x[0], x[1], x[2]);
    case TT_OP_CMPI:
        return tt_emit_format(emitter, "%s ? 1u : 0u",
                              compare(emitter, first->element, op->attributes.is_signed,
                                      op->attributes.predicate, x[0], x[1]));
    case TT_OP_OFFSET:
        return tt_emit_format(emitter, "%s + (ulong)%s * %u", x[0],
                              tt_emit_signed(emitter, op->operands[1]->type->element, x[1]),
                              tt_format(first->pointee)->bytes);
    default: break;
    }
    TtElement result = op->results[0].type->element;
    if (tt_is_float(first->element) || tt_is_float(result))
        return tt_emit_float(emitter, op, x);
    return tt_emit_wrap(emitter, result, integer(emitter, op, x[0], x[1]));
}

static bool keeps_bits(TtOpKind kind) {
    return kind == TT_OP_BITCAST || kind == TT_OP_INT_TO_PTR || kind == TT_OP_PTR_TO_INT ||
           kind == TT_OP_PTR_TO_PTR;
}

void tt_emit_lanewise(TtEmitter *emitter, const TtOp *op) {
    const TtValue *result = &op->results[0];
    if (keeps_bits(op->kind)) {
        tt_emit_alias(emitter, result, op->operands[0]);
        return;
    }
    bool is_scalar = true;
    for (uint32_t i = 0; i < op->operand_count; i++)
        is_scalar &= tt_emit_place(emitter, op->operands[i])->home == TT_HOME_SCALAR;
    if (!is_scalar)
        tt_emit_open(emitter, result->type->count);
    const char *operands[3] = {"", "", ""};
    for (uint32_t i = 0; i < op->operand_count; i++)
        operands[i] = tt_emit_lane(emitter, op->operands[i]);
    (is_scalar ? tt_emit_scalar : tt_emit_define)(emitter, result,
                                                  lane_expression(emitter, op, operands));
}
