#include "harness/gate/baseline.h"

#include <stdlib.h>
#include <string.h>

#include "ir/base/file.h"

enum { MOST_BYTES = 1 << 28 };

static const char heading[] =
    "# Findings that tiletest knows of; see --baseline. Only the first word of a line counts.\n";

static int by_fingerprint(const void *a, const void *b) {
    return strncmp(*(const char *const *)a, *(const char *const *)b, TT_FINGERPRINT_DIGITS);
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
static bool read_lines(TtBaseline *baseline, const TtSource *source, char *text, TtError *error) {
    const char *end = text + source->length;
    for (uint32_t number = 1; text < end; number++) {
        char *line = text + strspn(text, " \t");
        text = line + strcspn(line, "\n") + 1;
        line[strcspn(line, "\r\n")] = '\0';
        if (tt_is_baseline_line(line)) {
            baseline->lines[baseline->count++] = line;
        } else if (*line && *line != '#') {
            tt_fail(error, TT_BAD_INPUT, "a line of a baseline starts with a fingerprint, or #");
            tt_error_hint(error, "--write-baseline FILE writes one");
            return tt_error_locate(error, source, (TtPosition){number, 1});
        }
    }
    qsort((void *)baseline->lines, baseline->count, sizeof *baseline->lines, by_fingerprint);
    return true;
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
    ok = ok && (copy && baseline->lines ? read_lines(baseline, &source, copy, error)
                                        : tt_fail_memory(error));
    tt_text_free(&text);
    return ok ? baseline : NULL;
}

bool tt_baseline_has(const TtBaseline *baseline, const char *line) {
    return bsearch((const void *)&line, (const void *)baseline->lines, baseline->count,
                   sizeof *baseline->lines, by_fingerprint) != NULL;
}

size_t tt_baseline_write(TtText *out, const char **lines, size_t count) {
    size_t kept = 0;
    qsort((void *)lines, count, sizeof *lines, by_text);
    for (size_t i = 0; i < count; i++)
        if (kept == 0 || by_fingerprint((const void *)&lines[kept - 1], (const void *)&lines[i]))
            lines[kept++] = lines[i];
    qsort((void *)lines, kept, sizeof *lines, by_words);
    tt_text_puts(out, heading);
    for (size_t i = 0; i < kept; i++)
        tt_text_printf(out, "%s\n", lines[i]);
    return kept;
}
