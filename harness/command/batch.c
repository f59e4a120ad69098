// Runs or verifies cases side by side, and reports on them in order.
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "harness/command/command.h"
#include "harness/report/annotation.h"
#include "harness/report/junit.h"
#include "ir/base/clock.h"

// A judgement shows progress once nothing has been shown for so long, and then so often.
#define SILENT_SECONDS 2.0
#define REDRAW_SECONDS 0.2

// The result of one launch, waiting for its turn.
typedef struct Pending {
    const TtResult *result;
    double seconds;
    struct Pending *next;
} Pending;

typedef struct {
    Pending first, *last;
    TtStyle style;
    bool done;
} Slot;

typedef struct {
    TiletestSession *session;
    TtCaller caller;
    TtCursor streamed; // of the launch that is running, if the output is streamed
    bool only_verify, quiet, has_progress;
    bool silent; // the standard output is for the JSON or the page
    TtCasePaths cases;
    Slot *slots; // one for each case
    atomic_size_t started;
    atomic_bool failing; // under --fail-fast: a case has failed, so no more start

    pthread_mutex_t lock; // for the rest, and for the terminal
    size_t finished, shown;
    bool is_drawn;       // the progress line
    double silent_since; // on tt_clock
    _Atomic double next_draw;
    bool closed; // under --fail-fast: the failure has been shown, so nothing more is
    TtTally tally;
    bool overridden,
        not_overridden; // whether any back end ran with, or without, --override's files
    TtTotals annotated; // by identity
    TtJunit *junit;
    TtJson *json, *page;
} CaseBatch;

static const char *success_word(const CaseBatch *batch) {
    return batch->only_verify ? "valid" : "passed";
}

static bool is_failure(TiletestStatus status) {
    return status != TILETEST_PASSED && status != TILETEST_NOT_COMPARED;
}

// ---- Showing ----

// Before anything else is shown.
static void erase_progress(CaseBatch *batch) {
    if (batch->is_drawn)
        fputs("\r\033[K", stderr);
    batch->is_drawn = false;
    batch->silent_since = tt_clock();
    batch->next_draw = batch->silent_since + SILENT_SECONDS;
}

// `blocks` are those that a judgement has run, or 0.
static void draw_progress(CaseBatch *batch, uint64_t blocks) {
    TtText line = {0};
    tt_text_puts(&line, batch->is_drawn ? "\r\033[K" : "");
    if (batch->has_progress) {
        tt_text_printf(&line, "[%zu/%zu] ", batch->finished, batch->cases.count);
        tt_write_tally(&line, &batch->tally, success_word(batch), false);
    }
    if (blocks)
        tt_text_printf(&line, "  judging: %" PRIu64 " blocks rerun, %.0f s", blocks,
                       tt_clock() - batch->silent_since);
    batch->is_drawn = line.length > 0;
    tt_print_problem(tt_text_string(&line), line.length);
    tt_text_free(&line);
}

static void draw_judging(void *context, uint64_t blocks) {
    CaseBatch *batch = context;
    if (tt_clock() < batch->next_draw)
        return;
    pthread_mutex_lock(&batch->lock);
    draw_progress(batch, blocks);
    batch->next_draw = tt_clock() + REDRAW_SECONDS;
    pthread_mutex_unlock(&batch->lock);
}

static void stream_output(const char *text, size_t length) {
    tt_print(text, length);
    fflush(stdout);
}

static void stream_progress(void *context, const TtResult *result, const TtStyle *style) {
    CaseBatch *batch = context;
    TtText text = {0};
    erase_progress(batch);
    tt_write_result(&text, result, style, &batch->streamed);
    tt_print_text(&text);
    fflush(stdout);
}

// Among other cases, a launch's first line also says how it ended.
static void show_output(const CaseBatch *batch, const TtResult *result, const TtStyle *style) {
    TtText title = {0}, body = {0};
    tt_write_result(&body, result, style, &(TtCursor){.title = true});
    bool refused = result->status == TILETEST_BAD_INPUT && !batch->cases.many;
    bool idle = refused || (batch->quiet && result->status == TILETEST_PASSED);
    if (result->path && (body.length || !idle)) {
        tt_write_title(&title, result, style->colour);
        tt_text_puts(&title, "  ");
        tt_write_status(&title, result->status, success_word(batch), style->colour);
        tt_text_putc(&title, '\n');
    }
    tt_print_text(&title);
    tt_print_text(&body);
}

// The standard output may be for a document alone, and GitHub reads both streams.
static void print_aside(const CaseBatch *batch, TtText *text) {
    (batch->silent ? tt_print_problem : tt_print)(tt_text_string(text), text->length);
    tt_text_free(text);
}

static void annotate(CaseBatch *batch, const TtResult *result) {
    for (size_t i = 0; i < result->finding_count; i++) {
        const TtFindingResult *finding = &result->findings[i];
        TtText key = {0}, line = {0};
        tt_write_annotation(&line, result, finding);
        tt_text_printf(&key, "%d %s %s", finding->is_error, finding->at.file, finding->identity);
        uint64_t *count = line.length ? tt_totals_at(&batch->annotated, &key) : NULL;
        if (count && ++*count > 1)
            tt_text_clear(&line);
        print_aside(batch, &line);
        tt_text_free(&key);
    }
}

