// The state of a running launch, and of one block in it.
#ifndef TT_INTERP_BLOCK_H
#define TT_INTERP_BLOCK_H

#include "interp/block/program.h"
#include "interp/simd/simd.h"
#include "ir/core/flow.h"
#include "ir/core/reach.h"
#include "ir/text/text.h"

// Says that a lane is bad, why, and at which op it became so. 0 is a good lane, and of two words
// the greater is the graver.
typedef uint32_t TtPoison;
enum { TT_POISON_OP_BITS = 27, TT_MOST_OPS = (1 << TT_POISON_OP_BITS) - 1 };

// A point in the happens-before order, which is what a token holds under `strict`. 0 is the start.
typedef uint32_t TtMoment;

// What orders a block's accesses in a language that has no tokens. See check/race.h.
typedef struct {
    TtMoment latest[2]; // of its accesses to one element, and to a tile
    TtMoment barrier;   // accesses up to here come before all later ones
    TtMoment exchange;  // and so do reads up to here
} TtProgramOrder;

// What any kind of view holds.
typedef struct {
    uint64_t size, stride;
} TtViewAxis;

typedef struct {
    uint64_t base;
    TtViewAxis axes[];
} TtTensor;

// For each granule of an allocation, who has touched it, and what an acquire of it learns.
typedef struct {
    uint32_t *histories;
    TtMoment *releases; // NULL until something is released
    int shift;          // a granule is 2^shift half-bytes
} TtShadow;

// A buffer, a global or an alloca.
typedef struct {
    uint8_t *data;
    uint64_t base;
    size_t bytes;
    const char *name;
    int buffer; // its index in the launch, or -1
    bool is_constant, written, owns_marks;
    bool shadowed;              // races are looked for
    uint8_t *marks;             // or NULL; see check/written.h
    const TtAllocaPlan *alloca; // or NULL
    TtPoison *poison;           // for each byte; NULL while all are good
    TtShadow shadow;
} TtAllocation;

// How a lane came to have poison of a traced kind.
typedef struct TtLaneCause {
    const TtOp *op;
    size_t lane;
    uint64_t bits[4];
    void (*describe)(TtBlock *block, const struct TtLaneCause *cause, TtFinding *finding);
    const TtAllocation *allocation;
} TtLaneCause;

typedef struct {
    TtLaneCause *items;
    size_t count, capacity;
    struct TtCausesOfOp *by_op; // by its id
} TtCauses;

typedef struct TtInterpreter {
    const TtLaunch *launch;
    const TtRunOptions *options;
    const TtSimd *simd;
    TtRunResult *result;
    TtError *error;
    TtProgram program, literal_program; // the second is for observed blocks
    TtReach reach;
    TtAllocation *allocations; // by window, from window 1, without the allocas
    size_t allocation_count;
    const TtOp **ops;      // by id
    uint64_t *stray_homes; // by op id: the window that an offset last led a pointer out of
    struct TtRaces *races; // only under `strict`
    // What the files in check/ know of the kernel. Each is NULL unless it is needed.
    TtFlow *flow;
    struct TtWraps *wraps;
    struct TtSteering *steering;
    struct TtInPlace *in_place;
    struct TtLoadUses *load_uses; // by op id
    TtWindowSet *sources;         // by value id
    struct TtLayout **layouts;
    bool *confined; // by op id
    const TtFinding *foreseen_nan;
    bool has_marks;     // some allocation has
    TtValueNames names; // only for an observer
    size_t finding_capacity, warning_count;
    struct TtSeenFault **seen_faults; // see finding.c
    atomic_size_t bytes_taken, cached_bytes;
    double deadline; // 0 if there is none
    uint64_t block_count;
    TtArena arena;
} TtInterpreter;

typedef enum {
    TT_BLOCK_RUNNING,
    TT_BLOCK_FINISHED,
    TT_BLOCK_STUCK,    // in a loop that only another block can end
    TT_BLOCK_YIELDING, // in a loop that may be waiting for another block
    TT_BLOCK_FAULTED,  // at a finding that is an error
    TT_BLOCK_FAILED,   // the run's error says why
    TT_BLOCK_ABANDONED // it was speculative, and met something that it may not do
} TtBlockStatus;

// See log.h.
typedef struct {
    uint8_t *data;
    size_t length, capacity;
    size_t limit; // that only a first record may pass
    // Has the log applied, or returns false.
    bool (*make_room)(void *context);
    void *context;
} TtWriteLog;

// Told of each lane of an atomic before it is updated. It returns false if the block has stopped.
typedef struct {
    bool (*before_update)(void *context, const TtAllocation *allocation, uint64_t place,
                          size_t lane);
    void *context;
} TtUpdateFollower;

