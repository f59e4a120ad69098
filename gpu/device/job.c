#include "gpu/device/job.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "gpu/device/pool.h"
#include "ir/base/file.h"

// A short timeout is meant for kernels. Drivers and compilers get at least this long.
#define LEAST_TOOL_SECONDS 10.0
#define MOST_PROBE_SECONDS 60.0

bool tt_job_path(TtText *path, const char *folder, const char *name, TtError *error) {
    tt_text_clear(path);
    tt_text_printf(path, "%s/%s", folder, name);
    return !path->failed || tt_fail_memory(error);
}

// These files are ours, so trouble with them is no fault in the user's input.
static bool finish_with(TtText *path, bool ok, TtError *error) {
    if (!ok && error->status == TT_BAD_INPUT) {
        const TtError cause = *error;
        tt_fail(error, TT_FAILED, "%s: %s", cause.path, cause.message);
    }
    tt_text_free(path);
    return ok;
}

bool tt_job_read(const char *folder, const char *name, TtText *contents, TtError *error) {
    TtText path = {0};
    tt_text_clear(contents);
    bool ok = tt_job_path(&path, folder, name, error) &&
              tt_file_read(path.data, SIZE_MAX / 2, contents, error);
    return finish_with(&path, ok, error);
}

bool tt_job_write(const char *folder, const char *name, const void *data, size_t length,
                  TtError *error) {
    TtText path = {0};
    bool ok =
        tt_job_path(&path, folder, name, error) && tt_file_write(path.data, data, length, error);
    return finish_with(&path, ok, error);
}

bool tt_exchange_save(const TtExchange *exchange, const char *folder, TtError *error) {
    const TtText *files[] = {&exchange->program, &exchange->input, &exchange->layout};
    const char *const names[] = {TT_PROGRAM_FILE, TT_INPUT_FILE, TT_LAYOUT_FILE};
    TtWorkerJob job = exchange->job;
    job.magic = TT_JOB_MAGIC;
    snprintf(job.backend_name, sizeof job.backend_name, "%s", job.backend.kind->name);
    job.backend.kind = NULL;
    bool ok = tt_job_write(folder, TT_JOB_FILE, &job, sizeof job, error);
    for (size_t i = 0; ok && job.task != TT_TASK_PROBE && i < TT_COUNT(files); i++)
        ok = files[i]->failed
                 ? tt_fail_memory(error)
                 : tt_job_write(folder, names[i], files[i]->data, files[i]->length, error);
    return ok;
}

static double kernel_limit(const TtBackendOptions *options) {
    return options->timeout > 0 ? options->timeout : TT_BACKEND_TIMEOUT;
}

// For a whole job. One that runs a kernel also starts a driver, and may compile.
static double time_limit(TtTask task, const TtBackendOptions *options) {
    if (task == TT_TASK_RUN)
        return kernel_limit(options) + LEAST_TOOL_SECONDS;
    double seconds = fmax(kernel_limit(options), LEAST_TOOL_SECONDS);
    return task == TT_TASK_PROBE ? fmin(seconds, MOST_PROBE_SECONDS) : seconds;
}

static bool is_taken(const char *folder) {
    TtText path = {0};
    TtError ignored;
    bool taken =
        !tt_job_path(&path, folder, TT_REPLY_FILE, &ignored) || access(path.data, F_OK) == 0;
    tt_text_free(&path);
    return taken;
}

static bool run_worker(TtExchange *exchange, const TtBackendOptions *options, const char *folder,
                       TtProcessResult *result, TtError *error) {
    const TtWorkerJob *job = &exchange->job;
    char temporary[4200];
    snprintf(temporary, sizeof temporary, "TMPDIR=%s", folder);
    const char *arguments[] = {options->worker, TT_WORKER_FLAG, TT_WORKER_SERVES, NULL};
    const char *environment[5] = {0};
    size_t count = 0;
    // A compiler that is killed leaves its temporary files where we remove them. A run keeps the
    // user's folder, through which a profiler may talk to the process that it watches.
    if (job->task != TT_TASK_RUN)
        environment[count++] = temporary;
    if (job->gputrace[0])
        environment[count++] = "MTL_CAPTURE_ENABLED=1";
    if (options->no_cache) {
        environment[count++] = "POCL_KERNEL_CACHE=0";
        environment[count++] = "CUDA_CACHE_DISABLE=1";
    }
    TtCommand command = {.arguments = arguments,
                         .environment = environment,
                         .timeout = time_limit(job->task, options),
                         .interrupted = options->interrupted};
    TtProcess *worker = &exchange->worker;
    if (job->task != TT_TASK_RUN)
        tt_worker_stop(worker);
    else if (worker->id || tt_pool_take(job->backend.kind, options, worker)) {
        bool ok = tt_process_ask(worker, &command, folder, result, error);
        // That it ended while it was idle is no fault of this launch.
        if (worker->id || is_taken(folder) || (!ok && error->status != TT_FAILED))
            return ok;
        tt_process_result_free(result);
    }
    return tt_process_start(&command, worker, error) &&
           tt_process_ask(worker, &command, folder, result, error);
}

