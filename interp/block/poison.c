#include "interp/block/poison.h"

#include <stdlib.h>
#include <string.h>

#include "interp/block/arrays.h"
#include "interp/block/finding.h"

static const struct {
    TtFindingKind kind;
    const char *subject, *origin, *hint;
} faults[] = {
    [TT_POISON_WRAPPED_INDEX] = {.kind = TT_FINDING_OVERFLOW, .subject = "the wrapped value"},
    [TT_POISON_NOT_FINITE] = {.kind = TT_FINDING_NAN, .subject = "the bad value"},
    [TT_POISON_UNWRITTEN] = {.kind = TT_FINDING_UNINITIALISED, .subject = "what was read"},
    [TT_POISON_VIEW_EDGE] = {TT_FINDING_UNSPECIFIED_VALUE, "an unspecified value",
                             "the tile hangs over the edge of a view that has no padding value",
                             "give the view a padding_value (padding_mode in cuTile), or select "
                             "the lanes that are inside"},
    [TT_POISON_MASKED_LOAD] = {TT_FINDING_UNSPECIFIED_VALUE, "an unspecified value",
                               "the lane is masked off, and the load has no padding value",
                               "give the load a padding operand, or drop the lane with that mask"},
    [TT_POISON_MASKED_ATOMIC] = {TT_FINDING_UNSPECIFIED_VALUE, "an unspecified value",
                                 "the lane is masked off, so the atomic has no old value for it",
                                 "drop the lane with the same mask"},
    [TT_POISON_WIDE_SHIFT] = {TT_FINDING_UNSPECIFIED_VALUE, "an unspecified value",
                              "the shift amount is not less than the type's width",
                              "mask or clamp the amount"},
    [TT_POISON_NEGATIVE_SCALE] = {TT_FINDING_UNSPECIFIED_VALUE, "an unspecified value",
                                  "an f8E4M3FN scale is negative",
                                  "keep the sign in the scaled operand"},
    [TT_POISON_FALSE_ASSUME] = {TT_FINDING_FALSE_ASSUME, "a stride with a false assumption",
                                "the assumption does not hold",
                                "pass a stride that meets it, or compile without it"},
    [TT_POISON_FLOAT_RANGE] = {TT_FINDING_OVERFLOW, "an overflowed value",
                               "the float is NaN, or outside the integer type's range",
                               "clamp it first, or use a saturating conversion"},
    [TT_POISON_WRAPPED] = {TT_FINDING_OVERFLOW, "an overflowed value",
                           "the result does not fit, and this op may not wrap",
                           "use a wider type, or remove the no-wrap flag if there is one"},
    [TT_POISON_STRAY_POINTER] = {TT_FINDING_OUT_OF_BOUNDS, "a stray pointer",
                                 "the offset takes the pointer far outside its buffer",
                                 "reach each buffer through its own pointer"},
    [TT_POISON_GATHER_INDEX] = {TT_FINDING_OUT_OF_BOUNDS, "a value from outside a view",
                                "the gather index is out of bounds, and the view has no padding",
                                "give the view a padding_value, or keep the indices in range"},
    [TT_POISON_LANE_INDEX] = {TT_FINDING_OUT_OF_BOUNDS, "a value from outside a tile",
                              "the index is out of bounds for the axis that is gathered along",
                              "keep the indices in range"},
    [TT_POISON_ZERO_DIVISOR] = {TT_FINDING_DIVISION_BY_ZERO, "the result of a division by zero",
                                "the divisor is zero",
                                "select a safe divisor, or mask the lane before it is used"},
};

TtPoison *tt_edit_poison(TtBlock *block, const TtSlot *slot) {
    const TtProgram *program = block->program;
    if (!block->poison)
        block->poison = tt_block_alloc(block, tt_poison_words(block), sizeof(TtPoison));
    if (block->poison && !block->is_poisoned)
        block->is_poisoned = tt_block_alloc(block, program->slot_count, sizeof(bool));
    block->careful = true;
    if (!block->poison || !block->is_poisoned)
        return NULL;
    TtPoison *poison = block->poison + slot->offset;
    if (!block->is_poisoned[slot->id])
        memset(poison, 0, slot->lanes * sizeof *poison);
    block->is_poisoned[slot->id] = true;
    return poison;
}

bool tt_poison_lane(TtBlock *block, const TtSlot *slot, size_t lane, TtPoison cause) {
    TtPoison *poison = tt_edit_poison(block, slot);
    if (poison)
        poison[lane] = tt_graver(poison[lane], cause);
    return poison != NULL;
}

bool tt_give_poison(TtBlock *block, TtAllocation *allocation) {
    if (!allocation->poison)
        allocation->poison = tt_block_alloc(block, allocation->bytes, sizeof(TtPoison));
    return allocation->poison != NULL;
}

