#include "gpu/device/run.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "gpu/device/cache.h"
#include "gpu/device/pool.h"
#include "ir/base/file.h"
#include "ir/text/text.h"

// ---- The files of --dump and --override ----

enum { MAX_NAME_BYTES = 200 };
#define MAX_OVERRIDE_BYTES ((size_t)1 << 30)

// The entry's name comes from the user's file, and must not lead out of the folder.
void tt_backend_file_name(TtText *path, const TtEntry *entry, const char *extension) {
    static const char plain[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-";
    const char *name = entry->name;
    if (path->length)
        tt_text_putc(path, '/');
    for (size_t i = 0; name[i] && i < MAX_NAME_BYTES; i++)
        tt_text_append(path, strchr(plain, name[i]) ? &name[i] : "_", 1);
    tt_text_printf(path, ".%s", extension);
}

// A folder that the user named is the user's to fix.
static bool blame_user(TtDeviceRun *run) {
    if (run->error->status == TT_FAILED)
        run->error->status = TT_BAD_INPUT;
    return false;
}

bool tt_dump_name(TtDeviceRun *run, const char *extension, TtText *path) {
    const char *folder = run->options->dump_folder;
    if (folder) {
        char real[PATH_MAX];
        if (!tt_job_path(path, folder, run->backend->kind->name, run->error) ||
            !tt_folder_create(path->data, run->error))
            return blame_user(run);
        if (realpath(path->data, real)) {
            tt_text_clear(path);
            tt_text_puts(path, real);
        }
    }
    tt_backend_file_name(path, run->launch->entry, extension);
    return !path->failed || tt_fail_memory(run->error);
}

bool tt_dump(TtDeviceRun *run, const char *extension, const TtText *contents) {
    if (!run->options->dump_folder)
        return true;
    if (contents->failed)
        return tt_fail_memory(run->error);
    TtText path = {0};
    bool ok = tt_dump_name(run, extension, &path) &&
              (tt_same_file(path.data, tt_text_string(&run->override_path)) ||
               tt_file_write(path.data, tt_text_string(contents), contents->length, run->error));
    tt_text_free(&path);
    return ok || blame_user(run);
}

bool tt_dump_module(TtDeviceRun *run, const TtModule *module) {
    if (!run->options->dump_folder)
        return true;
    TtText text = {0};
    tt_text_write(&text, module, &(TtPrintOptions){0});
    bool ok = tt_dump(run, "mlir", &text);
    tt_text_free(&text);
    return ok;
}

// The description, and the job for a debugger to replay.
static bool dump_launch(TtDeviceRun *run) {
    if (!run->options->dump_folder)
        return true;
    TtText path = {0};
    bool ok = tt_dump(run, "txt", &run->description) && tt_dump_name(run, "launch", &path) &&
              tt_folder_create(path.data, run->error) &&
              tt_exchange_save(&run->exchange, path.data, run->error);
    tt_text_free(&path);
    return ok || blame_user(run);
}

static bool find_override(const TtDeviceRun *run, const char *extension, TtText *path) {
    const char *folder = run->options->override_folder;
    tt_text_clear(path);
    tt_text_printf(path, "%s/%s", folder, run->backend->kind->name);
    tt_backend_file_name(path, run->launch->entry, extension);
    if (access(tt_text_string(path), F_OK) == 0)
        return true;
    // The user may well have named the back end's own folder, or have copied one file out of it.
    tt_text_clear(path);
    tt_text_puts(path, folder);
    tt_backend_file_name(path, run->launch->entry, extension);
    return access(tt_text_string(path), F_OK) == 0;
}

bool tt_override(TtDeviceRun *run, const char *extension, TtText *contents, TtText *path) {
    if (!run->options->override_folder)
        return true;
    bool found = find_override(run, extension, path);
    if (path->failed)
        return tt_fail_memory(run->error);
    if (!found)
        return true;
    run->outcome->overridden = true;
    tt_text_printf(&run->outcome->explanation, "overridden by %s\n", path->data);
    tt_text_puts(&run->override_path, path->data);
    if (run->override_path.failed)
        return tt_fail_memory(run->error);
    tt_text_clear(contents);
    return tt_file_read(path->data, MAX_OVERRIDE_BYTES, contents, run->error) || blame_user(run);
}

// ---- Tasks ----

const char *tt_stage_name(TtStage stage) {
    static const char *const names[] = {"probe", "generate", "compile", "load", "run", "read-back"};
    return names[stage];
}

void tt_run_flag(TtDeviceRun *run, const char *format, ...) {
    char *flags = run->exchange.job.flags;
    size_t length = strlen(flags), size = sizeof run->exchange.job.flags;
    if (length && length + 1 < size)
        flags[length++] = ' ';
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(flags + length, size - length, format, arguments);
    va_end(arguments);
}

static void add_to_log(TtOutcome *outcome, const TtText *text) {
    if (text->length)
        tt_text_append(&outcome->log, text->data, text->length);
}

bool tt_run_task(TtDeviceRun *run, TtTask task) {
    TtExchange *exchange = &run->exchange;
    TtOutcome *outcome = run->outcome;
    exchange->job.task = task;
    outcome->stage = tt_first_stage(task);
    if ((task == TT_TASK_RUN && !dump_launch(run)) ||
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
static void explain_remarks(TtDeviceRun *run) {
    for (const char *line = tt_text_string(&run->outcome->log); *line;) {
        size_t length = strcspn(line, "\n");
        if (strspn(line, " |") < length)
            tt_text_printf(&run->outcome->explanation, "%.*s\n", (int)length, line);
        line += length + (line[length] == '\n');
    }
}

bool tt_run_compile(TtDeviceRun *run) {
    TtExchange *exchange = &run->exchange;
    const TtBackendInfo *backend = run->backend;
    bool use_cache = !run->options->no_cache && !run->wants_remarks;
    TtText key = {0};
    tt_text_printf(&key, "%s\n%s\n%s\n%s\n%s\n%s\n", backend->kind->name, backend->toolchain,
                   backend->compiler, backend->compiler_stamp, exchange->job.flags,
                   exchange->job.source_name);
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

// ---- A whole launch ----

static bool set_gputrace(TtDeviceRun *run) {
    const char *path = run->options->gputrace;
    TtWorkerJob *job = &run->exchange.job;
    if (!path || !run->backend->kind->records_gputrace)
        return true;
    return (size_t)snprintf(job->gputrace, sizeof job->gputrace, "%s", path) <
               sizeof job->gputrace ||
           tt_fail(run->error, TT_BAD_INPUT, "the path for --gputrace is too long");
}

static void explain(TtDeviceRun *run) {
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
    TtDeviceRun run = {
        .backend = backend,
        .launch = launch,
        .options = options,
        .outcome = outcome,
        .error = &outcome->problem,
        .exchange.job = {.backend = *backend, .device = options->device, .seed = options->seed}};
    bool ok = set_gputrace(&run) && backend->kind->prepare(&run) &&
              (options->compile_only || backend->kind->execute(&run));
    explain(&run);
    // A kernel that strayed, or one that was edited and so may have, can have damaged the worker.
    if (ok && !outcome->fault[0] && !outcome->overridden)
        tt_pool_put(backend->kind, options, &run.exchange.worker);
    tt_exchange_free(&run.exchange);
    tt_kernel_free(&run.kernel);
    tt_text_free(&run.description);
    tt_text_free(&run.override_path);
    return conclude(ok, options, outcome, error);
}

void tt_outcome_free(TtOutcome *outcome) {
    tt_text_free(&outcome->log);
    tt_text_free(&outcome->explanation);
    tt_print_log_free(&outcome->prints);
    free(outcome->stray_writes);
    tt_launch_free_copy(&outcome->reordered);
    tt_text_free(&outcome->ordering);
    *outcome = (TtOutcome){0};
}
