// Sets a launch up, has its blocks run, and hands over the result.
#include "interp/interp.h"

#include <fenv.h>
#include <stdlib.h>
#include <string.h>

#include "interp/arith/elementary.h"
#include "interp/block/finding.h"
#include "interp/check/confine.h"
#include "interp/check/grid.h"
#include "interp/check/nan.h"
#include "interp/check/race.h"
#include "interp/check/steering.h"
#include "interp/check/wrap.h"
#include "interp/check/written.h"
#include "interp/ops/ops.h"
#include "interp/run/run.h"
#include "ir/base/clock.h"

static bool place_global(TtInterpreter *run, const TtGlobal *global, TtAllocation *allocation) {
    TtElement element = global->type->element;
    size_t count = global->type->count;
    TtBuffer memory = {.element = element};
    memory.bytes = tt_is_nibble(element) ? (count + 1) / 2 : count * tt_format(element)->bytes;
    memory.data = TT_NEW(&run->arena, uint8_t, memory.bytes);
    for (size_t i = 0; memory.data && i < count; i++)
        tt_buffer_set(&memory, i,
                      tt_element_get(element, global->value.data, global->value.count > 1 ? i : 0));
    *allocation = (TtAllocation){
        .data = memory.data,
        .base = tt_window_middle(1 + run->launch->buffer_count + global->index),
        .bytes = memory.bytes,
        .name = global->name,
        .buffer = -1,
        .is_constant = global->is_constant,
    };
    return memory.data != NULL;
}

static bool place_memory(TtInterpreter *run) {
    const TtLaunch *launch = run->launch;
    size_t count = launch->buffer_count + launch->module->global_count;
    run->allocations = TT_NEW(&run->arena, TtAllocation, count);
    if (!run->allocations)
        return false;
    run->allocation_count = count;
    for (size_t i = 0; i < launch->buffer_count; i++) {
        const TtBuffer *buffer = &launch->buffers[i];
        bool has_data = !run->steering || tt_buffer_steers(run->steering, launch, i);
        run->allocations[i] = (TtAllocation){.data = has_data ? buffer->data : NULL,
                                             .base = tt_buffer_address(launch, i),
                                             .bytes = buffer->bytes,
                                             .name = buffer->name,
                                             .buffer = (int)i};
    }
    for (const TtGlobal *global = launch->module->globals; global; global = global->next)
        if (!place_global(run, global, &run->allocations[launch->buffer_count + global->index]))
            return false;
    // A race needs a write and a plain access. Releases matter only if there can be one.
    TtWindowSet racy = run->reach.written & run->reach.plain;
    TtWindowSet shadowed = racy ? racy | (run->reach.written & run->reach.ordered) : 0;
    for (size_t i = 0; run->races && i < count; i++)
        run->allocations[i].shadowed = shadowed & tt_window_set(1 + i);
    return true;
}

static bool list_op(void *context, TtOp *op) {
    ((const TtOp **)context)[op->id] = op;
    return true;
}

static bool find_steering(TtInterpreter *run) {
    run->steering = TT_NEW(&run->arena, TtSteering, 1);
    return run->steering && tt_find_steering(run->launch, false, &run->arena, run->steering);
}

static bool make_tables(TtInterpreter *run) {
    const TtLaunch *launch = run->launch;
    run->ops = TT_NEW(&run->arena, const TtOp *, launch->entry->op_count);
    run->stray_homes = TT_NEW(&run->arena, uint64_t, launch->entry->op_count);
    run->result->buffers = calloc(launch->buffer_count + 1, sizeof(TtBufferState));
    run->races = tt_looks_for_races(run->options) ? tt_races_new() : NULL;
    if (!run->ops || !run->stray_homes || !run->result->buffers ||
        (tt_looks_for_races(run->options) && !run->races) ||
        (run->options->addresses_only && !find_steering(run)) ||
        (run->options->observer && !tt_value_names_init(&run->names, launch->entry, false)) ||
        !tt_reach(launch, &run->reach) || !place_memory(run))
        return tt_fail_memory(run->error);
    run->result->buffer_count = launch->buffer_count;
    if (run->options->covers && !(run->result->coverage = tt_op_coverage_new(launch->entry)))
        return tt_fail_memory(run->error);
    tt_region_walk(&launch->entry->body, list_op, (void *)run->ops);
    if (run->options->audits &&
        (!tt_find_sources(run) || !tt_find_confined_writes(run) || !tt_find_index_ops(run)))
        return tt_fail_memory(run->error);
    return tt_place_marks(run) && (!run->options->audits || tt_check_grid(run));
}

