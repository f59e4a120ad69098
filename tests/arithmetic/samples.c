#include "tests/arithmetic/samples.h"

#include "ir/base/memory.h"
#include "ir/base/random.h"

static uint64_t word(uint64_t *seed) {
    return tt_random_at(0, (*seed)++);
}

uint64_t sample_below(uint64_t *seed, uint64_t limit) {
    return word(seed) % limit;
}

static uint64_t awkward_bits(uint64_t *seed, int width) {
    uint64_t random = word(seed);
    uint64_t one = UINT64_C(1) << sample_below(seed, (uint64_t)width + (width < 64));
    uint64_t other = UINT64_C(1) << sample_below(seed, (uint64_t)width + (width < 64));
    uint64_t tie = (random & ~(one - 1)) | one >> 1;
    const uint64_t choices[] = {
        0,   UINT64_MAX, one,     one - 1, -one,       one | other,        ~one,   one - other,
        tie, tie,        tie + 1, tie - 1, random % 7, random & (one - 1), random, random};
    uint64_t bits = choices[sample_below(seed, TT_COUNT(choices))];
    return width < 64 ? bits & ((UINT64_C(1) << width) - 1) : bits;
}

static uint64_t with_exponent(uint64_t *seed, TtElement element, int exponent) {
    const Format *format = format_of(element);
    int field = exponent + exponent_bias(element), top = (1 << format->exponent_bits) - 1;
    field = field < 0 ? 0 : field > top ? top : field;
    int below = format->fraction_bits + format->padding_bits;
    uint64_t sign = word(seed) & sign_bit(element);
    return sign | (uint64_t)field << below | awkward_bits(seed, below);
}

uint64_t sample_scaled(uint64_t *seed, TtElement element, int low, int high) {
    int span = high - low + 1;
    return with_exponent(seed, element, low + (int)sample_below(seed, (uint64_t)span));
}

uint64_t sample(uint64_t *seed, TtElement element) {
    if (tt_is_integer(element))
        return awkward_bits(seed, format_of(element)->width);
    // Where some format's subnormals start or end, or a format or an integer type overflows.
    static const int limits[] = {-149, -136, -133, -126, -24, -16, -14, -9, -6, -1, 2,
                                 7,    8,    10,   15,   16,  23,  31,  52, 63, 127};
    int bias = exponent_bias(element), centre;
    switch (sample_below(seed, 6)) {
    case 0: centre = -bias; break;
    case 1: centre = bias; break;
    case 2: centre = limits[sample_below(seed, TT_COUNT(limits))]; break;
    case 3: return sample_scaled(seed, element, -bias, bias);
    default: return sample_scaled(seed, element, -6, 6);
    }
    return sample_scaled(seed, element, centre - 2, centre + 1);
}

uint64_t sample_near(uint64_t *seed, TtElement element, uint64_t bits) {
    uint64_t moved = (bits + sample_below(seed, 5) - 2) & all_bits(element);
    return moved ^ (word(seed) & sign_bit(element));
}
