// Ops that move lanes, and ops that make a tensor from nothing.
#include "ir/import/triton/lower.h"

static TtValue *lower_grid(TtLowering *l, const TtLowerRule *rule, TtValue *const *x) {
    static const char AXES[] = "x y z";
    (void)x;
    const TtType *i32 = tt_lower_written_type(l, 0);
    TtOp *op = tt_build_op(&l->b, rule->kind, TT_TYPES(i32, i32, i32), TT_NO_VALUES);
    return tt_build_result(&l->b, op, (uint32_t)tt_lower_word(l, 0, AXES));
}

static TtValue *lower_range(TtLowering *l, const TtLowerRule *rule, TtValue *const *x) {
    (void)rule, (void)x;
    return tt_lower_range(l, tt_lower_written_type(l, 0));
}

static TtValue *lower_unsplat(TtLowering *l, const TtLowerRule *rule, TtValue *const *x) {
    (void)rule;
    return tt_make_reshape(&l->b, x[0], 0, NULL);
}

static TtValue *lower_cat(TtLowering *l, const TtLowerRule *rule, TtValue *const *x) {
    return TT_BUILD(&l->b, rule->kind, tt_lower_result_type(l, 0), x[0], x[1]);
}

static TtValue *lower_trans(TtLowering *l, const TtLowerRule *rule, TtValue *const *x) {
    (void)rule;
    return tt_lower_permute(l, x[0], "order");
}

static TtValue *lower_gather(TtLowering *l, const TtLowerRule *rule, TtValue *const *x) {
    TtValue *result = TT_BUILD(&l->b, rule->kind, tt_lower_result_type(l, 0), x[0], x[1]);
    result->op->attributes.dim = tt_lower_integer(l, "axis", 0, TT_MAX_RANK);
    return result;
}

static TtValue *sum_of_rows(TtBuilder *b, TtValue *matrix, const TtType *row) {
    const TtType *scalar = tt_make_type(b, row, 0, NULL);
    TtValue *sum = TT_BUILD(b, TT_OP_REDUCE, row, matrix);
    TtRegion *body = sum->op->regions;
    TtInsertPoint outer = tt_build_enter(b, body, TT_TYPES(scalar, scalar));
    TtValue *lower = tt_build_argument(b, body, 0), *higher = tt_build_argument(b, body, 1);
    tt_build_op(b, TT_OP_YIELD, TT_NO_TYPES,
                TT_VALUES(tt_make_binary(b, TT_OP_ADDI, lower, higher)));
    b->at = outer;
    return sum;
}

// Compares a few values at a time with every bin. A value that no bin has is dropped.
static TtValue *lower_histogram(TtLowering *l, const TtLowerRule *rule, TtValue *const *x) {
    enum { MOST_COMPARISONS = 1 << 13 };
    (void)rule;
    TtBuilder *b = &l->b;
    const TtType *type = tt_lower_result_type(l, 0);
    int64_t bins = (int64_t)type->count, count = (int64_t)x[0]->type->count;
    int64_t rows = bins > MOST_COMPARISONS ? 1 : MOST_COMPARISONS / bins;
    rows = rows < count ? rows : count;
    TtElement element = x[0]->type->element == TT_I64 ? TT_I64 : TT_I32;
    TtValue *values = tt_make_resize(b, tt_make_flat(b, x[0]), element, false);
    if (l->op->operands.count > 1) {
        TtValue *none = tt_build_splat(b, values->type, UINT64_MAX);
        values = tt_make_select(b, tt_make_flat(b, x[1]), values, none);
    }
    const TtType *grid = tt_build_tile_type(b, element, 2, (int64_t[]){rows, bins});
    TtValue *labels =
        tt_make_broadcast(b, tt_make_along(b, tt_make_iota(b, element, bins), 2, 1), grid);
    TtCountedLoop loop = tt_lower_begin_loop(l, count / rows, 1, TT_VALUES(tt_make_zero(b, type)));
    TtValue *some =
        TT_BUILD(b, TT_OP_EXTRACT, tt_build_tile_type(b, element, 1, &rows), values, loop.counter);
    some = tt_make_broadcast(b, tt_make_along(b, some, 2, 0), grid);
    TtValue *hits =
        tt_make_resize(b, tt_build_compare(b, TT_EQ, false, some, labels), type->element, false);
    TtValue *counts = tt_make_binary(b, TT_OP_ADDI, sum_of_rows(b, hits, type),
                                     tt_build_argument(b, loop.op->regions, 1));
    return tt_lower_results(l, tt_lower_end_loop(l, &loop, TT_VALUES(counts)));
}

const TtLowerRule tt_shape_rules[] = {
    {"tt.get_program_id", lower_grid, 0, 0, TT_OP_GET_TILE_BLOCK_ID, 0},
    {"tt.get_num_programs", lower_grid, 0, 0, TT_OP_GET_NUM_TILE_BLOCKS, 0},
    {"tt.make_range", lower_range, 0, 0, 0, 0},
    {"tt.splat", tt_lower_broadcast, 1, 1, 0, 0},
    {"tt.broadcast", tt_lower_broadcast, 1, 1, 0, 0},
    {"tt.expand_dims", tt_lower_reshape, 1, 1, 0, 0},
    {"tt.reshape", tt_lower_reshape, 1, 1, 0, 0},
    {"tt.unsplat", lower_unsplat, 1, 1, 0, 0},
    {"tt.cat", lower_cat, 2, 2, TT_OP_CAT, 0},
    {"tt.trans", lower_trans, 1, 1, 0, 0},
    {"tt.join", tt_lower_join, 2, 2, 0, 0},
    {"tt.split", tt_lower_split, 1, 1, 0, 0},
    {"tt.gather", lower_gather, 2, 2, TT_OP_GATHER, 0},
    {"tt.histogram", lower_histogram, 1, 2, 0, 0},
    {0},
};
