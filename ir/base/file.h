// Whole files in and out, and their paths.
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
// Also creates the file's folder, and refuses a text that has failed.
bool tt_file_write_text(const char *path, const TtText *text, TtError *error);

// Sets `path` to the folder, a slash and a formatted name. Returns it, or NULL if memory runs out.
const char *tt_path_join(TtText *path, const char *folder, const char *format, ...) TT_PRINTF(3, 4);
// What follows the last slash, or all of the path if it has none.
const char *tt_path_name(const char *path);
// The length of what comes before that, the slash included.
static inline size_t tt_path_folder_length(const char *path) {
    return (size_t)(tt_path_name(path) - path);
}

// Whether both exist, and are one file or folder under whatever names.
bool tt_same_file(const char *a, const char *b);

// Creates the folder and any that are missing above it.
bool tt_folder_create(const char *path, TtError *error);
bool tt_folder_create_for(const char *path, TtError *error); // the same for a file's

#endif
