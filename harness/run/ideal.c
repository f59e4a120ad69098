// --ideal, --reference and --precision for one task.
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "harness/case/npy.h"
#include "harness/ideal/match.h"
#include "harness/result/element.h"
#include "harness/run/state.h"
#include "ir/base/file.h"

static TtComparison new_comparison(const char *name, const char *executor) {
    return (TtComparison){.name = name, .executor = executor};
}

static void add_comparison(TtResult *result, TtComparison *comparison) {
    comparison->status = comparison->verdict == TT_VERDICT_DIVERGED       ? TILETEST_FAILED
                         : comparison->verdict == TT_VERDICT_INCONCLUSIVE ? TILETEST_NOT_COMPARED
                                                                          : TILETEST_PASSED;
    tt_result_add_comparison(result, comparison);
}

// ---- --ideal: the task runs on the ideal launch ----

static bool keeps_rounding(void *reading, const TtOp *op) {
    return tt_reading_keeps(reading, op);
}

// The task's own buffers take the results, rounded once.
static void round_back(const TtLaunch *launch, const TtLaunch *ideal, const TtResult *result) {
    for (size_t b = 0; b < result->buffer_count; b++) {
        TtBuffer *own = &launch->buffers[b];
        const TtBuffer *wide = &ideal->buffers[b];
        for (size_t i = 0;
             result->buffers[b].written && !tt_buffer_holds_addresses(own) && i < own->count; i++) {
            uint64_t bits = tt_buffer_get(wide, i);
            tt_buffer_set(
                own, i,
                own->element == wide->element
                    ? bits
                    : tt_float_convert(own->element, TT_F64, bits, TT_ROUND_NEAREST_EVEN));
        }
    }
}

static const TtResult *refuse(const TtLaunchTask *task, const TtIdealRun *run) {
    TtResult *result = tt_task_start(task);
    TtComparison comparison = new_comparison("ideal", "interpreter");
    if (result && !result->out_of_memory) {
        tt_ideal_add_obstacle(result, &comparison, run);
        add_comparison(result, &comparison);
    }
    return tt_result_finish(result);
}

// A run with guards goes first, if the kernel needs any. Returns NULL if the error is set.
static const TtResult *run_ideal(const TtLaunchTask *task, const TtSequence *sequence,
                                 TtIdealRecipe *recipe, TtIdealRun *run, TtIdealLaunch *ideal,
                                 TtError *error) {
    if (!tt_ideal_start(sequence, 0, 0, run, error) ||
        !tt_ideal_launch(sequence, sequence->steps, run->buffers, recipe, ideal, error))
        return NULL;
    if (ideal->kernel.has_obstacle || ideal->kernel.has_guards) {
        if (!tt_ideal_finish(sequence, recipe, run, error))
            return NULL;
        if (run->stopped && run->reason != TT_UNCHECKED_IDEAL_FAULT)
            return refuse(task, run);
        recipe->guards = false;
        tt_ideal_launch_free(ideal);
        if (!tt_ideal_start(sequence, 0, 0, run, error) ||
            !tt_ideal_launch(sequence, sequence->steps, run->buffers, recipe, ideal, error))
            return NULL;
    }
    TtLaunchTask wide = *task;
    wide.launch = &ideal->launch;
    wide.is_ideal = true;
    wide.written = NULL;
    const TtResult *result = tt_task_run(&wide);
    if (!task->config->caller.is_command)
        round_back(task->launch, &ideal->launch, result);
    for (size_t b = 0; task->written && b < result->buffer_count; b++)
        if (task->written[b] && result->buffers[b].written) // rounding back has written all of it
            memset(task->written[b], 1, task->launch->buffers[b].bytes);
    return result;
}

