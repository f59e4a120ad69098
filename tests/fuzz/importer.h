// What the fuzzers of the importers share. What is lowered must print as text that verifies.
#ifndef TT_TESTS_FUZZ_IMPORTER_H
#define TT_TESTS_FUZZ_IMPORTER_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ir/base/random.h"
#include "ir/text/read/lexer.h"
#include "ir/text/text.h"
#include "ir/verify/verify.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t capacity);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed);

// A token that is drawn evenly from those of a kind, or from all if that is TT_LEX_END.
static TtLexeme draw_token(const char *text, size_t size, int kind, uint64_t seed) {
    TtLexer lexer;
    TtLexeme drawn = {0};
    uint64_t count = 0;
    for (tt_lex_start(&lexer, text, size); lexer.token.kind != TT_LEX_END; tt_lex_next(&lexer)) {
        bool fits = kind == TT_LEX_END ? lexer.token.length > 1 : lexer.token.kind == kind;
        if (fits && (count++, tt_random_at(seed, count) % count == 0))
            drawn = lexer.token;
    }
    return drawn;
}

// Few changes of bytes get past the reader. One token in place of another reaches the lowering.
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed) {
    char *text = (char *)data, copy[256];
    TtLexeme from = draw_token(text, size, TT_LEX_END, seed);
    TtLexeme to = draw_token(text, size, from.kind, seed + 1ULL);
    if (seed % 4 == 0 || !from.length || to.length > sizeof copy ||
        size - from.length + to.length > capacity)
        return LLVMFuzzerMutate(data, size, capacity);
    size_t at = (size_t)(from.text - text);
    memcpy(copy, to.text, to.length);
    memmove(text + at + to.length, from.text + from.length, size - at - from.length);
    memcpy(text + at, copy, to.length);
    return size - from.length + to.length;
}

static bool reads_back(const TtModule *module, TtError *error) {
    TtText text = {0};
    tt_text_write(&text, module, &(TtPrintOptions){.locations = true});
    TtModule *again = tt_text_read(&(TtSource){"printed", text.data, text.length}, error);
    bool valid = again && tt_verify(again, error);
    tt_module_free(again);
    tt_text_free(&text);
    return valid;
}

static int fuzz_importer(bool (*recognises)(const char *, size_t),
                         TtModule *(*import)(const TtSource *, TtError *), const uint8_t *data,
                         size_t size) {
    TtError error = {0};
    (void)recognises((const char *)data, size);
    TtModule *module = import(&(TtSource){"input", (const char *)data, size}, &error);
    bool explained = (error.status == TT_BAD_INPUT || error.status == TT_UNSUPPORTED) &&
                     error.position.line > 0 && error.message[0];
    if (module ? !reads_back(module, &error) : !explained) {
        fprintf(stderr, "%s\n%u:%u: %s\n",
                module ? "unreadable" : "refused without a reason and a place", error.position.line,
                error.position.column, error.message);
        abort();
    }
    tt_module_free(module);
    return 0;
}

#endif
