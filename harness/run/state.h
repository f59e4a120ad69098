// A task that is under way. Only this folder uses it.
#ifndef TT_HARNESS_RUN_STATE_H
#define TT_HARNESS_RUN_STATE_H

#include "harness/debug/debugger.h"
#include "harness/run/run.h"

typedef struct {
    const TtLaunchTask *task;
    const TtConfig *config;
    TtResult *result;
    // One of `inputs` and `outputs` may be `copy`. `inputs` is NULL if no copy was needed.
    const TtLaunch *inputs, *outputs;
    TtLaunch copy;
    TtPipelines *pipelines; // the task's, or its own
    TtDebugger *debugger;   // while it runs under --debug
    bool may_hide;          // see tt_task_may_hide
    TtRunResult run;
    TtPlaces places;
    TtJudge *judge;
    TtFrame traced; // the Python line that the trace has reached
    TtError error;  // why a function below failed
} TtTaskState;

// Tells the caller that the result has grown. Call it before anything slow.
static inline void tt_task_announce(const TtTaskState *state) {
    const TtCaller *caller = &state->config->caller;
    if (caller->progress && !state->result->out_of_memory)
        caller->progress(caller->context, state->result, &state->config->style);
}

// A result that describes the task and no more, or NULL if memory runs out.
TtResult *tt_task_start(const TtLaunchTask *task);

static inline bool tt_task_has_reference(const TtLaunchTask *task) {
    return task->references || task->config->options->reference;
}

// Whether the options or the kernel's comments could let a finding pass that hides another.
bool tt_task_may_hide(const TtTaskState *state);
// Interprets `outputs`, and then copies of `inputs` for as long as that shows hidden findings.
bool tt_task_interpret_thoroughly(TtTaskState *state, const TtRunOptions *options);
// Also counts the run toward the session's totals.
void tt_task_record_findings(TtTaskState *state);

// tt_task_run under --ideal.
const TtResult *tt_task_run_ideal(const TtLaunchTask *task);
// Judges the ideal run against the task's reference, and measures precision, as far as is asked.
bool tt_task_check_ideal(TtTaskState *state);

// The message of the assert at which the interpreter stopped, or NULL.
static inline const char *tt_failed_assert(const TtResult *result) {
    const TtFindingResult *last =
        result->stopped ? &result->findings[result->finding_count - 1] : NULL;
    return last && last->kind == TT_FINDING_ASSERT ? last->at.message : NULL;
}

// Judges every candidate that the options and the task ask for.
bool tt_task_compare(TtTaskState *state);
// Adds what only the page shows, as far as it is wanted and can be found.
void tt_task_illustrate(TtTaskState *state);
bool tt_task_compare_passes(TtTaskState *state);
// A comparison starts as `identical`, and is added to the result when it is finished.
TtComparison tt_task_begin_comparison(const TtTaskState *state, const char *name,
                                      const char *executor, const TtProfile *profile);
bool tt_task_finish_comparison(TtTaskState *state, TtComparison *comparison);
// Writes the buffers as NAME.npy in the task's part of --save, or if `name` is not NULL, in a
// folder of that name there. Returns that folder, which belongs to the result, or NULL.
// The profile is recorded beside them.
const char *tt_task_save(TtTaskState *state, const char *name, const TtLaunch *launch,
                         const TtProfile *profile);

// ---- contents.c: what a launch holds, in a few words ----

TtBufferSummary tt_contents_summarise(const TtBuffer *buffer);

// A hash of the buffers, the prints and the findings, which is the same on every host. It is there
// to compare runs, and is no defence against a forger.
uint64_t tt_contents_hash(const TtLaunch *launch, const TtRunResult *result);

// How many elements of an `empty` buffer still hold its marker. 0 if that cannot be told.
size_t tt_contents_count_unwritten(const TtBuffer *buffer);

#endif
