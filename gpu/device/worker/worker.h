// The child process, in which drivers, compilers and generated code run. It does one job and
// exits, so it may print, set its environment and leave libraries loaded.
#ifndef TT_GPU_WORKER_H
#define TT_GPU_WORKER_H

#include "gpu/device/job.h"

typedef struct {
    const char *folder;
    TtJob job;
    TtText program;
    TtText memory; // a run works in it; a compile leaves its result there
    TtReply reply;
    double parent_seconds; // how long the parent waits, or 0 if a person started the worker
    double run_started;
    TtError *error;       // the reply's
    TtBackendInfo *found; // the reply's
} TtWorker;

// Each back end's three tasks. A probe fails with TT_UNSUPPORTED for what is not installed, and
// with TT_FAILED for what is broken.
bool tt_cuda_probe_device(TtWorker *worker);
bool tt_tileiras_probe(TtWorker *worker);
bool tt_tileiras_compile(TtWorker *worker);
bool tt_cuda_run_bytecode(TtWorker *worker);
bool tt_nvrtc_probe(TtWorker *worker);
bool tt_nvrtc_compile(TtWorker *worker);
bool tt_cuda_run_generated(TtWorker *worker);
bool tt_metal_probe(TtWorker *worker);
bool tt_metal_execute(TtWorker *worker); // compiles, and goes on if the task is to run
bool tt_opencl_probe(TtWorker *worker);
bool tt_opencl_execute(TtWorker *worker); // likewise
bool tt_emulation_probe(TtWorker *worker);
bool tt_emulation_compile(TtWorker *worker);
bool tt_emulation_run(TtWorker *worker);

// Records the stage where the parent finds it after a crash, and times and limits the run.
void tt_worker_enter(TtWorker *worker, TtStage stage);

// Fails with TT_UNSUPPORTED if the dispatch passes a device's limits.
bool tt_dispatch_fits(const TtDispatch *dispatch, uint64_t most_threads, uint64_t most_bytes,
                      TtError *error);

// How many blocks the batch has that starts at `first`.
static inline uint64_t tt_batch_size(const TtDispatch *dispatch, uint64_t first) {
    return dispatch->blocks - first < dispatch->batch ? dispatch->blocks - first : dispatch->batch;
}

#endif
