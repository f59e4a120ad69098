// Gets each candidate's results, from a back end, from files, from memory or from a second module,
// and puts them before the judge.
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "harness/case/npy.h"
#include "harness/run/state.h"
#include "ir/base/file.h"

// ---- Folders ----

// `folder/name`, which belongs to the result. A name that is NULL or empty adds nothing, and a
// folder that is NULL gives NULL.
static const char *join(TtResult *result, const char *folder, const char *name,
                        const char *suffix) {
    if (!folder || !name || !*name)
        return tt_result_string(result, folder);
    TtText path = {0};
    tt_path_join(&path, folder, "%s%s", name, suffix);
    const char *copy = tt_result_text(result, &path).data;
    tt_text_free(&path);
    return copy;
}

// This task's part of the folder that an option names.
static const char *own_folder(const TtTaskState *state, const char *root) {
    return join(state->result, root, state->task->subfolder, "");
}

static bool has_memory(TtTaskState *state) {
    return !state->result->out_of_memory || tt_fail_memory(&state->error);
}

// A folder of results names their profile in this file, or else they get the widest.
#define PROFILE_FILE "profile.txt"

static bool read_profile(const char *path, const TtProfile **profile, TtError *error) {
    enum { LONGEST = 256 };
    TtText text = {0};
    bool ok = tt_file_read(path, LONGEST, &text, error);
    if (ok && text.length)
        text.data[strcspn(text.data, "\r\n")] = '\0';
    *profile = ok ? tt_profile_named(tt_text_string(&text)) : NULL;
    if (ok && !*profile) {
        tt_fail(error, TT_BAD_INPUT, "%s names no profile that this tiletest knows", path);
        ok = tt_error_hint(error, "choose one with --profile");
    }
    tt_text_free(&text);
    return ok;
}

static bool record_profile(TtTaskState *state, const char *folder, const TtProfile *profile) {
    const char *path = join(state->result, folder, PROFILE_FILE, "");
    const TtProfile *earlier = NULL;
    TtError ignored;
    if (!has_memory(state))
        return false;
    if (access(path, F_OK) == 0 && !read_profile(path, &earlier, &ignored))
        return tt_fail(&state->error, TT_BAD_INPUT,
                       "--save would overwrite %s, which it did not write", path);
    TtBytes line[] = {{profile->name, strlen(profile->name)}, {"\n", 1}};
    return (!earlier && profile == &tt_profile_any) ||
           tt_file_write_parts(path, line, TT_COUNT(line), &state->error);
}

// Of results from elsewhere. `folder` is where they were saved, or NULL.
static bool choose_profile(TtTaskState *state, const char *folder, const TtProfile **profile) {
    const char *path = join(state->result, folder, PROFILE_FILE, "");
    *profile = state->config->profile
                   ? state->config->profile
                   : tt_profile_of_language(state->inputs->module->language, &tt_profile_any);
    return has_memory(state) && (state->config->profile || !path || access(path, F_OK) != 0 ||
                                 read_profile(path, profile, &state->error));
}

const char *tt_task_save(TtTaskState *state, const char *name, const TtLaunch *launch,
                         const TtProfile *profile) {
    const char *folder =
        join(state->result, own_folder(state, state->config->options->save), name, "");
    bool ok = has_memory(state) && tt_folder_create(folder, &state->error) &&
              record_profile(state, folder, profile);
    for (size_t i = 0; ok && i < launch->buffer_count; i++) {
        const char *path = join(state->result, folder, launch->buffers[i].name, ".npy");
        ok = has_memory(state) && tt_npy_write(path, &launch->buffers[i], &state->error);
    }
    return ok ? folder : NULL;
}

// ---- Comparisons ----

TtComparison tt_task_begin_comparison(const TtTaskState *state, const char *name,
                                      const char *executor, const TtProfile *profile) {
    return (TtComparison){.name = tt_result_string(state->result, name),
                          .executor = tt_result_string(state->result, executor),
                          .profile = profile->name,
                          .rule = state->config->judge.rule,
                          .tolerance = state->config->judge.tolerance};
}

