// A cursor over the `//!` lines of a case, or over one --arg.
#ifndef TT_HARNESS_CASE_SCANNER_H
#define TT_HARNESS_CASE_SCANNER_H

#include "ir/base/error.h"
#include "ir/base/spelling.h"

// Small enough to copy, which is how a place is remembered.
typedef struct {
    const TtSource *source;
    size_t at, line_start;
    uint32_t line;
} TtScanner;

// A piece of the source. It is not NUL-terminated: print it with "%.*s" and TT_TOKEN_TEXT.
typedef struct {
    const char *text;
    size_t length;
    TtPosition position;
} TtCaseToken;

#define TT_TOKEN_TEXT(token) (int)((token).length < 80 ? (token).length : 80), (token).text

bool tt_token_is(TtCaseToken token, const char *word);

TtScanner tt_scan_start(const TtSource *source);
// Moves past the `//!` of the first line that has one, starting with this line. False at the end.
bool tt_scan_to_directive(TtScanner *scanner);
void tt_scan_to_next_line(TtScanner *scanner);
// Inside a list: steps from the end of a line onto the next, if that is a `//!` line that starts no
// directive of its own.
void tt_scan_continuation(TtScanner *scanner);

// All of these first skip blanks, and a `//` comment.
TtPosition tt_scan_position(TtScanner *scanner);
bool tt_scan_at_end(TtScanner *scanner); // of the line
char tt_scan_peek(TtScanner *scanner);   // a newline at the end of the line
bool tt_scan_accept(TtScanner *scanner, char c);
// The token is empty if there is none.
TtCaseToken tt_scan_name(TtScanner *scanner);   // letters, digits, `_`, `.`, `$`
TtCaseToken tt_scan_number(TtScanner *scanner); // those, and signs
TtCaseToken tt_scan_word(TtScanner *scanner);   // up to a blank
// Text between single or double quotes, which has no escapes; or else a word.
bool tt_scan_quoted(TtScanner *scanner, TtCaseToken *token, TtError *error);

// Both return false. The second says what it found in place of `what`.
bool tt_scan_fail(const TtScanner *scanner, TtPosition position, TtError *error, const char *format,
                  ...) TT_PRINTF(4, 5);
bool tt_scan_expected(TtScanner *scanner, const char *what, const char *hint, TtError *error);

// Puts "did you mean" before the hint, if there is a best name. Returns false.
bool tt_hint_spelling(TtError *error, const TtSpelling *spelling);
// The same for the next word and a list of names that ends in NULL.
bool tt_scan_suggest(TtScanner scanner, const char *const *names, TtError *error);

// The words that start a directive, and then NULL.
extern const char *const tt_case_keywords[];

#endif
