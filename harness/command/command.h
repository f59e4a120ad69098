// What the parts of the command share.
#ifndef TT_HARNESS_COMMAND_H
#define TT_HARNESS_COMMAND_H

#include "harness/report/json.h"
#include "harness/run/run.h"

// A mode does the command's work, with `session->options`, and returns its exit status. A row of
// options.def declares one.
typedef TiletestStatus TtMode(TiletestSession *session);
#define GROUP(heading)
#define OPTION(...)
#define MODE(field, ...) TtMode tt_mode_##field;
#include "harness/options/options.def"
#undef MODE
#undef OPTION
#undef GROUP
TtMode tt_mode_run; // when no other is asked for

// ---- checks.c ----

// Refuses outputs that would replace an input or one another. Call it before any is written.
bool tt_check_outputs(TiletestSession *session, TtError *error);
// `mode` is TT_OPTION_COUNT for the usual run.
void tt_warn_of_unheeded(const TiletestSession *session, TtOptionId mode);

// ---- front_ends.c ----

// Prints which kernel languages the user's Python has, and whether their versions are supported.
TiletestStatus tt_list_front_ends(TiletestSession *session);

// ---- paths.c: from the paths on the command line to the cases that are run ----

typedef struct {
    const char *path;
    // The path below the folder that holds all of the command's paths, without `.tile`. Neither
    // --filter nor --shard changes it, so it can name the case's subfolder.
    const char *name;
} TtCasePath;

// A zeroed list is empty.
typedef struct {
    TtCasePath *items;
    size_t count, capacity;
    size_t found;            // before --filter and --shard
    bool many;               // the command named a folder, or several paths
    const char *idle_filter; // the first glob that matches no case, or NULL
    TtArena arena;
} TtCasePaths;

// Lists the cases in the order of the paths, and within a folder by name, and then applies
// --filter and --shard. A path that is no folder is listed whether or not it exists.
bool tt_paths_find(const TtOptions *options, TtCasePaths *cases, TtError *error);
void tt_paths_free(TtCasePaths *cases);

// ---- signals.c: how the command ends when it is told to, or when it crashes ----

// From now on, Ctrl-C and its like interrupt the session, so that child processes and temporary
// files are cleaned up on the way out; and a crash is reported as an internal error.
void tt_signals_catch(TiletestSession *session);
// If one of those signals came, ends the process by it, as the caller's shell expects.
void tt_signals_release(void);

// Names what the calling thread is working on, for the report of a crash. NULL is nothing.
void tt_signals_note_work(const char *path);

// ---- output.c ----

// These write to stdout, and to stderr after flushing stdout.
void tt_print(const char *text, size_t length);
void tt_print_problem(const char *text, size_t length);
// Each of these prints, and returns the status that goes with what it printed. A text is freed.
TiletestStatus tt_print_text(TtText *text);
TiletestStatus tt_print_error(const TtError *error);

// Replaces the file atomically with the text, which it frees, and creates its folder if need be.
// Returns TILETEST_PASSED, or prints why not.
TiletestStatus tt_save_text(const char *path, TtText *text);
// Whether the standard output is to hold JSON or a page alone.
bool tt_document_is_output(const TtOptions *options);
// Writes those of --json and --html, if they are on. Both are NULL if no launch ran, and `error` is
// as for tt_json_write. Returns `status`, or a worse one.
TiletestStatus tt_save_documents(const TtOptions *options, TtJson *json, TtJson *page,
                                 TiletestStatus status, const TtError *error);

// Opens the one case that the paths name, for a mode that takes no more. On failure, prints why,
// sets `status` and returns NULL. `option` is the mode's name.
TiletestCase *tt_open_only_case(TiletestSession *session, const char *option,
                                TiletestStatus *status);

#endif
