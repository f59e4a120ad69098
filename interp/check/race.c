#include "interp/check/race.h"

#include <stdlib.h>
#include <string.h>

#include "interp/block/arrays.h"
#include "interp/block/block.h"
#include "interp/block/copy.h"
#include "interp/block/finding.h"
#include "interp/check/hoisted.h"
#include "interp/check/in_place.h"
#include "interp/check/moments.h"
#include "ir/core/analyse.h"

// Each granule of memory points at its history: a list of the accesses that a later one must be
// ordered after. Lists share their tails and are never changed, so the many granules that a tile
// covers share one list, which is checked once. A weak write starts a new list, which keeps only
// the accesses that it was not ordered after.

// Entries are numbered from 1 in order of time, and each link skips to an earlier one, or 0.
typedef struct {
    TtMoment moment;
    uint32_t previous;
    uint32_t last_write, last_plain; // these may name the entry itself
    uint32_t skew : 30;              // see Touch
    uint32_t repeats : 1;            // a write that races only with those of the same bits
    uint32_t follows_read : 1;       // a write that came after a read of other bits
} HistoryEntry;

// How a store's bits compare with those in memory, if that has come to matter.
typedef enum { BITS_DO_NOT_MATTER, SAME_BITS, OTHER_BITS } BitsMatch;

// What a history became at some moment.
typedef struct {
    TtMoment moment;
    uint32_t before, after, skew;
    TtEffect effect;
    BitsMatch bits;
    bool by_skew;
} Transition;

// Neighbouring elements that the current store writes.
typedef struct {
    const TtAllocation *allocation;
    uint64_t first;
    size_t count, lane;
} StoredSpan;

enum { REMEMBERED_TRANSITIONS = 256, SHORT_SPAN = 16, SKEW_MASK = (1 << 30) - 1 };

struct TtRaces {
    TtHappensBefore order;
    HistoryEntry *entries;
    size_t count, capacity;
    Transition transitions[REMEMBERED_TRANSITIONS];
    TtMoment *latest; // by op id
    size_t latest_capacity;
    // The current access.
    StoredSpan *spans; // only for a weak store that has tokens
    size_t span_count, span_capacity;
    bool keeps_lanes; // its entries have their skew
    const TtOp *op;
    const TtType *shape;
    const void *written;
    bool may_be_unused; // see hoisted.h
    int element_shift;
    TtMoment moment;
    uint32_t fresh[2]; // the lists that hold this access alone, by their `follows_read`
    TtMoment last_acquired, released_after, released; // so that equal lanes share their work
};

TtRaces *tt_races_new(void) {
    TtRaces *races = calloc(1, sizeof *races);
    if (races && !TT_RESERVE(races->entries, races->capacity, 1)) {
        free(races);
        return NULL;
    }
    if (races)
        races->count = 1;
    return races;
}

void tt_races_free(TtRaces *races) {
    if (!races)
        return;
    tt_moments_free(&races->order);
    free(races->entries);
    free(races->latest);
    free(races->spans);
    free(races);
}

void tt_shadow_free(TtShadow *shadow) {
    free(shadow->histories);
    free(shadow->releases);
    *shadow = (TtShadow){0};
}

static bool is_weak(const TtOp *op) {
    return op->attributes.memory_order == TT_WEAK;
}

static bool has_order(const TtOp *op, TtMemoryOrder order) {
    TtMemoryOrder own = op->attributes.memory_order;
    return !tt_op_is_plain_access(op) && (own == order || own == TT_ACQ_REL);
}

bool tt_acquires(const TtOp *op) {
    return has_order(op, TT_ACQUIRE);
}

TtMoment tt_race_join(TtBlock *block, TtMoment a, TtMoment b) {
    return tt_moments_join(block, &block->run->races->order, a, b);
}

static bool has_tokens(const TtBlock *block) {
    return block->run->launch->module->language == TT_TILE_IR;
}

void tt_race_meet(TtBlock *block, bool is_barrier) {
    TtProgramOrder *order = &block->order;
    order->exchange = tt_race_join(block, order->latest[0], order->latest[1]);
    order->latest[0] = order->latest[1] = order->exchange;
    if (is_barrier)
        order->barrier = order->exchange;
}

TtMoment tt_race_acquire(TtBlock *block, const TtAllocation *allocation, uint64_t place,
                         TtMoment after) {
    TtRaces *races = block->run->races;
    const TtShadow *shadow = &allocation->shadow;
    TtMoment released = shadow->releases ? shadow->releases[place >> shadow->shift] : 0;
    if (released == 0 || released == races->last_acquired)
        return after;
    races->last_acquired = released;
    return tt_race_join(block, after, released);
}

