// Lanewise ops. One runs as a single vector loop if there is one, or else in stages around a loop
// for f32, or else through the reference arithmetic, which also takes whatever a loop gives up on.
#include "interp/ops/compute/lanewise.h"

#include <string.h>

#include "interp/block/poison.h"
#include "interp/check/wrap.h"
#include "interp/ops/compute/rounds.h"
#include "ir/core/analyse.h"

// How bad lanes pass through lanewise ops.

bool tt_absorbs(TtOpKind kind, TtElement element, uint64_t bits) {
    if (kind == TT_OP_ORI)
        return bits == tt_integer_wrap(element, UINT64_MAX);
    return (kind == TT_OP_ANDI || kind == TT_OP_MULI) && bits == 0;
}

static void poison_selected(const TtBlock *block, const TtStep *step, TtPoison *out) {
    const uint8_t *condition = tt_at(block, step->in[0]);
    const TtPoison *undecided = tt_poison_of(block, step->in[0]);
    const TtPoison *if_true = tt_poison_of(block, step->in[1]),
                   *if_false = tt_poison_of(block, step->in[2]);
    for (size_t i = 0; i < step->lanes; i++)
        out[i] = tt_graver(tt_poison_at(undecided, i),
                           tt_poison_at(condition[i] ? if_true : if_false, i));
}

static void drop_absorbed(const TtBlock *block, const TtStep *step, TtPoison *out) {
    TtElement element = step->op->results[0].type->element;
    for (uint32_t operand = 0; operand < 2; operand++) {
        const void *lanes = tt_at(block, step->in[operand]);
        const TtPoison *poison = tt_poison_of(block, step->in[operand]);
        for (size_t i = 0; i < step->lanes; i++)
            if (out[i] && !tt_poison_at(poison, i) &&
                tt_absorbs(step->op->kind, element, tt_element_get(element, lanes, i)))
                out[i] = 0;
    }
}

static void poison_lanewise(TtBlock *block, const TtStep *step) {
    TtOpKind kind = step->op->kind;
    TtPoison *out = tt_edit_poison(block, step->out[0]);
    if (!out)
        return;
    if (kind == TT_OP_SELECT) {
        poison_selected(block, step, out);
        tt_drop_wraps(block, step);
        tt_settle_poison(block, step->out[0]);
        return;
    }
    for (uint32_t operand = 0; operand < step->in_count; operand++) {
        const TtPoison *poison = tt_poison_of(block, step->in[operand]);
        size_t count = poison ? step->lanes : 0;
#pragma omp simd
        for (size_t i = 0; i < count; i++)
            out[i] = tt_graver(out[i], poison[i]);
    }
    tt_drop_wraps(block, step);
    if (kind == TT_OP_ANDI || kind == TT_OP_ORI || kind == TT_OP_MULI) {
        drop_absorbed(block, step, out);
        tt_settle_poison(block, step->out[0]);
    }
}

enum { MOST_OPERANDS = 3, STAGE_LANES = 512, STAGE_BYTES = STAGE_LANES * sizeof(double) };

typedef struct {
    TtLaneLoop loop; // NULL in a conversion that is all widening and narrowing
    TtLaneLoop widen, narrow;
    TtElement working; // what `loop` gives
    TtElement operands[MOST_OPERANDS];
    TtLaneOp op;
} Lanewise;

// Triton's flip and sort swap neighbours by `x ^ xor_sum(x)` along an axis of 2. If the op is that,
// with x as this operand, returns how many lanes apart they are; otherwise 0.
static size_t swap_distance(const TtOp *op, uint32_t operand) {
    const TtValue *x = op->operands[operand];
    const TtOp *broadcast = op->operands[1 - operand]->op;
    if (!broadcast || broadcast->kind != TT_OP_BROADCAST)
        return 0;
    const TtOp *sum = broadcast->operands[0]->op;
    while (sum && sum->kind == TT_OP_RESHAPE)
        sum = sum->operands[0]->op;
    if (!sum || sum->kind != TT_OP_REDUCE || sum->operand_count != 1 || sum->operands[0] != x ||
        x->type->shape[sum->attributes.dim] != 2 ||
        broadcast->operands[0]->type->shape[sum->attributes.dim] != 1)
        return 0;
    const TtOp *body = sum->regions->first;
    bool is_xor = body->kind == TT_OP_XORI && body->next->kind == TT_OP_YIELD &&
                  body->next->operands[0] == body->results && !body->operands[0]->op &&
                  !body->operands[1]->op && body->operands[0] != body->operands[1];
    return is_xor ? tt_slices_of(sum).inner : 0;
}

