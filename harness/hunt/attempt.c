#include "harness/hunt/attempt.h"

#include <stdio.h>
#include <string.h>

#include "ir/base/file.h"

TiletestReport *tt_attempt(const TtAttemptSetup *setup, const TtSample *sample, TtError *error) {
    TtLaunch copy;
    if (!tt_launch_copy(&copy, &sample->launch, error))
        return NULL;
    TiletestReport *report = tt_job_run(&(TtJob){.session = setup->session,
                                                 .options = setup->options,
                                                 .launch = &copy,
                                                 .path = setup->path,
                                                 .parameter_names = sample->names,
                                                 .subfolder = setup->subfolder,
                                                 .only_backend = setup->backend});
    tt_launch_free_copy(&copy);
    if (!report) {
        tt_fail_memory(error);
        return NULL;
    }
    TiletestStatus status = report->status;
    if (status == TILETEST_PASSED || status == TILETEST_FAILED || status == TILETEST_NOT_COMPARED)
        return report;
    tt_fail(error,
            status == TILETEST_INTERRUPTED ? TT_INTERRUPTED
            : status == TILETEST_BAD_INPUT ? TT_BAD_INPUT
                                           : TT_INTERNAL,
            "%s", tiletest_report_field(report, TILETEST_LAUNCH, 0, "summary"));
    tiletest_report_free(report);
    return NULL;
}

// ---- Failures ----

static const char *field(const TiletestReport *report, TiletestList list, size_t index,
                         const char *name) {
    const char *value = tiletest_report_field(report, list, index, name);
    return value ? value : "";
}

// Appends a line's words, but for paths, positions, types and the names of values.
static void append_lasting_words(TtFailure *failure, const char *line) {
    for (size_t length; *(line += strspn(line, " \t")) && *line != '\n'; line += length) {
        length = strcspn(line, " \t\n");
        bool is_code = length <= 3 && strspn(line, "0123456789") == length &&
                       (strstr(failure->words, "status") || strstr(failure->words, "signal"));
        size_t used = strlen(failure->words);
        if (is_code || strcspn(line, "0123456789/%<") >= length)
            snprintf(failure->words + used, sizeof failure->words - used, " %.*s", (int)length,
                     line);
    }
}

static void name_finding(const TiletestReport *report, size_t index, TtFailure *failure) {
    *failure = (TtFailure){0};
    snprintf(failure->words, sizeof failure->words, "%s at %s",
             field(report, TILETEST_FINDINGS, index, "kind"),
             field(report, TILETEST_FINDINGS, index, "op"));
}

static bool name_verdict(const TiletestReport *report, size_t index, TtFailure *failure) {
    const char *verdict = field(report, TILETEST_VERDICTS, index, "verdict");
    const char *backend = field(report, TILETEST_VERDICTS, index, "backend");
    *failure = (TtFailure){0};
    snprintf(failure->backend, sizeof failure->backend, "%s", backend);
    snprintf(failure->words, sizeof failure->words, "%s %s", backend, verdict);
    if (strcmp(verdict, "diverged") == 0) {
        append_lasting_words(failure, field(report, TILETEST_VERDICTS, index, "cause"));
        return true;
    }
    append_lasting_words(failure, field(report, TILETEST_VERDICTS, index, "summary"));
    const char *complaint = strstr(field(report, TILETEST_VERDICTS, index, "details"), "error");
    if (complaint)
        append_lasting_words(failure, complaint);
    return strcmp(verdict, "failed") == 0;
}

bool tt_attempt_failure(const TiletestReport *report, TtFailure *failure) {
    size_t findings = tiletest_report_count(report, TILETEST_FINDINGS);
    if (findings &&
        strcmp(field(report, TILETEST_FINDINGS, findings - 1, "severity"), "error") == 0) {
        name_finding(report, findings - 1, failure);
        return true;
    }
    for (size_t i = 0; i < tiletest_report_count(report, TILETEST_VERDICTS); i++)
        if (name_verdict(report, i, failure))
            return true;
    name_finding(report, 0, failure);
    return findings > 0;
}

bool tt_attempt_shows(const TiletestReport *report, const TtFailure *failure) {
    TiletestList list = failure->backend[0] ? TILETEST_VERDICTS : TILETEST_FINDINGS;
    for (size_t i = 0; i < tiletest_report_count(report, list); i++) {
        TtFailure one;
        if (list == TILETEST_VERDICTS)
            name_verdict(report, i, &one);
        else
            name_finding(report, i, &one);
        if (strcmp(one.words, failure->words) == 0)
            return true;
    }
    return false;
}

// ---- Saving ----

// Those of the options that bear on what a launch gives, wherever they were set.
static TtOptions lasting_options(const TtOptions *options) {
    static const TtOptionId kept[] = {TT_OPTION_seed,
                                      TT_OPTION_allow_outside_tiles,
                                      TT_OPTION_arch,
                                      TT_OPTION_strict,
                                      TT_OPTION_stop_at_nan,
                                      TT_OPTION_exact,
                                      TT_OPTION_rtol,
                                      TT_OPTION_flush_denormals,
                                      TT_OPTION_allow_atomic_reorder,
                                      TT_OPTION_atol,
                                      TT_OPTION_ulp,
                                      TT_OPTION_timeout,
                                      TT_OPTION_vector_path,
                                      TT_OPTION_force,
                                      TT_OPTION_opt_level,
                                      TT_OPTION_lineinfo,
                                      TT_OPTION_device_debug,
                                      TT_OPTION_memcheck,
                                      TT_OPTION_gpu_name,
                                      TT_OPTION_compile_only,
                                      TT_OPTION_device};
    TtOptions lasting = *options;
    memset(lasting.origin, 0, sizeof lasting.origin);
    for (size_t i = 0; i < TT_COUNT(kept); i++)
        lasting.origin[kept[i]] = options->origin[kept[i]] ? TT_FROM_CALLER : TT_UNSET;
    return lasting;
}

bool tt_attempt_save(const TtAttemptSetup *setup, const TtSample *sample, const TtFailure *failure,
                     const char *path, TtError *error) {
    TtOptions lasting = lasting_options(setup->options);
    TtText in_file = {0}, command = {0}, comment = {0}, text = {0};
    const char *slash = strrchr(path, '/');
    if (!sample->is_bare)
        tt_options_write(&in_file, &lasting, TT_TRAIT_IN_FILE, 0, NULL);
    tt_text_puts(&command, "tiletest");
    tt_options_write(&command, &lasting, 0, sample->is_bare ? 0 : TT_TRAIT_IN_FILE, NULL);
    if (failure && failure->backend[0])
        tt_text_printf(&command, " --backend %s", failure->backend);
    tt_words_write(&command, slash ? slash + 1 : path);
    if (failure)
        tt_text_printf(&comment, "%s\n%s", failure->words, tt_text_string(&command));
    TtCaseNotes notes = {.comment = comment.data,
                         .options = in_file.data,
                         .locations = setup->options->lineinfo || setup->options->device_debug};
    bool ok = in_file.failed || command.failed || comment.failed
                  ? tt_fail_memory(error)
                  : tt_sample_write(&text, sample, notes, error) &&
                        tt_file_write(path, text.data, text.length, error);
    tt_text_free(&in_file);
    tt_text_free(&command);
    tt_text_free(&comment);
    tt_text_free(&text);
    return ok;
}
