// One lane of the ops whose operands and result are integers. Each is worked out in 128 bits, where
// nothing overflows, and then wrapped.
#include "interp/arith/lane.h"

__extension__ typedef __int128 Wide;
__extension__ typedef unsigned __int128 UnsignedWide;

static Wide widen(TtElement element, uint64_t bits, bool is_signed) {
    return is_signed ? (Wide)tt_integer_signed(element, bits) : (Wide)bits;
}

static bool fits(TtElement element, Wide value, bool is_signed) {
    return widen(element, tt_integer_wrap(element, (uint64_t)value), is_signed) == value;
}

// The true result of an op that can wrap. Only an unsigned 64-bit product can pass 2^127, and then
// it comes out negative, which does not fit either.
static Wide unwrapped(const TtLaneOp *op, uint64_t a, uint64_t b, bool is_signed) {
    Wide x = widen(op->from, a, is_signed), y = widen(op->from, b, is_signed);
    switch (op->kind) {
    case TT_OP_ADDI: return x + y;
    case TT_OP_SUBI: return x - y;
    case TT_OP_MULI: return (Wide)((UnsignedWide)x * (UnsignedWide)y);
    case TT_OP_NEGI: return -x;
    case TT_OP_SHLI: return (Wide)((UnsignedWide)x << b);
    default: return x; // trunci
    }
}

static Wide wrapping(const TtLaneOp *op, uint64_t a, uint64_t b, TtFault *fault) {
    if (((op->overflow & TT_NO_SIGNED_WRAP) && !fits(op->to, unwrapped(op, a, b, true), true)) ||
        ((op->overflow & TT_NO_UNSIGNED_WRAP) && !fits(op->to, unwrapped(op, a, b, false), false)))
        *fault = TT_FAULT_WRAPPED;
    return unwrapped(op, a, b, false);
}

static Wide divide(const TtLaneOp *op, Wide x, Wide y, TtFault *fault) {
    if (y == 0) {
        *fault = TT_FAULT_ZERO_DIVISOR;
        return 0;
    }
    if (op->kind == TT_OP_REMI)
        return x % y;
    Wide quotient = x / y;
    bool inexact = x % y != 0, negative = (x < 0) != (y < 0);
    quotient += inexact && !negative && op->rounding == TT_ROUND_POSITIVE_INF;
    quotient -= inexact && negative && op->rounding == TT_ROUND_NEGATIVE_INF;
    if (!fits(op->to, quotient, op->is_signed))
        *fault = TT_FAULT_WRAPPED;
    return quotient;
}

static Wide compute(const TtLaneOp *op, uint64_t a, uint64_t b, TtFault *fault) {
    unsigned width = tt_format(op->from)->bits;
    Wide x = widen(op->from, a, op->is_signed), y = widen(op->from, b, op->is_signed);
    if ((op->kind == TT_OP_SHLI || op->kind == TT_OP_SHRI) && b >= width) {
        *fault = TT_FAULT_WIDE_SHIFT;
        return op->kind == TT_OP_SHRI && x < 0 ? -1 : 0;
    }
    switch (op->kind) {
    case TT_OP_ANDI: return a & b;
    case TT_OP_ORI: return a | b;
    case TT_OP_XORI: return a ^ b;
    case TT_OP_MINI: return x < y ? x : y;
    case TT_OP_MAXI: return x > y ? x : y;
    case TT_OP_ABSI: return tt_integer_signed(op->from, a) < 0 ? -a : a;
    case TT_OP_SHRI: return x < 0 ? ~(~x >> b) : x >> b;
    case TT_OP_MULHII: return (Wide)((UnsignedWide)a * b >> width);
    case TT_OP_EXTI: return x;
    case TT_OP_DIVI:
    case TT_OP_REMI: return divide(op, x, y, fault);
    default: return wrapping(op, a, b, fault);
    }
}

uint64_t tt_integer_lane(const TtLaneOp *op, uint64_t a, uint64_t b, TtFault *fault) {
    return tt_integer_wrap(op->to, (uint64_t)compute(op, a, b, fault));
}
