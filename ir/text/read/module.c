// The top of a file: aliases, modules, entries and globals.
#include <stdlib.h>

#include "ir/text/read/reader.h"
#include "ir/text/text.h"

static bool read_item(TtReader *reader, int depth);

// `{...}`, the inside of a module. `depth` counts the modules around it.
static bool read_items(TtReader *reader, void *depth) {
    TtPosition opening = tt_mlir_here(reader);
    if (!tt_mlir_expect(reader, '{') ||
        (tt_mlir_accept(reader, TT_LEX_LABEL) && !tt_mlir_expect(reader, ':')))
        return false;
    for (bool ended = false; tt_mlir_block_ends(reader, opening, &ended);) {
        if (ended)
            return true;
        if (!read_item(reader, *(int *)depth))
            return false;
    }
    return false;
}

// The generic form of a declaration, which has no operands and no results.
static bool read_generic(TtReader *reader, TtTerm *dictionary, TtItemReader *region,
                         void *context) {
    return tt_mlir_expect(reader, '(') && tt_mlir_expect(reader, ')') &&
           tt_mlir_generic_body(reader, dictionary, region, context) &&
           tt_mlir_expect(reader, ':') && tt_mlir_expect(reader, '(') &&
           tt_mlir_expect(reader, ')') && tt_mlir_expect(reader, TT_LEX_ARROW) &&
           tt_mlir_expect(reader, '(') && tt_mlir_expect(reader, ')');
}

// Leaves `string` alone if the dictionary lacks the key.
static bool take_string(TtReader *reader, const TtTerm *dictionary, const char *key,
                        const char **string) {
    const TtTerm *term = tt_mlir_lookup(dictionary, key);
    if (!term)
        return true;
    if (term->kind != TT_TERM_STRING && term->kind != TT_TERM_WORD)
        return tt_mlir_fail(reader, term->position, "expected a string for `%s`", key);
    *string = term->string.data;
    return tt_mlir_check_name(reader, term->position, term->string);
}

static bool take_name(TtReader *reader, const TtTerm *dictionary, TtPosition position,
                      const char **name) {
    return tt_mlir_lookup(dictionary, "sym_name")
               ? take_string(reader, dictionary, "sym_name", name)
               : tt_mlir_fail(reader, position, "this needs the attribute `sym_name`");
}

static bool read_name(TtReader *reader, const char **name) {
    TtString symbol;
    if (!tt_mlir_symbol(reader, &symbol))
        return false;
    *name = symbol.data;
    return true;
}

static bool fail_entry_results(TtReader *reader, const TtEntry *entry) {
    tt_mlir_fail(reader, entry->position, "an entry cannot return values");
    return tt_error_hint(reader->error, "store its results through a pointer parameter");
}

static bool take_hints(TtReader *reader, const TtTerm *term, TtEntry *entry) {
    if (term->kind != TT_TERM_HINTS)
        return tt_mlir_fail(reader, term->position, "expected `<ARCHITECTURE = {...}>`");
    entry->hints = term->hints;
    return true;
}

static bool read_entry_region(TtReader *reader, void *context) {
    TtEntry *entry = context;
    if (entry->body.first)
        return tt_mlir_fail(reader, entry->position, "an entry has one region");
    return tt_mlir_region(reader, &entry->body, reader->names.count);
}

static bool check_function_type(TtReader *reader, const TtEntry *entry, const TtTerm *signature) {
    if (!signature || signature->kind != TT_TERM_SIGNATURE)
        return tt_mlir_fail(reader, entry->position,
                            "an entry needs `function_type = (...) -> ()`");
    if (signature->count > 0)
        return fail_entry_results(reader, entry);
    const TtRegion *body = &entry->body;
    const TtTerm *parameter = signature->items;
    uint32_t matched = 0;
    for (; parameter && matched < body->argument_count &&
           parameter->type == body->arguments[matched].type;
         parameter = parameter->next)
        matched++;
    return (!parameter && matched == body->argument_count) ||
           tt_mlir_fail(reader, signature->position,
                        "this differs from the arguments of the entry's region at parameter %u",
                        matched);
}

