// The header, the sections, and the globals and entries that they declare.
#include <stdlib.h>
#include <string.h>

#include "ir/bytecode/bytecode.h"
#include "ir/bytecode/read/reader.h"

bool tt_is_bytecode(const void *data, size_t length) {
    return length >= sizeof TT_BC_MAGIC && memcmp(data, TT_BC_MAGIC, sizeof TT_BC_MAGIC) == 0;
}

static void read_header(TtCursor *file) {
    TtBcReader *reader = file->reader;
    if (!tt_is_bytecode(file->at, tt_bc_left(file)))
        tt_bc_malformed(file, "the file does not start as Tile IR bytecode does");
    tt_bc_take(file, sizeof TT_BC_MAGIC);
    unsigned major = (unsigned)tt_bc_fixed(file, 1);
    unsigned minor = (unsigned)tt_bc_fixed(file, 1);
    unsigned tag = (unsigned)tt_bc_fixed(file, 2);
    if (reader->failed)
        return;
    if (major == TT_BC_MAJOR && minor >= TT_V13_1 && minor <= TT_BC_MINOR_13_5 && tag == 0) {
        reader->minor = minor;
        reader->module->version = minor < TT_NEWEST ? (TtVersion)minor : TT_NEWEST;
        return;
    }
    reader->failed = true;
    tt_fail(reader->error, TT_BAD_INPUT,
            "this is Tile IR bytecode %u.%u%s%.0u, and tiletest reads 13.1 to 13.%d", major, minor,
            tag ? "." : "", tag, TT_BC_MINOR_13_5);
    tt_error_hint(reader->error,
                  "have the compiler write a version in that range; cuTile Python's "
                  "export_kernel takes bytecode_version=\"13.%d\"",
                  TT_NEWEST);
}

static TtCursor read_section(TtCursor *file, bool aligned) {
    uint64_t length = tt_bc_varint(file, UINT64_MAX, "the length of a section");
    uint64_t alignment = aligned ? tt_bc_varint(file, UINT32_MAX, "an alignment") : 1;
    if (alignment == 0 || (alignment & (alignment - 1)) != 0)
        tt_bc_malformed(file, "the alignment of a section is not a power of two");
    else
        tt_bc_align(file, alignment);
    return tt_bc_take(file, length);
}

// A section that the file lacks is empty.
static void find_sections(TtCursor *file, TtCursor sections[TT_SECTION_COUNT]) {
    bool seen[TT_SECTION_COUNT] = {0};
    for (int id = 0; id < TT_SECTION_COUNT; id++)
        sections[id] = tt_bc_take(file, 0);
    for (unsigned byte; (byte = (unsigned)tt_bc_fixed(file, 1)) != TT_SECTION_END;) {
        unsigned id = byte & ~(unsigned)TT_SECTION_ALIGNED;
        if (id == TT_SECTION_END || id >= TT_SECTION_COUNT || seen[id]) {
            tt_bc_malformed(file, "section %u is unknown, or comes twice", id);
            return;
        }
        seen[id] = true;
        sections[id] = read_section(file, byte & TT_SECTION_ALIGNED);
    }
    if (tt_bc_left(file) > 0)
        tt_bc_malformed(file, "there are %zu bytes after the last section", tt_bc_left(file));
    if (!seen[TT_SECTION_STRINGS] || !seen[TT_SECTION_FUNCTIONS])
        tt_bc_malformed(file, "the section of strings or of functions is missing");
}

static void read_global(TtCursor *section) {
    TtModule *module = section->reader->module;
    const char *name = tt_bc_name(section);
    TtGlobal *global = tt_module_add_global(module, name, strlen(name));
    if (!tt_bc_check(section->reader, global))
        return;
    global->type = tt_bc_type(section);
    global->value = tt_bc_constant(section, global->type);
    global->alignment =
        tt_integer_signed(TT_I64, tt_bc_varint(section, UINT64_MAX, "an alignment"));
    if (module->version >= TT_V13_3) {
        global->is_private = tt_bc_varint(section, 1, "the visibility of a global");
        global->is_constant = tt_bc_varint(section, 1, "the flag for a constant global");
    }
}

static void read_entry(TtCursor *section) {
    const char *name = tt_bc_name(section);
    TtEntry *entry = tt_module_add_entry(section->reader->module, name, strlen(name));
    if (!tt_bc_check(section->reader, entry))
        return;
    tt_bc_signature(section, &entry->body);
    uint64_t flags = tt_bc_fixed(section, 1);
    if (!(flags & TT_FUNCTION_ENTRY))
        tt_bc_malformed(section, "function @%s is not an entry", name);
    TtCursor locations = tt_bc_locations(section);
    entry->location = tt_bc_next_location(&locations);
    bool is_13_5 = section->reader->minor == TT_BC_MINOR_13_5;
    if (is_13_5 || flags & TT_FUNCTION_HINTS) {
        if (tt_bc_fixed(section, 1) != TT_TAG_HINTS)
            tt_bc_malformed(section, "expected the optimisation hints of @%s", name);
        const TtHints *hints = tt_bc_hints(section);
        entry->hints = hints && hints->count > 0 ? hints : NULL;
    }
    if (is_13_5)
        tt_bc_skip_parameter_attributes(section);
    TtCursor code = tt_bc_take(section, tt_bc_varint(section, UINT64_MAX, "a length"));
    tt_bc_body(&code, &locations, &entry->body);
    if (!section->reader->failed)
        tt_entry_number(entry);
}

static void read_each(TtCursor *section, void (*read)(TtCursor *)) {
    uint32_t count = tt_bc_left(section) > 0 ? tt_bc_count(section, 4) : 0;
    for (uint32_t i = 0; i < count && !section->reader->failed; i++)
        read(section);
}

static void read_module(TtCursor *file) {
    TtBcReader *reader = file->reader;
    TtCursor sections[TT_SECTION_COUNT];
    read_header(file);
    find_sections(file, sections);
    reader->strings = tt_bc_table(&sections[TT_SECTION_STRINGS], 4, "string");
    reader->constants = tt_bc_table(&sections[TT_SECTION_CONSTANTS], 8, "constant");
    reader->types = tt_bc_table(&sections[TT_SECTION_TYPES], 4, "type");
    reader->decoded_types = TT_NEW(&reader->scratch, const TtType *, reader->types.count);
    tt_bc_check(reader, reader->decoded_types);
    tt_bc_debug_section(&sections[TT_SECTION_DEBUG]);

    if (tt_bc_left(&sections[TT_SECTION_PRODUCER]) > 0)
        reader->module->producer = tt_bc_name(&sections[TT_SECTION_PRODUCER]);
    read_each(&sections[TT_SECTION_GLOBALS], read_global);
    read_each(&sections[TT_SECTION_FUNCTIONS], read_entry);
}

TtModule *tt_bytecode_read(const char *path, const void *data, size_t length, TtError *error) {
    TtSource source = {.path = path};
    const uint8_t *bytes = length > 0 ? data : (const uint8_t *)"";
    TtBcReader reader = {.module = tt_module_new(&source), .error = error, .file = bytes};
    if (!reader.module) {
        tt_fail_memory(error);
        return NULL;
    }
    read_module(&(TtCursor){&reader, bytes, bytes, bytes + length});
    free(reader.live);
    free(reader.operands);
    tt_arena_free(&reader.scratch);
    if (!reader.failed)
        return reader.module;
    tt_error_locate(error, &source, (TtPosition){0});
    tt_module_free(reader.module);
    return NULL;
}
