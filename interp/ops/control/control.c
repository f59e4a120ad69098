// Branches, and how values pass into and out of regions.
#include <inttypes.h>
#include <string.h>

#include "interp/block/finding.h"
#include "interp/block/poison.h"
#include "interp/ops/ops.h"

// The steps that take a loop round.

// For a step whose inputs decide where the block goes.
static void check_branch(TtBlock *block, const TtStep *step) {
    const char *what = step->op->kind == TT_OP_FOR ? "the bounds of a loop" : "a branch";
    for (uint32_t i = 0; i < step->in_count; i++)
        if (!tt_require_good(block, step->op, step->in[i], what))
            return;
}

typedef struct {
    TtSlot *counter;
    uint64_t sign; // the bit to flip so that unsigned comparisons order the counter's values
    int64_t work;  // of one iteration
} For;

enum { LOWER_BOUND, UPPER_BOUND, STRIDE };

static void set_counter(TtBlock *block, const TtStep *step, uint64_t bits) {
    const For *plan = step->detail;
    TtElement element = step->op->operands[0]->type->element;
    tt_element_set(element, tt_at(block, plan->counter), 0, tt_integer_wrap(element, bits));
}

static const TtStep *run_for_entry(TtBlock *block, const TtStep *step) {
    const For *plan = step->detail;
    uint64_t lower = tt_scalar(block, step->in[LOWER_BOUND]);
    uint64_t stride = tt_scalar(block, step->in[STRIDE]);
    if ((lower ^ plan->sign) >= (tt_scalar(block, step->in[UPPER_BOUND]) ^ plan->sign))
        return step->target;
    set_counter(block, step, lower);
    if (stride != 0 && !(stride & plan->sign))
        return step->next;
    TtFinding *finding = tt_finding_add_fatal(block, TT_FINDING_HANG, step->op, NULL, 1);
    if (finding) {
        TT_SAY(finding->message, "the loop's step is %" PRId64 ", so it never reaches its bound",
               tt_integer_signed(step->op->operands[0]->type->element, stride));
        TT_SAY(finding->hint, "the step of a `for` must be positive");
    }
    return NULL;
}

static const TtStep *run_for_again(TtBlock *block, const TtStep *step) {
    const For *plan = step->detail;
    uint64_t counter = tt_scalar(block, plan->counter) ^ plan->sign;
    uint64_t upper = tt_scalar(block, step->in[0]) ^ plan->sign;
    uint64_t stride = tt_scalar(block, step->in[1]);
    if (counter >= upper || upper - counter <= stride)
        return step->next;
    set_counter(block, step, (counter + stride) ^ plan->sign);
    return tt_block_spend(block, plan->work, step->op) ? step->target : NULL;
}

// Returns the label of the body's first step, and sets `work` to what one pass costs.
static TtStep *plan_body(TtPlanner *planner, const TtScopePlan *scope, int64_t *work) {
    enum { COST_OF_GOING_ROUND = 32 };
    int64_t before = planner->program->work;
    TtStep *top = tt_plan_label(planner);
    tt_plan_open_repeat(planner);
    tt_plan_place(planner, top);
    tt_plan_region(planner, scope->op->regions);
    tt_plan_place(planner, scope->again);
    *work = planner->program->work - before + COST_OF_GOING_ROUND;
    return top;
}

// Each plans its op's body and what repeats it. The carried values are in place already.
static void plan_for(TtPlanner *planner, const TtScopePlan *scope) {
    const TtOp *op = scope->op;
    For *plan = TT_PLAN_NEW(planner, For, 1);
    TtSlot **bounds = tt_plan_use_all(planner, op->operands, 3);
    plan->counter = tt_plan_define(planner, op->regions[0].arguments);
    if (!op->attributes.unsigned_cmp)
        plan->sign = UINT64_C(1) << (tt_format(op->operands[0]->type->element)->bits - 1);
    TtStep *entry =
        tt_plan_step(planner, op, run_for_entry, (TtSlots){bounds, 3}, TT_SLOTS(plan->counter));
    entry->spread = check_branch;
    entry->target = scope->done;
    TtStep *top = plan_body(planner, scope, &plan->work);
    TtStep *again = tt_plan_step(planner, op, run_for_again,
                                 TT_SLOTS(bounds[UPPER_BOUND], bounds[STRIDE]), TT_NO_SLOTS);
    tt_plan_keep(planner, plan->counter);
    tt_plan_close_repeat(planner);
    again->target = top;
    entry->detail = again->detail = plan;
}

