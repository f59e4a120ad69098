#include "gpu/source/types.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_LOOKUPS = 64 }; // aliases may go round in a circle

typedef struct {
    const TtSourceOutline *outline;
    TtDialect dialect;
    TtCxxType *type;
    int lookups;
} TypeReader;

static const struct {
    const char *names;
    int kind;
    TtElement element;
} numbers[] = {
    {"bool", TT_CXX_UNSIGNED, TT_I1},
    {"char int8_t", TT_CXX_SIGNED, TT_I8},
    {"uchar uint8_t", TT_CXX_UNSIGNED, TT_I8},
    {"short int16_t", TT_CXX_SIGNED, TT_I16},
    {"ushort uint16_t", TT_CXX_UNSIGNED, TT_I16},
    {"int int32_t signed", TT_CXX_SIGNED, TT_I32},
    {"uint uint32_t unsigned", TT_CXX_UNSIGNED, TT_I32},
    {"long longlong int64_t ptrdiff_t intptr_t ssize_t", TT_CXX_SIGNED, TT_I64},
    {"ulong ulonglong uint64_t size_t uintptr_t", TT_CXX_UNSIGNED, TT_I64},
    {"half __half", TT_CXX_FLOAT, TT_F16},
    {"bfloat __nv_bfloat16 nv_bfloat16", TT_CXX_FLOAT, TT_BF16},
    {"float", TT_CXX_FLOAT, TT_F32},
    {"double", TT_CXX_FLOAT, TT_F64},
    {"__nv_fp8_e4m3", TT_CXX_FLOAT, TT_F8E4M3FN},
    {"__nv_fp8_e5m2", TT_CXX_FLOAT, TT_F8E5M2},
};

static bool read_scalar(TtCxxType *type, const TtCxxToken *word) {
    for (size_t i = 0; i < TT_COUNT(numbers); i++) {
        if (!tt_cxx_is(word, numbers[i].names))
            continue;
        type->kind = numbers[i].kind;
        type->element = numbers[i].element;
        type->lanes = 1;
        type->bytes = type->alignment = tt_format(type->element)->bytes;
        return true;
    }
    return false;
}

// Three lanes take the room of four in Metal, and are packed in CUDA.
static void make_vector(const TypeReader *r, unsigned lanes, bool packed) {
    TtCxxType *type = r->type;
    packed |= lanes == 3 && r->dialect == TT_DIALECT_CUDA;
    type->lanes = lanes;
    type->bytes *= lanes == 3 && !packed ? 4 : lanes;
    if (!packed)
        type->alignment = r->dialect == TT_DIALECT_CUDA && type->bytes > 16 ? 16 : type->bytes;
}

static bool take_prefix(TtCxxToken *word, const char *prefix) {
    uint32_t length = (uint32_t)strlen(prefix);
    if (word->length <= length || memcmp(word->text, prefix, length) != 0)
        return false;
    word->text += length;
    word->length -= length;
    return true;
}

static bool read_builtin(const TypeReader *r, TtCxxToken word) {
    if (tt_cxx_is(&word, "dim3"))
        word = (TtCxxToken){.text = "uint3", .length = 5};
    bool atomic = take_prefix(&word, "atomic_"), packed = take_prefix(&word, "packed_");
    if (read_scalar(r->type, &word)) {
        r->type->is_atomic |= atomic;
        return true;
    }
    unsigned lanes = (unsigned)(word.text[--word.length] - '0');
    if (lanes < 2 || lanes > 4 || !read_scalar(r->type, &word))
        return false;
    make_vector(r, lanes, packed);
    return true;
}

// `unsigned long long int` and the like. Returns the index after them.
static size_t read_integer_words(const TypeReader *r, size_t at) {
    const TtCxxToken *items = r->outline->tokens.items, *size = &items[at];
    bool is_unsigned = false;
    for (; tt_cxx_is(&items[at], "unsigned signed char short int long const volatile"); at++) {
        is_unsigned |= tt_cxx_is(&items[at], "unsigned");
        if (tt_cxx_is(&items[at], "char short long"))
            size = &items[at];
    }
    read_scalar(r->type, size);
    r->type->kind = is_unsigned ? TT_CXX_UNSIGNED : TT_CXX_SIGNED;
    return at;
}

static void read_tokens(TypeReader *r, size_t at, size_t end, bool has_base);

