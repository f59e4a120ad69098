// The arrays that a launch's pointers stand for. Several may be views of one buffer, so they name
// what was accessed, and say where a store belongs.
#ifndef TT_INTERP_ARRAYS_H
#define TT_INTERP_ARRAYS_H

#include "interp/block/block.h"

// A place in an allocation, as a memory op reaches it, or the first operand of another op.
typedef struct {
    const TtOp *op;
    const TtAllocation *allocation;
    int64_t byte; // may be outside it
} TtPlace;

// Sets the finding's buffer and parameter.
void tt_finding_at_place(const TtBlock *block, TtFinding *finding, TtPlace place);
// The array that the op went through, or NULL if the launch does not say.
const TtArray *tt_array_at(const TtBlock *block, TtPlace place);
// That array's name, or else the allocation's.
const char *tt_name_at(const TtBlock *block, TtPlace place);
// How far the place is from the start of that.
int64_t tt_byte_in_array(const TtBlock *block, TtPlace place);

typedef struct {
    char text[160];
} TtPhrase;

// "`k[9, 0]`", or "element 3 of `x`".
TtPhrase tt_element_phrase(const TtBlock *block, TtPlace place);

// Writes the message for a place outside its allocation, if the array is only a part of that.
bool tt_explain_outside_view(const TtBlock *block, TtFinding *finding, TtPlace place);

// Finds which parameters each access may go through, and the writes that could leave a confined
// array and yet stay in its buffer. False if memory runs out.
bool tt_place_arrays(TtInterpreter *run);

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
