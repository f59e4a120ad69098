// One launch from start to end: interpret, check expectations, compare, save.
#ifndef TT_HARNESS_RUN_H
#define TT_HARNESS_RUN_H

#include "harness/ideal/sequence.h"
#include "harness/run/files.h"
#include "harness/run/pipeline.h"
#include "harness/run/session.h"

// Only the first three fields are required.
typedef struct {
    const TtConfig *config;
    const TtLaunch *launch; // runs in place
    const char *path;       // of the case or the module
    size_t number;          // from 1, if the case has several launches; otherwise 0

    const TtModule *marked;       // the build with markers, for --trace and --debug
    const TtKernelSource *source; // what the back ends run in place of the module, or NULL
    const char *const *parameter_names;
    const TtExpectation *expectations;
    size_t expectation_count;
    const TtFindingKind *expected_error;
    bool has_comments;       // that may set severities
    uint8_t *const *written; // as in TtRunOptions
    size_t bytes;            // of --max-memory, already taken by buffers

    const char *subfolder;                   // of --save, --against, --dump and --override
    const char *arguments, *debug_arguments; // as in a TtResult
    const char *only_backend;                // if not NULL, the one back end that runs, or "pass"
    TtPipelines *pipelines;                  // if other launches of the module share them
    // Results to judge: `given[i]` is laid out as buffer i, or is NULL to leave that one out. The
    // launch's own buffers are then left alone. The two names say where they come from.
    const void *const *given;
    const char *given_name, *given_executor;
    // In place of --reference: `references[i]` is buffer i with its floats in f64, or is NULL.
    const void *const *references;
    bool is_ideal; // the launch is an ideal one already
} TtLaunchTask;

// Whether a build with markers would be used, if there were one.
bool tt_options_want_markers(const TtOptions *options);

// Both return a finished result. For a task that could not start, the launch may be NULL.
const TtResult *tt_task_run(const TtLaunchTask *task);
const TtResult *tt_task_fail(const TtLaunchTask *task, const TtError *error);

// Judges the sequence's ideal run against references that are laid out as a task's. Likewise.
const TtResult *tt_sequence_match(const TtSequence *sequence, const char *name,
                                  const void *const *references);

struct TiletestCase {
    TtOptions options; // the session's, with the case's own
    TtConfig config;   // from those
    TtCase *file;
    TtModule *module, *marked; // the second may be NULL
    TtPipelines *pipelines;
    bool text_has_comments; // that may set severities
    const char *subfolder;  // empty if there is none
    TtArena arena;
};

// As tiletest_case_open and tiletest_case_run. `caller` is copied.
TiletestCase *tt_case_open(TiletestSession *session, const TtCaller *caller, const char *path,
                           const char *subfolder, TtError *error);
// Adds the files that running the case would read and write, as far as it can be opened.
void tt_case_list_files(TiletestSession *session, const char *path, const char *subfolder,
                        TtFileList *files);
const TtResult *tt_case_run(const TiletestCase *test, size_t launch);
// Makes a launch of the case, from 0, as its options say. The caller frees `bound`.
bool tt_case_prepare(const TiletestCase *test, size_t index, TtBoundLaunch *bound, TtError *error);

#endif
