#include "interp/ops/memory/pointer.h"

#include <string.h>

#include "interp/ops/memory/audit.h"
#include "interp/ops/memory/rows.h"

enum { POINTER, OFFSETS, MOST_INPUTS = 8 };

// The one lane that all of a tile's lanes are copies of, or NULL.
static const TtValue *sole_lane(const TtValue *value) {
    while (value->type->count > 1 && value->op &&
           (value->op->kind == TT_OP_BROADCAST || value->op->kind == TT_OP_RESHAPE))
        value = value->op->operands[0];
    return value->type->count == 1 ? value : NULL;
}

// cuTile widens its indices, and multiplies them by a stride that is often 1.
static const TtValue *narrowest(const TtValue *offsets) {
    const TtValue *factor = offsets->op ? tt_times_one(offsets->op) : NULL;
    const TtOp *op = (factor ? factor : offsets)->op;
    bool widens = op && op->kind == TT_OP_EXTI && op->attributes.is_signed &&
                  op->operands[0]->type->element == TT_I32;
    return widens ? op->operands[0] : offsets;
}

bool tt_can_index(const TtPlanner *planner, const TtValue *pointers) {
    const TtOp *op = pointers->op;
    if (!op || op->kind != TT_OP_OFFSET || !planner->simd || planner->style == TT_PLAN_LITERAL ||
        planner->options->addresses_only)
        return false;
    TtElement element = op->operands[OFFSETS]->type->element;
    return pointers->type->count > 1 && (element == TT_I32 || element == TT_I64) &&
           sole_lane(op->operands[POINTER]);
}

static bool open_indexed(TtPointerAccess *pointers, TtBlock *block, const TtStep *step) {
    const TtAccessPlan *plan = step->detail;
    uint64_t address = tt_scalar(block, step->in[POINTER]);
    TtAllocation *home = tt_allocation_in(block, tt_window_of(address));
    const TtSlot *offsets = step->in[OFFSETS];
    pointers->access = (TtAccess){.block = block, .step = step, .plan = plan, .home = home};
    if (block->careful || !tt_may_use(&pointers->access, home) || home->poison || home->shadowed ||
        tt_is_audited(&pointers->access) || plan->halves == 1 ||
        ((address | home->base) & (plan->size - 1)))
        return false;
    int shift = __builtin_ctzll(plan->size);
    uint64_t elements = home->bytes >> shift, start = (address - home->base) >> shift;
    bool narrow = offsets->bytes == offsets->lanes * sizeof(int32_t);
    if (start >= elements || (narrow && elements > INT32_MAX))
        return false;
    pointers->lanes = (TtPointerLanes){.data = home->data,
                                       .base = -start,
                                       .places = tt_at(block, offsets),
                                       .narrow = narrow,
                                       .scale = plan->size,
                                       .mask = tt_active_lanes(block, plan),
                                       .count = offsets->lanes,
                                       .size = plan->size};
    const uint8_t *mask = pointers->lanes.mask;
    if (mask && !memchr(mask, 1, offsets->lanes)) // it writes nothing, and has no home
        return false;
    return block->run->simd->within(&pointers->lanes, elements - 1);
}

// Stores that are held back in a log go there as one span, if they are one.
static bool store_as_one_span(TtPointerAccess *pointers) {
    const TtPointerLanes *lanes = &pointers->lanes;
    const uint32_t *places = lanes->places;
    if (!lanes->narrow || lanes->mask)
        return false;
    uint32_t gaps = 0, count = (uint32_t)lanes->count;
#pragma omp simd reduction(| : gaps)
    for (uint32_t i = 0; i < count; i++)
        gaps |= places[i] - places[0] - i;
    uint64_t first = places[0] - (uint32_t)lanes->base;
    if (!gaps)
        tt_write_span(&pointers->access,
                      &(TtSpan){pointers->access.home, first * 2 * lanes->size, 0, count});
    return !gaps;
}

static const TtStep *run_indexed(TtBlock *block, const TtStep *step) {
    const TtAccessPlan *plan = step->detail;
    TtPointerAccess pointers;
    if (!open_indexed(&pointers, block, step) || !tt_access_begin(&pointers.access))
        return tt_go_on(block, step->next);
    if (plan->effect == TT_READS) {
        tt_fill_masked(&pointers, plan->padding, TT_POISON_MASKED_LOAD);
        block->run->simd->gather(&pointers.lanes, tt_at(block, plan->result));
        tt_finish_load(&pointers.access);
    } else if (plan->effect == TT_WRITES && !tt_access_is_plain(&pointers.access)) {
        if (!store_as_one_span(&pointers))
            return step->next;
    } else if (plan->effect == TT_WRITES) {
        block->run->simd->scatter(&pointers.lanes, tt_at(block, plan->value));
        tt_note_write(block, pointers.access.home);
    } else if (!tt_add_quickly(&pointers, plan->detail)) {
        return step->next;
    }
    return tt_go_on(block, step->target);
}

TtStep *tt_plan_indexed(TtPlanner *planner, const TtOp *op, TtSlots results, TtAccessPlan *plan) {
    const TtOp *offset = op->operands[0]->op;
    TtSlot *in[MOST_INPUTS] = {tt_plan_use(planner, sole_lane(offset->operands[POINTER])),
                               tt_plan_demand(planner, narrowest(offset->operands[OFFSETS]))};
    for (uint32_t i = 1; i < op->operand_count; i++)
        in[OFFSETS + i] = tt_plan_use(planner, op->operands[i]);
    TtStep *step =
        tt_plan_step(planner, op, run_indexed, (TtSlots){in, OFFSETS + op->operand_count}, results);
    step->detail = plan;
    return step;
}
