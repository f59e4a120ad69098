// Judges the modules that --with and --pass give, and finds the first that goes wrong.
#include <stdio.h>
#include <string.h>

#include "harness/judge/locate/rewritten.h"
#include "harness/run/state.h"

// ---- The entry to launch ----

static bool check_parameters(const TtModule *module, const TtEntry *entry, const TtEntry *own,
                             TtError *error) {
    if (entry->body.argument_count != own->body.argument_count) {
        tt_fail(error, TT_BAD_INPUT, "@%s has %u parameters, but the launch has %u", entry->name,
                entry->body.argument_count, own->body.argument_count);
        return tt_error_locate(error, &module->source, entry->position);
    }
    for (uint32_t i = 0; i < own->body.argument_count; i++) {
        const TtType *a = entry->body.arguments[i].type, *b = own->body.arguments[i].type;
        if (a->kind == b->kind && a->element == b->element && a->pointee == b->pointee &&
            tt_same_shape(a, b))
            continue;
        TtText types = {0};
        tt_type_print(&types, a);
        tt_text_puts(&types, ", but the launch has ");
        tt_type_print(&types, b);
        tt_fail(error, TT_BAD_INPUT, "parameter %u of @%s is %s", i, entry->name,
                tt_text_string(&types));
        tt_text_free(&types);
        return tt_error_locate(error, &module->source, entry->position);
    }
    return true;
}

// A module's only entry will do under any name, except among dumps that are of several kernels.
static bool takes_any_name(const TtPipeline *pipeline, const char *name) {
    if (pipeline->kind != TT_PIPELINE_DUMPS)
        return true;
    for (const TtPassOutput *output = pipeline->first; output; output = output->next)
        if (output->module && tt_module_entry(output->module, name))
            return false;
    return true;
}

static const TtEntry *matching_entry(const TtModule *module, const TtEntry *own, bool any_name,
                                     TtError *error) {
    const TtEntry *entry = tt_module_entry(module, own->name);
    if (!entry && any_name && module->entry_count == 1)
        entry = module->entries;
    if (!entry)
        tt_fail(error, TT_BAD_INPUT, "%s has no entry @%s", module->source.path, own->name);
    return entry && check_parameters(module, entry, own, error) ? entry : NULL;
}

// ---- Findings that a pass adds ----

// One module's turn. Free its runs afterwards.
typedef struct {
    TtTaskState *state;
    TtComparison comparison;
    TtLaunch launch; // has not run
    TtRunResult run, checked;
    const TtFinding *added; // the last of those that it has and the original lacks
} ModuleRun;

static bool is_same_claim(const TtAssumption *a, const TtAssumption *b) {
    return a == b || (a && b && a->kind == b->kind && a->divisor == b->divisor &&
                      a->lower == b->lower && a->upper == b->upper);
}

// A pass may copy an op, or put another in its place, so ops do not tell findings apart.
static bool has_finding(const TtRunResult *run, const TtFinding *finding) {
    for (const TtFinding *known = run->findings;
         known && known < run->findings + run->finding_count; known++)
        if (known->kind == finding->kind && known->buffer == finding->buffer &&
            (finding->kind != TT_FINDING_FALSE_ASSUME ||
             is_same_claim(known->op->attributes.assumption, finding->op->attributes.assumption)))
            return true;
    return false;
}

static void add_finding(ModuleRun *m, const TtFinding *finding) {
    TtPlaces places = {.launch = &m->launch};
    m->comparison.findings[m->comparison.finding_count++] =
        tt_result_finding(m->state->result, &places, finding);
    m->comparison.verdict = TT_VERDICT_DIVERGED;
    m->added = finding;
    tt_places_free(&places);
}

// Sets `race` to the launch's first race or uninitialised read, or NULL.
static bool find_race(TtTaskState *state, const TtLaunch *launch, TtRunResult *run,
                      const TtFinding **race) {
    TtRunOptions options = state->config->judge.run;
    options.strict = options.keeps_warnings = true;
    TtLaunch copy;
    if (!tt_launch_copy(&copy, launch, &state->error))
        return false;
    bool ok = tt_interpret(&copy, &options, run, &state->error);
    tt_launch_free_copy(&copy);
    *race = ok && run->stopped ? &run->findings[run->finding_count - 1] : NULL;
    for (size_t i = 0; ok && !*race && i < run->finding_count; i++)
        if (run->findings[i].kind == TT_FINDING_SAME_VALUE_STORE)
            *race = &run->findings[i];
    return ok;
}