// A lane's own value cancels, and so does its poison.
static void poison_xor(TtBlock *block, const TtStep *step) {
    for (uint32_t operand = 0; operand < 2; operand++) {
        size_t distance = swap_distance(step->op, operand);
        const TtPoison *in = distance ? tt_poison_of(block, step->in[operand]) : NULL;
        TtPoison *out = in ? tt_edit_poison(block, step->out[0]) : NULL;
        for (size_t lane = 0; out && lane < step->lanes; lane++)
            out[lane] = in[lane ^ distance];
        if (in)
            return;
    }
    poison_lanewise(block, step);
}

static void note_fault(TtBlock *block, const TtStep *step, size_t lane, TtPoisonKind fault,
                       uint64_t first_operand) {
    // A lane that was bad already holds a value of our choosing, which is not the kernel's fault.
    TtPoison old = tt_poison_at(tt_poison_of(block, step->out[0]), lane);
    if (tt_poison_kind(old) > TT_POISON_WRAPPED_INDEX)
        return;
    if (fault == TT_POISON_STRAY_POINTER) {
        uint64_t home = tt_window_of(first_operand);
        // An address that is built up from null has no buffer to stray from.
        if (home == 0)
            return;
        if (block->speculative)
            block->status = TT_BLOCK_ABANDONED;
        else
            block->run->stray_homes[step->op->id] = home;
    }
    tt_poison_lane(block, step->out[0], lane, tt_poison(fault, step->op));
}

static void compute_by_reference(TtBlock *block, const TtStep *step, size_t first, size_t end) {
    const Lanewise *plan = step->detail;
    for (size_t lane = first;
         lane < end && tt_running(block) && tt_block_spend_lane(block, step->op); lane++) {
        uint64_t x[MOST_OPERANDS] = {0};
        for (uint32_t i = 0; i < step->in_count && i < MOST_OPERANDS; i++)
            x[i] = tt_element_get(plan->operands[i], tt_at(block, step->in[i]), lane);
        TtPoisonKind fault = TT_POISON_NONE;
        tt_element_set(plan->op.to, tt_at(block, step->out[0]), lane,
                       tt_lane(&plan->op, x[0], x[1], x[2], &fault));
        if (fault)
            note_fault(block, step, lane, fault, x[0]);
    }
}

static const TtStep *run_by_reference(TtBlock *block, const TtStep *step) {
    compute_by_reference(block, step, 0, step->lanes);
    return tt_go_on(block, step->next);
}

static const TtStep *run_directly(TtBlock *block, const TtStep *step) {
    const Lanewise *plan = step->detail;
    TtSlot *const *in = step->in;
    tt_prefetch_some(&block->prefetches, step->lanes);
    // A loop ignores the operands that its op does not have.
    if (plan->loop(tt_at(block, step->out[0]), tt_at(block, in[0]),
                   tt_at(block, in[step->in_count > 1]), tt_at(block, in[step->in_count - 1]),
                   step->lanes))
        return run_by_reference(block, step);
    return step->next;
}

