// The lines that give a name a value: `arg`, `buffer`, `expect`, and --arg.
#ifndef TT_HARNESS_CASE_LINE_H
#define TT_HARNESS_CASE_LINE_H

#include "harness/case/expect.h"
#include "harness/case/syntax/value.h"

typedef enum { TT_LINE_ARG, TT_LINE_BUFFER, TT_LINE_EXPECT } TtCaseLineKind;

typedef struct TtCaseLine {
    TtCaseLineKind kind;
    const char *name;
    TtPosition position; // of the name, in the source of `value.start`
    TtElement element;   // of a `buffer`
    TtCaseValue value;
    const char *path; // of a file, resolved
    uint32_t skew;
    TtTolerance tolerance;
    struct TtCaseLine *next;
} TtCaseLine;

// Each returns NULL on failure. The first reads from the NAME to the end of the line.
TtCaseLine *tt_case_line_parse(TtScanner *scanner, TtCaseLineKind kind, TtArena *arena,
                               TtError *error);
TtCaseLine *tt_case_argument_parse(const char *text, TtArena *arena, TtError *error);

// Whether a line could have this name.
bool tt_case_name_is_valid(const char *name);

// Resolves a path against the folder of the file `beside`. A `\` separates folders, unless a file
// really has one in its name. Returns NULL if memory runs out.
const char *tt_case_path(TtArena *arena, const char *beside, TtCaseToken path);

// Reports a fault at a place on the line, and returns false.
#define TT_LINE_FAIL(line, at, error, ...)                                                         \
    tt_scan_fail(&(line)->value.start, at, error, __VA_ARGS__)

#endif
