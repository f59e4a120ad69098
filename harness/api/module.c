#include "harness/api/module.h"

#include <stdlib.h>

#include "harness/run/report.h"
#include "ir/load.h"

static TiletestModule *wrap(TtModule *ir, TtError *error, TiletestReport **failure) {
    TiletestModule *module = ir ? malloc(sizeof *module) : NULL;
    if (module) {
        module->ir = ir;
        return module;
    }
    if (ir) {
        tt_module_free(ir);
        tt_fail_memory(error);
    }
    return tt_report_failure(failure, error);
}

TiletestModule *tiletest_module_load(const char *name, const void *data, size_t size,
                                     TiletestReport **failure) {
    TtError error;
    if (size <= TT_MAX_MODULE_BYTES)
        return wrap(tt_module_load(name ? name : "module", data, size, &error), &error, failure);
    tt_fail(&error, TT_BAD_INPUT, "the module is larger than the limit of %zu bytes",
            TT_MAX_MODULE_BYTES);
    return tt_report_failure(failure, &error);
}

TiletestModule *tiletest_module_load_file(const char *path, TiletestReport **failure) {
    TtError error;
    return wrap(tt_module_load_file(path, &error), &error, failure);
}

const char *tiletest_module_entry(const TiletestModule *module, size_t index) {
    const TtEntry *entry = module->ir->entries;
    for (; entry && index > 0; index--)
        entry = entry->next;
    return entry ? entry->name : NULL;
}

void tiletest_module_free(TiletestModule *module) {
    if (module)
        tt_module_free(module->ir);
    free(module);
}
