// Reports whose files would replace an input, or one another.
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

#include "harness/run/files.h"
#include "ir/base/file.h"
#include "ir/bytecode/bytecode.h"

static bool holds_bytecode(const char *path) {
    TtText contents = {0};
    TtError ignored;
    bool found = tt_file_read(path, SIZE_MAX, &contents, &ignored) &&
                 tt_is_bytecode(contents.data, contents.length);
    tt_text_free(&contents);
    return found;
}

// In `tiletest --junit *.tile`, the first case has taken the place of a forgotten value.
bool tt_check_not_input_kind(const TtNamedOutput *output, bool writes_bytecode, TtError *error) {
    static const char *const extensions[] = {".tile", ".mlir", ".ttir", ".npy", ".py"};
    struct stat status;
    if (stat(output->path, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size == 0)
        return true;
    const char *extension = strrchr(output->path, '.');
    bool is_input = false;
    for (size_t i = 0; extension && i < TT_COUNT(extensions); i++)
        is_input |= strcasecmp(extension, extensions[i]) == 0;
    if (holds_bytecode(output->path) ? writes_bytecode : !is_input)
        return true;
    tt_fail(error, TT_BAD_INPUT, "%s would overwrite %s, which looks like an input", output->option,
            output->path);
    return tt_error_hint(error, "%s takes the name of its own file, before the cases",
                         output->option);
}

// Neither need exist yet.
static bool is_same_place(const char *a, const char *b) {
    if (strcmp(a, b) == 0 || tt_same_file(a, b))
        return strcmp(a, "/dev/null") != 0;
    TtText first = {0}, second = {0};
    tt_text_printf(&first, "%.*s.", (int)tt_path_folder_length(a), a);
    tt_text_printf(&second, "%.*s.", (int)tt_path_folder_length(b), b);
    bool same = strcmp(tt_path_name(a), tt_path_name(b)) == 0 &&
                tt_same_file(tt_text_string(&first), tt_text_string(&second));
    tt_text_free(&first);
    tt_text_free(&second);
    return same;
}

bool tt_check_reports(const TtNamedOutput *reports, size_t count, TtError *error) {
    for (const TtNamedOutput *report = reports; report < reports + count; report++) {
        for (const TtNamedOutput *other = reports; report->path && other < report; other++)
            if (other->path && is_same_place(other->path, report->path))
                return tt_fail(error, TT_BAD_INPUT, "%s and %s would both write %s", other->option,
                               report->option, report->path);
        if (report->path && !tt_check_not_input_kind(report, false, error))
            return false;
    }
    return true;
}
