// Metal's functions of numbers. They use the host's libm in double, which the interpreter does not,
// and `fast::` is as exact as `precise::`.
#define METAL_FUNC inline
#define METAL_INTERNAL inline
#define MAXFLOAT FLT_MAX
#define HALF_MAX half(65504)
#define MAXHALF HALF_MAX
#define HALF_MIN half(0x1p-14f)
#define HALF_EPSILON half(0x1p-10f)
#define HUGE_VALH half(INFINITY)
#define M_E_F 2.71828182845904524f
#define M_LOG2E_F 1.44269504088896341f
#define M_LOG10E_F 0.434294481903251828f
#define M_LN2_F 0.693147180559945309f
#define M_LN10_F 2.30258509299404568f
#define M_PI_F 3.14159265358979324f
#define M_PI_2_F 1.57079632679489662f
#define M_PI_4_F 0.785398163397448310f
#define M_1_PI_F 0.318309886183790672f
#define M_2_PI_F 0.636619772367581343f
#define M_2_SQRTPI_F 1.12837916709551257f
#define M_SQRT2_F 1.41421356237309505f
#define M_SQRT1_2_F 0.707106781186547524f
#define M_E_H half(M_E_F)
#define M_LOG2E_H half(M_LOG2E_F)
#define M_LN2_H half(M_LN2_F)
#define M_PI_H half(M_PI_F)

namespace tt_emu {

template <class... A> constexpr int widest = 0;
template <class A, class... Rest>
constexpr int widest<A, Rest...> = lanes_in<A> > widest<Rest...> ? lanes_in<A> : widest<Rest...>;
template <class A, class... Rest>
constexpr bool are_half = same<A, half> && ((same<Rest, half> || rank<Rest> == INTEGER) && ...);

} // namespace tt_emu

// Extends a function of scalars to vectors.
#define TT_LANEWISE(name)                                                                          \
    template <class... A, int N = tt_emu::widest<A...>, tt_emu::If<(N > 1)> = 0>                   \
    auto name(const A &...a) {                                                                     \
        vec<decltype(name(tt_emu::lane_of(a, 0)...)), N> result;                                   \
        for (int i = 0; i < N; i++)                                                                \
            result[i] = name(tt_emu::lane_of(a, i)...);                                            \
        return result;                                                                             \
    }                                                                                              \
    namespace fast { using metal::name; }                                                          \
    namespace precise { using metal::name; }
#define TT_X (float x)
#define TT_XY (float x, float y)
#define TT_XYZ (float x, float y, float z)
#define TT_REAL(name, parameters, expression)                                                      \
    inline float name parameters { return expression; }                                            \
    template <class... A, tt_emu::If<tt_emu::are_half<A...>> = 0> half name(const A &...a) {       \
        return half(name(float(a)...));                                                            \
    }                                                                                              \
    TT_LANEWISE(name)
#define TT_LIBM(name) TT_REAL(name, TT_X, __builtin_##name(x))
#define TT_TEST(name, parameters, expression)                                                      \
    inline bool name parameters { return expression; }                                             \
    TT_LANEWISE(name)
