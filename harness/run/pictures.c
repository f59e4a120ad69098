// What only the page shows: the lanes behind a finding, the store behind an expectation that is not
// met, and the source around each.
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "harness/run/state.h"
#include "ir/base/file.h"
#include "ir/core/analyse.h"
#include "ir/text/text.h"

// ---- Footprints: the launch runs again, with one block watched ----

enum { MOST_DRAWN_FINDINGS = 8, MOST_STRIPS = 4096 };
#define SPARE_SECONDS 2.0
#define SLOWDOWN 4.0
#define FAR 0x1p52 // in elements: beyond any buffer, and exact in a double

typedef struct {
    TtLaneMap footprint;
    TtLaneStrip strips[MOST_STRIPS];
} Drawing;

// Looks for the latest run of one op, in one block, before a finding.
typedef struct {
    const TtLaunch *launch;
    const TtFinding *finding;
    size_t position; // of the finding
    const TtOp *op;
    bool is_other;        // the op is the finding's other end
    const TtLaneMap *own; // then that of its own end, or NULL
    TtRunResult run;
    Drawing drawings[3];
    Drawing *next, *latest, *previous;
} LaneSearch;

static int64_t to_coordinate(double value) {
    return (int64_t)fmax(-FAR, fmin(FAR, floor(value)));
}

static TtLaneStrip place_in(const TtLaunch *launch, size_t index, TtLanePlace place,
                            TtElement type) {
    const TtBuffer *buffer = &launch->buffers[index];
    double size = tt_is_nibble(buffer->element) ? 0.5 : tt_format(buffer->element)->bytes;
    double scale = (tt_is_nibble(type) ? 0.5 : tt_format(type)->bytes) / size;
    double start = (double)(int64_t)(place.base - tt_buffer_address(launch, index)) / size;
    double element = floor(start + place.offset * scale), along = place.along * scale;
    size_t columns = buffer->rank ? (size_t)buffer->shape[buffer->rank - 1] : 1;
    double row = columns > 1 && columns < buffer->count ? floor(element / (double)columns) : 0;
    return (TtLaneStrip){to_coordinate(row), to_coordinate(element - row * (double)columns + along),
                         (int64_t)ceil(scale), place.is_active};
}

static void add_strip(Drawing *drawing, TtLaneStrip strip) {
    size_t *count = &drawing->footprint.strip_count;
    TtLaneStrip *last = *count ? &drawing->strips[*count - 1] : NULL;
    if (last && last->row == strip.row && last->is_active == strip.is_active &&
        strip.column >= last->column && strip.column <= last->column + last->length)
        last->length = strip.column + strip.length > last->column + last->length
                           ? strip.column + strip.length - last->column
                           : last->length;
    else if (*count < MOST_STRIPS)
        drawing->strips[(*count)++] = strip;
    else
        drawing->footprint.undrawn++;
}

// Returns whether this run of the op can be the one that the finding means.
static bool draw(const LaneSearch *search, const TtBlock *block, Drawing *drawing) {
    const TtFinding *finding = search->finding;
    const TtType *tile = tt_access_tile(search->op);
    bool is_other = search->is_other;
    bool is_race = finding->kind == TT_FINDING_RACE, has_inactive = false;
    size_t focus = is_other ? SIZE_MAX : finding->lane > 0 ? (size_t)finding->lane : 0;
    size_t buffer = finding->buffer >= 0 && (!is_other || is_race)
                        ? (size_t)finding->buffer
                        : (size_t)tt_window_of(tt_block_lane_place(block, search->op, 0).base) - 1;
    if (buffer >= search->launch->buffer_count)
        return false;
    TtLaneMap *footprint = &drawing->footprint;
    *footprint = (TtLaneMap){.buffer = buffer};
    for (size_t lane = 0; lane < tile->count; lane++) {
        TtLanePlace place = tt_block_lane_place(block, search->op, lane);
        if (tt_window_of(place.base) != 1 + buffer) {
            footprint->undrawn++;
            continue;
        }
        TtLaneStrip strip = place_in(search->launch, buffer, place, tile->element);
        add_strip(drawing, strip);
        has_inactive |= !strip.is_active;
        const TtLaneStrip *met = is_other && is_race ? &search->own->focus : NULL;
        if (met ? strip.is_active && strip.row == met->row &&
                      strip.column < met->column + met->length &&
                      met->column < strip.column + strip.length
                : lane == focus && (finding->lane >= 0 || tile->count == 1)) {
            footprint->focus = strip;
            footprint->has_focus = true;
        }
    }
    return !is_other || (is_race ? footprint->has_focus : has_inactive);
}

static void watch_block(void *context, TtBlock *block) {
    LaneSearch *search = context;
    for (const TtOp *op; (op = tt_block_next_op(block)) != NULL; tt_block_advance(block)) {
        if (op != search->op || search->run.finding_count > search->position ||
            !draw(search, block, search->next))
            continue;
        Drawing *spare = search->previous;
        search->previous = search->latest;
        search->latest = search->next;
        search->next = spare;
    }
}

