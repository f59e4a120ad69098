// Elements are made a run at a time, as 64-bit words in plain loops that compilers vectorise.
#include "harness/case/bind/pattern.h"

#include <math.h>
#include <string.h>

#include "ir/base/random.h"

enum { RUN = 512, EDGE_COUNT = 12, EDGE_HEAD = 16, EDGE_SLOTS = 64 };

typedef struct {
    size_t start, count; // within the buffer; `start` is even
    uint64_t bits[RUN];
} Run;

// Moves a zeroed run onto the first stretch of the buffer, and then onto each next one.
static bool next_run(Run *run, const TtBuffer *buffer) {
    run->start += run->count;
    run->count = buffer->count - run->start < RUN ? buffer->count - run->start : RUN;
    return run->count > 0;
}

#define STORE_AS(Type)                                                                             \
    _Pragma("omp simd") for (size_t i = 0; i < count; i++)((Type *)to)[i] = (Type)run->bits[i]

static void store_run(TtBuffer *buffer, const Run *run) {
    size_t count = run->count, bytes = tt_format(buffer->element)->bytes;
    if (tt_is_nibble(buffer->element)) {
        for (size_t i = 0; i < count; i += 2)
            buffer->data[(run->start + i) / 2] =
                (uint8_t)(run->bits[i] | (i + 1 < count ? run->bits[i + 1] << 4 : 0));
        return;
    }
    void *to = buffer->data + run->start * bytes;
    switch (bytes) {
    case 1: STORE_AS(uint8_t); break;
    case 2: STORE_AS(uint16_t); break;
    case 4: STORE_AS(uint32_t); break;
    default: STORE_AS(uint64_t); break;
    }
}

void tt_pattern_fill(TtBuffer *buffer, uint64_t bits) {
    Run run = {0};
    for (size_t i = 0; i < RUN; i++)
        run.bits[i] = bits;
    while (next_run(&run, buffer))
        store_run(buffer, &run);
}

static uint64_t bits_of(double value) {
    return (union {
               double value;
               uint64_t bits;
           }){value}
        .bits;
}

// tt_float_bits for a run of finite values, rounding down or to nearest-even. A normal result is
// only a shift away from the double's own bits; the few others take the general route.
static void round_run(Run *run, const double *values, TtElement element, TtRounding mode) {
    const TtFormat *format = tt_format(element);
    size_t count = run->count;
    unsigned shift = 52U - format->fraction_bits, padding = format->padding_bits;
    unsigned sign_shift = 8U * format->bytes - (tt_is_nibble(element) ? 5 : 1);
    uint64_t dropped = (UINT64_C(1) << shift) - 1;
    uint64_t rebias = (uint64_t)(1023 - format->bias) << format->fraction_bits;
    uint64_t smallest = UINT64_C(1) << format->fraction_bits, largest = format->largest >> padding;
    bool down = mode == TT_ROUND_NEGATIVE_INF;
    uint64_t always = down ? 0 : dropped / 2, if_negative = down ? dropped : 0;
    uint64_t if_odd = !down && shift > 0, unusual = 0;
    if (format->fraction_bits == 0) // ties have no fraction bit to go by
        largest = 0;
#pragma omp simd reduction(| : unusual)
    for (size_t i = 0; i < count; i++) {
        uint64_t bits = bits_of(values[i]), sign = bits >> 63, magnitude = bits & INT64_MAX;
        uint64_t nudge = always + (-sign & if_negative) + (magnitude >> shift & if_odd);
        uint64_t code = ((magnitude + nudge) >> shift) - rebias;
        uint64_t outside = (((magnitude >> shift) - rebias - smallest) | (largest - code)) >> 63;
        unusual |= outside;
        run->bits[i] = code << padding | sign << sign_shift | -outside;
    }
    for (size_t i = 0; unusual && i < count; i++)
        if (run->bits[i] == UINT64_MAX)
            run->bits[i] = tt_float_bits(element, values[i], mode);
}

void tt_pattern_iota(TtBuffer *buffer) {
    bool is_float = tt_is_float(buffer->element);
    uint64_t mask = is_float ? 0 : tt_integer_wrap(buffer->element, UINT64_MAX);
    double values[RUN];
    for (Run run = {0}; next_run(&run, buffer); store_run(buffer, &run)) {
        if (is_float) {
#pragma omp simd
            for (int i = 0; i < RUN; i++)
                values[i] = (double)run.start + i;
            round_run(&run, values, buffer->element, TT_ROUND_NEAREST_EVEN);
        } else {
#pragma omp simd
            for (size_t i = 0; i < RUN; i++)
                run.bits[i] = (run.start + i) & mask;
        }
    }
}

TtRange tt_default_range(TtElement element) {
    const TtFormat *format = tt_format(element);
    if (tt_is_float(element))
        return (TtRange){.low = format->has_sign ? -1 : 0, .high = 1};
    return (TtRange){.high_integer = (__int128)1 << format->bits};
}

