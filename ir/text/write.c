// Writes a module as text.
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "ir/base/map.h"
#include "ir/text/syntax.h"
#include "ir/text/text.h"

// ---- Literals and clauses ----

static void write_string(TtText *out, const char *bytes, size_t length) {
    tt_text_putc(out, '"');
    for (size_t i = 0; i < length; i++) {
        unsigned char byte = (unsigned char)bytes[i];
        if (byte == '\\' || byte == '"')
            tt_text_printf(out, "\\%c", byte);
        else if (byte == '\n')
            tt_text_puts(out, "\\n");
        else if (byte < ' ' || byte > '~')
            tt_text_printf(out, "\\%02X", byte);
        else
            tt_text_putc(out, bytes[i]);
    }
    tt_text_putc(out, '"');
}

static void spell_key(TtText *out, const char *name) {
    bool bare = tt_syntax_starts_word(name[0]);
    for (const char *at = name; *at; at++)
        bare &= tt_syntax_in_word(*at);
    if (bare)
        tt_text_puts(out, name);
    else
        write_string(out, name, strlen(name));
}

static void write_symbol(TtText *out, const char *name) {
    tt_text_putc(out, '@');
    spell_key(out, name);
}

// The shortest decimal, with the point that MLIR insists on; or else the bits, in hex.
static void spell_float(TtText *out, TtElement element, uint64_t bits) {
    const TtFormat *format = tt_format(element);
    TtText decimal = {0};
    uint64_t read_back = 0;
    // The smallest formats are so coarse that their shortest decimal misleads: 0.2 for 0.25.
    TtElement shown = format->bits <= 8 ? TT_F64 : element;
    if (tt_float_is_finite(element, bits))
        tt_element_print(
            &decimal, shown,
            tt_float_bits(shown, tt_float_value(element, bits), TT_ROUND_NEAREST_EVEN));
    const char *text = tt_text_string(&decimal);
    if (tt_syntax_float(element, text, decimal.length, &read_back) && read_back == bits) {
        size_t digits = strcspn(text, ".e");
        tt_text_append(out, text, digits);
        tt_text_puts(out, text[digits] == '.' ? "" : ".0");
        tt_text_puts(out, text + digits);
    } else {
        tt_text_printf(out, "0x%0*" PRIX64, (format->bits + 3) / 4, bits >> format->padding_bits);
    }
    out->failed |= decimal.failed;
    tt_text_free(&decimal);
}

static void spell_element(TtText *out, TtElement element, uint64_t bits) {
    if (element == TT_I1)
        tt_text_puts(out, bits ? "true" : "false");
    else if (tt_is_float(element))
        spell_float(out, element, bits);
    else
        tt_element_print(out, element, bits);
}

static void spell_scalar(TtText *out, TtScalar scalar) {
    spell_element(out, scalar.element, scalar.bits);
    if (scalar.element != TT_I1)
        tt_text_printf(out, " : %s", tt_format(scalar.element)->name);
}

static void spell_nested(TtText *out, TtConstant value, const TtType *type, int axis,
                         size_t *next) {
    if (axis == type->rank) {
        spell_element(out, type->element, tt_element_get(type->element, value.data, (*next)++));
        return;
    }
    for (int64_t i = 0; i < type->shape[axis]; i++) {
        tt_text_puts(out, i ? ", " : "[");
        spell_nested(out, value, type, axis + 1, next);
    }
    tt_text_putc(out, ']');
}

static void write_constant(TtText *out, TtConstant value, const TtType *type) {
    const TtFormat *format = tt_format(type->element);
    const char *data = value.data;
    bool splat = memcmp(data, data + format->bytes, (value.count - 1) * format->bytes) == 0;
    size_t next = 0;
    tt_text_printf(out, "<%s: ", format->name);
    spell_nested(out, value, type, splat ? type->rank : 0, &next);
    tt_text_puts(out, "> : ");
    tt_type_print(out, type);
}

// An item of a dictionary, and the name that sorts it.
typedef struct {
    const char *key;
    const void *item;
} DictionaryEntry;

static int compare_entries(const void *left, const void *right) {
    const DictionaryEntry *a = left;
    const DictionaryEntry *b = right;
    int order = strcmp(a->key, b->key);
    return order ? order : (a->item > b->item) - (a->item < b->item);
}

