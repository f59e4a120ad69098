// Reads any bytes as Enceladus's IR.
#include "ir/import/enceladus/enceladus.h"
#include "tests/fuzz/importer.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    return fuzz_importer(tt_is_enceladus_ir, tt_enceladus_import, data, size);
}