TtMoment tt_race_begin(TtBlock *block, const TtOp *op, const TtType *shape, const void *written,
                       TtMoment after) {
    TtRaces *races = block->run->races;
    TtElement element = shape->element;
    races->written = written;
    races->op = op;
    races->shape = shape;
    races->element_shift = tt_is_nibble(element) ? 0 : 1 + __builtin_ctz(tt_format(element)->bytes);
    races->moment = tt_moments_access(block, &races->order, after, op);
    races->fresh[0] = races->fresh[1] = races->last_acquired = races->released_after = 0;
    races->released = races->moment;
    races->span_count = 0;
    races->may_be_unused = has_tokens(block) && tt_op_is_load(op->kind) && is_weak(op) &&
                           tt_watch_load(block, op, races->moment);
    races->keeps_lanes =
        is_weak(op) &&
        (!has_tokens(block) || (tt_op_is_load(op->kind) && tt_load_feeds_lanes(block, op)));
    if (tt_block_reserve(block, &races->latest, &races->latest_capacity, op->id + 1,
                         sizeof(TtMoment)))
        races->latest[op->id] = races->moment;
    return races->moment;
}

void tt_race_withdraw(TtBlock *block, TtMoment moment) {
    block->run->races->order.nodes[moment].is_withdrawn = true;
}

static size_t granule_count(const TtAllocation *allocation, int shift) {
    return (2 * allocation->bytes >> shift) + 1;
}

void tt_shadow_clear(TtAllocation *allocation) {
    TtShadow *shadow = &allocation->shadow;
    size_t count = granule_count(allocation, shadow->shift);
    if (shadow->histories)
        memset(shadow->histories, 0, count * sizeof *shadow->histories);
    if (shadow->releases)
        memset(shadow->releases, 0, count * sizeof *shadow->releases);
}

static bool refine(TtBlock *block, uint32_t **cells, size_t count, int by) {
    uint32_t *fine = tt_block_alloc(block, count, sizeof *fine);
    if (fine)
        tt_prefer_huge_pages(fine, count * sizeof *fine);
    for (size_t i = 0; fine && *cells && i < count; i++)
        fine[i] = (*cells)[i >> by];
    free(*cells);
    *cells = fine;
    return fine != NULL;
}

// Granules are as large as the smallest element that has been used there.
static bool fit_granules(TtBlock *block, TtAllocation *allocation, int shift) {
    TtShadow *shadow = &allocation->shadow;
    if (shadow->histories && shadow->shift <= shift)
        return true;
    size_t count = granule_count(allocation, shift);
    int by = shadow->shift - shift;
    shadow->shift = shift;
    return refine(block, &shadow->histories, count, by) &&
           (!shadow->releases || refine(block, &shadow->releases, count, by));
}

// One granule of the current access.
typedef struct {
    const TtAllocation *allocation;
    uint64_t place;
    size_t lane;
    TtEffect effect;
    // The element's index less its lane, which is the same along a span. 0 where lanes do not
    // matter, so that spans share their entries.
    uint32_t skew;
    // What its outcome has depended on, besides its history.
    bool by_lane, by_skew;
    BitsMatch bits;
} Touch;

// Takes the entry's moment and what follows from that, and links it to `previous`.
static uint32_t push_entry(TtBlock *block, TtRaces *races, uint32_t previous, HistoryEntry entry,
                           bool writes, bool plain) {
    if (races->count == UINT32_MAX)
        return tt_block_out_of_memory(block);
    if (races->count == races->capacity &&
        !tt_block_reserve(block, &races->entries, &races->capacity, races->count + 1,
                          sizeof(HistoryEntry)))
        return 0;
    uint32_t id = (uint32_t)races->count++;
    entry.previous = previous;
    entry.last_write = writes ? id : races->entries[previous].last_write;
    entry.last_plain = plain ? id : races->entries[previous].last_plain;
    races->entries[id] = entry;
    return id;
}

static uint32_t kept_skew(const TtRaces *races, const Touch *touch) {
    return races->keeps_lanes ? touch->skew : 0;
}

static uint32_t add_entry(TtBlock *block, TtRaces *races, uint32_t previous, const Touch *touch) {
    HistoryEntry entry = {.moment = races->moment, .skew = kept_skew(races, touch) & SKEW_MASK};
    return push_entry(block, races, previous, entry, touch->effect & TT_WRITES,
                      tt_op_is_plain_access(races->op));
}

