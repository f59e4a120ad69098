// Stacks that take turns on one thread.
#ifndef TT_GPU_FIBER_H
#define TT_GPU_FIBER_H

#include <stddef.h>

// A fiber that is not running is its stack pointer.
typedef void *TtFiber;

// A fiber that calls `start(argument)` on the stack that ends at `top`, a multiple of 16. `start`
// must not return.
TtFiber tt_fiber_new(void *top, void (*start)(void *), void *argument);

// Leaves the caller in `from`, and runs `to`.
void tt_fiber_switch(TtFiber *from, TtFiber to);

#endif
