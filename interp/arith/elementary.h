// Elementary functions with the same bits on every host.
//
// Only SLEEF's f64 `finz` functions are used: its other families differ between vector widths. An
// f32 result is the f64 result rounded, which is correct for all but a few known inputs.
#ifndef TT_INTERP_ELEMENTARY_H
#define TT_INTERP_ELEMENTARY_H

#include "ir/core/op.h"

// The ops that are one of SLEEF's functions, with its name for them.
// clang-format off
#define TT_UNARY_ELEMENTARY(X)                                                                     \
    X(EXP, exp) X(EXP2, exp2) X(LOG, log) X(LOG2, log2) X(SIN, sin) X(COS, cos) X(TAN, tan)        \
    X(SINH, sinh) X(COSH, cosh) X(TANH, tanh)
#define TT_BINARY_ELEMENTARY(X) X(POW, pow) X(ATAN2, atan2)
// clang-format on

// Whether SLEEF's functions can run on this processor.
bool tt_elementary_available(void);

// Nothing is interpreted on a processor that cannot, so any function may use what they need.
#ifdef __x86_64__
#define TT_WITH_FMA __attribute__((target("avx2,fma")))
#else
#define TT_WITH_FMA
#endif

// For those ops and rsqrt. A unary op ignores `b`.
bool tt_is_elementary(TtOpKind kind);
uint64_t tt_elementary(TtOpKind kind, TtElement element, uint64_t a, uint64_t b);
uint64_t tt_integer_power(TtElement element, uint64_t base, int64_t exponent);

// The f32 inputs whose result is so near a tie that rounding the f64 result goes the wrong way.
// `make sweep` shows that there are no others.
// clang-format off
#define TT_HARD_CASES(X) \
    X(EXP2, 0x3B429D37, 0x3F804385) X(EXP2, 0xBCF3A937, 0x3F7AC6B1) \
    X(LOG,  0x3C413D3A, 0xC08E158F) X(LOG,  0x41178FEB, 0x400FE5E7) X(LOG, 0x4C5D65A5, 0x418F034B) \
    X(LOG,  0x65D890D3, 0x4254D1F9) X(LOG,  0x6F31A8EC, 0x42845A89) \
    X(SINH, 0x3A1285FF, 0x3A1285FF) X(SINH, 0xBA1285FF, 0xBA1285FF) \
    X(SIN,  0x46199998, 0xBEB1FA5D) X(SIN,  0xC6199998, 0x3EB1FA5D) \
    X(COS,  0x5F18B878, 0x3F7F14BB) X(COS,  0xDF18B878, 0x3F7F14BB) \
    X(COS,  0x6115CB11, 0x3F78142F) X(COS,  0xE115CB11, 0x3F78142F)
// clang-format on

// Past these, SLEEF's versions disagree or overflow early, so the f64 result is our own.
#define TT_EXP_EDGE 709.0
#define TT_POW_EDGE 0x1.fffp1023
// Below this, SLEEF loses bits by halving the operand of tan, which is its own tangent.
#define TT_TAN_EDGE 0x1p-1000

#endif
