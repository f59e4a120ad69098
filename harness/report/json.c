#include "harness/report/json.h"

#include <inttypes.h>
#include <json.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "harness/report/terminal.h"
#include "harness/result/heat.h"

// Raise it when a field goes or changes its meaning, and not when one is added.
enum { SCHEMA = 1 };
// Many readers hold every number in a double.
#define LARGEST_EXACT (UINT64_C(1) << 53)

struct TtJson {
    json_object *launches;
    const TtResult *result; // that is being added
    bool for_page;
    size_t launch_bytes, page_bytes; // that heat maps have taken
    TtText scratch;
    bool out_of_memory; // sticky
};

const char *tt_freedom_name(unsigned bit) {
    static const char *const names[] = {"subnormals",  "atomic-order", "maths",   "sum-order",
                                        "contraction", "tensor-cores", "nan-bits"};
    return bit < TT_COUNT(names) ? names[bit] : NULL;
}

const char *tt_unchecked_name(TtUncheckedReason reason) {
    static const char *const names[TT_UNCHECKED_REASON_COUNT] = {
        [TT_UNCHECKED_NO_BOUND] = "no-bound",
        [TT_UNCHECKED_WIDE] = "wide",
        [TT_UNCHECKED_JUMP] = "jump",
        [TT_UNCHECKED_PUNNED] = "punned",
        [TT_UNCHECKED_BRANCH] = "branch",
        [TT_UNCHECKED_ORDER] = "order",
        [TT_UNCHECKED_BUDGET] = "budget",
        [TT_UNCHECKED_UNSPECIFIED] = "unspecified",
        [TT_UNCHECKED_MISSING] = "missing",
        [TT_UNCHECKED_PRINTS] = "prints",
        [TT_UNCHECKED_FLOAT_BITS] = "float-bits",
        [TT_UNCHECKED_MEMORY_FORMAT] = "memory-format",
        [TT_UNCHECKED_IDEAL_FAULT] = "ideal-fault",
        [TT_UNCHECKED_HOST_WORK] = "host-work",
        [TT_UNCHECKED_TIES] = "ties"};
    return names[reason];
}

// ---- Values ----

// An object or an array that is being filled. If `object` is NULL, what is put in it is dropped.
typedef struct {
    TtJson *json;
    json_object *object;
} JsonNode;

// `key` is a constant, or NULL in an array. A `value` of NULL is JSON's null.
static JsonNode attach(JsonNode parent, const char *key, json_object *value) {
    if (parent.object &&
        (key ? json_object_object_add_ex(parent.object, key, value, JSON_C_OBJECT_KEY_IS_CONSTANT)
             : json_object_array_add(parent.object, value)) == 0)
        return (JsonNode){parent.json, value};
    parent.json->out_of_memory |= parent.object != NULL;
    json_object_put(value);
    return (JsonNode){parent.json, NULL};
}

// For a value that has just been made.
static JsonNode put(JsonNode parent, const char *key, json_object *value) {
    parent.json->out_of_memory |= !value;
    return attach(parent, key, value);
}

static JsonNode put_object(JsonNode parent, const char *key) {
    return put(parent, key, json_object_new_object());
}

static JsonNode put_array(JsonNode parent, const char *key) {
    return put(parent, key, json_object_new_array());
}

// Puts null unless the condition holds, which it returns.
static bool applies(JsonNode parent, const char *key, bool condition) {
    if (!condition)
        attach(parent, key, NULL);
    return condition;
}

static void put_flag(JsonNode parent, const char *key, bool flag) {
    put(parent, key, json_object_new_boolean(flag));
}

static void put_bytes(JsonNode parent, const char *key, TtString bytes) {
    if (!applies(parent, key, bytes.data))
        return;
    TtText clean = {0};
    tt_write_utf8(&clean, bytes.data, bytes.length, NULL);
    bool fits = !clean.failed && clean.length <= INT32_MAX;
    put(parent, key,
        fits ? json_object_new_string_len(tt_text_string(&clean), (int)clean.length) : NULL);
    tt_text_free(&clean);
}

static void put_string(JsonNode parent, const char *key, const char *string) {
    put_bytes(parent, key, (TtString){string, string ? strlen(string) : 0});
}

static TtText *scratch(JsonNode node) {
    node.json->out_of_memory |= node.json->scratch.failed;
    tt_text_clear(&node.json->scratch);
    return &node.json->scratch;
}

// Puts what has been written to the scratch text, or null if that is nothing.
static void put_scratch(JsonNode parent, const char *key) {
    const TtText *text = &parent.json->scratch;
    put_bytes(parent, key, (TtString){text->length ? text->data : NULL, text->length});
}

