// Four rows to a block and a warp to a row, with the row kept in shared memory that the launch sizes.
#include <cfloat>

namespace ops {

struct Max {
    __device__ float operator()(float a, float b) const { return fmaxf(a, b); }
};

template <typename T, typename Op> __device__ __forceinline__ T warp_reduce(T value, Op op) {
    for (int offset = warpSize / 2; offset > 0; offset >>= 1)
        value = op(value, __shfl_xor_sync(0xffffffff, value, offset));
    return value;
}

template <typename T, int WIDEST>
__global__ void softmax(const T *x, T *out, const int rows, const int columns) {
    extern __shared__ float kept[];
    float *mine = kept + threadIdx.y * WIDEST;
    const int row = blockIdx.x * blockDim.y + threadIdx.y;
    if (row >= rows)
        return;
    float largest = -FLT_MAX, total = 0.f;
    for (int i = threadIdx.x; i < columns; i += warpSize)
        largest = max(largest, mine[i] = static_cast<float>(x[row * columns + i]));
    largest = warp_reduce(largest, Max());
    for (int i = threadIdx.x; i < columns; i += warpSize)
        total += mine[i] = expf(mine[i] - largest);
    total = warp_reduce(total, [](float a, float b) { return a + b; });
    __syncthreads();
    for (int i = threadIdx.x; i < columns; i += warpSize)
        out[row * columns + i] = mine[i] / total;
}

template __global__ void softmax<float, 128>(const float *, float *, const int, const int);

} // namespace ops
