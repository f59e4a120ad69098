// Counts how often ops run, and how often masks and edges cut lanes off. The counting is done by
// steps of its own, so a launch that does not ask for it has none.
#ifndef TT_INTERP_COVERAGE_H
#define TT_INTERP_COVERAGE_H

#include "interp/ops/ops.h"

// Counts of 0, by op id, in one allocation. NULL if memory runs out.
TtOpCoverage *tt_op_coverage_new(const TtEntry *entry);
// Comes before the op's own steps.
void tt_plan_coverage(TtPlanner *planner, const TtOp *op);

#endif
