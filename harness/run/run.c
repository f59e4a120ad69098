#include <inttypes.h>
#include <string.h>

#include "harness/case/npy.h"
#include "harness/run/contents.h"
#include "harness/run/state.h"
#include "ir/base/file.h"

// ---- Output ----

void tt_run_flush(TtRun *run) {
    if (run->job->session->stream && run->streamed < run->out->length) {
        run->job->session->stream(run->out->data + run->streamed, run->out->length - run->streamed);
        run->streamed = run->out->length;
    }
}

bool tt_run_folder(TtRun *run, const char *root, const char **folder) {
    const char *subfolder = run->job->subfolder;
    *folder = root;
    if (!root || !subfolder || !*subfolder)
        return true;
    TtText path = {0};
    tt_text_printf(&path, "%s/%s", root, subfolder);
    *folder = path.failed ? NULL : tt_arena_string(&run->report->arena, path.data, path.length);
    tt_text_free(&path);
    return *folder || tt_fail_memory(&run->error);
}

static void write_grid(TtText *out, const uint32_t grid[3]) {
    int axes = grid[2] > 1 ? 3 : 1 + (grid[1] > 1);
    for (int axis = 0; axis < axes; axis++)
        tt_text_printf(out, "%s%u", axis ? "," : "", grid[axis]);
}

static void write_title(TtRun *run) {
    const TtJob *job = run->job;
    tt_paint(run->out, job->session->colour, TT_PAINT_BOLD, job->path);
    tt_report_set(run->report, TILETEST_LAUNCH, "path", "%s", job->path);
    if (job->number) {
        tt_text_printf(run->out, "  launch %zu", job->number);
        tt_report_set(run->report, TILETEST_LAUNCH, "number", "%zu", job->number);
    }
    if (job->launch) {
        tt_text_printf(run->out, "  @%s  grid ", job->launch->entry->name);
        write_grid(run->out, job->launch->grid);
        tt_report_set(run->report, TILETEST_LAUNCH, "entry", "%s", job->launch->entry->name);
    }
    tt_text_putc(run->out, '\n');
    if (job->arguments)
        tt_report_set(run->report, TILETEST_LAUNCH, "repeat", "tiletest %s", job->arguments);
}

static void write_buffer(TtRun *run, const char *verb, const TtBuffer *buffer) {
    tt_text_printf(run->out, "  %s", verb);
    tt_buffer_describe(run->out, buffer);
    tt_text_puts(run->out, " = ");
    tt_contents_summarise(run->out, buffer);
    tt_text_putc(run->out, '\n');
}

static void write_inputs(TtRun *run) {
    const TtLaunch *launch = run->job->launch;
    for (size_t i = 0; i < launch->buffer_count; i++)
        write_buffer(run, "", &launch->buffers[i]);
    for (uint32_t i = 0; i < launch->entry->body.argument_count; i++) {
        TtElement element = launch->entry->body.arguments[i].type->element;
        if (element == TT_PTR)
            continue;
        tt_text_printf(run->out, "  argument %u ", i);
        if (run->job->parameter_names)
            tt_text_printf(run->out, "`%s` ", run->job->parameter_names[i]);
        tt_text_printf(run->out, "(%s) = ", tt_format(element)->name);
        tt_element_print(run->out, element, launch->arguments[i]);
        tt_text_putc(run->out, '\n');
    }
}

static void write_results(TtRun *run) {
    bool any = false;
    for (size_t i = 0; i < run->result.buffer_count; i++) {
        if (run->result.buffers[i].written) {
            write_buffer(run, "wrote ", &run->outputs->buffers[i]);
            any = true;
        }
    }
    if (!any)
        tt_text_puts(run->out, "  wrote nothing\n");
}

static void write_unwritten(TtRun *run) {
    for (size_t i = 0; i < run->result.buffer_count; i++) {
        const TtBuffer *buffer = &run->outputs->buffers[i];
        size_t count = run->result.buffers[i].written ? tt_contents_count_unwritten(buffer) : 0;
        if (count)
            tt_text_printf(run->out,
                           "  note: %zu of %zu elements of `%s` still hold the marker of `empty`\n",
                           count, buffer->count, buffer->name);
    }
}

static void write_prints(TtRun *run) {
    const TtText *prints = &run->result.prints.text;
    if (prints->length == 0)
        return;
    tt_text_append(&run->report->texts[TILETEST_PRINTS], prints->data, prints->length);
    if (run->detail == TT_SHOW_PROBLEMS)
        return;
    tt_text_append(run->out, prints->data, prints->length);
    if (prints->data[prints->length - 1] != '\n')
        tt_text_putc(run->out, '\n');
}

static void write_measures(TtRun *run) {
    tt_report_set(run->report, TILETEST_LAUNCH, "seconds", "%.6f", run->result.seconds);
    if (run->job->options->time)
        tt_text_printf(run->out, "interpreter: %.6f s\n", run->result.seconds);
    if (run->job->options->hash) {
        uint64_t hash = tt_contents_hash(run->outputs, &run->result);
        tt_text_printf(run->out, "hash: %016" PRIx64 "\n", hash);
        tt_report_set(run->report, TILETEST_LAUNCH, "hash", "%016" PRIx64, hash);
    }
}

