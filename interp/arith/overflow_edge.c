// Works in pairs of doubles, to about 100 bits. Few lanes come here, so it need not be fast.
#include "interp/arith/overflow_edge.h"

#include <math.h>

enum { TAYLOR_TERMS = 24, BEYOND_THE_RANGE = 720 };

typedef struct {
    double high, low;
} Pair;

static Pair normalised(double high, double low) {
    double sum = high + low;
    return (Pair){sum, low - (sum - high)};
}

static Pair add(Pair a, Pair b) {
    double sum = a.high + b.high, from_b = sum - a.high;
    return normalised(sum, (a.high - (sum - from_b)) + (b.high - from_b) + a.low + b.low);
}

static Pair multiply(Pair a, Pair b) {
    double product = a.high * b.high;
    return normalised(product, fma(a.high, b.high, -product) + (a.high * b.low + a.low * b.high));
}

static Pair divide(Pair a, double by) {
    double quotient = a.high / by;
    return normalised(quotient, (fma(-quotient, by, a.high) + a.low) / by);
}

// e^x is the result times 2^*exponent.
static Pair exponential(Pair x, int *exponent) {
    const Pair ln2 = {0x1.62e42fefa39efp-1, 0x1.abc9e3b39803fp-56}, one = {1, 0};
    double whole = round(x.high / ln2.high);
    Pair rest = add(x, multiply(ln2, (Pair){-whole, 0})), sum = one;
    for (int term = TAYLOR_TERMS; term > 0; term--)
        sum = add(one, divide(multiply(sum, rest), term));
    *exponent = (int)whole;
    return sum;
}

static double scaled_exponential(Pair x, int scale) {
    if (x.high > BEYOND_THE_RANGE)
        return INFINITY;
    int exponent;
    double fraction = exponential(x, &exponent).high;
    return ldexp(fraction, exponent + scale);
}

double tt_large_exp(double x, int scale) {
    return scaled_exponential((Pair){x, 0}, scale);
}

double tt_large_power(double x, double y, double log_x) {
    if (log_x * y > BEYOND_THE_RANGE)
        return INFINITY;
    // One Newton step: ln x is log_x + (x / e^log_x - 1).
    int exponent;
    Pair inverse = exponential((Pair){-log_x, 0}, &exponent);
    Pair step = add(multiply(inverse, (Pair){ldexp(x, exponent), 0}), (Pair){-1, 0});
    return scaled_exponential(multiply(add((Pair){log_x, 0}, step), (Pair){y, 0}), 0);
}