static bool read_generic_entry(TtReader *reader, TtEntry *entry, TtTerm *dictionary) {
    if (!read_generic(reader, dictionary, read_entry_region, entry) ||
        !take_name(reader, dictionary, entry->position, &entry->name))
        return false;
    if (!check_function_type(reader, entry, tt_mlir_lookup(dictionary, "function_type")))
        return false;
    return entry->body.first ||
           tt_mlir_fail(reader, entry->position, "this entry's body needs at least a `return`");
}

// `key = value`. Of the keys that cutile-rs may write here, only the hints mean something.
static bool read_entry_clause(TtReader *reader, TtEntry *entry) {
    TtLexeme key = tt_mlir_take(reader);
    TtTerm value = {.position = key.position};
    if (!tt_mlir_expect(reader, '='))
        return false;
    if (tt_lexeme_is(&key, "optimization_hints"))
        return tt_mlir_hints(reader, &value) && take_hints(reader, &value, entry);
    return tt_mlir_term(reader, &value);
}

static bool read_plain_entry(TtReader *reader, TtEntry *entry, TtTerm *dictionary) {
    if (!read_name(reader, &entry->name) || !tt_mlir_arguments(reader))
        return false;
    if (tt_mlir_accept(reader, TT_LEX_ARROW) &&
        !(tt_mlir_accept(reader, '(') && tt_mlir_accept(reader, ')')))
        return fail_entry_results(reader, entry);
    while (tt_mlir_at(reader, TT_LEX_WORD) && tt_mlir_peek(reader).kind == '=')
        if (!read_entry_clause(reader, entry))
            return false;
    return tt_mlir_region(reader, &entry->body, 0) &&
           tt_mlir_imply_terminator(reader, &entry->body, TT_OP_RETURN, entry->position) &&
           tt_mlir_dictionary(reader, dictionary);
}

static bool read_entry(TtReader *reader, const TtLexeme *keyword) {
    TtEntry *entry = tt_module_add_entry(reader->module, NULL, 0);
    if (!entry)
        return tt_fail_memory(reader->error);
    entry->position = keyword->position;
    TtTerm dictionary = {0};
    bool generic = keyword->kind == TT_LEX_STRING;
    if (!(generic ? read_generic_entry : read_plain_entry)(reader, entry, &dictionary))
        return false;
    if (!tt_module_index(&reader->module->entries_by_name, entry->name, entry))
        return tt_fail_memory(reader->error);
    tt_entry_number(entry);
    tt_map_free(&reader->bindings);
    const TtTerm *hints = tt_mlir_lookup(&dictionary, "optimization_hints");
    return (!hints || take_hints(reader, hints, entry)) &&
           tt_mlir_trailing_location(reader, &entry->location);
}

static bool refuse_region(TtReader *reader, void *unused) {
    (void)unused;
    return tt_mlir_fail(reader, tt_mlir_here(reader), "a global has no region");
}

static bool read_generic_global(TtReader *reader, TtGlobal *global, TtTerm *value) {
    TtTerm dictionary = {0};
    const char *visibility = "public";
    if (!read_generic(reader, &dictionary, refuse_region, NULL) ||
        !take_name(reader, &dictionary, global->position, &global->name) ||
        !take_string(reader, &dictionary, "symbol_visibility", &visibility))
        return false;
    global->is_private = strcmp(visibility, "private") == 0;
    global->is_constant = tt_mlir_lookup(&dictionary, "constant") != NULL;
    const TtTerm *given = tt_mlir_lookup(&dictionary, "value");
    if (!given || given->kind != TT_TERM_CONSTANT)
        return tt_mlir_fail(reader, global->position, "a global needs `value = dense<...> : type`");
    *value = *given;
    const TtTerm *alignment = tt_mlir_lookup(&dictionary, "alignment");
    return !alignment || tt_mlir_term_integer(reader, alignment, "alignment", &global->alignment);
}

