// What SLEEF lacks is built from what it has, and from IEEE arithmetic. Nothing comes from libm
// that is not exact.
#include "interp/arith/special.h"

#include <math.h>

#define SLEEF(name, error) Sleef_finz_##name##d1_u##error##purecfma
#define DECLARE(id, name, error) double SLEEF(name, error)(double);
TT_SLEEF_FUNCTIONS(DECLARE)
DECLARE(, asinh, 10)
DECLARE(, acosh, 10)
DECLARE(, log1p, 10)
DECLARE(, sinpi, 05)
DECLARE(, cospi, 05)
DECLARE(, exp, 10)
DECLARE(, log, 10)
DECLARE(, log2, 10)
DECLARE(, sin, 10)
DECLARE(, cos, 10)
double SLEEF(hypot, 05)(double, double);

#define ROOT_PI 0x1.c5bf891b4ef6bp0
#define EULER_GAMMA 0x1.2788cfc6fb619p-1
// Past this, x + 1 and x * x + 1 are x and x * x. SLEEF overflows on the way further out.
#define HUGE_OPERAND 0x1p130

// ---- The error function's relatives ----

// A value with twice the precision.
typedef struct {
    double high, low;
} DoubleDouble;

static DoubleDouble times(DoubleDouble a, DoubleDouble b) {
    double high = a.high * b.high;
    return (DoubleDouble){high, fma(a.high, b.high, -high) + (a.high * b.low + a.low * b.high)};
}

// SLEEF's own gives other bits in other releases.
static double error_function(double x) {
    enum { TERMS = 24 };
    const DoubleDouble two_over_root_pi = {0x1.20dd750429b6dp0, 0x1.1ae3a914fed80p-56};
    if (fabs(x) >= 1.25)
        return copysign(1 - SLEEF(erfc, 15)(fabs(x)), x);
    DoubleDouble wide = {x, 0}, square = times(wide, wide), series = {1, 0};
    for (int n = TERMS; n > 0; n--) { // Taylor's, by Horner's rule
        double above = 2 * n - 1, below = n * (2 * n + 1), ratio = above / below;
        DoubleDouble term =
            times(times(square, series), (DoubleDouble){ratio, fma(-ratio, below, above) / below});
        series.high = 1 - term.high;
        series.low = 1 - series.high - term.high - term.low;
    }
    series = times(series, two_over_root_pi);
    return copysign(fma(x, series.high, x * series.low), x);
}

// e^(x * x), without the error of rounding the square.
static double exp_square(double x) {
    double square = x * x, power = SLEEF(exp, 10)(square);
    return isinf(power) ? power : fma(power, fma(x, x, -square), power);
}

static double scaled_erfc(double x) {
    enum { FRACTION_FROM = 6, FRACTION_TERMS = 40 };
    if (!(x >= FRACTION_FROM))
        return exp_square(x) * SLEEF(erfc, 15)(x);
    double denominator = x; // of Laplace's continued fraction
    for (int term = FRACTION_TERMS; term > 0; term--)
        denominator = x + 0.5 * term / denominator;
    return 1 / ROOT_PI / denominator;
}

enum { NEWTON_STEPS = 7 };

// For |p| up to a half.
static double inverse_erf_near_zero(double p) {
    double x = p * (ROOT_PI / 2);
    for (int step = 0; fabs(p) > 0x1p-30 && step < NEWTON_STEPS; step++)
        x -= (error_function(x) - p) * exp_square(x) * (ROOT_PI / 2);
    return x;
}

// For q from 0 to a half. Newton's method on the logarithm, which is concave and cannot underflow.
static double inverse_erfc_of_tail(double q) {
    double log_q = SLEEF(log, 10)(q), x = sqrt(-log_q);
    for (int step = 0; q > 0 && step < NEWTON_STEPS; step++) {
        double scaled = scaled_erfc(x);
        x += (SLEEF(log, 10)(scaled) - fma(x, x, log_q)) * scaled * (ROOT_PI / 2);
    }
    return x;
}

static double inverse_erf(double p) {
    return fabs(p) <= 0.5 ? inverse_erf_near_zero(p)
                          : copysign(inverse_erfc_of_tail(1 - fabs(p)), p);
}

static double inverse_erfc(double q) {
    return q < 0.5 ? inverse_erfc_of_tail(q) : inverse_erf(1 - q);
}

// In the tail, the rounding of x / sqrt(2) would be magnified, so its error is taken out.
static double normal_cdf(double x) {
    const double root_half_rest = -0x1.bdd3413b26456p-55;
    double z = -x * M_SQRT1_2, tail = SLEEF(erfc, 15)(z) / 2;
    if (!(z > 0 && tail > 0))
        return tail;
    double rest = fma(-x, M_SQRT1_2, -z) - x * root_half_rest;
    return tail - tail * rest * (2 / ROOT_PI) / scaled_erfc(z);
}

// ---- Bessel functions of order 0 and 1, for x >= 0 ----

enum { ASYMPTOTIC_FROM = 25, ASYMPTOTIC_TERMS = 30 };

// The terms of Hankel's expansion, summed by their index modulo 4.
static void hankel_sums(int order, double x, double sums[4]) {
    double term = 1;
    sums[0] = sums[1] = sums[2] = sums[3] = 0;
    for (int k = 0; k < ASYMPTOTIC_TERMS; k++) {
        sums[k % 4] += term;
        term *= (4 * order - (2 * k + 1) * (2 * k + 1)) / (8.0 * (k + 1)) / x;
    }
}

