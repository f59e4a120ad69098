// Ops that make a value from nothing.
#include <string.h>

#include "interp/block/copy.h"
#include "interp/check/race.h"
#include "interp/check/written.h"
#include "interp/ops/ops.h"

static const TtStep *run_splat(TtBlock *block, const TtStep *step) {
    tt_fill(block->run->simd, tt_at(block, step->out[0]), *(const uint64_t *)step->detail,
            step->out[0]->bytes / step->lanes, step->lanes);
    return step->next;
}

static void plan_splat(TtPlanner *planner, const TtOp *op, uint64_t bits) {
    uint64_t *kept = TT_PLAN_NEW(planner, uint64_t, 1);
    *kept = bits;
    tt_plan_op_step(planner, op, run_splat)->detail = kept;
}

static const TtStep *run_constant(TtBlock *block, const TtStep *step) {
    memcpy(tt_at(block, step->out[0]), step->op->attributes.value.data, step->out[0]->bytes);
    return step->next;
}

static const TtStep *run_iota(TtBlock *block, const TtStep *step) {
    for (size_t i = 0; i < step->lanes; i++)
        tt_element_set(step->op->results[0].type->element, tt_at(block, step->out[0]), i, i);
    return step->next;
}

static const TtStep *run_grid_query(TtBlock *block, const TtStep *step) {
    const uint32_t *numbers =
        step->op->kind == TT_OP_GET_TILE_BLOCK_ID ? block->id : block->run->launch->grid;
    for (int axis = 0; axis < 3; axis++)
        *(uint32_t *)tt_at(block, step->out[axis]) = numbers[axis];
    return step->next;
}

static const TtStep *run_alloca(TtBlock *block, const TtStep *step) {
    TtAllocation *allocation = &block->allocas[*(const size_t *)step->detail];
    memset(allocation->data, 0, allocation->bytes);
    if (allocation->poison)
        memset(allocation->poison, 0, allocation->bytes * sizeof(TtPoison));
    tt_shadow_clear(allocation);
    tt_unmark_alloca(block, allocation);
    *(uint64_t *)tt_at(block, step->out[0]) = allocation->base;
    return tt_go_on(block, step->next);
}

static void plan_alloca(TtPlanner *planner, const TtOp *op) {
    TtProgram *program = planner->program;
    TtElement element = op->results[0].type->pointee;
    size_t count = (size_t)op->attributes.num_elem, bytes;
    if (!tt_size_mul(count, tt_format(element)->bytes, &bytes) || bytes >> (TT_WINDOW_BITS - 1) ||
        !TT_RESERVE(program->allocas, program->alloca_capacity, program->alloca_count + 1))
        longjmp(planner->out_of_memory, 1);
    size_t *index = TT_PLAN_NEW(planner, size_t, 1);
    *index = program->alloca_count++;
    TtSlot *memory = tt_plan_raw_slot(planner, 0, tt_is_nibble(element) ? (bytes + 1) / 2 : bytes);
    TtStep *step = tt_plan_op_step(planner, op, run_alloca);
    step->detail = index;
    tt_plan_keep(planner, memory);
    program->allocas[*index] = (TtAllocaPlan){.op = op, .slot = memory, .first = step->index};
}

void tt_plan_source(TtPlanner *planner, const TtOp *op) {
    const TtLaunch *launch = planner->launch;
    TtConstant value = op->attributes.value;
    switch (op->kind) {
    case TT_OP_CONSTANT:
        if (value.count == 1)
            plan_splat(planner, op, tt_element_get(op->results[0].type->element, value.data, 0));
        else
            tt_plan_op_step(planner, op, run_constant);
        break;
    case TT_OP_GET_GLOBAL: {
        const TtGlobal *global = tt_module_global(launch->module, op->attributes.string.data);
        plan_splat(planner, op, tt_window_middle(1 + launch->buffer_count + global->index));
        break;
    }
    case TT_OP_IOTA: tt_plan_op_step(planner, op, run_iota); break;
    case TT_OP_ALLOCA: plan_alloca(planner, op); break;
    default: tt_plan_op_step(planner, op, run_grid_query); break;
    }
}
