#include "ir/core/launch.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static bool count_alloca(void *context, TtOp *op) {
    *(size_t *)context += op->kind == TT_OP_ALLOCA;
    return true;
}

bool tt_launch_check(const TtLaunch *launch, TtError *error) {
    const TtEntry *entry = launch->entry;
    for (int axis = 0; axis < 3; axis++)
        if (launch->grid[axis] < 1 || launch->grid[axis] > tt_grid_limit(axis))
            return tt_fail(error, TT_BAD_INPUT,
                           "the grid has %" PRIu32 " blocks along %c; it takes 1 to %" PRIu32,
                           launch->grid[axis], "xyz"[axis], tt_grid_limit(axis));
    uint64_t blocks = (uint64_t)launch->grid[0] * launch->grid[1];
    if (blocks > (uint64_t)INT64_MAX / launch->grid[2])
        return tt_fail(error, TT_BAD_INPUT, "the grid has more than 2^63 blocks");
    for (uint32_t i = 0; i < entry->body.argument_count; i++) {
        const TtType *type = entry->body.arguments[i].type;
        if (type->kind != TT_TILE || type->rank != 0) {
            tt_fail(error, TT_BAD_INPUT,
                    "@%s cannot be launched: parameter %" PRIu32 " is not a scalar or a pointer",
                    entry->name, i);
            return tt_error_locate(error, &launch->module->source, entry->position);
        }
    }
    size_t others = 1 + (size_t)launch->module->global_count;
    tt_region_walk(&entry->body, count_alloca, &others);
    if (others > TT_MAX_WINDOWS || launch->buffer_count > TT_MAX_WINDOWS - others)
        return tt_fail(error, TT_BAD_INPUT,
                       "a launch can have at most %" PRIu32 " buffers, globals and allocas",
                       TT_MAX_WINDOWS - 1);
    for (size_t i = 0; i < launch->buffer_count; i++)
        if (launch->buffers[i].bytes >> (TT_WINDOW_BITS - 2) || launch->buffers[i].skew > 255)
            return tt_fail(error, TT_BAD_INPUT, "buffer `%s` is larger than the limit of 4 TiB",
                           launch->buffers[i].name);
    return true;
}

bool tt_launch_copy(TtLaunch *copy, const TtLaunch *launch, TtError *error) {
    *copy = *launch;
    copy->buffer_count = 0;
    copy->buffers = calloc(launch->buffer_count + 1, sizeof *copy->buffers);
    if (!copy->buffers)
        return tt_fail_memory(error);
    for (size_t i = 0; i < launch->buffer_count; i++) {
        const TtBuffer *buffer = &launch->buffers[i];
        bool has_data = buffer->data || buffer->bytes == 0;
        uint8_t *data = has_data ? malloc(buffer->bytes ? buffer->bytes : 1) : NULL;
        if (has_data && !data) {
            tt_launch_free_copy(copy);
            return tt_fail_memory(error);
        }
        if (data && buffer->bytes)
            memcpy(data, buffer->data, buffer->bytes);
        copy->buffers[i] = *buffer;
        copy->buffers[i].data = data;
        copy->buffer_count++;
    }
    return true;
}

void tt_launch_free_copy(TtLaunch *copy) {
    for (size_t i = 0; i < copy->buffer_count; i++)
        free(copy->buffers[i].data);
    free(copy->buffers);
    *copy = (TtLaunch){0};
}

uint64_t tt_buffer_get(const TtBuffer *buffer, size_t index) {
    if (tt_is_nibble(buffer->element))
        return buffer->data[index / 2] >> (index % 2 * 4) & 0xF;
    if (buffer->element == TT_I1)
        return buffer->data[index] != 0;
    return tt_element_get(buffer->element, buffer->data, index);
}

