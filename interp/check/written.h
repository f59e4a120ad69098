// Which bytes of an allocation have been written. Each has a mark, which is 0 until then.
//
// Reading a byte that has not been gives a bad lane. Under `addresses_only`, 0 marks a byte whose
// value is not known. Places and lengths are in half-bytes.
#ifndef TT_INTERP_WRITTEN_H
#define TT_INTERP_WRITTEN_H

#include "interp/block/poison.h"

// Takes the caller's marks, and makes them for the `empty` buffers that are read. False if the
// run's error is set.
bool tt_place_marks(TtInterpreter *run);
// For an alloca that starts its life. The block stops if memory runs out.
void tt_unmark_alloca(TtBlock *block, TtAllocation *allocation);
void tt_marks_free(TtAllocation *allocation);

static inline bool tt_checks_marks(const TtRunOptions *options) {
    return options->strict || options->addresses_only;
}

// These three take an allocation that has marks.
bool tt_is_written(const TtAllocation *allocation, uint64_t place, uint64_t length);
void tt_mark_written(TtAllocation *allocation, uint64_t place, uint64_t length);
// Poisons those of `count` lanes of a memory op's result, from `lane` on, that have read unwritten
// elements of that length. False if the block has stopped.
bool tt_poison_unwritten(TtBlock *block, const TtOp *op, const TtSlot *result,
                         const TtAllocation *allocation, uint64_t place, size_t lane, size_t count);

// Reports a lane of an atomic that combines its operand with an unwritten element.
void tt_report_unwritten_update(TtBlock *block, const TtOp *op, const TtAllocation *allocation,
                                uint64_t place, size_t lane);

// Under `addresses_only`: an element, or the whole allocation, now holds what is not known. The
// first is false if the block has stopped.
bool tt_forget_element(TtBlock *block, TtAllocation *allocation, uint64_t place, uint64_t length);
void tt_forget_allocation(TtAllocation *allocation);

#endif
