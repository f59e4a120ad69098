// The text reader's state, and what its parts offer one another. The reader descends recursively.
// A function that returns false has filled in the error, and nothing more is read after that.
#ifndef TT_IR_TEXT_READER_H
#define TT_IR_TEXT_READER_H

#include <string.h>

#include "ir/base/map.h"
#include "ir/base/spelling.h"
#include "ir/text/read/lexer.h"
#include "ir/text/syntax.h"

// For `%.*s`: a token, cut to what a message can hold.
#define TT_SHOW(token) (int)((token).length < 80 ? (token).length : 80), (token).text

#define TT_ONE_DIALECT                                                                             \
    "tiletest reads CUDA Tile IR, Enceladus's IR, and Triton's TTIR, which has a `tt.func`"

// What a name after `%` means at this point of the text.
typedef struct TtBinding {
    const char *name;
    TtValue *values;
    uint32_t count;
    TtPosition position;
    bool visible;             // false once its region has ended
    struct TtBinding *before; // the visible binding that was made before it
} TtBinding;

// A value as an operand; or, with no value yet, a name for `count` results or an argument.
typedef struct {
    TtLexeme token;
    TtValue *value;
    uint32_t count;
    const TtType *type; // of an argument
} TtMention;

typedef struct {
    TtMention *items;
    size_t count, capacity;
} TtMentions;

// A number, `true`, `false`, `inf` or `nan`, before its type is known.
typedef struct {
    TtLexeme token;
    bool negative;
} TtLiteral;

// An attribute of MLIR's, before it is known what it is for.
typedef struct TtTerm {
    enum {
        TT_TERM_UNIT,
        TT_TERM_LITERAL,
        TT_TERM_WORD,   // an enum's value, in `string`
        TT_TERM_STRING, // or a symbol
        TT_TERM_LIST,
        TT_TERM_DICTIONARY,
        TT_TERM_CONSTANT,
        TT_TERM_ASSUMPTION,
        TT_TERM_HINTS,
        TT_TERM_DEBUG,     // `debug` is NULL for an unknown location
        TT_TERM_SIGNATURE, // a function type: `items` are its parameters, `count` its results
        TT_TERM_OTHER,
    } kind;
    TtPosition position;
    TtString key;        // in a dictionary
    struct TtTerm *next; // in a list or a dictionary
    size_t count;        // of items
    TtElement element;   // of a literal, if it is `typed`
    bool typed;
    const TtType *type; // of a constant, or of a term that is a type
    union {
        TtLiteral literal;
        TtString string;
        struct TtTerm *items;
        TtConstant constant;
        const TtAssumption *assumption;
        const TtHints *hints;
        const TtDebug *debug;
    };
} TtTerm;

// `loc(#name)`, where the alias may be defined further on.
typedef struct {
    TtLexeme alias;
    const TtDebug **location; // NULL if nothing keeps it
} TtLateLocation;

typedef struct TtReader {
    TtLexer lexer;
    TtModule *module;
    TtError *error;
    TtArena scratch;
    TtText bytes; // of the string or constant being read
    int regions_open, terms_open;
    // Reads the type of a `dense` constant, where that is not one of Tile IR's.
    bool (*read_type)(struct TtReader *reader, const TtType **type);
    bool has_module, in_module; // of Tile IR
    TtLexeme first_skipped;     // where the first code in another dialect starts, or zeroed
    TtMap bindings;
    TtBinding *last_binding;
    // Stacks: an op's part starts where that of the op around it ends.
    TtMentions names, operands, types;
    TtValue **values; // the operands of the op being finished
    size_t value_capacity;
    TtMap aliases, strings, debug_nodes;
    TtLateLocation *late;
    size_t late_count, late_capacity;
} TtReader;

// An op that is being read.
typedef struct {
    TtOp *op;
    size_t first_operand, first_type; // on the reader's stacks
    uint32_t group_sizes[TT_MAX_OPERAND_GROUPS];
    TtClause clauses[TT_MAX_ATTRIBUTES];
    size_t clause_count;
    const TtType *constant_type;
    uint64_t given; // a bit for each TtAttributeKind that the text has set
} TtDraft;

