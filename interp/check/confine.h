// Finds writes that leave the array that they were meant for, and yet stay in its buffer.
#ifndef TT_INTERP_CONFINE_H
#define TT_INTERP_CONFINE_H

#include "interp/block/arrays.h"

// Finds the ops that could, once the run has its sources. False if memory runs out.
bool tt_find_confined_writes(TtInterpreter *run);

static inline bool tt_is_confined(const TtBlock *block, const TtOp *op) {
    return block->run->confined && block->run->confined[op->id];
}

// For such an op: whether every element of a tensor view is one of its array's.
bool tt_tensor_is_inside(const TtBlock *block, const TtOp *op, const TtTensor *tensor);
// For such an op: how many of the bytes from that place on belong to its array.
size_t tt_bytes_inside(const TtBlock *block, TtPlace place, size_t bytes);
// Reports a lane that has left its array.
void tt_report_escape(TtBlock *block, TtPlace place, size_t lane);

#endif
