// The part of a kernel that decides which places it accesses. It is all that runs under
// `addresses_only`.
#ifndef TT_INTERP_STEERING_H
#define TT_INTERP_STEERING_H

#include "ir/core/flow.h"
#include "ir/core/reach.h"

typedef struct TtSteering {
    TtFlow flow;
    TtWorklist needed;
    bool *is_kept;              // by op id: it runs, or gives needed results
    const bool *is_guarded_use; // by op id: it matters whether it would run; see hoisted.h
    // By value id: the load of floats, which have no data, that it is computed from; or NULL.
    const TtOp **unknown_from;
    TtWindowSet *windows; // by value id
    // The memory whose contents are kept: integers that steer, and integer results that the caller
    // has given room to, since they may steer a later launch.
    TtWindowSet real;
} TtSteering;

// With `assumes_data`, buffers that have no memory yet count as if they could have some. All of it
// lives in the arena. False if memory runs out.
bool tt_find_steering(const TtLaunch *launch, bool assumes_data, TtArena *arena,
                      TtSteering *steering);

// Whether a memory op moves data. If not, only its addresses are checked.
bool tt_moves_data(const TtSteering *steering, const TtOp *op);

static inline bool tt_buffer_steers(const TtSteering *steering, const TtLaunch *launch,
                                    size_t buffer) {
    return !tt_is_float(launch->buffers[buffer].element) &&
           (steering->real & tt_window_set(1 + buffer));
}

#endif
