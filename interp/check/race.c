#include "interp/check/race.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "interp/block/block.h"
#include "interp/block/copy.h"
#include "interp/block/finding.h"
#include "ir/core/analyse.h"

// The happens-before order of Tile IR's memory model, as a graph that grows while the launch runs.
// Within a block its edges are tokens, and between blocks, releases that an acquire has read.

typedef struct {
    TtMoment deeper, other; // what comes directly before it; `deeper` has the longer past
    TtMoment leap;          // far back along the `deeper` edges
    uint32_t depth;
    uint32_t visit; // the last search that saw it
    uint32_t op_id; // if it is an access
    uint64_t block;
} TtMomentNode;

// A zeroed order is ready. A moment only comes after lower-numbered ones.
typedef struct {
    TtMomentNode *nodes;
    size_t count, capacity;
    TtMoment *stack;
    size_t stack_capacity;
    uint32_t searches;
} TtHappensBefore;

static TtMoment add_node(TtBlock *block, TtHappensBefore *order, TtMoment a, TtMoment b) {
    size_t id = order->count ? order->count : 1; // node 0 is the start
    if (id == UINT32_MAX)
        return tt_block_out_of_memory(block);
    if (!tt_block_reserve(block, &order->nodes, &order->capacity, id + 1, sizeof(TtMomentNode)))
        return 0;
    TtMomentNode *nodes = order->nodes;
    TtMoment deeper = nodes[a].depth >= nodes[b].depth ? a : b;
    // Skew-binary leaps, which reach any depth in a logarithmic number of moves.
    const TtMomentNode *parent = &nodes[deeper], *once = &nodes[parent->leap];
    bool merges = parent->depth - once->depth == once->depth - nodes[once->leap].depth;
    nodes[id] = (TtMomentNode){.deeper = deeper,
                               .other = deeper == a ? b : a,
                               .leap = merges ? once->leap : deeper,
                               .depth = parent->depth + 1};
    order->count = id + 1;
    return (TtMoment)id;
}

// If memory runs out, the block stops and these give 0 or true.
static TtMoment order_access(TtBlock *block, TtHappensBefore *order, TtMoment after,
                             const TtOp *op) {
    TtMoment moment = add_node(block, order, after, 0);
    if (moment) {
        order->nodes[moment].op_id = op->id;
        order->nodes[moment].block = block->linear_id;
    }
    return moment;
}

static TtMoment order_join(TtBlock *block, TtHappensBefore *order, TtMoment a, TtMoment b) {
    TtMoment early = a < b ? a : b, late = a < b ? b : a;
    if (early == 0 || early == late || order->nodes[late].deeper == early ||
        order->nodes[late].other == early)
        return late;
    return add_node(block, order, late, early);
}

// Most chains of tokens run along the deeper edges, where no search is needed.
static bool is_on_deepest_path(const TtMomentNode *nodes, TtMoment earlier, TtMoment later) {
    while (later > earlier)
        later = nodes[later].leap >= earlier ? nodes[later].leap : nodes[later].deeper;
    return later == earlier;
}

static bool order_precedes(TtBlock *block, TtHappensBefore *order, TtMoment earlier,
                           TtMoment later) {
    TtMomentNode *nodes = order->nodes;
    if (is_on_deepest_path(nodes, earlier, later))
        return true;
    if (++order->searches == 0) {
        for (size_t i = 0; i < order->count; i++)
            nodes[i].visit = 0;
        order->searches = 1;
    }
    for (size_t height = 0;; later = order->stack[--height]) {
        const TtMoment before[] = {nodes[later].other, nodes[later].deeper};
        if (!tt_block_reserve(block, &order->stack, &order->stack_capacity, height + 2,
                              sizeof(TtMoment)))
            return true;
        for (size_t i = 0; i < TT_COUNT(before); i++) {
            TtMomentNode *node = &nodes[before[i]];
            if (before[i] == earlier)
                return true;
            if (before[i] > earlier && node->depth > nodes[earlier].depth &&
                node->visit != order->searches) {
                node->visit = order->searches;
                order->stack[height++] = before[i];
            }
        }
        block->budget -= 8;
        if (height == 0)
            return false;
    }
}

static void happens_before_free(TtHappensBefore *order) {
    free(order->nodes);
    free(order->stack);
}

// Each granule of memory points at its history: a list of the accesses that a later one must be
// ordered after. Lists share their tails and are never changed, so the many granules that a tile
// covers share one list, which is checked once. A weak write is ordered after all of its history or
// is a race, so it starts a new list.

// Entries are numbered from 1 in order of time, and each link skips to an earlier one, or 0.
typedef struct {
    TtMoment moment;
    uint32_t previous;
    uint32_t last_write, last_plain; // these may name the entry itself
    uint32_t skew;                   // see Touch
} HistoryEntry;

