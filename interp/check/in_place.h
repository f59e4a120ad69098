// Whether a store has to wait for a load because it needs its value, as in a kernel that works in
// place. That orders the two even though no token does.
#ifndef TT_INTERP_IN_PLACE_H
#define TT_INTERP_IN_PLACE_H

#include "interp/block/block.h"

// Whether lanes of the load reach a store one by one, so that it matters which lane read what.
// If memory runs out in either function, the block stops.
bool tt_load_feeds_lanes(TtBlock *block, const TtOp *load);

typedef struct {
    const TtOp *load, *store;
    size_t load_lane, store_lane;
    bool is_latest; // the load has not run again since
} TtLanePair;

// Sets `*by_lane` if the answer may differ for the next lanes of both.
bool tt_store_needs_load(TtBlock *block, const TtLanePair *lanes, bool *by_lane);

#endif
