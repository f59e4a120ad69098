// Matrix products. A patch of the result stays in registers while k rises, so each element is still
// one chain of fused multiply-adds.

enum { MATRIX_ROWS = 4, BYTES_FETCHED_IN_A_STEP = 32 };
#define UNROLLED PRAGMA(GCC unroll 4)

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types
// `rows` and `vectors` are constants wherever the functions are inlined. NaNs are rare, so a patch
// only multiplies its results into `check`, which any NaN among them turns to NaN.
#define MATRIX_LOOP(T, Vector, LANES, FMA, SPLAT, scalar_fma)                                      \
    INLINE Vector patch_##T(T *c, const T *a, const T *b, const T *acc, size_t n, size_t k,        \
                            TtPrefetchQueue *queue, Vector check, size_t rows, size_t vectors) {   \
        typedef T Loose __attribute__((vector_size(sizeof(Vector)), aligned(sizeof(T))));          \
        uintptr_t wanted = tt_prefetch_take(queue, k * BYTES_FETCHED_IN_A_STEP, a);                \
        Vector sums[MATRIX_ROWS][MATRIX_VECTORS];                                                  \
        UNROLLED for (size_t r = 0; r < rows; r++)                                                 \
            UNROLLED for (size_t v = 0; v < vectors; v++)                                          \
                sums[r][v] = ((const Loose *)(acc + r * n))[v];                                    \
        for (size_t step = 0; step < k; step++) {                                                  \
            tt_prefetch(wanted + step * BYTES_FETCHED_IN_A_STEP);                                  \
            UNROLLED for (size_t r = 0; r < rows; r++)                                             \
                UNROLLED for (size_t v = 0; v < vectors; v++)                                      \
                    sums[r][v] = FMA(SPLAT(a[r * k + step]), ((const Loose *)(b + step * n))[v],   \
                                     sums[r][v]);                                                  \
        }                                                                                          \
        UNROLLED for (size_t r = 0; r < rows; r++)                                                 \
            UNROLLED for (size_t v = 0; v < vectors; v++) {                                        \
                ((Loose *)(c + r * n))[v] = sums[r][v];                                            \
                if (r % 2 == 0)                                                                    \
                    check = FMA(sums[r][v], sums[rows - 1 - r][v], check);                         \
            }                                                                                      \
        return check;                                                                              \
    }                                                                                              \
    INLINE bool patches_##T(T *c, const T *a, const T *b, const T *acc, size_t m, size_t n,        \
                            size_t k, TtPrefetchQueue *queue, size_t vectors) {                    \
        Vector check = SPLAT(1);                                                                   \
        for (size_t j = 0; j < n; j += vectors * LANES) {                                          \
            size_t i = 0;                                                                          \
            for (; i + MATRIX_ROWS <= m; i += MATRIX_ROWS)                                         \
                check = patch_##T(c + i * n + j, a + i * k, b + j, acc + i * n + j, n, k,          \
                                  queue, check, MATRIX_ROWS, vectors);                             \
            for (; i < m; i++)                                                                     \
                check = patch_##T(c + i * n + j, a + i * k, b + j, acc + i * n + j, n, k,          \
                                  queue, check, 1, vectors);                                       \
        }                                                                                          \
        bool has_nan = false;                                                                      \
        for (size_t i = 0; i < LANES; i++)                                                         \
            has_nan |= isnan(check[i]) != 0;                                                       \
        return has_nan;                                                                            \
    }                                                                                              \
    INLINE void narrow_##T(T *c, const T *a, const T *b, const T *acc, size_t m, size_t n,         \
                           size_t k) {                                                             \
        memmove(c, acc, m * n * sizeof(T));                                                        \
        for (size_t step = 0; step < k; step++)                                                    \
            for (size_t i = 0; i < m; i++)                                                         \
                for (size_t j = 0; j < n; j++)                                                     \
                    c[i * n + j] = scalar_fma(a[i * k + step], b[step * n + j], c[i * n + j]);     \
    }                                                                                              \
    static void matrix_##T(void *c, const void *a, const void *b, const void *acc, size_t m,       \
                           size_t n, size_t k, TtPrefetchQueue *queue) {                           \
        bool may_have_nan = true;                                                                  \
        if (n % (MATRIX_VECTORS * LANES) == 0)                                                     \
            may_have_nan = patches_##T(c, a, b, acc, m, n, k, queue, MATRIX_VECTORS);              \
        else if (MATRIX_VECTORS > 2 && n % (2 * LANES) == 0)                                       \
            may_have_nan = patches_##T(c, a, b, acc, m, n, k, queue, 2);                           \
        else if (n % LANES == 0)                                                                   \
            may_have_nan = patches_##T(c, a, b, acc, m, n, k, queue, 1);                           \
        else                                                                                       \
            narrow_##T(c, a, b, acc, m, n, k);                                                     \
        for (size_t i = 0, count = may_have_nan ? m * n : 0; i < count; i++)                       \
            ((T *)c)[i] = canonical_##T(((T *)c)[i]);                                              \
    }
// NOLINTEND(bugprone-macro-parentheses)
MATRIX_LOOP(f32, Floats, FLOAT_LANES, FMA_FLOATS, SPLAT_FLOATS, fmaf)
MATRIX_LOOP(f64, Doubles, DOUBLE_LANES, FMA_DOUBLES, SPLAT_DOUBLES, fma)
