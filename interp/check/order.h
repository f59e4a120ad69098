// The happens-before order of Tile IR's memory model, as a graph that grows while the launch runs.
// Within a block its edges are tokens, and between blocks, releases that an acquire has read.
#ifndef TT_INTERP_ORDER_H
#define TT_INTERP_ORDER_H

#include "interp/run/block.h"

typedef struct {
    TtMoment deeper, other; // what comes directly before it; `deeper` has the longer past
    TtMoment leap;          // far back along the `deeper` edges
    uint32_t depth;
    uint32_t visit; // the last search that saw it
    uint32_t op_id; // if it is an access
    uint64_t block;
} TtMomentNode;

// A zeroed order is ready. A moment only comes after lower-numbered ones.
typedef struct {
    TtMomentNode *nodes;
    size_t count, capacity;
    TtMoment *stack;
    size_t stack_capacity;
    uint32_t searches;
} TtOrder;

// If memory runs out, the block stops and these give 0 or true.
TtMoment tt_order_access(TtBlock *block, TtOrder *order, TtMoment after, const TtOp *op);
TtMoment tt_order_join(TtBlock *block, TtOrder *order, TtMoment a, TtMoment b);
bool tt_order_precedes(TtBlock *block, TtOrder *order, TtMoment earlier, TtMoment later);
void tt_happens_before_free(TtOrder *order);

#endif
