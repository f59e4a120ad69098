// Words to options.
#include <math.h>
#include <string.h>

#include "harness/case/case.h"
#include "harness/options/options.h"
#include "ir/base/spelling.h"

typedef struct {
    TtOptions *options;
    TtOptionParser *parser;
    const char *const *words;
    size_t count, next;
    TtError *error;
} Reader;

// ---- Values ----

// Reads decimal digits, and moves past them.
static bool take_number(const char **text, uint64_t *number) {
    const char *start = *text;
    for (*number = 0; **text >= '0' && **text <= '9'; ++*text)
        if (__builtin_mul_overflow(*number, 10, number) ||
            __builtin_add_overflow(*number, **text - '0', number))
            return false;
    return *text != start;
}

static bool read_number(const char *text, uint64_t *number) {
    return take_number(&text, number) && !*text;
}

static bool read_real(const char *text, size_t length, double *real) {
    uint64_t bits;
    bool overflowed = false;
    if (!tt_float_parse(TT_F64, text, length, &bits, &overflowed) || overflowed)
        return false;
    *real = tt_float_value(TT_F64, bits);
    return isfinite(*real) && *real >= 0;
}

// Units are powers of 1024, however they are spelled: 8G, 8g, 8GB or 8GiB.
static bool read_size(const char *text, uint64_t *size) {
    static const char units[] = "kKmMgGtT";
    size_t digits = strspn(text, "0123456789.");
    const char *rest = text + digits, *unit = *rest ? strchr(units, *rest) : NULL;
    double bytes;
    if (!read_real(text, digits, &bytes))
        return false;
    if (unit) {
        bytes = ldexp(bytes, 10 * (int)((unit - units) / 2 + 1));
        rest += rest[1] == 'i' ? 2 : 1;
    }
    if (bytes < 1 || bytes >= 0x1p63 || (*rest && (!strchr("bB", *rest) || rest[1])))
        return false;
    *size = (uint64_t)bytes;
    return true;
}

static bool read_block(const char *text, uint32_t block[3]) {
    block[0] = block[1] = block[2] = 0;
    for (int axis = 0; axis < 3; axis++, text++) {
        uint64_t number;
        if (!take_number(&text, &number) || number >= tt_grid_limit(axis))
            return false;
        block[axis] = (uint32_t)number;
        if (*text != ',')
            return !*text;
    }
    return false;
}

// Shard 0 is shard N, so that counting from 0 covers every case just as counting from 1 does.
static bool read_shard(const char *text, TtShard *shard) {
    uint64_t index;
    if (!take_number(&text, &index) || *text != '/' || !read_number(text + 1, &shard->count) ||
        shard->count == 0 || index > shard->count)
        return false;
    shard->index = (index ? index : shard->count) - 1;
    return true;
}

// Adds to the list.
static bool read_backends(const char *text, TtBackendList *list) {
    for (;; text++) {
        size_t length = strcspn(text, ",");
        const TtBackend *backend = tt_backend_named(text, length);
        if (!backend)
            return false;
        size_t place = 0;
        while (place < list->count && list->items[place] != backend)
            place++;
        list->items[place] = backend;
        list->count += place == list->count;
        text += length;
        if (!*text)
            return true;
    }
}

static bool is_choice(const char *choices, const char *text) {
    for (;; choices++) {
        size_t length = strcspn(choices, "|");
        if (length == strlen(text) && memcmp(choices, text, length) == 0)
            return true;
        choices += length;
        if (!*choices)
            return false;
    }
}

static void describe_value(TtText *out, const TtOptionInfo *row) {
    static const char *const descriptions[] = {
        [TT_KIND_FILE] = "a file",
        [TT_KIND_FILES] = "a file or a folder",
        [TT_KIND_FOLDER] = "a folder",
        [TT_KIND_NUMBER] = "a whole number",
        [TT_KIND_COUNT] = "a whole number from 1",
        [TT_KIND_SIZE] = "a size such as 512M or 8G",
        [TT_KIND_REAL] = "a number that is not negative",
        [TT_KIND_GRID] = "X[,Y[,Z]], each from 1 to 16777215 (X to 2147483647)",
        [TT_KIND_BLOCK] = "X[,Y[,Z]], each from 0",
        [TT_KIND_SHARD] = "I/N with I at most N, such as 2/4",
        [TT_KIND_BACKENDS] = "one or more of ",
        [TT_KIND_RULES] = "a kind of finding, such as race or race@kernel.py:12",
    };
    tt_text_puts(out, descriptions[row->kind] ? descriptions[row->kind] : row->value);
    for (size_t i = 0; row->kind == TT_KIND_BACKENDS && i < TT_BACKEND_COUNT; i++)
        tt_text_printf(out, "%s%s", i ? "," : "", tt_backend_at(i)->name);
}

