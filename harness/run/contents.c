#include "harness/run/contents.h"

#include <math.h>
#include <string.h>

#include "ir/base/random.h"

enum { SHOWN_IN_FULL = 10, SHOWN_AT_EACH_END = 3 };

typedef struct {
    size_t lowest, highest; // indices
    size_t nans;
} Range;

static Range float_range(const TtBuffer *buffer) {
    Range range = {0};
    double low = INFINITY, high = -INFINITY;
    for (size_t i = 0; i < buffer->count; i++) {
        double value;
        if (buffer->element == TT_F32) { // the usual case, and so the one that must be quick
            float single;
            memcpy(&single, buffer->data + i * sizeof single, sizeof single);
            value = single;
        } else {
            value = tt_float_value(buffer->element, tt_buffer_get(buffer, i));
        }
        range.nans += isnan(value) != 0;
        if (value <= low) {
            low = value;
            range.lowest = i;
        }
        if (value >= high) {
            high = value;
            range.highest = i;
        }
    }
    return range;
}

static Range integer_range(const TtBuffer *buffer) {
    Range range = {0};
    int64_t low = INT64_MAX, high = INT64_MIN;
    for (size_t i = 0; i < buffer->count; i++) {
        uint64_t bits = tt_buffer_get(buffer, i);
        int64_t value =
            buffer->element == TT_I1 ? (int64_t)bits : tt_integer_signed(buffer->element, bits);
        if (value < low) {
            low = value;
            range.lowest = i;
        }
        if (value > high) {
            high = value;
            range.highest = i;
        }
    }
    return range;
}

static void write_element(TtText *out, const char *before, const TtBuffer *buffer, size_t index) {
    tt_text_puts(out, before);
    tt_element_print(out, buffer->element, tt_buffer_get(buffer, index));
}

void tt_contents_summarise(TtText *out, const TtBuffer *buffer) {
    bool shortened = buffer->count > SHOWN_IN_FULL;
    tt_text_putc(out, '[');
    for (size_t i = 0; i < buffer->count; i++) {
        if (shortened && i == SHOWN_AT_EACH_END) {
            tt_text_puts(out, ", ...");
            i = buffer->count - SHOWN_AT_EACH_END;
        }
        write_element(out, i ? ", " : "", buffer, i);
    }
    tt_text_putc(out, ']');
    if (!shortened || buffer->element == TT_PTR)
        return;
    Range range = tt_is_float(buffer->element) ? float_range(buffer) : integer_range(buffer);
    if (range.nans < buffer->count) {
        write_element(out, ", min ", buffer, range.lowest);
        write_element(out, ", max ", buffer, range.highest);
    }
    if (range.nans)
        tt_text_printf(out, ", %zu NaN", range.nans);
}

// For a fixed word this permutes the hash, and the other way round, so one changed word always
// changes the result.
static uint64_t mix(uint64_t hash, uint64_t word) {
    return tt_random_at(hash ^ word, 0);
}

static uint64_t mix_bytes(uint64_t hash, const void *data, size_t length) {
    const uint8_t *bytes = data;
    for (size_t i = 0; i < length / 8; i++)
        hash = mix(hash, tt_element_get(TT_I64, bytes, i));
    for (size_t i = length - length % 8; i < length; i++)
        hash = mix(hash, bytes[i]);
    return mix(hash, length);
}

static uint64_t mix_place(uint64_t hash, const TtOp *op, const uint32_t block[3]) {
    for (int axis = 0; op && axis < 3; axis++)
        hash = mix(hash, block[axis]);
    return mix(hash, op ? op->id : UINT64_MAX);
}

static uint64_t mix_finding(uint64_t hash, const TtFinding *finding) {
    hash = mix(hash, finding->kind);
    // Where a timeout catches a launch depends on the clock.
    if (finding->kind == TT_FINDING_HANG)
        return hash;
    hash = mix_place(mix(hash, finding->is_error), finding->op, finding->block);
    hash = mix(mix(hash, (uint64_t)finding->lane), (uint64_t)finding->buffer);
    return mix_place(mix(hash, finding->count), finding->other_op, finding->other_block);
}

uint64_t tt_contents_hash(const TtLaunch *launch, const TtRunResult *result) {
    uint64_t hash = mix_bytes(0, result->prints.text.data, result->prints.text.length);
    for (size_t i = 0; i < launch->buffer_count; i++)
        hash = mix_bytes(hash, launch->buffers[i].data, launch->buffers[i].bytes);
    for (size_t i = 0; i < result->finding_count; i++)
        hash = mix_finding(hash, &result->findings[i]);
    return hash;
}
