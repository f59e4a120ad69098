#include "gpu/source/expand.h"

#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#include "gpu/source/tokens.h"
#include "ir/base/file.h"

enum { MOST_BYTES = 32 << 20, DEEPEST = 64, FOLDERS_ABOVE = 6 };

typedef struct OpenFile {
    const char *path;
    struct stat identity;
    const struct OpenFile *includer;
    int depth;
} OpenFile;

typedef struct {
    TtExpansion *out;
    TtDialect dialect;
    TtError *error;
} Expander;

static void write_both(const Expander *e, const char *text, size_t length) {
    tt_text_append(&e->out->whole, text, length);
    tt_text_append(&e->out->own, text, length);
}

static void write_line(const Expander *e, uint32_t line, const char *path) {
    tt_cxx_write_line(&e->out->whole, line, path);
    tt_cxx_write_line(&e->out->own, line, path);
}

static bool starts_with_any(const TtCxxToken *name, const char *const *prefixes) {
    while (*prefixes &&
           !(name->length && strncmp(name->text + 1, *prefixes, strlen(*prefixes)) == 0))
        prefixes++;
    return *prefixes != NULL;
}

// NVRTC has none of the host's headers, and needs none of the runtime's.
static bool device_has(const Expander *e, const TtCxxToken *name) {
    static const char *const prefixes[] = {"cuda_fp",        "cuda_bf", "cuda_pipeline",
                                           "cuda_awbarrier", "cuda/",   "mma.h",
                                           "cooperative_",   "cub/",    NULL};
    return e->dialect == TT_DIALECT_METAL || starts_with_any(name, prefixes);
}

// Any other that is missing might have defined a macro that changes the kernel.
static bool is_system_header(const TtCxxToken *name) {
    static const char *const in_quotes[] = {"cuda.h",   "cuda_runtime", "cuda_fp",  "cuda_bf",
                                            "device_",  "vector_",      "metal_",   "math.h",
                                            "float.h",  "limits.h",     "assert.h", "stdio.h",
                                            "stdlib.h", "stdint.h",     NULL};
    return tt_cxx_is(name, "<") ||
           (name->kind == TT_CXX_QUOTED && starts_with_any(name, in_quotes));
}

static bool is_file(const TtText *path, struct stat *identity) {
    return stat(tt_text_string(path), identity) == 0 && S_ISREG(identity->st_mode);
}

// A project's headers are often named from its root, so the folders above are tried too.
static bool find_header(const OpenFile *from, const TtCxxToken *name, TtText *path,
                        struct stat *identity) {
    for (int above = 0; above <= FOLDERS_ABOVE && name->length > 2; above++) {
        tt_text_clear(path);
        if (name->text[1] != '/') {
            tt_text_append(path, from->path, tt_path_folder_length(from->path));
            for (int i = 0; i < above; i++)
                tt_text_puts(path, "../");
        }
        tt_text_append(path, name->text + 1, name->length - 2);
        if (is_file(path, identity))
            return true;
        if (!memchr(name->text, '/', name->length))
            break;
    }
    const char *folders = is_system_header(name) ? NULL : tt_setting("CPATH");
    while (folders && *folders && name->length > 2) {
        int length = (int)strcspn(folders, ":");
        tt_text_clear(path);
        tt_text_printf(path, "%.*s%s%.*s", length, folders, length ? "/" : "",
                       (int)name->length - 2, name->text + 1);
        if (is_file(path, identity))
            return true;
        folders += length + (folders[length] == ':');
    }
    return false;
}

static bool is_open(const OpenFile *file) {
    for (const OpenFile *outer = file->includer; outer; outer = outer->includer)
        if (outer->identity.st_ino == file->identity.st_ino &&
            outer->identity.st_dev == file->identity.st_dev)
            return true;
    return false;
}

static bool expand_text(const Expander *e, const OpenFile *file, const char *text);

static bool expand_file(const Expander *e, const OpenFile *file) {
    if (file->depth > DEEPEST || e->out->whole.length > MOST_BYTES)
        return tt_fail(e->error, TT_BAD_INPUT, "the source includes too much, at %s", file->path);
    TtText text = {0};
    bool ok = is_open(file) || (tt_file_read(file->path, MOST_BYTES, &text, e->error) &&
                                expand_text(e, file, tt_text_string(&text)));
    tt_text_free(&text);
    return ok;
}

static bool include(const Expander *e, const OpenFile *from, const TtCxxToken *directive,
                    const TtCxxToken *name) {
    TtText path = {0};
    OpenFile header = {.includer = from, .depth = from->depth + 1};
    bool ok = true;
    if (name->kind == TT_CXX_QUOTED && find_header(from, name, &path, &header.identity)) {
        header.path = tt_text_string(&path);
        ok = expand_file(e, &header);
    } else if (!is_system_header(name)) {
        tt_text_printf(&e->out->own,
                       "#error the header %.*s was not found; CPATH may name its folder",
                       TT_CXX_TEXT(name));
        e->out->has_macros = true;
    } else if (device_has(e, name)) {
        tt_text_append(&e->out->whole, directive->text, directive->length);
    }
    ok = ok && (!path.failed || tt_fail_memory(e->error));
    tt_text_free(&path);
    return ok;
}

