// Runs or verifies cases side by side, and reports on them in order.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "harness/command/command.h"
#include "harness/command/junit.h"
#include "harness/command/signals.h"
#include "harness/command/tally.h"
#include "ir/base/clock.h"

// The report on one launch, waiting for its turn.
typedef struct Result {
    TiletestReport *report;
    double seconds;
    struct Result *next;
} Result;

typedef struct {
    Result first, *last;
    bool done;
} Slot;

typedef struct {
    TiletestSession *session;
    bool only_verify, quiet, has_progress;
    TtCasePaths cases;
    Slot *slots; // one for each case
    atomic_size_t started;
    atomic_bool failing; // under --fail-fast: a case has failed, so no more start

    pthread_mutex_t lock; // for the rest, and for the terminal
    size_t finished, shown;
    bool closed; // under --fail-fast: the failure has been shown, so nothing more is
    TtTally tally;
    TtJunit *junit;
} Batch;

static const char *success_word(const Batch *batch) {
    return batch->only_verify ? "valid" : "passed";
}

static bool is_failure(TiletestStatus status) {
    return status != TILETEST_PASSED && status != TILETEST_NOT_COMPARED;
}

// ---- Showing ----

static void erase_progress(const Batch *batch) {
    if (batch->has_progress)
        fputs("\r\033[K", stderr);
}

static void draw_progress(const Batch *batch) {
    if (!batch->has_progress)
        return;
    TtText line = {0};
    tt_text_printf(&line, "[%zu/%zu] ", batch->finished, batch->cases.count);
    tt_tally_write(&line, &batch->tally, success_word(batch), false);
    tt_print_problem(tt_text_string(&line), line.length);
    tt_text_free(&line);
}

static void stream_output(const char *text, size_t length) {
    tt_print(text, length);
    fflush(stdout);
}

// Among other cases, a report's first line also says how the launch ended.
static void show_output(const Batch *batch, const TiletestReport *report) {
    size_t length;
    const char *text = tiletest_report_text(report, TILETEST_OUTPUT, &length);
    size_t title = strcspn(text, "\n");
    TiletestStatus status = tiletest_report_status(report);
    bool refused = status == TILETEST_BAD_INPUT && !batch->cases.many;
    if (length == 0 ||
        (title + 1 >= length && (refused || (batch->quiet && status == TILETEST_PASSED))))
        return;
    TtText ending = {0};
    tt_text_puts(&ending, "  ");
    tt_status_write(&ending, status, success_word(batch), batch->session->colour);
    tt_print(text, title);
    tt_print_text(&ending);
    tt_print(text + title, length - title);
}

static void show_result(Batch *batch, const TtCasePath *test, const Result *result) {
    const TiletestReport *report = result->report;
    TiletestStatus status = tiletest_report_status(report);
    if (status == TILETEST_INTERRUPTED)
        return;
    if (!batch->session->stream)
        show_output(batch, report);
    size_t length;
    const char *error = tiletest_report_text(report, TILETEST_ERROR, &length);
    tt_print_problem(error, length);
    const char *repeat = tiletest_report_field(report, TILETEST_LAUNCH, 0, "repeat");
    if (batch->cases.many && repeat && is_failure(status))
        printf("  repeat: %s\n", repeat);
    tt_tally_add(&batch->tally, report);
    if (batch->junit)
        tt_junit_add(batch->junit, test, report, result->seconds);
}

static void free_slot(Slot *slot) {
    for (Result *result = &slot->first, *next; result; result = next) {
        next = result->next;
        tiletest_report_free(result->report);
        if (result != &slot->first)
            free(result);
    }
    slot->first = (Result){0};
}

// Shows every case whose turn has come.
static void finish_case(Batch *batch, Slot *finished) {
    pthread_mutex_lock(&batch->lock);
    finished->done = true;
    batch->finished++;
    erase_progress(batch);
    while (!batch->closed && batch->shown < batch->cases.count && batch->slots[batch->shown].done) {
        Slot *slot = &batch->slots[batch->shown];
        for (const Result *result = &slot->first; result; result = result->next)
            show_result(batch, &batch->cases.items[batch->shown], result);
        free_slot(slot);
        batch->shown++;
        batch->closed = batch->session->options.fail_fast && is_failure(batch->tally.status);
    }
    fflush(stdout);
    draw_progress(batch);
    pthread_mutex_unlock(&batch->lock);
}

// ---- Running ----

// Returns whether to go on with the case.
static bool add_result(Batch *batch, Slot *slot, TiletestReport *report, double *since) {
    Result *result = slot->last ? malloc(sizeof *result) : &slot->first;
    if (!result) { // the last result makes way for a report that memory ran out
        tiletest_report_free(report);
        tiletest_report_free(slot->last->report);
        slot->last->report = NULL;
        return false;
    }
    double now = tt_clock();
    *result = (Result){.report = report, .seconds = now - *since};
    *since = now;
    if (slot->last)
        slot->last->next = result;
    slot->last = result;
    bool stop = batch->session->options.fail_fast && is_failure(tiletest_report_status(report));
    if (stop)
        batch->failing = true;
    return !stop && !batch->session->interrupted;
}

static TiletestReport *report_valid(const Batch *batch, const char *path) {
    TiletestReport *report = tt_report_new();
    if (report) {
        tt_paint(&report->texts[TILETEST_OUTPUT], batch->session->colour, TT_PAINT_BOLD, path);
        tt_text_putc(&report->texts[TILETEST_OUTPUT], '\n');
    }
    return tt_report_finish(report);
}

