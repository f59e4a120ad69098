// What Metal has and C++ lacks: address spaces, attributes, literals, swizzles, and lanes that come
// together again by themselves.
#include <string.h>

#include "gpu/emulate/source/rewrite.h"

#define METAL_BUILTIN "__metal_"

static TtCxxDeclaration member_at(const TtTranslator *t, size_t at, size_t end) {
    at += tt_cxx_is(&t->items[at], "public protected private") ? 2 : 0;
    return tt_cxx_read_declaration(t->tokens, at, end);
}

// ---- Loops in which lanes part ways ----

static bool has_collective(const TtTranslator *t, size_t first, size_t end) {
    for (const TtCxxToken *token = &t->items[first]; token < &t->items[end]; token++)
        if (token->kind == TT_CXX_WORD && tt_cxx_is(token + 1, "( <") &&
            (strncmp(token->text, "simd_", 5) == 0 || strncmp(token->text, "quad_", 5) == 0 ||
             tt_cxx_is(token, "simdgroup_barrier") ||
             tt_map_get(&t->collectives, token->text, token->length)))
            return true;
    return false;
}

void tt_note_collectives(TtTranslator *t, const TtCxxDeclaration *d) {
    if (d->parameters && d->name && has_collective(t, d->parameters, d->end))
        tt_rewrite_note(t, &t->collectives, &t->items[d->name]);
    if (!d->is_class || !d->body)
        return;
    size_t end = t->items[d->body].partner;
    for (TtCxxDeclaration member = {.end = d->body + 1}; member.end < end;) {
        member = member_at(t, member.end, end);
        if (member.parameters && member.name && has_collective(t, member.parameters, member.end))
            tt_rewrite_note(t, &t->collectives, &t->items[member.name]);
    }
}

// The machine lets the lanes at the earliest place go first. Without a place to wait at the end of
// a round, those that skip a call late in it would start the next one alone.
static void rewrite_loop(TtTranslator *t, size_t keyword) {
    size_t open = keyword + 1, close = t->items[open].partner, body = close + 1;
    bool is_do = tt_cxx_is(&t->items[body], ";") && tt_cxx_is(&t->items[keyword - 1], "}");
    if (is_do)
        body = t->items[keyword - 1].partner;
    size_t end = t->items[body].partner, branch = body, step = open + 1;
    while (branch < end && !tt_cxx_is(&t->items[branch], "if ? for while switch && ||"))
        branch++;
    if (!tt_cxx_is(&t->items[body], "{") || branch == end || !has_collective(t, branch, end))
        return;
    while (step < close && !tt_cxx_is(&t->items[step], ";"))
        step = t->items[step].partner + 1;
    if (is_do) {
        tt_rewrite_after(t, open, "tt_emu::rejoin(), ");
    } else if (tt_cxx_is(&t->items[keyword], "while")) {
        t->edits[keyword].instead = "for";
        tt_rewrite_after(t, open, ";");
        t->edits[close].instead = "; tt_emu::rejoin())";
    } else if (step < close) {
        t->edits[close].instead =
            tt_cxx_is(&t->items[close - 1], ";") ? "tt_emu::rejoin())" : ", tt_emu::rejoin())";
    }
}

// ---- Single tokens ----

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
static void rewrite_number(TtTranslator *t, size_t at) {
    const char *text = tt_rewrite_format(t, "%.*s", TT_CXX_TEXT(&t->items[at]));
    int length = (int)strlen(text);
    bool hex = length > 1 && (text[1] | 32) == 'x';
    if (!strpbrk(text, hex ? "pP" : ".eEhH"))
        return;
    char last = (char)(text[length - 1] | 32);
    const char *suffix = strpbrk(text, hex ? "pP" : ".eE") ? "f" : "";
    if (last == 'h')
        t->edits[at].instead = tt_rewrite_format(t, "half(%.*s%s)", length - 1, text, suffix);
    else if (last == 'f' && (text[length - 2] | 32) == 'b')
        t->edits[at].instead = tt_rewrite_format(t, "bfloat(%.*sf)", length - 2, text);
    else if (last != 'f')
        t->edits[at].instead = tt_rewrite_format(t, "%sf", text);
}

static bool is_assignment(const TtCxxToken *token) {
    return tt_cxx_is(token, "= += -= *= /= %= &= |= ^=") ||
           (tt_cxx_is(token, "< >") && tt_cxx_is(token + 1, "<= >="));
}

static void rewrite_swizzle(TtTranslator *t, size_t at) {
    const TtCxxToken *token = &t->items[at];
    const char *letters = strspn(token->text, "xyzw") >= token->length ? "xyzw" : "rgba";
    if (token->length < 2 || token->length > 4 || strspn(token->text, letters) < token->length ||
        tt_cxx_is(token + 1, "(") || tt_map_get(&t->members, token->text, token->length))
        return;
    const char *lanes = "";
    for (uint32_t i = 0; i < token->length; i++)
        lanes = tt_rewrite_format(t, "%s%s%d", lanes, i ? "," : "",
                                  (int)(strchr(letters, token->text[i]) - letters));
    t->edits[at].instead = tt_rewrite_format(t, "tt_%s(tt_emu::Indices<%s>())",
                                             is_assignment(token + 1) ? "write" : "read", lanes);
}

