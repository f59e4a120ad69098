#include "interp/check/steering.h"

#include "interp/check/hoisted.h"
#include "ir/core/analyse.h"

typedef struct {
    TtSteering *steering;
    TtWindowSet available; // the memory that can have contents
    bool *is_cheap;        // by value id: computing it needs no more memory than there is already
    const TtOp *loop;      // whose jumps are being kept
} SteeringSearch;

static bool is_access(const TtOp *op) {
    return tt_op_info(op->kind)->op_class == TT_CLASS_MEMORY;
}

static TtWindowSet windows_of(const TtSteering *steering, const TtOp *op) {
    return tt_is_float(tt_access_tile(op)->element) ? 0
                                                    : steering->windows[tt_access_target(op)->id];
}

bool tt_moves_data(const TtSteering *steering, const TtOp *op) {
    return (windows_of(steering, op) & steering->real) &&
           (!tt_op_is_load(op->kind) || steering->needed.has[op->results[0].id]);
}

// There is no need to compute what depends on a float in memory.
static bool find_unknown(void *context, TtOp *op) {
    TtSteering *steering = context;
    TtOpClass op_class = tt_op_info(op->kind)->op_class;
    const TtOp *origin = NULL;
    if (op_class == TT_CLASS_MEMORY && op->result_count == 2 &&
        tt_is_float(op->results[0].type->element))
        steering->unknown_from[op->results[0].id] = op;
    for (uint32_t i = 0; op_class <= TT_CLASS_COMBINE && !origin && i < op->operand_count; i++)
        if (tt_is_float(op->operands[i]->type->element))
            origin = steering->unknown_from[op->operands[i]->id];
    for (uint32_t r = 0; origin && r < op->result_count; r++)
        steering->unknown_from[op->results[r].id] = origin;
    return true;
}

static void keep(TtSteering *steering, const TtOp *op);

static bool keep_jump(void *context, TtOp *op) {
    const SteeringSearch *search = context;
    if (tt_op_has(op->kind, TT_PROP_JUMPS) &&
        tt_enclosing_loop(&search->steering->flow, op) == search->loop)
        keep(search->steering, op);
    return true;
}

static void need_each(TtSteering *steering, const TtValue *values, uint32_t count) {
    for (uint32_t i = 0; i < count; i++)
        tt_worklist_add(&steering->needed, &values[i]);
}

static void keep(TtSteering *steering, const TtOp *op) {
    TtWorklist *needed = &steering->needed;
    if (!op || steering->is_kept[op->id])
        return;
    steering->is_kept[op->id] = true;
    keep(steering, steering->flow.parents[op->id]);
    switch (tt_op_info(op->kind)->op_class) {
    case TT_CLASS_TERMINATOR: break;
    case TT_CLASS_MEMORY:
        tt_worklist_add(needed, tt_access_target(op));
        tt_worklist_add(needed, tt_op_operand(op, TT_OPERAND_MASK));
        tt_worklist_add_all(needed, tt_op_operands(op, TT_OPERAND_INDICES));
        break;
    case TT_CLASS_CONTROL:
        tt_worklist_add(needed, op->kind == TT_OP_IF ? op->operands[0] : NULL);
        tt_worklist_add(needed, op->kind == TT_OP_FOR ? op->regions[0].arguments : NULL);
        if (op->kind != TT_OP_IF)
            tt_region_walk(op->regions, keep_jump, &(SteeringSearch){steering, .loop = op});
        break;
    default:
        need_each(steering, op->results, op->result_count);
        if (op->result_count && steering->unknown_from[op->results[0].id])
            break;
        tt_worklist_add_all(needed, tt_all_operands(op));
        if (tt_op_info(op->kind)->regions)
            need_each(steering, op->regions->arguments, op->regions->argument_count);
    }
}

static void follow_needs(const SteeringSearch *search) {
    TtSteering *steering = search->steering;
    for (const TtValue *value; (value = tt_worklist_take(&steering->needed)) != NULL;) {
        const TtOp *op = value->op;
        keep(steering, op ? op : steering->flow.owners[value->id]);
        if (!steering->unknown_from[value->id])
            tt_worklist_add_feeds(&steering->needed, &steering->flow, value);
        if (op && op->kind == TT_OP_FOR) // its results are what it carries
            tt_worklist_add(&steering->needed,
                            &op->regions[0].arguments[1 + (value - op->results)]);
        if (op && is_access(op))
            steering->real |= windows_of(steering, op) & search->available;
    }
}

