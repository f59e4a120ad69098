#include "gpu/emulate/source/translate.h"

#include <stdlib.h>
#include <string.h>

#include "gpu/emulate/source/rewrite.h"
#include "gpu/generate/embedded.h"

// ---- Declarations ----

// The library has the integers' usual names already.
static bool is_wanted(const TtTranslator *t, const TtCxxDeclaration *d) {
    return d->is_used && !(d->is_alias && tt_cxx_is(&t->items[d->name], TT_INTEGER_WORDS));
}

static void note_members(TtTranslator *t, size_t keyword) {
    size_t open = keyword;
    while (t->items[open].kind != TT_CXX_END && !tt_cxx_is(&t->items[open], "{ ; ) ] } , >"))
        open = t->items[open].partner + 1;
    if (!tt_cxx_is(&t->items[open], "{"))
        return;
    for (size_t at = open + 1; at < t->items[open].partner; at = t->items[at].partner + 1)
        if (t->items[at].kind == TT_CXX_WORD && !tt_cxx_is(&t->items[at - 1], "."))
            tt_rewrite_note(t, &t->members, &t->items[at]);
}

// A template's parameter or an alias, either of which may be an integer type.
static bool names_type(const TtCxxToken *token) {
    if (token->kind != TT_CXX_WORD)
        return false;
    if (tt_cxx_is(token - 1, "typename class using"))
        return tt_cxx_is(token + 1, ", > =");
    const TtCxxToken *first = token;
    while (first[-1].kind == TT_CXX_WORD)
        first--;
    return tt_cxx_is(token + 1, ";") && tt_cxx_is(first, "typedef");
}

// The host would take some of these for its own, so they cannot be left to its compiler.
static bool survey(TtTranslator *t, const TtCxxDeclaration *d) {
    for (size_t at = d->first; at < d->end; at++) {
        const TtCxxToken *token = &t->items[at];
        if (tt_cxx_is(token, "asm __asm __asm__ function_constant")) {
            tt_fail(t->error, TT_UNSUPPORTED, "the emulation does not support `%.*s`",
                    TT_CXX_TEXT(token));
            return tt_cxx_locate(t->error, token);
        }
        if (token->kind == TT_CXX_WORD)
            tt_rewrite_note(t, &t->words, token);
        if (names_type(token))
            tt_rewrite_note(t, &t->types, token);
        if (tt_cxx_is(token, "struct class union"))
            note_members(t, at);
    }
    return true;
}

static void rewrite_kernel(TtTranslator *t, const TtCxxDeclaration *d) {
    size_t limit = tt_cxx_find(t->tokens, d->first, d->body,
                               "__launch_bounds__ max_total_threads_per_threadgroup");
    if (limit && tt_cxx_is(&t->items[limit + 1], "(")) {
        TtText call = {0};
        tt_cxx_write(&call, t->tokens, limit + 1, t->items[limit + 1].partner + 1);
        tt_rewrite_after(t, d->body,
                         tt_rewrite_format(t, " tt_emu::limit_threads%s;", tt_text_string(&call)));
        t->out_of_memory |= call.failed;
        tt_text_free(&call);
    }
    size_t close = t->items[d->body].partner;
    for (size_t at = d->body + 1; at < close; at = t->items[at].partner + 1)
        if (tt_cxx_is(&t->items[at], "return") && tt_cxx_is(&t->items[at - 1], "; { }"))
            tt_rewrite_after(t, at - 1, " tt_emu::reach_end();");
    t->edits[close].instead = "tt_emu::reach_end(); }";
}

// An array moves to where its bounds can be checked. Anything else may be needed as a constant.
static void watch_global(TtTranslator *t, const TtCxxDeclaration *d) {
    const TtCxxToken *name = &t->items[d->name];
    bool is_array = tt_cxx_is(name + 1, "[") && !tt_cxx_is(name + 2, "[");
    const char *spaces =
        is_array ? "__device__ __managed__ __constant__ constant" : "__device__ __managed__";
    if (d->parameters || d->is_class || d->is_alias || d->generic ||
        !tt_cxx_find(t->tokens, d->first, d->name, spaces) ||
        tt_cxx_find(t->tokens, d->first, d->name, "extern constexpr __shared__"))
        return;
    const char *own = tt_rewrite_format(t, "%.*s", TT_CXX_TEXT(name));
    const char *other = tt_rewrite_format(t, "tt_global_%zu", d->name);
    if (is_array)
        t->edits[d->name].instead = other;
    tt_rewrite_after(t, d->end - 1,
                     tt_rewrite_format(t, " static auto &%s = tt_emu::watch(\"%s\", %s, %d);",
                                       is_array ? own : other, own, is_array ? other : own,
                                       is_array));
}

static void rewrite(TtTranslator *t, const TtCxxDeclaration *d) {
    if (t->is_metal)
        tt_note_collectives(t, d);
    for (size_t at = d->first; at < d->end; at++) {
        if (t->edits[at].instead)
            continue;
        if (t->items[at].kind == TT_CXX_WORD)
            tt_rewrite_cast(t, at);
        if (t->is_metal)
            tt_rewrite_metal(t, at);
        else if (tt_cxx_is(&t->items[at], "__shared__"))
            tt_rewrite_shared(t, at);
        else if (tt_cxx_is(&t->items[at], "__noinline__"))
            tt_rewrite_drop(t, at, at + 1);
    }
    if (d == t->outline->kernel)
        rewrite_kernel(t, d);
    watch_global(t, d);
    if (t->is_metal)
        tt_merge_overloads(t, d);
}

// ---- Writing ----