// A `loop` is stuck if it comes back to the values that it carried earlier, with no memory changed
// in between. The values are remembered at each power of two, which finds a cycle of any length.
typedef struct {
    TtSlot *memo;
    int64_t work;
    bool polls; // it has an access that may be waiting for another block
} Loop;

typedef struct {
    uint64_t iterations;
    uint64_t changes, pauses; // the block's, when `carried` was taken
    uint8_t carried[];
} Memo;

static const TtStep *run_loop_entry(TtBlock *block, const TtStep *step) {
    ((Memo *)tt_at(block, step->out[0]))->iterations = 0;
    return step->next;
}

static bool is_as_remembered(const TtBlock *block, const TtStep *step, const Memo *memo) {
    if (memo->iterations == 0 || memo->changes != block->changes || memo->pauses != block->pauses)
        return false;
    const uint8_t *at = memo->carried;
    for (uint32_t i = 0; i < step->in_count; at += step->in[i++]->bytes)
        if (memcmp(at, tt_at(block, step->in[i]), step->in[i]->bytes) != 0)
            return false;
    return true;
}

static void remember(TtBlock *block, const TtStep *step, Memo *memo) {
    uint8_t *at = memo->carried;
    for (uint32_t i = 0; i < step->in_count; at += step->in[i++]->bytes)
        memcpy(at, tt_at(block, step->in[i]), step->in[i]->bytes);
    memo->changes = block->changes;
    memo->pauses = block->pauses;
    block->watching = true;
}

static const TtStep *set_aside(TtBlock *block, const TtStep *step, TtBlockStatus status) {
    block->status = status;
    block->next = step->target;
    block->waiting_in = step->op;
    block->pauses++;
    return NULL;
}

static const TtStep *run_loop_again(TtBlock *block, const TtStep *step) {
    enum { PATIENCE = 1 << 12 };
    const Loop *plan = step->detail;
    Memo *memo = tt_at(block, plan->memo);
    if (!tt_block_spend(block, plan->work, step->op))
        return NULL;
    if (is_as_remembered(block, step, memo)) {
        memo->iterations = 0;
        return set_aside(block, step, TT_BLOCK_STUCK);
    }
    memo->iterations++;
    if (memo->iterations & (memo->iterations - 1))
        return step->target;
    remember(block, step, memo);
    // A wait that counts its tries, or takes a lock to look, never repeats exactly.
    if (plan->polls && memo->iterations >= PATIENCE && block->run->block_count > 1)
        return set_aside(block, step, TT_BLOCK_YIELDING);
    return step->target;
}

static bool is_unordered(void *context, TtOp *op) {
    (void)context;
    return op->attributes.memory_order == TT_WEAK || op->result_count < 2;
}

static void plan_loop(TtPlanner *planner, const TtScopePlan *scope) {
    const TtOp *op = scope->op;
    Loop *plan = TT_PLAN_NEW(planner, Loop, 1);
    TtSlot **tiles = TT_PLAN_NEW(planner, TtSlot *, op->operand_count);
    uint32_t count = 0;
    size_t bytes = sizeof(Memo);
    for (uint32_t i = 0; i < op->operand_count; i++) {
        if (scope->carried[i]->lanes > 0) {
            tiles[count++] = scope->carried[i];
            bytes += scope->carried[i]->bytes;
        }
    }
    plan->memo = tt_plan_raw_slot(planner, 0, bytes);
    plan->polls = !tt_region_walk(op->regions, is_unordered, NULL);
    tt_plan_step(planner, op, run_loop_entry, TT_NO_SLOTS, TT_SLOTS(plan->memo));
    TtStep *top = plan_body(planner, scope, &plan->work);
    TtStep *again = tt_plan_step(planner, op, run_loop_again, (TtSlots){tiles, count}, TT_NO_SLOTS);
    tt_plan_keep(planner, plan->memo);
    tt_plan_close_repeat(planner);
    again->target = top;
    again->detail = plan;
}

const TtStep *tt_run_nothing(TtBlock *block, const TtStep *step) {
    (void)block;
    return step->next;
}

const TtStep *tt_run_end(TtBlock *block, const TtStep *step) {
    (void)step;
    block->status = TT_BLOCK_FINISHED;
    return NULL;
}

