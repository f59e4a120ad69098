// The types of a kernel's parameters, as far as binding them needs.
#ifndef TT_GPU_SOURCE_TYPES_H
#define TT_GPU_SOURCE_TYPES_H

#include "gpu/generate/generate.h"
#include "gpu/source/outline.h"

typedef struct {
    enum { TT_CXX_UNKNOWN, TT_CXX_SIGNED, TT_CXX_UNSIGNED, TT_CXX_FLOAT, TT_CXX_STRUCT } kind;
    TtElement element;                  // of a number
    unsigned lanes;                     // 1 unless it is a vector
    unsigned bytes, alignment;          // of a number or a vector
    const TtCxxDeclaration *definition; // of a struct
    bool is_atomic, is_constant;        // the second is Metal's address space

    // Of what is declared with that type:
    unsigned pointers;
    bool is_reference;
    unsigned long count; // of an array; 1 for anything else, and 0 if it is not a plain number
    size_t name;         // a token's index, or 0
} TtCxxType;

// Reads the tokens of one parameter or field. Aliases and the kernel's template arguments are
// followed. `type` starts zeroed, or for the `b` of `int a, b`, as the type of `a`.
void tt_cxx_read_type(const TtSourceOutline *outline, TtDialect dialect, size_t first, size_t end,
                      TtCxxType *type);

#endif
