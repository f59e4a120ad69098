#include "harness/case/syntax/scanner.h"

#include <string.h>

const char *const tt_case_keywords[] = {"module", "options", "launch", "arg",
                                        "buffer", "expect",  NULL};

bool tt_token_is(TtCaseToken token, const char *word) {
    return token.length == strlen(word) && memcmp(token.text, word, token.length) == 0;
}

static bool looking_at(const TtScanner *scanner, const char *text) {
    size_t length = strlen(text);
    return scanner->source->length - scanner->at >= length &&
           memcmp(scanner->source->text + scanner->at, text, length) == 0;
}

static bool skip(TtScanner *scanner, const char *text) {
    bool found = looking_at(scanner, text);
    scanner->at += found ? strlen(text) : 0;
    return found;
}

static char current(const TtScanner *scanner) {
    if (scanner->at == scanner->source->length || scanner->source->text[scanner->at] == '\r')
        return '\n';
    return scanner->source->text[scanner->at];
}

// Text that was pasted from a web page has no-break spaces.
static size_t blank_length(const TtScanner *scanner) {
    char c = current(scanner);
    if (c == ' ' || c == '\t')
        return 1;
    return c == '\xC2' && looking_at(scanner, "\xC2\xA0") ? 2 : 0;
}

static void skip_blanks(TtScanner *scanner) {
    for (size_t length; (length = blank_length(scanner)) > 0;)
        scanner->at += length;
}

static void skip_to_line_end(TtScanner *scanner) {
    while (current(scanner) != '\n')
        scanner->at++;
}

static void skip_blanks_and_comment(TtScanner *scanner) {
    skip_blanks(scanner);
    if (current(scanner) == '/' && looking_at(scanner, "//"))
        skip_to_line_end(scanner);
}

TtScanner tt_scan_start(const TtSource *source) {
    TtScanner scanner = {.source = source, .line = 1};
    skip(&scanner, "\xEF\xBB\xBF");
    scanner.line_start = scanner.at;
    return scanner;
}

void tt_scan_to_next_line(TtScanner *scanner) {
    skip_to_line_end(scanner);
    skip(scanner, "\r");
    if (skip(scanner, "\n")) {
        scanner->line++;
        scanner->line_start = scanner->at;
    }
}

bool tt_scan_to_directive(TtScanner *scanner) {
    for (; scanner->at < scanner->source->length; tt_scan_to_next_line(scanner)) {
        skip_blanks(scanner);
        if (skip(scanner, "//!"))
            return true;
    }
    return false;
}

static bool starts_directive(TtScanner scanner) {

    TtCaseToken word = tt_scan_name(&scanner);
    for (size_t i = 0; tt_case_keywords[i]; i++)
        if (tt_token_is(word, tt_case_keywords[i]))
            return true;
    return false;
}

void tt_scan_continuation(TtScanner *scanner) {
    while (tt_scan_at_end(scanner)) {
        TtScanner next = *scanner;
        tt_scan_to_next_line(&next);
        skip_blanks(&next);
        if (!skip(&next, "//!") || starts_directive(next))
            return;
        *scanner = next;
    }
}

TtPosition tt_scan_position(TtScanner *scanner) {
    skip_blanks_and_comment(scanner);
    return (TtPosition){scanner->line, (uint32_t)(scanner->at - scanner->line_start + 1)};
}

char tt_scan_peek(TtScanner *scanner) {
    skip_blanks_and_comment(scanner);
    return current(scanner);
}

bool tt_scan_at_end(TtScanner *scanner) {
    return tt_scan_peek(scanner) == '\n';
}

bool tt_scan_accept(TtScanner *scanner, char c) {
    bool found = tt_scan_peek(scanner) == c;
    scanner->at += found;
    return found;
}

static bool is_name_byte(char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_' ||
           c == '.' || c == '$' || (unsigned char)c >= 0x80;
}

static bool is_number_byte(char c) {
    return is_name_byte(c) || c == '+' || c == '-';
}

static bool is_word_byte(char c) {
    return (unsigned char)c > ' ';
}

static TtCaseToken scan_while(TtScanner *scanner, bool (*belongs)(char)) {
    TtCaseToken token = {.position = tt_scan_position(scanner)};
    token.text = scanner->source->text + scanner->at;
    for (; belongs(current(scanner)) && blank_length(scanner) == 0; scanner->at++)
        token.length++;
    return token;
}

TtCaseToken tt_scan_name(TtScanner *scanner) {
    return scan_while(scanner, is_name_byte);
}

TtCaseToken tt_scan_number(TtScanner *scanner) {
    return scan_while(scanner, is_number_byte);
}

TtCaseToken tt_scan_word(TtScanner *scanner) {
    return scan_while(scanner, is_word_byte);
}

bool tt_scan_quoted(TtScanner *scanner, TtCaseToken *token, TtError *error) {
    char quote = tt_scan_peek(scanner);
    if (looking_at(scanner, "\xE2\x80\x9C") || looking_at(scanner, "\xE2\x80\x98"))
        return tt_scan_expected(scanner, "a straight quote", "replace the curly quotes with \"",
                                error);
    if (quote != '"' && quote != '\'') {
        *token = tt_scan_word(scanner);
        return token->length > 0 ||
               tt_scan_expected(scanner, "a word or a quoted text", "write it as \"text\"", error);
    }
    *token = (TtCaseToken){.position = tt_scan_position(scanner)};
    token->text = scanner->source->text + ++scanner->at;
    for (; current(scanner) != quote; scanner->at++, token->length++) {
        if (current(scanner) == '\n' || current(scanner) == '\0') {
            tt_scan_fail(scanner, token->position, error, "this quote is never closed");
            return tt_error_hint(error, "add a %c at the end of the text", quote);
        }
    }
    scanner->at++;
    return true;
}

bool tt_scan_fail(const TtScanner *scanner, TtPosition position, TtError *error, const char *format,
                  ...) {
    va_list arguments;
    va_start(arguments, format);
    tt_vfail(error, TT_BAD_INPUT, format, arguments);
    va_end(arguments);
    return tt_error_locate(error, scanner->source, position);
}

bool tt_scan_expected(TtScanner *scanner, const char *what, const char *hint, TtError *error) {
    TtScanner ahead = *scanner;
    char c = tt_scan_peek(&ahead);
    TtCaseToken found = tt_scan_number(&ahead);
    found.length += found.length == 0;
    if (c == '\n')
        tt_scan_fail(scanner, found.position, error, "expected %s, but the line ends", what);
    else if (!is_word_byte(c))
        tt_scan_fail(scanner, found.position, error, "expected %s, found the byte 0x%02X", what, c);
    else
        tt_scan_fail(scanner, found.position, error, "expected %s, found `%.*s`", what,
                     TT_TOKEN_TEXT(found));
    return tt_error_hint(error, "%s", hint);
}

bool tt_hint_spelling(TtError *error, const TtSpelling *spelling) {
    if (!spelling->best)
        return false;
    char rest[sizeof error->hint];
    memcpy(rest, error->hint, sizeof rest);
    return tt_error_hint(error, "did you mean `%s`? (%s)", spelling->best, rest);
}

bool tt_scan_suggest(TtScanner scanner, const char *const *names, TtError *error) {
    TtCaseToken word = tt_scan_number(&scanner);
    TtSpelling spelling = {.word = word.text, .length = word.length};
    for (; *names && word.length > 0; names++)
        tt_spelling_offer(&spelling, *names);
    return tt_hint_spelling(error, &spelling);
}