void tt_settle_poison(TtBlock *block, const TtSlot *slot) {
    const TtPoison *poison = tt_poison_of(block, slot);
    if (!poison)
        return;
    TtPoison any = 0;
#pragma omp simd reduction(| : any)
    for (size_t i = 0; i < slot->lanes; i++)
        any |= poison[i];
    block->is_poisoned[slot->id] = any != 0;
}

void tt_copy_poison(TtBlock *block, const TtSlot *to, const TtSlot *from) {
    const TtPoison *source = tt_poison_of(block, from);
    TtPoison *poison = source ? tt_edit_poison(block, to) : NULL;
    if (poison)
        memcpy(poison, source, to->lanes * sizeof *poison);
    else if (block->is_poisoned)
        block->is_poisoned[to->id] = false;
}

void tt_mute_poison(TtBlock *block, const TtStep *step) {
    for (uint32_t i = 0; i < step->out_count; i++) {
        const TtSlot *slot = step->out[i];
        TtPoison *poison = tt_poison_of(block, slot) ? tt_edit_poison(block, slot) : NULL;
        for (size_t lane = 0; poison && lane < slot->lanes; lane++)
            if (tt_lacks_value(poison[lane]) && tt_poison_op_id(poison[lane]) == step->op->id &&
                tt_poison_kind(poison[lane]) != TT_POISON_STRAY_POINTER)
                poison[lane] = tt_poison(TT_POISON_EXCUSED, step->op);
    }
}

// Notes where bad lanes arose that the block has gone past. False if it has stopped.
static bool go_past(TtBlock *block, const TtOp *origin) {
    TtRunResult *result = block->run->result;
    if (!tt_running(block))
        return false;
    if (!result->excused)
        result->excused = calloc(block->run->launch->entry->op_count, sizeof *result->excused);
    if (!result->excused)
        return tt_block_out_of_memory(block);
    result->excused[origin->id] = true;
    return true;
}

// Causes are numbered from 1 here. In poison, the earlier one is the graver.
struct TtCausesOfOp {
    uint32_t latest;  // that arose there
    uint32_t wrapped; // the latest wrapped index that arrived there
};

TtPoison tt_traced_poison(TtBlock *block, TtPoisonKind kind, const TtLaneCause *cause) {
    enum { MOST_CAUSES = 1 << 16 }; // later ones stand for an earlier one of their op
    TtCauses *causes = &block->causes;
    const bool *muted = block->run->options->muted;
    if (muted && muted[cause->op->id])
        return tt_poison(TT_POISON_EXCUSED, cause->op);
    if (!causes->by_op)
        causes->by_op =
            tt_block_alloc(block, block->run->launch->entry->op_count, sizeof *causes->by_op);
    uint32_t *latest = causes->by_op ? &causes->by_op[cause->op->id].latest : NULL;
    if (latest && (*latest == 0 || causes->count < MOST_CAUSES)) {
        if (!tt_block_reserve(block, &causes->items, &causes->capacity, causes->count + 1,
                              sizeof *cause))
            return 0;
        causes->items[causes->count++] = *cause;
        *latest = (uint32_t)causes->count;
    }
    return latest ? (TtPoison)kind << TT_POISON_OP_BITS | (TT_MOST_OPS - *latest) : 0;
}

static uint32_t number_of_cause(TtPoison poison) {
    return TT_MOST_OPS - (poison & TT_MOST_OPS);
}

void tt_note_wrap_at(TtBlock *block, const TtOp *sink, TtPoison poison) {
    if (block->causes.count)
        block->causes.by_op[sink->id].wrapped =
            tt_poison_kind(poison) == TT_POISON_WRAPPED_INDEX ? number_of_cause(poison) : 0;
}

const TtLaneCause *tt_wrap_at(const TtBlock *block, const TtOp *sink) {
    uint32_t number = block->causes.count ? block->causes.by_op[sink->id].wrapped : 0;
    return number ? &block->causes.items[number - 1] : NULL;
}

void tt_causes_clear(TtBlock *block) {
    TtCauses *causes = &block->causes;
    if (causes->count)
        memset(causes->by_op, 0, block->run->launch->entry->op_count * sizeof *causes->by_op);
    causes->count = 0;
}

void tt_causes_free(TtBlock *block) {
    free(block->causes.items);
    free(block->causes.by_op);
}

// The finding stands where the lane arose, since that is what has to change.
static bool report_traced(TtBlock *block, const TtSink *sink, TtPoison poison, uint64_t count) {
    TtPoisonKind fault = tt_poison_kind(poison);
    const TtLaneCause *cause = &block->causes.items[number_of_cause(poison) - 1];
    if (fault == TT_POISON_WRAPPED_INDEX && sink->allocation) // it is only stored
        return true;
    if (fault == TT_POISON_WRAPPED_INDEX)
        tt_note_wrap_at(block, sink->op, poison);
    TtFinding *finding = tt_finding_add(block, faults[fault].kind, cause->op, sink->op, count);
    go_past(block, cause->op);
    if (!finding)
        return tt_running(block);
    TtPlace place = {sink->op, sink->allocation, sink->byte};
    TT_SAY(finding->other_message, "%s reaches %s%s%s%s", faults[fault].subject, sink->what,
           sink->allocation ? " (in `" : "", sink->allocation ? tt_name_at(block, place) : "",
           sink->allocation ? "`)" : "");
    cause->describe(block, cause, finding);
    return tt_running(block);
}

