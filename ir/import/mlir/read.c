// From text to the tree of ops.
#include "ir/import/mlir/mlir.h"

// Each dictionary is checked against those before it, so an op may not have many.
enum { MOST_DICTIONARIES = 8 };

// An op whose location is an alias that is defined further on.
typedef struct TtMlirLateVariable {
    TtMlirOp *op;
    TtLexeme alias;
} LateVariable;

// The op that is being read.
typedef struct {
    TtMlirFile *file;
    TtReader *reader;
    TtMlirOp *op;
    TtMlirDefinitions arguments; // for its first region
    bool in_types;               // a `:` or an arrow has been met
    int dictionaries;
} OpDraft;

// Adds a zeroed item to a TT_MLIR_LIST, which doubles whenever its count is a power of two.
static bool grow(TtReader *reader, void *list_items, uint32_t *count, size_t size) {
    if ((*count & (*count - 1)) == 0) {
        void *old, *items = tt_arena_alloc(&reader->scratch, *count ? 2 * (size_t)*count : 1, size);
        if (!items)
            return tt_fail_memory(reader->error);
        memcpy((void *)&old, list_items, sizeof old);
        if (*count)
            memcpy(items, old, *count * size);
        memcpy(list_items, (void *)&items, sizeof items);
    }
    ++*count;
    return tt_mlir_has_room(reader);
}

#define GROW(reader, list)                                                                         \
    grow((reader), (void *)&(list).items, &(list).count, sizeof(__typeof__(*(list).items)))
#define LAST(list) ((list).items[(list).count - 1])

// ---- Types ----

static bool read_type(TtReader *reader, const TtMlirType **type);

static bool read_parameters(TtReader *reader, TtMlirType *type) {
    TtPosition opening = tt_mlir_take(reader).position;
    while (tt_mlir_at(reader, TT_LEX_INTEGER)) {
        if (type->shape.count == TT_MAX_RANK)
            return tt_mlir_fail(reader, tt_mlir_here(reader), "a type has at most %d axes",
                                TT_MAX_RANK);
        if (!GROW(reader, type->shape) ||
            !tt_mlir_integer(reader, 0, INT64_MAX, &LAST(type->shape)))
            return false;
        if (!tt_mlir_at(reader, TT_LEX_WORD) || reader->lexer.token.text[0] != 'x')
            return tt_mlir_expected(reader, "`x` and the element type");
        tt_lex_split(&reader->lexer, 1);
    }
    if (!read_type(reader, &type->inner))
        return false;
    if (tt_mlir_at(reader, ','))
        return tt_mlir_close_angles(reader, opening);
    return tt_mlir_expect(reader, '>');
}

static bool read_type(TtReader *reader, const TtMlirType **type) {
    TtMlirType *read = TT_NEW(&reader->scratch, TtMlirType, 1);
    if (!read)
        return tt_fail_memory(reader->error);
    *type = read;
    read->name = reader->lexer.token;
    if (tt_mlir_at(reader, '<'))
        read->name.length = 0;
    else if (!tt_mlir_accept(reader, TT_LEX_WORD) && !tt_mlir_accept(reader, TT_LEX_TYPE))
        return tt_mlir_expected(reader, "a type");
    if (!tt_mlir_at(reader, '<'))
        return true;
    if (!tt_mlir_deepen(reader, &reader->terms_open) || !read_parameters(reader, read))
        return false;
    reader->terms_open--;
    return true;
}

// The type of a constant, which is a number or a tensor of numbers.
static bool read_builtin_type(TtReader *reader, const TtType **type) {
    const TtMlirType *written = NULL;
    TtElement element;
    if (!read_type(reader, &written))
        return false;
    const TtLexeme *name = &(written->inner ? written->inner : written)->name;
    if (!tt_element_named(name->text, name->length, &element)) {
        tt_mlir_fail(reader, name->position, "tiletest has no type `%.*s`", TT_SHOW(*name));
        reader->error->status = TT_UNSUPPORTED;
        return false;
    }
    *type = tt_type_tile(&reader->module->types, element, (int)written->shape.count,
                         written->shape.items);
    if (!*type)
        return tt_fail_memory(reader->error);
    return (*type)->count > 0 ||
           tt_mlir_fail(reader, written->name.position, "this tensor is empty, or too large");
}

