// reduce and scan with any body. Each operand is copied to a work slot with one row for each
// element along the axis. Batches of pairs are then fed from there to the body's steps, and
// collected back.
#include <string.h>

#include "interp/block/copy.h"
#include "interp/block/poison.h"
#include "interp/ops/compute/lanewise.h"
#include "interp/ops/compute/rounds.h"
#include "interp/ops/ops.h"

// Reductions and scans whose body is one op with a vector loop, which need no steps for it.

// Rows shorter than this are not worth a call each.
enum { SHORTEST_ROW = 16 };

typedef struct {
    const TtLoopRow *row;
    TtSlices slices;
    size_t size;
} Fold;

// The tree over neighbouring rows. Rounds take turns at the two halves of the scratch space.
static void reduce_rows(const Fold *fold, uint8_t *out, const uint8_t *in, uint8_t *scratch) {
    size_t row = fold->slices.inner * fold->size, rows = fold->slices.outer * fold->slices.length;
    uint8_t *halves[] = {scratch, scratch + rows / 2 * row};
    for (size_t round = 0; rows > fold->slices.outer; round++) {
        rows /= 2;
        uint8_t *to = rows == fold->slices.outer ? out : halves[round % 2];
        for (size_t i = 0; i < rows; i++)
            fold->row->loop(to + i * row, in + 2 * i * row, in + (2 * i + 1) * row, NULL,
                            fold->slices.inner);
        in = to;
    }
}

static const TtStep *run_reduce(TtBlock *block, const TtStep *step) {
    const Fold *fold = step->detail;
    TtSlices slices = fold->slices;
    uint8_t *out = tt_at(block, step->out[0]), *in = tt_at(block, step->in[0]);
    uint8_t *scratch = tt_scratch(block);
    tt_prefetch_some(&block->prefetches, step->in[0]->lanes);
    if (slices.inner >= SHORTEST_ROW) {
        reduce_rows(fold, out, in, scratch);
        return step->next;
    }
    if (slices.inner > 1) {
        ptrdiff_t plane = (ptrdiff_t)(slices.length * slices.inner);
        TtCopy turn = {0};
        tt_copy_add_axis(&turn, slices.outer, plane, plane);
        tt_copy_add_axis(&turn, slices.inner, (ptrdiff_t)slices.length, 1);
        tt_copy_add_axis(&turn, slices.length, 1, (ptrdiff_t)slices.inner);
        tt_copy(block->run->simd, &turn, fold->size, scratch + step->in[0]->bytes, in);
        in = scratch + step->in[0]->bytes;
    }
    fold->row->tree(out, in, scratch, step->in[0]->lanes, step->lanes);
    return step->next;
}

// Where in its slice the element lies that is combined `turn`th.
static size_t position(const TtStep *step, size_t turn) {
    const Fold *fold = step->detail;
    return step->op->attributes.reverse ? fold->slices.length - 1 - turn : turn;
}

static const TtStep *run_scan(TtBlock *block, const TtStep *step) {
    const Fold *fold = step->detail;
    size_t row = fold->slices.inner * fold->size, plane = fold->slices.length * row;
    for (size_t i = 0; i < fold->slices.outer; i++) {
        uint8_t *out = (uint8_t *)tt_at(block, step->out[0]) + i * plane;
        const uint8_t *in = (const uint8_t *)tt_at(block, step->in[0]) + i * plane;
        size_t previous = position(step, 0) * row;
        memcpy(out + previous, in + previous, row);
        for (size_t turn = 1; turn < fold->slices.length; turn++) {
            size_t at = position(step, turn) * row;
            fold->row->loop(out + at, out + previous, in + at, NULL, fold->slices.inner);
            previous = at;
        }
    }
    return step->next;
}

static void poison_fold(TtBlock *block, const TtStep *step) {
    const Fold *fold = step->detail;
    TtSlices slices = fold->slices;
    TtElement element = step->op->results[0].type->element;
    const TtPoison *in = tt_poison_of(block, step->in[0]);
    const void *lanes = tt_at(block, step->in[0]);
    TtPoison *out = tt_edit_poison(block, step->out[0]);
    for (size_t slice = 0; out && slice < slices.outer * slices.inner; slice++) {
        size_t first = slice / slices.inner * slices.length * slices.inner + slice % slices.inner;
        TtPoison cause = 0;
        bool settled = false;
        for (size_t turn = 0; turn < slices.length; turn++) {
            size_t lane = first + position(step, turn) * slices.inner;
            settled |= !in[lane] && tt_is_integer(element) &&
                       tt_absorbs(fold->row->kind, element, tt_element_get(element, lanes, lane));
            cause = settled ? 0 : tt_graver(cause, in[lane]);
            out[step->op->kind == TT_OP_SCAN ? lane : slice] = cause;
        }
    }
    tt_settle_poison(block, step->out[0]);
}

