// An entry made ready to run: a list of steps, each with its typed loop already chosen, over slots
// at fixed places in one frame. Control flow is jumps, so a block's whole state is its frame and
// its next step, and it can be set aside or single-stepped at any point.
#ifndef TT_INTERP_PROGRAM_H
#define TT_INTERP_PROGRAM_H

#include "interp/interp.h"

// Room in the frame: a tile's unpacked lanes, a TtTensor, a token, or a step's own state.
typedef struct TtSlot {
    size_t offset, bytes;
    size_t lanes; // 0 if it is no tile
    uint32_t id;
    bool invariant;       // the same in every block, so it is computed once
    uint32_t first, last; // the indices of the steps between which it is needed
    struct TtSlot *next;
} TtSlot;

typedef struct TtStep TtStep;

// Returns the step to run next, or NULL after changing the block's status.
typedef const TtStep *(*TtStepRun)(TtBlock *block, const TtStep *step);
// Passes bad lanes from the inputs to the outputs. Runs first, and only if an input has some.
typedef void (*TtStepSpread)(TtBlock *block, const TtStep *step);

struct TtStep {
    TtStepRun run;
    TtStep *next, *target; // `target` is where it jumps, if it can
    TtSlot **in, **out;
    const void *detail;  // whatever `run` wants settled beforehand
    size_t lanes;        // of the first output
    TtStepSpread spread; // NULL if `run` sees to bad lanes itself
    const TtOp *op;
    uint32_t in_count, out_count;
    uint32_t index;    // in the program's order
    bool in_place;     // its one output is also an input
    bool begins_op;    // a debugger stops before it
    bool completes_op; // its op's results exist once it has run
};

// The steps between which an alloca's memory may be used.
typedef struct {
    const TtOp *op;
    TtSlot *slot;
    uint32_t first, last;
} TtAllocaPlan;

typedef struct {
    const TtStep *prologue; // fills the invariant slots, once for each frame
    const TtStep *body;
    TtSlot **slot_of; // by value id
    TtSlot **slots;   // by their own ids
    uint32_t slot_count;
    size_t frame_bytes, scratch_offset;
    TtAllocaPlan *allocas;
    size_t alloca_count, alloca_capacity;
    int64_t work;                // roughly, the lanes that one pass over the body computes
    bool updates, reads_updates; // it has atomics; and some need the values that they replace
    TtArena arena;
} TtProgram;

typedef enum {
    TT_PLAN_HOISTED,  // the fastest
    TT_PLAN_IN_PLACE, // nothing is invariant, for kernels whose invariant ops have faults
    TT_PLAN_LITERAL,  // every op has a step, every value its own slot, and bodies take one lane
} TtPlanStyle;

#endif
