#include "harness/run/config.h"

#include <string.h>

#include "harness/gate/severity.h"
#include "harness/run/session.h"
#include "ir/base/file.h"
#include "ir/base/process.h"

#define DEFAULT_TIMEOUT 600.0 // in seconds, for the interpreter
#define SPARE_SECONDS 30.0

// The latest origin of --rtol, --atol and --ulp.
static TtOrigin tolerance_origin(const TtOptions *options) {
    static const TtOptionId ids[] = {TT_OPTION_rtol, TT_OPTION_atol, TT_OPTION_ulp};
    TtOrigin latest = TT_UNSET;
    for (size_t i = 0; i < TT_COUNT(ids); i++)
        if (options->origin[ids[i]] > latest)
            latest = options->origin[ids[i]];
    return latest;
}

// The first option that gives results in place of the back ends, or NULL.
static const char *other_results(const TtOptions *options) {
    return options->against      ? "against"
           : options->with.count ? "with"
           : options->pass.count ? "pass"
                                 : NULL;
}

static bool check_command(const char *command, TtError *error) {
    TtArena arena = {0};
    TtWords words = {0};
    TtText path = {0};
    TtError cause;
    bool ok = tt_command_split(command, &arena, &words, &cause) ||
              tt_fail(error, cause.status, "--pass: %s", cause.message);
    if (ok && !tt_program_find(words.items[0], &path)) {
        tt_fail(error, TT_BAD_INPUT, "--pass: there is no program %s", words.items[0]);
        tt_error_hint(error, "no shell runs the command; for one, write --pass \"sh -c '...'\"");
        ok = path.failed && tt_fail_memory(error);
    }
    tt_text_free(&path);
    tt_arena_free(&arena);
    return ok;
}

static TtKernelSource source_of(const TtOptions *options) {
    const uint32_t *threads = options->threads;
    return (TtKernelSource){.path = options->source,
                            .kernel = options->kernel,
                            .threads = {threads[0], threads[1], threads[2]},
                            .shared_bytes = options->shared_memory};
}

static bool check_source(const TtOptions *options, TtError *error) {
    if (options->fuzz || options->shrink || options->ideal)
        return tt_fail(error, TT_BAD_INPUT,
                       "--source is written for one module, which --%s would change",
                       options->fuzz     ? "fuzz"
                       : options->shrink ? "shrink"
                                         : "ideal");
    TtKernelSource source = source_of(options);
    // A case may yet say how many threads there are.
    return !options->origin[TT_OPTION_threads] || tt_source_check(&source, error);
}

// The first option that is on and needs a launch's data, or NULL.
static const char *needs_data(const TtOptions *options) {
    return options->stop_at_nan ? "stop-at-nan"
           : options->ideal     ? "ideal"
           : options->save      ? "save"
           : options->hash      ? "hash"
           : options->trace     ? "trace"
           : options->coverage  ? "coverage"
           : options->debug     ? "debug"
           : options->gdb       ? "gdb"
           : options->lldb      ? "lldb"
           : options->shrink    ? "shrink"
           : options->fuzz      ? "fuzz"
           : options->self_test ? "self-test"
                                : NULL;
}

bool tt_options_check(const TtOptions *options, TtError *error) {
    if (options->addresses_only && needs_data(options))
        return tt_fail(error, TT_BAD_INPUT, "--addresses-only has no data for --%s",
                       needs_data(options));
    if (options->exact && options->origin[TT_OPTION_exact] == tolerance_origin(options))
        return tt_fail(error, TT_BAD_INPUT, "--exact allows no --rtol, --atol or --ulp");
    if (options->compile_only && other_results(options))
        return tt_fail(error, TT_BAD_INPUT, "--compile-only runs nothing to compare with --%s",
                       other_results(options));
    if (options->source && !check_source(options, error))
        return false;
    for (size_t i = 0; i < options->pass.count; i++)
        if (!check_command(options->pass.items[i], error))
            return false;
    if (options->save && options->against && tt_same_file(options->save, options->against)) {
        tt_fail(error, TT_BAD_INPUT, "--save would overwrite the results that --against judges");
        return tt_error_hint(error, "save into another folder");
    }
    TtVectorPath path;
    if (options->vector_path &&
        !(tt_vector_path_named(options->vector_path, &path) && tt_vector_path_available(path))) {
        tt_fail(error, TT_BAD_INPUT, "this processor has no %s", options->vector_path);
        return tt_error_hint(error, "leave out --vector-path; every path gives the same bits");
    }
    return true;
}

