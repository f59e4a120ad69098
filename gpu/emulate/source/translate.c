#include "gpu/emulate/source/translate.h"

#include <stdlib.h>
#include <string.h>

#include "gpu/generate/embedded.h"
#include "ir/base/map.h"

#define INTEGER_WORDS                                                                              \
    "int uint long ulong short ushort char uchar unsigned signed size_t int8_t uint8_t int16_t "   \
    "uint16_t int32_t uint32_t int64_t uint64_t"
#define ADDRESS_SPACES "device constant threadgroup thread"

// What is written for a token. Each may be NULL.
typedef struct {
    const char *instead, *after;
} TokenEdit;

typedef struct {
    const TtSourceOutline *outline;
    const TtCxxTokens *tokens;
    const TtCxxToken *items;
    bool is_metal;
    TokenEdit *edits;
    TtMap words, members; // that the kernel uses, and that its structs declare
    TtArena arena;
    bool out_of_memory;
    TtError *error;
} Translator;

static const char *format(Translator *t, const char *pattern, ...) TT_PRINTF(2, 3);
static const char *format(Translator *t, const char *pattern, ...) {
    TtText text = {0};
    va_list arguments;
    va_start(arguments, pattern);
    tt_text_vprintf(&text, pattern, arguments);
    va_end(arguments);
    const char *copy = tt_arena_string(&t->arena, tt_text_string(&text), text.length);
    t->out_of_memory |= text.failed || !copy;
    tt_text_free(&text);
    return copy ? copy : "";
}

static void drop(Translator *t, size_t first, size_t end) {
    for (; first < end; first++)
        t->edits[first].instead = "";
}

static void add_after(Translator *t, size_t at, const char *text) {
    t->edits[at].after = format(t, "%s%s", t->edits[at].after ? t->edits[at].after : "", text);
}

// ---- Shared variables ----

// The first token of the declaration that has a specifier at `at`, or 0 if that is no statement.
static size_t statement_start(const Translator *t, size_t at) {
    for (;;) {
        const TtCxxToken *before = &t->items[at - 1];
        if (before->kind == TT_CXX_END || tt_cxx_is(before, "; { } :"))
            return at;
        size_t open = before->partner;
        if (before->kind == TT_CXX_WORD && !tt_cxx_is(before, "typedef using return"))
            at--;
        else if (tt_cxx_is(before, ")") && tt_cxx_skip_attribute(t->tokens, open - 1) == at)
            at = open - 1;
        else
            return 0;
    }
}

// The name in a declarator that ends at `end`, or 0 if it declares a reference or a function.
static size_t declared_name(const Translator *t, size_t at, size_t end, size_t keyword) {
    size_t name = 0;
    while (at < end) {
        const TtCxxToken *token = &t->items[at];
        size_t next = tt_cxx_skip_attribute(t->tokens, at);
        // In Metal, `threadgroup T *p` says where p points, and not where it is.
        if (next == at &&
            (tt_cxx_is(token, "& ( =") || (t->is_metal && at > keyword && tt_cxx_is(token, "*"))))
            return 0;
        if (next == at && token->kind == TT_CXX_WORD)
            name = at;
        at = next != at ? next : t->items[tt_cxx_close_angle(t->tokens, at)].partner + 1;
    }
    return name;
}

// `__shared__ float a[4];` becomes a typedef, and a reference to memory that the machine watches.
static bool rewrite_shared(Translator *t, size_t keyword) {
    size_t first = statement_start(t, keyword), end = keyword;
    while (t->items[end].kind != TT_CXX_END && !tt_cxx_is(&t->items[end], "; ) ] }"))
        end = t->items[end].partner + 1;
    if (!first || !tt_cxx_is(&t->items[end], ";"))
        return false;
    for (size_t at = first; at < end; at = tt_cxx_item_end(t->tokens, at, end) + 1)
        if (!declared_name(t, at, tt_cxx_item_end(t->tokens, at, end), keyword))
            return false;
    for (size_t at = first; at < end; at++) {
        drop(t, at, tt_cxx_skip_attribute(t->tokens, at));
        if (tt_cxx_is(&t->items[at], "static extern"))
            drop(t, at, at + 1);
    }
    t->edits[keyword].instead = "typedef";
    for (size_t at = first; at < end; at = tt_cxx_item_end(t->tokens, at, end) + 1) {
        size_t name = declared_name(t, at, tt_cxx_item_end(t->tokens, at, end), keyword);
        const TtCxxToken *token = &t->items[name];
        const char *type = t->edits[name].instead = format(t, "tt_shared_%zu", name);
        const char *memory =
            tt_cxx_is(token + 1, "[") && tt_cxx_is(token + 2, "]")
                ? format(t, "share_dynamic(\"%.*s\")", TT_CXX_TEXT(token))
                : format(t, "share(\"%.*s\", sizeof(%s))", TT_CXX_TEXT(token), type);
        add_after(t, end,
                  format(t, " static %s &%.*s = *(%s *)tt_emu::%s;", type, TT_CXX_TEXT(token), type,
                         memory));
    }
    return true;
}

