// Reductions and scans. A body is associative and commutative, and its identity is a true one.
#include "harness/hunt/generate/fuzzer.h"

// How one operand is combined.
typedef struct {
    TtTerm *term;
    TtOpKind kind;
    bool variant; // signed for maxi and mini, and propagate_nan for maxf and minf
    TtFacts facts;
} Combiner;

static uint64_t identity_of(const Combiner *combiner) {
    TtElement element = combiner->term->type->element;
    uint64_t ones = tt_is_integer(element) ? tt_integer_wrap(element, UINT64_MAX) : 0;
    switch (combiner->kind) {
    case TT_OP_MULI: return 1;
    case TT_OP_ANDI: return ones;
    case TT_OP_MAXI: return combiner->variant ? ones ^ ones >> 1 : 0;
    case TT_OP_MINI: return combiner->variant ? ones >> 1 : ones;
    case TT_OP_MAXF: return tt_float_infinity(element, true);
    case TT_OP_MINF: return tt_float_infinity(element, false);
    default: return 0;
    }
}

static Combiner integer_combiner(TtFuzzer *f, TtTerm *term) {
    static const TtOpKind kinds[] = {TT_OP_ADDI, TT_OP_ADDI, TT_OP_ADDI, TT_OP_MULI, TT_OP_ANDI,
                                     TT_OP_ORI,  TT_OP_XORI, TT_OP_MAXI, TT_OP_MINI};
    Combiner combiner = {.term = term, .kind = kinds[tt_fz_below(f, TT_COUNT(kinds))]};
    if (combiner.kind == TT_OP_MULI) // even factors would soon give 0
        combiner.term = tt_fz_with(f, TT_OP_ORI, term, 1);
    combiner.variant = tt_fz_chance(f, 50);
    return combiner;
}

static Combiner float_combiner(TtFuzzer *f, TtTerm *term, uint32_t length) {
    uint32_t bound = tt_fz_whole_limit(term->type->element) / length;
    if (bound > 0 && tt_fz_chance(f, 55)) {
        bound = bound < 100 ? bound : 100;
        if (!term->facts.whole || term->facts.whole > bound)
            term = tt_fz_whole(f, term->type, bound);
        return (Combiner){term, TT_OP_ADDF, false, {.whole = bound * length}};
    }
    Combiner combiner = {.term = term, .kind = tt_fz_chance(f, 50) ? TT_OP_MAXF : TT_OP_MINF};
    combiner.variant = tt_fz_chance(f, 40);
    if (!combiner.variant) // a run of NaNs would show whether the identity entered
        combiner.term = tt_fz_without_nan(f, term);
    combiner.facts = combiner.term->facts;
    return combiner;
}

static Combiner choose_combiner(TtFuzzer *f, TtTerm *term, int axis) {
    return tt_is_integer(term->type->element)
               ? integer_combiner(f, term)
               : float_combiner(f, term, (uint32_t)term->type->shape[axis]);
}

static TtTerm *apply(TtFuzzer *f, const Combiner *combiner, TtTerm *a, TtTerm *b) {
    TtTerm *term = tt_fz_binary(f, combiner->kind, a, b);
    if (combiner->kind == TT_OP_MAXI || combiner->kind == TT_OP_MINI)
        term->attributes->is_signed = combiner->variant;
    else if (combiner->kind == TT_OP_MAXF || combiner->kind == TT_OP_MINF)
        term->attributes->propagate_nan = combiner->variant;
    return term;
}

// The largest value and the lowest index that has it.
static void yield_argmax(TtFuzzer *f, TtTerm *const in[4]) {
    TtTerm *greater = tt_fz_compare(f, TT_GT, in[0], in[1]);
    TtTerm *equal = tt_fz_compare(f, TT_EQ, in[0], in[1]);
    TtTerm *tie = tt_fz_binary(f, TT_OP_ANDI, equal, tt_fz_compare(f, TT_LT, in[2], in[3]));
    TtTerm *first_wins = tt_fz_binary(f, TT_OP_ORI, greater, tie), *out[2];
    if (tt_fz_chance(f, 60)) {
        out[0] = tt_fz_select(f, first_wins, in[0], in[1]);
        out[1] = tt_fz_select(f, first_wins, in[2], in[3]);
    } else {
        TtTerms operands = {0};
        tt_fz_add(&operands, first_wins);
        TtOp *branch = tt_fz_op(f, TT_OP_IF, 2, &operands);
        for (int side = 0; side < 2; side++) {
            TtFuzzScope outer = tt_fz_enter(f, &branch->regions[side], 0);
            tt_fz_end(f, TT_OP_YIELD, (TtTerm *[]){in[side], in[2 + side]}, 2);
            f->scope = outer;
            out[side] = tt_fz_result(f, branch, (uint32_t)side, in[2 * side]->type);
        }
    }
    tt_fz_end(f, TT_OP_YIELD, out, 2);
}

