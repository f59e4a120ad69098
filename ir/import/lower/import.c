// From a file in some dialect to a verified module.
#include <stdlib.h>

#include "ir/core/edit.h"
#include "ir/import/lower/lower.h"
#include "ir/verify/verify.h"

void tt_lower_entry(TtLowering *l, const TtMlirOp *function, const TtDebug *place,
                    TtLowerParameters *parameters) {
    tt_lower_move_to(l, function);
    TtString name = tt_lower_string(l, NULL);
    TtEntry *entry = tt_module_add_entry(l->b.module, name.data, name.length);
    if (!entry) {
        l->b.failed = true;
        return;
    }
    tt_lower_begin_entry(l, place, entry);
    const TtMlirBlock *body = function->regions.items[0];
    TtOperands returned = tt_lower_region(l, body, parameters(l, entry, body->arguments));
    tt_build_op(&l->b, TT_OP_RETURN, TT_NO_TYPES, returned);
    if (!l->b.failed)
        tt_entry_number(entry);
}

static void add_rules(TtLowering *l, const TtLowerRule *list) {
    for (const TtLowerRule *rule = list; rule->name; rule++) {
        void **slot = tt_map_put(&l->rules, rule->name, strlen(rule->name));
        if (slot)
            *slot = (void *)rule;
        l->b.failed |= !slot;
    }
}

static bool note_spared(void *spared, TtOp *op) {
    TtOpClass op_class = tt_op_info(op->kind)->op_class;
    ((bool *)spared)[op->id] = op_class >= TT_CLASS_CONTROL;
    return true;
}

// Drops the arithmetic that lowering made and nothing uses.
static bool sweep(TtModule *module, TtError *error) {
    bool ok = true;
    for (TtEntry *entry = module->entries; ok && entry; entry = entry->next) {
        bool *spared = calloc(entry->op_count, sizeof *spared);
        ok = spared && tt_region_walk(&entry->body, note_spared, spared) && tt_sweep(entry, spared);
        free(spared);
    }
    return ok || tt_fail_memory(error);
}

static bool lower_file(const TtMlirDialect *dialect, TtMlirFile *file) {
    TtReader *reader = &file->reader;
    const TtMlirOp *top = file->top.first;
    if (!top)
        return tt_mlir_fail(reader, (TtPosition){1, 1}, "this file holds no %s", dialect->what);
    TtLowering l = {.b.module = reader->module, .dialect = dialect, .reader = reader, .op = top};
    l.values = tt_lower_values(&l, file->value_count);
    l.read_nodes = reader->module->debug_count;
    l.scoped = TT_NEW(&reader->scratch, const TtDebug *, l.read_nodes);
    l.b.failed |= !l.scoped;
    for (const TtLowerRule *const *list = dialect->rules; *list; list++)
        add_rules(&l, *list);
    dialect->lower_file(&l, top);
    if (!l.b.failed &&
        !(tt_verify(reader->module, reader->error) && sweep(reader->module, reader->error)))
        l.reported = l.b.failed = true;
    if (!l.b.failed && dialect->finish)
        dialect->finish(&l, top);
    tt_map_free(&l.rules);
    tt_map_free(&l.descriptors);
    tt_map_free(&l.variables);
    return !l.b.failed || (!l.reported && tt_fail_memory(reader->error));
}

TtModule *tt_lower_import(const TtMlirDialect *dialect, const TtSource *source, TtError *error) {
    TtModule *module = tt_module_new(source);
    if (!module) {
        tt_fail_memory(error);
        return NULL;
    }
    module->language = dialect->language;
    module->origin = (TtString){module->source.text, module->source.length};
    TtMlirFile file;
    bool ok = tt_mlir_file_read(&file, module, error) && lower_file(dialect, &file);
    tt_mlir_file_free(&file);
    if (ok)
        return module;
    tt_module_free(module);
    return NULL;
}
