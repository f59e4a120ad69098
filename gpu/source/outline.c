#include "gpu/source/outline.h"

#include <stdlib.h>
#include <string.h>

#include "ir/base/map.h"

enum { DEEPEST_NAMESPACE = 64 };

// ---- Declarations ----

// What has been seen of a declaration, outside its brackets.
typedef struct {
    TtCxxDeclaration declaration;
    size_t word;      // the latest name
    size_t qualifier; // the class before the last `::`
    bool is_nameless; // it declares several things, or one whose uses do not name it
    bool has_value;   // past its `=`
} Reading;

static void read_word(Reading *r, const TtCxxToken *token, size_t at) {
    TtCxxDeclaration *d = &r->declaration;
    d->is_kernel |= tt_cxx_is(token, "kernel __global__");
    d->is_alias |= tt_cxx_is(token, "typedef using");
    d->is_class |= tt_cxx_is(token, "struct class union") && !d->parameters;
    r->is_nameless |= tt_cxx_is(token, "enum operator static_assert namespace");
    if (d->parameters || r->has_value || (d->is_class && d->name && !d->body))
        return;
    r->is_nameless |= d->body && !d->is_alias;
    r->qualifier = tt_cxx_is(token - 1, "::") ? r->word : 0;
    r->word = at;
}

// Returns whether the mark ends the declaration.
static bool read_mark(Reading *r, const TtCxxToken *token, size_t at) {
    TtCxxDeclaration *d = &r->declaration;
    if (r->has_value && !tt_cxx_is(token, ", ;"))
        return false;
    if (tt_cxx_is(token, "(") && !d->parameters && !tt_cxx_is(token - 1, "decltype")) {
        d->parameters = at;
        d->is_class = false;
        d->name = 0;
        r->is_nameless |= tt_cxx_is(token + 1, "* &");
    } else if (tt_cxx_is(token, ": {") && d->is_class && !d->name) {
        d->name = r->word;
    }
    if (tt_cxx_is(token, "{") && !d->body)
        d->body = at;
    r->has_value |= tt_cxx_is(token, "=") && !tt_cxx_is(token - 1, "operator < >");
    r->is_nameless |= tt_cxx_is(token, ",") && (!d->is_class || d->body);
    return tt_cxx_is(token, ";") || (tt_cxx_is(token, "{") && d->parameters);
}

TtCxxDeclaration tt_cxx_read_declaration(const TtCxxTokens *tokens, size_t at, size_t end) {
    Reading r = {.declaration.first = at};
    TtCxxDeclaration *d = &r.declaration;
    for (bool ended = false; at < end && !ended;) {
        const TtCxxToken *token = &tokens->items[at];
        size_t next = tt_cxx_skip_attribute(tokens, at);
        if (next != at) {
            d->is_kernel |= tt_cxx_find(tokens, at, next, "kernel") != 0;
        } else if (tt_cxx_is(token, "template")) {
            d->is_instance = !tt_cxx_is(token + 1, "<");
            d->generic = d->is_instance ? 0 : at + 1;
            next = d->is_instance ? at + 1 : tt_cxx_close_angle(tokens, at + 1) + 1;
        } else {
            if (token->kind == TT_CXX_WORD)
                read_word(&r, token, at);
            else
                ended = read_mark(&r, token, at);
            next = tokens->items[tt_cxx_close_angle(tokens, at)].partner + 1;
        }
        at = next;
    }
    d->end = at;
    bool imports = tt_cxx_is(&tokens->items[d->first], "using") && !r.has_value;
    if (r.is_nameless || imports)
        d->name = 0;
    else if (!d->name || d->is_alias)
        d->name = r.qualifier && !d->is_instance ? r.qualifier : r.word;
    return *d;
}

// The `{` of a namespace or an `extern "C"` block that starts here, or 0.
static size_t scope_brace(const TtCxxToken *items, size_t at) {
    at += tt_cxx_is(&items[at], "inline");
    if (tt_cxx_is(&items[at], "extern") && items[at + 1].kind == TT_CXX_QUOTED)
        return tt_cxx_is(&items[at + 2], "{") ? at + 2 : 0;
    if (!tt_cxx_is(&items[at], "namespace"))
        return 0;
    while (items[at].kind == TT_CXX_WORD || tt_cxx_is(&items[at], "::"))
        at++;
    return tt_cxx_is(&items[at], "{") ? at : 0;
}