// ---- Casts from floats to integers ----

static bool starts_operand(const TtCxxToken *token) {
    return token->kind == TT_CXX_WORD ? !tt_cxx_is(token, "const noexcept sizeof " ADDRESS_SPACES)
                                      : tt_cxx_is(token, "( - * ::");
}

static void wrap_operand(Translator *t, size_t open, size_t first, size_t end) {
    TtText type = {0};
    tt_cxx_write(&type, t->tokens, first, end);
    t->out_of_memory |= type.failed;
    add_after(t, open, format(t, "tt_emu::operand_for<%s>(", tt_text_string(&type)));
    t->edits[t->items[open].partner].instead = "))";
    tt_text_free(&type);
}

// In `T(x)` and `static_cast<T>(x)`, x has to be one expression that is not a plain number.
static bool is_cast_operand(const Translator *t, size_t open) {
    const TtCxxToken *token = &t->items[open];
    size_t close = token->partner;
    return tt_cxx_is(token, "(") && close > open + 1 &&
           !(close == open + 2 && token[1].kind == TT_CXX_NUMBER) &&
           tt_cxx_item_end(t->tokens, open + 1, close) == close;
}

static void rewrite_cast(Translator *t, size_t at) {
    const TtCxxToken *token = &t->items[at], *before = token - 1;
    size_t end = at;
    while (tt_cxx_is(&t->items[end], INTEGER_WORDS))
        end++;
    const TtCxxToken *after = &t->items[end];
    if (tt_cxx_is(token, "static_cast") && tt_cxx_is(token + 1, "<")) {
        size_t close = tt_cxx_close_angle(t->tokens, at + 1);
        bool plain = close == at + 3 ? !tt_cxx_is(token + 2, "float half void bool")
                                     : tt_cxx_is(token + 2, INTEGER_WORDS) &&
                                           tt_cxx_is(&t->items[close - 1], INTEGER_WORDS);
        if (plain && is_cast_operand(t, close + 1))
            wrap_operand(t, close + 1, at + 2, close);
    } else if (end == at + 1 && is_cast_operand(t, end)) {
        bool declares = (before->kind == TT_CXX_WORD && !tt_cxx_is(before, "return")) ||
                        tt_cxx_is(&t->items[after->partner + 1], "( [ =");
        if (!declares)
            wrap_operand(t, end, at, end);
    } else if (end > at && tt_cxx_is(before, "(") && tt_cxx_is(after, ")") &&
               (before[-1].kind != TT_CXX_WORD || tt_cxx_is(before - 1, "return")) &&
               starts_operand(after + 1)) {
        add_after(t, end, "(tt_emu::Converted<");
        for (size_t i = at; i < end; i++)
            add_after(t, end, format(t, " %.*s", TT_CXX_TEXT(&t->items[i])));
        add_after(t, end, ">)");
    }
}

// ---- Metal ----

static bool has_const(const TtCxxToken *keyword) {
    for (const TtCxxToken *token = keyword - 1; token->kind == TT_CXX_WORD; token--)
        if (tt_cxx_is(token, "const"))
            return true;
    int depth = 0;
    for (const TtCxxToken *token = keyword + 1; token->kind != TT_CXX_END; token++) {
        depth += tt_cxx_is(token, "<") - tt_cxx_is(token, ">");
        if (depth < 0 || (depth == 0 && token->kind == TT_CXX_MARK && !tt_cxx_is(token, ":: >")))
            break;
        if (depth == 0 && tt_cxx_is(token, "const"))
            return true;
    }
    return false;
}

