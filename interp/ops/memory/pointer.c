#include "interp/ops/memory/pointer.h"

#include <string.h>

#include "interp/ops/memory/audit.h"

static bool is_active(const TtPointerLanes *lanes, size_t lane) {
    return !lanes->mask || lanes->mask[lane];
}

static bool each_pointer_span(TtAccess *access, TtSpanVisitor visit) {
    const TtPointerAccess *pointers = (const TtPointerAccess *)access;
    const TtPointerLanes *lanes = &pointers->lanes;
    for (size_t lane = 0; lane < lanes->count;) {
        if (!is_active(lanes, lane)) {
            lane++;
            continue;
        }
        // A pointer to a 4-bit element names the low half of a byte, so those never adjoin.
        TtSpan span = tt_pointer_span(pointers, lane++);
        for (; lane < lanes->count && access->plan->halves > 1 && is_active(lanes, lane) &&
               tt_lane_address(lanes, lane) == tt_lane_address(lanes, lane - 1) + lanes->size;
             lane++)
            span.count++;
        if (!tt_block_spend_lane(access->block, access->step->op) || !visit(access, &span))
            return false;
    }
    return true;
}

// The poison of an active lane's address. A bad mask has been dealt with, and explains a bad
// address.
static TtPoison address_poison(const TtPointerAccess *pointers, size_t lane) {
    const TtAccess *access = &pointers->access;
    TtPoison cause = tt_poison_at(tt_poison_of(access->block, access->plan->place), lane);
    if (tt_poison_kind(cause) == TT_POISON_UNKNOWN) // it has been set aside
        return cause;
    if (!cause || !is_active(&pointers->lanes, lane) ||
        tt_has_come_back(access->block, cause, tt_lane_address(&pointers->lanes, lane)))
        return 0;
    bool explained = tt_poison_kind(tt_poison_at(tt_poison_of(access->block, access->plan->mask),
                                                 lane)) > TT_POISON_WRAPPED_INDEX;
    return explained && tt_poison_kind(cause) != TT_POISON_STRAY_POINTER ? 0 : cause;
}

// A load with a bad mask is harmless until its result matters: cuTile's gather masks by an index
// that may be unspecified.
static bool check_poison(TtPointerAccess *pointers) {
    TtAccess *access = &pointers->access;
    const TtAccessPlan *plan = access->plan;
    const TtPoison *mask_poison = tt_poison_of(access->block, plan->mask);
    if (access->block->run->steering && !tt_set_aside_undecided(pointers))
        return false;
    TtSink sink = {access->step->op, "a bounds check", .shape = plan->shape};
    if (plan->effect == TT_READS &&
        !tt_report_poison_of_kind(access->block, &sink, mask_poison, TT_POISON_WRAPPED_INDEX))
        return false;
    sink.what = "the mask of a write";
    if (plan->effect != TT_READS && !tt_report_poison(access->block, &sink, mask_poison, NULL))
        return false;
    if (!tt_poison_of(access->block, plan->place))
        return true;
    sink.what = "an address";
    for (size_t lane = 0; lane < pointers->lanes.count; lane++) {
        TtPoison cause = address_poison(pointers, lane);
        if (cause && !tt_report_poisoned_lane(access->block, &sink, cause, lane, 1))
            return false;
    }
    return true;
}

static bool find_home(TtPointerAccess *pointers, size_t first_active) {
    TtAccess *access = &pointers->access;
    TtPointerLanes *lanes = &pointers->lanes;
    const TtSimd *simd = access->block->run->simd;
    TtAllocation *home =
        tt_allocation_in(access->block, tt_window_of(tt_lane_address(lanes, first_active)));
    if (!simd || !tt_may_use(access, home) || home->bytes < lanes->size)
        return false;
    lanes->data = home->data;
    lanes->base = home->base;
    access->home = simd->within(lanes, home->bytes - lanes->size) ? home : NULL;
    return access->home != NULL;
}