static void put_count(JsonNode parent, const char *key, uint64_t count) {
    if (count < LARGEST_EXACT) {
        put(parent, key, json_object_new_int64((int64_t)count));
    } else {
        tt_text_printf(scratch(parent), "%" PRIu64, count);
        put_scratch(parent, key);
    }
}

// Null for -1.
static void put_index(JsonNode parent, const char *key, int64_t index) {
    if (applies(parent, key, index >= 0))
        put_count(parent, key, (uint64_t)index);
}

static void put_real(JsonNode parent, const char *key, double real) {
    TtText *text = scratch(parent);
    tt_element_print(text, TT_F64, tt_float_bits(TT_F64, real, TT_ROUND_NEAREST_EVEN));
    if (!isfinite(real)) {
        put_scratch(parent, key);
        return;
    }
    if (!strpbrk(tt_text_string(text),
                 ".e")) // or -0 might be read as an integer, and lose its sign
        tt_text_puts(text, ".0");
    put(parent, key, json_object_new_double_s(real, tt_text_string(text)));
}

static void put_number(JsonNode parent, const char *key, TtElement element, uint64_t bits) {
    if (tt_is_float(element)) {
        put_real(parent, key, tt_float_value(element, bits));
    } else if (element == TT_I1 || element == TT_PTR || tt_integer_signed(element, bits) >= 0) {
        put_count(parent, key, bits);
    } else if (tt_integer_signed(element, bits) > -(int64_t)LARGEST_EXACT) {
        put(parent, key, json_object_new_int64(tt_integer_signed(element, bits)));
    } else {
        tt_element_print(scratch(parent), element, bits);
        put_scratch(parent, key);
    }
}

static JsonNode put_element(JsonNode parent, const char *key, TtElement element, uint64_t bits) {
    JsonNode node = put_object(parent, key);
    put_number(node, "value", element, bits);
    tt_write_bits(scratch(node), element, bits);
    put_scratch(node, "bits");
    return node;
}

static void put_triple(JsonNode parent, const char *key, const uint32_t triple[3]) {
    JsonNode node = put_array(parent, key);
    for (int axis = 0; axis < 3; axis++)
        put_count(node, NULL, triple[axis]);
}

static void put_shape(JsonNode parent, int rank, const int64_t *shape) {
    JsonNode node = put_array(parent, "shape");
    for (int axis = 0; axis < rank; axis++)
        put_index(node, NULL, shape[axis]);
}

static void put_coordinates(JsonNode parent, int rank, const int64_t *shape, size_t index) {
    size_t coordinates[TT_MAX_RANK];
    for (int axis = rank; axis-- > 0; index /= (size_t)shape[axis])
        coordinates[axis] = index % (size_t)shape[axis];
    JsonNode node = put_array(parent, "coordinates");
    for (int axis = 0; axis < rank; axis++)
        put_count(node, NULL, coordinates[axis]);
}

static void put_freedoms(JsonNode parent, const char *key, unsigned freedoms) {
    JsonNode node = put_array(parent, key);
    for (unsigned bit = 0; tt_freedom_name(bit); bit++)
        if (freedoms >> bit & 1)
            put_string(node, NULL, tt_freedom_name(bit));
}

// ---- What only the page reads, in forms that page.js alone relies on ----

enum { LONGEST_TEXT = 1 << 16, LAUNCH_HEAT_BYTES = 4 << 20, PAGE_HEAT_BYTES = 64 << 20 };

static void put_sizes(JsonNode parent, const char *key, const size_t sizes[3]) {
    JsonNode node = put_array(parent, key);
    for (int axis = 0; axis < 3; axis++)
        put_count(node, NULL, sizes[axis]);
}

// Elements run together, each in the same number of digits.
static void write_hex(TtText *out, TtElement element, uint64_t bits) {
    tt_text_printf(out, "%0*" PRIX64, tt_is_nibble(element) ? 1 : 2 * tt_format(element)->bytes,
                   bits);
}

static void put_format(JsonNode parent, TtElement element) {
    const TtFormat *format = tt_format(element);
    JsonNode node = put_object(parent, "format");
    put_flag(node, "float", tt_is_float(element));
    put_flag(node, "signed",
             tt_is_float(element) ? format->has_sign : element != TT_I1 && element != TT_PTR);
    put_flag(node, "zero", format->has_zero);
    put_flag(node, "infinity", format->has_infinity);
    put_count(node, "bits", format->bits);
    put_count(node, "fraction", format->fraction_bits);
    put_count(node, "padding", format->padding_bits);
    put_index(node, "bias", format->bias);
    write_hex(scratch(node), element, format->largest);
    put_scratch(node, "largest");
}

