// Float arithmetic and comparisons, to nearest-even.

// Equal operands differ at most in the sign of zero, which mixing their bits settles.
#define EXTREMA(T)                                                                                 \
    INLINE T higher_##T(T x, T y) {                                                                \
        T tie = T##_of(bits_of_##T(x) & bits_of_##T(y)), other = x > y ? x : y;                    \
        return x == y ? tie : other;                                                               \
    }                                                                                              \
    INLINE T lower_##T(T x, T y) {                                                                 \
        T tie = T##_of(bits_of_##T(x) | bits_of_##T(y)), other = x < y ? x : y;                    \
        return x == y ? tie : other;                                                               \
    }                                                                                              \
    COMBINING_LOOP(max_##T, T, y != y ? x : higher_##T(x, y), canonical_##T)                       \
    COMBINING_LOOP(min_##T, T, y != y ? x : lower_##T(x, y), canonical_##T)                        \
    COMBINING_LOOP(max_nan_##T, T, x != x ? x : higher_##T(x, y), canonical_##T)                   \
    COMBINING_LOOP(min_nan_##T, T, x != x ? x : lower_##T(x, y), canonical_##T)

// An unordered comparison is the negation of the opposite ordered one.
#define FLOAT_COMPARISON(T, name, opposite, test)                                                  \
    LOOP(name##_##T, u8, T, test)                                                                  \
    LOOP(unordered_##opposite##_##T, u8, T, !(test))

#define FLOAT_LOOPS(T, f)                                                                          \
    COMBINING_LOOP(add_##T, T, x + y, canonical_##T)                                               \
    COMBINING_LOOP(mul_##T, T, x * y, canonical_##T)                                               \
    LOOP(sub_##T, T, T, canonical_##T(a[i] - b[i]))                                                \
    LOOP(div_##T, T, T, canonical_##T(a[i] / b[i]))                                                \
    LOOP(fma_##T, T, T, canonical_##T(fma##f(a[i], b[i], c[i])))                                   \
    LOOP(sqrt_##T, T, T, canonical_##T(sqrt##f(a[i])))                                             \
    LOOP(abs_##T, T, T, canonical_##T(fabs##f(a[i])))                                              \
    LOOP(neg_##T, T, T, canonical_##T(-a[i]))                                                      \
    LOOP(floor_##T, T, T, canonical_##T(floor##f(a[i])))                                           \
    LOOP(ceil_##T, T, T, canonical_##T(ceil##f(a[i])))                                             \
    LOOP(rsqrt_##T, T, T, canonical_##T((T)(1 / sqrt((double)a[i]))))                              \
    EXTREMA(T)                                                                                     \
    FLOAT_COMPARISON(T, eq, ne, a[i] == b[i])                                                      \
    FLOAT_COMPARISON(T, ne, eq, (a[i] < b[i]) | (a[i] > b[i]))                                     \
    FLOAT_COMPARISON(T, lt, ge, a[i] < b[i])                                                       \
    FLOAT_COMPARISON(T, le, gt, a[i] <= b[i])                                                      \
    FLOAT_COMPARISON(T, gt, le, a[i] > b[i])                                                       \
    FLOAT_COMPARISON(T, ge, lt, a[i] >= b[i])
FLOAT_LOOPS(f32, f)
FLOAT_LOOPS(f64, )

#define REPEATED_LOOP(name, operator)                                                              \
    static void name##_f32_repeated(void *result, const void *first, const void *second,           \
                                    size_t rows, size_t columns) {                                 \
        for (size_t row = 0; row < rows; row++) {                                                  \
            const f32 *a = (const f32 *)first + row * columns, b = ((const f32 *)second)[row];     \
            f32 *out = (f32 *)result + row * columns;                                              \
            PRAGMA(omp simd)                                                                       \
            for (size_t i = 0; i < columns / FLOAT_LANES * FLOAT_LANES; i++)                       \
                out[i] = canonical_f32(a[i] operator b);                                           \
        }                                                                                          \
    }
REPEATED_LOOP(add, +)
REPEATED_LOOP(sub, -)
REPEATED_LOOP(mul, *)
REPEATED_LOOP(div, /)

#define REPEATED_ROW(op, name, tree) {TT_OP_##op, TT_F32, TT_F32, 0, name, tree, name##_repeated},
#define REPEATED_ROWS                                                                              \
    REPEATED_ROW(ADDF, add_f32, quick_add_tree) REPEATED_ROW(SUBF, sub_f32, NULL)                  \
    REPEATED_ROW(MULF, mul_f32, mul_f32_tree) REPEATED_ROW(DIVF, div_f32, NULL)

CHECKED_LOOP(div_approx, f32, f32, u32, canonical_f32(a[i] / b[i]), fabsf(b[i]) > 0x1p126F)

// The operands came from 16-bit floats, so the product is exact in f64, and `lost` is exactly what
// rounding the sum dropped.
INLINE f32 odd_fma(f32 a, f32 b, f32 c) {
    f64 product = (f64)a * b, sum = product + c, from_c = sum - product;
    f64 lost = (product - (sum - from_c)) + (c - from_c);
    f32 nearest = (f32)sum;
    f64 excess = ((f64)nearest - sum) - lost;
    u32 inexact = (excess < 0) | (excess > 0), too_far = inexact & ((excess > 0) == (sum > 0));
    return f32_of((bits_of_f32(nearest) - too_far) | inexact);
}
LOOP(fma_to_odd, f32, f32, odd_fma(a[i], b[i], c[i]))

#define FLUSH_LANES(T)                                                                             \
    PRAGMA(omp simd)                                                                               \
    for (size_t i = 0; i < count; i++) {                                                           \
        T lane = ((const T *)in)[i];                                                               \
        ((T *)out)[i] = lane & (T)exponent ? lane : lane & (T)sign;                                \
    }

static void flush(void *out, const void *in, TtElement element, size_t count) {
    const TtFormat *format = tt_format(element);
    u64 sign = format->has_zero ? tt_sign_bit(element) : UINT64_MAX;
    u64 exponent = ((UINT64_C(1) << format->exponent_bits) - 1)
                   << (format->fraction_bits + format->padding_bits);
    switch (format->bytes) {
    case 1: FLUSH_LANES(u8) break;
    case 2: FLUSH_LANES(u16) break;
    case 4: FLUSH_LANES(u32) break;
    default: FLUSH_LANES(u64) break;
    }
}

#define FLOAT_COMPARISON_ROWS(E, T, P, name)                                                       \
    ROW(CMPF, E, I1, TT_VARIANT_PREDICATE(TT_##P) | TT_VARIANT_ORDERED, name##_##T)                \
    ROW(CMPF, E, I1, TT_VARIANT_PREDICATE(TT_##P), unordered_##name##_##T)

#define FLOAT_ROWS_OF(E, T)                                                                        \
    TREE_ROW(ADDF, E, 0, add_##T) TREE_ROW(MULF, E, 0, mul_##T)                                    \
    TREE_ROW(MAXF, E, 0, max_##T) TREE_ROW(MAXF, E, TT_VARIANT_PROPAGATES, max_nan_##T)            \
    TREE_ROW(MINF, E, 0, min_##T) TREE_ROW(MINF, E, TT_VARIANT_PROPAGATES, min_nan_##T)            \
    ROW(SUBF, E, E, 0, sub_##T) ROW(DIVF, E, E, 0, div_##T) ROW(FMA, E, E, 0, fma_##T)             \
    ROW(SQRT, E, E, 0, sqrt_##T) ROW(RSQRT, E, E, 0, rsqrt_##T)                                    \
    ROW(ABSF, E, E, 0, abs_##T) ROW(NEGF, E, E, 0, neg_##T)                                        \
    ROW(FLOOR, E, E, 0, floor_##T) ROW(CEIL, E, E, 0, ceil_##T)                                    \
    FLOAT_COMPARISON_ROWS(E, T, EQ, eq) FLOAT_COMPARISON_ROWS(E, T, NE, ne)                        \
    FLOAT_COMPARISON_ROWS(E, T, LT, lt) FLOAT_COMPARISON_ROWS(E, T, LE, le)                        \
    FLOAT_COMPARISON_ROWS(E, T, GT, gt) FLOAT_COMPARISON_ROWS(E, T, GE, ge)

#define FLOAT_ROWS                                                                                 \
    FLOAT_ROWS_OF(F32, f32) FLOAT_ROWS_OF(F64, f64)                                                \
    ROW(DIVF, F32, F32, TT_VARIANT_ROUNDING(TT_ROUND_APPROX), div_approx)
