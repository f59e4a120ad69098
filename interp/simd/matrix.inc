// Matrix products. A patch of the result stays in registers while k rises, so each element is still
// one chain of fused multiply-adds.

enum { MATRIX_ROWS = 4 };
#define UNROLLED PRAGMA(GCC unroll 4)

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types
// `rows` and `vectors` are constants wherever the functions are inlined.
#define MATRIX_LOOP(T, Vector, LANES, FMA, SPLAT, scalar_fma)                                      \
    INLINE void patch_##T(T *c, const T *a, const T *b, const T *acc, size_t n, size_t k,          \
                          size_t rows, size_t vectors) {                                           \
        typedef T Loose __attribute__((vector_size(sizeof(Vector)), aligned(sizeof(T))));          \
        Vector sums[MATRIX_ROWS][MATRIX_VECTORS];                                                  \
        UNROLLED for (size_t r = 0; r < rows; r++)                                                 \
            UNROLLED for (size_t v = 0; v < vectors; v++)                                          \
                sums[r][v] = ((const Loose *)(acc + r * n))[v];                                    \
        for (size_t step = 0; step < k; step++)                                                    \
            UNROLLED for (size_t r = 0; r < rows; r++)                                             \
                UNROLLED for (size_t v = 0; v < vectors; v++)                                      \
                    sums[r][v] = FMA(SPLAT(a[r * k + step]), ((const Loose *)(b + step * n))[v],   \
                                     sums[r][v]);                                                  \
        UNROLLED for (size_t r = 0; r < rows; r++)                                                 \
            UNROLLED for (size_t v = 0; v < vectors; v++)                                          \
                ((Loose *)(c + r * n))[v] = canonical_vector_##T(sums[r][v]);                      \
    }                                                                                              \
    INLINE void patches_##T(T *c, const T *a, const T *b, const T *acc, size_t m, size_t n,        \
                            size_t k, TtForecast *forecast, size_t vectors) {                      \
        for (size_t j = 0; j < n; j += vectors * LANES) {                                          \
            size_t i = 0;                                                                          \
            for (; i + MATRIX_ROWS <= m; i += MATRIX_ROWS) {                                       \
                tt_fetch_some(forecast, k * vectors * MATRIX_ROWS * 2);                            \
                patch_##T(c + i * n + j, a + i * k, b + j, acc + i * n + j, n, k, MATRIX_ROWS,     \
                          vectors);                                                                \
            }                                                                                      \
            for (; i < m; i++)                                                                     \
                patch_##T(c + i * n + j, a + i * k, b + j, acc + i * n + j, n, k, 1, vectors);     \
        }                                                                                          \
    }                                                                                              \
    INLINE void narrow_##T(T *c, const T *a, const T *b, const T *acc, size_t m, size_t n,         \
                           size_t k) {                                                             \
        memmove(c, acc, m * n * sizeof(T));                                                        \
        for (size_t step = 0; step < k; step++)                                                    \
            for (size_t i = 0; i < m; i++)                                                         \
                for (size_t j = 0; j < n; j++)                                                     \
                    c[i * n + j] = scalar_fma(a[i * k + step], b[step * n + j], c[i * n + j]);     \
        for (size_t i = 0; i < m * n; i++)                                                         \
            c[i] = canonical_##T(c[i]);                                                            \
    }                                                                                              \
    static void matrix_##T(void *c, const void *a, const void *b, const void *acc, size_t m,       \
                           size_t n, size_t k, TtForecast *forecast) {                             \
        if (n % (MATRIX_VECTORS * LANES) == 0)                                                     \
            patches_##T(c, a, b, acc, m, n, k, forecast, MATRIX_VECTORS);                          \
        else if (MATRIX_VECTORS > 2 && n % (2 * LANES) == 0)                                       \
            patches_##T(c, a, b, acc, m, n, k, forecast, 2);                                       \
        else if (n % LANES == 0)                                                                   \
            patches_##T(c, a, b, acc, m, n, k, forecast, 1);                                       \
        else                                                                                       \
            narrow_##T(c, a, b, acc, m, n, k);                                                     \
    }
// NOLINTEND(bugprone-macro-parentheses)
MATRIX_LOOP(f32, Floats, FLOAT_LANES, FMA_FLOATS, SPLAT_FLOATS, fmaf)
MATRIX_LOOP(f64, Doubles, DOUBLE_LANES, FMA_DOUBLES, SPLAT_DOUBLES, fma)
