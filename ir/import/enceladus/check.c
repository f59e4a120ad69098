// What a kernel promises, asserts and prints.
#include "ir/import/enceladus/lower.h"

// ---- Hints ----

static void assume_multiple(TtLowering *l, TtValue *x, int64_t divisor) {
    tt_lower_assume(l, x, (TtAssumption){.kind = TT_DIV_BY, .divisor = (uint64_t)divisor});
}

// Each value is a multiple, or follows on from one in its run of `length` lanes. So it is no
// further past a multiple than it is into its run.
static void assume_runs_start_at(TtLowering *l, TtValue *x, int axis, int64_t length,
                                 int64_t divisor) {
    enum { KNOWN_ALIGNMENT = 16 }; // the rest of an address is not the GPU's
    TtBuilder *b = &l->b;
    const TtType *type = x->type;
    uint64_t unit = 1;
    if (type->element == TT_PTR) {
        divisor = divisor < KNOWN_ALIGNMENT ? divisor : KNOWN_ALIGNMENT;
        unit = tt_format(type->pointee)->bytes;
        x = tt_make_bits(b, x);
    }
    if (type->rank) {
        TtValue *reach = tt_make_iota(b, TT_I64, type->shape[axis]);
        reach = tt_make_with_bits(b, TT_OP_ANDI, reach, (uint64_t)length - 1);
        reach = tt_make_along(b, tt_make_with_bits(b, TT_OP_MULI, reach, unit), type->rank, axis);
        TtValue *excess = tt_make_with_bits(b, TT_OP_ANDI, x, (uint64_t)divisor - 1);
        x = tt_make_replace(
            b, tt_build_compare(b, TT_LE, false, excess, tt_make_broadcast(b, reach, type)), 0, x);
    }
    assume_multiple(l, x, divisor);
}

// The compiler relies on the largest power of two that divides each of the `values`.
static TtValue *lower_hint(TtLowering *l, const TtLowerRule *rule, TtValue *const *x) {
    (void)rule;
    const TtType *type = x[0]->type;
    bool is_contiguity = tt_enceladus_choice(l, "kind", "multiple_of max_contiguous");
    TtIntegers values = tt_lower_integers(l, "values");
    if (values.count != (type->rank ? (size_t)type->rank : 1))
        return tt_lower_fail(l, "it needs one of its `values` for each axis");
    TtValue *claimed = type->element == TT_PTR ? x[0] : tt_enceladus_i64(l, x, 0);
    for (int axis = 0; axis < (int)values.count; axis++) {
        if (values.items[axis] <= 0)
            return tt_lower_fail(l, "its `values` must be positive");
        int64_t power = values.items[axis] & -values.items[axis];
        int64_t length = !type->rank ? 1 : power < type->shape[axis] ? power : type->shape[axis];
        TtAssumption runs = {.kind = TT_DIV_BY, .divisor = 1, .every = length, .along = axis};
        runs.has_every = runs.has_along = true;
        if (is_contiguity && length > 1)
            tt_lower_assume(l, claimed, runs);
        else if (!is_contiguity && power > 1)
            assume_runs_start_at(l, claimed, axis, length, power);
    }
    return x[0];
}

// ---- Asserts and prints ----

static TtValue *lower_assert(TtLowering *l, const TtLowerRule *rule, TtValue *const *x) {
    TtValue *holds = x[0], *mask = tt_lower_optional(l, x, 1);
    if (mask)
        holds = tt_make_select(&l->b, mask, holds, tt_build_splat(&l->b, holds->type, 1));
    TtString message = tt_lower_string(l, "msg");
    tt_build_op(&l->b, rule->kind, TT_NO_TYPES, TT_VALUES(holds))->attributes.string = message;
    return NULL;
}

static void put_prefix(TtText *format, TtString prefix) {
    while (prefix.length && strchr(" \t\n\v\f\r", prefix.data[prefix.length - 1]))
        prefix.length--;
    if (prefix.length == 0)
        return;
    tt_text_putc(format, ' ');
    tt_lower_put_literally(format, prefix);
    tt_text_puts(format, prefix.data[prefix.length - 1] == ':' ? "" : ":");
}

static TtValue *put_value(TtLowering *l, TtText *format, uint32_t operand, TtValue *element) {
    bool is_signed = tt_enceladus_is_signed(l, operand);
    bool is_float = tt_is_float(element->type->element);
    tt_text_puts(format, is_float ? " %f" : is_signed ? " %lld" : " %llu");
    return is_float ? element : tt_make_resize(&l->b, element, TT_I64, is_signed);
}

// A line for each element, with every operand: `pid (0, 0, 0) idx (3) x: 1.500000 7`.
static TtValue *lower_print(TtLowering *l, const TtLowerRule *rule, TtValue *const *x) {
    (void)rule;
    TtBuilder *b = &l->b;
    TtString prefix = tt_lower_string(l, "prefix");
    uint32_t operands = l->op->operands.count, count = 0;
    const TtType *i32 = tt_build_tile_type(b, TT_I32, 0, NULL), *shape = i32;
    TtValue **values = tt_lower_values(l, 3 + TT_MAX_RANK + (size_t)operands);
    if (!values || tt_lower_marker(l, prefix, x))
        return NULL;
    for (uint32_t i = 0; i < operands; i++) {
        if (shape->rank && x[i]->type->rank && !tt_same_shape(shape, x[i]->type))
            return tt_lower_fail(l, "its tiles must have one shape");
        shape = x[i]->type->rank ? x[i]->type : shape;
    }
    TtOp *ids = tt_build_op(b, TT_OP_GET_TILE_BLOCK_ID, TT_TYPES(i32, i32, i32), TT_NO_VALUES);
    for (; count < 3; count++)
        values[count] = tt_build_result(b, ids, count);
    TtCountedLoop loop = tt_lower_begin_loop(l, (int64_t)shape->count, 1, TT_NO_VALUES);
    TtText format = {0};
    tt_text_puts(&format, "pid (%d, %d, %d)");
    for (int axis = 0; axis < shape->rank; axis++) {
        tt_text_printf(&format, "%s%%d%s", axis ? ", " : " idx (",
                       axis + 1 < shape->rank ? "" : ")");
        values[count++] = tt_lower_lane_index(l, loop.counter, shape, axis);
    }
    put_prefix(&format, prefix);
    for (uint32_t i = 0; i < operands; i++) {
        TtValue *element =
            x[i]->type->rank ? tt_make_element(b, tt_make_flat(b, x[i]), loop.counter) : x[i];
        values[count++] = put_value(l, &format, i, element);
    }
    tt_lower_print(l, &format, (TtOperands){values, count});
    tt_lower_end_loop(l, &loop, TT_NO_VALUES);
    return NULL;
}

const TtLowerRule tt_enceladus_check_rules[] = {
    {"hint", lower_hint, 1, 1, 0, 0},
    {"assert", lower_assert, 1, 2, TT_OP_ASSERT, 0},
    {"print", lower_print, 0, UINT16_MAX, 0, 0},
    {0},
};
