#include "ir/core/number.h"

#include <string.h>

// clang-format off
static const TtFormat formats[TT_ELEMENT_COUNT] = {
    [TT_I1]  = {.name = "i1",  .bits = 1,  .bytes = 1},
    [TT_I4]  = {.name = "i4",  .bits = 4,  .bytes = 1},
    [TT_I8]  = {.name = "i8",  .bits = 8,  .bytes = 1},
    [TT_I16] = {.name = "i16", .bits = 16, .bytes = 2},
    [TT_I32] = {.name = "i32", .bits = 32, .bytes = 4},
    [TT_I64] = {.name = "i64", .bits = 64, .bytes = 8},
    [TT_PTR] = {.name = "ptr", .bits = 64, .bytes = 8},
    //                            bits bytes exp frac pad sign zero inf nan bias largest    nan
    [TT_F16]       = {"f16",       16,  2,    5,  10,  0,  1,   1,   1,  1,  15, 0x7BFF,     0x7FFF},
    [TT_BF16]      = {"bf16",      16,  2,    8,   7,  0,  1,   1,   1,  1, 127, 0x7F7F,     0x7FFF},
    [TT_TF32]      = {"tf32",      19,  4,    8,  10, 13,  1,   1,   1,  1, 127, 0x7F7FE000, 0x7FFFE000},
    [TT_F32]       = {"f32",       32,  4,    8,  23,  0,  1,   1,   1,  1, 127, 0x7F7FFFFF, 0x7FFFFFFF},
    [TT_F64]       = {"f64",       64,  8,   11,  52,  0,  1,   1,   1,  1, 1023,
                      0x7FEFFFFFFFFFFFFF, 0x7FFFFFFFFFFFFFFF},
    [TT_F8E4M3FN]  = {"f8E4M3FN",   8,  1,    4,   3,  0,  1,   1,   0,  1,   7, 0x7E,       0x7F},
    [TT_F8E5M2]    = {"f8E5M2",     8,  1,    5,   2,  0,  1,   1,   1,  1,  15, 0x7B,       0x7F},
    [TT_F8E8M0FNU] = {"f8E8M0FNU",  8,  1,    8,   0,  0,  0,   0,   0,  1, 127, 0xFE,       0xFF},
    [TT_F8E5M3FNU] = {"fnv8E5M3FNU",8,  1,    5,   3,  0,  0,   1,   0,  1,  15, 0xFE,       0xFF},
    [TT_F4E2M1FN]  = {"f4E2M1FN",   4,  1,    2,   1,  0,  1,   1,   0,  0,   1, 0x7,        0x7},
};
// clang-format on

const TtFormat *tt_format(TtElement element) {
    return &formats[element];
}

bool tt_element_named(const char *name, size_t length, TtElement *element) {
    for (TtElement candidate = TT_I1; candidate < TT_PTR; candidate++) {
        const char *known = formats[candidate].name;
        if (strlen(known) == length && memcmp(known, name, length) == 0) {
            *element = candidate;
            return true;
        }
    }
    return false;
}

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "tiletest keeps memory in the GPU's byte order, and needs a little-endian host"
#endif

uint64_t tt_element_get(TtElement element, const void *array, size_t index) {
    const uint8_t *bytes = array;
    uint64_t bits = 0;
    // Constant sizes let the compiler make each copy one load.
    switch (formats[element].bytes) {
    case 1: return bytes[index];
    case 2: memcpy(&bits, bytes + 2 * index, 2); return bits;
    case 4: memcpy(&bits, bytes + 4 * index, 4); return bits;
    default: memcpy(&bits, bytes + 8 * index, 8); return bits;
    }
}

void tt_element_set(TtElement element, void *array, size_t index, uint64_t bits) {
    uint8_t *bytes = array;
    switch (formats[element].bytes) {
    case 1: bytes[index] = (uint8_t)bits; break;
    case 2: memcpy(bytes + 2 * index, &bits, 2); break;
    case 4: memcpy(bytes + 4 * index, &bits, 4); break;
    default: memcpy(bytes + 8 * index, &bits, 8); break;
    }
}

uint64_t tt_integer_wrap(TtElement element, uint64_t value) {
    return value & (UINT64_MAX >> (64 - formats[element].bits));
}

int64_t tt_integer_signed(TtElement element, uint64_t bits) {
    uint64_t sign = UINT64_C(1) << (formats[element].bits - 1);
    return (int64_t)((tt_integer_wrap(element, bits) ^ sign) - sign);
}

static uint64_t sign_bit(const TtFormat *format) {
    return format->has_sign ? UINT64_C(1) << (format->bits + format->padding_bits - 1) : 0;
}

// The exponent and fraction, which as one integer rise with the value.
static uint64_t magnitude_code(const TtFormat *format, uint64_t bits) {
    int width = format->exponent_bits + format->fraction_bits;
    return (bits >> format->padding_bits) & ((UINT64_C(1) << width) - 1);
}

static uint64_t largest_code(const TtFormat *format) {
    return format->largest >> format->padding_bits;
}

static int lowest_exponent(const TtFormat *format) {
    return (format->has_zero ? 1 : 0) - format->bias;
}

static bool clamps(const TtFormat *format) {
    return format->bits <= 8;
}

