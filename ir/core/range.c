#include "ir/core/range.h"

#include <stdlib.h>

// Of every lane of an i32 tile, both included. A zeroed one is any i32.
typedef struct {
    int64_t low, high;
    bool is_known;
} Interval;

typedef struct {
    const TtLaunch *launch;
    Interval *intervals; // by value id
    bool *may_wrap, *any;
} RangeSearch;

static bool is_i32(const TtValue *value) {
    return value->type->kind == TT_TILE && value->type->element == TT_I32;
}

static Interval between(int64_t a, int64_t b) {
    return (Interval){a < b ? a : b, a < b ? b : a, true};
}

static Interval hull(Interval a, Interval b) {
    return between(a.low < b.low ? a.low : b.low, a.high > b.high ? a.high : b.high);
}

static Interval operand(const RangeSearch *search, const TtOp *op, uint32_t index) {
    Interval interval = search->intervals[op->operands[index]->id];
    return interval.is_known ? interval : between(INT32_MIN, INT32_MAX);
}

static Interval product(Interval a, Interval b) {
    return hull(between(a.low * b.low, a.low * b.high), between(a.high * b.low, a.high * b.high));
}

static Interval of_constant(const TtConstant *constant) {
    const int32_t *lanes = constant->data;
    Interval interval = between(lanes[0], lanes[0]);
    for (size_t i = 1; i < constant->count; i++)
        interval = hull(interval, between(lanes[i], lanes[i]));
    return interval;
}

// The true result, which may not fit.
static Interval of_binary(TtOpKind kind, Interval a, Interval b) {
    bool are_natural = a.low >= 0 && b.low >= 0;
    switch (kind) {
    case TT_OP_ADDI: return between(a.low + b.low, a.high + b.high);
    case TT_OP_SUBI: return between(a.low - b.high, a.high - b.low);
    case TT_OP_MULI: return product(a, b);
    case TT_OP_SHLI:
        return product(a, between(1, INT64_C(1) << (b.low >= 0 && b.high < 31 ? b.high : 31)));
    case TT_OP_MINI:
        return are_natural ? between(0, a.high < b.high ? a.high : b.high) : hull(a, b);
    case TT_OP_MAXI: return hull(a, b);
    case TT_OP_DIVI:
        return are_natural && b.low > 0 ? between(0, (a.high + b.low - 1) / b.low) : (Interval){0};
    case TT_OP_SHRI: return are_natural ? between(0, a.high) : (Interval){0};
    case TT_OP_REMI: return are_natural ? between(0, b.high) : (Interval){0};
    case TT_OP_ANDI: return b.low >= 0 ? between(0, b.high) : (Interval){0};
    default: return (Interval){0};
    }
}

static Interval of_result(const RangeSearch *search, const TtOp *op, uint32_t result) {
    switch (op->kind) {
    case TT_OP_CONSTANT: return of_constant(&op->attributes.value);
    case TT_OP_IOTA: return between(0, (int64_t)op->results[0].type->count - 1);
    case TT_OP_GET_TILE_BLOCK_ID: return between(0, (int64_t)search->launch->grid[result] - 1);
    case TT_OP_GET_NUM_TILE_BLOCKS:
        return between(search->launch->grid[result], search->launch->grid[result]);
    case TT_OP_ASSUME:
    case TT_OP_BROADCAST:
    case TT_OP_RESHAPE:
    case TT_OP_PERMUTE:
    case TT_OP_EXTRACT: return operand(search, op, 0);
    case TT_OP_SELECT: return hull(operand(search, op, 1), operand(search, op, 2));
    default: break;
    }
    return tt_op_info(op->kind)->op_class == TT_CLASS_INTEGER && op->operand_count == 2
               ? of_binary(op->kind, operand(search, op, 0), operand(search, op, 1))
               : (Interval){0};
}

// Taking the low half of any other i64 is how a pair is unpacked.
static bool narrows_arithmetic(const TtOp *op) {
    const TtOp *source = op->kind == TT_OP_TRUNCI ? op->operands[0]->op : NULL;
    return source && tt_op_has_attribute(source->kind, TT_ATTR_OVERFLOW);
}

static bool follow(void *context, TtOp *op) {
    const RangeSearch *search = context;
    if (op->kind == TT_OP_FOR && is_i32(op->operands[0]) && !op->attributes.unsigned_cmp)
        search->intervals[op->regions[0].arguments[0].id] =
            hull(operand(search, op, 0), operand(search, op, 1));
    for (uint32_t r = 0; r < op->result_count; r++) {
        if (!is_i32(&op->results[r]))
            continue;
        Interval interval = of_result(search, op, r);
        bool fits = interval.low >= INT32_MIN && interval.high <= INT32_MAX;
        search->intervals[op->results[r].id] = fits ? interval : (Interval){0};
        search->may_wrap[op->id] =
            narrows_arithmetic(op) || (!fits && tt_op_has_attribute(op->kind, TT_ATTR_OVERFLOW));
        *search->any |= search->may_wrap[op->id];
    }
    return true;
}

bool tt_find_possible_wraps(const TtLaunch *launch, bool *may_wrap, bool *any) {
    const TtRegion *body = &launch->entry->body;
    RangeSearch search = {launch, calloc((size_t)launch->entry->value_count + 1, sizeof(Interval)),
                          may_wrap, any};
    *any = false;
    if (!search.intervals)
        return false;
    for (uint32_t i = 0; i < body->argument_count; i++) {
        int64_t value = tt_integer_signed(TT_I32, launch->arguments[i] & UINT32_MAX);
        if (is_i32(&body->arguments[i]))
            search.intervals[body->arguments[i].id] = between(value, value);
    }
    tt_region_walk(body, follow, &search);
    free(search.intervals);
    return true;
}
