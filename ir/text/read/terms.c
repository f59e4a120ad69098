// MLIR's attributes and their aliases, read without knowing what they are for.

#include "ir/text/read/reader.h"

// Without a limit, an alias could be expanded into far more than the file holds.
enum { MAX_HINTS = 64 };

typedef struct {
    TtTerm *owner;
    TtTerm **tail;
} Items;

static TtTerm *add_item(TtReader *reader, Items *items) {
    TtTerm *item = TT_NEW(&reader->scratch, TtTerm, 1);
    if (!item) {
        tt_fail_memory(reader->error);
        return NULL;
    }
    *items->tail = item;
    items->tail = &item->next;
    items->owner->count++;
    return tt_mlir_has_room(reader) ? item : NULL;
}

static bool read_list_item(TtReader *reader, void *items) {
    TtTerm *item = add_item(reader, items);
    return item && tt_mlir_term(reader, item);
}

// `key = value`, or a key alone.
static bool read_entry(TtReader *reader, void *items) {
    TtPosition position = tt_mlir_here(reader);
    TtString key;
    if (!tt_mlir_at(reader, TT_LEX_WORD) && !tt_mlir_at(reader, TT_LEX_STRING))
        return tt_mlir_expected(reader, "a name");
    TtTerm *entry = add_item(reader, items);
    if (!entry || !tt_mlir_text(reader, &key) || !tt_mlir_check_name(reader, position, key) ||
        (tt_mlir_accept(reader, '=') && !tt_mlir_term(reader, entry)))
        return false;
    entry->key = key;
    entry->position = position;
    return true;
}

static bool check_keys_differ(TtReader *reader, const TtTerm *dictionary) {
    TtMap seen = {0};
    bool ok = true;
    for (TtTerm *entry = dictionary->items; ok && entry; entry = entry->next) {
        void **slot = tt_map_put(&seen, entry->key.data, entry->key.length);
        if (!slot)
            ok = tt_fail_memory(reader->error);
        else if (*slot)
            ok = tt_mlir_fail(reader, entry->position, "`%s` is given twice", entry->key.data);
        else
            *slot = entry;
    }
    tt_map_free(&seen);
    return ok;
}

static bool read_entries(TtReader *reader, int open, int close, TtTerm *dictionary) {
    Items items = {dictionary, &dictionary->items};
    while (*items.tail)
        items.tail = &(*items.tail)->next;
    dictionary->kind = TT_TERM_DICTIONARY;
    return tt_mlir_list(reader, open, close, read_entry, &items) &&
           check_keys_differ(reader, dictionary);
}

bool tt_mlir_dictionary(TtReader *reader, TtTerm *dictionary) {
    TtTerm dropped = {0};
    return !tt_mlir_at(reader, '{') ||
           read_entries(reader, '{', '}', dictionary ? dictionary : &dropped);
}

const TtTerm *tt_mlir_lookup(const TtTerm *dictionary, const char *key) {
    for (const TtTerm *entry = dictionary->items; entry; entry = entry->next)
        if (strcmp(entry->key.data, key) == 0)
            return entry;
    return NULL;
}

bool tt_mlir_term_integer(TtReader *reader, const TtTerm *term, const char *what, int64_t *value) {
    if (term->kind != TT_TERM_LITERAL || term->literal.token.kind != TT_LEX_INTEGER ||
        (term->typed && !tt_is_integer(term->element)))
        return tt_mlir_fail(reader, term->position, "expected an integer for `%s`", what);
    uint64_t bits = 0;
    if (!tt_mlir_literal_bits(reader, &term->literal, TT_I64, &bits))
        return false;
    *value = tt_integer_signed(TT_I64, bits);
    return true;
}

static bool read_div_by(TtReader *reader, TtAssumption *assumption) {
    if (!tt_mlir_unsigned(reader, &assumption->divisor))
        return false;
    if (!tt_mlir_accept(reader, ','))
        return true;
    assumption->has_every = assumption->has_along = true;
    return tt_mlir_expect_word(reader, "every") &&
           tt_mlir_integer(reader, INT64_MIN, INT64_MAX, &assumption->every) &&
           tt_mlir_expect_word(reader, "along") &&
           tt_mlir_integer(reader, INT64_MIN, INT64_MAX, &assumption->along);
}

