// The module's symbols, globals and entries.
#include <stdlib.h>
#include <string.h>

#include "ir/verify/checker.h"

static int compare_names(const void *a, const void *b) {
    return strcmp(((const TtSymbol *)a)->name, ((const TtSymbol *)b)->name);
}

static int compare_symbols(const void *a, const void *b) {
    size_t first = ((const TtSymbol *)a)->order;
    size_t second = ((const TtSymbol *)b)->order;
    int by_name = compare_names(a, b);
    return by_name ? by_name : (first > second) - (first < second);
}

const TtGlobal *tt_find_global(const TtChecker *c, const char *name) {
    const TtSymbol key = {.name = name};
    const TtSymbol *found = bsearch(&key, c->symbols, c->symbol_count, sizeof key, compare_names);
    return found ? found->global : NULL;
}

static bool collect_symbols(TtChecker *c) {
    const TtModule *module = c->module;
    size_t count = 0;
    const TtGlobal *global = module->globals;
    for (; global && global->index == count && count < module->global_count;
         global = global->next, count++)
        c->symbols[count] = (TtSymbol){.name = global->name, .global = global, .order = count};
    const TtEntry *entry = module->entries;
    for (; entry && count < c->symbol_count; entry = entry->next, count++)
        c->symbols[count] = (TtSymbol){.name = entry->name, .entry = entry, .order = count};
    return (!global && !entry && count == c->symbol_count) ||
           TT_BUG(c->error, "a module miscounts its globals or entries");
}

static bool check_symbols(TtChecker *c) {
    if (!collect_symbols(c))
        return false;
    qsort(c->symbols, c->symbol_count, sizeof *c->symbols, compare_symbols);
    for (size_t i = 0; i < c->symbol_count; i++) {
        const TtSymbol *symbol = &c->symbols[i];
        c->global = symbol->global;
        c->entry = symbol->entry;
        if (!symbol->name[0])
            return tt_reject(c, "its name is empty");
        if (i > 0 && compare_names(symbol - 1, symbol) == 0)
            return tt_reject(c, "another global or entry has the same name");
    }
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
    c->symbol_count = (size_t)module->global_count + module->entry_count;
    c->symbols = TT_NEW(&c->arena, TtSymbol, c->symbol_count);
    c->valid_types = TT_NEW(&c->arena, const TtType *, module->types.count);
    c->debug = TT_NEW(&c->arena, TtDebugFacts, module->debug_count);
    if (!c->symbols || !c->valid_types || !c->debug)
        return tt_fail_memory(c->error);
    if (!check_symbols(c))
        return false;
    for (c->global = module->globals; c->global; c->global = c->global->next)
        if (!check_global(c))
            return false;
    for (c->entry = module->entries; c->entry; c->entry = c->entry->next)
        if (!check_entry(c))
            return false;
    return true;
}

bool tt_verify(const TtModule *module, TtError *error) {
    TtChecker checker = {.module = module, .error = error};
    bool valid = check_module(&checker);
    tt_arena_free(&checker.arena);
    return valid;
}
