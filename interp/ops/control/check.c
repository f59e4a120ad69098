// assert and print_tko.
#include <string.h>

#include "interp/block/finding.h"
#include "interp/block/poison.h"
#include "interp/ops/ops.h"
#include "ir/core/marker.h"

static const TtStep *run_assert(TtBlock *block, const TtStep *step) {
    const TtType *shape = step->op->operands[0]->type;
    const uint8_t *holds = tt_at(block, step->in[0]);
    const TtPoison *poison = tt_poison_of(block, step->in[0]);
    if (!poison && !memchr(holds, 0, shape->count))
        return step->next;
    size_t first = 0, failures = 0;
    for (size_t lane = 0; lane < shape->count; lane++)
        if (!holds[lane] && !tt_lacks_value(tt_poison_at(poison, lane)) && failures++ == 0)
            first = lane;
    TtFinding *finding =
        failures ? tt_finding_add(block, TT_FINDING_ASSERT, step->op, NULL, failures) : NULL;
    if (finding) {
        TtString message = step->op->attributes.string;
        tt_finding_at_lane(finding, shape, first);
        TT_SAY(finding->message, "%s", message.length ? message.data : "the condition is false");
    } else if (!failures) {
        tt_report_poison(block, &(TtSink){step->op, "an assert", .shape = shape}, poison, NULL);
    }
    return tt_go_on(block, step->next);
}

static bool pay_for_element(void *block, const TtOp *op) {
    enum { COST_OF_AN_ELEMENT = 256 };
    return tt_block_spend(block, COST_OF_AN_ELEMENT, op);
}

static const TtStep *run_print(TtBlock *block, const TtStep *step) {
    enum { COST_OF_A_BYTE = 16 };
    TtPrintLog *log = &block->run->result->prints;
    const void **tiles = tt_scratch(block);
    for (uint32_t i = 0; i < step->in_count; i++)
        tiles[i] = tt_at(block, step->in[i]);
    size_t length = log->text.length;
    if (!tt_print_log_add(log, step->op, block->id, tiles,
                          &(TtFieldVisitor){.context = block, .goes_on = pay_for_element}))
        tt_block_out_of_memory(block);
    else if (tt_running(block))
        tt_block_take(block, log->text.length - length + sizeof(TtPrintRecord), 1);
    block->budget -= (int64_t)(log->text.length - length) * COST_OF_A_BYTE;
    return tt_go_on(block, step->next);
}

static void check_printed(TtBlock *block, const TtStep *step) {
    TtOperands arguments = tt_op_operands(step->op, TT_OPERAND_PRINTED);
    for (uint32_t i = 0; i < step->in_count; i++)
        tt_report_poison_of_kind(block,
                                 &(TtSink){step->op, "a print", .shape = arguments.values[i]->type},
                                 tt_poison_of(block, step->in[i]), TT_POISON_UNWRITTEN);
}

static const TtStep *run_marker(TtBlock *block, const TtStep *step) {
    return tt_go_on(block, step->next);
}

static void plan_print(TtPlanner *planner, const TtOp *op) {
    if (tt_op_marker(op)) {
        tt_plan_step(planner, op, run_marker, TT_NO_SLOTS, TT_NO_SLOTS);
        tt_plan_token(planner, op);
        return;
    }
    TtOperands arguments = tt_op_operands(op, TT_OPERAND_PRINTED);
    TtSlots tiles = {tt_plan_use_all(planner, arguments.values, arguments.count), arguments.count};
    tt_plan_scratch(planner, arguments.count * sizeof(void *));
    tt_plan_step(planner, op, run_print, tiles, TT_NO_SLOTS)->spread = check_printed;
    tt_plan_token(planner, op);
}

void tt_plan_check(TtPlanner *planner, const TtOp *op) {
    switch (op->kind) {
    case TT_OP_ASSERT: tt_plan_op_step(planner, op, run_assert); break;
    case TT_OP_ASSUME: tt_plan_assume(planner, op); break;
    default: plan_print(planner, op); break;
    }
}
