// What an op uses to add its steps to a program. Running out of memory jumps straight back to
// tt_program_build, which is safe because everything made here lives in the program's arena.
#ifndef TT_INTERP_PLANNER_H
#define TT_INTERP_PLANNER_H

#include <setjmp.h>

#include "interp/block/program.h"
#include "interp/simd/simd.h"

// Steps that can run again, so that what they take from outside must outlive them all.
typedef struct TtRepeat {
    uint32_t first, last;
    struct TtRepeat *outer;
} TtRepeat;

typedef struct {
    TtStep *first, *last;
} TtStepList;

typedef struct {
    uint32_t count;
    uint32_t by_row; // of a broadcast: those that can take its operand instead
    bool put_off;    // each op that needs it computes it, if it has to. See ops/memory/rows.h.
} TtUses;

typedef struct TtPlanner {
    TtProgram *program;
    const struct TtInterpreter *run;
    const TtLaunch *launch;
    const TtRunOptions *options;
    const TtSimd *simd; // NULL on the scalar path
    TtPlanStyle style;
    TtStepList prologue, body;
    uint32_t step_count;
    TtSlot *slots;
    bool hoisting; // the current op goes into the prologue
    size_t hoisted_bytes, scratch_bytes;
    int64_t polled_work;   // the program's work at the latest step that looks at the clock
    const TtOp *unstarted; // the current op, until it has a step
    // In a reduce or scan body that runs on many lanes at once: how many, and its first value.
    size_t width;
    uint32_t first_wide_value;
    // A scalar from outside such a body, repeated for each lane that the body runs on.
    TtSlot *(*widen)(struct TtPlanner *planner, const TtValue *value, TtSlot *slot);
    struct TtScopePlan *scope; // the innermost op with regions
    TtRepeat *repeat;          // the innermost that is still open
    TtRepeat **outlives;       // by slot id: the outermost repeat that takes it from outside
    size_t outlives_capacity;
    TtUses *uses;          // by value id
    bool *is_stride;       // by value id: it ends up as a stride of a tensor view
    const bool *is_needed; // by value id, or NULL if all are; the others get no room
    jmp_buf out_of_memory;
} TtPlanner;

void *tt_plan_alloc(TtPlanner *planner, size_t count, size_t item_size);
#define TT_PLAN_NEW(planner, Type, count) ((Type *)tt_plan_alloc((planner), (count), sizeof(Type)))
// Asks for this much of the block's scratch space, which no step keeps anything in.
void tt_plan_scratch(TtPlanner *planner, size_t bytes);

TtSlot *tt_plan_raw_slot(TtPlanner *planner, size_t lanes, size_t bytes);
TtSlot *tt_plan_typed_slot(TtPlanner *planner, const TtType *type);
TtSlot *tt_plan_define(TtPlanner *planner, const TtValue *value); // gives it a new slot
TtSlot **tt_plan_define_all(TtPlanner *planner, const TtValue *values, uint32_t count);
TtSlot *tt_plan_use(TtPlanner *planner, const TtValue *value);
TtSlot **tt_plan_use_all(TtPlanner *planner, TtValue *const *values, uint32_t count);

typedef struct {
    TtSlot *const *slots;
    uint32_t count;
} TtSlots;
#define TT_SLOTS(...)                                                                              \
    ((TtSlots){(TtSlot *const[]){__VA_ARGS__}, TT_COUNT(((TtSlot *const[]){__VA_ARGS__}))})
#define TT_NO_SLOTS ((TtSlots){0})

TtStep *tt_plan_step(TtPlanner *planner, const TtOp *op, TtStepRun run, TtSlots in, TtSlots out);
// The usual step, from all of the op's operands to new slots for its results.
TtStep *tt_plan_op_step(TtPlanner *planner, const TtOp *op, TtStepRun run);
// Notes that the latest step needs a slot that it does not list.
void tt_plan_keep(TtPlanner *planner, TtSlot *slot);

// A place to jump to, which costs nothing at run time.
TtStep *tt_plan_label(TtPlanner *planner);
void tt_plan_place(TtPlanner *planner, TtStep *label);
void tt_plan_open_repeat(TtPlanner *planner);
void tt_plan_close_repeat(TtPlanner *planner);

// Gives each slot its place, reusing room that is no longer needed. False if the sizes overflow or
// memory runs out.
bool tt_plan_lay_out(TtPlanner *planner);

#endif
