#include "gpu/source/tokens.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

static bool is_word_character(char c) {
    return is_digit(c) || ((c | 32) >= 'a' && (c | 32) <= 'z') || c == '_' || c == '$' || c & 128;
}

// The length of a backslash that joins two lines, or 0.
static size_t splice_length(const char *at) {
    return at[0] != '\\' ? 0 : at[1] == '\n' ? 2 : at[1] == '\r' && at[2] == '\n' ? 3 : 0;
}

// Each of these returns the end of what starts at `at`.

static const char *skip_comment(const char *at) {
    if (at[0] == '/' && at[1] == '*') {
        const char *end = strstr(at + 2, "*/");
        return end ? end + 2 : at;
    }
    if (at[0] == '/' && at[1] == '/')
        while (*at && *at != '\n')
            at += splice_length(at) ? splice_length(at) : 1;
    return at;
}

static const char *skip_quoted(const char *at) {
    char quote = *at++;
    while (*at && *at != quote && *at != '\n')
        at += at[0] == '\\' && at[1] ? 2 : 1;
    return at + (*at == quote);
}

// `R"word(...)word"`
static const char *skip_raw(const char *at) {
    const char *word = at + 2;
    size_t length = strcspn(word, "( \n");
    for (const char *end = word + length; (end = strchr(end, ')')); end++)
        if (strncmp(end + 1, word, length) == 0 && end[1 + length] == '"')
            return end + length + 2;
    return skip_quoted(at + 1);
}

static const char *skip_directive(const char *at) {
    while (*at && *at != '\n')
        at = skip_comment(at) != at ? skip_comment(at)
             : *at == '"'           ? skip_quoted(at)
             : splice_length(at)    ? at + splice_length(at)
                                    : at + 1;
    return at;
}

static const char *skip_number(const char *at) {
    for (at++;; at++) {
        bool sign = (*at == '+' || *at == '-') && strchr("eEpP", at[-1]);
        if (!sign && !is_word_character(*at) && *at != '.' &&
            !(*at == '\'' && is_word_character(at[1])))
            return at;
    }
}

static const char *skip_mark(const char *at) {
    static const char pairs[] = "::->++--&&||==!=+=-=*=/=%=&=|=^=<=>=";
    for (const char *pair = pairs; *pair; pair += 2)
        if (at[0] == pair[0] && at[1] == pair[1])
            return at + 2;
    return at + 1;
}

static void advance(TtCxxLexer *lexer, const char *to) {
    for (; lexer->at < to; lexer->at++)
        lexer->line += *lexer->at == '\n';
}

TtCxxToken tt_cxx_next(TtCxxLexer *lexer) {
    for (const char *before = NULL; before != lexer->at;) {
        before = lexer->at;
        advance(lexer, skip_comment(before + strspn(before, " \t\r\n\f\v")));
        advance(lexer, lexer->at + splice_length(lexer->at));
    }
    const char *at = lexer->at, *end = at;
    TtCxxToken token = {.text = at, .line = lexer->line};
    if (*at == '#') {
        token.kind = TT_CXX_DIRECTIVE;
        end = skip_directive(at);
    } else if (*at == '"' || *at == '\'') {
        token.kind = TT_CXX_QUOTED;
        end = skip_quoted(at);
    } else if (at[0] == 'R' && at[1] == '"') {
        token.kind = TT_CXX_QUOTED;
        end = skip_raw(at);
    } else if (is_digit(*at) || (*at == '.' && is_digit(at[1]))) {
        token.kind = TT_CXX_NUMBER;
        end = skip_number(at);
    } else if (is_word_character(*at)) {
        token.kind = TT_CXX_WORD;
        while (is_word_character(*end))
            end++;
    } else if (*at) {
        token.kind = TT_CXX_MARK;
        end = skip_mark(at);
    }
    token.length = (uint32_t)(end - at);
    advance(lexer, end);
    return token;
}

// ---- A whole text ----

static const char *unquote(TtArena *arena, const TtCxxToken *quoted) {
    char *name = TT_NEW(arena, char, quoted->length);
    for (size_t from = 1, to = 0; name && from + 1 < quoted->length; from++) {
        from += quoted->text[from] == '\\';
        name[to++] = quoted->text[from];
    }
    return name;
}

bool tt_cxx_obey_line(const TtCxxToken *directive, TtCxxLexer *lexer, TtArena *arena,
                      const char **file) {
    TtCxxLexer inside = {directive->text + 1, 0};
    TtCxxToken number = tt_cxx_next(&inside);
    if (tt_cxx_is(&number, "line"))
        number = tt_cxx_next(&inside);
    TtCxxToken name = tt_cxx_next(&inside);
    if (number.kind != TT_CXX_NUMBER || number.line != 0)
        return true;
    lexer->line = (uint32_t)strtoul(number.text, NULL, 10) - 1;
    if (name.kind == TT_CXX_QUOTED && name.line == 0)
        *file = unquote(arena, &name);
    return *file != NULL;
}

static bool fail_to_pair(const TtCxxToken *bracket, TtError *error) {
    tt_fail(error, TT_FAILED, "this `%c` has no partner", *bracket->text);
    return tt_cxx_locate(error, bracket);
}

