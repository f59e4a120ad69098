// A kernel that someone else wrote, in Metal or CUDA C++, to be run in place of generated code.
#ifndef TT_GPU_SOURCE_H
#define TT_GPU_SOURCE_H

#include "gpu/generate/generate.h"

typedef struct {
    const char *path;    // its ending gives the language
    const char *text;    // or NULL to read the file
    const char *kernel;  // or NULL for the one that is named as the entry is, or else the only one
    uint32_t threads[3]; // in a block
    uint64_t shared_bytes; // for shared memory that the launch sizes; 0 is all there is
} TtKernelSource;

enum { TT_MAX_BLOCK_THREADS = 1024, TT_MAX_SHARED_BYTES = 227 << 10 }; // an H100's

// Refuses an unknown ending, and a block that no GPU has.
bool tt_source_check(const TtKernelSource *source, TtError *error);
// Of a source that has passed.
TtDialect tt_source_dialect(const TtKernelSource *source);
// Whether `kernel` gives a template its arguments.
bool tt_source_instantiates(const TtKernelSource *source);

#endif