static bool read_plain_global(TtReader *reader, TtGlobal *global, TtTerm *value) {
    global->is_private =
        !tt_mlir_accept_word(reader, "public") && tt_mlir_accept_word(reader, "private");
    global->is_constant = tt_mlir_accept_word(reader, "constant");
    if (!read_name(reader, &global->name))
        return false;
    if (tt_mlir_accept_word(reader, "alignment") &&
        !(tt_mlir_expect(reader, '=') &&
          tt_mlir_integer(reader, INT64_MIN, INT64_MAX, &global->alignment)))
        return false;
    if (tt_mlir_at(reader, ':'))
        return tt_mlir_lossy(reader, tt_mlir_here(reader), "the global's initial value");
    return tt_mlir_dictionary(reader, NULL) && tt_mlir_constant(reader, value);
}

static bool read_global(TtReader *reader, const TtLexeme *keyword) {
    TtGlobal *global = tt_module_add_global(reader->module, NULL, 0);
    if (!global)
        return tt_fail_memory(reader->error);
    global->position = keyword->position;
    TtTerm value = {0};
    bool generic = keyword->kind == TT_LEX_STRING;
    if (!(generic ? read_generic_global : read_plain_global)(reader, global, &value))
        return false;
    if (!tt_module_index(&reader->module->globals_by_name, global->name, global))
        return tt_fail_memory(reader->error);
    global->type = value.type;
    global->value = value.constant;
    return tt_mlir_trailing_location(reader, &global->location);
}

static bool take_language(TtReader *reader, const TtTerm *dictionary) {
    const char *language = NULL;
    if (!take_string(reader, dictionary, TT_LANGUAGE_KEY, &language))
        return false;
    if (!language)
        return true;
    reader->module->unfused = tt_mlir_lookup(dictionary, TT_UNFUSED_KEY) != NULL;
    for (TtLanguage known = TT_TILE_IR + 1; known < TT_LANGUAGE_COUNT; known++) {
        if (strcmp(language, tt_language_info(known)->name) == 0) {
            reader->module->language = known;
            return true;
        }
    }
    return tt_mlir_fail(reader, tt_mlir_lookup(dictionary, TT_LANGUAGE_KEY)->position,
                        "the languages that tiletest lowers are \"triton\" and \"enceladus\"");
}

// Reads a Tile IR module, or one of MLIR's around it. Either may be written as plain `module`.
static bool read_module(TtReader *reader, const TtLexeme *keyword, bool is_tile, int depth) {
    TtModule *module = reader->module;
    if (is_tile && reader->has_module) {
        tt_mlir_fail(reader, keyword->position, "a file holds only one Tile IR module");
        return tt_error_hint(reader->error, "give each module a file of its own");
    }
    reader->has_module |= is_tile;
    reader->in_module |= is_tile;
    TtTerm dictionary = {0};
    const char *name = NULL;
    if (!tt_mlir_deepen(reader, &depth))
        return false;
    if (keyword->kind == TT_LEX_STRING) {
        if (!read_generic(reader, &dictionary, read_items, &depth) ||
            !take_string(reader, &dictionary, "sym_name", &name))
            return false;
    } else if (((is_tile || tt_mlir_at(reader, TT_LEX_SYMBOL)) && !read_name(reader, &name)) ||
               (tt_mlir_accept_word(reader, "attributes") &&
                !tt_mlir_dictionary(reader, &dictionary)) ||
               !take_language(reader, &dictionary) || !read_items(reader, &depth)) {
        return false;
    }
    reader->in_module &= !is_tile;
    if (is_tile || !reader->has_module) {
        module->name = name ? name : module->name;
        if (!take_string(reader, &dictionary, "producer", &module->producer))
            return false;
    }
    return tt_mlir_trailing_location(reader, NULL);
}

