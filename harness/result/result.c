#include "harness/result/result.h"

#include <stdlib.h>
#include <string.h>

#include "harness/result/heat.h"

static const TtResult no_memory = {.status = TILETEST_BAD_INPUT,
                                   .error = {.status = TT_NO_MEMORY, .message = "out of memory"},
                                   .out_of_memory = true};

TtResult *tt_result_new(const char *path) {
    TtResult *result = calloc(1, sizeof *result);
    if (result)
        result->path = tt_result_string(result, path);
    return result;
}

const TtResult *tt_result_finish(TtResult *result) {
    if (result && !result->out_of_memory && !result->trace.failed)
        return result;
    tt_result_free(result);
    return &no_memory;
}

const TtResult *tt_result_of_error(const char *path, const TtError *error) {
    TtResult *result = tt_result_new(path);
    if (result)
        tt_result_fail(result, error);
    return tt_result_finish(result);
}

void tt_result_free(const TtResult *result) {
    if (!result || result == &no_memory)
        return;
    TtResult *owned = (TtResult *)result;
    tt_text_free(&owned->trace);
    free(owned->comparisons);
    tt_arena_free(&owned->arena);
    free(owned);
}

// ---- Memory ----

void *tt_result_alloc(TtResult *result, size_t count, size_t item_size) {
    void *items = tt_arena_alloc(&result->arena, count, item_size);
    result->out_of_memory |= !items;
    return items;
}

TtString tt_result_bytes(TtResult *result, const char *bytes, size_t length) {
    const char *copy = tt_arena_string(&result->arena, bytes, length);
    result->out_of_memory |= !copy;
    return copy ? (TtString){copy, length} : (TtString){"", 0};
}

TtString tt_result_text(TtResult *result, const TtText *text) {
    result->out_of_memory |= text->failed;
    return tt_result_bytes(result, tt_text_string(text), text->length);
}

const char *tt_result_string(TtResult *result, const char *string) {
    return string ? tt_result_bytes(result, string, strlen(string)).data : NULL;
}

// ---- The launch ----

void tt_result_set_launch(TtResult *result, const TtLaunch *launch,
                          const char *const *parameter_names) {
    const TtRegion *body = &launch->entry->body;
    result->entry = tt_result_string(result, launch->entry->name);
    memcpy(result->grid, launch->grid, sizeof result->grid);
    result->buffers = TT_RESULT_NEW(result, TtBufferResult, launch->buffer_count);
    for (size_t i = 0; result->buffers && i < launch->buffer_count; i++) {
        TtBuffer *layout = &result->buffers[result->buffer_count++].layout;
        *layout = launch->buffers[i];
        layout->name = tt_result_string(result, layout->name);
        layout->data = NULL;
        layout->pointers = NULL;
        layout->pointer_count = 0;
    }
    result->scalars = TT_RESULT_NEW(result, TtScalarArgument, body->argument_count);
    for (uint32_t i = 0; result->scalars && i < body->argument_count; i++)
        if (body->arguments[i].type->element != TT_PTR)
            result->scalars[result->scalar_count++] = (TtScalarArgument){
                i, tt_result_string(result, parameter_names ? parameter_names[i] : NULL),
                body->arguments[i].type->element, launch->arguments[i]};
}

// ---- Statuses and verdicts ----

static int severity(TiletestStatus status) {
    switch (status) {
    case TILETEST_PASSED: return 0;
    case TILETEST_NOT_COMPARED: return 1;
    case TILETEST_FAILED: return 2;
    case TILETEST_BAD_INPUT: return 3;
    case TILETEST_INTERNAL_ERROR: return 4;
    default: return 5;
    }
}

TiletestStatus tt_status_worse(TiletestStatus a, TiletestStatus b) {
    return severity(b) > severity(a) ? b : a;
}

TiletestStatus tt_status_of_error(const TtError *error) {
    switch (error->status) {
    case TT_BAD_INPUT:
    case TT_NO_MEMORY:
    case TT_UNSUPPORTED: return TILETEST_BAD_INPUT;
    case TT_FAILED: return TILETEST_FAILED;
    case TT_INTERRUPTED: return TILETEST_INTERRUPTED;
    default: return TILETEST_INTERNAL_ERROR;
    }
}

void tt_result_worsen(TtResult *result, TiletestStatus status) {
    result->status = tt_status_worse(result->status, status);
}

void tt_result_fail(TtResult *result, const TtError *error) {
    result->error = *error;
    tt_result_worsen(result, tt_status_of_error(error));
}

const char *tt_severity_name(const TtFindingResult *finding) {
    return finding->is_error ? "error" : finding->is_known ? "known" : "warning";
}

const char *tt_verdict_name(TtVerdict verdict) {
    static const char *const names[TT_VERDICT_COUNT] = {"identical", "consistent", "inconclusive",
                                                        "diverged",  "failed",     "unsupported",
                                                        "skipped",   "compiled"};
    return names[verdict];
}