static bool read_template_argument(TypeReader *r, const TtCxxToken *word) {
    const TtCxxTokens *tokens = &r->outline->tokens;
    size_t formal = r->outline->kernel->generic, actual = r->outline->arguments;
    size_t formals_end = tt_cxx_close_angle(tokens, formal);
    size_t actuals_end = tt_cxx_close_angle(tokens, actual);
    while (formal < formals_end) {
        size_t next = tt_cxx_item_end(tokens, formal + 1, formals_end);
        size_t next_actual = tt_cxx_item_end(tokens, actual + 1, actuals_end);
        if (formal + 2 < next && tt_cxx_same(&tokens->items[formal + 2], word)) {
            if (actual + 1 < actuals_end)
                read_tokens(r, actual + 1, next_actual, false);
            else
                read_tokens(r, formal + 4, next, false); // `typename T = default`
            return true;
        }
        formal = next;
        actual = next_actual;
    }
    return false;
}

static void read_declared(TypeReader *r, const TtCxxToken *word) {
    const TtSourceOutline *o = r->outline;
    for (const TtCxxDeclaration *d = o->declarations; d < o->declarations + o->count; d++) {
        if (!d->name || d->generic || !tt_cxx_same(&o->tokens.items[d->name], word))
            continue;
        if (d->is_class && d->body) {
            r->type->kind = TT_CXX_STRUCT;
            r->type->definition = d;
            return;
        }
        if (d->is_alias) {
            bool is_using = tt_cxx_is(&o->tokens.items[d->first], "using");
            read_tokens(r, is_using ? d->name + 2 : d->first, is_using ? d->end : d->name, false);
            return;
        }
    }
}

// Returns the index after the name, and after its template arguments.
static size_t read_base(TypeReader *r, size_t at) {
    const TtCxxTokens *tokens = &r->outline->tokens;
    const TtCxxToken *word = &tokens->items[at];
    if (tt_cxx_is(word, "unsigned signed char short int long"))
        return read_integer_words(r, at);
    size_t close = tt_cxx_close_angle(tokens, at + 1);
    if (r->lookups++ > MOST_LOOKUPS)
        return at + 1;
    if (close == at + 1) {
        if (!read_template_argument(r, word) && !read_builtin(r, *word))
            read_declared(r, word);
        return at + 1;
    }
    size_t comma = tt_cxx_item_end(tokens, at + 2, close);
    const TtCxxToken *lanes = &tokens->items[comma + 1];
    if (tt_cxx_is(word, "atomic")) {
        read_tokens(r, at + 2, comma, false);
        r->type->is_atomic = true;
    } else if (tt_cxx_is(word, "vec packed_vec") && tt_cxx_is(lanes, "2 3 4")) {
        read_tokens(r, at + 2, comma, false);
        make_vector(r, (unsigned)(*lanes->text - '0'), tt_cxx_is(word, "packed_vec"));
    }
    return close + 1;
}

static void read_tokens(TypeReader *r, size_t at, size_t end, bool has_base) {
    static const char qualifiers[] = "const volatile device constant threadgroup thread struct "
                                     "typename typedef restrict __restrict __restrict__ "
                                     "__grid_constant__";
    const TtCxxTokens *tokens = &r->outline->tokens;
    TtCxxType *type = r->type;
    while (at < end && !tt_cxx_is(&tokens->items[at], "=")) {
        const TtCxxToken *token = &tokens->items[at];
        size_t next = tt_cxx_skip_attribute(tokens, at);
        if (next != at) {
            at = next;
            continue;
        }
        next = token->partner > at ? token->partner + 1 : at + 1;
        type->is_constant |= tt_cxx_is(token, "constant");
        type->pointers +=
            tt_cxx_is(token, "*") || (tt_cxx_is(token, "(") && tt_cxx_is(token + 1, "*"));
        type->is_reference |= tt_cxx_is(token, "&");
        if (tt_cxx_is(token, "["))
            type->count *= token->partner == at + 2 ? strtoul(token[1].text, NULL, 0) & 0xFFFF : 0;
        if (token->kind == TT_CXX_WORD && !tt_cxx_is(token, qualifiers) &&
            !tt_cxx_is(token + 1, "::")) {
            if (has_base)
                type->name = at;
            else
                next = read_base(r, at);
            has_base = true;
        }
        at = next;
    }
}

void tt_cxx_read_type(const TtSourceOutline *outline, TtDialect dialect, size_t first, size_t end,
                      TtCxxType *type) {
    TypeReader reader = {outline, dialect, type, 0};
    type->pointers = 0;
    type->count = 1;
    read_tokens(&reader, first, end, type->name != 0);
}
