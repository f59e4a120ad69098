// Turns an entry into Metal, CUDA C or OpenCL C. docs/generator.md describes the code.
//
// The source depends on the entry alone, so one compiled kernel serves every launch. All that
// belongs to a launch travels in one device buffer, the image (gpu/generate/image.h).
#ifndef TT_GPU_GENERATE_H
#define TT_GPU_GENERATE_H

#include "ir/core/module.h"

typedef enum { TT_DIALECT_METAL, TT_DIALECT_CUDA, TT_DIALECT_OPENCL } TtDialect;

// Every dialect defines one function of this name, with C linkage and two parameters:
//   0  the image: a device pointer, or Metal's buffer 0
//   1  a uint64_t, the first block of the batch: by value, or Metal's buffer 1 through setBytes
// It declares its own threadgroup memory. CUDA C needs no headers, and must be compiled with
// --fmad=false. OpenCL C is version 1.2, and wants -cl-fp32-correctly-rounded-divide-sqrt
// unless it was generated with `inexact_division`.
#define TT_KERNEL_NAME "tt_kernel"

// Zeroed options are the defaults.
typedef struct {
    size_t group_memory; // bytes of threadgroup memory that tiles may take: 32 KB at most, and if 0
    // What an OpenCL device lacks. Metal always lacks both, and CUDA neither.
    bool no_f64, no_64_bit_atomics;
    bool inexact_division; // and square roots, in f32; integer code then does them
    // A kernel with barriers and a branch or a loop, or with many barriers, gets one thread for
    // each block.
    bool fragile_barriers;
} TtGenerateOptions;

typedef struct {
    TtText source;
    TtText explanation;  // lines for --explain: threads, memory, where each tile lives, and why
    uint32_t threads;    // in each threadgroup, along x
    size_t group_memory; // bytes that the source declares

    // The rest is for the image.
    TtDialect dialect;
    size_t scratch;            // bytes of the image that each running block needs for itself
    size_t print_bytes;        // of one record from each print_tko
    bool prints_in_loop;       // so it may write more
    const TtOp *wait;          // a loop that may wait for another block, or NULL
    const TtOp *one_at_a_time; // the op for whose sake blocks must not run side by side, or NULL
    struct TtAllocaPlace {
        size_t offset, bytes; // within a block's scratch
    } * allocas;
    size_t alloca_count;
} TtKernel;

// The module is verified, and outlives the kernel. `options` may be NULL. What the dialect cannot
// do is TT_UNSUPPORTED, and the error names the op and its line. Free the kernel either way.
bool tt_generate(const TtModule *module, const TtEntry *entry, TtDialect dialect,
                 const TtGenerateOptions *options, TtKernel *kernel, TtError *error);
void tt_kernel_free(TtKernel *kernel);

#endif