// `value` is NULL if there is none.
static bool fail_value(Reader *reader, const TtOptionInfo *row, const char *value) {
    TtText wanted = {0};
    describe_value(&wanted, row);
    if (value && *value)
        tt_fail(reader->error, TT_BAD_INPUT, "--%s takes %s, not `%s`", row->name,
                tt_text_string(&wanted), value);
    else
        tt_fail(reader->error, TT_BAD_INPUT, "--%s needs a value: %s", row->name,
                tt_text_string(&wanted));
    tt_text_free(&wanted);
    return false;
}

static bool read_value(const TtOptionInfo *row, const char *text, void *field) {
    TtError ignored;
    switch (row->kind) {
    case TT_KIND_NUMBER: return read_number(text, field);
    case TT_KIND_COUNT: return read_number(text, field) && *(uint64_t *)field > 0;
    case TT_KIND_SIZE: return read_size(text, field);
    case TT_KIND_REAL: return read_real(text, strlen(text), field);
    case TT_KIND_GRID: return tt_grid_parse(text, field, &ignored);
    case TT_KIND_BLOCK: return read_block(text, field);
    case TT_KIND_SHARD: return read_shard(text, field);
    case TT_KIND_BACKENDS: return read_backends(text, field);
    default:
        *(const char **)field = text;
        return row->kind != TT_KIND_CHOICE || is_choice(row->value, text);
    }
}

// ---- Names ----

static bool is_named(const char *name, const char *text, size_t length) {
    return strlen(name) == length && memcmp(name, text, length) == 0;
}

static bool is_opposite(const char *name, const char *text, size_t length) {
    if (strncmp(name, "no-", 3) == 0)
        return is_named(name + 3, text, length);
    return length > 3 && memcmp(text, "no-", 3) == 0 && is_named(name, text + 3, length - 3);
}

static TtOptionId find_name(const char *text, size_t length, bool *negated) {
    for (TtOptionId id = 0; id < TT_OPTION_COUNT; id++) {
        const TtOptionInfo *row = tt_option_info(id);
        *negated = row->kind == TT_KIND_FLAG && is_opposite(row->name, text, length);
        if (*negated || is_named(row->name, text, length))
            return id;
    }
    return TT_OPTION_COUNT;
}

static TtOptionId find_letter(char letter) {
    TtOptionId id = 0;
    while (id < TT_OPTION_COUNT && tt_option_info(id)->letter != letter)
        id++;
    return id;
}

// The option that is spelled most like the text, or else the first that has the text in it.
static const char *suggest_name(const char *text, size_t length) {
    TtSpelling spelling = {.word = text, .length = length};
    const char *containing = NULL;
    for (TtOptionId id = 0; id < TT_OPTION_COUNT; id++) {
        const char *name = tt_option_info(id)->name;
        if (length >= 3 && strncmp(name, text, length) == 0)
            return name;
        tt_spelling_offer(&spelling, name);
        if (!containing && length >= 4 && memmem(name, strlen(name), text, length))
            containing = name;
    }
    return spelling.best ? spelling.best : containing;
}

static bool fail_unknown(Reader *reader, const char *word) {
    size_t dashes = strspn(word, "-"), length = strcspn(word + dashes, "=");
    const char *suggestion = suggest_name(word + dashes, length);
    tt_fail(reader->error, TT_BAD_INPUT, "unknown option `%.*s`",
            (int)(dashes + length < 200 ? dashes + length : 200), word);
    if (suggestion)
        return tt_error_hint(reader->error, "did you mean --%s?", suggestion);
    return tt_error_hint(reader->error, "`tiletest --help` lists the options");
}

// ---- Settings ----

static bool check_allowed(Reader *reader, const TtOptionInfo *row) {
    if (reader->parser->origin == TT_FROM_FILE && !(row->traits & TT_TRAIT_IN_FILE)) {
        tt_fail(reader->error, TT_BAD_INPUT, "a case file cannot set --%s", row->name);
        return tt_error_hint(reader->error,
                             "give it on the command line; a case may only set options that "
                             "concern itself, name no path and start no program");
    }
    if (!reader->parser->for_command && (row->traits & TT_TRAIT_COMMAND_ONLY))
        return tt_fail(reader->error, TT_BAD_INPUT, "--%s is for the command, not the library",
                       row->name);
    return true;
}

