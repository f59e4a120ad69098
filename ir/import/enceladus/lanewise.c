// Constants, arithmetic and conversions.
#include "ir/import/enceladus/lower.h"

static bool is_half(TtElement element) {
    return element == TT_F16 || element == TT_BF16;
}

TtValue *tt_enceladus_widen(TtBuilder *b, TtValue *x) {
    return is_half(x->type->element) ? tt_make_ftof(b, x, TT_F32, TT_ROUND_NEAREST_EVEN) : x;
}

TtValue *tt_enceladus_narrow(TtBuilder *b, TtValue *x, TtElement element) {
    return is_half(element) ? tt_make_ftof(b, x, element, TT_ROUND_NEAREST_EVEN) : x;
}

// Its Metal has every float as an f32 literal, so a narrower one is rounded twice.
static TtValue *lower_constant(TtLowering *l, const TtLowerRule *rule, TtValue *const *x) {
    (void)rule, (void)x;
    const TtType *type = tt_lower_result_type(l, 0);
    const TtTerm *term = tt_mlir_lookup(&l->op->attributes, "value");
    if (!term || term->kind != TT_TERM_LITERAL || type->element == TT_PTR)
        return tt_lower_fail(l, "it needs a number as its `value`, and the type of a number");
    bool through_f32 = is_half(type->element) && !tt_lexeme_is(&term->literal.token, "nan");
    uint64_t bits = 0;
    if (!l->b.failed && !tt_mlir_literal_bits(l->reader, &term->literal,
                                              through_f32 ? TT_F32 : type->element, &bits))
        l->reported = l->b.failed = true;
    if (through_f32)
        bits = tt_float_convert(type->element, TT_F32, bits, TT_ROUND_NEAREST_EVEN);
    return tt_build_splat(&l->b, type, bits);
}

// Metal's relaxed maths may multiply by the reciprocal.
static TtValue *divide(TtBuilder *b, TtValue *x, TtValue *y) {
    return tt_make_rounded(b, TT_OP_DIVF, TT_ROUND_FULL, TT_VALUES(x, y));
}

static TtValue *lower_binary(TtLowering *l, const TtLowerRule *rule, TtValue *const *x) {
    static const char WORDS[] = "add sub mul mod min max div floordiv and or xor shl shr";
    // Where a kind is for the other class of number, the verifier says so.
    static const struct {
        TtOpKind integer, real;
    } KINDS[] = {{TT_OP_ADDI, TT_OP_ADDF}, {TT_OP_SUBI, TT_OP_SUBF}, {TT_OP_MULI, TT_OP_MULF},
                 {TT_OP_REMI, TT_OP_REMF}, {TT_OP_MINI, TT_OP_MINF}, {TT_OP_MAXI, TT_OP_MAXF},
                 {TT_OP_DIVF, TT_OP_DIVF}, {TT_OP_DIVI, TT_OP_DIVI}, {TT_OP_ANDI, TT_OP_ANDI},
                 {TT_OP_ORI, TT_OP_ORI},   {TT_OP_XORI, TT_OP_XORI}, {TT_OP_SHLI, TT_OP_SHLI},
                 {TT_OP_SHRI, TT_OP_SHRI}};
    (void)rule;
    TtBuilder *b = &l->b;
    TtElement element = x[0]->type->element;
    int word = tt_enceladus_choice(l, "op", WORDS);
    TtOpKind kind = tt_is_float(element) ? KINDS[word].real : KINDS[word].integer;
    tt_enceladus_need_alike(l, 0, 2);
    if (kind != TT_OP_DIVF)
        return tt_make_signed(b, kind, tt_enceladus_is_signed(l, 0), x[0], x[1]);
    TtValue *dividend = tt_enceladus_widen(b, x[0]);
    return tt_enceladus_narrow(b, divide(b, dividend, tt_enceladus_widen(b, x[1])), element);
}

static TtValue *lower_unary(TtLowering *l, const TtLowerRule *rule, TtValue *const *x) {
    enum { NEG, ABS, NOT, SIGMOID, ERF, DIRECT };
    static const char WORDS[] =
        "neg abs not sigmoid erf exp exp2 log log2 sqrt rsqrt sin cos tanh floor ceil";
    static const TtOpKind KINDS[] = {TT_OP_EXP,  TT_OP_EXP2,  TT_OP_LOG, TT_OP_LOG2,
                                     TT_OP_SQRT, TT_OP_RSQRT, TT_OP_SIN, TT_OP_COS,
                                     TT_OP_TANH, TT_OP_FLOOR, TT_OP_CEIL};
    (void)rule;
    TtBuilder *b = &l->b;
    TtElement element = x[0]->type->element;
    int word = tt_enceladus_choice(l, "op", WORDS);
    switch (word) {
    case NEG: return tt_make_unary(b, tt_is_float(element) ? TT_OP_NEGF : TT_OP_NEGI, x[0]);
    case ABS:
        if (!tt_enceladus_is_signed(l, 0))
            return x[0];
        return tt_make_unary(b, tt_is_float(element) ? TT_OP_ABSF : TT_OP_ABSI, x[0]);
    case NOT: return tt_make_not(b, x[0]);
    case SIGMOID: {
        TtValue *power = tt_make_unary(b, TT_OP_NEGF, tt_enceladus_widen(b, x[0]));
        TtValue *sum = tt_make_with_float(b, TT_OP_ADDF, tt_make_unary(b, TT_OP_EXP, power), 1);
        return tt_enceladus_narrow(b, tt_make_reciprocal(b, sum, TT_ROUND_FULL), element);
    }
    case ERF: {
        TtValue *wide = tt_enceladus_widen(b, x[0]);
        return tt_enceladus_narrow(b, tt_make_function(b, TT_FUNCTION_ERF, TT_VALUES(wide)),
                                   element);
    }
    default: return tt_make_unary(b, KINDS[word - DIRECT], x[0]);
    }
}