// Metal has no double, and has suffixes for its 16-bit floats.
static void rewrite_number(Translator *t, size_t at) {
    const char *text = format(t, "%.*s", TT_CXX_TEXT(&t->items[at]));
    int length = (int)strlen(text);
    bool hex = length > 1 && (text[1] | 32) == 'x';
    if (!strpbrk(text, hex ? "pP" : ".eEhH"))
        return;
    char last = (char)(text[length - 1] | 32);
    const char *suffix = strpbrk(text, hex ? "pP" : ".eE") ? "f" : "";
    if (last == 'h')
        t->edits[at].instead = format(t, "half(%.*s%s)", length - 1, text, suffix);
    else if (last == 'f' && (text[length - 2] | 32) == 'b')
        t->edits[at].instead = format(t, "bfloat(%.*sf)", length - 2, text);
    else if (last != 'f')
        t->edits[at].instead = format(t, "%sf", text);
}

static bool is_assignment(const TtCxxToken *token) {
    return tt_cxx_is(token, "= += -= *= /= %= &= |= ^=") ||
           (tt_cxx_is(token, "< >") && tt_cxx_is(token + 1, "<= >="));
}

static void rewrite_swizzle(Translator *t, size_t at) {
    const TtCxxToken *token = &t->items[at];
    const char *letters = strspn(token->text, "xyzw") >= token->length ? "xyzw" : "rgba";
    if (token->length < 2 || token->length > 4 || strspn(token->text, letters) < token->length ||
        tt_cxx_is(token + 1, "(") || tt_map_get(&t->members, token->text, token->length))
        return;
    const char *lanes = "";
    for (uint32_t i = 0; i < token->length; i++)
        lanes = format(t, "%s%s%d", lanes, i ? "," : "",
                       (int)(strchr(letters, token->text[i]) - letters));
    t->edits[at].instead = format(t, "tt_%s(tt_emu::Indices<%s>())",
                                  is_assignment(token + 1) ? "write" : "read", lanes);
}

static void rewrite_metal(Translator *t, size_t at) {
    const TtCxxToken *token = &t->items[at];
    if (token->kind == TT_CXX_NUMBER)
        rewrite_number(t, at);
    else if (tt_cxx_is(token, "[ coherent"))
        drop(t, at, tt_cxx_skip_attribute(t->tokens, at));
    else if (tt_cxx_is(token - 1, ". ->"))
        rewrite_swizzle(t, at);
    else if (tt_cxx_is(token, "constant"))
        t->edits[at].instead = has_const(token) ? "" : "const";
    else if (tt_cxx_is(token, "kernel device thread") ||
             (tt_cxx_is(token, "threadgroup") && !rewrite_shared(t, at)))
        drop(t, at, at + 1);
}

// Functions that differ only in their address spaces are one function here.
static bool same_but_for_spaces(const Translator *t, const TtCxxDeclaration *a,
                                const TtCxxDeclaration *b) {
    for (size_t i = a->first, j = b->first;; i++, j++) {
        while (i < a->end && tt_cxx_is(&t->items[i], ADDRESS_SPACES " const"))
            i++;
        while (j < b->end && tt_cxx_is(&t->items[j], ADDRESS_SPACES " const"))
            j++;
        if (i == a->end || j == b->end || !tt_cxx_same(&t->items[i], &t->items[j]))
            return i == a->end && j == b->end && strcmp(a->scope, b->scope) == 0;
    }
}

// ---- Declarations ----

static bool is_wanted(const Translator *t, const TtCxxDeclaration *d) {
    if (!d->is_used || (d->is_alias && tt_cxx_is(&t->items[d->name], INTEGER_WORDS)))
        return false;
    for (const TtCxxDeclaration *earlier = t->outline->declarations;
         t->is_metal && d->parameters && d->body && earlier < d; earlier++)
        if (earlier->is_used && same_but_for_spaces(t, earlier, d))
            return false;
    return true;
}

static void note(Translator *t, TtMap *map, const TtCxxToken *token) {
    void **slot = tt_map_put(map, token->text, token->length);
    if (slot)
        *slot = t;
    t->out_of_memory |= !slot;
}

