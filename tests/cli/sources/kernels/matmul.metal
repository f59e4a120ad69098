// A product with simdgroup_matrix, as a template that a macro instantiates under several names.
#include <metal_simdgroup_matrix>
#include <metal_stdlib>
using namespace metal;

#include "tiles.h"

struct Sizes {
    int m, n;
    int k;
};

template <typename T, int TILE = 16>
[[kernel, max_total_threads_per_threadgroup(128)]] void product(
    const device T *a [[buffer(0)]], const device T *b [[buffer(1)]], device float *c [[buffer(3)]],
    const constant Sizes *sizes [[buffer(4)]], uint3 group [[threadgroup_position_in_grid]],
    ushort simd [[simdgroup_index_in_threadgroup]], ushort t [[thread_index_in_threadgroup]]) {
    threadgroup T left[TILE * TILE];
    threadgroup T right[TILE * TILE];
    threadgroup float result[TILE * TILE];
    const int2 corner = int2(group.xy) * TILE;
    const short2 part = short2(simd / 2, simd % 2) * 8;
    thread tiles::Loader<T, TILE> rows(a, int2(sizes->m, sizes->k), t);
    thread tiles::Loader<T, TILE> columns(b, int2(sizes->k, sizes->n), t);

    simdgroup_float8x8 sum = simdgroup_float8x8(0);
    for (int step = 0; step < sizes->k; step += TILE) {
        threadgroup_barrier(mem_flags::mem_threadgroup); // used
        rows.load(left, {corner.x, step});
        columns.load(right, {step, corner.y});
        threadgroup_barrier(mem_flags::mem_threadgroup); // filled
        UNROLL for (short i = 0; i < TILE; i += 8) {
            simdgroup_matrix<T, 8, 8> x, y;
            simdgroup_load(x, left + part.x * TILE + i, TILE);
            simdgroup_load(y, right, TILE, ulong2(part.y, i));
            simdgroup_barrier(mem_flags::mem_none);
            simdgroup_multiply_accumulate(sum, x, y, sum);
        }
    }
    simdgroup_store(sum, result, TILE, ulong2(part.xy), true);
    threadgroup_barrier(mem_flags::mem_threadgroup); // stored
    for (int i = t; i < TILE * TILE; i += 128) {
        const int2 at = corner + int2(i % TILE, i / TILE);
        if (all(at < int2(sizes->m, sizes->n)))
            c[at.x * sizes->n + at.y] = result[i];
    }
}

#define INSTANTIATE(name, type)                                                                    \
    template [[host_name("product_" #name)]] [[kernel]] decltype(product<type>) product<type>;
INSTANTIATE(f16, half)
INSTANTIATE(f32, float)