static const TtOp *op_of(const TtBlock *block, uint32_t id) {
    const TtRaces *races = block->run->races;
    return block->run->ops[races->order.nodes[races->entries[id].moment].op_id];
}

// The lane by which an entry's access reached this element.
static size_t lane_in(const HistoryEntry *entry, const Touch *touch) {
    return (touch->lane + touch->skew - entry->skew) & SKEW_MASK;
}

// The latest entry, from `id` back, that writes if this only reads, and is plain if this is not.
static uint32_t next_conflict(const TtRaces *races, uint32_t id, TtEffect effect) {
    for (uint32_t from = 0; id != from;) {
        from = id;
        id = effect & TT_WRITES ? id : races->entries[id].last_write;
        id = tt_op_is_plain_access(races->op) ? id : races->entries[id].last_plain;
    }
    return id;
}

// For the element that lies so many lanes on from the one that is touched.
static BitsMatch match_bits(const TtRaces *races, const Touch *touch, size_t lanes_on) {
    const uint8_t *data = touch->allocation->data, *lanes = races->written;
    size_t lane = touch->lane + lanes_on, size = tt_format(races->shape->element)->bytes;
    uint64_t place = touch->place + (lanes_on << races->element_shift);
    bool same = races->element_shift == 0
                    ? (data[place / 2] >> place % 2 * 4 & 0xF) == (lanes[lane] & 0xF)
                    : memcmp(data + place / 2, lanes + lane * size, size) == 0;
    return same ? SAME_BITS : OTHER_BITS;
}

static const char *race_hint(const TtBlock *block, const TtOp *other, bool same_block) {
    if (same_block)
        return !has_tokens(block) ? "different threads of the program may make these accesses: put "
                                    "`tl.debug_barrier()` between them"
               : other->location  ? "arguments that share memory are safe only where each lane "
                                    "stores to the place that it loaded from; pass a separate output"
                                  : "only tokens order a block's accesses: pass the first one's to "
                                    "the second";
    if (!is_weak(other) && !is_weak(block->run->races->op))
        return "atomics in different blocks need device scope";
    return !has_tokens(block)
               ? "give each program its own elements, use atomics, or order the programs with a "
                 "release and an acquire, and `tl.debug_barrier()` before the release"
               : "give each block its own elements, use atomics, or order the blocks with a "
                 "release and an acquire at device scope";
}

static void report_race(TtBlock *block, const Touch *touch, uint32_t id, bool is_same_value) {
    const TtRaces *races = block->run->races;
    TtMoment moment = races->entries[id].moment;
    const TtOp *other = op_of(block, id);
    TtFindingKind kind = is_same_value ? TT_FINDING_SAME_VALUE_STORE : TT_FINDING_RACE;
    TtFinding *finding = races->may_be_unused ? tt_defer_race(block, races->op, other)
                                              : tt_finding_add(block, kind, races->op, other, 1);
    if (!finding)
        return;
    TtPlace place = {races->op, touch->allocation, (int64_t)(touch->place / 2)};
    TtPhrase element = tt_element_phrase(block, place);
    const char *own = touch->effect & TT_WRITES ? "write" : "read";
    const char *theirs = races->entries[id].last_write == id ? "write" : "read";
    uint64_t other_block = races->order.nodes[moment].block;
    const char *whose = other_block == block->linear_id ? "the same" : "another";
    tt_finding_at_lane(finding, races->shape, touch->lane);
    tt_finding_at_place(block, finding, place);
    tt_block_coordinates(block->run->launch, other_block, finding->other_block);
    if (moment == races->moment) {
        finding->other_op = NULL;
        TT_SAY(finding->message, "two lanes of this store write %s%s",
               is_same_value ? "the same value to " : "", element.text);
        TT_SAY(finding->hint, "mask the repeated lanes, or use an atomic");
        return;
    }
    TT_SAY(finding->other_message, "the other access, a %s", theirs);
    if (is_same_value) {
        TT_SAY(finding->message,
               "this write gives %s the same value again, and nothing orders it with a %s by %s "
               "block",
               element.text, theirs, whose);
        TT_SAY(finding->hint, "it is harmless only for as long as the values agree; let one block "
                              "write it, or use an atomic");
        return;
    }
    TT_SAY(finding->message, "this %s of %s races with a %s by %s block", own, element.text, theirs,
           whose);
    bool agrees = touch->effect == TT_WRITES && races->entries[id].follows_read &&
                  match_bits(races, touch, 0) == SAME_BITS;
    TT_SAY(finding->hint, "%s",
           agrees ? "the values agree, but the element was read before the other write, and this "
                    "one may come before that read"
                  : race_hint(block, other, other_block == block->linear_id));
}

