// Outlines, binds and translates a hand-written kernel, as both languages.
#include <stdlib.h>
#include <string.h>

#include "gpu/emulate/source/translate.h"
#include "gpu/source/bind.h"
#include "gpu/source/expand.h"
#include "gpu/source/nvrtc.h"
#include "ir/load.h"

static const char MODULE[] =
    "cuda_tile.module @m {\n"
    "  entry @k(%x: tile<ptr<f32>>, %out: tile<ptr<f32>>, %n: tile<i32>) { return }\n"
    "}\n";

static void require(bool condition) {
    if (!condition)
        abort();
}

static void check_binding(const TtSourceBinding *binding, const TtEntry *entry) {
    for (uint32_t i = 0; i < entry->body.argument_count; i++)
        require(binding->slots[i].offset + binding->slots[i].bytes <= TT_SOURCE_VALUE_BYTES);
}

static void read_as(const char *path, const char *text, const TtEntry *entry) {
    TtKernelSource source = {path, text, .threads = {1, 1, 1}};
    TtExpansion expansion = {0};
    TtSourceOutline outline = {0};
    TtSourceBinding binding;
    TtText out = {0};
    TtError error;
    if (tt_source_expand(&source, &expansion, &error) &&
        tt_outline_source(expansion.own.data, &source, entry->name, &outline, &error)) {
        if (tt_source_bind(&source, &outline, entry, &binding, &error))
            check_binding(&binding, entry);
        tt_translate_source(&outline, tt_source_dialect(&source), &out, &error);
        require(tt_source_for_nvrtc(expansion.whole.data, &outline, &out, &error));
        tt_explain_compile_error(&outline, tt_source_dialect(&source), text, &error);
    }
    tt_text_free(&out);
    tt_source_outline_free(&outline);
    tt_expansion_free(&expansion);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    TtError error;
    TtModule *module = tt_module_load("m.mlir", MODULE, strlen(MODULE), &error);
    char *text = strndup(size ? (const char *)data : "", size);
    require(module && text);
    // Which headers exist is no property of the input.
    if (!strstr(text, "include") && !strstr(text, "import")) {
        read_as("k.metal", text, module->entries);
        read_as("k.cu", text, module->entries);
    }
    free(text);
    tt_module_free(module);
    return 0;
}
