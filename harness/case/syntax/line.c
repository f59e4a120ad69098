#include "harness/case/syntax/line.h"

#include <math.h>
#include <string.h>
#include <unistd.h>

static const char *const LINE_FORMS[] = {
    [TT_LINE_ARG] = "write `arg NAME = VALUE`",
    [TT_LINE_BUFFER] = "write `buffer NAME = TYPE VALUE`, as in `buffer rows = f32 zeros[8]`",
    [TT_LINE_EXPECT] =
        "write `expect NAME = VALUE [rtol=R] [atol=A] [ulp=N]`, or `expect error KIND`",
};

const char *tt_case_path(TtArena *arena, const char *beside, TtCaseToken path) {
    const char *slash = strrchr(beside, '/');
    bool absolute = path.length > 0 && path.text[0] == '/';
    size_t folder = slash && !absolute ? (size_t)(slash - beside) + 1 : 0;
    char *joined = TT_NEW(arena, char, folder + path.length + 1);
    if (!joined)
        return NULL;
    memcpy(joined, beside, folder);
    memcpy(joined + folder, path.text, path.length);
    if (strchr(joined + folder, '\\') && access(joined, F_OK) != 0)
        for (char *at = joined + folder; (at = strchr(at, '\\'));)
            *at = '/';
    return joined;
}

// MLIR's names may also hold `-`, which after a `&` starts an offset instead.
static TtCaseToken scan_line_name(TtScanner *scanner) {
    tt_scan_accept(scanner, '%');
    return tt_scan_number(scanner);
}

bool tt_case_name_is_valid(const char *name) {
    TtSource source = {"", name, strlen(name)};
    TtScanner scanner = tt_scan_start(&source);
    return source.length > 0 && tt_scan_name(&scanner).length == source.length;
}

static bool parse_element(TtScanner *scanner, TtElement *element, TtError *error) {
    TtScanner start = *scanner;
    TtCaseToken name = tt_scan_name(scanner);
    if (tt_token_is(name, "ptr")) {
        *element = TT_I64;
        bool has_pointee = tt_scan_accept(scanner, '<');
        TtCaseToken pointee = has_pointee ? tt_scan_name(scanner) : name;
        if (!has_pointee || (pointee.length > 0 && tt_scan_accept(scanner, '>')))
            return true;
    } else if (tt_element_named(name.text, name.length, element)) {
        return true;
    }
    return tt_scan_expected(
        &start, "an element type",
        "name the type first, as in `buffer rows = f32 zeros[8]`; the types are "
        "Tile IR's, such as i8, i32, f16, bf16 and f8E4M3FN, and ptr",
        error);
}

static bool parse_bound(TtScanner *scanner, double *bound, TtError *error) {
    TtScanner start = *scanner;
    TtCaseToken token = tt_scan_number(scanner);
    uint64_t bits = 0;
    bool overflowed;
    bool is_number = tt_float_parse(TT_F64, token.text, token.length, &bits, &overflowed);
    *bound = tt_float_value(TT_F64, bits);
    return (is_number && isfinite(*bound) && *bound >= 0) ||
           tt_scan_expected(&start, "a finite number that is not negative",
                            "write it as rtol=1e-5 or atol=0.001", error);
}

static bool parse_count(TtScanner *scanner, uint64_t limit, const char *hint, uint64_t *count,
                        TtError *error) {
    TtScanner start = *scanner;
    __int128 value;
    if (!tt_token_integer(tt_scan_number(scanner), &value) || value < 0 || value > limit)
        return tt_scan_expected(&start, "a whole number in range", hint, error);
    *count = (uint64_t)value;
    return true;
}

typedef enum { RTOL, ATOL, ULP, SKEW, SETTING_COUNT } Setting;

static bool parse_setting(TtScanner *scanner, Setting setting, TtCaseLine *line, TtError *error) {
    if (setting == RTOL || setting == ATOL)
        return parse_bound(scanner, setting == RTOL ? &line->tolerance.rtol : &line->tolerance.atol,
                           error);
    if (setting == ULP)
        return parse_count(scanner, UINT64_MAX, "write it as ulp=2", &line->tolerance.ulp, error);
    uint64_t skew = 0;
    bool parsed = parse_count(scanner, 255, "a skew is from 0 to 255 bytes", &skew, error);
    line->skew = (uint32_t)skew;
    return parsed;
}

