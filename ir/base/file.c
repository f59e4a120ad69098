#include "ir/base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool fail_at_path(TtError *error, const char *path, const char *action, int code) {
    tt_fail(error, TT_BAD_INPUT, "cannot %s: %s", action, strerror(code));
    return tt_error_locate(error, &(TtSource){.path = path}, (TtPosition){0});
}

static bool fail_too_large(TtError *error, const char *path, size_t limit) {
    tt_fail(error, TT_BAD_INPUT, "the file is larger than the limit of %zu bytes", limit);
    return tt_error_locate(error, &(TtSource){.path = path}, (TtPosition){0});
}

static bool read_all(int file, const char *path, size_t limit, TtText *contents, TtError *error) {
    struct stat status;
    if (fstat(file, &status) == 0 && S_ISREG(status.st_mode) && (uint64_t)status.st_size > limit)
        return fail_too_large(error, path, limit);
    char chunk[1 << 15];
    for (size_t total = 0;;) {
        ssize_t got = read(file, chunk, sizeof chunk);
        if (got < 0 && errno == EINTR)
            continue;
        if (got < 0)
            return fail_at_path(error, path, "read the file", errno);
        if ((size_t)got > limit - total)
            return fail_too_large(error, path, limit);
        total += (size_t)got;
        tt_text_append(contents, chunk, (size_t)got);
        if (contents->failed)
            return tt_fail_memory(error);
        if (got == 0)
            return true;
    }
}

bool tt_file_read(const char *path, size_t limit, TtText *contents, TtError *error) {
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return fail_at_path(error, path, "open the file", errno);
    bool ok = read_all(file, path, limit, contents, error);
    close(file);
    return ok;
}

// Returns 0 or an errno value, and closes the file either way.
static int write_and_close(int file, const TtBytes *parts, size_t count) {
    enum { LARGEST_WRITE = 1 << 30 };
    int code = 0;
    for (size_t i = 0; i < count && code == 0; i++) {
        for (size_t done = 0; done < parts[i].length && code == 0;) {
            size_t left = parts[i].length - done;
            ssize_t wrote = write(file, (const char *)parts[i].data + done,
                                  left < LARGEST_WRITE ? left : LARGEST_WRITE);
            if (wrote >= 0)
                done += (size_t)wrote;
            else if (errno != EINTR)
                code = errno;
        }
    }
    return close(file) != 0 && code == 0 ? errno : code;
}

// Writes a new file beside `path` and renames it over. Returns 0 or an errno value.
static int replace(const char *path, const TtBytes *parts, size_t count) {
    TtText temporary = {0};
    int code = EEXIST;
    for (unsigned attempt = 0; code == EEXIST && attempt < 10000; attempt++) {
        tt_text_clear(&temporary);
        tt_text_append(&temporary, path, tt_path_folder_length(path));
        tt_text_printf(&temporary, ".tiletest-%ld-%u", (long)getpid(), attempt);
        if (temporary.failed) {
            code = ENOMEM;
            break;
        }
        int file = open(temporary.data, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        code = file < 0 ? errno : write_and_close(file, parts, count);
        if (code == 0 && rename(temporary.data, path) != 0)
            code = errno;
        if (file >= 0 && code != 0)
            unlink(temporary.data);
    }
    tt_text_free(&temporary);
    return code;
}

bool tt_file_write_parts(const char *path, const TtBytes *parts, size_t count, TtError *error) {
    struct stat status;
    int code;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode)) {
        // A device or a pipe is written to, not replaced.
        int file = open(path, O_WRONLY | O_CLOEXEC);
        code = file < 0 ? errno : write_and_close(file, parts, count);
    } else {
        char *target = realpath(path, NULL); // so that a symbolic link stays one
        code = replace(target ? target : path, parts, count);
        free(target);
    }
    return code == 0 || fail_at_path(error, path, "write the file", code);
}

bool tt_file_write(const char *path, const void *data, size_t length, TtError *error) {
    return tt_file_write_parts(path, &(TtBytes){data, length}, 1, error);
}

const char *tt_path_join(TtText *path, const char *folder, const char *format, ...) {
    tt_text_clear(path);
    tt_text_printf(path, "%s/", folder);
    va_list arguments;
    va_start(arguments, format);
    tt_text_vprintf(path, format, arguments);
    va_end(arguments);
    return path->failed ? NULL : path->data;
}

const char *tt_path_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

bool tt_same_file(const char *a, const char *b) {
    struct stat first, second;
    return stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

static int create_one_folder(const char *path) {
    struct stat status;
    if (mkdir(path, 0777) == 0)
        return 0;
    int code = errno == EEXIST ? ENOTDIR : errno;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode) ? 0 : code;
}

bool tt_folder_create(const char *path, TtError *error) {
    char *prefix = strdup(path);
    if (!prefix)
        return tt_fail_memory(error);
    int code = 0;
    for (size_t i = 0; prefix[i] && code == 0; i++) {
        if (i > 0 && prefix[i] == '/') {
            prefix[i] = '\0';
            code = create_one_folder(prefix);
            prefix[i] = '/';
        }
    }
    free(prefix);
    if (code == 0)
        code = create_one_folder(path);
    return code == 0 || fail_at_path(error, path, "create the folder", code);
}

bool tt_folder_create_for(const char *path, TtError *error) {
    const char *slash = strrchr(path, '/');
    if (!slash || slash == path)
        return true;
    char *folder = strndup(path, (size_t)(slash - path));
    bool ok = folder ? tt_folder_create(folder, error) : tt_fail_memory(error);
    free(folder);
    return ok;
}

bool tt_file_write_text(const char *path, const TtText *text, TtError *error) {
    return (!text->failed || tt_fail_memory(error)) && tt_folder_create_for(path, error) &&
           tt_file_write(path, text->data, text->length, error);
}
