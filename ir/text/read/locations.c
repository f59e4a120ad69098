// Locations and the debug information that they refer to.
#include "ir/text/read/reader.h"

// What makes two nodes the same node. Strings are interned, so their addresses will do.
typedef struct {
    uintptr_t fields[11];
} Identity;

typedef struct {
    Identity identity;
    const TtDebug *node;
    int depth;
} Interned;

static Identity identity_of(const TtDebug *node) {
    return (Identity){{node->kind, (uintptr_t)node->name, (uintptr_t)node->directory,
                       (uintptr_t)node->linkage_name, node->line, node->column, node->scope_line,
                       (uintptr_t)node->file, (uintptr_t)node->scope, (uintptr_t)node->callee,
                       (uintptr_t)node->caller}};
}

static const Interned *find(const TtReader *reader, const TtDebug *node) {
    Identity identity = identity_of(node);
    return tt_map_get(&reader->debug_nodes, &identity, sizeof identity);
}

static int depth_of(const TtReader *reader, const TtDebug *node) {
    const TtDebug *parts[] = {node->file, node->scope, node->callee, node->caller};
    int deepest = 0;
    for (size_t i = 0; i < TT_COUNT(parts); i++) {
        int depth = parts[i] ? find(reader, parts[i])->depth : 0;
        deepest = depth > deepest ? depth : deepest;
    }
    return deepest + 1;
}

// As in MLIR, nodes with equal contents are one node.
static bool intern(TtReader *reader, const TtDebug *draft, const TtDebug **node) {
    const Interned *known = find(reader, draft);
    if (known) {
        *node = known->node;
        return true;
    }
    int depth = depth_of(reader, draft);
    if (depth > TT_MAX_NESTING)
        return tt_mlir_fail(reader, reader->lexer.previous_end,
                            "debug information is nested more than %d deep, which is the limit",
                            TT_MAX_NESTING);
    Interned *added = TT_NEW(&reader->scratch, Interned, 1);
    *node = tt_module_add_debug(reader->module, draft);
    if (!added || !*node)
        return tt_fail_memory(reader->error);
    *added = (Interned){identity_of(draft), *node, depth};
    void **slot = tt_map_put(&reader->debug_nodes, &added->identity, sizeof added->identity);
    if (!slot)
        return tt_fail_memory(reader->error);
    *slot = added;
    return tt_mlir_has_room(reader);
}

static bool read_name(TtReader *reader, const char **name) {
    TtPosition position = tt_mlir_here(reader);
    TtString string;
    if (!tt_mlir_string(reader, &string))
        return false;
    *name = string.data;
    return tt_mlir_check_name(reader, position, string);
}

static bool read_number(TtReader *reader, uint32_t *number) {
    int64_t value = 0;
    bool ok = tt_mlir_integer(reader, 0, UINT32_MAX, &value);
    *number = (uint32_t)value;
    return ok;
}

static bool take_location(TtReader *reader, const TtTerm *term, TtPosition position,
                          const TtDebug **location) {
    if (term->kind != TT_TERM_DEBUG || (term->debug && term->debug->kind != TT_DI_LOCATION &&
                                        term->debug->kind != TT_DI_CALL_SITE))
        return tt_mlir_fail(reader, position, "expected a location");
    if (location)
        *location = term->debug;
    return true;
}

static bool read_inner(TtReader *reader, const TtDebug **location);

// `:line:column`, after a file's name. The end of a range is dropped.
static bool read_place(TtReader *reader, TtDebug *place) {
    uint32_t end = 0;
    if (!read_number(reader, &place->line))
        return false;
    if (!tt_mlir_accept(reader, ':'))
        return true;
    if (!read_number(reader, &place->column))
        return false;
    if (!tt_mlir_accept_word(reader, "to"))
        return true;
    return (tt_mlir_at(reader, ':') || read_number(reader, &end)) && tt_mlir_expect(reader, ':') &&
           read_number(reader, &end);
}

// A place in a file, or a name, which gives way to the location that it wraps.
static bool read_quoted(TtReader *reader, const TtDebug **location) {
    TtDebug place = {.kind = TT_DI_LOCATION};
    if (!read_name(reader, &place.name))
        return false;
    if (tt_mlir_accept(reader, ':'))
        return read_place(reader, &place) && intern(reader, &place, location);
    return !tt_mlir_at(reader, '(') || tt_mlir_location(reader, location);
}

static bool read_call_site(TtReader *reader, const TtDebug **location) {
    TtDebug call = {.kind = TT_DI_CALL_SITE};
    return tt_mlir_expect(reader, '(') && read_inner(reader, &call.callee) &&
           tt_mlir_expect_word(reader, "at") && read_inner(reader, &call.caller) &&
           tt_mlir_expect(reader, ')') && intern(reader, &call, location);
}

static bool has_scope(const TtDebug *location) {
    while (location && location->kind == TT_DI_CALL_SITE)
        location = location->caller;
    return location && location->scope;
}

