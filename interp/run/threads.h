// Threads that last for one call.
#ifndef TT_INTERP_THREADS_H
#define TT_INTERP_THREADS_H

// Runs `work` on this thread and on up to `count` - 1 others, and waits for all of them.
void tt_run_on_threads(int count, void (*work)(void *context), void *context);

#endif
