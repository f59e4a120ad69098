// Writes a module as bytecode. The first failure stays, and later work is harmless.
#include <stdlib.h>
#include <string.h>

#include "ir/base/map.h"
#include "ir/bytecode/bytecode.h"
#include "ir/bytecode/format.h"

// A table that is being filled. Equal items share an index. A zeroed pool is empty and ready.
typedef struct {
    TtText data;
    size_t *starts; // of each item, in the data
    size_t count, capacity;
    TtMap indices; // from an item's bytes to its index, both kept in the arena
    TtArena arena;
} BytecodeItems;

typedef struct {
    const TtModule *module;
    TtVersion version;
    TtError *error;
    bool failed;
    // What a refusal is blamed on: the op if there is one, else the entry, else the global.
    const TtOp *op;
    const TtEntry *entry;
    const TtGlobal *global;
    BytecodeItems strings, types, constants, debug;
    size_t *type_indices, *debug_indices; // by id, plus one; 0 until it is in its pool
    size_t *value_indices;                // likewise, among the values that are in scope
    size_t live_count;
    TtText location_starts, locations; // the first two arrays of the debug section
    TtArena scratch;
} BytecodeWriter;

// ---- Bytes and pools ----

static void put_fixed(TtText *out, uint64_t value, size_t bytes) {
    uint8_t data[8];
    for (size_t i = 0; i < bytes; i++)
        data[i] = (uint8_t)(value >> (8 * i));
    tt_text_append(out, data, bytes);
}

static void put_varint(TtText *out, uint64_t value) {
    for (; value >= 0x80; value >>= 7)
        put_fixed(out, value | 0x80, 1);
    put_fixed(out, value, 1);
}

static void put_signed(TtText *out, int64_t value) {
    uint64_t doubled = (uint64_t)value << 1;
    put_varint(out, value < 0 ? ~doubled : doubled);
}

static void put_integers(TtText *out, const int64_t *items, size_t count, size_t bytes) {
    put_varint(out, count);
    for (size_t i = 0; i < count; i++)
        put_fixed(out, (uint64_t)items[i], bytes);
}

// Frees the part.
static void put_text(TtText *out, TtText *part) {
    tt_text_append(out, tt_text_string(part), part->length);
    out->failed |= part->failed;
    tt_text_free(part);
}

static void pad(TtText *out, size_t alignment) {
    while (out->length % alignment != 0 && !out->failed)
        put_fixed(out, TT_BC_PADDING, 1);
}

static const size_t *add_new(BytecodeItems *pool, TtText *item) {
    const char *key = tt_arena_string(&pool->arena, tt_text_string(item), item->length);
    size_t *index = tt_arena_copy(&pool->arena, &pool->count, 1, sizeof *index);
    if (!key || !index || !TT_RESERVE(pool->starts, pool->capacity, pool->count + 1))
        return NULL;
    void **slot = tt_map_put(&pool->indices, key, item->length);
    if (!slot)
        return NULL;
    *slot = index;
    pool->starts[pool->count++] = pool->data.length;
    put_text(&pool->data, item);
    return index;
}

// Frees the item, and returns its index in the pool.
static size_t pool_add(BytecodeItems *pool, TtText *item) {
    const size_t *index = tt_map_get(&pool->indices, tt_text_string(item), item->length);
    pool->data.failed |= item->failed;
    if (!index)
        index = add_new(pool, item);
    pool->data.failed |= !index;
    tt_text_free(item);
    return index ? *index : 0;
}

static void put_pool(TtText *out, const BytecodeItems *pool, size_t offset_bytes) {
    put_varint(out, pool->count);
    pad(out, offset_bytes);
    for (size_t i = 0; i < pool->count; i++)
        put_fixed(out, pool->starts[i], offset_bytes);
    tt_text_append(out, tt_text_string(&pool->data), pool->data.length);
    out->failed |= pool->data.failed;
}

static void pool_free(BytecodeItems *pool) {
    tt_text_free(&pool->data);
    free(pool->starts);
    tt_map_free(&pool->indices);
    tt_arena_free(&pool->arena);
}

// ---- What goes into the pools ----

// This and those below put a thing into its pool, and write its index.
static void put_string(BytecodeWriter *writer, TtText *out, TtString string) {
    TtText item = {0};
    tt_text_append(&item, string.data, string.length);
    put_varint(out, pool_add(&writer->strings, &item));
}

