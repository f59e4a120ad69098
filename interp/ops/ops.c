// Walks an entry and has each op plan itself.
#include "interp/ops/ops.h"

#include <stdlib.h>

#include "interp/check/steering.h"

// Invariant slots are never reused, so only this much is worth hoisting.
enum { MOST_HOISTED_BYTES = 4 << 20 };

static bool is_invariant(const TtPlanner *planner, const TtOp *op) {
    TtOpClass op_class = tt_op_info(op->kind)->op_class;
    bool pure =
        op_class <= TT_CLASS_SOURCE || op_class == TT_CLASS_VIEW || op->kind == TT_OP_ASSUME;
    if (!pure || op->kind == TT_OP_GET_TILE_BLOCK_ID || op->kind == TT_OP_ALLOCA ||
        planner->style != TT_PLAN_HOISTED || planner->hoisted_bytes > MOST_HOISTED_BYTES)
        return false;
    // A contracted op reads its operand's operands, which are invariant if that operand is.
    for (uint32_t i = 0; i < op->operand_count; i++)
        if (planner->uses[op->operands[i]->id].put_off ||
            !planner->program->slot_of[op->operands[i]->id]->invariant)
            return false;
    return true;
}

void tt_plan_op(TtPlanner *planner, const TtOp *op) {
    tt_plan_meeting(planner, op);
    switch (tt_op_info(op->kind)->op_class) {
    case TT_CLASS_SHAPE: tt_plan_shape(planner, op); break;
    case TT_CLASS_SOURCE: tt_plan_source(planner, op); break;
    case TT_CLASS_MATRIX: tt_plan_matrix(planner, op); break;
    case TT_CLASS_COMBINE: tt_plan_combine(planner, op); break;
    case TT_CLASS_CONTROL: tt_plan_control(planner, op); break;
    case TT_CLASS_TERMINATOR: tt_plan_terminator(planner, op); break;
    case TT_CLASS_VIEW: tt_plan_view(planner, op); break;
    case TT_CLASS_MEMORY: tt_plan_memory(planner, op); break;
    case TT_CLASS_TOKEN: tt_plan_token(planner, op); break;
    case TT_CLASS_CHECK: tt_plan_check(planner, op); break;
    default: tt_plan_lanewise(planner, op); break;
    }
}

static const TtStep *run_poll(TtBlock *block, const TtStep *step) {
    return tt_block_poll(block, step->op) ? step->next : NULL;
}

// Loops and blocks look at the clock by themselves, but a straight run of large ops would not.
static void plan_poll(TtPlanner *planner, const TtOp *op) {
    if (planner->program->work - planner->polled_work < TT_WORK_BETWEEN_POLLS)
        return;
    planner->unstarted = NULL;
    tt_plan_step(planner, op, run_poll, TT_NO_SLOTS, TT_NO_SLOTS);
    planner->polled_work = planner->program->work;
}

void tt_plan_region(TtPlanner *planner, const TtRegion *region) {
    TtProgram *program = planner->program;
    size_t first_alloca = program->alloca_count;
    for (const TtOp *op = region->first; op; op = op->next) {
        planner->hoisting = false;
        if (op != region->first)
            plan_poll(planner, op);
        if (planner->options->covers) {
            planner->unstarted = NULL;
            tt_plan_coverage(planner, op);
        }
        planner->unstarted = op;
        planner->hoisting = is_invariant(planner, op);
        TtUses *uses = op->result_count ? &planner->uses[op->results[0].id] : NULL;
        if (uses && planner->hoisting)
            uses->put_off = false;
        if (!uses || !uses->put_off)
            (planner->run->steering ? tt_plan_without_data : tt_plan_op)(planner, op);
        planner->hoisting = false;
        const TtOpInfo *info = tt_op_info(op->kind);
        if (planner->style == TT_PLAN_LITERAL && info->op_class != TT_CLASS_TERMINATOR) {
            if (info->regions > 0 || planner->unstarted)
                tt_plan_step(planner, op, tt_run_nothing, TT_NO_SLOTS, TT_NO_SLOTS);
            planner->body.last->completes_op = true;
        }
    }
    for (size_t i = first_alloca; i < program->alloca_count; i++) {
        if (program->allocas[i].last == 0) {
            program->allocas[i].last = planner->step_count;
            tt_plan_keep(planner, program->allocas[i].slot);
        }
    }
}

static bool note_uses(void *context, TtOp *op) {
    TtPlanner *planner = context;
    for (uint32_t i = 0; i < op->operand_count; i++)
        planner->uses[op->operands[i]->id].count++;
    TtOperands strides = tt_op_operands(op, TT_OPERAND_STRIDES);
    for (uint32_t i = 0; i < strides.count; i++) {
        const TtValue *value = strides.values[i];
        while (value->op && value->op->kind == TT_OP_ASSUME && !planner->is_stride[value->id]) {
            planner->is_stride[value->id] = true;
            value = value->op->operands[0];
        }
    }
    return true;
}

static TtStep *past_labels(TtStep *step) {
    while (step && !step->run)
        step = step->next;
    return step;
}

static const TtStep *finish_list(TtPlanner *planner, bool prologue) {
    planner->hoisting = prologue;
    tt_plan_step(planner, NULL, tt_run_end, TT_NO_SLOTS, TT_NO_SLOTS);
    TtStep *first = past_labels(prologue ? planner->prologue.first : planner->body.first);
    for (TtStep *step = first; step; step = step->next) {
        step->next = past_labels(step->next);
        step->target = past_labels(step->target);
    }
    return first;
}

static bool plan_entry(TtPlanner *planner) {
    if (setjmp(planner->out_of_memory))
        return false;
    const TtEntry *entry = planner->launch->entry;
    TtProgram *program = planner->program;
    program->slot_of = TT_PLAN_NEW(planner, TtSlot *, entry->value_count);
    planner->is_stride = TT_PLAN_NEW(planner, bool, entry->value_count);
    planner->uses = TT_PLAN_NEW(planner, TtUses, entry->value_count);
    tt_region_walk(&entry->body, note_uses, planner);
    tt_find_quick_routes(planner);
    tt_find_needless_broadcasts(planner);
    planner->hoisting = true;
    tt_plan_define_all(planner, entry->body.arguments, entry->body.argument_count);
    tt_plan_region(planner, &entry->body);
    program->prologue = finish_list(planner, true);
    program->body = finish_list(planner, false);
    return tt_plan_lay_out(planner);
}

bool tt_program_build(TtProgram *program, const TtInterpreter *run, TtPlanStyle style) {
    const TtLaunch *launch = run->launch;
    const TtRunOptions *options = run->options;
    TtError *error = run->error;
    *program = (TtProgram){0};
    if (launch->entry->op_count > TT_MOST_OPS)
        return tt_fail(error, TT_BAD_INPUT, "an entry can have at most %d ops", TT_MOST_OPS);
    TtPlanner planner = {.program = program,
                         .run = run,
                         .is_needed = run->steering ? run->steering->needed.has : NULL,
                         .launch = launch,
                         .options = options,
                         .simd = tt_simd(options->path),
                         .widen = tt_plan_widen,
                         .style = style};
    bool ok = plan_entry(&planner);
    free(planner.outlives);
    return ok || tt_fail_memory(error);
}

void tt_program_free(TtProgram *program) {
    free(program->allocas);
    tt_arena_free(&program->arena);
    *program = (TtProgram){0};
}