// Writes items that start with their key as MLIR would hold them: sorted, and each key once.
static void spell_dictionary(TtText *out, const void *items, size_t count, size_t item_size,
                             void (*spell_value)(TtText *out, const void *item)) {
    DictionaryEntry *entries = calloc(count + 1, sizeof *entries);
    if (!entries) {
        out->failed = true;
        return;
    }
    for (size_t i = 0; i < count; i++) {
        entries[i].item = (const char *)items + i * item_size;
        entries[i].key = *(const char *const *)entries[i].item;
    }
    qsort(entries, count, sizeof *entries, compare_entries);
    for (size_t i = 0; i < count; i++) {
        if (i > 0 && strcmp(entries[i].key, entries[i - 1].key) == 0)
            continue;
        tt_text_puts(out, i ? ", " : "");
        spell_key(out, entries[i].key);
        tt_text_puts(out, " = ");
        spell_value(out, entries[i].item);
    }
    free(entries);
}
_Static_assert(offsetof(TtHint, name) == 0 && offsetof(TtHintGroup, architecture) == 0,
               "hints start with their key");

static void spell_hint(TtText *out, const void *item) {
    const TtHint *hint = item;
    TtScalar value = hint->value;
    if (hint->string)
        write_string(out, hint->string, strlen(hint->string));
    else if (tt_is_float(value.element))
        spell_scalar(out, value);
    else
        spell_element(out, value.element, value.bits);
}

static void spell_hint_group(TtText *out, const void *item) {
    const TtHintGroup *group = item;
    tt_text_putc(out, '{');
    spell_dictionary(out, group->hints, group->count, sizeof(TtHint), spell_hint);
    tt_text_putc(out, '}');
}

static void write_hints(TtText *out, const TtHints *hints) {
    tt_text_putc(out, '<');
    spell_dictionary(out, hints->groups, hints->count, sizeof(TtHintGroup), spell_hint_group);
    tt_text_putc(out, '>');
}

static void spell_integers(TtText *out, TtIntegers integers) {
    tt_text_putc(out, '[');
    for (size_t i = 0; i < integers.count; i++)
        tt_text_printf(out, "%s%" PRId64, i ? ", " : "", integers.items[i]);
    tt_text_putc(out, ']');
}

static void spell_bound(TtText *out, const char *before, bool present, int64_t bound) {
    if (present)
        tt_text_printf(out, "%s%" PRId64, before, bound);
    else
        tt_text_printf(out, "%s?", before);
}

static void spell_assumption(TtText *out, const TtAssumption *assumption) {
    switch (assumption->kind) {
    case TT_DIV_BY:
        tt_text_printf(out, "div_by<%" PRIu64, assumption->divisor);
        if (assumption->has_every)
            tt_text_printf(out, ", every %" PRId64 " along %" PRId64, assumption->every,
                           assumption->along);
        break;
    case TT_SAME_ELEMENTS:
        tt_text_puts(out, "same_elements<");
        spell_integers(out, assumption->same_elements);
        break;
    case TT_BOUNDED:
        spell_bound(out, "bounded<", assumption->has_lower, assumption->lower);
        spell_bound(out, ", ", assumption->has_upper, assumption->upper);
        break;
    }
    tt_text_putc(out, '>');
}

static void spell_identities(TtText *out, const TtAttributes *attributes) {
    tt_text_putc(out, '[');
    for (size_t i = 0; i < attributes->identity_count; i++) {
        tt_text_puts(out, i ? ", " : "");
        spell_scalar(out, attributes->identities[i]);
    }
    tt_text_putc(out, ']');
}

static void spell_inbounds(TtText *out, const TtOp *op) {
    for (int axis = 0; axis < tt_op_operand(op, TT_OPERAND_VIEW)->type->rank; axis++) {
        tt_text_puts(out, axis ? ", " : "[");
        spell_element(out, TT_I1, op->attributes.inbounds >> axis & 1);
    }
    tt_text_putc(out, ']');
}

