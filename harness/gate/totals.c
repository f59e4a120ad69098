#include "harness/gate/totals.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "harness/gate/baseline.h"
#include "harness/gate/coverage.h"
#include "ir/base/file.h"

static uint64_t *count_of(TtTotals *totals, const char *key, size_t length) {
    TtTotal *total = tt_map_get(&totals->by_key, key, length);
    if (total)
        return &total->count;
    const char *copy = tt_arena_string(&totals->arena, key, length);
    total = TT_NEW(&totals->arena, TtTotal, 1);
    bool has_room =
        copy && total &&
        tt_reserve((void *)&totals->items, &totals->capacity, totals->count + 1, sizeof(TtTotal *));
    void **place = has_room ? tt_map_put(&totals->by_key, copy, length) : NULL;
    totals->out_of_memory |= !place;
    if (!place)
        return NULL;
    total->key = copy;
    *place = totals->items[totals->count++] = total;
    return &total->count;
}

static void add(TtTotals *totals, const char *key, size_t length, uint64_t more) {
    uint64_t *count = count_of(totals, key, length);
    if (count)
        *count += more;
}

uint64_t *tt_totals_at(TtTotals *totals, const TtText *key) {
    totals->out_of_memory |= key->failed;
    return key->failed ? NULL : count_of(totals, key->data, key->length);
}

void tt_totals_merge(TtTotals *totals, const TtTotals *more) {
    totals->out_of_memory |= more->out_of_memory;
    for (size_t i = 0; i < more->count; i++)
        add(totals, more->items[i]->key, strlen(more->items[i]->key), more->items[i]->count);
}

void tt_totals_add_known(TtTotals *totals, const char *line) {
    TtText key = {0};
    tt_text_printf(&key, "%c%s", TT_KEY_OF_BASELINE, line);
    uint64_t *count = tt_totals_at(totals, &key);
    if (count)
        ++*count;
    tt_text_free(&key);
}

void tt_totals_free(TtTotals *totals) {
    free((void *)totals->items);
    tt_map_free(&totals->by_key);
    tt_arena_free(&totals->arena);
    *totals = (TtTotals){0};
}

// ---- As text ----

void tt_totals_write(TtText *out, const TtTotals *totals) {
    out->failed |= totals->out_of_memory;
    for (size_t i = 0; i < totals->count; i++)
        tt_text_printf(out, "%" PRIu64 " %s\n", totals->items[i]->count, totals->items[i]->key);
}

bool tt_totals_read(TtTotals *totals, const char *text, TtError *error) {
    while (*text) {
        size_t digits = strspn(text, "0123456789"), length = strcspn(text, "\n");
        if (digits == 0 || text[digits] != ' ' || text[length] != '\n')
            return tt_fail(error, TT_BAD_INPUT, "these are not a session's totals");
        add(totals, text + digits + 1, length - digits - 1, strtoull(text, NULL, 10));
        text += length + 1;
    }
    return !totals->out_of_memory || tt_fail_memory(error);
}

// ---- Files ----

static int by_key(const void *a, const void *b) {
    return strcmp((*(TtTotal *const *)a)->key, (*(TtTotal *const *)b)->key);
}

// With --baseline, what is known stays so: this run may have been of a part of the suite.
static size_t write_baseline(TtText *out, TtTotals *totals, const TtOptions *options) {
    const TtBaseline *known = options->known;
    size_t count = known ? known->count : 0;
    const char **lines = TT_NEW(&totals->arena, const char *, count + totals->count);
    out->failed |= !lines;
    if (!lines)
        return 0;
    for (size_t i = 0; i < count; i++)
        lines[i] = known->lines[i];
    for (size_t i = 0; i < totals->count; i++) {
        const char *key = totals->items[i]->key;
        if (*key == TT_KEY_OF_BASELINE && tt_is_baseline_line(key + 1))
            lines[count++] = key + 1;
    }
    return tt_baseline_write(out, options->write_baseline, lines, count);
}

static bool save(const char *path, TtText *text, TtError *error) {
    bool ok = tt_file_write_text(path, text, error);
    tt_text_free(text);
    return ok;
}

bool tt_totals_save(TtTotals *totals, const TtOptions *options, TtText *summary, TtError *error) {
    if (totals->out_of_memory)
        return tt_fail_memory(error);
    if (totals->count)
        qsort((void *)totals->items, totals->count, sizeof(TtTotal *), by_key);
    TtText file = {0};
    if (options->write_baseline) {
        if (!tt_folder_create_for(options->write_baseline, error))
            return false;
        size_t count = write_baseline(&file, totals, options);
        if (!save(options->write_baseline, &file, error))
            return false;
        tt_text_printf(summary, "baseline: wrote %zu finding%s to %s\n", count,
                       count == 1 ? "" : "s", options->write_baseline);
    }
    if (options->coverage) {
        tt_coverage_write(&file, summary, totals, options->coverage);
        if (!save(options->coverage, &file, error))
            return false;
    }
    return !summary->failed || tt_fail_memory(error);
}
