// A load or a store that has passed its checks, and is no more than one copy.
#ifndef TT_INTERP_TRANSFER_H
#define TT_INTERP_TRANSFER_H

#include "interp/block/copy.h"
#include "interp/ops/memory/access.h"

// Room for what an op remembers between its transfers, even from block to block.
TtSlot *tt_plan_transfers(TtPlanner *planner);

// Copies between the tile and `memory`, in the access's home. If the copy `is_whole`, leaving out
// no lane, a load may instead point its result at lanes that cannot change. So an op that
// calls this reclaims its result at the start of its first step.
void tt_transfer(const TtAccess *access, const TtCopy *copy, uint8_t *memory, bool is_whole);

// Holds back a write of neighbouring elements. False if the block has been abandoned.
bool tt_log_store(TtBlock *block, TtAllocation *home, uint8_t *to, const void *from, size_t bytes);

#endif
