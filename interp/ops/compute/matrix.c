// mmaf, mmaf_scaled and mmai: brings the operands to one working format, and the result back.
// mmai works in f64, where its sums are exact.
#include <math.h>

#include "interp/arith/exact.h"
#include "interp/block/poison.h"
#include "interp/ops/compute/product.h"
#include "interp/ops/ops.h"

enum { LHS, RHS, ACC, LHS_SCALE, RHS_SCALE, MOST_OPERANDS };

typedef struct {
    TtElement element;
    bool is_signed, flushes;
    bool as_is;       // it is in the working format already, and nothing will change it
    TtLaneLoop widen; // or NULL
    size_t stage;     // where in the scratch space its working copy goes
} Operand;

typedef struct {
    TtProduct product;
    size_t batches, scales; // `scales` is how many there are along k, or 0
    Operand operands[MOST_OPERANDS];
    TtLaneLoop narrow;
    size_t spare_stage;
} Matrix;

static void widen_integers(const Operand *operand, double *out, const void *in, size_t count) {
    if (operand->element == TT_I32)
        for (size_t i = 0; i < count; i++)
            out[i] = ((const int32_t *)in)[i];
    else if (operand->is_signed)
        for (size_t i = 0; i < count; i++)
            out[i] = ((const int8_t *)in)[i];
    else
        for (size_t i = 0; i < count; i++)
            out[i] = ((const uint8_t *)in)[i];
}

static void flush(const TtSimd *simd, void *out, const void *in, TtElement element, size_t count) {
    if (simd)
        simd->flush(out, in, element, count);
    for (size_t i = 0; !simd && i < count; i++)
        tt_element_set(element, out, i, tt_flushed(element, tt_element_get(element, in, i)));
}

static void convert(TtLaneLoop loop, TtElement to, void *out, TtElement from, const void *in,
                    size_t count) {
    if (loop)
        loop(out, in, NULL, NULL, count);
    for (size_t i = 0; !loop && i < count; i++)
        tt_element_set(
            to, out, i,
            tt_float_convert(to, from, tt_element_get(from, in, i), TT_ROUND_NEAREST_EVEN));
}

static void *widen(TtBlock *block, const TtStep *step, int which) {
    const Matrix *plan = step->detail;
    const Operand *operand = &plan->operands[which];
    uint8_t *scratch = tt_scratch(block), *stage = scratch + operand->stage;
    void *in = tt_at(block, step->in[which]);
    size_t count = step->in[which]->lanes;
    if (operand->as_is)
        return in;
    if (tt_is_integer(operand->element)) {
        widen_integers(operand, (void *)stage, in, count);
        return stage;
    }
    if (operand->flushes) {
        flush(block->run->simd, scratch + plan->spare_stage, in, operand->element, count);
        in = scratch + plan->spare_stage;
    }
    convert(operand->widen, plan->product.working, stage, operand->element, in, count);
    return stage;
}

static void apply_scales(TtBlock *block, const TtStep *step, float *a, float *b) {
    const Matrix *plan = step->detail;
    const float *a_scales = widen(block, step, LHS_SCALE),
                *b_scales = widen(block, step, RHS_SCALE);
    size_t n = plan->product.n, covered = plan->product.k / plan->scales;
    for (size_t i = 0; i < step->in[LHS]->lanes; i++)
        a[i] *= a_scales[i / covered];
    for (size_t row = 0; row < plan->batches * plan->product.k; row++)
        for (size_t j = 0; j < n; j++)
            b[row * n + j] *= b_scales[row / covered * n + j];
    if (plan->product.flushes) {
        flush(block->run->simd, a, a, TT_F32, step->in[LHS]->lanes);
        flush(block->run->simd, b, b, TT_F32, step->in[RHS]->lanes);
    }
}

