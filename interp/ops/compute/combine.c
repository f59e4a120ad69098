// reduce and scan with any body. Each operand is copied to a work slot with one row for each
// element along the axis. Batches of pairs are then fed from there to the body's steps, and
// collected back.
#include "interp/check/marks.h"
#include "interp/ops/compute/fold.h"
#include "interp/ops/compute/rounds.h"
#include "interp/ops/move/copy.h"
#include "interp/vary.h"

enum { WIDEST_BODY = 128 };

typedef struct {
    TtSlices slices;
    size_t row;                        // lanes in a row of a work slot
    size_t batch_pairs, batch_columns; // the most that the body takes at once
    TtRounds rounds;
    TtSlot **work, *progress;
} Combine;

// Which batch is next.
typedef struct {
    size_t round, pair, column;
} Progress;

// Between a tile and its work slot, for `count` elements of each slice.
static TtCopy row_copy(const TtStep *step, size_t count, bool into_work) {
    const Combine *plan = step->detail;
    ptrdiff_t inner = (ptrdiff_t)plan->slices.inner, plane = inner * (ptrdiff_t)plan->slices.length;
    const TtCopyAxis axes[] = {
        {plan->slices.outer, inner, plane},
        {count, (ptrdiff_t)plan->row, step->op->attributes.reverse ? -inner : inner},
        {plan->slices.inner, 1, 1}};
    TtCopy copy = {0};
    for (size_t i = 0; i < TT_COUNT(axes); i++)
        tt_copy_add_axis(&copy, axes[i].count, into_work ? axes[i].to : axes[i].from,
                         into_work ? axes[i].from : axes[i].to);
    return copy;
}

static size_t first_lane(const TtStep *step) {
    const Combine *plan = step->detail;
    return step->op->attributes.reverse ? (plan->slices.length - 1) * plan->slices.inner : 0;
}

static void add_identity(TtBlock *block, const TtStep *step, uint32_t operand) {
    const Combine *plan = step->detail;
    TtScalar identity = step->op->attributes.identities[operand];
    TtElement element = step->op->operands[operand]->type->element;
    size_t size = tt_format(element)->bytes;
    if (identity.element != element)
        identity.bits =
            tt_float_convert(element, identity.element, identity.bits, TT_ROUND_NEAREST_EVEN);
    tt_fill(block->run->simd,
            (uint8_t *)tt_at(block, plan->work[operand]) + plan->slices.length * plan->row * size,
            identity.bits, size, plan->row);
}

static const TtStep *run_start(TtBlock *block, const TtStep *step) {
    const Combine *plan = step->detail;
    size_t length = plan->slices.length;
    TtCopy copy = row_copy(step, plan->rounds.shuffled ? 1 : length, true);
    for (uint32_t i = 0; i < step->in_count; i++) {
        if (!plan->rounds.shuffled)
            tt_copy_lanes(block, &copy, plan->work[i], 0, step->in[i], first_lane(step));
        for (size_t j = 0; plan->rounds.shuffled && j < length; j++)
            tt_copy_lanes(block, &copy, plan->work[i], j * plan->row, step->in[i],
                          tt_shuffled(j, length, plan->rounds.seed) * plan->slices.inner);
        if (plan->rounds.identity_enters)
            add_identity(block, step, i);
    }
    *(Progress *)tt_at(block, plan->progress) = (Progress){0};
    return tt_go_on(block, step->next);
}

typedef struct {
    TtRound round;
    TtCopy copy;          // between the work slots and the body's
    size_t lower, higher; // the first lane of each side in the work slots
} Batch;

static bool find_batch(const TtBlock *block, const Combine *plan, bool into_work, Batch *batch) {
    const Progress *progress = tt_at(block, plan->progress);
    const TtRound *round = &batch->round;
    if (!tt_round_at(&plan->rounds, progress->round, &batch->round))
        return false;
    size_t left = round->pairs - progress->pair;
    ptrdiff_t row = (ptrdiff_t)plan->row, skipped = (ptrdiff_t)progress->pair * round->step;
    ptrdiff_t in_work = round->step * row, in_body = (ptrdiff_t)plan->batch_columns;
    batch->lower = (size_t)((round->lower + skipped) * row) + progress->column;
    batch->higher = (size_t)((round->higher + skipped) * row) + progress->column;
    batch->copy.rank = 0;
    tt_copy_add_axis(&batch->copy, left < plan->batch_pairs ? left : plan->batch_pairs,
                     into_work ? in_work : in_body, into_work ? in_body : in_work);
    tt_copy_add_axis(&batch->copy, plan->batch_columns, 1, 1);
    return true;
}

static const TtStep *run_feed(TtBlock *block, const TtStep *step) {
    enum { COST_OF_A_BATCH = 256 };
    Batch batch;
    if (!find_batch(block, step->detail, false, &batch))
        return step->target;
    for (size_t i = 0; i < step->in_count; i++) {
        tt_copy_lanes(block, &batch.copy, step->out[2 * i], 0, step->in[i], batch.lower);
        tt_copy_lanes(block, &batch.copy, step->out[2 * i + 1], 0, step->in[i], batch.higher);
    }
    return tt_block_spend(block, COST_OF_A_BATCH, step->op) ? tt_go_on(block, step->next) : NULL;
}

