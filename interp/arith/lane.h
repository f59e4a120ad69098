// The reference arithmetic: what each lanewise op gives for one lane. Vector loops are only faster
// ways to the same bits.
#ifndef TT_INTERP_LANE_H
#define TT_INTERP_LANE_H

#include "interp/interp.h"

// Why a lane is bad. Where two meet, the later one in this list is kept.
typedef enum {
    TT_POISON_NONE,
    TT_POISON_WRAPPED_INDEX, // traced; see block/poison.h
    TT_POISON_EXCUSED,       // its cause has been reported, and the launch has gone past that
    TT_POISON_NOT_FINITE,    // traced
    TT_POISON_UNWRITTEN,     // traced
    TT_POISON_VIEW_EDGE,
    TT_POISON_MASKED_LOAD,
    TT_POISON_MASKED_ATOMIC,
    TT_POISON_WIDE_SHIFT,
    TT_POISON_NEGATIVE_SCALE,
    TT_POISON_FALSE_ASSUME,
    TT_POISON_FLOAT_RANGE,
    TT_POISON_WRAPPED,
    TT_POISON_STRAY_POINTER,
    TT_POISON_GATHER_INDEX,
    TT_POISON_LANE_INDEX,
    TT_POISON_ZERO_DIVISOR,
    TT_POISON_UNKNOWN, // it comes from data, under `addresses_only`
} TtPoisonKind;

// A lanewise op with everything settled that its result depends on.
typedef struct {
    TtOpKind kind;
    TtElement from;   // of the first operand; for select, of the values
    TtElement second; // of the second operand
    TtElement to;
    TtRounding rounding;
    TtOverflow overflow;
    TtPredicate predicate;
    TtFunction function;
    bool is_signed, ordered, propagate_nan;
    bool flush_operands, flush_result;
    bool clamps_finite, clamps_infinite; // ftoi does so without a fault
    bool negate_product, negate_addend;  // of an fma that was contracted from a subf
    uint8_t pointee_bytes;
} TtLaneOp;

// Operands that the op does not have are ignored. `fault` is only ever set, never cleared.
uint64_t tt_lane(const TtLaneOp *op, uint64_t a, uint64_t b, uint64_t c, TtPoisonKind *fault);

// f16 and bf16 compute these in f32 and round again.
bool tt_goes_through_f32(TtOpKind kind);

#endif