// An excess that has no bound is null.
static void put_layer(JsonNode parent, const char *key, TtElement element,
                      const TtHeatLayer *layer) {
    JsonNode node = put_object(parent, key), indices = put_array(node, "index"),
             counts = put_array(node, "count"), excesses = put_array(node, "excess");
    put_sizes(node, "pool", layer->pool);
    TtText want = {0}, got = {0};
    for (size_t i = 0; i < layer->count; i++) {
        const TtHeatCell *cell = &layer->cells[i];
        put_count(indices, NULL, cell->index);
        put_count(counts, NULL, cell->count);
        TtText *text = scratch(node);
        tt_element_print(text, TT_BF16, tt_float_bits(TT_BF16, cell->excess, TT_ROUND_ZERO));
        if (applies(excesses, NULL, isfinite(cell->excess)))
            put(excesses, NULL, json_object_new_double_s(cell->excess, tt_text_string(text)));
        write_hex(&want, element, cell->want);
        write_hex(&got, element, cell->got);
    }
    put_string(node, "want", tt_text_string(&want));
    put_string(node, "got", tt_text_string(&got));
    node.json->out_of_memory |= want.failed || got.failed;
    tt_text_free(&want);
    tt_text_free(&got);
}

static void add_heat(JsonNode parent, const TtBuffer *buffer, const TtHeatMap *map) {
    TtJson *json = parent.json;
    if (!json->for_page || !map)
        return;
    size_t digits = 2 * (size_t)tt_format(map->element)->bytes, numbers = 20; // about
    size_t bytes = (map->failing.count + map->differing.count) * (numbers + 2 * digits) +
                   (map->values ? buffer->count * digits : 0);
    if (json->launch_bytes + bytes > LAUNCH_HEAT_BYTES ||
        json->page_bytes + bytes > PAGE_HEAT_BYTES)
        return;
    json->launch_bytes += bytes;
    json->page_bytes += bytes;
    JsonNode node = put_object(parent, "heat");
    put_sizes(node, "extent", map->extent);
    put_format(node, map->element);
    put_layer(node, "failing", map->element, &map->failing);
    put_layer(node, "differing", map->element, &map->differing);
    TtText *values = scratch(node);
    for (size_t i = 0; map->values && i < buffer->count; i++)
        write_hex(values, map->element, map->values[i]);
    put_scratch(node, "values");
}

static void put_strip(JsonNode parent, const char *key, const TtLaneStrip *strip) {
    const int64_t numbers[] = {strip->row, strip->column, strip->length, strip->is_active};
    JsonNode node = put_array(parent, key);
    for (size_t i = 0; i < TT_COUNT(numbers); i++)
        put(node, NULL, json_object_new_int64(numbers[i]));
}

static void add_footprint(JsonNode parent, const TtLaneMap *footprint) {
    if (!parent.json->for_page || !footprint)
        return;
    JsonNode node = put_object(parent, "footprint"), strips = put_array(node, "strips");
    put_count(node, "buffer", footprint->buffer);
    put_count(node, "undrawn", footprint->undrawn);
    for (size_t i = 0; i < footprint->strip_count; i++)
        put_strip(strips, NULL, &footprint->strips[i]);
    if (applies(node, "focus", footprint->has_focus))
        put_strip(node, "focus", &footprint->focus);
}

// Of a long report, the end is kept, which has the verdicts.
static void add_texts(JsonNode launch, const TtResult *result) {
    TtText *text = scratch(launch);
    tt_write_result(text, result, &(TtStyle){.detail = TT_SHOW_RESULTS}, &(TtCursor){0});
    if (result->error.status != TT_OK)
        tt_error_render(text, &result->error);
    size_t start = text->length > LONGEST_TEXT ? text->length - LONGEST_TEXT : 0;
    put_bytes(launch, "text", (TtString){tt_text_string(text) + start, text->length - start});
    put_count(launch, "text_left_out", start);
    JsonNode excerpts = put_array(launch, "excerpts");
    for (const TtExcerpt *excerpt = result->excerpts; excerpt; excerpt = excerpt->next) {
        JsonNode node = put_object(excerpts, NULL);
        put_string(node, "file", excerpt->file);
        put_count(node, "line", excerpt->line);
        put_count(node, "first_line", excerpt->first_line);
        put_bytes(node, "text", excerpt->text);
    }
}

// ---- Parts that runs and comparisons share ----

static const TtBuffer *layout_of(JsonNode node, size_t buffer) {
    return &node.json->result->buffers[buffer].layout;
}

static void put_buffer_name(JsonNode node, int64_t buffer) {
    put_string(node, "buffer", buffer < 0 ? NULL : layout_of(node, (size_t)buffer)->name);
}