// Enceladus prints with Python: strings are JSON's, a location has no quotes, and an attribute may
// be any `repr`. What tiletest prints of such a module is MLIR, and has no origin.
static inline bool tt_mlir_is_pythonic(const TtReader *reader) {
    return reader->module->language == TT_ENCELADUS && reader->module->origin.data;
}

static inline bool tt_lexeme_is(const TtLexeme *token, const char *text) {
    return token->length == strlen(text) && memcmp(token->text, text, token->length) == 0;
}

static inline bool tt_mlir_at(const TtReader *reader, int kind) {
    return reader->lexer.token.kind == kind;
}

static inline bool tt_mlir_at_word(const TtReader *reader, const char *word) {
    return tt_lexeme_is(&reader->lexer.token, word);
}

static inline TtPosition tt_mlir_here(const TtReader *reader) {
    return reader->lexer.token.position;
}

// reader.c: tokens and errors.
bool tt_mlir_start(TtReader *reader); // at the first token of the module's source
void tt_mlir_reader_free(TtReader *reader);
TtLexeme tt_mlir_take(TtReader *reader);
TtLexeme tt_mlir_peek(const TtReader *reader); // the token after the current one
bool tt_mlir_accept(TtReader *reader, int kind);
bool tt_mlir_accept_word(TtReader *reader, const char *word);
bool tt_mlir_expect(TtReader *reader, int kind);
bool tt_mlir_expect_word(TtReader *reader, const char *word);
bool tt_mlir_expect_key(TtReader *reader, const char *word); // and the `=` after it
// Reads one of `words`. `what` names them in the error.
bool tt_mlir_choice(TtReader *reader, const char *what, const char *const *words, size_t count,
                    size_t *choice);
// Reads `open`, items with commas between, and `close`.
typedef bool TtItemReader(TtReader *reader, void *context);
bool tt_mlir_list(TtReader *reader, int open, int close, TtItemReader *item, void *context);
bool tt_mlir_skip_angles(TtReader *reader); // `<`, anything, and the matching `>`
bool tt_mlir_close_angles(TtReader *reader, TtPosition start); // the same, after the `<`
bool tt_mlir_deepen(TtReader *reader, int *depth);
bool tt_mlir_has_room(TtReader *reader); // the module and the reader are within the limit on memory
// Drops `cuda_tile.`, `!cuda_tile.` or `#cuda_tile.` from the token, and says whether it had one.
bool tt_mlir_drop_dialect(TtLexeme *token);
// These return false.
bool tt_mlir_fail(TtReader *reader, TtPosition position, const char *format, ...) TT_PRINTF(3, 4);
bool tt_mlir_expected(TtReader *reader, const char *what);
bool tt_mlir_suggest(TtReader *reader, const TtSpelling *spelling, const char *sigil);
bool tt_mlir_lossy(TtReader *reader, TtPosition position, const char *what);

// literals.c
bool tt_mlir_integer(TtReader *reader, int64_t low, int64_t high, int64_t *value);
bool tt_mlir_unsigned(TtReader *reader, uint64_t *value);
bool tt_mlir_at_literal(const TtReader *reader);
bool tt_mlir_literal(TtReader *reader, TtLiteral *literal);
bool tt_mlir_literal_bits(TtReader *reader, const TtLiteral *literal, TtElement element,
                          uint64_t *bits);
// Reads the current token, a word, a symbol or a string. Equal texts get one copy, in the module.
bool tt_mlir_text(TtReader *reader, TtString *text);
bool tt_mlir_intern(TtReader *reader, const char *bytes, size_t length,
                    TtString *text); // that copy
bool tt_mlir_string(TtReader *reader, TtString *string);
bool tt_mlir_symbol(TtReader *reader, TtString *name);
bool tt_mlir_check_name(TtReader *reader, TtPosition position, TtString name); // has no NUL

// constants.c
bool tt_mlir_constant(TtReader *reader, TtTerm *term); // `<f32: ...> : type`
bool tt_mlir_dense(TtReader *reader, TtTerm *term);    // `<...> : type`, after `dense`

// types.c
bool tt_mlir_element_named(const TtLexeme *token, TtElement *element);
bool tt_mlir_element(TtReader *reader, TtElement *element);
bool tt_mlir_at_type(const TtReader *reader);
bool tt_mlir_type(TtReader *reader, const TtType **type);
// These push onto `reader->types`: one type, several with commas between, or what follows the
// arrow of a function type.
bool tt_mlir_push_type(TtReader *reader, void *unused);
bool tt_mlir_types(TtReader *reader);
bool tt_mlir_result_types(TtReader *reader);

