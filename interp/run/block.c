#include "interp/run/block.h"

#include <stdlib.h>
#include <string.h>

#include "interp/check/finding.h"
#include "interp/check/marks.h"
#include "interp/check/nan.h"
#include "interp/check/race.h"
#include "ir/base/clock.h"

enum { FRAME_ALIGNMENT = 64, WORK_BETWEEN_POLLS = 1 << 22 };

static bool take_bytes(TtRun *run, size_t bytes, TtError *error) {
    size_t limit = run->options->max_memory;
    if (limit == 0)
        return true;
    for (size_t taken = atomic_load(&run->bytes_taken); bytes <= limit && taken <= limit - bytes;)
        if (atomic_compare_exchange_weak(&run->bytes_taken, &taken, taken + bytes))
            return true;
    tt_fail(error, TT_BAD_INPUT, "the launch needs more than the %zu bytes that it may use", limit);
    return tt_error_hint(error, "raise --max-memory");
}

bool tt_block_out_of_memory(TtBlock *block) {
    block->status = block->speculative ? TT_BLOCK_ABANDONED : TT_BLOCK_FAILED;
    return !block->speculative && tt_fail_memory(block->run->error);
}

bool tt_block_take(TtBlock *block, size_t count, size_t item_size) {
    size_t bytes;
    TtError ignored;
    if (!tt_size_mul(count, item_size, &bytes))
        return tt_block_out_of_memory(block);
    if (take_bytes(block->run, bytes, block->speculative ? &ignored : block->run->error))
        return true;
    block->status = block->speculative ? TT_BLOCK_ABANDONED : TT_BLOCK_FAILED;
    return false;
}

void *tt_block_alloc(TtBlock *block, size_t count, size_t item_size) {
    if (!tt_block_take(block, count, item_size))
        return NULL;
    void *items = calloc(count ? count : 1, item_size);
    if (!items)
        tt_block_out_of_memory(block);
    return items;
}

bool tt_block_reserve(TtBlock *block, void *array, size_t *capacity, size_t wanted,
                      size_t item_size) {
    size_t before = *capacity;
    if (!tt_reserve(array, capacity, wanted, item_size))
        return tt_block_out_of_memory(block);
    return tt_block_take(block, *capacity - before, item_size);
}

bool tt_block_poll(TtBlock *block, const TtOp *op) {
    const TtRun *run = block->run;
    block->budget = WORK_BETWEEN_POLLS;
    if (block->given_up && atomic_load(block->given_up)) {
        block->status = TT_BLOCK_ABANDONED;
        return false;
    }
    if (run->options->interrupted && atomic_load(run->options->interrupted)) {
        block->status = block->speculative ? TT_BLOCK_ABANDONED : TT_BLOCK_FAILED;
        return !block->speculative && tt_fail(run->error, TT_INTERRUPTED, "interrupted");
    }
    if (run->deadline == 0 || tt_clock() < run->deadline)
        return true;
    TtFinding *finding = tt_finding_add(block, TT_FINDING_HANG, op, NULL, 1);
    if (finding) {
        TT_SAY(finding->message, "still running at the time limit of %g s", run->options->timeout);
        TT_SAY(finding->hint, "if the kernel is only slow, raise --timeout");
    }
    return false;
}

static bool has_marked_input(const TtBlock *block, const TtStep *step) {
    for (uint32_t i = 0; i < step->in_count; i++)
        if (tt_marks(block, step->in[i]))
            return true;
    return false;
}

static const TtStep *run_carefully(TtBlock *block, const TtStep *step) {
    if (block->is_marked) {
        for (uint32_t i = 0; i < step->out_count && !step->in_place; i++)
            block->is_marked[step->out[i]->id] = false;
        if (step->mark && has_marked_input(block, step))
            step->mark(block, step);
    }
    const TtStep *next = tt_running(block) ? step->run(block, step) : NULL;
    if (step->completes_op && tt_running(block)) {
        const TtRunOptions *options = block->run->options;
        if (block->observed && options->observer->after_op)
            options->observer->after_op(options->observer->context, block, step->op);
        if (options->stop_at_nan)
            tt_look_for_nan(block, step);
    }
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

void tt_block_coordinates(const TtLaunch *launch, uint64_t linear_id, uint32_t id[3]) {
    id[0] = (uint32_t)(linear_id % launch->grid[0]);
    id[1] = (uint32_t)(linear_id / launch->grid[0] % launch->grid[1]);
    id[2] = (uint32_t)(linear_id / launch->grid[0] / launch->grid[1]);
}

void tt_block_start(TtBlock *block, uint64_t linear_id) {
    if (block->careful && block->is_marked)
        memset(block->is_marked, 0, block->program->slot_count);
    block->careful = block->program == &block->run->literal_program;
    block->watching = false;
    block->status = TT_BLOCK_RUNNING;
    block->next = block->program->body;
    block->linear_id = linear_id;
    tt_block_coordinates(block->run->launch, linear_id, block->id);
}

static void fill_frame(TtBlock *block) {
    const TtRun *run = block->run;
    const TtProgram *program = block->program;
    const TtRegion *body = &run->launch->entry->body;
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
                                           .uninitialised = true,
                                           .shadowed = run->options->strict,
                                           .alloca = plan};
    }
    block->speculative = true;
    run_from(block, program->prologue);
    block->speculative = false;
    if (block->careful)
        block->status = TT_BLOCK_ABANDONED;
}

TtBlock *tt_block_new(TtRun *run, const TtProgram *program, TtError *error) {
    if (!take_bytes(run, program->frame_bytes, error))
        return NULL;
    // One allocation holds the block, its allocas and its frame. calloc leaves unused scratch space
    // untouched, and gives lanes that nothing has computed yet a value.
    size_t head = sizeof(TtBlock) + program->alloca_count * sizeof(TtAllocation), bytes;
    TtBlock *block =
        tt_size_add(head + FRAME_ALIGNMENT, program->frame_bytes, &bytes) ? calloc(1, bytes) : NULL;
    if (!block) {
        tt_fail_memory(error);
        return NULL;
    }
    uint8_t *frame = (uint8_t *)block + head;
    *block = (TtBlock){.frame = frame + -(uintptr_t)frame % FRAME_ALIGNMENT,
                       .run = run,
                       .program = program,
                       .budget = WORK_BETWEEN_POLLS,
                       .allocas = (TtAllocation *)(block + 1)};
    fill_frame(block);
    return block;
}

void tt_block_free(TtBlock *block) {
    if (!block)
        return;
    for (size_t i = 0; i < block->program->alloca_count; i++) {
        free(block->allocas[i].marks);
        tt_shadow_free(&block->allocas[i].shadow);
    }
    const TtProgram *program = block->program;
    if (block->run->options->max_memory)
        atomic_fetch_sub(&block->run->bytes_taken,
                         program->frame_bytes +
                             (block->marks ? program->scratch_offset * sizeof(TtMark) : 0) +
                             (block->is_marked ? program->slot_count * sizeof(bool) : 0));
    free(block->marks);
    free(block->is_marked);
    free(block);
}
