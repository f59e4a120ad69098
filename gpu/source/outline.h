// The declarations of a source that are outside any function or class, and the kernel among them.
//
// This is no C++ parser. It finds where declarations begin and end, and what they name.
#ifndef TT_GPU_OUTLINE_H
#define TT_GPU_OUTLINE_H

#include "gpu/source/source.h"
#include "gpu/source/tokens.h"

// Each number is a token's index, or 0 if there is no such part.
typedef struct {
    size_t first, end;
    size_t name;       // of the one thing that it declares; for a member, of its class
    size_t generic;    // the `<` of `template <...>`
    size_t parameters; // a function's `(`
    size_t body;       // the `{` of a function or a class
    const char *scope; // "" or "a::b::"
    bool is_kernel, is_class, is_alias, is_instance;
    bool is_used; // the kernel needs it, as far as names tell
} TtCxxDeclaration;

// Reads the one that starts at the token `at`. It gets no scope.
TtCxxDeclaration tt_cxx_read_declaration(const TtCxxTokens *tokens, size_t at, size_t end);

typedef struct {
    TtCxxTokens tokens;
    TtCxxDeclaration *declarations;
    size_t count, capacity;

    const TtCxxDeclaration *kernel;
    size_t arguments;  // the `<` of its template arguments, or 0
    TtText expression; // that names it in C++
    TtText name;       // by which Metal's host code knows it
} TtSourceOutline;

// Outlines preprocessed text, which must outlive the outline, and finds the source's kernel.
bool tt_outline_source(const char *text, const TtKernelSource *source, const char *entry,
                       TtSourceOutline *outline, TtError *error);
void tt_source_outline_free(TtSourceOutline *outline);

#endif
