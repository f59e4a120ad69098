// Debug information, as aliases that are numbered in the order of their first use.
#include <stdlib.h>
#include <string.h>

#include "ir/text/write/writer.h"

static const char *alias_of(TtAliases *aliases, const TtDebug *node);

static void put_name(TtText *out, const char *before, const char *name) {
    tt_text_puts(out, before);
    tt_spell_string(out, name, name ? strlen(name) : 0);
}

static void put_node(TtText *out, TtAliases *aliases, const char *before, const TtDebug *node) {
    tt_text_puts(out, before);
    tt_text_puts(out, node ? alias_of(aliases, node) : "unknown");
}

static void describe_subprogram(TtText *out, TtAliases *aliases, const TtDebug *node) {
    put_node(out, aliases, "#" TT_DIALECT "di_subprogram<file = ", node->file);
    tt_text_printf(out, ", line = %u", node->line);
    put_name(out, ", name = ", node->name);
    put_name(out, ", linkageName = ", node->linkage_name);
    put_node(out, aliases, ", compileUnit = ", node->scope);
    if (node->scope_line)
        tt_text_printf(out, ", scopeLine = %u", node->scope_line);
}

static void describe(TtText *out, TtAliases *aliases, const TtDebug *node) {
    switch (node->kind) {
    case TT_DI_FILE:
        put_name(out, "#" TT_DIALECT "di_file<", node->name);
        put_name(out, " in ", node->directory);
        break;
    case TT_DI_COMPILE_UNIT:
        put_node(out, aliases, "#" TT_DIALECT "di_compile_unit<file = ", node->file);
        break;
    case TT_DI_SUBPROGRAM: describe_subprogram(out, aliases, node); break;
    case TT_DI_LEXICAL_BLOCK:
        put_node(out, aliases, "#" TT_DIALECT "di_lexical_block<scope = ", node->scope);
        put_node(out, aliases, ", file = ", node->file);
        tt_text_printf(out, ", line = %u, column = %u", node->line, node->column);
        break;
    case TT_DI_LOCATION:
        put_name(out, node->scope ? "#" TT_DIALECT "di_loc<loc(" : "loc(", node->name);
        tt_text_printf(out, ":%u:%u)", node->line, node->column);
        if (!node->scope)
            return;
        put_node(out, aliases, " in ", node->scope);
        break;
    case TT_DI_CALL_SITE:
        put_node(out, aliases, "loc(callsite(", node->callee);
        put_node(out, aliases, " at ", node->caller);
        tt_text_puts(out, "))");
        return;
    }
    tt_text_putc(out, '>');
}

// Returns NULL if memory runs out.
static const char *define(TtAliases *aliases, const TtDebug *node, TtText *text) {
    static const char *const STEMS[] = {
        [TT_DI_FILE] = "file",           [TT_DI_COMPILE_UNIT] = "unit",
        [TT_DI_SUBPROGRAM] = "function", [TT_DI_LEXICAL_BLOCK] = "block",
        [TT_DI_LOCATION] = "loc",        [TT_DI_CALL_SITE] = "call"};
    const char *meaning = tt_arena_string(&aliases->arena, tt_text_string(text), text->length);
    void **slot = meaning ? tt_map_put(&aliases->by_text, meaning, text->length) : NULL;
    if (!slot || text->failed)
        return NULL;
    if (!*slot) {
        tt_text_clear(text);
        tt_text_printf(text, "#%s%zu", STEMS[node->kind], aliases->by_text.count);
        tt_text_printf(&aliases->definitions, "%s = %s\n", tt_text_string(text), meaning);
        *slot = text->failed ? NULL : tt_arena_string(&aliases->arena, text->data, text->length);
    }
    return *slot;
}

static const char *alias_of(TtAliases *aliases, const TtDebug *node) {
    const char *alias = NULL;
    if (!aliases->definitions.failed &&
        TT_RESERVE(aliases->by_id, aliases->capacity, (size_t)node->id + 1)) {
        if (aliases->by_id[node->id])
            return aliases->by_id[node->id];
        TtText text = {0};
        describe(&text, aliases, node);
        alias = define(aliases, node, &text);
        aliases->by_id[node->id] = alias;
        tt_text_free(&text);
    }
    aliases->definitions.failed |= !alias;
    return alias ? alias : "";
}

void tt_spell_location(TtText *out, TtAliases *aliases, const TtDebug *location) {
    put_node(out, aliases, " loc(", location);
    tt_text_putc(out, ')');
}

void tt_spell_aliases(TtText *out, TtAliases *aliases) {
    tt_text_puts(out, tt_text_string(&aliases->definitions));
    out->failed |= aliases->definitions.failed;
    tt_text_free(&aliases->definitions);
    free((void *)aliases->by_id);
    tt_map_free(&aliases->by_text);
    tt_arena_free(&aliases->arena);
}
