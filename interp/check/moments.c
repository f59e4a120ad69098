#include "interp/check/moments.h"

#include <stdlib.h>

static TtMoment add_node(TtBlock *block, TtHappensBefore *order, TtMoment a, TtMoment b) {
    size_t id = order->count ? order->count : 1; // node 0 is the start
    if (id == UINT32_MAX)
        return tt_block_out_of_memory(block);
    if (!tt_block_reserve(block, &order->nodes, &order->capacity, id + 1, sizeof(TtMomentNode)))
        return 0;
    TtMomentNode *nodes = order->nodes;
    TtMoment deeper = nodes[a].depth >= nodes[b].depth ? a : b;
    // Skew-binary leaps, which reach any depth in a logarithmic number of moves.
    const TtMomentNode *parent = &nodes[deeper], *once = &nodes[parent->leap];
    bool merges = parent->depth - once->depth == once->depth - nodes[once->leap].depth;
    nodes[id] = (TtMomentNode){.deeper = deeper,
                               .other = deeper == a ? b : a,
                               .leap = merges ? once->leap : deeper,
                               .depth = parent->depth + 1};
    order->count = id + 1;
    return (TtMoment)id;
}

TtMoment tt_moments_access(TtBlock *block, TtHappensBefore *order, TtMoment after, const TtOp *op) {
    TtMoment moment = add_node(block, order, after, 0);
    if (moment) {
        order->nodes[moment].op_id = op->id;
        order->nodes[moment].block = block->linear_id;
    }
    return moment;
}

TtMoment tt_moments_join(TtBlock *block, TtHappensBefore *order, TtMoment a, TtMoment b) {
    TtMoment early = a < b ? a : b, late = a < b ? b : a;
    if (early == 0 || early == late || order->nodes[late].deeper == early ||
        order->nodes[late].other == early)
        return late;
    return add_node(block, order, late, early);
}

// Most chains of tokens run along the deeper edges, where no search is needed.
static bool is_on_deepest_path(const TtMomentNode *nodes, TtMoment earlier, TtMoment later) {
    while (later > earlier)
        later = nodes[later].leap >= earlier ? nodes[later].leap : nodes[later].deeper;
    return later == earlier;
}

bool tt_moments_precedes(TtBlock *block, TtHappensBefore *order, TtMoment earlier, TtMoment later) {
    TtMomentNode *nodes = order->nodes;
    if (is_on_deepest_path(nodes, earlier, later))
        return true;
    if (++order->searches == 0) {
        for (size_t i = 0; i < order->count; i++)
            nodes[i].visit = 0;
        order->searches = 1;
    }
    for (size_t height = 0;; later = order->stack[--height]) {
        const TtMoment before[] = {nodes[later].other, nodes[later].deeper};
        if (!tt_block_reserve(block, &order->stack, &order->stack_capacity, height + 2,
                              sizeof(TtMoment)))
            return true;
        for (size_t i = 0; i < TT_COUNT(before); i++) {
            TtMomentNode *node = &nodes[before[i]];
            if (before[i] == earlier)
                return true;
            if (before[i] > earlier && node->depth > nodes[earlier].depth &&
                node->visit != order->searches) {
                node->visit = order->searches;
                order->stack[height++] = before[i];
            }
        }
        block->budget -= 8;
        if (height == 0)
            return false;
    }
}

void tt_moments_free(TtHappensBefore *order) {
    free(order->nodes);
    free(order->stack);
}
