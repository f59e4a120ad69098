// Any bytes are refused with a message, or make a module that survives bytecode and text.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ir/bytecode/bytecode.h"
#include "ir/load.h"
#include "ir/text/text.h"
#include "ir/verify/verify.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t length);

static void require(bool holds, const char *what, const TtError *error) {
    if (holds)
        return;
    fprintf(stderr, "%s: %s\n", what, error->message);
    abort();
}

static TtModule *load(const void *data, size_t length, TtError *error) {
    TtModule *module = tt_bytecode_read("input", data, length, error);
    if (module && tt_verify(module, error))
        return module;
    require(error->status == TT_BAD_INPUT && error->message[0], "a refusal is not clear", error);
    tt_module_free(module);
    return NULL;
}

static void round_trip(const TtModule *module, TtVersion version) {
    TtError error = {0};
    TtText first = {0};
    TtText second = {0};
    if (!tt_bytecode_write(&first, module, version, &error)) {
        require(version < TT_NEWEST, "the newest version cannot hold a module", &error);
        return;
    }
    TtModule *again = load(first.data, first.length, &error);
    require(again, "our own bytecode is refused", &error);
    require(tt_bytecode_write(&second, again, version, &error), "a second write fails", &error);
    require(first.length == second.length && memcmp(first.data, second.data, first.length) == 0,
            "a second write differs", &error);
    tt_module_free(again);
    tt_text_free(&first);
    tt_text_free(&second);
}

static void read_as_text(const TtModule *module) {
    TtError error = {0};
    TtText text = {0};
    tt_text_write(&text, module, &(TtPrintOptions){.locations = true});
    TtModule *again = tt_module_load("printed", text.data, text.length, &error);
    require(again, text.data, &error);
    tt_module_free(again);
    tt_text_free(&text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t length) {
    TtError error = {0};
    TtModule *module = load(data, length, &error);
    for (TtVersion version = TT_V13_1; module && version <= TT_NEWEST; version++)
        round_trip(module, version);
    if (module)
        read_as_text(module);
    tt_module_free(module);
    return 0;
}
