// Runs a launch on the CPU. docs/semantics.md says what it computes.
#ifndef TT_INTERP_H
#define TT_INTERP_H

#include <stdatomic.h>

#include "ir/core/launch.h"
#include "ir/device/profile.h"

// Which build of the inner loops runs. All give the same bits.
typedef enum {
    TT_PATH_FASTEST,
    TT_PATH_SCALAR, // one lane at a time through the reference arithmetic, with no short cuts
    TT_PATH_AVX2,
    TT_PATH_AVX512,
    TT_PATH_NEON,
} TtVectorPath;
bool tt_vector_path_named(const char *name, TtVectorPath *path);
bool tt_vector_path_available(TtVectorPath path);

typedef enum {
#define FINDING(id, ...) TT_FINDING_##id,
#include "interp/findings.def"
#undef FINDING
    TT_FINDING_KIND_COUNT
} TtFindingKind;
const char *tt_finding_name(TtFindingKind kind); // "out-of-bounds"
bool tt_finding_named(const char *name, TtFindingKind *kind);

// Which of the run's options looks for a kind.
typedef enum { TT_SEARCH_ALWAYS, TT_SEARCH_STRICT, TT_SEARCH_STOP_AT_NAN } TtSearch;
TtSearch tt_finding_search(TtFindingKind kind);

typedef enum {
    TT_SEVERITY_IGNORED,
    TT_SEVERITY_KNOWN, // it is in a baseline
    TT_SEVERITY_WARNING,
    TT_SEVERITY_ERROR,
} TtSeverity;
TtSeverity tt_finding_severity(TtFindingKind kind, bool strict);

// A fault in the kernel, as it first happened. Repeats at the same ops only raise `count`.
typedef struct {
    TtFindingKind kind;
    bool is_error, is_known; // or else it is a warning
    bool cut_short;          // the options would have the launch go on past it, but it cannot
    size_t position;         // in the order of first occurrence
    const TtOp *op;
    uint32_t block[3];
    int64_t lane;             // row-major in `lane_shape`, or -1 for the whole op
    const TtType *lane_shape; // or NULL
    int buffer;               // the launch's buffer that is involved, or -1
    int parameter;            // the entry's, through which that was reached, or -1
    uint64_t count;
    char message[400];
    // The other end, if there is one: where a bad lane arose, or the earlier access of a race.
    const TtOp *other_op;
    uint32_t other_block[3];
    char other_message[200];
    char hint[200]; // may be empty
} TtFinding;

// May change a fault's severity, which is at first its kind's. It can use the finding's kind and
// ops alone, may be called from any thread, and returns false if memory runs out.
typedef struct {
    bool (*weigh)(const void *context, const TtLaunch *launch, const TtFinding *finding,
                  TtSeverity *severity);
    const void *context;
} TtGate;

enum { TT_MOST_EDGES = 8 };

// How often an op ran.
typedef struct {
    uint64_t runs;
    // The rest is for an access with edges, which are the axes along which its tile can leave its
    // view, or the conditions whose conjunction is its mask.
    uint64_t active_runs; // in which its mask left some lane on
    struct TtEdgeCoverage {
        int axis;              // of the view, or -1
        const TtOp *condition; // or NULL
        uint64_t runs;         // in which it cut some lane off
    } * edges;
    size_t edge_count;
} TtOpCoverage;

// Another execution. A zeroed one is the interpreter's own.
typedef struct {
    // A set of 1 << TtElement: formats whose subnormal operands and results become zero in
    // arithmetic, comparisons, conversions, matrix products and atomic sums.
    unsigned flushed_formats;
    bool contract;                  // an addf or subf of a mulf rounds once
    bool truncate;                  // f32 arithmetic rounds toward zero
    const uint64_t *block_sequence; // if not NULL, the linear id of each block in turn
    uint64_t block_count;           // if not 0, only so many turns are taken
} TtVariation;

// One running block, as an observer sees it.
typedef struct TtBlock TtBlock;
const uint32_t *tt_block_id(const TtBlock *block); // x, y and z
// The unpacked elements of a tile that is in scope. Inside a reduce or scan body, one lane.
const void *tt_block_tile(const TtBlock *block, const TtValue *value);
// Whether that lane of the tile is unspecified, or otherwise has no value.
bool tt_block_lane_is_bad(const TtBlock *block, const TtValue *value, size_t lane);
// NULL if no lane is; otherwise a word for each lane, which is not 0 if the lane is bad.
const uint32_t *tt_block_poison(const TtBlock *block, const TtValue *value);

// Where a lane of a memory op points: `offset` elements past the address `base`. A lane that is
// outside its view lies `along` further on in its row, however long the rows are. Both are rounded
// where they are far beyond any buffer.
typedef struct {
    uint64_t base;
    double offset, along;
    bool is_active; // it is neither masked nor outside its view
} TtLanePlace;
// For the op that runs next.
TtLanePlace tt_block_lane_place(const TtBlock *block, const TtOp *op, size_t lane);

