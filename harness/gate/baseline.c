#include "harness/gate/baseline.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "harness/result/site.h"
#include "ir/base/file.h"

enum { MOST_BYTES = 1 << 28 };

static const char heading[] = "# Findings that tiletest knows of; see --baseline.\n";

// In a file, the path on a line is relative to that file. In memory it is whole.
typedef struct {
    const char *start;
    size_t length;
} LinePath;

static LinePath path_on(const char *line) {
    const char *start = line + TT_FINGERPRINT_DIGITS;
    start += strspn(start, " \t");
    const char *end = strstr(start, "  ");
    return (LinePath){start, end ? (size_t)(end - start) : strlen(start)};
}

static bool is_same_entry(const char *a, const char *b) {
    LinePath x = path_on(a), y = path_on(b);
    return strncmp(a, b, TT_FINGERPRINT_DIGITS) == 0 && x.length == y.length &&
           memcmp(x.start, y.start, x.length) == 0;
}

// Sets `folder` to the whole path of the file's, which ends in a slash.
static void find_folder(TtText *folder, const char *file) {
    char whole[PATH_MAX];
    tt_text_printf(folder, "%.*s.", (int)tt_path_folder_length(file), file);
    bool found = !folder->failed && realpath(folder->data, whole);
    tt_text_clear(folder);
    tt_text_printf(folder, "%s/", found && strcmp(whole, "/") != 0 ? whole : "");
}

// NULL if memory runs out.
static const char *with_whole_path(const char *line, const char *folder, TtArena *arena) {
    LinePath path = path_on(line);
    TtText joined = {0}, text = {0};
    char whole[PATH_MAX];
    tt_text_printf(&joined, "%s%.*s", folder, (int)path.length, path.start);
    tt_text_printf(&text, "%.*s  %s%s", TT_FINGERPRINT_DIGITS, line,
                   realpath(tt_text_string(&joined), whole) ? whole : tt_text_string(&joined),
                   path.start + path.length);
    const char *copy =
        joined.failed || text.failed ? NULL : tt_arena_string(arena, text.data, text.length);
    tt_text_free(&joined);
    tt_text_free(&text);
    return copy;
}

static void write_line(TtText *out, const char *line, const char *folder) {
    const char *path = path_on(line).start;
    size_t shared = 0;
    for (size_t i = 0; folder[i] && folder[i] == path[i]; i++)
        shared = folder[i] == '/' ? i + 1 : shared;
    tt_text_printf(out, "%.*s  ", TT_FINGERPRINT_DIGITS, line);
    for (const char *c = folder + shared; shared && *c; c++)
        tt_text_puts(out, *c == '/' ? "../" : "");
    tt_text_printf(out, "%s\n", path + shared);
}

static int by_text(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

// By file and kernel, which is how people read it.
static int by_words(const void *a, const void *b) {
    int order = strcmp(*(const char *const *)a + TT_FINGERPRINT_DIGITS,
                       *(const char *const *)b + TT_FINGERPRINT_DIGITS);
    return order ? order : by_text(a, b);
}

bool tt_is_baseline_line(const char *line) {
    return strspn(line, "0123456789abcdef") == TT_FINGERPRINT_DIGITS &&
           strchr(" \t", line[TT_FINGERPRINT_DIGITS]);
}

// Cuts `text`, a copy of the source's, into lines.
static bool read_lines(TtBaseline *baseline, const TtSource *source, char *text, TtArena *arena,
                       TtError *error) {
    const char *end = text + source->length;
    TtText folder = {0};
    find_folder(&folder, source->path);
    bool ok = !folder.failed || tt_fail_memory(error);
    for (uint32_t number = 1; ok && text < end; number++) {
        char *line = text + strspn(text, " \t");
        text = line + strcspn(line, "\n") + 1;
        line[strcspn(line, "\r\n")] = '\0';
        if (tt_is_baseline_line(line)) {
            baseline->lines[baseline->count] = with_whole_path(line, folder.data, arena);
            ok = baseline->lines[baseline->count++] || tt_fail_memory(error);
        } else if (*line && *line != '#') {
            tt_fail(error, TT_BAD_INPUT, "a line of a baseline starts with a fingerprint, or #");
            tt_error_hint(error, "--write-baseline FILE writes one");
            ok = tt_error_locate(error, source, (TtPosition){number, 1});
        }
    }
    tt_text_free(&folder);
    return ok;
}

const TtBaseline *tt_baseline_read(const char *path, TtArena *arena, TtError *error) {
    TtText text = {0};
    bool ok = tt_file_read(path, MOST_BYTES, &text, error);
    if (!ok && error->status != TT_NO_MEMORY)
        tt_error_hint(error, "--write-baseline FILE writes a baseline");
    TtSource source = {path, tt_text_string(&text), text.length};
    TtBaseline *baseline = ok ? TT_NEW(arena, TtBaseline, 1) : NULL;
    char *copy = baseline ? tt_arena_string(arena, source.text, source.length) : NULL;
    if (copy)
        baseline->lines = TT_NEW(arena, const char *, text.length / TT_FINGERPRINT_DIGITS);
    ok = ok && (copy && baseline->lines ? read_lines(baseline, &source, copy, arena, error)
                                        : tt_fail_memory(error));
    tt_text_free(&text);
    return ok ? baseline : NULL;
}

static bool is_on_disk(LinePath path) {
    char name[PATH_MAX] = "";
    memcpy(name, path.start, path.length < sizeof name ? path.length : 0);
    return *name == '/' && tt_source_is_plain(name);
}

// A file may have been moved or installed, but a copy beside it has findings of its own.
bool tt_baseline_has(const TtBaseline *baseline, const char *line) {
    LinePath path = path_on(line);
    bool is_installed = memmem(path.start, path.length, "-packages/", strlen("-packages/"));
    for (size_t i = 0; i < baseline->count; i++) {
        const char *known = baseline->lines[i];
        if (strncmp(known, line, TT_FINGERPRINT_DIGITS) == 0 &&
            (is_same_entry(known, line) || is_installed || !is_on_disk(path) ||
             !is_on_disk(path_on(known))))
            return true;
    }
    return false;
}

size_t tt_baseline_write(TtText *out, const char *path, const char **lines, size_t count) {
    size_t kept = 0;
    qsort((void *)lines, count, sizeof *lines, by_text);
    for (size_t i = 0; i < count; i++)
        if (kept == 0 || !is_same_entry(lines[kept - 1], lines[i]))
            lines[kept++] = lines[i];
    qsort((void *)lines, kept, sizeof *lines, by_words);
    TtText folder = {0};
    find_folder(&folder, path);
    tt_text_puts(out, heading);
    for (size_t i = 0; i < kept; i++)
        write_line(out, lines[i], tt_text_string(&folder));
    out->failed |= folder.failed;
    tt_text_free(&folder);
    return kept;
}