// ---- Interpreting ----

static bool check_block(TtRun *run) {
    const uint32_t *block = run->job->options->block, *grid = run->job->launch->grid;
    if (block[0] < grid[0] && block[1] < grid[1] && block[2] < grid[2])
        return true;
    tt_fail(&run->error, TT_BAD_INPUT, "--block %u,%u,%u is outside the grid of %u,%u,%u", block[0],
            block[1], block[2], grid[0], grid[1], grid[2]);
    return tt_error_hint(&run->error, "blocks count from 0");
}

// The file may be a module, or a case that names one.
static TtModule *load_other_module(const char *path, TtError *error) {
    TtCase *file = tt_case_read_file(path, error);
    TtModule *module = file ? tt_case_load_module(file, NULL, error) : NULL;
    tt_case_free(file);
    return module;
}

// Gets what a comparison needs before the launch changes, or any time is spent on it.
static bool prepare_comparison(TtRun *run) {
    const TtJob *job = run->job;
    if (job->options->with) {
        run->other_module = load_other_module(job->options->with, &run->error);
        if (!run->other_module)
            return false;
    }
    if (!tt_launch_copy(&run->copy, job->launch, &run->error))
        return false;
    run->inputs = job->given ? job->launch : &run->copy;
    run->outputs = job->given ? &run->copy : job->launch;
    return true;
}

static void drive_block(void *context, TtBlock *block) {
    tt_debugger_drive(((TtRun *)context)->debugger, block);
}

static bool start_debugger(TtRun *run, TtRunOptions *options) {
    const TtJob *job = run->job;
    if (!job->options->origin[TT_OPTION_timeout])
        options->timeout = 0; // the clock runs on at a breakpoint
    run->debugger = tt_debugger_new(&(TtDebugOptions){.places = &run->places,
                                                      .parameter_names = job->parameter_names,
                                                      .view = job->options->view,
                                                      .result = &run->result,
                                                      .interrupted = options->interrupted,
                                                      .colour = job->session->colour,
                                                      .stream = job->session->stream},
                                    &run->error);
    return run->debugger != NULL;
}

static bool interpret(TtRun *run) {
    const TtJob *job = run->job;
    const uint32_t *block = job->options->block;
    bool trace = job->options->trace, debug = job->options->debug;
    TtObserver observer = {.context = run,
                           .only_block =
                               !debug || job->options->origin[TT_OPTION_block] ? block : NULL,
                           .drive = debug ? drive_block : tt_run_trace_block,
                           .after_op = trace ? tt_run_trace_op : NULL};
    TtRunOptions options = tt_run_options(job->session, job->options);
    options.observer = trace || debug ? &observer : NULL;
    if (options.max_memory)
        options.max_memory = options.max_memory > job->bytes ? options.max_memory - job->bytes : 1;
    if (debug && !start_debugger(run, &options))
        return false;
    if (trace)
        tt_text_printf(run->out, "  trace of block (%u,%u,%u):\n", block[0], block[1], block[2]);
    tt_run_flush(run);
    bool ok = tt_interpret(run->outputs, &options, &run->result, &run->error);
    tt_debugger_free(run->debugger);
    return ok;
}

// ---- Judging the interpreter ----

static const TtFinding *stopping_finding(const TtRun *run) {
    return run->result.stopped ? &run->result.findings[run->result.finding_count - 1] : NULL;
}

static bool stopped_as_expected(const TtRun *run) {
    const TtFindingKind *expected = run->job->expected_error;
    return expected && run->result.stopped && stopping_finding(run)->kind == *expected;
}

static void judge_findings(TtRun *run) {
    for (size_t i = 0; i < run->result.finding_count; i++) {
        const TtFinding *finding = &run->result.findings[i];
        bool expected = finding->is_error && stopped_as_expected(run);
        tt_finding_record(run->report, &run->places, finding);
        if (!expected || run->detail >= TT_SHOW_RESULTS)
            tt_finding_render(run->out, &run->places, finding, run->job->session->colour);
        if (finding->is_error && !expected)
            tt_report_worsen(run->report, TILETEST_FAILED, "%s: %s", tt_finding_name(finding->kind),
                             finding->message);
    }
}

// The option without which a kind of finding is no error, if that option is off.
static const char *missing_option(const TtOptions *options, TtFindingKind kind) {
    if (kind == TT_FINDING_NAN)
        return options->stop_at_nan ? NULL : "--stop-at-nan";
    return kind >= TT_FINDING_UNSPECIFIED_VALUE && !options->strict ? "--strict" : NULL;
}