static bool parse_settings(TtScanner *scanner, TtCaseLine *line, TtError *error) {
    static const char *const names[SETTING_COUNT] = {"rtol", "atol", "ulp", "skew"};
    bool is_expect = line->kind == TT_LINE_EXPECT, is_scalar = line->value.kind == TT_VALUE_SCALAR;
    bool seen[SETTING_COUNT] = {0};
    while (!tt_scan_at_end(scanner)) {
        TtScanner start = *scanner;
        TtCaseToken name = tt_scan_name(scanner);
        Setting setting = RTOL;
        while (setting < SETTING_COUNT && !tt_token_is(name, names[setting]))
            setting++;
        bool allowed = is_expect ? setting < SKEW : setting == SKEW && !is_scalar;
        if (!allowed && is_scalar && tt_scan_peek(&start) == ',')
            return tt_scan_expected(&start, "the end of the line",
                                    "a list needs brackets, and a decimal point is `.`", error);
        if (!allowed)
            return tt_scan_expected(&start,
                                    is_expect ? "rtol, atol, ulp or the end of the line"
                                              : "the end of the line",
                                    LINE_FORMS[line->kind], error);
        if (seen[setting]) {
            tt_scan_fail(scanner, name.position, error, "`%s` is given twice", names[setting]);
            return tt_error_hint(error, "remove one of them");
        }
        seen[setting] = true;
        if (!tt_scan_accept(scanner, '='))
            return tt_scan_expected(scanner, "`=`", LINE_FORMS[line->kind], error);
        if (!parse_setting(scanner, setting, line, error))
            return false;
    }
    return true;
}

static bool parse_name(TtScanner *scanner, TtCaseLine *line, const char *hint, TtArena *arena,
                       TtError *error) {
    TtCaseToken name = scan_line_name(scanner);
    if (name.length == 0)
        return tt_scan_expected(scanner, "a name", hint, error);
    line->position = name.position;
    line->name = tt_arena_string(arena, name.text, name.length);
    if (!line->name)
        return tt_fail_memory(error);
    return tt_scan_accept(scanner, '=') || tt_scan_expected(scanner, "`=`", hint, error);
}

static bool resolve_path(TtCaseLine *line, const char *beside, TtArena *arena, TtError *error) {
    if (line->value.kind != TT_VALUE_FILE)
        return true;
    line->path = tt_case_path(arena, beside, line->value.path);
    return line->path || tt_fail_memory(error);
}

TtCaseLine *tt_case_line_parse(TtScanner *scanner, TtCaseLineKind kind, TtArena *arena,
                               TtError *error) {
    TtCaseLine *line = TT_NEW(arena, TtCaseLine, 1);
    if (!line) {
        tt_fail_memory(error);
        return NULL;
    }
    line->kind = kind;
    bool parsed = parse_name(scanner, line, LINE_FORMS[kind], arena, error) &&
                  (kind != TT_LINE_BUFFER || parse_element(scanner, &line->element, error)) &&
                  tt_case_value_parse(scanner, &line->value, error) &&
                  parse_settings(scanner, line, error) &&
                  resolve_path(line, scanner->source->path, arena, error);
    return parsed ? line : NULL;
}

// The shell has removed any quotes, so all that is left of a text that ends in .npy is the path.
static bool parse_argument_value(TtScanner *scanner, TtCaseLine *line, TtError *error) {
    const TtSource *source = scanner->source;
    TtCaseToken rest = {source->text + scanner->at, source->length - scanner->at,
                        tt_scan_position(&(TtScanner){source, scanner->at, 0, 1})};
    while (rest.length > 0 && rest.text[0] == ' ')
        rest.text++, rest.length--;
    if (rest.length > 4 && rest.text[0] != '&' &&
        strcmp(rest.text + rest.length - 4, ".npy") == 0) {
        line->value = (TtCaseValue){
            .kind = TT_VALUE_FILE, .start = *scanner, .position = rest.position, .path = rest};
        return true;
    }
    return tt_case_value_parse(scanner, &line->value, error) &&
           parse_settings(scanner, line, error);
}

TtCaseLine *tt_case_argument_parse(const char *text, TtArena *arena, TtError *error) {
    TtSource *source = TT_NEW(arena, TtSource, 1);
    TtCaseLine *line = TT_NEW(arena, TtCaseLine, 1);
    char *copy = tt_arena_string(arena, text, strlen(text));
    if (!source || !line || !copy) {
        tt_fail_memory(error);
        return NULL;
    }
    for (char *at = copy; (at = strpbrk(at, "\r\n"));)
        *at = ' ';
    *source = (TtSource){"--arg", copy, strlen(copy)};
    TtScanner scanner = tt_scan_start(source);
    bool parsed = parse_name(&scanner, line, "write --arg NAME=VALUE", arena, error) &&
                  parse_argument_value(&scanner, line, error) &&
                  resolve_path(line, "", arena, error);
    return parsed ? line : NULL;
}
