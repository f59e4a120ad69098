#include "ir/text/read/lexer.h"

#include <string.h>

#include "ir/text/syntax.h"

int tt_lex_hex_digit(char c) {
    if (tt_syntax_is_digit(c))
        return c - '0';
    if (c >= 'a' && c <= 'f')
        return c - 'a' + 10;
    return c >= 'A' && c <= 'F' ? c - 'A' + 10 : -1;
}

static bool is_hex_digit(char c) {
    return tt_lex_hex_digit(c) >= 0;
}

static bool in_line(char c) {
    return c != '\n' && c != '\r';
}

// The byte `ahead` of `at`, or NUL beyond the end.
static char peek(const TtLexer *lexer, const char *at, size_t ahead) {
    if ((size_t)(lexer->end - at) > ahead)
        return at[ahead];
    return '\0';
}

static const char *skip(const TtLexer *lexer, const char *at, bool (*belongs)(char)) {
    while (at < lexer->end && belongs(*at))
        at++;
    return at;
}

static const char *skip_space(TtLexer *lexer, const char *at) {
    while (at < lexer->end) {
        if (*at == '\n') {
            lexer->line++;
            lexer->line_start = ++at;
        } else if (*at == ' ' || *at == '\t' || *at == '\r') {
            at++;
        } else if (*at == '/' && peek(lexer, at, 1) == '/') {
            at = skip(lexer, at, in_line);
        } else {
            break;
        }
    }
    return at;
}

// Each of these sets the token's kind and returns its end.
static const char *scan_number(TtLexer *lexer, const char *at) {
    lexer->token.kind = TT_LEX_INTEGER;
    if (*at == '0' && peek(lexer, at, 1) == 'x' && is_hex_digit(peek(lexer, at, 2)))
        return skip(lexer, at + 2, is_hex_digit);
    at = skip(lexer, at, tt_syntax_is_digit);
    if (peek(lexer, at, 0) == '.') {
        lexer->token.kind = TT_LEX_FLOAT;
        at = skip(lexer, at + 1, tt_syntax_is_digit);
    }
    if (peek(lexer, at, 0) != 'e' && peek(lexer, at, 0) != 'E')
        return at;
    size_t digits = peek(lexer, at, 1) == '+' || peek(lexer, at, 1) == '-' ? 2 : 1;
    if (!tt_syntax_is_digit(peek(lexer, at, digits)))
        return at;
    lexer->token.kind = TT_LEX_FLOAT;
    return skip(lexer, at + digits, tt_syntax_is_digit);
}

static const char *scan_string(TtLexer *lexer, const char *at, int kind) {
    for (at++; at < lexer->end && in_line(*at); at++) {
        if (*at == '"') {
            lexer->token.kind = kind;
            return at + 1;
        }
        if (*at == '\\' && (peek(lexer, at, 1) == '"' || peek(lexer, at, 1) == '\\'))
            at++;
    }
    lexer->token.kind = TT_LEX_OPEN_STRING;
    return at;
}

static const char *scan_name(TtLexer *lexer, const char *at, int kind) {
    bool numbered = tt_syntax_is_digit(peek(lexer, at, 1));
    const char *end = skip(lexer, at + 1, numbered ? tt_syntax_is_digit : tt_syntax_in_name);
    if (end > at + 1 && end[-1] == '-' && peek(lexer, end, 0) == '>')
        end--;
    lexer->token.kind = end > at + 1 ? kind : TT_LEX_STRAY;
    return end;
}

static const char *scan(TtLexer *lexer, const char *at) {
    if (tt_syntax_starts_word(*at)) {
        lexer->token.kind = TT_LEX_WORD;
        return skip(lexer, at, tt_syntax_in_word);
    }
    if (tt_syntax_is_digit(*at))
        return scan_number(lexer, at);
    switch (*at) {
    case '%': return scan_name(lexer, at, TT_LEX_VALUE);
    case '^': return scan_name(lexer, at, TT_LEX_LABEL);
    case '#': return scan_name(lexer, at, TT_LEX_ATTRIBUTE);
    case '!': return scan_name(lexer, at, TT_LEX_TYPE);
    case '"': return scan_string(lexer, at, TT_LEX_STRING);
    case '@':
        return peek(lexer, at, 1) == '"' ? scan_string(lexer, at + 1, TT_LEX_SYMBOL)
                                         : scan_name(lexer, at, TT_LEX_SYMBOL);
    default: break;
    }
    if (*at == '-' && peek(lexer, at, 1) == '>') {
        lexer->token.kind = TT_LEX_ARROW;
        return at + 2;
    }
    lexer->token.kind = *at > ' ' && *at <= '~' ? *at : TT_LEX_STRAY;
    return at + 1;
}

void tt_lex_split(TtLexer *lexer, size_t length) {
    TtLexeme *token = &lexer->token;
    lexer->previous_end = token->position;
    lexer->previous_end.column += (uint32_t)length;
    const char *at = skip_space(lexer, token->text + length);
    *token = (TtLexeme){TT_LEX_END, at, 0, {lexer->line, (uint32_t)(at - lexer->line_start) + 1}};
    if (at < lexer->end)
        token->length = (size_t)(scan(lexer, at) - at);
}

void tt_lex_next(TtLexer *lexer) {
    tt_lex_split(lexer, lexer->token.length);
}

void tt_lex_start(TtLexer *lexer, const char *text, size_t length) {
    static const char BOM[] = "\xEF\xBB\xBF";
    *lexer = (TtLexer){.end = text + length, .line = 1};
    if (length >= strlen(BOM) && memcmp(text, BOM, strlen(BOM)) == 0)
        text += strlen(BOM);
    lexer->token.text = lexer->line_start = text;
    tt_lex_next(lexer);
}
