// Random kernels, with inputs, that are valid and free of undefined behaviour by construction.
#ifndef TT_HUNT_GENERATE_H
#define TT_HUNT_GENERATE_H

#include "harness/hunt/sample.h"

// A version, a seed and a number give the same kernel on every host and in every release. Whatever
// would change a kernel belongs in a new version, behind a test of the old one's number.
#define TT_FUZZ_VERSION 1

// Makes a numbered sample that is not yet verified. Fails only if memory runs out.
bool tt_fuzz_generate(TtSample *sample, uint64_t seed, uint64_t number, TtError *error);

#endif