static void add_position(JsonNode node, const char *file, TtPosition position) {
    put_string(node, "file", file && *file ? file : NULL);
    put_index(node, "line", position.line ? (int64_t)position.line : -1);
    put_index(node, "column", position.column ? (int64_t)position.column : -1);
}

// `block` may be NULL. What is added to the node of a site that has no op is dropped.
static JsonNode put_site(JsonNode parent, const char *key, const TtSite *site,
                         const uint32_t *block) {
    if (!applies(parent, key, site->op))
        return (JsonNode){parent.json, NULL};
    JsonNode node = put_object(parent, key);
    put_string(node, "op", site->op);
    add_position(node, site->path, site->position);
    put_flag(node, "in_listing", site->in_listing);
    if (applies(node, "tile", site->tile[1])) {
        JsonNode tile = put_array(node, "tile");
        put_index(tile, NULL, site->tile[0]);
        put_index(tile, NULL, site->tile[1]);
    }
    JsonNode frames = put_array(node, "source");
    for (const TtFrame *frame = site->frames; frame && frame < site->frames + site->frame_count;
         frame++) {
        JsonNode item = put_object(frames, NULL);
        add_position(item, frame->file, frame->position);
        put_string(item, "function", *frame->function ? frame->function : NULL);
    }
    if (block)
        put_triple(node, "block", block);
    return node;
}

static void add_finding_end(JsonNode node, const TtFindingEnd *end) {
    put_string(node, "message", end->message);
    add_position(node, end->file, end->position);
    put_triple(node, "block", end->block);
    put_site(node, "site", &end->site, NULL);
    add_footprint(node, end->footprint);
}

static void put_findings(JsonNode parent, const TtFindingResult *findings, size_t count) {
    JsonNode list = put_array(parent, "findings");
    for (size_t i = 0; i < count; i++) {
        const TtFindingResult *finding = &findings[i];
        JsonNode node = put_object(list, NULL);
        put_string(node, "kind", tt_finding_name(finding->kind));
        put_string(node, "severity", tt_severity_name(finding));
        put_string(node, "kernel", finding->kernel);
        put_string(node, "argument", finding->argument);
        put_flag(node, "cut_short", finding->cut_short);
        put_flag(node, "expected", finding->expected);
        add_finding_end(node, &finding->at);
        put_index(node, "lane", finding->lane);
        put_buffer_name(node, finding->buffer);
        put_count(node, "count", finding->count);
        if (applies(node, "other", finding->other.site.op))
            add_finding_end(put_object(node, "other"), &finding->other);
        put_string(node, "hint", finding->hint);
    }
}

static void put_element_diff(JsonNode parent, const char *key, const TtBuffer *buffer,
                             const TtElementDiff *element) {
    JsonNode node = put_object(parent, key);
    put_count(node, "index", element->index);
    put_coordinates(node, buffer->rank, buffer->shape, element->index);
    put_element(node, "want", buffer->element, element->want);
    put_element(node, "got", buffer->element, element->got);
    if (applies(node, "ulp", !tt_is_float(buffer->element) || element->ulp != UINT64_MAX))
        put_count(node, "ulp", element->ulp);
    if (applies(node, "allowed", element->low <= element->high)) {
        JsonNode allowed = put_object(node, "allowed");
        put_real(allowed, "low", element->low);
        put_real(allowed, "high", element->high);
    }
}

static JsonNode put_mismatch(JsonNode parent, const char *key, const TtBuffer *buffer,
                             const TtMismatch *mismatch) {
    if (!applies(parent, key, mismatch->count))
        return (JsonNode){parent.json, NULL};
    JsonNode node = put_object(parent, key);
    put_count(node, "count", mismatch->count);
    put_element_diff(node, "first", buffer, &mismatch->first);
    put_element_diff(node, "worst", buffer, &mismatch->worst);
    return node;
}

static void put_tolerance(JsonNode parent, const TtTolerance *tolerance) {
    JsonNode node = put_object(parent, "tolerance");
    put_real(node, "rtol", tolerance->rtol);
    put_real(node, "atol", tolerance->atol);
    put_count(node, "ulp", tolerance->ulp);
}

static void put_error(JsonNode parent, const TtError *error) {
    if (!applies(parent, "error", error && error->status != TT_OK))
        return;
    JsonNode node = put_object(parent, "error");
    put_string(node, "message", error->message);
    add_position(node, error->path, error->position);
    put_string(node, "hint", error->hint[0] ? error->hint : NULL);
}

// ---- Comparisons ----