static TiletestStatus status_of(const TtTaskState *state, TtVerdict verdict) {
    if (verdict == TT_VERDICT_DIVERGED || verdict == TT_VERDICT_FAILED)
        return TILETEST_FAILED;
    bool missing = verdict == TT_VERDICT_SKIPPED && !state->run.stopped &&
                   state->config->options->backend.count;
    return missing || verdict == TT_VERDICT_INCONCLUSIVE ? TILETEST_NOT_COMPARED : TILETEST_PASSED;
}

bool tt_task_finish_comparison(TtTaskState *state, TtComparison *comparison) {
    comparison->status = status_of(state, comparison->verdict);
    tt_result_add_comparison(state->result, comparison);
    tt_task_announce(state);
    return has_memory(state);
}

// ---- Back ends ----

typedef struct {
    TtTaskState *state;
    const TtBackendInfo *info;
    TtBackendOptions options;
} BackendRun;

// The rewritten kernel has sources of its own, which must not replace the original's.
static bool rerun_backend(void *context, const TtLaunch *launch, bool many_blocks, TtError *problem,
                          TtError *error) {
    const BackendRun *backend = context;
    TtResult *result = backend->state->result;
    TtBackendOptions options = backend->options;
    const char *name = many_blocks ? "locate-all" : "locate";
    options.dump_folder = join(result, options.dump_folder, name, "");
    options.override_folder = join(result, options.override_folder, name, "");
    options.gputrace = NULL;
    options.explain = false;
    TtOutcome outcome = {0};
    bool ok = (!result->out_of_memory || tt_fail_memory(error)) &&
              tt_backend_run(backend->info, launch, &options, &outcome, error);
    if (outcome.status != TT_OUTCOME_RAN)
        *problem = outcome.problem;
    else if (outcome.fault[0] && !outcome.stray_write_count)
        tt_fail(problem, TT_FAILED, "%s", outcome.fault);
    tt_outcome_free(&outcome);
    return ok;
}

static void record_problem(TtResult *result, const TtOutcome *outcome, TtComparison *comparison) {
    const TtError *problem = &outcome->problem;
    comparison->problem = (TtBackendProblem){
        .path = problem->position.line ? tt_result_string(result, problem->path) : NULL,
        .line = problem->position.line,
        .message = tt_result_string(result, problem->message),
        .hint = problem->hint[0] ? tt_result_string(result, problem->hint) : NULL};
    comparison->verdict =
        outcome->status == TT_OUTCOME_SKIPPED ? TT_VERDICT_SKIPPED : TT_VERDICT_UNSUPPORTED;
    if (outcome->status == TT_OUTCOME_FAILED) {
        comparison->verdict = TT_VERDICT_FAILED;
        comparison->problem.stage = tt_stage_name(outcome->stage);
        comparison->problem.log = tt_result_text(result, &outcome->log);
    }
}

// The comparison shows the first of the two results, unless only the second falls short.
static bool judge_orders(TtTaskState *state, TtCandidate *candidate, const TtOutcome *outcome,
                         TtComparison *comparison) {
    TtComparison second = *comparison;
    if (!tt_judge_compare(state->judge, candidate, comparison, &state->error))
        return false;
    if (comparison->verdict != TT_VERDICT_DIVERGED) {
        candidate->got = &outcome->reordered;
        if (!tt_judge_compare(state->judge, candidate, &second, &state->error))
            return false;
        if (second.verdict == TT_VERDICT_DIVERGED || comparison->verdict != TT_VERDICT_INCONCLUSIVE)
            *comparison = second.verdict == TT_VERDICT_IDENTICAL ? *comparison : second;
    }
    if (outcome->is_race || comparison->verdict == TT_VERDICT_DIVERGED) {
        comparison->verdict = TT_VERDICT_DIVERGED;
        comparison->fault = tt_result_text(state->result, &outcome->ordering).data;
    }
    return true;
}

