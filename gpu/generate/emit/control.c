// Regions, branches, loops, asserts and prints, and the choice of what writes each op.
#include "gpu/generate/emit/emitter.h"

// Where blocks run one at a time, a wait for a later block never ends, so it is cut short sooner.
enum { COST_OF_A_LONE_WAIT = 64 };

static void declare_all(TtEmitter *emitter, const TtValue *values, uint32_t count) {
    for (uint32_t n = 0; n < count; n++)
        tt_emit_variable(emitter, &values[n]);
}

// A barrier inside the region may not run, so it orders nothing that comes after the region.
static void nested(TtEmitter *emitter, const TtRegion *region, TtEmitTargets targets,
                   bool starts_with_barrier) {
    TtEmitTargets outer = emitter->targets;
    size_t unordered = emitter->unordered;
    emitter->targets = targets;
    if (starts_with_barrier)
        tt_emit_barrier(emitter);
    tt_emit_region(emitter, region);
    emitter->targets = outer;
    emitter->unordered = unordered;
}

static void branch(TtEmitter *emitter, const TtOp *op) {
    tt_emit_close(emitter);
    declare_all(emitter, op->results, op->result_count);
    TtEmitTargets targets = emitter->targets;
    targets.on_yield = op->results;
    tt_emit_line(emitter, "if (%s != 0) {", tt_emit_lane(emitter, op->operands[0]));
    nested(emitter, &op->regions[0], targets, false);
    if (op->regions[1].first) {
        tt_emit_line(emitter, "} else {");
        nested(emitter, &op->regions[1], targets, false);
    }
    tt_emit_line(emitter, "}");
}

// The count of iterations that are left. It has to be the same in all threads, so a loop that only
// some of them run has its own.
static const char *budget_for(TtEmitter *emitter, const TtOp *loop) {
    if (!emitter->scope->outer)
        return "steps";
    tt_emit_line(emitter, "long steps%u = (long)tt_word(tt_image, TT_AT_STEPS);", loop->id);
    return tt_emit_format(emitter, "steps%u", loop->id);
}

// One barrier at the top orders an iteration after the one before, however that ended. A tile from
// before the loop that the loop uses stays live to its end.
static void iterate(TtEmitter *emitter, const TtOp *op, TtEmitTargets targets, const char *budget) {
    bool is_shared = !emitter->scope->outer;
    size_t start = ++emitter->steps;
    if (is_shared)
        emitter->shared_step = start;
    nested(emitter, &op->regions[0], targets, is_shared && emitter->loop_has_steps[op->id]);
    emitter->loop_has_steps[op->id] = emitter->steps > start;
    for (TtEmitPlace *place = emitter->first_place; place; place = place->next)
        if (is_shared && place->first < start && place->last >= start)
            place->last = emitter->shared_step;
    tt_emit_line(emitter, "}");
    tt_emit_line(emitter, "if (%s < 0)", budget);
    tt_emit_line(emitter, "    tt_fault(block, TT_SAW_STEPS, %u, -1, 0);", op->id);
}

// It counts down the distance to the bound, which cannot wrap as the counter can.
static void counted_loop(TtEmitter *emitter, const TtOp *op) {
    const TtValue *counter = op->regions[0].arguments, *carried = counter + 1;
    TtElement element = counter->type->element;
    declare_all(emitter, carried, op->result_count);
    tt_emit_assign(emitter, carried, tt_op_operands(op, TT_OPERAND_INITIAL));
    const char *lower = tt_emit_lane(emitter, op->operands[0]);
    const char *upper = tt_emit_lane(emitter, op->operands[1]);
    const char *step = tt_emit_lane(emitter, op->operands[2]);
    const char *end =
        tt_emit_integer_extreme(emitter, element, !op->attributes.unsigned_cmp, true, lower, upper);
    const char *left = tt_emit_format(emitter, "left%u", op->id), *budget = budget_for(emitter, op);
    tt_emit_line(emitter, "%s %s = %s;", tt_emit_register_type(element), left,
                 tt_emit_wrap(emitter, element, tt_emit_format(emitter, "%s - %s", end, lower)));
    tt_emit_line(emitter, "for (; %s != 0 && --%s >= 0; %s -= %s < %s ? %s : %s) {", left, budget,
                 left, left, step, left, step);
    tt_emit_scalar(emitter, counter,
                   tt_emit_wrap(emitter, element, tt_emit_format(emitter, "%s - %s", upper, left)));
    iterate(emitter, op, (TtEmitTargets){.on_continue = carried}, budget);
    for (uint32_t n = 0; n < op->result_count; n++)
        tt_emit_alias(emitter, &op->results[n], &carried[n]);
}

