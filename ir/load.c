#include "ir/load.h"

#include "ir/base/file.h"
#include "ir/bytecode/bytecode.h"
#include "ir/text/text.h"
#include "ir/verify/verify.h"

TtModule *tt_module_load(const char *path, const void *data, size_t length, TtError *error) {
    TtModule *module = tt_is_bytecode(data, length)
                           ? tt_bytecode_read(path, data, length, error)
                           : tt_text_read(&(TtSource){path, length ? data : "", length}, error);
    if (module && !tt_verify(module, error)) {
        tt_module_free(module);
        return NULL;
    }
    return module;
}

TtModule *tt_module_load_file(const char *path, TtError *error) {
    TtText contents = {0};
    TtModule *module = NULL;
    if (tt_file_read(path, TT_MAX_MODULE_BYTES, &contents, error))
        module = tt_module_load(path, contents.data, contents.length, error);
    tt_text_free(&contents);
    return module;
}
