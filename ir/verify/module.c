// The module's symbols, globals and entries.
#include <string.h>

#include "ir/verify/checker.h"

// Globals come first, so a name that is also a global's is blamed on the entry.
static bool declare(TtChecker *c, TtMap *symbols, const char *name, void *symbol) {
    size_t length = strlen(name);
    if (length == 0)
        return tt_reject(c, "its name is empty");
    if (tt_map_get(&c->globals, name, length) || tt_map_get(&c->entries, name, length))
        return tt_reject(c, "another global or entry has the same name");
    void **slot = tt_map_put(symbols, name, length);
    if (!slot)
        return tt_fail_memory(c->error);
    *slot = symbol;
    return true;
}

static bool check_global(TtChecker *c) {
    const TtGlobal *global = c->global;
    if (!tt_check_global_location(c) || !tt_check_type(c, global->type) ||
        !tt_check_constant(c, global->type, global->value))
        return false;
    return global->type->rank == 1 || tt_reject(c, "its type must have one dimension, but is %s",
                                                tt_spell_type(c, global->type));
}

static bool check_entry(TtChecker *c) {
    const TtRegion *body = &c->entry->body;
    for (uint32_t i = 0; i < body->argument_count; i++) {
        const TtType *type = body->arguments[i].type;
        if (!tt_check_type(c, type))
            return false;
        if (type->kind == TT_TILE && type->rank != 0) {
            tt_reject(c, "parameter %u must be a scalar, but is %s", i, tt_spell_type(c, type));
            return tt_suggest(c, "pass a pointer, and load the tile through it");
        }
    }
    return tt_check_entry_location(c) && tt_check_hints(c, c->entry->hints) && tt_check_body(c);
}

static bool check_module(TtChecker *c) {
    const TtModule *module = c->module;
    c->valid_types = TT_NEW(&c->arena, const TtType *, module->types.count);
    c->debug = TT_NEW(&c->arena, TtDebugFacts, module->debug_count);
    if (!c->valid_types || !c->debug)
        return tt_fail_memory(c->error);
    for (TtGlobal *global = module->globals; global; global = global->next) {
        c->global = global;
        if (global->index != c->globals.count)
            return TT_BUG(c->error, "the globals of a module are not numbered in order");
        if (!declare(c, &c->globals, global->name, global) || !check_global(c))
            return false;
    }
    c->global = NULL;
    for (TtEntry *entry = module->entries; entry; entry = entry->next) {
        c->entry = entry;
        if (!declare(c, &c->entries, entry->name, entry) || !check_entry(c))
            return false;
    }
    return (c->globals.count == module->global_count && c->entries.count == module->entry_count) ||
           TT_BUG(c->error, "a module miscounts its globals or entries");
}

bool tt_verify(const TtModule *module, TtError *error) {
    TtChecker checker = {.module = module, .error = error};
    bool valid = check_module(&checker);
    tt_map_free(&checker.globals);
    tt_map_free(&checker.entries);
    tt_arena_free(&checker.arena);
    return valid;
}
