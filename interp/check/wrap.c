#include "interp/check/wrap.h"

#include <inttypes.h>

#include "interp/block/finding.h"
#include "ir/base/vectors.h"
#include "ir/core/analyse.h"
#include "ir/core/range.h"

typedef struct TtWraps {
    bool *may_wrap; // by op id
    // Values on the way to an address or a bounds check, and those of them that it reads as signed.
    TtWorklist indices, signed_indices;
    TtWorklist conditions; // on the way to a mask, a branch, an assert or the choice of an index
} TtWraps;

// ---- Which values are indices ----

// Whether the op is `a - a / n * n`.
static bool is_remainder(const TtOp *op) {
    const TtOp *product = op->operands[1]->op;
    for (int i = 0; product && product->kind == TT_OP_MULI && i < 2; i++) {
        const TtOp *quotient = product->operands[i]->op;
        if (quotient && quotient->kind == TT_OP_DIVI && quotient->operands[0] == op->operands[0] &&
            tt_moved_value(quotient->operands[1]) == tt_moved_value(product->operands[1 - i]))
            return true;
    }
    return false;
}

// Whether the value is one constant throughout, which is then `*number`.
static bool is_splat(const TtValue *value, int64_t *number) {
    const TtOp *op = tt_moved_value(value)->op;
    if (!op || op->kind != TT_OP_CONSTANT || op->attributes.value.count != 1)
        return false;
    TtElement element = value->type->element;
    *number = tt_integer_signed(element, tt_element_get(element, op->attributes.value.data, 0));
    return true;
}

// Whether bitwise logic or a shift right keeps the high bits of its operand, as rounding down or
// dividing by a small power of two does. A hash is cut down by dropping those, or most of the rest.
static bool keeps_high_bits(const TtOp *op) {
    enum { LONGEST_SHIFT = 8 };
    int64_t number;
    if (op->results[0].type->element == TT_I1)
        return false;
    if (op->kind == TT_OP_SHRI)
        return op->attributes.is_signed && is_splat(op->operands[1], &number) &&
               number <= LONGEST_SHIFT;
    return op->kind == TT_OP_ORI || (is_splat(op->operands[0], &number) && number < 0) ||
           (is_splat(op->operands[1], &number) && number < 0);
}

// The operands that a wrapped lane passes on from.
static TtOperands terms_of(const TtOp *op) {
    TtOperands all = tt_all_operands(op);
    switch (op->kind) {
    case TT_OP_ADDI:
    case TT_OP_MULI:
    case TT_OP_NEGI:
    case TT_OP_MINI:
    case TT_OP_MAXI:
    case TT_OP_EXTI:
    case TT_OP_OFFSET:
    case TT_OP_INT_TO_PTR:
    case TT_OP_PTR_TO_INT:
    case TT_OP_PTR_TO_PTR:
    case TT_OP_ASSUME:
    case TT_OP_CAT: return all;
    case TT_OP_SUBI: return is_remainder(op) ? (TtOperands){0} : all;
    case TT_OP_ANDI:
    case TT_OP_ORI:
    case TT_OP_SHRI: return keeps_high_bits(op) ? all : (TtOperands){0};
    case TT_OP_SELECT: return (TtOperands){all.values + 1, 2};
    case TT_OP_DIVI: return (TtOperands){all.values, op->attributes.is_signed};
    case TT_OP_SHLI:
    case TT_OP_BROADCAST:
    case TT_OP_RESHAPE:
    case TT_OP_PERMUTE:
    case TT_OP_EXTRACT: return (TtOperands){all.values, 1};
    case TT_OP_BITCAST: return (TtOperands){all.values, all.values[0]->type->element == TT_I32};
    default: return (TtOperands){0};
    }
}

static void close_indices(TtWraps *wraps, const TtFlow *flow, TtWorklist *list) {
    for (const TtValue *value; (value = tt_worklist_take(list)) != NULL;) {
        const TtOp *op = value->op;
        tt_worklist_add_feeds(list, flow, value);
        if (!op)
            continue;
        bool is_unsigned = op->kind == TT_OP_EXTI && !op->attributes.is_signed;
        if (list == &wraps->indices || !is_unsigned)
            tt_worklist_add_all(list, terms_of(op));
        if (op->kind == TT_OP_SELECT)
            tt_worklist_add(&wraps->conditions, op->operands[0]);
    }
}

static void add_indices(TtWraps *wraps, TtOperands values, bool are_signed) {
    tt_worklist_add_all(&wraps->indices, values);
    if (are_signed)
        tt_worklist_add_all(&wraps->signed_indices, values);
}

