// One warp to a row of 256.
__global__ void row_sum(const float *x, float *out) {
    float sum = 0;
    for (int i = threadIdx.x; i < 256; i += 32)
        sum += x[blockIdx.x * 256 + i];
    for (int mask = 1; mask < 32; mask *= 2)
        sum += __shfl_xor_sync(~0u, sum, mask);
    if (threadIdx.x == 0)
        out[blockIdx.x] = sum;
}
