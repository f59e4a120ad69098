// The statement that a position in the user's source is in, with the comments that go with it.
#ifndef TT_RESULT_STATEMENT_H
#define TT_RESULT_STATEMENT_H

#include "ir/base/error.h"
#include "ir/base/memory.h"

typedef struct {
    const char *file;
    TtPosition position;
    // The rest is empty, or 0, if the source has no statement there.
    const char *code;     // on one line, without comments or trailing commas
    const char *comments; // in it, and alone on the lines just above it; a line for each
    const char *header;   // of the function that it is in, up to its parameters
    uint32_t offset;      // of the position in `code`, not counting spaces and commas
    uint32_t repeat;      // how many earlier statements of the function have that code
} TtSourceLine;

// `line` has its file and its position, and `text` may be NULL. False if memory runs out.
bool tt_find_statement(TtSourceLine *line, const char *text, size_t length, TtArena *arena);

#endif
