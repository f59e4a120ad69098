// The header of a .npy file, and the dtypes that it names.
#ifndef TT_HARNESS_NPY_HEADER_H
#define TT_HARNESS_NPY_HEADER_H

#include <stdio.h>

#include "ir/core/launch.h"

typedef struct {
    char descr[24]; // as in the file: "<f4"
    char kind;      // 'f', or 0 for a dtype that is not a plain one
    size_t item_size;
    bool big_endian, fortran_order;
    int rank;
    int64_t shape[TT_MAX_RANK];
    size_t count;
    int64_t offset; // of the first element in the file
} TtNpyHeader;

// Leaves the stream at the first element. `path` is for messages.
bool tt_npy_header_read(FILE *stream, const char *path, TtNpyHeader *header, TtError *error);
void tt_npy_header_write(TtText *out, const TtBuffer *buffer);

// Refuses a dtype that does not hold the buffer's element type, naming both.
bool tt_npy_header_check(const TtNpyHeader *header, const char *path, const TtBuffer *buffer,
                         TtError *error);

// Gives `buffer`, which has its name and element type, the shape and count of the array in the
// stream, once it is clear that the stream holds all of it. The second then reads the elements.
bool tt_npy_measure(FILE *stream, const char *path, TtNpyHeader *header, TtBuffer *buffer,
                    TtError *error);
bool tt_npy_read_elements(FILE *stream, const char *path, const TtNpyHeader *header,
                          TtBuffer *buffer, TtError *error);

// As tt_npy_measure, given a path.
bool tt_npy_measure_file(const char *path, TtNpyHeader *header, TtBuffer *buffer, TtError *error);

// Whether the file holds the elements just as a buffer of this type does.
static inline bool tt_npy_is_plain(const TtNpyHeader *header, TtElement element) {
    return !tt_is_nibble(element) && !header->big_endian && !header->fortran_order;
}

#endif