static void spell_other(TtText *out, const TtOp *op, TtAttributeKind kind) {
    const TtAttributes *attributes = &op->attributes;
    switch (kind) {
    case TT_ATTR_IDENTITIES: spell_identities(out, attributes); break;
    case TT_ATTR_PERMUTATION: spell_integers(out, attributes->permutation); break;
    case TT_ATTR_VALUE: write_constant(out, attributes->value, op->results->type); break;
    case TT_ATTR_SYMBOL: write_symbol(out, attributes->string.data); break;
    case TT_ATTR_ASSUMPTION: spell_assumption(out, attributes->assumption); break;
    case TT_ATTR_HINTS: write_hints(out, attributes->hints); break;
    case TT_ATTR_INBOUNDS: spell_inbounds(out, op); break;
    default: write_string(out, attributes->string.data, attributes->string.length); break;
    }
}

static bool is_written(const TtOp *op, const TtClause *clause) {
    const TtAttributes *attributes = &op->attributes;
    TtAttributes defaults = tt_default_attributes(op->kind);
    switch (clause->kind) {
    case TT_ATTR_OPTIONAL_SCOPE: return attributes->has_scope;
    case TT_ATTR_HINTS: return attributes->hints && attributes->hints->count;
    case TT_ATTR_INBOUNDS: return attributes->inbounds != 0;
    default:
        return clause->required || tt_attribute_get(attributes, clause->kind) !=
                                       tt_attribute_get(&defaults, clause->kind);
    }
}

static void spell_clause(TtText *out, const TtOp *op, const TtClause *clause) {
    const TtAttributeInfo *info = tt_attribute_info(clause->kind);
    int64_t value = tt_attribute_get(&op->attributes, clause->kind);
    tt_text_puts(out, clause->after_comma ? ", " : " ");
    tt_text_puts(out, clause->keyword ? clause->keyword : "");
    if (info->form == TT_FORM_FLAG)
        return;
    if (info->form == TT_FORM_ENUM) {
        tt_text_printf(out, clause->keyword ? "<%s>" : "%s", info->words[value]);
        return;
    }
    tt_text_puts(out, clause->keyword ? " = " : "");
    if (info->form == TT_FORM_INTEGER || info->form == TT_FORM_BOOL)
        spell_element(out, info->form == TT_FORM_BOOL ? TT_I1 : TT_I64, (uint64_t)value);
    else
        spell_other(out, op, clause->kind);
}

static void write_clauses(TtText *out, const TtOp *op, TtClausePlace place) {
    TtClause clauses[TT_MAX_ATTRIBUTES];
    size_t count = tt_syntax_clauses(op->kind, clauses);
    for (size_t i = 0; i < count; i++)
        if (clauses[i].place == place && is_written(op, &clauses[i]))
            spell_clause(out, op, &clauses[i]);
}

// ---- The line of one op ----

typedef struct {
    TtText *out;
    const TtOp *op;
    const TtValueNames *names;
} OpLine;

static void put(const OpLine *line, const char *text) {
    tt_text_puts(line->out, text);
}

static void put_value(const OpLine *line, const char *before, const TtValue *value) {
    put(line, before);
    put(line, "%");
    put(line, line->names->of[value->id]);
}

static void put_type(const OpLine *line, const char *before, const TtValue *value) {
    put(line, before);
    tt_type_print(line->out, value->type);
}

static void put_values(const OpLine *line, const char *before, TtOperands operands) {
    for (uint32_t i = 0; i < operands.count; i++)
        put_value(line, i ? ", " : before, operands.values[i]);
}

static void put_types(const OpLine *line, const char *before, TtOperands operands) {
    for (uint32_t i = 0; i < operands.count; i++)
        put_type(line, i ? ", " : before, operands.values[i]);
}

static void put_result_types(const OpLine *line, const char *before, const char *after) {
    for (uint32_t i = 0; i < line->op->result_count; i++)
        put_type(line, i ? ", " : before, &line->op->results[i]);
    put(line, line->op->result_count ? after : "");
}

static void put_results(const OpLine *line) {
    const TtOp *op = line->op;
    if (op->result_count == 0)
        return;
    const char *first = line->names->of[op->results->id];
    const char *number = strchr(first, '#');
    if (number)
        tt_text_printf(line->out, "%%%.*s:%u", (int)(number - first), first, op->result_count);
    for (uint32_t i = 0; !number && i < op->result_count; i++)
        put_value(line, i ? ", " : "", &op->results[i]);
    put(line, " = ");
}

