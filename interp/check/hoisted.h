// Loads that a compiler has moved above the test that guards them.
//
// cuTile hoists whatever does not change out of a loop, even one that may end before the load, and
// a helper with an early return is such a loop. So if all uses of a load lie under later control
// flow, its being out of bounds or in a race is a fault only once one of them runs.
#ifndef TT_INTERP_HOISTED_H
#define TT_INTERP_HOISTED_H

#include "interp/block/block.h"

// A finding that is described before it is known whether, and as what, it will be reported.
static inline TtFinding tt_draft(TtFindingKind kind, const TtOp *op, uint64_t count) {
    return (TtFinding){
        .kind = kind, .op = op, .count = count, .lane = -1, .buffer = -1, .parameter = -1};
}

// Reports an access that cannot be made, or if it is such a load, keeps the fault for later. While
// the block runs, the caller goes on without the lanes at fault.
void tt_report_refusal(TtBlock *block, const TtFinding *draft);

// For a load that takes part in the search for races: if it is such a load, returns true, and has
// its moment withdrawn should nothing use it.
bool tt_watch_load(TtBlock *block, const TtOp *load, TtMoment moment);
// For a load that is watched: a race to describe, which is reported later; or NULL.
TtFinding *tt_defer_race(TtBlock *block, const TtOp *load, const TtOp *other_op);

// By op id: whether it is a use of such a load. NULL if memory runs out.
const bool *tt_find_guarded_uses(const TtLaunch *launch, TtArena *arena);
// A load whose fault would be reported if the op ran, or NULL.
const TtOp *tt_deferred_load_behind(const TtBlock *block, const TtOp *op);

// These two are for a block that has `deferred` faults: before each step, and once it has finished.
void tt_look_for_use(TtBlock *block, const TtStep *step);
void tt_settle_deferred(TtBlock *block);
void tt_deferred_free(TtBlock *block);

#endif
