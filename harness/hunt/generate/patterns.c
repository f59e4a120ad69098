// What optimisers look for, which independent draws seldom make: identities, repeated operands,
// constant operands, near duplicates, and ops that undo each other. For generator 2.
#include <math.h>

#include "harness/hunt/generate/fuzzer.h"

#define IEEE_ROUNDINGS (TT_SET(TT_ROUND_POSITIVE_INF + 1) - 1)

// An expression over two variables of one type.
typedef struct {
    const TtType *type;
    TtExpr *variables[2];
    bool is_float;
} Peephole;

static TtExpr *special_constant(TtFuzzer *f, const Peephole *p) {
    static const double floats[] = {0, 0, -0.0, 1, 1, -1, 2, 0.5, 3, 0.1, INFINITY, NAN};
    if (p->is_float)
        return tt_fz_number(f, p->type, floats[tt_fz_below(f, TT_COUNT(floats))]);
    uint32_t bits = tt_format(p->type->element)->bits;
    uint64_t sign = UINT64_C(1) << (bits - 1), power = UINT64_C(1) << tt_fz_below(f, bits);
    uint64_t integers[] = {0, 0, 1,     1,         UINT64_MAX, UINT64_MAX,
                           2, 3, power, power - 1, sign,       sign - 1};
    return tt_fz_splat(f, p->type, integers[tt_fz_below(f, TT_COUNT(integers))]);
}

static TtExpr *leaf(TtFuzzer *f, const Peephole *p, uint32_t constant_percent) {
    if (tt_fz_chance(f, constant_percent))
        return special_constant(f, p);
    return p->variables[tt_fz_chance(f, 35)];
}

static TtOpKind draw_kind(TtFuzzer *f, const Peephole *p) {
    static const TtOpKind floats[] = {TT_OP_ADDF, TT_OP_ADDF, TT_OP_SUBF, TT_OP_SUBF,
                                      TT_OP_MULF, TT_OP_MULF, TT_OP_DIVF, TT_OP_NEGF,
                                      TT_OP_ABSF, TT_OP_MINF, TT_OP_MAXF, TT_OP_CMPF};
    static const TtOpKind integers[] = {TT_OP_ADDI, TT_OP_ADDI, TT_OP_SUBI, TT_OP_SUBI, TT_OP_MULI,
                                        TT_OP_MULI, TT_OP_DIVI, TT_OP_REMI, TT_OP_ANDI, TT_OP_ORI,
                                        TT_OP_XORI, TT_OP_SHLI, TT_OP_SHRI, TT_OP_MINI, TT_OP_MAXI,
                                        TT_OP_NEGI, TT_OP_ABSI, TT_OP_CMPI, TT_OP_CMPI};
    return p->is_float ? floats[tt_fz_below(f, TT_COUNT(floats))]
                       : integers[tt_fz_below(f, TT_COUNT(integers))];
}

static bool is_partial(TtOpKind kind) {
    return kind == TT_OP_DIVI || kind == TT_OP_REMI || kind == TT_OP_SHLI || kind == TT_OP_SHRI;
}

// A right operand for which the op is defined on every left one.
static TtExpr *safe_operand(TtFuzzer *f, const Peephole *p, TtOpKind kind) {
    static const uint64_t divisors[] = {1, 2, 2, 3, 4, 7, 8, 16};
    uint64_t shifts[] = {0, 1, 1, 2, 3, tt_format(p->type->element)->bits - 1U};
    return tt_fz_splat(f, p->type,
                       kind == TT_OP_SHLI || kind == TT_OP_SHRI
                           ? shifts[tt_fz_below(f, TT_COUNT(shifts))]
                           : divisors[tt_fz_below(f, TT_COUNT(divisors))]);
}

// A comparison chooses between its operands, or becomes 0 or 1.
static TtExpr *apply(TtFuzzer *f, const Peephole *p, TtOpKind kind, TtExpr *a, TtExpr *b) {
    bool compares = kind == TT_OP_CMPF || kind == TT_OP_CMPI;
    TtExpr *expr =
        compares ? tt_fz_compare(f, TT_EQ, a, b) : tt_fz_emit(f, kind, p->type, a, b, NULL);
    TtFuzzSet roundings = kind == TT_OP_DIVI    ? TT_SET(TT_ROUND_ZERO)
                          : tt_fz_chance(f, 75) ? TT_SET(TT_ROUND_NEAREST_EVEN)
                                                : IEEE_ROUNDINGS;
    tt_fz_draw_attributes(f, expr->op, roundings);
    if (!compares)
        return expr;
    if (tt_fz_chance(f, 25))
        expr = tt_fz_with(f, TT_OP_XORI, expr, 1);
    return tt_fz_chance(f, 50) ? tt_fz_select(f, expr, a, b)
                               : tt_fz_convert(f, expr, p->type->element);
}

