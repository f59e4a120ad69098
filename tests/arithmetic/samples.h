// Seeded operands that crowd where arithmetic goes wrong. Each function advances the seed.
#ifndef TT_TESTS_SAMPLES_H
#define TT_TESTS_SAMPLES_H

#include "tests/arithmetic/oracle.h"

uint64_t sample_below(uint64_t *seed, uint64_t limit);

// Any integer or float: often an extreme, with runs of zeros and ones that make ties and carries.
uint64_t sample(uint64_t *seed, TtElement element);
// A float of either sign, at least 2^low and below 2^(high + 1) as far as the format reaches.
uint64_t sample_scaled(uint64_t *seed, TtElement element, int low, int high);
// At most two patterns away, and for a float, of either sign.
uint64_t sample_near(uint64_t *seed, TtElement element, uint64_t bits);

#endif
