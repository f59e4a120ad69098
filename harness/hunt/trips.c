#include "harness/hunt/trips.h"

#include <string.h>

#include "ir/bytecode/bytecode.h"
#include "ir/load.h"
#include "ir/text/text.h"

static void write_plainly(TtText *out, const TtModule *module) {
    TtModule nameless = *module; // bytecode has no place for the name
    nameless.name = "kernels";
    tt_text_write(out, &nameless, &(TtPrintOptions){.renumber = true});
}

static bool comes_back(const char *form, const TtText *written, const TtText *original,
                       TtError *error) {
    TtText again = {0};
    TtModule *module = tt_module_load(form, written->data, written->length, error);
    if (module)
        write_plainly(&again, module);
    bool ok = module && (!again.failed || tt_fail_memory(error)) &&
              (strcmp(again.data, original->data) == 0 ||
               tt_fail(error, TT_INTERNAL, "the module came back changed from %s", form));
    tt_text_free(&again);
    tt_module_free(module);
    return ok;
}

bool tt_check_trips(const TtModule *module, TtError *error) {
    TtText text = {0}, bytecode = {0};
    write_plainly(&text, module);
    bool ok = (!text.failed || tt_fail_memory(error)) && comes_back("text", &text, &text, error) &&
              tt_bytecode_write(&bytecode, module, module->version, error) &&
              comes_back("bytecode", &bytecode, &text, error);
    if (!ok && error->status == TT_BAD_INPUT)
        error->status = TT_INTERNAL;
    tt_text_free(&text);
    tt_text_free(&bytecode);
    return ok;
}
