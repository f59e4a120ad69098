// Cases of the public API: a file, its module, and the options that hold for it.
#include <stdlib.h>
#include <string.h>

#include "harness/case/line.h"
#include "harness/case/signature.h"
#include "harness/gate/comment.h"
#include "harness/report/records.h"
#include "harness/run/run.h"
#include "ir/load.h"

static bool apply_file_options(TiletestCase *test, TtError *error) {
    const TtCase *file = test->file;
    if (file->option_count == 0)
        return true;
    const char **words = TT_NEW(&test->arena, const char *, file->option_count);
    if (!words)
        return tt_fail_memory(error);
    for (size_t i = 0; i < file->option_count; i++)
        words[i] = file->options[i].text;
    TtOptionParser parser = {.origin = TT_FROM_FILE, .arena = &test->arena};
    if (!tt_options_parse(&test->options, &parser, words, file->option_count, error))
        return tt_error_locate(error, &file->source, file->options[parser.fault].position);
    return tt_options_check(&test->options, error) ||
           tt_error_locate(error, &file->source, file->options[0].position);
}

// All but the module. `test` is zeroed, and is to be freed whatever happens.
static bool read_case(TiletestCase *test, TiletestSession *session, const TtCaller *caller,
                      const char *path, const char *subfolder, TtError *error) {
    test->options = session->options;
    test->subfolder = tt_arena_string(&test->arena, subfolder, strlen(subfolder));
    test->pipelines = tt_arena_copy(&test->arena, &TT_NO_PIPELINES, 1, sizeof(TtPipelines));
    if (!test->subfolder || !test->pipelines)
        return tt_fail_memory(error);
    test->file = tt_case_read_file(path, error);
    if (!test->file || !apply_file_options(test, error))
        return false;
    test->config = tt_config(session, &test->options, caller);
    return true;
}

// `number` is as in a TtResult.
static void write_subfolder(TtText *out, const TiletestCase *test, size_t number) {
    tt_text_puts(out, test->subfolder);
    if (number)
        tt_text_printf(out, "%s%zu", out->length ? "/" : "", number);
}

static void list_buffer(const TiletestCase *test, const TtCaseLine *line, const char *subfolder,
                        TtFileList *files) {
    if (line && line->kind != TT_LINE_EXPECT && line->value.kind != TT_VALUE_SCALAR)
        tt_files_add_buffer(files, &test->config, subfolder, line->name);
}

static void list_launch(const TiletestCase *test, size_t index, const char *subfolder,
                        TtFileList *files) {
    const TtWords *arguments = &test->options.arg;
    TtError ignored;
    for (const TtCaseLine *line = test->file->launches[test->file->is_bare ? 0 : index].lines; line;
         line = line->next)
        list_buffer(test, line, subfolder, files);
    for (size_t i = 0; i < arguments->count; i++)
        list_buffer(test, tt_case_argument_parse(arguments->items[i], &files->arena, &ignored),
                    subfolder, files);
    if (test->module)
        tt_files_add_stages(files, &test->config, subfolder, test->module);
}

// --shrink takes one launch at a time, with no subfolder.
static void list_launches(const TiletestCase *test, TtFileList *files) {
    size_t count = test->module ? tiletest_case_launch_count(test) : test->file->launch_count;
    TtText subfolder = {0};
    for (size_t i = 0; i < count; i++) {
        tt_text_clear(&subfolder);
        write_subfolder(&subfolder, test, count > 1 && !test->options.shrink ? i + 1 : 0);
        files->out_of_memory |= subfolder.failed;
        list_launch(test, i, tt_text_string(&subfolder), files);
    }
    tt_text_free(&subfolder);
}

