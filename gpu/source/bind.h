// Gives the parameters of a module's entry, in order, to those of a hand-written kernel.
#ifndef TT_GPU_SOURCE_BIND_H
#define TT_GPU_SOURCE_BIND_H

#include "gpu/source/outline.h"
#include "gpu/source/source.h"

enum {
    TT_MAX_SOURCE_ARGUMENTS = 128,
    TT_MAX_SOURCE_SLOTS = 256,
    TT_CUDA_SHARED_BYTES = 48 << 10, // that a block has without asking
    TT_SOURCE_VALUE_BYTES = 4096,    // what both vendors pass by value
};

// What Metal gives a parameter by its attribute.
#define TT_METAL_INPUTS(X)                                                                         \
    X(THREAD_IN_GRID, "thread_position_in_grid")                                                   \
    X(THREAD, "thread_position_in_threadgroup")                                                    \
    X(THREAD_INDEX, "thread_index_in_threadgroup")                                                 \
    X(BLOCK, "threadgroup_position_in_grid")                                                       \
    X(THREADS, "threads_per_threadgroup dispatch_threads_per_threadgroup")                         \
    X(BLOCKS, "threadgroups_per_grid")                                                             \
    X(THREADS_IN_GRID, "threads_per_grid grid_size")                                               \
    X(LANE, "thread_index_in_simdgroup")                                                           \
    X(WARP, "simdgroup_index_in_threadgroup")                                                      \
    X(WARPS, "simdgroups_per_threadgroup dispatch_simdgroups_per_threadgroup")                     \
    X(WARP_SIZE, "threads_per_simdgroup thread_execution_width")                                   \
    X(QUAD_LANE, "thread_index_in_quadgroup")                                                      \
    X(QUAD, "quadgroup_index_in_threadgroup")                                                      \
    X(QUADS, "quadgroups_per_threadgroup dispatch_quadgroups_per_threadgroup")

typedef enum {
#define TT_INPUT_ID(id, names) TT_TAKES_##id,
    TT_METAL_INPUTS(TT_INPUT_ID)
#undef TT_INPUT_ID
        TT_TAKES_VALUE, // bytes: any parameter in CUDA, and in Metal one that refers to numbers
    TT_TAKES_BUFFER,    // Metal's pointer into a buffer; its bytes are the address
    TT_TAKES_SHARED,    // [[threadgroup(N)]]
} TtSourceRole;

// A place among the values of a launch.
typedef struct {
    uint16_t offset, bytes;
} TtSourceSlot;

// It travels to the worker, and so holds no pointers.
typedef struct {
    TtDialect dialect;
    uint32_t threads[3];
    uint32_t shared_bytes;   // as in a TtKernelSource
    uint32_t dynamic_count;  // how many arrays get that much
    uint32_t argument_count; // the kernel's
    struct TtSourceArgument {
        TtSourceRole role;
        uint32_t index; // the N of [[buffer(N)]] or [[threadgroup(N)]]
        TtSourceSlot slot;
    } arguments[TT_MAX_SOURCE_ARGUMENTS];
    TtSourceSlot slots[TT_MAX_SOURCE_SLOTS]; // for each of the entry's parameters
    bool has_pointer_fields;                 // an address is among a struct's bytes
} TtSourceBinding;

// A mismatch is TT_BAD_INPUT, at the parameter's line.
bool tt_source_bind(const TtKernelSource *source, const TtSourceOutline *outline,
                    const TtEntry *entry, TtSourceBinding *binding, TtError *error);

#endif