// The ops that have a tree loop all commute, so their operands may come in either order.
static const TtLoopRow *sole_loop(const TtPlanner *planner, const TtRegion *body) {
    const TtOp *op = body->first;
    if (body->argument_count != 2 || op->next != body->last || !tt_op_is_lanewise(op->kind) ||
        op->operand_count != 2 || body->last->operands[0] != op->results)
        return NULL;
    bool swapped = op->operands[0] == &body->arguments[1];
    if (op->operands[0] != &body->arguments[swapped] ||
        op->operands[1] != &body->arguments[!swapped])
        return NULL;
    TtLaneOp lane_op = tt_describe_lanewise(planner->launch, planner->options, op);
    const TtLoopRow *row = tt_direct_loop(planner->simd, &lane_op);
    return row && row->tree ? row : NULL;
}

// Whether someone may step through a body, one pair at a time.
static bool shows_bodies(const TtPlanner *planner) {
    return planner->style == TT_PLAN_LITERAL && !planner->options->enclosing;
}

// Returns false, having planned nothing, if the op is not of that kind.
static bool plan_fold(TtPlanner *planner, const TtOp *op) {
    const TtLoopRow *row = sole_loop(planner, op->regions);
    TtSlices slices = tt_slices_of(op);
    if (!row || slices.length == 1 || shows_bodies(planner))
        return false;
    Fold *fold = TT_PLAN_NEW(planner, Fold, 1);
    *fold = (Fold){row, slices, tt_format(op->results[0].type->element)->bytes};
    TtStep *step = tt_plan_op_step(planner, op, op->kind == TT_OP_SCAN ? run_scan : run_reduce);
    step->detail = fold;
    step->spread = poison_fold;
    tt_plan_scratch(planner, 2 * step->in[0]->bytes);
    return true;
}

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

static const TtStep *run_start(TtBlock *block, const TtStep *step) {
    const Combine *plan = step->detail;
    size_t first;
    TtCopy copy = tt_row_copy(step->op, plan->slices.length, true, &first);
    for (uint32_t i = 0; i < step->in_count; i++)
        tt_copy_lanes(block, &copy, plan->work[i], 0, step->in[i], first);
    *(Progress *)tt_at(block, plan->progress) = (Progress){0};
    return tt_go_on(block, step->next);
}

typedef struct {
    TtRound round;
    TtCopy copy;          // between the work slots and the body's
    size_t lower, higher; // the first lane of each side in the work slots
} RoundBatch;

static bool find_batch(const TtBlock *block, const Combine *plan, bool into_work,
                       RoundBatch *batch) {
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
    RoundBatch batch;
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
    RoundBatch batch;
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
    size_t first, rows = step->op->kind == TT_OP_SCAN ? plan->slices.length : 1;
    TtCopy copy = tt_row_copy(step->op, rows, false, &first);
    for (uint32_t i = 0; i < step->in_count; i++) {
        tt_copy_lanes(block, &copy, step->out[i], first, step->in[i], 0);
        tt_settle_poison(block, step->out[i]);
    }
    return tt_go_on(block, step->next);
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
    if (plan_fold(planner, op))
        return;
    Combine *plan = TT_PLAN_NEW(planner, Combine, 1);
    plan->slices = tt_slices_of(op);
    plan->row = plan->slices.outer * plan->slices.inner;
    plan->rounds = tt_rounds_of(op);
    size_t width = !shows_bodies(planner) && tt_body_is_lanewise(op->regions) ? WIDEST_BODY : 1;
    size_t pairs = tt_most_pairs(&plan->rounds);
    plan->batch_columns = plan->row < width ? plan->row : width;
    plan->batch_pairs = pairs < width / plan->batch_columns ? pairs : width / plan->batch_columns;

    uint32_t count = op->operand_count;
    size_t lanes = plan->slices.length * plan->row;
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