static TtValue *lower_fma(TtLowering *l, const TtLowerRule *rule, TtValue *const *x) {
    TtValue *wide[3];
    tt_enceladus_need_alike(l, 0, 3);
    for (int i = 0; i < 3; i++)
        wide[i] = tt_enceladus_widen(&l->b, x[i]);
    TtValue *sum = tt_build_value(&l->b, rule->kind, wide[0]->type, (TtOperands){wide, 3});
    return tt_enceladus_narrow(&l->b, sum, x[0]->type->element);
}

// Only `ne` holds for a NaN.
static TtValue *compare(TtBuilder *b, TtPredicate predicate, bool is_signed, TtValue *x,
                        TtValue *y) {
    TtValue *result = tt_build_compare(b, predicate, is_signed, x, y);
    result->op->attributes.ordered &= predicate != TT_NE;
    return result;
}

static TtValue *lower_compare(TtLowering *l, const TtLowerRule *rule, TtValue *const *x) {
    (void)rule;
    TtPredicate predicate = (TtPredicate)tt_enceladus_choice(l, "pred", "eq ne lt le gt ge");
    tt_enceladus_need_alike(l, 0, 2);
    if (x[0]->type->element == TT_PTR)
        return tt_lower_unsupported(l, "a comparison of pointers");
    return compare(&l->b, predicate, tt_enceladus_is_signed(l, 0), x[0], x[1]);
}

static TtValue *lower_select(TtLowering *l, const TtLowerRule *rule, TtValue *const *x) {
    (void)rule;
    tt_enceladus_need_alike(l, 1, 3);
    return tt_make_select(&l->b, x[0], x[1], x[2]);
}

// Where every other integer type saturates, i64 is taken modulo 2^64, and an infinity gives 0.
static TtValue *wrap_to_i64(TtBuilder *b, TtValue *x) {
    TtValue *size = tt_make_unary(b, TT_OP_ABSF, x);
    TtValue *is_large = tt_make_test_float(b, TT_GE, size, 0x1p63);
    // From 2^87 on, an f32 is a multiple of 2^64.
    size = tt_make_with_float(b, TT_OP_MINF, size, 0x1p87);
    size = tt_make_ftoi(b, tt_make_with_float(b, TT_OP_REMF, size, 0x1p64), TT_I64, false, true);
    TtValue *negative = tt_make_unary(b, TT_OP_NEGI, size);
    TtValue *wrapped = tt_make_select(b, tt_make_test_float(b, TT_LT, x, 0), negative, size);
    return tt_make_select(b, is_large, wrapped, tt_make_ftoi(b, x, TT_I64, true, true));
}

// Whatever involves a float goes through f32.
static TtValue *lower_cast(TtLowering *l, const TtLowerRule *rule, TtValue *const *x) {
    (void)rule;
    TtBuilder *b = &l->b;
    TtElement from = x[0]->type->element, to = tt_lower_result_type(l, 0)->element;
    if (from == TT_PTR || to == TT_PTR || b->failed)
        return tt_lower_fail(l, "it converts numbers");
    bool from_signed = tt_enceladus_is_signed(l, 0), to_signed = tt_enceladus_is_signed(l, 1);
    if (to == TT_I1)
        return compare(b, TT_NE, false, x[0], tt_make_zero(b, x[0]->type));
    if (tt_is_integer(from) && tt_is_integer(to))
        return tt_make_resize(b, x[0], to, from_signed);
    TtValue *wide = tt_is_integer(from) ? tt_make_itof(b, x[0], TT_F32, from_signed)
                                        : tt_enceladus_widen(b, x[0]);
    if (tt_is_float(to))
        return tt_enceladus_narrow(b, wide, to);
    return to == TT_I64 && to_signed ? wrap_to_i64(b, wide)
                                     : tt_make_ftoi(b, wide, to, to_signed, true);
}

static TtValue *lower_bitcast(TtLowering *l, const TtLowerRule *rule, TtValue *const *x) {
    (void)rule;
    TtElement to = tt_lower_result_type(l, 0)->element;
    return to == TT_PTR ? tt_lower_fail(l, "it converts numbers")
                        : tt_make_bitcast(&l->b, x[0], to);
}

static TtValue *lower_addptr(TtLowering *l, const TtLowerRule *rule, TtValue *const *x) {
    TtValue *offset = tt_enceladus_is_signed(l, 1) ? x[1] : tt_enceladus_i64(l, x, 1);
    return tt_make_binary(&l->b, rule->kind, x[0], offset);
}

const TtLowerRule tt_enceladus_lanewise_rules[] = {
    {"const", lower_constant, 0, 0, 0, 0},
    {"full", lower_constant, 0, 0, 0, 0},
    {"binary", lower_binary, 2, 2, 0, 0},
    {"unary", lower_unary, 1, 1, 0, 0},
    {"fma", lower_fma, 3, 3, TT_OP_FMA, 0},
    {"cmp", lower_compare, 2, 2, 0, 0},
    {"select", lower_select, 3, 3, 0, 0},
    {"cast", lower_cast, 1, 1, 0, 0},
    {"bitcast", lower_bitcast, 1, 1, 0, 0},
    {"addptr", lower_addptr, 2, 2, TT_OP_OFFSET, 0},
    {0},
};
