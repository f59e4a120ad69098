// Reads any bytes as text. Whatever verifies must print as text that verifies and prints the same.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ir/text/text.h"
#include "ir/verify/verify.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static bool reprint(const TtSource *source, const TtPrintOptions *options, TtText *out,
                    TtError *error) {
    TtModule *module = tt_text_read(source, error);
    bool valid = module && tt_verify(module, error);
    if (valid)
        tt_text_write(out, module, options);
    tt_module_free(module);
    return valid;
}

static void require(bool holds, const char *what, const TtText *printed, const TtError *error) {
    if (holds)
        return;
    fprintf(stderr, "%s\n%s\n%u:%u: %s\n", what, tt_text_string(printed), error->position.line,
            error->position.column, error->message);
    abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    TtPrintOptions options = {.locations = true, .renumber = size % 4 == 0};
    TtText first = {0}, second = {0};
    TtError error = {0};
    if (reprint(&(TtSource){"input", (const char *)data, size}, &options, &first, &error)) {
        TtSource printed = {"printed", first.data, first.length};
        require(reprint(&printed, &options, &second, &error), "unreadable", &first, &error);
        require(strcmp(first.data, second.data) == 0, "not a fixed point", &first, &error);
    } else {
        require(error.status == TT_BAD_INPUT && error.position.line > 0 && error.message[0],
                "refused without a reason and a place", &first, &error);
    }
    tt_text_free(&first);
    tt_text_free(&second);
    return 0;
}