// A pipe can be read only once, so its case is checked when it is opened.
void tt_case_list_files(TiletestSession *session, const char *path, const char *subfolder,
                        TtFileList *files) {
    tt_files_add_input(files, path);
    if (!tt_source_is_plain(path))
        return;
    TiletestCase *test = calloc(1, sizeof *test);
    TtError error = {0};
    if (test && read_case(test, session, &session->config.caller, path, subfolder, &error)) {
        const char *module = test->options.module ? test->options.module : test->file->module_path;
        if (test->options.dump && (!module || tt_source_is_plain(module)))
            test->module = tt_case_load_module(test->file, test->options.module, &error);
        list_launches(test, files);
    }
    if (test && test->file)
        tt_files_add_case(files, test->file);
    files->out_of_memory |= !test || error.status == TT_NO_MEMORY;
    tiletest_case_free(test);
}

static bool check_files(const TiletestCase *test, TtError *error) {
    if (!test->options.save && !test->options.dump)
        return true;
    TtFileList files = {0};
    tt_files_add_options(&files, &test->options);
    tt_files_add_case(&files, test->file);
    list_launches(test, &files);
    return tt_files_check(&files, error);
}

static bool load_markers(TiletestCase *test, TtError *error) {
    const TtOptions *options = &test->options;
    if (!test->file->markers_path || options->module || !tt_options_want_markers(options))
        return true;
    test->marked = tt_module_load_file(test->file->markers_path, error);
    return test->marked != NULL;
}

TiletestCase *tt_case_open(TiletestSession *session, const TtCaller *caller, const char *path,
                           const char *subfolder, TtError *error) {
    TiletestCase *test = calloc(1, sizeof *test);
    if (!test) {
        tt_fail_memory(error);
        return NULL;
    }
    if (read_case(test, session, caller, path, subfolder ? subfolder : "", error))
        test->module = tt_case_load_module(test->file, test->options.module, error);
    test->text_has_comments = test->module && tt_text_has_gate_comments(test->module);
    if (test->module && load_markers(test, error) && check_files(test, error))
        return test;
    tiletest_case_free(test);
    return NULL;
}

TiletestCase *tiletest_case_open(TiletestSession *session, const char *path, const char *subfolder,
                                 TiletestReport **failure) {
    TtError error;
    TiletestCase *test = tt_case_open(session, &session->config.caller, path, subfolder, &error);
    if (!test && failure)
        *failure = tt_report_new(tt_result_of_error(path, &error), &session->config.style);
    return test;
}

void tiletest_case_free(TiletestCase *test) {
    if (!test)
        return;
    if (test->pipelines)
        tt_pipelines_free(test->pipelines);
    tt_module_free(test->module);
    tt_module_free(test->marked);
    tt_case_free(test->file);
    tt_arena_free(&test->arena);
    free(test);
}

// Compiling needs no arguments, so a bare module then has a launch for each of its entries.
static bool compiles_every_entry(const TiletestCase *test) {
    return test->options.compile_only && test->file->is_bare && test->options.arg.count == 0;
}

size_t tiletest_case_launch_count(const TiletestCase *test) {
    if (compiles_every_entry(test) && !test->options.entry && test->module->entry_count)
        return test->module->entry_count;
    return test->file->launch_count;
}

static bool prepare_for_compiling(const TiletestCase *test, size_t index, TtBoundLaunch *bound,
                                  TtError *error) {
    const TtEntry *entry = test->module->entries;
    for (size_t i = 0; i < index; i++)
        entry = entry->next;
    if (test->options.entry || !entry)
        entry = tt_entry_choose(test->module, test->options.entry, error);
    if (!entry)
        return false;
    bound->launch = (TtLaunch){
        .module = test->module,
        .entry = entry,
        .grid = {1, 1, 1},
        .arguments = TT_NEW(&bound->arena, uint64_t, entry->body.argument_count),
    };
    return bound->launch.arguments ? tt_launch_check(&bound->launch, error) : tt_fail_memory(error);
}

