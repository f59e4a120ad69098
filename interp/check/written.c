#include "interp/check/written.h"

#include <stdlib.h>
#include <string.h>

#include "interp/block/arrays.h"
#include "interp/block/finding.h"
#include "ir/core/analyse.h"

// A byte of two 4-bit elements may be half written. Any other mark but 0 means all of it.
enum { WRITTEN = 1, ONLY_LOW_HALF = 0x4C, ONLY_HIGH_HALF = 0x48 };

static bool may_be_read(const TtInterpreter *run, size_t buffer) {
    TtWindowSet read = run->reach.read;
    if (tt_region_has(&run->launch->entry->body, TT_PROP_ATOMIC))
        read |= run->reach.written;
    return read & tt_window_set(1 + buffer);
}

bool tt_place_marks(TtInterpreter *run) {
    const TtRunOptions *options = run->options;
    for (size_t i = 0; i < run->launch->buffer_count; i++) {
        TtAllocation *allocation = &run->allocations[i];
        allocation->marks = options->written && allocation->data ? options->written[i] : NULL;
        if (!allocation->marks && allocation->data && run->launch->buffers[i].uninitialised &&
            tt_checks_marks(options) && may_be_read(run, i)) {
            if (!tt_take_bytes(run, allocation->bytes, run->error))
                return false;
            allocation->marks = calloc(allocation->bytes + 1, 1);
            allocation->owns_marks = true;
            if (!allocation->marks)
                return tt_fail_memory(run->error);
        }
        if (allocation->owns_marks)
            tt_prefer_huge_pages(allocation->marks, allocation->bytes);
        run->has_marks |= allocation->marks != NULL;
    }
    return true;
}

static bool give_marks(TtBlock *block, TtAllocation *allocation) {
    allocation->marks = tt_block_alloc(block, allocation->bytes, 1);
    allocation->owns_marks = true;
    block->run->has_marks = true;
    return allocation->marks != NULL;
}

void tt_unmark_alloca(TtBlock *block, TtAllocation *allocation) {
    if (allocation->marks)
        memset(allocation->marks, 0, allocation->bytes);
    else if (tt_checks_marks(block->run->options))
        give_marks(block, allocation);
}

void tt_marks_free(TtAllocation *allocation) {
    if (allocation->owns_marks)
        free(allocation->marks);
}

static uint8_t only_half(uint64_t place) {
    return place % 2 ? ONLY_HIGH_HALF : ONLY_LOW_HALF;
}

static bool is_half_written(const TtAllocation *allocation, uint64_t place) {
    uint8_t mark = allocation->marks[place / 2];
    return mark != 0 && mark != only_half(place + 1);
}

bool tt_is_written(const TtAllocation *allocation, uint64_t place, uint64_t length) {
    return !memchr(allocation->marks + place / 2, 0, (place % 2 + length + 1) / 2) &&
           is_half_written(allocation, place) && is_half_written(allocation, place + length - 1);
}

static void mark_half(TtAllocation *allocation, uint64_t place) {
    uint8_t *mark = &allocation->marks[place / 2];
    *mark = *mark == 0 || *mark == only_half(place) ? only_half(place) : WRITTEN;
}

void tt_mark_written(TtAllocation *allocation, uint64_t place, uint64_t length) {
    uint64_t end = place + length;
    if (place % 2)
        mark_half(allocation, place++);
    if (end % 2)
        mark_half(allocation, --end);
    memset(allocation->marks + place / 2, WRITTEN, (end - place) / 2);
}

static void describe(TtBlock *block, const TtLaneCause *cause, TtFinding *finding) {
    TtPlace place = {cause->op, cause->allocation, (int64_t)cause->bits[0]};
    tt_finding_at_lane(finding, tt_access_tile(cause->op), cause->lane);
    tt_finding_at_place(block, finding, place);
    TT_SAY(finding->message, "%s is read before anything wrote it",
           tt_element_phrase(block, place).text);
    TT_SAY(finding->hint, "write it first, or give the buffer initial values");
}

static TtLaneCause cause_at(const TtOp *op, const TtAllocation *allocation, uint64_t place,
                            size_t lane) {
    return (TtLaneCause){.op = op,
                         .lane = lane,
                         .allocation = allocation,
                         .bits = {place / 2},
                         .describe = describe};
}

// Whoever lent the marks may have missed a write. One changed byte speaks for its word, since the
// others may have been given the fill's own value.
static bool has_lost_fill(const TtBlock *block, const TtAllocation *allocation, uint64_t place) {
    enum { WORD = 8 };
    const TtBuffer *buffer =
        allocation->buffer >= 0 ? &block->run->launch->buffers[allocation->buffer] : NULL;
    if (!buffer || !buffer->has_fill || !allocation->data)
        return false;
    size_t first = place / 2 / WORD * WORD;
    for (size_t i = first; i < first + WORD && i < allocation->bytes; i++)
        if (!allocation->marks[i] && allocation->data[i] != buffer->fill)
            return true;
    return false;
}

bool tt_poison_unwritten(TtBlock *block, const TtOp *op, const TtSlot *result,
                         const TtAllocation *allocation, uint64_t place, size_t lane,
                         size_t count) {
    TtElement element = tt_access_tile(op)->element;
    uint64_t length = tt_is_nibble(element) ? 1 : 2 * (uint64_t)tt_format(element)->bytes;
    TtPoison poison = 0; // neighbours share theirs, which keeps its spreading quick
    for (size_t i = 0; i < count; i++, place += length) {
        if (tt_is_written(allocation, place, length) || has_lost_fill(block, allocation, place)) {
            poison = 0;
            continue;
        }
        if (!poison) {
            TtLaneCause cause = cause_at(op, allocation, place, lane + i);
            poison = block->run->options->addresses_only
                         ? tt_poison(TT_POISON_UNKNOWN, op)
                         : tt_traced_poison(block, TT_POISON_UNWRITTEN, &cause);
        }
        if (!poison || !tt_poison_lane(block, result, lane + i, poison))
            return false;
    }
    return true;
}

void tt_report_unwritten_update(TtBlock *block, const TtOp *op, const TtAllocation *allocation,
                                uint64_t place, size_t lane) {
    if (has_lost_fill(block, allocation, place))
        return;
    TtFinding *finding = tt_finding_add(block, TT_FINDING_UNINITIALISED, op, NULL, 1);
    TtLaneCause cause = cause_at(op, allocation, place, lane);
    if (finding) {
        describe(block, &cause, finding);
        TT_SAY(finding->hint, "an atomic builds on the old value, so start from zeros, say");
    }
}

bool tt_forget_element(TtBlock *block, TtAllocation *allocation, uint64_t place, uint64_t length) {
    if (!allocation->marks) {
        if (!give_marks(block, allocation))
            return false;
        memset(allocation->marks, WRITTEN, allocation->bytes);
    }
    memset(allocation->marks + place / 2, 0, (length + 1) / 2);
    return true;
}

void tt_forget_allocation(TtAllocation *allocation) {
    if (allocation->marks && allocation->data)
        memset(allocation->marks, 0, allocation->bytes);
    if (!allocation->alloca)
        allocation->data = NULL;
}
