// Accesses through a tile of pointers.
#ifndef TT_INTERP_POINTER_H
#define TT_INTERP_POINTER_H

#include "interp/ops/memory/access.h"

typedef struct {
    TtAccess access;
    TtPointerLanes lanes; // its mask is NULL if every lane is active
} TtPointerAccess;

// Checks every active lane's address. False if the block has stopped.
bool tt_open_pointers(TtPointerAccess *pointers, TtBlock *block, const TtStep *step);

// Only where the places are addresses.
static inline uint64_t tt_lane_address(const TtPointerLanes *lanes, size_t lane) {
    return ((const uint64_t *)lanes->places)[lane];
}

// Whether the lane's address is one that the op may use.
bool tt_lane_fits(const TtPointerAccess *pointers, size_t lane);

// The lanes of the op's mask, or NULL if every one is active.
const uint8_t *tt_active_lanes(const TtBlock *block, const TtAccessPlan *plan);

// One active lane of an access that is open.
static inline TtSpan tt_pointer_span(const TtPointerAccess *pointers, size_t lane) {
    const TtAccess *access = &pointers->access;
    uint64_t address = tt_lane_address(&pointers->lanes, lane);
    TtAllocation *allocation =
        access->home ? access->home : tt_allocation_in(access->block, tt_window_of(address));
    return (TtSpan){allocation, 2 * (address - allocation->base), lane, 1};
}

// Gives the result's masked lanes the lanes of `filler`, or else zeros with that fault.
void tt_fill_masked(const TtPointerAccess *pointers, const TtSlot *filler, TtPoisonKind fault);
// A result is no better than the mask and the address that it was read by.
void tt_poison_doubtful_lanes(const TtPointerAccess *pointers);

// Atomic updates. One thread at a time makes them, so these are plain reads and writes.

// How the op combines an element with its operand.
TtLaneOp tt_describe_update(const TtOp *op, TtElement element);
const TtLaneOp *tt_plan_update(TtPlanner *planner, const TtOp *op, TtElement element);

// Updates a span of an access that has begun.
bool tt_update_span(TtAccess *access, const TtLaneOp *update, const TtSpan *span);

// Counters and sums are most of all atomics. Returns false, having done nothing, if the access
// needs more care. Any search for races is over.
bool tt_add_quickly(const TtPointerAccess *pointers, const TtLaneOp *update);

const TtStep *tt_run_pointer_atomic(TtBlock *block, const TtStep *step);

// Accesses through one pointer and a tile of offsets, without making the tile of pointers.
//
// Such an op gets two routes. The quick one works on the offsets, which are often half as wide, and
// gives way at the first doubt. Only then does the `offset` op run, followed by the usual access.

bool tt_can_index(const TtPlanner *planner, const TtValue *pointers);
// Plans the quick route of an access whose `offset` was put off. Set its target to what follows the
// usual route. `results` are the op's.
TtStep *tt_plan_indexed(TtPlanner *planner, const TtOp *op, TtSlots results, TtAccessPlan *plan);

#endif
