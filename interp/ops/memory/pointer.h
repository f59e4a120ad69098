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
void tt_fill_masked(const TtPointerAccess *pointers, const TtSlot *filler, TtFault fault);
// A result is no better than the mask and the address that it was read by.
void tt_mark_doubtful_lanes(const TtPointerAccess *pointers);

#endif
