// The text of --explain.
#ifndef TT_GPU_EXPLAIN_H
#define TT_GPU_EXPLAIN_H

#include "gpu/generate/emit/emitter.h"

// Fills in the kernel's explanation. `limit` is the threadgroup memory that there was to give.
void tt_explain_kernel(TtKernel *kernel, const TtEmitter *emitter, size_t limit);

#endif