bool tt_lane_fits(const TtPointerAccess *pointers, size_t lane) {
    const TtPointerLanes *lanes = &pointers->lanes;
    uint64_t address = tt_lane_address(lanes, lane);
    const TtAllocation *allocation =
        tt_allocation_in(pointers->access.block, tt_window_of(address));
    return tt_may_use(&pointers->access, allocation) && address % lanes->size == 0 &&
           allocation->bytes >= lanes->size &&
           address - allocation->base <= allocation->bytes - lanes->size;
}

static void refuse_lane(const TtPointerAccess *pointers, size_t lane, size_t count) {
    const TtAccess *access = &pointers->access;
    TtBlock *block = access->block;
    uint64_t address = tt_lane_address(&pointers->lanes, lane);
    tt_note_wrap_at(block, access->step->op,
                    tt_graver(tt_poison_at(tt_poison_of(block, access->plan->place), lane),
                              tt_poison_at(tt_poison_of(block, access->plan->mask), lane)));
    tt_refuse_access(access, tt_allocation_in(block, tt_window_of(address)), address, lane, count);
}

static bool check_each_address(TtPointerAccess *pointers) {
    const TtAccess *access = &pointers->access;
    TtPointerLanes *lanes = &pointers->lanes;
    uint8_t *kept = tt_at(access->block, access->plan->kept_lanes);
    size_t first[2] = {0},
           faults[2] = {0}; // by whether they are aligned, as those are two findings
    for (size_t lane = 0; lane < lanes->count; lane++) {
        bool is_on = is_active(lanes, lane);
        bool is_aligned = tt_lane_address(lanes, lane) % lanes->size == 0;
        kept[lane] = is_on && tt_lane_fits(pointers, lane);
        if (is_on && !kept[lane] && faults[is_aligned]++ == 0)
            first[is_aligned] = lane;
    }
    for (int turn = 0, which = first[1] < first[0]; turn < 2; turn++, which = !which) {
        if (faults[which] && tt_running(access->block)) {
            refuse_lane(pointers, first[which], faults[which]);
            lanes->mask = kept;
        }
    }
    return tt_running(access->block);
}

const uint8_t *tt_active_lanes(const TtBlock *block, const TtAccessPlan *plan) {
    const uint8_t *mask = plan->mask ? tt_at(block, plan->mask) : NULL;
    return mask && memchr(mask, 0, plan->mask->lanes) ? mask : NULL;
}

bool tt_open_pointers(TtPointerAccess *pointers, TtBlock *block, const TtStep *step) {
    const TtAccessPlan *plan = step->detail;
    size_t count = plan->place->lanes;
    *pointers = (TtPointerAccess){
        .access = {.block = block, .step = step, .plan = plan, .each_span = each_pointer_span},
        .lanes = {.places = tt_at(block, plan->place),
                  .scale = 1,
                  .mask = tt_active_lanes(block, plan),
                  .count = count,
                  .size = plan->size}};
    if (block->careful && !check_poison(pointers))
        return false;
    size_t first_active = 0;
    while (first_active < count && !is_active(&pointers->lanes, first_active))
        first_active++;
    return first_active == count || find_home(pointers, first_active) ||
           check_each_address(pointers);
}

bool tt_visit_pointers(TtBlock *block, const TtStep *step, TtSpanVisitor visit, void *context) {
    TtPointerAccess pointers;
    if (!tt_open_pointers(&pointers, block, step))
        return false;
    pointers.access.context = context;
    return each_pointer_span(&pointers.access, visit);
}

void tt_fill_masked(const TtPointerAccess *pointers, const TtSlot *filler, TtPoisonKind fault) {
    TtBlock *block = pointers->access.block;
    const TtAccessPlan *plan = pointers->access.plan;
    const uint8_t *mask = pointers->lanes.mask;
    if (!mask || !plan->result_is_used)
        return;
    if (filler)
        memcpy(tt_at(block, plan->result), tt_at(block, filler), plan->result->bytes);
    else
        memset(tt_at(block, plan->result), 0, plan->result->bytes);
    const TtPoison *inherited = tt_poison_of(block, filler);
    TtPoison *poison = inherited || !filler ? tt_edit_poison(block, plan->result) : NULL;
    TtPoison own = tt_poison(fault, pointers->access.step->op);
    for (size_t i = 0; poison && i < pointers->lanes.count; i++)
        poison[i] = mask[i] ? 0 : inherited ? inherited[i] : own;
    // Lanes that the op's own mask leaves on have been refused, which is a finding already.
    const uint8_t *own_mask = plan->mask ? tt_at(block, plan->mask) : NULL;
    for (size_t i = 0; poison && mask != own_mask && i < pointers->lanes.count; i++)
        if (!mask[i] && (!own_mask || own_mask[i]))
            poison[i] = tt_poison(TT_POISON_EXCUSED, pointers->access.step->op);
}

