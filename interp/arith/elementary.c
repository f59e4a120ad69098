#include "interp/arith/elementary.h"

#include <math.h>

#include "interp/arith/overflow_edge.h"

// sleef.h declares these only to a compiler that was told to use FMA everywhere.
#define DECLARE_UNARY(id, name) double Sleef_finz_##name##d1_u10purecfma(double);
#define DECLARE_BINARY(id, name) double Sleef_finz_##name##d1_u10purecfma(double, double);
TT_UNARY_ELEMENTARY(DECLARE_UNARY)
TT_BINARY_ELEMENTARY(DECLARE_BINARY)

bool tt_elementary_available(void) {
#ifdef __x86_64__
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
#else
    return true;
#endif
}

bool tt_is_elementary(TtOpKind kind) {
#define IS(id, name) kind == TT_OP_##id ||
    return TT_UNARY_ELEMENTARY(IS) TT_BINARY_ELEMENTARY(IS) kind == TT_OP_RSQRT;
}

static double from_sleef(TtOpKind kind, double x, double y) {
#define CALL_UNARY(id, name)                                                                       \
    if (kind == TT_OP_##id)                                                                        \
        return Sleef_finz_##name##d1_u10purecfma(x);
#define CALL_BINARY(id, name)                                                                      \
    if (kind == TT_OP_##id)                                                                        \
        return Sleef_finz_##name##d1_u10purecfma(x, y);
    TT_UNARY_ELEMENTARY(CALL_UNARY)
    TT_BINARY_ELEMENTARY(CALL_BINARY)
    return 1 / sqrt(x);
}

static double in_double(TtOpKind kind, double x, double y) {
    if (kind == TT_OP_EXP && x > TT_EXP_EDGE)
        return tt_large_exp(x, 0);
    if ((kind == TT_OP_SINH || kind == TT_OP_COSH) && fabs(x) > TT_EXP_EDGE)
        return copysign(tt_large_exp(fabs(x), -1), kind == TT_OP_SINH ? x : 1);
    if (kind == TT_OP_TAN && fabs(x) < TT_TAN_EDGE)
        return x;
    double result = from_sleef(kind, x, y);
    if (kind == TT_OP_POW && fabs(result) > TT_POW_EDGE && x != 0 && isfinite(x) && isfinite(y))
        return copysign(tt_large_power(fabs(x), y, from_sleef(TT_OP_LOG, fabs(x), 0)), result);
    return result;
}

uint64_t tt_elementary(TtOpKind kind, TtElement element, uint64_t a, uint64_t b) {
#define PATCH(id, input, output)                                                                   \
    if (element == TT_F32 && kind == TT_OP_##id && a == (input))                                   \
        return (output);
    TT_HARD_CASES(PATCH)
    double result = in_double(kind, tt_float_value(element, a), tt_float_value(element, b));
    return tt_float_bits(element, result, TT_ROUND_NEAREST_EVEN);
}

uint64_t tt_integer_power(TtElement element, uint64_t base, int64_t exponent) {
    // A large exponent loses its parity as a double, so the sign is settled apart.
    double x = tt_float_value(element, base);
    double magnitude = in_double(TT_OP_POW, fabs(x), (double)exponent);
    double result = signbit(x) && exponent % 2 != 0 ? -magnitude : magnitude;
    return tt_float_bits(element, result, TT_ROUND_NEAREST_EVEN);
}