static void add_map(JsonNode diverging, const TtBuffer *buffer, const TtDivergenceMap *map) {
    JsonNode slices = put_array(diverging, "within");
    for (int axis = 0; axis < buffer->rank; axis++) {
        JsonNode slice = put_object(slices, NULL);
        put_count(slice, "start", map->slices[axis].first);
        put_count(slice, "stop", map->slices[axis].last + 1);
        put_count(slice, "step", map->slices[axis].step ? map->slices[axis].step : 1);
    }
    JsonNode node = put_object(diverging, "map");
    put_count(node, "row_length", map->row_length);
    put_count(node, "cell_height", map->down);
    put_count(node, "cell_width", map->across);
    JsonNode rows = put_array(node, "cells");
    for (size_t row = 0; row < map->rows; row++) {
        JsonNode cells = put_array(rows, NULL);
        for (size_t column = 0; column < map->columns; column++)
            put_count(cells, NULL, map->cells[row][column].diverging);
    }
}

static void put_error_shape(JsonNode parent, const TtErrorShape *shape) {
    static const char *const kinds[] = {NULL,         "factor",    "row-factor", "offset",
                                        "not-finite", "unwritten", "unwanted"};
    static const char *const places[] = {NULL, "one-index", "edge-tile"};
    if (!applies(parent, "shape", shape->kind || shape->place))
        return;
    JsonNode node = put_object(parent, "shape");
    put_string(node, "kind", kinds[shape->kind]);
    put_real(node, "low", shape->low);
    put_real(node, "high", shape->high);
    put_string(node, "place", places[shape->place]);
    put_index(node, "axis", shape->place ? shape->axis : -1);
    put_index(node, "index", shape->place ? (int64_t)shape->index : -1);
}

static void add_buffer_diff(JsonNode node, const TtBuffer *buffer, const TtBufferDiff *diff) {
    put_string(node, "name", buffer->name);
    put_index(node, "argument", buffer->argument);
    put_count(node, "unspecified", diff->unspecified);
    put_count(node, "newly_unspecified", diff->newly_unspecified);
    put_mismatch(node, "differing", buffer, &diff->differing);
    JsonNode diverging = put_mismatch(node, "diverging", buffer, &diff->diverging);
    if (diff->diverging.count) {
        JsonNode listed = put_array(diverging, "elements");
        for (size_t i = 0; i < diff->listed_count; i++)
            put_element_diff(listed, NULL, buffer, &diff->listed[i]);
        add_map(diverging, buffer, diff->map);
        put_error_shape(diverging, &diff->shape);
    }
    add_heat(node, buffer, diff->heat);
    JsonNode store = put_site(node, "store", &diff->store, diff->block);
    put_count(store, "writes", diff->writes);
    put_flag(store, "missed", diff->never_written);
    if (applies(node, "allowance", diff->largest_radius > 0)) {
        JsonNode allowance = put_object(node, "allowance");
        put_real(allowance, "typical", diff->radius);
        put_real(allowance, "relative", diff->width);
        put_real(allowance, "largest", diff->largest_radius);
    }
    put_count(node, "loose", diff->loose);
    put_count(node, "flipped", diff->flipped);
}

static void add_value_diff(JsonNode node, const TtValueDiff *value) {
    put_string(node, "name", value->name);
    put_string(node, "type", tt_format(value->element)->name);
    put_shape(node, value->rank, value->shape);
    put_count(node, "first", value->first);
    put_count(node, "count", value->count);
    put_count(node, "step", value->step);
    put_count(node, "differing", value->differing);
    JsonNode want = put_array(node, "want"), got = put_array(node, "got");
    for (size_t i = 0; i < value->count && i < TT_SHOWN_LANES; i++) {
        put_element(want, NULL, value->element, value->want[i]);
        put_element(got, NULL, value->element, value->got[i]);
    }
}

static void add_located(JsonNode node, const TtLocated *located) {
    static const char *const ends[] = {"cannot-rerun", "nothing-watched", "did-not-run",
                                       "vanished",     "unseen",          "found"};
    put_string(node, "outcome", ends[located->end]);
    put_string(node, "problem", located->problem);
    put_flag(node, "every_block", located->every_block);
    if (applies(node, "iteration_limit", located->most_visits))
        put_count(node, "iteration_limit", located->most_visits);
    JsonNode site = put_site(node, "site", &located->site, located->block);
    put_string(site, "text", located->text);
    put_index(site, "iteration", located->iteration);
    put_string(put_site(node, "origin", &located->origin, NULL), "text", located->origin_text);
    if (applies(node, "result", located->result.name))
        add_value_diff(put_object(node, "result"), &located->result);
    put_count(node, "diverging_lanes", located->diverging_lanes);
    JsonNode inputs = put_array(node, "inputs");
    for (size_t i = 0; i < located->input_count; i++)
        add_value_diff(put_object(inputs, NULL), &located->inputs[i]);
}