static void judge_expected_error(TtRun *run) {
    TtFindingKind kind = *run->job->expected_error;
    const char *name = tt_finding_name(kind);
    if (stopped_as_expected(run)) {
        if (run->detail >= TT_SHOW_RESULTS)
            tt_text_printf(run->out, "  expect error %s: met\n", name);
        return;
    }
    const TtFinding *finding = stopping_finding(run);
    tt_text_printf(run->out, "  expect error %s: not met; the launch ended %s%s\n", name,
                   finding ? "in " : "without an error",
                   finding ? tt_finding_name(finding->kind) : "");
    const char *option = missing_option(run->job->options, kind);
    if (option)
        tt_text_printf(run->out, "  hint: %s is an error only under %s; add `//! options %s`\n",
                       name, option, option);
    tt_report_worsen(run->report, TILETEST_FAILED, "the expected error %s did not happen", name);
}

static void judge_expectations(TtRun *run) {
    for (size_t i = 0; i < run->job->expectation_count; i++) {
        const TtExpectation *expectation = &run->job->expectations[i];
        const char *name = expectation->want.name;
        TtText mismatch = {0};
        if (!tt_expectation_check(expectation, run->outputs, "    ", &mismatch)) {
            tt_text_printf(run->out, "  expect %s: ", name);
            tt_paint(run->out, run->job->session->colour, TT_PAINT_BAD, "not met");
            tt_text_printf(run->out, " (%s:%u)\n%s", run->job->path, expectation->position.line,
                           tt_text_string(&mismatch));
            tt_report_worsen(run->report, TILETEST_FAILED, "`%s` is not as expected", name);
        } else if (run->detail >= TT_SHOW_RESULTS) {
            tt_text_printf(run->out, "  expect %s: met\n", name);
        }
        tt_text_free(&mismatch);
    }
}

static void judge_interpreter(TtRun *run) {
    write_prints(run);
    judge_findings(run);
    TtDetail for_results = run->inputs ? TT_SHOW_ALL : TT_SHOW_RESULTS;
    if (!run->result.stopped && run->detail >= for_results)
        write_results(run);
    if (!run->result.stopped && run->detail >= TT_SHOW_RESULTS)
        write_unwritten(run);
    if (run->job->expected_error)
        judge_expected_error(run);
    if (!run->result.stopped || stopped_as_expected(run))
        judge_expectations(run);
    write_measures(run);
}

// ---- The whole job ----

static bool save(TtRun *run) {
    const char *folder;
    if (run->result.stopped) {
        if (run->detail >= TT_SHOW_RESULTS)
            tt_text_puts(run->out, "  nothing is saved, since the launch ended in an error\n");
        return true;
    }
    bool ok = tt_run_folder(run, run->job->options->save, &folder) &&
              tt_folder_create(folder, &run->error);
    TtText path = {0};
    for (size_t i = 0; ok && i < run->outputs->buffer_count; i++) {
        const TtBuffer *buffer = &run->outputs->buffers[i];
        tt_text_clear(&path);
        tt_text_printf(&path, "%s/%s.npy", folder, buffer->name);
        ok = path.failed ? tt_fail_memory(&run->error)
                         : tt_npy_write(path.data, buffer, &run->error);
    }
    tt_text_free(&path);
    if (ok && run->detail >= TT_SHOW_RESULTS)
        tt_text_printf(run->out, "  saved in %s\n", folder);
    return ok;
}

static bool perform(TtRun *run) {
    const TtOptions *options = run->job->options;
    run->outputs = run->job->launch;
    if (!check_block(run))
        return false;
    if (options->compile_only) {
        run->inputs = run->outputs;
        return tt_run_compare(run);
    }
    if ((run->job->given || tt_options_compare(options)) && !prepare_comparison(run))
        return false;
    if (run->detail == TT_SHOW_ALL)
        write_inputs(run);
    if (!interpret(run))
        return false;
    judge_interpreter(run);
    return (!run->inputs || tt_run_compare(run)) && (!options->save || save(run));
}

static TtDetail detail_of(const TtJob *job) {
    if (tt_option_prevails(job->options, TT_OPTION_verbose, TT_OPTION_quiet))
        return TT_SHOW_ALL;
    if (job->options->quiet)
        return TT_SHOW_PROBLEMS;
    return job->session->brief ? TT_SHOW_VERDICTS : TT_SHOW_RESULTS;
}

static bool start(TtRun *run, const TtJob *job) {
    *run = (TtRun){.job = job, .detail = detail_of(job), .places = {.launch = job->launch}};
    run->report = tt_report_new();
    if (!run->report)
        return false;
    run->out = &run->report->texts[TILETEST_OUTPUT];
    write_title(run);
    return true;
}

TiletestReport *tt_job_run(const TtJob *job) {
    TtRun run;
    if (!start(&run, job))
        return NULL;
    if (!perform(&run))
        tt_report_add_error(run.report, &run.error);
    tt_run_flush(&run);
    tt_places_free(&run.places);
    tt_run_result_free(&run.result);
    tt_launch_free_copy(&run.copy);
    if (run.other_module)
        tt_module_free(run.other_module);
    return tt_report_finish(run.report);
}

TiletestReport *tt_job_fail(const TtJob *job, const TtError *error) {
    TtRun run;
    if (!start(&run, job))
        return NULL;
    tt_report_add_error(run.report, error);
    return tt_report_finish(run.report);
}
