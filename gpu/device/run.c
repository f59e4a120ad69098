#include "gpu/device/run.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "gpu/device/cache.h"

const char *tt_stage_name(TtStage stage) {
    static const char *const names[] = {"probe", "generate", "compile", "load", "run", "read-back"};
    return names[stage];
}

void tt_run_flag(TtRun *run, const char *format, ...) {
    char *flags = run->exchange.job.flags;
    size_t length = strlen(flags), size = sizeof run->exchange.job.flags;
    if (length && length + 1 < size)
        flags[length++] = ' ';
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(flags + length, size - length, format, arguments);
    va_end(arguments);
}

static bool is_gpu_name(const char *name) {
    size_t digits = strncmp(name, "sm_", 3) == 0 ? strspn(name + 3, "0123456789") : 0;
    return digits >= 2 && digits <= 3 && name[3 + digits] == '\0';
}

bool tt_run_check_nvidia_options(TtRun *run) {
    const TtBackendOptions *options = run->options;
    if (options->gpu_name && !is_gpu_name(options->gpu_name)) {
        tt_fail(run->error, TT_BAD_INPUT, "`%s` is not the name of a GPU architecture",
                options->gpu_name);
        return tt_error_hint(run->error, "write it as in --gpu-name sm_90");
    }
    if (options->device_debug && options->opt_level > TT_OPT_0) {
        tt_fail(run->error, TT_BAD_INPUT, "--device-debug needs optimisation level 0");
        return tt_error_hint(run->error, "drop --opt-level, or use --lineinfo");
    }
    return true;
}

static void add_to_log(TtOutcome *outcome, const TtText *text) {
    if (text->length)
        tt_text_append(&outcome->log, text->data, text->length);
}

bool tt_run_task(TtRun *run, TtTask task) {
    TtExchange *exchange = &run->exchange;
    TtOutcome *outcome = run->outcome;
    exchange->job.task = task;
    outcome->stage = tt_first_stage(task);
    if ((task == TT_TASK_RUN && !tt_dump_launch(run)) ||
        !tt_exchange_run(exchange, run->options, run->error))
        return false;
    outcome->stage = exchange->reply.stage;
    outcome->timed_out = exchange->reply.timed_out;
    outcome->seconds = exchange->reply.seconds;
    add_to_log(outcome, &exchange->streams.out);
    add_to_log(outcome, &exchange->streams.err);
    if (exchange->reply.error.status == TT_OK)
        return true;
    *run->error = exchange->reply.error;
    // What goes wrong in the worker is the back end's failure, even a lack of memory.
    if (run->error->status != TT_UNSUPPORTED)
        run->error->status = TT_FAILED;
    return false;
}

// Leaves out the lines that only space the remarks apart.
static void explain_remarks(TtRun *run) {
    for (const char *line = tt_text_string(&run->outcome->log); *line;) {
        size_t length = strcspn(line, "\n");
        if (strspn(line, " |") < length)
            tt_text_printf(&run->outcome->explanation, "%.*s\n", (int)length, line);
        line += length + (line[length] == '\n');
    }
}

bool tt_run_compile(TtRun *run) {
    TtExchange *exchange = &run->exchange;
    const TtBackendInfo *backend = run->backend;
    bool use_cache = !run->options->no_cache && !run->wants_remarks;
    TtText key = {0};
    tt_text_printf(&key, "%s\n%s\n%s\n%s\n%s\n%s\n", tt_backend_name(backend->kind),
                   backend->toolchain, backend->facts.compiler, backend->facts.compiler_stamp,
                   exchange->job.flags, exchange->job.source_name);
    tt_text_append(&key, tt_text_string(&exchange->program), exchange->program.length);
    run->outcome->cached =
        use_cache && !exchange->program.failed && tt_cache_get(&key, &exchange->output);
    bool ok = run->outcome->cached || tt_run_task(run, TT_TASK_COMPILE);
    if (ok && use_cache && !run->outcome->cached)
        tt_cache_put(&key, &exchange->output);
    if (ok && run->wants_remarks)
        explain_remarks(run);
    tt_text_free(&key);
    tt_text_free(&exchange->program);
    exchange->program = exchange->output;
    exchange->output = (TtText){0};
    return ok;
}