static const char *inner_scope(TtCxxTokens *tokens, const char *outer, size_t at, size_t brace) {
    TtText scope = {0};
    tt_text_puts(&scope, outer);
    for (; at < brace; at++)
        if (tokens->items[at].kind == TT_CXX_WORD &&
            !tt_cxx_is(&tokens->items[at], "inline namespace extern"))
            tt_text_printf(&scope, "%.*s::", TT_CXX_TEXT(&tokens->items[at]));
    const char *copy =
        scope.failed ? NULL : tt_arena_string(&tokens->arena, tt_text_string(&scope), scope.length);
    tt_text_free(&scope);
    return copy;
}

static bool read_scope(TtSourceOutline *o, size_t at, size_t end, const char *scope, int depth,
                       TtError *error) {
    if (!scope)
        return tt_fail_memory(error);
    if (depth > DEEPEST_NAMESPACE)
        return tt_fail(error, TT_BAD_INPUT, "the source's namespaces are nested too deeply");
    while (at < end) {
        size_t brace = scope_brace(o->tokens.items, at), close = o->tokens.items[brace].partner;
        if (brace) {
            const char *inner = inner_scope(&o->tokens, scope, at, brace);
            if (!read_scope(o, brace + 1, close, inner, depth + 1, error))
                return false;
            at = close + 1;
            continue;
        }
        if (!TT_RESERVE(o->declarations, o->capacity, o->count + 1))
            return tt_fail_memory(error);
        TtCxxDeclaration *d = &o->declarations[o->count++];
        *d = tt_cxx_read_declaration(&o->tokens, at, end);
        d->scope = scope;
        at = d->end;
    }
    return true;
}

// ---- The kernel ----

// The kernel's definition, if the declaration is that or an instance of it.
static const TtCxxDeclaration *definition_of(const TtSourceOutline *o, const TtCxxDeclaration *d) {
    const TtCxxToken *items = o->tokens.items;
    if (!d->name || !d->is_instance)
        return d->name && d->is_kernel && d->body && d->parameters && !d->generic ? d : NULL;
    for (const TtCxxDeclaration *other = o->declarations; other < d; other++)
        if (other->generic && other->body && other->parameters &&
            (other->is_kernel || d->is_kernel) && tt_cxx_same(&items[other->name], &items[d->name]))
            return other;
    return NULL;
}

static void write_expression(TtText *out, const TtSourceOutline *o, const TtCxxDeclaration *d) {
    size_t close = tt_cxx_close_angle(&o->tokens, d->name + 1);
    tt_cxx_write(out, &o->tokens, d->name, close == d->name + 1 ? close : close + 1);
}

static void write_name(TtText *out, const TtSourceOutline *o, const TtCxxDeclaration *d) {
    tt_text_clear(out);
    for (const TtCxxToken *token = &o->tokens.items[d->first]; token < &o->tokens.items[d->name];
         token++)
        if (tt_cxx_is(token, "host_name") && tt_cxx_is(token + 1, "("))
            for (token += 2; token->kind == TT_CXX_QUOTED && token->length > 1; token++)
                tt_text_append(out, token->text + 1, token->length - 2);
    if (out->length == 0)
        write_expression(out, o, d);
}

static bool same_but_for_spaces(const char *a, const char *b) {
    for (;; a++, b++) {
        a += strspn(a, " ");
        b += strspn(b, " ");
        if (*a != *b || !*a)
            return *a == *b;
    }
}

static bool hint_at_template(const TtSourceOutline *o, const TtCxxDeclaration *d, TtError *error) {
    return tt_error_hint(error, "give a template its arguments: --kernel '%.*s<...>'",
                         TT_CXX_TEXT(&o->tokens.items[d->name]));
}

