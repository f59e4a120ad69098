#include "interp/ops/memory/transfer.h"

#include <string.h>

#include "interp/block/cache.h"
#include "interp/block/log.h"

enum { SMALLEST_CACHED_TILE = 1024, SMALLEST_STREAM = 256, SMALLEST_STREAMED_BUFFER = 8 << 20 };

typedef struct {
    uintptr_t previous;         // the host's address of the op's last tile
    ptrdiff_t step, usual_step; // between its tiles: the last, and the last that came twice running
    TtTileCache *cache;         // may be NULL even after it was sought
    bool sought_cache;
} Transfers;

TtSlot *tt_plan_transfers(TtPlanner *planner) {
    return tt_plan_raw_slot(planner, 0, sizeof(Transfers)); // no step lists it, so it lasts
}

static bool is_contiguous(const TtCopy *copy) {
    return copy->rank == 1 && copy->axes[0].to == 1 && copy->axes[0].from == 1;
}

// A load of i1 rewrites its lanes, and a debugger may.
static bool may_borrow(const TtAccess *access) {
    const TtBlock *block = access->block;
    return !(block->run->reach.written & tt_window_set(tt_window_of(access->home->base))) &&
           !access->home->alloca && access->plan->element != TT_I1 &&
           block->program != &block->run->literal_program;
}

// A large output would only push other data out of the caches, after being read into them.
static bool may_stream(const TtInterpreter *run, const TtAllocation *home, const uint8_t *to,
                       size_t bytes) {
    return run->simd && home->bytes >= SMALLEST_STREAMED_BUFFER && bytes >= SMALLEST_STREAM &&
           ((uintptr_t)to | bytes) % TT_CACHE_LINE == 0 &&
           !(run->reach.read & tt_window_set(tt_window_of(home->base)));
}

// Points the result at its lanes in memory or in the cache. Returns false if the load still has to
// copy them: into the frame, or into the place in the cache that the result now points at.
static bool borrow(const TtAccess *access, const TtCopy *copy, uint8_t *memory, ptrdiff_t ahead) {
    TtBlock *block = access->block;
    const TtSlot *result = access->plan->result;
    Transfers *transfers = tt_at(block, access->plan->transfers);
    if (is_contiguous(copy) && (uintptr_t)memory % TT_CACHE_LINE == 0) {
        tt_lend(block, result, memory);
        tt_prefetch_later(&block->prefetches, memory, ahead, result->bytes);
        return true;
    }
    if (result->bytes < SMALLEST_CACHED_TILE || is_contiguous(copy) || !transfers->previous)
        return false;
    if (!transfers->sought_cache)
        transfers->cache = tt_tile_cache_new(block, access->home, copy, result->bytes);
    transfers->sought_cache = true;
    bool is_filled = false;
    void *tile =
        transfers->cache ? tt_tile_cache_find(transfers->cache, copy, memory, &is_filled) : NULL;
    if (!tile)
        return false;
    tt_lend(block, result, tile);
    if (is_filled) // they are kept in the order in which they came
        tt_prefetch_later(&block->prefetches, tile, (ptrdiff_t)result->bytes, result->bytes);
    return is_filled;
}

static void copy_lanes(const TtAccess *access, const TtCopy *copy, uint8_t *memory,
                       ptrdiff_t ahead) {
    TtBlock *block = access->block;
    const TtAccessPlan *plan = access->plan;
    bool stores = plan->effect == TT_WRITES;
    void *lanes = tt_at(block, stores ? plan->value : plan->result);
    size_t run = is_contiguous(copy) ? copy->axes[0].count * plan->size : 0;
    if (stores && may_stream(block->run, access->home, memory, run)) {
        block->run->simd->stream(memory, lanes, run);
        return;
    }
    if (run)
        tt_prefetch_later(&block->prefetches, memory, ahead, run);
    tt_copy_memory(block->run->simd, copy, plan->size, memory, lanes, stores, run ? 0 : ahead);
}

void tt_transfer(const TtAccess *access, const TtCopy *copy, uint8_t *memory, bool is_whole) {
    Transfers *transfers = tt_at(access->block, access->plan->transfers);
    ptrdiff_t step = (ptrdiff_t)((uintptr_t)memory - transfers->previous);
    if (step == transfers->step)
        transfers->usual_step = step;
    transfers->step = step;
    bool stores = access->plan->effect == TT_WRITES;
    if (stores || !is_whole || !may_borrow(access) ||
        !borrow(access, copy, memory, transfers->usual_step))
        copy_lanes(access, copy, memory, transfers->usual_step);
    transfers->previous = (uintptr_t)memory;
    if (stores)
        tt_note_write(access->block, access->home);
}

typedef struct {
    uint8_t *to;
    size_t bytes;
    bool streams;
    uint64_t data[];
} LoggedStore;

static void apply_store(const TtInterpreter *run, const void *record) {
    const LoggedStore *store = record;
    if (store->streams)
        run->simd->stream(store->to, store->data, store->bytes);
    else
        memcpy(store->to, store->data, store->bytes);
}

bool tt_log_store(TtBlock *block, TtAllocation *home, uint8_t *to, const void *from, size_t bytes) {
    LoggedStore *store = tt_log_add(block, home, apply_store, sizeof *store + bytes);
    if (!store)
        return false;
    store->to = to;
    store->bytes = bytes;
    store->streams = may_stream(block->run, home, to, bytes);
    memcpy(store->data, from, bytes);
    return true;
}
