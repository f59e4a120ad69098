// A warp's four first lanes take a row of eight, two elements each.
#include <cuda_bf16.h>

using pair = __nv_bfloat162;

__global__ void rmsnorm(const __nv_bfloat16 *x, const pair *weight, __nv_bfloat16 *out) {
    const int t = threadIdx.x;
    const float2 v = __bfloat1622float2(reinterpret_cast<const pair *>(x)[t]);
    float squares = v.x * v.x + v.y * v.y;
    for (int offset = 1; offset < 4; offset *= 2)
        squares += __shfl_xor_sync(0xff, squares, offset, 4);
    const float scale = rsqrtf(squares / 8 + 1e-6f);
    const pair w = weight[t % 4];
    reinterpret_cast<pair *>(out)[t] =
        __floats2bfloat162_rn(v.x * scale * __low2float(w), v.y * scale * __bfloat162float(w.y));
}
