// A scan in each warp, then across warps, with a carry from one stretch to the next.
__device__ float warp_scan(float value) {
    for (int offset = 1; offset < 32; offset <<= 1) {
        float earlier = __shfl_up_sync(~0u, value, offset);
        if ((threadIdx.x & 31) >= offset)
            value += earlier;
    }
    return value;
}

__global__ void prefix_sum(const float *x, float *out, int count) {
    static __shared__ float totals[32];
    const int warp = threadIdx.x >> 5, warps = blockDim.x >> 5;
    float carry = 0;
    for (int i = threadIdx.x; i - (int)threadIdx.x < count; i += blockDim.x) {
        float value = warp_scan(i < count ? x[i] : 0);
        if (threadIdx.x % 32 == 31)
            totals[warp] = value;
        __syncthreads(); // written
        if (warp == 0)
            totals[threadIdx.x] = warp_scan(threadIdx.x < warps ? totals[threadIdx.x] : 0);
        __syncthreads(); // scanned
        if (i < count)
            out[i] = carry + (warp ? totals[warp - 1] : 0) + value;
        carry += totals[warps - 1];
        __syncthreads(); // used
    }
}