static bool is_same_finding(const TtFinding *a, const TtFinding *b) {
    return a->kind == b->kind && a->op == b->op && a->other_op == b->other_op &&
           a->lane == b->lane && memcmp(a->block, b->block, sizeof a->block) == 0 &&
           memcmp(a->other_block, b->other_block, sizeof a->block) == 0 &&
           strcmp(a->message, b->message) == 0;
}

// A run that is too slow, or that does not give the finding again, leaves it without a picture.
static const TtLaneMap *find_footprint(TtTaskState *state, size_t position, bool is_other,
                                       const TtLaneMap *own) {
    const TtFinding *finding = &state->run.findings[position];
    const TtOp *op = is_other ? finding->other_op : finding->op;
    const uint32_t *block = is_other ? finding->other_block : finding->block;
    if (!op || tt_op_info(op->kind)->op_class != TT_CLASS_MEMORY ||
        (is_other && finding->kind == TT_FINDING_RACE && !(own && own->has_focus)))
        return NULL;
    LaneSearch *search = calloc(1, sizeof *search);
    TtLaunch launch;
    TtError ignored;
    if (!search ||
        !tt_launch_copy(&launch, state->inputs ? state->inputs : state->outputs, &ignored)) {
        free(search);
        return NULL;
    }
    search->launch = &launch;
    search->finding = finding;
    search->position = finding->position;
    search->op = op;
    search->is_other = is_other;
    search->own = own;
    search->next = &search->drawings[0];
    search->latest = &search->drawings[1];
    search->previous = &search->drawings[2];
    TtRunOptions options = state->config->judge.run;
    options.observer = &(TtObserver){.context = search, .only_block = block, .drive = watch_block};
    options.audits = true;
    options.timeout = SPARE_SECONDS + SLOWDOWN * state->run.seconds;
    bool repeats = tt_interpret(&launch, &options, &search->run, &ignored) &&
                   search->run.finding_count > position &&
                   is_same_finding(&search->run.findings[position], finding);
    // An op that races with itself is also the latest to have run.
    bool is_itself = is_other && finding->kind == TT_FINDING_RACE && op == finding->op &&
                     memcmp(block, finding->block, sizeof finding->block) == 0;
    const Drawing *drawing = is_itself ? search->previous : search->latest;
    size_t count = drawing->footprint.strip_count;
    TtLaneMap *footprint = repeats && count ? TT_RESULT_NEW(state->result, TtLaneMap, 1) : NULL;
    TtLaneStrip *strips = footprint ? TT_RESULT_NEW(state->result, TtLaneStrip, count) : NULL;
    if (strips) {
        *footprint = drawing->footprint;
        footprint->strips = memcpy(strips, drawing->strips, count * sizeof *strips);
    }
    tt_run_result_free(&search->run);
    tt_launch_free_copy(&launch);
    free(search);
    return strips ? footprint : NULL;
}

// Each footprint takes a copy of the buffers, which is too much to spend on a large launch unasked.
static bool is_worth_footprints(const TtTaskState *state) {
    enum { MOST_BYTES = 1 << 28 };
    size_t bytes = 0;
    for (size_t i = 0; i < state->outputs->buffer_count; i++)
        bytes += state->outputs->buffers[i].bytes;
    return !state->result->addresses_only && (state->config->draws_all || bytes <= MOST_BYTES);
}

static void add_footprints(TtTaskState *state) {
    TtResult *result = state->result;
    for (size_t i = 0; i < result->finding_count; i++) {
        TtFindingResult *finding = &result->findings[i];
        if (finding->kind == TT_FINDING_HANG ||
            !(finding->is_error || (state->config->draws_all && i < MOST_DRAWN_FINDINGS)))
            continue;
        finding->at.footprint = find_footprint(state, i, false, NULL);
        finding->other.footprint = find_footprint(state, i, true, finding->at.footprint);
    }
}

// ---- The store behind an expectation ----

typedef struct {
    const TtLaunch *launch;
    size_t buffer;
    const TtOp *store;
} LastStore;

// Views and pointers are made from their first operand.
static bool note_store(void *context, TtOp *op) {
    LastStore *search = context;
    const TtRegion *body = &search->launch->entry->body;
    if (!tt_op_has(op->kind, TT_PROP_WRITES) || tt_op_info(op->kind)->op_class != TT_CLASS_MEMORY)
        return true;
    const TtValue *value = tt_access_target(op);
    while (value->op && value->op->operand_count && !tt_op_info(value->op->kind)->regions &&
           tt_op_info(value->op->kind)->op_class != TT_CLASS_MEMORY)
        value = value->op->operands[0];
    for (uint32_t i = 0; i < body->argument_count; i++)
        if (value == &body->arguments[i] && value->type->element == TT_PTR &&
            tt_window_of(search->launch->arguments[i]) == 1 + search->buffer)
            search->store = op;
    return true;
}

