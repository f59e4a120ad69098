#include "ir/base/memory.h"

#include <stdalign.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

bool tt_reserve(void *array, size_t *capacity, size_t wanted, size_t item_size) {
    if (wanted <= *capacity)
        return true;
    size_t grown, bytes;
    if (!tt_size_add(*capacity, *capacity / 2 + 8, &grown) || grown < wanted)
        grown = wanted;
    if (!tt_size_mul(grown, item_size, &bytes))
        return false;
    char *items;
    memcpy(&items, array, sizeof items);
    items = realloc(items, bytes);
    if (!items)
        return false;
    memset(items + *capacity * item_size, 0, bytes - *capacity * item_size);
    memcpy(array, &items, sizeof items);
    *capacity = grown;
    return true;
}

struct TtArenaChunk {
    struct TtArenaChunk *next;
    size_t used, size;
    alignas(max_align_t) char data[];
};

enum { SMALLEST_CHUNK = 16 << 10, LARGEST_CHUNK = 4 << 20 };

static struct TtArenaChunk *add_chunk(TtArena *arena, size_t needed) {
    size_t usual = arena->bytes < SMALLEST_CHUNK  ? SMALLEST_CHUNK
                   : arena->bytes > LARGEST_CHUNK ? LARGEST_CHUNK
                                                  : arena->bytes;
    bool oversized = needed > usual / 4;
    size_t size = oversized ? needed : usual, total;
    if (!tt_size_add(size, sizeof(struct TtArenaChunk), &total))
        return NULL;
    struct TtArenaChunk *chunk = calloc(1, total);
    if (!chunk)
        return NULL;
    chunk->size = size;
    arena->bytes += total;
    // A chunk made for one item goes second, so that the first keeps its free space.
    struct TtArenaChunk **link = oversized && arena->chunks ? &arena->chunks->next : &arena->chunks;
    chunk->next = *link;
    *link = chunk;
    return chunk;
}

void *tt_arena_alloc(TtArena *arena, size_t count, size_t item_size) {
    size_t bytes;
    if (!tt_size_mul(count, item_size, &bytes) ||
        !tt_size_add(bytes, alignof(max_align_t) - 1, &bytes))
        return NULL;
    bytes &= ~(alignof(max_align_t) - 1);
    struct TtArenaChunk *chunk = arena->chunks;
    if (!chunk || chunk->size - chunk->used < bytes)
        chunk = add_chunk(arena, bytes);
    if (!chunk)
        return NULL;
    chunk->used += bytes;
    return chunk->data + chunk->used - bytes;
}

void *tt_arena_copy(TtArena *arena, const void *items, size_t count, size_t item_size) {
    void *copy = tt_arena_alloc(arena, count, item_size);
    if (copy && count > 0)
        memcpy(copy, items, count * item_size);
    return copy;
}

char *tt_arena_string(TtArena *arena, const char *bytes, size_t length) {
    size_t size;
    char *copy = tt_size_add(length, 1, &size) ? tt_arena_alloc(arena, size, 1) : NULL;
    if (copy && length > 0)
        memcpy(copy, bytes, length);
    return copy;
}

void tt_arena_free(TtArena *arena) {
    while (arena->chunks) {
        struct TtArenaChunk *chunk = arena->chunks;
        arena->chunks = chunk->next;
        free(chunk);
    }
    arena->bytes = 0;
}

enum { HUGE_PAGE = 2 << 20 };

void tt_prefer_huge_pages(void *data, size_t bytes) {
    (void)data, (void)bytes;
#ifdef MADV_HUGEPAGE
    size_t skipped = -(uintptr_t)data % HUGE_PAGE;
    if (bytes >= skipped + HUGE_PAGE)
        madvise((char *)data + skipped, (bytes - skipped) / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
#endif
}

void *tt_alloc_array(size_t bytes) {
    void *data;
    if (posix_memalign(&data, bytes >= HUGE_PAGE ? HUGE_PAGE : TT_CACHE_LINE, bytes ? bytes : 1))
        return NULL;
    tt_prefer_huge_pages(data, bytes);
    return data;
}
