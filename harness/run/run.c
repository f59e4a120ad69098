#include <string.h>

#include "harness/gate/severity.h"
#include "harness/result/heat.h"
#include "harness/run/state.h"
#include "ir/core/marker.h"

// ---- --trace: one block's ops and values, as they happen ----

// A lowered kernel's ops come under the line of the kernel's own function that they are for.
static void trace_python_line(TtTaskState *state, const TtOp *op) {
    TtFrame frames[16];
    size_t count = tt_debug_frames(op->location, frames, TT_COUNT(frames));
    if (!state->task->launch->module->origin.data || count == 0 ||
        frames[count - 1].position.line == state->traced.position.line)
        return;
    state->traced = frames[count - 1];
    tt_text_printf(&state->result->trace, "%5s | at %s:%u\n", "", state->traced.file,
                   state->traced.position.line);
}

static void start_trace_entry(TtTaskState *state, const TtOp *op) {
    trace_python_line(state, op);
    tt_text_printf(&state->result->trace, "%5u | ", tt_places_line(&state->places, op));
}

// A trace has no bound, so what has gone to the caller is kept only for --json.
static void end_trace_entry(TtTaskState *state, size_t start) {
    TtText *trace = &state->result->trace;
    if (!state->config->caller.stream || trace->failed || trace->length == start)
        return;
    state->config->caller.stream(trace->data + start, trace->length - start);
    if (!state->config->options->json)
        tt_text_clear(trace);
}

static void trace_op(void *context, const TtBlock *block, const TtOp *op) {
    TtTaskState *state = context;
    size_t start = state->result->trace.length;
    if (memcmp(tt_block_id(block), state->result->traced_block, sizeof(uint32_t[3])) != 0)
        return;
    start_trace_entry(state, op);
    tt_trace_op(&state->result->trace, block, op);
    end_trace_entry(state, start);
}

// Adds what loops do.
static void trace_block(void *context, TtBlock *block) {
    TtTaskState *state = context;
    TtText *trace = &state->result->trace;
    for (const TtOp *op; (op = tt_block_next_op(block)) != NULL; tt_block_advance(block)) {
        const TtOp *loop = tt_block_starting_loop(block);
        size_t start = trace->length;
        if (loop) {
            start_trace_entry(state, loop);
            tt_trace_iteration(trace, block, loop);
        }
        if (op->kind == TT_OP_BREAK) {
            start_trace_entry(state, op);
            tt_trace_op(trace, block, op);
        }
        end_trace_entry(state, start);
    }
}

static void trace_assignment(TtText *trace, const TtBlock *block, const TtOp *op, TtFrame *last) {
    TtFrame frame = {.file = "", .function = ""};
    tt_debug_frames(op->location, &frame, 1);
    if (!last->file || strcmp(last->file, frame.file) != 0)
        tt_text_printf(trace, "%5s | in %s\n", "", frame.file);
    *last = frame;
    for (TtVariable variable = {0}; tt_marker_next(op, &variable);) {
        tt_text_printf(trace, "%5u | %.*s = ", frame.position.line, variable.name_length,
                       variable.name);
        if (variable.value)
            tt_block_print_value(trace, block, variable.value);
        else
            tt_text_append(trace, variable.text, (size_t)variable.text_length);
        tt_text_putc(trace, '\n');
    }
}

// In place of both, for a build with markers.
static void trace_assignments(void *context, TtBlock *block) {
    TtTaskState *state = context;
    TtFrame last = {0};
    for (const TtOp *op; (op = tt_block_next_op(block)) != NULL; tt_block_advance(block)) {
        size_t start = state->result->trace.length;
        if (tt_op_marker(op) == TT_MARKER_ASSIGNED)
            trace_assignment(&state->result->trace, block, op, &last);
        end_trace_entry(state, start);
    }
}

// ---- Interpreting ----

