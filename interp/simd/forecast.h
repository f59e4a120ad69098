// Memory that a block is expected to want soon. Steps that compute fetch a little of it each, so
// that it arrives while they work: asked for all at once, it would stall the processor.
#ifndef TT_INTERP_FORECAST_H
#define TT_INTERP_FORECAST_H

#include <stdint.h>

#include "ir/base/memory.h"

enum { TT_FORECASTS = 4, TT_LANES_FOR_A_FETCH = 64 };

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

// For a step that is about to compute so many lanes. `forecast` may be NULL.
static inline void tt_fetch_some(TtForecast *forecast, size_t lanes) {
    for (size_t lines = lanes / TT_LANES_FOR_A_FETCH;
         lines > 0 && forecast && forecast->count > 0;) {
        uintptr_t next = forecast->stretches[forecast->first].next;
        uintptr_t end = forecast->stretches[forecast->first].end;
        for (; lines > 0 && next < end; lines--, next += TT_CACHE_LINE)
            __builtin_prefetch((const void *)next, 0, 2); // NOLINT(performance-no-int-to-ptr)
        forecast->stretches[forecast->first].next = next;
        if (next >= end) {
            forecast->first = (forecast->first + 1) % TT_FORECASTS;
            forecast->count--;
        }
    }
}

#endif
