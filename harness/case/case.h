// Case files, from text to launches that are ready to run. docs/case-files.md has the format.
//
// A case goes through three steps, so that its `options` lines can take effect before the last two:
//
//     TtCase *test = tt_case_read_file(path, error);            the syntax, and test->options
//     TtModule *module = tt_case_load_module(test, NULL, error);
//     tt_case_bind(test, i, module, &options, &bound, error);   for each i < test->launch_count
#ifndef TT_HARNESS_CASE_H
#define TT_HARNESS_CASE_H

#include "harness/case/expect.h"
#include "interp/interp.h"

// One word of an `options` line, without its quotes.
typedef struct {
    const char *text;
    TtPosition position;
} TtCaseWord;

typedef struct {
    TtPosition position; // of the `launch` line; none in a bare module
    const char *entry;   // or NULL
    TtPosition entry_position;
    uint32_t grid[3];
    struct TtCaseLine *lines; // `arg`, `buffer` and `expect NAME`, in order
    bool expects_error;       // `expect error KIND`
    TtFindingKind expected_error;
    TtPosition expected_error_position;
} TtCaseLaunch;

// Everything in it belongs to the case, and nothing changes after it is read.
typedef struct {
    TtSource source; // its text is NULL if the file is bytecode
    TtCaseWord *options;
    size_t option_count;
    const char *module_path; // from the `module` line, resolved against the case's folder; or NULL
    TtPosition module_position;
    const char *markers_path; // likewise: the build with markers
    // A file without `launch` lines, bytecode included, is a bare module. It has one launch all the
    // same, with a grid of 1 and no lines, which the overrides fill in.
    bool is_bare;
    TtCaseLaunch *launches;
    size_t launch_count; // at least 1
    TtText contents;
    TtArena arena;
} TtCase;

// Both return NULL on failure. They read no other file, and do not look at the IR.
TtCase *tt_case_read(const char *path, const void *data, size_t length, TtError *error);
TtCase *tt_case_read_file(const char *path, TtError *error);
void tt_case_free(TtCase *test); // takes NULL

// Loads and verifies the IR of `path` (--module), or if that is NULL, of the `module` line or of
// the case's own text. Returns NULL on failure. The caller frees the module.
TtModule *tt_case_load_module(const TtCase *test, const char *path, TtError *error);

// What the command line says about a launch. Zeroed options change nothing.
typedef struct {
    const char *entry; // --entry, with or without its `@`; or NULL
    uint32_t grid[3];  // --grid, or zeros
    // Each --arg, as `NAME=VALUE`. It replaces the launch's line of that name, or else adds an
    // `arg` line; the last of a name wins. Its paths are relative to the working folder.
    const char *const *arguments;
    size_t argument_count;
    uint64_t seed;
    size_t max_memory; // for buffers and expectations together; 0 is the machine's memory
    double timeout;    // in seconds, for making the values; 0 is none
    const atomic_bool *interrupted;
    bool without_expectations;
    // Gives memory only to the integers that steer addresses, and leaves expectations without
    // values.
    bool addresses_only;
    // Leaves large expected values for tt_expectation_check to make, so that they take no memory.
    bool defer_expectations;
} TtBindOptions;

// Reads `X[,Y[,Z]]`, for --grid. The error has no position.
bool tt_grid_parse(const char *text, uint32_t grid[3], TtError *error);

// A launch that owns its buffers. It must not outlive the module, but may outlive the case.
// Buffers are in the order of the parameters that hold them, and then of the `buffer` lines.
typedef struct {
    TtLaunch launch;                    // has passed tt_launch_check
    const char *const *parameter_names; // as the case calls them
    TtExpectation *expectations;
    size_t expectation_count;
    size_t bytes; // of buffers, and of expectations that are held
    TtArena arena;
} TtBoundLaunch;

// Makes launch `index` with fresh buffers; every call gives the same bits. For a bare module whose
// arguments are missing, the error lists the signature and suggests --init. Several threads may
// bind one case at once. A failure leaves `bound` zeroed.
bool tt_case_bind(const TtCase *test, size_t index, const TtModule *module,
                  const TtBindOptions *options, TtBoundLaunch *bound, TtError *error);
void tt_bound_launch_free(TtBoundLaunch *bound); // takes a zeroed one

#endif