static bool check_block(TtTaskState *state) {
    const uint32_t *block = state->config->options->block, *grid = state->task->launch->grid;
    if (block[0] < grid[0] && block[1] < grid[1] && block[2] < grid[2])
        return true;
    tt_fail(&state->error, TT_BAD_INPUT, "--block %u,%u,%u is outside the grid of %u,%u,%u",
            block[0], block[1], block[2], grid[0], grid[1], grid[2]);
    return tt_error_hint(&state->error, "blocks count from 0");
}

// Gets what a comparison or a picture needs before the launch changes, or any time is spent on it.
static bool prepare_comparison(TtTaskState *state) {
    const TtLaunchTask *task = state->task;
    bool wants_passes =
        !task->given && (!task->only_backend || !strcmp(task->only_backend, "pass"));
    if (wants_passes &&
        !tt_pipelines_load(state->pipelines, state->config, task->launch->module, &state->error))
        return false;
    if (!tt_launch_copy(&state->copy, task->launch, &state->error))
        return false;
    state->inputs = task->given ? task->launch : &state->copy;
    state->outputs = task->given ? &state->copy : task->launch;
    return true;
}

static void drive_block(void *context, TtBlock *block) {
    tt_debugger_drive(((TtTaskState *)context)->debugger, block);
}

static bool start_debugger(TtTaskState *state, TtRunOptions *options) {
    const TtConfig *config = state->config;
    if (!config->options->origin[TT_OPTION_timeout])
        options->timeout = 0; // the clock runs on at a breakpoint
    state->debugger =
        tt_debugger_new(&(TtDebugOptions){.places = &state->places,
                                          .parameter_names = state->task->parameter_names,
                                          .view = config->options->view,
                                          .result = &state->run,
                                          .interrupted = options->interrupted,
                                          .colour = config->style.colour,
                                          .stream = config->caller.stream},
                        &state->error);
    return state->debugger != NULL;
}

static bool interpret(TtTaskState *state, bool is_observed) {
    const TtOptions *given = state->config->options;
    bool has_markers = state->outputs->module == state->task->marked;
    size_t taken = state->task->bytes;
    TtObserver observer = {
        .context = state,
        .only_block = !given->debug || given->origin[TT_OPTION_block] ? given->block : NULL,
        .drive = given->debug  ? drive_block
                 : has_markers ? trace_assignments
                               : trace_block,
        .after_op = given->trace && (given->debug || !has_markers) ? trace_op : NULL};
    TtRunOptions options = state->config->judge.run;
    options.observer = is_observed ? &observer : NULL;
    options.audits = true;
    options.written = has_markers && is_observed ? NULL : state->task->written;
    options.covers = given->coverage && !has_markers;
    if (state->task->expected_error)
        options.gate = tt_gate_without_baseline(given);
    if (options.max_memory)
        options.max_memory = options.max_memory > taken ? options.max_memory - taken : 1;
    if (is_observed && given->debug && !start_debugger(state, &options))
        return false;
    state->result->traced = given->trace;
    memcpy(state->result->traced_block, given->block, sizeof given->block);
    tt_task_announce(state);
    bool ok = state->may_hide ? tt_task_interpret_thoroughly(state, &options)
                              : tt_interpret(state->outputs, &options, &state->run, &state->error);
    tt_debugger_free(state->debugger);
    return ok;
}

bool tt_options_want_markers(const TtOptions *options) {
    return (options->trace || options->debug) &&
           !(options->view && strcmp(options->view, "ir") == 0);
}

static bool same_parameters(const TtRegion *a, const TtRegion *b) {
    bool same = a->argument_count == b->argument_count;
    for (uint32_t i = 0; same && i < a->argument_count; i++)
        same = a->arguments[i].type->element == b->arguments[i].type->element;
    return same;
}

