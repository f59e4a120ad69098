// Checks that a module comes back unchanged from text and from bytecode.
#ifndef TT_HUNT_TRIPS_H
#define TT_HUNT_TRIPS_H

#include "ir/core/module.h"

// The module is verified. A change is our bug, so it fails with TT_INTERNAL.
bool tt_check_trips(const TtModule *module, TtError *error);

#endif
