// Before the command starts: outputs that would lose a file, and options that would go unheeded.
#include <stdio.h>
#include <string.h>

#include "harness/command/command.h"
#include "ir/base/file.h"

// ---- Outputs ----

bool tt_check_outputs(TiletestSession *session, TtError *error) {
    const TtOptions *options = &session->options;
    const TtNamedOutput reports[] = {{"--junit", options->junit},
                                     {"--json", options->json},
                                     {"--html", options->html},
                                     {"--coverage", options->coverage},
                                     {"--write-baseline", options->write_baseline}};
    const TtNamedOutput bytecode = {"--emit-bytecode", options->emit_bytecode};
    TtFileList files = {0};
    // A baseline may be written back to its own file.
    if (!options->write_baseline || !options->baseline ||
        !tt_same_file(options->write_baseline, options->baseline))
        tt_files_add_input(&files, options->baseline);
    for (size_t i = 0; i < TT_COUNT(reports); i++)
        tt_files_add_output(&files, reports[i].option, reports[i].path);
    tt_files_add_output(&files, bytecode.option, bytecode.path);
    tt_files_add_output(&files, "-o", options->shrink ? options->output : NULL);
    if (files.count || options->save || options->dump) {
        // What is wrong with a path or a case is for the mode to say.
        TtCasePaths cases = {0};
        TtError ignored;
        tt_files_add_options(&files, options);
        for (size_t i = 0; i < options->paths.count; i++)
            tt_files_add_input(&files, options->paths.items[i]);
        bool found = tt_paths_find(options, &cases, &ignored);
        for (size_t i = 0; found && i < cases.count && !session->interrupted; i++)
            tt_case_list_files(session, cases.items[i].path,
                               cases.found > 1 && !options->shrink ? cases.items[i].name : "",
                               &files);
        tt_paths_free(&cases);
    }
    return tt_files_check(&files, error) && tt_check_reports(reports, TT_COUNT(reports), error) &&
           (!bytecode.path || tt_check_not_input_kind(&bytecode, true, error));
}

// ---- Options ----

// A list of names with a space between each two.
static bool is_among(const char *names, const char *name) {
    size_t length = strlen(name);
    for (const char *at = names; (at = strstr(at, name)) != NULL; at += length)
        if ((at == names || at[-1] == ' ') && (at[length] == ' ' || !at[length]))
            return true;
    return false;
}

static bool any_is_set(const TtOptions *options, const char *names) {
    for (TtOptionId id = 0; id < TT_OPTION_COUNT; id++)
        if (tt_option_is_set(options, id) && is_among(names, tt_option_info(id)->name))
            return true;
    return false;
}

typedef struct {
    const char *options, *others;
} OptionRule;

// Modes that heed only these options.
static const OptionRule narrow_modes[] = {
    {"verify", "module junit json html jobs shard filter fail-fast"},
    {"print", "module locations renumber shard filter"},
    {"emit-bytecode", "module bytecode-version filter"},
    {"init", "module entry filter"},
    {"list-backends", "device timeout gpu-name"},
    {"self-test", "diff backend filter seed timeout compile-only dump override no-cache device "
                  "gpu-name opt-level lineinfo device-debug memcheck"},
    {"man completion", ""},
};

// Options that do nothing without one of the others. The first of those is named.
static const OptionRule needs[] = {
    {"locations renumber", "print"},
    {"bytecode-version", "emit-bytecode"},
    {"first keep-all generator", "fuzz"},
    {"output", "fuzz shrink"},
    {"pictures", "html"},
    {"block", "trace gdb lldb debug"},
    {"profile", "against save source"},
    {"threads kernel shared-memory", "source"},
    {"scratch", "reference"},
};

// Options that do nothing with any of the others.
static const OptionRule voided[] = {
    {"entry grid arg module launch filter", "fuzz"},
    {"junit fail-fast", "shrink"},
    {"save trace time hash locate strict stop-at-nan exact rtol atol ulp reference precision",
     "compile-only"},
    {"ideal", "precision"},
    {"override locate", "source"},
    {"coverage write-baseline", "fuzz shrink compile-only gdb lldb"},
    {"reference precision ideal", "fuzz shrink"},
    {"flush-denormals allow-atomic-reorder", "exact"},
};

// Options that concern only back ends.
static const char for_backends[] = "diff explain dump override gputrace device gpu-name opt-level "
                                   "lineinfo device-debug memcheck";

static void warn_idle(const char *name, const char *relation, const char *others) {
    fprintf(stderr, "tiletest: warning: --%s has no effect %s --%.*s\n", name, relation,
            (int)strcspn(others, " "), others);
}

// `mode` is its name, or NULL for the usual run.
static void check_heeded(const TtConfig *config, const char *mode, const TtOptionInfo *row) {
    const TtOptions *options = config->options;
    const char *name = row->name;
    for (const OptionRule *rule = needs; rule < needs + TT_COUNT(needs); rule++)
        if (is_among(rule->options, name) && !any_is_set(options, rule->others)) {
            warn_idle(name, "without", rule->others);
            return;
        }
    for (const OptionRule *rule = narrow_modes; rule < narrow_modes + TT_COUNT(narrow_modes);
         rule++)
        if (mode && is_among(rule->options, mode)) {
            if (!is_among(rule->others, name) && !is_among("quiet verbose color", name))
                warn_idle(name, "with", mode);
            return;
        }
    for (const OptionRule *rule = voided; rule < voided + TT_COUNT(voided); rule++)
        if (is_among(rule->options, name) && any_is_set(options, rule->others)) {
            warn_idle(name, "with", rule->others);
            return;
        }
    if (options->fuzz)
        return;
    if ((row->traits & TT_TRAIT_NEEDS_DIFF) && !config->compares)
        warn_idle(name, "without", "diff");
    else if (is_among(for_backends, name) && !config->uses_backends)
        warn_idle(name, "without", "backend");
}

void tt_warn_of_unheeded(const TiletestSession *session, TtOptionId mode) {
    const TtOptions *options = &session->options;
    const TtOptionInfo *mode_row = mode == TT_OPTION_COUNT ? NULL : tt_option_info(mode);
    if (mode_row && (mode_row->traits & TT_TRAIT_PREVAILS))
        return;
    for (TtOptionId id = 0; id < TT_OPTION_COUNT; id++) {
        const TtOptionInfo *row = tt_option_info(id);
        if (options->origin[id] != TT_FROM_CALLER || !tt_option_is_set(options, id))
            continue;
        if (options->replaced[id])
            fprintf(stderr, "tiletest: warning: --%s %s replaces --%s %s\n", row->name,
                    options->written[id], row->name, options->replaced[id]);
        if (!(row->traits & TT_TRAIT_MODE))
            check_heeded(&session->config, mode_row ? mode_row->name : NULL, row);
    }
}
