#include "harness/run/session.h"

#include <dlfcn.h>
#include <omp.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "harness/gate/baseline.h"
#include "harness/gate/coverage.h"
#include "harness/report/records.h"
#include "harness/run/files.h"
#include "ir/base/file.h"
#include "ir/base/process.h"

enum { MAX_THREADS = 1024 };

static const char version[] = PACKAGE_VERSION;

const char *tiletest_version(void) {
    return version;
}

int tiletest_arch_capability(const char *arch) {
    TtArch known;
    return tt_arch_named(arch, &known) ? tt_gpu(known)->sm : 0;
}

// ---- Back ends ----

static TtBackendOptions probe_options(const TiletestSession *session) {
    TtBackendOptions options = session->config.backend;
    // A limit that is meant for a kernel should not make a slow driver look broken.
    if (options.timeout < TT_BACKEND_TIMEOUT)
        options.timeout = 0;
    return options;
}

static bool probe(TiletestSession *session, TtError *error) {
    const TtBackendList *named = &session->options.backend;
    TtBackendOptions options = probe_options(session);
    if (named->count == 0 && !options.compile_only)
        return tt_backend_defaults(&options, session->backends, &session->backend_count, error);
    session->backend_count = 0;
    for (size_t i = 0; i < (named->count ? named->count : TT_BACKEND_COUNT); i++) {
        TtBackendInfo *info = &session->backends[session->backend_count];
        if (!tt_backend_probe(named->count ? named->items[i] : tt_backend_at(i), &options, info,
                              error))
            return false;
        session->backend_count += named->count || info->can_compile;
    }
    return true;
}

// A mutex would stay locked for ever in a child that was forked during the probe.
static void become_prober(TiletestSession *session) {
    const pid_t self = getpid();
    pid_t prober = session->prober;
    while (prober == self || !atomic_compare_exchange_strong(&session->prober, &prober, self)) {
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
        prober = session->prober;
    }
}

static bool probe_once(TiletestSession *session, TtError *error) {
    become_prober(session);
    bool ok = session->probed || probe(session, error);
    session->probed = ok;
    session->prober = 0;
    return ok;
}

bool tt_session_backends(TiletestSession *session, const TtBackendInfo **backends, size_t *count,
                         TtError *error) {
    if (!session->probed && !probe_once(session, error))
        return false;
    *backends = session->backends;
    *count = session->backend_count;
    return tt_backend_check_options(&session->config.backend, *backends, *count, error);
}

static bool check_language(const TtKernelSource *source, const TtBackendList *named,
                           TtError *error) {
    TtDialect dialect = tt_source_dialect(source);
    for (size_t i = 0; i < named->count; i++)
        if (named->items[i]->sources >> dialect & 1)
            return true;
    tt_fail(error, TT_BAD_INPUT, "none of the back ends that --backend names can run %s",
            source->path);
    return tt_error_hint(error, "name %s, or leave out --backend",
                         dialect == TT_DIALECT_METAL ? "metal or metal-emu" : "cuda-c or cuda-emu");
}

bool tt_session_source_backends(TiletestSession *session, const TtKernelSource *source,
                                const TtBackendInfo **backends, size_t *count, TtError *error) {
    const TtBackendList *named = &session->options.backend;
    if (named->count || session->options.compile_only)
        return (!named->count || check_language(source, named, error)) &&
               tt_session_backends(session, backends, count, error);
    TtDialect dialect = tt_source_dialect(source);
    TtBackendOptions options = probe_options(session);
    TtBackendInfo *info = &session->for_source[dialect == TT_DIALECT_METAL];
    become_prober(session);
    bool ok = info->kind || tt_backend_for_source(dialect, &options, info, error);
    if (!ok)
        info->kind = NULL;
    session->prober = 0;
    *backends = info;
    *count = 1;
    return ok && tt_backend_check_options(&options, info, 1, error);
}

// Looks beside this library, as in a wheel, then where `make install` and `make` put the command.
static void find_worker(TtText *worker) {
    static const char *const places[] = {"", "../bin/", "../../bin/", "../"};
    Dl_info library;
    const char *slash = dladdr(version, &library) ? strrchr(library.dli_fname, '/') : NULL;
    TtText place = {0};
    bool found = false;
    for (size_t i = 0; slash && !found && i < TT_COUNT(places); i++) {
        tt_text_clear(&place);
        tt_text_append(&place, library.dli_fname, (size_t)(slash - library.dli_fname));
        tt_text_printf(&place, "/%stiletest", places[i]);
        found = !place.failed && tt_program_find(place.data, worker);
    }
    tt_text_free(&place);
    if (!found) {
        tt_text_clear(worker);
        tt_text_puts(worker, "tiletest");
    }
}

// ---- Baselines and coverage ----

static bool prepare_totals(TiletestSession *session, TtError *error) {
    TtOptions *options = &session->options;
    const TtNamedOutput outputs[] = {{"--coverage", options->coverage},
                                     {"--write-baseline", options->write_baseline}};
    if (!tt_check_reports(outputs, TT_COUNT(outputs), error))
        return false;
    if (!options->baseline)
        return true;
    if (options->coverage && tt_same_file(options->coverage, options->baseline))
        return tt_fail(error, TT_BAD_INPUT, "--coverage would overwrite the baseline");
    options->known = tt_baseline_read(options->baseline, &session->arena, error);
    return options->known != NULL;
}

