// The shape of a buffer.
#ifndef TT_HARNESS_SHAPE_H
#define TT_HARNESS_SHAPE_H

#include "ir/core/launch.h"

// Sets the shape, count and bytes of a buffer that has its element type. Returns false if it would
// not fit its window of the address space.
bool tt_buffer_set_shape(TtBuffer *buffer, int rank, const int64_t *shape);

// Refuses `found`, which messages call `origin`, as values for `buffer` if it has another count, or
// the same number of axes and other sizes.
bool tt_buffer_check_shape(const TtBuffer *found, const char *origin, const TtBuffer *buffer,
                           TtError *error);

// Writes `[4,8]`.
void tt_buffer_print_shape(TtText *out, const TtBuffer *buffer);

#endif
