// What came of one launch, as a tree of plain data. harness/run and harness/judge fill it in, and
// everything in harness/report is a view of it. It owns all that it points to, so it may outlive
// its module. A string is NULL, and an index -1, where it does not apply.
#ifndef TT_RESULT_H
#define TT_RESULT_H

#include "harness/result/tolerance.h"
#include "harness/tiletest.h"
#include "interp/interp.h"

// Where an op is. A zeroed site has no op.
typedef struct {
    const char *op;      // its name
    const char *path;    // of the module
    TtPosition position; // in the module's text
    bool in_listing;     // the module is bytecode, so the line is one of what --print writes
    // In the user's source, innermost first. Columns count from 1.
    const TtFrame *frames;
    size_t frame_count;
    // Of a memory op: its tile's size along the last two axes of memory, 0 where it has none.
    int64_t tile[2];
} TtSite;

// ---- What only the page shows. A result has these only if it is `illustrated` ----

typedef struct TtHeatMap TtHeatMap; // heat.h

// Lanes that lie side by side. A vector is one row, and otherwise each row is the buffer's last
// axis.
typedef struct {
    int64_t row, column, length; // in elements; they may lie outside the buffer
    bool is_active;              // they are neither masked nor outside their view
} TtLaneStrip;

// Where the lanes of one access lie.
typedef struct {
    size_t buffer;
    const TtLaneStrip *strips;
    size_t strip_count;
    size_t undrawn; // lanes in other buffers, or beyond the limit on strips
    bool has_focus;
    TtLaneStrip focus; // the lane that the finding is about
} TtLaneMap;

// The lines around that of a site or of one of its frames, which name the file in the same way.
typedef struct TtExcerpt {
    const char *file;
    uint32_t line, first_line;
    TtString text;
    const struct TtExcerpt *next;
} TtExcerpt;

// ---- The interpreter's run ----

enum { TT_MOST_SHOWN = 10, TT_SHOWN_AT_EACH_END = 3 };

// A buffer's elements: all of them, or if there are many, those at each end and their range.
typedef struct {
    uint64_t bits[TT_MOST_SHOWN];
    size_t count, nans;
    bool shortened, has_range;
    uint64_t min, max;
} TtBufferSummary;

typedef struct {
    TtBuffer layout; // without its data
    bool written;
    size_t unwritten; // elements of an `empty` buffer that still hold its marker
    const TtBufferSummary *before, *after; // NULL unless some view will show them
} TtBufferResult;

typedef struct {
    uint32_t position; // among the parameters
    const char *name;
    TtElement element;
    uint64_t bits;
} TtScalarArgument;

// One end of a finding.
typedef struct {
    const char *message;
    TtSite site;
    uint32_t block[3];
    // What to point at: the user's source if the op has any, and otherwise the IR.
    const char *file;
    TtPosition position;
    const char *excerpt; // that line, with a caret; may be empty
    bool is_in_source;   // the excerpt is of the user's source
    size_t frame;        // of the site, that it points at
    const TtLaneMap *footprint;
} TtFindingEnd;

typedef struct {
    TtFindingKind kind;
    bool is_error, is_known, cut_short; // as in a TtFinding
    const char *kernel;                 // as the user calls it
    const char *identity;               // its line of a baseline
    bool expected;                      // by an `expect error` line
    TtFindingEnd at;
    TtFindingEnd other; // where a bad lane arose, or the earlier access of a race; or zeroed
    int64_t lane;       // row-major in the shape below
    int rank;
    int64_t shape[TT_MAX_RANK];
    int buffer;
    const char *argument;  // the name of the array that is involved
    const TtBuffer *array; // its layout, if it is an argument in the kernel's own language
    uint64_t count;
    const char *hint;
} TtFindingResult;

// One element on both sides.
typedef struct {
    size_t index;       // row-major in the buffer
    uint64_t want, got; // bits
    uint64_t ulp;       // as tt_ulp_distance
    double low, high;   // the values that were allowed; NaN where that is not known
} TtElementDiff;

// A set of elements that differ. A zeroed one is empty.
typedef struct {
    size_t count;
    TtElementDiff first, worst; // the worst is the furthest in ULP
} TtMismatch;

// Elements are added in the order of their indices.
static inline void tt_mismatch_add(TtMismatch *mismatch, TtElementDiff element) {
    if (mismatch->count == 0)
        mismatch->first = element;
    if (mismatch->count++ == 0 || element.ulp > mismatch->worst.ulp)
        mismatch->worst = element;
}