static void add_causes(JsonNode parent, const TtComparison *comparison) {
    const TtCause *cause = &comparison->cause;
    if (applies(parent, "cause", cause->freedoms || cause->agrees_if_derived)) {
        JsonNode node = put_object(parent, "cause");
        put_freedoms(node, "freedoms", cause->freedoms);
        put_count(node, "remaining", cause->remaining);
        if (applies(node, "if_derived", cause->agrees_if_derived))
            put_freedoms(node, "if_derived", cause->derived_freedoms);
    }
    const TtOrderConflict *order = &comparison->order;
    if (applies(parent, "order_conflict", order->is_proved)) {
        JsonNode node = put_object(parent, "order_conflict");
        put_buffer_name(node, order->buffer);
        put_index(node, "element", order->buffer < 0 ? -1 : (int64_t)order->index);
        put_count(node, "updates", order->updates);
        put_count(node, "ordered", order->ordered);
        put_site(node, "site", &order->site, NULL);
    }
    if (applies(parent, "race", comparison->race))
        put_findings(put_object(parent, "race"), comparison->race, 1);
}

static void add_candidate_run(JsonNode parent, const TtComparison *comparison) {
    const TtBackendProblem *problem = &comparison->problem;
    put_real(parent, "seconds", comparison->seconds);
    put_bytes(parent, "explanation", comparison->explanation);
    put_flag(parent, "overridden", comparison->overridden);
    if (applies(parent, "problem", problem->message)) {
        JsonNode node = put_object(parent, "problem");
        put_string(node, "stage", problem->stage);
        put_string(node, "message", problem->message);
        add_position(node, problem->path, (TtPosition){problem->line, 0});
        put_string(node, "hint", problem->hint);
        put_bytes(node, "log", problem->log);
    }
    if (applies(parent, "fault", comparison->fault)) {
        JsonNode node = put_object(parent, "fault");
        put_string(node, "message", comparison->fault);
        put_site(node, "site", &comparison->fault_site, NULL);
    }
    put_string(parent, "missed_assert", comparison->missed_assert);
    put_findings(parent, comparison->findings, comparison->finding_count);
}

static void put_prints(JsonNode parent, const TtComparison *comparison) {
    static const char *const verdicts[] = {NULL, "same", "overflowed", "free", "diverged"};
    if (!applies(parent, "prints", comparison->prints != TT_PRINTS_UNKNOWN))
        return;
    JsonNode node = put_object(parent, "prints");
    put_string(node, "outcome", verdicts[comparison->prints]);
    for (int side = 0; side < 2; side++) {
        const TtPrinted *printed = &comparison->printed[side];
        if (!applies(node, side ? "got" : "want", printed->text.data))
            continue;
        JsonNode item = put_object(node, side ? "got" : "want");
        put_bytes(item, "text", printed->text);
        if (applies(item, "block", printed->has_block))
            put_triple(item, "block", printed->block);
    }
}

static void put_ideal(JsonNode parent, const TtIdealFacts *facts) {
    if (!applies(parent, "ideal", facts))
        return;
    JsonNode node = put_object(parent, "ideal");
    put_count(node, "constants", facts->constants);
    JsonNode roundings = put_array(node, "roundings");
    for (size_t i = 0; i < facts->rounding_count; i++) {
        JsonNode item = put_site(roundings, NULL, &facts->roundings[i].site, NULL);
        put_string(item, "type", tt_format(facts->roundings[i].element)->name);
        put_flag(item, "kept", facts->roundings[i].kept);
    }
}

static void add_pass(JsonNode node, const TtPassResult *pass) {
    put_string(node, "name", pass->name);
    add_position(node, pass->path, (TtPosition){pass->line, 0});
    put_string(node, "verdict", tt_verdict_name(pass->verdict));
    put_string(node, "problem", pass->problem);
}

static void add_passes(JsonNode parent, const TtComparison *comparison) {
    JsonNode passes = put_array(parent, "passes");
    for (size_t i = 0; i < comparison->pass_count; i++)
        add_pass(put_object(passes, NULL), &comparison->passes[i]);
    if (applies(parent, "pass", comparison->pass))
        add_pass(put_object(parent, "pass"), comparison->pass);
    put_flag(parent, "races_unchecked", comparison->races_unchecked);
    put_count(parent, "change_count", comparison->change_count);
    JsonNode changes = put_array(parent, "changes");
    for (size_t i = 0; i < comparison->change_count && i < TT_MOST_CHANGES; i++) {
        const TtChangedLine *change = &comparison->changes[i];
        JsonNode item = put_object(changes, NULL);
        put_flag(item, "added", change->added);
        put_index(item, "line", change->line ? (int64_t)change->line : -1);
        put_string(item, "text", change->text);
    }
}

