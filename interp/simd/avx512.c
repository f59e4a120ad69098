// The inner loops, built for AVX-512.
#include "interp/simd/simd.h"

#ifdef __x86_64__
#include <immintrin.h>

#define PATH tt_simd_avx512
#define SLEEF(name) Sleef_finz_##name##d8_u10avx512f
#define MATRIX_VECTORS 4
#define HAS_WIDE_TABLES

typedef __m512 Floats;
typedef __m512d Doubles;
#define FMA_FLOATS _mm512_fmadd_ps
#define FMA_DOUBLES _mm512_fmadd_pd
#define SPLAT_FLOATS _mm512_set1_ps
#define SPLAT_DOUBLES _mm512_set1_pd
#define MAX_INTS(a, b) (Ints) _mm512_max_epi32((__m512i)(a), (__m512i)(b))
#define STREAM_FLOATS _mm512_stream_ps
// These work in each quarter of a vector apart, which one permutation makes up for.
#define EVENS(a, b) _mm512_shuffle_ps(a, b, 0x88)
#define ODDS(a, b) _mm512_shuffle_ps(a, b, 0xDD)
#define AFTER_TWO_ROUNDS(x)                                                                        \
    _mm512_permutexvar_ps(_mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15), \
                          x)
#define LOAD_HALVES(from) _mm512_cvtph_ps(_mm256_loadu_si256((const void *)(from)))
#define STORE_HALVES(to, floats)                                                                   \
    _mm256_storeu_si256((void *)(to), _mm512_cvtps_ph(floats, _MM_FROUND_TO_NEAREST_INT))

#include "interp/simd/loops.inc"
#endif
