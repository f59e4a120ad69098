// Finds i32 arithmetic that wraps on its way to an address or a bounds check.
//
// Wrapping is defined, and hashes and random numbers rely on it. So a wrapped lane is followed only
// through the ops that indices are made of, and not through a remainder, an xor, a mask of low bits
// or a long shift right, which is how a hash is mixed and cut down to an index.
#ifndef TT_INTERP_WRAP_H
#define TT_INTERP_WRAP_H

#include "interp/block/poison.h"
#include "interp/plan/planner.h"

// Sets the run's `wraps`, unless no index can wrap in this launch. False if memory runs out.
bool tt_find_index_ops(TtInterpreter *run);

// After the step of a lanewise op: plans its check, if it needs one.
void tt_plan_wrap_check(TtPlanner *planner, const TtStep *step);

// Clears the wrapped lanes of a lanewise step's result, unless that is still an index.
void tt_drop_wraps(TtBlock *block, const TtStep *step);

// If an index that wrapped is what has taken an access out of bounds, reports that as the end of
// the launch in place of the access's own fault, and returns true.
bool tt_blame_wrap(TtBlock *block, const TtFinding *draft);
// Whether a finding is one of those.
bool tt_wrap_went_out_of_bounds(const TtFinding *finding);

#endif
