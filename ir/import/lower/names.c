// What ties lowered ops to the user's Python: their lines, and the names of their values.
#include <stdio.h>

#include "ir/import/lower/lower.h"

// ---- Lines ----

static const TtDebug *add_node(TtLowering *l, TtDebug node) {
    const TtDebug *added = l->b.failed ? NULL : tt_module_add_debug(l->b.module, &node);
    l->b.failed |= !added;
    return added;
}

// The source names no function, but the outermost frame is the kernel's own.
static const TtDebug *in_kernel(TtLowering *l, const TtDebug *location) {
    if (!location || !l->subprogram || l->b.failed || location->id >= l->read_nodes)
        return location;
    const TtDebug **known = &l->scoped[location->id];
    if (!*known || l->subprogram->id > (*known)->id) { // or else it was made for an earlier entry
        TtDebug node = *location;
        if (node.kind == TT_DI_CALL_SITE)
            node.caller = in_kernel(l, node.caller);
        else
            node.scope = l->subprogram;
        *known = add_node(l, node);
    }
    return *known;
}

void tt_lower_move_to(TtLowering *l, const TtMlirOp *op) {
    l->op = op;
    l->b.position = op->name.position;
    if (op->location && l->call_site)
        l->b.location = add_node(
            l, (TtDebug){.kind = TT_DI_CALL_SITE, .callee = op->location, .caller = l->call_site});
    else
        l->b.location = op->location ? in_kernel(l, op->location) : l->call_site;
}

void tt_lower_begin_entry(TtLowering *l, const TtDebug *place, TtEntry *entry) {
    l->subprogram = NULL;
    tt_map_free(&l->variables);
    if (place && place->kind == TT_DI_LOCATION) {
        TtDebug file = {.kind = TT_DI_FILE, .name = place->name, .directory = ""};
        TtDebug unit = {.kind = TT_DI_COMPILE_UNIT, .file = add_node(l, file)};
        l->subprogram = add_node(l, (TtDebug){.kind = TT_DI_SUBPROGRAM,
                                              .name = entry->name,
                                              .linkage_name = entry->name,
                                              .line = place->line,
                                              .file = unit.file,
                                              .scope = add_node(l, unit)});
    }
    l->b.location = in_kernel(l, place);
    entry->position = l->op->name.position;
    entry->location = l->subprogram ? l->b.location : NULL;
}

// ---- Names ----

// The latest value that a variable was given.
typedef struct {
    TtValue *value;
    uint32_t line;
    bool is_reassigned;
} Variable;

static const char *with_line(TtLowering *l, const char *name, uint32_t line) {
    enum { ROOM = sizeof "_4294967295" };
    size_t size = strlen(name) + ROOM;
    char *text = tt_build_alloc(&l->b, size, 1);
    if (text)
        (void)snprintf(text, size, "%s_%u", name, line);
    return text;
}

void tt_lower_name(TtLowering *l, TtValue *value, const char *name, uint32_t line) {
    void **slot = name && !l->b.failed ? tt_map_put(&l->variables, name, strlen(name)) : NULL;
    if (slot && !*slot)
        *slot = TT_NEW(&l->reader->scratch, Variable, 1);
    Variable *variable = slot ? *slot : NULL;
    l->b.failed |= name && !variable;
    if (!variable)
        return;
    // Triton gives a variable's name to every op of the statement that assigns it.
    if (variable->value && line && variable->line == line) {
        variable->value->name = NULL;
    } else if (variable->value && !variable->is_reassigned) {
        variable->is_reassigned = true;
        if (variable->line)
            variable->value->name = with_line(l, name, variable->line);
    }
    value->name = variable->is_reassigned && line ? with_line(l, name, line) : name;
    variable->value = value;
    variable->line = line;
}

// MLIR names a carried value after its variable, and adds `_N` if that name is taken.
const char *tt_lower_variable_of(TtLowering *l, const TtMlirDefinition *argument) {
    const char *name = argument->token.text + 1;
    size_t length = argument->token.length - 1, stem = length;
    while (stem > 0 && tt_syntax_is_digit(name[stem - 1]))
        stem--;
    if (stem == 0 || (stem == 3 && length > 3 && memcmp(name, "arg", 3) == 0))
        return NULL;
    length = stem > 1 && stem < length && name[stem - 1] == '_' ? stem - 1 : length;
    const char *copy = tt_arena_string(&l->b.module->arena, name, length);
    l->b.failed |= !copy;
    return copy;
}

void tt_lower_name_carried(TtLowering *l, uint32_t region, uint32_t first, TtOperands values,
                           uint32_t line) {
    if (region >= l->op->regions.count)
        return;
    TtMlirDefinitions names = l->op->regions.items[region]->arguments;
    for (uint32_t i = 0; !l->b.failed && first + i < names.count && i < values.count; i++)
        tt_lower_name(l, values.values[i], tt_lower_variable_of(l, &names.items[first + i]), line);
}

uint32_t tt_lower_python_line(const TtMlirOp *op) {
    TtFrame frame = {0};
    tt_debug_frames(op->location, &frame, 1);
    return frame.position.line;
}

static bool ends_with(const char *text, size_t length, const char *end) {
    return length >= strlen(end) && memcmp(text + length - strlen(end), end, strlen(end)) == 0;
}

// The parts `pair.0` and `x.shape.1` become `pair_0` and `x_shape1`, as a case file spells them.
const char *tt_lower_parameter_name(TtLowering *l, const TtMlirDefinition *parameter) {
    const TtLexeme *token = &parameter->token;
    char *name = tt_build_alloc(&l->b, token->length, 1);
    for (size_t from = 1, to = 0; name && from < token->length; from++) {
        if (token->text[from] != '.')
            name[to++] = token->text[from];
        else if (!ends_with(token->text, from, ".shape") &&
                 !ends_with(token->text, from, ".stride"))
            name[to++] = '_';
    }
    return name;
}