static bool read_bound(TtReader *reader, bool *present, int64_t *bound) {
    *present = !tt_mlir_accept(reader, '?');
    return !*present || tt_mlir_integer(reader, INT64_MIN, INT64_MAX, bound);
}

bool tt_mlir_term_integers(TtReader *reader, const TtTerm *term, const char *what,
                           TtIntegers *integers) {
    if (term->kind != TT_TERM_LIST || term->count > TT_MAX_RANK)
        return tt_mlir_fail(reader, term->position,
                            "expected a list of at most %d integers for `%s`", TT_MAX_RANK, what);
    int64_t *items = TT_NEW(&reader->module->arena, int64_t, term->count);
    if (!items)
        return tt_fail_memory(reader->error);
    *integers = (TtIntegers){items, term->count};
    for (const TtTerm *item = term->items; item; item = item->next)
        if (!tt_mlir_term_integer(reader, item, what, items++))
            return false;
    return true;
}

static bool read_assumed(TtReader *reader, TtAssumption *assumption) {
    TtTerm list;
    switch (assumption->kind) {
    case TT_DIV_BY: return read_div_by(reader, assumption);
    case TT_SAME_ELEMENTS:
        return tt_mlir_term(reader, &list) &&
               tt_mlir_term_integers(reader, &list, "same_elements", &assumption->same_elements);
    default:
        return read_bound(reader, &assumption->has_lower, &assumption->lower) &&
               tt_mlir_expect(reader, ',') &&
               read_bound(reader, &assumption->has_upper, &assumption->upper);
    }
}

static const char *const ASSUMPTIONS[] = {
    [TT_DIV_BY] = "div_by", [TT_SAME_ELEMENTS] = "same_elements", [TT_BOUNDED] = "bounded"};

// Reads the `<...>` after the assumption's name.
static bool read_assumption(TtReader *reader, size_t kind, TtTerm *term) {
    TtAssumption *assumption = TT_NEW(&reader->module->arena, TtAssumption, 1);
    if (!assumption)
        return tt_fail_memory(reader->error);
    assumption->kind = kind;
    term->kind = TT_TERM_ASSUMPTION;
    term->assumption = assumption;
    return tt_mlir_expect(reader, '<') && read_assumed(reader, assumption) &&
           tt_mlir_expect(reader, '>');
}

bool tt_mlir_assumption(TtReader *reader, TtTerm *term) {
    size_t kind = 0;
    if (tt_mlir_at(reader, TT_LEX_ATTRIBUTE))
        return tt_mlir_term(reader, term);
    return tt_mlir_choice(reader, "what to assume", ASSUMPTIONS, TT_COUNT(ASSUMPTIONS), &kind) &&
           read_assumption(reader, kind, term);
}

// A hint is printed without its type; front ends write integers as i32.
static bool convert_hint(TtReader *reader, const TtTerm *entry, TtHint *hint) {
    if (entry->kind == TT_TERM_STRING) {
        *hint = (TtHint){.name = entry->key.data, .string = entry->string.data};
        return tt_mlir_check_name(reader, entry->position, entry->string);
    }
    TtElement element = TT_F64;
    if (entry->typed)
        element = entry->element;
    else if (entry->literal.token.kind == TT_LEX_INTEGER)
        element = TT_I64;
    else if (tt_lexeme_is(&entry->literal.token, "true") ||
             tt_lexeme_is(&entry->literal.token, "false"))
        element = TT_I1;
    *hint = (TtHint){.name = entry->key.data, .value.element = element};
    if (!tt_mlir_literal_bits(reader, &entry->literal, element, &hint->value.bits))
        return false;
    if (!entry->typed && element == TT_I64 && hint->value.bits <= INT32_MAX)
        hint->value.element = TT_I32;
    return true;
}