void tt_buffer_set(TtBuffer *buffer, size_t index, uint64_t bits) {
    if (tt_is_nibble(buffer->element)) {
        unsigned shift = index % 2 * 4;
        uint8_t *byte = &buffer->data[index / 2];
        *byte = (uint8_t)((*byte & ~(0xFU << shift)) | (bits & 0xF) << shift);
    } else {
        tt_element_set(buffer->element, buffer->data, index, bits);
    }
}

void tt_print_index(TtText *out, int rank, const int64_t *shape, size_t index) {
    size_t coordinates[TT_MAX_RANK] = {0};
    for (int axis = rank - 1; axis > 0; axis--) {
        size_t size = shape[axis] > 0 ? (size_t)shape[axis] : 1;
        coordinates[axis] = index % size;
        index /= size;
    }
    tt_text_printf(out, "[%zu", index);
    for (int axis = 1; axis < rank; axis++)
        tt_text_printf(out, ", %zu", coordinates[axis]);
    tt_text_putc(out, ']');
}

void tt_buffer_print_index(TtText *out, const TtBuffer *buffer, size_t index) {
    tt_text_puts(out, buffer->name);
    tt_print_index(out, buffer->rank, buffer->shape, index);
}

void tt_buffer_describe(TtText *out, const TtBuffer *buffer) {
    if (buffer->argument >= 0)
        tt_text_printf(out, "argument %d", buffer->argument);
    else
        tt_text_puts(out, "buffer");
    tt_text_printf(out, " `%s` (%s[", buffer->name, tt_format(buffer->element)->name);
    for (int axis = 0; axis < buffer->rank; axis++)
        tt_text_printf(out, "%s%" PRId64, axis ? ", " : "", buffer->shape[axis]);
    tt_text_puts(out, "])");
}

#define MAX_BUFFER_BYTES ((size_t)1 << (TT_WINDOW_BITS - 2))

bool tt_buffer_set_shape(TtBuffer *buffer, int rank, const int64_t *shape) {
    size_t count = 1;
    for (int axis = 0; axis < rank; axis++) {
        buffer->shape[axis] = shape[axis];
        if (!tt_size_mul(count, (size_t)shape[axis], &count))
            return false;
    }
    size_t element_bytes = tt_format(buffer->element)->bytes;
    if (count > MAX_BUFFER_BYTES / element_bytes)
        return false;
    buffer->rank = rank;
    buffer->count = count;
    buffer->bytes = tt_is_nibble(buffer->element) ? (count + 1) / 2 : count * element_bytes;
    return true;
}

void tt_buffer_print_shape(TtText *out, const TtBuffer *buffer) {
    tt_text_putc(out, '[');
    for (int axis = 0; axis < buffer->rank; axis++)
        tt_text_printf(out, "%s%" PRId64, axis ? "," : "", buffer->shape[axis]);
    tt_text_putc(out, ']');
}

static void print_size(TtText *out, const TtBuffer *buffer) {
    tt_text_printf(out, "%zu element%s", buffer->count, buffer->count == 1 ? "" : "s");
    if (buffer->rank > 1) {
        tt_text_puts(out, " in the shape ");
        tt_buffer_print_shape(out, buffer);
    }
}

bool tt_buffer_check_shape(const TtBuffer *found, const char *origin, const TtBuffer *buffer,
                           TtError *error) {
    size_t shape_bytes = (size_t)buffer->rank * sizeof *buffer->shape;
    if (found->count == buffer->count &&
        (found->rank != buffer->rank || memcmp(found->shape, buffer->shape, shape_bytes) == 0))
        return true;
    TtText message = {0};
    tt_text_printf(&message, "%s has ", origin);
    print_size(&message, found);
    tt_text_printf(&message, ", but `%s` has ", buffer->name);
    print_size(&message, buffer);
    tt_fail(error, TT_BAD_INPUT, "%s", tt_text_string(&message));
    tt_text_free(&message);
    return tt_error_hint(error, "give a value for every element of `%s`, flat or in its shape",
                         buffer->name);
}