static void add_stores(TtTaskState *state) {
    TtResult *result = state->result;
    for (size_t i = 0; i < result->expectation_count; i++) {
        TtExpectationResult *expectation = &result->expectations[i];
        LastStore search = {.launch = state->outputs, .buffer = expectation->buffer};
        if (!expectation->met)
            tt_region_walk(&state->outputs->entry->body, note_store, &search);
        expectation->store = tt_result_site(result, &state->places, search.store);
    }
}

// ---- Source ----

enum { LINES_AROUND = 10, LONGEST_LINE = 240, MOST_SOURCE_BYTES = 1 << 26 };

typedef struct {
    TtTaskState *state;
    TtText listing; // of bytecode, once it is needed
} Quoter;

static void quote(TtResult *result, const char *file, TtString text, uint32_t line) {
    for (const TtExcerpt *known = result->excerpts; known; known = known->next)
        if (known->line == line && strcmp(known->file, file) == 0)
            return;
    TtExcerpt *excerpt = TT_RESULT_NEW(result, TtExcerpt, 1);
    uint32_t first = line > LINES_AROUND ? line - LINES_AROUND : 1;
    TtText lines = {0};
    for (uint64_t number = 1, start = 0;
         start < text.length && number <= (uint64_t)line + LINES_AROUND; number++) {
        const char *at = text.data + start, *end = memchr(at, '\n', text.length - start);
        size_t length = end ? (size_t)(end - at) : text.length - start;
        if (number >= first) {
            tt_text_append(&lines, at, length < LONGEST_LINE ? length : LONGEST_LINE);
            tt_text_puts(&lines, length > LONGEST_LINE ? " ...\n" : "\n");
        }
        start += length + 1;
    }
    if (excerpt && lines.length) {
        *excerpt = (TtExcerpt){file, line, first, tt_result_text(result, &lines), result->excerpts};
        result->excerpts = excerpt;
    }
    tt_text_free(&lines);
}

static void quote_site(Quoter *quoter, const TtSite *site) {
    TtTaskState *state = quoter->state;
    const TtModule *module = state->outputs->module;
    if (!site->op || !module->source.path || strcmp(site->path, module->source.path) != 0)
        return;
    if (site->in_listing && !quoter->listing.length)
        tt_text_write(&quoter->listing, module, NULL);
    if (site->position.line)
        quote(state->result, site->path,
              site->in_listing ? (TtString){quoter->listing.data, quoter->listing.length}
                               : (TtString){module->source.text, module->source.length},
              site->position.line);
    for (size_t i = 0; i < site->frame_count; i++) {
        const TtFrame *frame = &site->frames[i];
        TtText path = {0}, text = {0};
        TtError ignored;
        if (tt_places_find_source(&state->places, frame, &path) &&
            tt_file_read(path.data, MOST_SOURCE_BYTES, &text, &ignored))
            quote(state->result, frame->file, (TtString){text.data, text.length},
                  frame->position.line);
        tt_text_free(&path);
        tt_text_free(&text);
    }
}

static void add_excerpts(TtTaskState *state) {
    const TtResult *result = state->result;
    Quoter quoter = {.state = state};
    for (size_t i = 0; i < result->finding_count; i++) {
        quote_site(&quoter, &result->findings[i].at.site);
        quote_site(&quoter, &result->findings[i].other.site);
    }
    for (size_t i = 0; i < result->expectation_count; i++)
        quote_site(&quoter, &result->expectations[i].store);
    for (size_t i = 0; i < result->comparison_count; i++) {
        const TtComparison *comparison = &result->comparisons[i];
        for (size_t b = 0; comparison->buffers && b < result->buffer_count; b++)
            quote_site(&quoter, &comparison->buffers[b].store);
        for (const TtUnchecked *item = comparison->unchecked; item; item = item->next)
            quote_site(&quoter, &item->site);
        quote_site(&quoter, &comparison->fault_site);
        if (comparison->located) {
            quote_site(&quoter, &comparison->located->site);
            quote_site(&quoter, &comparison->located->origin);
        }
        if (comparison->race) {
            quote_site(&quoter, &comparison->race->at.site);
            quote_site(&quoter, &comparison->race->other.site);
        }
    }
    tt_text_free(&quoter.listing);
}

void tt_task_illustrate(TtTaskState *state) {
    const TtResult *result = state->result;
    if (result->out_of_memory || !result->interpreted || !result->illustrated ||
        !(state->config->draws_all || result->status == TILETEST_FAILED))
        return;
    if (is_worth_footprints(state))
        add_footprints(state);
    add_stores(state);
    if (!result->out_of_memory)
        add_excerpts(state);
}