static bool judge_outcome(TtTaskState *state, TtCandidate *candidate, const TtOutcome *outcome,
                          TtComparison *comparison) {
    TtResult *result = state->result;
    if (outcome->explanation.length)
        comparison->explanation = tt_result_text(result, &outcome->explanation);
    comparison->overridden = outcome->overridden;
    comparison->seconds = outcome->seconds;
    if (outcome->status == TT_OUTCOME_COMPILED) {
        comparison->verdict = TT_VERDICT_COMPILED;
        return true;
    }
    if (outcome->status != TT_OUTCOME_RAN) {
        record_problem(result, outcome, comparison);
        return true;
    }
    // Any fault but a stray write ends the kernel early.
    bool finished = !outcome->fault[0] || (outcome->stray_write_count && !outcome->assert_failed);
    if (finished && state->config->options->save &&
        !tt_task_save(state, comparison->name, candidate->got,
                      tt_profile_named(comparison->profile)))
        return false;
    if (tt_failed_assert(result) && !outcome->assert_failed) {
        comparison->verdict = TT_VERDICT_DIVERGED;
        comparison->missed_assert = tt_failed_assert(result);
        return true;
    }
    if (outcome->fault[0]) {
        comparison->verdict = TT_VERDICT_DIVERGED;
        comparison->fault = tt_result_string(result, outcome->fault);
        comparison->fault_site = tt_result_site(result, &state->places, outcome->fault_op);
    }
    if (!outcome->prints_overflowed && !outcome->prints_unknown)
        candidate->prints = &outcome->prints;
    else if (state->run.prints.count)
        comparison->prints = TT_PRINTS_OVERFLOWED;
    if (outcome->ordering.length && !outcome->fault[0])
        return judge_orders(state, candidate, outcome, comparison);
    return (!finished && !result->stopped) ||
           tt_judge_compare(state->judge, candidate, comparison, &state->error);
}

static bool compare_backend(BackendRun *backend) {
    TtTaskState *state = backend->state;
    const TtBackendInfo *info = backend->info;
    bool has_source = backend->options.source != NULL;
    const TtProfile *profile = info->kind->profile;
    if (has_source && !choose_profile(state, NULL, &profile))
        return false;
    TtComparison comparison = tt_task_begin_comparison(state, info->kind->name,
                                                       tt_executor_name(info->executor), profile);
    comparison.has_override = backend->options.override_folder && !has_source;
    TtLaunch got;
    if (!tt_launch_copy(&got, state->inputs, &state->error))
        return false;
    TtCandidate candidate = {.profile = profile,
                             .got = &got,
                             .rerun = has_source ? NULL : rerun_backend,
                             .context = backend};
    candidate.without_arch = !(candidate.profile->freedoms & TT_FREE_TENSOR_CORES);
    TtOutcome outcome = {0};
    bool ok = tt_backend_run(info, &got, &backend->options, &outcome, &state->error) &&
              judge_outcome(state, &candidate, &outcome, &comparison);
    tt_outcome_free(&outcome);
    tt_launch_free_copy(&got);
    return ok && tt_task_finish_comparison(state, &comparison);
}

// The one that --source names, or else the task's own. Its path is NULL if there is neither.
static TtKernelSource choose_source(const TtTaskState *state) {
    TtKernelSource source = state->config->source;
    if (!source.path && state->task->source) {
        source = *state->task->source;
        source.shared_bytes = state->config->source.shared_bytes;
    }
    return source;
}

static bool compare_backends(TtTaskState *state) {
    TiletestSession *session = state->config->session;
    const char *only = state->task->only_backend;
    TtBackendOptions options = state->config->backend;
    options.worker = session->config.backend.worker; // it may be set after a case is opened
    options.dump_folder = own_folder(state, options.dump_folder);
    options.override_folder = own_folder(state, options.override_folder);
    const TtBackendInfo *backends;
    size_t count;
    TtKernelSource source = choose_source(state);
    options.source = source.path ? &source : NULL;
    bool ok = has_memory(state) &&
              (source.path ? tt_source_check(&source, &state->error) &&
                                 tt_session_source_backends(session, &source, &backends, &count,
                                                            &state->error)
                           : tt_session_backends(session, &backends, &count, &state->error));
    for (size_t i = 0; ok && i < count; i++)
        if ((!only || strcmp(only, backends[i].kind->name) == 0) &&
            (!source.path || backends[i].kind->sources >> tt_source_dialect(&source) & 1))
            ok = compare_backend(&(BackendRun){state, &backends[i], options});
    return ok;
}

// ---- Results from elsewhere ----

