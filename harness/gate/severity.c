#include "harness/gate/severity.h"

#include <string.h>

#include "harness/gate/baseline.h"
#include "harness/result/site.h"
#include "ir/base/file.h"

static const char directive[] = "tiletest:";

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

// ---- Rules and comments ----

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

// Reads `tiletest: ignore race, overflow`. The first other word starts the author's reason.
static void heed_comment(const char *comment, TtFindingKind kind, TtSeverity *severity) {
    const char *word = strstr(comment, directive);
    TtSeverity stated = TT_SEVERITY_KNOWN; // which no comment states
    for (word = word ? word + strlen(directive) : ""; *word;) {
        char name[32] = "";
        word += strspn(word, " \t,=[]");
        size_t length = strspn(word, "abcdefghijklmnopqrstuvwxyz-");
        TtFindingKind named = kind;
        memcpy(name, word, length < sizeof name ? length : 0);
        word += length;
        if (tt_severity_named(name, strlen(name), &stated))
            continue;
        if (stated == TT_SEVERITY_KNOWN || (strcmp(name, "all") && !tt_finding_named(name, &named)))
            return;
        if (named == kind)
            *severity = stated;
    }
}

// The comment that is nearest to where the finding is reported has the last word.
static TtSeverity by_comments(const TtIdentity *identity, TtSeverity severity) {
    for (int end = 2; end-- > 0;) {
        for (size_t i = identity->ends[end].line_count; i-- > 0;) {
            heed_comment(identity->ends[end].lines[i].comment_above, identity->kind, &severity);
            heed_comment(identity->ends[end].lines[i].comment, identity->kind, &severity);
        }
    }
    return severity;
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
    return by_comments(identity, rule ? rule->severity : usual);
}

TtSeverity tt_severity(const TtOptions *options, const TtIdentity *identity, TtSeverity usual) {
    TtSeverity severity = by_rules(options, identity, usual);
    bool is_known = severity != TT_SEVERITY_IGNORED &&
                    (options->write_baseline || tt_baseline_has(options->known, identity));
    return is_known ? TT_SEVERITY_KNOWN : severity;
}

// ---- For the interpreter ----

static TtSeverity judge(const TtOptions *options, const TtLaunch *launch, const TtFinding *finding,
                        TtSeverity usual, bool has_baseline) {
    TtArena arena = {0};
    TtIdentity identity;
    TtSeverity severity = usual;
    if (tt_identify(&identity, launch, finding, &arena))
        severity = (has_baseline ? tt_severity : by_rules)(options, &identity, usual);
    tt_arena_free(&arena);
    return severity;
}

static TtSeverity judge_with_baseline(const void *options, const TtLaunch *launch,
                                      const TtFinding *finding, TtSeverity usual) {
    return judge(options, launch, finding, usual, true);
}

static TtSeverity judge_without_baseline(const void *options, const TtLaunch *launch,
                                         const TtFinding *finding, TtSeverity usual) {
    return judge(options, launch, finding, usual, false);
}

TtGate tt_gate(const TtOptions *options) {
    return (TtGate){judge_with_baseline, options};
}

TtGate tt_gate_without_baseline(const TtOptions *options) {
    return (TtGate){judge_without_baseline, options};
}