static bool rounds_up(TtRounding mode, bool negative, bool odd, bool half, bool more) {
    switch (mode) {
    case TT_ROUND_ZERO:
    case TT_ROUND_NEAREST_INT_TO_ZERO: return false;
    case TT_ROUND_NEGATIVE_INF: return negative && (half || more);
    case TT_ROUND_POSITIVE_INF: return !negative && (half || more);
    case TT_ROUND_NEAREST_AWAY: return half;
    default: return half && (more || odd);
    }
}

// The magnitude code that the number rounds to if the format had no largest value.
static uint64_t round_to_code(const TtFormat *format, TtReal real, TtRounding mode) {
    if (real.significand == 0)
        return 0;
    int64_t top = (int64_t)real.exponent + 63 - __builtin_clzll(real.significand);
    if (top > format->bias + 2)
        return UINT64_MAX;
    int64_t binade = top > lowest_exponent(format) ? top : lowest_exponent(format);
    int64_t dropped = binade - format->fraction_bits - real.exponent;
    uint64_t kept = 0;
    bool half = false, more = true;
    if (dropped <= 0) {
        kept = real.significand << -dropped;
        more = real.sticky;
    } else if (dropped <= 64) {
        kept = real.significand >> (dropped - 1) >> 1;
        half = real.significand >> (dropped - 1) & 1;
        more = real.sticky || (real.significand & ((UINT64_C(1) << (dropped - 1)) - 1));
    }
    kept += rounds_up(mode, real.negative, kept & 1, half, more);
    // The leading bit of `kept` carries into the exponent field, as does rounding up.
    uint64_t code = ((uint64_t)(binade - lowest_exponent(format)) << format->fraction_bits) + kept;
    return format->has_zero || code == 0 ? code : code - 1;
}

uint64_t tt_round_noting_overflow(TtElement element, TtReal real, TtRounding mode,
                                  bool *overflowed) {
    const TtFormat *format = &formats[element];
    real.negative &= format->has_sign;
    uint64_t code = round_to_code(format, real, mode);
    *overflowed = code > largest_code(format);
    if (*overflowed) {
        bool infinite = !clamps(format) && rounds_up(mode, real.negative, true, true, true);
        code = largest_code(format) + infinite;
    }
    return (real.negative ? sign_bit(format) : 0) | code << format->padding_bits;
}

uint64_t tt_round(TtElement element, TtReal real, TtRounding mode) {
    bool overflowed;
    return tt_round_noting_overflow(element, real, mode, &overflowed);
}

TtReal tt_float_real(TtElement element, uint64_t bits) {
    const TtFormat *format = &formats[element];
    uint64_t code = magnitude_code(format, bits), unit = UINT64_C(1) << format->fraction_bits;
    int field = (int)(code >> format->fraction_bits);
    bool normal = field > 0 || !format->has_zero;
    return (TtReal){
        .negative = (bits & sign_bit(format)) != 0,
        .exponent = (normal ? field : 1) - format->bias - format->fraction_bits,
        .significand = (code & (unit - 1)) | (normal ? unit : 0),
    };
}

bool tt_float_is_nan(TtElement element, uint64_t bits) {
    const TtFormat *format = &formats[element];
    return format->has_nan &&
           magnitude_code(format, bits) > largest_code(format) + format->has_infinity;
}

bool tt_float_is_finite(TtElement element, uint64_t bits) {
    return magnitude_code(&formats[element], bits) <= largest_code(&formats[element]);
}

bool tt_float_is_subnormal(TtElement element, uint64_t bits) {
    const TtFormat *format = &formats[element];
    uint64_t code = magnitude_code(format, bits);
    return format->has_zero && code != 0 && code >> format->fraction_bits == 0;
}

uint64_t tt_float_infinity(TtElement element, bool negative) {
    const TtFormat *format = &formats[element];
    return (negative ? sign_bit(format) : 0) | (largest_code(format) + format->has_infinity)
                                                   << format->padding_bits;
}

uint64_t tt_float_convert(TtElement to, TtElement from, uint64_t bits, TtRounding mode) {
    if (tt_float_is_nan(from, bits))
        return formats[to].nan;
    TtReal real = tt_float_real(from, bits);
    return tt_float_is_finite(from, bits) ? tt_round(to, real, mode)
                                          : tt_float_infinity(to, real.negative);
}

double tt_float_value(TtElement element, uint64_t bits) {
    if (element != TT_F64)
        bits = tt_float_convert(TT_F64, element, bits, TT_ROUND_NEAREST_EVEN);
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

uint64_t tt_float_bits(TtElement element, double value, TtRounding mode) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return tt_float_convert(element, TT_F64, bits, mode);
}

// Where the element stands among its format's values, with zero at 0.
static int64_t rank_of(TtElement element, uint64_t bits) {
    if (!tt_is_float(element))
        return tt_integer_signed(element, bits);
    int64_t code = (int64_t)magnitude_code(&formats[element], bits);
    return bits & sign_bit(&formats[element]) ? -code : code;
}

uint64_t tt_ulp_distance(TtElement element, uint64_t a, uint64_t b) {
    bool a_is_nan = tt_float_is_nan(element, a), b_is_nan = tt_float_is_nan(element, b);
    if (a_is_nan || b_is_nan)
        return a_is_nan && b_is_nan ? 0 : UINT64_MAX;
    int64_t x = rank_of(element, a), y = rank_of(element, b);
    return x > y ? (uint64_t)x - (uint64_t)y : (uint64_t)y - (uint64_t)x;
}
