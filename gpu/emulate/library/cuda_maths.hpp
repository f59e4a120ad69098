// CUDA's functions of numbers. They use the host's libm at a higher precision, which the
// interpreter does not, and intrinsics such as __expf are as exact as the rest.
#define DBL_MAX __DBL_MAX__
#define DBL_MIN __DBL_MIN__
#define DBL_EPSILON __DBL_EPSILON__
#define HUGE_VAL __builtin_inf()
#define LLONG_MAX __LONG_LONG_MAX__
#define LLONG_MIN (-LLONG_MAX - 1)
#define ULLONG_MAX (~0ull)
#define CUDART_INF_F INFINITY
#define CUDART_NAN_F NAN
#define CUDART_INF HUGE_VAL
#define CUDART_PI_F 3.141592654f
#define M_E 2.7182818284590452354
#define M_LOG2E 1.4426950408889634074
#define M_LN2 0.69314718055994530942
#define M_LN10 2.30258509299404568402
#define M_PI 3.14159265358979323846
#define M_PI_2 1.57079632679489661923
#define M_1_PI 0.31830988618379067154
#define M_2_PI 0.63661977236758134308
#define M_2_SQRTPI 1.12837916709551257390
#define M_SQRT2 1.41421356237309504880
#define M_SQRT1_2 0.70710678118654752440

#define TT_X(T) (T x)
#define TT_XY(T) (T x, T y)
#define TT_XYZ(T) (T x, T y, T z)
// `name` takes any numbers, as in <cmath>, and `single` takes floats.
#define TT_REAL(name, single, parameters, of_floats, of_doubles)                                   \
    inline float single parameters(float) { return of_floats; }                                    \
    inline float name parameters(float) { return of_floats; }                                      \
    inline double name parameters(double) { return of_doubles; }                                   \
    template <class... A, tt_emu::If<(tt_emu::rank<A> && ...)> = 0> auto name(const A &...a) {     \
        constexpr bool narrow = ((tt_emu::rank<A> == tt_emu::NARROW || tt_emu::rank<A> == tt_emu::SINGLE) && ...); \
        return name(tt_emu::Either<narrow, float, double>(a)...);                                  \
    }
#define TT_LIBM(name, single) TT_REAL(name, single, TT_X, __builtin_##name(x), __builtin_##name##l(x))
#define TT_LIBM2(name, single) TT_REAL(name, single, TT_XY, __builtin_##name(x, y), __builtin_##name##l(x, y))
#define TT_EXACT(name, single, parameters, expression) TT_REAL(name, single, parameters, expression, expression)
#define TT_FUNCTION(Result, name, parameters, ...) inline Result name parameters { return __VA_ARGS__; }
#define TT_GENERIC(name, parameters, ...) template <class T> auto name parameters { return __VA_ARGS__; }
// `name` is for one 16-bit float, and `paired` for two.
#define TT_NARROW(name, paired, expression, ...)                                                   \
    template <int b> tt_emu::Narrow<b> name(const tt_emu::Narrow<b> &first, ##__VA_ARGS__) {       \
        double x = float(first);                                                                   \
        return expression;                                                                         \
    }                                                                                              \
    template <int b, class... A> tt_emu::Pair<b> paired(const tt_emu::Pair<b> &first, const A &...a) { \
        return {name(first.x, a.x...), name(first.y, a.y...)};                                     \
    }
#define TT_Y float y
#define TT_PI 3.14159265358979323846264L
#define TT_SINE_OF_TURNS(t) __builtin_sinl(((t) > 0.5L ? 1 - (t) : (t) < -0.5L ? -1 - (t) : (t)) * TT_PI)

