// What passes between a back end and its child process, the worker: a folder of files.
#ifndef TT_GPU_JOB_H
#define TT_GPU_JOB_H

#include "gpu/backend.h"
#include "gpu/generate/image.h"
#include "ir/base/process.h"

// `tiletest --backend-worker FOLDER` does the job in that folder, for a person. With `-` it is a
// TtProcess, whose requests are folders; an empty one stops it. It answers only after a run that
// went well on a driver, and ends after any other job.
#define TT_WORKER_FLAG "--backend-worker"
#define TT_WORKER_SERVES "-"
#define TT_SECONDS_TO_RELEASE 5.0 // for a driver to let go of its device

#define TT_JOB_FILE "job"         // a TtWorkerJob
#define TT_PROGRAM_FILE "program" // source or bytecode to compile, or what to run
#define TT_INPUT_FILE "input"     // device memory before a run
#define TT_LAYOUT_FILE "layout"   // of that memory, for a kernel that uses real pointers
#define TT_OUTPUT_FILE "output"   // the compiled program, or device memory after a run
#define TT_REPLY_FILE "reply" // a TtWorkerReply, rewritten at each stage so that a crash leaves it

enum { TT_EXIT_TIMED_OUT = 124 };

// Tells a worker from another build of tiletest.
#define TT_JOB_MAGIC                                                                               \
    (UINT64_C(0x54544A32) << 32 | sizeof(TtWorkerJob) << 16 | sizeof(TtWorkerReply))

// A back end's private facts, as a struct of its own that holds no pointers.
#define TT_FACTS(Type, info) ((Type *)(info)->facts)
#define TT_FACTS_FIT(Type)                                                                         \
    _Static_assert(sizeof(Type) <= sizeof((TtBackendInfo){0}.facts), "too many facts")

typedef enum { TT_TASK_PROBE, TT_TASK_COMPILE, TT_TASK_RUN } TtTask;

static inline TtStage tt_first_stage(TtTask task) {
    static const TtStage stages[] = {TT_STAGE_PROBE, TT_STAGE_COMPILE, TT_STAGE_LOAD};
    return stages[task];
}

typedef struct {
    uint64_t magic;
    TtTask task;
    char backend_name[16]; // stands for `backend.kind` in the file
    TtBackendInfo backend; // a probe gets only the kind
    unsigned device;
    bool stop_without_device; // a probe need not go on to look for a compiler
    bool prints;
    bool has_source; // the program is a hand-written kernel: see gpu/backends/source.h
    uint64_t seed;
    double run_seconds;     // for the kernel alone; then the worker exits with TT_EXIT_TIMED_OUT
    TtDispatch dispatch;    // of generated code
    char flags[1024];       // for the compiler, separated by spaces
    char source_name[1024]; // where a debugger finds the source of `cuda-c`
    char gputrace[1024];
} TtWorkerJob;

typedef struct {
    TtStage stage;
    bool finished;
    bool timed_out; // by the device's own watchdog
    bool trapped;   // the kernel stopped itself, as it does for an assert
    TtError error;  // TT_OK if all went well. To a probe, TT_UNSUPPORTED means missing.
    double seconds;
    uint32_t resident_blocks; // if the device holds fewer than a batch that waits; otherwise 0
    TtBackendInfo backend;    // what a probe found
} TtWorkerReply;

// Sets `path` to FOLDER/NAME.
bool tt_job_path(TtText *path, const char *folder, const char *name, TtError *error);
bool tt_job_read(const char *folder, const char *name, TtText *contents, TtError *error);
bool tt_job_write(const char *folder, const char *name, const void *data, size_t length,
                  TtError *error);

// One use of a worker.
typedef struct {
    TtWorkerJob job;
    TtText program, input, layout; // the files to give it
    TtWorkerReply reply;
    TtText output;
    TtProcessResult streams;
    TtProcess worker; // if it can take another job
} TtExchange;

// Writes the files that a worker starts from.
bool tt_exchange_save(const TtExchange *exchange, const char *folder, TtError *error);
// Runs the job. How it went, a crash or a timeout included, is in `reply`. This fails only for an
// interrupt, a lack of memory, or a worker that cannot be given the job (TT_FAILED).
bool tt_exchange_run(TtExchange *exchange, const TtBackendOptions *options, TtError *error);
// Stops the worker, unless that has gone into a pool.
void tt_exchange_free(TtExchange *exchange);

#endif
