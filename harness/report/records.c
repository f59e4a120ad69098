#include "harness/report/records.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "harness/report/annotation.h"
#include "harness/report/json.h"
#include "harness/result/site.h"

enum { TEXT_COUNT = TILETEST_HTML_RESULTS + 1, LIST_COUNT = TILETEST_UNCHECKED + 1 };

typedef struct RecordField {
    const char *name, *value;
    struct RecordField *next;
} RecordField;

struct TiletestReport {
    const TtResult *result;
    TtText texts[TEXT_COUNT];
    pthread_mutex_t lock; // for the JSON and HTML, which are written when first asked for
    struct {
        RecordField **records; // each is a chain of fields
        size_t count, capacity;
    } lists[LIST_COUNT];
    TtArena arena;
    // While it is being filled in:
    RecordField **record;
    TtText value;
    bool out_of_memory;
};

static void add_record(TiletestReport *report, TiletestList list) {
    report->out_of_memory |=
        !tt_reserve(&report->lists[list].records, &report->lists[list].capacity,
                    report->lists[list].count + 1, sizeof(RecordField *));
    if (!report->out_of_memory)
        report->record = &report->lists[list].records[report->lists[list].count++];
}

// Gives the latest record a field with what has been written to `report->value`.
static void set_written(TiletestReport *report, const char *name) {
    TtText *value = &report->value;
    RecordField *field = TT_NEW(&report->arena, RecordField, 1);
    const char *copy = tt_arena_string(&report->arena, tt_text_string(value), value->length);
    if (!field || !copy || value->failed || report->out_of_memory) {
        report->out_of_memory = true;
    } else {
        *field = (RecordField){name, copy, *report->record};
        *report->record = field;
    }
    tt_text_clear(value);
}

#define SET(report, name, ...)                                                                     \
    (tt_text_printf(&(report)->value, __VA_ARGS__), set_written(report, name))

// A string that is NULL sets nothing.
static void set_string(TiletestReport *report, const char *name, const char *string) {
    if (string)
        SET(report, name, "%s", string);
}

static void set_real(TiletestReport *report, const char *name, double real) {
    tt_element_print(&report->value, TT_F64, tt_float_bits(TT_F64, real, TT_ROUND_NEAREST_EVEN));
    set_written(report, name);
}

static void set_block(TiletestReport *report, const uint32_t block[3]) {
    SET(report, "block", "%u,%u,%u", block[0], block[1], block[2]);
}

// A finding's `end` says where the source was found. It may be NULL.
static void set_site(TiletestReport *report, const TtSite *site, const TtFindingEnd *end) {
    const TtFrame *frame =
        site->frame_count ? tt_users_frame(site->frames, site->frame_count) : NULL;
    TtPosition position = end                ? end->position
                          : frame            ? frame->position
                          : site->in_listing ? (TtPosition){0}
                                             : site->position;
    set_string(report, "file", end ? end->file : frame ? frame->file : site->path);
    SET(report, "line", "%u", position.line);
    SET(report, "column", "%u", position.column);
    set_string(report, "function", frame && *frame->function ? frame->function : NULL);
    set_string(report, "op", site->op);
    if (site->op)
        SET(report, "ir-line", "%u", site->position.line);
}

static void set_mismatch(TiletestReport *report, TtElement element, const TtMismatch *mismatch) {
    set_string(report, "type", tt_format(element)->name);
    SET(report, "count", "%zu", mismatch->count);
    if (mismatch->count == 0)
        return;
    SET(report, "first", "%zu", mismatch->first.index);
    SET(report, "worst", "%zu", mismatch->worst.index);
    SET(report, "ulp", "%" PRIu64, mismatch->worst.ulp);
    for (int side = 0; side < 2; side++) {
        uint64_t bits = side ? mismatch->worst.got : mismatch->worst.want;
        // The shortest decimal of a narrow float would be read back as another double.
        if (tt_is_float(element))
            set_real(report, side ? "got" : "want", tt_float_value(element, bits));
        else if (element == TT_I1 || element == TT_PTR)
            SET(report, side ? "got" : "want", "%" PRIu64, bits);
        else
            SET(report, side ? "got" : "want", "%" PRId64, tt_integer_signed(element, bits));
        tt_write_bits(&report->value, element, bits);
        set_written(report, side ? "got-bits" : "want-bits");
    }
}

