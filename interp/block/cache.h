// Tiles that one load has gathered from memory that nothing writes, kept for its later runs. A
// matrix product's blocks load the same tiles over and over.
#ifndef TT_INTERP_CACHE_H
#define TT_INTERP_CACHE_H

#include "interp/block/copy.h"

typedef struct TtTileCache TtTileCache;

// For tiles of `tile_bytes` that `copy` takes from the allocation. The block owns it. NULL if the
// launch has no memory to spare for it, which is no failure.
TtTileCache *tt_tile_cache_new(TtBlock *block, const TtAllocation *home, const TtCopy *copy,
                               size_t tile_bytes);
void tt_tile_caches_free(TtBlock *block);

// Where the tile that starts at `memory` is kept, or NULL. If `*is_filled` comes back false, the
// caller must put it there. It stays until the next call.
void *tt_tile_cache_find(TtTileCache *cache, const TtCopy *copy, const uint8_t *memory,
                         bool *is_filled);

#endif