static void add_uses(TtWraps *wraps, const TtOp *op) {
    if (op->kind == TT_OP_MAKE_TENSOR_VIEW)
        add_indices(wraps, tt_all_operands(op), true);
    if (op->kind == TT_OP_FOR)
        add_indices(wraps, (TtOperands){op->operands, 3}, !op->attributes.unsigned_cmp);
    if (op->kind == TT_OP_IF || op->kind == TT_OP_ASSERT)
        tt_worklist_add(&wraps->conditions, op->operands[0]);
    if (tt_op_info(op->kind)->op_class != TT_CLASS_MEMORY)
        return;
    add_indices(wraps, tt_op_operands(op, TT_OPERAND_POINTERS), true);
    add_indices(wraps, tt_op_operands(op, TT_OPERAND_INDICES), true);
    tt_worklist_add(&wraps->conditions, tt_op_operand(op, TT_OPERAND_MASK));
}

// Whether a factor is large and odd, as those of hashes and generators are, and is no stride.
static bool scrambles(const TtInterpreter *run, const TtWraps *wraps, const TtValue *factor) {
    enum { LARGEST_ODD_SIZE = 1 << 16 };
    factor = tt_moved_value(factor);
    while (factor->op && factor->op->kind == TT_OP_ASSUME)
        factor = factor->op->operands[0];
    int64_t number = 0;
    bool is_parameter = factor->id < run->launch->entry->body.argument_count;
    if (is_parameter && !wraps->indices.has[factor->id])
        number = tt_integer_signed(factor->type->element, run->launch->arguments[factor->id]);
    else
        is_splat(factor, &number);
    return number % 2 != 0 && (number > LARGEST_ODD_SIZE || number < -LARGEST_ODD_SIZE);
}

// Marks the values that say where a block or a lane is: their numbers, parts of addresses, sums
// with those, and their multiples by a size. Comparing one is a bounds check; comparing a hash is
// not.
static void find_positions(const TtInterpreter *run, const TtWraps *wraps, bool *is_position) {
    for (uint32_t id = 0; id < run->launch->entry->op_count; id++) {
        const TtOp *op = run->ops[id];
        if (op->kind == TT_OP_FOR)
            is_position[op->regions[0].arguments[0].id] = true;
        for (uint32_t i = 0; i < op->operand_count; i++) {
            const TtValue *value = op->operands[i];
            // A parameter may be a stride as well as a seed or a threshold.
            bool is_carried = !value->op && value->id >= run->launch->entry->body.argument_count;
            is_position[value->id] |= is_carried && wraps->indices.has[value->id];
        }
        bool scales = op->kind == TT_OP_MULI && !scrambles(run, wraps, op->operands[0]) &&
                      !scrambles(run, wraps, op->operands[1]);
        TtOperands terms = op->kind != TT_OP_MULI || scales ? terms_of(op) : (TtOperands){0};
        bool derives = op->kind == TT_OP_IOTA || op->kind == TT_OP_GET_TILE_BLOCK_ID;
        for (uint32_t i = 0; i < terms.count; i++)
            derives |= is_position[terms.values[i]->id];
        for (uint32_t r = 0; r < op->result_count; r++) {
            const TtValue *result = &op->results[r];
            bool only_moves = tt_moved_value(result) != result || op->kind == TT_OP_ASSUME;
            is_position[result->id] = derives || (wraps->indices.has[result->id] && !only_moves &&
                                                  op->kind != TT_OP_CONSTANT);
        }
    }
}

static void close_conditions(TtWraps *wraps, const TtFlow *flow, const bool *is_position) {
    for (const TtValue *value; (value = tt_worklist_take(&wraps->conditions)) != NULL;) {
        const TtOp *op = value->op;
        tt_worklist_add_feeds(&wraps->conditions, flow, value);
        if (op && op->kind == TT_OP_CMPI && op->operands[0]->type->element != TT_I1) {
            bool orders = op->attributes.predicate != TT_EQ && op->attributes.predicate != TT_NE;
            bool checks_bounds =
                orders && (is_position[op->operands[0]->id] || is_position[op->operands[1]->id]);
            if (checks_bounds)
                add_indices(wraps, tt_all_operands(op), op->attributes.is_signed);
            wraps->indices.has[value->id] = checks_bounds;
            continue;
        }
        wraps->indices.has[value->id] = true;
        for (uint32_t i = 0; op && !flow->owners[value->id] && i < op->operand_count; i++)
            if (op->operands[i]->type->element == TT_I1)
                tt_worklist_add(&wraps->conditions, op->operands[i]);
    }
}

