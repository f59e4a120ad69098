// Findings that only the caller can see.
#include "harness/gate/severity.h"
#include "harness/report/records.h"
#include "harness/result/site.h"
#include "harness/run/session.h"

int tiletest_session_looks_for(const TiletestSession *session, const char *kind) {
    TtFindingKind known;
    return tt_finding_named(kind, &known) && tt_looks_for(&session->options, known);
}

static void add_finding(TiletestSession *session, TtResult *result, const TtIdentity *identity,
                        const char *message, const char *hint) {
    const TtOptions *options = &session->options;
    TtSeverity severity = tt_finding_severity(identity->kind, options->strict);
    result->out_of_memory |= !tt_weigh_finding(options, identity, &severity);
    if (severity == TT_SEVERITY_IGNORED || !tt_looks_for(options, identity->kind))
        return;
    result->findings = TT_RESULT_NEW(result, TtFindingResult, 1);
    if (!result->findings)
        return;
    result->findings[result->finding_count++] =
        tt_result_outside_finding(result, identity, severity, message, hint);
    result->stopped = severity == TT_SEVERITY_ERROR;
    tt_result_worsen(result, result->stopped ? TILETEST_FAILED : TILETEST_PASSED);
    tt_session_add_totals(session, result, NULL, NULL);
}

TiletestReport *tiletest_session_raise(TiletestSession *session, const char *kind,
                                       const char *kernel, const char *argument, const char *file,
                                       uint32_t line, const char *message, const char *hint) {
    TtSourceLine source = {.file = file, .position = {line, 0}};
    TtIdentity identity = {.kernel = kernel,
                           .subject = argument ? argument : "",
                           .ends = {{.lines = &source, .line_count = 1, .op = "launch"}}};
    TtError error;
    if (!tt_finding_named(kind, &identity.kind)) {
        tt_fail(&error, TT_BAD_INPUT, "`%s` is no kind of finding", kind);
        return tt_report_new(tt_result_of_error(NULL, &error), &session->config.style);
    }
    TtResult *result = tt_result_new(NULL);
    if (result && tt_read_source_line(&source, &result->arena))
        add_finding(session, result, &identity, message, hint);
    else if (result)
        result->out_of_memory = true;
    return tt_report_new(tt_result_finish(result), &session->config.style);
}
