// Tells a mistake in a source from a feature that the emulation lacks, by the compiler's log.
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "gpu/emulate/source/translate.h"

// What the vendors' libraries have and ours may not, as patterns for fnmatch().
static const char *const metal_names[] = {
    "texture*",        "depth2d*",    "depthcube*",  "sampler",
    "access",          "imageblock*", "raytracing",  "*acceleration_structure",
    "*function_table", "mpp",         "tensor*",     "*extents",
    "execution_*",     "simd_*",      "simdgroup_*", "quad_*",
    "atomic_*",        "memory_*",    "pack_*",      "unpack_*",
    "packed_*",        "is_*",        "make_*",      "add_*",
    "remove_*",        "*_t",         "*_v",         "__*",
    "os_log*",         "M_*_[FH]",    "FLT_*",       "HALF_*",
    "BFLT_*",          "uniform",     "array_ref",   "declval",
    "determinant",     "faceforward", "reflect",     "refract",
    "ilogb",           "nextafter",   "tanpi",       "fmedian3",
    "madsat",          "dfd[xy]",     "fwidth",      "bfloat[234]x[234]",
    "conjunction",     "disjunction", NULL};
static const char *const cuda_names[] = {"__*",
                                         "cu[a-z]*",
                                         "CU*",
                                         "nv*",
                                         "wmma",
                                         "cooperative_groups",
                                         "cg",
                                         "cub",
                                         "thrust",
                                         "std",
                                         "at",
                                         "c10",
                                         "torch",
                                         "tex[123]D*",
                                         "texture",
                                         "texCubemap*",
                                         "surf*",
                                         "atomic*",
                                         "make_*",
                                         "clock",
                                         "clock64",
                                         "malloc",
                                         "free",
                                         "alloca",
                                         "h2*",
                                         "hexp10",
                                         "hlog10",
                                         "erf*",
                                         "normcdf*",
                                         "norm[34]d*",
                                         "normf",
                                         "rnorm*",
                                         "rhypot*",
                                         "cyl_bessel_*",
                                         "[jy][01n]",
                                         "[jy][01n]f",
                                         "sincos*",
                                         "frexp",
                                         "modf",
                                         "remquo*",
                                         "scalb*",
                                         "ilogb*",
                                         "logb*",
                                         "l*rint*",
                                         "l*round*",
                                         "nan",
                                         "u*ll[mM][ai][xn]",
                                         "um[ai][xn]",
                                         "M_*",
                                         "FLT_*",
                                         "DBL_*",
                                         "*_t",
                                         NULL};

typedef struct {
    const char *file;
    size_t file_length;
    uint32_t line;
    const char *text; // what follows the place
    size_t length;
} LogLine;

// Reads `FILE:LINE:COLUMN: TEXT`.
static LogLine read_line(const char *start, size_t length) {
    for (const char *colon = start; (colon = memchr(colon, ':', length - (size_t)(colon - start)));
         colon++) {
        size_t place = strspn(colon, ":0123456789");
        if (place > 2 && colon[place - 1] == ':' && colon[place] == ' ')
            return (LogLine){start, (size_t)(colon - start), (uint32_t)strtoul(colon + 1, NULL, 10),
                             colon + place + 1, length - (size_t)(colon + place + 1 - start)};
    }
    return (LogLine){0};
}

static bool is_users(const LogLine *line) {
    return line->line && strncmp(line->file, TT_LIBRARY_FILE, strlen(TT_LIBRARY_FILE)) != 0;
}

