// The values that a case names instead of listing. What a seed gives is a stored format:
// docs/case-files.md defines it, and it must never change.
#ifndef TT_HARNESS_CASE_PATTERN_H
#define TT_HARNESS_CASE_PATTERN_H

#include "ir/core/launch.h"

// Every byte of `empty`. As a float it is large and finite, so no tolerance hides it.
#define TT_EMPTY_BYTE 0xEB

// From `low` up to but without `high`. The element type says which half is in use.
typedef struct {
    __int128 low_integer, high_integer; // at most 2^bits apart
    double low, high;
} TtRange;

TtRange tt_default_range(TtElement element);

// The stream of the buffer with this name.
uint64_t tt_pattern_stream(uint64_t seed, const char *name);

// Each of these sets every element.
void tt_pattern_fill(TtBuffer *buffer, uint64_t bits);
void tt_pattern_iota(TtBuffer *buffer);
void tt_pattern_random(TtBuffer *buffer, uint64_t stream, const TtRange *range);
void tt_pattern_edges(TtBuffer *buffer, uint64_t stream);

#endif
