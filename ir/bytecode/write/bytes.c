// Integers and tables. A lack of memory marks the text that was being written.
#include <stdlib.h>
#include <string.h>

#include "ir/base/random.h"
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

static TtString item_at(const TtBcPool *pool, size_t index) {
    size_t start = index > 0 ? pool->ends[index - 1] : 0;
    return (TtString){tt_text_string(&pool->data) + start, pool->ends[index] - start};
}

static size_t *find_slot(const TtBcPool *pool, TtString item) {
    uint64_t hash = 0;
    for (size_t i = 0; i < item.length; i++)
        hash = tt_random_at(hash, (uint8_t)item.data[i]);
    for (;; hash++) {
        size_t *slot = &pool->slots[hash & (pool->slot_count - 1)];
        if (*slot == 0)
            return slot;
        TtString held = item_at(pool, *slot - 1);
        if (held.length == item.length && memcmp(held.data, item.data, item.length) == 0)
            return slot;
    }
}

static bool make_room(TtBcPool *pool) {
    if (!TT_RESERVE(pool->ends, pool->capacity, pool->count + 1))
        return false;
    if (2 * pool->count < pool->slot_count)
        return true;
    size_t slot_count = pool->slot_count ? 4 * pool->slot_count : 64;
    size_t *slots = calloc(slot_count, sizeof *slots);
    if (!slots)
        return false;
    free(pool->slots);
    pool->slots = slots;
    pool->slot_count = slot_count;
    for (size_t i = 0; i < pool->count; i++)
        *find_slot(pool, item_at(pool, i)) = i + 1;
    return true;
}

size_t tt_bc_pool_add(TtBcPool *pool, TtText *item) {
    size_t index = 0;
    if (item->failed || pool->data.failed || !make_room(pool)) {
        pool->data.failed = true;
    } else {
        size_t *slot = find_slot(pool, (TtString){tt_text_string(item), item->length});
        if (*slot == 0) {
            tt_bc_put_text(&pool->data, item);
            pool->ends[pool->count++] = pool->data.length;
            *slot = pool->count;
        }
        index = *slot - 1;
    }
    tt_text_free(item);
    return index;
}

void tt_bc_put_pool(TtText *out, const TtBcPool *pool, size_t offset_bytes) {
    tt_bc_put_varint(out, pool->count);
    tt_bc_pad(out, offset_bytes);
    for (size_t i = 0; i < pool->count; i++)
        tt_bc_put_fixed(out, i > 0 ? pool->ends[i - 1] : 0, offset_bytes);
    tt_text_append(out, tt_text_string(&pool->data), pool->data.length);
    out->failed |= pool->data.failed;
}

void tt_bc_pool_free(TtBcPool *pool) {
    tt_text_free(&pool->data);
    free(pool->ends);
    free(pool->slots);
}