static void narrow(TtBlock *block, const TtStep *step, const void *sums) {
    const Matrix *plan = step->detail;
    const Operand *acc = &plan->operands[ACC];
    void *out = tt_at(block, step->out[0]);
    if (acc->element == TT_I32) {
        for (size_t i = 0; i < step->lanes; i++) {
            double sum = ((const double *)sums)[i];
            ((int32_t *)out)[i] = sum > INT32_MAX   ? INT32_MAX
                                  : sum < INT32_MIN ? INT32_MIN
                                                    : (int32_t)sum;
        }
        return;
    }
    convert(plan->narrow, acc->element, out, plan->product.working, sums, step->lanes);
    if (acc->flushes)
        flush(block->run->simd, out, out, acc->element, step->lanes);
}

// Poisons the row or the column of the result that a lane of an operand or a scale goes into. In
// mmai, a good zero in the other operand keeps it out.
static void spread(TtBlock *block, const TtStep *step, int which, size_t lane, TtPoison cause) {
    const Matrix *plan = step->detail;
    size_t m = plan->product.m, n = plan->product.n,
           k = which > ACC ? plan->scales : plan->product.k;
    bool by_row = which == LHS || which == LHS_SCALE;
    size_t batch = lane / (k * (by_row ? m : n)), term = by_row ? lane % k : lane / n % k;
    const uint8_t *other = tt_at(block, step->in[by_row ? RHS : LHS]);
    const TtPoison *other_poison = tt_poison_of(block, step->in[by_row ? RHS : LHS]);
    if (!tt_running(block) || !tt_block_spend(block, (int64_t)(by_row ? n : m), step->op))
        return;
    TtPoison *out = tt_edit_poison(block, step->out[0]);
    for (size_t i = 0; out && i < (by_row ? n : m); i++) {
        size_t facing = by_row ? (batch * k + term) * n + i : (batch * m + i) * k + term;
        TtPoison *at = &out[by_row ? lane / k * n + i : (batch * m + i) * n + lane % n];
        if (step->op->kind != TT_OP_MMAI || other[facing] || tt_poison_at(other_poison, facing))
            *at = tt_graver(*at, cause);
    }
}

static void poison_matrix(TtBlock *block, const TtStep *step) {
    const Matrix *plan = step->detail;
    if (!step->in_place)
        tt_copy_poison(block, step->out[0], step->in[ACC]);
    for (int which = 0; which < (int)step->in_count; which++) {
        const TtPoison *poison = which == ACC ? NULL : tt_poison_of(block, step->in[which]);
        size_t k = which > ACC ? plan->scales : plan->product.k, n = plan->product.n;
        bool by_row = which == LHS || which == LHS_SCALE;
        for (size_t lane = 0; poison && lane < step->in[which]->lanes; lane++) {
            if (!poison[lane])
                continue;
            // A float spreads everywhere, so the same poison one term earlier has done the work.
            bool repeats = by_row ? lane % k && poison[lane - 1] == poison[lane]
                                  : lane / n % k && poison[lane - n] == poison[lane];
            if (!repeats || step->op->kind == TT_OP_MMAI)
                spread(block, step, which, lane, poison[lane]);
        }
    }
}

static void poison_negative_scales(TtBlock *block, const TtStep *step) {
    for (int which = LHS_SCALE; which <= RHS_SCALE; which++) {
        const uint8_t *scales = tt_at(block, step->in[which]);
        for (size_t lane = 0; lane < step->in[which]->lanes; lane++)
            if (tt_float_value(TT_F8E4M3FN, scales[lane]) < 0)
                spread(block, step, which, lane, tt_poison(TT_POISON_NEGATIVE_SCALE, step->op));
    }
}

static const TtStep *run_matrix(TtBlock *block, const TtStep *step) {
    const Matrix *plan = step->detail;
    TtProduct product = plan->product;
    product.block = block;
    uint8_t *a = widen(block, step, LHS), *b = widen(block, step, RHS);
    uint8_t *acc = widen(block, step, ACC);
    uint8_t *sums = plan->operands[ACC].as_is ? tt_at(block, step->out[0]) : acc;
    if (plan->scales) {
        apply_scales(block, step, (void *)a, (void *)b);
        if (plan->operands[LHS_SCALE].element == TT_F8E4M3FN)
            poison_negative_scales(block, step);
    }
    size_t m = product.m, n = product.n, k = product.k, size = tt_format(product.working)->bytes;
    for (size_t i = 0; i < plan->batches && tt_running(block); i++)
        tt_product(&product, sums + i * m * n * size, a + i * m * k * size, b + i * k * n * size,
                   acc + i * m * n * size, (uint8_t *)tt_scratch(block) + plan->spare_stage);
    if (!plan->operands[ACC].as_is)
        narrow(block, step, sums);
    return tt_go_on(block, step->next);
}

