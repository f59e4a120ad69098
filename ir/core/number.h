// Number formats, each described once, and the one routine that rounds into them.
//
// An element's *bits* are a uint64_t whose unused high bits are zero: i1 is 0 or 1, 4-bit types
// use the low nibble, and tf32 has f32's layout. An array of elements is *unpacked* when each takes
// `bytes` bytes. Tiles and constants are unpacked; in a buffer, 4-bit elements share bytes.
#ifndef TT_IR_NUMBER_H
#define TT_IR_NUMBER_H

#include <stdint.h>

#include "ir/base/text.h"

typedef enum {
    TT_I1,
    TT_I4,
    TT_I8,
    TT_I16,
    TT_I32,
    TT_I64,
    TT_F16,
    TT_BF16,
    TT_TF32,
    TT_F32,
    TT_F64,
    TT_F8E4M3FN,
    TT_F8E5M2,
    TT_F8E8M0FNU,
    TT_F8E5M3FNU,
    TT_F4E2M1FN,
    TT_PTR,
    TT_ELEMENT_COUNT
} TtElement;

// Numbered as in bytecode.
typedef enum {
    TT_ROUND_NEAREST_EVEN,
    TT_ROUND_ZERO,
    TT_ROUND_NEGATIVE_INF,
    TT_ROUND_POSITIVE_INF,
    TT_ROUND_APPROX,
    TT_ROUND_FULL,
    TT_ROUND_NEAREST_INT_TO_ZERO,
    TT_ROUND_NEAREST_AWAY,
} TtRounding;

typedef struct {
    const char *name; // as Tile IR spells it
    uint8_t bits;     // that carry meaning: 19 for tf32
    uint8_t bytes;    // of one unpacked element
    // The rest describes floats.
    uint8_t exponent_bits, fraction_bits;
    uint8_t padding_bits; // zeros below the fraction: 13 for tf32
    bool has_sign, has_zero, has_infinity, has_nan;
    int bias;
    uint64_t largest; // the bits of the largest finite value
    uint64_t nan;     // the canonical NaN: every bit but the sign
} TtFormat;

const TtFormat *tt_format(TtElement element);
bool tt_element_named(const char *name, size_t length, TtElement *element); // never TT_PTR

static inline bool tt_is_integer(TtElement element) {
    return element <= TT_I64;
}

static inline bool tt_is_float(TtElement element) {
    return element >= TT_F16 && element <= TT_F4E2M1FN;
}

static inline bool tt_is_nibble(TtElement element) {
    return element == TT_I4 || element == TT_F4E2M1FN;
}

// The bits of element `index` of an unpacked array, which need not be aligned.
uint64_t tt_element_get(TtElement element, const void *array, size_t index);
void tt_element_set(TtElement element, void *array, size_t index, uint64_t bits);

int64_t tt_integer_signed(TtElement element, uint64_t bits); // i1 gives 0 or -1
uint64_t tt_integer_wrap(TtElement element, uint64_t value); // keeps the low bits

// The number significand * 2^exponent, or a little more in magnitude if `sticky` is set.
typedef struct {
    bool negative, sticky;
    int exponent;
    uint64_t significand;
} TtReal;

// Rounds once. Formats of 8 bits or fewer clamp to their largest value, and wider ones overflow as
// in IEEE 754. A format without a sign takes the magnitude. `approx` and `full` mean nearest-even.
// With `sticky`, the significand must be longer than the format's.
uint64_t tt_round(TtElement element, TtReal real, TtRounding mode);
uint64_t tt_round_noting_overflow(TtElement element, TtReal real, TtRounding mode,
                                  bool *overflowed);
TtReal tt_float_real(TtElement element, uint64_t bits); // for a NaN or an infinity, just the sign
uint64_t tt_float_infinity(TtElement element, bool negative); // or else the largest value

// Exact, and independent of the floating-point environment.
double tt_float_value(TtElement element, uint64_t bits);
// tt_round for a double. An infinity stays one where the format has them. NaN becomes the canonical
// NaN, or the largest value where there is none.
uint64_t tt_float_bits(TtElement element, double value, TtRounding mode);
uint64_t tt_float_convert(TtElement to, TtElement from, uint64_t bits, TtRounding mode); // likewise

bool tt_float_is_nan(TtElement element, uint64_t bits);
bool tt_float_is_finite(TtElement element, uint64_t bits);
bool tt_float_is_subnormal(TtElement element, uint64_t bits);
// How many representable values apart two elements are: -0 and +0 are 0 apart, and so are two
// NaNs. A NaN is UINT64_MAX from any number. Integers are taken as signed.
uint64_t tt_ulp_distance(TtElement element, uint64_t a, uint64_t b);

// Reads a whole decimal or C hex float, `inf` or `nan`, with an optional sign, and rounds it once
// to nearest-even. `overflowed` says that a finite number was too large for the format. Returns
// false if the text is no such number.
bool tt_float_parse(TtElement element, const char *text, size_t length, uint64_t *bits,
                    bool *overflowed);

// Writes the shortest decimal that reads back as the same element, or `inf`, `-inf` or `nan`.
// Integers are written as signed, i1 as 0 or 1, and pointers in hex.
void tt_element_print(TtText *out, TtElement element, uint64_t bits);

#endif
