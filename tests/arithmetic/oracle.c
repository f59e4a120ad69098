#include "tests/arithmetic/oracle.h"

#include <stdlib.h>
#include <string.h>

// ---- Formats ----

static const Format formats[TT_ELEMENT_COUNT] = {
    [TT_I1] = {.name = "i1", .width = 1},
    [TT_I4] = {.name = "i4", .width = 4},
    [TT_I8] = {.name = "i8", .width = 8},
    [TT_I16] = {.name = "i16", .width = 16},
    [TT_I32] = {.name = "i32", .width = 32},
    [TT_I64] = {.name = "i64", .width = 64},
    [TT_F16] = {"f16", 16, 5, 10, 0, true, INFINITY_AND_NAN},
    [TT_BF16] = {"bf16", 16, 8, 7, 0, true, INFINITY_AND_NAN},
    [TT_TF32] = {"tf32", 32, 8, 10, 13, true, INFINITY_AND_NAN},
    [TT_F32] = {"f32", 32, 8, 23, 0, true, INFINITY_AND_NAN},
    [TT_F64] = {"f64", 64, 11, 52, 0, true, INFINITY_AND_NAN},
    [TT_F8E4M3FN] = {"f8E4M3FN", 8, 4, 3, 0, true, ONLY_NAN},
    [TT_F8E5M2] = {"f8E5M2", 8, 5, 2, 0, true, INFINITY_AND_NAN},
    [TT_F8E8M0FNU] = {"f8E8M0FNU", 8, 8, 0, 0, false, ONLY_NAN},
    [TT_F8E5M3FNU] = {"fnv8E5M3FNU", 8, 5, 3, 0, false, ONLY_NAN},
    [TT_F4E2M1FN] = {"f4E2M1FN", 4, 2, 1, 0, true, NO_SPECIALS},
};

const Format *format_of(TtElement element) {
    return &formats[element];
}

static uint64_t ones(int count) {
    return count == 64 ? UINT64_MAX : (UINT64_C(1) << count) - 1;
}

uint64_t all_bits(TtElement element) {
    return ones(formats[element].width);
}

uint64_t sign_bit(TtElement element) {
    return (uint64_t)formats[element].has_sign << (formats[element].width - 1);
}

int exponent_bias(TtElement element) {
    return (int)ones(formats[element].exponent_bits - 1);
}

int64_t as_signed(TtElement element, uint64_t bits) {
    return (int64_t)(bits >> (formats[element].width - 1) ? bits | ~all_bits(element) : bits);
}

const char *mode_name(TtRounding mode) {
    static const char *const names[] = {
        [TT_ROUND_NEAREST_EVEN] = "nearest_even",
        [TT_ROUND_ZERO] = "zero",
        [TT_ROUND_NEGATIVE_INF] = "negative_inf",
        [TT_ROUND_POSITIVE_INF] = "positive_inf",
        [TT_ROUND_APPROX] = "approx",
        [TT_ROUND_FULL] = "full",
        [TT_ROUND_NEAREST_AWAY] = "nearest_away",
    };
    return names[mode];
}

// A code is a float's exponent and fraction fields, side by side. Codes rise with the magnitude.
static uint64_t largest_code(const Format *format) {
    uint64_t top = ones(format->exponent_bits + format->fraction_bits);
    if (format->specials == INFINITY_AND_NAN)
        return top - ones(format->fraction_bits) - 1;
    return top - (format->specials == ONLY_NAN);
}

// ---- Bits and values ----

void decode(mpfr_ptr value, TtElement element, uint64_t bits) {
    const Format *format = &formats[element];
    uint64_t code = (bits & ~sign_bit(element)) >> format->padding_bits;
    uint64_t fraction = code & ones(format->fraction_bits);
    int field = (int)(code >> format->fraction_bits);
    int unit = -exponent_bias(element) - format->fraction_bits;
    if (format->specials == INFINITY_AND_NAN && code == largest_code(format) + 1)
        mpfr_set_inf(value, 1);
    else if (code > largest_code(format))
        mpfr_set_nan(value);
    else if (field == 0 && element != TT_F8E8M0FNU)
        mpfr_set_ui_2exp(value, fraction, unit + 1, MPFR_RNDN);
    else
        mpfr_set_ui_2exp(value, fraction + ones(format->fraction_bits) + 1, unit + field,
                         MPFR_RNDN);
    mpfr_setsign(value, value, (bits & sign_bit(element)) != 0, MPFR_RNDN);
}

static mpfr_rnd_t mode_for_magnitude(TtRounding mode, bool negative) {
    switch (mode) {
    case TT_ROUND_ZERO: return MPFR_RNDZ;
    case TT_ROUND_NEGATIVE_INF: return negative ? MPFR_RNDA : MPFR_RNDZ;
    case TT_ROUND_POSITIVE_INF: return negative ? MPFR_RNDZ : MPFR_RNDA;
    case TT_ROUND_NEAREST_AWAY: return MPFR_RNDNA;
    default: return MPFR_RNDN;
    }
}

