#include "interp/ops/memory/pointer.h"

#include <math.h>
#include <string.h>

#include "interp/check/nan.h"
#include "interp/ops/memory/audit.h"

#include "interp/block/log.h"

TtLaneOp tt_describe_update(const TtOp *op, TtElement element) {
    // An exchange is a select, which with a false condition gives its last operand.
    static const TtOpKind kinds[] = {
        [TT_ATOMIC_AND] = TT_OP_ANDI,  [TT_ATOMIC_OR] = TT_OP_ORI,
        [TT_ATOMIC_XOR] = TT_OP_XORI,  [TT_ATOMIC_ADD] = TT_OP_ADDI,
        [TT_ATOMIC_ADDF] = TT_OP_ADDF, [TT_ATOMIC_MAX] = TT_OP_MAXI,
        [TT_ATOMIC_MIN] = TT_OP_MINI,  [TT_ATOMIC_UMAX] = TT_OP_MAXI,
        [TT_ATOMIC_UMIN] = TT_OP_MINI, [TT_ATOMIC_XCHG] = TT_OP_SELECT};
    TtAtomicMode mode =
        op->kind == TT_OP_ATOMIC_CAS_TKO ? TT_ATOMIC_XCHG : op->attributes.atomic_mode;
    return (TtLaneOp){.kind = kinds[mode],
                      .from = element,
                      .second = element,
                      .to = element,
                      .is_signed = mode == TT_ATOMIC_MAX || mode == TT_ATOMIC_MIN};
}

const TtLaneOp *tt_plan_update(TtPlanner *planner, const TtOp *op, TtElement element) {
    const TtVariation *variation = &planner->options->variation;
    TtLaneOp *update = TT_PLAN_NEW(planner, TtLaneOp, 1);
    *update = tt_describe_update(op, element);
    update->flush_operands = update->flush_result =
        update->kind == TT_OP_ADDF && variation->flushed_formats >> element & 1;
    return update;
}

static uint64_t lane_of(const TtAccess *access, const TtSlot *slot, size_t lane) {
    return tt_element_get(access->plan->element, tt_at(access->block, slot), lane);
}

typedef struct {
    const TtLaneOp *update;
    uint8_t *element;
    uint64_t operand;
} LoggedUpdate;

static uint64_t updated(const TtLaneOp *update, uint64_t old, uint64_t operand) {
    TtPoisonKind ignored;
    return update->kind == TT_OP_SELECT ? operand : tt_lane(update, old, operand, 0, &ignored);
}

static void apply_update(const TtInterpreter *run, const void *record) {
    const LoggedUpdate *lane = record;
    TtElement element = lane->update->to;
    (void)run;
    tt_element_set(element, lane->element, 0,
                   updated(lane->update, tt_element_get(element, lane->element, 0), lane->operand));
}

static bool log_update(const TtAccess *access, const TtLaneOp *update, const TtSpan *span) {
    LoggedUpdate *lane = tt_log_add(access->block, span->allocation, apply_update, sizeof *lane);
    if (lane)
        *lane = (LoggedUpdate){update, span->allocation->data + span->place / 2,
                               lane_of(access, access->plan->value, span->lane)};
    return lane != NULL;
}

static bool update_lane(TtAccess *access, const TtLaneOp *update, const TtSpan *span) {
    TtBlock *block = access->block;
    const TtAccessPlan *plan = access->plan;
    TtAllocation *allocation = span->allocation;
    if (!tt_block_spend_lane(block, access->step->op))
        return false;
    if (block->log)
        return log_update(access, update, span);
    if (block->follower.context &&
        !block->follower.before_update(block->follower.context, allocation, span->place,
                                       span->lane))
        return false;
    bool is_done = false;
    if (access->meets_marks && (!tt_audit_update(access, span, &is_done) || is_done))
        return tt_running(block);
    uint64_t old = tt_element_get(plan->element, allocation->data + span->place / 2, 0);
    bool writes = !plan->compare || old == lane_of(access, plan->compare, span->lane);
    TtEffect effect = writes ? TT_UPDATES : TT_READS;
    if (allocation->shadowed &&
        (!tt_race_touch(block, allocation, span->place, 1, span->lane, effect) ||
         (writes && !tt_race_release(block, allocation, span->place, effect))))
        return false;
    if (plan->result && !tt_read_span(access, span))
        return false;
    if (!writes)
        return true;
    bool replaces = update->kind == TT_OP_SELECT;
    uint64_t operand = lane_of(access, plan->value, span->lane);
    uint64_t bits = updated(update, old, operand);
    TtPoison cause = tt_poison_at(tt_poison_of(block, plan->value), span->lane);
    for (size_t byte = 0; allocation->poison && !replaces && byte < plan->size; byte++)
        cause = tt_graver(cause, allocation->poison[span->place / 2 + byte]);
    TtPlace place = {access->step->op, allocation, (int64_t)(span->place / 2)};
    if (block->run->options->stop_at_nan && update->kind == TT_OP_ADDF && !cause &&
        !tt_look_for_nan_in_sum(block, place, span->lane, old, operand, bits))
        return false;
    return tt_write_lanes(access, span, &bits, &cause);
}

