// Seeded randomness that is the same on every host. Stored seeds depend on these very bits.
#ifndef TT_IR_RANDOM_H
#define TT_IR_RANDOM_H

#include <stdint.h>

// The `index`th word of the SplitMix64 stream that starts at `seed`.
static inline uint64_t tt_random_at(uint64_t seed, uint64_t index) {
    uint64_t z = seed + (index + 1) * UINT64_C(0x9E3779B97F4A7C15);
    z = (z ^ (z >> 30)) * UINT64_C(0xBF58476D1CE4E5B9);
    z = (z ^ (z >> 27)) * UINT64_C(0x94D049BB133111EB);
    return z ^ (z >> 31);
}

#endif
