// Finds data races. Only used under `strict`.
//
// An access is announced in this order: tt_race_acquire for each lane if it acquires,
// tt_race_begin, then tt_race_touch for what it reads or writes, and tt_race_release for each lane
// of an atomic or ordered write. Places and lengths are in half-bytes. Those that return false have
// stopped the block.
//
// A store that needs the value of a load comes after it, with or without a token; see in_place.h.
//
// Triton has no tokens. A program's threads share out the lanes of each tile, so without a barrier
// two of its accesses to an element are ordered only if the same lane of tiles of one size makes
// both. A read is also over once lanes have exchanged values, as they do in a reduce.
#ifndef TT_INTERP_RACE_H
#define TT_INTERP_RACE_H

#include "interp/block/block.h"

typedef struct TtRaces TtRaces;
TtRaces *tt_races_new(void);
void tt_races_free(TtRaces *races);
void tt_shadow_free(TtShadow *shadow);
void tt_shadow_clear(TtAllocation *allocation); // forgets every access

TtMoment tt_race_join(TtBlock *block, TtMoment a, TtMoment b);

// In Triton: the block's threads meet at a barrier, or else exchange values.
void tt_race_meet(TtBlock *block, bool is_barrier);

// Whether the op takes part in synchronisation between blocks.
bool tt_acquires(const TtOp *op);

// `after`, joined with whatever has been released at that place.
TtMoment tt_race_acquire(TtBlock *block, const TtAllocation *allocation, uint64_t place,
                         TtMoment after);

// Returns the access's moment, which is what its token holds. `written` has its lanes, or is NULL.
TtMoment tt_race_begin(TtBlock *block, const TtOp *op, const TtType *shape, const void *written,
                       TtMoment after);

// A load whose value was never used races with nothing.
void tt_race_withdraw(TtBlock *block, TtMoment moment);

typedef enum { TT_READS = 1, TT_WRITES = 2, TT_UPDATES = TT_READS | TT_WRITES } TtEffect;

// `count` neighbouring elements, which belong to the lanes from `lane` on, and are not yet written.
bool tt_race_touch(TtBlock *block, TtAllocation *allocation, uint64_t place, size_t count,
                   size_t lane, TtEffect effect);
// tt_race_touch for each active lane of an update. Its places are addresses in the allocation.
bool tt_race_update_lanes(TtBlock *block, TtAllocation *allocation, const TtPointerLanes *lanes);
// Whether tt_race_release has anything to do for the current access.
bool tt_race_may_release(const TtBlock *block, const TtAllocation *allocation);
bool tt_race_release(TtBlock *block, TtAllocation *allocation, uint64_t place, TtEffect effect);

#endif
