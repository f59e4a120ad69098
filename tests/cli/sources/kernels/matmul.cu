// A tiled product through shared memory, in a file that also has its host code.
#include <cuda_fp16.h>
#include <cuda_runtime.h>
#include <iostream>
#include <vector>

#define TILE 16
#define CEIL_DIV(a, b) (((a) + (b) - 1) / (b))

__global__ void __launch_bounds__(TILE * TILE)
matmul(const half *__restrict__ a, const half *__restrict__ b, float *c, int m, int n, int k) {
    __shared__ __align__(16) half left[TILE][TILE], right[TILE][TILE + 1];
    const int row = blockIdx.x * TILE + threadIdx.y, column = blockIdx.y * TILE + threadIdx.x;
    float sum = 0.0f;
    for (int step = 0; step < CEIL_DIV(k, TILE); ++step) {
        const int across = step * TILE + threadIdx.x, down = step * TILE + threadIdx.y;
        left[threadIdx.y][threadIdx.x] = row < m && across < k ? a[row * k + across] : __float2half(0);
        right[threadIdx.y][threadIdx.x] = down < k && column < n ? __ldg(&b[down * n + column]) : half(0);
        __syncthreads(); // filled
#pragma unroll
        for (int i = 0; i < TILE; ++i)
            sum = fmaf(__half2float(left[threadIdx.y][i]), (float)right[i][threadIdx.x], sum);
        __syncthreads(); // used
    }
    if (row < m && column < n)
        c[row * n + column] = sum;
}

struct Problem {
    std::vector<half> a, b;
};

int main() {
    Problem problem;
    float *c;
    cudaMalloc(&c, 20 * 40 * sizeof *c);
    matmul<<<dim3(2, 3), dim3(TILE, TILE)>>>(problem.a.data(), problem.b.data(), c, 20, 40, 70);
    std::cout << cudaGetErrorString(cudaDeviceSynchronize()) << std::endl;
}
