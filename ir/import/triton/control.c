// Loops, calls, and the ops that have a body.
#include "ir/import/triton/lower.h"

static TtOperands all_operands(const TtLowering *l, TtValue *const *x) {
    return (TtOperands){x, l->op->operands.count};
}

static TtValue *lower_for(TtLowering *l, const TtLowerRule *rule, TtValue *const *x) {
    (void)rule;
    return tt_lower_for(l, x, tt_mlir_op_word(l->op, "unsigned") != NULL, NULL);
}

static TtValue *lower_while(TtLowering *l, const TtLowerRule *rule, TtValue *const *x) {
    (void)rule;
    TtBuilder *b = &l->b;
    TtInsertPoint outer = b->at;
    TtRegion body = {0};
    TtOperands initial = all_operands(l, x);
    tt_build_enter(b, &body, tt_lower_types_of(l, initial));
    TtOperands carried = tt_lower_array(l, body.arguments, initial.count);
    tt_lower_name_carried(l, 0, 0, carried, 0);
    TtOperands tested = tt_lower_own_region(l, 0, carried),
               passed = tt_lower_without_first(tested, 1);
    TtValue *condition = tested.count ? tested.values[0] : tt_lower_fail(l, "it has no condition");
    TtOp *test = tt_build_op(b, TT_OP_IF, TT_NO_TYPES, TT_VALUES(condition));
    TtInsertPoint inner = tt_build_enter(b, &test->regions[0], TT_NO_TYPES);
    tt_build_op(b, TT_OP_YIELD, TT_NO_TYPES, TT_NO_VALUES);
    tt_build_enter(b, &test->regions[1], TT_NO_TYPES);
    tt_build_op(b, TT_OP_BREAK, TT_NO_TYPES, passed);
    b->at = inner;
    tt_build_op(b, TT_OP_CONTINUE, TT_NO_TYPES, tt_lower_own_region(l, 1, passed));
    b->at = outer;
    TtOp *loop = tt_build_op(b, TT_OP_LOOP, tt_lower_types_of(l, passed), initial);
    loop->regions[0] = body;
    TtOperands results = tt_lower_array(l, loop->results, passed.count);
    tt_lower_name_carried(l, 1, 0, results, tt_lower_python_line(l->op));
    return tt_lower_results(l, results);
}

static TtValue *lower_call(TtLowering *l, const TtLowerRule *rule, TtValue *const *x) {
    (void)rule;
    const TtMlirOp *call = l->op;
    TtString name = tt_lower_string(l, NULL);
    const TtMlirOp *function = tt_map_get(&tt_triton(l)->functions, name.data, name.length);
    if (!function)
        return tt_lower_fail(l, "the module has no function @%s", name.data);
    if (function->regions.count == 0)
        return tt_lower_unsupported(l, "a call of @%s, which has no body", name.data);
    const TtDebug *outer = l->call_site;
    l->call_site = l->b.location;
    TtOperands results = tt_lower_region(l, function->regions.items[0], all_operands(l, x));
    l->call_site = outer;
    tt_lower_move_to(l, call);
    return tt_lower_results(l, results);
}

static TtValue *lower_in_place(TtLowering *l, const TtLowerRule *rule, TtValue *const *x) {
    (void)rule, (void)x;
    return tt_lower_results(l, tt_lower_own_region(l, 0, TT_NO_VALUES));
}

// The body may branch and loop, so it runs for `pack` lanes at a time.
static TtValue *lower_map(TtLowering *l, const TtLowerRule *rule, TtValue *const *x) {
    enum { WIDEST_PACK = 64 };
    (void)rule;
    TtBuilder *b = &l->b;
    uint32_t ins = l->op->operands.count, outs = l->op->result_count;
    uint32_t pack = (uint32_t)tt_lower_integer(l, "pack", 1, WIDEST_PACK);
    const TtType *shape = x[0]->type;
    TtValue **flat = tt_lower_values(l, ins), **tiles = tt_lower_values(l, outs);
    TtValue **lanes = tt_lower_values(l, (size_t)ins * pack), *indices[WIDEST_PACK];
    for (uint32_t i = 0; !b->failed && i < ins; i++)
        flat[i] = tt_make_flat(b, x[i]);
    for (uint32_t i = 0; !b->failed && i < outs; i++)
        tiles[i] = tt_make_flat(b, tt_make_zero(b, tt_lower_result_type(l, i)));
    if (b->failed)
        return NULL;
    TtCountedLoop loop =
        tt_lower_begin_loop(l, (int64_t)shape->count, pack, (TtOperands){tiles, outs});
    for (uint32_t j = 0; j < pack; j++) {
        TtValue *index = j ? tt_make_with_bits(b, TT_OP_ADDI, loop.counter, j) : loop.counter;
        // A tile with fewer lanes than a pack repeats them.
        indices[j] = j < shape->count ? index : indices[j % shape->count];
    }
    for (uint32_t i = 0; i < ins * pack; i++)
        lanes[i] = tt_make_element(b, flat[i / pack], indices[i % pack]);
    TtOperands mapped = tt_lower_own_region(l, 0, (TtOperands){lanes, ins * pack});
    if (mapped.count != outs * pack)
        tt_lower_fail(l, "its body must give %u values", outs * pack);
    for (uint32_t i = 0; !b->failed && i < outs * pack; i++) {
        TtValue *tile = i % pack ? tiles[i / pack] : loop.carried.values[i / pack];
        tiles[i / pack] = i % pack < shape->count
                              ? tt_make_with_element(b, tile, indices[i % pack], mapped.values[i])
                              : tile;
    }
    TtOperands results = tt_lower_end_loop(l, &loop, (TtOperands){tiles, outs});
    for (uint32_t i = 0; i < results.count; i++)
        tiles[i] = tt_make_reshape(b, results.values[i], shape->rank, shape->shape);
    return tt_lower_results(l, (TtOperands){tiles, outs});
}

const TtLowerRule tt_control_rules[] = {
    {"scf.if", tt_lower_if, 1, 1, 0, 0},
    {"scf.for", lower_for, 3, TT_ANY_COUNT, 0, 0},
    {"scf.while", lower_while, 0, TT_ANY_COUNT, 0, 0},
    {"scf.execute_region", lower_in_place, 0, 0, 0, 0},
    {"tt.call", lower_call, 0, TT_ANY_COUNT, 0, 0},
    {"tt.reduce", tt_lower_combine, 1, UINT16_MAX, TT_OP_REDUCE, 0},
    {"tt.scan", tt_lower_combine, 1, UINT16_MAX, TT_OP_SCAN, 0},
    {"tt.map_elementwise", lower_map, 1, UINT16_MAX, 0, 0},
    {0},
};