const TtResult *tt_task_run_ideal(const TtLaunchTask *task) {
    TtError error;
    TtArena arena = {0};
    TtSequence sequence;
    TtReading reading = {0};
    TtIdealRun run = {0};
    TtIdealLaunch ideal = {0};
    TtIdealRecipe recipe = {.context = &reading, .rounds = keeps_rounding, .guards = true};
    const TtResult *result = NULL;
    if (task->given)
        tt_fail(&error, TT_BAD_INPUT, "--ideal cannot judge results in the kernel's own formats");
    else if (tt_sequence_of_launch(&sequence, task->launch, &task->config->judge.run, &arena,
                                   &error) &&
             tt_reading_new(&reading, &sequence, &error))
        result = run_ideal(task, &sequence, &recipe, &run, &ideal, &error);
    tt_ideal_launch_free(&ideal);
    tt_ideal_run_free(&run);
    free(reading.items);
    tt_arena_free(&arena);
    return result ? result : tt_task_fail(task, &error);
}

// ---- --reference ----

static bool is_scratch(const TtOptions *options, const char *name) {
    for (size_t i = 0; i < options->scratch.count; i++)
        if (strcmp(options->scratch.items[i], name) == 0)
            return true;
    return false;
}

static bool check_scratch(const TtOptions *options, const TtLaunch *launch, TtError *error) {
    for (size_t i = 0; i < options->scratch.count; i++) {
        size_t b = 0;
        while (b < launch->buffer_count &&
               strcmp(launch->buffers[b].name, options->scratch.items[i]) != 0)
            b++;
        if (b == launch->buffer_count)
            return tt_fail(error, TT_BAD_INPUT, "--scratch: the launch has no buffer `%s`",
                           options->scratch.items[i]);
    }
    return true;
}

// Leaves NULL for a buffer that has no file.
static bool read_references(TtTaskState *state, TtArena *arena, const void **references) {
    TtText folder = {0}, path = {0};
    tt_saved_folder(&folder, state->config->options->reference, state->task->subfolder);
    bool ok = !folder.failed || tt_fail_memory(&state->error), any = false;
    for (size_t i = 0; ok && i < state->inputs->buffer_count; i++) {
        TtBuffer wide = tt_wide_layout(&state->inputs->buffers[i]);
        struct stat status;
        if (!tt_path_join(&path, tt_text_string(&folder), "%s.npy", wide.name))
            ok = tt_fail_memory(&state->error);
        if (!ok || lstat(path.data, &status) != 0)
            continue;
        references[i] = wide.data =
            (uint8_t *)TT_NEW(arena, double, wide.bytes / sizeof(double) + 1);
        ok = wide.data ? tt_npy_read(path.data, &wide, &state->error)
                       : tt_fail_memory(&state->error);
        if (!ok && state->error.status == TT_BAD_INPUT && wide.element == TT_F64)
            tt_error_hint(&state->error, "--reference takes every float result in f64");
        any = true;
    }
    if (ok && !any) {
        tt_fail(&state->error, TT_BAD_INPUT, "--reference: %s has no file for any buffer",
                folder.data);
        ok = tt_error_hint(&state->error,
                           "save each result as NAME.npy; --ideal --save DIR shows the layout");
    }
    tt_text_free(&folder);
    tt_text_free(&path);
    return ok;
}

// Names the last store to each buffer's worst element, in the launch as written.
static bool find_stores(TtTaskState *state, TtComparison *comparison, TtArena *arena) {
    size_t count = state->inputs->buffer_count;
    TtStoreSearch search = {state->inputs, comparison->buffers, TT_NEW(arena, const TtOp *, count)};
    TtRunOptions options = state->config->judge.run;
    options.strict = options.stop_at_nan = false;
    TtObserver observer = tt_store_observer(&search);
    options.observer = &observer;
    TtLaunch copy = {0};
    TtRunResult run = {0};
    bool ok = (search.stores || tt_fail_memory(&state->error)) &&
              tt_launch_copy(&copy, state->inputs, &state->error) &&
              tt_interpret(&copy, &options, &run, &state->error);
    for (size_t i = 0; ok && i < count; i++)
        comparison->buffers[i].store =
            tt_result_site(state->result, &state->places, search.stores[i]);
    tt_run_result_free(&run);
    tt_launch_free_copy(&copy);
    return ok;
}

