// Arithmetic between a tile and one value for each of its rows, as in `x - max(x)`. The loop takes
// those values as they are, so the broadcast that repeats them need not run.
#include "interp/block/copy.h"
#include "interp/block/poison.h"
#include "interp/ops/compute/lanewise.h"

enum { SHORTEST_ROW = 16 };

typedef struct {
    TtRepeatedLoop loop;
    const TtValue *tile, *repeated;
    const TtValue *values; // one for each row, in its first lanes
    size_t rows, columns;
} Repeated;

static bool find_rows(Repeated *plan) {
    const TtOp *op = plan->repeated->op;
    plan->values = plan->repeated;
    plan->columns = plan->repeated->type->count;
    if (op && op->kind == TT_OP_BROADCAST) {
        TtCopy copy = tt_rearrangement(op);
        if (copy.rank == 0 || copy.rank > 2 || copy.axes[copy.rank - 1].from != 0)
            return false;
        plan->values = op->operands[0];
        plan->columns = copy.axes[copy.rank - 1].count;
    } else if (!op || op->kind != TT_OP_CONSTANT || op->attributes.value.count != 1) {
        return false;
    }
    plan->rows = plan->repeated->type->count / plan->columns;
    return plan->columns >= SHORTEST_ROW;
}

static bool find_repeated(const TtPlanner *planner, const TtOp *op, Repeated *plan) {
    if (!planner->simd || planner->style == TT_PLAN_LITERAL ||
        planner->options->variation.contract || !tt_op_is_lanewise(op->kind) ||
        op->operand_count != 2)
        return false;
    TtLaneOp lane_op = tt_describe_lanewise(planner->launch, planner->options, op);
    const TtLoopRow *row = tt_direct_loop(planner->simd, &lane_op);
    if (!row || !row->repeated)
        return false;
    *plan = (Repeated){.loop = row->repeated, .tile = op->operands[0], .repeated = op->operands[1]};
    if (find_rows(plan))
        return true;
    plan->tile = op->operands[1];
    plan->repeated = op->operands[0];
    return (op->kind == TT_OP_ADDF || op->kind == TT_OP_MULF) && find_rows(plan);
}

static bool note_op(void *context, TtOp *op) {
    TtPlanner *planner = context;
    Repeated plan;
    if (find_repeated(planner, op, &plan) && plan.values != plan.repeated) {
        TtUses *uses = &planner->uses[plan.repeated->id];
        uses->put_off = ++uses->by_row == uses->count;
    }
    return true;
}

void tt_find_needless_broadcasts(TtPlanner *planner) {
    tt_region_walk(&planner->launch->entry->body, note_op, planner);
}

static const TtStep *run_repeated(TtBlock *block, const TtStep *step) {
    const Repeated *plan = step->detail;
    tt_prefetch_some(&block->prefetches, step->lanes);
    plan->loop(tt_at(block, step->out[0]), tt_at(block, step->in[0]), tt_at(block, step->in[1]),
               plan->rows, plan->columns);
    return step->next;
}

static void poison_repeated(TtBlock *block, const TtStep *step) {
    const Repeated *plan = step->detail;
    const TtPoison *tile = tt_poison_of(block, step->in[0]);
    const TtPoison *values = tt_poison_of(block, step->in[1]);
    TtPoison *out = tt_edit_poison(block, step->out[0]);
    for (size_t row = 0, lane = 0; out && row < plan->rows; row++)
        for (size_t end = lane + plan->columns; lane < end; lane++)
            out[lane] = tt_graver(tt_poison_at(tile, lane), tt_poison_at(values, row));
}

bool tt_plan_repeated(TtPlanner *planner, const TtOp *op) {
    Repeated found;
    if (!find_repeated(planner, op, &found))
        return false;
    Repeated *plan = TT_PLAN_NEW(planner, Repeated, 1);
    *plan = found;
    TtSlots in = TT_SLOTS(tt_plan_use(planner, plan->tile), tt_plan_use(planner, plan->values));
    TtSlot *out = tt_plan_define(planner, op->results);
    TtStep *step = tt_plan_step(planner, op, run_repeated, in, TT_SLOTS(out));
    step->detail = plan;
    step->spread = poison_repeated;
    return true;
}
