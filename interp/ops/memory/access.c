// What all memory ops share: their plan, their faults, and their place in the order of accesses.
#include "interp/ops/memory/access.h"

#include <inttypes.h>
#include <string.h>

#include "interp/block/finding.h"
#include "interp/check/hoisted.h"
#include "interp/check/race.h"
#include "interp/check/steering.h"
#include "interp/ops/memory/audit.h"
#include "interp/ops/memory/pointer.h"
#include "interp/ops/memory/rows.h"
#include "interp/ops/memory/transfer.h"
#include "interp/ops/ops.h"

bool tt_has_come_back(const TtBlock *block, TtPoison cause, uint64_t address) {
    return tt_poison_kind(cause) == TT_POISON_STRAY_POINTER &&
           block->run->stray_homes[tt_poison_op_id(cause)] == tt_window_of(address);
}

static void explain_bounds(const TtAccess *access, const TtAllocation *allocation, uint64_t address,
                           TtFinding *finding) {
    int64_t size = (int64_t)access->plan->size;
    int64_t byte = (int64_t)(address - allocation->base);
    TtPlace place = {access->step->op, allocation, byte};
    const char *name = tt_name_at(access->block, place);
    TT_SAY(finding->hint, "%s",
           access->plan->indices
               ? "the view's shape and strides describe more than the buffer holds"
               : "mask the lanes that are outside, or pass a larger buffer");
    if (tt_explain_outside_view(access->block, finding, place))
        return;
    if (access->plan->halves > 1 && byte % size == 0 && allocation->bytes % (size_t)size == 0)
        TT_SAY(finding->message, "element %" PRId64 " is out of bounds for `%s`, which has %zu",
               byte / size, name, allocation->bytes / (size_t)size);
    else
        TT_SAY(finding->message, "byte %" PRId64 " is out of bounds for `%s`, which has %zu",
               byte < 0 ? byte : byte + (size - 1) * (byte < INT64_MAX - size), name,
               allocation->bytes);
}

void tt_refuse_access(const TtAccess *access, const TtAllocation *allocation, uint64_t address,
                      size_t lane, uint64_t count) {
    const TtAccessPlan *plan = access->plan;
    bool usable = tt_may_use(access, allocation), misaligned = usable && address % plan->size != 0;
    TtFinding draft = tt_draft(misaligned ? TT_FINDING_MISALIGNED : TT_FINDING_OUT_OF_BOUNDS,
                               access->step->op, count);
    TtFinding *finding = &draft;
    tt_finding_at_lane(finding, plan->shape, lane);
    TtPlace place = {draft.op, allocation, allocation ? (int64_t)(address - allocation->base) : 0};
    if (allocation)
        tt_finding_at_place(access->block, finding, place);
    if (!allocation) {
        TT_SAY(finding->message, "the address 0x%" PRIx64 " is in no buffer", address);
    } else if (misaligned) {
        TT_SAY(finding->message,
               "byte %" PRId64
               " of `%s` is at an address that is not a multiple of %zu, as %s needs",
               tt_byte_in_array(access->block, place), tt_name_at(access->block, place), plan->size,
               tt_format(plan->element)->name);
    } else if (usable) {
        explain_bounds(access, allocation, address, finding);
    } else if (allocation->alloca) {
        TT_SAY(finding->message, "`%s` is used after the region of its alloca has ended",
               allocation->name);
        finding->other_op = allocation->alloca->op;
        TT_SAY(finding->other_message, "it was allocated here");
        TT_SAY(finding->hint, "move the alloca out to a region that covers every use");
    } else {
        TT_SAY(finding->message, "the global `%s` is constant, and cannot be written",
               allocation->name);
    }
    tt_report_refusal(access->block, finding);
}

static bool acquire_span(TtAccess *access, const TtSpan *span) {
    for (size_t i = 0; i < span->count; i++)
        access->moment = tt_race_acquire(access->block, span->allocation,
                                         span->place + i * access->plan->halves, access->moment);
    return tt_running(access->block);
}

