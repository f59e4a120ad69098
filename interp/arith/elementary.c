#include "interp/arith/elementary.h"

#include <math.h>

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

// e^x / 4 for x just past the edge. ln 4 is split so that subtracting its head is exact.
static double quarter_exp(double x) {
    const double head = 0x1.62e42fefa38p0, head_minus_ln4 = -0x1.ef35793c7673p-44;
    double near = from_sleef(TT_OP_EXP, fmin(x, 711) - head, 0);
    return fma(near, head_minus_ln4, near);
}

// A power that overflows or nearly does, from a root of it that is well inside the range.
static double large_power(double x, double y, double estimate) {
    if (y == 1)
        return x;
    double root = from_sleef(TT_OP_POW, fabs(x), y / 2);
    return copysign(root * root, estimate);
}

static double in_double(TtOpKind kind, double x, double y) {
    if (kind == TT_OP_EXP && x > TT_EXP_EDGE)
        return 4 * quarter_exp(x);
    if ((kind == TT_OP_SINH || kind == TT_OP_COSH) && fabs(x) > TT_EXP_EDGE)
        return (kind == TT_OP_SINH && x < 0 ? -2 : 2) * quarter_exp(fabs(x));
    double result = from_sleef(kind, x, y);
    return kind == TT_OP_POW && fabs(result) > TT_POW_EDGE ? large_power(x, y, result) : result;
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