// `i32`, `u8`, `bf16`, `f8E5M2` and the like, or any word with parameters.
static bool at_type_word(const TtReader *reader) {
    const TtLexeme *token = &reader->lexer.token;
    size_t at =
        token->length > 2 && strchr("sub", token->text[0]) && !tt_syntax_is_digit(token->text[1]);
    bool numbered = token->length > at + 1 && strchr("ifu", token->text[at]) &&
                    tt_syntax_is_digit(token->text[at + 1]);
    return numbered || tt_lexeme_is(token, "index") || tt_mlir_peek(reader).kind == '<';
}

// ---- Locations ----

// The first name in the location that starts at `from` and has just been read. In
// `"x"("file.py":1:2)`, the name is the string that no line follows.
static bool find_variable(TtMlirFile *file, TtLexer from, const TtDebug *location,
                          const TtMlirVariable **variable) {
    TtReader *reader = &file->reader;
    TtLexer end = reader->lexer;
    bool ok = true;
    for (reader->lexer = from; ok && !*variable && reader->lexer.token.text < end.token.text;) {
        TtLexeme token = reader->lexer.token;
        TtString name = {0};
        if (token.kind == TT_LEX_STRING && tt_mlir_peek(reader).kind != ':') {
            TtFrame frame = {0};
            tt_debug_frames(location, &frame, 1);
            ok = tt_mlir_text(reader, &name);
            TtMlirVariable found = {name.data, frame.position.line};
            *variable = tt_arena_copy(&reader->scratch, &found, 1, sizeof found);
            ok = ok && (*variable || tt_fail_memory(reader->error));
        } else if (tt_mlir_take(reader).kind == TT_LEX_ATTRIBUTE) {
            *variable = tt_map_get(&file->variables, token.text, token.length);
        }
    }
    reader->lexer = end;
    return ok;
}

static bool read_location(OpDraft *line) {
    TtReader *reader = line->reader;
    TtLexer start = reader->lexer;
    size_t late = reader->late_count;
    if (!tt_mlir_trailing_location(reader, &line->op->location))
        return false;
    if (reader->late_count == late)
        return find_variable(line->file, start, line->op->location, &line->op->variable);
    if (!GROW(reader, line->file->late))
        return false;
    LAST(line->file->late) = (LateVariable){line->op, reader->late[late].alias};
    return true;
}

static bool read_alias(TtMlirFile *file) {
    TtLexer start = file->reader.lexer;
    const TtMlirVariable *variable = NULL;
    if (!tt_mlir_define_alias(&file->reader))
        return false;
    const TtTerm *term = tt_mlir_alias(&file->reader, &start.token);
    if (term->kind == TT_TERM_DEBUG && !find_variable(file, start, term->debug, &variable))
        return false;
    void **slot = tt_map_put(&file->variables, start.token.text, start.token.length);
    if (slot)
        *slot = (void *)variable;
    return slot || tt_fail_memory(file->reader.error);
}

// ---- Values ----

static bool read_name(TtReader *reader, TtMlirDefinitions *list) {
    if (!tt_mlir_at(reader, TT_LEX_VALUE))
        return tt_mlir_expected(reader, "a name that starts with `%`");
    if (!GROW(reader, *list))
        return false;
    LAST(*list) = (TtMlirDefinition){.token = tt_mlir_take(reader), .count = 1};
    return true;
}

// `%a: type {attributes} loc(...)`
static bool read_argument(TtReader *reader, void *context) {
    TtMlirDefinitions *list = context;
    return read_name(reader, list) && tt_mlir_expect(reader, ':') &&
           read_type(reader, &LAST(*list).type) &&
           tt_mlir_dictionary(reader, &LAST(*list).attributes) &&
           tt_mlir_trailing_location(reader, NULL);
}

