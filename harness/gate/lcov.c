#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "harness/gate/coverage.h"

// A line, or both outcomes of a branch or an edge.
typedef struct {
    const char *path;
    int path_length;
    uint32_t fields[TT_COVER_FIELD_COUNT];
    uint64_t counts[2];
} CoverageRow;

typedef struct {
    size_t lines, lines_hit, branches, branches_hit;
} CoverageFigures;

static bool read_row(CoverageRow *row, const TtTotal *total) {
    char *at = strchr(total->key, '\t');
    if (total->key[0] != TT_KEY_OF_COVERAGE || !at)
        return false;
    *row = (CoverageRow){.path = total->key + 1, .path_length = (int)(at - total->key - 1)};
    for (size_t i = 0; i < TT_COVER_FIELD_COUNT; i++)
        row->fields[i] = (uint32_t)strtoul(at, &at, 16);
    row->counts[row->fields[TT_COVER_OUTCOME] != 0] = total->count;
    return row->fields[TT_COVER_CONSTRUCT] < TT_CONSTRUCT_COUNT;
}

// Whether they are in one file, and have the same fields before that one.
static bool agree_before(const CoverageRow *a, const CoverageRow *b, TtCoverField field) {
    return a->path_length == b->path_length &&
           memcmp(a->path, b->path, (size_t)a->path_length) == 0 &&
           memcmp(a->fields, b->fields, field * sizeof *a->fields) == 0;
}

static size_t read_rows(CoverageRow *rows, const TtTotals *totals) {
    size_t count = 0;
    for (size_t i = 0; i < totals->count; i++) {
        if (!read_row(&rows[count], totals->items[i]))
            continue;
        if (count && agree_before(&rows[count - 1], &rows[count], TT_COVER_OUTCOME))
            rows[count - 1].counts[1] = rows[count].counts[1];
        else
            count++;
    }
    return count;
}

// Where the rows that agree with the first end.
static const CoverageRow *end_of_group(const CoverageRow *first, const CoverageRow *end,
                                       TtCoverField field) {
    const CoverageRow *row = first;
    while (row < end && agree_before(first, row, field))
        row++;
    return row;
}

// ---- LCOV, in which an edge is a branch ----

static bool is_branch(const CoverageRow *row) {
    return row->fields[TT_COVER_CONSTRUCT] == TT_COVERS_BRANCH ||
           row->fields[TT_COVER_EDGE] != TT_EDGE_NONE;
}

static void write_branches(TtText *out, const CoverageRow *first, const CoverageRow *end,
                           CoverageFigures *figures) {
    size_t block = 0;
    for (const CoverageRow *row = first; row < end; row++) {
        if (row > first && !agree_before(row - 1, row, TT_COVER_COLUMN))
            block = 0;
        for (int outcome = 0; outcome < 2 && is_branch(row); outcome++) {
            tt_text_printf(out, "BRDA:%u,%zu,%d,", row->fields[TT_COVER_LINE], block, outcome);
            if (row->counts[0] || row->counts[1])
                tt_text_printf(out, "%" PRIu64 "\n", row->counts[outcome]);
            else
                tt_text_puts(out, "-\n");
            figures->branches++;
            figures->branches_hit += row->counts[outcome] > 0;
        }
        block += is_branch(row);
    }
}

static void write_file(TtText *out, const CoverageRow *first, const CoverageRow *end,
                       CoverageFigures *all) {
    CoverageFigures own = {0};
    tt_text_printf(out, "TN:\nSF:%.*s\n", first->path_length, first->path);
    write_branches(out, first, end, &own);
    tt_text_printf(out, "BRF:%zu\nBRH:%zu\n", own.branches, own.branches_hit);
    for (const CoverageRow *row = first; row < end; row++) {
        if (row->fields[TT_COVER_CONSTRUCT] != TT_COVERS_LINE)
            continue;
        tt_text_printf(out, "DA:%u,%" PRIu64 "\n", row->fields[TT_COVER_LINE], row->counts[0]);
        own.lines++;
        own.lines_hit += row->counts[0] > 0;
    }
    tt_text_printf(out, "LF:%zu\nLH:%zu\nend_of_record\n", own.lines, own.lines_hit);
    *all = (CoverageFigures){all->lines + own.lines, all->lines_hit + own.lines_hit,
                             all->branches + own.branches, all->branches_hit + own.branches_hit};
}

