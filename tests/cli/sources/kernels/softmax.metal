// Bytes for pointers, a struct of arguments, and threadgroup memory that the launch sizes.
#include <metal_stdlib>
using namespace metal;

#define N_SIMDWIDTH 32
#define MAX(x, y) ((x) > (y) ? (x) : (y))

typedef struct {
    int32_t rows;
    int32_t columns;
} softmax_args;

template <typename T>
kernel void kernel_softmax(device const char *src, device char *dst, constant softmax_args &args,
                           threadgroup float *buf [[threadgroup(0)]],
                           uint3 tgpig [[threadgroup_position_in_grid]],
                           ushort3 tpitg [[thread_position_in_threadgroup]],
                           ushort sgitg [[simdgroup_index_in_threadgroup]],
                           ushort tiisg [[thread_index_in_simdgroup]],
                           ushort3 ntg [[threads_per_threadgroup]]) {
    for (int row = 4 * tgpig.x; row < min(args.rows, int(4 * tgpig.x + 4)); row++) {
        device const T *x = (device const T *)(src + (uint64_t)row * args.columns * sizeof(T));
        device T *out = (device T *)dst + row * args.columns;

        float largest = -INFINITY;
        for (int i = tpitg.x; i < args.columns; i += ntg.x)
            largest = MAX(largest, x[i]);
        largest = simd_max(largest);
        if (sgitg == 0)
            buf[tiisg] = -INFINITY;
        threadgroup_barrier(mem_flags::mem_threadgroup);
        if (tiisg == 0)
            buf[sgitg] = largest;
        threadgroup_barrier(mem_flags::mem_threadgroup);
        largest = simd_max(buf[tiisg]);

        float total = 0.0;
        for (int i = tpitg.x; i < args.columns; i += ntg.x)
            total += out[i] = precise::exp(x[i] - largest);
        total = simd_sum(total);
        if (tiisg == 0)
            buf[N_SIMDWIDTH + sgitg] = total;
        threadgroup_barrier(mem_flags::mem_threadgroup);
        total = simd_sum(tiisg < ntg.x / N_SIMDWIDTH ? buf[N_SIMDWIDTH + tiisg] : 0.0);
        for (int i = tpitg.x; i < args.columns; i += ntg.x)
            out[i] /= total;
    }
}

typedef decltype(kernel_softmax<float>) kernel_softmax_t;
template [[host_name("softmax")]] kernel kernel_softmax_t kernel_softmax<float>;
template [[host_name("softmax_f16")]] kernel kernel_softmax_t kernel_softmax<half>;
