// The files of --dump and --override.
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "gpu/device/run.h"
#include "ir/base/file.h"
#include "ir/text/text.h"

enum { MAX_NAME_BYTES = 200 };
#define MAX_OVERRIDE_BYTES ((size_t)1 << 30)

// The entry's name comes from the user's file, and must not lead out of the folder.
static void append_file_name(TtText *path, const TtRun *run, const char *extension) {
    static const char plain[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-";
    const char *name = run->launch->entry->name;
    if (path->length)
        tt_text_putc(path, '/');
    for (size_t i = 0; name[i] && i < MAX_NAME_BYTES; i++)
        tt_text_append(path, strchr(plain, name[i]) ? &name[i] : "_", 1);
    tt_text_printf(path, ".%s", extension);
}

// A folder that the user named is the user's to fix.
static bool blame_user(TtRun *run) {
    if (run->error->status == TT_FAILED)
        run->error->status = TT_BAD_INPUT;
    return false;
}

bool tt_dump_name(TtRun *run, const char *extension, TtText *path) {
    const char *folder = run->options->dump_folder;
    if (folder) {
        char real[PATH_MAX];
        if (!tt_job_path(path, folder, tt_backend_name(run->backend->kind), run->error) ||
            !tt_folder_create(path->data, run->error))
            return blame_user(run);
        if (realpath(path->data, real)) {
            tt_text_clear(path);
            tt_text_puts(path, real);
        }
    }
    append_file_name(path, run, extension);
    return !path->failed || tt_fail_memory(run->error);
}

bool tt_dump(TtRun *run, const char *extension, const TtText *contents) {
    if (!run->options->dump_folder)
        return true;
    if (contents->failed)
        return tt_fail_memory(run->error);
    TtText path = {0};
    bool ok = tt_dump_name(run, extension, &path) &&
              tt_file_write(path.data, tt_text_string(contents), contents->length, run->error);
    tt_text_free(&path);
    return ok || blame_user(run);
}

bool tt_dump_module(TtRun *run, const TtModule *module) {
    if (!run->options->dump_folder)
        return true;
    TtText text = {0};
    tt_text_write(&text, module, &(TtPrintOptions){0});
    bool ok = tt_dump(run, "mlir", &text);
    tt_text_free(&text);
    return ok;
}

bool tt_dump_launch(TtRun *run) {
    if (!run->options->dump_folder)
        return true;
    TtText path = {0};
    bool ok = tt_dump(run, "txt", &run->description) && tt_dump_name(run, "launch", &path) &&
              tt_folder_create(path.data, run->error) &&
              tt_exchange_save(&run->exchange, path.data, run->error);
    tt_text_free(&path);
    return ok || blame_user(run);
}

static bool find_override(const TtRun *run, const char *extension, TtText *path) {
    const char *folder = run->options->override_folder;
    tt_text_clear(path);
    tt_text_printf(path, "%s/%s", folder, tt_backend_name(run->backend->kind));
    append_file_name(path, run, extension);
    if (access(tt_text_string(path), F_OK) == 0)
        return true;
    // The user may well have named the back end's own folder, or have copied one file out of it.
    tt_text_clear(path);
    tt_text_puts(path, folder);
    append_file_name(path, run, extension);
    return access(tt_text_string(path), F_OK) == 0;
}

bool tt_override(TtRun *run, const char *extension, TtText *contents, TtText *path) {
    if (!run->options->override_folder)
        return true;
    bool found = find_override(run, extension, path);
    if (path->failed)
        return tt_fail_memory(run->error);
    if (!found)
        return true;
    run->outcome->overridden = true;
    tt_text_printf(&run->outcome->explanation, "overridden by %s\n", path->data);
    tt_text_clear(contents);
    return tt_file_read(path->data, MAX_OVERRIDE_BYTES, contents, run->error) || blame_user(run);
}