static const TtStep *run_collect(TtBlock *block, const TtStep *step) {
    const Combine *plan = step->detail;
    Progress *progress = tt_at(block, plan->progress);
    Batch batch;
    if (!find_batch(block, plan, true, &batch))
        return step->target;
    for (uint32_t i = 0; i < step->in_count; i++)
        tt_copy_lanes(block, &batch.copy, plan->work[i],
                      batch.round.into_higher ? batch.higher : batch.lower, step->in[i], 0);
    progress->column += plan->batch_columns;
    if (progress->column == plan->row)
        *progress = (Progress){progress->round, progress->pair + plan->batch_pairs, 0};
    if (progress->pair >= batch.round.pairs)
        *progress = (Progress){progress->round + 1, 0, 0};
    return tt_go_on(block, step->target);
}

static const TtStep *run_finish(TtBlock *block, const TtStep *step) {
    const Combine *plan = step->detail;
    TtCopy copy = {0};
    if (step->op->kind == TT_OP_SCAN)
        copy = row_copy(step, plan->slices.length, false);
    else
        tt_copy_add_axis(&copy, plan->row, 1, 1);
    for (uint32_t i = 0; i < step->in_count; i++) {
        tt_copy_lanes(block, &copy, step->out[i], first_lane(step), step->in[i], 0);
        tt_settle_marks(block, step->out[i]);
    }
    return tt_go_on(block, step->next);
}

// Whether the body's steps can stand for many runs of it, one in each lane.
static bool can_widen(const TtRegion *body) {
    for (const TtOp *op = body->first; op != body->last; op = op->next) {
        bool lanewise =
            tt_op_is_lanewise(op->kind) || op->kind == TT_OP_CONSTANT || op->kind == TT_OP_RESHAPE;
        if (!lanewise || op->results[0].type->count != 1)
            return false;
    }
    return true;
}

static void plan_body(TtPlanner *planner, const TtOp *op, Combine *plan) {
    const TtRegion *body = op->regions;
    TtSlots work = {plan->work, op->operand_count};
    TtStep *again = tt_plan_label(planner), *done = tt_plan_label(planner);
    TtScopePlan scope = {.op = op, .outer = planner->scope};
    planner->scope = &scope;
    size_t width = plan->batch_pairs * plan->batch_columns;
    planner->width = width > 1 ? width : 0;
    planner->first_wide_value = body->arguments[0].id;
    tt_plan_open_repeat(planner);
    tt_plan_place(planner, again);

    TtSlot **arguments = tt_plan_define_all(planner, body->arguments, body->argument_count);
    TtStep *feed =
        tt_plan_step(planner, op, run_feed, work, (TtSlots){arguments, body->argument_count});
    tt_plan_region(planner, body);
    TtSlots yielded = {tt_plan_use_all(planner, body->last->operands, work.count), work.count};
    TtStep *collect = tt_plan_step(planner, body->last, run_collect, yielded, TT_NO_SLOTS);
    tt_plan_keep(planner, plan->progress);
    feed->detail = collect->detail = plan;
    feed->target = done;
    collect->target = again;

    tt_plan_close_repeat(planner);
    tt_plan_place(planner, done);
    planner->width = 0;
    planner->scope = scope.outer;
}

void tt_plan_combine(TtPlanner *planner, const TtOp *op) {
    if (tt_plan_fold(planner, op))
        return;
    Combine *plan = TT_PLAN_NEW(planner, Combine, 1);
    plan->slices = tt_slices_of(op);
    plan->row = plan->slices.outer * plan->slices.inner;
    plan->rounds = tt_rounds_of(op, &planner->options->variation);
    size_t width = planner->style != TT_PLAN_LITERAL && can_widen(op->regions) ? WIDEST_BODY : 1;
    size_t pairs = tt_most_pairs(&plan->rounds);
    plan->batch_columns = plan->row < width ? plan->row : width;
    plan->batch_pairs = pairs < width / plan->batch_columns ? pairs : width / plan->batch_columns;

    uint32_t count = op->operand_count;
    size_t lanes = (plan->slices.length + plan->rounds.identity_enters) * plan->row;
    plan->progress = tt_plan_raw_slot(planner, 0, sizeof(Progress));
    plan->work = TT_PLAN_NEW(planner, TtSlot *, count);
    for (uint32_t i = 0; i < count; i++)
        plan->work[i] = tt_plan_raw_slot(planner, lanes,
                                         lanes * tt_format(op->operands[i]->type->element)->bytes);
    TtSlots work = {plan->work, count};
    TtSlots operands = {tt_plan_use_all(planner, op->operands, count), count};
    tt_plan_step(planner, op, run_start, operands, work)->detail = plan;
    tt_plan_keep(planner, plan->progress);
    plan_body(planner, op, plan);
    TtSlots results = {tt_plan_define_all(planner, op->results, count), count};
    tt_plan_step(planner, op, run_finish, work, results)->detail = plan;
}