static bool read_use(TtReader *reader, TtMlirUses *list) {
    if (!tt_mlir_at(reader, TT_LEX_VALUE))
        return tt_mlir_expected(reader, "a value");
    if (!GROW(reader, *list))
        return false;
    LAST(*list).token = tt_mlir_take(reader);
    if (!tt_mlir_at(reader, TT_LEX_ATTRIBUTE) || !tt_syntax_is_digit(reader->lexer.token.text[1]))
        return true;
    int64_t index = 0;
    tt_lex_split(&reader->lexer, 1);
    bool ok = tt_mlir_integer(reader, 0, UINT16_MAX, &index);
    LAST(*list).index = (uint32_t)index;
    return ok;
}

static bool read_results(TtReader *reader, TtMlirOp *op) {
    do {
        int64_t count = 1;
        if (!read_name(reader, &op->results) ||
            (tt_mlir_accept(reader, ':') && !tt_mlir_integer(reader, 1, UINT16_MAX, &count)))
            return false;
        LAST(op->results).count = (uint32_t)count;
        LAST(op->results).op = op;
        op->result_count += (uint32_t)count;
        if (op->result_count > UINT16_MAX)
            return tt_mlir_fail(reader, tt_mlir_here(reader), "an op has at most %d results",
                                UINT16_MAX);
    } while (tt_mlir_accept(reader, ','));
    return tt_mlir_expect(reader, '=');
}

// `^label`, or `^label(%a, %b : type, type)`.
static bool read_successor(TtReader *reader, TtMlirOp *op) {
    if (!GROW(reader, op->successors))
        return false;
    TtMlirSuccessor *successor = &LAST(op->successors);
    successor->label = tt_mlir_take(reader);
    if (!tt_mlir_accept(reader, '('))
        return true;
    do {
        if (!read_use(reader, &successor->operands))
            return false;
    } while (tt_mlir_accept(reader, ','));
    for (uint32_t i = 0; i < successor->operands.count; i++) {
        const TtMlirType *unused = NULL;
        if (!tt_mlir_expect(reader, i ? ',' : ':') || !read_type(reader, &unused))
            return false;
    }
    return tt_mlir_expect(reader, ')');
}

// ---- Regions ----

static bool read_op(TtMlirFile *file, TtMlirOp **read);

static bool read_label(TtReader *reader, TtMlirBlock *block) {
    block->label = tt_mlir_take(reader);
    return (!tt_mlir_at(reader, '(') ||
            tt_mlir_list(reader, '(', ')', read_argument, &block->arguments)) &&
           tt_mlir_expect(reader, ':');
}

static bool read_region(OpDraft *line) {
    TtReader *reader = line->reader;
    TtPosition opening = tt_mlir_take(reader).position;
    TtMlirBlock *block = TT_NEW(&reader->scratch, TtMlirBlock, 1);
    if (!block)
        return tt_fail_memory(reader->error);
    if (!tt_mlir_deepen(reader, &reader->regions_open) || !GROW(reader, line->op->regions))
        return false;
    LAST(line->op->regions) = block;
    block->arguments = line->arguments;
    line->arguments = (TtMlirDefinitions){0};
    if (tt_mlir_at(reader, TT_LEX_LABEL) && !read_label(reader, block))
        return false;
    TtMlirOp **tail = &block->first;
    for (bool ended = false; tt_mlir_block_ends(reader, opening, &ended);) {
        if (ended) {
            reader->regions_open--;
            return true;
        }
        if (!tt_mlir_at(reader, TT_LEX_LABEL)) {
            if (!read_op(line->file, tail))
                return false;
            tail = &(*tail)->next;
            continue;
        }
        block->next = TT_NEW(&reader->scratch, TtMlirBlock, 1);
        if (!block->next)
            return tt_fail_memory(reader->error);
        block->next->index = block->index + 1;
        block = block->next;
        tail = &block->first;
        if (!read_label(reader, block) || !tt_mlir_has_room(reader))
            return false;
    }
    return false;
}

