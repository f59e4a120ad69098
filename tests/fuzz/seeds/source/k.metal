using namespace metal;
typedef struct { int n[1]; } Sizes;
struct Pair { int xy; Pair() thread : xy(1) {} Pair() device : xy(1) {} };
#pragma once
namespace a { template <typename T, typename U = vec<T, 4>>
[[kernel]] void f(const device U *x [[buffer(0)]], device T *out, constant Sizes &s,
                  threadgroup T *b [[threadgroup(0)]], uint3 t [[thread_position_in_grid]]) {
    threadgroup T kept[4], one;
    T row[2] = {[0 ... 1] = 0.5h};
    t.xy += uint2(int(x->zw.x), (uint)__metal_exp(1.0bf, __METAL_FAST_MATH__));
    out[0] = static_cast<T>(Pair().xy);
}
template [[host_name("k" "")]] kernel decltype(f<float>) f<float>; }
