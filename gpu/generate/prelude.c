#include "gpu/generate/prelude.h"

#include <string.h>

#include "gpu/generate/embedded.h"

// Says whether the paragraph is needed, given all the text that follows it. Only a function that
// nothing calls is not.
static bool is_needed(const char *paragraph, const char *kernel, const char *later) {
    static const char marker[] = "TT_FUNCTION ";
    while (strncmp(paragraph, "//", 2) == 0 && strchr(paragraph, '\n'))
        paragraph = strchr(paragraph, '\n') + 1;
    if (strncmp(paragraph, marker, strlen(marker)) != 0)
        return true;
    const char *end = paragraph + strcspn(paragraph, "("), *name = end;
    while (name[-1] != ' ')
        name--;
    char call[64] = "";
    size_t length = (size_t)(end - name) + 1;
    memcpy(call, name, length < sizeof call ? length : sizeof call - 1);
    return strstr(kernel, call) || strstr(later, call);
}

// Works from the last paragraph to the first, and gathers the kept ones at the end of `text`.
static const char *drop_unused(char *text, size_t length, const char *kernel) {
    char *kept = text + length;
    for (char *end = kept; end > text;) {
        char *start = end - 1;
        while (start > text && !(start - text >= 2 && start[-1] == '\n' && start[-2] == '\n'))
            start--;
        if (is_needed(start, kernel, kept)) {
            kept -= end - start;
            memmove(kept, start, (size_t)(end - start));
        }
        end = start;
    }
    return kept;
}

void tt_prelude_write(TtText *out, TtDialect dialect, const char *kernel) {
    const char *own = dialect == TT_DIALECT_METAL  ? tt_embedded_dialect_metal
                      : dialect == TT_DIALECT_CUDA ? tt_embedded_dialect_cu
                                                   : tt_embedded_dialect_cl;
    TtText all = {0};
    tt_text_printf(&all, "%s\n%s\n%s\n%s\n%s\n", own, tt_embedded_layout_h,
                   tt_embedded_integers_inc, tt_embedded_floats_inc, tt_embedded_memory_inc);
    if (all.failed)
        out->failed = true;
    else
        tt_text_puts(out, drop_unused(all.data, all.length, kernel));
    tt_text_free(&all);
}