static bool fail_to_choose(const TtSourceOutline *o, const TtKernelSource *source,
                           const TtText *names, TtError *error) {
    const char *path = source->path, *wanted = source->kernel;
    if (wanted)
        tt_fail(error, TT_BAD_INPUT, "%s has no kernel named `%s`", path, wanted);
    else
        tt_fail(error, TT_BAD_INPUT, "%s has %s", path,
                names->length ? "several kernels, and none is named as the entry is" : "no kernel");
    if (names->length)
        return tt_error_hint(error, "choose one with --kernel: %s", tt_text_string(names));
    for (const TtCxxDeclaration *d = o->declarations; d < o->declarations + o->count; d++)
        if (d->is_kernel && d->generic && d->name)
            return hint_at_template(o, d, error);
    return false;
}

static bool has_arguments(const TtSourceOutline *o, TtError *error) {
    if (!o->kernel->generic || o->arguments)
        return true;
    tt_fail(error, TT_BAD_INPUT, "`%s` leaves its template arguments to be deduced", o->name.data);
    return hint_at_template(o, o->kernel, error);
}

static bool choose_kernel(TtSourceOutline *o, const TtKernelSource *source, const char *entry,
                          TtError *error) {
    const char *wanted = source->kernel;
    const TtCxxDeclaration *chosen = NULL, *last = NULL;
    size_t count = 0;
    TtText names = {0};
    for (const TtCxxDeclaration *d = o->declarations; d < o->declarations + o->count; d++) {
        if (!definition_of(o, d))
            continue;
        write_name(&o->name, o, d);
        tt_text_printf(&names, "%s%s", count++ ? ", " : "", tt_text_string(&o->name));
        if (same_but_for_spaces(tt_text_string(&o->name), wanted ? wanted : entry))
            chosen = d;
        last = d;
    }
    if (!chosen && !wanted && count == 1)
        chosen = last;
    if (chosen) {
        o->kernel = definition_of(o, chosen);
        o->arguments = tt_cxx_is(&o->tokens.items[chosen->name + 1], "<") ? chosen->name + 1 : 0;
        write_name(&o->name, o, chosen);
        tt_text_puts(&o->expression, o->kernel->scope);
        write_expression(&o->expression, o, chosen);
    }
    bool ok = names.failed || o->name.failed || o->expression.failed
                  ? tt_fail_memory(error)
                  : chosen || fail_to_choose(o, source, &names, error);
    tt_text_free(&names);
    return ok;
}

// ---- What it uses ----

static bool note_words(TtMap *words, const TtCxxTokens *tokens, size_t first, size_t end) {
    for (TtCxxToken *token = &tokens->items[first]; token < &tokens->items[end]; token++) {
        if (token->kind != TT_CXX_WORD)
            continue;
        void **slot = tt_map_put(words, token->text, token->length);
        if (!slot)
            return false;
        *slot = token;
    }
    return true;
}

// Names are declared before they are used, so going backwards seldom takes many rounds.
static bool mark_used(TtSourceOutline *o, TtError *error) {
    TtMap words = {0};
    bool ok =
        note_words(&words, &o->tokens, o->kernel->name, o->kernel->name + 1) &&
        note_words(&words, &o->tokens, o->arguments, tt_cxx_close_angle(&o->tokens, o->arguments));
    for (bool grew = true; ok && grew;) {
        grew = false;
        for (size_t i = o->count; ok && i-- > 0;) {
            TtCxxDeclaration *d = &o->declarations[i];
            const TtCxxToken *name = &o->tokens.items[d->name];
            if (d->is_used || d->is_instance ||
                (d->name && !tt_map_get(&words, name->text, name->length)))
                continue;
            d->is_used = grew = true;
            ok = note_words(&words, &o->tokens, d->first, d->end);
        }
    }
    tt_map_free(&words);
    return ok || tt_fail_memory(error);
}

bool tt_outline_source(const char *text, const TtKernelSource *source, const char *entry,
                       TtSourceOutline *outline, TtError *error) {
    if (!TT_RESERVE(outline->declarations, outline->capacity, 1))
        return tt_fail_memory(error);
    return tt_cxx_split(text, &outline->tokens, error) &&
           read_scope(outline, 1, outline->tokens.count - 1, "", 0, error) &&
           choose_kernel(outline, source, entry, error) && has_arguments(outline, error) &&
           mark_used(outline, error);
}

void tt_source_outline_free(TtSourceOutline *outline) {
    tt_cxx_free(&outline->tokens);
    free(outline->declarations);
    tt_text_free(&outline->expression);
    tt_text_free(&outline->name);
}
