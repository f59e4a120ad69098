#include "gpu/device/pool.h"

#include <unistd.h>

#include "gpu/device/job.h"

// Keys that no worker has. A slot is busy while one thread moves a worker in or out.
enum { EMPTY, BUSY };
enum { OWNER_SHIFT = 32, DEVICE_SHIFT = 8, MOST_DEVICES = 1 << (OWNER_SHIFT - DEVICE_SHIFT) };

// EMPTY for a run that needs a process of its own. Drivers read whether to cache, and whether to
// allow a trace, from the environment as they start.
static uint64_t key_of(const TtBackend *kind, const TtBackendOptions *options) {
    if (!options->pool || kind->driver == TT_DRIVER_NONE || options->device >= MOST_DEVICES ||
        (options->gputrace && kind->records_gputrace))
        return EMPTY;
    return (uint64_t)getpid() << OWNER_SHIFT | (uint64_t)options->device << DEVICE_SHIFT |
           (uint64_t)kind->driver << 1 | options->no_cache;
}

// Returns a slot that had the key and is now busy, or NULL.
static struct TtPoolSlot *claim(TtWorkerPool *pool, uint64_t key) {
    for (struct TtPoolSlot *slot = pool->slots; slot < pool->slots + TT_POOL_SLOTS; slot++)
        if (atomic_compare_exchange_strong(&slot->key, &(uint64_t){key}, BUSY))
            return slot;
    return NULL;
}

bool tt_pool_take(const TtBackend *kind, const TtBackendOptions *options, TtProcess *worker) {
    uint64_t key = key_of(kind, options);
    struct TtPoolSlot *slot = key == EMPTY ? NULL : claim(options->pool, key);
    if (!slot)
        return false;
    *worker = slot->process;
    slot->key = EMPTY;
    return true;
}

void tt_pool_put(const TtBackend *kind, const TtBackendOptions *options, TtProcess *worker) {
    uint64_t key = key_of(kind, options);
    struct TtPoolSlot *slot = key == EMPTY || !worker->id ? NULL : claim(options->pool, EMPTY);
    if (!slot)
        return;
    slot->process = *worker;
    slot->key = key;
    *worker = (TtProcess){0};
}

void tt_worker_stop(TtProcess *worker) {
    if (worker->id)
        tt_process_stop(worker, "", TT_SECONDS_TO_RELEASE);
}

void tt_pool_free(TtWorkerPool *pool) {
    uint64_t self = (uint64_t)getpid();
    for (struct TtPoolSlot *slot = pool->slots; slot < pool->slots + TT_POOL_SLOTS; slot++)
        if (atomic_exchange(&slot->key, EMPTY) >> OWNER_SHIFT == self)
            tt_worker_stop(&slot->process);
}
