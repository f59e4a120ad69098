// JUnit XML, as GitHub, GitLab and Jenkins read it.
#ifndef TT_HARNESS_JUNIT_H
#define TT_HARNESS_JUNIT_H

#include "harness/command/paths.h"
#include "harness/tiletest.h"

typedef struct TtJunit TtJunit;

// Returns NULL if memory runs out. `colour` says that reports hold escapes, which are left out.
TtJunit *tt_junit_new(bool colour);
// Adds a test case. One thread at a time may call it.
void tt_junit_add(TtJunit *junit, const TtCasePath *test, const TiletestReport *report,
                  double seconds);
// Replaces the file atomically, and creates its folder if need be.
bool tt_junit_write(TtJunit *junit, const char *path, TtError *error);
void tt_junit_free(TtJunit *junit); // takes NULL

#endif
