// --self-test: each op alone, value by value, on a back end against the interpreter.
#ifndef TT_HARNESS_SELFTEST_H
#define TT_HARNESS_SELFTEST_H

#include "gpu/backend.h"

typedef struct {
    TtBackendOptions backend;
    const char *const *filters; // globs for the groups to run; with none, all run
    size_t filter_count;
    bool verbose;                                   // a line for every check
    void (*write)(const char *text, size_t length); // takes the report as it is made
} TtSelfTestOptions;

// In checks. One that is unsupported or skipped is in neither count.
typedef struct {
    size_t passed, failed;
} TtSelfTestTally;

// Fails only for a filter that matches nothing, and for what makes tt_backend_run fail.
bool tt_self_test(const TtBackendInfo *backend, const TtSelfTestOptions *options,
                  TtSelfTestTally *tally, TtError *error);

#endif
