// The last part of --list-backends. The front ends are Python packages, so Python is asked.
#include <string.h>

#include "harness/command/command.h"
#include "ir/base/file.h"
#include "ir/base/process.h"

extern const char tt_embedded__versions_py[];

enum { TIMEOUT_SECONDS = 60 };

// As a file, because `python -c` would import the modules of the current folder.
static bool run_script(TiletestSession *session, const char *python, TtProcessResult *result,
                       TtError *error) {
    const char *script = tt_embedded__versions_py;
    TtText folder = {0}, path = {0};
    bool ok = tt_scratch_create(&folder, error) &&
              (tt_path_join(&path, folder.data, "versions.py") || tt_fail_memory(error)) &&
              tt_file_write(path.data, script, strlen(script), error);
    if (ok) {
        TtCommand command = {.arguments = (const char *[]){python, path.data, NULL},
                             .environment = (const char *[]){"TILETEST_ENABLED", NULL},
                             .timeout = TIMEOUT_SECONDS,
                             .interrupted = &session->interrupted};
        ok = tt_process_run(&command, result, error);
    }
    tt_text_free(&path);
    tt_scratch_remove(&folder);
    return ok;
}

TiletestStatus tt_list_front_ends(TiletestSession *session) {
    const char *chosen = tt_setting("TILETEST_PYTHON"), *python = chosen ? chosen : "python3";
    TtProcessResult result = {0};
    TtError error;
    TtText text = {0};
    bool ran = run_script(session, python, &result, &error);
    if (ran && tt_process_succeeded(&result) && result.out.length) {
        tt_text_append(&text, result.out.data, result.out.length);
    } else {
        tt_text_printf(&text, "front ends are unknown: %s", ran ? python : error.message);
        if (ran) {
            tt_text_puts(&text, " listed none, and ");
            tt_process_describe_end(&text, &result);
        }
        tt_text_puts(&text, "; name a Python 3.10 or later in TILETEST_PYTHON\n");
    }
    tt_process_result_free(&result);
    if (!ran && (error.status == TT_INTERRUPTED || error.status == TT_NO_MEMORY)) {
        tt_text_free(&text);
        return tt_print_error(&error);
    }
    return tt_print_text(&text);
}