struct TtBlock {
    uint8_t *frame;
    void **places; // by slot id: where its lanes are, which is in the frame unless they are lent
    bool careful;  // some lane has been bad, or it is observed
    bool watching; // a loop wants to know whether stores change anything
    bool observed;
    bool speculative; // it may report nothing, and if it has a log, change nothing else
    TtBlockStatus status;
    const TtStep *next;
    TtInterpreter *run;
    const TtProgram *program;
    uint32_t id[3];
    uint64_t linear_id;
    uint64_t changes; // rises whenever it may have changed memory
    uint64_t pauses;  // how often it has been set aside
    int64_t budget;   // work left until it looks at the clock
    // Bad lanes, made when first needed: a slot's poison starts at its offset.
    TtPoison *poison;
    bool *is_poisoned; // by slot id
    TtAllocation *allocas;
    TtWriteLog *log;
    const _Atomic uint64_t *wanted; // if it is speculative: how many of the first blocks still are
    const TtOp *waiting_in;         // the loop that it is stuck in
    TtBlock *next_waiting;
    struct TtEvaluator *evaluator; // if the run carries enclosures
    TtUpdateFollower follower;
    TtProgramOrder order;
    TtCauses causes;
    struct TtDeferred *deferred; // see check/hoisted.h
    TtPrefetchQueue prefetches;
    struct TtTileCache *caches;
};

static inline void *tt_at(const TtBlock *block, const TtSlot *slot) {
    return block->places[slot->id];
}

// Has a slot's lanes be read from elsewhere. Whatever writes the slot next must reclaim it first.
static inline void tt_lend(TtBlock *block, const TtSlot *slot, void *lanes) {
    block->places[slot->id] = lanes;
}

static inline void tt_reclaim(TtBlock *block, const TtSlot *slot) {
    block->places[slot->id] = block->frame + slot->offset;
}

static inline void *tt_scratch(const TtBlock *block) {
    return block->frame + block->program->scratch_offset;
}

// A scalar's bits.
static inline uint64_t tt_scalar(const TtBlock *block, const TtSlot *slot) {
    const void *at = tt_at(block, slot);
    return slot->bytes == 4   ? *(const uint32_t *)at
           : slot->bytes == 8 ? *(const uint64_t *)at
           : slot->bytes == 2 ? *(const uint16_t *)at
                              : *(const uint8_t *)at;
}

static inline bool tt_running(const TtBlock *block) {
    return block->status == TT_BLOCK_RUNNING;
}

// What a step returns when something that it called may have stopped the block.
static inline const TtStep *tt_go_on(const TtBlock *block, const TtStep *next) {
    return tt_running(block) ? next : NULL;
}

static inline bool tt_looks_for_races(const TtRunOptions *options) {
    return options->strict && !options->addresses_only;
}

// Made when it is first asked for, by one thread. NULL if memory runs out.
const TtFlow *tt_run_flow(TtInterpreter *run);

void tt_block_coordinates(const TtLaunch *launch, uint64_t linear_id, uint32_t id[3]);

// Counts memory against `max_memory`.
bool tt_take_bytes(TtInterpreter *run, size_t bytes, TtError *error);
// The same for a block, which stops on failure.
bool tt_block_take(TtBlock *block, size_t count, size_t item_size);
// Zeroed memory that counts against `max_memory` until the launch ends. On failure the block stops.
void *tt_block_alloc(TtBlock *block, size_t count, size_t item_size);
// Likewise for a growing array; see tt_reserve.
bool tt_block_reserve(TtBlock *block, void *array, size_t *capacity, size_t wanted,
                      size_t item_size);
bool tt_block_out_of_memory(TtBlock *block); // stops the block, and returns false

// A lane of a vector loop is one unit of work. One that goes by itself counts for more.
enum { TT_WORK_BETWEEN_POLLS = 1 << 22, TT_WORK_OF_A_LONE_LANE = 8 };

// Accounts for work, and now and then looks for a timeout, which it blames on `op`, or an
// interrupt. False if the block has stopped.
bool tt_block_poll(TtBlock *block, const TtOp *op);
static inline bool tt_block_spend(TtBlock *block, int64_t work, const TtOp *op) {
    block->budget -= work;
    return block->budget >= 0 || tt_block_poll(block, op);
}

// For an op that takes lanes one at a time: a tile can be too large to wait for.
static inline bool tt_block_spend_lane(TtBlock *block, const TtOp *op) {
    return tt_block_spend(block, TT_WORK_OF_A_LONE_LANE, op);
}

// What lies in a window, or NULL.
static inline TtAllocation *tt_allocation_in(const TtBlock *block, uint64_t window) {
    size_t shared = block->run->allocation_count;
    if (window - 1 < shared)
        return &block->run->allocations[window - 1];
    return window - 1 - shared < block->program->alloca_count ? &block->allocas[window - 1 - shared]
                                                              : NULL;
}

#endif