typedef struct {
    size_t buffer;
    uint32_t line; // of the case
    TtTolerance tolerance;
    bool met;
    const char *unreadable; // the file of expected values, if it has gone since the launch began
    TtMismatch mismatch;
    TtHeatMap *heat;
    TtSite store; // for the page: the last in the kernel's text that is seen to write the buffer
} TtExpectationResult;

// ---- A comparison of a candidate's results with the interpreter's ----

typedef enum {
    TT_VERDICT_IDENTICAL,
    TT_VERDICT_CONSISTENT,
    TT_VERDICT_INCONCLUSIVE, // nothing diverged, but see `unchecked`
    TT_VERDICT_DIVERGED,
    TT_VERDICT_FAILED,
    TT_VERDICT_UNSUPPORTED,
    TT_VERDICT_SKIPPED,
    TT_VERDICT_COMPILED, // under --compile-only
    TT_VERDICT_COUNT
} TtVerdict;

// Where allowances come from.
typedef enum { TT_RULE_DERIVED, TT_RULE_EXACT, TT_RULE_TOLERANCE } TtRule;

typedef enum {
    TT_UNCHECKED_NO_BOUND,    // legal results have no bound
    TT_UNCHECKED_WIDE,        // they have one, but it is too wide to mean anything
    TT_UNCHECKED_JUMP,        // a legal difference may flip an op, but no sample does
    TT_UNCHECKED_PUNNED,      // a value that may differ is stored as elements of another size
    TT_UNCHECKED_BRANCH,      // a legal difference may change a branch or an address
    TT_UNCHECKED_ORDER,       // no order of atomics was found, and none was ruled out
    TT_UNCHECKED_BUDGET,      // the analysis ran out of time or memory
    TT_UNCHECKED_UNSPECIFIED, // the kernel defines none of its results
    TT_UNCHECKED_MISSING,     // the candidate gave no values
    TT_UNCHECKED_PRINTS,      // printed text that legal runs may change
    // The rest concern the ideal run.
    TT_UNCHECKED_FLOAT_BITS,    // it needs the bits of a float that its format cannot hold
    TT_UNCHECKED_MEMORY_FORMAT, // it takes floats in memory for something else
    TT_UNCHECKED_IDEAL_FAULT,   // it ends in an error, though the launch as written does not
    TT_UNCHECKED_HOST_WORK,     // what comes between its launches cannot be done in f64
    TT_UNCHECKED_TIES,          // several values lie on boundaries of rounding
    TT_UNCHECKED_REASON_COUNT
} TtUncheckedReason;

typedef struct TtUnchecked {
    TtUncheckedReason reason;
    int buffer;
    TtSite site;  // of the op to blame, if one is known
    size_t count; // of elements, or 0
    struct TtUnchecked *next;
} TtUnchecked;

// The indices `first` to `last` of an axis, `step` apart. A step of 0 goes with a single index.
typedef struct {
    size_t first, last, step;
} TtAxisSlice;

enum { TT_MAP_COLUMNS = 64, TT_MAP_ROWS = 16, TT_MOST_LISTED = 64 };

// Where in a buffer the diverging elements are. Its last axis runs across the map, and the others
// down. A vector is folded into rows, so that a stride shows as stripes.
typedef struct {
    TtAxisSlice slices[TT_MAX_RANK]; // the smallest that hold them all
    bool folded;
    size_t row_length;    // in elements
    size_t across, down;  // elements in a cell: powers of two, so that tiles fill whole cells
    size_t rows, columns; // of cells
    struct TtMapCell {
        size_t elements, diverging;
    } cells[TT_MAP_ROWS][TT_MAP_COLUMNS];
} TtDivergenceMap;

// What the elements that diverge from a reference have in common. A zeroed one says nothing.
typedef struct {
    enum {
        TT_ERROR_IRREGULAR,
        TT_ERROR_FACTOR,     // the kernel's are the reference's times from `low` to `high`
        TT_ERROR_ROW_FACTOR, // the same, with one factor for each row
        TT_ERROR_OFFSET,     // or plus that much
        TT_ERROR_NOT_FINITE,
        TT_ERROR_UNWRITTEN, // the kernel leaves them as they were
        TT_ERROR_UNWANTED,  // the reference does
    } kind;
    double low, high;
    enum { TT_ERROR_ANYWHERE, TT_ERROR_AT_ONE_INDEX, TT_ERROR_IN_EDGE_TILE } place;
    int axis; // with `index`, the first that is affected along it
    size_t index;
} TtErrorShape;

