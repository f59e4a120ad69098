// The rewrites that make a kernel's tokens C++. Only this folder uses it.
#ifndef TT_GPU_EMULATE_REWRITE_H
#define TT_GPU_EMULATE_REWRITE_H

#include "gpu/source/outline.h"
#include "ir/base/map.h"

#define TT_INTEGER_WORDS                                                                           \
    "int uint long ulong short ushort char uchar unsigned signed size_t int8_t uint8_t int16_t "   \
    "uint16_t int32_t uint32_t int64_t uint64_t"

// What is written for a token. Each may be NULL.
typedef struct {
    const char *instead, *after;
} TtTokenEdit;

typedef struct {
    const TtSourceOutline *outline;
    const TtCxxTokens *tokens;
    const TtCxxToken *items;
    bool is_metal;
    TtTokenEdit *edits;
    TtMap words, members; // that the kernel uses, and that its structs declare
    TtMap types;          // the names that may stand for an integer type
    TtMap collectives;    // the functions in which a SIMD group's lanes may meet
    TtArena arena;
    bool out_of_memory;
    TtError *error;
} TtTranslator;

// If memory runs out, these set `out_of_memory` and carry on.
const char *tt_rewrite_format(TtTranslator *t, const char *pattern, ...) TT_PRINTF(2, 3);
void tt_rewrite_note(TtTranslator *t, TtMap *map, const TtCxxToken *token);
void tt_rewrite_drop(TtTranslator *t, size_t first, size_t end);
void tt_rewrite_after(TtTranslator *t, size_t at, const char *text);

// Each looks at one token, and does nothing unless its construct starts there.
bool tt_rewrite_shared(TtTranslator *t, size_t keyword); // returns whether it did
void tt_rewrite_cast(TtTranslator *t, size_t at);
void tt_rewrite_metal(TtTranslator *t, size_t at);

// For Metal: before a declaration's tokens are rewritten, and after.
void tt_note_collectives(TtTranslator *t, const TtCxxDeclaration *d);
void tt_merge_overloads(TtTranslator *t, const TtCxxDeclaration *d);

#endif