// Around `inner`, or if that is NULL, around leaves. Sets the operands that it takes.
static TtExpr *combine(TtFuzzer *f, const Peephole *p, TtOpKind kind, TtExpr *inner,
                       TtExpr *in[2]) {
    in[0] = inner ? inner : leaf(f, p, 15);
    in[1] = !tt_op_info(kind)->operands[1].name ? NULL
            : is_partial(kind)                  ? safe_operand(f, p, kind)
                                                : leaf(f, p, 55);
    bool swaps = in[1] && !is_partial(kind) && tt_fz_chance(f, 25);
    return apply(f, p, kind, in[swaps], in[!swaps]);
}

// The op that nearly undoes this one, given the same right operand; or else the op itself.
static TtOpKind inverse(TtOpKind kind) {
    static const TtOpKind pairs[][2] = {{TT_OP_ADDF, TT_OP_SUBF}, {TT_OP_MULF, TT_OP_DIVF},
                                        {TT_OP_MINF, TT_OP_MAXF}, {TT_OP_ADDI, TT_OP_SUBI},
                                        {TT_OP_SHLI, TT_OP_SHRI}, {TT_OP_MINI, TT_OP_MAXI},
                                        {TT_OP_ANDI, TT_OP_ORI}};
    for (size_t i = 0; i < TT_COUNT(pairs); i++)
        if (pairs[i][0] == kind || pairs[i][1] == kind)
            return pairs[i][pairs[i][0] == kind];
    return kind == TT_OP_DIVI ? TT_OP_MULI : kind;
}

// A float here may be subnormal, or fuse with the next op, so it is loose.
static void finish(TtFuzzer *f, const Peephole *p, TtExpr *expr) {
    if (p->is_float || tt_fz_chance(f, 50))
        tt_fz_expose(f, expr);
    else
        tt_fz_keep(f, expr);
}

static void make_expression(TtFuzzer *f) {
    Peephole p = {.is_float = tt_fz_chance(f, 45)};
    p.variables[0] = tt_fz_pick(f, p.is_float ? TT_FZ_BASIC_FLOATS : TT_FZ_WIDE_INTEGERS, 1);
    p.type = p.variables[0]->type;
    p.variables[1] = tt_fz_operand(f, p.type);
    for (int count = tt_fz_between(f, 1, 3); count > 0; count--) {
        TtOpKind kind = draw_kind(f, &p);
        TtExpr *in[2], *expr = combine(f, &p, kind, NULL, in);
        if (tt_fz_chance(f, 25)) { // one that differs at most in its attributes or its order
            bool swaps = in[1] && !is_partial(kind) && tt_fz_chance(f, 50);
            finish(f, &p, apply(f, &p, kind, in[swaps], in[!swaps]));
        }
        bool undoes = tt_fz_chance(f, 20);
        kind = undoes ? inverse(kind) : tt_fz_chance(f, 30) ? kind : draw_kind(f, &p);
        bool may_nest = kind != TT_OP_CMPF; // which a loose operand could flip
        if (may_nest && undoes)
            expr = apply(f, &p, kind, expr, in[1]);
        else if (may_nest && tt_fz_chance(f, 50))
            expr = combine(f, &p, kind, expr, in);
        finish(f, &p, expr);
    }
}

static void convert_and_back(TtFuzzer *f) {
    TtFuzzSet elements = tt_fz_chance(f, 50) ? TT_FZ_BASIC_FLOATS : TT_FZ_WIDE_INTEGERS;
    TtExpr *expr = tt_fz_pick(f, elements, 1);
    TtElement last = tt_fz_chance(f, 70) ? expr->type->element : tt_fz_element(f, elements);
    TtElement middle =
        (TtElement)tt_fz_member(f, elements & ~f->banned & ~TT_SET(expr->type->element));
    tt_fz_keep(f, tt_fz_convert(f, tt_fz_convert(f, expr, middle), last));
}

void tt_fz_pattern_step(TtFuzzer *f) {
    uint32_t choice = tt_fz_below(f, 100);
    if (choice < 65) {
        make_expression(f);
    } else if (choice < 73) {
        convert_and_back(f);
    } else if (choice < 80) {
        tt_fz_shape_step(f, TT_OP_PERMUTE);
        tt_fz_shape_step(f, TT_OP_PERMUTE);
    } else {
        tt_fz_revisit_memory(f);
    }
}
