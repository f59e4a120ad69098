// The inner loops, built for AVX2.
#include "interp/simd/simd.h"

#ifdef __x86_64__
#include <immintrin.h>

#define PATH tt_simd_avx2
#define SLEEF(name) Sleef_finz_##name##d4_u10avx2
#define MATRIX_VECTORS 2

typedef __m256 Floats;
typedef __m256d Doubles;
#define FMA_FLOATS _mm256_fmadd_ps
#define FMA_DOUBLES _mm256_fmadd_pd
#define SPLAT_FLOATS _mm256_set1_ps
#define SPLAT_DOUBLES _mm256_set1_pd
#define MAX_INTS(a, b) (Ints) _mm256_max_epi32((__m256i)(a), (__m256i)(b))
#define STREAM_FLOATS _mm256_stream_ps
// These work in each half of a vector apart, which one permutation makes up for.
#define EVENS(a, b) _mm256_shuffle_ps(a, b, 0x88)
#define ODDS(a, b) _mm256_shuffle_ps(a, b, 0xDD)
#define AFTER_TWO_ROUNDS(x) _mm256_permutevar8x32_ps(x, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7))
#define LOAD_HALVES(from) _mm256_cvtph_ps(_mm_loadu_si128((const void *)(from)))
#define STORE_HALVES(to, floats)                                                                   \
    _mm_storeu_si128((void *)(to), _mm256_cvtps_ph(floats, _MM_FROUND_TO_NEAREST_INT))

#include "interp/simd/loops.inc"
#endif