// Returns false if the loop gave up. The scratch space has a stage for each operand, and one more.
static bool compute_in_stages(TtBlock *block, const TtStep *step, size_t first, size_t count) {
    const Lanewise *plan = step->detail;
    const TtSimd *simd = block->run->simd;
    uint8_t *stages = tt_scratch(block), *spare = stages + (size_t)MOST_OPERANDS * STAGE_BYTES;
    const void *in[MOST_OPERANDS] = {0};
    for (uint32_t i = 0; i < step->in_count && i < MOST_OPERANDS; i++) {
        uint8_t *stage = stages + (size_t)i * STAGE_BYTES;
        in[i] = (uint8_t *)tt_at(block, step->in[i]) + first * tt_format(plan->op.from)->bytes;
        if (plan->op.flush_operands) {
            simd->flush(plan->widen ? spare : stage, in[i], plan->op.from, count);
            in[i] = plan->widen ? spare : stage;
        }
        if (plan->widen) {
            plan->widen(stage, in[i], NULL, NULL, count);
            in[i] = stage;
        }
    }
    uint8_t *out = (uint8_t *)tt_at(block, step->out[0]) + first * tt_format(plan->op.to)->bytes;
    void *results = plan->narrow ? spare : out;
    if (plan->loop && plan->loop(results, in[0], in[1], in[2], count))
        return false;
    if (plan->narrow && plan->op.flush_result && tt_goes_through_f32(plan->op.kind))
        simd->flush(results, results, plan->working, count);
    if (plan->narrow)
        plan->narrow(out, plan->loop ? results : in[0], NULL, NULL, count);
    if (plan->op.flush_result)
        simd->flush(out, out, plan->op.to, count);
    return true;
}

static const TtStep *run_in_stages(TtBlock *block, const TtStep *step) {
    for (size_t first = 0;
         first < step->lanes && tt_running(block) && tt_block_spend(block, STAGE_LANES, step->op);
         first += STAGE_LANES) {
        size_t count = step->lanes - first < STAGE_LANES ? step->lanes - first : STAGE_LANES;
        tt_prefetch_some(&block->prefetches, count);
        if (!compute_in_stages(block, step, first, count))
            compute_by_reference(block, step, first, first + count);
    }
    return tt_go_on(block, step->next);
}

static bool is_narrow_float(TtElement element) {
    return tt_is_float(element) && element != TT_F32 && element != TT_F64;
}

// Whether rounding to f32 and then to the result's type is as good as rounding once. For
// arithmetic on 16-bit floats it is, since f32 has more than twice their precision.
static bool survives_f32(const TtLaneOp *op) {
    if (op->kind == TT_OP_ITOF) // an integer that f32 cannot hold is beyond these formats anyway
        return tt_format(op->from)->bits <= 16 || tt_format(op->to)->exponent_bits <= 5;
    return op->from != TT_F64;
}

static bool plan_stages(const TtSimd *simd, Lanewise *plan) {
    TtLaneOp core = plan->op;
    const TtLoopRow *row = tt_lane_loop(simd, &core);
    if (!row && simd && survives_f32(&core)) {
        bool widens = is_narrow_float(core.from);
        bool narrows = is_narrow_float(core.to) || (widens && core.to == TT_F64);
        plan->widen = widens ? tt_convert_loop(simd, core.from, TT_F32) : NULL;
        plan->narrow = narrows ? tt_convert_loop(simd, TT_F32, core.to) : NULL;
        if ((widens && !plan->widen) || (narrows && !plan->narrow))
            return false;
        if (core.kind == TT_OP_FTOF)
            return widens && narrows && core.rounding == TT_ROUND_NEAREST_EVEN;
        core.from = widens ? TT_F32 : core.from;
        core.to = narrows ? TT_F32 : core.to;
        row = tt_lane_loop(simd, &core);
    }
    if (!row)
        return false;
    plan->working = core.to;
    plan->loop = core.kind == TT_OP_FMA && plan->narrow ? simd->fma_to_odd : row->loop;
    return true;
}

const TtLoopRow *tt_direct_loop(const TtSimd *simd, const TtLaneOp *op) {
    return op->flush_operands || op->flush_result ? NULL : tt_lane_loop(simd, op);
}

static void vary(TtLaneOp *lane_op, const TtOp *op, const TtVariation *variation) {
    if (lane_op->kind == TT_OP_SELECT)
        return;
    lane_op->flush_operands |= variation->flushed_formats >> lane_op->from & 1;
    lane_op->flush_result |= variation->flushed_formats >> lane_op->to & 1;
    if (variation->truncate && lane_op->to == TT_F32 &&
        tt_op_has_attribute(op->kind, TT_ATTR_ROUNDING) &&
        lane_op->rounding == TT_ROUND_NEAREST_EVEN)
        lane_op->rounding = TT_ROUND_ZERO;
}