static void show_result(CaseBatch *batch, const TtCasePath *test, const Pending *pending,
                        const TtStyle *style) {
    const TtResult *result = pending->result;
    if (batch->json)
        tt_json_add(batch->json, result);
    if (batch->page)
        tt_json_add(batch->page, result);
    if (result->status == TILETEST_INTERRUPTED)
        return;
    if (!batch->caller.progress && !batch->silent)
        show_output(batch, result, style);
    if (result->error.status != TT_OK)
        tt_print_error(&result->error);
    if (batch->cases.many && result->arguments && is_failure(result->status) && !batch->silent)
        printf("  repeat: tiletest %s\n", result->arguments);
    annotate(batch, result);
    tt_tally_add(&batch->tally, result);
    for (size_t i = 0; i < result->comparison_count; i++) {
        batch->overridden |= result->comparisons[i].overridden;
        batch->not_overridden |= tt_lacks_override(&result->comparisons[i]);
    }
    if (batch->junit)
        tt_junit_add(batch->junit, test->path, test->name, result, *style, pending->seconds);
}

static void free_slot(Slot *slot) {
    for (Pending *pending = &slot->first, *next; pending; pending = next) {
        next = pending->next;
        tt_result_free(pending->result);
        if (pending != &slot->first)
            free(pending);
    }
    slot->first = (Pending){0};
}

// Shows every case whose turn has come.
static void finish_case(CaseBatch *batch, Slot *finished) {
    pthread_mutex_lock(&batch->lock);
    finished->done = true;
    batch->finished++;
    erase_progress(batch);
    while (!batch->closed && batch->shown < batch->cases.count && batch->slots[batch->shown].done) {
        Slot *slot = &batch->slots[batch->shown];
        for (const Pending *pending = &slot->first; pending; pending = pending->next)
            show_result(batch, &batch->cases.items[batch->shown], pending, &slot->style);
        free_slot(slot);
        batch->shown++;
        batch->closed = batch->session->options.fail_fast && is_failure(batch->tally.status);
    }
    fflush(stdout);
    draw_progress(batch, 0);
    pthread_mutex_unlock(&batch->lock);
}

// ---- Running ----

// Returns whether to go on with the case.
static bool add_result(CaseBatch *batch, Slot *slot, const TtResult *result, double *since) {
    Pending *pending = slot->last ? malloc(sizeof *pending) : &slot->first;
    if (!pending) { // the last result makes way for one that says that memory ran out
        tt_result_free(result);
        tt_result_free(slot->last->result);
        slot->last->result = tt_result_finish(NULL);
        return false;
    }
    double now = tt_clock();
    *pending = (Pending){.result = result, .seconds = now - *since};
    *since = now;
    if (slot->last)
        slot->last->next = pending;
    slot->last = pending;
    if (batch->caller.progress)
        batch->streamed = (TtCursor){0};
    bool stop = batch->session->options.fail_fast && is_failure(result->status);
    if (stop)
        batch->failing = true;
    return !stop && !batch->session->interrupted;
}

static void run_case(CaseBatch *batch, const TtCasePath *where, Slot *slot) {
    double since = tt_clock();
    const char *subfolder = batch->cases.found > 1 ? where->name : NULL;
    TtError error;
    TiletestCase *test =
        tt_case_open(batch->session, &batch->caller, where->path, subfolder, &error);
    size_t chosen = batch->session->options.launch;
    slot->style = (test ? &test->config : &batch->session->config)->style;
    if (!test) {
        add_result(batch, slot, tt_result_of_error(where->path, &error), &since);
    } else if (batch->only_verify) {
        add_result(batch, slot, tt_result_finish(tt_result_new(where->path)), &since);
    } else if (chosen) {
        add_result(batch, slot, tt_case_run(test, chosen - 1), &since);
    } else {
        for (size_t i = 0; i < tiletest_case_launch_count(test); i++)
            if (!add_result(batch, slot, tt_case_run(test, i), &since))
                break;
    }
    tiletest_case_free(test);
}

