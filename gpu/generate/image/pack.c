// From a launch to an image.
#include "gpu/generate/image.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "gpu/generate/image/plan.h"
#include "gpu/generate/prelude/layout.h"

#define DEFAULT_STEPS (UINT64_C(1) << 26)
#define MAX_STEPS (UINT64_C(1) << 62)

static void write_header(uint8_t *data, const TtImagePlan *plan, const TtLaunch *launch,
                         uint64_t steps) {
    uint64_t header[TT_AT_ARGUMENTS] = {
        [TT_AT_GRID_X] = launch->grid[0],
        [TT_AT_GRID_Y] = launch->grid[1],
        [TT_AT_GRID_Z] = launch->grid[2],
        [TT_AT_STEPS] = steps < MAX_STEPS ? steps : MAX_STEPS,
        [TT_AT_WINDOWS] = plan->table,
        [TT_AT_WINDOW_COUNT] = plan->window_count,
        [TT_AT_FIRST_GLOBAL] = plan->first_global,
        [TT_AT_SCRATCH] = plan->bytes,
        [TT_AT_PRINTS] = plan->prints,
        [TT_AT_PRINT_ROOM] = plan->print_bytes / 8,
    };
    memcpy(data, header, sizeof header);
    for (size_t n = 0; n < launch->entry->body.argument_count; n++)
        tt_element_set(TT_I64, data, TT_AT_ARGUMENTS + n, launch->arguments[n]);
    for (size_t i = 0; i < plan->window_count; i++) {
        const TtImageWindow *window = &plan->windows[i];
        uint64_t row[TT_ROW_WORDS] = {[TT_ROW_ADDRESS] = window->address,
                                      [TT_ROW_BYTES] = window->bytes,
                                      [TT_ROW_OFFSET] = window->offset,
                                      [TT_ROW_KIND] = window->kind};
        memcpy(data + plan->table + i * sizeof row, row, sizeof row);
    }
}

static void write_global(uint8_t *data, size_t bytes, const TtGlobal *global) {
    TtElement element = global->type->element;
    TtBuffer buffer = {.element = element, .count = global->type->count, .data = data};
    memset(data, 0, bytes);
    for (size_t i = 0; i < buffer.count; i++)
        tt_buffer_set(&buffer, i,
                      tt_element_get(element, global->value.data, i % global->value.count));
}

static void write_windows(uint8_t *data, const TtImagePlan *plan, const TtLaunch *launch) {
    for (size_t offset = plan->guarded; offset < plan->prints; offset++)
        data[offset] = tt_guard_byte(offset);
    const TtImageWindow *window = plan->windows + 1;
    for (size_t i = 0; i < launch->buffer_count; i++, window++)
        if (window->bytes)
            memcpy(data + window->offset, launch->buffers[i].data, window->bytes);
    for (const TtGlobal *global = launch->module->globals; global; global = global->next, window++)
        write_global(data + window->offset, window->bytes, global);
}

bool tt_image_pack(const TtKernel *kernel, const TtLaunch *launch, const TtImageOptions *options,
                   TtImage *image, TtError *error) {
    *image = (TtImage){0};
    TtImagePlan plan;
    bool ok = tt_image_plan(kernel, launch, &plan, error);
    uint8_t *data = ok ? calloc(plan.bytes, 1) : NULL;
    if (data) {
        write_header(data, &plan, launch,
                     options && options->steps ? options->steps : DEFAULT_STEPS);
        write_windows(data, &plan, launch);
        *image = (TtImage){data, plan.bytes, plan.dispatch};
    }
    free(plan.windows);
    return ok && (data || tt_fail_memory(error));
}

void tt_image_free(TtImage *image) {
    free(image->data);
    *image = (TtImage){0};
}

void tt_image_describe(TtText *out, const TtKernel *kernel, const TtLaunch *launch,
                       const TtImage *image) {
    const TtDispatch *dispatch = &image->dispatch;
    tt_text_printf(out, "dispatch: %" PRIu64 " blocks, %" PRIu64 " at a time\n", dispatch->blocks,
                   dispatch->batch);
    tt_text_printf(out, "image: %zu bytes, and then %" PRIu64 " of scratch\n", image->bytes,
                   dispatch->device_bytes - image->bytes);
    TtImagePlan plan;
    TtError error;
    if (tt_image_plan(kernel, launch, &plan, &error)) {
        for (size_t i = 1; i < plan.first_alloca; i++)
            tt_text_printf(out, "  %s `%s`: %zu bytes at %zu, with the address 0x%" PRIX64 "\n",
                           i < plan.first_global ? "buffer" : "global", plan.windows[i].name,
                           plan.windows[i].bytes, plan.windows[i].offset, plan.windows[i].address);
        if (plan.print_bytes)
            tt_text_printf(out, "  prints: %zu bytes at %zu\n", plan.print_bytes, plan.prints);
    } else {
        out->failed = true;
    }
    free(plan.windows);
}
