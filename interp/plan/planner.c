#include "interp/plan/planner.h"

#include <stdlib.h>

#include "interp/block/block.h"

void *tt_plan_alloc(TtPlanner *planner, size_t count, size_t item_size) {
    void *items = tt_arena_alloc(&planner->program->arena, count, item_size);
    if (!items)
        longjmp(planner->out_of_memory, 1);
    return items;
}

void tt_plan_scratch(TtPlanner *planner, size_t bytes) {
    if (bytes > planner->scratch_bytes)
        planner->scratch_bytes = bytes;
}

TtSlot *tt_plan_raw_slot(TtPlanner *planner, size_t lanes, size_t bytes) {
    uint32_t id = planner->program->slot_count++;
    if (id == UINT32_MAX ||
        !tt_reserve(&planner->outlives, &planner->outlives_capacity, id + 1, sizeof(TtRepeat *)))
        longjmp(planner->out_of_memory, 1);
    TtSlot *slot = TT_PLAN_NEW(planner, TtSlot, 1);
    *slot = (TtSlot){.bytes = bytes,
                     .lanes = lanes,
                     .id = id,
                     .invariant = planner->hoisting,
                     .first = UINT32_MAX,
                     .next = planner->slots};
    planner->hoisted_bytes += planner->hoisting ? bytes : 0;
    planner->slots = slot;
    return slot;
}

TtSlot *tt_plan_typed_slot(TtPlanner *planner, const TtType *type) {
    if (type->kind == TT_TOKEN)
        return tt_plan_raw_slot(planner, 0, planner->options->strict ? sizeof(TtMoment) : 0);
    if (type->kind != TT_TILE)
        return tt_plan_raw_slot(planner, 0,
                                sizeof(TtTensor) + (size_t)type->rank * sizeof(TtViewAxis));
    size_t lanes = planner->width ? planner->width : type->count;
    return tt_plan_raw_slot(planner, lanes, lanes * tt_format(type->element)->bytes);
}

TtSlot *tt_plan_define(TtPlanner *planner, const TtValue *value) {
    return planner->program->slot_of[value->id] =
               planner->is_needed && !planner->is_needed[value->id]
                   ? tt_plan_raw_slot(planner, 0, 0)
                   : tt_plan_typed_slot(planner, value->type);
}

TtSlot **tt_plan_define_all(TtPlanner *planner, const TtValue *values, uint32_t count) {
    TtSlot **slots = TT_PLAN_NEW(planner, TtSlot *, count);
    for (uint32_t i = 0; i < count; i++)
        slots[i] = tt_plan_define(planner, &values[i]);
    return slots;
}

TtSlot *tt_plan_use(TtPlanner *planner, const TtValue *value) {
    TtSlot *slot = planner->program->slot_of[value->id];
    bool from_outside = planner->width > 1 && value->id < planner->first_wide_value;
    return from_outside ? planner->widen(planner, value, slot) : slot;
}

TtSlot **tt_plan_use_all(TtPlanner *planner, TtValue *const *values, uint32_t count) {
    TtSlot **slots = TT_PLAN_NEW(planner, TtSlot *, count);
    for (uint32_t i = 0; i < count; i++)
        slots[i] = tt_plan_use(planner, values[i]);
    return slots;
}

void tt_plan_keep(TtPlanner *planner, TtSlot *slot) {
    if (slot->first == UINT32_MAX)
        slot->first = planner->step_count - 1;
    slot->last = planner->step_count - 1;
    for (TtRepeat *repeat = planner->repeat; repeat && repeat->first > slot->first;
         repeat = repeat->outer)
        planner->outlives[slot->id] = repeat;
}

static void append(TtPlanner *planner, TtStep *step) {
    TtStepList *list = planner->hoisting ? &planner->prologue : &planner->body;
    if (planner->step_count == UINT32_MAX - 1)
        longjmp(planner->out_of_memory, 1);
    step->index = planner->step_count++;
    *(list->last ? &list->last->next : &list->first) = step;
    list->last = step;
}

