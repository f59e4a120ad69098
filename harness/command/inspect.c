// The modes that look at a module or at the machine, and run nothing.
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "harness/case/write.h"
#include "harness/command/command.h"
#include "ir/base/file.h"
#include "ir/bytecode/bytecode.h"
#include "ir/text/text.h"

static TiletestCase *open_case(TiletestSession *session, const char *path, TiletestStatus *status) {
    TtError error;
    tt_signals_note_work(path);
    TiletestCase *test = tt_case_open(session, &session->config.caller, path, NULL, &error);
    tt_signals_note_work(test ? test->file->source.path : NULL);
    *status = test ? TILETEST_PASSED : tt_print_error(&error);
    return test;
}

static void close_case(TiletestCase *test) {
    tt_signals_note_work(NULL);
    tiletest_case_free(test);
}

TiletestCase *tt_open_only_case(TiletestSession *session, const char *option,
                                TiletestStatus *status) {
    TtCasePaths cases = {0};
    TtError error;
    TiletestCase *test = NULL;
    if (tt_paths_find(&session->options, &cases, &error) &&
        (cases.count == 1 ||
         tt_fail(&error, TT_BAD_INPUT, "--%s takes one file, not %zu", option, cases.count)))
        test = open_case(session, cases.items[0].path, status);
    else
        *status = tt_print_error(&error);
    tt_signals_note_work(NULL);
    tt_paths_free(&cases);
    return test;
}

static TiletestStatus print_case(TiletestSession *session, const char *path, bool first) {
    TiletestStatus status;
    TiletestCase *test = open_case(session, path, &status);
    if (!test)
        return status;
    TtText text = {0};
    if (!first)
        tt_text_puts(&text, "// -----\n"); // how MLIR's tools separate modules
    TtPrintOptions options = {session->options.locations, session->options.renumber};
    tt_text_write(&text, test->module, &options);
    close_case(test);
    return tt_print_text(&text);
}

TiletestStatus tt_mode_print(TiletestSession *session) {
    TtCasePaths cases = {0};
    TtError error;
    bool found = tt_paths_find(&session->options, &cases, &error);
    TiletestStatus status = found ? TILETEST_PASSED : tt_print_error(&error);
    for (size_t i = 0; found && i < cases.count && !session->interrupted; i++)
        status = tt_status_worse(status, print_case(session, cases.items[i].path, i == 0));
    tt_paths_free(&cases);
    return status;
}

// Prints what a mode made, or else its error, and frees the rest.
static TiletestStatus conclude(TiletestCase *test, bool ok, TtText *made, const TtError *error) {
    close_case(test);
    if (ok)
        return tt_print_text(made);
    tt_text_free(made);
    return tt_print_error(error);
}

TiletestStatus tt_mode_emit_bytecode(TiletestSession *session) {
    TiletestStatus status;
    TiletestCase *test = tt_open_only_case(session, "emit-bytecode", &status);
    if (!test)
        return status;
    const char *path = session->options.emit_bytecode, *named = session->options.bytecode_version;
    TtVersion version = named ? (TtVersion)(named[strlen("13.")] - '0') : test->module->version;
    TtText bytes = {0};
    TtError error;
    bool ok = tt_bytecode_write(&bytes, test->module, version, &error) &&
              (!bytes.failed || tt_fail_memory(&error));
    if (ok && strcmp(path, "-") != 0) {
        ok = tt_file_write(path, bytes.data, bytes.length, &error);
        tt_text_clear(&bytes);
    }
    return conclude(test, ok, &bytes, &error);
}

// Finds the file that the standard output has been sent to, if there is one.
static bool find_output_file(char path[PATH_MAX]) {
    struct stat status;
    if (fstat(STDOUT_FILENO, &status) != 0 || !S_ISREG(status.st_mode))
        return false;
#ifdef F_GETPATH
    return fcntl(STDOUT_FILENO, F_GETPATH, path) == 0;
#else
    return realpath("/dev/stdout", path) != NULL;
#endif
}

TiletestStatus tt_mode_init(TiletestSession *session) {
    TiletestStatus status;
    TiletestCase *test = tt_open_only_case(session, "init", &status);
    if (!test)
        return status;
    TtText text = {0};
    TtError error;
    char output[PATH_MAX];
    bool ok = tt_case_propose(&text, test->module, test->options.entry, test->module->source.path,
                              find_output_file(output) ? output : NULL, &error);
    return conclude(test, ok, &text, &error);
}

TiletestStatus tt_mode_list_backends(TiletestSession *session) {
    TtBackendOptions options = session->config.backend;
    TiletestStatus status = TILETEST_PASSED;
    for (size_t i = 0; status == TILETEST_PASSED && i < TT_BACKEND_COUNT; i++) {
        TtBackendInfo info;
        TtError error;
        TtText text = {0};
        if (!tt_backend_probe(tt_backend_at(i), &options, &info, &error))
            return tt_print_error(&error);
        tt_backend_describe(&text, &info);
        status = tt_print_text(&text);
    }
    return status == TILETEST_PASSED ? tt_list_front_ends(session) : status;
}
