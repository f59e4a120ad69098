// The happens-before order of Tile IR's memory model, as a graph that grows while the launch runs.
// Within a block its edges are tokens, and between blocks, releases that an acquire has read.
#ifndef TT_INTERP_MOMENTS_H
#define TT_INTERP_MOMENTS_H

#include "interp/block/block.h"

typedef struct {
    TtMoment deeper, other; // what comes directly before it; `deeper` has the longer past
    TtMoment leap;          // far back along the `deeper` edges
    uint32_t depth;
    uint32_t visit; // the last search that saw it
    uint32_t op_id; // if it is an access
    bool is_withdrawn;
    uint64_t block;
} TtMomentNode;

// A zeroed order is ready. A moment only comes after lower-numbered ones.
typedef struct {
    TtMomentNode *nodes;
    size_t count, capacity;
    TtMoment *stack;
    size_t stack_capacity;
    uint32_t searches;
} TtHappensBefore;

// If memory runs out, the block stops and these give 0 or true.
TtMoment tt_moments_access(TtBlock *block, TtHappensBefore *order, TtMoment after, const TtOp *op);
TtMoment tt_moments_join(TtBlock *block, TtHappensBefore *order, TtMoment a, TtMoment b);
bool tt_moments_precedes(TtBlock *block, TtHappensBefore *order, TtMoment earlier, TtMoment later);

void tt_moments_free(TtHappensBefore *order);

#endif