void tt_poison_doubtful_lanes(const TtPointerAccess *pointers) {
    TtBlock *block = pointers->access.block;
    const TtAccessPlan *plan = pointers->access.plan;
    const TtPoison *mask_poison = tt_poison_of(block, plan->mask);
    if (!mask_poison && !tt_poison_of(block, plan->place))
        return;
    for (size_t lane = 0; lane < pointers->lanes.count; lane++) {
        TtPoison cause = tt_graver(tt_poison_at(mask_poison, lane), address_poison(pointers, lane));
        if (tt_poison_kind(cause) > TT_POISON_WRAPPED_INDEX &&
            !tt_poison_lane(block, plan->result, lane, cause))
            return;
    }
}

static const TtStep *run_load(TtBlock *block, const TtStep *step) {
    TtPointerAccess pointers;
    TtAccess *access = &pointers.access;
    if (!tt_open_pointers(&pointers, block, step) || !tt_access_announce(access))
        return tt_go_on(block, step->next);
    tt_fill_masked(&pointers, access->plan->padding, TT_POISON_MASKED_LOAD);
    if (tt_access_is_plain(access))
        block->run->simd->gather(&pointers.lanes, tt_at(block, access->plan->result));
    else
        each_pointer_span(access, tt_read_span);
    tt_finish_load(access);
    tt_poison_doubtful_lanes(&pointers);
    return tt_go_on(block, step->next);
}

// What is written under a bad mask, or to a bad address, is bad itself.
static bool write_doubtful_lanes(TtPointerAccess *pointers) {
    TtAccess *access = &pointers->access;
    const TtPoison *mask_poison = tt_poison_of(access->block, access->plan->mask);
    for (size_t lane = 0; lane < pointers->lanes.count; lane++) {
        if (!is_active(&pointers->lanes, lane))
            continue;
        TtSpan span = tt_pointer_span(pointers, lane);
        access->doubt = tt_graver(tt_poison_at(mask_poison, lane), address_poison(pointers, lane));
        if (!tt_write_span(access, &span))
            return false;
    }
    return true;
}

static const TtStep *run_store(TtBlock *block, const TtStep *step) {
    TtPointerAccess pointers;
    TtAccess *access = &pointers.access;
    if (!tt_open_pointers(&pointers, block, step) || !tt_access_check_value(access) ||
        !tt_access_announce(access))
        return tt_go_on(block, step->next);
    if (tt_poison_of(block, access->plan->mask) || tt_poison_of(block, access->plan->place)) {
        write_doubtful_lanes(&pointers);
    } else if (tt_access_is_plain(access)) {
        block->run->simd->scatter(&pointers.lanes, tt_at(block, access->plan->value));
        tt_note_write(block, access->home);
    } else {
        each_pointer_span(access, tt_write_span);
    }
    return tt_go_on(block, step->next);
}

void tt_plan_pointer_access(TtPlanner *planner, TtStep *step, TtAccessPlan *plan) {
    plan->kept_lanes = tt_plan_raw_slot(planner, 0, plan->shape->count);
    tt_plan_keep(planner, plan->kept_lanes);
    if (plan->effect == TT_UPDATES)
        plan->detail = tt_plan_update(planner, step->op, plan->element);
    step->run = plan->effect == TT_READS    ? run_load
                : plan->effect == TT_WRITES ? run_store
                                            : tt_run_pointer_atomic;
}
