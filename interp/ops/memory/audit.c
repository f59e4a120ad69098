#include "interp/ops/memory/audit.h"

#include "interp/block/finding.h"
#include "interp/check/steering.h"
#include "interp/check/written.h"
#include "ir/core/analyse.h"

static uint64_t length_of(const TtAccess *access, const TtSpan *span) {
    return span->count * access->plan->halves;
}

static bool is_unknown(TtPoison cause) {
    return tt_poison_kind(cause) == TT_POISON_UNKNOWN;
}

static bool confine_span(TtAccess *access, const TtSpan *span) {
    TtPlace place = {access->step->op, span->allocation, (int64_t)(span->place / 2)};
    size_t bytes = (span->place % 2 + length_of(access, span) + 1) / 2;
    size_t inside = tt_bytes_inside(access->block, place, bytes);
    if (inside == bytes)
        return true;
    size_t lanes = 2 * inside / access->plan->halves;
    place.byte += (int64_t)(lanes * access->plan->halves / 2);
    tt_report_escape(access->block, place, span->lane + lanes);
    return tt_running(access->block);
}

static bool confine(TtAccess *access) {
    const TtOp *op = access->step->op;
    return !tt_is_confined(access->block, op) ||
           (access->plan->indices &&
            tt_tensor_is_inside(access->block, op, tt_at(access->block, access->plan->place))) ||
           access->each_span(access, confine_span);
}

static bool forget_span(TtAccess *access, const TtSpan *span) {
    return !span->allocation->data ||
           tt_forget_element(access->block, span->allocation, span->place, length_of(access, span));
}

static bool mark_span(TtAccess *access, const TtSpan *span) {
    if (span->allocation->marks && span->allocation->data)
        tt_mark_written(span->allocation, span->place, length_of(access, span));
    return true;
}

// Stops at the first span that is not all there.
static bool is_there(TtAccess *access, const TtSpan *span) {
    const TtAllocation *allocation = span->allocation;
    return allocation->data &&
           (!allocation->marks || tt_is_written(allocation, span->place, length_of(access, span)));
}

bool tt_audit_access(TtAccess *access) {
    TtBlock *block = access->block;
    const TtAccessPlan *plan = access->plan;
    if (!confine(access))
        return false;
    if (plan->is_dry) {
        if (plan->effect != TT_READS && (!access->home || access->home->data))
            access->each_span(access, forget_span);
        return false;
    }
    if ((plan->effect & TT_READS) && tt_checks_marks(block->run->options))
        access->meets_marks = !access->each_span(access, is_there);
    else if (plan->effect & TT_WRITES)
        access->each_span(access, mark_span);
    access->meets_marks |= block->run->steering && plan->effect != TT_READS;
    return tt_running(block);
}

static bool read_unknown(TtAccess *access, const TtSpan *span) {
    TtPoison unknown = tt_poison(TT_POISON_UNKNOWN, access->step->op);
    for (size_t i = 0; access->plan->result && i < span->count; i++) {
        tt_element_set(access->plan->element, tt_at(access->block, access->plan->result),
                       span->lane + i, 0);
        if (!tt_poison_lane(access->block, access->plan->result, span->lane + i, unknown))
            return false;
    }
    return true;
}

bool tt_audit_read(TtAccess *access, const TtSpan *span) {
    if (!span->allocation->data)
        return read_unknown(access, span);
    return is_there(access, span) ||
           tt_poison_unwritten(access->block, access->step->op, access->plan->result,
                               span->allocation, span->place, span->lane, span->count);
}

bool tt_audit_write(TtAccess *access, const TtSpan *span, const TtPoison *poison) {
    uint64_t length = access->plan->halves;
    mark_span(access, span);
    for (size_t i = 0; i < span->count; i++)
        if (is_unknown(tt_graver(access->doubt, tt_poison_at(poison, i))) &&
            !tt_forget_element(access->block, span->allocation, span->place + i * length, length))
            return false;
    return true;
}

bool tt_audit_update(TtAccess *access, const TtSpan *lane, bool *is_done) {
    TtBlock *block = access->block;
    const TtAccessPlan *plan = access->plan;
    const TtOp *op = access->step->op;
    bool replaces = !plan->compare && op->attributes.atomic_mode == TT_ATOMIC_XCHG;
    bool lacks_old = !replaces && !is_there(access, lane);
    if (block->run->steering) {
        *is_done = lacks_old || !lane->allocation->data ||
                   is_unknown(tt_poison_at(tt_poison_of(block, plan->compare), lane->lane)) ||
                   is_unknown(tt_poison_at(tt_poison_of(block, plan->mask), lane->lane));
        return !*is_done || (read_unknown(access, lane) && forget_span(access, lane));
    }
    if (lacks_old) {
        tt_report_unwritten_update(block, op, lane->allocation, lane->place, lane->lane);
        mark_span(access, lane);
    }
    return tt_running(block);
}

void tt_leave_undecided(TtBlock *block, const TtOp *op, TtPoison cause, const char *what) {
    TtInterpreter *run = block->run;
    TtWindowSet windows = run->steering->windows[tt_access_target(op)->id];
    TtFinding *finding =
        tt_finding_add(block, TT_FINDING_UNDECIDED, op, run->ops[tt_poison_op_id(cause)], 1);
    if (finding) {
        // A set of one window, other than the bit that many share.
        bool is_one = (windows & (windows - 1)) == 0 && windows << 1 != 0;
        const TtAllocation *home =
            is_one ? tt_allocation_in(block, (uint64_t)__builtin_ctzll(windows)) : NULL;
        TtPlace place = {op, home, 0};
        if (home)
            tt_finding_at_place(block, finding, place);
        TT_SAY(finding->message, "this access%s%s%s is not checked, because %s depends on data",
               home ? " to `" : "", home ? tt_name_at(block, place) : "", home ? "`" : "", what);
        TT_SAY(finding->other_message, "the data is read here");
        TT_SAY(finding->hint, "only integers that have values are followed; give it those, or "
                              "check this access at a size that fits in memory");
    }
    if (block->speculative || !tt_op_has(op->kind, TT_PROP_WRITES))
        return;
    TtAllocation *allocation;
    for (uint64_t window = 1; (allocation = tt_allocation_in(block, window)) != NULL; window++)
        if (windows & tt_window_set(window))
            tt_forget_allocation(allocation);
}

bool tt_set_aside_undecided(TtPointerAccess *pointers) {
    TtAccess *access = &pointers->access;
    TtBlock *block = access->block;
    TtPointerLanes *lanes = &pointers->lanes;
    const TtPoison *of_mask = tt_poison_of(block, access->plan->mask);
    const TtPoison *of_place = tt_poison_of(block, access->plan->place);
    if (!of_mask && !of_place)
        return true;
    uint8_t *kept = tt_at(block, access->plan->kept_lanes);
    TtPoison cause = 0;
    const char *what = NULL;
    for (size_t lane = 0; lane < lanes->count; lane++) {
        bool may_be_off = is_unknown(tt_poison_at(of_mask, lane));
        bool may_be_on = may_be_off || !lanes->mask || lanes->mask[lane];
        bool is_lost = is_unknown(tt_poison_at(of_place, lane));
        kept[lane] = may_be_on && !is_lost && (!may_be_off || tt_lane_fits(pointers, lane));
        if (may_be_on && !kept[lane] && !cause) {
            cause = is_lost ? of_place[lane] : of_mask[lane];
            what = is_lost ? "its address" : "its mask";
        }
    }
    lanes->mask = kept;
    if (cause)
        tt_leave_undecided(block, access->step->op, cause, what);
    return tt_running(block);
}
