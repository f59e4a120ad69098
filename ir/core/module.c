#include "ir/core/module.h"

#include <stdlib.h>
#include <string.h>

const TtLanguageInfo *tt_language_info(TtLanguage language) {
    static const TtLanguageInfo languages[TT_LANGUAGE_COUNT] = {
        [TT_TILE_IR] = {"tile", "kernel.tilebc", "markers.tilebc"},
        [TT_TRITON] = {"triton", "kernel.ttir", "markers.ttir"},
        [TT_ENCELADUS] = {"enceladus", "kernel.ir.txt", "markers.ir.txt"},
    };
    return &languages[language];
}

TtModule *tt_module_new(const TtSource *source) {
    TtModule *module = calloc(1, sizeof *module);
    if (!module)
        return NULL;
    const char *path = source && source->path ? source->path : "";
    module->name = "kernels";
    module->version = TT_NEWEST;
    module->source.path = tt_arena_string(&module->arena, path, strlen(path));
    bool ok = module->source.path != NULL;
    if (source && source->text) {
        module->source.text = tt_arena_string(&module->arena, source->text, source->length);
        module->source.length = source->length;
        ok &= module->source.text != NULL;
    }
    if (ok)
        return module;
    tt_module_free(module);
    return NULL;
}

void tt_module_free(TtModule *module) {
    if (!module)
        return;
    tt_map_free(&module->entries_by_name);
    tt_map_free(&module->globals_by_name);
    tt_type_table_free(&module->types);
    tt_arena_free(&module->arena);
    free(module);
}

bool tt_module_index(TtMap *map, const char *name, void *named) {
    void **slot = name ? tt_map_put(map, name, strlen(name)) : NULL;
    if (slot && !*slot)
        *slot = named;
    return slot != NULL;
}

TtEntry *tt_module_add_entry(TtModule *module, const char *name, size_t length) {
    TtEntry *entry = TT_NEW(&module->arena, TtEntry, 1);
    if (!entry)
        return NULL;
    entry->name = name ? tt_arena_string(&module->arena, name, length) : "";
    if (name && !tt_module_index(&module->entries_by_name, entry->name, entry))
        return NULL;
    *(module->last_entry ? &module->last_entry->next : &module->entries) = entry;
    module->last_entry = entry;
    module->entry_count++;
    return entry;
}

TtGlobal *tt_module_add_global(TtModule *module, const char *name, size_t length) {
    TtGlobal *global = TT_NEW(&module->arena, TtGlobal, 1);
    if (!global)
        return NULL;
    global->name = name ? tt_arena_string(&module->arena, name, length) : "";
    if (name && !tt_module_index(&module->globals_by_name, global->name, global))
        return NULL;
    *(module->last_global ? &module->last_global->next : &module->globals) = global;
    module->last_global = global;
    global->index = module->global_count++;
    return global;
}

const TtDebug *tt_module_add_debug(TtModule *module, const TtDebug *node) {
    TtDebug *copy = tt_arena_copy(&module->arena, node, 1, sizeof *node);
    if (copy)
        copy->id = module->debug_count++;
    return copy;
}

bool tt_module_has_room(const TtModule *module, size_t count, size_t item_size, TtError *error) {
    size_t used = module->arena.bytes + module->types.arena.bytes;
    if (used <= TT_MAX_MODULE_MEMORY && count <= (TT_MAX_MODULE_MEMORY - used) / item_size)
        return true;
    tt_fail(error, TT_BAD_INPUT, "the module needs more than the limit of %zu GiB in memory",
            TT_MAX_MODULE_MEMORY >> 30);
    return tt_error_hint(error, "split it into several modules, or pass large data as arguments");
}

TtOp *tt_op_new(TtModule *module, TtOpKind kind, uint32_t result_count) {
    TtOp *op = TT_NEW(&module->arena, TtOp, 1);
    TtValue *results = TT_NEW(&module->arena, TtValue, result_count);
    TtRegion *regions = TT_NEW(&module->arena, TtRegion, (size_t)tt_op_info(kind)->regions);
    if (!op || !results || !regions)
        return NULL;
    op->kind = kind;
    op->results = results;
    op->result_count = result_count;
    op->regions = regions;
    op->attributes = tt_default_attributes(kind);
    for (uint32_t i = 0; i < result_count; i++)
        results[i].op = op;
    return op;
}

