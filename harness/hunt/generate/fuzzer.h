// A kernel in the making.
//
// The generator asks neither the verifier nor the interpreter, so that a change to them changes no
// kernel. Two rules hold throughout:
//
//   - Nearly every function draws random numbers, and C leaves the order of arguments, operands and
//     initialisers open. So an expression holds at most one such call, or calls nested in a chain.
//   - A value in the pool has the same bits in every legal execution, NaN's payload aside. One that
//     may differ (a maths function, an inexact sum, a subnormal) is *loose*: it is stored and never
//     used again, since the next op could turn its last bit into anything.
#ifndef TT_HUNT_FUZZER_H
#define TT_HUNT_FUZZER_H

#include <setjmp.h>

#include "harness/hunt/program.h"

// A set of element types, or of the values of an enum.
typedef uint32_t TtFuzzSet;
#define TT_SET(member) ((TtFuzzSet)1 << (member))
#define TT_FZ_WIDE_INTEGERS (TT_SET(TT_I8) | TT_SET(TT_I16) | TT_SET(TT_I32) | TT_SET(TT_I64))
#define TT_FZ_INTEGERS (TT_FZ_WIDE_INTEGERS | TT_SET(TT_I1))
#define TT_FZ_BASIC_FLOATS (TT_SET(TT_F16) | TT_SET(TT_BF16) | TT_SET(TT_F32) | TT_SET(TT_F64))
#define TT_FZ_FP8 (TT_SET(TT_F8E4M3FN) | TT_SET(TT_F8E5M2))
#define TT_FZ_SCALES (TT_SET(TT_F8E8M0FNU) | TT_SET(TT_F8E5M3FNU))
#define TT_FZ_FLOATS (TT_FZ_BASIC_FLOATS | TT_SET(TT_TF32) | TT_FZ_FP8 | TT_FZ_SCALES)
#define TT_FZ_NUMBERS (TT_FZ_INTEGERS | TT_FZ_FLOATS) // what the pool holds: no 4-bit types

enum { TT_FZ_MAX_RANK = 4, TT_FZ_MAX_OPERANDS = 8, TT_FZ_MAX_POOL = 256, TT_FZ_MAX_CELLS = 4 };

// What is known of the lanes of a tile of floats.
typedef struct {
    int grain;      // every finite lane is a multiple of 2^grain
    uint32_t whole; // unless 0: every lane is a whole number of at most this magnitude, and not -0
    bool may_be_nan;
    bool is_product; // a compiler may fuse it into an addition
} TtFacts;

typedef struct TtExpr {
    TtValue *value; // of a parameter, only until the next is added
    const TtType *type;
    TtOp *op;                 // or NULL
    TtAttributes *attributes; // of that op
    int parameter;            // or -1
    TtFacts facts;
    bool used;
} TtExpr;

// Memory of the block's own, which it both reads and writes.
typedef struct {
    TtExpr *base;
    const TtType *type; // of a tile that fills it
} TtCell;

// A loop around the op that is being made.
typedef struct {
    TtOpKind kind;
    const TtType *carried[3];
    uint32_t count;
    bool carries_token;
} TtLoop;

// What belongs to a region, and is restored after it.
typedef struct {
    TtRegion *region;
    size_t pool_count, cell_count;
    // Orders all of the block's accesses that need it. NULL in a region that does not hand it on.
    TtExpr *token;
    uint32_t repeats; // how often the region runs in one block, at most
    const TtLoop *loop;
    int depth;
} TtFuzzScope;

typedef struct {
    TtTestProgram *program;
    TtBuilder builder;
    jmp_buf *out_of_memory;
    uint64_t stream, draws;
    int generator;

    // The character of this kernel.
    TtVersion version;
    TtFuzzSet palette; // the elements that it favours
    TtFuzzSet banned;  // and those that it never has
    int largest;       // a tile has about 2^largest lanes at most
    bool allows_loose; // its results may need an allowance
    bool is_portable;  // it has no f64 and no 64-bit atomics, which Metal lacks
    bool favours_for;  // generator 3 nests only counted loops
    uint32_t blocks;
    uint32_t weights[TT_CLASS_DECLARATION];

    int steps; // that are left
    TtFuzzScope scope;
    TtExpr *pool[TT_FZ_MAX_POOL];
    TtCell cells[TT_FZ_MAX_CELLS];
    TtExpr *block; // the block's number in the grid, as an i32
} TtFuzzer;

// ---- emit.c ----

