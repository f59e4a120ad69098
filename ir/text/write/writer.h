// What the parts of the printer offer one another.
#ifndef TT_IR_TEXT_WRITER_H
#define TT_IR_TEXT_WRITER_H

#include "ir/base/map.h"
#include "ir/text/syntax.h"
#include "ir/text/text.h"

// attributes.c
void tt_spell_string(TtText *out, const char *bytes, size_t length);
void tt_spell_symbol(TtText *out, const char *name);
void tt_spell_constant(TtText *out, TtConstant value, const TtType *type);
void tt_spell_hints(TtText *out, const TtHints *hints);
void tt_spell_clauses(TtText *out, const TtOp *op, TtClausePlace place);

// ops.c
void tt_spell_arguments(TtText *out, const TtRegion *region, const TtValueNames *names);
// tt_text_write_op, with the choice of 13.4's names for ops that it renamed.
void tt_spell_op(TtText *out, const TtOp *op, const TtValueNames *names, bool newest_names);

// locations.c: debug information is written as aliases, which go after the module.
// A zeroed set is empty and ready.
typedef struct {
    TtText definitions;
    const char **by_id; // the alias of each node that has one so far
    size_t capacity;
    TtMap by_text; // so that equal nodes share an alias
    TtArena arena;
} TtAliases;

void tt_spell_location(TtText *out, TtAliases *aliases, const TtDebug *location);
void tt_spell_aliases(TtText *out, TtAliases *aliases); // and frees them

#endif