static void put_name(BytecodeWriter *writer, TtText *out, const char *name) {
    put_string(writer, out, (TtString){name, strlen(name)});
}

// Flags that say whether a type has its one optional field, in the versions that lead with them.
static void put_leading_flag(BytecodeWriter *writer, TtText *item, TtVersion since, bool present) {
    if (writer->version >= since)
        put_varint(item, present);
}

static void require(BytecodeWriter *writer, TtVersion since, const char *what, ...) TT_PRINTF(3, 4);

static void put_number_type(BytecodeWriter *writer, TtText *out, TtElement element);

static void encode_element(BytecodeWriter *writer, TtText *item, TtElement element,
                           TtElement pointee) {
    TtTypeCode code = tt_bc_element_code(element);
    require(writer, code.since, "the type %s", tt_format(element)->name);
    put_varint(item, code.tag);
    if (element == TT_PTR) {
        put_leading_flag(writer, item, TT_V13_4, false);
        put_number_type(writer, item, pointee);
    }
}

static void put_element(BytecodeWriter *writer, TtText *out, TtElement element, TtElement pointee) {
    TtText item = {0};
    encode_element(writer, &item, element, pointee);
    put_varint(out, pool_add(&writer->types, &item));
}

static void put_number_type(BytecodeWriter *writer, TtText *out, TtElement element) {
    put_element(writer, out, element, element);
}

static void put_type(BytecodeWriter *writer, TtText *out, const TtType *type);

static void encode_tile_view(BytecodeWriter *writer, TtText *item, const TtType *type) {
    size_t rank = (size_t)type->rank;
    bool padded = type->padding != TT_PAD_NONE;
    put_leading_flag(writer, item, TT_V13_3, padded);
    put_integers(item, type->shape, rank, 4);
    if (type->kind == TT_STRIDED_VIEW)
        put_integers(item, type->strides, rank, 4);
    put_type(writer, item, type->tensor);
    if (type->kind == TT_GATHER_SCATTER_VIEW) {
        put_varint(item, type->sparse_dim);
    } else {
        put_varint(item, rank);
        for (size_t axis = 0; axis < rank; axis++)
            put_fixed(item, (uint64_t)type->dim_map[axis], 4);
    }
    if (writer->version < TT_V13_3)
        put_varint(item, padded);
    if (padded)
        put_varint(item, type->padding - 1);
}

static void require_kind(BytecodeWriter *writer, const TtType *type, TtVersion since) {
    if (since <= writer->version)
        return;
    TtText text = {0};
    tt_type_print(&text, type);
    require(writer, since, "the type %s", tt_text_string(&text));
    tt_text_free(&text);
}

static void encode_type(BytecodeWriter *writer, TtText *item, const TtType *type) {
    TtTypeCode code = tt_bc_kind_code(type->kind);
    require_kind(writer, type, code.since);
    put_varint(item, code.tag);
    if (tt_is_tile_view(type)) {
        encode_tile_view(writer, item, type);
    } else if (type->kind == TT_TENSOR_VIEW) {
        put_leading_flag(writer, item, TT_V13_4, false);
        put_number_type(writer, item, type->element);
        put_integers(item, type->shape, (size_t)type->rank, 8);
        put_integers(item, type->strides, (size_t)type->rank, 8);
    } else if (type->kind == TT_TILE) {
        put_element(writer, item, type->element, type->pointee);
        put_integers(item, type->shape, (size_t)type->rank, 8);
    }
}

static void put_type(BytecodeWriter *writer, TtText *out, const TtType *type) {
    size_t *known = &writer->type_indices[type->id];
    if (*known == 0) {
        TtText item = {0};
        if (type->bare)
            encode_element(writer, &item, type->element, type->pointee);
        else
            encode_type(writer, &item, type);
        *known = 1 + pool_add(&writer->types, &item);
    }
    put_varint(out, *known - 1);
}

// Writes a count and the types of that many values.
static void put_types(BytecodeWriter *writer, TtText *out, const TtValue *values, uint32_t count) {
    put_varint(out, count);
    for (uint32_t i = 0; i < count; i++)
        put_type(writer, out, values[i].type);
}

static void put_signature(BytecodeWriter *writer, TtText *out, const TtRegion *body) {
    TtText item = {0};
    put_varint(&item, TT_TAG_FUNCTION);
    put_types(writer, &item, body->arguments, body->argument_count);
    put_varint(&item, 0);
    put_varint(out, pool_add(&writer->types, &item));
}

