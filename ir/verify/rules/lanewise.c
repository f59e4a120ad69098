// Ops that work lane by lane: arithmetic, comparisons and conversions.
#include "ir/verify/checker.h"

#define MODE(name) (UINT32_C(1) << TT_ROUND_##name)
#define DIRECTED (MODE(ZERO) | MODE(NEGATIVE_INF) | MODE(POSITIVE_INF))
#define IEEE (MODE(NEAREST_EVEN) | DIRECTED)

// The operands from `first` on all have this type.
static bool check_alike(TtChecker *c, uint32_t first, const TtType *type) {
    const TtOpInfo *info = tt_op_info(c->op->kind);
    for (uint32_t i = first; i < c->op->operand_count; i++)
        if (!tt_need_type(c, info->operands[i].name, tt_operand_type(c, i), type))
            return false;
    return true;
}

static uint32_t float_roundings(TtOpKind kind) {
    switch (kind) {
    case TT_OP_EXP:
    case TT_OP_TANH: return MODE(APPROX) | MODE(FULL);
    case TT_OP_SQRT: return IEEE | MODE(APPROX);
    case TT_OP_DIVF: return IEEE | MODE(APPROX) | MODE(FULL);
    default: return IEEE;
    }
}

static bool check_float_modifiers(TtChecker *c) {
    const TtOp *op = c->op;
    TtElement element = tt_result_type(c)->element;
    bool rounds = tt_op_has_attribute(op->kind, TT_ATTR_ROUNDING);
    if (rounds && !tt_need_word(c, TT_ATTR_ROUNDING, float_roundings(op->kind)))
        return false;
    const char *modifier = NULL;
    if (op->attributes.flush_to_zero)
        modifier = "flush_to_zero";
    else if (rounds && op->attributes.rounding == TT_ROUND_APPROX)
        modifier = "rounding<approx>";
    else if (op->kind == TT_OP_DIVF && op->attributes.rounding == TT_ROUND_FULL)
        modifier = "rounding<full>";
    if (!modifier || element == TT_F32)
        return true;
    tt_reject(c, "%s is only for f32, but the elements are %s", modifier, tt_format(element)->name);
    return tt_suggest(c, "leave it out, or convert to f32 with `ftof`");
}

static bool check_integer_modifiers(TtChecker *c) {
    const TtAttributes *attributes = &c->op->attributes;
    if (c->op->kind == TT_OP_NEGI && attributes->overflow == TT_NO_UNSIGNED_WRAP)
        return tt_reject(c, "it cannot promise no_unsigned_wrap");
    if (c->op->kind != TT_OP_DIVI)
        return true;
    if (attributes->rounding == TT_ROUND_NEGATIVE_INF && !attributes->is_signed) {
        tt_reject(c, "unsigned division cannot have rounding<negative_inf>");
        return tt_suggest(c, "rounding<zero> gives the same result");
    }
    return tt_need_word(c, TT_ATTR_DIVISION_ROUNDING, DIRECTED);
}

bool tt_check_arithmetic(TtChecker *c) {
    const TtOpInfo *info = tt_op_info(c->op->kind);
    const TtType *type = tt_operand_type(c, 0);
    bool floats = info->op_class == TT_CLASS_FLOAT;
    return tt_need_tile(c, info->operands[0].name, type, floats ? TT_BASIC_FLOATS : TT_INTEGERS) &&
           check_alike(c, 1, type) && tt_need_type(c, "the result", tt_result_type(c), type) &&
           (floats ? check_float_modifiers(c) : check_integer_modifiers(c));
}

// An op whose result is like its first operand, and whose second operand holds integers.
static bool check_with_integers(TtChecker *c, TtElements first, TtElements second) {
    const TtOperandInfo *operands = tt_op_info(c->op->kind)->operands;
    const TtType *type = tt_operand_type(c, 0);
    return tt_need_tile(c, operands[0].name, type, first) &&
           tt_need_lanes(c, operands[1].name, tt_operand_type(c, 1), second, type) &&
           tt_need_type(c, "the result", tt_result_type(c), type);
}