static bool fail_dialect(TtReader *reader, const TtLexeme *name) {
    bool is_alias = name->kind == TT_LEX_ATTRIBUTE || name->kind == TT_LEX_TYPE;
    tt_mlir_fail(reader, name->position, "unknown %s `%.*s`", is_alias ? "value for" : "op",
                 TT_SHOW(*name));
    return tt_error_hint(reader->error, TT_ONE_DIALECT);
}

static bool fail_item(TtReader *reader, const TtLexeme *name) {
    static const char *const KEYWORDS[] = {"entry", "global", "module"};
    TtOpKind kind;
    if (name->kind == TT_LEX_VALUE || tt_mlir_op_named(*name, &kind)) {
        tt_mlir_fail(reader, name->position, "this op is outside any entry");
        return tt_error_hint(reader->error, "put it inside `entry @name() { ... }`");
    }
    if (name->kind == TT_LEX_WORD && memchr(name->text, '.', name->length))
        return fail_dialect(reader, name);
    reader->lexer.previous_end = name->position;
    size_t none = 0;
    return tt_mlir_choice(reader, "an entry, a global or a module", KEYWORDS, TT_COUNT(KEYWORDS),
                          &none);
}

// ---- Host code, in other dialects, beside the Tile IR module ----

static bool is_of_other_dialect(TtLexeme name) {
    return memchr(name.text, '.', name.length) && !tt_mlir_drop_dialect(&name) &&
           !tt_lexeme_is(&name, "builtin.module");
}

static bool at_alias(TtReader *reader) {
    return (tt_mlir_at(reader, TT_LEX_ATTRIBUTE) || tt_mlir_at(reader, TT_LEX_TYPE)) &&
           tt_mlir_peek(reader).kind == '=';
}

// An op, or an alias of something that Tile IR does not have.
static bool at_host_code(TtReader *reader, int depth) {
    static const char *const BUILTINS[] = {"affine_map", "affine_set", "memref", "tensor",
                                           "vector"};
    if (tt_mlir_at(reader, TT_LEX_WORD) || tt_mlir_at(reader, TT_LEX_STRING))
        return !reader->in_module && is_of_other_dialect(tt_mlir_op_name(reader));
    if (depth > 0 || !at_alias(reader))
        return false;
    TtLexer value = reader->lexer;
    tt_lex_next(&value);
    tt_lex_next(&value);
    for (size_t i = 0; i < TT_COUNT(BUILTINS); i++)
        if (tt_lexeme_is(&value.token, BUILTINS[i]))
            return true;
    return value.token.kind == TT_LEX_TYPE && is_of_other_dialect(value.token);
}

// Its syntax is not known, so it ends where something that is known starts.
static bool skip_host_code(TtReader *reader) {
    TtLexeme start = tt_mlir_op_name(reader);
    if (!reader->first_skipped.text)
        reader->first_skipped = start;
    for (size_t open = 0;;) {
        TtLexeme last = tt_mlir_take(reader), name = tt_mlir_op_name(reader);
        bool may_start = last.position.line < name.position.line || last.kind == '{' ||
                         last.kind == '}' || last.kind == ')';
        bool is_op = may_start && (name.kind == TT_LEX_WORD || (name.kind == TT_LEX_STRING &&
                                                                tt_mlir_peek(reader).kind == '('));
        bool is_tile = is_op && tt_mlir_drop_dialect(&name);
        bool is_module =
            is_op && (tt_lexeme_is(&name, "module") || tt_lexeme_is(&name, "builtin.module"));
        bool is_ours =
            is_module || (is_op && (tt_lexeme_is(&name, "entry") || tt_lexeme_is(&name, "global")));
        if (open == 0 &&
            (is_ours || name.kind == '}' || name.kind == TT_LEX_END || at_alias(reader)))
            return true;
        if (name.kind == TT_LEX_END)
            return tt_mlir_fail(reader, start.position, "`%.*s` lacks a closing `}`",
                                TT_SHOW(start));
        if (is_tile && is_ours)
            return tt_mlir_fail(reader, name.position, "Tile IR inside `%.*s` cannot be read",
                                TT_SHOW(start));
        open += name.kind == '{';
        open -= name.kind == '}';
    }
}