// The search ends at the first, so nothing can be said of a kernel that has one to begin with.
static bool look_for_new_race(ModuleRun *m) {
    TtTaskState *state = m->state;
    const TtFinding *race, *old = NULL;
    TtRunResult original = {0};
    bool ok = find_race(state, &m->launch, &m->checked, &race) &&
              (!race || find_race(state, state->inputs, &original, &old));
    if (ok && race && !old && race->kind != TT_FINDING_HANG)
        add_finding(m, race);
    else if (ok && race && race->kind == TT_FINDING_HANG)
        tt_result_add_unchecked(state->result, &m->comparison,
                                (TtUnchecked){.reason = TT_UNCHECKED_BUDGET, .buffer = -1});
    m->comparison.races_unchecked = old != NULL;
    tt_run_result_free(&original);
    return ok;
}

// ---- One module ----

// A pass has the freedoms that the language's own compiler has.
static const TtProfile *profile_of(const TtTaskState *state) {
    return tt_profile_of_language(state->inputs->module->language, &tt_profile_cuda);
}

// A pass can make a loop endless.
static TtRunOptions run_options(const TtTaskState *state) {
    TtRunOptions options = state->config->judge.run;
    double spare = state->config->passes.spare_seconds, limit = spare + 1000 * state->run.seconds;
    if (spare > 0 && limit < options.timeout)
        options.timeout = limit;
    return options;
}

// A finding that is new leaves a GPU free to differ, whatever the bits here.
static bool run_and_judge(ModuleRun *m, const char *save_as) {
    TtTaskState *state = m->state;
    TtComparison *comparison = &m->comparison;
    TtError *error = &state->error;
    TtLaunch got;
    if (!tt_launch_copy(&got, &m->launch, error))
        return false;
    TtCandidate candidate = {.got = &got, .prints = &m->run.prints, .interpreted = &m->run};
    candidate.profile = profile_of(state);
    candidate.withheld = TT_FREE_TENSOR_CORES;
    TtRunOptions options = run_options(state);
    bool ok = tt_interpret(&got, &options, &m->run, error);
    comparison->findings = TT_RESULT_NEW(state->result, TtFindingResult, m->run.finding_count + 1);
    ok = ok && (comparison->findings || tt_fail_memory(error));
    for (size_t i = 0; ok && i < m->run.finding_count; i++)
        if (m->run.findings[i].is_error || !has_finding(&state->run, &m->run.findings[i]))
            add_finding(m, &m->run.findings[i]);
    if (ok && !m->run.stopped && tt_failed_assert(state->result)) {
        comparison->verdict = TT_VERDICT_DIVERGED;
        comparison->missed_assert = tt_failed_assert(state->result);
    } else if (ok && (!m->run.stopped || state->run.stopped)) {
        ok = tt_judge_compare(state->judge, &candidate, comparison, error);
    }
    if (ok && !m->added && state->config->passes.finds_races)
        ok = look_for_new_race(m);
    if (ok && !m->run.stopped && state->config->options->save)
        ok = tt_task_save(state, save_as, &got, profile_of(state)) != NULL;
    tt_launch_free_copy(&got);
    return ok;
}

// `before` is the launch of the latest module that agreed, and becomes this one's.
static bool judge_module(ModuleRun *m, TtLaunch *before, const char *save_as) {
    TtTaskState *state = m->state;
    bool ok = run_and_judge(m, save_as);
    if (ok && m->comparison.verdict == TT_VERDICT_DIVERGED) {
        TtRewritten rewritten = {{*before, m->launch},
                                 m->comparison.diverging ? NULL : m->added,
                                 run_options(state),
                                 state->config->passes.locate};
        ok = tt_explain_rewritten(&rewritten, state->result, &m->comparison, &state->error);
    }
    *before = m->launch;
    tt_run_result_free(&m->run);
    tt_run_result_free(&m->checked);
    return ok;
}

// ---- A pipeline ----

