// The driver: C++ with one statement for each line of the kernel, and one reference for each value.
// It computes nothing. It asks the interpreter to run each statement's ops, and follows where the
// interpreter goes, so a debugger that steps through it seems to step through the kernel.
#ifndef TT_DEBUG_DRIVER_H
#define TT_DEBUG_DRIVER_H

#include "harness/debug/outline.h"

// Writes a translation unit that defines `tile_kernel`. It holds the addresses of the launch's
// buffers, so it serves this process alone. No path may hold a quote, a backslash or a control
// character.
void tt_driver_write(TtText *out, const TtOutline *outline, const void *host);

#endif
