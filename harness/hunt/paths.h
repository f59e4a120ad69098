// Checks the interpreter against itself. A diff cannot: it accepts what a watched run gives as a
// legal result, so a fault in a fast path would pass for a freedom.
#ifndef TT_HUNT_PATHS_H
#define TT_HUNT_PATHS_H

#include "ir/core/launch.h"

// Runs copies of the launch on the fast paths, with and without the strict checks, and op by op on
// the scalar path. A difference in the buffers is our bug, so it fails with TT_INTERNAL.
bool tt_check_paths(const TtLaunch *launch, TtError *error);

#endif