typedef struct {
    bool compared;
    size_t unspecified;       // elements that were left out, since any value is legal there
    size_t newly_unspecified; // in a second module, and not in the first
    TtMismatch differing;     // in their bits; any NaN equals any NaN
    TtMismatch diverging;     // those that nothing allows

    // Of a derived allowance, over the elements that have one. The first two are medians, and the
    // width is a share of the values' size.
    double radius, width, largest_radius;
    size_t loose;   // accepted elements whose allowance is too wide to mean much
    size_t flipped; // accepted elements that jumped to another legal value

    // The rest is for a buffer that diverges.
    TtElementDiff *listed; // the first TT_MOST_LISTED
    size_t listed_count;
    TtDivergenceMap *map;
    TtHeatMap *heat;
    TtErrorShape shape;
    // The last store or atomic to write the worst element in the interpreter, if any does.
    TtSite store;
    uint32_t block[3];
    size_t writes;      // how often that element was written in all
    bool never_written; // the candidate left the marker of `empty` there
} TtBufferDiff;

// What further freedoms, each a set of TtFreedom, would make of a divergence.
typedef struct {
    unsigned freedoms; // the fewest that explain it all, or else those that explain the most
    size_t remaining;  // elements that diverge even so
    // Under --exact or a tolerance: the derived allowance, with these freedoms, accepts it.
    bool agrees_if_derived;
    unsigned derived_freedoms;
} TtCause;

// Why no order of atomics gives the candidate's results.
typedef struct {
    bool is_proved;
    // The location whose updates cannot be ordered, where that is known.
    int buffer;
    size_t index;
    size_t updates, ordered; // how many it has, and the most that the search placed
    TtSite site;             // of one of them
} TtOrderConflict;

enum { TT_SHOWN_LANES = 8 };

// Some lanes of a value of the IR, on both sides.
typedef struct {
    const char *name; // without its `%`
    TtElement element;
    int rank;
    int64_t shape[TT_MAX_RANK];
    size_t first, count, step, differing;
    uint64_t want[TT_SHOWN_LANES], got[TT_SHOWN_LANES];
} TtValueDiff;

// In the order of how far the search came.
typedef enum {
    TT_LOCATE_CANNOT_RERUN,
    TT_LOCATE_NOTHING_WATCHED,
    TT_LOCATE_DID_NOT_RUN,
    TT_LOCATE_VANISHED,
    TT_LOCATE_UNSEEN, // every watched value agrees
    TT_LOCATE_FOUND,
} TtLocateEnd;

// What --locate found.
typedef struct {
    TtLocateEnd end;
    const char *problem; // why the rewritten kernel did not run
    bool every_block;    // was watched, and not only one
    size_t most_visits;  // 0, or how many iterations of a loop were watched
    // The first op whose result diverges.
    TtSite site;
    const char *text; // the op as IR
    uint32_t block[3];
    int64_t iteration;
    // For a module that a pass rewrote: what that op was made from, or the store that is gone.
    TtSite origin;
    const char *origin_text;
    TtValueDiff result; // one lane; zeroed if the op gives no value that is wrong
    size_t lanes, diverging_lanes;
    TtValueDiff *inputs; // the lanes that the result's comes from
    size_t input_count;
} TtLocated;

// One of the modules that --with or --pass gave.
typedef struct {
    const char *name, *path; // a command has no path
    uint32_t line;           // in a log, or 0
    TtVerdict verdict;
    const char *problem; // why it failed, or was not compared
} TtPassResult;

enum { TT_MOST_CHANGES = 200 };

// A line of IR that a pass removed or added.
typedef struct {
    bool added;
    uint32_t line;
    const char *text;
} TtChangedLine;

// Why a back end gave no results.
typedef struct {
    const char *stage; // at which it failed
    const char *path;  // with `line`, the op that it cannot run
    uint32_t line;
    const char *message, *hint;
    TtString log; // what a compiler or a driver said
} TtBackendProblem;

