#include "harness/case/expect.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { STRETCH = 256 }; // elements that are compared as bytes at a time; even, for 4-bit types

static bool is_exact(const TtTolerance *tolerance) {
    return tolerance->rtol == 0 && tolerance->atol == 0 && tolerance->ulp == 0;
}

static bool floats_are_close(const TtTolerance *tolerance, double got, double want) {
    double difference = fabs(got - want);
    if (isinf(difference)) // two finite f64 can be this far apart
        return fabs(got / 2 - want / 2) <= tolerance->atol / 2 + tolerance->rtol * fabs(want / 2);
    return difference <= tolerance->atol + tolerance->rtol * fabs(want);
}

// The difference stays an integer, which a double could not hold.
static bool integers_are_close(const TtTolerance *tolerance, uint64_t distance, int64_t want) {
    double allowed = tolerance->atol + tolerance->rtol * fabs((double)want);
    return allowed >= 0x1p64 || distance <= (uint64_t)allowed;
}

bool tt_tolerance_accepts(const TtTolerance *tolerance, TtElement element, uint64_t got,
                          uint64_t want) {
    if (got == want)
        return true;
    if (!tt_is_float(element)) {
        TtElement integer = element == TT_PTR ? TT_I64 : element;
        uint64_t distance = tt_ulp_distance(integer, got, want);
        return distance <= tolerance->ulp ||
               integers_are_close(tolerance, distance, tt_integer_signed(integer, want));
    }
    double got_value = tt_float_value(element, got), want_value = tt_float_value(element, want);
    if (isnan(got_value) || isnan(want_value))
        return isnan(got_value) && isnan(want_value);
    if (is_exact(tolerance))
        return false;
    if (isinf(got_value) || isinf(want_value))
        return got_value == want_value;
    return floats_are_close(tolerance, got_value, want_value) ||
           tt_ulp_distance(element, got, want) <= tolerance->ulp;
}

static bool same_bytes(const TtBuffer *a, const TtBuffer *b, size_t start, size_t end) {
    size_t bits = tt_is_nibble(a->element) ? 4 : 8U * tt_format(a->element)->bytes;
    size_t first = start * bits / 8;
    return memcmp(a->data + first, b->data + first, (end * bits + 7) / 8 - first) == 0;
}

TtMismatch tt_buffer_mismatch(const TtBuffer *got, const TtBuffer *want,
                              const TtTolerance *tolerance) {
    TtMismatch mismatch = {0};
    uint64_t furthest = 0;
    for (size_t start = 0; start < got->count; start += STRETCH) {
        size_t end = got->count - start < STRETCH ? got->count : start + STRETCH;
        if (same_bytes(got, want, start, end))
            continue;
        for (size_t i = start; i < end; i++) {
            uint64_t a = tt_buffer_get(got, i), b = tt_buffer_get(want, i);
            if (tt_tolerance_accepts(tolerance, got->element, a, b))
                continue;
            uint64_t distance = tt_ulp_distance(got->element, a, b);
            if (mismatch.count++ == 0)
                mismatch.first = mismatch.worst = i;
            if (distance > furthest)
                furthest = distance, mismatch.worst = i;
        }
    }
    return mismatch;
}

static void print_element(TtText *out, const char *label, TtElement element, uint64_t bits) {
    tt_text_printf(out, "  %s ", label);
    tt_element_print(out, element, bits);
    int digits = tt_is_nibble(element) ? 1 : 2 * tt_format(element)->bytes;
    tt_text_printf(out, " (0x%0*" PRIX64 ")", digits, bits);
}

static void print_pair(TtText *out, const TtBuffer *got, const TtBuffer *want, size_t index) {
    uint64_t a = tt_buffer_get(got, index), b = tt_buffer_get(want, index);
    tt_buffer_print_index(out, got, index);
    print_element(out, "got", got->element, a);
    print_element(out, "expected", got->element, b);
    uint64_t distance = tt_ulp_distance(got->element, a, b);
    if (tt_is_float(got->element) && distance != UINT64_MAX)
        tt_text_printf(out, "  %" PRIu64 " ULP apart", distance);
    tt_text_putc(out, '\n');
}

void tt_tolerance_print(TtText *out, const TtTolerance *tolerance) {
    const double bounds[] = {tolerance->rtol, tolerance->atol};
    for (size_t i = 0; i < TT_COUNT(bounds); i++) {
        if (bounds[i] == 0)
            continue;
        tt_text_puts(out, i == 0 ? " rtol=" : " atol=");
        tt_element_print(out, TT_F64, tt_float_bits(TT_F64, bounds[i], TT_ROUND_NEAREST_EVEN));
    }
    if (tolerance->ulp != 0)
        tt_text_printf(out, " ulp=%" PRIu64, tolerance->ulp);
}

bool tt_expectation_check(const TtExpectation *expectation, const TtLaunch *launch,
                          const char *indent, TtText *report) {
    const TtBuffer *got = &launch->buffers[expectation->buffer], *want = &expectation->want;
    TtMismatch mismatch = tt_buffer_mismatch(got, want, &expectation->tolerance);
    if (mismatch.count == 0)
        return true;
    tt_text_puts(report, indent);
    tt_buffer_describe(report, got);
    tt_text_printf(report, ": %zu of %zu elements differ%s", mismatch.count, got->count,
                   mismatch.count == 1 ? "s" : "");
    if (!is_exact(&expectation->tolerance))
        tt_text_puts(report, " beyond");
    tt_tolerance_print(report, &expectation->tolerance);
    bool has_worse = mismatch.worst != mismatch.first;
    tt_text_printf(report, "\n%s  %s", indent, mismatch.count > 1 ? "first " : "");
    print_pair(report, got, want, mismatch.first);
    if (has_worse) {
        tt_text_printf(report, "%s  worst ", indent);
        print_pair(report, got, want, mismatch.worst);
    }
    return false;
}