static TtSlot **keep_all(TtPlanner *planner, TtSlots slots) {
    TtSlot **copy = TT_PLAN_NEW(planner, TtSlot *, slots.count);
    for (uint32_t i = 0; i < slots.count; i++) {
        copy[i] = slots.slots[i];
        tt_plan_keep(planner, copy[i]);
        planner->program->work += planner->hoisting ? 0 : (int64_t)copy[i]->lanes;
    }
    return copy;
}

TtStep *tt_plan_step(TtPlanner *planner, const TtOp *op, TtStepRun run, TtSlots in, TtSlots out) {
    enum { COST_OF_A_STEP = 32 };
    TtStep *step = TT_PLAN_NEW(planner, TtStep, 1);
    append(planner, step);
    step->run = run;
    step->op = op;
    step->in = keep_all(planner, in);
    step->out = keep_all(planner, out);
    step->in_count = in.count;
    step->out_count = out.count;
    step->lanes = out.count ? out.slots[0]->lanes : 0;
    step->begins_op = op && op == planner->unstarted;
    if (step->begins_op)
        planner->unstarted = NULL;
    planner->program->work += COST_OF_A_STEP;
    return step;
}

TtStep *tt_plan_op_step(TtPlanner *planner, const TtOp *op, TtStepRun run) {
    TtSlot **in = tt_plan_use_all(planner, op->operands, op->operand_count);
    TtSlot **out = tt_plan_define_all(planner, op->results, op->result_count);
    return tt_plan_step(planner, op, run, (TtSlots){in, op->operand_count},
                        (TtSlots){out, op->result_count});
}

TtStep *tt_plan_label(TtPlanner *planner) {
    return TT_PLAN_NEW(planner, TtStep, 1);
}

void tt_plan_place(TtPlanner *planner, TtStep *label) {
    append(planner, label);
}

void tt_plan_open_repeat(TtPlanner *planner) {
    TtRepeat *repeat = TT_PLAN_NEW(planner, TtRepeat, 1);
    *repeat = (TtRepeat){.first = planner->step_count, .outer = planner->repeat};
    planner->repeat = repeat;
}

void tt_plan_close_repeat(TtPlanner *planner) {
    planner->repeat->last = planner->step_count - 1;
    planner->repeat = planner->repeat->outer;
}

// Places slots in the frame. The room that was freed last is used first, so a long kernel keeps
// working in the same few kilobytes of cache.

enum { PAGE = 4096, SIZE_CLASSES = 64 };

typedef struct {
    TtSlot **by_first, **by_last;
    TtSlot *free[SIZE_CLASSES]; // linked through `next`
    size_t used;
} SlotLayout;

static int size_class(const TtSlot *slot) {
    return slot->bytes <= 8 ? 3 : 64 - __builtin_clzll(slot->bytes - 1);
}

static bool place_at_end(SlotLayout *layout, TtSlot *slot) {
    if (size_class(slot) >= SIZE_CLASSES)
        return false;
    size_t room = (size_t)1 << size_class(slot),
           alignment = room < TT_CACHE_LINE ? room : TT_CACHE_LINE;
    if (!tt_size_add(layout->used, alignment - 1, &slot->offset))
        return false;
    slot->offset &= ~(alignment - 1);
    // Tiles that were whole pages apart would compete for the same cache sets.
    return tt_size_add(slot->offset, room + (room >= PAGE ? TT_CACHE_LINE : 0), &layout->used);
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
static bool share_room(SlotLayout *layout, size_t count) {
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
    SlotLayout layout = {.by_first = TT_PLAN_NEW(planner, TtSlot *, program->slot_count),
                         .by_last = TT_PLAN_NEW(planner, TtSlot *, program->slot_count)};
    program->slots = TT_PLAN_NEW(planner, TtSlot *, program->slot_count);
    size_t shared = 0;
    for (TtSlot *slot = planner->slots; slot; slot = slot->next) {
        program->slots[slot->id] = slot;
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
        !tt_size_add(layout.used, TT_CACHE_LINE, &program->scratch_offset))
        return false;
    program->scratch_offset &= ~(size_t)(TT_CACHE_LINE - 1);
    return tt_size_add(program->scratch_offset, planner->scratch_bytes, &program->frame_bytes);
}
