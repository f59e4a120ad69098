// Checked size arithmetic, growing arrays, and an arena that is dropped in one call.
#ifndef TT_IR_MEMORY_H
#define TT_IR_MEMORY_H

#include <stdbool.h>
#include <stddef.h>

#define TT_COUNT(array) (sizeof(array) / sizeof((array)[0]))

// Each returns false if the result does not fit.
static inline bool tt_size_add(size_t a, size_t b, size_t *sum) {
    return !__builtin_add_overflow(a, b, sum);
}

static inline bool tt_size_mul(size_t a, size_t b, size_t *product) {
    return !__builtin_mul_overflow(a, b, product);
}

// Makes room for `wanted` items in the heap array whose pointer is at `array`. New items are
// zero. On failure the array is unchanged.
bool tt_reserve(void *array, size_t *capacity, size_t wanted, size_t item_size);
#define TT_RESERVE(array, capacity, wanted)                                                        \
    tt_reserve(&(array), &(capacity), (wanted), sizeof *(array))

// For a large block that is about to be filled: faulting small pages in takes longer than that.
void tt_prefer_huge_pages(void *data, size_t bytes);

enum { TT_CACHE_LINE = 64 };

// Memory for vector loops to fill, in huge pages if it is large. NULL if there is none; else free
// it.
void *tt_alloc_array(size_t bytes);

// A zeroed arena is empty and ready.
typedef struct {
    struct TtArenaChunk *chunks;
    size_t bytes; // taken from the heap so far
} TtArena;

// These return NULL only when memory runs out, even for a count of 0. Memory comes zeroed.
void *tt_arena_alloc(TtArena *arena, size_t count, size_t item_size);
void *tt_arena_copy(TtArena *arena, const void *items, size_t count, size_t item_size);
char *tt_arena_string(TtArena *arena, const char *bytes, size_t length); // adds a NUL
void tt_arena_free(TtArena *arena);
#define TT_NEW(arena, Type, count) ((Type *)tt_arena_alloc((arena), (count), sizeof(Type)))

#endif
