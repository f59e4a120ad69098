// The checked reads that everything else is made of.
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "ir/bytecode/read/reader.h"

bool tt_bc_malformed(const TtCursor *cursor, const char *format, ...) {
    TtBcReader *reader = cursor->reader;
    if (reader->failed)
        return false;
    reader->failed = true;
    TtError detail;
    va_list arguments;
    va_start(arguments, format);
    tt_vfail(&detail, TT_BAD_INPUT, format, arguments);
    va_end(arguments);
    char version[32] = "";
    if (reader->minor > 0)
        snprintf(version, sizeof version, " (version 13.%u)", reader->minor);
    tt_fail(reader->error, TT_BAD_INPUT, "bad bytecode at byte %td%s: %s",
            cursor->at - reader->file, version, detail.message);
    return tt_error_hint(reader->error, "write the file again; it may be cut short, or changed by "
                                        "a tool that took it for text");
}

bool tt_bc_refuse_13_5(const TtCursor *cursor, const char *feature) {
    TtBcReader *reader = cursor->reader;
    if (reader->failed)
        return false;
    reader->failed = true;
    tt_fail(reader->error, TT_BAD_INPUT, "this module uses %s, which is new in Tile IR 13.5",
            feature);
    return tt_error_hint(reader->error, "tiletest reads a 13.5 file only if 13.4 can hold it");
}

bool tt_bc_room_for(TtBcReader *reader, size_t count, size_t item_size) {
    if (!reader->failed)
        reader->failed = !tt_module_has_room(reader->module, count, item_size, reader->error);
    return !reader->failed;
}

bool tt_bc_check(TtBcReader *reader, bool allocated) {
    if (!allocated && !reader->failed)
        reader->failed = !tt_fail_memory(reader->error);
    return tt_bc_room_for(reader, 0, 1);
}

void *tt_bc_new(TtBcReader *reader, size_t count, size_t item_size) {
    if (!tt_bc_room_for(reader, count, item_size))
        return NULL;
    void *items = tt_arena_alloc(&reader->module->arena, count, item_size);
    return tt_bc_check(reader, items) ? items : NULL;
}

TtCursor tt_bc_take(TtCursor *cursor, uint64_t length) {
    TtCursor part = {cursor->reader, cursor->at, cursor->at, cursor->at};
    if (length > tt_bc_left(cursor)) {
        tt_bc_malformed(cursor, "the data ends early: %" PRIu64 " more bytes were expected",
                        length - tt_bc_left(cursor));
        return part;
    }
    cursor->at += length;
    part.end = cursor->at;
    return part;
}

static uint64_t little_endian(const uint8_t *data, size_t bytes) {
    uint64_t value = 0;
    for (size_t i = 0; i < bytes; i++)
        value |= (uint64_t)data[i] << (8 * i);
    return value;
}

uint64_t tt_bc_fixed(TtCursor *cursor, size_t bytes) {
    TtCursor part = tt_bc_take(cursor, bytes);
    return little_endian(part.at, tt_bc_left(&part));
}

uint64_t tt_bc_varint(TtCursor *cursor, uint64_t limit, const char *what) {
    uint64_t value = 0;
    for (unsigned shift = 0;; shift += 7) {
        uint64_t byte = tt_bc_fixed(cursor, 1);
        if (shift == 63 && byte > 1) {
            tt_bc_malformed(cursor, "%s has more than 64 bits", what);
            return 0;
        }
        value |= (byte & 0x7F) << shift;
        if (byte < 0x80)
            break;
    }
    if (value > limit)
        tt_bc_malformed(cursor, "%s is %" PRIu64 ", but can be at most %" PRIu64, what, value,
                        limit);
    return cursor->reader->failed ? 0 : value;
}

int64_t tt_bc_signed(TtCursor *cursor) {
    uint64_t zigzag = tt_bc_varint(cursor, UINT64_MAX, "an integer");
    int64_t half = (int64_t)(zigzag >> 1);
    return zigzag & 1 ? -half - 1 : half;
}

uint32_t tt_bc_count(TtCursor *cursor, size_t item_bytes) {
    uint32_t count = (uint32_t)tt_bc_varint(cursor, UINT32_MAX, "a count");
    if (count <= tt_bc_left(cursor) / item_bytes)
        return count;
    tt_bc_malformed(cursor, "%" PRIu32 " items cannot fit in the %zu bytes that remain", count,
                    tt_bc_left(cursor));
    return 0;
}

size_t tt_bc_integers(TtCursor *cursor, size_t bytes, int64_t items[TT_MAX_RANK]) {
    size_t count = tt_bc_varint(cursor, TT_MAX_RANK, "a rank");
    for (size_t i = 0; i < count; i++)
        items[i] = tt_integer_signed(bytes == 4 ? TT_I32 : TT_I64, tt_bc_fixed(cursor, bytes));
    return count;
}

void tt_bc_align(TtCursor *cursor, uint64_t alignment) {
    tt_bc_take(cursor, (uint64_t)(cursor->start - cursor->at) & (alignment - 1));
}

static uint64_t item_offset(const TtBcTable *table, size_t index) {
    if (index == table->count)
        return (uint64_t)(table->items.end - table->items.start);
    return little_endian(table->offsets + index * table->offset_bytes, table->offset_bytes);
}

TtBcTable tt_bc_table(TtCursor *cursor, size_t offset_bytes, const char *what) {
    TtBcTable table = {.what = what, .offset_bytes = offset_bytes};
    size_t count = cursor->at == cursor->end ? 0 : tt_bc_count(cursor, offset_bytes);
    if (count == 0)
        return table;
    tt_bc_align(cursor, offset_bytes);
    table.offsets = tt_bc_take(cursor, count * offset_bytes).at;
    table.items = tt_bc_take(cursor, tt_bc_left(cursor));
    table.count = cursor->reader->failed ? 0 : count;
    for (size_t i = 0; i < table.count; i++)
        if (item_offset(&table, i) > item_offset(&table, i + 1))
            tt_bc_malformed(&table.items, "%s %zu lies outside its table", what, i);
    return table;
}

TtCursor tt_bc_item(TtCursor *from, const TtBcTable *table, uint64_t index) {
    if (index >= table->count)
        tt_bc_malformed(from, "there is no %s %" PRIu64 " in a table of %zu", table->what, index,
                        table->count);
    if (from->reader->failed)
        return tt_bc_take(from, 0);
    const uint8_t *start = table->items.start + item_offset(table, index);
    return (TtCursor){from->reader, start, start,
                      table->items.start + item_offset(table, index + 1)};
}

TtCursor tt_bc_follow(TtCursor *cursor, const TtBcTable *table) {
    return tt_bc_item(cursor, table, tt_bc_varint(cursor, UINT64_MAX, "an index"));
}

// Each use gets a copy, so that the limit on memory also bounds the work of later passes.
TtString tt_bc_string(TtCursor *cursor) {
    TtBcReader *reader = cursor->reader;
    TtCursor item = tt_bc_follow(cursor, &reader->strings);
    size_t length = tt_bc_left(&item);
    const char *copy = tt_arena_string(&reader->module->arena, (const char *)item.at, length);
    return tt_bc_check(reader, copy) ? (TtString){copy, length} : (TtString){"", 0};
}

const char *tt_bc_name(TtCursor *cursor) {
    TtString string = tt_bc_string(cursor);
    if (strlen(string.data) != string.length)
        tt_bc_malformed(cursor, "a name holds a NUL byte");
    return string.data;
}