static void write_arguments(TtText *out, const TtRegion *region, const TtValueNames *names) {
    OpLine line = {.out = out, .names = names};
    put(&line, "(");
    for (uint32_t i = 0; i < region->argument_count; i++) {
        put_value(&line, i ? ", " : "", &region->arguments[i]);
        put_type(&line, ": ", &region->arguments[i]);
    }
    put(&line, ")");
}

static void put_operands(const OpLine *line) {
    const TtOp *op = line->op;
    const char *separator = tt_syntax_comma_first(op->kind) ? ", " : " ";
    for (int group = 0; tt_op_info(op->kind)->operands[group].name; group++, separator = ", ") {
        TtOperands operands = tt_syntax_operands(op, group);
        switch (tt_syntax_group(op->kind, group)) {
        case TT_GROUP_INDICES:
            put(line, "[");
            put_values(line, "", operands);
            put(line, "]");
            break;
        case TT_GROUP_TOKEN: put_values(line, " token = ", operands); break;
        case TT_GROUP_AFTER_MODE:
            write_clauses(line->out, op, TT_AMONG_OPERANDS);
            put_values(line, separator, operands);
            break;
        case TT_GROUP_PLAIN: put_values(line, separator, operands); break;
        }
    }
}

static bool have_one_type(TtOperands operands) {
    for (uint32_t i = 1; i < operands.count; i++)
        if (operands.values[i]->type != operands.values[0]->type)
            return false;
    return operands.count > 0;
}

static void put_signature(const OpLine *line) {
    const TtOp *op = line->op;
    TtSignature signature = tt_syntax_signature(op->kind);
    const char *separator = " : ";
    for (const char *digit = signature.groups; *digit; digit++, separator = ", ") {
        TtOperands operands = tt_syntax_operands(op, *digit - '0');
        if (tt_syntax_group(op->kind, *digit - '0') == TT_GROUP_INDICES && have_one_type(operands))
            operands.count = 1;
        put_types(line, separator, operands);
    }
    if (signature.results == TT_RESULTS_LAST)
        put_type(line, separator, op->results);
    else if (signature.results == TT_RESULTS_LISTED)
        put_result_types(line, " -> ", "");
    else if (signature.results == TT_RESULTS_PER_AXIS && op->result_count > 0)
        put_type(line, " -> ", op->results);
    else if (signature.results == TT_RESULTS_PER_AXIS) // NVIDIA's parser wants a type even so
        put(line, " -> tile<i32>");
}

// `iter_values(...)`, whose names are the last arguments of the loop's region.
static TtOperands put_carried(const OpLine *line) {
    TtOperands initial = tt_op_operands(line->op, TT_OPERAND_INITIAL);
    const TtRegion *body = line->op->regions;
    for (uint32_t i = 0; i < initial.count; i++) {
        put_value(line, i ? ", " : " iter_values(",
                  &body->arguments[body->argument_count - initial.count + i]);
        put_value(line, " = ", initial.values[i]);
    }
    put(line, initial.count ? ")" : "");
    return initial;
}

static void put_for(const OpLine *line) {
    const TtOp *op = line->op;
    put_value(line, " ", op->regions->arguments);
    put_value(line, " in (", op->operands[0]);
    put_value(line, " to ", op->operands[1]);
    put_value(line, ", step ", op->operands[2]);
    put_type(line, ") : ", op->regions->arguments);
    put_carried(line);
    put_result_types(line, " -> (", ")");
}

static void put_loop(const OpLine *line) {
    TtOperands initial = put_carried(line);
    put_types(line, " : ", initial);
    put_result_types(line, initial.count ? " -> " : " : ", "");
}

static void put_sizes(const OpLine *line, const char *before, const int64_t *sizes,
                      uint32_t *next_operand) {
    put(line, before);
    for (int axis = 0; axis < line->op->results->type->rank; axis++) {
        if (sizes[axis] == TT_DYNAMIC)
            put_value(line, axis ? ", " : "", line->op->operands[(*next_operand)++]);
        else
            tt_text_printf(line->out, "%s%" PRId64, axis ? ", " : "", sizes[axis]);
    }
    put(line, "]");
}

static void put_tensor_view(const OpLine *line) {
    const TtOp *op = line->op;
    uint32_t next_operand = 1;
    put_value(line, " ", op->operands[0]);
    put_sizes(line, ", shape = [", op->results->type->shape, &next_operand);
    put_sizes(line, ", strides = [", op->results->type->strides, &next_operand);
    if (op->operand_count > 1)
        put_type(line, " : ", op->operands[1]);
    put_type(line, op->operand_count > 1 ? " -> " : " : ", op->results);
}