uint64_t tt_fz_bits(TtFuzzer *f);
uint32_t tt_fz_below(TtFuzzer *f, uint32_t limit);
int tt_fz_between(TtFuzzer *f, int low, int high); // both ends included
bool tt_fz_chance(TtFuzzer *f, uint32_t percent);
int tt_fz_member(TtFuzzer *f, TtFuzzSet set);
// From the palette if it has any of the set. The set has an element that is not banned.
TtElement tt_fz_element(TtFuzzer *f, TtFuzzSet set);
void tt_fz_shuffle(TtFuzzer *f, int64_t *order, int count); // of 0 to count - 1
// A tile with 2^log_count lanes, and one of any size that suits the kernel.
const TtType *tt_fz_spread(TtFuzzer *f, TtElement element, int rank, int log_count);
const TtType *tt_fz_any_tile(TtFuzzer *f, TtElement element, int least_rank);

// Returns its argument. If that is NULL or the builder has failed, the whole kernel is abandoned:
// the steps choose by the types that they see, so they cannot go on with placeholders.
void *tt_fz_need(TtFuzzer *f, const void *pointer);
#define TT_FZ_NEW(f, Type, count)                                                                  \
    ((Type *)tt_fz_need((f), TT_NEW(&(f)->program->module->arena, Type, (count))))

const TtType *tt_fz_type(TtFuzzer *f, const TtType *type);
const TtType *tt_fz_like(TtFuzzer *f, TtElement element, const TtType *shaped);
const TtType *tt_fz_pointers(TtFuzzer *f, TtElement pointee, const TtType *shaped);
const TtType *tt_fz_scalar(TtFuzzer *f, TtElement element);
const TtType *tt_fz_row(TtFuzzer *f, TtElement element, size_t count);
const TtType *tt_fz_token_type(TtFuzzer *f);
int tt_fz_log2(size_t count);

// Operands are collected group by group, in the order of the op's row.
typedef struct {
    TtExpr *exprs[TT_FZ_MAX_OPERANDS];
    uint32_t count, sizes[TT_MAX_OPERAND_GROUPS], groups;
} TtExprs;
void tt_fz_add(TtExprs *operands, TtExpr *expr); // NULL is an empty group
void tt_fz_add_many(TtExprs *operands, TtExpr *const *exprs, uint32_t count);

// Appends an op to the region. tt_fz_result gives each of its results a type.
TtOp *tt_fz_op(TtFuzzer *f, TtOpKind kind, uint32_t result_count, const TtExprs *operands);
TtExpr *tt_fz_result(TtFuzzer *f, TtOp *op, uint32_t index, const TtType *type);
TtExpr *tt_fz_expr(TtFuzzer *f, TtValue *value, const TtType *type);
// An op with one result and up to three operands, of which the last may be NULL.
TtExpr *tt_fz_emit(TtFuzzer *f, TtOpKind kind, const TtType *type, TtExpr *a, TtExpr *b, TtExpr *c);

TtExpr *tt_fz_splat(TtFuzzer *f, const TtType *type, uint64_t bits); // wrapped, for an integer
TtExpr *tt_fz_number(TtFuzzer *f, const TtType *type, double value);
TtExpr *tt_fz_binary(TtFuzzer *f, TtOpKind kind, TtExpr *a, TtExpr *b);
TtExpr *tt_fz_with(TtFuzzer *f, TtOpKind kind, TtExpr *a, uint64_t bits);
TtExpr *tt_fz_signed_with(TtFuzzer *f, TtOpKind kind, TtExpr *a, uint64_t bits);
// Integers compare as unsigned, and floats as ordered.
TtExpr *tt_fz_compare(TtFuzzer *f, TtPredicate predicate, TtExpr *a, TtExpr *b);
TtExpr *tt_fz_select(TtFuzzer *f, TtExpr *condition, TtExpr *a, TtExpr *b);
TtExpr *tt_fz_parameter(TtFuzzer *f, const char *stem, const TtType *type, uint64_t bits);

// Draws each flag and enum that the op's row lists. `roundings` are the modes that it may have.
void tt_fz_draw_attributes(TtFuzzer *f, TtOp *op, TtFuzzSet roundings);
void tt_fz_draw_hints(TtFuzzer *f, const TtHints **hints, const char *name, int low, int high);

// ---- values.c ----

typedef struct {
    enum {
        TT_FZ_USUAL,    // no subnormal that a GPU may flush
        TT_FZ_ORDINARY, // floats are also finite and of moderate size
        TT_FZ_TINY,     // many floats are subnormal, or nearly so
        TT_FZ_WHOLE,    // whole numbers from -bound to bound
        TT_FZ_POWERS,   // 1/2, 1, 2 and 4
        TT_FZ_MARKER,   // one value throughout, which shows what a store left alone
    } kind;
    uint32_t bound;
} TtContents;

// These make a constant, a pointer to a new buffer, and a pointer to a new global. The facts of a
// pointer are those of what it points to.
TtExpr *tt_fz_constant(TtFuzzer *f, const TtType *type, TtContents contents);
TtExpr *tt_fz_buffer(TtFuzzer *f, const char *stem, TtElement element, size_t count,
                     TtContents contents);
