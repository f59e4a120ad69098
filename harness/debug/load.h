// Compiles a driver and loads it into this process.
#ifndef TT_DEBUG_LOAD_H
#define TT_DEBUG_LOAD_H

#include "harness/debug/driver/hooks.h"
#include "harness/debug/outline.h"

// A zeroed one may be unloaded.
typedef struct {
    TtText folder; // holds its files for as long as a debugger may read them
    void *library;
    void (*kernel)(void *unused);
} TtDriver;

// The folder exists already.
bool tt_driver_load(TtDriver *driver, const TtOutline *outline, TtDebugHost *host,
                    const atomic_bool *interrupted, TtError *error);
void tt_driver_unload(TtDriver *driver);

#endif
