// The arrays that a launch's pointers stand for. Several may be views of one buffer, so they name
// what was accessed.
#ifndef TT_INTERP_ARRAYS_H
#define TT_INTERP_ARRAYS_H

#include "interp/block/block.h"

// A place in an allocation, as a memory op reaches it, or the first operand of another op.
typedef struct {
    const TtOp *op;
    const TtAllocation *allocation;
    int64_t byte; // may be outside it
} TtPlace;

static inline uint64_t tt_address_of(TtPlace place) {
    return place.allocation->base + (uint64_t)place.byte;
}

// Sets of pointer parameters are those of windows, as if each pointed into a buffer of its own.
typedef TtWindowSet TtParameterSet;

static inline TtParameterSet tt_parameter_set(uint32_t pointers_before) {
    return tt_window_set(1 + (uint64_t)pointers_before);
}

// Finds which parameters each pointer may come from. False if memory runs out.
bool tt_find_sources(TtInterpreter *run);
// Those of a place's op; all, if they have not been looked for.
TtParameterSet tt_sources_of(const TtInterpreter *run, const TtOp *op);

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

// "4, 8". The list is cut short if it does not fit.
TtPhrase tt_list_numbers(const int64_t *numbers, int count);
// "`k[9, 0]`", or "element 3 of `x`".
TtPhrase tt_element_phrase(const TtBlock *block, TtPlace place);

// Writes the message for a place outside its allocation, if the array is only a part of that.
bool tt_explain_outside_view(const TtBlock *block, TtFinding *finding, TtPlace place);

#endif