// On a copy, so that the results are those of the usual build.
static bool observe_markers(TtTaskState *state) {
    const TtEntry *usual = state->outputs->entry;
    const TtEntry *entry = tt_module_entry(state->task->marked, usual->name);
    if (!entry || !same_parameters(&entry->body, &usual->body)) {
        tt_fail(&state->error, TT_BAD_INPUT, "the markers are not those of @%s", usual->name);
        return tt_error_hint(&state->error, "use --view ir");
    }
    TtTaskState inner = {.task = state->task, .config = state->config, .result = state->result};
    bool ok = tt_launch_copy(&inner.copy, state->outputs, &inner.error);
    inner.copy.module = state->task->marked;
    inner.copy.entry = entry;
    inner.outputs = inner.places.launch = &inner.copy;
    ok = ok && interpret(&inner, true);
    state->error = inner.error;
    tt_places_free(&inner.places);
    tt_run_result_free(&inner.run);
    tt_launch_free_copy(&inner.copy);
    return ok;
}

static bool observe_and_interpret(TtTaskState *state) {
    const TtOptions *options = state->config->options;
    if (state->task->marked && !state->task->is_ideal && tt_options_want_markers(options))
        return observe_markers(state) && interpret(state, false);
    return interpret(state, options->trace || options->debug);
}

// ---- What came of that ----

static const TtBufferSummary *summarise(TtResult *result, const TtBuffer *buffer) {
    TtBufferSummary *contents = TT_RESULT_NEW(result, TtBufferSummary, 1);
    if (contents)
        *contents = tt_contents_summarise(buffer);
    return contents;
}

// Each of these takes a pass over the buffer, so it is made only if some view will show it.
static void record_outputs(TtTaskState *state) {
    TtResult *result = state->result;
    const TtConfig *config = state->config;
    bool for_data = config->options->json || !config->caller.is_command;
    for (size_t i = 0; i < result->buffer_count; i++) {
        TtBufferResult *buffer = &result->buffers[i];
        buffer->written = state->run.buffers[i].written;
        if (!buffer->written || result->stopped)
            continue;
        if (config->options->json || tt_style_shows_outputs(&config->style, result))
            buffer->after = summarise(result, &state->outputs->buffers[i]);
        if (for_data || config->style.detail >= TT_SHOW_RESULTS)
            buffer->unwritten = tt_contents_count_unwritten(&state->outputs->buffers[i]);
    }
}

static void check_expectations(TtTaskState *state) {
    TtResult *result = state->result;
    const TtLaunchTask *task = state->task;
    result->expectations = TT_RESULT_NEW(result, TtExpectationResult, task->expectation_count);
    for (size_t i = 0; result->expectations && i < task->expectation_count; i++) {
        TtExpectationResult *checked = &result->expectations[result->expectation_count++];
        *checked = tt_expectation_check(&task->expectations[i], state->outputs, NULL);
        const TtBuffer *buffer = &state->outputs->buffers[checked->buffer];
        TtHeatMap *heat = tt_heat_new(result, buffer, checked->mismatch.count);
        if (heat)
            *checked = tt_expectation_check(&task->expectations[i], state->outputs, heat);
        tt_heat_finish(result, heat, buffer, NULL, NULL);
        checked->unreadable = tt_result_string(result, checked->unreadable);
        if (!checked->met)
            tt_result_worsen(result, TILETEST_FAILED);
    }
}

static void record_run(TtTaskState *state) {
    TtResult *result = state->result;
    const TtOptions *options = state->config->options;
    result->prints = tt_result_text(result, &state->run.prints.text);
    result->strict = options->strict;
    result->stop_at_nan = options->stop_at_nan;
    result->addresses_only = options->addresses_only;
    tt_task_record_findings(state);
    if (!result->addresses_only)
        record_outputs(state);
    result->is_ideal = state->task->is_ideal;
    if (result->is_ideal || result->addresses_only)
        result->skipped_expectations = state->task->expectation_count;
    else if (!result->stopped || result->expected_error_met)
        check_expectations(state);
    result->seconds = state->run.seconds;
    result->has_hash = options->hash;
    if (options->hash)
        result->hash = tt_contents_hash(state->outputs, &state->run);
    result->withheld =
        result->compares && !options->force && (result->stopped || state->run.is_undefined);
    if (result->withheld && !result->stopped)
        tt_result_worsen(result, TILETEST_NOT_COMPARED);
    result->interpreted = true;
}