static bool lanes_agree(const TtRaces *races, size_t lane, size_t other_lane) {
    TtElement element = races->shape->element;
    return other_lane < races->shape->count &&
           tt_element_get(element, races->written, lane) ==
               tt_element_get(element, races->written, other_lane);
}

// Triton's rule for an earlier access by the same block, which may be the current one.
static bool is_in_program_order(const TtBlock *block, Touch *touch, uint32_t id) {
    const TtRaces *races = block->run->races;
    const HistoryEntry *entry = &races->entries[id];
    if (entry->moment == races->moment) { // repeated lanes are harmless if they agree
        touch->by_lane = true;
        return lanes_agree(races, touch->lane, lane_in(entry, touch));
    }
    if (entry->moment <= (entry->last_write == id ? block->order.barrier : block->order.exchange))
        return true;
    const TtOp *other = op_of(block, id);
    return tt_access_tile(other)->count == races->shape->count &&
           (entry->skew == touch->skew || !is_weak(other) || !is_weak(races->op));
}

// Whether the current access is a store that needs what an earlier load by its block has read.
static bool is_in_place(TtBlock *block, Touch *touch, uint32_t id) {
    const TtRaces *races = block->run->races;
    const HistoryEntry *entry = &races->entries[id];
    const TtOp *load = op_of(block, id);
    if (!tt_op_is_load(load->kind) || !is_weak(load) || touch->effect != TT_WRITES)
        return false;
    TtLanePair lanes = {load, races->op, lane_in(entry, touch), touch->lane,
                        .is_latest = races->latest[load->id] == entry->moment};
    touch->by_skew = true;
    return tt_store_needs_load(block, &lanes, &touch->by_lane);
}

static bool is_ordered(TtBlock *block, TtRaces *races, Touch *touch, uint32_t id) {
    TtMoment moment = races->entries[id].moment;
    bool same_block = races->order.nodes[moment].block == block->linear_id;
    if (races->order.nodes[moment].is_withdrawn ||
        (same_block && !is_weak(races->op) && !is_weak(op_of(block, id))))
        return true;
    if (same_block && !has_tokens(block))
        return is_in_program_order(block, touch, id);
    return moment != races->moment &&
           (tt_moments_precedes(block, &races->order, moment, races->moment) ||
            (same_block && is_in_place(block, touch, id)));
}

// Whether an earlier lane of the current store has the same bits for this element.
static bool repeats_a_lane(TtBlock *block, const TtRaces *races, Touch *touch) {
    uint64_t element = touch->place >> races->element_shift;
    touch->by_lane = true;
    for (size_t i = races->span_count; i-- > 0; block->budget--) {
        const StoredSpan *span = &races->spans[i];
        size_t lane = span->lane + (element - span->first);
        if (span->allocation == touch->allocation && element - span->first < span->count &&
            lane != touch->lane)
            return lanes_agree(races, touch->lane, lane);
    }
    return false;
}

// Whether the current access is a store whose order with the entry's access changes nothing, since
// an earlier store has put the same bits there. If that one followed a read, the current one might
// come before the read.
static bool is_same_value(TtBlock *block, Touch *touch, uint32_t history, uint32_t id) {
    const TtRaces *races = block->run->races;
    uint32_t write = races->entries[history].last_write;
    if (touch->effect != TT_WRITES || write == 0)
        return false;
    if (races->entries[id].moment == races->moment)
        return repeats_a_lane(block, races, touch);
    if (!tt_op_is_store(op_of(block, write)->kind) || races->entries[id].follows_read ||
        (id < write && !races->entries[write].repeats))
        return false;
    touch->bits = match_bits(races, touch, 0);
    return touch->bits == SAME_BITS;
}

enum { MOST_UNORDERED = 16 };

// The accesses in a history that the current one is not ordered after: the latest of each op, from
// the latest back.
typedef struct {
    uint32_t ids[MOST_UNORDERED];
    size_t count;
    bool has_more;
    bool races; // and not only by storing the same bits
} Unordered;

