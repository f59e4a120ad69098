// assume, which a compiler believes and the interpreter checks.
#include <inttypes.h>

#include "interp/block/arrays.h"
#include "interp/block/copy.h"
#include "interp/block/finding.h"
#include "interp/block/poison.h"
#include "interp/ops/ops.h"

typedef struct {
    const TtAssumption *assumption;
    const TtType *type;
    TtElement element; // a tensor view stands for its base pointer
    const void *lanes;
    const TtPoison *poison;
    ptrdiff_t steps[TT_MAX_RANK];
} Claim;

static int64_t value_at(const Claim *claim, size_t lane) {
    uint64_t bits = tt_element_get(claim->element, claim->lanes, lane);
    return tt_integer_signed(claim->element == TT_PTR ? TT_I64 : claim->element, bits);
}

// Whether the lane is not the first in its group along the axis.
static bool follows(const Claim *claim, size_t lane, int64_t axis, int64_t group) {
    int64_t position = (int64_t)lane / claim->steps[axis] % claim->type->shape[axis];
    return group > 1 && position % group != 0;
}

static bool exceeds_neighbour_by(const Claim *claim, size_t lane, int64_t axis, int64_t amount) {
    size_t neighbour = lane - (size_t)claim->steps[axis];
    int64_t wanted;
    return tt_poison_at(claim->poison, neighbour) ||
           (!__builtin_add_overflow(value_at(claim, neighbour), amount, &wanted) &&
            wanted == value_at(claim, lane));
}

// NULL if the lane is as claimed, and otherwise what it is instead.
static const char *breach(const Claim *claim, size_t lane) {
    const TtAssumption *a = claim->assumption;
    int64_t value = value_at(claim, lane);
    if (a->kind == TT_BOUNDED)
        return a->has_lower && value < a->lower   ? "is below the assumed bound of"
               : a->has_upper && value > a->upper ? "is above the assumed bound of"
                                                  : NULL;
    if (a->kind == TT_SAME_ELEMENTS) {
        for (int axis = 0; axis < claim->type->rank; axis++)
            if (follows(claim, lane, axis, a->same_elements.items[axis]) &&
                !exceeds_neighbour_by(claim, lane, axis, 0))
                return "differs from the lane before it, which is assumed to be the same";
        return NULL;
    }
    if (!a->has_every || !follows(claim, lane, a->along, a->every))
        return (uint64_t)value % a->divisor ? "is not a multiple of the assumed" : NULL;
    int64_t unit = claim->element == TT_PTR ? tt_format(claim->type->pointee)->bytes : 1;
    return exceeds_neighbour_by(claim, lane, a->along, unit)
               ? NULL
               : "does not follow on from the lane before it, as is assumed";
}

static void describe(TtBlock *block, const Claim *claim, size_t lane, TtFinding *finding) {
    const TtAssumption *a = claim->assumption;
    int64_t value = value_at(claim, lane);
    const TtAllocation *allocation =
        claim->element == TT_PTR ? tt_allocation_in(block, tt_window_of((uint64_t)value)) : NULL;
    TtText text = {0};
    if (allocation) {
        TtPlace place = {finding->op, allocation, value - (int64_t)allocation->base};
        tt_finding_at_place(block, finding, place);
        tt_text_printf(&text, "the address of byte %" PRId64 " of `%s`",
                       tt_byte_in_array(block, place), tt_name_at(block, place));
    } else {
        tt_text_printf(&text, "%" PRId64, value);
    }
    tt_text_printf(&text, " %s", breach(claim, lane));
    if (a->kind == TT_BOUNDED)
        tt_text_printf(&text, " %" PRId64, a->has_lower && value < a->lower ? a->lower : a->upper);
    else if (a->kind == TT_DIV_BY && !(a->has_every && follows(claim, lane, a->along, a->every)))
        tt_text_printf(&text, " %" PRIu64, a->divisor);
    if (claim->type->kind == TT_TILE)
        tt_finding_at_lane(finding, claim->type, lane);
    bool is_condition = a->kind == TT_BOUNDED && block->run->launch->module->language == TT_TRITON;
    TT_SAY(finding->message, "%s",
           is_condition ? "the condition of `tl.assume` is false" : tt_text_string(&text));
    TT_SAY(finding->hint, "pass arguments that meet the assumption, or compile without it");
    if (text.failed)
        tt_block_out_of_memory(block);
    tt_text_free(&text);
}

// Returns how many lanes break the assumption.
static size_t examine(const TtBlock *block, const TtStep *step, Claim *claim, size_t *first) {
    const TtType *type = step->op->results[0].type;
    bool is_tile = type->kind == TT_TILE;
    claim->assumption = step->op->attributes.assumption;
    claim->type = type;
    claim->element = is_tile ? type->element : TT_PTR;
    claim->lanes = tt_at(block, step->in[0]);
    claim->poison = tt_poison_of(block, step->in[0]);
    if (is_tile)
        tt_lane_steps(type, claim->steps);
    size_t breaches = 0;
    for (size_t lane = 0; lane < (is_tile ? type->count : 1); lane++)
        if (!tt_poison_at(claim->poison, lane) && breach(claim, lane) && breaches++ == 0)
            *first = lane;
    return breaches;
}

static const TtStep *run_assume(TtBlock *block, const TtStep *step) {
    Claim claim;
    size_t first = 0, breaches = examine(block, step, &claim, &first);
    TtFinding *finding =
        breaches ? tt_finding_add(block, TT_FINDING_FALSE_ASSUME, step->op, NULL, breaches) : NULL;
    if (finding)
        describe(block, &claim, first, finding);
    return tt_go_on(block, step->next);
}

// cuTile assumes what it likes about the stride of an axis of extent 1, which nothing depends on.
// So a false assumption about a stride only poisons it, and is a finding if that ever matters.
static const TtStep *run_assume_of_stride(TtBlock *block, const TtStep *step) {
    Claim claim;
    size_t first;
    const TtStep *next = tt_run_copies(block, step);
    TtPoison *poison =
        examine(block, step, &claim, &first) ? tt_edit_poison(block, step->out[0]) : NULL;
    if (poison)
        poison[0] = tt_poison(TT_POISON_FALSE_ASSUME, step->op);
    return tt_go_on(block, next);
}

void tt_plan_assume(TtPlanner *planner, const TtOp *op) {
    if (planner->is_stride[op->results[0].id]) {
        tt_plan_op_step(planner, op, run_assume_of_stride);
        return;
    }
    TtSlot *value = tt_plan_use(planner, op->operands[0]);
    tt_plan_step(planner, op, run_assume, TT_SLOTS(value), TT_NO_SLOTS);
    tt_plan_same_bytes(planner, op);
}
