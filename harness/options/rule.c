#include "harness/options/rule.h"

#include <stdlib.h>
#include <string.h>

#include "ir/base/spelling.h"

bool tt_severity_named(const char *word, size_t length, TtSeverity *severity) {
    static const char *const words[] = {[TT_SEVERITY_IGNORED] = "ignore",
                                        [TT_SEVERITY_WARNING] = "warn",
                                        [TT_SEVERITY_ERROR] = "error"};
    for (TtSeverity candidate = 0; candidate < TT_COUNT(words); candidate++) {
        if (words[candidate] && strlen(words[candidate]) == length &&
            memcmp(words[candidate], word, length) == 0) {
            *severity = candidate;
            return true;
        }
    }
    return false;
}

static bool fail_kind(const TtSeverityRule *rule, const char *name, TtError *error) {
    TtSpelling spelling = {.word = name, .length = strlen(name)};
    TtText kinds = {0};
    for (TtFindingKind kind = 0; kind < TT_FINDING_KIND_COUNT; kind++) {
        tt_spelling_offer(&spelling, tt_finding_name(kind));
        tt_text_printf(&kinds, "%s, ", tt_finding_name(kind));
    }
    tt_fail(error, TT_BAD_INPUT, "--%s: `%s` is no kind of finding", rule->option, name);
    if (spelling.best)
        tt_error_hint(error, "did you mean %s?", spelling.best);
    else
        tt_error_hint(error, "write KIND, KIND@KERNEL or KIND@FILE:LINE; the kinds are %sand all",
                      tt_text_string(&kinds));
    tt_text_free(&kinds);
    return false;
}

// Cuts the text up.
static bool read_place(TtSeverityRule *rule, char *text, TtError *error) {
    char *colon = strrchr(text, ':');
    size_t digits = colon ? strspn(colon + 1, "0123456789") : 0;
    if (digits > 0 && digits < 10 && !colon[1 + digits])
        rule->line = (uint32_t)strtoul(colon + 1, NULL, 10);
    if (colon)
        *colon = '\0';
    rule->place = text;
    return (*text && (!colon || rule->line)) ||
           tt_fail(error, TT_BAD_INPUT, "--%s: after the @ of `%s` comes KERNEL, FILE or FILE:LINE",
                   rule->option, rule->written);
}

static bool read_rule(TtSeverityRule *rule, char *text, TtError *error) {
    char *at = strchr(text, '@');
    if (at)
        *at = '\0';
    rule->kind = TT_FINDING_KIND_COUNT;
    if (strcmp(text, "all") != 0 && !tt_finding_named(text, &rule->kind))
        return fail_kind(rule, text, error);
    return !at || read_place(rule, at + 1, error);
}

bool tt_rules_parse(const TtSeverityRule **rules, const char *option, const char *value,
                    TtOrigin origin, TtArena *arena, TtError *error) {
    for (;; value++) {
        size_t length = strcspn(value, ",");
        TtSeverityRule *rule = TT_NEW(arena, TtSeverityRule, 1);
        const char *written = tt_arena_string(arena, value, length);
        char *text = tt_arena_string(arena, value, length);
        if (!rule || !written || !text)
            return tt_fail_memory(error);
        *rule = (TtSeverityRule){option, written, origin, .earlier = *rules};
        tt_severity_named(option, strlen(option), &rule->severity);
        if (!read_rule(rule, text, error))
            return false;
        *rules = rule;
        value += length;
        if (!*value)
            return true;
    }
}
