// One launch from start to end: interpret, report, check expectations, compare, save.
#ifndef TT_HARNESS_RUN_H
#define TT_HARNESS_RUN_H

#include "harness/case/case.h"
#include "harness/run/report.h"
#include "harness/run/session.h"

// Only the first four fields are required.
typedef struct {
    TiletestSession *session;
    const TtOptions *options; // the session's, or a case's
    const TtLaunch *launch;   // runs in place
    const char *path;         // of the case or the module, for the report's first line
    size_t number;            // from 1, if the case has several launches; otherwise 0

    const char *const *parameter_names;
    const TtExpectation *expectations;
    size_t expectation_count;
    const TtFindingKind *expected_error;
    size_t bytes; // of --max-memory, already taken by buffers

    const char *subfolder; // of --save, --against, --dump and --override
    // Words, quoted for a shell, that make the command repeat all of this, or only interpret it.
    const char *arguments, *debug_arguments;
    const char *only_backend; // if not NULL, the session's other back ends do not run
    // Results to judge, as for tt_diff_buffers. The launch's own buffers are then left alone.
    const void *const *given;
} TtJob;

// Returns a finished report, or NULL if memory runs out.
TiletestReport *tt_job_run(const TtJob *job);
// The report of a job that could not start. Its launch may be NULL.
TiletestReport *tt_job_fail(const TtJob *job, const TtError *error);

struct TiletestCase {
    TiletestSession *session;
    TtOptions options; // the session's, with the case's own
    TtCase *file;
    TtModule *module;
    const char *subfolder; // empty if there is none
    TtArena arena;
};

// Makes a launch of the case, from 0, as its options say. The caller frees `bound`.
bool tt_case_prepare(const TiletestCase *test, size_t index, TtBoundLaunch *bound, TtError *error);

#endif
