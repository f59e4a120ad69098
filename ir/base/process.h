// Other programs: finding them, running them, and giving them a folder to work in.
//
// All of it may be called from many threads at once. No shell is involved.
#ifndef TT_IR_PROCESS_H
#define TT_IR_PROCESS_H

#include <stdatomic.h>
#include <sys/types.h>

#include "ir/base/error.h"

#define TT_MAX_PROCESS_OUTPUT ((size_t)1 << 26)

// Zeroed fields are the defaults.
typedef struct {
    const char *const *arguments; // ends in NULL; the first is the program, looked for on PATH
    // Changes to our own environment, ending in NULL: "NAME=VALUE" sets, and "NAME" unsets.
    const char *const *environment;
    const char *input; // the file that is its standard input, or NULL for none
    double timeout;    // in seconds; 0 is none
    const atomic_bool *interrupted;
    bool merge_output; // what it writes to stderr goes into `out` as well, in order
    // It shares our standard streams and our process group, as a debugger at a terminal must.
    // Nothing is captured. Otherwise it leads a process group of its own.
    bool interactive;
    // It stays in our process group, so that whoever ends that group ends it too.
    bool same_group;
} TtCommand;

typedef struct {
    enum { TT_PROCESS_EXITED, TT_PROCESS_SIGNALLED, TT_PROCESS_TIMED_OUT, TT_PROCESS_ANSWERED } end;
    int code;        // the exit status, or the signal
    TtText out, err; // the first TT_MAX_PROCESS_OUTPUT bytes of each
    bool truncated;  // there was more
} TtProcessResult;

// Runs the program to its end, and then ends what is left of its process group. Fails if it cannot
// start (TT_FAILED), for an interrupt, or for a lack of memory. Free the result either way.
bool tt_process_run(const TtCommand *command, TtProcessResult *result, TtError *error);
void tt_process_result_free(TtProcessResult *result);

// A program that serves requests. Its standard input is a socket, from which it reads each request
// as a string with its NUL. It answers with one byte, once it has flushed its output.
typedef struct {
    pid_t id; // 0 once it has ended
    int out, err, socket;
} TtProcess;

// Fails as tt_process_run does. The command is not interactive, and has no `input`.
bool tt_process_start(const TtCommand *command, TtProcess *process, TtError *error);
// As tt_process_run, under the command's timeout and interrupt, but returns early if the program
// answers. The result then has what it wrote since the last answer.
bool tt_process_ask(TtProcess *process, const TtCommand *command, const char *request,
                    TtProcessResult *result, TtError *error);
// Sends a last request, and kills the program unless it ends within that many seconds.
void tt_process_stop(TtProcess *process, const char *request, double seconds);

static inline bool tt_process_succeeded(const TtProcessResult *result) {
    return result->end == TT_PROCESS_EXITED && result->code == 0;
}

// Writes how it ended: "exited with status 5", "was ended by signal 11 (SIGSEGV)" or "timed out".
void tt_process_describe_end(TtText *out, const TtProcessResult *result);

// An environment variable's value, or NULL if it is unset or empty.
const char *tt_setting(const char *variable);

// Sets `path` to the executable file that `name` means: itself if it has a slash, otherwise the
// first on PATH. Returns false if there is none.
bool tt_program_find(const char *name, TtText *path);

// Sets `path` to the running executable. Returns false if the system does not say.
bool tt_program_self(TtText *path);

// Creates a private, empty folder under TMPDIR, and sets `path` to its absolute name.
bool tt_scratch_create(TtText *path, TtError *error);
// Removes that folder and everything in it, and frees `path`. Does nothing if `path` is empty.
void tt_scratch_remove(TtText *path);

#endif
