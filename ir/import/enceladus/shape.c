// Ops that move lanes, and ops that make a tile from nothing.
#include "ir/import/enceladus/lower.h"

static TtValue *lower_grid(TtLowering *l, const TtLowerRule *rule, TtValue *const *x) {
    (void)x;
    const TtType *i32 = tt_build_tile_type(&l->b, TT_I32, 0, NULL);
    TtOp *op = tt_build_op(&l->b, rule->kind, TT_TYPES(i32, i32, i32), TT_NO_VALUES);
    return tt_build_result(&l->b, op, (uint32_t)tt_lower_integer(l, "axis", 0, 2));
}

static TtValue *lower_arange(TtLowering *l, const TtLowerRule *rule, TtValue *const *x) {
    (void)rule, (void)x;
    return tt_lower_range(l, tt_lower_result_type(l, 0));
}

static TtValue *lower_trans(TtLowering *l, const TtLowerRule *rule, TtValue *const *x) {
    (void)rule;
    return tt_lower_permute(l, x[0], "perm");
}

const TtLowerRule tt_enceladus_shape_rules[] = {
    {"program_id", lower_grid, 0, 0, TT_OP_GET_TILE_BLOCK_ID, 0},
    {"num_programs", lower_grid, 0, 0, TT_OP_GET_NUM_TILE_BLOCKS, 0},
    {"arange", lower_arange, 0, 0, 0, 0},
    {"splat", tt_lower_broadcast, 1, 1, 0, 0},
    {"broadcast", tt_lower_broadcast, 1, 1, 0, 0},
    {"expand_dims", tt_lower_reshape, 1, 1, 0, 0},
    {"reshape", tt_lower_reshape, 1, 1, 0, 0},
    {"trans", lower_trans, 1, 1, 0, 0},
    {"join", tt_lower_join, 2, 2, 0, 0},
    {"split", tt_lower_split, 1, 1, 0, 0},
    {0},
};