// Libraries that add overloads to Metal's own call its builtins, as in `__metal_exp(x, FLAG)`.
static void rewrite_builtin(TtTranslator *t, size_t at) {
    TtCxxToken name = t->items[at];
    size_t close = t->items[at + 1].partner;
    name.text += strlen(METAL_BUILTIN);
    name.length -= (uint32_t)strlen(METAL_BUILTIN);
    tt_rewrite_note(t, &t->words, &name);
    t->edits[at].instead = tt_rewrite_format(t, "metal::%.*s", TT_CXX_TEXT(&name));
    if (tt_cxx_is(&t->items[close - 1],
                  "__METAL_FAST_MATH__ __METAL_PRECISE_MATH__ __METAL_MAYBE_FAST_MATH__"))
        tt_rewrite_drop(t, close - 2, close);
}

// `a[n] = {[0 ... n - 1] = x};` becomes a loop, since g++ has no such initialiser.
static void rewrite_range(TtTranslator *t, size_t brace) {
    const TtCxxToken *open = &t->items[brace + 1], *end = &t->items[t->items[brace].partner];
    size_t dots = brace + 2, name = t->items[brace - 2].partner - 1;
    while (dots < open->partner &&
           !(tt_cxx_is(&t->items[dots], ".") && tt_cxx_is(&t->items[dots + 1], ".")))
        dots++;
    if (dots == open->partner || t->items[name].kind != TT_CXX_WORD || !tt_cxx_is(end + 1, ";"))
        return;
    t->edits[brace].instead = "{}; for (long tt_i =";
    tt_rewrite_drop(t, brace + 1, brace + 2);
    tt_rewrite_drop(t, dots, dots + 3);
    t->edits[dots].instead = "; tt_i <=";
    t->edits[open->partner].instead =
        tt_rewrite_format(t, "; tt_i++) %.*s[tt_i]", TT_CXX_TEXT(&t->items[name]));
    t->edits[t->items[brace].partner].instead = "";
}

void tt_rewrite_metal(TtTranslator *t, size_t at) {
    const TtCxxToken *token = &t->items[at];
    if (token->kind == TT_CXX_NUMBER)
        rewrite_number(t, at);
    else if (tt_cxx_is(token, "{") && tt_cxx_is(token + 1, "[") && tt_cxx_is(token - 1, "=") &&
             tt_cxx_is(token - 2, "]"))
        rewrite_range(t, at);
    else if (tt_cxx_is(token, "[ coherent"))
        tt_rewrite_drop(t, at, tt_cxx_skip_attribute(t->tokens, at));
    else if (tt_cxx_is(token - 1, ". ->"))
        rewrite_swizzle(t, at);
    else if (strncmp(token->text, METAL_BUILTIN, strlen(METAL_BUILTIN)) == 0)
        rewrite_builtin(t, at);
    else if (tt_cxx_is(token, "for while") && tt_cxx_is(token + 1, "("))
        rewrite_loop(t, at);
    else if (tt_cxx_is(token, "constant"))
        t->edits[at].instead = has_const(token) || tt_cxx_is(token - 1, ")") ? "" : "const";
    else if (tt_cxx_is(token, "kernel device thread") ||
             (tt_cxx_is(token, "threadgroup") && !tt_rewrite_shared(t, at)))
        tt_rewrite_drop(t, at, at + 1);
}

// ---- Functions that differ only in their address spaces, which are one function here ----

// The first token from `at` that is written, with the text that it has then.
static TtCxxToken next_written(const TtTranslator *t, size_t *at, size_t end) {
    for (; *at < end; ++*at) {
        const char *instead = t->edits[*at].instead;
        if (!instead)
            return t->items[(*at)++];
        if (*instead) {
            ++*at;
            return (TtCxxToken){TT_CXX_WORD, instead, .length = (uint32_t)strlen(instead)};
        }
    }
    return (TtCxxToken){.text = ""};
}

static bool are_same(const TtTranslator *t, const TtCxxDeclaration *a, const TtCxxDeclaration *b) {
    for (size_t i = a->first, j = b->first;;) {
        TtCxxToken first = next_written(t, &i, a->end), second = next_written(t, &j, b->end);
        if (!tt_cxx_same(&first, &second) || first.kind == TT_CXX_END)
            return tt_cxx_same(&first, &second);
    }
}

static bool is_whole_function(const TtTranslator *t, const TtCxxDeclaration *d) {
    return d->parameters && !tt_cxx_is(&t->items[d->first], ", {") &&
           !tt_cxx_is(&t->items[d->end], ", {");
}

static void merge_members(TtTranslator *t, const TtCxxDeclaration *owner) {
    size_t first = owner->body + 1, end = t->items[owner->body].partner;
    for (TtCxxDeclaration d = {.end = first}; d.end < end;) {
        d = member_at(t, d.end, end);
        for (TtCxxDeclaration earlier = member_at(t, first, end);
             is_whole_function(t, &d) && earlier.first < d.first;
             earlier = member_at(t, earlier.end, end))
            if (are_same(t, &earlier, &d))
                tt_rewrite_drop(t, d.first, d.end);
    }
}

void tt_merge_overloads(TtTranslator *t, const TtCxxDeclaration *d) {
    if (d->is_class && d->body)
        merge_members(t, d);
    for (const TtCxxDeclaration *earlier = t->outline->declarations;
         is_whole_function(t, d) && earlier < d; earlier++)
        if (earlier->is_used && strcmp(earlier->scope, d->scope) == 0 && are_same(t, earlier, d))
            tt_rewrite_drop(t, d->first, d->end);
}
