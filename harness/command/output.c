// The command's two streams, and the files of its reports.
#include <stdio.h>
#include <string.h>

#include "harness/command/command.h"
#include "ir/base/file.h"

void tt_print(const char *text, size_t length) {
    fwrite(text, 1, length, stdout);
}

void tt_print_problem(const char *text, size_t length) {
    if (length == 0)
        return;
    fflush(stdout);
    fwrite(text, 1, length, stderr);
}

TiletestStatus tt_print_text(TtText *text) {
    bool failed = text->failed;
    if (!failed)
        tt_print(tt_text_string(text), text->length);
    tt_text_free(text);
    return failed ? tt_print_error(&tt_result_finish(NULL)->error) : TILETEST_PASSED;
}

TiletestStatus tt_print_error(const TtError *error) {
    static const char no_memory[] = "tiletest: error: out of memory\n";
    TtText text = {0};
    if (error->status != TT_INTERRUPTED)
        tt_error_render(&text, error);
    tt_print_problem(text.failed ? no_memory : text.data,
                     text.failed ? strlen(no_memory) : text.length);
    tt_text_free(&text);
    return tt_status_of_error(error);
}

TiletestStatus tt_save_text(const char *path, TtText *text) {
    TtError error;
    bool ok = tt_file_write_text(path, text, &error);
    tt_text_free(text);
    return ok ? TILETEST_PASSED : tt_print_error(&error);
}

static bool is_stdout(const char *path) {
    return path && strcmp(path, "-") == 0;
}

bool tt_document_is_output(const TtOptions *options) {
    return is_stdout(options->json) || is_stdout(options->html);
}

static TiletestStatus save_document(const char *path, TtJson *json, bool is_page,
                                    TiletestStatus status, const TtError *error) {
    if (!path)
        return status;
    TtJson *empty = json ? NULL : tt_json_new(is_page);
    TtText text = {.failed = !json && !empty};
    if (is_page)
        tt_html_write_start(&text);
    if (!text.failed)
        (is_page ? tt_html_write_results : tt_json_write)(&text, json ? json : empty, status,
                                                          error);
    tt_json_free(empty);
    return tt_status_worse(status,
                           is_stdout(path) ? tt_print_text(&text) : tt_save_text(path, &text));
}

TiletestStatus tt_save_documents(const TtOptions *options, TtJson *json, TtJson *page,
                                 TiletestStatus status, const TtError *error) {
    status = save_document(options->html, page, true, status, error);
    return save_document(options->json, json, false, status, error);
}