TtLaneOp tt_describe_lanewise(const TtLaunch *launch, const TtRunOptions *options, const TtOp *op) {
    const TtAttributes *attributes = &op->attributes;
    const TtType *result = op->results[0].type;
    TtLaneOp lane_op = {
        .kind = op->kind,
        .from = op->operands[op->kind == TT_OP_SELECT]->type->element,
        .second = op->operands[op->operand_count > 1]->type->element,
        .to = result->element,
        .rounding = attributes->rounding,
        .overflow = attributes->overflow,
        .predicate = attributes->predicate,
        .function = attributes->function,
        .is_signed = attributes->is_signed,
        .ordered = attributes->ordered,
        .propagate_nan = attributes->propagate_nan,
        .flush_operands = attributes->flush_to_zero,
        .flush_result = attributes->flush_to_zero,
        .clamps_finite = attributes->saturating || launch->module->version == TT_V13_1,
        .clamps_infinite = attributes->saturating,
        .pointee_bytes = op->kind == TT_OP_OFFSET ? tt_format(result->pointee)->bytes : 0,
    };
    vary(&lane_op, op, &options->variation);
    return lane_op;
}

// Turns a sum with a product into one fma, and returns how many operands the op then has.
static uint32_t contract(const TtOp *op, TtLaneOp *lane_op, TtValue *operands[MOST_OPERANDS]) {
    int product = tt_op_fusable_operand(op);
    if (product < 0)
        return op->operand_count;
    operands[0] = op->operands[product]->op->operands[0];
    operands[1] = op->operands[product]->op->operands[1];
    operands[2] = op->operands[1 - product];
    lane_op->kind = TT_OP_FMA;
    lane_op->negate_product = op->kind == TT_OP_SUBF && product == 1;
    lane_op->negate_addend = op->kind == TT_OP_SUBF && product == 0;
    return 3;
}

const TtValue *tt_times_one(const TtOp *op) {
    const TtOp *factor = op->kind == TT_OP_MULI ? op->operands[1]->op : NULL;
    if (!factor || factor->kind != TT_OP_CONSTANT || factor->attributes.value.count != 1)
        return NULL;
    TtElement element = op->results[0].type->element;
    bool is_one =
        element != TT_I1 && tt_element_get(element, factor->attributes.value.data, 0) == 1;
    return is_one ? op->operands[0] : NULL;
}

void tt_plan_lanewise(TtPlanner *planner, const TtOp *op) {
    if (op->kind == TT_OP_BITCAST || op->kind == TT_OP_INT_TO_PTR || op->kind == TT_OP_PTR_TO_INT ||
        op->kind == TT_OP_PTR_TO_PTR ||
        (planner->simd && tt_times_one(op) && planner->style != TT_PLAN_LITERAL)) {
        tt_plan_same_bytes(planner, op);
        return;
    }
    if (tt_plan_repeated(planner, op))
        return;
    Lanewise *plan = TT_PLAN_NEW(planner, Lanewise, 1);
    plan->op = tt_describe_lanewise(planner->launch, planner->options, op);
    TtValue *operands[MOST_OPERANDS];
    uint32_t count = op->operand_count;
    memcpy(operands, op->operands, count * sizeof(TtValue *));
    if (planner->options->variation.contract)
        count = contract(op, &plan->op, operands);
    for (uint32_t i = 0; i < count; i++)
        plan->operands[i] = operands[i]->type->element;

    const TtLoopRow *row = tt_direct_loop(planner->simd, &plan->op);
    TtStepRun run = run_by_reference;
    if (row) {
        plan->loop = row->loop;
        run = run_directly;
    } else if (plan_stages(planner->simd, plan)) {
        tt_plan_scratch(planner, (size_t)(MOST_OPERANDS + 1) * STAGE_BYTES);
        run = run_in_stages;
    }
    TtSlots in = {tt_plan_use_all(planner, operands, count), count};
    TtSlot *out = tt_plan_define(planner, op->results);
    TtStep *step = tt_plan_step(planner, op, run, in, TT_SLOTS(out));
    step->detail = plan;
    step->spread = op->kind == TT_OP_XORI ? poison_xor : poison_lanewise;
    tt_plan_wrap_check(planner, step);
}