// A line of the library that starts with TT_ and a name in lower case defines that function, and
// maybe a second. Compiling them all would take longer than compiling most kernels.
static bool is_needed(const TtTranslator *t, const char *line) {
    TtCxxLexer lexer = {line, 0};
    if (strncmp(line, "TT_", 3) != 0)
        return true;
    TtCxxToken macro = tt_cxx_next(&lexer);
    if (!tt_cxx_is(&macro, "TT_LIBM TT_LIBM2 TT_REAL TT_EXACT TT_TEST TT_INTEGER TT_FUNCTION "
                           "TT_GENERIC TT_NARROW"))
        return true;
    for (int commas = 0; commas < 2;) {
        TtCxxToken token = tt_cxx_next(&lexer);
        if (token.kind == TT_CXX_END || token.line > 0)
            break;
        bool is_result_type = commas == 0 && tt_cxx_is(&macro, "TT_FUNCTION");
        if (!is_result_type && tt_map_get(&t->words, token.text, token.length))
            return true;
        commas += tt_cxx_is(&token, ",");
    }
    return false;
}

static void write_library(const TtTranslator *t, TtText *out) {
    const char *const parts[] = {
        tt_embedded_host_h,
        tt_embedded_runtime_hpp,
        tt_embedded_numbers_hpp,
        t->is_metal ? tt_embedded_metal_types_hpp : tt_embedded_cuda_types_hpp,
        t->is_metal ? tt_embedded_metal_maths_hpp : tt_embedded_cuda_maths_hpp,
        t->is_metal ? tt_embedded_metal_groups_hpp : tt_embedded_cuda_groups_hpp};
    tt_text_puts(out, t->is_metal ? "#define TT_METAL\n" : "");
    if (tt_map_get(&t->words, "volatile", strlen("volatile")))
        tt_text_puts(out, "#define TT_USES_VOLATILE\n");
    tt_cxx_write_line(out, 1, TT_LIBRARY_FILE);
    for (size_t i = 0; i < TT_COUNT(parts); i++) {
        for (const char *line = parts[i]; *line;) {
            size_t length = strcspn(line, "\n");
            tt_text_append(out, line, is_needed(t, line) ? length : 0);
            tt_text_putc(out, '\n');
            line += length + (line[length] == '\n');
        }
    }
}

// Of the directives between two tokens, only this one changes what the kernel computes.
static bool write_packing(const TtCxxToken *token, TtText *out) {
    TtCxxLexer lexer = {token[-1].text + token[-1].length, 0};
    bool wrote = false;
    for (TtCxxToken found; (found = tt_cxx_next(&lexer)).kind == TT_CXX_DIRECTIVE;) {
        TtCxxLexer inside = {found.text + 1, 0};
        TtCxxToken verb = tt_cxx_next(&inside), object = tt_cxx_next(&inside);
        if (tt_cxx_is(&verb, "pragma") && tt_cxx_is(&object, "pack")) {
            tt_text_printf(out, "\n%.*s\n", TT_CXX_TEXT(&found));
            wrote = true;
        }
    }
    return wrote;
}

static void write_tokens(const TtTranslator *t, TtText *out) {
    const TtCxxToken *last = NULL;
    for (size_t at = 1; at + 1 < t->tokens->count; at++) {
        const TtCxxToken *token = &t->items[at];
        const TtTokenEdit *edit = &t->edits[at];
        if (write_packing(token, out))
            last = NULL;
        if (edit->instead && !*edit->instead && !edit->after)
            continue;
        if (!last || last->file != token->file || token->line - last->line > 1)
            tt_cxx_write_line(out, token->line, token->file);
        else if (token->line != last->line)
            tt_text_putc(out, '\n');
        else if (last->text + last->length != token->text)
            tt_text_putc(out, ' ');
        if (edit->instead)
            tt_text_puts(out, edit->instead);
        else
            tt_text_append(out, token->text, token->length);
        tt_text_puts(out, edit->after ? edit->after : "");
        last = token;
    }
}

// It stands on the kernel's own line, since what goes wrong here is wrong with its parameters.
static void write_call(const TtTranslator *t, TtText *out) {
    const TtCxxToken *name = &t->items[t->outline->kernel->name];
    tt_cxx_write_line(out, name->line, name->file);
    tt_text_printf(out,
                   "extern \"C\" TT_EXPORT void tt_emulated_start(void **arguments) { "
                   "tt_emu::call(&::%s, arguments); }\n",
                   tt_text_string(&t->outline->expression));
}

static bool translate(TtTranslator *t, TtText *out) {
    const TtCxxDeclaration *first = t->outline->declarations, *end = first + t->outline->count;
    for (const TtCxxDeclaration *d = first; d < end; d++)
        if (d->is_used && !survey(t, d))
            return false;
    for (const TtCxxDeclaration *d = first; d < end; d++) {
        if (is_wanted(t, d))
            rewrite(t, d);
        else
            tt_rewrite_drop(t, d->first, d->end);
    }
    write_library(t, out);
    write_tokens(t, out);
    write_call(t, out);
    return !(t->out_of_memory || out->failed) || tt_fail_memory(t->error);
}

bool tt_translate_source(const TtSourceOutline *outline, TtDialect dialect, TtText *out,
                         TtError *error) {
    TtTranslator t = {.outline = outline,
                      .tokens = &outline->tokens,
                      .items = outline->tokens.items,
                      .is_metal = dialect == TT_DIALECT_METAL,
                      .edits = calloc(outline->tokens.count, sizeof *t.edits),
                      .error = error};
    bool ok = t.edits ? translate(&t, out) : tt_fail_memory(error);
    free(t.edits);
    tt_map_free(&t.words);
    tt_map_free(&t.members);
    tt_map_free(&t.types);
    tt_map_free(&t.collectives);
    tt_arena_free(&t.arena);
    return ok;
}