// ---- The whole task ----

static bool perform(TtTaskState *state) {
    const TtConfig *config = state->config;
    TtResult *result = state->result;
    state->outputs = state->task->launch;
    bool has_candidates = state->task->given || config->compares;
    bool needs_ideal = tt_task_has_reference(state->task) || config->options->precision;
    result->compares = has_candidates || tt_task_has_reference(state->task);
    result->compile_only = config->options->compile_only;
    if (!check_block(state))
        return false;
    if (result->compile_only) {
        state->inputs = state->outputs;
        return tt_task_compare(state);
    }
    result->illustrated = config->draws_all || !config->caller.is_command;
    bool has_data = !config->options->addresses_only;
    if (!has_data && (has_candidates || needs_ideal))
        return tt_fail(&state->error, TT_BAD_INPUT, "--addresses-only has no results to compare");
    state->may_hide = tt_task_may_hide(state);
    if ((has_candidates || needs_ideal || state->may_hide || (config->draws_all && has_data)) &&
        !prepare_comparison(state))
        return false;
    for (size_t i = 0; has_data && config->style.detail == TT_SHOW_ALL && i < result->buffer_count;
         i++)
        result->buffers[i].before = summarise(result, &state->outputs->buffers[i]);
    result->started = true;
    if (!observe_and_interpret(state))
        return false;
    record_run(state);
    if (has_candidates && !result->withheld && !tt_task_compare(state))
        return false;
    if (needs_ideal && !result->stopped && !result->withheld && !tt_task_check_ideal(state))
        return false;
    result->save_refused = config->options->save && result->stopped;
    if (!config->options->save || result->stopped)
        return true;
    const TtProfile *profile =
        config->profile ? config->profile
                        : tt_profile_of_language(state->outputs->module->language,
                                                 tt_profile_of_gpu(config->judge.run.arch));
    result->saved = tt_task_save(state, NULL, state->outputs, profile);
    return result->saved != NULL;
}

TtResult *tt_task_start(const TtLaunchTask *task) {
    TtResult *result = tt_result_new(task->path);
    if (!result)
        return NULL;
    result->number = task->number;
    result->arguments = tt_result_string(result, task->arguments);
    result->debug_arguments = tt_result_string(result, task->debug_arguments);
    if (task->launch)
        tt_result_set_launch(result, task->launch, task->parameter_names);
    return result;
}

const TtResult *tt_task_run(const TtLaunchTask *task) {
    const TtOptions *options = task->config->options;
    // A reference and --precision need the launch as written too, and make their own ideal runs.
    if (options->ideal && !task->is_ideal && !tt_task_has_reference(task) && !options->precision)
        return tt_task_run_ideal(task);
    TtTaskState state = {task, task->config, tt_task_start(task), .places.launch = task->launch};
    if (!state.result || state.result->out_of_memory)
        return tt_result_finish(state.result);
    TtPipelines pipelines = TT_NO_PIPELINES;
    state.pipelines = task->pipelines ? task->pipelines : &pipelines;
    if (!perform(&state))
        tt_result_fail(state.result, &state.error);
    tt_task_announce(&state);
    tt_task_illustrate(&state);
    tt_places_free(&state.places);
    tt_run_result_free(&state.run);
    tt_launch_free_copy(&state.copy);
    tt_pipelines_free(&pipelines);
    return tt_result_finish(state.result);
}

const TtResult *tt_task_fail(const TtLaunchTask *task, const TtError *error) {
    TtResult *result = tt_task_start(task);
    if (result)
        tt_result_fail(result, error);
    return tt_result_finish(result);
}
