// Debug information: a table of nodes, and a node for each entry and op. Index 0 means unknown.
#include "ir/bytecode/read/reader.h"

static const TtDebug *node_at(TtCursor *from, uint64_t index, int depth);

static const TtDebug *read_reference(TtCursor *item, int depth) {
    return node_at(item, tt_bc_varint(item, UINT64_MAX, "an index"), depth + 1);
}

static uint32_t read_number(TtCursor *item) {
    return (uint32_t)tt_bc_varint(item, UINT32_MAX, "a line or column");
}

// Returns false for a node that stands for an unknown location. The verifier checks that each
// reference is of the right kind.
static bool decode(TtCursor *item, TtDebug *node, int depth) {
    switch (tt_bc_varint(item, UINT64_MAX, "a tag")) {
    case TT_TAG_FILE:
        node->kind = TT_DI_FILE;
        node->name = tt_bc_name(item);
        node->directory = tt_bc_name(item);
        return true;
    case TT_TAG_COMPILE_UNIT:
        node->kind = TT_DI_COMPILE_UNIT;
        node->file = read_reference(item, depth);
        return true;
    case TT_TAG_SUBPROGRAM:
        node->kind = TT_DI_SUBPROGRAM;
        node->file = read_reference(item, depth);
        node->line = read_number(item);
        node->name = tt_bc_name(item);
        node->linkage_name = tt_bc_name(item);
        node->scope = read_reference(item, depth);
        node->scope_line = read_number(item);
        if (item->reader->minor == TT_BC_MINOR_13_5)
            tt_bc_varint(item, UINT64_MAX, "the flags of a subprogram");
        return true;
    case TT_TAG_LEXICAL_BLOCK:
        node->kind = TT_DI_LEXICAL_BLOCK;
        node->scope = read_reference(item, depth);
        node->file = read_reference(item, depth);
        break;
    case TT_TAG_LOCATION:
        node->kind = TT_DI_LOCATION;
        node->scope = read_reference(item, depth);
        if (!node->scope)
            tt_bc_malformed(item, "a location has no scope");
        node->name = tt_bc_name(item);
        break;
    case TT_TAG_CALL_SITE:
        node->kind = TT_DI_CALL_SITE;
        node->callee = read_reference(item, depth);
        node->caller = read_reference(item, depth);
        return true;
    default: return false;
    }
    node->line = read_number(item);
    node->column = read_number(item);
    return true;
}

static const TtDebug *node_at(TtCursor *from, uint64_t index, int depth) {
    TtBcReader *reader = from->reader;
    if (index == 0)
        return NULL;
    TtCursor item = tt_bc_item(from, &reader->debug, index - 1);
    if (depth >= TT_MAX_NESTING)
        tt_bc_malformed(from, "debug information has a cycle, or is nested more than %d deep",
                        TT_MAX_NESTING);
    if (reader->failed)
        return NULL;
    TtDebugSlot *slot = &reader->decoded_debug[index - 1];
    TtDebug node = {0};
    if (!slot->done && decode(&item, &node, depth) && !reader->failed) {
        slot->node = tt_module_add_debug(reader->module, &node);
        tt_bc_check(reader, slot->node);
    }
    slot->done = true;
    return slot->node;
}

static TtCursor read_array(TtCursor *section, size_t item_bytes) {
    uint64_t count = tt_bc_count(section, item_bytes);
    tt_bc_align(section, item_bytes);
    return tt_bc_take(section, count * item_bytes);
}

void tt_bc_debug_section(TtCursor *section) {
    TtBcReader *reader = section->reader;
    bool absent = section->at == section->end;
    reader->location_starts = absent ? *section : read_array(section, 4);
    reader->locations = absent ? *section : read_array(section, 8);
    reader->debug = tt_bc_table(section, 4, "debug node");
    reader->decoded_debug = TT_NEW(&reader->scratch, TtDebugSlot, reader->debug.count);
    tt_bc_check(reader, reader->decoded_debug);
}

TtCursor tt_bc_locations(TtCursor *cursor) {
    TtBcReader *reader = cursor->reader;
    TtCursor starts = reader->location_starts;
    uint64_t run = tt_bc_varint(cursor, tt_bc_left(&starts) / 4, "the debug index of an entry");
    if (run == 0)
        return (TtCursor){.reader = reader};
    TtCursor locations = reader->locations;
    tt_bc_take(&starts, (run - 1) * 4);
    tt_bc_take(&locations, tt_bc_fixed(&starts, 4) * 8);
    return locations;
}

const TtDebug *tt_bc_next_location(TtCursor *locations) {
    return locations->start ? node_at(locations, tt_bc_fixed(locations, 8), 0) : NULL;
}
