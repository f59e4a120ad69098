#include "harness/selftest/checks.h"

#include <stdio.h>
#include <string.h>

static const TtGroup groups[TT_GROUP_COUNT] = {
    {"f32", TT_F32, false},   {"f16", TT_F16, false},    {"bf16", TT_BF16, false},
    {"f64", TT_F64, false},   {"i8", TT_I8, false},      {"i16", TT_I16, false},
    {"i32", TT_I32, false},   {"i64", TT_I64, false},    {"convert", TT_F32, false},
    {"tiles", TT_I32, false}, {"memory", TT_I32, false}, {"matrix", TT_F32, true},
};

const TtGroup *tt_group(size_t index) {
    return &groups[index];
}

// One check for each choice of a word from `v` and one from `w`. Lists are separated by `|`.
typedef struct {
    TtCheckKind kind;
    const char *groups, *name, *v, *w, *text;
} Row;

static const Row rows[] = {
#define CHECK(kind, groups, name, v, w, text) {TT_CHECK_##kind, groups, name, v, w, text},
#include "harness/selftest/checks.def"
#undef CHECK
};

void tt_check_expand(TtText *out, const char *text, TtElement element, const char *const words[2]) {
    const char *name = tt_format(element)->name;
    for (; *text; text++) {
        if (*text != '$') {
            tt_text_putc(out, *text);
            continue;
        }
        switch (*++text) {
        case 'E': tt_text_puts(out, name); break;
        case 'N': tt_text_printf(out, "%d", tt_format(element)->bits); break;
        case 'T': tt_text_printf(out, "tile<256x%s>", name); break;
        case 'P': tt_text_printf(out, "tile<256xptr<%s>>", name); break;
        case 'I': tt_text_puts(out, "tile<256xi32>"); break;
        case 'B': tt_text_puts(out, "tile<256xi1>"); break;
        default: tt_text_puts(out, words[*text == 'W']); break;
        }
    }
}

typedef struct {
    const char *rest; // NULL after the last word
    char word[48];
} Words;

static bool next_word(Words *words) {
    if (!words->rest)
        return false;
    size_t length = strcspn(words->rest, "|");
    snprintf(words->word, sizeof words->word, "%.*s", (int)length, words->rest);
    words->rest = words->rest[length] ? words->rest + length + 1 : NULL;
    return true;
}

static bool has_word(const char *list, const char *word) {
    for (Words words = {.rest = list}; next_word(&words);)
        if (strcmp(words.word, word) == 0)
            return true;
    return false;
}

static bool add_check(TtText *checks, const Row *row, TtElement element, const char *const words[2],
                      TtArena *arena) {
    TtCheck check = {.kind = row->kind};
    TtText text = {0};
    tt_check_expand(&text, row->name, element, words);
    snprintf(check.name, sizeof check.name, "%s", tt_text_string(&text));
    if (check.kind == TT_CHECK_MATHS)
        tt_op_named(check.name, strcspn(check.name, " "), &check.op);
    tt_text_clear(&text);
    tt_check_expand(&text, row->text, element, words);
    check.text = text.failed ? NULL : tt_arena_string(arena, text.data, text.length);
    tt_text_append(checks, &check, sizeof check);
    tt_text_free(&text);
    return check.text != NULL;
}

TtCheck *tt_checks_list(size_t group, TtArena *arena, size_t *count) {
    TtText checks = {0};
    bool ok = true;
    for (const Row *row = rows; row < rows + TT_COUNT(rows); row++) {
        if (!has_word(row->groups, groups[group].name))
            continue;
        for (Words v = {.rest = row->v}; next_word(&v);)
            for (Words w = {.rest = row->w}; next_word(&w);)
                ok = ok && add_check(&checks, row, groups[group].element,
                                     (const char *[]){v.word, w.word}, arena);
    }
    *count = checks.length / sizeof(TtCheck);
    TtCheck *list =
        ok && !checks.failed ? tt_arena_copy(arena, checks.data, *count, sizeof(TtCheck)) : NULL;
    tt_text_free(&checks);
    return list;
}
