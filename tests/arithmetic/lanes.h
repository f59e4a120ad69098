// Checks an op that works lane by lane, on every vector path and the scalar one.
#ifndef TT_TESTS_LANES_H
#define TT_TESTS_LANES_H

#include "tests/arithmetic/kernel.h"

typedef struct {
    uint64_t operands[3];
    uint64_t want;
    bool has_alternative; // where the result is only promised to be one of two
    uint64_t alternative;
    bool is_bad; // storing it must be a finding
} Lane;

typedef struct {
    char body[BODY_SIZE]; // as a Kernel's
    size_t operand_count;
    TtElement operands[3], result;
    Lane *lanes;
    size_t count; // a power of two
} LaneCheck;

// Gives the check its lanes. They hold every combination of the operands if there are at most
// 2^16, and otherwise `samples` seeded ones.
void lanes_make(LaneCheck *check, size_t samples);
bool lanes_are_exhaustive(const LaneCheck *check);
// Fails the test at a wrong bit, a wrong verdict on a lane, or paths that differ. Frees the lanes.
void lanes_check(LaneCheck *check);

#endif