// A splat is a whole byte of zeros or of ones.
static void pack_booleans(TtText *item, const uint8_t *elements, size_t count) {
    put_varint(item, (count + 7) / 8);
    for (size_t first = 0; first < count; first += 8) {
        unsigned byte = 0;
        for (size_t i = first; i < count && i < first + 8; i++)
            byte |= (unsigned)elements[i] << (i - first);
        put_fixed(item, count == 1 && byte ? 0xFF : byte, 1);
    }
}

static void pack_numbers(TtText *item, TtElement element, TtConstant value) {
    size_t bytes = tt_bc_element_bytes(element);
    unsigned padding = tt_format(element)->padding_bits;
    put_varint(item, value.count * bytes);
    for (size_t i = 0; i < value.count; i++)
        put_fixed(item, tt_element_get(element, value.data, i) >> padding, bytes);
}

static void put_constant(BytecodeWriter *writer, TtText *out, TtElement element, TtConstant value) {
    TtText item = {0};
    if (element == TT_I1)
        pack_booleans(&item, value.data, value.count);
    else
        pack_numbers(&item, element, value);
    put_varint(out, pool_add(&writer->constants, &item));
}

static size_t debug_index(BytecodeWriter *writer, const TtDebug *node);

static void put_node(BytecodeWriter *writer, TtText *item, const TtDebug *node) {
    put_varint(item, debug_index(writer, node));
}

static void encode_node(BytecodeWriter *writer, TtText *item, const TtDebug *node) {
    switch (node->kind) {
    case TT_DI_FILE:
        put_varint(item, TT_TAG_FILE);
        put_name(writer, item, node->name);
        put_name(writer, item, node->directory);
        return;
    case TT_DI_COMPILE_UNIT:
        put_varint(item, TT_TAG_COMPILE_UNIT);
        put_node(writer, item, node->file);
        return;
    case TT_DI_SUBPROGRAM:
        put_varint(item, TT_TAG_SUBPROGRAM);
        put_node(writer, item, node->file);
        put_varint(item, node->line);
        put_name(writer, item, node->name);
        put_name(writer, item, node->linkage_name);
        put_node(writer, item, node->scope);
        put_varint(item, node->scope_line);
        return;
    case TT_DI_CALL_SITE:
        put_varint(item, TT_TAG_CALL_SITE);
        put_node(writer, item, node->callee);
        put_node(writer, item, node->caller);
        return;
    case TT_DI_LEXICAL_BLOCK:
        put_varint(item, TT_TAG_LEXICAL_BLOCK);
        put_node(writer, item, node->scope);
        put_node(writer, item, node->file);
        break;
    case TT_DI_LOCATION:
        put_varint(item, TT_TAG_LOCATION);
        put_node(writer, item, node->scope);
        put_name(writer, item, node->name);
        break;
    }
    put_varint(item, node->line);
    put_varint(item, node->column);
}

// Bytecode cannot hold a location without a scope, and a call site of two such says nothing.
static bool is_unknown(const TtDebug *node) {
    if (node && node->kind == TT_DI_CALL_SITE)
        return is_unknown(node->callee) && is_unknown(node->caller);
    return !node || (node->kind == TT_DI_LOCATION && !node->scope);
}

// Debug nodes count from 1.
static size_t debug_index(BytecodeWriter *writer, const TtDebug *node) {
    if (is_unknown(node))
        return 0;
    size_t *known = &writer->debug_indices[node->id];
    if (*known == 0) {
        TtText item = {0};
        encode_node(writer, &item, node);
        *known = 1 + pool_add(&writer->debug, &item);
    }
    return *known;
}

// Notes the location of the next entry or op.
static void add_location(BytecodeWriter *writer, const TtDebug *location) {
    put_fixed(&writer->locations, debug_index(writer, location), 8);
}

// ---- Attributes ----

