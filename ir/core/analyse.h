// Facts about the ops of a verified entry, beyond what their rows in ops.def say. None of this is
// arithmetic, so both sides of a diff may use it.
#ifndef TT_IR_ANALYSE_H
#define TT_IR_ANALYSE_H

#include "ir/core/module.h"

// Fills in, by value id, how many operands each value is.
void tt_count_uses(const TtEntry *entry, uint32_t *counts);

// Whether the region holds, at any depth, an op with any of these TtOpProperty.
bool tt_region_has(const TtRegion *region, unsigned properties);
// Whether running the op can change memory, print, or leave the region that it is in.
bool tt_op_has_effect(const TtOp *op);

// Whether the language lets the result be a little off: a maths function, or `approx` or `full`.
bool tt_op_is_approximate(const TtOp *op);
// Which operand of an addf or subf is a product that may fuse into it, or -1. The two ops must
// round and flush alike.
int tt_op_fusable_operand(const TtOp *op);
// Whether `product` is a mulf and `sum` an addf or a subf that round and flush alike.
bool tt_ops_may_fuse(const TtOp *product, const TtOp *sum);
// The product that may fuse into that operand of a sum, seen through negf and moves; or NULL.
const TtOp *tt_fusable_product(const TtOp *sum, int operand);
// The same for an operand that a select has chosen, which a compiler may fold away. `arm` is set to
// the select's operand that the product is.
const TtOp *tt_selected_product(const TtOp *sum, int operand, int *arm);
// The value that this one was reshaped, broadcast or permuted from, or else itself.
const TtValue *tt_moved_value(const TtValue *value);
// If the op adds a reduction or a matrix product to a sum that a loop carries: that sum. Otherwise
// NULL. A compiler may move such a reduction out of the loop.
const TtValue *tt_carried_sum(const TtOp *op);

// What the integers that are computed from floats may do.
typedef struct {
    bool steer;  // a branch, an index, an address or a mask
    bool spread; // that, or one of their lanes reaches many, or several stores
} TtFlipEffects;

// False if memory runs out.
bool tt_flip_effects(const TtEntry *entry, TtFlipEffects *effects);

// For a memory op: its view or its pointers, and the type of the tile that it reads or writes.
const TtValue *tt_access_target(const TtOp *op);
const TtType *tt_access_tile(const TtOp *op);

// Whether a memory op is not atomic with respect to other blocks.
static inline bool tt_op_is_plain_access(const TtOp *op) {
    return op->attributes.memory_order == TT_WEAK || op->attributes.scope == TT_SCOPE_BLOCK;
}

// Lanes of a tile: `count` of them, `step` apart.
typedef struct {
    size_t first, count, step;
} TtLaneRun;

// The lanes of an operand that lane `lane` of the result comes from; all, if that is not plain.
TtLaneRun tt_lanes_behind(const TtOp *op, uint32_t operand, const TtType *result, size_t lane);

#endif