static void open_loop(TtEmitter *emitter, const TtOp *op) {
    const TtRegion *body = &op->regions[0];
    declare_all(emitter, op->results, op->result_count);
    declare_all(emitter, body->arguments, body->argument_count);
    tt_emit_assign(emitter, body->arguments, tt_op_operands(op, TT_OPERAND_INITIAL));
    bool may_wait = emitter->survey->may_wait[op->id];
    int cost = may_wait && emitter->survey->kernel->one_at_a_time ? COST_OF_A_LONE_WAIT : 1;
    const char *budget = budget_for(emitter, op);
    tt_emit_line(emitter, "while ((%s -= %d) >= 0) {", budget, cost);
    if (may_wait)
        tt_emit_line(emitter, "TT_PAUSE();");
    iterate(emitter, op, (TtEmitTargets){.on_continue = body->arguments, .on_break = op->results},
            budget);
}

static void terminator(TtEmitter *emitter, const TtOp *op) {
    TtEmitTargets targets = emitter->targets;
    tt_emit_assign(emitter,
                   op->kind == TT_OP_CONTINUE ? targets.on_continue
                   : op->kind == TT_OP_BREAK  ? targets.on_break
                                              : targets.on_yield,
                   (TtOperands){op->operands, op->operand_count});
    emitter->op_is_announced = true;
    if (op->kind != TT_OP_YIELD)
        tt_emit_line(emitter, "%s;", tt_op_info(op->kind)->name);
}

static void check_assert(TtEmitter *emitter, const TtOp *op) {
    const char *lane = tt_emit_open(emitter, op->operands[0]->type->count);
    tt_emit_line(emitter, "if (%s == 0)", tt_emit_lane(emitter, op->operands[0]));
    tt_emit_line(emitter, "    tt_fault(block, TT_SAW_ASSERT, %u, %s, 0);", op->id, lane);
}

// One thread writes all of a block's records, which keeps them in order.
static void print(TtEmitter *emitter, const TtOp *op) {
    TtOperands tiles = tt_op_operands(op, TT_OPERAND_PRINTED);
    tt_emit_close(emitter);
    tt_emit_open(emitter, 1);
    tt_emit_line(emitter, "ulong record = tt_print_record(block, %u, %zuu);", op->id,
                 tt_print_record_bytes(op) / 8);
    tt_emit_line(emitter, "if (record != 0) {");
    size_t offset = 0;
    for (uint32_t n = 0; n < tiles.count; n++) {
        const TtType *type = tiles.values[n]->type;
        const char *element = tt_emit_memory_type(type->element);
        tt_emit_line(emitter, "for (uint k = 0; k < %zuu; k++)", type->count);
        tt_emit_line(emitter, "    ((TT_DEVICE %s *)(tt_image + record + %zu))[k] = (%s)%s;",
                     element, offset, element,
                     tt_emit_read(emitter, tt_emit_place(emitter, tiles.values[n]), "k"));
        offset += tt_padded_bytes(type->element, type->count);
    }
    tt_emit_line(emitter, "}");
}

static void check(TtEmitter *emitter, const TtOp *op) {
    switch (op->kind) {
    case TT_OP_ASSERT: check_assert(emitter, op); break;
    case TT_OP_PRINT_TKO: print(emitter, op); break;
    default: tt_emit_alias(emitter, &op->results[0], op->operands[0]); break;
    }
}

static void control(TtEmitter *emitter, const TtOp *op) {
    switch (op->kind) {
    case TT_OP_IF: branch(emitter, op); break;
    case TT_OP_FOR: counted_loop(emitter, op); break;
    default: open_loop(emitter, op); break;
    }
}

void tt_emit_op(TtEmitter *emitter, const TtOp *op) {
    const TtOp *outer = emitter->op;
    emitter->op = op;
    emitter->op_is_announced = false;
    switch (tt_op_info(op->kind)->op_class) {
    case TT_CLASS_FLOAT:
    case TT_CLASS_INTEGER:
    case TT_CLASS_LANEWISE:
    case TT_CLASS_CONVERT: tt_emit_lanewise(emitter, op); break;
    case TT_CLASS_SHAPE: tt_emit_shape(emitter, op); break;
    case TT_CLASS_SOURCE: tt_emit_source(emitter, op); break;
    case TT_CLASS_MATRIX: tt_emit_matrix(emitter, op); break;
    case TT_CLASS_COMBINE: tt_emit_combine(emitter, op); break;
    case TT_CLASS_CONTROL: control(emitter, op); break;
    case TT_CLASS_TERMINATOR: terminator(emitter, op); break;
    case TT_CLASS_VIEW: tt_emit_view(emitter, op); break;
    case TT_CLASS_MEMORY: tt_emit_memory(emitter, op); break;
    case TT_CLASS_CHECK: check(emitter, op); break;
    case TT_CLASS_TOKEN: // memory ops run in program order anyway
    case TT_CLASS_DECLARATION: break;
    }
    emitter->op = outer;
    emitter->op_is_announced = true;
}

void tt_emit_region(TtEmitter *emitter, const TtRegion *region) {
    for (const TtOp *op = region->first; op; op = op->next)
        tt_emit_op(emitter, op);
}
