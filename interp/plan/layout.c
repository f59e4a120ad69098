// Places slots in the frame. The room that was freed last is used first, so a long kernel keeps
// working in the same few kilobytes of cache.
#include <stdlib.h>

#include "interp/plan/planner.h"

enum { CACHE_LINE = 64, PAGE = 4096, SIZE_CLASSES = 64 };

typedef struct {
    TtSlot **by_first, **by_last;
    TtSlot *free[SIZE_CLASSES]; // linked through `next`
    size_t used;
} Layout;

static int size_class(const TtSlot *slot) {
    return slot->bytes <= 8 ? 3 : 64 - __builtin_clzll(slot->bytes - 1);
}

static bool place_at_end(Layout *layout, TtSlot *slot) {
    if (size_class(slot) >= SIZE_CLASSES)
        return false;
    size_t room = (size_t)1 << size_class(slot), alignment = room < CACHE_LINE ? room : CACHE_LINE;
    if (!tt_size_add(layout->used, alignment - 1, &slot->offset))
        return false;
    slot->offset &= ~(alignment - 1);
    // Tiles that were whole pages apart would compete for the same cache sets.
    return tt_size_add(slot->offset, room + (room >= PAGE ? CACHE_LINE : 0), &layout->used);
}

static int order(uint32_t a, uint32_t b, const TtSlot *x, const TtSlot *y) {
    return a != b ? (a > b) - (a < b) : (x->id > y->id) - (x->id < y->id);
}

static int by_first(const void *a, const void *b) {
    const TtSlot *x = *(TtSlot *const *)a, *y = *(TtSlot *const *)b;
    return order(x->first, y->first, x, y);
}

static int by_last(const void *a, const void *b) {
    const TtSlot *x = *(TtSlot *const *)a, *y = *(TtSlot *const *)b;
    return order(x->last, y->last, x, y);
}

// A slot is free only after its last step, so no step's output overlaps its input.
static bool share_room(Layout *layout, size_t count) {
    qsort(layout->by_first, count, sizeof(TtSlot *), by_first);
    qsort(layout->by_last, count, sizeof(TtSlot *), by_last);
    for (size_t placed = 0, freed = 0; placed < count; placed++) {
        TtSlot *slot = layout->by_first[placed];
        for (; layout->by_last[freed]->last < slot->first; freed++) {
            TtSlot *done = layout->by_last[freed];
            done->next = layout->free[size_class(done)];
            layout->free[size_class(done)] = done;
        }
        TtSlot *reused = size_class(slot) < SIZE_CLASSES ? layout->free[size_class(slot)] : NULL;
        if (reused) {
            layout->free[size_class(slot)] = reused->next;
            slot->offset = reused->offset;
        } else if (!place_at_end(layout, slot)) {
            return false;
        }
    }
    return true;
}

bool tt_plan_lay_out(TtPlanner *planner) {
    TtProgram *program = planner->program;
    Layout layout = {.by_first = TT_PLAN_NEW(planner, TtSlot *, program->slot_count),
                     .by_last = TT_PLAN_NEW(planner, TtSlot *, program->slot_count)};
    size_t shared = 0;
    for (TtSlot *slot = planner->slots; slot; slot = slot->next) {
        const TtRepeat *repeat = planner->outlives[slot->id];
        if (repeat && repeat->last > slot->last)
            slot->last = repeat->last;
        if (!slot->invariant && slot->first != UINT32_MAX && planner->style != TT_PLAN_LITERAL) {
            layout.by_first[shared] = layout.by_last[shared] = slot;
            shared++;
        } else if (!place_at_end(&layout, slot)) {
            return false;
        }
    }
    if (!share_room(&layout, shared) ||
        !tt_size_add(layout.used, CACHE_LINE, &program->scratch_offset))
        return false;
    program->scratch_offset &= ~(size_t)(CACHE_LINE - 1);
    return tt_size_add(program->scratch_offset, planner->scratch_bytes, &program->frame_bytes);
}
