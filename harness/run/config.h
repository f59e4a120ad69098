// What options mean. Which of two prevails is worked out here, once, and nowhere else.
#ifndef TT_HARNESS_CONFIG_H
#define TT_HARNESS_CONFIG_H

#include "harness/judge/compare.h"
#include "harness/options/options.h"
#include "harness/report/terminal.h"

// What whoever runs launches decides, beyond their options.
typedef struct {
    bool is_command; // and not the library
    int threads;     // for one launch
    bool colour;
    bool brief; // reports leave out what went well, unless --verbose is on
    // Either may be NULL. `progress` is called as a result grows. `stream` takes a trace, and a
    // debugger's news, as they happen.
    void (*progress)(void *context, const TtResult *result, const TtStyle *style);
    void (*stream)(const char *text, size_t length);
    // Called often while the judge runs blocks again, from any thread. It may be NULL.
    void (*judging)(void *context, uint64_t blocks);
    void *context; // for `progress` and `judging`
} TtCaller;

typedef struct {
    TiletestSession *session;
    const TtOptions *options; // borrowed; for those that stand alone
    TtCaller caller;
    TtJudgeOptions judge;     // with the interpreter's
    TtKernelSource source;    // of --source; its path is NULL without that
    TtBackendOptions backend; // its folders are as given, with no subfolder
    const TtProfile *profile; // that --profile names, or NULL
    struct {
        bool locate;
        bool finds_races; // although `strict` is off
        // Unless 0, a rewritten module hangs if it takes this much more than 1000 times as long.
        double spare_seconds;
    } passes;
    TtStyle style;
    bool uses_backends, compares; // whether back ends run, and whether anything at all is compared
    bool draws_all;               // a page is wanted; the library otherwise draws only what fails
} TtConfig;

// Refuses options that contradict each other, or that this machine cannot obey.
bool tt_options_check(const TtOptions *options, TtError *error);
// `options` are the session's, or a case's.
TtConfig tt_config(TiletestSession *session, const TtOptions *options, const TtCaller *caller);

#endif
