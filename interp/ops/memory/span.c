// Moves a span between a tile and memory, with all that may go with that: half bytes, bad lanes,
// a held-back log, a loop that watches for changes, and an observer.
#include <string.h>

#include "interp/ops/memory/access.h"
#include "interp/run/schedule.h"

static size_t byte_of(const TtAccess *access, const TtSpan *span, size_t index) {
    return (span->place + index * access->plan->halves) / 2;
}

static bool read_marks(TtAccess *access, const TtSpan *span) {
    const TtAccessPlan *plan = access->plan;
    for (size_t i = 0; i < span->count; i++) {
        TtMark mark = 0;
        for (size_t byte = 0; byte < plan->size; byte++)
            mark = tt_graver(mark, span->allocation->marks[byte_of(access, span, i) + byte]);
        if (mark && !tt_add_mark(access->block, plan->result, span->lane + i, mark))
            return false;
    }
    return true;
}

bool tt_read_span(TtAccess *access, const TtSpan *span) {
    const TtAccessPlan *plan = access->plan;
    const uint8_t *data = span->allocation->data;
    uint8_t *lanes = (uint8_t *)tt_at(access->block, plan->result) + span->lane * plan->size;
    if (plan->halves > 1)
        memcpy(lanes, data + span->place / 2, span->count * plan->size);
    for (size_t i = 0; plan->halves == 1 && i < span->count; i++)
        lanes[i] = data[(span->place + i) / 2] >> (span->place + i) % 2 * 4 & 0xF;
    return !span->allocation->marks || read_marks(access, span);
}

void tt_finish_load(const TtAccess *access) {
    const TtSlot *result = access->plan->result;
    uint8_t *lanes = tt_at(access->block, result);
    size_t count = access->plan->element == TT_I1 ? result->lanes : 0;
#pragma omp simd
    for (size_t i = 0; i < count; i++)
        lanes[i] = lanes[i] != 0;
}

// Returns whether memory may have changed.
static bool write_data(const TtAccess *access, const TtSpan *span, const uint8_t *lanes) {
    uint8_t *data = span->allocation->data;
    if (access->plan->halves > 1) {
        size_t bytes = span->count * access->plan->size;
        if (access->block->watching && memcmp(data + span->place / 2, lanes, bytes) == 0)
            return false;
        memcpy(data + span->place / 2, lanes, bytes);
        return true;
    }
    bool changed = false;
    for (size_t i = 0; i < span->count; i++) {
        uint8_t *byte = &data[(span->place + i) / 2], before = *byte;
        unsigned shift = (span->place + i) % 2 * 4;
        *byte = (uint8_t)((before & ~(0xFU << shift)) | (lanes[i] & 0xFU) << shift);
        changed |= *byte != before;
    }
    return changed;
}

static void write_marks(const TtAccess *access, const TtSpan *span, const TtMark *marks) {
    for (size_t i = 0; i < span->count; i++) {
        TtMark mark = tt_graver(access->doubt, tt_mark_at(marks, i));
        TtMark *bytes = span->allocation->marks + byte_of(access, span, i);
        // Two 4-bit elements share a mark, which only writing both can clear.
        bool starts_byte = (span->place + i) % 2 == 0 && i + 1 < span->count;
        if (access->plan->halves == 1 && !starts_byte)
            mark = tt_graver(mark, *bytes);
        for (size_t byte = 0; byte < access->plan->size; byte++)
            if (bytes[byte] != mark) // untouched pages cost no memory
                bytes[byte] = mark;
    }
}

static void tell_observer(const TtAccess *access, const TtSpan *span) {
    const TtObserver *observer = access->block->run->options->observer;
    for (size_t i = 0; observer->after_write && span->allocation->buffer >= 0 && i < span->count;
         i++)
        observer->after_write(observer->context, access->block, access->step->op, span->lane + i,
                              (size_t)span->allocation->buffer, byte_of(access, span, i),
                              access->plan->size);
}

bool tt_write_lanes(TtAccess *access, const TtSpan *span, const void *lanes, const TtMark *marks) {
    TtBlock *block = access->block;
    TtAllocation *allocation = span->allocation;
    if (block->log) {
        block->changes++;
        tt_log_store(block, allocation, allocation->data + span->place / 2, lanes,
                     span->count * access->plan->size);
        return tt_running(block);
    }
    if (access->doubt && !tt_give_marks(block, allocation))
        return false;
    allocation->written = true;
    if (write_data(access, span, lanes)) {
        block->changes++;
        block->watching = false;
    }
    if (allocation->marks)
        write_marks(access, span, marks);
    if (block->observed)
        tell_observer(access, span);
    return true;
}

bool tt_write_span(TtAccess *access, const TtSpan *span) {
    const TtAccessPlan *plan = access->plan;
    const uint8_t *lanes = tt_at(access->block, plan->value);
    const TtMark *marks = tt_marks(access->block, plan->value);
    return tt_write_lanes(access, span, lanes + span->lane * plan->size,
                          marks ? marks + span->lane : NULL);
}