// Of fused locations, the one that counts is the first with a scope, or else the first.
static bool read_fused_part(TtReader *reader, void *context) {
    const TtDebug **chosen = context;
    const TtDebug *part = NULL;
    if (!read_inner(reader, &part))
        return false;
    if (!*chosen || (has_scope(part) && !has_scope(*chosen)))
        *chosen = part;
    return true;
}

static bool read_inner_form(TtReader *reader, const TtDebug **location) {
    TtTerm term;
    if (tt_mlir_at(reader, TT_LEX_ATTRIBUTE))
        return tt_mlir_term(reader, &term) && take_location(reader, &term, term.position, location);
    if (tt_mlir_at(reader, TT_LEX_STRING))
        return read_quoted(reader, location);
    if (tt_mlir_accept_word(reader, "callsite"))
        return read_call_site(reader, location);
    if (tt_mlir_accept_word(reader, "fused"))
        return (!tt_mlir_at(reader, '<') || tt_mlir_skip_angles(reader)) &&
               tt_mlir_list(reader, '[', ']', read_fused_part, (void *)location);
    return tt_mlir_accept_word(reader, "unknown") ||
           tt_mlir_expected(reader, "a location, such as `\"file.py\":1:2` or `unknown`");
}

static bool read_inner(TtReader *reader, const TtDebug **location) {
    *location = NULL;
    if (!tt_mlir_deepen(reader, &reader->terms_open) || !read_inner_form(reader, location))
        return false;
    reader->terms_open--;
    return true;
}

bool tt_mlir_location(TtReader *reader, const TtDebug **location) {
    return tt_mlir_expect(reader, '(') && read_inner(reader, location) &&
           tt_mlir_expect(reader, ')');
}

// Takes `:NUMBER` off the end of the text.
static bool cut_number(TtString *text, uint32_t *number) {
    enum { MOST_DIGITS = 9 };
    uint32_t digits = 0, unit = 1;
    for (*number = 0;
         text->length && digits < MOST_DIGITS && tt_syntax_is_digit(text->data[text->length - 1]);
         digits++, unit *= 10)
        *number += unit * (uint32_t)(text->data[--text->length] - '0');
    return digits && text->length && text->data[--text->length] == ':';
}

// `(file:line:column)`. The name may hold anything, so this is the rest of the line.
static bool read_unquoted(TtReader *reader, const TtDebug **location) {
    TtLexeme opening = reader->lexer.token;
    if (opening.kind != '(')
        return tt_mlir_expect(reader, '(');
    TtString name = {opening.text + 1, 0};
    size_t length = 1;
    for (const char *at = name.data; at < reader->lexer.end && *at != '\n' && *at; at++) {
        if (*at == ')') {
            name.length = (size_t)(at - name.data);
            length = name.length + 2;
        }
    }
    TtDebug place = {.kind = TT_DI_LOCATION};
    if (!cut_number(&name, &place.column) || !cut_number(&name, &place.line))
        return tt_mlir_fail(reader, opening.position, "expected `(file:line:column)`");
    place.column -= place.column > 0; // those of Python count from 0 in every other front end
    tt_lex_split(&reader->lexer, length);
    if (!tt_mlir_intern(reader, name.data, name.length, &name))
        return false;
    place.name = name.data;
    return intern(reader, &place, location);
}

bool tt_mlir_trailing_location(TtReader *reader, const TtDebug **location) {
    const TtDebug *dropped = NULL;
    if (!tt_mlir_accept_word(reader, "loc"))
        return true;
    if (tt_mlir_is_pythonic(reader))
        return read_unquoted(reader, location ? location : &dropped);
    TtLexeme inner = tt_mlir_peek(reader);
    if (inner.kind != TT_LEX_ATTRIBUTE || memchr(inner.text, '.', inner.length))
        return tt_mlir_location(reader, location ? location : &dropped);
    if (!TT_RESERVE(reader->late, reader->late_capacity, reader->late_count + 1))
        return tt_fail_memory(reader->error);
    reader->late[reader->late_count++] = (TtLateLocation){inner, location};
    return tt_mlir_expect(reader, '(') && tt_mlir_accept(reader, TT_LEX_ATTRIBUTE) &&
           tt_mlir_expect(reader, ')');
}

bool tt_mlir_resolve_locations(TtReader *reader) {
    for (size_t i = 0; i < reader->late_count; i++) {
        const TtLateLocation *late = &reader->late[i];
        const TtTerm *term = tt_mlir_alias(reader, &late->alias);
        if (!term || !take_location(reader, term, late->alias.position, late->location))
            return false;
    }
    return true;
}

// Reads a reference to a node of kind `low` to `high`.
static bool read_reference(TtReader *reader, unsigned low, unsigned high, const char *what,
                           const TtDebug **node) {
    TtTerm term;
    if (!tt_mlir_term(reader, &term))
        return false;
    if (term.kind != TT_TERM_DEBUG || !term.debug || term.debug->kind < low ||
        term.debug->kind > high)
        return tt_mlir_fail(reader, term.position, "expected %s", what);
    *node = term.debug;
    return true;
}

static bool read_scope(TtReader *reader, const TtDebug **scope) {
    return read_reference(reader, TT_DI_SUBPROGRAM, TT_DI_LEXICAL_BLOCK,
                          "a di_subprogram or a di_lexical_block", scope);
}