static bool match(TtTaskState *state, const TtSequence *sequence, TtArena *arena, TtIdealRun *run) {
    const TtOptions *options = state->config->options;
    const void *const *given = state->task->references;
    const void **references = TT_NEW(arena, const void *, sequence->buffer_count);
    if (!references)
        return tt_fail_memory(&state->error);
    if (!check_scratch(options, state->inputs, &state->error) ||
        (!given && !read_references(state, arena, references)))
        return false;
    for (size_t i = 0; i < sequence->buffer_count; i++)
        references[i] = is_scratch(options, sequence->buffers[i].name) ? NULL
                        : given                                        ? given[i]
                                                                       : references[i];
    TtComparison comparison = new_comparison("reference", given ? "given" : "saved");
    if (!tt_ideal_match(sequence, references, state->result, &comparison, run, &state->error) ||
        (comparison.diverging && !find_stores(state, &comparison, arena)))
        return false;
    for (size_t i = 0; i < sequence->buffer_count; i++) {
        const TtBuffer *buffer = &sequence->buffers[i];
        bool is_compared = references[i] && !tt_buffer_holds_addresses(buffer);
        if (state->run.buffers[i].written && !is_compared && !is_scratch(options, buffer->name))
            tt_result_add_unchecked(
                state->result, &comparison,
                (TtUnchecked){TT_UNCHECKED_MISSING, (int)i, .count = buffer->count});
    }
    if (!run->stopped && comparison.compared == 0 && !comparison.unchecked)
        tt_result_add_unchecked(state->result, &comparison,
                                (TtUnchecked){TT_UNCHECKED_MISSING, .buffer = -1});
    add_comparison(state->result, &comparison);
    TtLaunch wide = {.buffers = run->buffers, .buffer_count = run->buffer_count};
    return !options->save || run->stopped || tt_task_save(state, "ideal", &wide, &tt_profile_any);
}

// ---- --precision ----

static bool measure_precision(TtTaskState *state, const TtSequence *sequence) {
    TtComparison comparison = new_comparison("ideal", "interpreter");
    if (!tt_ideal_precision(sequence, state->outputs, state->result, &comparison, &state->error))
        return false;
    if (comparison.unchecked)
        add_comparison(state->result, &comparison);
    return true;
}

bool tt_task_check_ideal(TtTaskState *state) {
    TtArena arena = {0};
    TtSequence sequence;
    TtIdealRun run = {0};
    tt_task_announce(state);
    bool ok = tt_sequence_of_launch(&sequence, state->inputs, &state->config->judge.run, &arena,
                                    &state->error) &&
              (!tt_task_has_reference(state->task) || match(state, &sequence, &arena, &run));
    tt_ideal_run_free(&run);
    if (ok && state->config->options->precision) {
        tt_task_announce(state);
        ok = measure_precision(state, &sequence);
    }
    tt_arena_free(&arena);
    return ok;
}

// ---- A sequence of launches ----

const TtResult *tt_sequence_match(const TtSequence *sequence, const char *name,
                                  const void *const *references) {
    TtResult *result = tt_result_new(name);
    if (!result)
        return tt_result_finish(NULL);
    static const TtEntry no_entry = {0};
    tt_result_set_launch(result,
                         &(TtLaunch){.entry = &no_entry,
                                     .buffers = (TtBuffer *)sequence->buffers,
                                     .buffer_count = sequence->buffer_count},
                         NULL);
    for (size_t i = 0; i < result->buffer_count; i++)
        result->buffers[i].written = references[i] != NULL;
    result->compares = true;
    TtComparison comparison = new_comparison("reference", "given");
    TtIdealRun run = {0};
    TtError error;
    if (result->out_of_memory)
        return tt_result_finish(result);
    if (tt_ideal_match(sequence, references, result, &comparison, &run, &error)) {
        if (!run.stopped && comparison.compared == 0)
            tt_result_add_unchecked(result, &comparison,
                                    (TtUnchecked){TT_UNCHECKED_MISSING, .buffer = -1});
        add_comparison(result, &comparison);
    } else {
        tt_result_fail(result, &error);
    }
    tt_ideal_run_free(&run);
    return tt_result_finish(result);
}