// While a bracket is open, its `partner` is the one that it is inside.
static bool pair_brackets(TtCxxTokens *tokens, TtError *error) {
    size_t open = 0;
    for (size_t i = 0; i < tokens->count; i++) {
        TtCxxToken *token = &tokens->items[i], *inner = &tokens->items[open];
        token->partner = i;
        if (tt_cxx_is(token, "( [ {")) {
            token->partner = open;
            open = i;
        } else if (tt_cxx_is(token, ") ] }")) {
            if (!open || *token->text != *inner->text + (*inner->text == '(' ? 1 : 2))
                return fail_to_pair(open && *token->text == '}' ? inner : token, error);
            token->partner = open;
            open = inner->partner;
            inner->partner = i;
        }
    }
    return !open || fail_to_pair(&tokens->items[open], error);
}

bool tt_cxx_split(const char *text, TtCxxTokens *tokens, TtError *error) {
    TtCxxLexer lexer = {text, 1};
    const char *file = "";
    for (TtCxxToken token = {.text = text};; token = tt_cxx_next(&lexer)) {
        if (token.kind == TT_CXX_DIRECTIVE) {
            if (!tt_cxx_obey_line(&token, &lexer, &tokens->arena, &file))
                return tt_fail_memory(error);
            continue;
        }
        if (!TT_RESERVE(tokens->items, tokens->capacity, tokens->count + 1))
            return tt_fail_memory(error);
        token.file = file;
        tokens->items[tokens->count++] = token;
        if (token.kind == TT_CXX_END && tokens->count > 1)
            return pair_brackets(tokens, error);
    }
}

void tt_cxx_free(TtCxxTokens *tokens) {
    free(tokens->items);
    tt_arena_free(&tokens->arena);
    *tokens = (TtCxxTokens){0};
}

// ---- Reading tokens ----

bool tt_cxx_is(const TtCxxToken *token, const char *words) {
    while (*words && token->length) {
        size_t length = 0;
        while (words[length] && words[length] != ' ')
            length++;
        if (length == token->length && memcmp(words, token->text, length) == 0)
            return true;
        words += length + (words[length] == ' ');
    }
    return false;
}

bool tt_cxx_same(const TtCxxToken *a, const TtCxxToken *b) {
    return a->length == b->length && memcmp(a->text, b->text, a->length) == 0;
}

size_t tt_cxx_find(const TtCxxTokens *tokens, size_t first, size_t end, const char *words) {
    while (first < end && !tt_cxx_is(&tokens->items[first], words))
        first++;
    return first < end ? first : 0;
}

size_t tt_cxx_close_angle(const TtCxxTokens *tokens, size_t open) {
    if (!tt_cxx_is(&tokens->items[open], "<"))
        return open;
    for (size_t at = open, depth = 0; at < tokens->count; at = tokens->items[at].partner + 1) {
        const TtCxxToken *token = &tokens->items[at];
        if (tt_cxx_is(token, "; ) ] }"))
            break;
        depth +=
            tt_cxx_is(token, "<") && token[-1].kind == TT_CXX_WORD && !tt_cxx_is(token + 1, "<");
        if (depth == 0)
            break;
        if (tt_cxx_is(token, ">") && --depth == 0)
            return at;
    }
    return open;
}

size_t tt_cxx_item_end(const TtCxxTokens *tokens, size_t first, size_t end) {
    size_t at = first;
    while (at < end && !tt_cxx_is(&tokens->items[at], ", ) ] }"))
        at = tokens->items[tt_cxx_close_angle(tokens, at)].partner + 1;
    return at < end ? at : end;
}

size_t tt_cxx_skip_attribute(const TtCxxTokens *tokens, size_t at) {
    const TtCxxToken *token = &tokens->items[at];
    if (tt_cxx_is(token, "[") && tt_cxx_is(token + 1, "["))
        return token->partner + 1;
    bool called = tt_cxx_is(token, "alignas __align__ __attribute__ __launch_bounds__ __maxnreg__ "
                                   "coherent") &&
                  tt_cxx_is(token + 1, "(");
    return called ? token[1].partner + 1 : at;
}

void tt_cxx_write(TtText *out, const TtCxxTokens *tokens, size_t first, size_t end) {
    for (size_t i = first; i < end; i++) {
        const TtCxxToken *token = &tokens->items[i];
        if (i > first && token[-1].text + token[-1].length != token->text)
            tt_text_putc(out, ' ');
        tt_text_append(out, token->text, token->length);
    }
}

void tt_cxx_write_line(TtText *out, uint32_t line, const char *file) {
    tt_text_printf(out, "\n#line %" PRIu32 " \"", line);
    for (const char *c = file; *c; c++) {
        if (*c == '"' || *c == '\\')
            tt_text_putc(out, '\\');
        tt_text_append(out, (unsigned char)*c < ' ' ? "?" : c, 1);
    }
    tt_text_puts(out, "\"\n");
}

bool tt_cxx_locate(TtError *error, const TtCxxToken *token) {
    return tt_error_locate(error, &(TtSource){.path = token->file}, (TtPosition){token->line, 0});
}
