// Loads, stores, atomics and descriptors.
#include "ir/import/enceladus/lower.h"

static TtValue *lower_load(TtLowering *l, const TtLowerRule *rule, TtValue *const *x) {
    TtAccessOperands operands = {.pointers = x[0],
                                 .mask = tt_lower_optional(l, x, 1),
                                 .padding = tt_lower_optional(l, x, 2)};
    return tt_lower_access(l, rule->kind, operands)->results;
}

static TtValue *lower_store(TtLowering *l, const TtLowerRule *rule, TtValue *const *x) {
    tt_lower_access(
        l, rule->kind,
        (TtAccessOperands){.pointers = x[0], .written = x[1], .mask = tt_lower_optional(l, x, 2)});
    return NULL;
}

static TtValue *lower_barrier(TtLowering *l, const TtLowerRule *rule, TtValue *const *x) {
    (void)rule, (void)x;
    tt_lower_barrier(l);
    return NULL;
}

// ---- Atomics, which are all relaxed ----

static TtValue *update(TtLowering *l, TtAccessOperands access, TtAtomicMode mode) {
    TtOp *op = tt_lower_access(l, TT_OP_ATOMIC_RMW_TKO, access);
    tt_lower_set_order(op, TT_RELAXED, TT_SCOPE_DEVICE);
    op->attributes.atomic_mode = mode;
    return op->results;
}

static TtValue *swap(TtLowering *l, TtAccessOperands access) {
    TtOp *op = tt_lower_access(l, TT_OP_ATOMIC_CAS_TKO, access);
    tt_lower_set_order(op, TT_RELAXED, TT_SCOPE_DEVICE);
    return op->results;
}

// A float's bits are ordered as a signed integer if it is positive, and in reverse as an unsigned
// one if it is negative.
static TtValue *update_by_sign(TtLowering *l, TtAccessOperands access, bool is_max) {
    TtBuilder *b = &l->b;
    TtValue *all = access.mask, *is_positive = tt_make_test(b, TT_GE, true, access.written, 0);
    access.mask = tt_make_binary(b, TT_OP_ANDI, all, is_positive);
    TtValue *old = update(l, access, is_max ? TT_ATOMIC_MAX : TT_ATOMIC_MIN);
    access.mask = tt_make_binary(b, TT_OP_XORI, all, access.mask);
    return tt_make_select(b, is_positive, old,
                          update(l, access, is_max ? TT_ATOMIC_UMIN : TT_ATOMIC_UMAX));
}

// `fmax` or `fmin`, for which a NaN loses to every number. In the order of the bits, the NaNs of
// one sign win instead. So a NaN operand gets the other sign, and a winning NaN in memory is
// swapped out.
static TtValue *update_extremum(TtLowering *l, TtAccessOperands access, bool is_max) {
    TtBuilder *b = &l->b;
    TtElement element = access.written->type->element;
    TtValue *is_nan = tt_make_is_nan(b, access.written), *bits = tt_make_bits(b, access.written);
    const TtType *type = bits->type;
    access.written =
        tt_make_replace(b, is_nan, is_max ? UINT64_MAX : tt_format(element)->nan, bits);
    access.pointers =
        TT_BUILD(b, TT_OP_PTR_TO_PTR,
                 tt_build_pointer_type(b, type->element, type->rank, type->shape), access.pointers);
    TtValue *all = access.mask ? access.mask : tt_build_splat(b, is_nan->type, 1);
    access.mask = all;
    TtValue *old = tt_make_select(b, all, update_by_sign(l, access, is_max), access.written);

    uint64_t infinity = tt_float_infinity(element, !is_max);
    TtValue *stays = tt_make_test(b, TT_GT, is_max, old, infinity);
    access.mask = stays;
    access.compare = old;
    TtValue *lost = tt_build_compare(b, TT_NE, false, swap(l, access), old);
    access.mask = tt_make_binary(b, TT_OP_ANDI, stays, lost); // to another lane, which came first
    old = tt_make_select(b, access.mask, update_by_sign(l, access, is_max), old);
    return tt_make_bitcast(b, old, element);
}