static bool are_cheap(const SteeringSearch *search, TtOperands values) {
    for (uint32_t i = 0; i < values.count; i++)
        if (!search->is_cheap[values.values[i]->id] &&
            !search->steering->needed.has[values.values[i]->id])
            return false;
    return true;
}

// Asserts about indices, and the indices of slices, are worth checking too.
static bool keep_check(void *context, TtOp *op) {
    const SteeringSearch *search = context;
    TtSteering *steering = search->steering;
    TtOpClass op_class = tt_op_info(op->kind)->op_class;
    const TtOp *parent = steering->flow.parents[op->id];
    bool computes = op_class <= TT_CLASS_SOURCE || op->kind == TT_OP_ASSUME;
    for (uint32_t r = 0; computes && r < op->result_count; r++)
        search->is_cheap[op->results[r].id] = are_cheap(search, tt_all_operands(op));
    if (parent && tt_op_info(parent->kind)->op_class != TT_CLASS_CONTROL)
        return true;
    if (steering->is_guarded_use[op->id])
        keep(steering, parent);
    if (op->kind == TT_OP_ASSERT && are_cheap(search, tt_all_operands(op)))
        keep(steering, op);
    TtOperands indices = tt_op_operands(op, TT_OPERAND_INDICES);
    if (op_class == TT_CLASS_SHAPE && indices.count && are_cheap(search, indices) &&
        (!parent || steering->is_kept[parent->id]))
        tt_worklist_add_all(&steering->needed, indices);
    return true;
}

static bool keep_access(void *context, TtOp *op) {
    TtSteering *steering = context;
    if (is_access(op) || op->kind == TT_OP_RETURN)
        keep(steering, op);
    if (!is_access(op) || !tt_moves_data(steering, op))
        return true;
    need_each(steering, op->results, op->result_count - 1);
    tt_worklist_add(&steering->needed, tt_op_operand(op, TT_OPERAND_WRITTEN));
    tt_worklist_add(&steering->needed, tt_op_operand(op, TT_OPERAND_COMPARE));
    tt_worklist_add(&steering->needed, tt_op_operand(op, TT_OPERAND_PADDING));
    return true;
}

bool tt_find_steering(const TtLaunch *launch, bool assumes_data, TtArena *arena,
                      TtSteering *steering) {
    const TtEntry *entry = launch->entry;
    *steering = (TtSteering){.is_kept = TT_NEW(arena, bool, entry->op_count),
                             .unknown_from = TT_NEW(arena, const TtOp *, entry->value_count),
                             .windows = TT_NEW(arena, TtWindowSet, entry->value_count)};
    TtReach reach;
    if (!steering->is_kept || !steering->unknown_from || !steering->windows ||
        !tt_flow(entry, arena, &steering->flow) ||
        !tt_worklist_init(&steering->needed, entry, arena) ||
        !tt_reach_by_value(launch, &reach, steering->windows))
        return false;
    SteeringSearch search = {steering, .available = ~(tt_window_set(1 + launch->buffer_count) - 1)};
    search.is_cheap = TT_NEW(arena, bool, entry->value_count);
    steering->is_guarded_use = tt_find_guarded_uses(launch, arena);
    if (!search.is_cheap || !steering->is_guarded_use)
        return false;
    for (size_t i = 0; i < launch->buffer_count; i++) {
        const TtBuffer *buffer = &launch->buffers[i];
        TtWindowSet own = tt_is_float(buffer->element) ? 0 : tt_window_set(1 + i);
        search.available |= buffer->data || assumes_data ? own : 0;
        steering->real |= buffer->data ? own & reach.written : 0;
    }
    tt_region_walk(&entry->body, find_unknown, steering);
    need_each(steering, entry->body.arguments, entry->body.argument_count);
    // What is stored into memory that steers is needed too, and may make more memory steer.
    for (bool grew = true; grew; grew = steering->needed.count > 0) {
        follow_needs(&search);
        tt_region_walk(&entry->body, keep_access, steering);
        tt_region_walk(&entry->body, keep_check, &search);
    }
    return true;
}
