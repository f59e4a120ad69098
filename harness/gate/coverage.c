#include "harness/gate/coverage.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "harness/result/site.h"
#include "ir/core/marker.h"

typedef struct {
    const char *path;
    TtPosition position;
} CoveredPlace;

typedef struct {
    TtTotals *totals;
    TtPlaces places;
    const TtOpCoverage *ops;
    TtMap paths;      // by the name in the module: the whole path, or "" if it is not to be had
    TtTotals settled; // the lines that have a memory op or a branch
    TtText key;
    bool settles;        // in the first walk
    const TtOp *combine; // the latest reduce or scan
} CoverageCount;

// Tools that read LCOV open the files, from any folder.
static const char *whole_path(CoverageCount *count, const TtFrame *frame) {
    void **known = tt_map_put(&count->paths, frame->file, strlen(frame->file));
    if (known && !*known) {
        TtText found = {0};
        char path[PATH_MAX];
        bool usable = tt_places_find_source(&count->places, frame, &found) &&
                      realpath(found.data, path) && !strpbrk(path, "\t\r\n");
        *known = tt_arena_string(&count->settled.arena, path, usable ? strlen(path) : 0);
        count->totals->out_of_memory |= found.failed;
        tt_text_free(&found);
    }
    count->totals->out_of_memory |= !known || !*known;
    return known && *known ? *known : "";
}

// Innermost first. Without the user's source, an op is at its line of the module's text.
static size_t find_places(CoverageCount *count, const TtOp *op, CoveredPlace places[]) {
    TtFrame frames[TT_MOST_FRAMES];
    size_t frame_count = tt_users_frames(op->location, frames), found = 0;
    for (size_t i = 0; i < frame_count; i++) {
        places[found] =
            (CoveredPlace){whole_path(count, &frames[i]), tt_frame_position(&frames[i])};
        found += *places[found].path && places[found].position.line &&
                 !tt_source_is_library(frames[i].file);
    }
    const TtLaunch *launch = count->places.launch;
    bool has_source =
        tt_users_frames(launch->entry->location, frames) && *whole_path(count, frames);
    if (found || has_source || !op->position.line || !launch->module->source.path)
        return found;
    TtFrame module = {.file = launch->module->source.path, .directory = "."};
    places[0] = (CoveredPlace){whole_path(count, &module), op->position};
    return *places[0].path != '\0';
}

static void make_key(CoverageCount *count, const char *path,
                     const uint32_t fields[TT_COVER_FIELD_COUNT]) {
    tt_text_clear(&count->key);
    tt_text_printf(&count->key, "%c%s\t", TT_KEY_OF_COVERAGE, path);
    for (size_t i = 0; i < TT_COVER_FIELD_COUNT; i++)
        tt_text_printf(&count->key, " %08x", fields[i]);
}

// Compilers hoist pure ops, so those speak for a line only if nothing else does.
static void count_line(CoverageCount *count, const CoveredPlace *place, uint64_t runs) {
    make_key(count, place->path, (uint32_t[TT_COVER_FIELD_COUNT]){place->position.line});
    uint64_t *is_settled = tt_totals_at(&count->settled, &count->key);
    uint64_t *total = tt_totals_at(count->totals, &count->key);
    if (!is_settled || !total || (*is_settled && !count->settles))
        return;
    *is_settled = count->settles;
    *total = runs > *total ? runs : *total;
}

// `fields` lack the position and the outcome.
static void count_outcomes(CoverageCount *count, const CoveredPlace *place, uint32_t fields[],
                           uint64_t first, uint64_t second) {
    fields[TT_COVER_LINE] = place->position.line;
    fields[TT_COVER_COLUMN] = place->position.column;
    for (uint32_t outcome = 0; outcome < 2; outcome++) {
        fields[TT_COVER_OUTCOME] = outcome;
        make_key(count, place->path, fields);
        uint64_t *total = tt_totals_at(count->totals, &count->key);
        if (total)
            *total += outcome ? second : first;
    }
}

static void count_branch(CoverageCount *count, const TtOp *op, const CoveredPlace *place) {
    uint32_t fields[TT_COVER_FIELD_COUNT] = {[TT_COVER_CONSTRUCT] = TT_COVERS_BRANCH};
    uint64_t runs = count->ops[op->id].runs, entered = count->ops[op->regions->first->id].runs;
    // A `for` goes into its body, or past it.
    count_outcomes(count, place, fields, entered, op->kind == TT_OP_IF ? runs - entered : runs);
}