bool tt_update_span(TtAccess *access, const TtLaneOp *update, const TtSpan *span) {
    for (size_t i = 0; i < span->count; i++) {
        TtSpan lane = {span->allocation, span->place + i * access->plan->halves, span->lane + i, 1};
        if (!update_lane(access, update, &lane))
            return false;
    }
    return true;
}

// Inlined for each form of the lanes, so that the usual one has no test in its loop.
#define ADD_LANES(name, Type, finish)                                                              \
    static inline __attribute__((always_inline)) void name##_by(                                   \
        TtPointerLanes at, bool narrow, const uint8_t *mask, const Type operands[], Type olds[]) { \
        _Pragma("GCC unroll 4") for (size_t i = 0; i < at.count; i++) {                            \
            if (mask && !mask[i])                                                                  \
                continue;                                                                          \
            uint8_t *element =                                                                     \
                at.data +                                                                          \
                (narrow ? (((const uint32_t *)at.places)[i] - (uint32_t)at.base) * sizeof(Type)    \
                        : (tt_lane_address(&at, i) - at.base) * at.scale);                         \
            Type sum;                                                                              \
            memcpy(&sum, element, sizeof sum);                                                     \
            if (olds)                                                                              \
                olds[i] = sum;                                                                     \
            sum += operands[i];                                                                    \
            memcpy(element, &sum, sizeof sum);                                                     \
            finish;                                                                                \
        }                                                                                          \
    }                                                                                              \
    static void name(const TtPointerLanes *lanes, const Type operands[], Type olds[]) {            \
        if (lanes->narrow && !lanes->mask && !olds)                                                \
            name##_by(*lanes, true, NULL, operands, NULL);                                         \
        else                                                                                       \
            name##_by(*lanes, lanes->narrow, lanes->mask, operands, olds);                         \
    }
ADD_LANES(add_i32, uint32_t, (void)0)
ADD_LANES(add_i64, uint64_t, (void)0)
ADD_LANES(add_f32, float, if (isnan(sum)) tt_element_set(TT_F32, element, 0, INT32_MAX))

static void add_lanes(TtElement element, const TtPointerLanes *lanes, const void *operands,
                      void *olds) {
    if (element == TT_F32)
        add_f32(lanes, operands, olds);
    else if (element == TT_I32)
        add_i32(lanes, operands, olds);
    else
        add_i64(lanes, operands, olds);
}

typedef struct {
    TtElement element;
    TtPointerLanes lanes; // its places and its mask are set when it is applied
    uint64_t data[];      // the places, the operands, and any mask; each in whole words
} LoggedSums;

static size_t words_for(size_t bytes) {
    return (bytes + sizeof(uint64_t) - 1) / sizeof(uint64_t);
}

static size_t place_bytes(const TtPointerLanes *lanes) {
    return lanes->count * (lanes->narrow ? sizeof(uint32_t) : sizeof(uint64_t));
}

static void apply_sums(const TtInterpreter *run, const void *record) {
    const LoggedSums *sums = record;
    TtPointerLanes lanes = sums->lanes;
    const uint64_t *operands = sums->data + words_for(place_bytes(&lanes));
    (void)run;
    lanes.places = sums->data;
    if (lanes.mask)
        lanes.mask = (const uint8_t *)(operands + words_for(lanes.count * lanes.size));
    add_lanes(sums->element, &lanes, operands, NULL);
}

