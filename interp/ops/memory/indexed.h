// Accesses through one pointer and a tile of offsets, without making the tile of pointers.
//
// Such an op gets two routes. The quick one works on the offsets, which are often half as wide, and
// gives way at the first doubt. Only then does the `offset` op run, followed by the usual access.
#ifndef TT_INTERP_INDEXED_H
#define TT_INTERP_INDEXED_H

#include "interp/ops/memory/access.h"

// Plans the quick route of an access whose `offset` was put off. Set its target to what follows the
// usual route. `results` are the op's.
TtStep *tt_plan_indexed(TtPlanner *planner, const TtOp *op, TtSlots results, TtAccessPlan *plan);

#endif
