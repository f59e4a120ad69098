#include "harness/case/npy.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "harness/case/npy/header.h"
#include "harness/case/shape.h"
#include "ir/base/file.h"

enum { CHUNK_BYTES = 1 << 14 };

static bool fail_read(const char *path, const char *reason, TtError *error) {
    return tt_fail(error, TT_BAD_INPUT, "cannot read %s: %s", path, reason);
}

// A pipe would block, and could not be read a second time.
static FILE *open_file(const char *path, TtError *error) {
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode)) {
        fail_read(path, "it is not a regular file", error);
        return NULL;
    }
    FILE *stream = fopen(path, "rbe");
    if (!stream)
        fail_read(path, strerror(errno), error);
    return stream;
}

static bool check_length(FILE *stream, const char *path, size_t wanted, TtError *error) {
    off_t start = ftello(stream);
    off_t end = start >= 0 && fseeko(stream, 0, SEEK_END) == 0 ? ftello(stream) : -1;
    if (end < 0 || fseeko(stream, start, SEEK_SET) != 0)
        return fail_read(path, strerror(errno), error);
    if ((size_t)(end - start) == wanted)
        return true;
    tt_fail(error, TT_BAD_INPUT, "%s has %zu bytes of data, but its header promises %zu", path,
            (size_t)(end - start), wanted);
    return tt_error_hint(error, "the file is cut short or damaged: save the array again");
}

bool tt_npy_measure(FILE *stream, const char *path, TtNpyHeader *header, TtBuffer *buffer,
                    TtError *error) {
    if (!tt_npy_header_read(stream, path, header, error) ||
        !tt_npy_header_check(header, path, buffer, error))
        return false;
    if (!tt_buffer_set_shape(buffer, header->rank, header->shape))
        return fail_read(path, "its shape is too large for any memory", error);
    header->count = buffer->count;
    header->offset = ftello(stream);
    return check_length(stream, path, header->count * header->item_size, error);
}

bool tt_npy_measure_file(const char *path, TtNpyHeader *header, TtBuffer *buffer, TtError *error) {
    FILE *stream = open_file(path, error);
    if (!stream)
        return false;
    bool measured = tt_npy_measure(stream, path, header, buffer, error);
    fclose(stream);
    return measured;
}

// Walks the elements in the order of the file, giving the row-major index of each.
typedef struct {
    int rank; // of the axes, from the one that changes fastest
    size_t sizes[TT_MAX_RANK], strides[TT_MAX_RANK], coordinates[TT_MAX_RANK];
    size_t index;
} Walk;

static Walk start_walk(const TtNpyHeader *header) {
    if (!header->fortran_order)
        return (Walk){.rank = 1, .sizes = {header->count}, .strides = {1}};
    Walk walk = {.rank = header->rank};
    size_t stride = 1;
    for (int axis = header->rank - 1; axis >= 0; axis--) {
        walk.sizes[axis] = (size_t)header->shape[axis];
        walk.strides[axis] = stride;
        stride *= walk.sizes[axis];
    }
    return walk;
}

static void step(Walk *walk) {
    for (int axis = 0; axis < walk->rank; axis++) {
        walk->index += walk->strides[axis];
        if (++walk->coordinates[axis] < walk->sizes[axis])
            return;
        walk->index -= walk->sizes[axis] * walk->strides[axis];
        walk->coordinates[axis] = 0;
    }
}

static bool store_nibble(const char *path, const TtNpyHeader *header, TtBuffer *buffer,
                         size_t index, uint8_t byte, TtError *error) {
    bool fits = header->kind == 'i' ? byte < 0x08 || byte >= 0xF8 : byte < 0x10;
    if (fits) {
        tt_buffer_set(buffer, index, byte & 0xFU);
        return true;
    }
    tt_fail(error, TT_BAD_INPUT, "element %zu of %s is 0x%02X, but `%s` is %s, of 4 bits", index,
            path, byte, buffer->name, tt_format(buffer->element)->name);
    return tt_error_hint(error, "save one element a byte; or if the file is packed, read it with "
                                "`buffer packed = i8 \"FILE\"` and pass `&packed`");
}

static void store_bytes(const TtNpyHeader *header, uint8_t *element, const uint8_t *item) {
    for (size_t byte = 0; byte < header->item_size; byte++)
        element[byte] = item[header->big_endian ? header->item_size - 1 - byte : byte];
}

static bool read_exactly(FILE *stream, const char *path, void *data, size_t bytes, TtError *error) {
    return bytes == 0 || fread(data, 1, bytes, stream) == bytes ||
           fail_read(path, ferror(stream) ? strerror(errno) : "it is cut short", error);
}

bool tt_npy_read_elements(FILE *stream, const char *path, const TtNpyHeader *header,
                          TtBuffer *buffer, TtError *error) {
    size_t size = header->item_size;
    bool nibbles = tt_is_nibble(buffer->element);
    if (tt_npy_is_plain(header, buffer->element))
        return read_exactly(stream, path, buffer->data, buffer->bytes, error);
    Walk walk = start_walk(header);
    uint8_t chunk[CHUNK_BYTES];
    for (size_t left = header->count * size; left > 0;) {
        size_t bytes = left < sizeof chunk ? left : sizeof chunk;
        if (!read_exactly(stream, path, chunk, bytes, error))
            return false;
        for (size_t at = 0; at < bytes; at += size, step(&walk)) {
            if (!nibbles)
                store_bytes(header, buffer->data + walk.index * size, chunk + at);
            else if (!store_nibble(path, header, buffer, walk.index, chunk[at], error))
                return false;
        }
        left -= bytes;
    }
    return true;
}

bool tt_npy_read(const char *path, TtBuffer *buffer, TtError *error) {
    FILE *stream = open_file(path, error);
    if (!stream)
        return false;
    TtNpyHeader header;
    TtBuffer found = {.name = buffer->name, .element = buffer->element, .data = buffer->data};
    bool read = tt_npy_measure(stream, path, &header, &found, error) &&
                tt_buffer_check_shape(&found, path, buffer, error) &&
                tt_npy_read_elements(stream, path, &header, &found, error);
    fclose(stream);
    return read;
}

bool tt_npy_write(const char *path, const TtBuffer *buffer, TtError *error) {
    TtBytes elements = {buffer->data, buffer->count * tt_format(buffer->element)->bytes};
    uint8_t *unpacked = NULL;
    if (tt_is_nibble(buffer->element)) {
        elements.data = unpacked = malloc(buffer->count + 1);
        if (!unpacked)
            return tt_fail_memory(error);
        for (size_t i = 0; i < buffer->count; i++)
            unpacked[i] = (uint8_t)tt_buffer_get(buffer, i);
    }
    TtText header = {0};
    tt_npy_header_write(&header, buffer);
    TtBytes parts[] = {{header.data, header.length}, elements};
    bool written = header.failed ? tt_fail_memory(error)
                                 : tt_file_write_parts(path, parts, TT_COUNT(parts), error);
    tt_text_free(&header);
    free(unpacked);
    return written;
}
