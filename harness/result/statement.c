// A statement goes on for as long as a bracket or a string is open, so that a formatter's line
// breaks change nothing. That is all that is known of the source's language.
#include "harness/result/statement.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    size_t start, end; // in the reader's `code`
    uint32_t indent;
} Statement;

typedef struct {
    const char *at, *end;
    TtPosition position; // of `at`
    bool is_python;
    const char *comment_sign;
    TtSourceLine *wanted;
    Statement *statements;
    size_t count, capacity;
    TtText code, comments; // the second has those of the latest statement
} StatementReader;

static bool is_space(char c) {
    return c == ' ' || c == '\t' || c == '\r' || c == '\n';
}

static bool is_one_of(const char *set, char c) {
    return c && strchr(set, c);
}

static bool looks_at(const StatementReader *reader, const char *text) {
    return (size_t)(reader->end - reader->at) >= strlen(text) &&
           memcmp(reader->at, text, strlen(text)) == 0;
}

static char take(StatementReader *reader) {
    char c = *reader->at++;
    reader->position = c == '\n' ? (TtPosition){reader->position.line + 1, 1}
                                 : (TtPosition){reader->position.line, reader->position.column + 1};
    return c;
}

// ---- One statement ----

static void take_code(StatementReader *reader) {
    TtPosition here = reader->position, wanted = reader->wanted->position;
    bool is_before =
        here.line < wanted.line || (here.line == wanted.line && here.column < wanted.column);
    char c = take(reader);
    reader->wanted->offset += is_before && !is_space(c) && c != ',';
    TtText *code = &reader->code;
    if (c && !is_space(c))
        tt_text_putc(code, c);
    else if (code->length && !is_one_of(" ([", code->data[code->length - 1]))
        tt_text_putc(code, ' ');
}

static void take_string(StatementReader *reader) {
    bool is_long = reader->is_python && (looks_at(reader, "\"\"\"") || looks_at(reader, "'''"));
    const char *quote =
        is_long ? (*reader->at == '"' ? "\"\"\"" : "'''") : (*reader->at == '"' ? "\"" : "'");
    for (size_t i = 0; i < strlen(quote); i++)
        take_code(reader);
    while (reader->at < reader->end && !looks_at(reader, quote)) {
        if (*reader->at == '\n' && !is_long)
            return;
        if (*reader->at == '\\' && reader->end - reader->at > 1)
            take_code(reader);
        take_code(reader);
    }
    for (size_t i = 0; i < strlen(quote) && reader->at < reader->end; i++)
        take_code(reader);
}

static void take_comment(StatementReader *reader) {
    while (reader->at < reader->end && *reader->at != '\n')
        tt_text_putc(&reader->comments, take(reader));
    tt_text_putc(&reader->comments, '\n');
}

static void trim_code(StatementReader *reader, const Statement *statement, const char *set) {
    TtText *code = &reader->code;
    while (code->length > statement->start && is_one_of(set, code->data[code->length - 1]))
        code->length--;
}

// Outside Python, a brace holds statements of its own.
static void take_statement(StatementReader *reader, Statement *statement) {
    size_t depth = 0;
    while (reader->at < reader->end && (*reader->at != '\n' || depth > 0)) {
        char c = *reader->at;
        if (looks_at(reader, reader->comment_sign)) {
            take_comment(reader);
        } else if (c == '"' || (c == '\'' && reader->is_python)) {
            take_string(reader);
        } else if (looks_at(reader, "\\\n")) {
            take(reader);
            take_code(reader);
        } else {
            if (is_one_of(")]}", c))
                trim_code(reader, statement, " ,");
            if (is_one_of("([{", c))
                depth = c != '{' || reader->is_python ? depth + 1 : 0;
            depth -= depth > 0 && is_one_of(")]}", c);
            take_code(reader);
        }
    }
    trim_code(reader, statement, " ");
    statement->end = reader->code.length;
}

// Nothing above the last outermost `def` matters, and files can be long.
static void skip_to_function(StatementReader *reader) {
    StatementReader ahead = *reader;
    for (; ahead.position.line < reader->wanted->position.line; ahead.position.line++) {
        if (looks_at(&ahead, "def "))
            *reader = ahead;
        const char *newline = memchr(ahead.at, '\n', (size_t)(ahead.end - ahead.at));
        if (!newline)
            return;
        ahead.at = newline + 1;
    }
}

