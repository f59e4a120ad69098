// Changes to memory that are held back until every earlier block's have been made.
#ifndef TT_INTERP_LOG_H
#define TT_INTERP_LOG_H

#include "interp/block/block.h"

typedef void (*TtLogAction)(const TtInterpreter *run, const void *record);

// Room for a record, aligned for any scalar, from which `action` will change the allocation. If
// there is none this returns NULL, and the block is abandoned.
void *tt_log_add(TtBlock *block, TtAllocation *allocation, TtLogAction action, size_t bytes);

// Makes the changes in order, and empties the log.
void tt_log_apply(const TtInterpreter *run, TtWriteLog *log);

#endif