// Whether this `{` opens attributes, and not a region.
static bool at_dictionary(const TtReader *reader) {
    TtLexer ahead = reader->lexer;
    tt_lex_next(&ahead);
    if (ahead.token.kind == TT_LEX_WORD || ahead.token.kind == TT_LEX_STRING) {
        tt_lex_next(&ahead);
        if (ahead.token.kind == '=' || ahead.token.kind == ',')
            return true;
    }
    return ahead.token.kind == '}' && ahead.token.position.line == tt_mlir_here(reader).line;
}

// ---- An op's line ----

static bool read_dictionary(OpDraft *line) {
    if (++line->dictionaries > MOST_DICTIONARIES)
        return tt_mlir_fail(line->reader, tt_mlir_here(line->reader),
                            "an op has at most %d lists of attributes", MOST_DICTIONARIES);
    return tt_mlir_dictionary(line->reader, &line->op->attributes);
}

static bool read_written_type(OpDraft *line) {
    return GROW(line->reader, line->op->types) && read_type(line->reader, &LAST(line->op->types));
}

static bool read_literal(OpDraft *line) {
    if (line->op->literal.kind != TT_TERM_UNIT)
        return tt_mlir_expected(line->reader, "an operand, a type or the end of the line");
    return tt_mlir_term(line->reader, &line->op->literal);
}

static bool read_word(OpDraft *line) {
    TtReader *reader = line->reader;
    TtMlirOp *op = line->op;
    if (tt_mlir_at_literal(reader) || tt_mlir_at_word(reader, "dense"))
        return read_literal(line);
    if (line->in_types && at_type_word(reader))
        return read_written_type(line);
    if (line->in_types && tt_mlir_at_word(reader, "to"))
        op->arrow = op->types.count;
    if (!GROW(reader, op->words))
        return false;
    TtMlirWord *word = &LAST(op->words);
    *word = (TtMlirWord){.word = tt_mlir_take(reader), .operands_before = op->operands.count};
    if (tt_mlir_at(reader, '<')) {
        word->value = tt_mlir_peek(reader);
        return tt_mlir_skip_angles(reader);
    }
    if (!tt_mlir_accept(reader, '='))
        return true;
    word->value = reader->lexer.token;
    return tt_mlir_accept(reader, TT_LEX_WORD) || tt_mlir_accept(reader, TT_LEX_INTEGER) ||
           tt_mlir_expected(reader, "a keyword or a number");
}

static bool read_value(OpDraft *line, bool bracketed) {
    TtReader *reader = line->reader;
    int next = tt_mlir_peek(reader).kind;
    if (next == ':' && bracketed)
        return read_argument(reader, &line->arguments);
    if (next == '=' && !(read_name(reader, &line->arguments) && tt_mlir_expect(reader, '=')))
        return false;
    return read_use(reader, &line->op->operands);
}

static bool read_item(OpDraft *line, int depth);

static bool read_brackets(OpDraft *line, int depth) {
    TtReader *reader = line->reader;
    int close = tt_mlir_take(reader).kind == '(' ? ')' : ']';
    // No op nests its brackets, and regions within them nest in turn.
    if (depth == 2)
        return tt_mlir_expected(reader, "an operand");
    while (!tt_mlir_accept(reader, close)) {
        int kind = reader->lexer.token.kind;
        bool new_line = tt_mlir_here(reader).line > reader->lexer.previous_end.line;
        if (kind == '}' || kind == ')' || kind == ']' || kind == TT_LEX_END ||
            (new_line && kind == TT_LEX_VALUE && tt_mlir_peek(reader).kind == '='))
            return tt_mlir_expect(reader, close);
        if (!read_item(line, depth + 1))
            return false;
    }
    return true;
}