// values.c
bool tt_mlir_push(TtReader *reader, TtMentions *stack, TtMention mention);
bool tt_mlir_operand(TtReader *reader, void *unused); // pushes onto `reader->operands`
bool tt_mlir_new_name(TtReader *reader);              // pushes onto `reader->names`
bool tt_mlir_bind(TtReader *reader, const TtMention *name, TtValue *values);
void tt_mlir_unbind_to(TtReader *reader, const TtBinding *kept);
bool tt_mlir_check_type(TtReader *reader, const TtMention *operand, const TtType *written);

// terms.c
bool tt_mlir_term(TtReader *reader, TtTerm *term);
// Reads `{...}` if it is there, and adds its entries to `dictionary`, which may be NULL.
bool tt_mlir_dictionary(TtReader *reader, TtTerm *dictionary);
const TtTerm *tt_mlir_lookup(const TtTerm *dictionary, const char *key);
bool tt_mlir_term_integer(TtReader *reader, const TtTerm *term, const char *what, int64_t *value);
bool tt_mlir_term_integers(TtReader *reader, const TtTerm *term, const char *what,
                           TtIntegers *integers);
bool tt_mlir_assumption(TtReader *reader, TtTerm *term);
bool tt_mlir_hints(TtReader *reader, TtTerm *term);
bool tt_mlir_define_alias(TtReader *reader);
const TtTerm *tt_mlir_alias(TtReader *reader, const TtLexeme *name);

// locations.c
bool tt_mlir_location(TtReader *reader, const TtDebug **location); // `(...)`, after `loc`
// Reads the `<...>` of `#cuda_tile.NAME`, where NAME starts with `di_`.
bool tt_mlir_debug_node(TtReader *reader, const TtLexeme *name, TtTerm *term);
// Reads `loc(...)` if it is there. `location` may be NULL, and is sure to be set only once
// locations are resolved.
bool tt_mlir_trailing_location(TtReader *reader, const TtDebug **location);
bool tt_mlir_resolve_locations(TtReader *reader);

// clauses.c
bool tt_mlir_clauses(TtReader *reader, TtDraft *draft, TtClausePlace place);
bool tt_mlir_apply_dictionary(TtReader *reader, TtDraft *draft, const TtTerm *dictionary);
bool tt_mlir_op_dictionary(TtReader *reader, TtDraft *draft); // reads one, if any, and applies it
bool tt_mlir_check_attributes(TtReader *reader, const TtDraft *draft);

// regions.c
bool tt_mlir_arguments(TtReader *reader); // `(%a: type, ...)`, onto `reader->names`
// Reads `{...}`. The region's arguments are the names from `first_name` on, or a label's.
bool tt_mlir_region(TtReader *reader, TtRegion *region, size_t first_name);
// Takes the `}` of the block that starts at `opening`, if it is there. The file may not end first.
bool tt_mlir_block_ends(TtReader *reader, TtPosition opening, bool *ended);
bool tt_mlir_imply_terminator(TtReader *reader, TtRegion *region, TtOpKind terminator,
                              TtPosition position);
TtLexeme tt_mlir_op_name(const TtReader *reader); // the current token, without quotes
bool tt_mlir_op_named(TtLexeme name, TtOpKind *kind);

// These read what follows the op's name, and leave its operands and result types on the stacks.
bool tt_mlir_regular_op(TtReader *reader, TtDraft *draft);     // regular.c
bool tt_mlir_control_op(TtReader *reader, TtDraft *draft);     // irregular.c
bool tt_mlir_combine_op(TtReader *reader, TtDraft *draft);     // irregular.c
bool tt_mlir_tensor_view_op(TtReader *reader, TtDraft *draft); // irregular.c
bool tt_mlir_generic_op(TtReader *reader, TtDraft *draft);     // generic.c

// generic.c: `<{...}> (regions) {...}`, with `region` called at each region's brace.
bool tt_mlir_generic_body(TtReader *reader, TtTerm *dictionary, TtItemReader *region,
                          void *context);

#endif
