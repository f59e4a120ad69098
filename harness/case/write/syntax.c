#include "harness/case/write/syntax.h"

#include <string.h>

#include "harness/case/syntax/line.h"

bool tt_case_write_quoted(TtText *out, const char *text, TtError *error) {
    char quote = strchr(text, '"') ? '\'' : '"';
    if (strchr(text, quote) || strpbrk(text, "\r\n")) {
        tt_fail(error, TT_BAD_INPUT, "a case file cannot name `%s`", text);
        return tt_error_hint(error, "rename it without line breaks, and with one kind of quote");
    }
    tt_text_printf(out, "%c%s%c", quote, text, quote);
    return true;
}

bool tt_case_write_launch(TtText *out, const TtModule *module, const TtEntry *entry,
                          const uint32_t grid[3], TtError *error) {
    tt_text_puts(out, "//! launch ");
    if (module->entry_count > 1) {
        if (tt_case_name_is_valid(entry->name))
            tt_text_puts(out, entry->name);
        else if (!tt_case_write_quoted(out, entry->name, error))
            return false;
        tt_text_putc(out, ' ');
    }
    int axes = grid[2] != 1 ? 3 : 1 + (grid[1] != 1);
    for (int axis = 0; axis < axes; axis++)
        tt_text_printf(out, "%s%u", axis ? "," : "grid=", grid[axis]);
    return true;
}

void tt_case_write_comment(TtText *out, const char *text) {
    while (*text) {
        size_t length = strcspn(text, "\r\n");
        tt_text_puts(out, length ? "// " : "//");
        tt_text_append(out, text, length);
        tt_text_putc(out, '\n');
        text += length + (text[length] == '\r');
        text += *text == '\n';
    }
}
