#include "gpu/device/lines.h"

#include <limits.h>
#include <stdlib.h>

#include "ir/bytecode/bytecode.h"

// Other threads share the original module, so the locations go on a copy.
typedef struct {
    TtModule *copy;
    const char *path;
    const TtDebug *subprogram;
} Marker;

static const TtDebug *location_at(const Marker *marker, TtPosition position) {
    return tt_module_add_debug(marker->copy, &(TtDebug){.kind = TT_DI_LOCATION,
                                                        .name = marker->path,
                                                        .line = position.line,
                                                        .column = position.column,
                                                        .scope = marker->subprogram});
}

// An implied terminator has no position, and takes that of what came before it.
static bool mark_region(const Marker *marker, const TtRegion *original, const TtRegion *region,
                        TtPosition position) {
    const TtOp *twin = original->first;
    for (TtOp *op = region->first; op && twin; op = op->next, twin = twin->next) {
        if (twin->position.line)
            position = twin->position;
        op->location = location_at(marker, position);
        if (!op->location)
            return false;
        for (int i = 0; op->kind == twin->kind && i < tt_op_info(op->kind)->regions; i++)
            if (!mark_region(marker, &twin->regions[i], &op->regions[i], position))
                return false;
    }
    return true;
}

static bool mark_entry(TtModule *copy, const TtEntry *original, const char *path) {
    const TtDebug *file =
        tt_module_add_debug(copy, &(TtDebug){.kind = TT_DI_FILE, .name = path, .directory = ""});
    const TtDebug *unit =
        tt_module_add_debug(copy, &(TtDebug){.kind = TT_DI_COMPILE_UNIT, .file = file});
    TtDebug subprogram = {.kind = TT_DI_SUBPROGRAM,
                          .file = file,
                          .scope = unit,
                          .name = original->name,
                          .linkage_name = original->name,
                          .line = original->position.line,
                          .scope_line = original->position.line};
    Marker marker = {copy, path, tt_module_add_debug(copy, &subprogram)};
    TtEntry *entry = copy->entries;
    entry->location = location_at(&marker, original->position);
    return file && unit && marker.subprogram && entry->location &&
           mark_region(&marker, &original->body, &entry->body, original->position);
}

bool tt_bytecode_add_lines(TtText *bytecode, const TtModule *module, TtError *error) {
    const TtEntry *entry = module->entries;
    const char *path = module->source.path;
    if (!path || !entry->position.line || (entry->location && entry->location->scope))
        return true;
    if (bytecode->failed)
        return tt_fail_memory(error);
    TtModule *copy = tt_bytecode_read(path, bytecode->data, bytecode->length, error);
    if (!copy)
        return false;
    char real[PATH_MAX];
    tt_text_clear(bytecode);
    bool ok = mark_entry(copy, entry, realpath(path, real) ? real : path)
                  ? tt_bytecode_write(bytecode, copy, copy->version, error)
                  : tt_fail_memory(error);
    tt_module_free(copy);
    return ok;
}
