// Plans an op under `addresses_only`. Ops that do not steer are left out, and so is one that would
// steer by a value that is not known; the accesses that depend on it are then undecided.
#include <string.h>

#include "interp/block/poison.h"
#include "interp/check/hoisted.h"
#include "interp/check/steering.h"
#include "interp/ops/memory/audit.h"
#include "interp/ops/ops.h"
#include "ir/core/analyse.h"

// A view has no lanes, so only its slot's flag says that it is unknown. Where that came from is in
// the place of its first lane.
static TtPoison unknown_in(const TtBlock *block, const TtSlot *slot) {
    const TtPoison *poison = tt_poison_of(block, slot);
    for (size_t lane = 0; poison && lane < (slot->lanes ? slot->lanes : 1); lane++)
        if (tt_poison_kind(poison[lane]) == TT_POISON_UNKNOWN)
            return poison[lane];
    return 0;
}

static TtPoison unknown_input(const TtBlock *block, const TtStep *step) {
    TtPoison cause = 0;
    for (uint32_t i = 0; !cause && i < step->in_count; i++)
        cause = unknown_in(block, step->in[i]);
    return cause;
}

static const TtStep *make_unknown(TtBlock *block, const TtStep *step, TtPoison cause) {
    for (uint32_t i = 0; i < step->out_count; i++) {
        const TtSlot *slot = step->out[i];
        if (slot->bytes == 0)
            continue;
        TtPoison *poison = tt_edit_poison(block, slot);
        if (!poison)
            return NULL;
        tt_reclaim(block, slot);
        memset(tt_at(block, slot), 0, slot->bytes);
        for (size_t lane = 0; lane < (slot->lanes ? slot->lanes : 1); lane++)
            poison[lane] = cause;
    }
    return tt_go_on(block, step->next);
}

static const TtStep *run_unknown(TtBlock *block, const TtStep *step) {
    return make_unknown(block, step, tt_poison(TT_POISON_UNKNOWN, step->detail));
}

static const TtStep *run_guard(TtBlock *block, const TtStep *step) {
    return unknown_input(block, step) ? step->target : step->next;
}

// The ops that are not run if a guard fails, by their ids.
typedef struct {
    uint32_t first, end;
    bool ends_block; // since where it would go on is not known
} SkippedOps;

static const TtStep *run_skip(TtBlock *block, const TtStep *step) {
    const SkippedOps *skipped = step->detail;
    TtPoison cause = unknown_input(block, step);
    for (uint32_t id = skipped->first; id < skipped->end && tt_running(block); id++) {
        const TtOp *op = block->run->ops[id];
        const TtOp *load = tt_deferred_load_behind(block, op);
        if (load)
            tt_leave_undecided(block, load, cause, "whether it is used");
        if (tt_op_info(op->kind)->op_class == TT_CLASS_MEMORY)
            tt_leave_undecided(block, op, cause, op == step->op ? "its index" : "whether it runs");
    }
    if (skipped->ends_block && tt_running(block))
        return tt_run_end(block, step);
    return make_unknown(block, step, cause);
}

typedef struct {
    const TtFlow *flow;
    const TtOp *op;
    SkippedOps *skipped;
} SkipSearch;

static bool note_skipped(void *context, TtOp *op) {
    const SkipSearch *search = context;
    const TtOp *loop = tt_enclosing_loop(search->flow, op);
    search->skipped->end = op->id + 1;
    search->skipped->ends_block |=
        op->kind == TT_OP_RETURN ||
        (tt_op_has(op->kind, TT_PROP_JUMPS) && loop->id < search->op->id);
    return true;
}

static const SkippedOps *plan_skipped(TtPlanner *planner, const TtOp *op) {
    const TtFlow *flow = &planner->run->steering->flow;
    SkippedOps *skipped = TT_PLAN_NEW(planner, SkippedOps, 1);
    *skipped = (SkippedOps){.first = op->id, .end = op->id + 1};
    for (int r = 0; r < tt_op_info(op->kind)->regions; r++)
        tt_region_walk(&op->regions[r], note_skipped, &(SkipSearch){flow, op, skipped});
    if (skipped->ends_block)
        skipped->end = planner->launch->entry->op_count;
    for (; skipped->ends_block && op; op = tt_enclosing_loop(flow, op))
        skipped->first = op->id;
    return skipped;
}

