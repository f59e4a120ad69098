// The text that comes before a kernel.
#ifndef TT_GPU_PRELUDE_H
#define TT_GPU_PRELUDE_H

#include "gpu/generate/generate.h"

// Writes the files of prelude/ for the dialect, less the functions that `kernel` has no use for.
// In those files a function is a paragraph of its own, and comes after the ones that it calls.
void tt_prelude_write(TtText *out, TtDialect dialect, const char *kernel);

#endif
