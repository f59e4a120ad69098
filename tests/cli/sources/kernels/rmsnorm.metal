// Two threads take a row of eight, as vectors of four.
#include <metal_stdlib>

template <typename T, typename Sum = float>
kernel void rmsnorm(const device metal::vec<T, 4> *x [[buffer(0)]], device T *out [[buffer(2)]],
                    const device T *weight [[buffer(1)]], uint t [[thread_position_in_grid]]) {
    static_assert(metal::is_floating_point_v<Sum>, "sums need a float");
    const float4 v = float4(x[t]);
    Sum squares = metal::dot(v, v);
    squares += metal::simd_shuffle_xor(squares, 1);
    const float4 scaled = v * metal::precise::rsqrt(squares / 8 + 1e-6);
    for (int i = 0; i < 4; i++)
        out[4 * t + i] = static_cast<T>(scaled[i] * weight[t % 2 * 4 + i]);
}
