// Matrix products.
#include <inttypes.h>

#include "ir/verify/checker.h"

#define FP8 (TT_ONLY(TT_F8E4M3FN) | TT_ONLY(TT_F8E5M2))

// A matrix of the elements of `like`, behind the batch dimension of lhs if that has one.
static bool need_matrix(TtChecker *c, const char *what, const TtType *type, const TtType *like,
                        int64_t rows, int64_t columns) {
    const TtType *lhs = tt_operand_type(c, 0);
    const int64_t shape[] = {lhs->shape[0], rows, columns};
    return tt_need_shape(c, what, type, like, lhs->rank, lhs->rank == 3 ? shape : shape + 1);
}

static int64_t rows_of(const TtType *type) {
    return type->rank >= 2 ? type->shape[type->rank - 2] : 1;
}

static int64_t columns_of(const TtType *type) {
    return type->rank >= 1 ? type->shape[type->rank - 1] : 1;
}

static TtElements factor_elements(TtOpKind kind) {
    switch (kind) {
    case TT_OP_MMAI: return TT_ONLY(TT_I8);
    case TT_OP_MMAF_SCALED: return FP8 | TT_ONLY(TT_F4E2M1FN);
    default: return TT_BASIC_FLOATS | TT_ONLY(TT_TF32) | FP8;
    }
}

static TtElements sum_elements(TtOpKind kind, TtElement factor) {
    if (factor == TT_I8)
        return TT_ONLY(TT_I32);
    if (factor == TT_F64)
        return TT_ONLY(TT_F64);
    bool may_be_half = kind == TT_OP_MMAF && (TT_ONLY(factor) & (FP8 | TT_ONLY(TT_F16)));
    return TT_ONLY(TT_F32) | (may_be_half ? TT_ONLY(TT_F16) : 0);
}

static bool check_block_length(TtChecker *c, const TtType *lhs, const TtType *scale) {
    int64_t shortest = lhs->element == TT_F4E2M1FN ? 16 : 32;
    int64_t longest = scale->element == TT_F8E4M3FN ? 16 : 32;
    int64_t length = columns_of(lhs) / columns_of(scale);
    if (length >= shortest && length <= longest)
        return true;
    return tt_reject(
        c, "each %s scale must cover %s elements of %s, but %" PRId64 " scales cover %" PRId64,
        tt_format(scale->element)->name,
        shortest != longest ? "16 or 32"
        : shortest == 16    ? "16"
                            : "32",
        tt_format(lhs->element)->name, columns_of(scale), columns_of(lhs));
}

static bool check_scales(TtChecker *c, const TtType *lhs, const TtType *rhs) {
    const TtType *scale = tt_operand_type(c, 3);
    TtElements elements = TT_ONLY(TT_F8E8M0FNU);
    if (lhs->element == TT_F4E2M1FN)
        elements |= TT_ONLY(TT_F8E4M3FN) | TT_ONLY(TT_F8E5M3FNU);
    int64_t blocks = columns_of(scale);
    return tt_need_tile(c, "lhs_scale", scale, elements) &&
           need_matrix(c, "lhs_scale", scale, scale, rows_of(lhs), blocks) &&
           need_matrix(c, "rhs_scale", tt_operand_type(c, 4), scale, blocks, columns_of(rhs)) &&
           check_block_length(c, lhs, scale);
}

bool tt_check_matrix(TtChecker *c) {
    TtOpKind kind = c->op->kind;
    const TtType *lhs = tt_operand_type(c, 0);
    const TtType *rhs = tt_operand_type(c, 1);
    const TtType *acc = tt_operand_type(c, 2);
    if (!tt_need_tile(c, "lhs", lhs, factor_elements(kind)))
        return false;
    if (lhs->rank != 2 && lhs->rank != 3)
        return tt_reject(c, "lhs must have two dimensions, or three for a batch, but is %s",
                         tt_spell_type(c, lhs));
    return need_matrix(c, "rhs", rhs, lhs, columns_of(lhs), columns_of(rhs)) &&
           tt_need_tile(c, "acc", acc, sum_elements(kind, lhs->element)) &&
           need_matrix(c, "acc", acc, acc, rows_of(lhs), columns_of(rhs)) &&
           tt_need_type(c, "the result", tt_result_type(c), acc) &&
           (kind != TT_OP_MMAF_SCALED || check_scales(c, lhs, rhs));
}
