#include "interp/check/marks.h"

#include <string.h>

#include "interp/check/finding.h"

static const struct {
    TtFindingKind kind;
    const char *subject, *origin, *hint;
} faults[] = {
    [TT_FAULT_VIEW_EDGE] = {TT_FINDING_UNSPECIFIED_VALUE, "an unspecified value",
                            "the tile hangs over the edge of a view that has no padding value",
                            "give the view a padding_value (padding_mode in cuTile), or select "
                            "the lanes that are inside"},
    [TT_FAULT_MASKED_LOAD] = {TT_FINDING_UNSPECIFIED_VALUE, "an unspecified value",
                              "the lane is masked off, and the load has no padding value",
                              "give the load a padding operand, or drop the lane with that mask"},
    [TT_FAULT_MASKED_ATOMIC] = {TT_FINDING_UNSPECIFIED_VALUE, "an unspecified value",
                                "the lane is masked off, so the atomic has no old value for it",
                                "drop the lane with the same mask"},
    [TT_FAULT_WIDE_SHIFT] = {TT_FINDING_UNSPECIFIED_VALUE, "an unspecified value",
                             "the shift amount is not less than the type's width",
                             "mask or clamp the amount"},
    [TT_FAULT_NEGATIVE_SCALE] = {TT_FINDING_UNSPECIFIED_VALUE, "an unspecified value",
                                 "an f8E4M3FN scale is negative",
                                 "keep the sign in the scaled operand"},
    [TT_FAULT_FALSE_ASSUME] = {TT_FINDING_FALSE_ASSUME, "a stride with a false assumption",
                               "the assumption does not hold",
                               "pass a stride that meets it, or compile without it"},
    [TT_FAULT_FLOAT_RANGE] = {TT_FINDING_OVERFLOW, "an overflowed value",
                              "the float is NaN, or outside the integer type's range",
                              "clamp it first, or use a saturating conversion"},
    [TT_FAULT_WRAPPED] = {TT_FINDING_OVERFLOW, "an overflowed value",
                          "the result does not fit, and this op may not wrap",
                          "use a wider type, or remove the no-wrap flag if there is one"},
    [TT_FAULT_STRAY_POINTER] = {TT_FINDING_OUT_OF_BOUNDS, "a stray pointer",
                                "the offset takes the pointer far outside its buffer",
                                "reach each buffer through its own pointer"},
    [TT_FAULT_GATHER_INDEX] = {TT_FINDING_OUT_OF_BOUNDS, "a value from outside a view",
                               "the gather index is out of bounds, and the view has no padding",
                               "give the view a padding_value, or keep the indices in range"},
    [TT_FAULT_ZERO_DIVISOR] = {TT_FINDING_DIVISION_BY_ZERO, "the result of a division by zero",
                               "the divisor is zero",
                               "select a safe divisor, or mask the lane before it is used"},
};

TtMark *tt_edit_marks(TtBlock *block, const TtSlot *slot) {
    const TtProgram *program = block->program;
    if (!block->marks)
        block->marks = tt_block_alloc(block, program->scratch_offset, sizeof(TtMark));
    if (block->marks && !block->is_marked)
        block->is_marked = tt_block_alloc(block, program->slot_count, sizeof(bool));
    block->careful = true;
    if (!block->marks || !block->is_marked)
        return NULL;
    TtMark *marks = block->marks + slot->offset;
    if (!block->is_marked[slot->id])
        memset(marks, 0, slot->lanes * sizeof *marks);
    block->is_marked[slot->id] = true;
    return marks;
}

bool tt_add_mark(TtBlock *block, const TtSlot *slot, size_t lane, TtMark mark) {
    TtMark *marks = tt_edit_marks(block, slot);
    if (marks)
        marks[lane] = tt_graver(marks[lane], mark);
    return marks != NULL;
}

bool tt_give_marks(TtBlock *block, TtAllocation *allocation) {
    if (!allocation->marks)
        allocation->marks = tt_block_alloc(block, allocation->bytes, sizeof(TtMark));
    return allocation->marks != NULL;
}

void tt_settle_marks(TtBlock *block, const TtSlot *slot) {
    const TtMark *marks = tt_marks(block, slot);
    if (!marks)
        return;
    TtMark any = 0;
#pragma omp simd reduction(| : any)
    for (size_t i = 0; i < slot->lanes; i++)
        any |= marks[i];
    block->is_marked[slot->id] = any != 0;
}

void tt_copy_marks(TtBlock *block, const TtSlot *to, const TtSlot *from) {
    const TtMark *source = tt_marks(block, from);
    TtMark *marks = source ? tt_edit_marks(block, to) : NULL;
    if (marks)
        memcpy(marks, source, to->lanes * sizeof *marks);
    else if (block->is_marked)
        block->is_marked[to->id] = false;
}

bool tt_report_mark(TtBlock *block, const TtSink *sink, TtMark mark, size_t lane, uint64_t count) {
    TtFault fault = tt_mark_fault(mark);
    const TtOp *origin = block->run->ops[tt_mark_op_id(mark)];
    TtFinding *finding = tt_finding_add(block, faults[fault].kind, sink->op, origin, count);
    if (!finding)
        return tt_running(block);
    if (sink->shape)
        tt_finding_at_lane(finding, sink->shape, lane);
    const TtAllocation *allocation = sink->allocation;
    if (fault == TT_FAULT_STRAY_POINTER)
        allocation = tt_allocation_in(block, block->run->stray_homes[origin->id]);
    if (allocation) {
        finding->buffer = allocation->buffer;
        TT_SAY(finding->message, "%s reaches %s (%s `%s`)", faults[fault].subject, sink->what,
               fault == TT_FAULT_STRAY_POINTER ? "it came from" : "in", allocation->name);
    } else {
        TT_SAY(finding->message, "%s reaches %s", faults[fault].subject, sink->what);
    }
    TT_SAY(finding->other_message, "%s", faults[fault].origin);
    TT_SAY(finding->hint, "%s", faults[fault].hint);
    return tt_running(block);
}

bool tt_report_marks(TtBlock *block, const TtSink *sink, const TtMark *marks,
                     const uint8_t *active) {
    TtMark current = 0;
    size_t first = 0, count = 0;
    for (size_t i = 0; marks && i < sink->shape->count; i++) {
        if (!marks[i] || (active && !active[i]))
            continue;
        if (marks[i] != current) {
            if (count && !tt_report_mark(block, sink, current, first, count))
                return false;
            current = marks[i];
            first = i;
            count = 0;
        }
        count++;
    }
    return count == 0 || tt_report_mark(block, sink, current, first, count);
}

bool tt_require_good(TtBlock *block, const TtOp *op, const TtSlot *slot, const char *what) {
    TtMark mark = tt_mark_at(tt_marks(block, slot), 0);
    return !mark || tt_report_mark(block, &(TtSink){.op = op, .what = what}, mark, 0, 1);
}
