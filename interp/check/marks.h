// Bad lanes. A tile that has some carries a mark for each lane beside it; one that has none costs
// nothing. A bad lane becomes a finding only when it matters.
#ifndef TT_INTERP_MARKS_H
#define TT_INTERP_MARKS_H

#include "interp/run/block.h"

static inline TtMark tt_mark(TtFault fault, const TtOp *op) {
    return (TtMark)fault << TT_MARK_OP_BITS | op->id;
}

static inline TtFault tt_mark_fault(TtMark mark) {
    return (TtFault)(mark >> TT_MARK_OP_BITS);
}

static inline uint32_t tt_mark_op_id(TtMark mark) {
    return mark & TT_MOST_MARKED_OPS;
}

static inline TtMark tt_graver(TtMark a, TtMark b) {
    return a > b ? a : b;
}

// The slot's marks, or NULL if every lane is good. The slot may be NULL too.
static inline const TtMark *tt_marks(const TtBlock *block, const TtSlot *slot) {
    return slot && block->is_marked && block->is_marked[slot->id] ? block->marks + slot->offset
                                                                  : NULL;
}

static inline TtMark tt_mark_at(const TtMark *marks, size_t lane) {
    return marks ? marks[lane] : 0;
}

// The slot's marks, to be changed; all good if it had none. If this returns NULL, memory has run
// out and the block has stopped.
TtMark *tt_edit_marks(TtBlock *block, const TtSlot *slot);
// Marks one lane, unless it has a graver mark. False if the block has stopped.
bool tt_add_mark(TtBlock *block, const TtSlot *slot, size_t lane, TtMark mark);
// Makes room for marks on the allocation's bytes. False if the block has stopped.
bool tt_give_marks(TtBlock *block, TtAllocation *allocation);
// Forgets the slot's marks if they have all turned out good.
void tt_settle_marks(TtBlock *block, const TtSlot *slot);
void tt_copy_marks(TtBlock *block, const TtSlot *to, const TtSlot *from);

// Where bad lanes arrived, in words that follow "reaches": "memory", "an address", "a branch".
typedef struct {
    const TtOp *op;
    const char *what;
    const TtType *shape;
    const TtAllocation *allocation; // or NULL
} TtSink;

// Each returns false if the block has stopped. `active` and `marks` may be NULL.
bool tt_report_mark(TtBlock *block, const TtSink *sink, TtMark mark, size_t lane, uint64_t count);
bool tt_report_marks(TtBlock *block, const TtSink *sink, const TtMark *marks,
                     const uint8_t *active);
// For a scalar that must be good.
bool tt_require_good(TtBlock *block, const TtOp *op, const TtSlot *slot, const char *what);

#endif
