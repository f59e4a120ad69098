// Cuts Tile IR text into tokens, one at a time.
#ifndef TT_IR_TEXT_LEXER_H
#define TT_IR_TEXT_LEXER_H

#include "ir/base/error.h"

// A punctuation mark is its own kind.
enum {
    TT_LEX_END = 256,
    TT_LEX_STRAY,       // a byte that starts no token
    TT_LEX_OPEN_STRING, // a string that its line does not close
    TT_LEX_WORD,
    TT_LEX_INTEGER, // decimal or hex, without a sign
    TT_LEX_FLOAT,
    TT_LEX_STRING,
    TT_LEX_ARROW,
    TT_LEX_VALUE,     // %name
    TT_LEX_SYMBOL,    // @name or @"name"
    TT_LEX_LABEL,     // ^name
    TT_LEX_ATTRIBUTE, // #name
    TT_LEX_TYPE,      // !name
};

typedef struct {
    int kind;
    const char *text; // as written, with its sigil or quotes
    size_t length;
    TtPosition position;
} TtLexeme;

// Copying a lexer saves its place.
typedef struct {
    TtLexeme token;
    TtPosition previous_end; // just after the token before it
    const char *end, *line_start;
    uint32_t line;
} TtLexer;

void tt_lex_start(TtLexer *lexer, const char *text, size_t length);
void tt_lex_next(TtLexer *lexer);
// Moves past only the first `length` bytes of the token, as the `x` of `x8xf32` needs.
void tt_lex_split(TtLexer *lexer, size_t length);

int tt_lex_hex_digit(char c); // its value, or -1

#endif