bool tt_op_set_operands(TtModule *module, TtOp *op, TtValue *const *operands, uint32_t count,
                        const uint32_t *group_sizes) {
    TtValue **copy = tt_arena_copy(&module->arena, operands, count, sizeof(TtValue *));
    if (!copy)
        return false;
    op->operands = copy;
    op->operand_count = count;
    const TtOperandInfo *groups = tt_op_info(op->kind)->operands;
    uint32_t end = 0;
    for (int g = 0; g < TT_MAX_OPERAND_GROUPS; g++) {
        if (groups[g].name) {
            uint32_t size = group_sizes ? group_sizes[g] : groups[g].arity == TT_MANY ? count : 1;
            end += size < count - end ? size : count - end;
        }
        op->group_end[g] = end;
    }
    return true;
}

bool tt_region_set_arguments(TtModule *module, TtRegion *region, uint32_t count) {
    region->arguments = TT_NEW(&module->arena, TtValue, count);
    region->argument_count = region->arguments ? count : 0;
    return region->arguments != NULL;
}

void tt_region_append(TtRegion *region, TtOp *op) {
    op->next = NULL;
    *(region->last ? &region->last->next : &region->first) = op;
    region->last = op;
}

static void number_region(TtEntry *entry, TtRegion *region) {
    for (uint32_t i = 0; i < region->argument_count; i++)
        region->arguments[i].id = entry->value_count++;
    for (TtOp *op = region->first; op; op = op->next) {
        op->id = entry->op_count++;
        for (int r = 0; r < tt_op_info(op->kind)->regions; r++)
            number_region(entry, &op->regions[r]);
        for (uint32_t i = 0; i < op->result_count; i++)
            op->results[i].id = entry->value_count++;
    }
}

void tt_entry_number(TtEntry *entry) {
    entry->value_count = entry->op_count = 0;
    number_region(entry, &entry->body);
}

TtEntry *tt_module_entry(const TtModule *module, const char *name) {
    return tt_map_get(&module->entries_by_name, name, strlen(name));
}

const TtGlobal *tt_module_global(const TtModule *module, const char *name) {
    return tt_map_get(&module->globals_by_name, name, strlen(name));
}

TtOperands tt_op_operands(const TtOp *op, TtOperandRole role) {
    const TtOperandInfo *groups = tt_op_info(op->kind)->operands;
    for (int g = 0; op->operands && groups[g].name; g++) {
        if (groups[g].role == role) {
            uint32_t start = g ? op->group_end[g - 1] : 0;
            return (TtOperands){op->operands + start, op->group_end[g] - start};
        }
    }
    return (TtOperands){0};
}

TtValue *tt_op_operand(const TtOp *op, TtOperandRole role) {
    TtOperands operands = tt_op_operands(op, role);
    return operands.count ? operands.values[0] : NULL;
}

bool tt_region_walk(const TtRegion *region, bool (*visit)(void *context, TtOp *op), void *context) {
    for (TtOp *op = region->first; op; op = op->next) {
        if (!visit(context, op))
            return false;
        for (int r = 0; r < tt_op_info(op->kind)->regions; r++)
            if (!tt_region_walk(&op->regions[r], visit, context))
                return false;
    }
    return true;
}

static TtFrame frame_of(const TtDebug *location) {
    TtFrame frame = {.file = location->name ? location->name : "",
                     .directory = "",
                     .function = "",
                     .position = {location->line, location->column}};
    const TtDebug *scope = location->scope;
    if (scope && scope->file && scope->file->directory)
        frame.directory = scope->file->directory;
    while (scope && scope->kind == TT_DI_LEXICAL_BLOCK)
        scope = scope->scope;
    if (scope && scope->kind == TT_DI_SUBPROGRAM && scope->name)
        frame.function = scope->name;
    return frame;
}

// Call sites can share nodes, so `steps` bounds a walk that could otherwise be exponential.
static size_t collect_frames(const TtDebug *location, TtFrame *frames, size_t capacity,
                             int *steps) {
    if (!location || capacity == 0 || --*steps < 0)
        return 0;
    if (location->kind == TT_DI_LOCATION) {
        frames[0] = frame_of(location);
        return 1;
    }
    if (location->kind != TT_DI_CALL_SITE)
        return 0;
    size_t inner = collect_frames(location->callee, frames, capacity, steps);
    return inner + collect_frames(location->caller, frames + inner, capacity - inner, steps);
}

size_t tt_debug_frames(const TtDebug *location, TtFrame *frames, size_t capacity) {
    int steps = 4 * TT_MAX_NESTING;
    return collect_frames(location, frames, capacity, &steps);
}

bool tt_error_at_op(TtError *error, const TtModule *module, const TtOp *op) {
    TtFrame frame;
    if (op->position.line == 0 && tt_debug_frames(op->location, &frame, 1) == 1)
        return tt_error_locate(error, &(TtSource){.path = frame.file}, frame.position);
    return tt_error_locate(error, &module->source, op->position);
}
