// One run of a memory op. Whether it goes through pointers or a view, it is first shown to lie
// inside its allocations, and is then taken as spans of neighbouring elements.
#ifndef TT_INTERP_ACCESS_H
#define TT_INTERP_ACCESS_H

#include "interp/block/poison.h"
#include "interp/check/race.h"
#include "interp/ops/ops.h"

// A memory op's slots by role. Those that it lacks are NULL.
typedef struct {
    const TtType *shape; // of the tile that is read or written
    TtElement element;
    size_t size;      // of a lane, in bytes
    uint64_t halves;  // of an element in memory, in half-bytes
    TtEffect effect;  // a compare-and-swap that fails only reads
    TtSlot *place;    // the pointers or the view
    TtSlot **indices; // into the view
    TtSlot *mask, *padding, *value, *compare, *token;
    TtSlot *result, *token_result;
    TtSlot *transfers;  // see transfer.h
    TtSlot *kept_lanes; // room for a mask, if some lanes of pointers have to be left out
    bool result_is_used;
    bool is_dry; // under `addresses_only`: it is checked, and moves no data
    const void *detail;
} TtAccessPlan;

// Lanes that follow each other both in the tile and in memory.
typedef struct {
    TtAllocation *allocation;
    uint64_t place; // in half-bytes from the allocation's start
    size_t lane, count;
} TtSpan;

typedef struct TtAccess TtAccess;
typedef bool (*TtSpanVisitor)(TtAccess *access, const TtSpan *span);

struct TtAccess {
    TtBlock *block;
    const TtStep *step;
    const TtAccessPlan *plan;
    // Visits the active lanes in order, until the visitor returns false.
    bool (*each_span)(TtAccess *access, TtSpanVisitor visit);
    TtAllocation *home; // the allocation that holds every active lane, if there is one
    TtMoment moment;
    // Poison for what is written, besides the value's own: it may have gone to the wrong place.
    TtPoison doubt;
    bool meets_marks; // its spans need the care of audit.h as they are moved
    void *context;    // for a visitor
};

void tt_plan_pointer_access(TtPlanner *planner, TtStep *step, TtAccessPlan *plan);
void tt_plan_view_access(TtPlanner *planner, TtStep *step, TtAccessPlan *plan);

// Each checks the access that the step makes, and visits its spans with that context. Nothing is
// read or written. False if the block has stopped.
bool tt_visit_pointers(TtBlock *block, const TtStep *step, TtSpanVisitor visit, void *context);
bool tt_visit_box(TtBlock *block, const TtStep *step, TtSpanVisitor visit, void *context);

// Whether a pointer with this poison strayed, but is back in the window that it started from.
bool tt_has_come_back(const TtBlock *block, TtPoison cause, uint64_t address);

// Whether the op may use the allocation at all. It may be NULL.
static inline bool tt_may_use(const TtAccess *access, const TtAllocation *allocation) {
    if (!allocation || (allocation->is_constant && (access->plan->effect & TT_WRITES)))
        return false;
    const TtAllocaPlan *alloca = allocation->alloca;
    return !alloca || (access->step->index > alloca->first && access->step->index < alloca->last);
}

// Reports why a lane may not be at `address`. `allocation` is the one that it was meant for, or
// NULL. If the block still runs, the access goes on without the lanes at fault.
void tt_refuse_access(const TtAccess *access, const TtAllocation *allocation, uint64_t address,
                      size_t lane, uint64_t count);

// These return false if the access is to go no further: the block has stopped, or it is dry.
// Takes the access's place in the order of accesses, and gives the op its token.
bool tt_access_begin(TtAccess *access);
// tt_access_begin, and the search for races, for a load or a store.
bool tt_access_announce(TtAccess *access);
// Reports bad lanes of the value that are about to reach memory.
bool tt_access_check_value(TtAccess *access);

// Whether the access need do no more than move bytes to or from its home.
static inline bool tt_access_is_plain(const TtAccess *access) {
    const TtBlock *block = access->block;
    if (!block->run->simd || !access->home || access->home->poison || access->plan->halves == 1 ||
        access->meets_marks)
        return false;
    return access->plan->effect == TT_READS ||
           !(block->log || block->watching || block->observed || access->doubt);
}

static inline void tt_note_write(TtBlock *block, TtAllocation *allocation) {
    allocation->written = true;
    block->changes++;
}

bool tt_read_span(TtAccess *access, const TtSpan *span);  // into the result
bool tt_write_span(TtAccess *access, const TtSpan *span); // from the value
// Writes other lanes than the value's. `poison` may be NULL.
bool tt_write_lanes(TtAccess *access, const TtSpan *span, const void *lanes,
                    const TtPoison *poison);
// Makes the bytes that a load of i1 has read into 0 and 1.
void tt_finish_load(const TtAccess *access);

#endif