#define TERMINATE(string) ((string)[sizeof(string) - 1] = '\0')

// A wild kernel on the CPU can reach the worker's copy of the reply.
static bool read_reply(const char *folder, TtWorkerReply *reply) {
    TtText bytes = {0};
    TtError ignored;
    bool ok = tt_job_read(folder, TT_REPLY_FILE, &bytes, &ignored) && bytes.length == sizeof *reply;
    if (ok)
        memcpy(reply, bytes.data, sizeof *reply);
    tt_text_free(&bytes);
    TERMINATE(reply->error.message);
    TERMINATE(reply->error.hint);
    if ((unsigned)reply->stage > TT_STAGE_READ_BACK)
        reply->stage = TT_STAGE_RUN;
    return ok;
}

static void blame_worker(TtExchange *exchange, const TtProcessResult *result, double limit) {
    TtWorkerReply *reply = &exchange->reply;
    bool gave_up = result->end == TT_PROCESS_EXITED && result->code == TT_EXIT_TIMED_OUT;
    TtText end = {0};
    tt_process_describe_end(&end, result);
    reply->timed_out = gave_up || result->end == TT_PROCESS_TIMED_OUT;
    if (reply->timed_out) {
        tt_fail(&reply->error, TT_FAILED, "timed out after %g s",
                gave_up ? exchange->job.run_seconds : limit);
        if (exchange->job.task != TT_TASK_PROBE)
            tt_error_hint(&reply->error, "if it needs longer, raise --timeout");
    } else {
        tt_fail(&reply->error, TT_FAILED, "the child process %s", tt_text_string(&end));
    }
    tt_text_free(&end);
}

static bool collect(TtExchange *exchange, const TtBackendOptions *options, const char *folder,
                    const TtProcessResult *result, TtError *error) {
    TtTask task = exchange->job.task;
    TtWorkerReply *reply = &exchange->reply;
    if (!read_reply(folder, reply) && result->end == TT_PROCESS_EXITED) {
        tt_fail(error, TT_FAILED, "%s did not take the job (status %d): %.500s", options->worker,
                result->code, tt_text_string(&result->err));
        return tt_error_hint(error, "it must be the tiletest executable of this version");
    }
    // A driver that crashes or hangs as it unloads does not spoil finished work.
    if (!reply->finished)
        blame_worker(exchange, result, time_limit(task, options));
    return reply->error.status != TT_OK || task == TT_TASK_PROBE ||
           tt_job_read(folder, TT_OUTPUT_FILE, &exchange->output, error);
}

bool tt_exchange_run(TtExchange *exchange, const TtBackendOptions *options, TtError *error) {
    if (!options->worker)
        return TT_BUG(error, "the back ends were given no worker");
    exchange->reply = (TtWorkerReply){.stage = tt_first_stage(exchange->job.task)};
    exchange->job.run_seconds = kernel_limit(options);
    TtText folder = {0};
    TtProcessResult result = {0};
    bool ok = tt_scratch_create(&folder, error) && tt_exchange_save(exchange, folder.data, error) &&
              run_worker(exchange, options, folder.data, &result, error) &&
              collect(exchange, options, folder.data, &result, error);
    tt_scratch_remove(&folder);
    tt_process_result_free(&exchange->streams);
    exchange->streams = result;
    return ok;
}

void tt_exchange_free(TtExchange *exchange) {
    tt_worker_stop(&exchange->worker);
    tt_text_free(&exchange->program);
    tt_text_free(&exchange->input);
    tt_text_free(&exchange->layout);
    tt_text_free(&exchange->output);
    tt_process_result_free(&exchange->streams);
}
