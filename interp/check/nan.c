#include "interp/check/nan.h"

#include <string.h>

#include "interp/block/finding.h"
#include "interp/block/poison.h"
#include "ir/core/analyse.h"

// Each is further from an ordinary number.
typedef enum { IS_FINITE, IS_INFINITE, IS_NAN } FloatClass;

static uint64_t lane_of(const TtBlock *block, const TtValue *value, size_t lane) {
    return tt_element_get(value->type->element, tt_block_tile(block, value), lane);
}

static FloatClass classify(TtElement element, uint64_t bits) {
    return !tt_is_float(element) || tt_float_is_finite(element, bits) ? IS_FINITE
           : tt_float_is_nan(element, bits)                           ? IS_NAN
                                                                      : IS_INFINITE;
}

static FloatClass class_of(const TtBlock *block, const TtValue *value, size_t lane) {
    return classify(value->type->element, lane_of(block, value, lane));
}

// Operands alternate between those laid out like a's rows and like b's columns; the third is acc.
static bool matrix_inputs_are_below(const TtBlock *block, const TtOp *op, size_t lane,
                                    FloatClass limit) {
    const TtType *result = op->results[0].type;
    size_t m = (size_t)result->shape[result->rank - 2], n = (size_t)result->shape[result->rank - 1];
    bool below = class_of(block, op->operands[2], lane) < limit;
    for (uint32_t i = 0; below && i < op->operand_count; i += i == 1 ? 2 : 1) {
        const TtValue *operand = op->operands[i];
        bool by_row = i == 0 || i == 3;
        size_t depth = (size_t)operand->type->shape[operand->type->rank - (by_row ? 1 : 2)];
        for (size_t k = 0; below && k < depth; k++)
            below = class_of(block, operand,
                             by_row ? lane / n * depth + k
                                    : (lane / (m * n) * depth + k) * n + lane % n) < limit;
    }
    return below;
}

static bool inputs_are_below(const TtBlock *block, const TtOp *op, size_t lane, FloatClass limit) {
    if (!tt_op_is_lanewise(op->kind))
        return matrix_inputs_are_below(block, op, lane, limit);
    for (uint32_t i = 0; i < op->operand_count; i++)
        if (class_of(block, op->operands[i], lane) >= limit)
            return false;
    return true;
}

static void describe(TtBlock *block, const TtLaneCause *cause, TtFinding *finding) {
    const TtOp *op = cause->op;
    TtText text = {0};
    tt_text_printf(&text, "%s makes ", tt_op_info(op->kind)->name);
    tt_element_print(&text, op->results[0].type->element, cause->bits[0]);
    for (uint32_t i = 0; tt_op_is_lanewise(op->kind) && i < op->operand_count; i++) {
        tt_text_puts(&text, i == 0 ? " from " : i + 1 < op->operand_count ? ", " : " and ");
        tt_element_print(&text, op->operands[i]->type->element, cause->bits[1 + i]);
    }
    bool is_nan = tt_float_is_nan(op->results[0].type->element, cause->bits[0]);
    if (!tt_op_is_lanewise(op->kind))
        tt_text_puts(&text, is_nan ? " from inputs that hold none" : " from finite inputs");
    tt_finding_at_lane(finding, op->results[0].type, cause->lane);
    TT_SAY(finding->message, "%s", tt_text_string(&text));
    if (text.failed)
        tt_block_out_of_memory(block);
    tt_text_free(&text);
}

// A comparison with itself or with an infinity is how a kernel tests for these values. A conversion
// that saturates hides one without dealing with it, and then no later op can.
static bool is_dealt_with(const TtBlock *block, const TtOp *op, size_t lane) {
    if (op->kind == TT_OP_CMPF)
        return op->operands[0] == op->operands[1] ||
               class_of(block, op->operands[0], lane) == IS_INFINITE ||
               class_of(block, op->operands[1], lane) == IS_INFINITE;
    return tt_op_is_lanewise(op->kind) && op->kind != TT_OP_FTOF &&
           class_of(block, op->results, lane) == IS_FINITE &&
           !inputs_are_below(block, op, lane, IS_INFINITE);
}

static void drop_old(TtBlock *block, const TtStep *step) {
    TtPoison *poison = tt_edit_poison(block, step->out[0]);
    for (size_t lane = 0; poison && lane < step->lanes; lane++)
        if (tt_poison_kind(poison[lane]) == TT_POISON_NOT_FINITE &&
            is_dealt_with(block, step->op, lane))
            poison[lane] = 0;
    tt_settle_poison(block, step->out[0]);
}

static bool is_foreseen(const TtBlock *block, const TtLaneCause *cause) {
    const TtFinding *foreseen = block->run->foreseen_nan;
    return foreseen && foreseen->op == cause->op &&
           (foreseen->lane < 0 || (size_t)foreseen->lane == cause->lane) &&
           memcmp(foreseen->block, block->id, sizeof block->id) == 0;
}

