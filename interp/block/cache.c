#include "interp/block/cache.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    const uint8_t *memory; // NULL if the entry is free
    uint8_t *tile; // may be NULL: until hits are common, a tile is kept only at its second load
} CachedTile;

struct TtTileCache {
    TtTileCache *next;
    TtCopy copy;
    uint8_t *tiles;
    size_t tile_bytes, capacity, count, filled, hits;
    // Of the tiles that found it full since the last hit: how many, and one of them.
    size_t refusals;
    const uint8_t *refused;
    int shift; // takes a hash to an entry
    CachedTile entries[];
};

// What all of a launch's caches may hold: a fixed part, and a share of the size of its buffers.
static size_t allowance(const TtInterpreter *run) {
    enum { FIXED_BYTES = 24 << 20, SHARE = 8 };
    size_t bytes = FIXED_BYTES, limit = run->options->max_memory / SHARE;
    for (size_t i = 0; i < run->allocation_count; i++)
        bytes += run->allocations[i].bytes / SHARE;
    return run->options->max_memory && limit < bytes ? limit : bytes;
}

static size_t entry_count(const TtTileCache *cache) {
    return (size_t)1 << (64 - cache->shift);
}

TtTileCache *tt_tile_cache_new(TtBlock *block, const TtAllocation *home, const TtCopy *copy,
                               size_t tile_bytes) {
    TtInterpreter *run = block->run;
    size_t all = allowance(run), threads = block->speculative ? (size_t)run->options->threads : 1;
    size_t share = all / threads / 3; // attention has three operands
    size_t capacity = (home->bytes < share ? home->bytes : share) / tile_bytes;
    if (capacity == 0)
        return NULL;
    size_t bytes = capacity * tile_bytes;
    int bits = 64 - __builtin_clzll(2 * capacity - 1);
    TtTileCache *cache = atomic_fetch_add(&run->cached_bytes, bytes) + bytes <= all
                             ? calloc(1, sizeof *cache + (sizeof(CachedTile) << bits))
                             : NULL;
    if (!cache) {
        atomic_fetch_sub(&run->cached_bytes, bytes);
        return NULL;
    }
    *cache = (TtTileCache){.next = block->caches,
                           .copy = *copy,
                           .tile_bytes = tile_bytes,
                           .capacity = capacity,
                           .shift = 64 - bits};
    return block->caches = cache;
}

void tt_tile_caches_free(TtBlock *block) {
    while (block->caches) {
        TtTileCache *cache = block->caches;
        block->caches = cache->next;
        atomic_fetch_sub(&block->run->cached_bytes, cache->capacity * cache->tile_bytes);
        free(cache->tiles);
        free(cache);
    }
}

// A full cache keeps what it has while any of that is used. Once a tile is refused twice with no
// hit in between, the kernel has moved on. The tile to watch for changes at each power of two.
static void refuse(TtTileCache *cache, const uint8_t *memory) {
    if (cache->refusals > 0 && cache->refused == memory) {
        memset(cache->entries, 0, entry_count(cache) * sizeof(CachedTile));
        cache->hits = cache->count = cache->filled = cache->refusals = 0;
        return;
    }
    cache->refusals++;
    if ((cache->refusals & (cache->refusals - 1)) == 0)
        cache->refused = memory;
}

static CachedTile *entry_for(TtTileCache *cache, const uint8_t *memory) {
    size_t i = (size_t)((uintptr_t)memory * UINT64_C(0x9E3779B97F4A7C15) >> cache->shift);
    while (cache->entries[i].memory && cache->entries[i].memory != memory)
        i = (i + 1) & (entry_count(cache) - 1);
    return &cache->entries[i];
}

void *tt_tile_cache_find(TtTileCache *cache, const TtCopy *copy, const uint8_t *memory,
                         bool *is_filled) {
    if (copy->rank != cache->copy.rank ||
        memcmp(copy->axes, cache->copy.axes, (size_t)copy->rank * sizeof(TtCopyAxis)) != 0)
        return NULL;
    CachedTile *entry = entry_for(cache, memory);
    if (!entry->memory && cache->count == cache->capacity) {
        refuse(cache, memory);
        return NULL;
    }
    if (!entry->memory) {
        entry->memory = memory;
        if (cache->hits <= ++cache->count)
            return NULL;
    }
    cache->refusals = 0;
    *is_filled = entry->tile != NULL;
    cache->hits += *is_filled;
    if (!cache->tiles)
        cache->tiles = tt_alloc_array(cache->capacity * cache->tile_bytes);
    if (!entry->tile && cache->tiles)
        entry->tile = cache->tiles + cache->filled++ * cache->tile_bytes;
    return entry->tile;
}
