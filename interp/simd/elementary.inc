// Elementary functions, through SLEEF's vector versions of the reference's f64 functions.

// Which of these sleef.h declares depends on its version, and on the machine it was made for.
#define DECLARE_UNARY(id, name) Doubles SLEEF(name)(Doubles);
#define DECLARE_BINARY(id, name) Doubles SLEEF(name)(Doubles, Doubles);
TT_UNARY_ELEMENTARY(DECLARE_UNARY)
TT_BINARY_ELEMENTARY(DECLARE_BINARY)

enum { BATCH = 128 };

// Where the reference departs from SLEEF. An f32 result is the same there whichever is used.
INLINE u64 is_edge_f64(TtOpKind kind, f64 x, f64 result) {
    if (kind == TT_OP_POW)
        return fabs(result) > TT_POW_EDGE;
    if (kind == TT_OP_SINH || kind == TT_OP_COSH)
        return fabs(x) > TT_EXP_EDGE;
    if (kind == TT_OP_TAN)
        return (fabs(x) < TT_TAN_EDGE) & (x != 0);
    return kind == TT_OP_EXP && x > TT_EXP_EDGE;
}

INLINE u32 is_edge_f32(TtOpKind kind, f32 x, f32 result) {
    (void)result;
#define IS_HARD(id, input, output) | ((kind == TT_OP_##id) & (bits_of_f32(x) == (input)))
    return 0U TT_HARD_CASES(IS_HARD);
}

// `call` is an expression in the vectors x.vectors[v] and y.vectors[v].
#define ELEMENTARY_LOOP(id, name, w, binary, call)                                                 \
    static bool name##_f##w(void *result, const void *first, const void *second,                   \
                            const void *third, size_t count) {                                     \
        union {                                                                                    \
            f64 lanes[BATCH];                                                                      \
            Doubles vectors[BATCH / DOUBLE_LANES];                                                 \
        } x, y;                                                                                    \
        u##w any = 0;                                                                              \
        (void)third;                                                                               \
        for (size_t done = 0; done < count; done += BATCH) {                                       \
            size_t n = count - done < BATCH ? count - done : BATCH;                                \
            size_t vectors = (n + DOUBLE_LANES - 1) / DOUBLE_LANES;                                \
            const f##w *a = (const f##w *)first + done;                                            \
            const f##w *b = (binary) ? (const f##w *)second + done : a;                            \
            f##w *out = (f##w *)result + done;                                                     \
            x.vectors[vectors - 1] = y.vectors[vectors - 1] = SPLAT_DOUBLES(1);                    \
            PRAGMA(omp simd)                                                                       \
            for (size_t i = 0; i < n; i++) {                                                       \
                x.lanes[i] = a[i];                                                                 \
                if (binary)                                                                        \
                    y.lanes[i] = b[i];                                                             \
            }                                                                                      \
            for (size_t v = 0; v < vectors; v++)                                                   \
                x.vectors[v] = call;                                                               \
            PRAGMA(omp simd reduction(| : any))                                                    \
            for (size_t i = 0; i < n; i++) {                                                       \
                out[i] = canonical_f##w((f##w)x.lanes[i]);                                         \
                any |= is_edge_f##w(TT_OP_##id, a[i], out[i]);                                     \
            }                                                                                      \
        }                                                                                          \
        return any != 0;                                                                           \
    }

#define UNARY_LOOPS(id, name)                                                                      \
    ELEMENTARY_LOOP(id, name, 32, false, SLEEF(name)(x.vectors[v]))                                \
    ELEMENTARY_LOOP(id, name, 64, false, SLEEF(name)(x.vectors[v]))
#define BINARY_LOOPS(id, name)                                                                     \
    ELEMENTARY_LOOP(id, name, 32, true, SLEEF(name)(x.vectors[v], y.vectors[v]))                   \
    ELEMENTARY_LOOP(id, name, 64, true, SLEEF(name)(x.vectors[v], y.vectors[v]))
TT_UNARY_ELEMENTARY(UNARY_LOOPS)
TT_BINARY_ELEMENTARY(BINARY_LOOPS)

// The commonest of `tiletest.function`, in f32.
#define COMMON_FUNCTIONS(X)                                                                        \
    X(ERF, erf) X(EXPM1, expm1) X(LOG1P, log1p) X(LOG10, log10) X(ASIN, asin) X(ACOS, acos)        \
    X(ATAN, atan) X(ATANH, atanh)
