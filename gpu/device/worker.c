#include "gpu/device/worker.h"

#include <inttypes.h>
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

#include "gpu/device/parent.h"
#include "ir/base/clock.h"

// An idle worker gives its device's memory back. Beside so long a pause, a new context costs
// little.
enum { MOST_IDLE_SECONDS = 30 };
#define MOST_ALARM_SECONDS 9e7 // macOS refuses more than 1e8

static bool save_reply(TtWorker *worker, TtError *error) {
    return tt_job_write(worker->folder, TT_REPLY_FILE, &worker->reply, sizeof worker->reply, error);
}

static void give_up(int signal_number) {
    (void)signal_number;
    _exit(TT_EXIT_TIMED_OUT);
}

// Ends the worker after that long, unless it is 0.
static void set_alarm(double seconds) {
    struct itimerval timer = {0};
    setitimer(ITIMER_REAL, &timer, NULL);
    if (seconds <= 0)
        return;
    signal(SIGALRM, give_up);
    seconds = fmin(fmax(seconds, 1e-3), MOST_ALARM_SECONDS);
    timer.it_value.tv_sec = (time_t)seconds;
    timer.it_value.tv_usec = (suseconds_t)((seconds - floor(seconds)) * 1e6);
    setitimer(ITIMER_REAL, &timer, NULL);
}

void tt_worker_enter(TtWorker *worker, TtStage stage) {
    if (worker->reply.stage == TT_STAGE_RUN)
        worker->reply.seconds = tt_clock() - worker->run_started;
    worker->reply.stage = stage;
    TtError ignored;
    save_reply(worker, &ignored);
    // While the kernel runs, its own timeout applies. Otherwise the parent keeps the time.
    if (worker->has_parent)
        set_alarm(stage == TT_STAGE_RUN ? worker->job.run_seconds : 0);
    worker->run_started = tt_clock();
}

void *tt_worker_driver(TtWorker *worker, size_t bytes, void (*release)(void *state)) {
    if (!worker->driver.state) {
        worker->driver.state = calloc(1, bytes);
        worker->driver.release = release;
    }
    if (!worker->driver.state)
        tt_fail_memory(worker->error);
    return worker->driver.state;
}

static void release_driver(const TtWorker *worker) {
    if (!worker->driver.state)
        return;
    if (worker->has_parent)
        set_alarm(TT_SECONDS_TO_RELEASE);
    worker->driver.release(worker->driver.state);
    free(worker->driver.state);
}

bool tt_dispatch_fits(const TtDispatch *dispatch, uint64_t most_threads, uint64_t most_bytes,
                      TtError *error) {
    if (dispatch->threads > most_threads)
        return tt_fail(error, TT_UNSUPPORTED,
                       "the kernel needs %" PRIu32
                       " threads in a group, and the device allows %" PRIu64,
                       dispatch->threads, most_threads);
    return dispatch->device_bytes <= most_bytes ||
           tt_fail(error, TT_UNSUPPORTED,
                   "the launch needs a buffer of %" PRIu64 " bytes, and the device allows %" PRIu64,
                   dispatch->device_bytes, most_bytes);
}

static bool read_job(TtWorker *worker) {
    TtWorkerJob *job = &worker->job;
    TtText bytes = {0};
    bool ok = tt_job_read(worker->folder, TT_JOB_FILE, &bytes, worker->error);
    if (ok && bytes.length == sizeof *job)
        memcpy(job, bytes.data, sizeof *job);
    tt_text_free(&bytes);
    job->backend.kind =
        tt_backend_named(job->backend_name, strnlen(job->backend_name, sizeof job->backend_name));
    if (ok &&
        (job->magic != TT_JOB_MAGIC || (unsigned)job->task > TT_TASK_RUN || !job->backend.kind))
        return tt_fail(worker->error, TT_BAD_INPUT, "%s is not from this version of tiletest",
                       worker->folder);
    return ok;
}

static bool work(TtWorker *worker) {
    TtTask task = worker->job.task;
    const char *folder = worker->folder;
    const TtBackend *backend = worker->job.backend.kind;
    tt_worker_enter(worker, tt_first_stage(task));
    if (task == TT_TASK_PROBE)
        return backend->probe(worker);
    return tt_job_read(folder, TT_PROGRAM_FILE, &worker->program, worker->error) &&
           tt_job_read(folder, TT_INPUT_FILE, &worker->memory, worker->error) &&
           (task == TT_TASK_RUN ? backend->run : backend->compile)(worker) &&
           tt_job_write(folder, TT_OUTPUT_FILE, worker->memory.data, worker->memory.length,
                        worker->error);
}

// Returns the worker's exit status, were this its last job.
static int do_job(TtWorker *worker, const char *folder) {
    *worker = (TtWorker){.folder = folder,
                         .has_parent = worker->has_parent,
                         .error = &worker->reply.error,
                         .found = &worker->reply.backend,
                         .driver = worker->driver};
    if (!read_job(worker)) {
        fprintf(stderr, "tiletest: %s\n", worker->error->message);
        return 2;
    }
    bool ok = work(worker);
    set_alarm(0);
    fflush(NULL);
    if (ok)
        *worker->error = (TtError){0};
    else if (!worker->has_parent)
        fprintf(stderr, "tiletest: %s: %s\n", tt_stage_name(worker->reply.stage),
                worker->error->message);
    worker->reply.finished = true;
    TtError error;
    ok = save_reply(worker, &error) && ok;
    tt_text_free(&worker->program);
    tt_text_free(&worker->memory);
    return ok ? 0 : 1;
}

static int serve(TtWorker *worker) {
    TtParent parent;
    TtError error;
    if (!tt_parent_attach(&parent, &error)) {
        fprintf(stderr, "tiletest: %s\n", error.message);
        return 2;
    }
    worker->has_parent = true;
    TtText folder = {0};
    int status = 0;
    for (int patience = 0; tt_parent_request(&parent, patience, &folder);) {
        status = do_job(worker, folder.data);
        bool stays = worker->job.task == TT_TASK_RUN && worker->driver.state && !worker->is_spent;
        if (status != 0 || !stays || !tt_parent_answer(&parent))
            break;
        patience = MOST_IDLE_SECONDS;
    }
    tt_text_free(&folder);
    return status;
}

bool tt_backend_is_worker(int argc, char *const *argv) {
    return argc == 3 && strcmp(argv[1], TT_WORKER_FLAG) == 0;
}

int tt_backend_worker_main(int argc, char *const *argv) {
    (void)argc;
    TtWorker worker = {0};
    int status = strcmp(argv[2], TT_WORKER_SERVES) == 0 ? serve(&worker) : do_job(&worker, argv[2]);
    release_driver(&worker);
    return status;
}