static bool read_item(OpDraft *line, int depth) {
    TtReader *reader = line->reader;
    switch (reader->lexer.token.kind) {
    case TT_LEX_VALUE: return read_value(line, depth > 0);
    case TT_LEX_WORD: return read_word(line);
    case TT_LEX_TYPE: return read_written_type(line);
    case TT_LEX_LABEL: return read_successor(reader, line->op);
    case TT_LEX_STRING:
    case TT_LEX_SYMBOL:
    case TT_LEX_INTEGER:
    case TT_LEX_FLOAT:
    case '-': return read_literal(line);
    case '(':
    case '[': return read_brackets(line, depth);
    case '{': return at_dictionary(reader) ? read_dictionary(line) : read_region(line);
    case '<':
        if (tt_mlir_peek(reader).kind != '{')
            return read_written_type(line);
        return tt_mlir_expect(reader, '<') && read_dictionary(line) && tt_mlir_expect(reader, '>');
    case TT_LEX_ARROW: line->op->arrow = line->op->types.count; // fall through
    case ':': line->in_types = true;                            // fall through
    case ',':
    case '*':
    case '|': tt_mlir_take(reader); return true;
    default: return tt_mlir_expected(reader, "an operand, a type or the end of the line");
    }
}

static bool joins_lines(int kind) {
    return kind == ',' || kind == ':' || kind == '*' || kind == TT_LEX_ARROW;
}

static bool read_op(TtMlirFile *file, TtMlirOp **read) {
    TtReader *reader = &file->reader;
    TtMlirOp *op = *read = TT_NEW(&reader->scratch, TtMlirOp, 1);
    if (!op)
        return tt_fail_memory(reader->error);
    op->arrow = UINT32_MAX;
    if (!tt_mlir_has_room(reader) ||
        (tt_mlir_at(reader, TT_LEX_VALUE) && !read_results(reader, op)))
        return false;
    op->name = tt_mlir_op_name(reader);
    if (!tt_mlir_accept(reader, TT_LEX_WORD) && !tt_mlir_accept(reader, TT_LEX_STRING))
        return tt_mlir_expected(reader, "an op");
    OpDraft line = {.file = file, .reader = reader, .op = op};
    for (bool goes_on = false; !tt_mlir_at_word(reader, "loc");) {
        int kind = reader->lexer.token.kind;
        bool new_line = tt_mlir_here(reader).line > reader->lexer.previous_end.line;
        if (!goes_on && !joins_lines(kind) && (new_line || kind == '}' || kind == TT_LEX_END))
            return true;
        goes_on = joins_lines(kind);
        if (!read_item(&line, 0))
            return false;
    }
    return read_location(&line);
}

bool tt_mlir_file_read(TtMlirFile *file, TtModule *module, TtError *error) {
    // The regions of a module and of a function do not count as nesting.
    *file = (TtMlirFile){
        .reader = {
            .module = module, .error = error, .regions_open = -2, .read_type = read_builtin_type}};
    TtReader *reader = &file->reader;
    if (!tt_mlir_start(reader))
        return false;
    for (TtMlirOp **tail = &file->top.first; !tt_mlir_at(reader, TT_LEX_END);) {
        bool is_alias = tt_mlir_at(reader, TT_LEX_ATTRIBUTE);
        if (!(is_alias ? read_alias(file) : read_op(file, tail)))
            return false;
        tail = is_alias ? tail : &(*tail)->next;
    }
    for (uint32_t i = 0; i < file->late.count; i++) {
        const LateVariable *late = &file->late.items[i];
        late->op->variable = tt_map_get(&file->variables, late->alias.text, late->alias.length);
    }
    return tt_mlir_resolve_locations(reader) && tt_mlir_resolve(file);
}

void tt_mlir_file_free(TtMlirFile *file) {
    tt_map_free(&file->variables);
    tt_mlir_reader_free(&file->reader);
}

const TtMlirWord *tt_mlir_op_word(const TtMlirOp *op, const char *word) {
    for (uint32_t i = 0; i < op->words.count; i++)
        if (tt_lexeme_is(&op->words.items[i].word, word))
            return &op->words.items[i];
    return NULL;
}