// ---- The whole file ----

static bool read_item(TtReader *reader, int depth) {
    TtLexeme name = tt_mlir_op_name(reader);
    if (!tt_mlir_has_room(reader))
        return false;
    if (at_host_code(reader, depth))
        return skip_host_code(reader);
    if (depth == 0 && (name.kind == TT_LEX_ATTRIBUTE || name.kind == TT_LEX_TYPE))
        return tt_mlir_define_alias(reader);
    bool is_tile = tt_mlir_drop_dialect(&name);
    bool is_entry = tt_lexeme_is(&name, "entry");
    bool is_global = tt_lexeme_is(&name, "global");
    bool is_module = tt_lexeme_is(&name, "module") || tt_lexeme_is(&name, "builtin.module");
    if (!is_entry && !is_global && !is_module)
        return fail_item(reader, &name);
    TtLexeme keyword = tt_mlir_take(reader);
    if (is_module)
        return read_module(reader, &keyword, is_tile, depth);
    return is_entry ? read_entry(reader, &keyword) : read_global(reader, &keyword);
}

// Names the files that are found beside modules. No module starts as these do.
static bool check_not_foreign(TtReader *reader) {
    static const struct {
        const char *start, *what, *hint;
    } FOREIGN[] = {
        {"\x93NUMPY", "a NumPy array", "give it to a kernel as an argument"},
        {"\177ELF", "a cubin or a program", "give tiletest the bytecode that it was compiled from"},
        {"ML\xEFR", "MLIR's own bytecode", "print it as text with `cuda-tile-opt`"},
        {"PK\3\4", "a zip archive", "unpack it; cuTile Python's crash dump has a .bytecode file"},
        {"(", "cuTile Python's own IR",
         "set CUDA_TILE_DUMP_BYTECODE to a folder, and use its files"},
    };
    const TtSource *source = &reader->module->source;
    for (size_t i = 0; i < TT_COUNT(FOREIGN); i++) {
        size_t length = strlen(FOREIGN[i].start);
        if (source->length < length || memcmp(source->text, FOREIGN[i].start, length) != 0)
            continue;
        tt_fail(reader->error, TT_BAD_INPUT, "this looks like %s, not Tile IR", FOREIGN[i].what);
        tt_error_locate(reader->error, &(TtSource){.path = source->path}, (TtPosition){1, 1});
        return tt_error_hint(reader->error, "%s", FOREIGN[i].hint);
    }
    return true;
}

static bool read_file(TtReader *reader) {
    if (!check_not_foreign(reader) || !tt_mlir_start(reader))
        return false;
    bool declares = false;
    while (!tt_mlir_at(reader, TT_LEX_END)) {
        declares |= !tt_mlir_at(reader, TT_LEX_ATTRIBUTE) && !tt_mlir_at(reader, TT_LEX_TYPE);
        if (!read_item(reader, 0))
            return false;
    }
    if (reader->first_skipped.text && !reader->has_module)
        return fail_dialect(reader, &reader->first_skipped);
    if (!declares) {
        tt_mlir_fail(reader, (TtPosition){1, 1}, "this file holds no Tile IR");
        return tt_error_hint(reader->error, "expected `cuda_tile.module @name { ... }`");
    }
    return tt_mlir_resolve_locations(reader);
}

TtModule *tt_text_read(const TtSource *source, TtError *error) {
    // An entry's own region does not count as nesting.
    TtReader reader = {.module = tt_module_new(source), .error = error, .regions_open = -1};
    bool ok = reader.module ? read_file(&reader) : tt_fail_memory(error);
    tt_mlir_reader_free(&reader);
    if (ok)
        return reader.module;
    tt_module_free(reader.module);
    return NULL;
}