static bool set_gputrace(TtRun *run) {
    const char *path = run->options->gputrace;
    TtJob *job = &run->exchange.job;
    if (!path || run->backend->kind != TT_BACKEND_METAL)
        return true;
    return (size_t)snprintf(job->gputrace, sizeof job->gputrace, "%s", path) <
               sizeof job->gputrace ||
           tt_fail(run->error, TT_BAD_INPUT, "the path for --gputrace is too long");
}

static void explain(TtRun *run) {
    TtText *out = &run->outcome->explanation;
    const char *override = run->options->override_folder;
    if (!run->options->explain)
        tt_text_free(out);
    if (override && !run->outcome->overridden)
        tt_text_printf(out, "not overridden: %s has no file for this kernel and back end\n",
                       override);
    if (!run->options->explain)
        return;
    const char *flags = run->exchange.job.flags;
    tt_text_printf(out, "compiler: %s%s\n", run->backend->toolchain,
                   run->outcome->cached ? " (the kernel came from the cache)" : "");
    if (*flags)
        tt_text_printf(out, "flags: %s\n", flags);
    tt_text_puts(out, tt_text_string(&run->description));
}

static void refuse(const TtBackendInfo *backend, TtOutcome *outcome) {
    bool missing = backend->state == TT_BACKEND_MISSING;
    outcome->status = missing ? TT_OUTCOME_SKIPPED : TT_OUTCOME_FAILED;
    outcome->stage = TT_STAGE_PROBE;
    tt_fail(&outcome->problem, missing ? TT_UNSUPPORTED : TT_FAILED, "%s", backend->problem);
    tt_error_hint(&outcome->problem, "%s", backend->hint);
}

static bool conclude(bool ok, const TtBackendOptions *options, TtOutcome *outcome, TtError *error) {
    if (outcome->log.failed || outcome->explanation.failed || outcome->prints.text.failed)
        return tt_fail_memory(error);
    if (ok) {
        outcome->status = options->compile_only ? TT_OUTCOME_COMPILED : TT_OUTCOME_RAN;
        outcome->problem = (TtError){0};
        return true;
    }
    TtStatus status = outcome->problem.status;
    outcome->status = status == TT_UNSUPPORTED ? TT_OUTCOME_UNSUPPORTED : TT_OUTCOME_FAILED;
    if (status == TT_UNSUPPORTED || status == TT_FAILED)
        return true;
    *error = outcome->problem;
    return false;
}

bool tt_backend_run(const TtBackendInfo *backend, const TtLaunch *launch,
                    const TtBackendOptions *options, TtOutcome *outcome, TtError *error) {
    *outcome = (TtOutcome){.stage = TT_STAGE_GENERATE};
    if (!tt_backend_is_usable(backend, options)) {
        refuse(backend, outcome);
        return true;
    }
    TtRun run = {
        .backend = backend,
        .launch = launch,
        .options = options,
        .outcome = outcome,
        .error = &outcome->problem,
        .exchange.job = {.backend = *backend, .device = options->device, .seed = options->seed}};
    bool ok = set_gputrace(&run) &&
              (backend->kind == TT_BACKEND_CUDA ? tt_run_bytecode(&run) : tt_run_generated(&run));
    explain(&run);
    tt_exchange_free(&run.exchange);
    tt_text_free(&run.description);
    return conclude(ok, options, outcome, error);
}

void tt_outcome_free(TtOutcome *outcome) {
    tt_text_free(&outcome->log);
    tt_text_free(&outcome->explanation);
    tt_print_log_free(&outcome->prints);
    free(outcome->stray_writes);
    *outcome = (TtOutcome){0};
}
