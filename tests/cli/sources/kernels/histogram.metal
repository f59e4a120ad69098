// Counts in threadgroup memory first, and then adds those counts to the grid's.
#include <metal_stdlib>
using namespace metal;

constant uint BINS = 8;

kernel void histogram(device const uchar *bytes, device atomic_int *bins, constant uint &count,
                      uint id [[thread_position_in_grid]], uint size [[threads_per_grid]],
                      uint t [[thread_index_in_threadgroup]]) {
    threadgroup atomic<int> counts[BINS];
    if (t < BINS)
        atomic_store_explicit(&counts[t], 0, memory_order_relaxed);
    threadgroup_barrier(mem_flags::mem_threadgroup); // cleared
    for (uint i = id; i < count; i += size)
        atomic_fetch_add_explicit(&counts[bytes[i] >> 5], 1, memory_order_relaxed);
    threadgroup_barrier(mem_flags::mem_threadgroup); // counted
    if (t >= BINS)
        return;
    int mine = atomic_load_explicit(counts + t, memory_order_relaxed), old = 0;
    while (!atomic_compare_exchange_weak_explicit(bins + t, &old, old + mine, memory_order_relaxed,
                                                  memory_order_relaxed)) {
    }
}