// NVIDIA's tools ignore a hint that is no number, boolean or string, and so it is dropped.
static bool convert_hint_group(TtReader *reader, const TtTerm *entries, TtHintGroup *group) {
    if (entries->kind != TT_TERM_DICTIONARY) {
        tt_mlir_fail(reader, entries->position, "expected a dictionary of hints for `%s`",
                     entries->key.data);
        return tt_error_hint(reader->error, "write `sm_100 = {occupancy = 2}`, for example");
    }
    if (entries->count > MAX_HINTS)
        return tt_mlir_fail(reader, entries->position, "an architecture has at most %d hints",
                            MAX_HINTS);
    TtHint *hints = TT_NEW(&reader->module->arena, TtHint, entries->count);
    if (!hints)
        return tt_fail_memory(reader->error);
    *group = (TtHintGroup){.architecture = entries->key.data, .hints = hints};
    for (const TtTerm *entry = entries->items; entry; entry = entry->next)
        if ((entry->kind == TT_TERM_LITERAL || entry->kind == TT_TERM_STRING) &&
            !convert_hint(reader, entry, &hints[group->count++]))
            return false;
    return true;
}

bool tt_mlir_hints(TtReader *reader, TtTerm *term) {
    if (tt_mlir_at(reader, TT_LEX_ATTRIBUTE))
        return tt_mlir_term(reader, term);
    TtTerm architectures = {0};
    if (!read_entries(reader, '<', '>', &architectures))
        return false;
    TtHints *hints = TT_NEW(&reader->module->arena, TtHints, 1);
    TtHintGroup *groups = TT_NEW(&reader->module->arena, TtHintGroup, architectures.count);
    if (!hints || !groups)
        return tt_fail_memory(reader->error);
    *hints = (TtHints){groups, architectures.count};
    for (const TtTerm *entries = architectures.items; entries; entries = entries->next)
        if (!convert_hint_group(reader, entries, groups++))
            return false;
    term->kind = TT_TERM_HINTS;
    term->hints = hints->count ? hints : NULL;
    return true;
}

const TtTerm *tt_mlir_alias(TtReader *reader, const TtLexeme *name) {
    const TtTerm *term = tt_map_get(&reader->aliases, name->text, name->length);
    if (!term) {
        tt_mlir_fail(reader, name->position, "the alias `%.*s` is not defined", TT_SHOW(*name));
        tt_error_hint(reader->error, "add `%.*s = ...` above, outside the module", TT_SHOW(*name));
    }
    return term;
}

// `<word>`, as every enum is written.
static bool read_enum(TtReader *reader, TtTerm *term) {
    term->kind = TT_TERM_WORD;
    if (!tt_mlir_expect(reader, '<'))
        return false;
    if (!tt_mlir_at(reader, TT_LEX_WORD))
        return tt_mlir_expected(reader, "a keyword");
    return tt_mlir_text(reader, &term->string) && tt_mlir_expect(reader, '>');
}

// What starts with `#`: an attribute of Tile IR's, another dialect's, or an alias.
static bool read_named(TtReader *reader, TtTerm *term) {
    TtLexeme name = tt_mlir_take(reader);
    if (tt_mlir_drop_dialect(&name)) {
        for (size_t kind = 0; kind < TT_COUNT(ASSUMPTIONS); kind++)
            if (tt_lexeme_is(&name, ASSUMPTIONS[kind]))
                return read_assumption(reader, kind, term);
        if (tt_lexeme_is(&name, "optimization_hints"))
            return tt_mlir_at(reader, '<') ? tt_mlir_hints(reader, term)
                                           : tt_mlir_expected(reader, "`<`");
        bool is_debug = name.length > 3 && memcmp(name.text, "di_", 3) == 0;
        return is_debug ? tt_mlir_debug_node(reader, &name, term) : read_enum(reader, term);
    }
    term->kind = TT_TERM_OTHER;
    if (tt_mlir_at(reader, '<'))
        return tt_mlir_skip_angles(reader);
    const TtTerm *meaning = tt_mlir_alias(reader, &name);
    if (!meaning)
        return false;
    *term = *meaning;
    term->position = name.position;
    return true;
}

static bool read_typed_literal(TtReader *reader, TtTerm *term) {
    term->kind = TT_TERM_LITERAL;
    if (!tt_mlir_literal(reader, &term->literal))
        return false;
    if (!tt_mlir_accept(reader, ':') || tt_mlir_accept_word(reader, "index"))
        return true;
    term->typed = true;
    return tt_mlir_element(reader, &term->element);
}

// `<i32: 1, 2>`, after `array`.
static bool read_array(TtReader *reader, TtTerm *term) {
    Items items = {term, &term->items};
    TtElement element;
    term->kind = TT_TERM_LIST;
    if (!tt_mlir_expect(reader, '<') || !tt_mlir_element(reader, &element))
        return false;
    return tt_mlir_accept(reader, '>') || tt_mlir_list(reader, ':', '>', read_list_item, &items);
}