// Returns the scratch space that is taken once the operand has its stage.
static size_t plan_operand(const TtPlanner *planner, const TtOp *op, Matrix *plan, uint32_t which,
                           size_t taken) {
    const TtType *type = op->operands[which]->type;
    TtElement working = plan->product.working;
    bool flushes = planner->options->variation.flushed_formats >> type->element & 1;
    plan->operands[which] = (Operand){
        .element = type->element,
        .is_signed = which == LHS ? op->attributes.is_signed : op->attributes.rhs_is_signed,
        .flushes = flushes,
        .as_is = type->element == working && !flushes,
        .widen = tt_convert_loop(planner->simd, type->element, working),
        .stage = taken,
    };
    size_t bytes = plan->operands[which].as_is ? 0 : type->count * tt_format(working)->bytes;
    return taken + (bytes + TT_CACHE_LINE - 1) / TT_CACHE_LINE * TT_CACHE_LINE;
}

// Whether the accumulator is a value that the enclosing `for` carries for this op alone.
static bool can_accumulate_in_place(const TtPlanner *planner, const TtOp *op) {
    const TtValue *acc = op->operands[ACC];
    const TtOp *loop = planner->scope ? planner->scope->op : NULL;
    if (!planner->simd || planner->style == TT_PLAN_LITERAL || !loop || loop->kind != TT_OP_FOR ||
        planner->uses[acc->id].count != 1)
        return false;
    const TtRegion *body = loop->regions;
    return acc->id - body->arguments[0].id < body->argument_count;
}

void tt_plan_matrix(TtPlanner *planner, const TtOp *op) {
    const TtType *lhs = op->operands[LHS]->type, *result = op->results[0].type;
    int rank = result->rank;
    Matrix *plan = TT_PLAN_NEW(planner, Matrix, 1);
    TtProduct *product = &plan->product;
    *product = (TtProduct){
        .simd = planner->simd,
        .working = result->element == TT_F64 || result->element == TT_I32 ? TT_F64 : TT_F32,
        .m = (size_t)result->shape[rank - 2],
        .n = (size_t)result->shape[rank - 1],
        .k = (size_t)lhs->shape[rank - 1],
    };
    tt_product_choose(product, op, planner->options);
    plan->batches = rank == 3 ? (size_t)result->shape[0] : 1;
    if (op->kind == TT_OP_MMAF_SCALED)
        plan->scales = (size_t)op->operands[LHS_SCALE]->type->shape[rank - 1];
    plan->narrow = tt_convert_loop(planner->simd, product->working, result->element);
    size_t spare = tt_product_scratch(product);
    for (uint32_t which = 0; which < op->operand_count; which++) {
        size_t bytes = op->operands[which]->type->count * sizeof(double);
        plan->spare_stage = plan_operand(planner, op, plan, which, plan->spare_stage);
        spare = plan->operands[which].flushes && bytes > spare ? bytes : spare;
    }
    tt_plan_scratch(planner, plan->spare_stage + spare);
    TtSlots in = {tt_plan_use_all(planner, op->operands, op->operand_count), op->operand_count};
    TtSlot *out = can_accumulate_in_place(planner, op)
                      ? planner->program->slot_of[op->results[0].id] = in.slots[ACC]
                      : tt_plan_define(planner, op->results);
    TtStep *step = tt_plan_step(planner, op, run_matrix, in, TT_SLOTS(out));
    step->in_place = out == in.slots[ACC];
    step->detail = plan;
    step->spread = poison_matrix;
    planner->program->work += (int64_t)(result->count * product->k / 8);
}
