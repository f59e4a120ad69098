// Whole files in and out.
#ifndef TT_IR_FILE_H
#define TT_IR_FILE_H

#include "ir/base/error.h"

// Appends the file to `contents`. A file of more than `limit` bytes is refused.
bool tt_file_read(const char *path, size_t limit, TtText *contents, TtError *error);

typedef struct {
    const void *data;
    size_t length;
} TtBytes;

// Replaces `path` atomically with the parts, one after another. A failure leaves the old file.
bool tt_file_write_parts(const char *path, const TtBytes *parts, size_t count, TtError *error);
bool tt_file_write(const char *path, const void *data, size_t length, TtError *error);

// Creates the folder and any that are missing above it.
bool tt_folder_create(const char *path, TtError *error);

#endif