typedef enum { FILE_, LINE, COLUMN, NAME, LINKAGE_NAME, COMPILE_UNIT, SCOPE, SCOPE_LINE } Field;
static const char *const FIELDS[] = {"file",        "line",        "column", "name",
                                     "linkageName", "compileUnit", "scope",  "scopeLine"};

typedef struct {
    TtDebug node;
    unsigned allowed, given; // sets of Field
} DebugRecord;

static bool read_field_value(TtReader *reader, Field field, TtDebug *node) {
    switch (field) {
    case FILE_: return read_reference(reader, TT_DI_FILE, TT_DI_FILE, "a di_file", &node->file);
    case LINE: return read_number(reader, &node->line);
    case COLUMN: return read_number(reader, &node->column);
    case NAME: return read_name(reader, &node->name);
    case LINKAGE_NAME: return read_name(reader, &node->linkage_name);
    case COMPILE_UNIT:
        return read_reference(reader, TT_DI_COMPILE_UNIT, TT_DI_COMPILE_UNIT, "a di_compile_unit",
                              &node->scope);
    case SCOPE: return read_scope(reader, &node->scope);
    default: return read_number(reader, &node->scope_line);
    }
}

static bool read_field(TtReader *reader, void *context) {
    DebugRecord *record = context;
    TtPosition position = tt_mlir_here(reader);
    size_t field = 0;
    if (!tt_mlir_choice(reader, "a field's name", FIELDS, TT_COUNT(FIELDS), &field))
        return false;
    if (!((record->allowed & ~record->given) >> field & 1))
        return tt_mlir_fail(reader, position, "`%s` %s", FIELDS[field],
                            record->given >> field & 1 ? "is given twice" : "does not belong here");
    record->given |= 1U << field;
    return tt_mlir_expect(reader, '=') && read_field_value(reader, (Field)field, &record->node);
}

static bool read_record(TtReader *reader, const TtLexeme *name, DebugRecord *record) {
    if (!tt_mlir_list(reader, '<', '>', read_field, record))
        return false;
    unsigned missing = record->allowed & ~record->given & ~(1U << COLUMN | 1U << SCOPE_LINE);
    return !missing || tt_mlir_fail(reader, name->position, "this %.*s has no `%s`", TT_SHOW(*name),
                                    FIELDS[__builtin_ctz(missing)]);
}

static bool read_file(TtReader *reader, TtDebug *file) {
    return tt_mlir_expect(reader, '<') && read_name(reader, &file->name) &&
           tt_mlir_expect_word(reader, "in") && read_name(reader, &file->directory) &&
           tt_mlir_expect(reader, '>');
}

static bool read_scoped_location(TtReader *reader, TtDebug *location) {
    const TtDebug *place = NULL;
    if (!tt_mlir_expect(reader, '<') || !read_reference(reader, TT_DI_LOCATION, TT_DI_LOCATION,
                                                        "`loc(\"file\":line:column)`", &place))
        return false;
    *location = *place;
    return tt_mlir_expect_word(reader, "in") && read_scope(reader, &location->scope) &&
           tt_mlir_expect(reader, '>');
}

bool tt_mlir_debug_node(TtReader *reader, const TtLexeme *name, TtTerm *term) {
    static const struct {
        const char *name;
        unsigned fields;
    } NODES[] = {
        [TT_DI_FILE] = {"di_file", 0},
        [TT_DI_COMPILE_UNIT] = {"di_compile_unit", 1U << FILE_},
        [TT_DI_SUBPROGRAM] = {"di_subprogram", 1U << FILE_ | 1U << LINE | 1U << NAME |
                                                   1U << LINKAGE_NAME | 1U << COMPILE_UNIT |
                                                   1U << SCOPE_LINE},
        [TT_DI_LEXICAL_BLOCK] = {"di_lexical_block",
                                 1U << SCOPE | 1U << FILE_ | 1U << LINE | 1U << COLUMN},
        [TT_DI_LOCATION] = {"di_loc", 0},
    };
    TtSpelling spelling = {.word = name->text, .length = name->length};
    for (unsigned kind = 0; kind < TT_COUNT(NODES); kind++) {
        if (!tt_lexeme_is(name, NODES[kind].name))
            continue;
        DebugRecord record = {.node.kind = kind, .allowed = NODES[kind].fields};
        bool ok = false;
        if (kind == TT_DI_FILE)
            ok = read_file(reader, &record.node);
        else if (kind == TT_DI_LOCATION)
            ok = read_scoped_location(reader, &record.node);
        else
            ok = read_record(reader, name, &record);
        term->kind = TT_TERM_DEBUG;
        return ok && intern(reader, &record.node, &term->debug);
    }
    for (unsigned kind = 0; kind < TT_COUNT(NODES); kind++)
        tt_spelling_offer(&spelling, NODES[kind].name);
    tt_mlir_fail(reader, name->position, "unknown debug information `%.*s`", TT_SHOW(*name));
    return tt_mlir_suggest(reader, &spelling, "#" TT_DIALECT);
}
