#include "gpu/emulate/source/rewrite.h"

const char *tt_rewrite_format(TtTranslator *t, const char *pattern, ...) {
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

void tt_rewrite_note(TtTranslator *t, TtMap *map, const TtCxxToken *token) {
    void **slot = tt_map_put(map, token->text, token->length);
    if (slot)
        *slot = t;
    t->out_of_memory |= !slot;
}

void tt_rewrite_drop(TtTranslator *t, size_t first, size_t end) {
    for (; first < end; first++)
        t->edits[first] = (TtTokenEdit){.instead = ""};
}

void tt_rewrite_after(TtTranslator *t, size_t at, const char *text) {
    t->edits[at].after =
        tt_rewrite_format(t, "%s%s", t->edits[at].after ? t->edits[at].after : "", text);
}

// ---- Shared variables ----

// The first token of the declaration that has a specifier at `at`, or 0 if that is no statement.
static size_t statement_start(const TtTranslator *t, size_t at) {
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
static size_t declared_name(const TtTranslator *t, size_t at, size_t end, size_t keyword) {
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
bool tt_rewrite_shared(TtTranslator *t, size_t keyword) {
    size_t first = statement_start(t, keyword), end = keyword;
    while (t->items[end].kind != TT_CXX_END && !tt_cxx_is(&t->items[end], "; ) ] }"))
        end = t->items[end].partner + 1;
    if (!first || !tt_cxx_is(&t->items[end], ";"))
        return false;
    for (size_t at = first; at < end; at = tt_cxx_item_end(t->tokens, at, end) + 1)
        if (!declared_name(t, at, tt_cxx_item_end(t->tokens, at, end), keyword))
            return false;
    for (size_t at = first; at < end; at++) {
        tt_rewrite_drop(t, at, tt_cxx_skip_attribute(t->tokens, at));
        if (tt_cxx_is(&t->items[at], "static extern"))
            tt_rewrite_drop(t, at, at + 1);
    }
    t->edits[keyword].instead = "typedef";
    for (size_t at = first; at < end; at = tt_cxx_item_end(t->tokens, at, end) + 1) {
        size_t name = declared_name(t, at, tt_cxx_item_end(t->tokens, at, end), keyword);
        const TtCxxToken *token = &t->items[name];
        const char *type = t->edits[name].instead = tt_rewrite_format(t, "tt_shared_%zu", name);
        const char *memory =
            tt_cxx_is(token + 1, "[") && tt_cxx_is(token + 2, "]")
                ? tt_rewrite_format(t, "share_dynamic(\"%.*s\")", TT_CXX_TEXT(token))
                : tt_rewrite_format(t, "share(\"%.*s\", sizeof(%s))", TT_CXX_TEXT(token), type);
        tt_rewrite_after(t, end,
                         tt_rewrite_format(t, " static %s &%.*s = *(%s *)tt_emu::%s;", type,
                                           TT_CXX_TEXT(token), type, memory));
    }
    return true;
}

// ---- Casts from floats to integers ----

static bool starts_operand(const TtCxxToken *token) {
    return token->kind == TT_CXX_WORD
               ? !tt_cxx_is(token, "const noexcept sizeof device constant threadgroup thread")
               : tt_cxx_is(token, "( - * ::");
}

static void wrap_operand(TtTranslator *t, size_t open, size_t first, size_t end) {
    TtText type = {0};
    tt_cxx_write(&type, t->tokens, first, end);
    t->out_of_memory |= type.failed;
    tt_rewrite_after(t, open,
                     tt_rewrite_format(t, "tt_emu::operand_for<%s>(", tt_text_string(&type)));
    t->edits[t->items[open].partner].instead = "))";
    tt_text_free(&type);
}

// In `T(x)` and `static_cast<T>(x)`, x has to be one expression that is not a plain number.
static bool is_cast_operand(const TtTranslator *t, size_t open) {
    const TtCxxToken *token = &t->items[open];
    size_t close = token->partner;
    return tt_cxx_is(token, "(") && close > open + 1 &&
           !(close == open + 2 && (token[1].kind == TT_CXX_NUMBER ||
                                   tt_cxx_is(token + 1, "float half " TT_INTEGER_WORDS))) &&
           !tt_cxx_is(token + 1, "{") && !tt_cxx_is(&t->items[close - 1], ".") &&
           tt_cxx_item_end(t->tokens, open + 1, close) == close;
}

void tt_rewrite_cast(TtTranslator *t, size_t at) {
    const TtCxxToken *token = &t->items[at], *before = token - 1;
    size_t end = at;
    while (tt_cxx_is(&t->items[end], TT_INTEGER_WORDS))
        end++;
    // Such a name may be a variable's elsewhere, as in `(T) * x`.
    bool is_named = end == at && tt_map_get(&t->types, token->text, token->length) &&
                    !tt_cxx_is(before, ". -> ::") &&
                    !(tt_cxx_is(token + 1, ")") && tt_cxx_is(token + 2, "- *"));
    end += is_named;
    const TtCxxToken *after = &t->items[end];
    if (tt_cxx_is(token, "static_cast") && tt_cxx_is(token + 1, "<")) {
        size_t close = tt_cxx_close_angle(t->tokens, at + 1);
        bool plain = close == at + 3 ? !tt_cxx_is(token + 2, "float half void bool")
                                     : tt_cxx_is(token + 2, TT_INTEGER_WORDS) &&
                                           tt_cxx_is(&t->items[close - 1], TT_INTEGER_WORDS);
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
        tt_rewrite_after(t, end, "(tt_emu::Through<");
        for (size_t i = at; i < end; i++)
            tt_rewrite_after(t, end, tt_rewrite_format(t, " %.*s", TT_CXX_TEXT(&t->items[i])));
        tt_rewrite_after(t, end, ">)");
    }
}