// The first error. If that is in our library, it gets the line from which the user came there,
// which gcc gives before it and clang after.
static LogLine first_error(const char *log) {
    static const char mark[] = "error: ", fatal[] = "fatal ";
    LogLine error = {0}, users = {0};
    for (const char *at = log; *at && !(error.line && users.line);) {
        size_t length = strcspn(at, "\n");
        LogLine line = read_line(at, length);
        at += length + (at[length] == '\n');
        if (line.line && strncmp(line.text, fatal, strlen(fatal)) == 0) {
            line.text += strlen(fatal);
            line.length -= strlen(fatal);
        }
        bool is_error = !error.line && line.line && strncmp(line.text, mark, strlen(mark)) == 0;
        if (is_error)
            error = line;
        if (is_users(&line) && (is_error || !users.line))
            users = line;
    }
    if (error.line)
        error = (LogLine){users.file, users.file_length, users.line, error.text + strlen(mark),
                          error.length - strlen(mark)};
    return error;
}

static bool is_vendors(const char *name, TtDialect dialect) {
    const char *const *pattern = dialect == TT_DIALECT_METAL ? metal_names : cuda_names;
    while (*pattern && fnmatch(*pattern, name, 0) != 0)
        pattern++;
    return *pattern != NULL;
}

static bool says(const char *message, const char *const *phrases) {
    while (*phrases && !strstr(message, *phrases))
        phrases++;
    return *phrases != NULL;
}

// Sets `name` to what the message calls unknown, if that is the vendor's.
static bool misses_feature(const char *message, TtDialect dialect, char name[static 128]) {
    static const char *const unknown[] = {
        "not declared",      "not been declared",    "does not name a",
        "no arguments to",   "undeclared",           "unknown type",
        "no template named", "not a namespace-name", NULL};
    static const char *const in_library[] = {
        "of 'std'",         "of 'metal",       "of 'cuda", "namespace 'std'",
        "namespace 'metal", "namespace 'cuda", NULL};
    const char *quote = strchr(message, '\'');
    if (!quote || sscanf(quote, "'%127[^']'", name) != 1)
        return false;
    return says(message, in_library) || (says(message, unknown) && is_vendors(name, dialect));
}

// The first of the words on the error's line, or NULL.
static const TtCxxToken *find_on_line(const TtSourceOutline *outline, const TtError *error,
                                      const char *words) {
    const TtCxxToken *token = outline->tokens.items, *end = token + outline->tokens.count;
    for (; token < end; token++)
        if (token->line == error->position.line && strcmp(token->file, error->path) == 0 &&
            tt_cxx_is(token, words))
            return token;
    return NULL;
}

bool tt_explain_compile_error(const TtSourceOutline *outline, TtDialect dialect, const char *log,
                              TtError *error) {
    LogLine line = first_error(log);
    if (!line.text)
        return false;
    static const char *const overloads[] = {"redefinition of", "cannot be overloaded",
                                            "cannot be redeclared", NULL};
    char path[sizeof error->path], name[128];
    snprintf(path, sizeof path, "%.*s", (int)line.file_length, line.file ? line.file : "");
    const TtSource file = {.path = path};
    tt_fail(error, TT_FAILED, "%.*s", (int)line.length, line.text);
    tt_error_locate(error, &file, (TtPosition){line.line, 0});
    // An error about a namespace may not quote it.
    const TtCxxToken *library = find_on_line(
        outline, error, "nvcuda wmma cooperative_groups cub thrust cute cutlass mpp raytracing");
    if (strstr(error->message, "poisoned"))
        tt_fail(error, TT_FAILED, "Metal has no `double` and no `goto`");
    else if (library)
        tt_fail(error, TT_UNSUPPORTED, "the emulation does not support `%.*s`",
                TT_CXX_TEXT(library));
    else if (misses_feature(error->message, dialect, name))
        tt_fail(error, TT_UNSUPPORTED, "the emulation does not support `%s`", name);
    else if (dialect == TT_DIALECT_METAL && says(error->message, overloads) &&
             find_on_line(outline, error, "device constant threadgroup thread"))
        tt_fail(error, TT_UNSUPPORTED,
                "the emulation does not support overloads that differ only in an address space");
    tt_error_locate(error, &file, (TtPosition){line.line, 0});
    return true;
}
