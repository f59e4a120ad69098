// Integers and tables. A lack of memory marks the text that was being written.
#include <stdlib.h>

#include "ir/bytecode/write/writer.h"

void tt_bc_put_fixed(TtText *out, uint64_t value, size_t bytes) {
    uint8_t data[8];
    for (size_t i = 0; i < bytes; i++)
        data[i] = (uint8_t)(value >> (8 * i));
    tt_text_append(out, data, bytes);
}

void tt_bc_put_varint(TtText *out, uint64_t value) {
    for (; value >= 0x80; value >>= 7)
        tt_bc_put_fixed(out, value | 0x80, 1);
    tt_bc_put_fixed(out, value, 1);
}

void tt_bc_put_signed(TtText *out, int64_t value) {
    uint64_t doubled = (uint64_t)value << 1;
    tt_bc_put_varint(out, value < 0 ? ~doubled : doubled);
}

void tt_bc_put_integers(TtText *out, const int64_t *items, size_t count, size_t bytes) {
    tt_bc_put_varint(out, count);
    for (size_t i = 0; i < count; i++)
        tt_bc_put_fixed(out, (uint64_t)items[i], bytes);
}

void tt_bc_put_text(TtText *out, TtText *part) {
    tt_text_append(out, tt_text_string(part), part->length);
    out->failed |= part->failed;
    tt_text_free(part);
}

void tt_bc_pad(TtText *out, size_t alignment) {
    while (out->length % alignment != 0 && !out->failed)
        tt_bc_put_fixed(out, TT_BC_PADDING, 1);
}

static const size_t *add_new(TtBcPool *pool, TtText *item) {
    const char *key = tt_arena_string(&pool->arena, tt_text_string(item), item->length);
    size_t *index = tt_arena_copy(&pool->arena, &pool->count, 1, sizeof *index);
    if (!key || !index || !TT_RESERVE(pool->starts, pool->capacity, pool->count + 1))
        return NULL;
    void **slot = tt_map_put(&pool->indices, key, item->length);
    if (!slot)
        return NULL;
    *slot = index;
    pool->starts[pool->count++] = pool->data.length;
    tt_bc_put_text(&pool->data, item);
    return index;
}

size_t tt_bc_pool_add(TtBcPool *pool, TtText *item) {
    const size_t *index = tt_map_get(&pool->indices, tt_text_string(item), item->length);
    pool->data.failed |= item->failed;
    if (!index)
        index = add_new(pool, item);
    pool->data.failed |= !index;
    tt_text_free(item);
    return index ? *index : 0;
}

void tt_bc_put_pool(TtText *out, const TtBcPool *pool, size_t offset_bytes) {
    tt_bc_put_varint(out, pool->count);
    tt_bc_pad(out, offset_bytes);
    for (size_t i = 0; i < pool->count; i++)
        tt_bc_put_fixed(out, pool->starts[i], offset_bytes);
    tt_text_append(out, tt_text_string(&pool->data), pool->data.length);
    out->failed |= pool->data.failed;
}

void tt_bc_pool_free(TtBcPool *pool) {
    tt_text_free(&pool->data);
    free(pool->starts);
    tt_map_free(&pool->indices);
    tt_arena_free(&pool->arena);
}