bool tt_check_lanewise(TtChecker *c) {
    const TtType *first = tt_operand_type(c, 0);
    const TtType *result = tt_result_type(c);
    switch (c->op->kind) {
    case TT_OP_OFFSET: return check_with_integers(c, TT_ONLY(TT_PTR), TT_INTEGERS);
    case TT_OP_FPOWI:
        return check_with_integers(c, TT_BASIC_FLOATS, TT_INTEGERS & ~TT_ONLY(TT_I64));
    case TT_OP_SELECT:
        return tt_need_tile(c, "the result", result, TT_ANY_ELEMENT & ~TT_ONLY(TT_F4E2M1FN)) &&
               tt_need_lanes(c, "the condition", first, TT_ONLY(TT_I1), result) &&
               check_alike(c, 1, result);
    default:
        return tt_need_tile(c, "lhs", first,
                            c->op->kind == TT_OP_CMPF ? TT_BASIC_FLOATS : TT_INTEGERS) &&
               check_alike(c, 1, first) &&
               tt_need_lanes(c, "the result", result, TT_ONLY(TT_I1), first);
    }
}

// Whether every value of one format is also a value of the other, so that no mode has an effect.
static bool is_widening(TtElement from, TtElement to) {
    const TtFormat *narrow = tt_format(from);
    const TtFormat *wide = tt_format(to);
    if (from == TT_F8E8M0FNU)
        return to == TT_F64;
    return wide->exponent_bits >= narrow->exponent_bits + (from == TT_F8E5M3FNU) &&
           wide->fraction_bits >= narrow->fraction_bits;
}

static uint32_t ftof_roundings(TtElement from, TtElement to) {
    if (to == TT_F8E8M0FNU)
        return MODE(ZERO) | MODE(POSITIVE_INF);
    if (tt_format(to)->bits <= 8)
        return MODE(NEAREST_EVEN);
    if (is_widening(from, to))
        return IEEE | MODE(NEAREST_AWAY);
    if (from == TT_F64 && to == TT_F32)
        return IEEE;
    if (from == TT_F32 && to == TT_TF32)
        return MODE(NEAREST_EVEN) | MODE(ZERO) | MODE(NEAREST_AWAY);
    return MODE(NEAREST_EVEN) | MODE(ZERO);
}

static bool check_ends(TtChecker *c, TtElements from, TtElements to) {
    const TtType *source = tt_operand_type(c, 0);
    return tt_need_tile(c, "the source", source, from) &&
           tt_need_lanes(c, "the result", tt_result_type(c), to, source);
}

static bool check_width(TtChecker *c, bool holds, const char *rule) {
    const TtFormat *from = tt_format(tt_operand_type(c, 0)->element);
    const TtFormat *to = tt_format(tt_result_type(c)->element);
    return holds ||
           tt_reject(c, "the result must be %s the source, but %s has %d bits and %s has %d", rule,
                     to->name, to->bits, from->name, from->bits);
}

bool tt_check_convert(TtChecker *c) {
    const TtElements integers = TT_INTEGERS | TT_ONLY(TT_I4);
    TtElement from = tt_operand_type(c, 0)->element;
    TtElement to = tt_result_type(c)->element;
    int growth = tt_format(to)->bits - tt_format(from)->bits;
    switch (c->op->kind) {
    case TT_OP_BITCAST:
        return check_ends(c, TT_NUMBERS, TT_NUMBERS) && check_width(c, growth == 0, "as wide as");
    case TT_OP_EXTI:
        return check_ends(c, integers, integers) && check_width(c, growth > 0, "wider than");
    case TT_OP_TRUNCI:
        return check_ends(c, integers, integers) && check_width(c, growth < 0, "narrower than");
    case TT_OP_FTOF:
        return check_ends(c, TT_FLOATS, TT_FLOATS) &&
               (from != to || tt_reject(c, "the source is already %s", tt_format(to)->name)) &&
               tt_need_word(c, TT_ATTR_ROUNDING, ftof_roundings(from, to));
    case TT_OP_FTOI:
        return check_ends(c, TT_FLOATS, TT_INTEGERS) &&
               tt_need_word(c, TT_ATTR_ROUNDING, MODE(NEAREST_INT_TO_ZERO));
    case TT_OP_ITOF:
        return check_ends(c, TT_INTEGERS, TT_FLOATS & ~TT_ONLY(TT_F8E8M0FNU)) &&
               tt_need_word(c, TT_ATTR_ROUNDING, MODE(NEAREST_EVEN));
    case TT_OP_INT_TO_PTR: return check_ends(c, TT_ONLY(TT_I64), TT_ONLY(TT_PTR));
    case TT_OP_PTR_TO_INT: return check_ends(c, TT_ONLY(TT_PTR), TT_ONLY(TT_I64));
    default: return check_ends(c, TT_ONLY(TT_PTR), TT_ONLY(TT_PTR));
    }
}
