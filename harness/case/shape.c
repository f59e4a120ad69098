#include "harness/case/shape.h"

#include <inttypes.h>
#include <string.h>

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
