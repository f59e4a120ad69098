#include "harness/command/tally.h"

#include <string.h>

#include "harness/run/report.h"

static const struct {
    const char *word;
    TiletestStatus status;
    TtPaint paint;
} endings[TT_ENDING_COUNT] = {
    {NULL, TILETEST_PASSED, TT_PAINT_GOOD},
    {"failed", TILETEST_FAILED, TT_PAINT_BAD},
    {"not compared", TILETEST_NOT_COMPARED, TT_PAINT_WARNING},
    {"invalid", TILETEST_BAD_INPUT, TT_PAINT_BAD},
    {"hit an internal error", TILETEST_INTERNAL_ERROR, TT_PAINT_BAD},
};

static size_t ending_of(TiletestStatus status) {
    size_t i = 0;
    while (i + 1 < TT_ENDING_COUNT && endings[i].status != status)
        i++;
    return i;
}

void tt_status_write(TtText *out, TiletestStatus status, const char *success, bool colour) {
    size_t i = ending_of(status);
    tt_paint(out, colour, endings[i].paint, endings[i].word ? endings[i].word : success);
}

static size_t count_records(const TiletestReport *report, TiletestList list, const char *field,
                            const char *value) {
    size_t count = 0;
    for (size_t i = 0; i < tiletest_report_count(report, list); i++)
        count += strcmp(tiletest_report_field(report, list, i, field), value) == 0;
    return count;
}

void tt_tally_add(TtTally *tally, const TiletestReport *report) {
    TiletestStatus status = tiletest_report_status(report);
    tally->status = tt_status_worse(tally->status, status);
    tally->launches++;
    tally->endings[ending_of(status)]++;
    tally->warnings += count_records(report, TILETEST_FINDINGS, "severity", "warning");
    if (tiletest_report_count(report, TILETEST_VERDICTS) == 0)
        return;
    for (TtVerdict verdict = 0; verdict < TT_VERDICT_COUNT; verdict++)
        tally->verdicts[verdict] +=
            count_records(report, TILETEST_VERDICTS, "verdict", tt_verdict_name(verdict));
}

void tt_tally_write(TtText *out, const TtTally *tally, const char *success, bool colour) {
    const char *separator = "";
    for (size_t i = 0; i < TT_ENDING_COUNT; i++) {
        if (tally->endings[i]) {
            tt_text_printf(out, "%s%zu ", separator, tally->endings[i]);
            tt_status_write(out, endings[i].status, success, colour);
            separator = ", ";
        }
    }
    if (tally->warnings) {
        tt_text_printf(out, "%s%zu ", separator, tally->warnings);
        tt_paint(out, colour, TT_PAINT_WARNING, tally->warnings == 1 ? "warning" : "warnings");
    }
}

void tt_tally_write_verdicts(TtText *out, const TtTally *tally) {
    bool any = false;
    for (TtVerdict verdict = 0; verdict < TT_VERDICT_COUNT; verdict++) {
        if (tally->verdicts[verdict]) {
            tt_text_printf(out, "%s%zu %s", any ? ", " : "verdicts: ", tally->verdicts[verdict],
                           tt_verdict_name(verdict));
            any = true;
        }
    }
    if (any)
        tt_text_putc(out, '\n');
}