typedef struct {
    TtOpKind kind;
    int axis;
    Combiner parts[2];
    uint32_t count;
    bool is_argmax, is_loose;
} Plan;

static void make_body(TtFuzzer *f, const Plan *plan, TtRegion *body) {
    TtFuzzScope outer = tt_fz_enter(f, body, 2 * plan->count);
    TtTerm *in[4] = {0}, *out[2];
    for (uint32_t i = 0; i < 2 * plan->count; i++)
        in[i] = tt_fz_term(f, &body->arguments[i],
                           tt_fz_scalar(f, plan->parts[i / 2].term->type->element));
    if (plan->is_argmax) {
        yield_argmax(f, in);
    } else {
        for (size_t i = 0; i < plan->count; i++)
            out[i] = apply(f, &plan->parts[i], in[2 * i], in[2 * i + 1]);
        tt_fz_end(f, TT_OP_YIELD, out, plan->count);
    }
    f->scope = outer;
}

static void emit_plan(TtFuzzer *f, const Plan *plan) {
    TtScalar *identities = TT_FZ_NEW(f, TtScalar, plan->count);
    TtTerm *terms[2];
    for (uint32_t i = 0; i < plan->count; i++) {
        terms[i] = plan->parts[i].term;
        identities[i] = (TtScalar){terms[i]->type->element, identity_of(&plan->parts[i])};
    }
    TtTerms operands = {0};
    tt_fz_add_many(&operands, terms, plan->count);
    TtOp *op = tt_fz_op(f, plan->kind, plan->count, &operands);
    tt_fz_draw_attributes(f, op, 0);
    op->attributes.dim = plan->axis;
    op->attributes.identities = identities;
    op->attributes.identity_count = plan->count;
    make_body(f, plan, &op->regions[0]);

    const TtType *source = plan->parts[0].term->type;
    TtType shape = {0};
    for (int axis = 0; axis < source->rank; axis++)
        if (plan->kind == TT_OP_SCAN || axis != plan->axis)
            shape.shape[shape.rank++] = source->shape[axis];
    for (uint32_t i = 0; i < plan->count; i++) {
        TtTerm *result = tt_fz_result(f, op, i, tt_fz_like(f, identities[i].element, &shape));
        result->facts = plan->parts[i].facts;
        if (plan->is_loose)
            tt_fz_expose(f, result);
        else
            tt_fz_keep(f, result);
    }
}

// Whole numbers, since -0 and NaN would make the winner depend on the order.
static void plan_argmax(TtFuzzer *f, Plan *plan, TtTerm *term) {
    bool floats = tt_is_float(term->type->element);
    if (floats && !term->facts.whole)
        term = tt_fz_whole(f, term->type, 9);
    plan->parts[0] = (Combiner){term, floats ? TT_OP_MAXF : TT_OP_MAXI, false, term->facts};
    plan->parts[1] = (Combiner){.term = tt_fz_shuffled(f, term->type), .kind = TT_OP_MINI};
    plan->count = 2;
    plan->is_argmax = true;
}

void tt_fz_combine_step(TtFuzzer *f, TtOpKind kind) {
    const TtSet elements = TT_FZ_INTEGERS | TT_FZ_BASIC_FLOATS;
    TtTerm *term = tt_fz_pick(f, elements, 1);
    const TtType *type = term->type;
    Plan plan = {.kind = kind, .axis = tt_fz_between(f, 0, type->rank - 1), .count = 1};
    if (tt_is_float(type->element) && f->allows_loose && tt_fz_chance(f, 50)) {
        term = tt_fz_fresh(f, type, (TtContents){.kind = TT_FZ_ORDINARY});
        plan.parts[0] = (Combiner){.term = term, .kind = TT_OP_ADDF};
        plan.is_loose = true;
    } else if (kind == TT_OP_REDUCE && tt_fz_chance(f, 20)) {
        plan_argmax(f, &plan, term);
    } else {
        plan.parts[0] = choose_combiner(f, term, plan.axis);
        if (kind == TT_OP_REDUCE && tt_fz_chance(f, 20)) {
            term = tt_fz_operand(f, tt_fz_like(f, tt_fz_element(f, elements), type));
            plan.parts[plan.count++] = choose_combiner(f, term, plan.axis);
        }
    }
    emit_plan(f, &plan);
}
