// Whatever verifies can be run: to an end, a finding or a stated limit, and never to a crash.
#include <stdio.h>
#include <stdlib.h>

#include "interp/interp.h"
#include "ir/base/random.h"
#include "ir/load.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

enum { MAX_PARAMETERS = 32, BUFFER_BYTES = 4096 };

typedef struct {
    uint64_t arguments[MAX_PARAMETERS];
    TtBuffer buffers[MAX_PARAMETERS];
    _Alignas(16) uint8_t data[MAX_PARAMETERS][BUFFER_BYTES];
} Memory;

// Mostly a size that suits the buffers, and sometimes any bits.
static uint64_t choose_scalar(TtElement element, uint64_t random) {
    const TtFormat *format = tt_format(element);
    uint64_t bits = random % 8 == 0 ? random : UINT64_C(1) << (random >> 8) % 5;
    return (bits & UINT64_MAX >> (64 - format->bits)) << format->padding_bits;
}

static void bind(TtLaunch *launch, Memory *memory, uint64_t seed) {
    launch->arguments = memory->arguments;
    launch->buffers = memory->buffers;
    for (uint32_t i = 0; i < launch->entry->body.argument_count; i++) {
        const TtType *type = launch->entry->body.arguments[i].type;
        if (type->element != TT_PTR) {
            memory->arguments[i] = choose_scalar(type->element, tt_random_at(seed, i));
            continue;
        }
        size_t count = tt_is_nibble(type->pointee) ? 2 * (size_t)BUFFER_BYTES
                                                   : BUFFER_BYTES / tt_format(type->pointee)->bytes;
        for (size_t byte = 0; byte < BUFFER_BYTES; byte++)
            memory->data[i][byte] = (uint8_t)(seed % 2 ? 0 : byte * byte / 7);
        memory->buffers[launch->buffer_count] = (TtBuffer){.name = "buffer",
                                                           .argument = (int)i,
                                                           .element = type->pointee,
                                                           .rank = 1,
                                                           .shape = {(int64_t)count},
                                                           .count = count,
                                                           .data = memory->data[i],
                                                           .bytes = BUFFER_BYTES};
        memory->arguments[i] = tt_buffer_address(launch, launch->buffer_count++);
    }
}

static void run(const TtModule *module, const TtEntry *entry, uint64_t seed) {
    static Memory memory;
    TtLaunch launch = {.module = module, .entry = entry, .grid = {2, 1, 1}};
    TtRunOptions options = {.arch = (TtArch)(tt_random_at(seed, 100) % (TT_ARCH_B200 + 1)),
                            .path = seed % 3 ? TT_PATH_FASTEST : TT_PATH_SCALAR,
                            .strict = seed % 5 < 2,
                            .keeps_going = seed % 7 < 3,
                            .covers = seed % 11 < 3,
                            .audits = true,
                            .addresses_only = seed % 13 < 3,
                            .timeout = 0.05,
                            .max_memory = 1 << 22};
    TtError error = {0};
    bind(&launch, &memory, seed);
    if (!tt_launch_check(&launch, &error))
        return;
    TtRunResult result;
    if (!tt_interpret(&launch, &options, &result, &error) &&
        (error.status == TT_INTERNAL || !error.message[0])) {
        fprintf(stderr, "the interpreter failed: %s\n", error.message);
        abort();
    }
    tt_run_result_free(&result);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    TtError error;
    TtModule *module = tt_module_load("input", data, size, &error);
    if (module && module->entries && module->entries->body.argument_count <= MAX_PARAMETERS)
        run(module, module->entries, size);
    tt_module_free(module);
    return 0;
}