static void note_unordered(const TtBlock *block, Unordered *unordered, uint32_t id) {
    for (size_t i = 0; i < unordered->count; i++)
        if (op_of(block, unordered->ids[i]) == op_of(block, id))
            return;
    if (unordered->count < MOST_UNORDERED)
        unordered->ids[unordered->count++] = id;
    else
        unordered->has_more = true;
}

static bool check_history(TtBlock *block, TtRaces *races, Touch *touch, uint32_t history,
                          Unordered *unordered) {
    uint32_t repeated = 0; // what it only shares bits with: the latest write, if there is one
    for (uint32_t id = next_conflict(races, history, touch->effect); id && tt_running(block);
         id = next_conflict(races, races->entries[id].previous, touch->effect)) {
        if (is_ordered(block, races, touch, id)) {
            // Whichever of those writes a read sees, it gets the same bits.
            if (touch->effect == TT_READS && races->entries[id].repeats)
                break;
            continue;
        }
        if (!is_same_value(block, touch, history, id)) {
            report_race(block, touch, id, false);
            unordered->races = true;
        } else if (!repeated || races->entries[repeated].last_write != repeated) {
            repeated = id;
        }
        note_unordered(block, unordered, id);
        block->budget -= TT_WORK_OF_A_LONE_LANE;
    }
    if (repeated && tt_running(block))
        report_race(block, touch, repeated, true);
    return tt_running(block);
}

// Whether the history that a weak write ends has a read of other bits than it writes.
static bool follows_read(const TtBlock *block, Touch *touch, uint32_t history) {
    const TtRaces *races = block->run->races;
    uint32_t write = races->entries[history].last_write;
    if (history == 0)
        return false;
    if (write == 0 || races->entries[write].follows_read || !is_weak(op_of(block, write)))
        return true;
    if (write != history)
        touch->bits = match_bits(races, touch, 0);
    return write != history && touch->bits == OTHER_BITS;
}

// The history that a weak write leaves, or 0 if the block has stopped.
static uint32_t restart(TtBlock *block, TtRaces *races, Touch *touch, uint32_t history,
                        const Unordered *unordered) {
    bool after_read = follows_read(block, touch, history);
    uint32_t *fresh = unordered->count == 0 ? &races->fresh[after_read] : NULL;
    if (fresh && *fresh && races->entries[*fresh].skew == kept_skew(races, touch))
        return *fresh;
    uint32_t list = 0;
    for (size_t i = unordered->count; i-- > 0 && tt_running(block);) {
        uint32_t id = unordered->ids[i];
        HistoryEntry entry = races->entries[id];
        list =
            push_entry(block, races, list, entry, entry.last_write == id, entry.last_plain == id);
    }
    list = tt_running(block) ? add_entry(block, races, list, touch) : 0;
    if (list) {
        races->entries[list].repeats = unordered->count > 0 && !unordered->races;
        races->entries[list].follows_read = after_read;
    }
    if (fresh)
        *fresh = list;
    return list;
}

// The history after the current access, or 0 if the block has stopped.
static uint32_t advance(TtBlock *block, TtRaces *races, Touch *touch, uint32_t history) {
    bool restarts = (touch->effect & TT_WRITES) && is_weak(races->op);
    const HistoryEntry *head = &races->entries[history];
    if (head->moment == races->moment && !restarts &&
        (head->last_write == history || !(touch->effect & TT_WRITES)))
        return history;
    Transition *known = &races->transitions[history % REMEMBERED_TRANSITIONS];
    if (known->moment == races->moment && known->before == history &&
        known->effect == touch->effect && (!known->by_skew || known->skew == touch->skew) &&
        (!known->bits || known->bits == (touch->bits = match_bits(races, touch, 0))))
        return known->after;
    Unordered unordered;
    unordered.count = 0;
    unordered.races = unordered.has_more = false;
    if (!check_history(block, races, touch, history, &unordered))
        return 0;
    if (races->entries[history].moment == races->moment && restarts)
        return history; // each repeated lane has its own value to check
    uint32_t after = restarts && !unordered.has_more
                         ? restart(block, races, touch, history, &unordered)
                         : add_entry(block, races, history, touch);
    if (!touch->by_lane)
        *known = (Transition){races->moment,
                              history,
                              after,
                              touch->skew,
                              touch->effect,
                              touch->bits,
                              touch->by_skew || races->keeps_lanes};
    return after;
}