static TtValue *lower_rmw(TtLowering *l, const TtLowerRule *rule, TtValue *const *x) {
    static const char WORDS[] = "and or xor add max min xchg";
    static const TtAtomicMode MODES[] = {TT_ATOMIC_AND, TT_ATOMIC_OR,  TT_ATOMIC_XOR, TT_ATOMIC_ADD,
                                         TT_ATOMIC_MAX, TT_ATOMIC_MIN, TT_ATOMIC_XCHG};
    (void)rule;
    TtAtomicMode mode = MODES[tt_enceladus_choice(l, "op", WORDS)];
    TtAccessOperands access = {
        .pointers = x[0], .written = x[1], .mask = tt_lower_optional(l, x, 2)};
    TtElement element = x[1]->type->element;
    if (x[0]->type->element != TT_PTR || x[0]->type->pointee != element)
        return tt_lower_fail(l, "it needs pointers, and values of the type that they point to");
    bool compares = mode == TT_ATOMIC_MAX || mode == TT_ATOMIC_MIN;
    if (compares && !tt_enceladus_is_signed(l, 1))
        mode = mode == TT_ATOMIC_MAX ? TT_ATOMIC_UMAX : TT_ATOMIC_UMIN;
    if (mode == TT_ATOMIC_ADD && tt_is_float(element))
        mode = TT_ATOMIC_ADDF;
    TtValue *old = compares && tt_is_float(element)
                       ? update_extremum(l, access, mode == TT_ATOMIC_MAX)
                       : update(l, access, mode);
    return access.mask ? tt_make_select(&l->b, access.mask, old, tt_make_zero(&l->b, old->type))
                       : old;
}

static TtValue *lower_cas(TtLowering *l, const TtLowerRule *rule, TtValue *const *x) {
    (void)rule;
    return swap(l, (TtAccessOperands){.pointers = x[0], .compare = x[1], .written = x[2]});
}

// ---- Descriptors ----

static TtValue *lower_make_descriptor(TtLowering *l, const TtLowerRule *rule, TtValue *const *x) {
    (void)rule;
    const TtType *block = tt_lower_result_type(l, 0);
    uint32_t rank = (uint32_t)block->rank, count = l->op->operands.count;
    if (l->b.failed || !tt_enceladus_is_descriptor(tt_mlir_op_type(l->op, count)) ||
        count != 1 + 2 * rank ||
        x[0]->type != tt_build_pointer_type(&l->b, block->element, 0, NULL))
        return tt_lower_fail(
            l, "it makes a `desc` of a pointer, and a size and a stride for each axis");
    TtDescriptor parts = {.base = x[0]};
    for (uint32_t axis = 0; axis < rank; axis++) {
        TtValue *size = tt_enceladus_i64(l, x, 1 + axis);
        parts.sizes[axis] =
            tt_make_signed(&l->b, TT_OP_MAXI, true, size, tt_make_zero(&l->b, size->type));
        parts.strides[axis] = tt_enceladus_i64(l, x, 1 + rank + axis);
    }
    return tt_lower_descriptor(l, &parts, block->rank);
}

static TtValue *lower_descriptor_access(TtLowering *l, const TtLowerRule *rule, TtValue *const *x) {
    bool stores = rule->kind == TT_OP_STORE_PTR_TKO;
    const TtType *type = tt_lower_written_type(l, 0);
    uint32_t rank = (uint32_t)type->rank;
    if (l->b.failed || !tt_enceladus_is_descriptor(tt_mlir_op_type(l->op, 0)) ||
        l->op->operands.count != 1 + rank + stores)
        return tt_lower_fail(l, "it needs a descriptor, and an offset for each of its axes");
    TtValue *starts[TT_MAX_DESCRIPTOR_RANK];
    for (uint32_t axis = 0; axis < rank; axis++) {
        if (x[1 + axis]->type->rank)
            return tt_lower_fail(l, "its offsets must be scalars");
        starts[axis] = tt_enceladus_i64(l, x, 1 + axis);
    }
    TtAccessOperands access = tt_lower_locate(l, x[0], type, starts).access;
    if (stores)
        access.written = x[1 + rank];
    else
        access.padding = tt_make_zero(&l->b, type);
    TtOp *op = tt_build_access(&l->b, rule->kind, &access);
    return stores ? NULL : op->results;
}

const TtLowerRule tt_enceladus_memory_rules[] = {
    {"load", lower_load, 1, 3, TT_OP_LOAD_PTR_TKO, 0},
    {"store", lower_store, 2, 3, TT_OP_STORE_PTR_TKO, 0},
    {"barrier", lower_barrier, 0, 0, 0, 0},
    {"atomic_rmw", lower_rmw, 2, 3, 0, 0},
    {"atomic_cas", lower_cas, 3, 3, 0, 0},
    {"make_desc", lower_make_descriptor, 3, TT_ANY_COUNT, 0, 0},
    {"desc_load", lower_descriptor_access, 2, TT_ANY_COUNT, TT_OP_LOAD_PTR_TKO, 0},
    {"desc_store", lower_descriptor_access, 3, TT_ANY_COUNT, TT_OP_STORE_PTR_TKO, 0},
    {0},
};