bool tt_access_begin(TtAccess *access) {
    TtBlock *block = access->block;
    const TtAccessPlan *plan = access->plan;
    const TtOp *op = access->step->op;
    if (tt_is_audited(access) && !tt_audit_access(access))
        return false;
    if (!block->run->races)
        return true;
    TtMoment *latest = block->run->launch->module->language == TT_TILE_IR
                           ? NULL
                           : &block->order.latest[plan->shape->count > 1];
    access->moment = latest        ? *latest
                     : plan->token ? *(const TtMoment *)tt_at(block, plan->token)
                                   : 0;
    // Where nothing can conflict with it, an access only passes its token on.
    if (!access->home || access->home->shadowed) {
        if (tt_acquires(op))
            access->each_span(access, acquire_span);
        access->moment = tt_race_begin(
            block, op, plan->shape, plan->value ? tt_at(block, plan->value) : NULL, access->moment);
    }
    *(TtMoment *)tt_at(block, plan->token_result) = access->moment;
    if (latest)
        *latest = access->moment;
    return tt_running(block);
}

static bool touch_span(TtAccess *access, const TtSpan *span) {
    const TtAccessPlan *plan = access->plan;
    if (!tt_race_touch(access->block, span->allocation, span->place, span->count, span->lane,
                       plan->effect))
        return false;
    bool may_release = access->step->op->attributes.memory_order != TT_WEAK;
    if (plan->effect == TT_READS || !(may_release || span->allocation->shadow.releases))
        return true;
    for (size_t i = 0; i < span->count; i++)
        if (!tt_race_release(access->block, span->allocation, span->place + i * plan->halves,
                             plan->effect))
            return false;
    return true;
}

bool tt_access_announce(TtAccess *access) {
    if (!access->block->run->races)
        return !tt_is_audited(access) || tt_audit_access(access);
    return tt_access_begin(access) &&
           ((access->home && !access->home->shadowed) || access->each_span(access, touch_span));
}

static size_t byte_of(const TtAccess *access, const TtSpan *span, size_t index) {
    return (span->place + index * access->plan->halves) / 2;
}

static bool check_span(TtAccess *access, const TtSpan *span) {
    const TtPoison *poison = tt_poison_of(access->block, access->plan->value);
    for (size_t lane = span->lane, end = lane + span->count; lane < end;) {
        size_t first = lane;
        while (lane < end && poison[lane] == poison[first])
            lane++;
        if (!poison[first])
            continue;
        TtSink sink = {access->step->op, "memory", access->plan->shape, span->allocation,
                       (int64_t)byte_of(access, span, first - span->lane)};
        if (!tt_report_poisoned_lane(access->block, &sink, poison[first], first, lane - first) ||
            (tt_lasting(poison[first]) && !tt_give_poison(access->block, span->allocation)))
            return false;
    }
    return true;
}

bool tt_access_check_value(TtAccess *access) {
    return !tt_poison_of(access->block, access->plan->value) ||
           access->each_span(access, check_span);
}

static TtSlot *slot_in_role(const TtPlanner *planner, const TtOp *op, TtOperandRole role) {
    const TtValue *value = tt_op_operand(op, role);
    return value ? planner->program->slot_of[value->id] : NULL;
}

