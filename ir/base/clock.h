// A clock for timeouts and timings.
#ifndef TT_IR_CLOCK_H
#define TT_IR_CLOCK_H

#include <time.h>

// Seconds since some fixed moment. It never runs backwards.
static inline double tt_clock(void) {
    struct timespec now = {0};
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

#endif
