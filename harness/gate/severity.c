#include "harness/gate/severity.h"

#include <string.h>

#include "harness/gate/baseline.h"
#include "ir/base/file.h"

// ---- Searches ----

static bool has_own_option(const TtOptions *options, TtSearch search) {
    return search == TT_SEARCH_STRICT        ? options->strict
           : search == TT_SEARCH_STOP_AT_NAN ? options->stop_at_nan
                                             : true;
}

static bool asks_for(const TtSeverityRule *rule) {
    return rule->kind != TT_FINDING_KIND_COUNT && rule->severity != TT_SEVERITY_IGNORED;
}

static bool is_asked_by_rule(const TtOptions *options, TtSearch search) {
    for (const TtSeverityRule *rule = options->rules; rule; rule = rule->earlier)
        if (asks_for(rule) && tt_finding_search(rule->kind) == search)
            return true;
    return false;
}

bool tt_search_is_on(const TtOptions *options, TtSearch search) {
    return has_own_option(options, search) || is_asked_by_rule(options, search);
}

bool tt_looks_for(const TtOptions *options, TtFindingKind kind) {
    for (const TtSeverityRule *rule = options->rules; rule; rule = rule->earlier)
        if (asks_for(rule) && rule->kind == kind)
            return true;
    return has_own_option(options, tt_finding_search(kind));
}

// ---- Rules ----

// Of two that apply, the narrower prevails.
typedef enum { EVERYWHERE, IN_KERNEL_OR_FILE, BY_COMMENT, AT_LINE } Narrowness;

static Narrowness narrowness(const TtSeverityRule *rule) {
    return rule->line ? AT_LINE : rule->place ? IN_KERNEL_OR_FILE : EVERYWHERE;
}

static bool names_file(const char *name, const char *path) {
    size_t length = strlen(name), whole = strlen(path);
    bool is_end = length <= whole && strcmp(path + whole - length, name) == 0 &&
                  (length == whole || path[whole - length - 1] == '/');
    return is_end || tt_same_file(name, path);
}

static bool covers_place(const TtSeverityRule *rule, const TtIdentity *identity) {
    if (!rule->place || (!rule->line && strcmp(rule->place, identity->kernel) == 0))
        return true;
    for (const TtIdentityEnd *end = identity->ends; end < identity->ends + 2; end++)
        for (size_t i = 0; i < end->line_count; i++)
            if ((!rule->line || rule->line == end->lines[i].position.line) &&
                names_file(rule->place, end->lines[i].file))
                return true;
    return false;
}

// Among rules that are as narrow, that of the latest origin prevails, and then the last.
static const TtSeverityRule *prevailing_rule(const TtOptions *options, const TtIdentity *identity,
                                             bool heeds_all) {
    const TtSeverityRule *best = NULL;
    for (const TtSeverityRule *rule = options->rules; rule; rule = rule->earlier) {
        bool has_kind =
            rule->kind == identity->kind || (heeds_all && rule->kind == TT_FINDING_KIND_COUNT);
        bool beats = !best || narrowness(rule) > narrowness(best) ||
                     (narrowness(rule) == narrowness(best) && rule->origin > best->origin);
        if (has_kind && beats && covers_place(rule, identity))
            best = rule;
    }
    return best;
}

static TtSeverity by_rules(const TtOptions *options, const TtIdentity *identity, TtSeverity usual) {
    // A search that a rule has turned on finds more than that rule asks for.
    TtSearch search = tt_finding_search(identity->kind);
    bool is_wanted = has_own_option(options, search) || !is_asked_by_rule(options, search);
    const TtSeverityRule *rule = prevailing_rule(options, identity, true);
    if (!is_wanted && !prevailing_rule(options, identity, false))
        return TT_SEVERITY_IGNORED;
    if (rule && narrowness(rule) > BY_COMMENT)
        return rule->severity;
    return tt_severity_by_comments(identity, rule ? rule->severity : usual);
}

bool tt_weigh_finding(const TtOptions *options, const TtIdentity *identity, TtSeverity *severity) {
    *severity = by_rules(options, identity, *severity);
    TtText line = {0};
    if (options->known)
        tt_identity_write(&line, identity);
    bool ok = !line.failed;
    if (*severity != TT_SEVERITY_IGNORED &&
        (options->write_baseline ||
         (ok && options->known && tt_baseline_has(options->known, line.data))))
        *severity = TT_SEVERITY_KNOWN;
    tt_text_free(&line);
    return ok;
}

// ---- For the interpreter ----

static bool weigh_by_all(const void *options, const TtLaunch *launch, const TtFinding *finding,
                         TtSeverity *severity) {
    TtArena arena = {0};
    TtIdentity identity;
    bool ok = tt_identify(&identity, launch, finding, &arena) &&
              tt_weigh_finding(options, &identity, severity);
    tt_arena_free(&arena);
    return ok;
}

static bool weigh_by_rules(const void *context, const TtLaunch *launch, const TtFinding *finding,
                           TtSeverity *severity) {
    TtOptions options = *(const TtOptions *)context;
    options.known = NULL;
    options.write_baseline = NULL;
    return weigh_by_all(&options, launch, finding, severity);
}

TtGate tt_gate(const TtOptions *options) {
    return (TtGate){weigh_by_all, options};
}

TtGate tt_gate_without_baseline(const TtOptions *options) {
    return (TtGate){weigh_by_rules, options};
}