void tt_plan_memory(TtPlanner *planner, const TtOp *op) {
    TtAccessPlan *plan = TT_PLAN_NEW(planner, TtAccessPlan, 1);
    TtSlots results = {tt_plan_define_all(planner, op->results, op->result_count),
                       op->result_count};
    TtStep *quick[] = {tt_plan_rows(planner, op, results, plan), NULL};
    if (planner->uses[op->operands[0]->id].put_off) {
        if (tt_can_index(planner, op->operands[0]))
            quick[1] = tt_plan_indexed(planner, op, results, plan);
        tt_plan_demand(planner, op->operands[0]);
    }
    TtSlots operands = {tt_plan_use_all(planner, op->operands, op->operand_count),
                        op->operand_count};
    TtStep *step = tt_plan_step(planner, op, tt_run_nothing, operands, results);
    step->detail = plan;
    plan->mask = slot_in_role(planner, op, TT_OPERAND_MASK);
    plan->padding = slot_in_role(planner, op, TT_OPERAND_PADDING);
    plan->compare = slot_in_role(planner, op, TT_OPERAND_COMPARE);
    plan->token = slot_in_role(planner, op, TT_OPERAND_TOKEN);
    plan->transfers = tt_plan_transfers(planner);
    plan->token_result = step->out[step->out_count - 1];
    if (op->result_count == 2) {
        plan->result = step->out[0];
        plan->result_is_used =
            planner->uses[op->results[0].id].count || planner->style == TT_PLAN_LITERAL;
        plan->shape = op->results[0].type;
        plan->effect = TT_READS;
    }
    if (tt_op_has(op->kind, TT_PROP_WRITES)) {
        plan->value = slot_in_role(planner, op, TT_OPERAND_WRITTEN);
        plan->shape = tt_op_operand(op, TT_OPERAND_WRITTEN)->type;
        plan->effect = tt_op_is_store(op->kind) ? TT_WRITES : TT_UPDATES;
    }
    if (plan->effect == TT_UPDATES) {
        planner->program->updates = true;
        planner->program->reads_updates |= plan->result_is_used || plan->compare;
    }
    const TtValue *view = tt_op_operand(op, TT_OPERAND_VIEW);
    plan->is_dry = planner->run->steering && !tt_moves_data(planner->run->steering, op);
    plan->element = view ? view->type->element : op->operands[0]->type->pointee;
    plan->size = tt_format(plan->element)->bytes;
    plan->halves = tt_is_nibble(plan->element) ? 1 : 2 * plan->size;
    plan->place = view ? slot_in_role(planner, op, TT_OPERAND_VIEW) : step->in[0];
    (view ? tt_plan_view_access : tt_plan_pointer_access)(planner, step, plan);
    // Last, as a slot that is kept for the latest step would otherwise be kept for a label.
    for (size_t i = 0; i < TT_COUNT(quick); i++)
        if (quick[i])
            tt_plan_place(planner, quick[i]->target = tt_plan_label(planner));
}

// Moves a span between a tile and memory, with all that may go with that: half bytes, bad lanes,
// a held-back log, a loop that watches for changes, and an observer.

static bool read_poison(TtAccess *access, const TtSpan *span) {
    const TtAccessPlan *plan = access->plan;
    for (size_t i = 0; i < span->count; i++) {
        TtPoison cause = 0;
        for (size_t byte = 0; byte < plan->size; byte++)
            cause = tt_graver(cause, span->allocation->poison[byte_of(access, span, i) + byte]);
        if (cause && !tt_poison_lane(access->block, plan->result, span->lane + i, cause))
            return false;
    }
    return true;
}

bool tt_read_span(TtAccess *access, const TtSpan *span) {
    const TtAccessPlan *plan = access->plan;
    const uint8_t *data = span->allocation->data;
    if (!data)
        return tt_audit_read(access, span);
    uint8_t *lanes = (uint8_t *)tt_at(access->block, plan->result) + span->lane * plan->size;
    if (plan->halves > 1)
        memcpy(lanes, data + span->place / 2, span->count * plan->size);
    for (size_t i = 0; plan->halves == 1 && i < span->count; i++)
        lanes[i] = data[(span->place + i) / 2] >> (span->place + i) % 2 * 4 & 0xF;
    return (!access->meets_marks || tt_audit_read(access, span)) &&
           (!span->allocation->poison || read_poison(access, span));
}

void tt_finish_load(const TtAccess *access) {
    const TtSlot *result = access->plan->result;
    uint8_t *lanes = tt_at(access->block, result);
    size_t count = access->plan->element == TT_I1 ? result->lanes : 0;
#pragma omp simd
    for (size_t i = 0; i < count; i++)
        lanes[i] = lanes[i] != 0;
}

// Returns whether memory may have changed.
static bool write_data(const TtAccess *access, const TtSpan *span, const uint8_t *lanes) {
    uint8_t *data = span->allocation->data;
    if (access->plan->halves > 1) {
        size_t bytes = span->count * access->plan->size;
        if (access->block->watching && memcmp(data + span->place / 2, lanes, bytes) == 0)
            return false;
        memcpy(data + span->place / 2, lanes, bytes);
        return true;
    }
    bool changed = false;
    for (size_t i = 0; i < span->count; i++) {
        uint8_t *byte = &data[(span->place + i) / 2], before = *byte;
        unsigned shift = (span->place + i) % 2 * 4;
        *byte = (uint8_t)((before & ~(0xFU << shift)) | (lanes[i] & 0xFU) << shift);
        changed |= *byte != before;
    }
    return changed;
}