static void log_sums(const TtPointerAccess *pointers, TtElement element, const void *operands) {
    const TtPointerLanes *lanes = &pointers->lanes;
    size_t places = words_for(place_bytes(lanes)), values = words_for(lanes->count * lanes->size);
    size_t bytes = (places + values) * sizeof(uint64_t) + (lanes->mask ? lanes->count : 0);
    LoggedSums *sums =
        tt_log_add(pointers->access.block, pointers->access.home, apply_sums, sizeof *sums + bytes);
    if (!sums)
        return;
    sums->element = element;
    sums->lanes = *lanes;
    memcpy(sums->data, lanes->places, place_bytes(lanes));
    memcpy(sums->data + places, operands, lanes->count * lanes->size);
    if (lanes->mask)
        memcpy(sums->data + places + values, lanes->mask, lanes->count);
}

bool tt_add_quickly(const TtPointerAccess *pointers, const TtLaneOp *update) {
    const TtAccess *access = &pointers->access;
    TtBlock *block = access->block;
    const TtAllocation *home = access->home;
    bool adds = (update->kind == TT_OP_ADDI && access->plan->size >= sizeof(uint32_t)) ||
                (update->kind == TT_OP_ADDF && update->to == TT_F32 && !update->flush_result &&
                 !block->run->options->stop_at_nan);
    const void *operands = tt_at(block, access->plan->value);
    if (adds && home && block->log) {
        log_sums(pointers, update->to, operands);
        return true;
    }
    if (!adds || !tt_access_is_plain(access) || block->follower.context ||
        (home->shadowed && tt_race_may_release(block, home)))
        return false;
    tt_fill_masked(pointers, NULL, TT_POISON_MASKED_ATOMIC);
    add_lanes(update->to, &pointers->lanes, operands,
              access->plan->result_is_used ? tt_at(block, access->plan->result) : NULL);
    tt_note_write(block, access->home);
    return true;
}

static void update_in_turn(TtPointerAccess *pointers, const TtLaneOp *update) {
    TtAccess *access = &pointers->access;
    const uint8_t *mask = pointers->lanes.mask;
    for (size_t lane = 0; lane < pointers->lanes.count; lane++) {
        if (mask && !mask[lane])
            continue;
        TtSpan span = tt_pointer_span(pointers, lane);
        if (!update_lane(access, update, &span))
            return;
    }
}

// Every lane writes, so all can be checked before any is updated.
static bool look_for_races(const TtPointerAccess *pointers) {
    TtBlock *block = pointers->access.block;
    TtAllocation *home = pointers->access.home;
    if (!block->run->races)
        return true;
    if (home)
        return tt_race_update_lanes(block, home, &pointers->lanes);
    for (size_t lane = 0; lane < pointers->lanes.count; lane++) {
        if (pointers->lanes.mask && !pointers->lanes.mask[lane])
            continue;
        TtSpan span = tt_pointer_span(pointers, lane);
        if (!tt_race_touch(block, span.allocation, span.place, 1, lane, TT_UPDATES))
            return false;
    }
    return true;
}

const TtStep *tt_run_pointer_atomic(TtBlock *block, const TtStep *step) {
    const TtAccessPlan *plan = step->detail;
    TtPointerAccess pointers;
    TtAccess *access = &pointers.access;
    TtSink comparison = {step->op, "a compare-and-swap", .shape = plan->shape};
    if (!tt_open_pointers(&pointers, block, step) ||
        !tt_report_poison(block, &comparison, tt_poison_of(block, plan->compare),
                          pointers.lanes.mask) ||
        !tt_access_check_value(access) || !tt_access_begin(access))
        return tt_go_on(block, step->next);
    if (!plan->compare && !look_for_races(&pointers))
        return NULL;
    if (!tt_add_quickly(&pointers, plan->detail)) {
        tt_fill_masked(&pointers, plan->compare, TT_POISON_MASKED_ATOMIC);
        update_in_turn(&pointers, plan->detail);
    }
    tt_poison_doubtful_lanes(&pointers);
    return tt_go_on(block, step->next);
}
