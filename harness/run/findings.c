// A run's findings, as its result has them.
#include "harness/gate/severity.h"
#include "harness/run/state.h"
#include "interp/check/wrap.h"

static bool is_of_kind(const TtFinding *finding, TtFindingKind kind) {
    return finding->kind == kind ||
           (kind == TT_FINDING_OUT_OF_BOUNDS && tt_wrap_went_out_of_bounds(finding));
}

// The author would take it to have been heeded.
static void point_out_comment(TtTaskState *state, const TtFinding *found,
                              TtFindingResult *finding) {
    TtResult *result = state->result;
    TtIdentity identity;
    bool ok = tt_identify(&identity, state->outputs, found, &result->arena);
    const TtSourceLine *line = ok ? tt_malformed_comment(&identity) : NULL;
    result->out_of_memory |= !ok;
    if (!line)
        return;
    TtText hint = {0};
    tt_text_printf(&hint,
                   "%s%sthe `tiletest:` comment for %s:%u is misspelt, as it takes error, "
                   "warn or ignore and then kinds",
                   found->hint, *found->hint ? "; also, " : "", line->file, line->position.line);
    finding->hint = tt_result_text(result, &hint).data;
    tt_text_free(&hint);
}

void tt_task_record_findings(TtTaskState *state) {
    TtResult *result = state->result;
    const TtRunResult *run = &state->run;
    const TtFindingKind *expected = state->task->expected_error;
    result->stopped = run->stopped;
    result->expects_error = expected != NULL;
    result->expected_error = expected ? *expected : 0;
    result->expected_error_met = expected && run->stopped;
    result->findings = TT_RESULT_NEW(result, TtFindingResult, run->finding_count);
    for (size_t i = 0; result->findings && i < run->finding_count; i++) {
        TtFindingResult *finding = &result->findings[result->finding_count++];
        *finding = tt_result_finding(result, &state->places, &run->findings[i]);
        if (state->may_hide)
            point_out_comment(state, &run->findings[i], finding);
        finding->expected =
            finding->is_error && expected && is_of_kind(&run->findings[i], *expected);
        result->expected_error_met &= finding->expected || !finding->is_error;
    }
    if ((run->stopped || expected) && !result->expected_error_met)
        tt_result_worsen(result, TILETEST_FAILED);
    tt_session_add_totals(state->config->session, result, state->outputs, run->coverage);
}