void tt_session_add_totals(TiletestSession *session, const TtResult *result, const TtLaunch *launch,
                           const TtOpCoverage *coverage) {
    TtTotals own = {0};
    if (coverage)
        tt_coverage_count(&own, launch, coverage);
    for (size_t i = 0; session->options.write_baseline && i < result->finding_count; i++)
        if (result->findings[i].is_known)
            tt_totals_add_known(&own, result->findings[i].identity);
    if (own.count || own.out_of_memory) {
        pthread_mutex_lock(&session->lock);
        tt_totals_merge(&session->totals, &own);
        pthread_mutex_unlock(&session->lock);
    }
    tt_totals_free(&own);
}

// ---- A session's life ----

static bool read_environment(TiletestSession *session, TtError *error) {
    const char *text = getenv("TILETEST_OPTIONS");
    TtOptionParser parser = {
        .origin = TT_FROM_ENVIRONMENT, .for_command = true, .arena = &session->arena};
    TtWords words = {0};
    if (!text || (tt_words_split(text, &session->arena, &words, error) &&
                  tt_options_parse(&session->options, &parser, words.items, words.count, error)))
        return true;
    return tt_error_locate(error, &(TtSource){.path = "TILETEST_OPTIONS"}, (TtPosition){0});
}

static bool read_words(TiletestSession *session, const char *const *words, size_t count,
                       bool for_command, TtError *error) {
    const char **copies = TT_NEW(&session->arena, const char *, count);
    if (!copies)
        return tt_fail_memory(error);
    for (size_t i = 0; i < count; i++) {
        copies[i] = tt_arena_string(&session->arena, words[i], strlen(words[i]));
        if (!copies[i])
            return tt_fail_memory(error);
    }
    TtOptionParser parser = {
        .origin = TT_FROM_CALLER, .for_command = for_command, .arena = &session->arena};
    return tt_options_parse(&session->options, &parser, copies, count, error);
}

static int thread_count(const TtOptions *options) {
    if (!options->origin[TT_OPTION_jobs])
        return 1;
    // OpenMP counts only the cores that this process may use, as under Slurm or taskset.
    uint64_t wanted = options->jobs ? options->jobs : (uint64_t)omp_get_num_procs();
    return wanted < MAX_THREADS ? (int)wanted : MAX_THREADS;
}

TiletestSession *tt_session_new(const char *const *words, size_t count, bool for_command,
                                bool colour, TtError *error) {
    TiletestSession *session = calloc(1, sizeof *session);
    if (!session || pthread_mutex_init(&session->lock, NULL) != 0) {
        free(session);
        tt_fail_memory(error);
        return NULL;
    }
    atomic_init(&session->interrupted, false);
    atomic_init(&session->judged_blocks, 0);
    const TtOptions *options = &session->options;
    if (!read_environment(session, error) ||
        !read_words(session, words, count, for_command, error) ||
        !tt_options_check(options, error) || !prepare_totals(session, error)) {
        tiletest_session_free(session);
        return NULL;
    }
    if (options->colour && strcmp(options->colour, "auto") != 0)
        colour = strcmp(options->colour, "always") == 0;
    if (!for_command || !tt_program_self(&session->worker))
        find_worker(&session->worker);
    TtCaller caller = {
        .is_command = for_command, .threads = thread_count(options), .colour = colour};
    session->config = tt_config(session, options, &caller);
    return session;
}

TiletestSession *tiletest_session_new(const char *const *options, size_t count,
                                      TiletestReport **failure) {
    TtError error;
    TiletestSession *session = tt_session_new(options, count, false, false, &error);
    return session ? session : tt_report_failure(failure, &error);
}

const char *tiletest_session_option(const TiletestSession *session, const char *name) {
    const TtOptions *options = &session->options;
    for (TtOptionId id = 0; id < TT_OPTION_COUNT; id++) {
        const TtOptionInfo *info = tt_option_info(id);
        if (strcmp(info->name, name) != 0)
            continue;
        if (id == TT_OPTION_diff ? session->config.uses_backends : tt_option_is_set(options, id))
            return info->kind == TT_KIND_FLAG ? "" : options->written[id];
    }
    return NULL;
}

void tiletest_session_set_worker(TiletestSession *session, const char *path) {
    tt_text_clear(&session->worker);
    tt_text_puts(&session->worker, path);
    session->config.backend.worker = tt_text_string(&session->worker);
}

void tiletest_session_interrupt(TiletestSession *session) {
    atomic_store(&session->interrupted, true);
}

uint64_t tiletest_session_progress(const TiletestSession *session) {
    return session->judged_blocks;
}

void tiletest_session_free(TiletestSession *session) {
    if (!session)
        return;
    tt_pool_free(&session->pool);
    pthread_mutex_destroy(&session->lock);
    tt_totals_free(&session->totals);
    tt_text_free(&session->worker);
    tt_arena_free(&session->arena);
    free(session);
}