static double modified_bessel(int order, double x) {
    if (x >= ASYMPTOTIC_FROM) {
        double sums[4], root = SLEEF(exp, 10)(x / 2);
        hankel_sums(order, x, sums);
        double series = sums[0] + (sums[2] - sums[1] - sums[3]);
        return isinf(root) ? root : root * (root * series / (ROOT_PI * sqrt(2 * x)));
    }
    double sum = 1;
    for (int k = 2 * ASYMPTOTIC_FROM; k > 0; k--)
        sum = fma(sum * (x / 2), x / 2 / (k * (k + order)), 1);
    return order ? sum * x / 2 : sum;
}

static double large_bessel(int order, bool second_kind, double x) {
    if (isinf(x))
        return 0;
    double sums[4], sine = SLEEF(sin, 10)(x), cosine = SLEEF(cos, 10)(x);
    hankel_sums(order, x, sums);
    double p = sums[0] - sums[2], q = sums[1] - sums[3];
    // The phase is x - pi/4 - order * pi/2. Both have a factor of sqrt(2).
    double phase_cosine = order ? sine - cosine : sine + cosine;
    double phase_sine = order ? -sine - cosine : sine - cosine;
    return (second_kind ? p * phase_sine + q * phase_cosine : p * phase_cosine - q * phase_sine) /
           (ROOT_PI * sqrt(x));
}

// Miller's backward recurrence gives J of every order, and Neumann's series gives Y from those.
static double bessel(int order, bool second_kind, double x) {
    enum { MOST_ORDERS = 2 * ASYMPTOTIC_FROM + 24 };
    if (!(x < ASYMPTOTIC_FROM))
        return large_bessel(order, second_kind, x);
    double j[MOST_ORDERS + 2] = {1, x / 2}, total = 1, series = 0;
    if (x > 0x1p-30) {
        int top = 2 * (int)x + 24;
        j[top] = 1;
        for (int n = top; n > 0; n--)
            j[n - 1] = 2 * n / x * j[n] - j[n + 1];
        total = j[0];
        for (int n = top, sign = top % 4 ? -1 : 1; n > 0; n -= 2, sign = -sign) {
            total += 2 * j[n];
            series += sign * (order ? j[n - 1] - j[n + 1] : -2 * j[n]) * 2 / n;
        }
    }
    if (!second_kind)
        return j[order] / total;
    if (x == 0)
        return -INFINITY;
    double logarithm = SLEEF(log, 10)(x) + (EULER_GAMMA - M_LN2);
    return M_2_PI * ((logarithm * j[order] + series) / total - (order ? j[0] / total / x : 0));
}

// ---- Where SLEEF gives up ----

static double sine_of_half_turns(double x) {
    return x == floor(x) ? x * 0 : SLEEF(sinpi, 05)(fmod(x, 2));
}

static double like_logarithm(double (*function)(double), double x, double offset) {
    return x > HUGE_OPERAND ? SLEEF(log, 10)(x) + offset : function(x);
}

double tt_special(TtFunction function, double x, double y) {
    if (isnan(x) && function != TT_FUNCTION_HYPOT)
        return x;
    double sign = copysign(1, x);
    switch (function) {
#define CALL(id, name, error)                                                                      \
    case TT_FUNCTION_##id: return SLEEF(name, error)(x);
        TT_SLEEF_FUNCTIONS(CALL)
    case TT_FUNCTION_ASINH: return sign * like_logarithm(SLEEF(asinh, 10), fabs(x), M_LN2);
    case TT_FUNCTION_ACOSH: return like_logarithm(SLEEF(acosh, 10), x, M_LN2);
    case TT_FUNCTION_LOG1P: return like_logarithm(SLEEF(log1p, 10), x, 0);
    case TT_FUNCTION_SINPI: return sine_of_half_turns(x);
    case TT_FUNCTION_COSPI: return SLEEF(cospi, 05)(fmod(x, 2)) + 0;
    case TT_FUNCTION_HYPOT: return SLEEF(hypot, 05)(x, y);
    case TT_FUNCTION_ERF: return error_function(x);
    case TT_FUNCTION_ERFCX: return scaled_erfc(x);
    case TT_FUNCTION_ERFINV: return inverse_erf(x);
    case TT_FUNCTION_ERFCINV: return inverse_erfc(x);
    case TT_FUNCTION_NORMCDF: return normal_cdf(x);
    case TT_FUNCTION_NORMCDFINV: return 0 - M_SQRT2 * inverse_erfc(2 * x);
    case TT_FUNCTION_FAST_LOG2: return SLEEF(log2, 10)(x);
    case TT_FUNCTION_FAST_SIN: return SLEEF(sin, 10)(x);
    case TT_FUNCTION_FAST_COS: return SLEEF(cos, 10)(x);
    case TT_FUNCTION_J0: return bessel(0, false, fabs(x));
    case TT_FUNCTION_J1: return sign * bessel(1, false, fabs(x));
    case TT_FUNCTION_Y0: return x < 0 ? NAN : bessel(0, true, x);
    case TT_FUNCTION_Y1: return x < 0 ? NAN : bessel(1, true, x);
    case TT_FUNCTION_I0: return modified_bessel(0, fabs(x));
    default: return sign * modified_bessel(1, fabs(x));
    }
}
