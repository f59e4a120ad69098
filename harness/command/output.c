// The command's two streams.
#include <stdio.h>

#include "harness/command/command.h"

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
    return failed ? tt_print_failure(NULL) : TILETEST_PASSED;
}

TiletestStatus tt_print_error(const TtError *error) {
    return tt_print_failure(tt_report_of_error(error));
}

TiletestStatus tt_print_failure(TiletestReport *failure) {
    size_t length;
    const char *text = tiletest_report_text(failure, TILETEST_ERROR, &length);
    TiletestStatus status = tiletest_report_status(failure);
    if (status != TILETEST_INTERRUPTED)
        tt_print_problem(text, length);
    tiletest_report_free(failure);
    return status;
}
