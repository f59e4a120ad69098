#include "tests/arithmetic/lanes.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "tests/arithmetic/samples.h"

// The short tile is all remainder to a vector loop.
enum { LONG_TILE = 256, SHORT_TILE = 2, SHORT_RUN = 256 };

static int operand_bits(const LaneCheck *check) {
    int bits = 0;
    for (size_t i = 0; i < check->operand_count; i++)
        bits += format_of(check->operands[i])->width;
    return bits;
}

bool lanes_are_exhaustive(const LaneCheck *check) {
    return operand_bits(check) <= 16;
}

void lanes_make(LaneCheck *check, size_t samples) {
    bool exhaustive = lanes_are_exhaustive(check);
    check->count = exhaustive ? (size_t)1 << operand_bits(check) : samples;
    check->count = check->count < LONG_TILE ? LONG_TILE : check->count;
    check->lanes = calloc(check->count, sizeof *check->lanes);
    ck_assert_ptr_nonnull(check->lanes);
    uint64_t seed = 0;
    for (const char *at = check->body; *at; at++)
        seed = seed * 31 + (uint8_t)*at;
    for (size_t lane = 0; lane < check->count; lane++) {
        uint64_t digits = lane, *operands = check->lanes[lane].operands;
        for (size_t i = 0; i < check->operand_count; i++) {
            TtElement element = check->operands[i];
            if (exhaustive) {
                operands[i] = digits & all_bits(element);
                digits >>= format_of(element)->width;
            } else if (i == 1 && element == check->operands[0] && lane % 4 == 0) {
                operands[i] = sample_near(&seed, element, operands[0]);
            } else {
                operands[i] = sample(&seed, element);
            }
        }
    }
}

static void check_lane(const LaneCheck *check, const Lane *lane, TtVectorPath path, uint64_t got,
                       bool is_bad) {
    bool is_right = got == lane->want || (lane->has_alternative && got == lane->alternative);
    if (!is_right || is_bad != lane->is_bad)
        ck_abort_msg("%s: on the %s path, %#" PRIx64 " %#" PRIx64 " %#" PRIx64 " gave %#" PRIx64
                     "%s, not %#" PRIx64 "%s",
                     check->body, path_name(path), lane->operands[0], lane->operands[1],
                     lane->operands[2], got, is_bad ? " (bad)" : "", lane->want,
                     lane->is_bad ? " (bad)" : "");
}

static void run(const LaneCheck *check, size_t count, size_t tile) {
    Kernel kernel = {.blocks = count / tile, .operand_count = check->operand_count};
    memcpy(kernel.body, check->body, BODY_SIZE);
    for (size_t i = 0; i < check->operand_count; i++) {
        kernel.arrays[i] = array_new(check->operands[i], count);
        for (size_t lane = 0; lane < count; lane++)
            array_set(&kernel.arrays[i], lane, check->lanes[lane].operands[i]);
    }
    TtBuffer *out = &kernel.arrays[check->operand_count];
    *out = array_new(check->result, count);
    for (TtRunOptions options = {0}; next_path(&options.path);) {
        TtRunResult result = kernel_run(&kernel, &options);
        ck_assert_msg(!result.stopped, "%s: stopped", check->body);
        const uint32_t *marks = result.buffers[check->operand_count].unspecified;
        ck_assert_int_eq(marks != NULL, result.finding_count > 0);
        for (size_t i = 0; i < count; i++) {
            Lane *lane = &check->lanes[i];
            uint64_t got = array_get(out, i);
            check_lane(check, lane, options.path, got, marks && marks[i * out->bytes / count]);
            // Every later run has to make the same choice.
            lane->want = got;
            lane->has_alternative = false;
        }
        tt_run_result_free(&result);
    }
    kernel_free(&kernel);
}

static int compare_lanes(const void *first, const void *second) {
    const Lane *a = first, *b = second;
    if (a->is_bad != b->is_bad)
        return a->is_bad - b->is_bad;
    return (a->want > b->want) - (a->want < b->want);
}

void lanes_check(LaneCheck *check) {
    run(check, check->count, LONG_TILE);
    if (!lanes_are_exhaustive(check)) {
        run(check, SHORT_RUN, SHORT_TILE);
        // A vector loop hands a whole tile to the scalar code if one lane is beyond it. Sorting
        // gathers such lanes, so that the loop itself is judged on the rest.
        qsort(check->lanes, check->count, sizeof *check->lanes, compare_lanes);
        run(check, check->count, LONG_TILE);
    }
    free(check->lanes);
    check->lanes = NULL;
}