// `#pragma once` becomes a guard, since the preprocessor sees only one file.
static void open_guard(const Expander *e, const OpenFile *file) {
    TtText *texts[] = {&e->out->whole, &e->out->own};
    uintmax_t inode = file->identity.st_ino;
    for (size_t i = 0; i < TT_COUNT(texts); i++)
        tt_text_printf(texts[i], "#ifndef TT_ONCE_%ju\n#define TT_ONCE_%ju", inode, inode);
}

static bool expand_text(const Expander *e, const OpenFile *file, const char *text) {
    static const char byte_order_mark[] = "\xEF\xBB\xBF", end_guard[] = "\n#endif\n";
    if (strncmp(text, byte_order_mark, strlen(byte_order_mark)) == 0)
        text += strlen(byte_order_mark);
    TtCxxLexer lexer = {text, 1};
    bool guarded = false, counts_itself = false;
    write_line(e, 1, file->path);
    for (TtCxxToken token; (token = tt_cxx_next(&lexer)).kind != TT_CXX_END;) {
        e->out->has_macros |= tt_cxx_is(&token, "_Pragma");
        if (token.kind != TT_CXX_DIRECTIVE)
            continue;
        TtCxxLexer inside = {token.text + 1, 0};
        TtCxxToken verb = tt_cxx_next(&inside), object = tt_cxx_next(&inside);
        write_both(e, text, (size_t)(token.text - text));
        text = lexer.at;
        bool once = tt_cxx_is(&verb, "pragma") && tt_cxx_is(&object, "once") && !guarded;
        bool includes = tt_cxx_is(&verb, "include import");
        if (includes && !include(e, file, &token, &object))
            return false;
        if (once)
            open_guard(e, file);
        else if (!includes)
            write_both(e, token.text, token.length);
        guarded |= once;
        counts_itself |= tt_cxx_is(&verb, "line") || verb.kind == TT_CXX_NUMBER;
        e->out->has_macros |= once || !(includes || tt_cxx_is(&verb, "pragma line"));
        // A branch that is skipped takes the `#line` of its headers with it.
        if (!counts_itself && (once || includes || tt_cxx_is(&verb, "elif else endif"))) {
            write_line(e, lexer.line + 1, file->path);
            text += *text == '\n';
        }
    }
    write_both(e, text, strlen(text));
    write_both(e, end_guard, guarded ? strlen(end_guard) : 1);
    return true;
}

bool tt_source_expand(const TtKernelSource *source, TtExpansion *expansion, TtError *error) {
    Expander expander = {expansion, tt_source_dialect(source), error};
    OpenFile file = {.path = source->path};
    if (source->text || stat(source->path, &file.identity) != 0)
        file.identity = (struct stat){0};
    bool ok =
        source->text ? expand_text(&expander, &file, source->text) : expand_file(&expander, &file);
    return ok && (!(expansion->whole.failed || expansion->own.failed) || tt_fail_memory(error));
}

bool tt_source_preprocess(TtExpansion *expansion, TtDialect dialect, const char *compiler,
                          TtCommand limits, TtError *error) {
    bool metal = dialect == TT_DIALECT_METAL;
    TtText folder = {0}, path = {0};
    TtProcessResult result = {0};
    bool ok = tt_scratch_create(&folder, error) &&
              (tt_path_join(&path, folder.data, "source") || tt_fail_memory(error)) &&
              tt_file_write(path.data, expansion->own.data, expansion->own.length, error);
    TtCommand command = limits;
    command.environment = (const char *[]){"LC_ALL=C", NULL};
    command.input = path.data;
    command.arguments = (const char *[]){compiler,
                                         "-E",
                                         "-w",
                                         "-undef",
                                         "-nostdinc",
                                         "-std=c++17",
                                         metal ? "-D__METAL_VERSION__=320" : "-D__CUDA_ARCH__=800",
                                         metal ? "-D__METAL__" : "-D__CUDACC__",
                                         metal ? "-D__HAVE_BFLOAT__" : "-D__CUDACC_VER_MAJOR__=12",
                                         metal ? "-D__METAL_MACOS__" : "-DCUDART_VERSION=12080",
                                         "-xc++",
                                         "-",
                                         NULL};
    ok = ok && tt_process_run(&command, &result, error);
    if (ok && tt_process_succeeded(&result) && !result.truncated) {
        tt_text_free(&expansion->own);
        expansion->own = result.out;
        result.out = (TtText){0};
    } else if (ok) {
        const char *said = tt_text_string(&result.err);
        said = *said ? said : "the preprocessor did not finish";
        ok = tt_fail(error, TT_FAILED, "%.*s", (int)strcspn(said, "\n"), said);
    }
    tt_process_result_free(&result);
    tt_text_free(&path);
    tt_scratch_remove(&folder);
    return ok;
}

void tt_expansion_free(TtExpansion *expansion) {
    tt_text_free(&expansion->whole);
    tt_text_free(&expansion->own);
}
