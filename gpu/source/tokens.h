// C++ text as tokens that know the file and line which their author sees.
#ifndef TT_GPU_TOKENS_H
#define TT_GPU_TOKENS_H

#include "ir/base/error.h"
#include "ir/base/memory.h"

typedef enum {
    TT_CXX_END,
    TT_CXX_WORD,
    TT_CXX_NUMBER,
    TT_CXX_QUOTED,
    TT_CXX_MARK,      // punctuation; `<` and `>` always stand alone
    TT_CXX_DIRECTIVE, // the whole of it
} TtCxxKind;

typedef struct {
    TtCxxKind kind;
    const char *text;
    uint32_t length, line;
    const char *file; // these two are set by tt_cxx_split
    size_t partner;   // of a round, square or curly bracket; otherwise the token's own index
} TtCxxToken;

typedef struct {
    const char *at;
    uint32_t line;
} TtCxxLexer;
TtCxxToken tt_cxx_next(TtCxxLexer *lexer);
// If the directive that was just read is `#line` or a preprocessor's line marker, sets the lexer's
// line, and `file` to a name in the arena. Returns false if memory runs out.
bool tt_cxx_obey_line(const TtCxxToken *directive, TtCxxLexer *lexer, TtArena *arena,
                      const char **file);

// There are no directives among them. The first and the last are TT_CXX_END, so that every other
// has two neighbours.
typedef struct {
    TtCxxToken *items;
    size_t count, capacity;
    TtArena arena;
} TtCxxTokens;

// Brackets that do not pair are TT_FAILED. The
// text must outlive the tokens.
bool tt_cxx_split(const char *text, TtCxxTokens *tokens, TtError *error);
void tt_cxx_free(TtCxxTokens *tokens);

// Whether the token is one of the words, which are separated by spaces.
bool tt_cxx_is(const TtCxxToken *token, const char *words);
bool tt_cxx_same(const TtCxxToken *a, const TtCxxToken *b);
// The first token from `first` that is one of the words and is before `end`, or 0.
size_t tt_cxx_find(const TtCxxTokens *tokens, size_t first, size_t end, const char *words);
// The `>` that closes a template's `<`, or `open` if there is none.
size_t tt_cxx_close_angle(const TtCxxTokens *tokens, size_t open);
// The end of a comma-separated item that starts at `first`, and is before `end`.
size_t tt_cxx_item_end(const TtCxxTokens *tokens, size_t first, size_t end);
// The index after `[[...]]`, `alignas(...)` or the like, or `at` if none starts there.
size_t tt_cxx_skip_attribute(const TtCxxTokens *tokens, size_t at);
// Appends tokens on one line.
void tt_cxx_write(TtText *out, const TtCxxTokens *tokens, size_t first, size_t end);
// Appends `#line LINE "FILE"` on a line of its own.
void tt_cxx_write_line(TtText *out, uint32_t line, const char *file);
// Gives the error the token's file and line, and returns false.
bool tt_cxx_locate(TtError *error, const TtCxxToken *token);

#define TT_CXX_TEXT(token) (int)(token)->length, (token)->text // for "%.*s"

#endif
