// CUDA's keywords, vectors and 16-bit floats, and how a kernel gets its arguments.
#define __global__
#define __device__
#define __host__
#define __constant__
#define __managed__
#define __grid_constant__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __maxnreg__(count)
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __builtin_assume(condition) ((void)0)

namespace std { using namespace tt_emu::traits; using ::size_t; using ::int64_t; using ::uint64_t; using ::int32_t; using ::uint32_t; using ::uint16_t; using ::uint8_t; using ::int8_t; using ::uintptr_t; using ::ptrdiff_t; }
namespace cuda { namespace std = ::std; }

namespace tt_emu {

template <class T> struct Argument { static T from(void *at) { return *(T *)at; } };

template <class T, int N> struct Vector;
#define TT_VECTOR_OF(N, alignment, ...)                                                            \
    template <class T> struct alignas(alignment > 16 ? 16 : alignment) Vector<T, N> {              \
        T __VA_ARGS__;                                                                             \
        Vector &operator=(const Vector &v) { return assign(this, &v), *this; }                     \
    };
TT_VECTOR_OF(1, sizeof(T), x)
TT_VECTOR_OF(2, 2 * sizeof(T), x, y)
TT_VECTOR_OF(3, sizeof(T), x, y, z)
TT_VECTOR_OF(4, 4 * sizeof(T), x, y, z, w)

} // namespace tt_emu

#define TT_VECTORS(name, T)                                                                        \
    typedef tt_emu::Vector<T, 1> name##1; typedef tt_emu::Vector<T, 2> name##2;                    \
    typedef tt_emu::Vector<T, 3> name##3; typedef tt_emu::Vector<T, 4> name##4;                    \
    template <class U = T> constexpr tt_emu::Vector<U, 2> make_##name##2(T x, T y) { return {x, y}; } \
    template <class U = T> constexpr tt_emu::Vector<U, 3> make_##name##3(T x, T y, T z) { return {x, y, z}; } \
    template <class U = T> constexpr tt_emu::Vector<U, 4> make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
TT_VECTORS(char, signed char) TT_VECTORS(uchar, uchar) TT_VECTORS(short, short)
TT_VECTORS(ushort, ushort) TT_VECTORS(int, int) TT_VECTORS(uint, uint) TT_VECTORS(long, long)
TT_VECTORS(ulong, ulong) TT_VECTORS(longlong, long long) TT_VECTORS(ulonglong, unsigned long long)
TT_VECTORS(float, float) TT_VECTORS(double, double)

struct dim3 {
    uint x, y, z;
    constexpr dim3(uint x = 1, uint y = 1, uint z = 1) : x(x), y(y), z(z) {}
    constexpr dim3(uint3 v) : x(v.x), y(v.y), z(v.z) {}
    constexpr operator uint3() const { return {x, y, z}; }
};

namespace tt_emu {

TT_RAW inline uint3 position(const uint *at) { return {at[0], at[1], at[2]}; }

#define TT_PAIRWISE(op)                                                                            \
    template <int bits> Pair<bits> operator op(const Pair<bits> &a, const Pair<bits> &b) {         \
        return {a.x op b.x, a.y op b.y};                                                           \
    }                                                                                              \
    template <int bits> Pair<bits> &operator op##=(Pair<bits> &a, const Pair<bits> &b) { return a = a op b; }
template <int bits> struct alignas(4) Pair {
    Narrow<bits> x, y;
    Pair() = default;
    Pair(const Pair &) = default;
    constexpr Pair(const Narrow<bits> &x, const Narrow<bits> &y) : x(x), y(y) {}
    Pair &operator=(const Pair &v) { return assign(this, &v), *this; }
    Pair operator-() const { return {-x, -y}; }
};
TT_PAIRWISE(+) TT_PAIRWISE(-) TT_PAIRWISE(*) TT_PAIRWISE(/)

} // namespace tt_emu

#define threadIdx tt_emu::position(tt_emulated.thread)
#define blockIdx tt_emu::position(tt_emulated.block)
#define blockDim tt_emu::position(tt_emulated.threads)
#define gridDim tt_emu::position(tt_emulated.blocks)
constexpr int warpSize = TT_EMU_LANES;

typedef tt_emu::Half __half, half;
typedef tt_emu::Pair<10> __half2, half2;
typedef tt_emu::Brain __nv_bfloat16, nv_bfloat16;
typedef tt_emu::Pair<7> __nv_bfloat162, nv_bfloat162;