static void count_access(CoverageCount *count, const TtOp *op, const CoveredPlace *place) {
    const TtOpCoverage *access = &count->ops[op->id];
    uint32_t fields[TT_COVER_FIELD_COUNT] = {
        [TT_COVER_CONSTRUCT] = !tt_op_has(op->kind, TT_PROP_WRITES) ? TT_COVERS_LOAD
                               : tt_op_is_store(op->kind)           ? TT_COVERS_STORE
                                                                    : TT_COVERS_ATOMIC};
    if (access->edge_count && access->edges->axis < 0)
        count_outcomes(count, place, fields, access->runs - access->active_runs,
                       access->active_runs);
    TtPosition conditions[TT_MOST_EDGES];
    for (size_t i = 0; i < access->edge_count; i++) {
        const struct TtEdgeCoverage *edge = &access->edges[i];
        CoveredPlace places[TT_MOST_FRAMES];
        bool is_placed = edge->condition && find_places(count, edge->condition, places);
        conditions[i] = is_placed ? places->position : place->position;
        fields[TT_COVER_EDGE] = edge->axis < 0 ? TT_EDGE_CONDITION : TT_EDGE_AXIS;
        fields[TT_COVER_WHICH] = edge->axis < 0 ? conditions[i].line : (uint32_t)edge->axis;
        fields[TT_COVER_WHICH_COLUMN] = edge->axis < 0 ? conditions[i].column : 0;
        fields[TT_COVER_REPEAT] = 0;
        for (size_t j = 0; edge->axis < 0 && j < i; j++)
            fields[TT_COVER_REPEAT] += conditions[j].line == conditions[i].line &&
                                       conditions[j].column == conditions[i].column;
        count_outcomes(count, place, fields, access->runs - edge->runs, edge->runs);
    }
}

// Compilers put these where they like, and give them the place of any user.
static bool is_placeless(const TtOp *op) {
    TtOpClass op_class = tt_op_info(op->kind)->op_class;
    return op->kind == TT_OP_CONSTANT || op->kind == TT_OP_ASSUME || op_class == TT_CLASS_TOKEN ||
           op->kind == TT_OP_YIELD || op->kind == TT_OP_CONTINUE || tt_op_marker(op);
}

// The body of a reduce or a scan runs on batches of lanes, or has no steps at all. What is reached
// there counts once for each run of the whole.
static uint64_t runs_of(const CoverageCount *count, const TtOp *op) {
    const TtRegion *body = count->combine ? count->combine->regions : NULL;
    bool is_reached = body && op->id >= body->first->id && op->id <= body->last->id &&
                      (count->ops[op->id].runs || count->ops[body->first->id].runs == 0);
    return count->ops[is_reached ? count->combine->id : op->id].runs;
}

static bool count_op(void *context, TtOp *op) {
    CoverageCount *count = context;
    TtOpClass op_class = tt_op_info(op->kind)->op_class;
    bool settles = op_class == TT_CLASS_MEMORY || op_class == TT_CLASS_CONTROL;
    CoveredPlace places[TT_MOST_FRAMES];
    size_t found =
        settles == count->settles && !is_placeless(op) ? find_places(count, op, places) : 0;
    for (size_t i = 0; i < found; i++)
        count_line(count, &places[i], runs_of(count, op));
    if (op_class == TT_CLASS_COMBINE)
        count->combine = op;
    if (found && (op->kind == TT_OP_IF || op->kind == TT_OP_FOR))
        count_branch(count, op, places);
    if (found && op_class == TT_CLASS_MEMORY)
        count_access(count, op, places);
    return true;
}

void tt_coverage_count(TtTotals *totals, const TtLaunch *launch, const TtOpCoverage *ops) {
    CoverageCount count = {.totals = totals, .places.launch = launch, .ops = ops, .settles = true};
    tt_region_walk(&launch->entry->body, count_op, &count);
    count.settles = false;
    tt_region_walk(&launch->entry->body, count_op, &count);
    totals->out_of_memory |= count.settled.out_of_memory;
    tt_map_free(&count.paths);
    tt_totals_free(&count.settled);
    tt_text_free(&count.key);
}