bool tt_find_index_ops(TtInterpreter *run) {
    const TtEntry *entry = run->launch->entry;
    TtWraps *wraps = TT_NEW(&run->arena, TtWraps, 1);
    bool any = false;
    if (!wraps || !(wraps->may_wrap = TT_NEW(&run->arena, bool, entry->op_count)) ||
        !tt_find_possible_wraps(run->launch, wraps->may_wrap, &any))
        return false;
    if (!any)
        return true;
    const TtFlow *flow = tt_run_flow(run);
    bool *is_position = TT_NEW(&run->arena, bool, entry->value_count);
    if (!flow || !is_position || !tt_worklist_init(&wraps->indices, entry, &run->arena) ||
        !tt_worklist_init(&wraps->signed_indices, entry, &run->arena) ||
        !tt_worklist_init(&wraps->conditions, entry, &run->arena))
        return false;
    for (uint32_t id = 0; id < entry->op_count; id++)
        add_uses(wraps, run->ops[id]);
    close_indices(wraps, flow, &wraps->indices);
    find_positions(run, wraps, is_position);
    while (wraps->conditions.count) {
        close_conditions(wraps, flow, is_position);
        close_indices(wraps, flow, &wraps->indices);
    }
    close_indices(wraps, flow, &wraps->signed_indices);
    run->wraps = wraps;
    return true;
}

// ---- Checking them ----

// The true result. A shift by too much is another fault.
static inline int64_t unwrapped(TtOpKind kind, int64_t a, int64_t b) {
    return kind == TT_OP_ADDI   ? a + b
           : kind == TT_OP_SUBI ? a - b
           : kind == TT_OP_MULI ? a * b
                                : a * (INT64_C(1) << (b & 31));
}

static inline bool any_wraps(TtOpKind kind, const int32_t *a, const int32_t *b, size_t count) {
    uint64_t excess = 0;
#pragma omp simd reduction(| : excess)
    for (size_t i = 0; i < count; i++)
        excess |= (uint64_t)(unwrapped(kind, a[i], b[i]) - INT32_MIN);
    return excess >> 32 != 0;
}

TT_WIDE_VECTORS static bool tile_wraps(TtOpKind kind, const int32_t *a, const int32_t *b,
                                       size_t count) {
    return kind == TT_OP_ADDI   ? any_wraps(TT_OP_ADDI, a, b, count)
           : kind == TT_OP_MULI ? any_wraps(TT_OP_MULI, a, b, count)
                                : any_wraps(kind, a, b, count);
}

static bool fits_unsigned(TtOpKind kind, uint32_t a, uint32_t b) {
    return kind == TT_OP_MULI ? (uint64_t)a * b <= UINT32_MAX
                              : (uint64_t)unwrapped(kind, a, b) <= UINT32_MAX;
}

// A lane that is bad already holds a value that proves nothing. False if the block has stopped.
static bool mark(TtBlock *block, const TtStep *step, const TtLaneCause *cause) {
    const bool *muted = block->run->options->muted;
    if ((muted && muted[step->op->id]) ||
        tt_poison_at(tt_poison_of(block, step->out[0]), cause->lane))
        return true;
    TtPoison poison = tt_traced_poison(block, TT_POISON_WRAPPED_INDEX, cause);
    return poison && tt_poison_lane(block, step->out[0], cause->lane, poison);
}

static void describe_narrowing(TtBlock *block, const TtLaneCause *cause, TtFinding *finding) {
    (void)block;
    tt_finding_at_lane(finding, cause->op->results[0].type, cause->lane);
    TT_SAY(finding->message, "the index %" PRId64 " wraps to %" PRId64 " in 32 bits",
           tt_integer_signed(TT_I64, cause->bits[0]),
           tt_integer_signed(TT_I32, cause->bits[0] & UINT32_MAX));
    TT_SAY(finding->hint, "leave it a 64-bit integer");
}

static const TtStep *run_narrowing_check(TtBlock *block, const TtStep *step) {
    const int64_t *wide = tt_at(block, step->in[0]);
    bool is_signed = block->run->wraps->signed_indices.has[step->op->results[0].id];
    int64_t highest = is_signed ? INT32_MAX : (int64_t)UINT32_MAX;
    for (size_t lane = 0; lane < step->lanes; lane++) {
        if (wide[lane] >= INT32_MIN && wide[lane] <= highest)
            continue;
        TtLaneCause cause = {
            step->op, lane, {(uint64_t)wide[lane]}, .describe = describe_narrowing};
        if (!mark(block, step, &cause))
            return NULL;
    }
    return step->next;
}

static void describe(TtBlock *block, const TtLaneCause *cause, TtFinding *finding) {
    (void)block;
    TtOpKind kind = cause->op->kind;
    int64_t a = tt_integer_signed(TT_I32, cause->bits[0]);
    int64_t b = tt_integer_signed(TT_I32, cause->bits[1]), whole = unwrapped(kind, a, b);
    tt_finding_at_lane(finding, cause->op->results[0].type, cause->lane);
    TT_SAY(finding->message,
           "the index %" PRId64 " %s %" PRId64 " is %" PRId64 ", which wraps to %" PRId64
           " in 32 bits",
           a,
           kind == TT_OP_ADDI   ? "+"
           : kind == TT_OP_SUBI ? "-"
           : kind == TT_OP_MULI ? "*"
                                : "<<",
           b, whole, tt_integer_signed(TT_I32, (uint64_t)whole & UINT32_MAX));
    TT_SAY(finding->hint, "convert an operand to a 64-bit integer first");
}

