// Atomic updates. Blocks that have any run one at a time, so these are plain reads and writes.
#ifndef TT_INTERP_ATOMIC_H
#define TT_INTERP_ATOMIC_H

#include "interp/ops/memory/pointer.h"

// How the op combines an element with its operand.
const TtLaneOp *tt_plan_update(TtPlanner *planner, const TtOp *op, TtElement element);

// Updates a span of an access that has begun.
bool tt_update_span(TtAccess *access, const TtLaneOp *update, const TtSpan *span);

// Counters and sums are most of all atomics. Returns false, having done nothing, if the access
// needs more care. Any search for races is over.
bool tt_add_quickly(const TtPointerAccess *pointers, const TtLaneOp *update);

const TtStep *tt_run_pointer_atomic(TtBlock *block, const TtStep *step);

#endif
