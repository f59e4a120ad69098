// The inside of a TiletestSession.
#ifndef TT_HARNESS_SESSION_H
#define TT_HARNESS_SESSION_H

#include <pthread.h>

#include "gpu/device/pool.h"
#include "harness/gate/totals.h"
#include "harness/run/config.h"

struct TiletestSession {
    TtOptions options; // from TILETEST_OPTIONS and the caller
    TtConfig config;   // from those
    atomic_bool interrupted;
    _Atomic uint64_t judged_blocks; // see tiletest_session_progress
    TtText worker;
    TtWorkerPool pool;
    _Atomic pid_t prober; // the process in which a thread is filling in `backends`, or 0
    atomic_bool probed;
    TtBackendInfo backends[TT_BACKEND_COUNT];
    size_t backend_count;
    TtBackendInfo for_source[2]; // for CUDA and for Metal; the kind is NULL until it is probed
    pthread_mutex_t lock;        // for `totals`
    TtTotals totals;
    TtArena arena;
};

// As tiletest_session_new. `for_command` allows paths, modes and the command's own options.
// `colour` is what --color auto means.
TiletestSession *tt_session_new(const char *const *words, size_t count, bool for_command,
                                bool colour, TtError *error);

// Sets `backends` to those that a diff uses, which are probed once.
bool tt_session_backends(TiletestSession *session, const TtBackendInfo **backends, size_t *count,
                         TtError *error);
// The same for a hand-written kernel. Some of them may not take its language.
bool tt_session_source_backends(TiletestSession *session, const TtKernelSource *source,
                                const TtBackendInfo **backends, size_t *count, TtError *error);

// Counts a launch toward --write-baseline and --coverage. `coverage` may be NULL, and then
// `launch`.
void tt_session_add_totals(TiletestSession *session, const TtResult *result, const TtLaunch *launch,
                           const TtOpCoverage *coverage);

#endif