static void add_comparison(JsonNode node, const TtComparison *comparison) {
    static const char *const rules[] = {"derived", "exact", "tolerance"};
    static const char *const omitted[] = {NULL, "reference", "results"};
    const TtResult *result = node.json->result;
    put_string(node, "backend", comparison->name);
    put_string(node, "executor", comparison->executor);
    put_string(node, "profile", comparison->profile);
    put_string(node, "verdict", tt_verdict_name(comparison->verdict));
    tt_write_comparison_summary(scratch(node), result, comparison);
    put_scratch(node, "summary");
    put_string(node, "rule", rules[comparison->rule]);
    if (applies(node, "tolerance", comparison->rule == TT_RULE_TOLERANCE))
        put_tolerance(node, &comparison->tolerance);
    put_string(node, "lacks", omitted[comparison->omitted]);
    put_count(node, "compared", comparison->compared);
    put_count(node, "unspecified", comparison->unspecified);
    put_freedoms(node, "freedoms", comparison->freedoms);
    put_count(node, "runs", comparison->runs);
    JsonNode buffers = put_array(node, "buffers");
    for (size_t b = 0; comparison->buffers && b < result->buffer_count; b++)
        if (comparison->buffers[b].compared)
            add_buffer_diff(put_object(buffers, NULL), tt_compared_layout(result, comparison, b),
                            &comparison->buffers[b]);
    JsonNode unchecked = put_array(node, "unchecked");
    for (const TtUnchecked *item = comparison->unchecked; item; item = item->next) {
        JsonNode entry = put_object(unchecked, NULL);
        put_string(entry, "reason", tt_unchecked_name(item->reason));
        put_buffer_name(entry, item->buffer);
        put_count(entry, "count", item->count);
        put_site(entry, "site", &item->site, NULL);
    }
    put_site(node, "flip", &comparison->flip, comparison->flip_block);
    add_causes(node, comparison);
    if (applies(node, "locate", comparison->located))
        add_located(put_object(node, "locate"), comparison->located);
    put_prints(node, comparison);
    put_ideal(node, comparison->ideal);
    add_candidate_run(node, comparison);
    add_passes(node, comparison);
}

// ---- Launches ----

static void put_contents(JsonNode parent, const char *key, TtElement element,
                         const TtBufferSummary *contents) {
    if (!applies(parent, key, contents))
        return;
    JsonNode node = put_object(parent, key), head = put_array(node, "head"),
             tail = put_array(node, "tail");
    for (size_t i = 0; i < contents->count; i++)
        put_element(contents->shortened && i >= TT_SHOWN_AT_EACH_END ? tail : head, NULL, element,
                    contents->bits[i]);
    if (applies(node, "min", contents->has_range))
        put_element(node, "min", element, contents->min);
    if (applies(node, "max", contents->has_range))
        put_element(node, "max", element, contents->max);
    if (applies(node, "nans", contents->shortened))
        put_count(node, "nans", contents->nans);
}

static void add_arguments(JsonNode launch, const TtResult *result) {
    JsonNode buffers = put_array(launch, "buffers"), scalars = put_array(launch, "scalars");
    for (size_t i = 0; i < result->buffer_count; i++) {
        const TtBufferResult *buffer = &result->buffers[i];
        JsonNode node = put_object(buffers, NULL);
        put_string(node, "name", buffer->layout.name);
        put_index(node, "argument", buffer->layout.argument);
        put_string(node, "type", tt_format(buffer->layout.element)->name);
        put_shape(node, buffer->layout.rank, buffer->layout.shape);
        put_flag(node, "written", buffer->written);
        put_count(node, "unwritten", buffer->unwritten);
        put_contents(node, "before", buffer->layout.element, buffer->before);
        put_contents(node, "after", buffer->layout.element, buffer->after);
    }
    for (size_t i = 0; i < result->scalar_count; i++) {
        const TtScalarArgument *scalar = &result->scalars[i];
        JsonNode node = put_element(scalars, NULL, scalar->element, scalar->bits);
        put_string(node, "name", scalar->name);
        put_count(node, "argument", scalar->position);
        put_string(node, "type", tt_format(scalar->element)->name);
    }
}