// A fault belongs to the block and the moment in which its op runs, so invariant ops are hoisted
// only if none of them has one.
static bool plan_fastest(TtInterpreter *run) {
    if (!tt_program_build(&run->program, run, TT_PLAN_HOISTED))
        return false;
    TtBlock *trial = tt_block_new(run, &run->program, run->error);
    if (!trial)
        return false;
    bool clean = trial->status == TT_BLOCK_FINISHED;
    tt_block_free(trial);
    if (clean)
        return true;
    tt_program_free(&run->program);
    return tt_program_build(&run->program, run, TT_PLAN_IN_PLACE);
}

static bool plan(TtInterpreter *run) {
    const TtRunOptions *options = run->options;
    bool all_literal =
        tt_runs_all_literally(options) || (options->observer && !options->observer->only_block);
    if ((all_literal || options->observer) &&
        !tt_program_build(&run->literal_program, run, TT_PLAN_LITERAL))
        return false;
    return all_literal || plan_fastest(run);
}

static void finish(TtInterpreter *run) {
    for (size_t i = 0; i < run->allocation_count; i++) {
        TtAllocation *allocation = &run->allocations[i];
        if (i < run->result->buffer_count)
            run->result->buffers[i] = (TtBufferState){allocation->written, allocation->poison};
        else
            free(allocation->poison);
        tt_marks_free(allocation);
        tt_shadow_free(&allocation->shadow);
    }
    tt_races_free(run->races);
    tt_value_names_free(&run->names);
    tt_program_free(&run->program);
    tt_program_free(&run->literal_program);
    tt_arena_free(&run->arena);
}

bool tt_interpret(const TtLaunch *launch, const TtRunOptions *options, TtRunResult *result,
                  TtError *error) {
    *result = (TtRunResult){0};
    if (!tt_elementary_available())
        return tt_fail(error, TT_UNSUPPORTED, "tiletest needs a processor with AVX2 and FMA");
    if (!tt_vector_path_available(options->path))
        return tt_fail(error, TT_BAD_INPUT, "this processor does not have that vector path");
    if (!tt_launch_check(launch, error))
        return false;
    if (options->interrupted && atomic_load(options->interrupted))
        return tt_fail(error, TT_INTERRUPTED, "interrupted");
    fenv_t callers;
    fegetenv(&callers);
    fesetenv(FE_DFL_ENV);
    double start = tt_clock();
    TtInterpreter run = {.launch = launch,
                         .options = options,
                         .simd = tt_simd(options->path),
                         .result = result,
                         .error = error,
                         .deadline = options->timeout > 0 ? start + options->timeout : 0,
                         .block_count =
                             (uint64_t)launch->grid[0] * launch->grid[1] * launch->grid[2]};
    bool ok = make_tables(&run) && tt_foresee_nan(&run) &&
              (result->stopped || (plan(&run) && tt_run_in_turn(&run, tt_run_side_by_side(&run))));
    tt_findings_finish(result);
    atomic_thread_fence(memory_order_seq_cst); // for what was streamed
    finish(&run);
    result->seconds = tt_clock() - start;
    fesetenv(&callers);
    return ok;
}

void tt_run_result_free(TtRunResult *result) {
    for (size_t i = 0; i < result->buffer_count; i++)
        free(result->buffers[i].unspecified);
    free(result->buffers);
    free(result->findings);
    free(result->excused);
    free(result->coverage);
    tt_print_log_free(&result->prints);
    *result = (TtRunResult){0};
}
