// The values of --error, --warn and --ignore: KIND[@PLACE], with commas between several.
#ifndef TT_HARNESS_RULE_H
#define TT_HARNESS_RULE_H

#include "interp/interp.h"

// Where a setting comes from. A later origin overrides an earlier one.
typedef enum { TT_UNSET, TT_FROM_ENVIRONMENT, TT_FROM_FILE, TT_FROM_CALLER } TtOrigin;

// Options that are copied share their rules, so a list only grows at its front.
typedef struct TtSeverityRule {
    const char *option, *written; // "ignore" and "race@k.py:12"
    TtOrigin origin;
    TtSeverity severity;
    TtFindingKind kind; // or TT_FINDING_KIND_COUNT for all
    const char *place;  // a kernel or a file, or NULL
    uint32_t line;      // in that file, or 0
    const struct TtSeverityRule *earlier;
} TtSeverityRule;

// For "error", "warn" and "ignore".
bool tt_severity_named(const char *word, size_t length, TtSeverity *severity);

// Adds the rules of one option's value.
bool tt_rules_parse(const TtSeverityRule **rules, const char *option, const char *value,
                    TtOrigin origin, TtArena *arena, TtError *error);

#endif
