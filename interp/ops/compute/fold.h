// Reductions and scans whose body is one op with a vector loop, which need no steps for it.
#ifndef TT_INTERP_FOLD_H
#define TT_INTERP_FOLD_H

#include "interp/ops/ops.h"

// A tile seen as outer x length x inner, where `length` is the axis that is combined.
typedef struct {
    size_t outer, length, inner;
} TtSlices;

TtSlices tt_slices_of(const TtOp *op);

// Returns false, having planned nothing, if the op is not of that kind.
bool tt_plan_fold(TtPlanner *planner, const TtOp *op);

#endif