namespace tt_emu::functions {

TT_LIBM(acos, acosf)
TT_LIBM(acosh, acoshf)
TT_LIBM(asin, asinf)
TT_LIBM(asinh, asinhf)
TT_LIBM(atan, atanf)
TT_LIBM(atanh, atanhf)
TT_LIBM(cbrt, cbrtf)
TT_LIBM(ceil, ceilf)
TT_LIBM(cos, cosf)
TT_LIBM(cosh, coshf)
TT_LIBM(erf, erff)
TT_LIBM(erfc, erfcf)
TT_LIBM(exp, expf)
TT_LIBM(exp2, exp2f)
TT_LIBM(expm1, expm1f)
TT_LIBM(fabs, fabsf)
TT_LIBM(floor, floorf)
TT_LIBM(lgamma, lgammaf)
TT_LIBM(log, logf)
TT_LIBM(log10, log10f)
TT_LIBM(log1p, log1pf)
TT_LIBM(log2, log2f)
TT_LIBM(nearbyint, nearbyintf)
TT_LIBM(rint, rintf)
TT_LIBM(round, roundf)
TT_LIBM(sin, sinf)
TT_LIBM(sinh, sinhf)
TT_LIBM(tan, tanf)
TT_LIBM(tanh, tanhf)
TT_LIBM(tgamma, tgammaf)
TT_LIBM(trunc, truncf)
TT_LIBM2(atan2, atan2f)
TT_LIBM2(copysign, copysignf)
TT_LIBM2(fmod, fmodf)
TT_LIBM2(hypot, hypotf)
TT_LIBM2(pow, powf)
TT_LIBM2(remainder, remainderf)
TT_EXACT(sqrt, sqrtf, TT_X, __builtin_sqrt(x))
TT_EXACT(fdim, fdimf, TT_XY, x <= y ? 0 : x - y)
TT_EXACT(fmax, fmaxf, TT_XY, y > x || x != x || (x == y && __builtin_signbit(x)) ? y : x)
TT_EXACT(fmin, fminf, TT_XY, y < x || x != x || (x == y && __builtin_signbit(y)) ? y : x)
TT_EXACT(rsqrt, rsqrtf, TT_X, 1 / __builtin_sqrtl(x))
TT_EXACT(rcbrt, rcbrtf, TT_X, 1 / __builtin_cbrtl(x))
TT_EXACT(exp10, exp10f, TT_X, __builtin_powl(10, x))
TT_EXACT(normcdf, normcdff, TT_X, __builtin_erfcl(-x * 0.70710678118654752440L) / 2)
TT_EXACT(sinpi, sinpif, TT_X, TT_SINE_OF_TURNS(__builtin_remainderl(x, 2)))
TT_EXACT(cospi, cospif, TT_X, TT_SINE_OF_TURNS(0.5L - __builtin_fabsl(__builtin_remainderl(x, 2))))
TT_REAL(fma, fmaf, TT_XYZ, __builtin_fmaf(x, y, z), __builtin_fma(x, y, z))
TT_REAL(nextafter, nextafterf, TT_XY, __builtin_nextafterf(x, y), __builtin_nextafter(x, y))
TT_FUNCTION(float, ldexpf, (float x, int k), __builtin_ldexpf(x, k))
TT_FUNCTION(float, scalbnf, (float x, int k), __builtin_ldexpf(x, k))
TT_FUNCTION(float, frexpf, (float x, int *k), __builtin_frexpf(x, k))
TT_FUNCTION(float, modff, (float x, float *whole), __builtin_modff(x, whole))
TT_FUNCTION(void, sincosf, (float x, float *s, float *c), *s = __builtin_sin(x), *c = __builtin_cos(x), void())
TT_FUNCTION(void, __sincosf, (float x, float *s, float *c), *s = __builtin_sin(x), *c = __builtin_cos(x), void())
TT_FUNCTION(float, nanf, (const char *), NAN)
TT_FUNCTION(long, lrintf, (float x), to_integer<long>(__builtin_rintf(x)))
TT_FUNCTION(long, lroundf, (float x), to_integer<long>(__builtin_roundf(x)))
TT_GENERIC(ldexp, (T x, int k), T(__builtin_ldexp(x, k)))
TT_GENERIC(isnan, (const T &x), x != x)
TT_GENERIC(isinf, (const T &x), bool(__builtin_isinf(double(x))))
TT_GENERIC(isfinite, (const T &x), bool(__builtin_isfinite(double(x))))
TT_GENERIC(signbit, (const T &x), bool(__builtin_signbit(double(x))))
TT_FUNCTION(long, labs, (long x), x < 0 ? -x : x)
TT_FUNCTION(long long, llabs, (long long x), x < 0 ? -x : x)

TT_FUNCTION(float, __expf, TT_X(float), __builtin_exp(x))
TT_FUNCTION(float, __exp10f, TT_X(float), __builtin_pow(10, x))
TT_FUNCTION(float, __logf, TT_X(float), __builtin_log(x))
TT_FUNCTION(float, __log2f, TT_X(float), __builtin_log2(x))
TT_FUNCTION(float, __log10f, TT_X(float), __builtin_log10(x))
TT_FUNCTION(float, __sinf, TT_X(float), __builtin_sin(x))
TT_FUNCTION(float, __cosf, TT_X(float), __builtin_cos(x))
TT_FUNCTION(float, __tanf, TT_X(float), __builtin_tan(x))
TT_FUNCTION(float, __tanhf, TT_X(float), __builtin_tanh(x))
TT_FUNCTION(float, __powf, TT_XY(float), x < 0 ? NAN : __builtin_pow(x, y))
TT_FUNCTION(float, __saturatef, TT_X(float), x > 1 ? 1 : x > 0 ? x : 0)
TT_FUNCTION(float, __fdividef, TT_XY(float), x / y)
TT_FUNCTION(float, fdividef, TT_XY(float), x / y)
TT_FUNCTION(float, __fadd_rn, TT_XY(float), x + y)
TT_FUNCTION(float, __fsub_rn, TT_XY(float), x - y)
TT_FUNCTION(float, __fmul_rn, TT_XY(float), x * y)
TT_FUNCTION(float, __fdiv_rn, TT_XY(float), x / y)
TT_FUNCTION(float, __fmaf_rn, TT_XYZ(float), __builtin_fmaf(x, y, z))
TT_FUNCTION(float, __frcp_rn, TT_X(float), 1 / x)
TT_FUNCTION(float, __fsqrt_rn, TT_X(float), __builtin_sqrtf(x))
TT_FUNCTION(float, __frsqrt_rn, TT_X(float), 1 / __builtin_sqrtl(x))
TT_FUNCTION(double, __dadd_rn, TT_XY(double), x + y)
TT_FUNCTION(double, __dmul_rn, TT_XY(double), x * y)
TT_FUNCTION(double, __ddiv_rn, TT_XY(double), x / y)
TT_FUNCTION(double, __fma_rn, TT_XYZ(double), __builtin_fma(x, y, z))

TT_FUNCTION(int, __float_as_int, TT_X(float), cast_bits<int>(x))
TT_FUNCTION(uint, __float_as_uint, TT_X(float), cast_bits<uint>(x))
TT_FUNCTION(float, __int_as_float, TT_X(int), cast_bits<float>(x))
TT_FUNCTION(float, __uint_as_float, TT_X(uint), cast_bits<float>(x))
TT_FUNCTION(long long, __double_as_longlong, TT_X(double), cast_bits<long long>(x))
TT_FUNCTION(double, __longlong_as_double, TT_X(long long), cast_bits<double>(x))
TT_FUNCTION(int, __float2int_rn, TT_X(float), to_integer<int>(__builtin_rintf(x)))
TT_FUNCTION(int, __float2int_rz, TT_X(float), to_integer<int>(x))
TT_FUNCTION(int, __float2int_rd, TT_X(float), to_integer<int>(__builtin_floorf(x)))
TT_FUNCTION(int, __float2int_ru, TT_X(float), to_integer<int>(__builtin_ceilf(x)))
TT_FUNCTION(uint, __float2uint_rn, TT_X(float), to_integer<uint>(__builtin_rintf(x)))
TT_FUNCTION(uint, __float2uint_rz, TT_X(float), to_integer<uint>(x))
TT_FUNCTION(float, __int2float_rn, TT_X(int), x)
TT_FUNCTION(float, __uint2float_rn, TT_X(uint), x)
TT_FUNCTION(float, __double2float_rn, TT_X(double), x)

TT_FUNCTION(int, __popc, TT_X(uint), __builtin_popcount(x))
TT_FUNCTION(int, __popcll, TT_X(ulong), __builtin_popcountl(x))
TT_FUNCTION(int, __clz, TT_X(int), leading_zeros(x))
TT_FUNCTION(int, __clzll, TT_X(long), leading_zeros(x))
TT_FUNCTION(int, __ffs, TT_X(int), __builtin_ffs(x))
TT_FUNCTION(int, __ffsll, TT_X(long), __builtin_ffsl(x))
TT_FUNCTION(uint, __brev, TT_X(uint), reversed(x))
TT_FUNCTION(unsigned long long, __brevll, TT_X(ulong), reversed(x))
TT_FUNCTION(int, __mulhi, TT_XY(int), high_product(x, y))
TT_FUNCTION(uint, __umulhi, TT_XY(uint), high_product(x, y))
TT_FUNCTION(long long, __mul64hi, TT_XY(long), high_product(x, y))
TT_FUNCTION(unsigned long long, __umul64hi, TT_XY(ulong), high_product(x, y))
TT_FUNCTION(int, __mul24, TT_XY(int), (x << 8 >> 8) * (y << 8 >> 8))
TT_FUNCTION(uint, __umul24, TT_XY(uint), (x & 0xFFFFFF) * (y & 0xFFFFFF))
TT_FUNCTION(uint, __funnelshift_l, TT_XYZ(uint), (ulong(y) << 32 | x) << z % 32 >> 32)
TT_FUNCTION(uint, __funnelshift_r, TT_XYZ(uint), (ulong(y) << 32 | x) >> z % 32)

inline uint __byte_perm(uint x, uint y, uint choice) {
    uint result = 0;
    for (int i = 0; i < 4; i++)
        result |= ((ulong(y) << 32 | x) >> 8 * (choice >> 4 * i & 7) & 0xFF) << 8 * i;
    return result;
}

template <class T> T __dp4a(T a, T b, Given<T> sum) {
    for (int shift = 0; shift < 32; shift += 8)
        sum += (T(a << shift) >> 24) * (T(b << shift) >> 24);
    return sum;
}

template <class T, class = Common<T, T>> constexpr T abs(const T &x) { return x <= T(0) ? T(T(0) - x) : x; }
template <class A, class B, class T = Common<A, B>> constexpr T min(const A &x, const B &y) {
    return T(y) < T(x) || x != x ? T(y) : T(x);
}
template <class A, class B, class T = Common<A, B>> constexpr T max(const A &x, const B &y) {
    return T(y) > T(x) || x != x ? T(y) : T(x);
}

// ---- 16-bit floats ----

TT_NARROW(__hadd, __hadd2, x + y, TT_Y)
TT_NARROW(__hadd_rn, __hadd2_rn, x + y, TT_Y)
TT_NARROW(__hsub, __hsub2, x - y, TT_Y)
TT_NARROW(__hmul, __hmul2, x * y, TT_Y)
TT_NARROW(__hmul_rn, __hmul2_rn, x * y, TT_Y)
TT_NARROW(__hdiv, __h2div, x / y, TT_Y)
TT_NARROW(__hfma, __hfma2, __builtin_fma(x, y, z), TT_Y, float z)
TT_NARROW(__hmax, __hmax2, __builtin_fmax(x, y), TT_Y)
TT_NARROW(__hmin, __hmin2, __builtin_fmin(x, y), TT_Y)
TT_NARROW(__hneg, __hneg2, -x)
TT_NARROW(__habs, __habs2, __builtin_fabs(x))
TT_NARROW(hceil, h2ceil, __builtin_ceil(x))
TT_NARROW(hcos, h2cos, __builtin_cos(x))
TT_NARROW(hexp, h2exp, __builtin_exp(x))
TT_NARROW(hexp2, h2exp2, __builtin_exp2(x))
TT_NARROW(hfloor, h2floor, __builtin_floor(x))
TT_NARROW(hlog, h2log, __builtin_log(x))
TT_NARROW(hlog2, h2log2, __builtin_log2(x))
TT_NARROW(hrcp, h2rcp, 1 / x)
TT_NARROW(hrint, h2rint, __builtin_rint(x))
TT_NARROW(hrsqrt, h2rsqrt, 1 / __builtin_sqrt(x))
TT_NARROW(hsin, h2sin, __builtin_sin(x))
TT_NARROW(hsqrt, h2sqrt, __builtin_sqrt(x))
TT_NARROW(htanh, h2tanh, __builtin_tanh(x))
TT_NARROW(htrunc, h2trunc, __builtin_trunc(x))
TT_FUNCTION(bool, __heq, TT_XY(float), x == y)
TT_FUNCTION(bool, __hne, TT_XY(float), x < y || x > y)
TT_FUNCTION(bool, __hlt, TT_XY(float), x < y)
TT_FUNCTION(bool, __hle, TT_XY(float), x <= y)
TT_FUNCTION(bool, __hgt, TT_XY(float), x > y)
TT_FUNCTION(bool, __hge, TT_XY(float), x >= y)
TT_FUNCTION(bool, __hisnan, TT_X(float), x != x)
TT_FUNCTION(int, __hisinf, TT_X(float), __builtin_isinf_sign(x))
TT_GENERIC(__low2float, (const T &v), float(v.x))
TT_GENERIC(__high2float, (const T &v), float(v.y))
TT_GENERIC(__lowhigh2highlow, (const T &v), T(v.y, v.x))

#define TT_CONVERSIONS(name, One, Two)                                                             \
    TT_FUNCTION(One, __float2##name, TT_X(float), x)                                               \
    TT_FUNCTION(One, __float2##name##_rn, TT_X(float), x)                                          \
    TT_FUNCTION(One, __double2##name, TT_X(double), x)                                             \
    TT_FUNCTION(One, __int2##name##_rn, TT_X(int), x)                                              \
    TT_FUNCTION(One, __uint2##name##_rn, TT_X(uint), x)                                            \
    TT_FUNCTION(float, __##name##2##float, (const One &x), x)                                      \
    TT_FUNCTION(int, __##name##2##int_rz, (const One &x), int(x))                                  \
    TT_FUNCTION(int, __##name##2##int_rn, (const One &x), to_integer<int>(__builtin_rintf(x)))     \
    TT_FUNCTION(ushort, __##name##_as_ushort, (const One &x), x.bits)                              \
    TT_FUNCTION(short, __##name##_as_short, (const One &x), x.bits)                                \
    TT_FUNCTION(One, __ushort_as_##name, TT_X(ushort), cast_bits<One>(x))                          \
    TT_FUNCTION(One, __short_as_##name, TT_X(short), cast_bits<One>(x))                            \
    TT_FUNCTION(One, __low2##name, (const Two &v), v.x)                                            \
    TT_FUNCTION(One, __high2##name, (const Two &v), v.y)                                           \
    TT_FUNCTION(Two, __low2##name##2, (const Two &v), {v.x, v.x})                                  \
    TT_FUNCTION(Two, __high2##name##2, (const Two &v), {v.y, v.y})                                 \
    TT_FUNCTION(Two, make_##name##2, TT_XY(const One &), {x, y})                                   \
    TT_FUNCTION(Two, __halves2##name##2, TT_XY(const One &), {x, y})                               \
    TT_FUNCTION(Two, __##name##2##name##2, (const One &x), {x, x})                                 \
    TT_FUNCTION(Two, __float2##name##2_rn, TT_X(float), {x, x})                                    \
    TT_FUNCTION(Two, __floats2##name##2_rn, TT_XY(float), {x, y})                                  \
    TT_FUNCTION(Two, __float22##name##2_rn, (const float2 &v), {v.x, v.y})                         \
    TT_FUNCTION(float2, __##name##22##float2, (const Two &v), {v.x, v.y})
TT_CONVERSIONS(half, __half, __half2)
TT_CONVERSIONS(bfloat16, __nv_bfloat16, __nv_bfloat162)

} // namespace tt_emu::functions

using namespace tt_emu::functions;
namespace std { using namespace tt_emu::functions; }
