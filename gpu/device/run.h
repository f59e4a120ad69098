// One launch on one back end, as the parent process sees it.
//
// A step that returns false has filled in `error`. TT_UNSUPPORTED and TT_FAILED then become the
// outcome, at `outcome->stage`; any other status goes to the caller.
#ifndef TT_GPU_RUN_H
#define TT_GPU_RUN_H

#include "gpu/device/job.h"

typedef struct {
    const TtBackendInfo *backend;
    const TtLaunch *launch;
    const TtBackendOptions *options;
    TtOutcome *outcome;
    TtError *error;
    TtExchange exchange;
    bool wants_remarks; // what the compiler says goes into the explanation, so it has to run
    TtText description; // of the launch on the device, for --dump and --explain
} TtRun;

// The two routes: NVIDIA's compiler, and our generator.
bool tt_run_bytecode(TtRun *run);
bool tt_run_generated(TtRun *run);

// Adds to the compiler's flags.
void tt_run_flag(TtRun *run, const char *format, ...) TT_PRINTF(2, 3);
// Refuses a malformed --gpu-name, and options that NVIDIA's compilers do not take together.
bool tt_run_check_nvidia_options(TtRun *run);

// Replaces the exchange's program with its compiled form, from the cache if it is there.
bool tt_run_compile(TtRun *run);
// Gives the exchange to a worker.
bool tt_run_task(TtRun *run, TtTask task);

// Sets `path` to the absolute name of a file of --dump, or without --dump to its name alone.
bool tt_dump_name(TtRun *run, const char *extension, TtText *path);
// These do nothing without --dump.
bool tt_dump(TtRun *run, const char *extension, const TtText *contents);
bool tt_dump_module(TtRun *run, const TtModule *module);
bool tt_dump_launch(TtRun *run); // the description, and the job for a debugger to replay

// If --override has a file with this extension, replaces `contents`, and sets `path` and the
// outcome's `overridden`.
bool tt_override(TtRun *run, const char *extension, TtText *contents, TtText *path);

#endif