#define FUNCTION_LOOP(id, name) ELEMENTARY_LOOP(FUNCTION, name, 32, false, SLEEF(name)(x.vectors[v]))
COMMON_FUNCTIONS(DECLARE_UNARY)
COMMON_FUNCTIONS(FUNCTION_LOOP)

// ---- exp and exp2 in f32, which are most of all maths ----

// The bits of 2^t, within 2^-38.7 of it, for t from -200 to 200. The polynomial is Chebyshev's, in
// Estrin's form, whose short chains keep the processor busy.
INLINE u64 near_exp2(f64 t) {
    const f64 whole_maker = 0x1.8p52;
    f64 shifted = t + whole_maker, r = t - (shifted - whole_maker), r2 = r * r;
    f64 low = fma(fma(0x1.c6b08da70cce3p-5, r, 0x1.ebfbdff82a734p-3), r2, fma(0x1.62e42fef9cc69p-1, r, 1));
    f64 high = fma(fma(0x1.63b2d7971923fp-20, r2, fma(0x1.00c0e4e15189cp-16, r, 0x1.4308c7183d6a2p-13)), r2,
                   fma(0x1.5d877598350dep-10, r, 0x1.3b2ab70ad2565p-7));
    return bits_of_f64(fma(high, r2 * r2, low)) + (bits_of_f64(shifted) << 52);
}

enum { EXP_ERROR = 1 << 15 }; // in f64's last place: at least 2^-38

// The estimate settles a lane if everything that near it rounds to one f32. SLEEF settles the rest,
// about one lane in 8,000, with their neighbours. Beyond `limit`, results are 0 or infinite.
#define QUICK_EXP(name, to_base_2, limit)                                                          \
    static bool quick_##name##_f32(void *result, const void *first, const void *second,            \
                                   const void *third, size_t count) {                              \
        bool beyond = false;                                                                       \
        for (size_t done = 0; done < count; done += BATCH) {                                       \
            size_t n = count - done < BATCH ? count - done : BATCH;                                \
            const f32 *restrict a = (const f32 *)first + done;                                     \
            f32 *restrict out = (f32 *)result + done;                                              \
            f32 clamped[BATCH];                                                                    \
            u64 estimates[BATCH];                                                                  \
            u32 doubt = 0;                                                                         \
            for (size_t i = 0; i < n; i++) {                                                       \
                f32 x = a[i] < -(limit) ? -(limit) : a[i];                                         \
                clamped[i] = x > (limit) ? (limit) : x;                                            \
            }                                                                                      \
            for (size_t i = 0; i < n; i++)                                                         \
                estimates[i] = near_exp2(clamped[i] * (to_base_2));                                \
            for (size_t i = 0; i < n; i++) {                                                       \
                f32 below = (f32)f64_of(estimates[i] - EXP_ERROR);                                 \
                doubt |= below != (f32)f64_of(estimates[i] + EXP_ERROR) ? UINT32_MAX : 0;          \
                out[i] = below;                                                                    \
            }                                                                                      \
            if (doubt)                                                                             \
                beyond |= name##_f32(out, a, second, third, n);                                    \
        }                                                                                          \
        return beyond;                                                                             \
    }
QUICK_EXP(exp, 0x1.71547652b82fep0, 120.0F)
QUICK_EXP(exp2, 1.0, 160.0F)

#ifdef HAS_WIDE_TABLES
#include "interp/simd/exp_tables.inc"
#define EXP_ROWS ROW(EXP, F32, F32, 0, table_exp_f32) ROW(EXP2, F32, F32, 0, table_exp2_f32)
#else
#define EXP_ROWS ROW(EXP, F32, F32, 0, quick_exp_f32) ROW(EXP2, F32, F32, 0, quick_exp2_f32)
#endif

#define ELEMENTARY_ROWS_OF(id, name) ROW(id, F32, F32, 0, name##_f32) ROW(id, F64, F64, 0, name##_f64)
#define FUNCTION_ROW(id, name) ROW(FUNCTION, F32, F32, TT_VARIANT_FUNCTION(TT_FUNCTION_##id), name##_f32)
// The first row that fits is taken.
#define ELEMENTARY_ROWS                                                                            \
    EXP_ROWS TT_UNARY_ELEMENTARY(ELEMENTARY_ROWS_OF) TT_BINARY_ELEMENTARY(ELEMENTARY_ROWS_OF)      \
    COMMON_FUNCTIONS(FUNCTION_ROW)                                                                 \
    FUNCTION_ROW(FAST_LOG2, log2) FUNCTION_ROW(FAST_SIN, sin) FUNCTION_ROW(FAST_COS, cos)
