// Elementary functions, through SLEEF's vector versions of the reference's f64 functions.

// sleef.h declares these only to a compiler that was told to use the instruction set everywhere.
#define DECLARE_UNARY(id, name) TARGET Doubles SLEEF(name)(Doubles);
#define DECLARE_BINARY(id, name) TARGET Doubles SLEEF(name)(Doubles, Doubles);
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
    VECTOR bool name##_f##w(void *result, const void *first, const void *second,                   \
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

#define ELEMENTARY_ROWS_OF(id, name) ROW(id, F32, F32, 0, name##_f32) ROW(id, F64, F64, 0, name##_f64)
#define ELEMENTARY_ROWS                                                                            \
    TT_UNARY_ELEMENTARY(ELEMENTARY_ROWS_OF) TT_BINARY_ELEMENTARY(ELEMENTARY_ROWS_OF)