static bool compare_results(TtTaskState *state, const TtLaunch *got, const char *name,
                            const char *executor, const char *folder) {
    const TtProfile *profile;
    if (!choose_profile(state, folder, &profile))
        return false;
    TtComparison comparison = tt_task_begin_comparison(state, name, executor, profile);
    TtCandidate candidate = {.profile = profile, .got = got};
    candidate.without_arch = !(profile->freedoms & TT_FREE_TENSOR_CORES);
    return tt_judge_compare(state->judge, &candidate, &comparison, &state->error) &&
           tt_task_finish_comparison(state, &comparison);
}

// A buffer that the kernel writes must have its file. Another that has none is left out.
static bool read_saved(TtTaskState *state, const char *folder, bool required, TtBuffer *buffer) {
    const char *path = join(state->result, folder, buffer->name, ".npy");
    struct stat status;
    if (!has_memory(state))
        return false;
    if (lstat(path, &status) == 0)
        return tt_npy_read(path, buffer, &state->error);
    if (required) {
        tt_fail(&state->error, TT_BAD_INPUT,
                "--against: the kernel writes `%s`, but there is no %s", buffer->name, path);
        return tt_error_hint(&state->error,
                             "save each result as NAME.npy; --save DIR shows the layout");
    }
    free(buffer->data);
    buffer->data = NULL;
    return true;
}

static bool compare_saved(TtTaskState *state) {
    TtText path = {0};
    tt_saved_folder(&path, state->config->options->against, state->task->subfolder);
    const char *folder = tt_result_text(state->result, &path).data;
    tt_text_free(&path);
    struct stat status;
    if (!has_memory(state))
        return false;
    if (stat(folder, &status) != 0 || !S_ISDIR(status.st_mode)) {
        tt_fail(&state->error, TT_BAD_INPUT, "--against: there is no folder %s", folder);
        return tt_error_hint(&state->error,
                             "it takes a folder of NAME.npy files, as --save writes them");
    }
    TtLaunch got;
    bool ok = tt_launch_copy(&got, state->inputs, &state->error);
    for (size_t i = 0; ok && i < got.buffer_count; i++)
        ok = read_saved(state, folder, state->run.buffers[i].written, &got.buffers[i]);
    ok = ok && compare_results(state, &got, "against", "saved", folder);
    tt_launch_free_copy(&got);
    return ok;
}

static bool compare_given(TtTaskState *state) {
    const TtLaunchTask *task = state->task;
    TtLaunch got = *state->inputs;
    got.buffers = calloc(got.buffer_count + 1, sizeof *got.buffers);
    if (!got.buffers)
        return tt_fail_memory(&state->error);
    for (size_t i = 0; i < got.buffer_count; i++) {
        got.buffers[i] = state->inputs->buffers[i];
        got.buffers[i].data = (uint8_t *)task->given[i]; // only ever read
    }
    bool ok = compare_results(state, &got, task->given_name, task->given_executor, NULL);
    free(got.buffers);
    return ok;
}

// ---- All of them ----

static bool compare_all(TtTaskState *state) {
    const TtConfig *config = state->config;
    if (state->task->given)
        return compare_given(state);
    return (!config->options->against || compare_saved(state)) && tt_task_compare_passes(state) &&
           (!config->uses_backends || compare_backends(state));
}

static void note_progress(void *context, uint64_t blocks) {
    const TtConfig *config = ((const TtTaskState *)context)->config;
    config->session->judged_blocks = blocks;
    if (config->caller.judging)
        config->caller.judging(config->caller.context, blocks);
}

bool tt_task_compare(TtTaskState *state) {
    TtResult *result = state->result;
    if (!has_memory(state))
        return false;
    tt_task_announce(state);
    TtJudgeOptions options = state->config->judge;
    options.progress = (TtProgress){.report = note_progress, .context = state};
    state->judge =
        tt_judge_new(result, state->inputs, state->outputs, &state->run, &options, &state->error);
    bool ok = state->judge && compare_all(state), judged = false;
    tt_judge_free(state->judge);
    state->config->session->judged_blocks = 0;
    for (size_t i = 0; i < result->comparison_count; i++)
        judged |= result->comparisons[i].verdict != TT_VERDICT_UNSUPPORTED &&
                  result->comparisons[i].verdict != TT_VERDICT_SKIPPED;
    if (ok && !judged && !result->stopped)
        tt_result_worsen(result, TILETEST_NOT_COMPARED);
    return ok;
}