typedef enum {
    TT_PRINTS_UNKNOWN,
    TT_PRINTS_SAME,
    TT_PRINTS_OVERFLOWED, // the device had no room for them
    TT_PRINTS_FREE,       // they differ, as those of legal runs do
    TT_PRINTS_DIVERGED,
} TtPrintsVerdict;

// The first thing that a side printed and the other did not.
typedef struct {
    TtString text; // zeroed if it printed nothing more
    bool has_block;
    uint32_t block[3];
} TtPrinted;

// An op whose rounding may be meant, and how the ideal run took it.
typedef struct {
    TtSite site;
    TtElement element;
    bool kept;
} TtReadingSite;

// Of a comparison between the ideal run and a reference.
typedef struct {
    const TtBuffer *layouts; // of the launch's buffers, with f64 for each float
    size_t constants;        // that the kernel holds in fewer bits than it may mean
    TtReadingSite *roundings;
    size_t rounding_count;
} TtIdealFacts;

typedef struct {
    const char *name;     // of the back end, or "against", "with" or "pass"
    const char *executor; // as tt_executor_name, or "saved", "given" or "interpreter"
    const char *profile;  // whose freedoms the candidate was granted
    TtVerdict verdict;
    TiletestStatus status; // that the verdict gives the launch
    TtRule rule;
    TtTolerance tolerance;

    // How the candidate ran.
    TtString explanation; // a back end's own lines
    bool overridden;      // a source from --override ran
    bool has_override;    // that option was given
    double seconds;       // on a device
    TtBackendProblem problem;
    const char *missed_assert; // the message of one that failed on the interpreter alone
    const char *fault;         // a failed assert, a stray write or a wild access
    TtSite fault_site;
    TtFindingResult *findings; // that only a second module has
    size_t finding_count;
    bool races_unchecked; // since the first module has one of its own

    // The modules in turn, up to the first that goes wrong; none for a lone --with FILE. The rest
    // of the comparison is about `pass`, which has the gravest verdict.
    const TtPassResult *passes, *pass;
    size_t pass_count;
    TtChangedLine *changes; // since the module before; the first TT_MOST_CHANGES
    size_t change_count;

    // What the judge made of its results.
    enum { TT_OMITTED_NOTHING, TT_OMITTED_REFERENCE, TT_OMITTED_RESULTS } omitted;
    TtPrintsVerdict prints;
    TtPrinted printed[2];  // the interpreter's and the candidate's, if they diverged
    TtBufferDiff *buffers; // one for each of the launch's, or NULL if none was compared
    size_t compared;       // elements
    size_t unspecified;    // likewise
    size_t diverging;      // likewise
    unsigned freedoms;     // the set of TtFreedom that was needed to accept what was accepted
    unsigned runs;         // of the interpreter, from which allowances came
    TtSite flip;           // a comparison or conversion that a legal difference flips
    uint32_t flip_block[3];
    TtUnchecked *unchecked;
    TtOrderConflict order;
    const TtFindingResult *race; // between plain accesses, which no order of atomics excuses
    TtCause cause;
    const TtLocated *located;
    const TtIdealFacts *ideal; // or NULL
} TtComparison;

// ---- How far the launch as written is from its ideal run ----

// An error is the root mean square of the differences, over that of the ideal values.
typedef struct {
    TtSite site;
    TtElement element;   // that the op rounds to
    double error;        // if this line alone rounds
    double cancellation; // or 0: how many times the op magnifies the rounding of its operands
} TtLineLoss;

enum { TT_MOST_LOSSES = 4 };

typedef struct {
    size_t buffer;
    double error;
    double largest; // difference, which is at the element `worst`
    size_t worst;
    size_t not_finite; // elements, on one side only
    double rtol, atol; // that accept it with a margin
    TtLineLoss losses[TT_MOST_LOSSES];
    size_t loss_count;
} TtOutputPrecision;

// ---- The whole launch ----

