#include "harness/selftest/mark.h"

#include <inttypes.h>

static uint64_t result_at(const TtLaunch *launch, size_t row, size_t index) {
    return tt_buffer_get(&launch->buffers[TT_SHEET_INPUTS], row * TT_SHEET_VALUES + index);
}

// The interpreter's f64 functions are themselves within 1 ULP, and its pow and atan2 nearly
// correctly rounded. An error in f32 moves a 16-bit result by one step at most.
static uint64_t bound_of(const TtCheck *check, TtElement element, const TtFreedoms *freedoms) {
    if (element == TT_F64)
        return freedoms->f64_ulp[check->op] + 1U;
    return element == TT_F32 ? freedoms->f32_ulp[check->op] : freedoms->f32_ulp[check->op] != 0;
}

typedef struct {
    const TtSheet *sheet;
    const TtCheck *check;
    size_t row, index;
    uint64_t bound;
} Value;

static uint64_t distance(const Value *value, TtAnswer answer) {
    return tt_ulp_distance(value->sheet->buffers[0].element,
                           result_at(&value->sheet->answers[answer], value->row, value->index),
                           result_at(&value->sheet->launch, value->row, value->index));
}

// The sign of a zero counts, except from a maths function.
static bool is_right(const Value *value) {
    uint64_t want = result_at(&value->sheet->answers[TT_ANSWER_EXACT], value->row, value->index);
    TtElement element = value->sheet->buffers[0].element;
    if (value->check->kind == TT_CHECK_MATHS ||
        (tt_is_float(element) && tt_float_is_nan(element, want)))
        return distance(value, TT_ANSWER_EXACT) <= value->bound;
    return want == result_at(&value->sheet->launch, value->row, value->index);
}

// An answer explains a value only where it departs from the exact one.
static bool explains(const Value *value, TtAnswer answer) {
    const TtLaunch *answers = value->sheet->answers;
    return result_at(&answers[answer], value->row, value->index) !=
               result_at(&answers[TT_ANSWER_EXACT], value->row, value->index) &&
           distance(value, answer) <= value->bound;
}

// Returns the freedom that a differing value needs, or 0 if none gives it.
static unsigned count_cause(const Value *value, TtMark *mark) {
    if (explains(value, TT_ANSWER_FLUSHED_F32) || explains(value, TT_ANSWER_FLUSHED_ALL)) {
        mark->flushed++;
        return TT_FREE_SUBNORMALS;
    }
    if (explains(value, TT_ANSWER_CONTRACTED)) {
        mark->contracted++;
        return TT_FREE_CONTRACTION;
    }
    if (explains(value, TT_ANSWER_TRUNCATED)) {
        mark->truncated++;
        return TT_FREE_TRUNCATION;
    }
    return 0;
}

TtMark tt_mark(const TtSheet *sheet, const TtCheck *check, size_t row, const TtFreedoms *freedoms) {
    TtMark mark = {0};
    if (check->kind == TT_CHECK_MATHS)
        mark.bound = bound_of(check, sheet->buffers[0].element, freedoms);
    for (Value value = {sheet, check, row, 0, mark.bound}; value.index < TT_SHEET_VALUES;
         value.index++) {
        if (!is_right(&value)) {
            if (count_cause(&value, &mark) & freedoms->taken)
                continue;
            if (mark.wrong++ == 0)
                mark.first_wrong = value.index;
        }
        uint64_t ulp = distance(&value, TT_ANSWER_EXACT);
        if (ulp > mark.ulp)
            mark.ulp = ulp;
    }
    return mark;
}

static void describe_value(TtText *out, const char *label, TtElement element, uint64_t bits) {
    tt_text_printf(out, "%s ", label);
    tt_element_print(out, element, bits);
    tt_text_printf(out, " (0x%0*" PRIx64 ")", 2 * tt_format(element)->bytes, bits);
}

void tt_mark_describe(TtText *out, const TtSheet *sheet, size_t row, const TtMark *mark) {
    static const char *const labels[TT_SHEET_INPUTS] = {"a", ", b", ", c"};
    TtElement element = sheet->buffers[0].element;
    size_t index = mark->first_wrong;
    tt_text_printf(out, "%zu of %d values are wrong\n      at ", mark->wrong, TT_SHEET_VALUES);
    for (size_t i = 0; i < TT_SHEET_INPUTS; i++)
        describe_value(out, labels[i], element, tt_buffer_get(&sheet->buffers[i], index));
    describe_value(out, "\n      interpreter", element,
                   result_at(&sheet->answers[TT_ANSWER_EXACT], row, index));
    describe_value(out, ", device", element, result_at(&sheet->launch, row, index));
}