#define TT_INTEGER(name, expression, ...)                                                          \
    template <class T, tt_emu::If<tt_emu::rank<T> == tt_emu::INTEGER> = 0>                         \
    T name(T x, ##__VA_ARGS__) { return T(expression); }                                           \
    TT_LANEWISE(name)
#define TT_Y tt_emu::Given<T> y
#define TT_WIDE __int128

namespace metal {

TT_LIBM(acos)
TT_LIBM(acosh)
TT_LIBM(asin)
TT_LIBM(asinh)
TT_LIBM(atan)
TT_LIBM(atanh)
TT_LIBM(ceil)
TT_LIBM(cos)
TT_LIBM(cosh)
TT_LIBM(exp)
TT_LIBM(exp2)
TT_LIBM(floor)
TT_LIBM(log)
TT_LIBM(log10)
TT_LIBM(log2)
TT_LIBM(rint)
TT_LIBM(round)
TT_LIBM(sin)
TT_LIBM(sinh)
TT_LIBM(sqrt)
TT_LIBM(tan)
TT_LIBM(tanh)
TT_LIBM(trunc)
TT_REAL(atan2, TT_XY, __builtin_atan2(x, y))
TT_REAL(copysign, TT_XY, __builtin_copysignf(x, y))
TT_REAL(cospi, TT_X, __builtin_sin((0.5 - __builtin_fabs(__builtin_remainder(x, 2))) * 3.141592653589793))
TT_REAL(divide, TT_XY, x / y)
TT_REAL(exp10, TT_X, __builtin_pow(10, x))
TT_REAL(fabs, TT_X, __builtin_fabsf(x))
TT_REAL(fdim, TT_XY, __builtin_fdimf(x, y))
TT_REAL(fmax, TT_XY, y > x || x != x ? y : x)
TT_REAL(fmax3, TT_XYZ, __builtin_fmaxf(__builtin_fmaxf(x, y), z))
TT_REAL(fmin, TT_XY, y < x || x != x ? y : x)
TT_REAL(fmin3, TT_XYZ, __builtin_fminf(__builtin_fminf(x, y), z))
TT_REAL(fmod, TT_XY, __builtin_fmod(x, y))
TT_REAL(fract, TT_X, x != x ? x : __builtin_fminf(x - __builtin_floorf(x), 0x1.FFFFFEp-1f))
TT_REAL(ldexp, (float x, int k), __builtin_ldexp(x, k))
TT_REAL(mix, TT_XYZ, x + (y - x) * z)
TT_REAL(pow, TT_XY, __builtin_pow(x, y))
TT_REAL(powr, TT_XY, x < 0 ? NAN : __builtin_pow(x, y))
TT_REAL(rsqrt, TT_X, 1 / __builtin_sqrt(x))
TT_REAL(saturate, TT_X, x > 1 ? 1 : x > 0 ? x : 0)
TT_REAL(sign, TT_X, x != x ? 0 : x > 0 ? 1 : x < 0 ? -1 : x)
TT_REAL(sinpi, TT_X, (x = __builtin_remainder(x, 2), __builtin_sin((x > 0.5f ? 1 - x : x < -0.5f ? -1 - x : x) * 3.141592653589793)))
TT_REAL(smoothstep, TT_XYZ, (z = (z - x) / (y - x), z = z > 1 ? 1 : z > 0 ? z : 0, z * z * (3 - 2 * z)))
TT_REAL(step, TT_XY, y < x ? 0 : 1)
TT_TEST(isfinite, TT_X, __builtin_isfinite(x))
TT_TEST(isinf, TT_X, __builtin_isinf(x))
TT_TEST(isnan, TT_X, x != x)
TT_TEST(isnormal, TT_X, __builtin_isnormal(x))
TT_TEST(isordered, TT_XY, x == x && y == y)
TT_TEST(isunordered, TT_XY, x != x || y != y)
TT_TEST(signbit, TT_X, __builtin_signbit(x))
TT_INTEGER(absdiff, x > y ? x - y : y - x, TT_Y)
TT_INTEGER(addsat, TT_WIDE(x) + y > tt_emu::highest<T> ? tt_emu::highest<T> : TT_WIDE(x) + y < tt_emu::lowest_of<T> ? tt_emu::lowest_of<T> : x + y, TT_Y)
TT_INTEGER(subsat, TT_WIDE(x) - y > tt_emu::highest<T> ? tt_emu::highest<T> : TT_WIDE(x) - y < tt_emu::lowest_of<T> ? tt_emu::lowest_of<T> : x - y, TT_Y)
TT_INTEGER(clz, tt_emu::leading_zeros(x))
TT_INTEGER(ctz, x ? __builtin_ctzl(x) : 8 * sizeof x)
TT_INTEGER(extract_bits, bits ? T(ulong(x) << (8 * sizeof x - offset - bits)) >> (8 * sizeof x - bits) : 0, uint offset, uint bits)
TT_INTEGER(hadd, (TT_WIDE(x) + y) >> 1, TT_Y)
TT_INTEGER(insert_bits, x ^ ((x ^ ulong(y) << offset) & ((TT_WIDE(1) << bits) - 1) << offset), TT_Y, uint offset, uint bits)
TT_INTEGER(mad24, x * y + z, TT_Y, tt_emu::Given<T> z)
TT_INTEGER(madhi, tt_emu::high_product(x, y) + z, TT_Y, tt_emu::Given<T> z)
TT_INTEGER(mul24, x * y, TT_Y)
TT_INTEGER(mulhi, tt_emu::high_product(x, y), TT_Y)
TT_INTEGER(popcount, __builtin_popcountl(tt_emu::bits_of(x)))
TT_INTEGER(reverse_bits, tt_emu::reversed(x))
TT_INTEGER(rhadd, (TT_WIDE(x) + y + 1) >> 1, TT_Y)
TT_INTEGER(rotate, ulong(x) << (y & (8 * sizeof x - 1)) | tt_emu::bits_of(x) >> (-y & (8 * sizeof x - 1)), TT_Y)

inline float fma(float x, float y, float z) { return __builtin_fmaf(x, y, z); }
template <class... A, tt_emu::If<tt_emu::are_half<A...>> = 0> half fma(const A &...a) {
    return half(__builtin_fma(float(a)...));
}
TT_LANEWISE(fma)

inline float abs(float x) { return __builtin_fabsf(x); }
template <class T, class = tt_emu::Common<T, T>> constexpr T abs(const T &x) {
    return x <= T(0) ? T(T(0) - x) : x;
}
TT_LANEWISE(abs)

#define TT_EXTREME(name, op)                                                                       \
    constexpr float name(float x, float y) { return y op x || x != x ? y : x; }                    \
    constexpr int name(int x, int y) { return y op x ? y : x; }                                    \
    constexpr uint name(uint x, uint y) { return y op x ? y : x; }                                 \
    template <class A, class B, class T = tt_emu::Common<A, B>>                                    \
    constexpr T name(const A &x, const B &y) { return T(y) op T(x) || x != x ? T(y) : T(x); }      \
    TT_LANEWISE(name)                                                                              \
    template <class T> T name##3(const T &x, const T &y, const T &z) { return name(name(x, y), z); }
TT_EXTREME(min, <)
TT_EXTREME(max, >)

template <class T, class A, class B> auto clamp(const T &x, const A &low, const B &high) {
    return min(max(x, low), high);
}
template <class T> T median3(const T &x, const T &y, const T &z) { return max(min(x, y), min(max(x, y), z)); }
template <class A, class B, class T = tt_emu::Common<A, B>> T select(const A &a, const B &b, bool c) {
    return c ? T(b) : T(a);
}
TT_LANEWISE(select)

template <class T> T sincos(const T &x, T &cosine) { return cosine = T(__builtin_cos(float(x))), T(__builtin_sin(float(x))); }
template <class T> T frexp(const T &x, int &exponent) { return T(__builtin_frexpf(float(x), &exponent)); }
template <class T> T modf(const T &x, T &whole) { return whole = T(__builtin_truncf(float(x))), x - whole; }

template <class T, int N, bool p, bool q> T dot(const vec<T, N, p> &a, const vec<T, N, q> &b) {
    T sum = a[0] * b[0];
    for (int i = 1; i < N; i++)
        sum += a[i] * b[i];
    return sum;
}
template <class V> auto length_squared(const V &v) { return dot(v, v); }
template <class V> auto length(const V &v) { return decltype(dot(v, v))(__builtin_sqrtf(float(dot(v, v)))); }
template <class V> auto distance_squared(const V &a, const V &b) { return length_squared(a - b); }
template <class V> auto distance(const V &a, const V &b) { return length(a - b); }
template <class V> auto normalize(const V &v) { return v / length(v); }
template <class T> vec<T, 3> cross(const vec<T, 3> &a, const vec<T, 3> &b) {
    return {a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}

template <class V> bool any(const V &v) {
    for (int i = 0; i < tt_emu::lanes_in<V>; i++)
        if (tt_emu::lane_of(v, i))
            return true;
    return false;
}
template <class V> bool all(const V &v) { return !any(!v); }

namespace precise { using namespace metal; }
namespace fast { using namespace metal; }

} // namespace metal
