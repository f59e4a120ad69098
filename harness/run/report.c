#include "harness/run/report.h"

#include <stdlib.h>
#include <string.h>

typedef struct TtField {
    const char *name, *value;
    struct TtField *next;
} TtField;

TiletestReport *tt_report_new(void) {
    TiletestReport *report = calloc(1, sizeof *report);
    if (report)
        tt_report_add_record(report, TILETEST_LAUNCH);
    return report;
}

TiletestReport *tt_report_finish(TiletestReport *report) {
    if (!report)
        return NULL;
    for (int i = 0; i < TT_TEXT_COUNT; i++)
        report->out_of_memory |= report->texts[i].failed;
    if (!report->out_of_memory)
        return report;
    tiletest_report_free(report);
    return NULL;
}

TiletestReport *tt_report_of_error(const TtError *error) {
    TiletestReport *report = tt_report_new();
    if (report)
        tt_report_add_error(report, error);
    return tt_report_finish(report);
}

void *tt_report_failure(TiletestReport **failure, const TtError *error) {
    if (failure)
        *failure = tt_report_of_error(error);
    return NULL;
}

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

void tt_report_worsen(TiletestReport *report, TiletestStatus status, const char *format, ...) {
    if (severity(status) <= severity(report->status))
        return;
    report->status = status;
    TtText summary = {0};
    va_list arguments;
    va_start(arguments, format);
    tt_text_vprintf(&summary, format, arguments);
    va_end(arguments);
    tt_report_set_text(report, TILETEST_LAUNCH, "summary", &summary);
}

void tt_report_add_error(TiletestReport *report, const TtError *error) {
    tt_error_render(&report->texts[TILETEST_ERROR], error);
    tt_report_worsen(report, tt_status_of_error(error), "%s", error->message);
}

void tt_report_add_record(TiletestReport *report, TiletestList list) {
    if (tt_reserve(&report->lists[list].records, &report->lists[list].capacity,
                   report->lists[list].count + 1, sizeof(TtField *)))
        report->lists[list].count++;
    else
        report->out_of_memory = true;
}

void tt_report_set_text(TiletestReport *report, TiletestList list, const char *name,
                        TtText *value) {
    TtField *field = TT_NEW(&report->arena, TtField, 1);
    const char *copy = tt_arena_string(&report->arena, tt_text_string(value), value->length);
    if (!field || !copy || value->failed || report->out_of_memory) {
        report->out_of_memory = true;
    } else {
        // It goes first in the chain, and so hides an earlier value.
        TtField **record = &report->lists[list].records[report->lists[list].count - 1];
        *field = (TtField){name, copy, *record};
        *record = field;
    }
    tt_text_free(value);
}

void tt_report_set(TiletestReport *report, TiletestList list, const char *name, const char *format,
                   ...) {
    TtText value = {0};
    va_list arguments;
    va_start(arguments, format);
    tt_text_vprintf(&value, format, arguments);
    va_end(arguments);
    tt_report_set_text(report, list, name, &value);
}

void tt_paint(TtText *out, bool colour, TtPaint paint, const char *string) {
    static const char *const codes[] = {[TT_PAINT_BOLD] = "1",
                                        [TT_PAINT_GOOD] = "32",
                                        [TT_PAINT_WARNING] = "33",
                                        [TT_PAINT_BAD] = "1;31"};
    if (colour)
        tt_text_printf(out, "\033[%sm%s\033[0m", codes[paint], string);
    else
        tt_text_puts(out, string);
}

TiletestStatus tiletest_report_status(const TiletestReport *report) {
    return report ? report->status : TILETEST_BAD_INPUT;
}

const char *tiletest_report_text(const TiletestReport *report, TiletestText text, size_t *length) {
    bool known = report && (unsigned)text < TT_TEXT_COUNT;
    const char *data = !report && text == TILETEST_ERROR ? "tiletest: error: out of memory\n" : "";
    if (length)
        *length = known ? report->texts[text].length : strlen(data);
    return known ? tt_text_string(&report->texts[text]) : data;
}

size_t tiletest_report_count(const TiletestReport *report, TiletestList list) {
    return report && (unsigned)list < TT_LIST_COUNT ? report->lists[list].count : 0;
}

const char *tiletest_report_field(const TiletestReport *report, TiletestList list, size_t index,
                                  const char *name) {
    if (index >= tiletest_report_count(report, list))
        return NULL;
    for (const TtField *field = report->lists[list].records[index]; field; field = field->next)
        if (strcmp(field->name, name) == 0)
            return field->value;
    return NULL;
}

void tiletest_report_free(TiletestReport *report) {
    if (!report)
        return;
    for (int i = 0; i < TT_TEXT_COUNT; i++)
        tt_text_free(&report->texts[i]);
    for (int i = 0; i < TT_LIST_COUNT; i++)
        free(report->lists[i].records);
    tt_arena_free(&report->arena);
    free(report);
}