static void write_poison(const TtAccess *access, const TtSpan *span, const TtPoison *poison) {
    for (size_t i = 0; i < span->count; i++) {
        TtPoison cause = tt_graver(tt_lasting(access->doubt), tt_lasting(tt_poison_at(poison, i)));
        TtPoison *bytes = span->allocation->poison + byte_of(access, span, i);
        // Two 4-bit elements share their poison, which only writing both can clear.
        bool starts_byte = (span->place + i) % 2 == 0 && i + 1 < span->count;
        if (access->plan->halves == 1 && !starts_byte)
            cause = tt_graver(cause, *bytes);
        for (size_t byte = 0; byte < access->plan->size; byte++)
            if (bytes[byte] != cause) // untouched pages cost no memory
                bytes[byte] = cause;
    }
}

static void tell_observer(const TtAccess *access, const TtSpan *span) {
    const TtObserver *observer = access->block->run->options->observer;
    for (size_t i = 0; observer->after_write && span->allocation->buffer >= 0 && i < span->count;
         i++)
        observer->after_write(observer->context, access->block, access->step->op, span->lane + i,
                              (size_t)span->allocation->buffer, byte_of(access, span, i),
                              access->plan->size);
}

bool tt_write_lanes(TtAccess *access, const TtSpan *span, const void *lanes,
                    const TtPoison *poison) {
    TtBlock *block = access->block;
    TtAllocation *allocation = span->allocation;
    if (!allocation->data)
        return true;
    if (block->log)
        return tt_log_store(block, allocation, allocation->data + span->place / 2, lanes,
                            span->count * access->plan->size);
    if ((tt_lasting(access->doubt) && !tt_give_poison(block, allocation)) ||
        (access->meets_marks && !tt_audit_write(access, span, poison)))
        return false;
    allocation->written = true;
    if (write_data(access, span, lanes)) {
        block->changes++;
        block->watching = false;
    }
    if (allocation->poison)
        write_poison(access, span, poison);
    if (block->observed)
        tell_observer(access, span);
    return true;
}

bool tt_write_span(TtAccess *access, const TtSpan *span) {
    const TtAccessPlan *plan = access->plan;
    const uint8_t *lanes = tt_at(access->block, plan->value);
    const TtPoison *poison = tt_poison_of(access->block, plan->value);
    return tt_write_lanes(access, span, lanes + span->lane * plan->size,
                          poison ? poison + span->lane : NULL);
}

// Tokens, which hold something only while races are looked for.

static const TtStep *run_join(TtBlock *block, const TtStep *step) {
    TtMoment moment = 0;
    for (uint32_t i = 0; i < step->in_count; i++)
        moment = tt_race_join(block, moment, *(const TtMoment *)tt_at(block, step->in[i]));
    *(TtMoment *)tt_at(block, step->out[0]) = moment;
    return tt_go_on(block, step->next);
}

static const TtStep *run_meeting(TtBlock *block, const TtStep *step) {
    tt_race_meet(block, step->op->kind == TT_OP_BARRIER);
    return tt_go_on(block, step->next);
}

void tt_plan_meeting(TtPlanner *planner, const TtOp *op) {
    TtOpClass op_class = tt_op_info(op->kind)->op_class;
    bool meets = op_class == TT_CLASS_COMBINE || op_class == TT_CLASS_MATRIX ||
                 op->kind == TT_OP_PERMUTE || op->kind == TT_OP_GATHER || op->kind == TT_OP_BARRIER;
    if (meets && tt_looks_for_races(planner->options) &&
        planner->launch->module->language != TT_TILE_IR && !planner->hoisting)
        tt_plan_step(planner, op, run_meeting, TT_NO_SLOTS, TT_NO_SLOTS);
}

void tt_plan_token(TtPlanner *planner, const TtOp *op) {
    if (op->kind == TT_OP_BARRIER)
        return;
    TtOperands tokens = tt_op_operands(op, TT_OPERAND_TOKEN);
    TtSlots in = {tt_plan_use_all(planner, tokens.values, tokens.count), tokens.count};
    TtSlot *out = tt_plan_define(planner, op->results);
    if (planner->options->strict)
        tt_plan_step(planner, op, run_join, in, TT_SLOTS(out));
}
