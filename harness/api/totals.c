// The totals of --coverage and --write-baseline.
#include <string.h>

#include "harness/report/records.h"
#include "harness/run/session.h"

// Frees the text.
static TiletestReport *report_text(const TiletestSession *session, TtText *text) {
    TtResult *result = tt_result_new(NULL);
    if (result)
        result->totals = tt_result_text(result, text);
    tt_text_free(text);
    return tt_report_new(tt_result_finish(result), &session->config.style);
}

TiletestReport *tiletest_session_take_totals(TiletestSession *session) {
    TtText text = {0};
    pthread_mutex_lock(&session->lock);
    tt_totals_write(&text, &session->totals);
    if (!text.failed)
        tt_totals_free(&session->totals);
    pthread_mutex_unlock(&session->lock);
    return report_text(session, &text);
}

TiletestReport *tiletest_session_write_totals(TiletestSession *session, const char *option,
                                              const char *more) {
    TtOptions options = session->options;
    if (option && strcmp(option, "coverage") != 0)
        options.coverage = NULL;
    if (option && strcmp(option, "write-baseline") != 0)
        options.write_baseline = NULL;
    TtTotals totals = {0};
    TtText summary = {0};
    TtError error;
    pthread_mutex_lock(&session->lock);
    tt_totals_merge(&totals, &session->totals);
    pthread_mutex_unlock(&session->lock);
    bool ok = tt_totals_read(&totals, more ? more : "", &error) &&
              tt_totals_save(&totals, &options, &summary, &error);
    tt_totals_free(&totals);
    if (ok)
        return report_text(session, &summary);
    tt_text_free(&summary);
    return tt_report_new(tt_result_of_error(NULL, &error), &session->config.style);
}
