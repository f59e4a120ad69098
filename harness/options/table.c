// The rows of options.def as data, and options as words again.
#include <string.h>

#include "harness/options/options.h"

enum {
    IN_FILE = TT_TRAIT_IN_FILE,
    COMMAND_ONLY = TT_TRAIT_COMMAND_ONLY,
    STARTS_DIFF = TT_TRAIT_STARTS_DIFF,
    NEEDS_DIFF = TT_TRAIT_NEEDS_DIFF,
    NOT_REPEATED = TT_TRAIT_NOT_REPEATED,
    PER_CASE = TT_TRAIT_PER_CASE,
    DEFINES_RUN = TT_TRAIT_DEFINES_RUN,
    SHAPES_RESULT = TT_TRAIT_SHAPES_RESULT,
    NO_PATHS = TT_TRAIT_NO_PATHS,
    PREVAILS = TT_TRAIT_PREVAILS,
    TAKES_REST = TT_TRAIT_TAKES_REST,
};

static const TtOptionInfo rows[] = {
#define ROW(field, name, letter, kind, value, traits, help)                                        \
    {name, value, help, offsetof(TtOptions, field), kind, traits, letter},
#define GROUP(heading)
#define OPTION(field, name, letter, kind, ...) ROW(field, name, letter, TT_KIND_##kind, __VA_ARGS__)
#define MODE(field, name, letter, kind, value, traits, help)                                       \
    ROW(field, name, letter, TT_KIND_##kind, value, (traits) | TT_TRAIT_MODE | COMMAND_ONLY, help)
#include "harness/options/options.def"
#undef GROUP
#undef OPTION
#undef MODE
};

// A heading for each group, and NULL for each option.
static const char *const outline[] = {
#define GROUP(heading) heading,
#define OPTION(...) NULL,
#define MODE OPTION
#include "harness/options/options.def"
};

const TtOptionInfo *tt_option_info(TtOptionId id) {
    return &rows[id];
}

const char *tt_option_heading(TtOptionId id) {
    size_t passed = 0;
    for (size_t i = 0; i < TT_COUNT(outline); i++) {
        if (!outline[i])
            passed++;
        else if (passed == id)
            return outline[i];
    }
    return NULL;
}

static const void *field_of(const TtOptions *options, TtOptionId id) {
    return (const char *)options + rows[id].offset;
}

bool tt_option_is_set(const TtOptions *options, TtOptionId id) {
    if (rows[id].kind == TT_KIND_FLAG)
        return *(const bool *)field_of(options, id);
    return options->origin[id] != TT_UNSET;
}

TtOptionId tt_option_with(const TtOptions *options, TtOptionTrait trait, TtOrigin origin) {
    TtOptionId id = 0;
    while (id < TT_OPTION_COUNT && !((rows[id].traits & trait) && options->origin[id] == origin &&
                                     tt_option_is_set(options, id)))
        id++;
    return id;
}

static void write_name(TtText *out, const char *prefix, const char *name) {
    tt_text_printf(out, "%s--%s%s", out->length ? " " : "", prefix, name);
}

static void write_flag(TtText *out, const char *name, bool on) {
    if (on)
        write_name(out, "", name);
    else if (strncmp(name, "no-", 3) == 0)
        write_name(out, "", name + 3);
    else
        write_name(out, "no-", name);
}

static void write_setting(TtText *out, const TtOptionInfo *row, const char *value,
                          const char *subfolder) {
    TtText word = {0};
    tt_text_puts(&word, value);
    if (subfolder && *subfolder && (row->traits & PER_CASE))
        tt_text_printf(&word, "/%s", subfolder);
    write_name(out, "", row->name);
    tt_words_write(out, tt_text_string(&word));
    out->failed |= word.failed;
    tt_text_free(&word);
}

// In their own order, which matters.
static void write_rules(TtText *out, const TtSeverityRule *rules) {
    size_t count = 0;
    for (const TtSeverityRule *rule = rules; rule; rule = rule->earlier)
        count++;
    while (count-- > 0) {
        const TtSeverityRule *rule = rules;
        for (size_t i = 0; i < count; i++)
            rule = rule->earlier;
        if (rule->origin == TT_FROM_FILE)
            continue;
        write_name(out, "", rule->option);
        tt_words_write(out, rule->written);
    }
}

void tt_options_write(TtText *out, const TtOptions *options, unsigned with, unsigned without,
                      const char *subfolder) {
    for (TtOptionId id = 0; id < TT_OPTION_COUNT; id++) {
        const TtOptionInfo *row = &rows[id];
        if ((row->traits & with) != with || (row->traits & without))
            continue;
        if (id == TT_OPTION_error)
            write_rules(out, options->rules);
        if (options->origin[id] == TT_UNSET || options->origin[id] == TT_FROM_FILE ||
            row->kind == TT_KIND_RULES)
            continue;
        if (row->kind == TT_KIND_FLAG) {
            write_flag(out, row->name, tt_option_is_set(options, id));
        } else if (tt_option_repeats(row)) {
            const TtWords *list = field_of(options, id);
            for (size_t i = 0; i < list->count; i++)
                write_setting(out, row, list->items[i], subfolder);
        } else if (row->kind == TT_KIND_BACKENDS) {
            const TtBackendList *list = field_of(options, id);
            write_name(out, "", row->name);
            for (size_t i = 0; i < list->count; i++)
                tt_text_printf(out, "%c%s", i ? ',' : ' ', list->items[i]->name);
        } else {
            write_setting(out, row, options->written[id], subfolder);
        }
    }
}
