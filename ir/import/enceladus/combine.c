// Reduces, scans and matrix products.
#include "ir/import/enceladus/lower.h"

typedef enum { SUM, MAX, MIN, ARGMAX, ARGMIN } Kind;

// Whether the element in arguments 2 and 3 displaces that in 0 and 1. Each is a value and its
// index. A number beats a NaN, and of two that are alike the first wins.
static TtValue *displaces(TtBuilder *b, TtValue *const *x, TtPredicate better, bool is_signed) {
    TtValue *wins = tt_build_compare(b, better, is_signed, x[2], x[0]);
    TtValue *ties = tt_build_compare(b, TT_EQ, is_signed, x[2], x[0]);
    if (tt_is_float(x[0]->type->element)) {
        TtValue *held_is_nan = tt_make_is_nan(b, x[0]), *is_nan = tt_make_is_nan(b, x[2]);
        TtValue *both = tt_make_binary(b, TT_OP_ANDI, held_is_nan, is_nan);
        wins = tt_make_binary(b, TT_OP_ORI, wins, tt_make_binary(b, TT_OP_XORI, held_is_nan, both));
        ties = tt_make_binary(b, TT_OP_ORI, ties, both);
    }
    ties = tt_make_binary(b, TT_OP_ANDI, ties, tt_build_compare(b, TT_LT, true, x[3], x[1]));
    return tt_make_binary(b, TT_OP_ORI, wins, ties);
}

static TtOp *begin_combine(TtLowering *l, TtOpKind kind, TtTypeList results, TtOperands operands,
                           int axis) {
    TtOp *op = tt_build_op(&l->b, kind, results, operands);
    op->attributes.dim = axis;
    op->attributes.reverse = kind == TT_OP_SCAN && tt_lower_flag(l, "reverse", false);
    return op;
}

static TtValue *find_extremum(TtLowering *l, TtValue *x, int axis, TtPredicate better) {
    TtBuilder *b = &l->b;
    const TtType *shape = tt_lower_result_type(l, 0), *type = x->type;
    TtValue *indices = tt_make_iota(b, TT_I32, type->shape[axis]);
    indices = tt_make_broadcast(b, tt_make_along(b, indices, type->rank, axis), type);
    const TtType *value = tt_make_type(b, type, 0, NULL);
    const TtType *index = tt_make_type(b, indices->type, 0, NULL);
    const TtType *values = tt_make_type(b, type, shape->rank, shape->shape);
    TtOp *op = begin_combine(l, TT_OP_REDUCE, TT_TYPES(values, shape), TT_VALUES(x, indices), axis);
    TtInsertPoint outer = tt_build_enter(b, op->regions, TT_TYPES(value, value, index, index));
    TtValue *pair[4];
    for (uint32_t i = 0; i < 4; i++)
        pair[i] = tt_build_argument(b, op->regions, 2 * (i % 2) + i / 2);
    TtValue *second = displaces(b, pair, better, tt_enceladus_is_signed(l, 0));
    TtValue *best = tt_make_select(b, second, pair[2], pair[0]);
    tt_build_op(b, TT_OP_YIELD, TT_NO_TYPES,
                TT_VALUES(best, tt_make_select(b, second, pair[3], pair[1])));
    b->at = outer;
    return tt_build_result(b, op, 1);
}

static TtValue *fold(TtLowering *l, TtOpKind op_kind, TtValue *x, int axis, Kind kind) {
    static const TtOpKind STEPS[][2] = {[SUM] = {TT_OP_ADDI, TT_OP_ADDF},
                                        [MAX] = {TT_OP_MAXI, TT_OP_MAXF},
                                        [MIN] = {TT_OP_MINI, TT_OP_MINF}};
    TtBuilder *b = &l->b;
    const TtType *shape = tt_lower_result_type(l, 0), *scalar = tt_make_type(b, x->type, 0, NULL);
    const TtType *result = tt_make_type(b, x->type, shape->rank, shape->shape);
    TtOp *op = begin_combine(l, op_kind, TT_TYPES(result), TT_VALUES(x), axis);
    TtInsertPoint outer = tt_build_enter(b, op->regions, TT_TYPES(scalar, scalar));
    TtValue *step =
        tt_make_signed(b, STEPS[kind][tt_is_float(scalar->element)], tt_enceladus_is_signed(l, 0),
                       tt_build_argument(b, op->regions, 0), tt_build_argument(b, op->regions, 1));
    tt_build_op(b, TT_OP_YIELD, TT_NO_TYPES, TT_VALUES(step));
    b->at = outer;
    return op->results;
}

