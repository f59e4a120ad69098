// Large buffers are made, compared and summarised a chunk at a time. Whatever their type, the
// elements are then 64-bit words, in plain loops that compilers vectorise.
#ifndef TT_HARNESS_CASE_CHUNK_H
#define TT_HARNESS_CASE_CHUNK_H

#include "ir/base/vectors.h"
#include "ir/core/launch.h"

enum { TT_CHUNK = 512 }; // even, for 4-bit types

typedef struct {
    size_t start, count; // within the buffer
    _Alignas(64) uint64_t bits[TT_CHUNK];
} TtChunk;

// Moves a zeroed chunk onto the start of the buffer, and then onto each next part of it.
static inline bool tt_chunk_next(TtChunk *chunk, const TtBuffer *buffer) {
    chunk->start += chunk->count;
    size_t left = buffer->count - chunk->start;
    chunk->count = left < TT_CHUNK ? left : TT_CHUNK;
    return left > 0;
}

// How many bytes the first `count` elements of a buffer take.
static inline size_t tt_chunk_bytes(TtElement element, size_t count) {
    return tt_is_nibble(element) ? (count + 1) / 2 : count * tt_format(element)->bytes;
}

// The first gives what tt_buffer_get does; the second stores any byte in an i1.
void tt_chunk_load(TtChunk *chunk, const TtBuffer *buffer);
void tt_chunk_store(const TtChunk *chunk, TtBuffer *buffer);

// The bit that holds a float's sign, or would if the format had one.
static inline unsigned tt_sign_position(const TtFormat *format) {
    return (unsigned)format->exponent_bits + format->fraction_bits + format->padding_bits;
}

#endif