static bool apply(Reader *reader, TtOptionId id, bool negated, const char *value) {
    const TtOptionInfo *row = tt_option_info(id);
    TtOrigin origin = reader->parser->origin;
    // A setting that is overridden is still checked.
    TtOptions overridden = {0};
    TtOptions *options = reader->options->origin[id] > origin ? &overridden : reader->options;
    void *field = (char *)options + row->offset;
    // A library's caller adds words in order to override, but on a command line each is meant.
    bool is_again = reader->parser->for_command && options->origin[id] == origin;
    if (row->kind == TT_KIND_BACKENDS && !is_again)
        ((TtBackendList *)field)->count = 0;
    if (row->kind == TT_KIND_FLAG) {
        *(bool *)field = !negated;
    } else if (row->kind == TT_KIND_RULES) {
        if (!tt_rules_parse(&reader->options->rules, row->name, value, origin,
                            reader->parser->arena, reader->error))
            return false;
    } else if (tt_option_repeats(row)) {
        if (options->origin[id] != origin)
            *(TtWords *)field = (TtWords){0};
        if (!tt_words_add(field, reader->parser->arena, value))
            return tt_fail_memory(reader->error);
    } else if (!read_value(row, value, field)) {
        return fail_value(reader, row, value);
    } else if (is_again && row->kind != TT_KIND_BACKENDS &&
               strcmp(options->written[id], value) != 0) {
        if (id == TT_OPTION_against || id == TT_OPTION_reference) {
            tt_fail(reader->error, TT_BAD_INPUT, "--%s is given twice, and takes one folder",
                    row->name);
            return tt_error_hint(reader->error, "run tiletest once for each");
        }
        options->replaced[id] = options->written[id];
    }
    options->origin[id] = origin;
    options->written[id] = value;
    return true;
}

// `value` is what came in the option's own word, or NULL.
static bool read_setting(Reader *reader, TtOptionId id, bool negated, const char *value) {
    const TtOptionInfo *row = tt_option_info(id);
    if (!check_allowed(reader, row))
        return false;
    if (row->kind == TT_KIND_FLAG)
        return value ? tt_fail(reader->error, TT_BAD_INPUT, "--%s takes no value", row->name)
                     : apply(reader, id, negated, NULL);
    if (!value && reader->next < reader->count &&
        strncmp(reader->words[reader->next], "--", 2) != 0) {
        reader->parser->fault = reader->next;
        value = reader->words[reader->next++];
    }
    return value && *value ? apply(reader, id, false, value) : fail_value(reader, row, NULL);
}

static bool read_long(Reader *reader, const char *word) {
    size_t length = strcspn(word + 2, "=");
    bool negated;
    TtOptionId id = find_name(word + 2, length, &negated);
    if (id == TT_OPTION_COUNT)
        return fail_unknown(reader, word);
    return read_setting(reader, id, negated, word[2 + length] ? word + 3 + length : NULL);
}

// Letters may be run together, and the last may have its value attached: -qj4.
static bool read_letters(Reader *reader, const char *word) {
    bool negated;
    if (find_name(word + 1, strcspn(word + 1, "="), &negated) != TT_OPTION_COUNT)
        return fail_unknown(reader, word);
    for (const char *letter = word + 1; *letter; letter++) {
        TtOptionId id = find_letter(*letter);
        if (id == TT_OPTION_COUNT)
            return fail_unknown(reader, word);
        if (tt_option_info(id)->kind != TT_KIND_FLAG)
            return read_setting(reader, id, false,
                                letter[1] ? letter + 1 + (letter[1] == '=') : NULL);
        if (!read_setting(reader, id, false, NULL))
            return false;
    }
    return true;
}

static bool read_operand(Reader *reader, TtWords *list, const char *word) {
    if (!reader->parser->for_command || reader->parser->origin != TT_FROM_CALLER)
        return tt_fail(reader->error, TT_BAD_INPUT, "expected an option, not `%s`", word);
    return tt_words_add(list, reader->parser->arena, word) || tt_fail_memory(reader->error);
}

bool tt_options_parse(TtOptions *options, TtOptionParser *parser, const char *const *words,
                      size_t count, TtError *error) {
    Reader reader = {options, parser, words, count, 0, error};
    bool ok = true, in_rest = false;
    while (ok && reader.next < count) {
        parser->fault = reader.next;
        const char *word = words[reader.next++];
        if (in_rest || word[0] != '-' || !word[1])
            ok = read_operand(&reader, in_rest ? &options->rest : &options->paths, word);
        else if (word[1] != '-')
            ok = read_letters(&reader, word);
        else if (word[2])
            ok = read_long(&reader, word);
        else
            in_rest = true;
    }
    return ok;
}