static void put_scalar(BytecodeWriter *writer, TtText *out, TtScalar scalar) {
    const TtFormat *format = tt_format(scalar.element);
    uint64_t stored = scalar.bits >> format->padding_bits;
    if (scalar.element == TT_I1) {
        put_varint(out, TT_TAG_BOOL);
        put_fixed(out, stored, 1);
        return;
    }
    put_varint(out, tt_is_float(scalar.element) ? TT_TAG_FLOAT : TT_TAG_INTEGER);
    put_number_type(writer, out, scalar.element);
    if (tt_is_integer(scalar.element))
        put_varint(out, stored);
    else if (format->bits <= 8)
        put_fixed(out, stored, 1);
    else
        put_signed(out, tt_integer_signed(TT_I64, stored));
}

static void put_hint(BytecodeWriter *writer, TtText *out, const TtHint *hint) {
    put_name(writer, out, hint->name);
    if (!hint->string) {
        put_scalar(writer, out, hint->value);
        return;
    }
    put_varint(out, TT_TAG_STRING);
    put_name(writer, out, hint->string);
}

static void put_hints(BytecodeWriter *writer, TtText *out, const TtHints *hints) {
    put_varint(out, hints->count);
    for (size_t g = 0; g < hints->count; g++) {
        const TtHintGroup *group = &hints->groups[g];
        put_name(writer, out, group->architecture);
        put_varint(out, TT_TAG_DICTIONARY);
        put_varint(out, group->count);
        for (size_t i = 0; i < group->count; i++)
            put_hint(writer, out, &group->hints[i]);
    }
}

static void put_pair(TtText *out, bool has_first, int64_t first, bool has_second, int64_t second) {
    put_fixed(out, (has_first ? 1U : 0U) | (has_second ? 2U : 0U), 1);
    if (has_first)
        put_signed(out, first);
    if (has_second)
        put_signed(out, second);
}

static void put_assumption(TtText *out, const TtAssumption *a) {
    switch (a->kind) {
    case TT_DIV_BY:
        put_varint(out, TT_TAG_DIV_BY);
        put_varint(out, a->divisor);
        put_pair(out, a->has_every, a->every, a->has_along, a->along);
        break;
    case TT_BOUNDED:
        put_varint(out, TT_TAG_BOUNDED);
        put_pair(out, a->has_lower, a->lower, a->has_upper, a->upper);
        break;
    case TT_SAME_ELEMENTS:
        put_varint(out, TT_TAG_SAME_ELEMENTS);
        put_integers(out, a->same_elements.items, a->same_elements.count, 8);
        break;
    }
}

static void put_identities(BytecodeWriter *writer, TtText *out, const TtAttributes *attributes) {
    put_varint(out, attributes->identity_count);
    for (size_t i = 0; i < attributes->identity_count; i++)
        put_scalar(writer, out, attributes->identities[i]);
}

static void put_inbounds(TtText *out, const TtOp *op) {
    uint32_t rank = tt_op_operands(op, TT_OPERAND_INDICES).count;
    put_varint(out, rank);
    for (uint32_t axis = 0; axis < rank; axis++)
        put_fixed(out, op->attributes.inbounds >> axis & 1, 1);
}

static void put_attribute(BytecodeWriter *writer, TtText *out, TtAttributeKind kind) {
    const TtOp *op = writer->op;
    const TtAttributes *a = &op->attributes;
    switch (kind) {
    case TT_ATTR_SYMBOL:
    case TT_ATTR_MESSAGE:
    case TT_ATTR_FORMAT: put_string(writer, out, a->string); break;
    case TT_ATTR_VALUE: put_constant(writer, out, op->results[0].type->element, a->value); break;
    case TT_ATTR_PERMUTATION:
        put_integers(out, a->permutation.items, a->permutation.count, 4);
        break;
    case TT_ATTR_IDENTITIES: put_identities(writer, out, a); break;
    case TT_ATTR_ASSUMPTION: put_assumption(out, a->assumption); break;
    case TT_ATTR_HINTS: put_hints(writer, out, a->hints); break;
    case TT_ATTR_INBOUNDS: put_inbounds(out, op); break;
    default:
        if (tt_attribute_info(kind)->form != TT_FORM_FLAG)
            put_varint(out, (uint64_t)tt_attribute_get(a, kind));
    }
}

// Whether the attribute of the writer's op says more than leaving it out would.
static bool attribute_is_set(const BytecodeWriter *writer, TtAttributeKind kind) {
    const TtAttributes *attributes = &writer->op->attributes;
    switch (kind) {
    case TT_ATTR_OPTIONAL_SCOPE: return attributes->has_scope;
    case TT_ATTR_HINTS: return attributes->hints != NULL;
    case TT_ATTR_INBOUNDS: return attributes->inbounds != 0;
    default: break;
    }
    TtAttributes defaults = tt_default_attributes(writer->op->kind);
    return tt_attribute_get(attributes, kind) != tt_attribute_get(&defaults, kind);
}

