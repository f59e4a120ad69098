// The functions of `tiletest.function`, with the same bits on every host.
#ifndef TT_INTERP_SPECIAL_H
#define TT_INTERP_SPECIAL_H

#include "ir/core/op.h"

// Those that are one of SLEEF's, with its name and its error in tenths of an ULP.
// clang-format off
#define TT_SLEEF_FUNCTIONS(X)                                                                      \
    X(ASIN, asin, 10) X(ACOS, acos, 10) X(ATAN, atan, 10) X(ATANH, atanh, 10) X(EXP10, exp10, 10)  \
    X(EXPM1, expm1, 10) X(LOG10, log10, 10) X(CBRT, cbrt, 10) X(ERFC, erfc, 15)    \
    X(LGAMMA, lgamma, 10) X(TGAMMA, tgamma, 10)
// clang-format on

// A narrower result is this one, rounded. A function of one operand ignores `y`.
double tt_special(TtFunction function, double x, double y);

#endif