static void report_foreseen(TtBlock *block, const TtLaneCause *cause) {
    const TtFinding *foreseen = block->run->foreseen_nan;
    TtFinding *finding =
        tt_finding_add(block, TT_FINDING_NAN, cause->op, foreseen->other_op, foreseen->count);
    if (finding) {
        describe(block, cause, finding);
        TT_SAY(finding->other_message, "%s", foreseen->other_message);
    }
}

static void mark_new(TtBlock *block, const TtStep *step) {
    const TtOp *op = step->op;
    TtLaneCause previous = {0};
    TtPoison poison = 0; // like neighbours share theirs, which keeps its spreading quick
    for (size_t lane = 0; lane < step->lanes; lane++) {
        FloatClass own = class_of(block, op->results, lane);
        // A bad lane holds a value of the interpreter's choosing, which proves nothing.
        if (own == IS_FINITE || tt_poison_at(tt_poison_of(block, step->out[0]), lane) ||
            !inputs_are_below(block, op, lane, own)) {
            poison = 0;
            continue;
        }
        TtLaneCause cause = {op, lane, .bits = {lane_of(block, op->results, lane)}, describe};
        for (uint32_t i = 0; tt_op_is_lanewise(op->kind) && i < op->operand_count; i++)
            cause.bits[1 + i] = lane_of(block, op->operands[i], lane);
        const TtType *type = op->results[0].type;
        bool starts_row = type->rank == 0 || lane % (size_t)type->shape[type->rank - 1] == 0;
        if (!poison || starts_row || memcmp(cause.bits, previous.bits, sizeof cause.bits) != 0)
            poison = tt_traced_poison(block, TT_POISON_NOT_FINITE, &cause);
        previous = cause;
        if (is_foreseen(block, &cause))
            report_foreseen(block, &cause);
        if (!poison || !tt_poison_lane(block, step->out[0], lane, poison))
            return;
    }
}

void tt_look_for_nan(TtBlock *block, const TtStep *step) {
    const TtOp *op = step->op;
    bool computes = (tt_op_is_lanewise(op->kind) && op->kind != TT_OP_BITCAST) ||
                    tt_op_info(op->kind)->op_class == TT_CLASS_MATRIX;
    bool gives_floats = computes && tt_is_float(op->results[0].type->element);
    if ((gives_floats || op->kind == TT_OP_CMPF) && tt_poison_of(block, step->out[0]))
        drop_old(block, step);
    if (gives_floats && tt_running(block))
        mark_new(block, step);
}

bool tt_look_for_nan_in_sum(TtBlock *block, TtPlace place, size_t lane, uint64_t old,
                            uint64_t operand, uint64_t sum) {
    const TtType *type = tt_access_tile(place.op);
    TtElement element = type->element;
    FloatClass own = classify(element, sum);
    if (classify(element, old) >= own || classify(element, operand) >= own)
        return true;
    TtFinding *finding = tt_finding_add(block, TT_FINDING_NAN, place.op, NULL, 1);
    if (!finding)
        return tt_running(block);
    TtText text = {0};
    tt_text_puts(&text, "adding ");
    tt_element_print(&text, element, operand);
    tt_text_puts(&text, " to ");
    tt_element_print(&text, element, old);
    tt_text_printf(&text, " in %s makes ", tt_element_phrase(block, place).text);
    tt_element_print(&text, element, sum);
    tt_finding_at_lane(finding, type, lane);
    tt_finding_at_place(block, finding, place);
    TT_SAY(finding->message, "%s", tt_text_string(&text));
    if (text.failed)
        tt_block_out_of_memory(block);
    tt_text_free(&text);
    return tt_running(block);
}

bool tt_foresee_nan(TtInterpreter *run) {
    const double most_seconds = 60; // a debugger's user may be after a loop that never ends
    TtRunOptions options = *run->options;
    if (!options.stop_at_nan || !options.observer || !options.audits || options.keeps_going)
        return true;
    options.observer = NULL;
    options.written = NULL;
    if (options.timeout == 0 || options.timeout > most_seconds)
        options.timeout = most_seconds;
    TtLaunch copy;
    TtRunResult result = {0};
    bool ok = tt_launch_copy(&copy, run->launch, run->error) &&
              tt_interpret(&copy, &options, &result, run->error);
    const TtFinding *last =
        ok && result.stopped ? &result.findings[result.finding_count - 1] : NULL;
    if (last && last->kind == TT_FINDING_NAN) {
        run->foreseen_nan = tt_arena_copy(&run->arena, last, 1, sizeof *last);
        ok = run->foreseen_nan || tt_fail_memory(run->error);
    }
    run->deadline += run->deadline > 0 ? result.seconds : 0;
    tt_run_result_free(&result);
    tt_launch_free_copy(&copy);
    return ok;
}