static void note_members(Translator *t, size_t keyword) {
    size_t open = keyword;
    while (t->items[open].kind != TT_CXX_END && !tt_cxx_is(&t->items[open], "{ ; ) ] } , >"))
        open = t->items[open].partner + 1;
    if (!tt_cxx_is(&t->items[open], "{"))
        return;
    for (size_t at = open + 1; at < t->items[open].partner; at = t->items[at].partner + 1)
        if (t->items[at].kind == TT_CXX_WORD && !tt_cxx_is(&t->items[at - 1], "."))
            note(t, &t->members, &t->items[at]);
}

// The host would take some of these for its own, so they cannot be left to its compiler.
static bool survey(Translator *t, const TtCxxDeclaration *d) {
    for (size_t at = d->first; at < d->end; at++) {
        const TtCxxToken *token = &t->items[at];
        if (tt_cxx_is(token, "asm __asm __asm__ function_constant")) {
            tt_fail(t->error, TT_UNSUPPORTED, "the emulation does not support `%.*s`",
                    TT_CXX_TEXT(token));
            return tt_cxx_locate(t->error, token);
        }
        if (token->kind == TT_CXX_WORD)
            note(t, &t->words, token);
        if (tt_cxx_is(token, "struct class union"))
            note_members(t, at);
    }
    return true;
}

static void rewrite(Translator *t, const TtCxxDeclaration *d) {
    for (size_t at = d->first; at < d->end; at++) {
        if (t->edits[at].instead)
            continue;
        if (t->items[at].kind == TT_CXX_WORD)
            rewrite_cast(t, at);
        if (t->is_metal)
            rewrite_metal(t, at);
        else if (tt_cxx_is(&t->items[at], "__shared__"))
            rewrite_shared(t, at);
        else if (tt_cxx_is(&t->items[at], "__noinline__"))
            drop(t, at, at + 1);
    }
    if (d == t->outline->kernel)
        t->edits[t->items[d->body].partner].instead = "tt_emu::reach_end(); }";
}

// ---- Writing ----

// A line of the library that starts with TT_ and a name in lower case defines that function, and
// maybe a second. Compiling them all would take longer than compiling most kernels.
static bool is_needed(const Translator *t, const char *line) {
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

static void write_library(const Translator *t, TtText *out) {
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

static void write_tokens(const Translator *t, TtText *out) {
    const TtCxxToken *last = NULL;
    for (size_t at = 1; at + 1 < t->tokens->count; at++) {
        const TtCxxToken *token = &t->items[at];
        const TokenEdit *edit = &t->edits[at];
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
static void write_call(const Translator *t, TtText *out) {
    const TtCxxToken *name = &t->items[t->outline->kernel->name];
    tt_cxx_write_line(out, name->line, name->file);
    tt_text_printf(out,
                   "extern \"C\" TT_EXPORT void tt_emulated_start(void **arguments) { "
                   "tt_emu::call(&::%s, arguments); }\n",
                   tt_text_string(&t->outline->expression));
}

static bool translate(Translator *t, TtText *out) {
    const TtCxxDeclaration *first = t->outline->declarations, *end = first + t->outline->count;
    for (const TtCxxDeclaration *d = first; d < end; d++)
        if (d->is_used && !survey(t, d))
            return false;
    for (const TtCxxDeclaration *d = first; d < end; d++) {
        if (is_wanted(t, d))
            rewrite(t, d);
        else
            drop(t, d->first, d->end);
    }
    write_library(t, out);
    write_tokens(t, out);
    write_call(t, out);
    return !(t->out_of_memory || out->failed) || tt_fail_memory(t->error);
}

bool tt_translate_source(const TtSourceOutline *outline, TtDialect dialect, TtText *out,
                         TtError *error) {
    Translator t = {.outline = outline,
                    .tokens = &outline->tokens,
                    .items = outline->tokens.items,
                    .is_metal = dialect == TT_DIALECT_METAL,
                    .edits = calloc(outline->tokens.count, sizeof *t.edits),
                    .error = error};
    bool ok = t.edits ? translate(&t, out) : tt_fail_memory(error);
    free(t.edits);
    tt_map_free(&t.words);
    tt_map_free(&t.members);
    tt_arena_free(&t.arena);
    return ok;
}
