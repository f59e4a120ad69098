// Loops that count.
#include "ir/import/lower/lower.h"

// Enters the op's region, which gets arguments of the types of `like`.
static TtOperands enter(TtLowering *l, TtOp *op, TtOperands like) {
    tt_build_enter(&l->b, op->regions, tt_lower_types_of(l, like));
    return tt_lower_array(l, op->regions->arguments, like.count);
}

// `operands` are the bounds, the step and the initial values.
static TtCountedLoop begin_for(TtLowering *l, TtOperands operands) {
    TtTypeList carried = tt_lower_types_of(l, tt_lower_without_first(operands, 3));
    TtCountedLoop loop = {.op = tt_build_op(&l->b, TT_OP_FOR, carried, operands)};
    loop.outer = l->b.at;
    // The counter has the type of the step.
    loop.carried =
        tt_lower_without_first(enter(l, loop.op, tt_lower_without_first(operands, 2)), 1);
    loop.counter = tt_build_argument(&l->b, loop.op->regions, 0);
    return loop;
}

TtCountedLoop tt_lower_begin_loop(TtLowering *l, int64_t count, int64_t step, TtOperands initial) {
    TtValue **operands = tt_lower_values(l, 3 + (size_t)initial.count);
    const int64_t bounds[] = {0, count, step};
    for (uint32_t i = 0; operands && i < 3 + initial.count; i++)
        operands[i] = i < 3 ? tt_make_i32(&l->b, bounds[i]) : initial.values[i - 3];
    return begin_for(l, operands ? (TtOperands){operands, 3 + initial.count} : TT_NO_VALUES);
}

TtOperands tt_lower_end_loop(TtLowering *l, const TtCountedLoop *loop, TtOperands next) {
    tt_build_op(&l->b, TT_OP_CONTINUE, TT_NO_TYPES, next);
    l->b.at = loop->outer;
    return tt_lower_array(l, loop->op->results, loop->op->result_count);
}

static const TtMlirOp *only_terminator(const TtLowering *l, const TtMlirOp *loop) {
    const TtMlirBlock *body = loop->regions.count ? loop->regions.items[0] : NULL;
    const TtMlirOp *last = body && !body->next ? body->first : NULL;
    while (last && last->next)
        last = last->next;
    bool fits = last && tt_lexeme_is(&last->name, l->dialect->yield) &&
                last->operands.count + 1 == body->arguments.count &&
                last->operands.count + 3 == loop->operands.count;
    return fits ? last : NULL;
}

// The op that gives the step, if each iteration moves all lanes of a carried tensor of pointers
// alike. Otherwise NULL.
static const TtMlirOp *uniform_step(const TtLowering *l, const TtMlirOp *loop,
                                    const TtMlirOp *yield, uint32_t index) {
    const TtMlirOp *move = yield ? yield->operands.items[index].op : NULL;
    if (!move || !tt_lexeme_is(&move->name, l->dialect->addptr) || move->operands.count != 2 ||
        move->operands.items[0].id != loop->regions.items[0]->arguments.items[index + 1].id)
        return NULL;
    const TtMlirOp *step = move->operands.items[1].op;
    bool repeats =
        step && (tt_lexeme_is(&step->name, l->dialect->splat) ||
                 (tt_lexeme_is(&step->name, l->dialect->constant) &&
                  step->literal.kind == TT_TERM_CONSTANT && step->literal.constant.count == 1));
    return repeats ? step : NULL;
}

static TtValue *add_step(TtLowering *l, TtValue *distance, const TtMlirOp *step) {
    TtBuilder *b = &l->b;
    const TtTerm *term = &step->literal;
    TtOperands scalars = tt_lower_uses(l, step->operands);
    if (b->failed)
        return distance;
    TtValue *scalar =
        scalars.count ? scalars.values[0]
                      : tt_build_splat(b, tt_make_type(b, term->type, 0, NULL),
                                       tt_element_get(term->type->element, term->constant.data, 0));
    bool is_signed = !tt_lower_is_unsigned(tt_mlir_op_type(step, 0));
    return tt_make_binary(b, TT_OP_ADDI, distance, tt_make_resize(b, scalar, TT_I64, is_signed));
}

static TtValue *moved_by(TtBuilder *b, TtValue *pointers, TtValue *distance) {
    return tt_make_binary(b, TT_OP_OFFSET, pointers,
                          tt_make_broadcast(b, distance, pointers->type));
}

// For pointers that move alike, only their distance is carried, which keeps their rows in sight.
TtValue *tt_lower_for(TtLowering *l, TtValue *const *x, bool is_unsigned, TtValue *flip) {
    TtBuilder *b = &l->b;
    const TtMlirOp *op = l->op, *yield = only_terminator(l, op);
    uint32_t count = op->operands.count - 3;
    TtValue **operands = tt_lower_values(l, count + 3), **own = tt_lower_values(l, count + 1);
    for (uint32_t i = 0; !b->failed && i < count + 3; i++)
        operands[i] = i >= 3 && uniform_step(l, op, yield, i - 3)
                          ? tt_make_zero(b, tt_build_tile_type(b, TT_I64, 0, NULL))
                          : x[i];
    if (b->failed)
        return NULL;
    TtCountedLoop loop = begin_for(l, (TtOperands){operands, count + 3});
    loop.op->attributes.unsigned_cmp = is_unsigned;
    own[0] = flip ? tt_make_binary(b, TT_OP_XORI, loop.counter, flip) : loop.counter;
    for (uint32_t i = 0; !b->failed && i < count; i++)
        own[i + 1] = operands[i + 3] == x[i + 3] ? loop.carried.values[i]
                                                 : moved_by(b, x[i + 3], loop.carried.values[i]);
    tt_lower_name_carried(l, 0, 0, (TtOperands){own, count + 1}, 0);
    TtOperands yielded = tt_lower_own_region(l, 0, (TtOperands){own, count + 1});
    TtValue **next = tt_lower_values(l, yielded.count);
    for (uint32_t i = 0; !b->failed && i < yielded.count; i++) {
        const TtMlirOp *step = uniform_step(l, op, yield, i);
        next[i] = step ? add_step(l, loop.carried.values[i], step) : yielded.values[i];
    }
    TtOperands results = tt_lower_end_loop(l, &loop, (TtOperands){next, yielded.count});
    for (uint32_t i = 0; !b->failed && i < count; i++)
        own[i] = operands[i + 3] == x[i + 3] ? results.values[i]
                                             : moved_by(b, x[i + 3], results.values[i]);
    tt_lower_name_carried(l, 0, 1, (TtOperands){own, count}, tt_lower_python_line(op));
    return tt_lower_results(l, (TtOperands){own, count});
}
