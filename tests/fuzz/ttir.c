// Reads any bytes as TTIR.
#include "ir/import/triton/triton.h"
#include "tests/fuzz/importer.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    return fuzz_importer(tt_is_ttir, tt_triton_import, data, size);
}
