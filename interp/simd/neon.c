// The inner loops, built for NEON.
#include "interp/simd/simd.h"

#ifdef __aarch64__
#include <arm_neon.h>

#define PATH tt_simd_neon
#define SLEEF(name) Sleef_finz_##name##d2_u10advsimd
#define MATRIX_VECTORS 4

typedef float32x4_t Floats;
typedef float64x2_t Doubles;
#define FMA_FLOATS(a, b, c) vfmaq_f32(c, a, b)
#define FMA_DOUBLES(a, b, c) vfmaq_f64(c, a, b)
#define SPLAT_FLOATS vdupq_n_f32
#define SPLAT_DOUBLES vdupq_n_f64
#define MAX_INTS(a, b) (Ints) vmaxq_s32((int32x4_t)(a), (int32x4_t)(b))
#define STREAM_FLOATS vst1q_f32 // Arm notices a stream of stores by itself
#define EVENS vuzp1q_f32
#define ODDS vuzp2q_f32
#define AFTER_TWO_ROUNDS(x) (x)
#define LOAD_HALVES(from) vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(from)))
#define STORE_HALVES(to, floats) vst1_u16(to, vreinterpret_u16_f16(vcvt_f16_f32(floats)))

#include "interp/simd/loops.inc"
#endif
