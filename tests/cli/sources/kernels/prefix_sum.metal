// One SIMD group. In the last round only some lanes are left in the loop.
#include <metal_stdlib>
using namespace metal;

kernel void prefix_sum(device const float *x, device float *out, constant int &count,
                       uint lane [[thread_index_in_simdgroup]], uint width [[threads_per_simdgroup]]) {
    float carry = 0;
    for (int i = lane; i < count; i += width) {
        out[i] = carry + simd_prefix_inclusive_sum(x[i]);
        carry += simd_sum(x[i]);
    }
}
