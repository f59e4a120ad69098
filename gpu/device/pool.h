// The workers that are idle between runs, each with its driver loaded and its context open.
#ifndef TT_GPU_POOL_H
#define TT_GPU_POOL_H

#include "gpu/backend.h"
#include "ir/base/process.h"

enum { TT_POOL_SLOTS = 64 };

// A zeroed pool is empty. It has no lock that a fork could leave held, and a forked child neither
// uses nor stops its parent's workers.
struct TtWorkerPool {
    struct TtPoolSlot {
        _Atomic uint64_t key; // whose worker this is, and what it was started for
        TtProcess process;
    } slots[TT_POOL_SLOTS];
};

// Both use `options->pool`, which may be NULL. A worker that is taken may have ended meanwhile.
bool tt_pool_take(const TtBackend *kind, const TtBackendOptions *options, TtProcess *worker);
// Leaves `worker` as it is if there is no place for it, and otherwise zeroes it.
void tt_pool_put(const TtBackend *kind, const TtBackendOptions *options, TtProcess *worker);

// Has a worker release its device, and waits until it is gone. Does nothing to a zeroed one.
void tt_worker_stop(TtProcess *worker);
// Stops every worker. No other thread may be using the pool.
void tt_pool_free(TtWorkerPool *pool);

#endif