const char *tt_whole_cause_name(const TtComparison *comparison) {
    switch (tt_whole_cause(comparison)) {
    case 0: return NULL;
    case TT_FREE_SUBNORMALS: return "subnormals";
    case TT_FREE_ATOMIC_ORDER: return "atomics";
    default: return "subnormals and atomics";
    }
}

void tt_result_add_comparison(TtResult *result, const TtComparison *comparison) {
    if (TT_RESERVE(result->comparisons, result->comparison_capacity, result->comparison_count + 1))
        result->comparisons[result->comparison_count++] = *comparison;
    else
        result->out_of_memory = true;
    tt_result_worsen(result, comparison->status);
}

void tt_result_add_unchecked(TtResult *result, TtComparison *comparison, TtUnchecked unchecked) {
    TtUnchecked **end = &comparison->unchecked;
    while (*end)
        end = &(*end)->next;
    unchecked.next = NULL;
    *end = TT_RESULT_NEW(result, TtUnchecked, 1);
    if (*end)
        **end = unchecked;
    if (comparison->verdict < TT_VERDICT_INCONCLUSIVE)
        comparison->verdict = TT_VERDICT_INCONCLUSIVE;
}

// ---- Where a buffer diverges ----

static size_t cell_size(size_t length, size_t cells) {
    size_t size = 1;
    while ((length - 1) / size >= cells)
        size *= 2;
    return size;
}

static size_t clipped(size_t start, size_t size, size_t end) {
    return start >= end ? 0 : end - start < size ? end - start : size;
}

static void lay_out(TtDivergenceMap *map, const TtBuffer *buffer) {
    size_t count = buffer->count, last = buffer->rank ? (size_t)buffer->shape[buffer->rank - 1] : 1;
    map->folded = last <= 1 || last >= count;
    size_t length = !map->folded ? last : count < TT_MAP_COLUMNS ? count : TT_MAP_COLUMNS;
    size_t rows = (count - 1) / length + 1, whole_rows = count / length;
    map->row_length = length;
    map->across = cell_size(length, TT_MAP_COLUMNS);
    map->down = cell_size(rows, TT_MAP_ROWS);
    map->rows = (rows - 1) / map->down + 1;
    map->columns = (length - 1) / map->across + 1;
    for (size_t row = 0, top = 0; row < map->rows; row++, top += map->down)
        for (size_t column = 0; column < map->columns; column++)
            map->cells[row][column].elements =
                clipped(top, map->down, whole_rows) *
                    clipped(column * map->across, map->across, length) +
                (whole_rows - top < map->down && column < count % length);
}

static size_t common_divisor(size_t a, size_t b) {
    return b ? common_divisor(b, a % b) : a;
}

static void add_to_map(TtDivergenceMap *map, const TtBuffer *buffer, size_t index, bool is_first) {
    map->cells[index / map->row_length / map->down][index % map->row_length / map->across]
        .diverging++;
    for (int axis = buffer->rank; axis-- > 0; index /= (size_t)buffer->shape[axis]) {
        size_t at = index % (size_t)buffer->shape[axis];
        TtAxisSlice *slice = &map->slices[axis];
        if (is_first)
            *slice = (TtAxisSlice){at, at, 0};
        slice->step =
            common_divisor(at > slice->first ? at - slice->first : slice->first - at, slice->step);
        slice->first = at < slice->first ? at : slice->first;
        slice->last = at > slice->last ? at : slice->last;
    }
}

void tt_result_set_diverging(TtResult *result, TtComparison *comparison, size_t buffer,
                             size_t count, TtElementDiff (*element)(const void *context, size_t i),
                             const void *context) {
    if (count == 0)
        return;
    TtBufferDiff *diff = &comparison->buffers[buffer];
    const TtBuffer *layout = tt_compared_layout(result, comparison, buffer);
    size_t listed = count < TT_MOST_LISTED ? count : TT_MOST_LISTED;
    diff->listed = TT_RESULT_NEW(result, TtElementDiff, listed);
    diff->map = TT_RESULT_NEW(result, TtDivergenceMap, 1);
    if (!diff->listed || !diff->map)
        return;
    lay_out(diff->map, layout);
    diff->heat = tt_heat_new(result, layout, count);
    for (size_t i = 0; i < count; i++) {
        TtElementDiff one = element(context, i);
        tt_mismatch_add(&diff->diverging, one);
        add_to_map(diff->map, layout, one.index, i == 0);
        tt_heat_add(diff->heat, one);
        if (i < listed)
            diff->listed[diff->listed_count++] = one;
    }
    // An element may have the reference's bits, and yet not fit the order that the rest show.
    if (diff->differing.count < count)
        diff->differing = diff->diverging;
    comparison->diverging += count;
    comparison->verdict = TT_VERDICT_DIVERGED;
}