static bool uses_backends(const TtOptions *options) {
    if (other_results(options))
        return options->origin[TT_OPTION_backend] == TT_FROM_CALLER || options->source;
    return options->diff || options->compile_only ||
           (options->origin[TT_OPTION_diff] != TT_FROM_CALLER &&
            tt_option_with(options, TT_TRAIT_STARTS_DIFF, TT_FROM_CALLER) != TT_OPTION_COUNT);
}

static TtDetail detail_of(const TtOptions *options, bool brief) {
    bool quiet_prevails =
        options->quiet && options->origin[TT_OPTION_quiet] > options->origin[TT_OPTION_verbose];
    if (options->verbose && !quiet_prevails)
        return TT_SHOW_ALL;
    return options->quiet ? TT_SHOW_PROBLEMS : brief ? TT_SHOW_VERDICTS : TT_SHOW_RESULTS;
}

static TtRunOptions run_options(const TiletestSession *session, const TtOptions *options,
                                int threads) {
    TtRunOptions run = {
        .strict = tt_search_is_on(options, TT_SEARCH_STRICT),
        .keeps_warnings = !options->strict,
        .stop_at_nan = tt_search_is_on(options, TT_SEARCH_STOP_AT_NAN) && !options->addresses_only,
        .keeps_going = options->keep_going,
        .gate = tt_gate(options),
        .addresses_only = options->addresses_only,
        .allow_outside_tiles = options->allow_outside_tiles,
        .threads = threads,
        .timeout = options->origin[TT_OPTION_timeout] ? options->timeout : DEFAULT_TIMEOUT,
        .max_memory = options->max_memory,
        .interrupted = &session->interrupted,
        .names = {"--timeout", "--max-memory", "--allow-outside-tiles"},
    };
    if (options->arch)
        tt_arch_named(options->arch, &run.arch);
    if (options->vector_path)
        tt_vector_path_named(options->vector_path, &run.path);
    return run;
}

static TtRule rule_of(const TtOptions *options) {
    if (options->exact && options->origin[TT_OPTION_exact] >= tolerance_origin(options))
        return TT_RULE_EXACT;
    return tolerance_origin(options) == TT_UNSET ? TT_RULE_DERIVED : TT_RULE_TOLERANCE;
}

static TtBackendOptions backend_options(TiletestSession *session, const TtOptions *options) {
    const double a_year = 365 * 86400.0; // to a back end, 0 means its default
    bool unlimited = options->origin[TT_OPTION_timeout] && options->timeout == 0;
    return (TtBackendOptions){
        .worker = tt_text_string(&session->worker),
        .pool = &session->pool,
        .timeout = unlimited ? a_year : options->timeout,
        .interrupted = &session->interrupted,
        .seed = options->seed,
        .device = options->device < UINT32_MAX ? (unsigned)options->device : UINT32_MAX,
        .no_cache = options->no_cache,
        .explain = options->explain,
        .compile_only = options->compile_only,
        .dump_folder = options->dump,
        .override_folder = options->override,
        .gputrace = options->gputrace,
        .gpu_name = options->gpu_name,
        .opt_level = options->opt_level ? TT_OPT_0 + (*options->opt_level - '0') : TT_OPT_DEFAULT,
        .line_info = options->lineinfo,
        .device_debug = options->device_debug,
        .memcheck = options->memcheck,
    };
}

TtConfig tt_config(TiletestSession *session, const TtOptions *options, const TtCaller *caller) {
    return (TtConfig){
        .session = session,
        .options = options,
        .caller = *caller,
        .judge = {.rule = rule_of(options),
                  .tolerance = {options->rtol, options->atol, options->ulp},
                  .flush_denormals = options->flush_denormals,
                  .allow_atomic_reorder = options->allow_atomic_reorder,
                  .locate = options->locate,
                  .timeout = options->origin[TT_OPTION_timeout] ? options->timeout : 0,
                  .run = run_options(session, options, caller->threads)},
        .profile = options->profile ? tt_profile_named(options->profile) : NULL,
        .source = source_of(options),
        .backend = backend_options(session, options),
        .style = {detail_of(options, caller->brief), caller->colour, options->explain,
                  options->time,
                  options->verbose || (options->view && !strcmp(options->view, "ir"))},
        .draws_all = options->html || options->pictures,
        .uses_backends = uses_backends(options),
        .compares = other_results(options) || uses_backends(options),
        .passes = {.locate = options->locate,
                   .finds_races = !options->strict && !options->origin[TT_OPTION_strict],
                   .spare_seconds = options->origin[TT_OPTION_timeout] ? 0 : SPARE_SECONDS},
    };
}
