// Memory that a block is expected to want soon. Steps that compute fetch a little of it each, so
// that it arrives while they work: asked for all at once, it would stall the processor.
#ifndef TT_INTERP_FORECAST_H
#define TT_INTERP_FORECAST_H

#include <stdint.h>

#include "ir/base/memory.h"

enum { TT_FORECASTS = 4 };

// A queue of stretches. Their addresses are only guesses, so they are kept as integers.
typedef struct {
    struct {
        uintptr_t next, end;
    } stretches[TT_FORECASTS];
    unsigned first, count;
} TtForecast;

static inline void tt_forecast(TtForecast *forecast, const void *memory, ptrdiff_t ahead,
                               size_t bytes) {
    if (ahead == 0)
        return;
    unsigned last = (forecast->first + forecast->count) % TT_FORECASTS;
    forecast->stretches[last].next = (uintptr_t)memory + (uintptr_t)ahead;
    forecast->stretches[last].end = forecast->stretches[last].next + bytes;
    if (forecast->count < TT_FORECASTS)
        forecast->count++;
    else
        forecast->first = (forecast->first + 1) % TT_FORECASTS;
}

static inline void tt_fetch(uintptr_t address) {
    __builtin_prefetch((const void *)address, 0, 2); // NOLINT(performance-no-int-to-ptr)
}

// Where the next `bytes` to fetch start, or `otherwise` if there are none. `forecast` may be NULL.
static inline uintptr_t tt_forecast_take(TtForecast *forecast, size_t bytes,
                                         const void *otherwise) {
    if (!forecast || forecast->count == 0)
        return (uintptr_t)otherwise;
    uintptr_t next = forecast->stretches[forecast->first].next;
    forecast->stretches[forecast->first].next += bytes;
    if (next + bytes >= forecast->stretches[forecast->first].end) {
        forecast->first = (forecast->first + 1) % TT_FORECASTS;
        forecast->count--;
    }
    return next;
}

// For a step that is about to compute so many lanes.
static inline void tt_fetch_some(TtForecast *forecast, size_t lanes) {
    enum { LANES_FOR_A_LINE = 64 };
    size_t bytes = lanes / LANES_FOR_A_LINE * TT_CACHE_LINE;
    if (forecast->count == 0)
        return;
    size_t left =
        forecast->stretches[forecast->first].end - forecast->stretches[forecast->first].next;
    bytes = bytes < left ? bytes : left;
    uintptr_t next = tt_forecast_take(forecast, bytes, NULL);
    for (size_t at = 0; at < bytes; at += TT_CACHE_LINE)
        tt_fetch(next + at);
}

#endif