// A few valid ops cannot be put into their own syntax.
static bool needs_generic_form(const TtOp *op) {
    if (op->kind == TT_OP_LOAD_PTR_TKO)
        return tt_op_operand(op, TT_OPERAND_PADDING) && !tt_op_operand(op, TT_OPERAND_MASK);
    if (op->kind == TT_OP_MAKE_TENSOR_VIEW && op->operand_count > 1)
        return !have_one_type((TtOperands){op->operands + 1, op->operand_count - 1});
    TtSignature signature = tt_syntax_signature(op->kind);
    if (tt_op_info(op->kind)->regions > 0 ||
        (signature.results != TT_RESULTS_LAST && signature.results != TT_RESULTS_PER_AXIS))
        return false;
    for (uint32_t i = 1; i < op->result_count; i++)
        if (op->results[i].type != op->results[0].type)
            return true;
    return false;
}

// The properties of load_ptr_tko, or of make_tensor_view.
static void put_properties(const OpLine *line) {
    const TtOp *op = line->op;
    const TtAttributes *attributes = &op->attributes;
    put(line, " <{");
    if (tt_op_has_attribute(op->kind, TT_ATTR_MEMORY_ORDER))
        tt_text_printf(line->out, "memory_ordering_semantics = %d : i32, ",
                       (int)attributes->memory_order);
    if (attributes->has_scope)
        tt_text_printf(line->out, "memory_scope = %d : i32, ", (int)attributes->scope);
    for (int group = 0; tt_op_info(op->kind)->operands[group].name; group++)
        tt_text_printf(line->out, "%s%u", group ? ", " : "operandSegmentSizes = array<i32: ",
                       tt_syntax_operands(op, group).count);
    put(line, ">");
    if (attributes->hints && attributes->hints->count) {
        put(line, ", optimization_hints = #" TT_DIALECT "optimization_hints");
        write_hints(line->out, attributes->hints);
    }
    put(line, "}>");
}

static void put_generic(const OpLine *line) {
    const TtOp *op = line->op;
    tt_text_printf(line->out, "\"" TT_DIALECT "%s\"(", tt_op_info(op->kind)->name);
    put_values(line, "", (TtOperands){op->operands, op->operand_count});
    put(line, ")");
    if (tt_op_info(op->kind)->operands[1].name)
        put_properties(line);
    put(line, " : (");
    for (uint32_t i = 0; i < op->operand_count; i++)
        put_type(line, i ? ", !" TT_DIALECT : "!" TT_DIALECT, op->operands[i]);
    put(line, ") -> (");
    for (uint32_t i = 0; i < op->result_count; i++)
        put_type(line, i ? ", !" TT_DIALECT : "!" TT_DIALECT, &op->results[i]);
    put(line, ")");
}

// tt_text_write_op, with the choice of 13.4's names for ops that it renamed.
static void write_op(TtText *out, const TtOp *op, const TtValueNames *names, bool newest_names) {
    const OpLine line = {out, op, names};
    put_results(&line);
    if (needs_generic_form(op)) {
        put_generic(&line);
        return;
    }
    put(&line, op->kind == TT_OP_POW && newest_names ? "fpowf" : tt_op_info(op->kind)->name);
    write_clauses(out, op, TT_LEADING);
    switch (op->kind) {
    case TT_OP_CONSTANT: break;
    case TT_OP_FOR: put_for(&line); break;
    case TT_OP_LOOP: put_loop(&line); break;
    case TT_OP_MAKE_TENSOR_VIEW: put_tensor_view(&line); break;
    case TT_OP_IF:
        put_operands(&line);
        put_result_types(&line, " -> (", ")");
        break;
    default:
        put_operands(&line);
        write_clauses(out, op, TT_TRAILING);
        put_signature(&line);
    }
    if (tt_op_info(op->kind)->op_class == TT_CLASS_COMBINE) {
        put(&line, " ");
        write_arguments(out, op->regions, names);
    }
}

void tt_text_write_op(TtText *out, const TtOp *op, const TtValueNames *names) {
    write_op(out, op, names, false);
}

// ---- Locations ----

