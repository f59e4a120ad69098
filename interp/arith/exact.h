// IEEE 754 arithmetic on any format and in any rounding mode, done in integers. Each function takes
// and returns an element's bits, rounds once, and gives the canonical NaN.
#ifndef TT_INTERP_EXACT_H
#define TT_INTERP_EXACT_H

#include "ir/core/number.h"

uint64_t tt_exact_add(TtElement element, uint64_t a, uint64_t b, TtRounding mode);
uint64_t tt_exact_mul(TtElement element, uint64_t a, uint64_t b, TtRounding mode);
uint64_t tt_exact_fma(TtElement element, uint64_t a, uint64_t b, uint64_t c, TtRounding mode);
uint64_t tt_exact_div(TtElement element, uint64_t a, uint64_t b, TtRounding mode);
uint64_t tt_exact_sqrt(TtElement element, uint64_t a, TtRounding mode);

// 0 for a format without a sign.
static inline uint64_t tt_sign_bit(TtElement element) {
    const TtFormat *format = tt_format(element);
    return (uint64_t)format->has_sign << (format->bits + format->padding_bits - 1);
}

// A subnormal becomes the zero of its sign.
static inline uint64_t tt_flushed(TtElement element, uint64_t bits) {
    return tt_float_is_subnormal(element, bits) ? bits & tt_sign_bit(element) : bits;
}

#endif
