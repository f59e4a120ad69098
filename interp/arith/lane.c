// One lane of any lanewise op, with the comparisons and conversions themselves.
#include "interp/arith/lane.h"

#include <math.h>

#include "interp/arith/exact.h"

static bool holds(TtPredicate predicate, bool less, bool equal) {
    switch (predicate) {
    case TT_EQ: return equal;
    case TT_NE: return !equal;
    case TT_LT: return less;
    case TT_LE: return less || equal;
    case TT_GT: return !less && !equal;
    default: return !less;
    }
}

static uint64_t operand(const TtLaneOp *op, uint64_t bits) {
    return op->flush_operands ? tt_flushed(op->from, bits) : bits;
}

static uint64_t result(const TtLaneOp *op, uint64_t bits) {
    return op->flush_result ? tt_flushed(op->to, bits) : bits;
}

static bool compare_floats(const TtLaneOp *op, uint64_t a, uint64_t b) {
    double x = tt_float_value(op->from, operand(op, a));
    double y = tt_float_value(op->from, operand(op, b));
    return isnan(x) || isnan(y) ? !op->ordered : holds(op->predicate, x < y, x == y);
}

static bool compare_integers(const TtLaneOp *op, uint64_t a, uint64_t b) {
    bool less =
        op->is_signed ? tt_integer_signed(op->from, a) < tt_integer_signed(op->from, b) : a < b;
    return holds(op->predicate, less, a == b);
}

static uint64_t float_to_float(const TtLaneOp *op, uint64_t a) {
    // Tile IR saturates: e4m3 has a NaN and e5m2 has infinities, but neither is given.
    bool is_nan = tt_float_is_nan(op->from, a);
    if (op->to == TT_F8E4M3FN && is_nan)
        return tt_format(op->to)->largest;
    if (op->to == TT_F8E5M2 && !is_nan && !tt_float_is_finite(op->from, a))
        return tt_format(op->to)->largest | (a & tt_sign_bit(op->from) ? tt_sign_bit(op->to) : 0);
    return result(op, tt_float_convert(op->to, op->from, operand(op, a), op->rounding));
}

static uint64_t integer_to_float(const TtLaneOp *op, uint64_t a) {
    int64_t value = tt_integer_signed(op->from, a);
    bool negative = op->is_signed && value < 0;
    TtReal real = {.negative = negative, .significand = negative ? -(uint64_t)value : a};
    return tt_round(op->to, real, op->rounding);
}

static uint64_t float_to_integer(const TtLaneOp *op, uint64_t a, TtFault *fault) {
    int value_bits = tt_format(op->to)->bits - op->is_signed;
    double x = trunc(tt_float_value(op->from, a)), limit = ldexp(1, value_bits);
    if (x < limit && x >= (op->is_signed ? -limit : 0))
        return tt_integer_wrap(op->to, x < 0 ? (uint64_t)(int64_t)x : (uint64_t)x);
    if (!(isinf(x) ? op->clamps_infinite : op->clamps_finite))
        *fault = TT_FAULT_FLOAT_RANGE;
    uint64_t highest = tt_integer_wrap(op->to, UINT64_MAX) >> op->is_signed;
    return isnan(x) ? 0 : x > 0 ? highest : tt_integer_wrap(op->to, ~highest);
}

static uint64_t offset_pointer(const TtLaneOp *op, uint64_t pointer, uint64_t b, TtFault *fault) {
    int64_t bytes;
    bool overflowed =
        __builtin_mul_overflow(tt_integer_signed(op->second, b), op->pointee_bytes, &bytes);
    uint64_t moved = pointer + (uint64_t)bytes;
    if (overflowed || tt_window_of(moved) != tt_window_of(pointer))
        *fault = overflowed ? TT_FAULT_WRAPPED : TT_FAULT_STRAY_POINTER;
    return moved;
}

uint64_t tt_lane(const TtLaneOp *op, uint64_t a, uint64_t b, uint64_t c, TtFault *fault) {
    switch (op->kind) {
    case TT_OP_CMPF: return compare_floats(op, a, b);
    case TT_OP_CMPI: return compare_integers(op, a, b);
    case TT_OP_SELECT: return a ? b : c;
    case TT_OP_OFFSET: return offset_pointer(op, a, b, fault);
    case TT_OP_FTOF: return float_to_float(op, a);
    case TT_OP_ITOF: return integer_to_float(op, a);
    case TT_OP_FTOI: return float_to_integer(op, a, fault);
    default:
        return tt_is_float(op->from) ? tt_float_lane(op, a, b, c)
                                     : tt_integer_lane(op, a, b, fault);
    }
}