static void add_expectations(JsonNode launch, const TtResult *result) {
    JsonNode list = put_array(launch, "expectations");
    for (size_t i = 0; i < result->expectation_count; i++) {
        const TtExpectationResult *expectation = &result->expectations[i];
        JsonNode node = put_object(list, NULL);
        put_buffer_name(node, (int64_t)expectation->buffer);
        put_count(node, "line", expectation->line);
        put_flag(node, "met", expectation->met);
        put_tolerance(node, &expectation->tolerance);
        put_mismatch(node, "differing", layout_of(node, expectation->buffer),
                     &expectation->mismatch);
        put_string(node, "unreadable", expectation->unreadable);
        add_heat(node, layout_of(node, expectation->buffer), expectation->heat);
        if (launch.json->for_page)
            put_site(node, "store", &expectation->store, NULL);
    }
    if (applies(launch, "expected_error", result->expects_error)) {
        JsonNode node = put_object(launch, "expected_error");
        put_string(node, "kind", tt_finding_name(result->expected_error));
        put_flag(node, "met", result->expected_error_met);
    }
}

static void put_precision(JsonNode launch, const TtResult *result) {
    if (!applies(launch, "precision", result->precision))
        return;
    JsonNode list = put_array(launch, "precision");
    for (size_t i = 0; i < result->precision_count; i++) {
        const TtOutputPrecision *output = &result->precision[i];
        JsonNode node = put_object(list, NULL);
        put_buffer_name(node, (int64_t)output->buffer);
        put_real(node, "error", output->error);
        put_real(node, "largest", output->largest);
        put_count(node, "worst", output->worst);
        put_count(node, "not_finite", output->not_finite);
        put_real(node, "rtol", output->rtol);
        put_real(node, "atol", output->atol);
        JsonNode lines = put_array(node, "lines");
        for (const TtLineLoss *loss = output->losses;
             loss && loss < output->losses + output->loss_count; loss++) {
            JsonNode item = put_site(lines, NULL, &loss->site, NULL);
            put_string(item, "type", tt_format(loss->element)->name);
            put_real(item, "error", loss->error);
            if (applies(item, "cancellation", loss->cancellation > 0))
                put_real(item, "cancellation", loss->cancellation);
        }
    }
}

void tt_json_add(TtJson *json, const TtResult *result) {
    JsonNode node = put_object((JsonNode){json, json->launches}, NULL);
    json->result = result;
    json->launch_bytes = 0;
    put_string(node, "path", result->path);
    put_index(node, "number", result->number ? (int64_t)result->number : -1);
    put_string(node, "entry", result->entry);
    if (applies(node, "grid", result->entry))
        put_triple(node, "grid", result->grid);
    put_count(node, "status", result->status);
    tt_write_summary(scratch(node), result);
    put_scratch(node, "summary");
    put_error(node, &result->error);
    tt_text_printf(scratch(node), "tiletest %s", result->arguments ? result->arguments : "");
    if (applies(node, "repeat", result->arguments))
        put_scratch(node, "repeat");
    if (applies(node, "seconds", result->interpreted))
        put_real(node, "seconds", result->seconds);
    tt_text_printf(scratch(node), "%016" PRIx64, result->hash);
    if (applies(node, "hash", result->has_hash))
        put_scratch(node, "hash");
    add_arguments(node, result);
    if (json->for_page) {
        add_texts(node, result);
    } else {
        put_bytes(node, "prints", result->prints);
        put_bytes(node, "trace", (TtString){result->trace.data, result->trace.length});
    }
    put_findings(node, result->findings, result->finding_count);
    add_expectations(node, result);
    JsonNode comparisons = put_array(node, "comparisons");
    for (size_t i = 0; i < result->comparison_count; i++)
        add_comparison(put_object(comparisons, NULL), &result->comparisons[i]);
    put_flag(node, "ideal", result->is_ideal);
    put_flag(node, "addresses_only", result->addresses_only);
    put_precision(node, result);
    put_string(node, "saved", result->saved);
}

// ---- The document ----

TtJson *tt_json_new(bool for_page) {
    TtJson *json = calloc(1, sizeof *json);
    if (json) {
        json->for_page = for_page;
        json->launches = json_object_new_array();
        json->out_of_memory = !json->launches;
    }
    return json;
}

void tt_json_write(TtText *out, TtJson *json, TiletestStatus status, const TtError *error) {
    JsonNode root = {json, json_object_new_object()};
    put_count(root, "schema", SCHEMA);
    put_string(root, "version", PACKAGE_VERSION);
    put_count(root, "status", status);
    put_error(root, error);
    put(root, "launches", json_object_get(json->launches));
    size_t length = 0;
    const char *text = root.object && !json->out_of_memory && !json->scratch.failed
                           ? json_object_to_json_string_length(
                                 root.object, JSON_C_TO_STRING_NOSLASHESCAPE, &length)
                           : NULL;
    out->failed |= !text;
    tt_text_append(out, text ? text : "", length);
    tt_text_putc(out, '\n');
    json_object_put(root.object);
}

void tt_json_free(TtJson *json) {
    if (!json)
        return;
    json_object_put(json->launches);
    tt_text_free(&json->scratch);
    free(json);
}
