// Reduces and scans that have a body.
#include "ir/core/analyse.h"
#include "ir/core/edit.h"
#include "ir/import/lower/lower.h"

// A scan of one element at a time, in place. A reduce is its last slice.
static TtValue *combine_in_turn(TtLowering *l, const TtOp *op, TtValue *const *x) {
    TtBuilder *b = &l->b;
    const TtType *type = x[0]->type;
    uint32_t count = l->op->operands.count;
    if (op->attributes.dim >= type->rank)
        return tt_lower_fail(l, "its operands have no such axis");
    int64_t lanes = (int64_t)type->count, length = type->shape[op->attributes.dim], inner = 1;
    for (int64_t axis = op->attributes.dim + 1; axis < type->rank; axis++)
        inner *= type->shape[axis];
    TtValue **tiles = tt_lower_values(l, count), **elements = tt_lower_values(l, 2 * (size_t)count);
    for (uint32_t i = 0; !b->failed && i < count; i++)
        tiles[i] = tt_make_flat(b, x[i]);
    if (b->failed)
        return NULL;
    TtCountedLoop loop =
        tt_lower_begin_loop(l, lanes - lanes / length, 1, (TtOperands){tiles, count});
    TtValue *row = tt_make_with_bits(b, TT_OP_DIVI, loop.counter, (uint64_t)((length - 1) * inner));
    TtValue *places[2] = {tt_make_binary(b, TT_OP_ADDI, loop.counter,
                                         tt_make_with_bits(b, TT_OP_MULI, row, (uint64_t)inner))};
    places[1] = tt_make_with_bits(b, TT_OP_ADDI, places[0], (uint64_t)inner);
    for (int i = 0; op->attributes.reverse && i < 2; i++)
        places[i] = tt_make_with_bits(b, TT_OP_XORI, places[i], (uint64_t)lanes - 1);
    for (uint32_t i = 0; !b->failed && i < 2 * count; i++)
        elements[i] = tt_make_element(b, loop.carried.values[i % count], places[i / count]);
    TtOperands combined = tt_lower_own_region(l, 0, (TtOperands){elements, 2 * count});
    for (uint32_t i = 0; !b->failed && i < count && i < combined.count; i++)
        tiles[i] = tt_make_with_element(b, loop.carried.values[i], places[1], combined.values[i]);
    TtOperands scanned = tt_lower_end_loop(l, &loop, (TtOperands){tiles, count});
    for (uint32_t i = 0; !b->failed && i < count; i++) {
        TtValue *tile = scanned.values[i];
        if (op->kind == TT_OP_REDUCE) {
            tile = tt_make_reshape(b, tile, 3, (int64_t[]){lanes / length / inner, length, inner});
            tile = tt_make_part(b, tt_make_transpose(b, tile), length - 1);
        }
        tiles[i] = tt_make_reshape(b, tile, op->results[i].type->rank, op->results[i].type->shape);
    }
    return tt_lower_results(l, (TtOperands){tiles, count});
}

// The source's body takes one element of every operand and then another of each. Ours takes them in
// pairs.
TtValue *tt_lower_combine(TtLowering *l, const TtLowerRule *rule, TtValue *const *x) {
    TtBuilder *b = &l->b;
    uint32_t count = l->op->operands.count;
    TtInsertPoint before = b->at;
    TtOp *op = tt_build_op(b, rule->kind, (TtTypeList){NULL, count}, (TtOperands){x, count});
    op->attributes.dim = tt_lower_integer(l, "axis", 0, TT_MAX_RANK);
    op->attributes.reverse = rule->kind == TT_OP_SCAN && tt_lower_flag(l, "reverse", false);
    TtInsertPoint outer = tt_build_enter(b, op->regions, (TtTypeList){NULL, 2 * count});
    TtValue **arguments = tt_lower_values(l, 2 * (size_t)count);
    for (uint32_t i = 0; !b->failed && i < 2 * count; i++) {
        const TtType *result = tt_lower_result_type(l, i % count);
        tt_build_result(b, op, i % count)->type = result;
        arguments[i] = tt_build_argument(b, op->regions, 2 * (i % count) + i / count);
        arguments[i]->type = tt_make_type(b, x[i % count]->type, 0, NULL);
    }
    TtOperands combined =
        b->failed ? TT_NO_VALUES : tt_lower_own_region(l, 0, (TtOperands){arguments, 2 * count});
    tt_build_op(b, TT_OP_YIELD, TT_NO_TYPES, combined);
    b->at = outer;
    // Ours may neither loop nor have effects, such as the checks of `debug=True`.
    if (b->failed ||
        !tt_region_has(op->regions, TT_PROP_EFFECT | TT_PROP_READS | TT_PROP_PINNED | TT_PROP_LOOP))
        return tt_lower_results(l, tt_lower_array(l, op->results, count));
    b->at = before;
    return combine_in_turn(l, tt_erase(before), x);
}
