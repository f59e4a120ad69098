// The child process, in which drivers, compilers and generated code run. It may print, set its
// environment and leave libraries loaded. It does one job, or a series of runs on one device, and
// ends after any that fails.
#ifndef TT_GPU_WORKER_H
#define TT_GPU_WORKER_H

#include "gpu/device/job.h"

struct TtWorker {
    const char *folder;
    TtWorkerJob job;
    TtText program;
    TtText memory; // a run works in it; a compile leaves its result there
    TtWorkerReply reply;
    bool has_parent; // or else a person started it, and nothing is timed
    bool is_spent;   // the job went well, but the driver is not fit for another
    double run_started;
    TtError *error;       // the reply's
    TtBackendInfo *found; // the reply's
    struct {
        void *state;
        void (*release)(void *state);
    } driver; // all that lasts from job to job
};

// The state of the worker's driver, which is zeros in its first job. `release` is called as the
// worker ends. Returns NULL, with the worker's error set, if memory runs out.
void *tt_worker_driver(TtWorker *worker, size_t bytes, void (*release)(void *state));

// Records the stage where the parent finds it after a crash, and times and limits the run.
void tt_worker_enter(TtWorker *worker, TtStage stage);

// Fails with TT_UNSUPPORTED if the dispatch passes a device's limits.
bool tt_dispatch_fits(const TtDispatch *dispatch, uint64_t most_threads, uint64_t most_bytes,
                      TtError *error);

// How many blocks the batch has that starts at `first`.
static inline uint64_t tt_batch_size(const TtDispatch *dispatch, uint64_t first) {
    return dispatch->blocks - first < dispatch->batch ? dispatch->blocks - first : dispatch->batch;
}

// ---- Vendors' libraries, loaded at run time ----

// Opens the library that the environment's `variable` names, or else the first of `names` that
// exists. That none does is TT_UNSUPPORTED; one that does not load is TT_FAILED.
void *tt_library_open(const char *variable, const char *const *names, TtError *error);

// Fills in `functions`, a struct of function pointers, by `names`, which end in NULL.
bool tt_library_bind(void *library, const char *const *names, void *functions, TtError *error);

// For the tables in gpu/backends/api.
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define TT_FUNCTION_FIELD(result, name, parameters) result(*name) parameters;
#define TT_FUNCTION_NAME(result, name, parameters) #name,

// The tests' libraries say what they are, so that they never pass for a device.
bool tt_library_is_mock(void *library);

// ---- Compilers ----

// Ends in NULL.
typedef struct {
    const char *items[64];
    int count;
} TtArguments;

void tt_arguments_add(TtArguments *arguments, const char *argument);
// Adds the job's flags, which it takes apart for good.
void tt_arguments_add_flags(TtArguments *arguments, TtWorkerJob *job);

// Runs a program in the worker's process group, and replaces `said` with its output. It is
// TT_FAILED unless it exits with 0.
bool tt_tool_run(const char *const *arguments, TtText *said, TtError *error);

// Runs `COMPILER FLAGS... SOURCE LIBRARY -o OUTPUT` on the worker's program, saved under
// `source_name`. `library` may be NULL.
// Leaves the result in the worker's memory, and what the compiler said in `said` and on stderr.
bool tt_tool_compile(TtWorker *worker, const char *source_name, const char *library, TtText *said);

// Fails with "WHAT: " and the first line of a compiler's log that speaks of an error.
bool tt_fail_with_log(TtError *error, const char *what, const char *log);

// Records the path of what compiles, and a stamp for the cache's key.
bool tt_tool_record(TtWorker *worker, const char *path);
// Adds another file that the compiler uses to that stamp.
void tt_tool_stamp(TtWorker *worker, const char *path);

#endif
