// The steps that take a loop round.
#ifndef TT_INTERP_LOOP_H
#define TT_INTERP_LOOP_H

#include "interp/ops/ops.h"

// Each plans its op's body and what repeats it. The carried values are in place already.
void tt_plan_for(TtPlanner *planner, const TtScopePlan *scope);
void tt_plan_loop(TtPlanner *planner, const TtScopePlan *scope);

// For a step whose inputs decide where the block goes.
void tt_mark_branch(TtBlock *block, const TtStep *step);

#endif
