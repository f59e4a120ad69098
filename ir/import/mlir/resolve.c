// Names to values and blocks. A name holds throughout its region, since a block may use what a
// block further down defines. Whether the definition comes first at run time is left to lowering.
#include "ir/import/mlir/mlir.h"

enum { MOST_VALUES = 1 << 26 };

typedef struct Scope {
    TtMap names; // of values and of blocks, whose sigils differ
    const struct Scope *outer;
} Scope;

static bool declare(TtReader *reader, Scope *scope, const TtLexeme *name, void *meaning) {
    void **slot = tt_map_put(&scope->names, name->text, name->length);
    if (!slot)
        return tt_fail_memory(reader->error);
    if (*slot)
        return tt_mlir_fail(reader, name->position, "`%.*s` is already defined", TT_SHOW(*name));
    *slot = meaning;
    return true;
}

static bool declare_values(TtMlirFile *file, Scope *scope, TtMlirDefinitions values) {
    for (uint32_t i = 0; i < values.count; i++) {
        TtMlirDefinition *value = &values.items[i];
        value->id = file->value_count;
        file->value_count += value->count;
        if (file->value_count > MOST_VALUES)
            return tt_mlir_fail(&file->reader, value->token.position,
                                "a file has at most %d values", MOST_VALUES);
        if (!declare(&file->reader, scope, &value->token, value))
            return false;
    }
    return true;
}

static bool resolve_uses(TtReader *reader, const Scope *scope, TtMlirUses uses) {
    for (uint32_t i = 0; i < uses.count; i++) {
        TtMlirUse *use = &uses.items[i];
        const TtMlirDefinition *value = NULL;
        for (const Scope *in = scope; in && !value; in = in->outer)
            value = tt_map_get(&in->names, use->token.text, use->token.length);
        if (!value)
            return tt_mlir_fail(reader, use->token.position, "`%.*s` is not defined",
                                TT_SHOW(use->token));
        if (use->index >= value->count)
            return tt_mlir_fail(reader, use->token.position, "`%.*s` has no result #%u",
                                TT_SHOW(use->token), use->index);
        use->id = value->id + use->index;
        use->op = value->op;
        use->type = value->type;
    }
    return true;
}

static bool resolve_successor(TtReader *reader, const Scope *scope, TtMlirSuccessor *successor) {
    const TtLexeme *label = &successor->label;
    TtMlirBlock *block = tt_map_get(&scope->names, label->text, label->length);
    if (!block)
        return tt_mlir_fail(reader, label->position, "this region has no block `%.*s`",
                            TT_SHOW(*label));
    if (block->arguments.count != successor->operands.count)
        return tt_mlir_fail(reader, label->position, "`%.*s` takes %u values, but is given %u",
                            TT_SHOW(*label), block->arguments.count, successor->operands.count);
    block->predecessors++;
    successor->block = block;
    return resolve_uses(reader, scope, successor->operands);
}

static bool resolve_region(TtMlirFile *file, TtMlirBlock *first, const Scope *outer);

static bool resolve_op(TtMlirFile *file, const Scope *scope, const TtMlirOp *op) {
    bool ok = resolve_uses(&file->reader, scope, op->operands);
    for (uint32_t i = 0; ok && i < op->successors.count; i++)
        ok = resolve_successor(&file->reader, scope, &op->successors.items[i]);
    for (uint32_t i = 0; ok && i < op->regions.count; i++)
        ok = resolve_region(file, op->regions.items[i], scope);
    return ok;
}

static bool resolve_region(TtMlirFile *file, TtMlirBlock *first, const Scope *outer) {
    Scope scope = {.outer = outer};
    bool ok = true;
    for (TtMlirBlock *block = first; ok && block; block = block->next) {
        ok = (!block->label.length || declare(&file->reader, &scope, &block->label, block)) &&
             declare_values(file, &scope, block->arguments);
        for (const TtMlirOp *op = block->first; ok && op; op = op->next)
            ok = declare_values(file, &scope, op->results);
    }
    for (const TtMlirBlock *block = first; block; block = block->next)
        for (const TtMlirOp *op = block->first; ok && op; op = op->next)
            ok = resolve_op(file, &scope, op);
    tt_map_free(&scope.names);
    return ok;
}

bool tt_mlir_resolve(TtMlirFile *file) {
    return resolve_region(file, &file->top, NULL);
}
