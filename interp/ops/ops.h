// Each class of op plans its own steps.
#ifndef TT_INTERP_OPS_H
#define TT_INTERP_OPS_H

#include "interp/block/block.h"
#include "interp/plan/planner.h"

// Free the program whether or not this succeeds. A failure sets the run's error.
bool tt_program_build(TtProgram *program, const TtInterpreter *run, TtPlanStyle style);
void tt_program_free(TtProgram *program);

void tt_plan_region(TtPlanner *planner, const TtRegion *region);
void tt_plan_op(TtPlanner *planner, const TtOp *op);
// In place of that, under `addresses_only`.
void tt_plan_without_data(TtPlanner *planner, const TtOp *op);

void tt_plan_lanewise(TtPlanner *planner, const TtOp *op);
void tt_plan_shape(TtPlanner *planner, const TtOp *op);
void tt_plan_source(TtPlanner *planner, const TtOp *op);
void tt_plan_matrix(TtPlanner *planner, const TtOp *op);
void tt_plan_combine(TtPlanner *planner, const TtOp *op);
void tt_plan_control(TtPlanner *planner, const TtOp *op);
void tt_plan_terminator(TtPlanner *planner, const TtOp *op);
void tt_plan_view(TtPlanner *planner, const TtOp *op);
void tt_plan_memory(TtPlanner *planner, const TtOp *op);
void tt_plan_token(TtPlanner *planner, const TtOp *op);
// Before any op: a step for the search for races, if a Triton program's threads meet in it.
void tt_plan_meeting(TtPlanner *planner, const TtOp *op);
void tt_plan_check(TtPlanner *planner, const TtOp *op);
void tt_plan_assume(TtPlanner *planner, const TtOp *op);
// Before any op, under `covers`: a step that counts it.
void tt_plan_coverage(TtPlanner *planner, const TtOp *op);
// The counts, as 0, in one allocation. NULL if memory runs out.
TtOpCoverage *tt_op_coverage_new(const TtEntry *entry);

// For an op whose result has the very bytes of its first operand. They share a slot if they can.
void tt_plan_same_bytes(TtPlanner *planner, const TtOp *op);
// A scalar from outside a reduce or scan body, repeated for each lane that the body runs on.
TtSlot *tt_plan_widen(TtPlanner *planner, const TtValue *value, TtSlot *slot);

// Before any op is planned: sets `put_off` on the values that only the usual routes of accesses
// need. See memory/rows.h.
void tt_find_quick_routes(TtPlanner *planner);
// Likewise on the broadcasts that every user can do without.
void tt_find_needless_broadcasts(TtPlanner *planner);
// Plans a lanewise op that has such an operand. For any other it returns false.
bool tt_plan_repeated(TtPlanner *planner, const TtOp *op);
// The other factor, if the op multiplies integers by a constant 1. Otherwise NULL.
const TtValue *tt_times_one(const TtOp *op);

// Copies each input to the output beside it, poison included.
const TtStep *tt_run_copies(TtBlock *block, const TtStep *step);
const TtStep *tt_run_nothing(TtBlock *block, const TtStep *step);
const TtStep *tt_run_end(TtBlock *block, const TtStep *step);

// What the terminators of an op's regions need to know. Those of reduce and scan need nothing.
typedef struct TtScopePlan {
    const TtOp *op;
    TtSlot **results, **carried;
    TtStep *again, *done;
    struct TtScopePlan *outer;
} TtScopePlan;

#endif
