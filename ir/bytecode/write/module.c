// The header, the sections, and the globals and entries that they declare.
#include "ir/bytecode/bytecode.h"
#include "ir/bytecode/write/writer.h"

void tt_bc_require(TtBcWriter *writer, TtVersion since, const char *what, ...) {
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
    tt_bc_put_fixed(file, (unsigned)id | (alignment > 1 ? TT_SECTION_ALIGNED : 0U), 1);
    tt_bc_put_varint(file, contents->length);
    if (alignment > 1) {
        tt_bc_put_varint(file, alignment);
        tt_bc_pad(file, alignment);
    }
    tt_bc_put_text(file, contents);
}

static void put_global(TtBcWriter *writer, TtText *out, const TtGlobal *global) {
    writer->global = global;
    if (global->is_private || global->is_constant)
        tt_bc_require(writer, TT_V13_3, "the %s global @%s",
                      global->is_constant ? "constant" : "private", global->name);
    tt_bc_put_name(writer, out, global->name);
    tt_bc_put_type(writer, out, global->type);
    tt_bc_put_constant(writer, out, global->type->element, global->value);
    tt_bc_put_varint(out, (uint64_t)global->alignment);
    if (writer->version >= TT_V13_3) {
        tt_bc_put_varint(out, global->is_private);
        tt_bc_put_varint(out, global->is_constant);
    }
}

static void put_globals(TtBcWriter *writer, TtText *file) {
    TtText section = {0};
    tt_bc_put_varint(&section, writer->module->global_count);
    for (const TtGlobal *global = writer->module->globals; global; global = global->next)
        put_global(writer, &section, global);
    put_section(file, TT_SECTION_GLOBALS, 1, &section);
}

static void put_entry(TtBcWriter *writer, TtText *out, const TtEntry *entry) {
    writer->entry = entry;
    tt_bc_put_fixed(&writer->location_starts, writer->locations.length / 8, 4);
    tt_bc_add_location(writer, entry->location);

    bool has_hints = entry->hints && entry->hints->count > 0;
    tt_bc_put_name(writer, out, entry->name);
    tt_bc_put_signature(writer, out, &entry->body);
    tt_bc_put_fixed(out, TT_FUNCTION_ENTRY | (has_hints ? TT_FUNCTION_HINTS : 0U), 1);
    tt_bc_put_varint(out, writer->location_starts.length / 4);
    if (has_hints) {
        tt_bc_put_varint(out, TT_TAG_HINTS);
        tt_bc_put_hints(writer, out, entry->hints);
    }
    TtText code = {0};
    tt_bc_put_body(writer, &code);
    tt_bc_put_varint(out, code.length);
    tt_bc_put_text(out, &code);
}

static void put_entries(TtBcWriter *writer, TtText *file) {
    TtText section = {0};
    tt_bc_put_varint(&section, writer->module->entry_count);
    for (const TtEntry *entry = writer->module->entries; entry; entry = entry->next)
        put_entry(writer, &section, entry);
    put_section(file, TT_SECTION_FUNCTIONS, 8, &section);
}

static void put_array(TtText *section, TtText *items, size_t item_bytes) {
    tt_bc_put_varint(section, items->length / item_bytes);
    tt_bc_pad(section, item_bytes);
    tt_bc_put_text(section, items);
}

static void put_debug(TtBcWriter *writer, TtText *file) {
    TtText section = {0};
    if (writer->debug.count == 0) {
        // NVIDIA's reader fails on an empty table, so it gets a node for an unknown location.
        TtText unknown = {0};
        tt_bc_put_varint(&unknown, 0);
        tt_bc_pool_add(&writer->debug, &unknown);
    }
    put_array(&section, &writer->location_starts, 4);
    put_array(&section, &writer->locations, 8);
    tt_bc_put_pool(&section, &writer->debug, 4);
    put_section(file, TT_SECTION_DEBUG, 8, &section);
}

static void put_table(TtText *file, TtSection id, const TtBcPool *pool, size_t offset_bytes) {
    TtText section = {0};
    tt_bc_put_pool(&section, pool, offset_bytes);
    put_section(file, id, offset_bytes, &section);
}

static void put_module(TtBcWriter *writer, TtText *file) {
    tt_text_append(file, TT_BC_MAGIC, sizeof TT_BC_MAGIC);
    tt_bc_put_fixed(file, TT_BC_MAJOR, 1);
    tt_bc_put_fixed(file, writer->version, 1);
    tt_bc_put_fixed(file, 0, 2);
    if (writer->module->globals)
        put_globals(writer, file);
    put_entries(writer, file);
    put_table(file, TT_SECTION_CONSTANTS, &writer->constants, 8);
    put_debug(writer, file);
    put_table(file, TT_SECTION_TYPES, &writer->types, 4);
    // The producer is only a remark, so older versions do without it.
    if (writer->module->producer && writer->version >= TT_V13_3) {
        TtText section = {0};
        tt_bc_put_name(writer, &section, writer->module->producer);
        put_section(file, TT_SECTION_PRODUCER, 1, &section);
    }
    put_table(file, TT_SECTION_STRINGS, &writer->strings, 4);
    tt_bc_put_fixed(file, TT_SECTION_END, 1);
}

bool tt_bytecode_write(TtText *out, const TtModule *module, TtVersion version, TtError *error) {
    if (version < TT_V13_1 || version > TT_NEWEST)
        return tt_fail(error, TT_BAD_INPUT, "tiletest writes bytecode 13.1 to 13.%d, not 13.%d",
                       TT_NEWEST, version);
    TtBcWriter writer = {.module = module, .version = version, .error = error};
    writer.type_indices = TT_NEW(&writer.scratch, size_t, module->types.count);
    writer.debug_indices = TT_NEW(&writer.scratch, size_t, module->debug_count);
    TtText file = {.failed = !writer.type_indices || !writer.debug_indices};
    if (!file.failed)
        put_module(&writer, &file);
    if (!writer.failed && file.length > UINT32_MAX) // tables have offsets of 32 bits
        writer.failed = !tt_fail(error, TT_BAD_INPUT, "the bytecode would take more than 4 GiB");
    if (!writer.failed && !file.failed)
        tt_bc_put_text(out, &file);
    if (!writer.failed && (file.failed || out->failed))
        writer.failed = !tt_fail_memory(error);
    tt_text_free(&file);
    tt_bc_pool_free(&writer.strings);
    tt_bc_pool_free(&writer.types);
    tt_bc_pool_free(&writer.constants);
    tt_bc_pool_free(&writer.debug);
    tt_arena_free(&writer.scratch);
    return !writer.failed;
}