// ---- Accesses that no launch exercised ----

static void describe_gap(TtText *out, const CoverageRow *row, bool is_only_condition) {
    uint32_t which = row->fields[TT_COVER_WHICH];
    if (row->fields[TT_COVER_EDGE] == TT_EDGE_NONE)
        tt_text_puts(out, "its mask never left a lane on");
    else if (row->fields[TT_COVER_EDGE] == TT_EDGE_AXIS)
        tt_text_printf(out, "no tile crossed the edge of axis %u", which);
    else if (is_only_condition)
        tt_text_puts(out, "its mask never turned a lane off");
    else if (which == row->fields[TT_COVER_LINE] && // a front end's, for a gather or a descriptor
             row->fields[TT_COVER_WHICH_COLUMN] == row->fields[TT_COVER_COLUMN])
        tt_text_printf(out, "its bounds check number %u never turned a lane off",
                       row->fields[TT_COVER_REPEAT] + 1);
    else
        tt_text_printf(out, "the condition of its mask at %u:%u never turned a lane off", which,
                       row->fields[TT_COVER_WHICH_COLUMN]);
}

// Returns whether it has an edge that other sizes might reach.
static bool write_access(TtText *out, const CoverageRow *first, const CoverageRow *end) {
    static const char *const names[TT_CONSTRUCT_COUNT] = {
        [TT_COVERS_LOAD] = "load", [TT_COVERS_STORE] = "store", [TT_COVERS_ATOMIC] = "atomic"};
    const char *name = names[first->fields[TT_COVER_CONSTRUCT]];
    bool has_run = first->counts[0] || first->counts[1], has_gap = false, has_idle_edge = false;
    for (const CoverageRow *row = first; name && row < end; row++) {
        if (row->counts[1] || (has_gap && !has_run))
            continue;
        if (has_gap)
            tt_text_puts(out, "; ");
        else
            tt_text_printf(out, "  %.*s:%u:%u: %s: ", row->path_length, row->path,
                           row->fields[TT_COVER_LINE], row->fields[TT_COVER_COLUMN], name);
        if (has_run)
            describe_gap(out, row, end - first == 2);
        else
            tt_text_puts(out, "it never ran, so neither did its mask or edges");
        has_gap = true;
        has_idle_edge |= has_run && is_branch(row);
    }
    tt_text_puts(out, has_gap ? "\n" : "");
    return has_idle_edge;
}

static void write_gaps(TtText *out, const CoverageRow *rows, const CoverageRow *end) {
    TtText list = {0};
    bool has_idle_edge = false;
    for (const CoverageRow *row = rows, *next; row < end; row = next) {
        next = end_of_group(row, end, TT_COVER_EDGE);
        has_idle_edge |= write_access(&list, row, next);
    }
    if (list.length)
        tt_text_printf(out, "masks and edges that no launch exercised:\n%s", list.data);
    if (has_idle_edge)
        tt_text_puts(out, "  hint: also test sizes that are not multiples of the tile\n");
    out->failed |= list.failed;
    tt_text_free(&list);
}

void tt_coverage_write(TtText *lcov, TtText *summary, const TtTotals *totals, const char *path) {
    CoverageRow *rows = calloc(totals->count + 1, sizeof *rows);
    lcov->failed |= !rows;
    if (!rows)
        return;
    const CoverageRow *end = rows + read_rows(rows, totals);
    CoverageFigures all = {0};
    for (const CoverageRow *row = rows, *next; row < end; row = next) {
        next = end_of_group(row, end, TT_COVER_LINE);
        write_file(lcov, row, next, &all);
    }
    if (all.lines)
        tt_text_printf(summary, "coverage: %zu of %zu lines and %zu of %zu branches, in %s\n",
                       all.lines_hit, all.lines, all.branches_hit, all.branches, path);
    else
        tt_text_printf(summary, "coverage: %s is empty, as no kernel ran whose source is here\n",
                       path);
    write_gaps(summary, rows, end);
    free(rows);
}