// The table speaks of Tile IR, which is not what the author of a Python kernel wrote.
static void use_sources_words(const TtBlock *block, TtPoisonKind fault, const TtOp *origin,
                              TtFinding *finding) {
    TtFrame frame;
    const char *extension =
        tt_debug_frames(origin->location, &frame, 1) ? strrchr(frame.file, '.') : NULL;
    if (fault == TT_POISON_MASKED_LOAD && block->run->launch->module->language != TT_TILE_IR) {
        TT_SAY(finding->hint, "pass `other=` to `tl.load`, or drop the lane with that mask");
    } else if (extension && strcmp(extension, ".py") == 0 &&
               (fault == TT_POISON_VIEW_EDGE || fault == TT_POISON_GATHER_INDEX)) {
        TT_SAY(finding->other_message,
               "this load reaches past the edge of its array, and has no padding");
        TT_SAY(finding->hint, "pass `padding_mode=` to the load, or drop the lanes that are "
                              "outside with `ct.where`");
    }
}

bool tt_report_poisoned_lane(TtBlock *block, const TtSink *sink, TtPoison cause, size_t lane,
                             uint64_t count) {
    TtPoisonKind fault = tt_poison_kind(cause);
    if (fault == TT_POISON_UNKNOWN) // whatever cannot do without the value says so itself
        return true;
    if (fault == TT_POISON_EXCUSED)
        return true;
    if (tt_is_traced(cause))
        return report_traced(block, sink, cause, count);
    const TtOp *origin = block->run->ops[tt_poison_op_id(cause)];
    // A stray pointer may land in another buffer, which the launch is not planned to reach.
    TtFinding *finding = (fault == TT_POISON_STRAY_POINTER ? tt_finding_add_fatal : tt_finding_add)(
        block, faults[fault].kind, sink->op, origin, count);
    go_past(block, origin);
    if (!finding)
        return tt_running(block);
    if (sink->shape)
        tt_finding_at_lane(finding, sink->shape, lane);
    const TtAllocation *allocation = sink->allocation;
    if (fault == TT_POISON_STRAY_POINTER)
        allocation = tt_allocation_in(block, block->run->stray_homes[origin->id]);
    if (allocation) {
        TtPlace place = {sink->op, allocation, sink->byte};
        finding->buffer = allocation->buffer;
        if (allocation == sink->allocation)
            tt_finding_at_place(block, finding, place);
        TT_SAY(finding->message, "%s reaches %s (%s `%s`)", faults[fault].subject, sink->what,
               fault == TT_POISON_STRAY_POINTER ? "it came from" : "in",
               allocation == sink->allocation ? tt_name_at(block, place) : allocation->name);
    } else {
        TT_SAY(finding->message, "%s reaches %s", faults[fault].subject, sink->what);
    }
    TT_SAY(finding->other_message, "%s", faults[fault].origin);
    TT_SAY(finding->hint, "%s", faults[fault].hint);
    use_sources_words(block, fault, origin, finding);
    return tt_running(block);
}

bool tt_report_poison(TtBlock *block, const TtSink *sink, const TtPoison *poison,
                      const uint8_t *active) {
    TtPoison current = 0;
    size_t first = 0, count = 0;
    for (size_t i = 0; poison && i < sink->shape->count; i++) {
        if (!poison[i] || (active && !active[i]))
            continue;
        if (poison[i] != current) {
            if (count && !tt_report_poisoned_lane(block, sink, current, first, count))
                return false;
            current = poison[i];
            first = i;
            count = 0;
        }
        count++;
    }
    return count == 0 || tt_report_poisoned_lane(block, sink, current, first, count);
}

bool tt_report_poison_of_kind(TtBlock *block, const TtSink *sink, const TtPoison *poison,
                              TtPoisonKind kind) {
    for (size_t i = 0; poison && block->causes.count && i < sink->shape->count; i++)
        if (tt_poison_kind(poison[i]) == kind &&
            !tt_report_poisoned_lane(block, sink, poison[i], i, 1))
            return false;
    return true;
}

bool tt_require_good(TtBlock *block, const TtOp *op, const TtSlot *slot, const char *what) {
    TtPoison cause = tt_poison_at(tt_poison_of(block, slot), 0);
    return !cause || tt_report_poisoned_lane(block, &(TtSink){.op = op, .what = what}, cause, 0, 1);
}
