// Which memory a launch might read and write, judged from its text and arguments alone.
#ifndef TT_REACH_H
#define TT_REACH_H

#include "ir/core/launch.h"

// A set of windows. All those from 63 up share the last bit.
typedef uint64_t TtWindowSet;

static inline TtWindowSet tt_window_set(uint64_t window) {
    return UINT64_C(1) << (window < 63 ? window : 63);
}

typedef struct {
    TtWindowSet read, written;
    TtWindowSet plain;   // by accesses that are not atomic with respect to other blocks
    TtWindowSet ordered; // by those that acquire or release
    // It has prints, allocas or stores of half a byte.
    bool order_shows;
} TtReach;

// False if memory runs out.
bool tt_reach(const TtLaunch *launch, TtReach *reach);
// Also fills in, by value id, where each pointer or view may point. `windows` may be NULL.
bool tt_reach_by_value(const TtLaunch *launch, TtReach *reach, TtWindowSet *windows);

#endif