// What a history became at some moment.
typedef struct {
    TtMoment moment;
    uint32_t before, after, skew;
    TtEffect effect;
} Transition;

enum { REMEMBERED_TRANSITIONS = 256, SHORT_SPAN = 16 };

struct TtRaces {
    TtHappensBefore order;
    HistoryEntry *entries;
    size_t count, capacity;
    Transition transitions[REMEMBERED_TRANSITIONS];
    // The current access.
    const TtOp *op;
    const TtType *shape;
    const void *written;
    int element_shift;
    TtMoment moment;
    uint32_t fresh; // the list that holds this access alone, once there is one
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
    happens_before_free(&races->order);
    free(races->entries);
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

// An access that is not atomic with respect to other blocks.
static bool is_plain(const TtOp *op) {
    return is_weak(op) || op->attributes.scope == TT_SCOPE_BLOCK;
}

static bool has_order(const TtOp *op, TtMemoryOrder order) {
    TtMemoryOrder own = op->attributes.memory_order;
    return !is_plain(op) && (own == order || own == TT_ACQ_REL);
}

bool tt_acquires(const TtOp *op) {
    return has_order(op, TT_ACQUIRE);
}

TtMoment tt_race_join(TtBlock *block, TtMoment a, TtMoment b) {
    return order_join(block, &block->run->races->order, a, b);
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
    races->moment = order_access(block, &races->order, after, op);
    races->fresh = races->last_acquired = races->released_after = 0;
    races->released = races->moment;
    return races->moment;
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
} Touch;

static uint32_t add_entry(TtBlock *block, TtRaces *races, uint32_t previous, const Touch *touch) {
    if (races->count == UINT32_MAX)
        return tt_block_out_of_memory(block);
    if (races->count == races->capacity &&
        !tt_block_reserve(block, &races->entries, &races->capacity, races->count + 1,
                          sizeof(HistoryEntry)))
        return 0;
    uint32_t id = (uint32_t)races->count++;
    const HistoryEntry *tail = &races->entries[previous];
    races->entries[id] =
        (HistoryEntry){races->moment, previous, touch->effect & TT_WRITES ? id : tail->last_write,
                       is_plain(races->op) ? id : tail->last_plain, touch->skew};
    return id;
}

// The latest entry, from `id` back, that writes if this only reads, and is plain if this is not.
static uint32_t next_conflict(const TtRaces *races, uint32_t id, TtEffect effect) {
    for (uint32_t from = 0; id != from;) {
        from = id;
        id = effect & TT_WRITES ? id : races->entries[id].last_write;
        id = is_plain(races->op) ? id : races->entries[id].last_plain;
    }
    return id;
}

static TtFinding *report(TtBlock *block, TtFindingKind kind, const Touch *touch,
                         const TtOp *other) {
    const TtRaces *races = block->run->races;
    TtFinding *finding = tt_finding_add_fatal(block, kind, races->op, other, 1);
    if (finding) {
        tt_finding_at_lane(finding, races->shape, touch->lane);
        finding->buffer = touch->allocation->buffer;
    }
    return finding;
}

static void report_race(TtBlock *block, const Touch *touch, uint32_t id) {
    const TtRaces *races = block->run->races;
    TtMoment moment = races->entries[id].moment;
    const TtMomentNode *earlier = &races->order.nodes[moment];
    const TtOp *other = block->run->ops[earlier->op_id];
    TtFinding *finding = report(block, TT_FINDING_RACE, touch, other);
    if (!finding)
        return;
    const char *own = touch->effect & TT_WRITES ? "write" : "read";
    const char *theirs = races->entries[id].last_write == id ? "write" : "read";
    bool same_block = earlier->block == block->linear_id;
    uint64_t element = touch->place >> races->element_shift;
    tt_block_coordinates(block->run->launch, earlier->block, finding->other_block);
    if (moment == races->moment) {
        finding->other_op = NULL;
        TT_SAY(finding->message, "two lanes of this store write element %" PRIu64 " of `%s`",
               element, touch->allocation->name);
        TT_SAY(finding->hint, "mask the repeated lanes, or use an atomic");
        return;
    }
    TT_SAY(finding->message, "this %s of element %" PRIu64 " of `%s` races with a %s by %s block",
           own, element, touch->allocation->name, theirs, same_block ? "the same" : "another");
    TT_SAY(finding->other_message, "the other access, a %s", theirs);
    TT_SAY(
        finding->hint, "%s",
        same_block && !has_tokens(block) ? "different threads of the program may make these "
                                           "accesses: put `tl.debug_barrier()` between them"
        : same_block ? "only tokens order a block's accesses: pass the first one's to the second. "
                       "cuTile does so itself, unless two arguments share memory"
        : !is_weak(other) && !is_weak(races->op) ? "atomics in different blocks need device scope"
        : !has_tokens(block)
            ? "give each program its own elements, use atomics, or order the programs with a "
              "release and an acquire, and `tl.debug_barrier()` before the release"
            : "give each block its own elements, use atomics, or order the blocks with a "
              "release and an acquire at device scope");
}

// Triton's rule for an earlier access by the same block, which may be the current one.
static bool is_in_program_order(const TtBlock *block, const Touch *touch, uint32_t id) {
    const TtRaces *races = block->run->races;
    const HistoryEntry *entry = &races->entries[id];
    if (entry->moment == races->moment) { // repeated lanes are harmless if they agree
        TtElement element = races->shape->element;
        size_t other_lane = (uint32_t)(touch->lane + touch->skew - entry->skew);
        return other_lane < races->shape->count &&
               tt_element_get(element, races->written, touch->lane) ==
                   tt_element_get(element, races->written, other_lane);
    }
    if (entry->moment <= (entry->last_write == id ? block->order.barrier : block->order.exchange))
        return true;
    const TtOp *other = block->run->ops[races->order.nodes[entry->moment].op_id];
    return tt_access_tile(other)->count == races->shape->count &&
           (entry->skew == touch->skew || !is_weak(other) || !is_weak(races->op));
}

static bool is_ordered(TtBlock *block, TtRaces *races, const Touch *touch, uint32_t id) {
    TtMoment moment = races->entries[id].moment;
    const TtMomentNode *earlier = &races->order.nodes[moment];
    if (earlier->block == block->linear_id) {
        if (!is_weak(races->op) && !is_weak(block->run->ops[earlier->op_id]))
            return true;
        if (!has_tokens(block))
            return is_in_program_order(block, touch, id);
    }
    return moment != races->moment && order_precedes(block, &races->order, moment, races->moment);
}

static bool check_history(TtBlock *block, TtRaces *races, const Touch *touch, uint32_t history) {
    if ((touch->effect & TT_READS) && touch->allocation->uninitialised &&
        races->entries[history].last_write == 0) {
        TtFinding *finding = report(block, TT_FINDING_UNINITIALISED, touch, NULL);
        if (finding) {
            TT_SAY(finding->message, "element %" PRIu64 " of `%s` is read before anything wrote it",
                   touch->place >> races->element_shift, touch->allocation->name);
            TT_SAY(finding->hint, "write it first, or give the buffer initial values");
        }
        return false;
    }
    for (uint32_t id = next_conflict(races, history, touch->effect); id;
         id = next_conflict(races, races->entries[id].previous, touch->effect)) {
        if (!is_ordered(block, races, touch, id)) {
            report_race(block, touch, id);
            return false;
        }
    }
    return tt_running(block);
}

// The history after the current access, or 0 if the block has stopped.
static uint32_t advance(TtBlock *block, TtRaces *races, const Touch *touch, uint32_t history) {
    bool restarts = (touch->effect & TT_WRITES) && is_weak(races->op);
    const HistoryEntry *head = &races->entries[history];
    if (head->moment == races->moment && !restarts &&
        (head->last_write == history || !(touch->effect & TT_WRITES)))
        return history;
    Transition *known = &races->transitions[history % REMEMBERED_TRANSITIONS];
    if (known->moment == races->moment && known->before == history &&
        known->effect == touch->effect && known->skew == touch->skew)
        return known->after;
    if (!check_history(block, races, touch, history))
        return 0;
    if (races->entries[history].moment == races->moment && restarts)
        return history; // each repeated lane has its own value to check
    if (restarts && (!races->fresh || races->entries[races->fresh].skew != touch->skew))
        races->fresh = add_entry(block, races, 0, touch);
    uint32_t after = restarts ? races->fresh : add_entry(block, races, history, touch);
    *known = (Transition){races->moment, history, after, touch->skew, touch->effect};
    return after;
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
    bool lanes_matter = !has_tokens(block) && is_weak(races->op);
    uint32_t skew = lanes_matter ? (uint32_t)((place >> races->element_shift) - lane) : 0;
    for (size_t i = 0, end = count << split; i < end;) {
        uint32_t before = histories[i];
        Touch touch = {allocation, place + (i << shift), lane + (i >> split), effect, skew};
        uint32_t after = advance(block, races, &touch, before);
        if (!after)
            return false;
        if (after == before && effect == TT_WRITES && lanes_matter) {
            i++;
            continue;
        }
        // Most spans have one history throughout.
        if (i == 0 && end > SHORT_SPAN &&
            memcmp(histories, histories + 1, (end - 1) * sizeof before) == 0) {
            tt_fill(block->run->simd, histories, after, sizeof after, end);
            break;
        }
        for (; i < end && histories[i] == before; i++)
            histories[i] = after;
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
