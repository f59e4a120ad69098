// Which line a debugger shows for each op.
#include <string.h>

#include "harness/debug/outline.h"

enum { MOST_FRAMES = 16, MOST_FILES = 256, LOOK_AHEAD = 4096 };

typedef struct {
    TtOutline *outline;
    TtPlaces *places;
    const char *listing;
    struct {
        const char *recorded, *path;
        bool found;
    } files[MOST_FILES];
    size_t file_count;
} Survey;

static bool lacks_source(void *context, TtOp *op) {
    TtFrame frame;
    (void)context;
    return tt_debug_frames(op->location, &frame, 1) == 0;
}

bool tt_entry_has_source(const TtEntry *entry) {
    return !tt_region_walk(&entry->body, lacks_source, NULL);
}

// The index of the frame's file, or MOST_FILES if there is no room for it.
static size_t file_of(Survey *survey, const TtFrame *frame) {
    size_t i = 0;
    while (i < survey->file_count && strcmp(survey->files[i].recorded, frame->file) != 0)
        i++;
    if (i < survey->file_count || i == MOST_FILES)
        return i;
    TtText path = {0};
    bool found = tt_places_find_source(survey->places, frame, &path);
    const char *copy =
        found ? tt_arena_string(&survey->outline->arena, path.data, path.length) : NULL;
    tt_text_free(&path);
    survey->files[i].recorded = frame->file;
    survey->files[i].path = copy ? copy : frame->file;
    survey->files[i].found = copy && !strstr(copy, "/cuda/tile/"); // cuTile's own helpers
    return survey->file_count++;
}

// The innermost frame whose file can be shown, or else the outermost.
static void place_in_source(Survey *survey, TtOutlineOp *row) {
    TtFrame frames[MOST_FRAMES];
    size_t count = tt_debug_frames(row->op->location, frames, MOST_FRAMES);
    for (size_t i = 0; i < count; i++) {
        size_t file = file_of(survey, &frames[i]);
        if (file == MOST_FILES)
            continue;
        row->file = survey->files[file].path;
        row->line = frames[i].position.line;
        row->column = frames[i].position.column;
        if (survey->files[file].found)
            return;
    }
}

// Returns the id after the region's last op, or `end` if it has none.
static uint32_t place_region(Survey *survey, const TtRegion *region, uint32_t depth, uint32_t end) {
    for (const TtOp *op = region->first; op; op = op->next) {
        TtOutlineOp *row = &survey->outline->ops[op->id];
        *row = (TtOutlineOp){.op = op, .depth = depth};
        if (survey->listing) {
            row->file = survey->listing;
            row->line = tt_places_line(survey->places, op);
        } else if (op->kind != TT_OP_YIELD && (op->kind != TT_OP_RETURN || depth > 0)) {
            place_in_source(survey, row); // front ends give those two the line of their header
        }
        end = op->id + 1;
        for (int i = 0; i < tt_op_info(op->kind)->regions; i++)
            end = place_region(survey, &op->regions[i], depth + 1, end);
        row->end = end;
    }
    return end;
}

// Front ends move constants and the like far above the rest of their line, and hoist arithmetic out
// of loops. Stopping there would show one line twice.
static bool was_moved_up(const TtOutline *outline, uint32_t id) {
    const TtOutlineOp *row = &outline->ops[id];
    TtOpClass op_class = tt_op_info(row->op->kind)->op_class;
    bool trivial = op_class == TT_CLASS_SOURCE || op_class == TT_CLASS_SHAPE ||
                   op_class == TT_CLASS_VIEW || op_class == TT_CLASS_TOKEN;
    if (row->op->kind == TT_OP_GET_TILE_BLOCK_ID || (!trivial && !tt_op_is_lanewise(row->op->kind)))
        return false;
    bool left_line = false;
    for (uint32_t i = id + 1; i < outline->launch->entry->op_count && i - id < LOOK_AHEAD; i++) {
        const TtOutlineOp *later = &outline->ops[i];
        bool same = later->line == row->line && later->file == row->file;
        if (same && left_line)
            return trivial || later->depth > row->depth;
        left_line |= !same && later->line;
    }
    return false;
}

bool tt_outline_lines(TtOutline *outline, TtPlaces *places, const char *listing) {
    const TtEntry *entry = places->launch->entry;
    *outline = (TtOutline){.launch = places->launch, .is_source = !listing};
    outline->ops = TT_NEW(&outline->arena, TtOutlineOp, entry->op_count);
    Survey *survey = TT_NEW(&outline->arena, Survey, 1);
    if (!outline->ops || !survey)
        return false;
    survey->outline = outline;
    survey->places = places;
    survey->listing = listing;
    place_region(survey, &entry->body, 0, 0);
    for (uint32_t id = 0; outline->is_source && id < entry->op_count; id++)
        if (outline->ops[id].line && was_moved_up(outline, id))
            outline->ops[id].line = 0;
    return true;
}

void tt_outline_free(TtOutline *outline) {
    tt_arena_free(&outline->arena);
}
