#include "ir/load.h"

#include "ir/base/file.h"
#include "ir/bytecode/bytecode.h"
#include "ir/import/enceladus/enceladus.h"
#include "ir/import/triton/triton.h"
#include "ir/text/text.h"
#include "ir/verify/verify.h"

TtModule *tt_module_load(const char *path, const void *data, size_t length, TtError *error) {
    TtSource source = {path, length ? data : "", length};
    bool is_bytecode = tt_is_bytecode(data, length);
    if (!is_bytecode && tt_is_enceladus_ir(source.text, length))
        return tt_enceladus_import(&source, error);
    if (!is_bytecode && tt_is_ttir(source.text, length))
        return tt_triton_import(&source, error);
    TtModule *module =
        is_bytecode ? tt_bytecode_read(path, data, length, error) : tt_text_read(&source, error);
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