static void add_launch(TiletestReport *report, const TtResult *result) {
    add_record(report, TILETEST_LAUNCH);
    set_string(report, "path", result->path);
    set_string(report, "entry", result->entry);
    if (result->number)
        SET(report, "number", "%zu", result->number);
    if (result->arguments)
        SET(report, "repeat", "tiletest %s", result->arguments);
    if (result->interpreted)
        SET(report, "seconds", "%.6f", result->seconds);
    if (result->has_hash)
        SET(report, "hash", "%016" PRIx64, result->hash);
    tt_write_summary(&report->value, result);
    if (result->status != TILETEST_PASSED)
        set_written(report, "summary");
}

static void add_finding(TiletestReport *report, const TtFindingResult *finding, bool shows_ir) {
    const TtBuffer *buffer = tt_finding_buffer(report->result, finding);
    add_record(report, TILETEST_FINDINGS);
    set_string(report, "kind", tt_finding_name(finding->kind));
    set_string(report, "severity", tt_severity_name(finding));
    set_string(report, "kernel", finding->kernel);
    SET(report, "fingerprint", "%.*s", TT_FINGERPRINT_DIGITS, finding->identity);
    set_string(report, "message", finding->at.message);
    set_block(report, finding->at.block);
    SET(report, "count", "%" PRIu64, finding->count);
    set_site(report, &finding->at.site, &finding->at);
    if (finding->lane >= 0)
        SET(report, "lane", "%" PRId64, finding->lane);
    set_string(report, "buffer", finding->argument);
    set_string(report, "hint", finding->hint);
    if (finding->other.site.op) {
        set_string(report, "other-message", finding->other.message);
        set_string(report, "other-file", finding->other.file);
        SET(report, "other-line", "%u", finding->other.position.line);
    }
    tt_write_finding_body(&report->value, finding, buffer, shows_ir);
    set_written(report, "details");
    tt_write_annotation(&report->value, report->result, finding);
    set_written(report, "annotation");
    tt_write_finding(&report->value, finding, buffer, &(TtStyle){.shows_ir = shows_ir});
    set_written(report, "text");
}

static void add_expectation(TiletestReport *report, const TtExpectationResult *expectation) {
    const TtBuffer *buffer = &report->result->buffers[expectation->buffer].layout;
    add_record(report, TILETEST_EXPECTATIONS);
    set_string(report, "buffer", buffer->name);
    SET(report, "line", "%u", expectation->line);
    SET(report, "met", "%d", expectation->met);
    set_mismatch(report, buffer->element, &expectation->mismatch);
}

static void add_divergence(TiletestReport *report, const TtComparison *comparison, size_t index) {
    const TtBuffer *buffer = tt_compared_layout(report->result, comparison, index);
    const TtBufferDiff *diff = &comparison->buffers[index];
    add_record(report, TILETEST_DIVERGENCES);
    set_string(report, "backend", comparison->name);
    set_string(report, "buffer", buffer->name);
    if (buffer->argument >= 0)
        SET(report, "argument", "%d", buffer->argument);
    set_mismatch(report, buffer->element, &diff->diverging);
    if (diff->diverging.worst.low <= diff->diverging.worst.high) {
        set_real(report, "low", diff->diverging.worst.low);
        set_real(report, "high", diff->diverging.worst.high);
    }
    if (diff->store.op) {
        set_site(report, &diff->store, NULL);
        set_block(report, diff->block);
    }
}

static void add_comparison(TiletestReport *report, const TtComparison *comparison, bool colour) {
    const TtResult *result = report->result;
    add_record(report, TILETEST_VERDICTS);
    set_string(report, "backend", comparison->name);
    set_string(report, "executor", comparison->executor);
    set_string(report, "profile", comparison->profile);
    set_string(report, "verdict", tt_verdict_name(comparison->verdict));
    set_string(report, "cause", tt_whole_cause_name(comparison));
    tt_write_comparison_summary(&report->value, result, comparison);
    set_written(report, "summary");
    tt_write_comparison_details(&report->value, result, comparison, colour);
    set_written(report, "details");
    for (unsigned bit = 0; tt_freedom_name(bit); bit++)
        if (comparison->freedoms >> bit & 1)
            tt_text_printf(&report->value, "%s%s", report->value.length ? "," : "",
                           tt_freedom_name(bit));
    set_written(report, "freedoms");
    for (size_t b = 0; comparison->buffers && b < result->buffer_count; b++)
        if (comparison->buffers[b].diverging.count)
            add_divergence(report, comparison, b);
    for (const TtUnchecked *item = comparison->unchecked; item; item = item->next) {
        add_record(report, TILETEST_UNCHECKED);
        set_string(report, "backend", comparison->name);
        set_string(report, "reason", tt_unchecked_name(item->reason));
        set_string(report, "buffer",
                   item->buffer < 0 ? NULL : result->buffers[item->buffer].layout.name);
        SET(report, "count", "%zu", item->count);
        if (item->site.op)
            set_site(report, &item->site, NULL);
    }
}

