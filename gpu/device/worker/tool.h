// Compilers: where they are installed, and how a worker runs them.
#ifndef TT_GPU_TOOL_H
#define TT_GPU_TOOL_H

#include "gpu/device/worker/worker.h"

// Ends in NULL.
typedef struct {
    const char *items[64];
    int count;
} TtArguments;

void tt_arguments_add(TtArguments *arguments, const char *argument);
// Adds the job's flags, which it takes apart for good.
void tt_arguments_add_flags(TtArguments *arguments, TtJob *job);

// Runs a program in the worker's process group, and replaces `said` with its output. It is
// TT_FAILED unless it exits with 0.
bool tt_tool_run(const char *const *arguments, TtText *said, TtError *error);

// Runs `COMPILER FLAGS... SOURCE -o OUTPUT` on the worker's program, saved under `source_name`.
// Leaves the result in the worker's memory, and what the compiler said in `said` and on stderr.
bool tt_tool_compile(TtWorker *worker, const char *source_name, TtText *said);

// Fails with "WHAT: " and the first line of a compiler's log that speaks of an error.
bool tt_fail_with_log(TtError *error, const char *what, const char *log);

// Records the path of what compiles, and a stamp for the cache's key.
bool tt_tool_record(TtWorker *worker, const char *path);

// Calls `accept` on each file that matches, until it returns true: in CUDA toolkits, and then in
// the `nvidia` folder of Python's packages. Both patterns are for glob().
bool tt_nvidia_search(const char *in_toolkit, const char *in_package,
                      bool (*accept)(void *context, const char *path), void *context);

#endif