// ---- Ops ----

static void make_live(BytecodeWriter *writer, const TtValue *values, uint32_t count) {
    for (uint32_t i = 0; i < count; i++)
        writer->value_indices[values[i].id] = ++writer->live_count;
}

// Before 13.4 a conversion had one mode, or two into f8E8M0FNU.
static void require_ftof(BytecodeWriter *writer, const TtOp *op) {
    TtElement to = op->results[0].type->element;
    if (to != TT_F8E8M0FNU && op->attributes.rounding != TT_ROUND_NEAREST_EVEN)
        require(writer, TT_V13_4, "`ftof` with rounding<%s>",
                tt_attribute_info(TT_ATTR_ROUNDING)->words[op->attributes.rounding]);
}

static void require_op(BytecodeWriter *writer, const TtOp *op) {
    const TtOpInfo *info = tt_op_info(op->kind);
    require(writer, info->since, "`%s`", info->name);
    for (const TtAttributeUse *use = info->attributes; use->kind != TT_ATTR_NONE; use++)
        if (use->since > writer->version && attribute_is_set(writer, use->kind))
            require(writer, use->since, "the attribute `%s` of `%s`",
                    tt_attribute_info(use->kind)->name, info->name);
    if (op->kind == TT_OP_PRINT_TKO && tt_op_operand(op, TT_OPERAND_TOKEN))
        require(writer, TT_V13_2, "`print_tko` with a token");
    if (op->kind == TT_OP_FTOF)
        require_ftof(writer, op);
}

static void put_results(BytecodeWriter *writer, TtText *out, const TtOp *op, TtOpLayout layout) {
    if (layout.counts_results)
        put_types(writer, out, op->results, layout.has_tokens ? op->result_count : 0);
    else
        for (uint32_t i = 0; i < op->result_count; i++)
            put_type(writer, out, op->results[i].type);
}

static uint32_t group_start(const TtOp *op, int group) {
    return group > 0 ? op->group_end[group - 1] : 0;
}

static uint64_t flags_of(const BytecodeWriter *writer, const TtOp *op, TtOpLayout layout) {
    const TtOpInfo *info = tt_op_info(op->kind);
    uint64_t flags = 0;
    unsigned bit = 0;
    for (const TtAttributeUse *use = info->attributes; use->kind != TT_ATTR_NONE; use++)
        if (use->since <= writer->version && tt_attribute_info(use->kind)->optional)
            flags |= (uint64_t)attribute_is_set(writer, use->kind) << bit++;
    for (int group = 0; group < layout.groups; group++)
        if (info->operands[group].arity == TT_OPTIONAL)
            flags |= (uint64_t)(op->group_end[group] > group_start(op, group)) << bit++;
    return flags;
}

static void put_attributes(BytecodeWriter *writer, TtText *out, const TtOp *op) {
    const TtAttributeUse *use = tt_op_info(op->kind)->attributes;
    for (; use->kind != TT_ATTR_NONE; use++)
        if (use->since <= writer->version &&
            (!tt_attribute_info(use->kind)->optional || attribute_is_set(writer, use->kind)))
            put_attribute(writer, out, use->kind);
}

static void put_operands(BytecodeWriter *writer, TtText *out, const TtOp *op, TtOpLayout layout) {
    if (layout.counts_operands)
        put_varint(out, op->operand_count);
    for (int group = 0; group < layout.groups; group++) {
        uint32_t start = group_start(op, group);
        if (!layout.counts_operands && tt_op_info(op->kind)->operands[group].arity == TT_MANY)
            put_varint(out, op->group_end[group] - start);
        for (uint32_t i = start; i < op->group_end[group]; i++) {
            size_t index = writer->value_indices[op->operands[i]->id];
            if (index == 0)
                require(writer, TT_V13_2, "a use of the token that `print_tko` gives");
            else
                put_varint(out, index - 1);
        }
    }
}

static void put_ops(BytecodeWriter *writer, TtText *out, const TtRegion *region);