static bool fill(TiletestReport *report, const TtStyle *style) {
    const TtResult *result = report->result;
    TtText *texts = report->texts;
    tt_write_result(&texts[TILETEST_OUTPUT], result, style, &(TtCursor){0});
    if (result->error.status != TT_OK)
        tt_error_render(&texts[TILETEST_ERROR], &result->error);
    if (result->prints.length)
        tt_text_append(&texts[TILETEST_PRINTS], result->prints.data, result->prints.length);
    add_launch(report, result);
    for (size_t i = 0; i < result->finding_count; i++)
        add_finding(report, &result->findings[i], style->shows_ir);
    for (size_t i = 0; i < result->expectation_count; i++)
        add_expectation(report, &result->expectations[i]);
    for (size_t i = 0; i < result->comparison_count; i++)
        add_comparison(report, &result->comparisons[i], style->colour);
    for (int i = 0; i < TEXT_COUNT; i++)
        report->out_of_memory |= texts[i].failed;
    return !report->out_of_memory;
}

TiletestReport *tt_report_new(const TtResult *result, const TtStyle *style) {
    TiletestReport *report = result->out_of_memory ? NULL : calloc(1, sizeof *report);
    if (!report || pthread_mutex_init(&report->lock, NULL) != 0) {
        tt_result_free(result);
        free(report);
        return NULL;
    }
    report->result = result;
    if (fill(report, style))
        return report;
    tiletest_report_free(report);
    return NULL;
}

void *tt_report_failure(TiletestReport **failure, const TtError *error) {
    if (failure)
        *failure = tt_report_new(tt_result_of_error(NULL, error), &(TtStyle){0});
    return NULL;
}

// ---- The API ----

TiletestStatus tiletest_report_status(const TiletestReport *report) {
    return report ? report->result->status : TILETEST_BAD_INPUT;
}

// Returns false if memory runs out.
static bool write_document(TiletestReport *report, TiletestText kind) {
    TtText *text = &report->texts[kind];
    pthread_mutex_lock(&report->lock);
    TtJson *json = text->length ? NULL : tt_json_new(kind != TILETEST_JSON);
    if (json) {
        tt_json_add(json, report->result);
        if (kind == TILETEST_HTML)
            tt_html_write_start(text);
        (kind == TILETEST_JSON ? tt_json_write
                               : tt_html_write_results)(text, json, report->result->status, NULL);
        tt_json_free(json);
    }
    if (text->failed)
        tt_text_free(text);
    bool written = text->length > 0;
    pthread_mutex_unlock(&report->lock);
    return written;
}

const char *tiletest_report_text(const TiletestReport *report, TiletestText text, size_t *length) {
    bool known = report && (unsigned)text < TEXT_COUNT &&
                 (text < TILETEST_JSON || write_document((TiletestReport *)report, text));
    const char *data = !report && text == TILETEST_ERROR ? "tiletest: error: out of memory\n" : "";
    if (length)
        *length = known ? report->texts[text].length : strlen(data);
    return known ? tt_text_string(&report->texts[text]) : data;
}

size_t tiletest_report_count(const TiletestReport *report, TiletestList list) {
    return report && (unsigned)list < LIST_COUNT ? report->lists[list].count : 0;
}

const char *tiletest_report_field(const TiletestReport *report, TiletestList list, size_t index,
                                  const char *name) {
    if (index >= tiletest_report_count(report, list))
        return NULL;
    for (const RecordField *field = report->lists[list].records[index]; field; field = field->next)
        if (strcmp(field->name, name) == 0)
            return field->value;
    return NULL;
}

void tiletest_report_free(TiletestReport *report) {
    if (!report)
        return;
    for (int i = 0; i < TEXT_COUNT; i++)
        tt_text_free(&report->texts[i]);
    for (int i = 0; i < LIST_COUNT; i++)
        free((void *)report->lists[i].records);
    tt_text_free(&report->value);
    tt_arena_free(&report->arena);
    tt_result_free(report->result);
    pthread_mutex_destroy(&report->lock);
    free(report);
}
