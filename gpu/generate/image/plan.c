#include "gpu/generate/image/plan.h"

#include <stdlib.h>

#include "gpu/generate/prelude/layout.h"

#define MEGABYTE ((size_t)1 << 20)
#define SCRATCH_WANTED (64 * MEGABYTE) // a batch takes no more, unless one block does
#define LOOP_PRINT_BYTES (4 * MEGABYTE)
#define MAX_PRINT_BYTES (256 * MEGABYTE)

enum {
    ALIGNMENT = 256,
    MAX_BATCH = 65535,
    WAITING_BATCH = 256, // few enough to be resident together
    LOOP_PRINTS = 256,   // for each print_tko and block, if that is more than LOOP_PRINT_BYTES
};

static size_t aligned(size_t offset) {
    return (offset + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
}

static size_t global_bytes(const TtGlobal *global) {
    const TtType *type = global->type;
    return tt_is_nibble(type->element) ? (type->count + 1) / 2
                                       : type->count * tt_format(type->element)->bytes;
}

// Buffers are in the host's memory already, and globals are tiles, so these sums cannot overflow.
static void lay_out_windows(const TtKernel *kernel, const TtLaunch *launch, TtImagePlan *plan) {
    TtImageWindow *window = plan->windows + 1;
    for (size_t i = 0; i < launch->buffer_count; i++)
        *window++ = (TtImageWindow){.address = launch->buffers[i].skew,
                                    .bytes = launch->buffers[i].bytes,
                                    .name = launch->buffers[i].name};
    for (const TtGlobal *global = launch->module->globals; global; global = global->next)
        *window++ =
            (TtImageWindow){.bytes = global_bytes(global),
                            .kind = global->is_constant ? TT_KIND_CONSTANT : TT_KIND_WRITABLE,
                            .name = global->name};
    for (size_t i = 0; i < kernel->alloca_count; i++)
        *window++ = (TtImageWindow){.offset = kernel->allocas[i].offset,
                                    .bytes = kernel->allocas[i].bytes,
                                    .kind = TT_KIND_ALLOCA,
                                    .name = "alloca"};
    size_t end = plan->guarded;
    for (size_t i = 1; i < plan->window_count; i++) {
        window = &plan->windows[i];
        window->address += tt_window_middle(i);
        if (i < plan->first_alloca) {
            window->offset = end + TT_GUARD_BYTES + window->address % ALIGNMENT;
            end = aligned(window->offset + window->bytes + TT_GUARD_BYTES);
        }
    }
    plan->prints = end;
}

static size_t print_room(const TtKernel *kernel, uint64_t blocks) {
    size_t room = 0;
    if (!tt_size_mul(kernel->print_bytes, blocks, &room) ||
        !tt_size_mul(room, kernel->prints_in_loop ? LOOP_PRINTS : 1, &room) ||
        room > MAX_PRINT_BYTES)
        return MAX_PRINT_BYTES;
    return kernel->prints_in_loop && room < LOOP_PRINT_BYTES ? LOOP_PRINT_BYTES : room;
}

static uint64_t batch_size(const TtKernel *kernel, uint64_t blocks) {
    uint64_t batch = kernel->one_at_a_time ? 1 : kernel->wait ? WAITING_BATCH : MAX_BATCH;
    if (kernel->scratch && batch > SCRATCH_WANTED / kernel->scratch)
        batch = kernel->scratch > SCRATCH_WANTED ? 1 : SCRATCH_WANTED / kernel->scratch;
    return batch < blocks ? batch : blocks;
}

bool tt_image_plan(const TtKernel *kernel, const TtLaunch *launch, TtImagePlan *plan,
                   TtError *error) {
    *plan = (TtImagePlan){.first_global = 1 + launch->buffer_count};
    uint64_t blocks = 0;
    if (__builtin_mul_overflow((uint64_t)launch->grid[0] * launch->grid[1], launch->grid[2],
                               &blocks))
        return tt_fail(error, TT_UNSUPPORTED, "the grid has 2^64 blocks or more");
    plan->first_alloca = plan->first_global + launch->module->global_count;
    plan->window_count = plan->first_alloca + kernel->alloca_count;
    plan->windows = calloc(plan->window_count, sizeof *plan->windows);
    if (!plan->windows)
        return tt_fail_memory(error);
    plan->table = sizeof(uint64_t) * (TT_AT_ARGUMENTS + launch->entry->body.argument_count);
    plan->guarded = aligned(plan->table + sizeof(uint64_t) * TT_ROW_WORDS * plan->window_count);
    lay_out_windows(kernel, launch, plan);
    plan->print_bytes = print_room(kernel, blocks);
    plan->bytes = aligned(plan->prints + plan->print_bytes);
    uint64_t batch = batch_size(kernel, blocks);
    plan->dispatch = (TtDispatch){.blocks = blocks,
                                  .batch = batch,
                                  .threads = kernel->threads,
                                  .device_bytes = plan->bytes + batch * kernel->scratch};
    return true;
}