static bool prepare(const TiletestCase *test, size_t index, bool defer_expectations,
                    TtBoundLaunch *bound, TtError *error) {
    const TtOptions *options = &test->options;
    size_t count = tiletest_case_launch_count(test);
    *bound = (TtBoundLaunch){0};
    if (index >= count) {
        tt_fail(error, TT_BAD_INPUT, "there is no launch %zu: the case has %zu", index + 1, count);
        return tt_error_locate(error, &test->file->source, (TtPosition){0});
    }
    if (compiles_every_entry(test))
        return prepare_for_compiling(test, index, bound, error);
    TtBindOptions bind = {
        .entry = options->entry,
        .grid = {options->grid[0], options->grid[1], options->grid[2]},
        .arguments = options->arg.items,
        .argument_count = options->arg.count,
        .seed = options->seed,
        .max_memory = options->max_memory,
        .timeout = test->config.judge.run.timeout,
        .interrupted = test->config.judge.run.interrupted,
        .without_expectations = options->compile_only,
        .addresses_only = options->addresses_only && !options->compile_only,
        .defer_expectations = defer_expectations,
    };
    return tt_case_bind(test->file, index, test->module, &bind, bound, error);
}

bool tt_case_prepare(const TiletestCase *test, size_t index, TtBoundLaunch *bound, TtError *error) {
    return prepare(test, index, false, bound, error);
}

// Writes the words that lead the command to this launch alone.
static void write_arguments(TtText *out, const TiletestCase *test, size_t number, unsigned with,
                            unsigned without) {
    const char *path = test->file->source.path;
    tt_options_write(out, &test->options, with, without, test->subfolder);
    if (number)
        tt_text_printf(out, "%s--launch %zu", out->length ? " " : "", number);
    TtText word = {0};
    tt_text_printf(&word, "%s%s", path[0] == '-' ? "./" : "", path);
    tt_words_write(out, tt_text_string(&word));
    out->failed |= word.failed;
    tt_text_free(&word);
}

static const TtResult *run_bound(TtLaunchTask *task, const TtCaseLaunch *lines,
                                 const TtBoundLaunch *bound) {
    task->launch = &bound->launch;
    task->parameter_names = bound->parameter_names;
    task->expectations = bound->expectations;
    task->expectation_count = bound->expectation_count;
    task->expected_error = lines->expects_error ? &lines->expected_error : NULL;
    task->bytes = bound->bytes;
    task->has_comments = task->has_comments || tt_sources_have_gate_comments(task->launch);
    return tt_task_run(task);
}

const TtResult *tt_case_run(const TiletestCase *test, size_t launch) {
    size_t number = tiletest_case_launch_count(test) > 1 ? launch + 1 : 0;
    TtText subfolder = {0}, repeat = {0}, debug = {0};
    write_subfolder(&subfolder, test, number);
    write_arguments(&repeat, test, number, 0, TT_TRAIT_NOT_REPEATED);
    write_arguments(&debug, test, number, TT_TRAIT_DEFINES_RUN, 0);
    TtLaunchTask task = {
        .config = &test->config,
        .path = test->file->source.path,
        .number = number,
        .pipelines = test->pipelines,
        .marked = test->marked,
        .has_comments = test->text_has_comments,
        .subfolder = subfolder.data,
        .arguments = repeat.data,
        .debug_arguments = debug.data,
    };
    TtBoundLaunch bound = {0};
    TtError error;
    const TtResult *result = tt_result_finish(NULL);
    if (!subfolder.failed && !repeat.failed && !debug.failed)
        result =
            prepare(test, launch, true, &bound, &error)
                ? run_bound(&task, &test->file->launches[test->file->is_bare ? 0 : launch], &bound)
                : tt_task_fail(&task, &error);
    tt_bound_launch_free(&bound);
    tt_text_free(&subfolder);
    tt_text_free(&repeat);
    tt_text_free(&debug);
    return result;
}

TiletestReport *tiletest_case_run(const TiletestCase *test, size_t launch) {
    return tt_report_new(tt_case_run(test, launch), &test->config.style);
}