// FNV-1a.
uint64_t tt_pattern_stream(uint64_t seed, const char *name) {
    uint64_t hash = UINT64_C(0xCBF29CE484222325);
    for (; *name; name++)
        hash = (hash ^ (uint8_t)*name) * UINT64_C(0x100000001B3);
    return tt_random_at(seed, hash);
}

// Gives each element a fraction of 2^64: a whole word for 64-bit types, else half of one.
static void draw(Run *run, TtElement element, uint64_t stream) {
    if (tt_format(element)->bytes == 8) {
        for (size_t i = 0; i < run->count; i++)
            run->bits[i] = tt_random_at(stream, run->start + i);
        return;
    }
    for (size_t i = 0; i < run->count; i += 2) {
        uint64_t word = tt_random_at(stream, (run->start + i) / 2);
        run->bits[i] = word << 32;
        run->bits[i + 1] = word >> 32 << 32;
    }
}

static void scale_to_integers(Run *run, TtElement element, const TtRange *range) {
    unsigned __int128 span = (unsigned __int128)(range->high_integer - range->low_integer);
    uint64_t low = (uint64_t)range->low_integer, mask = tt_integer_wrap(element, UINT64_MAX);
    for (size_t i = 0; i < run->count; i++)
        run->bits[i] = (low + (uint64_t)(run->bits[i] * span >> 64)) & mask;
}

static void scale_to_floats(Run *run, TtElement element, const TtRange *range) {
    double values[RUN], low = range->low, high = range->high, top = nextafter(high, -INFINITY);
    size_t count = run->count;
#pragma omp simd
    for (size_t i = 0; i < count; i++) {
        union {
            uint64_t bits;
            double value;
        } one_and_a_fraction = {bits_of(1) | run->bits[i] >> 12};
        double t = one_and_a_fraction.value - 1, x = low * (1 - t) + high * t;
        x = x > low ? x : low;
        values[i] = x < top ? x : top;
    }
    round_run(run, values, element, TT_ROUND_NEGATIVE_INF);
}

static void random_run(Run *run, TtElement element, uint64_t stream, const TtRange *range) {
    draw(run, element, stream);
    if (tt_is_float(element))
        scale_to_floats(run, element, range);
    else
        scale_to_integers(run, element, range);
}

void tt_pattern_random(TtBuffer *buffer, uint64_t stream, const TtRange *range) {
    for (Run run = {0}; next_run(&run, buffer); store_run(buffer, &run))
        random_run(&run, buffer->element, stream, range);
}

// A format that lacks one of these gives whatever converting the value to it gives.
static void list_edges(TtElement element, uint64_t edges[EDGE_COUNT]) {
    const TtFormat *format = tt_format(element);
    if (!tt_is_float(element)) {
        uint64_t width = format->bits, least = UINT64_C(1) << (width - 1), minus_one = UINT64_MAX;
        const uint64_t values[EDGE_COUNT] = {
            0,         1, minus_one,     least,     least - 1, least + 1,
            least - 2, 2, minus_one - 1, width - 1, width,     UINT64_C(1) << width / 2};
        for (int i = 0; i < EDGE_COUNT; i++)
            edges[i] = tt_integer_wrap(element, values[i]);
        return;
    }
    uint64_t unit = UINT64_C(1) << format->padding_bits,
             first_normal = unit << format->fraction_bits;
    double tiny = tt_float_value(element, unit), normal = tt_float_value(element, first_normal);
    double subnormal = tt_float_value(element, first_normal - unit);
    double largest = tt_float_value(element, format->largest);
    const double values[EDGE_COUNT] = {0.0,     -0.0,     tiny,     -subnormal, normal, 1,
                                       largest, -largest, INFINITY, -INFINITY,  NAN,    -1};
    for (int i = 0; i < EDGE_COUNT; i++)
        edges[i] = tt_float_bits(element, values[i], TT_ROUND_NEAREST_EVEN);
}

// The first 16 elements hold every edge, in an order that differs from buffer to buffer.
static uint64_t edge_slot(uint64_t places, size_t index) {
    if (index >= EDGE_HEAD)
        return (tt_random_at(places, index / 8) >> 8 * (index % 8)) % EDGE_SLOTS;
    uint64_t word = tt_random_at(places, 0);
    return (index * (word | 1) + (word >> 32)) % EDGE_HEAD;
}

void tt_pattern_edges(TtBuffer *buffer, uint64_t stream) {
    uint64_t edges[EDGE_COUNT];
    list_edges(buffer->element, edges);
    TtRange range = tt_default_range(buffer->element);
    for (Run run = {0}; next_run(&run, buffer); store_run(buffer, &run)) {
        random_run(&run, buffer->element, stream, &range);
        for (size_t i = 0; i < run.count; i++) {
            uint64_t slot = edge_slot(~stream, run.start + i);
            if (slot < EDGE_COUNT)
                run.bits[i] = edges[slot];
        }
    }
}