typedef struct {
    TiletestStatus status;
    TtError error; // why the work could not be done, unless it is TT_OK

    const char *path; // of the case or the module
    size_t number;    // from 1, if the case has several launches; otherwise 0
    const char *entry;
    uint32_t grid[3];
    // Words, quoted for a shell, that make the command repeat all of this, or only interpret it.
    const char *arguments, *debug_arguments;
    TtBufferResult *buffers;
    size_t buffer_count;
    TtScalarArgument *scalars;
    size_t scalar_count;

    bool started, interpreted;
    bool strict, stop_at_nan, addresses_only;
    bool traced;
    uint32_t traced_block[3];
    TtText trace;
    TtString prints;
    TtFindingResult *findings;
    size_t finding_count;
    bool stopped; // the last finding is an error
    bool expects_error, expected_error_met;
    TtFindingKind expected_error;
    TtExpectationResult *expectations;
    size_t expectation_count;
    double seconds;
    bool has_hash;
    uint64_t hash;

    bool compares, compile_only; // as was asked
    bool withheld;               // from the candidates, since the launch stopped or might crash one
    TtComparison *comparisons;
    size_t comparison_count, comparison_capacity;
    bool is_ideal;                // its floats are f64
    size_t skipped_expectations;  // for that reason
    TtOutputPrecision *precision; // or NULL
    size_t precision_count;
    bool save_refused; // since the launch stopped
    const char *saved; // the folder

    TtString totals; // in a result of no launch: a session's, or what was written from them

    bool illustrated; // as was asked
    const TtExcerpt *excerpts;

    TtArena arena;
    bool out_of_memory; // sticky, as in a TtText
} TtResult;

// The buffer as the comparison's elements have it.
static inline const TtBuffer *tt_compared_layout(const TtResult *result,
                                                 const TtComparison *comparison, size_t buffer) {
    return comparison->ideal ? &comparison->ideal->layouts[buffer]
                             : &result->buffers[buffer].layout;
}

// Returns a result that has passed so far, or NULL. `path` may be NULL.
TtResult *tt_result_new(const char *path);
// Whoever filled a result in hands it over through this. If it is NULL, or memory ran out at any
// point, a constant result that says so takes its place.
const TtResult *tt_result_finish(TtResult *result);
const TtResult *tt_result_of_error(const char *path, const TtError *error); // finished
void tt_result_free(const TtResult *result);                                // takes NULL

// Memory that belongs to the result. If it runs out, these give NULL and empty strings.
void *tt_result_alloc(TtResult *result, size_t count, size_t item_size);
#define TT_RESULT_NEW(result, Type, count) ((Type *)tt_result_alloc(result, count, sizeof(Type)))
TtString tt_result_bytes(TtResult *result, const char *bytes, size_t length);
TtString tt_result_text(TtResult *result, const TtText *text);
const char *tt_result_string(TtResult *result, const char *string); // NULL gives NULL

// Describes the entry, the grid and the arguments. `parameter_names` may be NULL.
void tt_result_set_launch(TtResult *result, const TtLaunch *launch,
                          const char *const *parameter_names);
void tt_result_worsen(TtResult *result, TiletestStatus status);
void tt_result_fail(TtResult *result, const TtError *error);
// Fills in all of the buffer's `diverging`, `listed` and `map`, and starts its `heat`.
// `element(context, i)` gives the ith of `count` elements, in the order of their indices.
void tt_result_set_diverging(TtResult *result, TtComparison *comparison, size_t buffer,
                             size_t count, TtElementDiff (*element)(const void *context, size_t i),
                             const void *context);
// Appends a finished comparison, whose status then counts toward the launch's.
void tt_result_add_comparison(TtResult *result, const TtComparison *comparison);
// Adds to what was left unchecked. A verdict that would pass becomes `inconclusive`.
void tt_result_add_unchecked(TtResult *result, TtComparison *comparison, TtUnchecked unchecked);

// The status that prevails: an interrupt, and then 3, 2, 1, 77, 0.
TiletestStatus tt_status_worse(TiletestStatus a, TiletestStatus b);
TiletestStatus tt_status_of_error(const TtError *error);

const char *tt_severity_name(const TtFindingResult *finding); // "error", "warning" or "known"
const char *tt_verdict_name(TtVerdict verdict);               // "identical"
// Whether a back end used its own source, though --override was given.
static inline bool tt_lacks_override(const TtComparison *comparison) {
    return comparison->has_override && !comparison->overridden &&
           comparison->verdict != TT_VERDICT_SKIPPED;
}
// The freedoms whose options remove a divergence altogether, or 0.
static inline unsigned tt_whole_cause(const TtComparison *comparison) {
    return comparison->cause.remaining ? 0 : comparison->cause.freedoms;
}
// "subnormals", "atomics" or "subnormals and atomics" for those; NULL if there are none.
const char *tt_whole_cause_name(const TtComparison *comparison);

#endif