// Assigns to all of `to` at once, and then jumps to `target` if there is one. The slots of `to`
// were made one after another.
static void plan_passing(TtPlanner *planner, const TtOp *op, TtSlot *const *to, TtSlot *const *from,
                         uint32_t count, TtStep *target) {
    TtSlot **sources = TT_PLAN_NEW(planner, TtSlot *, count);
    TtSlot **targets = TT_PLAN_NEW(planner, TtSlot *, count);
    uint32_t moves = 0;
    for (uint32_t i = 0; i < count; i++) {
        if (from[i] == to[i] || to[i]->bytes == 0)
            continue;
        sources[moves] = from[i];
        if (from[i]->id - to[0]->id < count) { // it is about to be overwritten
            sources[moves] = tt_plan_raw_slot(planner, from[i]->lanes, from[i]->bytes);
            tt_plan_step(planner, op, tt_run_copies, TT_SLOTS(from[i]), TT_SLOTS(sources[moves]));
        }
        targets[moves++] = to[i];
    }
    tt_plan_step(planner, op, tt_run_copies, (TtSlots){sources, moves}, (TtSlots){targets, moves})
        ->target = target;
}

static const TtStep *run_if(TtBlock *block, const TtStep *step) {
    return *(const uint8_t *)tt_at(block, step->in[0]) ? step->next : step->target;
}

static void plan_if(TtPlanner *planner, TtScopePlan *scope) {
    const TtOp *op = scope->op;
    TtSlot *condition = tt_plan_use(planner, op->operands[0]);
    TtStep *branch = tt_plan_step(planner, op, run_if, TT_SLOTS(condition), TT_NO_SLOTS);
    branch->spread = check_branch;
    branch->target = tt_plan_label(planner);
    tt_plan_region(planner, &op->regions[0]);
    tt_plan_place(planner, branch->target);
    tt_plan_region(planner, &op->regions[1]);
    tt_plan_place(planner, scope->done);
}

static void plan_repetition(TtPlanner *planner, TtScopePlan *scope) {
    const TtOp *op = scope->op;
    TtOperands initial = tt_op_operands(op, TT_OPERAND_INITIAL);
    bool counts = op->kind == TT_OP_FOR;
    scope->again = tt_plan_label(planner);
    scope->carried = TT_PLAN_NEW(planner, TtSlot *, initial.count);
    for (uint32_t i = 0; i < initial.count; i++)
        scope->carried[i] = tt_plan_define(planner, &op->regions[0].arguments[counts + i]);
    plan_passing(planner, op, scope->carried,
                 tt_plan_use_all(planner, initial.values, initial.count), initial.count, NULL);
    (counts ? plan_for : plan_loop)(planner, scope);
    tt_plan_place(planner, scope->done);
    if (counts && planner->style == TT_PLAN_LITERAL)
        plan_passing(planner, op, scope->results, scope->carried, initial.count, NULL);
    for (uint32_t i = 0; counts && planner->style != TT_PLAN_LITERAL && i < initial.count; i++)
        planner->program->slot_of[op->results[i].id] = scope->carried[i];
}

void tt_plan_control(TtPlanner *planner, const TtOp *op) {
    TtScopePlan scope = {.op = op, .done = tt_plan_label(planner), .outer = planner->scope};
    if (op->kind != TT_OP_FOR || planner->style == TT_PLAN_LITERAL)
        scope.results = tt_plan_define_all(planner, op->results, op->result_count);
    planner->scope = &scope;
    (op->kind == TT_OP_IF ? plan_if : plan_repetition)(planner, &scope);
    planner->scope = scope.outer;
}

void tt_plan_terminator(TtPlanner *planner, const TtOp *op) {
    const TtScopePlan *scope = planner->scope;
    if (op->kind == TT_OP_RETURN) {
        tt_plan_step(planner, op, tt_run_end, TT_NO_SLOTS, TT_NO_SLOTS);
        return;
    }
    if (tt_op_info(scope->op->kind)->op_class == TT_CLASS_COMBINE)
        return;
    while (op->kind != TT_OP_YIELD && scope->op->kind == TT_OP_IF)
        scope = scope->outer;
    bool repeats = op->kind == TT_OP_CONTINUE;
    plan_passing(planner, op, repeats ? scope->carried : scope->results,
                 tt_plan_use_all(planner, op->operands, op->operand_count), op->operand_count,
                 repeats ? scope->again : scope->done);
}
