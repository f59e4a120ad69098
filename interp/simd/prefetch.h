// Memory that a block is expected to want soon. Steps that compute fetch a little of it each, so
// that it arrives while they work: asked for all at once, it would stall the processor.
#ifndef TT_INTERP_PREFETCH_H
#define TT_INTERP_PREFETCH_H

#include <stdint.h>

#include "ir/base/memory.h"

enum { TT_PREFETCH_RANGES = 4 };

// Addresses are only guesses, so they are kept as integers.
typedef struct {
    struct {
        uintptr_t next, end;
    } ranges[TT_PREFETCH_RANGES];
    unsigned first, count;
} TtPrefetchQueue;

static inline void tt_prefetch_later(TtPrefetchQueue *queue, const void *memory, ptrdiff_t ahead,
                                     size_t bytes) {
    if (ahead == 0)
        return;
    unsigned last = (queue->first + queue->count) % TT_PREFETCH_RANGES;
    queue->ranges[last].next = (uintptr_t)memory + (uintptr_t)ahead;
    queue->ranges[last].end = queue->ranges[last].next + bytes;
    if (queue->count < TT_PREFETCH_RANGES)
        queue->count++;
    else
        queue->first = (queue->first + 1) % TT_PREFETCH_RANGES;
}

static inline void tt_prefetch(uintptr_t address) {
    __builtin_prefetch((const void *)address, 0, 2); // NOLINT(performance-no-int-to-ptr)
}

// Where the next `bytes` to fetch start, or `otherwise` if there are none. `queue` may be NULL.
static inline uintptr_t tt_prefetch_take(TtPrefetchQueue *queue, size_t bytes,
                                         const void *otherwise) {
    if (!queue || queue->count == 0)
        return (uintptr_t)otherwise;
    uintptr_t next = queue->ranges[queue->first].next;
    queue->ranges[queue->first].next += bytes;
    if (next + bytes >= queue->ranges[queue->first].end) {
        queue->first = (queue->first + 1) % TT_PREFETCH_RANGES;
        queue->count--;
    }
    return next;
}

// For a step that is about to compute so many lanes.
static inline void tt_prefetch_some(TtPrefetchQueue *queue, size_t lanes) {
    enum { LANES_FOR_A_LINE = 64 };
    size_t bytes = lanes / LANES_FOR_A_LINE * TT_CACHE_LINE;
    if (queue->count == 0)
        return;
    size_t left = queue->ranges[queue->first].end - queue->ranges[queue->first].next;
    bytes = bytes < left ? bytes : left;
    uintptr_t next = tt_prefetch_take(queue, bytes, NULL);
    for (size_t at = 0; at < bytes; at += TT_CACHE_LINE)
        tt_prefetch(next + at);
}

#endif