static void record_problem(TtResult *result, TtVerdict verdict, TtBackendProblem problem,
                           TtComparison *comparison) {
    comparison->verdict = verdict;
    comparison->problem =
        (TtBackendProblem){.stage = problem.stage,
                           .path = tt_result_string(result, problem.path),
                           .line = problem.line,
                           .message = tt_result_string(result, problem.message),
                           .log = tt_result_bytes(result, problem.log.data, problem.log.length)};
}

// A dump may be of another kernel, or from after a pass that rightly changes the parameters.
static bool record_missing_entry(ModuleRun *m, const TtPipeline *pipeline, TtString log) {
    TtError *error = &m->state->error;
    if (pipeline->kind == TT_PIPELINE_MODULE) {
        TtError cause = *error;
        snprintf(error->message, sizeof error->message, "--with: %.1000s", cause.message);
        return false;
    }
    bool fails = pipeline->kind == TT_PIPELINE_COMMANDS || !m->launch.module->entries;
    record_problem(m->state->result, fails ? TT_VERDICT_FAILED : TT_VERDICT_UNSUPPORTED,
                   (TtBackendProblem){fails ? "invalid IR" : NULL, .message = error->message,
                                      .log = log.data ? log : (TtString){"", 0}},
                   &m->comparison);
    return true;
}

// Which verdict of a pipeline's modules stands for them all.
static int gravity(TtVerdict verdict) {
    switch (verdict) {
    case TT_VERDICT_UNSUPPORTED: return 0;
    case TT_VERDICT_SKIPPED: return 1;
    case TT_VERDICT_IDENTICAL: return 2;
    case TT_VERDICT_CONSISTENT: return 3;
    case TT_VERDICT_INCONCLUSIVE: return 4;
    default: return 5;
    }
}

// Each module is compared with the original, so that small differences cannot add up unseen.
static bool compare_pipeline(TtTaskState *state, const TtPipeline *pipeline, const char *save_as,
                             bool is_alone) {
    TtResult *result = state->result;
    const char *name = pipeline->kind == TT_PIPELINE_COMMANDS ? "pass" : "with";
    size_t count = 0, chosen = 0;
    for (const TtPassOutput *output = pipeline->first; output; output = output->next)
        count++;
    TtPassResult *passes = TT_RESULT_NEW(result, TtPassResult, count);
    if (!passes)
        return tt_fail_memory(&state->error);
    bool any_name = takes_any_name(pipeline, state->inputs->entry->name);
    TtLaunch before = *state->inputs;
    TtComparison gravest = {.verdict = TT_VERDICT_UNSUPPORTED};
    ModuleRun m = {0};
    count = 0;
    for (const TtPassOutput *output = pipeline->first;
         output && gravity(gravest.verdict) < gravity(TT_VERDICT_FAILED); output = output->next) {
        if (!output->module || output->module != m.launch.module) {
            m = (ModuleRun){state,
                            tt_task_begin_comparison(state, name, "interpreter", profile_of(state)),
                            .launch = *state->inputs};
            m.launch.module = output->module;
            if (output->problem.message)
                record_problem(result, output->verdict, output->problem, &m.comparison);
            else if ((m.launch.entry = matching_entry(output->module, state->inputs->entry,
                                                      any_name, &state->error))
                         ? !judge_module(&m, &before, save_as)
                         : !record_missing_entry(&m, pipeline, output->problem.log))
                return false;
        }
        if (count == 0 || gravity(m.comparison.verdict) > gravity(gravest.verdict)) {
            gravest = m.comparison;
            chosen = count;
        }
        passes[count++] = (TtPassResult){tt_result_string(result, output->name),
                                         tt_result_string(result, output->path), output->line,
                                         m.comparison.verdict, m.comparison.problem.message};
    }
    if (pipeline->kind != TT_PIPELINE_MODULE || !is_alone) {
        gravest.passes = passes;
        gravest.pass_count = count;
        gravest.pass = &passes[chosen];
    }
    return tt_task_finish_comparison(state, &gravest);
}

bool tt_task_compare_passes(TtTaskState *state) {
    size_t number = 0;
    for (const TtPipeline *pipeline = state->pipelines->first; pipeline;
         pipeline = pipeline->next) {
        TtPipelineFolder folder = tt_pipeline_folder(state->config->options, number++);
        if (!compare_pipeline(state, pipeline, folder.name, !state->pipelines->first->next))
            return false;
    }
    return true;
}
