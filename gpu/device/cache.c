#include "gpu/device/cache.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "ir/base/file.h"
#include "ir/base/memory.h"
#include "ir/base/random.h"

// Each shelf is a folder that drops its least recently used entry when it is full, which bounds
// the cache without a lock or a walk over all of it.
enum { SHELVES = 64, ENTRIES_PER_SHELF = 64, NAME_LENGTH = 16 };
#define MAX_ENTRY_BYTES ((size_t)1 << 30)

typedef struct {
    uint64_t key_length, value_length, checksum;
} Header;

static uint64_t hash(const char *bytes, size_t length) {
    uint64_t state = length;
    for (size_t at = 0; at < length; at += sizeof state) {
        uint64_t word = 0;
        memcpy(&word, bytes + at, length - at < sizeof word ? length - at : sizeof word);
        state = tt_random_at(state, word);
    }
    return state;
}

static bool find_entry(const TtText *key, TtText *shelf, TtText *path) {
    const char *cache = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    if (cache && *cache)
        tt_text_puts(shelf, cache);
    else if (home && *home)
        tt_text_printf(shelf, "%s/.cache", home);
    else
        return false;
    uint64_t name = hash(key->data, key->length);
    tt_text_printf(shelf, "/tiletest/%02x", (unsigned)(name % SHELVES));
    tt_text_printf(path, "%s/%0*" PRIx64, tt_text_string(shelf), NAME_LENGTH, name);
    return !key->failed && !shelf->failed && !path->failed;
}

static bool take_value(const TtText *entry, const TtText *key, TtText *value) {
    Header header;
    if (entry->length < sizeof header + key->length)
        return false;
    memcpy(&header, entry->data, sizeof header);
    const char *stored = entry->data + sizeof header + key->length;
    size_t length = entry->length - sizeof header - key->length;
    if (header.key_length != key->length || header.value_length != length ||
        memcmp(entry->data + sizeof header, key->data, key->length) != 0 ||
        header.checksum != hash(stored, length))
        return false;
    tt_text_clear(value);
    tt_text_append(value, stored, length);
    return !value->failed;
}

bool tt_cache_get(const TtText *key, TtText *value) {
    TtText shelf = {0}, path = {0}, entry = {0};
    TtError ignored;
    bool hit = find_entry(key, &shelf, &path) &&
               tt_file_read(path.data, MAX_ENTRY_BYTES, &entry, &ignored) &&
               take_value(&entry, key, value);
    if (hit)
        utimensat(AT_FDCWD, path.data, NULL, 0);
    tt_text_free(&shelf);
    tt_text_free(&path);
    tt_text_free(&entry);
    return hit;
}

static void make_room(const char *shelf) {
    DIR *folder = opendir(shelf);
    if (!folder)
        return;
    char oldest[NAME_LENGTH + 1] = "";
    time_t oldest_time = 0;
    size_t count = 0;
    for (const struct dirent *entry = readdir(folder); entry; entry = readdir(folder)) {
        struct stat file;
        if (strlen(entry->d_name) != NAME_LENGTH ||
            fstatat(dirfd(folder), entry->d_name, &file, 0) != 0)
            continue;
        if (count++ == 0 || file.st_mtime < oldest_time) {
            memcpy(oldest, entry->d_name, sizeof oldest);
            oldest_time = file.st_mtime;
        }
    }
    if (count >= ENTRIES_PER_SHELF)
        unlinkat(dirfd(folder), oldest, 0);
    closedir(folder);
}

void tt_cache_put(const TtText *key, const TtText *value) {
    TtText shelf = {0}, path = {0};
    TtError ignored;
    if (find_entry(key, &shelf, &path) && tt_folder_create(shelf.data, &ignored)) {
        make_room(shelf.data);
        Header header = {key->length, value->length, hash(value->data, value->length)};
        TtBytes parts[] = {
            {&header, sizeof header}, {key->data, key->length}, {value->data, value->length}};
        tt_file_write_parts(path.data, parts, TT_COUNT(parts), &ignored);
    }
    tt_text_free(&shelf);
    tt_text_free(&path);
}