// Writes a value that is in scope, shortened as NumPy does. Bad lanes show as `?`.
void tt_block_print_value(TtText *out, const TtBlock *block, const TtValue *value);
// For `drive`: the op that runs next, or NULL once the block has ended, faulted or been set aside
// to wait for another. Terminators count, and an op with regions comes before the ops in them.
const TtOp *tt_block_next_op(const TtBlock *block);
// The same while it runs, and afterwards the op at which it stopped.
const TtOp *tt_block_place(const TtBlock *block);
// The `for` or `loop` whose body starts with the next op, or NULL.
const TtOp *tt_block_starting_loop(const TtBlock *block);
// Runs that op, or as much of it as comes before the next.
void tt_block_advance(TtBlock *block);

// Any function may be NULL. An observed launch runs on one thread, and observed blocks run slowly.
typedef struct {
    void *context;
    const uint32_t *only_block; // x, y and z of the one block to observe, or NULL for all
    // Single-steps a block that starts or resumes, as far as it likes. The rest then runs by
    // itself. It is also called for a waiting block that is found to hang.
    void (*drive)(void *context, TtBlock *block);
    // After each op; for `if`, loops, reduce and scan, once their results exist. Not terminators.
    void (*after_op)(void *context, const TtBlock *block, const TtOp *op);
    // For each lane that a store or an atomic writes into a buffer, in order.
    void (*after_write)(void *context, const TtBlock *block, const TtOp *op, size_t lane,
                        size_t buffer, size_t offset, size_t bytes);
} TtObserver;

// What the caller's users call these options. Without a name, the hint that needs it is left out.
typedef struct {
    const char *timeout, *max_memory, *allow_outside_tiles;
} TtRunOptionNames;

// Zeroed options are the defaults.
typedef struct {
    TtArch arch; // whose tensor cores mmaf imitates
    TtVectorPath path;
    bool strict, stop_at_nan;
    bool keeps_warnings;      // `strict` adds its checks, but makes no warning an error
    bool keeps_going;         // past errors too, as far as it can
    bool allow_outside_tiles; // a tile wholly outside its view is treated as one partly outside is
    // Also look for faults that leave the results defined: an index that wraps, a write that leaves
    // its array, and a grid that is too large.
    bool audits;
    // Run only what decides the addresses. Floats in memory are neither read nor written. It goes
    // with no observer, `stop_at_nan` or `enclosing`.
    bool addresses_only;
    // NULL, or for each buffer NULL or a mark for each byte, which is 0 until that is written.
    uint8_t *const *written;
    int threads;       // blocks run side by side only where that changes nothing
    double timeout;    // in seconds; 0 is none
    size_t max_memory; // for tiles and bookkeeping, in bytes; 0 is no limit
    const atomic_bool *interrupted;
    TtVariation variation;
    const TtObserver *observer;
    TtRunOptionNames names;
    TtGate gate;
    // NULL, or by op id: the bad lanes that arise there are not reported, and yield to other
    // causes.
    const bool *muted;
    bool covers;                   // the result is to have `coverage`
    struct TtEnclosing *enclosing; // or NULL; see enclose/enclose.h
} TtRunOptions;

typedef struct {
    bool written; // by any store or atomic
    // NULL, or for each byte of the buffer a value that is not zero if the byte is unspecified.
    uint32_t *unspecified;
} TtBufferState;

typedef struct {
    TtFinding *findings; // in order of first occurrence, but see `stopped`
    size_t finding_count;
    bool stopped;           // the last finding is an error, and the buffers are as it left them
    bool *excused;          // NULL, or by op id: it went past bad lanes that arose there
    bool is_undefined;      // it went past a fault at which a GPU may crash
    TtOpCoverage *coverage; // by op id, or NULL; one allocation
    TtPrintLog prints;
    TtBufferState *buffers;
    size_t buffer_count;
    double seconds;
} TtRunResult;

// Runs the launch in place. A fault in the kernel is a finding, and no failure: this fails only
// for a launch that cannot run, a lack of memory, or an interrupt. Free the result either way.
bool tt_interpret(const TtLaunch *launch, const TtRunOptions *options, TtRunResult *result,
                  TtError *error);
void tt_run_result_free(TtRunResult *result);

// Writes `%sum = addf %a, %b` and the results' values, shortened as NumPy does. For observers.
void tt_trace_op(TtText *out, const TtBlock *block, const TtOp *op);
// Writes that an iteration starts, and the values that it starts with.
void tt_trace_iteration(TtText *out, const TtBlock *block, const TtOp *loop);

#endif