// Debug information is written as aliases, which go after the module.
// A zeroed set is empty and ready.
typedef struct {
    TtText definitions;
    const char **by_id; // the alias of each node that has one so far
    size_t capacity;
    TtMap by_text; // so that equal nodes share an alias
    TtArena arena;
} Aliases;

static const char *alias_of(Aliases *aliases, const TtDebug *node);

static void put_name(TtText *out, const char *before, const char *name) {
    tt_text_puts(out, before);
    write_string(out, name, name ? strlen(name) : 0);
}

static void put_node(TtText *out, Aliases *aliases, const char *before, const TtDebug *node) {
    tt_text_puts(out, before);
    tt_text_puts(out, node ? alias_of(aliases, node) : "unknown");
}

static void describe_subprogram(TtText *out, Aliases *aliases, const TtDebug *node) {
    put_node(out, aliases, "#" TT_DIALECT "di_subprogram<file = ", node->file);
    tt_text_printf(out, ", line = %u", node->line);
    put_name(out, ", name = ", node->name);
    put_name(out, ", linkageName = ", node->linkage_name);
    put_node(out, aliases, ", compileUnit = ", node->scope);
    if (node->scope_line)
        tt_text_printf(out, ", scopeLine = %u", node->scope_line);
}

static void describe(TtText *out, Aliases *aliases, const TtDebug *node) {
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
static const char *define(Aliases *aliases, const TtDebug *node, TtText *text) {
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

static const char *alias_of(Aliases *aliases, const TtDebug *node) {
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

static void spell_location(TtText *out, Aliases *aliases, const TtDebug *location) {
    put_node(out, aliases, " loc(", location);
    tt_text_putc(out, ')');
}

// And frees them.
static void spell_aliases(TtText *out, Aliases *aliases) {
    tt_text_puts(out, tt_text_string(&aliases->definitions));
    out->failed |= aliases->definitions.failed;
    tt_text_free(&aliases->definitions);
    free((void *)aliases->by_id);
    tt_map_free(&aliases->by_text);
    tt_arena_free(&aliases->arena);
}

// ---- The module ----

typedef struct {
    TtText *out;
    TtPrintOptions options;
    Aliases aliases;
    TtValueNames names;
    bool newest_names;
    // For those who ask where things were written.
    const TtEntry *entry, *listed;
    uint32_t *lines; // of the listed entry's ops
    bool moves_positions;
    size_t counted; // newlines, up to this offset
    uint32_t newlines;
} Printer;

// Notes that a line's op or keyword starts at `offset`, or after the results that stand there.
static uint32_t note_position(Printer *printer, TtPosition *position, size_t offset, int depth) {
    const char *text = printer->out->data;
    if (printer->out->failed || !(printer->lines || printer->moves_positions))
        return 0;
    for (; printer->counted < offset; printer->counted++)
        printer->newlines += text[printer->counted] == '\n';
    size_t results = text[offset] == '%' ? strcspn(text + offset, "=") + strlen("= ") : 0;
    if (printer->moves_positions)
        *position =
            (TtPosition){printer->newlines + 1, 2 * (uint32_t)depth + (uint32_t)results + 1};
    return printer->newlines + 1;
}

static void indent(const Printer *printer, int depth) {
    for (int i = 0; i < depth; i++)
        tt_text_puts(printer->out, "  ");
}

static void end_line(Printer *printer, const TtDebug *location) {
    if (location && printer->options.locations)
        spell_location(printer->out, &printer->aliases, location);
    tt_text_putc(printer->out, '\n');
}

// `depth` is that of the region's owner.
static void print_region(Printer *printer, const TtRegion *region, int depth) {
    tt_text_puts(printer->out, " {\n");
    for (TtOp *op = region->first; op; op = op->next) {
        indent(printer, depth + 1);
        size_t start = printer->out->length;
        write_op(printer->out, op, &printer->names, printer->newest_names);
        uint32_t line = note_position(printer, &op->position, start, depth + 1);
        if (printer->entry == printer->listed)
            printer->lines[op->id] = line;
        for (int i = 0; i < tt_op_info(op->kind)->regions && op->regions[i].first; i++) {
            tt_text_puts(printer->out, i ? " else" : "");
            print_region(printer, &op->regions[i], depth + 1);
        }
        end_line(printer, op->location);
    }
    indent(printer, depth);
    tt_text_putc(printer->out, '}');
}

static void print_entry(Printer *printer, TtEntry *entry) {
    TtText *out = printer->out;
    printer->entry = entry;
    if (tt_value_names_init(&printer->names, entry, printer->options.renumber)) {
        indent(printer, 1);
        size_t start = out->length;
        tt_text_puts(out, "entry ");
        note_position(printer, &entry->position, start, 1);
        write_symbol(out, entry->name);
        write_arguments(out, &entry->body, &printer->names);
        if (entry->hints && entry->hints->count) {
            tt_text_puts(out, " optimization_hints = ");
            write_hints(out, entry->hints);
        }
        print_region(printer, &entry->body, 1);
        end_line(printer, entry->location);
    } else {
        out->failed = true;
    }
    tt_value_names_free(&printer->names);
}

static void print_global(Printer *printer, TtGlobal *global) {
    TtText *out = printer->out;
    indent(printer, 1);
    size_t start = out->length;
    tt_text_printf(out, "global %s%s", global->is_private ? "private " : "",
                   global->is_constant ? "constant " : "");
    note_position(printer, &global->position, start, 1);
    write_symbol(out, global->name);
    if (global->alignment)
        tt_text_printf(out, " alignment = %" PRId64, global->alignment);
    tt_text_putc(out, ' ');
    write_constant(out, global->value, global->type);
    end_line(printer, global->location);
}

static bool predates_13_4(void *unused, TtOp *op) {
    const TtAttributes *attributes = &op->attributes;
    (void)unused;
    for (uint32_t i = 0; i < op->result_count; i++)
        if (op->results[i].type->element == TT_F8E5M3FNU)
            return false;
    return tt_op_info(op->kind)->since < TT_V13_4 && !attributes->saturating &&
           !attributes->inbounds && attributes->rounding != TT_ROUND_NEAREST_AWAY;
}

static void print_globals(Printer *printer, const TtModule *module) {
    for (TtGlobal *global = module->globals; global; global = global->next)
        print_global(printer, global);
}

static void print_module(Printer printer, const TtModule *module) {
    TtText *out = printer.out;
    // 13.4 renamed an op. Its new name is for text that no older parser could read anyway.
    for (const TtEntry *entry = module->entries; entry; entry = entry->next)
        printer.newest_names |= !tt_region_walk(&entry->body, predates_13_4, NULL);

    tt_text_puts(out, TT_DIALECT "module ");
    write_symbol(out, module->name);
    if (module->language != TT_TILE_IR) {
        tt_text_printf(out, " attributes {" TT_LANGUAGE_KEY " = \"%s\"%s}",
                       tt_language_info(module->language)->name,
                       module->unfused ? ", " TT_UNFUSED_KEY : "");
    } else if (module->producer) {
        tt_text_puts(out, " attributes {producer = ");
        write_string(out, module->producer, strlen(module->producer));
        tt_text_putc(out, '}');
    }
    tt_text_puts(out, " {\n");
    print_globals(&printer, module);
    for (TtEntry *entry = module->entries; entry; entry = entry->next)
        print_entry(&printer, entry);
    tt_text_puts(out, "}\n");
    spell_aliases(out, &printer.aliases);
}

void tt_text_write(TtText *out, const TtModule *module, const TtPrintOptions *options) {
    print_module((Printer){.out = out, .options = options ? *options : (TtPrintOptions){0}},
                 module);
}

void tt_text_write_globals(TtText *out, const TtModule *module) {
    print_globals(&(Printer){.out = out}, module);
}

bool tt_text_op_lines(const TtModule *module, const TtEntry *entry, uint32_t *lines) {
    TtText text = {0};
    print_module(
        (Printer){.out = &text, .listed = tt_module_entry(module, entry->name), .lines = lines},
        module);
    bool ok = !text.failed;
    tt_text_free(&text);
    return ok;
}

bool tt_text_become_source(TtModule *module, const TtPrintOptions *options) {
    TtText text = {0};
    print_module((Printer){.out = &text, .options = *options, .moves_positions = true}, module);
    TtSource *source = &module->source;
    source->text = text.failed ? NULL : tt_arena_string(&module->arena, text.data, text.length);
    source->length = source->text ? text.length : 0;
    tt_text_free(&text);
    return source->text != NULL;
}
