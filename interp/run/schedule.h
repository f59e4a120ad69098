// The order in which blocks run.
#ifndef TT_INTERP_SCHEDULE_H
#define TT_INTERP_SCHEDULE_H

#include "interp/run/block.h"

// Runs the blocks from turn `first` on, one at a time. False if the run's error is set.
bool tt_run_in_turn(TtRun *run, uint64_t first);

// Runs blocks side by side for as long as that changes nothing, which may be not at all, and
// returns how many have been run.
uint64_t tt_run_side_by_side(TtRun *run);

// Holds back a write to an allocation. If the log is full the block is abandoned.
void tt_log_store(TtBlock *block, TtAllocation *allocation, uint8_t *to, const void *from,
                  size_t bytes);

#endif
