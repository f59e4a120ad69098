// Bad lanes. A tile that has some carries a word of poison for each lane beside it; one that has
// none costs nothing. A bad lane becomes a finding only when it matters.
#ifndef TT_INTERP_POISON_H
#define TT_INTERP_POISON_H

#include "interp/block/block.h"

static inline TtPoison tt_poison(TtPoisonKind fault, const TtOp *op) {
    return (TtPoison)fault << TT_POISON_OP_BITS | op->id;
}

static inline TtPoisonKind tt_poison_kind(TtPoison cause) {
    return (TtPoisonKind)(cause >> TT_POISON_OP_BITS);
}

// Not for a traced kind.
static inline uint32_t tt_poison_op_id(TtPoison cause) {
    return cause & TT_MOST_OPS;
}

// A lane with poison of a traced kind has a definite value, which is suspect. The poison names one
// of the block's causes, and so is never kept in memory.
static inline bool tt_is_traced(TtPoison cause) {
    return tt_poison_kind(cause) <= TT_POISON_UNWRITTEN &&
           tt_poison_kind(cause) != TT_POISON_EXCUSED;
}

// Whether the lane has no value, or only one of the interpreter's choosing.
static inline bool tt_lacks_value(TtPoison cause) {
    return !tt_is_traced(cause);
}

// What memory keeps of a lane's poison. An unknown value is marked by other means.
static inline TtPoison tt_lasting(TtPoison cause) {
    return tt_is_traced(cause) || tt_poison_kind(cause) == TT_POISON_UNKNOWN ? 0 : cause;
}

// Returns the poison for a new cause, or 0 if the block has stopped.
TtPoison tt_traced_poison(TtBlock *block, TtPoisonKind kind, const TtLaneCause *cause);
// Notes the poison of the lane that is to be blamed if the op goes out of bounds.
void tt_note_wrap_at(TtBlock *block, const TtOp *sink, TtPoison poison);
// Its cause, if that is a wrapped index; otherwise NULL.
const TtLaneCause *tt_wrap_at(const TtBlock *block, const TtOp *sink);
void tt_causes_clear(TtBlock *block);
void tt_causes_free(TtBlock *block);

static inline TtPoison tt_graver(TtPoison a, TtPoison b) {
    return a > b ? a : b;
}

// The size of a block's poison. An observer is shown a second copy, without the traced kinds.
static inline size_t tt_poison_words(const TtBlock *block) {
    return block->program->scratch_offset * (block->run->options->observer ? 2 : 1);
}

// The slot's poison, or NULL if every lane is good. The slot may be NULL too.
static inline const TtPoison *tt_poison_of(const TtBlock *block, const TtSlot *slot) {
    return slot && block->is_poisoned && block->is_poisoned[slot->id] ? block->poison + slot->offset
                                                                      : NULL;
}

static inline TtPoison tt_poison_at(const TtPoison *poison, size_t lane) {
    return poison ? poison[lane] : 0;
}

// The slot's poison, to be changed; all good if it had none. If this returns NULL, memory has run
// out and the block has stopped.
TtPoison *tt_edit_poison(TtBlock *block, const TtSlot *slot);
// Poisons one lane, unless it has graver poison. False if the block has stopped.
bool tt_poison_lane(TtBlock *block, const TtSlot *slot, size_t lane, TtPoison cause);
// Makes room for poison on the allocation's bytes. False if the block has stopped.
bool tt_give_poison(TtBlock *block, TtAllocation *allocation);
// Forgets the slot's poison if every lane has turned out good.
void tt_settle_poison(TtBlock *block, const TtSlot *slot);
void tt_copy_poison(TtBlock *block, const TtSlot *to, const TtSlot *from);

// For a step that has run, whose op is among the options' `muted`.
void tt_mute_poison(TtBlock *block, const TtStep *step);

// Where bad lanes arrived, in words that follow "reaches": "memory", "an address", "a branch".
typedef struct {
    const TtOp *op;
    const char *what;
    const TtType *shape;
    const TtAllocation *allocation; // or NULL
    int64_t byte;                   // in that
} TtSink;

// Each returns false if the block has stopped. `active` and `poison` may be NULL.
bool tt_report_poisoned_lane(TtBlock *block, const TtSink *sink, TtPoison cause, size_t lane,
                             uint64_t count);
// Reports only those lanes whose poison is of one traced kind.
bool tt_report_poison_of_kind(TtBlock *block, const TtSink *sink, const TtPoison *poison,
                              TtPoisonKind kind);
bool tt_report_poison(TtBlock *block, const TtSink *sink, const TtPoison *poison,
                      const uint8_t *active);
// For a scalar that must be good.
bool tt_require_good(TtBlock *block, const TtOp *op, const TtSlot *slot, const char *what);

#endif
