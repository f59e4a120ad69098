// f64 results at the top of the range, where SLEEF's versions disagree or overflow early.
#ifndef TT_INTERP_OVERFLOW_EDGE_H
#define TT_INTERP_OVERFLOW_EDGE_H

// e^x * 2^scale, for x of at least 700.
double tt_large_exp(double x, int scale);
// x^y, for a finite y and a positive, finite x whose natural logarithm is `log_x` within an ULP.
// The result must be large.
double tt_large_power(double x, double y, double log_x);

#endif