// Counts the magnitude in units of the last place. The code may be past the largest.
static uint64_t rounded_code(TtElement element, mpfr_srcptr value, mpfr_rnd_t direction) {
    if (mpfr_zero_p(value))
        return 0;
    int fraction_bits = formats[element].fraction_bits;
    bool has_zero = element != TT_F8E8M0FNU;
    long lowest = has_zero - exponent_bias(element), exponent = mpfr_get_exp(value) - 1;
    if (exponent > exponent_bias(element) + 1)
        return UINT64_MAX;
    exponent = exponent > lowest ? exponent : lowest;
    REAL(units);
    mpfr_abs(units, value, MPFR_RNDN);
    mpfr_mul_2si(units, units, fraction_bits - exponent, MPFR_RNDN);
    if (direction == MPFR_RNDNA)
        mpfr_round(units, units);
    else
        mpfr_rint(units, units, direction);
    uint64_t code =
        ((uint64_t)(exponent - lowest) << fraction_bits) + mpfr_get_ui(units, MPFR_RNDN);
    return has_zero || code == 0 ? code : code - 1;
}

uint64_t encode(TtElement element, mpfr_srcptr value, TtRounding mode) {
    const Format *format = &formats[element];
    uint64_t largest = largest_code(format);
    if (mpfr_nan_p(value))
        return element == TT_F8E4M3FN
                   ? largest
                   : (all_bits(element) ^ sign_bit(element)) & ~ones(format->padding_bits);
    bool negative = format->has_sign && mpfr_signbit(value), infinite = mpfr_inf_p(value);
    mpfr_rnd_t direction = mode_for_magnitude(mode, negative);
    uint64_t code = infinite ? UINT64_MAX : rounded_code(element, value, direction);
    if (code > largest)
        code = largest + (format->width > 8 && (infinite || direction != MPFR_RNDZ));
    return (negative ? sign_bit(element) : 0) | code << format->padding_bits;
}

uint64_t convert(TtElement to, TtElement from, uint64_t bits, TtRounding mode) {
    REAL(value);
    decode(value, from, bits);
    return encode(to, value, mode);
}

uint64_t flushed(TtElement element, uint64_t bits) {
    bool is_tiny = (bits & ~sign_bit(element)) >> formats[element].fraction_bits == 0;
    return is_tiny ? bits & sign_bit(element) : bits;
}

// ---- Functions ----

const Predicate predicates[PREDICATE_COUNT] = {
    {"equal", false, true, false},        {"not_equal", true, false, true},
    {"less_than", true, false, false},    {"less_than_or_equal", true, true, false},
    {"greater_than", false, false, true}, {"greater_than_or_equal", false, true, true},
};

bool holds(const Predicate *predicate, int order) {
    return order < 0 ? predicate->if_less : order > 0 ? predicate->if_greater : predicate->if_equal;
}

// MPFR's 1/sqrt(-0) is +inf, and IEEE 754's is -inf.
static int signed_rsqrt(mpfr_ptr result, mpfr_srcptr a, mpfr_rnd_t direction) {
    return mpfr_zero_p(a) ? mpfr_ui_div(result, 1, a, direction)
                          : mpfr_rec_sqrt(result, a, direction);
}

// clang-format off
#define FUNCTIONS(X) \
    X(absf, mpfr_abs, a) X(negf, mpfr_neg, a) X(ceil, mpfr_rint_ceil, a) \
    X(floor, mpfr_rint_floor, a) X(sqrt, mpfr_sqrt, a) X(rsqrt, signed_rsqrt, a) \
    X(exp, mpfr_exp, a) X(exp2, mpfr_exp2, a) X(log, mpfr_log, a) X(log2, mpfr_log2, a) \
    X(sin, mpfr_sin, a) X(cos, mpfr_cos, a) X(tan, mpfr_tan, a) \
    X(sinh, mpfr_sinh, a) X(cosh, mpfr_cosh, a) X(tanh, mpfr_tanh, a) \
    X(addf, mpfr_add, a, b) X(subf, mpfr_sub, a, b) X(mulf, mpfr_mul, a, b) \
    X(divf, mpfr_div, a, b) X(remf, mpfr_fmod, a, b) X(minf, mpfr_min, a, b) \
    X(maxf, mpfr_max, a, b) X(pow, mpfr_pow, a, b) X(atan2, mpfr_atan2, a, b) \
    X(fma, mpfr_fma, a, b, c)
// clang-format on

#define DEFINE(op, function, ...)                                                                  \
    static int true_##op(mpfr_ptr result, mpfr_srcptr a, mpfr_srcptr b, mpfr_srcptr c,             \
                         mpfr_rnd_t direction) {                                                   \
        (void)b, (void)c;                                                                          \
        return (function)(result, __VA_ARGS__, direction);                                         \
    }
FUNCTIONS(DEFINE)

Function function_of(const char *op) {
#define MATCH(name, ...)                                                                           \
    if (strcmp(op, #name) == 0)                                                                    \
        return true_##name;
    FUNCTIONS(MATCH)
    abort();
}

void evaluate(mpfr_ptr result, Function function, mpfr_srcptr a, mpfr_srcptr b, mpfr_srcptr c,
              TtRounding mode) {
    if (function(result, a, b, c, MPFR_RNDZ) == 0) {
        // The sign of an exact zero depends on the mode.
        if (mpfr_zero_p(result) && mode == TT_ROUND_NEGATIVE_INF)
            function(result, a, b, c, MPFR_RNDD);
    } else if (mpfr_min_prec(result) < mpfr_get_prec(result)) {
        (mpfr_signbit(result) ? mpfr_nextbelow : mpfr_nextabove)(result);
    }
}

uint64_t correctly_rounded(TtElement to, Function function, TtElement from,
                           const uint64_t operands[3], TtRounding mode) {
    REAL(a);
    REAL(b);
    REAL(c);
    REAL(result);
    decode(a, from, operands[0]);
    decode(b, from, operands[1]);
    decode(c, from, operands[2]);
    evaluate(result, function, a, b, c, mode);
    return encode(to, result, mode);
}