static void put_region(BytecodeWriter *writer, TtText *out, const TtRegion *region) {
    put_varint(out, region->first != NULL);
    if (!region->first)
        return;
    put_types(writer, out, region->arguments, region->argument_count);
    size_t count = 0;
    for (const TtOp *op = region->first; op; op = op->next)
        count++;
    put_varint(out, count);
    put_ops(writer, out, region);
}

static void put_op(BytecodeWriter *writer, TtText *out, const TtOp *op) {
    const TtOpInfo *info = tt_op_info(op->kind);
    TtOpLayout layout = tt_bc_layout(op->kind, writer->version);
    writer->op = op;
    require_op(writer, op);
    add_location(writer, op->location);
    put_varint(out, info->opcode);
    put_results(writer, out, op, layout);
    if (layout.has_flags)
        put_varint(out, flags_of(writer, op, layout));
    put_attributes(writer, out, op);
    put_operands(writer, out, op, layout);
    if (info->regions > 0)
        put_varint(out, (uint64_t)info->regions);
    for (int i = 0; i < info->regions; i++)
        put_region(writer, out, &op->regions[i]);
    if (layout.has_tokens)
        make_live(writer, op->results, op->result_count);
}

static void put_ops(BytecodeWriter *writer, TtText *out, const TtRegion *region) {
    size_t outer_count = writer->live_count;
    make_live(writer, region->arguments, region->argument_count);
    for (const TtOp *op = region->first; op && !writer->failed; op = op->next)
        put_op(writer, out, op);
    writer->live_count = outer_count;
}

static void put_body(BytecodeWriter *writer, TtText *out) {
    writer->value_indices = TT_NEW(&writer->scratch, size_t, writer->entry->value_count);
    if (writer->value_indices)
        put_ops(writer, out, &writer->entry->body);
    else
        out->failed = true;
    writer->op = NULL;
}

// ---- The header and the sections ----

// Fails, saying that `what` needs the version, if ours is older.
static TT_PRINTF(3, 4) void require(BytecodeWriter *writer, TtVersion since, const char *what,
                                    ...) {
    if (since <= writer->version || writer->failed)
        return;
    writer->failed = true;
    TtError detail;
    va_list arguments;
    va_start(arguments, what);
    tt_vfail(&detail, TT_BAD_INPUT, what, arguments);
    va_end(arguments);
    tt_fail(writer->error, TT_BAD_INPUT, "bytecode 13.%d cannot hold %s", writer->version,
            detail.message);
    if (writer->op)
        tt_error_at_op(writer->error, writer->module, writer->op);
    else
        tt_error_locate(writer->error, &writer->module->source,
                        writer->entry ? writer->entry->position : writer->global->position);
    tt_error_hint(writer->error, "it needs version 13.%d or later", since);
}

// Frees the contents.
static void put_section(TtText *file, TtSection id, size_t alignment, TtText *contents) {
    put_fixed(file, (unsigned)id | (alignment > 1 ? TT_SECTION_ALIGNED : 0U), 1);
    put_varint(file, contents->length);
    if (alignment > 1) {
        put_varint(file, alignment);
        pad(file, alignment);
    }
    put_text(file, contents);
}

static void put_global(BytecodeWriter *writer, TtText *out, const TtGlobal *global) {
    writer->global = global;
    if (global->is_private || global->is_constant)
        require(writer, TT_V13_3, "the %s global @%s", global->is_constant ? "constant" : "private",
                global->name);
    put_name(writer, out, global->name);
    put_type(writer, out, global->type);
    put_constant(writer, out, global->type->element, global->value);
    put_varint(out, (uint64_t)global->alignment);
    if (writer->version >= TT_V13_3) {
        put_varint(out, global->is_private);
        put_varint(out, global->is_constant);
    }
}

static void put_globals(BytecodeWriter *writer, TtText *file) {
    TtText section = {0};
    put_varint(&section, writer->module->global_count);
    for (const TtGlobal *global = writer->module->globals; global; global = global->next)
        put_global(writer, &section, global);
    put_section(file, TT_SECTION_GLOBALS, 1, &section);
}