static TtValue *lower_combine(TtLowering *l, const TtLowerRule *rule, TtValue *const *x) {
    if (l->op->regions.count)
        return tt_lower_combine(l, rule, x);
    if (l->op->operands.count > 1 || x[0]->type->rank == 0)
        return tt_lower_fail(l, "with a `kind` it takes one tile");
    const char *kinds = rule->kind == TT_OP_SCAN ? "sum max min" : "sum max min argmax argmin";
    Kind kind = (Kind)tt_enceladus_choice(l, "kind", kinds);
    int axis = (int)tt_lower_integer(l, "axis", 0, x[0]->type->rank - 1);
    if (kind >= ARGMAX)
        return find_extremum(l, x[0], axis, kind == ARGMAX ? TT_GT : TT_LT);
    if (kind != SUM)
        return fold(l, rule->kind, x[0], axis, kind);
    TtValue *sum = fold(l, rule->kind, tt_enceladus_widen(&l->b, x[0]), axis, kind);
    return tt_enceladus_narrow(&l->b, sum, x[0]->type->element);
}

// Sums wrap, where `mmai` clamps and takes only bytes. So each pair of bytes that matters to the
// low 32 bits gets a product of its own, which is too short to overflow.
static TtValue *integer_product(TtLowering *l, TtValue *const *x) {
    enum { LONGEST = 1 << 15, SUM_BYTES = 4 };
    TtBuilder *b = &l->b;
    int bytes = tt_format(x[0]->type->element)->bits / 8;
    if (bytes == 0 || bytes > SUM_BYTES || x[0]->type->shape[1] > LONGEST)
        return tt_lower_unsupported(l, "a `dot` of this type and size");
    bool is_signed = tt_enceladus_is_signed(l, 0);
    TtValue *sum = x[2], *zero = tt_make_zero(b, sum->type), *parts[2][SUM_BYTES];
    for (int side = 0; side < 2; side++)
        for (int i = 0; i < bytes; i++)
            parts[side][i] = tt_make_field(b, x[side], TT_I8, i);
    for (int i = 0; i < bytes; i++) {
        for (int j = 0; j < bytes && i + j < SUM_BYTES; j++) {
            TtValue *term = TT_BUILD(b, TT_OP_MMAI, sum->type, parts[0][i], parts[1][j], zero);
            term->op->attributes.is_signed = is_signed && i == bytes - 1;
            term->op->attributes.rhs_is_signed = is_signed && j == bytes - 1;
            if (i + j)
                term = tt_make_with_bits(b, TT_OP_SHLI, term, 8 * (uint64_t)(i + j));
            sum = tt_make_binary(b, TT_OP_ADDI, sum, term);
        }
    }
    return sum;
}

// An f16 sum is rounded after each of Metal's products, which have 8 terms.
static TtValue *product_in_f16(TtLowering *l, TtValue *const *x) {
    enum { TERMS = 8 };
    TtBuilder *b = &l->b;
    const TtType *lhs = x[0]->type, *rhs = x[1]->type;
    if (lhs->shape[1] < TERMS || lhs->shape[1] != rhs->shape[0])
        return tt_lower_fail(l, "its operands must share an inner size of at least %d", TERMS);
    TtCountedLoop loop = tt_lower_begin_loop(l, lhs->shape[1] / TERMS, 1, TT_VALUES(x[2]));
    TtValue *zero = tt_make_i32(b, 0);
    lhs = tt_make_type(b, lhs, 2, (int64_t[]){lhs->shape[0], TERMS});
    rhs = tt_make_type(b, rhs, 2, (int64_t[]){TERMS, rhs->shape[1]});
    TtValue *columns = TT_BUILD(b, TT_OP_EXTRACT, lhs, x[0], zero, loop.counter);
    TtValue *rows = TT_BUILD(b, TT_OP_EXTRACT, rhs, x[1], loop.counter, zero);
    TtValue *sum = tt_enceladus_widen(b, tt_build_argument(b, loop.op->regions, 1));
    sum = TT_BUILD(b, TT_OP_MMAF, sum->type, columns, rows, sum);
    tt_lower_end_loop(l, &loop, TT_VALUES(tt_enceladus_narrow(b, sum, TT_F16)));
    return tt_build_result(b, loop.op, 0);
}

static TtValue *lower_dot(TtLowering *l, const TtLowerRule *rule, TtValue *const *x) {
    if (x[0]->type->rank != 2 || x[1]->type->rank != 2 ||
        x[0]->type->element != x[1]->type->element ||
        tt_enceladus_is_signed(l, 0) != tt_enceladus_is_signed(l, 1))
        return tt_lower_fail(l, "it multiplies two matrices with one type of element");
    if (tt_is_integer(x[0]->type->element))
        return integer_product(l, x);
    return x[2]->type->element == TT_F16
               ? product_in_f16(l, x)
               : TT_BUILD(&l->b, rule->kind, x[2]->type, x[0], x[1], x[2]);
}

const TtLowerRule tt_enceladus_combine_rules[] = {
    {"reduce", lower_combine, 1, UINT16_MAX, TT_OP_REDUCE, 0},
    {"scan", lower_combine, 1, UINT16_MAX, TT_OP_SCAN, 0},
    {"dot", lower_dot, 3, 3, TT_OP_MMAF, 0},
    {0},
};
