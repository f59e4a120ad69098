#include "gpu/source/nvrtc.h"

#include <string.h>

#define PRELUDE_TYPES                                                                              \
    "int8_t uint8_t int16_t uint16_t int32_t uint32_t int64_t uint64_t uintptr_t uint ushort"

// What kernels take from <stdint.h>, <float.h>, <limits.h> and <math.h>.
static const char prelude[] =
    "typedef signed char int8_t; typedef unsigned char uint8_t;\n"
    "typedef short int16_t; typedef unsigned short uint16_t, ushort;\n"
    "typedef int int32_t; typedef unsigned uint32_t, uint;\n"
    "typedef long long int64_t; typedef unsigned long long uint64_t, uintptr_t;\n"
    "namespace std {}\n"
    "#define INFINITY ((float)(1e300 * 1e300))\n"
    "#define NAN __int_as_float(0x7FFFFFFF)\n"
    "#define CUDART_INF_F INFINITY\n"
    "#define CUDART_NAN_F NAN\n"
    "#define FLT_MAX 3.402823466e+38f\n"
    "#define FLT_MIN 1.175494351e-38f\n"
    "#define FLT_EPSILON 1.192092896e-7f\n"
    "#define DBL_MAX 1.7976931348623157e+308\n"
    "#define INT_MAX 2147483647\n"
    "#define INT_MIN (-INT_MAX - 1)\n"
    "#define UINT_MAX 4294967295u\n"
    "#define M_E 2.7182818284590452354\n"
    "#define M_LOG2E 1.4426950408889634074\n"
    "#define M_LN2 0.69314718055994530942\n"
    "#define M_PI 3.14159265358979323846\n"
    "#define M_2_SQRTPI 1.12837916709551257390\n"
    "#define M_SQRT2 1.41421356237309504880\n"
    "#define M_SQRT1_2 0.70710678118654752440\n";

static bool on_one_line(const TtCxxToken *a, const TtCxxToken *b) {
    return a->kind && b->kind && a->line == b->line && strcmp(a->file, b->file) == 0;
}

// NVRTC may take other branches than the outline did, so all that is for the device stays.
static bool is_left_out(const TtSourceOutline *outline, const TtCxxDeclaration *d) {
    const TtCxxToken *items = outline->tokens.items, *first = &items[d->first];
    const TtCxxToken *last = &items[d->end - 1];
    if (on_one_line(first - 1, first) || on_one_line(last, last + 1) ||
        strcmp(first->file, last->file) != 0)
        return false;
    if (d->is_used)
        return d->is_alias && tt_cxx_is(&items[d->name], PRELUDE_TYPES);
    for (const TtCxxToken *token = first; token <= last; token++)
        if (tt_cxx_is(token, "__device__ __global__ __constant__ __shared__") ||
            (token < &items[d->name] && tt_cxx_is(token, "constexpr")))
            return false;
    return true;
}

static bool is_host_line(const TtSourceOutline *outline, const char *file, uint32_t line) {
    const TtCxxToken *items = outline->tokens.items;
    for (size_t i = 0; i < outline->count; i++) {
        const TtCxxDeclaration *d = &outline->declarations[i];
        if (items[d->first].line <= line && line <= items[d->end - 1].line &&
            strcmp(items[d->first].file, file) == 0)
            return is_left_out(outline, d);
    }
    return false;
}

bool tt_source_for_nvrtc(const char *text, const TtSourceOutline *outline, TtText *out,
                         TtError *error) {
    TtCxxLexer lexer = {text, 1};
    TtArena names = {0};
    const char *file = "";
    uint32_t line = 0;
    bool ok = true, is_host = false;
    tt_text_puts(out, prelude);
    for (TtCxxToken token; ok && (token = tt_cxx_next(&lexer)).kind != TT_CXX_END;) {
        if (token.kind == TT_CXX_DIRECTIVE) {
            ok = tt_cxx_obey_line(&token, &lexer, &names, &file);
            line = 0;
            continue;
        }
        if (token.line != line)
            is_host = is_host_line(outline, file, token.line);
        line = token.line;
        if (is_host) {
            tt_text_append(out, text, (size_t)(token.text - text));
            text = lexer.at;
        }
    }
    tt_text_puts(out, text);
    tt_arena_free(&names);
    return (ok && !out->failed) || tt_fail_memory(error);
}