static void put_entry(BytecodeWriter *writer, TtText *out, const TtEntry *entry) {
    writer->entry = entry;
    put_fixed(&writer->location_starts, writer->locations.length / 8, 4);
    add_location(writer, entry->location);

    bool has_hints = entry->hints && entry->hints->count > 0;
    put_name(writer, out, entry->name);
    put_signature(writer, out, &entry->body);
    put_fixed(out, TT_FUNCTION_ENTRY | (has_hints ? TT_FUNCTION_HINTS : 0U), 1);
    put_varint(out, writer->location_starts.length / 4);
    if (has_hints) {
        put_varint(out, TT_TAG_HINTS);
        put_hints(writer, out, entry->hints);
    }
    TtText code = {0};
    put_body(writer, &code);
    put_varint(out, code.length);
    put_text(out, &code);
}

static void put_entries(BytecodeWriter *writer, TtText *file) {
    TtText section = {0};
    put_varint(&section, writer->module->entry_count);
    for (const TtEntry *entry = writer->module->entries; entry; entry = entry->next)
        put_entry(writer, &section, entry);
    put_section(file, TT_SECTION_FUNCTIONS, 8, &section);
}

static void put_array(TtText *section, TtText *items, size_t item_bytes) {
    put_varint(section, items->length / item_bytes);
    pad(section, item_bytes);
    put_text(section, items);
}

static void put_debug(BytecodeWriter *writer, TtText *file) {
    TtText section = {0};
    if (writer->debug.count == 0) {
        // NVIDIA's reader fails on an empty table, so it gets a node for an unknown location.
        TtText unknown = {0};
        put_varint(&unknown, 0);
        pool_add(&writer->debug, &unknown);
    }
    put_array(&section, &writer->location_starts, 4);
    put_array(&section, &writer->locations, 8);
    put_pool(&section, &writer->debug, 4);
    put_section(file, TT_SECTION_DEBUG, 8, &section);
}

static void put_table(TtText *file, TtSection id, const BytecodeItems *pool, size_t offset_bytes) {
    TtText section = {0};
    put_pool(&section, pool, offset_bytes);
    put_section(file, id, offset_bytes, &section);
}

static void put_module(BytecodeWriter *writer, TtText *file) {
    tt_text_append(file, TT_BC_MAGIC, sizeof TT_BC_MAGIC);
    put_fixed(file, TT_BC_MAJOR, 1);
    put_fixed(file, writer->version, 1);
    put_fixed(file, 0, 2);
    if (writer->module->globals)
        put_globals(writer, file);
    put_entries(writer, file);
    put_table(file, TT_SECTION_CONSTANTS, &writer->constants, 8);
    put_debug(writer, file);
    put_table(file, TT_SECTION_TYPES, &writer->types, 4);
    // The producer is only a remark, so older versions do without it.
    if (writer->module->producer && writer->version >= TT_V13_3) {
        TtText section = {0};
        put_name(writer, &section, writer->module->producer);
        put_section(file, TT_SECTION_PRODUCER, 1, &section);
    }
    put_table(file, TT_SECTION_STRINGS, &writer->strings, 4);
    put_fixed(file, TT_SECTION_END, 1);
}

bool tt_bytecode_write(TtText *out, const TtModule *module, TtVersion version, TtError *error) {
    if (version < TT_V13_1 || version > TT_NEWEST)
        return tt_fail(error, TT_BAD_INPUT, "tiletest writes bytecode 13.1 to 13.%d, not 13.%d",
                       TT_NEWEST, version);
    if (module->language != TT_TILE_IR)
        return tt_fail(error, TT_UNSUPPORTED, "Tile IR bytecode cannot hold a lowered kernel");
    BytecodeWriter writer = {.module = module, .version = version, .error = error};
    writer.type_indices = TT_NEW(&writer.scratch, size_t, module->types.count);
    writer.debug_indices = TT_NEW(&writer.scratch, size_t, module->debug_count);
    TtText file = {.failed = !writer.type_indices || !writer.debug_indices};
    if (!file.failed)
        put_module(&writer, &file);
    if (!writer.failed && file.length > UINT32_MAX) // tables have offsets of 32 bits
        writer.failed = !tt_fail(error, TT_BAD_INPUT, "the bytecode would take more than 4 GiB");
    if (!writer.failed && !file.failed)
        put_text(out, &file);
    if (!writer.failed && (file.failed || out->failed))
        writer.failed = !tt_fail_memory(error);
    tt_text_free(&file);
    pool_free(&writer.strings);
    pool_free(&writer.types);
    pool_free(&writer.constants);
    pool_free(&writer.debug);
    tt_arena_free(&writer.scratch);
    return !writer.failed;
}