static bool read_parameter_type(TtReader *reader, void *items) {
    TtTerm *item = add_item(reader, items);
    return item && tt_mlir_type(reader, &item->type);
}

static bool read_function_type(TtReader *reader, TtTerm *term) {
    Items items = {term, &term->items};
    size_t first = reader->types.count;
    if (!tt_mlir_list(reader, '(', ')', read_parameter_type, &items) ||
        !tt_mlir_expect(reader, TT_LEX_ARROW) || !tt_mlir_result_types(reader))
        return false;
    term->kind = TT_TERM_SIGNATURE;
    term->count = reader->types.count - first;
    reader->types.count = first;
    return true;
}

// Such as `none`, `tl.float32` or `<Mode.FAST: 1>`.
static bool skip_repr(TtReader *reader, TtTerm *term) {
    term->kind = TT_TERM_OTHER;
    if (!tt_mlir_at(reader, TT_LEX_WORD) && !tt_mlir_at(reader, '<'))
        return tt_mlir_expected(reader, "an attribute's value");
    while (!tt_mlir_at(reader, ',') && !tt_mlir_at(reader, ']') && !tt_mlir_at(reader, '}') &&
           !tt_mlir_at(reader, TT_LEX_END) && tt_mlir_here(reader).line == term->position.line)
        tt_mlir_take(reader);
    return true;
}

static bool read_worded(TtReader *reader, TtTerm *term) {
    if (tt_mlir_at_literal(reader))
        return read_typed_literal(reader, term);
    if (tt_mlir_is_pythonic(reader))
        return skip_repr(reader, term);
    if (tt_mlir_accept_word(reader, "unit"))
        return true;
    if (tt_mlir_accept_word(reader, "array"))
        return read_array(reader, term);
    if (tt_mlir_accept_word(reader, "dense"))
        return tt_mlir_dense(reader, term);
    if (tt_mlir_accept_word(reader, "loc")) {
        term->kind = TT_TERM_DEBUG;
        return tt_mlir_location(reader, &term->debug);
    }
    term->kind = TT_TERM_OTHER;
    return tt_mlir_at_type(reader) ? tt_mlir_type(reader, &term->type)
                                   : tt_mlir_expected(reader, "an attribute's value");
}

static bool read_term(TtReader *reader, TtTerm *term) {
    Items items = {term, &term->items};
    switch (reader->lexer.token.kind) {
    case TT_LEX_STRING:
    case TT_LEX_SYMBOL: term->kind = TT_TERM_STRING; return tt_mlir_text(reader, &term->string);
    case TT_LEX_ATTRIBUTE: return read_named(reader, term);
    case '[':
        term->kind = TT_TERM_LIST;
        return tt_mlir_list(reader, '[', ']', read_list_item, &items);
    case '{': return read_entries(reader, '{', '}', term);
    case '(': return read_function_type(reader, term);
    default: return read_worded(reader, term);
    }
}

bool tt_mlir_term(TtReader *reader, TtTerm *term) {
    memset(term, 0, sizeof *term);
    term->position = tt_mlir_here(reader);
    if (!tt_mlir_deepen(reader, &reader->terms_open) || !read_term(reader, term))
        return false;
    reader->terms_open--;
    return true;
}

bool tt_mlir_define_alias(TtReader *reader) {
    TtLexeme name = tt_mlir_take(reader);
    TtTerm *term = TT_NEW(&reader->scratch, TtTerm, 1);
    if (!term)
        return tt_fail_memory(reader->error);
    if (!tt_mlir_expect(reader, '=') ||
        !(name.kind == TT_LEX_TYPE ? tt_mlir_type(reader, &term->type)
                                   : tt_mlir_term(reader, term)))
        return false;
    void **slot = tt_map_put(&reader->aliases, name.text, name.length);
    if (!slot)
        return tt_fail_memory(reader->error);
    if (*slot)
        return tt_mlir_fail(reader, name.position, "`%.*s` is already defined, at line %u",
                            TT_SHOW(name), ((const TtTerm *)*slot)->position.line);
    term->position = name.position;
    *slot = term;
    return true;
}
