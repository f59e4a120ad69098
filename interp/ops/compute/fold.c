#include "interp/ops/compute/fold.h"

#include <string.h>

#include "interp/check/marks.h"
#include "interp/ops/compute/lanewise.h"
#include "interp/ops/move/copy.h"

// Rows shorter than this are not worth a call each.
enum { SHORTEST_ROW = 16 };

typedef struct {
    const TtLoopRow *row;
    TtSlices slices;
    size_t size;
} Fold;

TtSlices tt_slices_of(const TtOp *op) {
    const TtType *type = op->operands[0]->type;
    TtSlices slices = {1, (size_t)type->shape[op->attributes.dim], 1};
    for (int axis = 0; axis < op->attributes.dim; axis++)
        slices.outer *= (size_t)type->shape[axis];
    slices.inner = type->count / slices.outer / slices.length;
    return slices;
}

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

static void mark_fold(TtBlock *block, const TtStep *step) {
    const Fold *fold = step->detail;
    TtSlices slices = fold->slices;
    TtElement element = step->op->results[0].type->element;
    const TtMark *in = tt_marks(block, step->in[0]);
    const void *lanes = tt_at(block, step->in[0]);
    TtMark *out = tt_edit_marks(block, step->out[0]);
    for (size_t slice = 0; out && slice < slices.outer * slices.inner; slice++) {
        size_t first = slice / slices.inner * slices.length * slices.inner + slice % slices.inner;
        TtMark mark = 0;
        bool settled = false;
        for (size_t turn = 0; turn < slices.length; turn++) {
            size_t lane = first + position(step, turn) * slices.inner;
            settled |= !in[lane] && tt_is_integer(element) &&
                       tt_absorbs(fold->row->kind, element, tt_element_get(element, lanes, lane));
            mark = settled ? 0 : tt_graver(mark, in[lane]);
            out[step->op->kind == TT_OP_SCAN ? lane : slice] = mark;
        }
    }
    tt_settle_marks(block, step->out[0]);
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
    TtLaneOp lane_op = tt_describe_lanewise(planner, op);
    const TtLoopRow *row = tt_direct_loop(planner->simd, &lane_op);
    return row && row->tree ? row : NULL;
}

bool tt_plan_fold(TtPlanner *planner, const TtOp *op) {
    const TtVariation *variation = &planner->options->variation;
    const TtLoopRow *row = sole_loop(planner, op->regions);
    TtSlices slices = tt_slices_of(op);
    if (!row || slices.length == 1 || planner->style == TT_PLAN_LITERAL ||
        variation->sum_order != TT_SUM_USUAL || variation->identity_enters)
        return false;
    Fold *fold = TT_PLAN_NEW(planner, Fold, 1);
    *fold = (Fold){row, slices, tt_format(op->results[0].type->element)->bytes};
    TtStep *step = tt_plan_op_step(planner, op, op->kind == TT_OP_SCAN ? run_scan : run_reduce);
    step->detail = fold;
    step->mark = mark_fold;
    tt_plan_scratch(planner, 2 * step->in[0]->bytes);
    return true;
}