// Reads up to the end of the wanted statement. False if there is none, or memory runs out.
static bool read_statements(StatementReader *reader, bool *out_of_memory) {
    for (uint32_t wanted = reader->wanted->position.line; reader->at < reader->end;) {
        while (reader->at < reader->end && is_one_of(" \t\r", *reader->at))
            take(reader);
        size_t comments = reader->comments.length;
        Statement statement = {.start = reader->code.length, .indent = reader->position.column};
        reader->wanted->offset = 0;
        take_statement(reader, &statement);
        bool has_code = statement.end > statement.start;
        *out_of_memory = !TT_RESERVE(reader->statements, reader->capacity, reader->count + 1);
        if (has_code && !*out_of_memory)
            reader->statements[reader->count++] = statement;
        if (reader->position.line >= wanted || *out_of_memory)
            return has_code && wanted > 0 && !*out_of_memory;
        if (has_code || reader->comments.length == comments)
            tt_text_clear(&reader->comments);
        if (reader->at < reader->end)
            take(reader);
    }
    return false;
}

// ---- Its place in its function ----

static bool has_same_code(const char *code, const Statement *a, const Statement *b) {
    size_t x = a->start, y = b->start;
    while (x < a->end && y < b->end) {
        if (code[x] == ' ')
            x++;
        else if (code[y] == ' ')
            y++;
        else if (code[x++] != code[y++])
            return false;
    }
    return x == a->end && y == b->end;
}

static bool starts_function(const char *code, const Statement *statement) {
    static const char *const openings[] = {
        "def ", "fn ", "pub fn ", "function ", "entry ", "cuda_tile.entry ", "tt.func "};
    for (size_t i = 0; i < TT_COUNT(openings); i++)
        if (statement->end - statement->start > strlen(openings[i]) &&
            memcmp(code + statement->start, openings[i], strlen(openings[i])) == 0)
            return true;
    return false;
}

// A function that is nested in its own, and has ended, is indented no less than some line since.
static bool describe(const StatementReader *reader, TtArena *arena) {
    TtSourceLine *line = reader->wanted;
    const char *code = reader->code.data;
    const Statement *own = &reader->statements[reader->count - 1];
    uint32_t indent = own->indent;
    for (size_t i = reader->count - 1; i-- > 0;) {
        const Statement *above = &reader->statements[i];
        if (above->indent < indent && starts_function(code, above)) {
            const char *start = code + above->start;
            const char *bracket = memchr(start, '(', above->end - above->start);
            line->header = tt_arena_string(
                arena, start, bracket ? (size_t)(bracket - start) : above->end - above->start);
            break;
        }
        line->repeat += has_same_code(code, own, above);
        indent = above->indent < indent ? above->indent : indent;
    }
    line->code = tt_arena_string(arena, code + own->start, own->end - own->start);
    line->comments =
        tt_arena_string(arena, tt_text_string(&reader->comments), reader->comments.length);
    return line->header && line->code && line->comments;
}

bool tt_find_statement(TtSourceLine *line, const char *text, size_t length, TtArena *arena) {
    const char *dot = strrchr(line->file, '.'), *extension = dot ? dot : "";
    line->code = line->comments = line->header = "";
    if (!text)
        return true;
    StatementReader reader = {.at = text, .end = text + length, .position = {1, 1}, .wanted = line};
    reader.is_python = strcmp(extension, ".py") == 0;
    reader.comment_sign = reader.is_python || strcmp(extension, ".jl") == 0 ? "#" : "//";
    skip_to_function(&reader);
    bool out_of_memory = false, found = read_statements(&reader, &out_of_memory);
    bool ok = !out_of_memory && !reader.code.failed && !reader.comments.failed &&
              (!found || describe(&reader, arena));
    line->offset = found ? line->offset : 0;
    free(reader.statements);
    tt_text_free(&reader.code);
    tt_text_free(&reader.comments);
    return ok;
}
