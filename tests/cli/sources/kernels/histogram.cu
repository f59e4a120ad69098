// Counts in shared memory first, and then adds those counts to the grid's.
#include <stdint.h>

constexpr int BINS = 8;
__shared__ unsigned counts[BINS];

extern "C" __global__ void histogram(const uint8_t *bytes, int *bins, int count) {
    if (threadIdx.x < BINS)
        counts[threadIdx.x] = 0;
    __syncthreads(); // cleared
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x)
        atomicAdd(&counts[bytes[i] >> 5], 1);
    __syncthreads(); // counted
    if (threadIdx.x < BINS)
        atomicAdd(bins + threadIdx.x, (int)counts[threadIdx.x]);
}