static const TtStep *run_check(TtBlock *block, const TtStep *step) {
    const TtOp *op = step->op;
    const int32_t *a = tt_at(block, step->in[0]), *b = tt_at(block, step->in[1]);
    if (!tile_wraps(op->kind, a, b, step->lanes))
        return step->next;
    bool is_signed = block->run->wraps->signed_indices.has[op->results[0].id];
    for (size_t lane = 0; lane < step->lanes; lane++) {
        TtLaneCause cause = {.op = op,
                             .lane = lane,
                             .bits = {(uint32_t)a[lane], (uint32_t)b[lane]},
                             .describe = describe};
        if (!any_wraps(op->kind, a + lane, b + lane, 1) ||
            (!is_signed && fits_unsigned(op->kind, (uint32_t)a[lane], (uint32_t)b[lane])))
            continue;
        if (!mark(block, step, &cause))
            return NULL;
    }
    return step->next;
}

void tt_plan_wrap_check(TtPlanner *planner, const TtStep *step) {
    const TtWraps *wraps = planner->run->wraps;
    const TtOp *op = step->op;
    if (!wraps || !wraps->may_wrap[op->id] || !wraps->indices.has[op->results[0].id])
        return;
    TtSlots in = TT_SLOTS(step->in[0], step->in[step->in_count - 1], step->out[0]);
    TtStepRun run = op->kind == TT_OP_TRUNCI ? run_narrowing_check : run_check;
    tt_plan_step(planner, op, run, in, TT_SLOTS(step->out[0]))->in_place = true;
}

void tt_drop_wraps(TtBlock *block, const TtStep *step) {
    const TtWraps *wraps = block->run->wraps;
    const TtOp *op = step->op;
    if (!wraps || block->causes.count == 0)
        return;
    bool passes = wraps->indices.has[op->results[0].id] &&
                  (op->results[0].type->element == TT_I1 || terms_of(op).count > 0);
    TtPoison *poison = passes ? NULL : tt_edit_poison(block, step->out[0]);
    for (size_t lane = 0; poison && lane < step->lanes; lane++)
        if (tt_poison_kind(poison[lane]) == TT_POISON_WRAPPED_INDEX)
            poison[lane] = 0;
    if (poison)
        tt_settle_poison(block, step->out[0]);
}

// The wrapped lane that has reached the access, or the making of its view; or NULL.
static const TtLaneCause *wrap_behind(const TtBlock *block, const TtOp *access) {
    const TtLaneCause *cause = tt_wrap_at(block, access);
    for (const TtValue *view = tt_op_operand(access, TT_OPERAND_VIEW);
         !cause && view && view->op && !tt_op_info(view->op->kind)->regions &&
         view->type->kind != TT_TILE;
         view = view->op->operands[0])
        cause = tt_wrap_at(block, view->op);
    return cause;
}

bool tt_blame_wrap(TtBlock *block, const TtFinding *draft) {
    const TtLaneCause *cause = wrap_behind(block, draft->op);
    // If either is let pass, they stay two findings, so that it does not hide the other.
    if (!cause || tt_finding_is_let_pass(block, TT_FINDING_OVERFLOW, cause->op, draft->op) ||
        tt_finding_is_let_pass(block, draft->kind, draft->op, draft->other_op))
        return false;
    // It takes the place of what has just been said of the same op.
    TtRunResult *result = block->run->result;
    const TtFinding *last =
        result->finding_count ? &result->findings[result->finding_count - 1] : NULL;
    if (!block->speculative && tt_running(block) && last && last->kind == TT_FINDING_OVERFLOW &&
        last->op == cause->op && !last->is_known)
        result->finding_count--;
    TtFinding *finding = tt_finding_add_fatal(block, TT_FINDING_OVERFLOW, cause->op, draft->op, 1);
    if (finding) {
        cause->describe(block, cause, finding);
        finding->buffer = draft->buffer;
        finding->parameter = draft->parameter;
        TT_SAY(finding->other_message, "as a result, %s", draft->message);
    }
    return true;
}

bool tt_wrap_went_out_of_bounds(const TtFinding *finding) {
    return finding->kind == TT_FINDING_OVERFLOW && finding->buffer >= 0 && finding->other_op &&
           tt_op_info(finding->other_op->kind)->op_class == TT_CLASS_MEMORY;
}
