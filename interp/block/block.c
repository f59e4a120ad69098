#include "interp/block/block.h"

#include <stdlib.h>

#include "interp/block/finding.h"
#include "ir/base/clock.h"

bool tt_take_bytes(TtInterpreter *run, size_t bytes, TtError *error) {
    size_t limit = run->options->max_memory;
    if (limit == 0)
        return true;
    for (size_t taken = atomic_load(&run->bytes_taken); bytes <= limit && taken <= limit - bytes;)
        if (atomic_compare_exchange_weak(&run->bytes_taken, &taken, taken + bytes))
            return true;
    tt_fail(error, TT_BAD_INPUT, "the launch needs more than the %zu bytes that it may use", limit);
    const char *option = run->options->names.max_memory;
    return option && tt_error_hint(error, "raise %s", option);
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
    if (tt_take_bytes(block->run, bytes, block->speculative ? &ignored : block->run->error))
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

const TtFlow *tt_run_flow(TtInterpreter *run) {
    TtFlow flow;
    if (!run->flow && tt_flow(run->launch->entry, &run->arena, &flow))
        run->flow = tt_arena_copy(&run->arena, &flow, 1, sizeof flow);
    return run->flow;
}

void tt_block_coordinates(const TtLaunch *launch, uint64_t linear_id, uint32_t id[3]) {
    id[0] = (uint32_t)(linear_id % launch->grid[0]);
    id[1] = (uint32_t)(linear_id / launch->grid[0] % launch->grid[1]);
    id[2] = (uint32_t)(linear_id / launch->grid[0] / launch->grid[1]);
}

static bool may_go_on(TtBlock *block, const TtOp *op) {
    const TtInterpreter *run = block->run;
    if (block->wanted && block->linear_id >= atomic_load(block->wanted)) {
        block->status = TT_BLOCK_ABANDONED;
        return false;
    }
    if (run->options->interrupted && atomic_load(run->options->interrupted)) {
        block->status = block->speculative ? TT_BLOCK_ABANDONED : TT_BLOCK_FAILED;
        return !block->speculative && tt_fail(run->error, TT_INTERRUPTED, "interrupted");
    }
    if (run->deadline == 0 || tt_clock() < run->deadline)
        return true;
    TtFinding *finding = tt_finding_add_fatal(block, TT_FINDING_HANG, op, NULL, 1);
    if (finding) {
        TT_SAY(finding->message, "still running at the time limit of %g s", run->options->timeout);
        if (run->options->names.timeout)
            TT_SAY(finding->hint, "if the kernel is only slow, raise %s",
                   run->options->names.timeout);
    }
    return false;
}

// A block that has stopped stays in debt. So if its prologue was cut short, it never runs on that.
bool tt_block_poll(TtBlock *block, const TtOp *op) {
    bool goes_on = may_go_on(block, op);
    block->budget = goes_on ? TT_WORK_BETWEEN_POLLS : -1;
    return goes_on;
}
