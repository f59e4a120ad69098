// Makes a block, and runs its steps.
#include "interp/run/run.h"

#include <stdlib.h>
#include <string.h>

#include "interp/block/cache.h"
#include "interp/block/poison.h"
#include "interp/check/hoisted.h"
#include "interp/check/nan.h"
#include "interp/check/race.h"
#include "interp/check/written.h"
#include "interp/enclose/evaluator.h"

static bool has_poisoned_input(const TtBlock *block, const TtStep *step) {
    for (uint32_t i = 0; i < step->in_count; i++)
        if (tt_poison_of(block, step->in[i]))
            return true;
    return false;
}

static const TtStep *run_carefully(TtBlock *block, const TtStep *step) {
    if (block->deferred)
        tt_look_for_use(block, step);
    if (block->is_poisoned) {
        for (uint32_t i = 0; i < step->out_count && !step->in_place; i++)
            block->is_poisoned[step->out[i]->id] = false;
        if (step->spread && has_poisoned_input(block, step))
            step->spread(block, step);
    }
    if (block->evaluator && step->begins_op && tt_running(block))
        tt_enclose_before(block->evaluator, step);
    const TtStep *next = tt_running(block) ? step->run(block, step) : NULL;
    const bool *muted = block->run->options->muted;
    if (muted && step->op && muted[step->op->id])
        tt_mute_poison(block, step);
    if (step->completes_op && tt_running(block)) {
        const TtRunOptions *options = block->run->options;
        if (block->observed && options->observer->after_op)
            options->observer->after_op(options->observer->context, block, step->op);
        if (block->evaluator)
            tt_enclose_after(block->evaluator, step);
        if (options->stop_at_nan)
            tt_look_for_nan(block, step);
    }
    if (block->deferred && block->status == TT_BLOCK_FINISHED)
        tt_settle_deferred(block);
    return tt_go_on(block, next);
}

static void run_from(TtBlock *block, const TtStep *step) {
    while (step && !block->careful)
        step = step->run(block, step);
    while (step)
        step = run_carefully(block, step);
}

const TtOp *tt_block_next_op(const TtBlock *block) {
    return tt_running(block) ? block->next->op : NULL;
}

const TtOp *tt_block_place(const TtBlock *block) {
    return block->next->op;
}

void tt_block_advance(TtBlock *block) {
    const TtStep *step = tt_go_on(block, block->next);
    do {
        step = step ? run_carefully(block, step) : NULL;
    } while (step && !step->begins_op);
    if (step)
        block->next = step;
}

void tt_block_resume(TtBlock *block) {
    const TtObserver *observer = block->run->options->observer;
    block->status = TT_BLOCK_RUNNING;
    if (block->observed && observer->drive)
        observer->drive(observer->context, block);
    run_from(block, tt_go_on(block, block->next));
}

void tt_block_start(TtBlock *block, uint64_t linear_id) {
    if (block->careful && block->is_poisoned)
        memset(block->is_poisoned, 0, block->program->slot_count);
    block->careful = block->program == &block->run->literal_program || block->run->options->muted;
    block->watching = false;
    block->status = TT_BLOCK_RUNNING;
    block->next = block->program->body;
    block->linear_id = linear_id;
    block->order = (TtProgramOrder){0};
    tt_causes_clear(block);
    tt_block_coordinates(block->run->launch, linear_id, block->id);
    if (block->evaluator)
        tt_evaluator_start(block->evaluator);
}

static void fill_frame(TtBlock *block) {
    const TtInterpreter *run = block->run;
    const TtProgram *program = block->program;
    const TtRegion *body = &run->launch->entry->body;
    for (uint32_t i = 0; i < program->slot_count; i++)
        tt_reclaim(block, program->slots[i]);
    for (uint32_t i = 0; i < body->argument_count; i++) {
        const TtValue *parameter = &body->arguments[i];
        tt_element_set(parameter->type->element, tt_at(block, program->slot_of[parameter->id]), 0,
                       run->launch->arguments[i]);
    }
    for (size_t i = 0; i < program->alloca_count; i++) {
        const TtAllocaPlan *plan = &program->allocas[i];
        const char *name = plan->op->results[0].name;
        block->allocas[i] = (TtAllocation){.data = tt_at(block, plan->slot),
                                           .base = tt_window_middle(1 + run->allocation_count + i),
                                           .bytes = plan->slot->bytes,
                                           .name = name ? name : "alloca",
                                           .buffer = -1,
                                           .shadowed = run->races != NULL,
                                           .alloca = plan};
    }
    block->speculative = true;
    run_from(block, program->prologue);
    block->speculative = false;
    if (block->careful)
        block->status = TT_BLOCK_ABANDONED;
}

TtBlock *tt_block_new(TtInterpreter *run, const TtProgram *program, TtError *error) {
    if (!tt_take_bytes(run, program->frame_bytes, error))
        return NULL;
    // One allocation holds the block, its allocas and its frame. calloc leaves unused scratch space
    // untouched, and gives lanes that nothing has computed yet a value.
    size_t places = sizeof(TtBlock) + program->alloca_count * sizeof(TtAllocation);
    size_t head = places + program->slot_count * sizeof(void *), bytes;
    TtBlock *block =
        tt_size_add(head + TT_CACHE_LINE, program->frame_bytes, &bytes) ? calloc(1, bytes) : NULL;
    if (!block) {
        tt_fail_memory(error);
        return NULL;
    }
    uint8_t *frame = (uint8_t *)block + head;
    *block = (TtBlock){.frame = frame + -(uintptr_t)frame % TT_CACHE_LINE,
                       .places = (void **)((uint8_t *)block + places),
                       .run = run,
                       .program = program,
                       .budget = TT_WORK_BETWEEN_POLLS,
                       .allocas = (TtAllocation *)(block + 1)};
    fill_frame(block);
    if (!run->options->enclosing || tt_evaluator_new(block))
        return block;
    tt_block_free(block);
    tt_fail_memory(error);
    return NULL;
}

void tt_block_free(TtBlock *block) {
    if (!block)
        return;
    for (size_t i = 0; i < block->program->alloca_count; i++) {
        free(block->allocas[i].poison);
        tt_marks_free(&block->allocas[i]);
        tt_shadow_free(&block->allocas[i].shadow);
    }
    const TtProgram *program = block->program;
    if (block->run->options->max_memory)
        atomic_fetch_sub(&block->run->bytes_taken,
                         program->frame_bytes +
                             (block->poison ? tt_poison_words(block) * sizeof(TtPoison) : 0) +
                             (block->is_poisoned ? program->slot_count * sizeof(bool) : 0));
    tt_evaluator_free(block->evaluator);
    tt_tile_caches_free(block);
    tt_deferred_free(block);
    tt_causes_free(block);
    free(block->poison);
    free(block->is_poisoned);
    free(block);
}