// Cases start in order, so every one before a failure runs, however many threads there are.
static void work(CaseBatch *batch) {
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

static void run_cases(CaseBatch *batch) {
    size_t count = batch->cases.count;
    int workers = count < (size_t)batch->caller.threads ? (int)count : batch->caller.threads;
    erase_progress(batch);
    draw_progress(batch, 0);
    if (workers > 1) {
        batch->caller.threads = 1;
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

static TiletestStatus write_summary(const CaseBatch *batch) {
    const TtTally *tally = &batch->tally;
    bool many = batch->cases.many, streamed = batch->caller.progress != NULL;
    // One launch needs no summary if its first line or its error has said it all.
    if (!many && tally->launches == 1 && (!streamed || tally->status == TILETEST_BAD_INPUT))
        return TILETEST_PASSED;
    if (batch->quiet && tally->status == TILETEST_PASSED && !batch->session->interrupted)
        return TILETEST_PASSED;
    TtText summary = {0};
    if (many && tally->launches) {
        tt_text_putc(&summary, '\n');
        tt_write_verdict_counts(&summary, tally);
    }
    tt_write_tally(&summary, tally, success_word(batch), batch->caller.colour);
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

static bool prepare(CaseBatch *batch, TtError *error) {
    TiletestSession *session = batch->session;
    const TtOptions *options = &session->options;
    if (!tt_paths_find(options, &batch->cases, error))
        return false;
    if (batch->cases.idle_filter)
        fprintf(stderr, "tiletest: warning: no case matches --filter %s\n",
                batch->cases.idle_filter);
    batch->slots = TT_NEW(&batch->cases.arena, Slot, batch->cases.count);
    batch->junit = options->junit ? tt_junit_new() : NULL;
    batch->json = options->json ? tt_json_new(false) : NULL;
    batch->page = options->html ? tt_json_new(true) : NULL;
    if (!batch->slots || (options->junit && !batch->junit) || (options->json && !batch->json) ||
        (options->html && !batch->page))
        return tt_fail_memory(error);
    const char *terminal = getenv("TERM");
    batch->quiet = session->config.style.detail == TT_SHOW_PROBLEMS;
    batch->silent = tt_document_is_output(options);
    bool on_terminal = isatty(STDERR_FILENO) && !(terminal && strcmp(terminal, "dumb") == 0);
    batch->has_progress = on_terminal && batch->cases.count > 1;
    batch->caller = session->config.caller;
    batch->caller.judging = on_terminal ? draw_judging : NULL;
    batch->caller.context = batch;
    batch->caller.brief = batch->cases.found > 1;
    if (!batch->cases.many && !batch->only_verify && !batch->silent &&
        (!batch->quiet || options->trace)) {
        batch->caller.progress = stream_progress;
        batch->caller.stream = stream_output;
    }
    return true;
}

// The user would take a pass for that of the edited source. Another shard may have used it.
static bool check_overridden(const CaseBatch *batch, TtError *error) {
    const TtOptions *options = &batch->session->options;
    if (batch->overridden || !batch->not_overridden || options->shard.count ||
        batch->shown < batch->cases.count || batch->session->interrupted)
        return true;
    tt_fail(error, TT_BAD_INPUT, "--override: %s has no file for any kernel that ran",
            options->override);
    return tt_error_hint(error, "--dump DIR, with the same cases, writes the sources to edit");
}

// A baseline from a part of the run would lose findings.
static TiletestStatus save_totals(const CaseBatch *batch) {
    TtOptions options = batch->session->options;
    TtText summary = {0};
    TtError error;
    if (batch->only_verify || options.compile_only || batch->session->interrupted)
        return TILETEST_PASSED;
    if (options.write_baseline &&
        (batch->shown < batch->cases.count ||
         tt_status_worse(batch->tally.status, TILETEST_FAILED) != TILETEST_FAILED)) {
        options.write_baseline = NULL;
        tt_text_puts(&summary, "baseline: not written, since some launches did not run\n");
    }
    bool ok = tt_totals_save(&batch->session->totals, &options, &summary, &error);
    print_aside(batch, &summary);
    return ok ? TILETEST_PASSED : tt_print_error(&error);
}

static TiletestStatus run_batch(TiletestSession *session, bool only_verify) {
    CaseBatch batch = {
        .session = session, .only_verify = only_verify, .lock = PTHREAD_MUTEX_INITIALIZER};
    TtError error;
    bool ok = prepare(&batch, &error);
    TiletestStatus status = ok ? TILETEST_PASSED : tt_print_error(&error);
    if (ok) {
        run_cases(&batch);
        status = tt_status_worse(batch.tally.status, batch.silent ? status : write_summary(&batch));
        status = tt_status_worse(status, save_totals(&batch));
        fflush(stdout);
        ok = check_overridden(&batch, &error);
        if (!ok)
            status = tt_status_worse(status, tt_print_error(&error));
        if (!ok && batch.junit)
            tt_junit_add(batch.junit, session->options.override, "override",
                         &(TtResult){.status = status, .error = error}, session->config.style, 0);
        // A JUnit report of part of a run would read as a pass.
        if (session->interrupted) {
            status = TILETEST_INTERRUPTED;
        } else if (batch.junit) {
            TtText text = {0};
            tt_junit_write(&text, batch.junit);
            status = tt_status_worse(status, tt_save_text(session->options.junit, &text));
        }
    }
    status =
        tt_save_documents(&session->options, batch.json, batch.page, status, ok ? NULL : &error);
    tt_json_free(batch.json);
    tt_json_free(batch.page);
    tt_junit_free(batch.junit);
    tt_totals_free(&batch.annotated);
    tt_paths_free(&batch.cases);
    return status;
}

TiletestStatus tt_mode_verify(TiletestSession *session) {
    return run_batch(session, true);
}

TiletestStatus tt_mode_run(TiletestSession *session) {
    return run_batch(session, false);
}