// How many of the `left` granules from the touched one on share its outcome.
static size_t count_alike(const TtRaces *races, const Touch *touch, const uint32_t *histories,
                          size_t left, int split, bool starts_span) {
    if (touch->by_lane)
        return 1;
    // Most spans have one history throughout.
    if (starts_span && left > SHORT_SPAN && !touch->bits &&
        memcmp(histories, histories + 1, (left - 1) * sizeof *histories) == 0)
        return left;
    size_t count = 1;
    if (touch->bits && split > 0)
        return count;
    while (count < left && histories[count] == histories[0] &&
           (!touch->bits || match_bits(races, touch, count) == touch->bits))
        count++;
    return count;
}

static bool note_span(TtBlock *block, TtRaces *races, StoredSpan span) {
    if (races->span_count == races->span_capacity &&
        !tt_block_reserve(block, &races->spans, &races->span_capacity, races->span_count + 1,
                          sizeof span))
        return false;
    races->spans[races->span_count++] = span;
    return true;
}

bool tt_race_touch(TtBlock *block, TtAllocation *allocation, uint64_t place, size_t count,
                   size_t lane, TtEffect effect) {
    TtRaces *races = block->run->races;
    if (!allocation->shadowed)
        return true;
    if (!tt_running(block) || !tt_block_spend_lane(block, races->op))
        return false;
    // A buffer that is deliberately misaligned can hold elements at odd places.
    int shift = __builtin_ctzll(place | UINT64_C(1) << races->element_shift);
    if (!fit_granules(block, allocation, shift))
        return false;
    shift = allocation->shadow.shift;
    int split = races->element_shift - shift;
    uint32_t *histories = allocation->shadow.histories + (place >> shift);
    uint64_t first = place >> races->element_shift;
    bool stores_by_token = effect == TT_WRITES && has_tokens(block);
    if (stores_by_token && !note_span(block, races, (StoredSpan){allocation, first, count, lane}))
        return false;
    uint32_t skew = races->keeps_lanes || stores_by_token ? (first - lane) & SKEW_MASK : 0;
    for (size_t i = 0, end = count << split, alike; i < end; i += alike) {
        Touch touch = {allocation, place + (i >> split << races->element_shift),
                       lane + (i >> split), effect, .skew = skew};
        uint32_t after = advance(block, races, &touch, histories[i]);
        if (!after)
            return false;
        alike = count_alike(races, &touch, histories + i, end - i, split, i == 0);
        if (alike > SHORT_SPAN)
            tt_fill(block->run->simd, histories + i, after, sizeof after, alike);
        for (size_t j = 0; alike <= SHORT_SPAN && j < alike; j++)
            histories[i + j] = after;
    }
    return true;
}

bool tt_race_update_lanes(TtBlock *block, TtAllocation *allocation, const TtPointerLanes *lanes) {
    const TtRaces *races = block->run->races;
    const TtShadow *shadow = &allocation->shadow;
    const uint64_t *addresses = lanes->places;
    size_t first_new = races->count; // entries from here on are this access's own
    for (size_t lane = 0; allocation->shadowed && lane < lanes->count; lane++) {
        if (lanes->mask && !lanes->mask[lane])
            continue;
        uint64_t place = 2 * (addresses[lane] - allocation->base);
        bool repeats = shadow->histories && shadow->shift == races->element_shift &&
                       shadow->histories[place >> shadow->shift] >= first_new;
        if (!repeats && !tt_race_touch(block, allocation, place, 1, lane, TT_UPDATES))
            return false;
    }
    return true;
}

bool tt_race_may_release(const TtBlock *block, const TtAllocation *allocation) {
    return allocation->shadow.releases || has_order(block->run->races->op, TT_RELEASE);
}

bool tt_race_release(TtBlock *block, TtAllocation *allocation, uint64_t place, TtEffect effect) {
    TtRaces *races = block->run->races;
    TtShadow *shadow = &allocation->shadow;
    bool releases = has_order(races->op, TT_RELEASE);
    if (!shadow->histories || (!releases && !shadow->releases))
        return true;
    if (!shadow->releases &&
        !refine(block, &shadow->releases, granule_count(allocation, shadow->shift), 0))
        return false;
    // An update carries on what was released before it; a store ends that.
    TtMoment *cell = &shadow->releases[place >> shadow->shift];
    TtMoment carried = effect == TT_UPDATES ? *cell : 0;
    if (!releases) {
        *cell = carried;
    } else if (tt_acquires(races->op)) {
        *cell = races->moment;
    } else if (carried != races->released) {
        if (carried != races->released_after)
            races->released = tt_race_join(block, races->moment, carried);
        races->released_after = carried;
        *cell = races->released;
    }
    return tt_running(block);
}