TtExpr *tt_fz_global(TtFuzzer *f, TtElement element, size_t count, bool is_constant);

TtFacts tt_fz_unknown(TtElement element);
TtFacts tt_fz_pooled(TtElement element); // what holds of any value in the pool
TtFacts tt_fz_facts_of(TtElement element, uint64_t bits);
TtFacts tt_fz_either(TtFacts a, TtFacts b);
uint32_t tt_fz_whole_limit(TtElement element); // up to which every whole number is exact
// These return the value, or add the ops that take away its subnormals or its NaNs.
TtExpr *tt_fz_without_subnormals(TtFuzzer *f, TtExpr *expr);
TtExpr *tt_fz_without_nan(TtFuzzer *f, TtExpr *expr);

void tt_fz_keep(TtFuzzer *f, TtExpr *expr);
// Each of these takes from the pool, adapting what it finds, or else makes something new.
TtExpr *tt_fz_pick(TtFuzzer *f, TtFuzzSet elements, int least_rank);
TtExpr *tt_fz_operand(TtFuzzer *f, const TtType *type);
TtExpr *tt_fz_derived(TtFuzzer *f, const TtType *type); // from the latest, and never new
TtExpr *tt_fz_index(TtFuzzer *f, const TtType *type, uint32_t limit); // integers below the limit
TtExpr *tt_fz_condition(TtFuzzer *f, const TtType *shaped);
TtExpr *tt_fz_whole(TtFuzzer *f, const TtType *type, uint32_t bound);
TtExpr *tt_fz_fresh(TtFuzzer *f, const TtType *type, TtContents contents);

// ---- lanewise.c ----

TtExpr *tt_fz_convert(TtFuzzer *f, TtExpr *expr, TtElement element);
TtExpr *tt_fz_fit(TtFuzzer *f, TtExpr *expr, const TtType *shaped);
TtExpr *tt_fz_shuffled(TtFuzzer *f, const TtType *shaped); // 0, 1, 2... in some order, as i32

// ---- memory.c ----

// What an access needs of a new buffer.
typedef struct {
    const TtType *type; // of the tile
    const char *stem;   // of the parameter's name
    TtContents contents;
    bool is_exclusive;  // no two lanes, of this block or another, meet
    bool is_complete;   // every lane is inside the buffer
    bool wants_padding; // for a view that is not complete
} TtPlaceNeeds;

// Where a tile is read or written: either `pointers` and `mask`, or `view` and `indices`.
typedef struct {
    const TtType *type;
    TtExpr *pointers, *mask;
    TtExpr *tensor, *view, *indices[TT_FZ_MAX_RANK];
    uint32_t inbounds;
    size_t extent; // of the buffer, in elements
    TtFacts facts;
} TtFuzzPlace;

TtExpr *tt_fz_load(TtFuzzer *f, const TtType *type, TtContents contents);
// Stores the value in a buffer of its own, where that is possible.
void tt_fz_expose(TtFuzzer *f, TtExpr *expr);
// The same for what the pool holds from `first` on and nothing has used.
void tt_fz_expose_unused(TtFuzzer *f, size_t first);

// ---- Steps: each adds an op of this kind, or if it cannot, something else or nothing ----

typedef void TtFuzzStep(TtFuzzer *f, TtOpKind kind);
TtFuzzStep tt_fz_float_step, tt_fz_integer_step, tt_fz_lanewise_step, tt_fz_convert_step,
    tt_fz_shape_step, tt_fz_source_step, tt_fz_matrix_step, tt_fz_combine_step, tt_fz_control_step,
    tt_fz_exit_step, tt_fz_view_step, tt_fz_memory_step, tt_fz_atomic_step, tt_fz_token_step,
    tt_fz_check_step;

// For generator 2. The second loads and stores the same elements, perhaps in a loop.
void tt_fz_pattern_step(TtFuzzer *f);
void tt_fz_revisit_memory(TtFuzzer *f);

// For generator 3. The step returns false if it leaves the choice to the usual weights.
void tt_fz_nesting_character(TtFuzzer *f);
bool tt_fz_nesting_step(TtFuzzer *f);

// generate.c. Takes up to this many of the steps that are left.
void tt_fz_take_steps(TtFuzzer *f, int count);

// control.c. Ops go into the region until the scope that this returns is restored.
TtFuzzScope tt_fz_enter(TtFuzzer *f, TtRegion *region, uint32_t argument_count);
void tt_fz_end(TtFuzzer *f, TtOpKind terminator, TtExpr *const *exprs, uint32_t count);
// A `for`. Unless `body` is NULL, that fills it, and it hands on the token.
typedef void TtFuzzBody(TtFuzzer *f, const void *context);
void tt_fz_repeat(TtFuzzer *f, TtFuzzBody *body, const void *context);

#endif
