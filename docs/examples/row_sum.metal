// One SIMD-group to a row of 256.
#include <metal_stdlib>
using namespace metal;

kernel void row_sum(device const float *x [[buffer(0)]], device float *out [[buffer(1)]],
                    uint row [[threadgroup_position_in_grid]],
                    uint lane [[thread_index_in_simdgroup]]) {
    float sum = 0;
    for (uint i = lane; i < 256; i += 32)
        sum += x[row * 256 + i];
    sum = simd_sum(sum);
    if (lane == 0)
        out[row] = sum;
}
