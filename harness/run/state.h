// A job that is under way. Only this folder uses it.
#ifndef TT_HARNESS_RUN_STATE_H
#define TT_HARNESS_RUN_STATE_H

#include "harness/debug/debugger.h"
#include "harness/run/finding.h"
#include "harness/run/run.h"

typedef enum { TT_SHOW_PROBLEMS, TT_SHOW_VERDICTS, TT_SHOW_RESULTS, TT_SHOW_ALL } TtDetail;

typedef struct {
    const TtJob *job;
    TtDetail detail;
    TiletestReport *report;
    TtText *out;     // the report's output
    size_t streamed; // how much of that the session's stream has had

    // One of `inputs` and `outputs` may be `copy`. `inputs` is NULL if nothing is compared.
    const TtLaunch *inputs, *outputs;
    TtLaunch copy;
    TtModule *other_module; // --with
    TtDebugger *debugger;   // while it runs under --debug
    TtRunResult result;
    TtPlaces places;
    TtError error;
} TtRun;

// Hands new output to the session's stream, if it has one. Call it before anything slow.
void tt_run_flush(TtRun *run);
// Sets `folder` to this job's part of `root`: the value of --save, say. NULL gives NULL.
bool tt_run_folder(TtRun *run, const char *root, const char **folder);
// For an observer whose context is the run: its `after_op`, and its `drive`, which adds what loops
// do.
void tt_run_trace_op(void *context, const TtBlock *block, const TtOp *op);
void tt_run_trace_block(void *context, TtBlock *block);
// Judges everything that the options and the job ask for. On failure, see `run->error`.
bool tt_run_compare(TtRun *run);

#endif