// The operands that the op cannot do without. A tile of pointers is sorted out lane by lane.
static TtOperands deciding_operands(const TtOp *op) {
    TtOperands indices = tt_op_operands(op, TT_OPERAND_INDICES);
    switch (tt_op_info(op->kind)->op_class) {
    case TT_CLASS_CONTROL:
        return (TtOperands){op->operands, op->kind == TT_OP_FOR ? 3 : op->kind == TT_OP_IF};
    case TT_CLASS_VIEW: // the others share their operand's slot
        return op->kind == TT_OP_MAKE_TENSOR_VIEW || op->results[0].type->kind == TT_TILE
                   ? tt_all_operands(op)
                   : (TtOperands){0};
    case TT_CLASS_MEMORY: { // a view comes just before its indices
        TtOperands view = tt_op_operands(op, TT_OPERAND_VIEW);
        return (TtOperands){view.values, view.count + indices.count};
    }
    default: return indices;
    }
}

static TtSlots slots_of_results(TtPlanner *planner, const TtOp *op) {
    TtSlot **slots = TT_PLAN_NEW(planner, TtSlot *, op->result_count);
    for (uint32_t r = 0; r < op->result_count; r++)
        slots[r] = planner->program->slot_of[op->results[r].id];
    return (TtSlots){slots, op->result_count};
}

static void plan_guarded(TtPlanner *planner, const TtOp *op, TtOperands deciding) {
    TtSlots in = {tt_plan_use_all(planner, deciding.values, deciding.count), deciding.count};
    TtStep *skip = tt_plan_label(planner), *done = tt_plan_label(planner);
    tt_plan_step(planner, op, run_guard, in, TT_NO_SLOTS)->target = skip;
    tt_plan_op(planner, op);
    tt_plan_step(planner, op, tt_run_copies, TT_NO_SLOTS, TT_NO_SLOTS)->target = done;
    tt_plan_place(planner, skip);
    tt_plan_step(planner, op, run_skip, in, slots_of_results(planner, op))->detail =
        plan_skipped(planner, op);
    tt_plan_place(planner, done);
}

void tt_plan_without_data(TtPlanner *planner, const TtOp *op) {
    const TtSteering *steering = planner->run->steering;
    TtOpClass op_class = tt_op_info(op->kind)->op_class;
    const TtValue *result = op->result_count ? op->results : NULL;
    const TtOp *origin = result ? steering->unknown_from[result->id] : NULL;
    if (op_class == TT_CLASS_MEMORY && !tt_moves_data(steering, op))
        origin = op;
    if (steering->is_guarded_use[op->id])
        tt_plan_step(planner, op, tt_run_nothing, TT_NO_SLOTS, TT_NO_SLOTS);
    TtOperands deciding = deciding_operands(op);
    bool checks_slice = op_class == TT_CLASS_SHAPE && deciding.count > 0;
    for (uint32_t i = 0; i < deciding.count; i++)
        checks_slice &= steering->needed.has[deciding.values[i]->id];
    if (op_class != TT_CLASS_TERMINATOR && op_class != TT_CLASS_MEMORY && !checks_slice &&
        (origin || !steering->is_kept[op->id]))
        tt_plan_define_all(planner, op->results, op->result_count);
    else if (op->kind == TT_OP_ASSUME && result->type->kind != TT_TILE)
        tt_plan_same_bytes(planner, op);
    else if (deciding.count > 0 && !planner->hoisting)
        plan_guarded(planner, op, deciding);
    else
        tt_plan_op(planner, op);
    if (origin && steering->needed.has[result->id])
        tt_plan_step(planner, op, run_unknown, TT_NO_SLOTS, slots_of_results(planner, op))->detail =
            origin;
}