static void run_case(Batch *batch, const TtCasePath *where, Slot *slot) {
    double since = tt_clock();
    const char *subfolder = batch->cases.found > 1 ? where->name : NULL;
    TiletestReport *failure;
    TiletestCase *test = tiletest_case_open(batch->session, where->path, subfolder, &failure);
    size_t chosen = batch->session->options.launch;
    if (!test || batch->only_verify) {
        add_result(batch, slot, test ? report_valid(batch, where->path) : failure, &since);
    } else if (chosen) {
        add_result(batch, slot, tiletest_case_run(test, chosen - 1), &since);
    } else {
        for (size_t i = 0; i < tiletest_case_launch_count(test); i++)
            if (!add_result(batch, slot, tiletest_case_run(test, i), &since))
                break;
    }
    tiletest_case_free(test);
}

// Cases start in order, so every one before a failure runs, however many threads there are.
static void work(Batch *batch) {
    while (!batch->failing && !batch->session->interrupted) {
        size_t index = batch->started++;
        if (index >= batch->cases.count)
            break;
        tt_signals_note_work(batch->cases.items[index].path);
        run_case(batch, &batch->cases.items[index], &batch->slots[index]);
        tt_signals_note_work(NULL);
        finish_case(batch, &batch->slots[index]);
    }
}

static void run_cases(Batch *batch) {
    TiletestSession *session = batch->session;
    size_t count = batch->cases.count;
    int workers = count < (size_t)session->threads ? (int)count : session->threads;
    draw_progress(batch);
    if (workers > 1) {
        session->threads = 1;
#pragma omp parallel num_threads(workers)
        work(batch);
    } else {
        work(batch);
    }
    erase_progress(batch);
    for (size_t i = batch->shown; i < count; i++)
        free_slot(&batch->slots[i]);
}

// ---- The whole batch ----

static TiletestStatus write_summary(const Batch *batch) {
    const TtTally *tally = &batch->tally;
    bool many = batch->cases.many, streamed = batch->session->stream != NULL;
    // One launch needs no summary if its first line or its error has said it all.
    if (!many && tally->launches == 1 && (!streamed || tally->status == TILETEST_BAD_INPUT))
        return TILETEST_PASSED;
    if (batch->quiet && tally->status == TILETEST_PASSED && !batch->session->interrupted)
        return TILETEST_PASSED;
    TtText summary = {0};
    if (many && tally->launches) {
        tt_text_putc(&summary, '\n');
        tt_tally_write_verdicts(&summary, tally);
    }
    tt_tally_write(&summary, tally, success_word(batch), batch->session->colour);
    size_t left = batch->cases.count - batch->shown;
    if (batch->session->interrupted)
        tt_text_printf(&summary, "%sinterrupted", tally->launches ? "; " : "");
    else if (left)
        tt_text_printf(&summary, "; stopped with %zu %s not run", left,
                       left > 1 ? "cases" : "case");
    else if (batch->cases.count == 0)
        tt_text_puts(&summary, "this shard has no cases");
    tt_text_putc(&summary, '\n');
    return tt_print_text(&summary);
}

static bool prepare(Batch *batch, TtError *error) {
    TiletestSession *session = batch->session;
    const TtOptions *options = &session->options;
    if (!tt_paths_find(options, &batch->cases, error))
        return false;
    batch->slots = TT_NEW(&batch->cases.arena, Slot, batch->cases.count);
    batch->junit = options->junit ? tt_junit_new(session->colour) : NULL;
    if (!batch->slots || (options->junit && !batch->junit))
        return tt_fail_memory(error);
    const char *terminal = getenv("TERM");
    batch->quiet =
        options->quiet && !tt_option_prevails(options, TT_OPTION_verbose, TT_OPTION_quiet);
    batch->has_progress = batch->cases.count > 1 && isatty(STDERR_FILENO) &&
                          !(terminal && strcmp(terminal, "dumb") == 0);
    session->brief = batch->cases.found > 1;
    if (!batch->cases.many && !batch->only_verify && (!batch->quiet || options->trace))
        session->stream = stream_output;
    return true;
}

static TiletestStatus run_batch(TiletestSession *session, bool only_verify) {
    Batch batch = {
        .session = session, .only_verify = only_verify, .lock = PTHREAD_MUTEX_INITIALIZER};
    TtError error;
    TiletestStatus status = TILETEST_PASSED;
    bool ok = prepare(&batch, &error);
    if (ok) {
        run_cases(&batch);
        status = tt_status_worse(batch.tally.status, write_summary(&batch));
        fflush(stdout);
        // A report of part of a run would read as a pass.
        if (session->interrupted)
            status = TILETEST_INTERRUPTED;
        else if (batch.junit)
            ok = tt_junit_write(batch.junit, session->options.junit, &error);
    }
    tt_junit_free(batch.junit);
    tt_paths_free(&batch.cases);
    return ok ? status : tt_status_worse(status, tt_print_error(&error));
}

TiletestStatus tt_mode_verify(TiletestSession *session) {
    return run_batch(session, true);
}

TiletestStatus tt_mode_run(TiletestSession *session) {
    TtOptionId idle = tt_option_with(&session->options, TT_TRAIT_NEEDS_DIFF, TT_FROM_CALLER);
    if (idle != TT_OPTION_COUNT && !tt_options_compare(&session->options))
        fprintf(stderr, "tiletest: warning: --%s has no effect without --diff\n",
                tt_option_info(idle)->name);
    return run_batch(session, false);
}
