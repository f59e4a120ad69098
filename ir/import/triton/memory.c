// Loads, stores, atomics and barriers, through pointers and through tensor descriptors.
#include "ir/import/triton/lower.h"

static TtValue *lower_barrier(TtLowering *l, const TtLowerRule *rule, TtValue *const *x) {
    (void)rule, (void)x;
    tt_lower_barrier(l);
    return NULL;
}

// Launches run one after another, so none has to wait for the one before it.
static TtValue *lower_nothing(TtLowering *l, const TtLowerRule *rule, TtValue *const *x) {
    (void)l, (void)rule, (void)x;
    return NULL;
}

// PTX treats a volatile load as a relaxed one.
static TtValue *lower_load(TtLowering *l, const TtLowerRule *rule, TtValue *const *x) {
    TtOp *op = tt_lower_access(l, rule->kind,
                               (TtAccessOperands){.pointers = x[0],
                                                  .mask = tt_lower_optional(l, x, 1),
                                                  .padding = tt_lower_optional(l, x, 2)});
    if (tt_lower_flag(l, "isVolatile", false))
        tt_lower_set_order(op, TT_RELAXED, TT_SCOPE_SYSTEM);
    return op->results;
}

static TtValue *lower_store(TtLowering *l, const TtLowerRule *rule, TtValue *const *x) {
    tt_lower_access(
        l, rule->kind,
        (TtAccessOperands){.pointers = x[0], .written = x[1], .mask = tt_lower_optional(l, x, 2)});
    return NULL;
}

// ---- Atomics ----

typedef struct {
    TtMemoryOrder order;
    TtScope scope;
} Ordering;

static Ordering read_ordering(TtLowering *l, uint32_t first_word) {
    static const char ORDERS[] = "relaxed acquire release acq_rel";
    static const char SCOPES[] = "cta gpu sys";
    int order = TT_RELAXED + tt_lower_word(l, first_word, ORDERS);
    return (Ordering){(TtMemoryOrder)order, (TtScope)tt_lower_word(l, first_word + 1, SCOPES)};
}

// From 3.9 on, a release waits for every thread of the program, and they all wait for an acquire.
// They always did wait for a scalar, which one thread fetches for all.
static TtOp *build_ordered(TtLowering *l, TtOpKind kind, Ordering ordering,
                           TtAccessOperands operands) {
    bool both = ordering.order == TT_ACQ_REL;
    if (tt_triton(l)->atomics_have_barriers && (both || ordering.order == TT_RELEASE))
        tt_lower_barrier(l);
    TtOp *op = tt_lower_access(l, kind, operands);
    tt_lower_set_order(op, ordering.order, ordering.scope);
    if ((tt_triton(l)->atomics_have_barriers || operands.pointers->type->rank == 0) &&
        (both || ordering.order == TT_ACQUIRE))
        tt_lower_barrier(l);
    return op;
}

static TtValue *lower_rmw(TtLowering *l, const TtLowerRule *rule, TtValue *const *x) {
    static const char MODES[] = "and or xor add fadd max min umax umin exch";
    TtAtomicMode mode = (TtAtomicMode)tt_lower_word(l, 0, MODES);
    TtOp *op = build_ordered(
        l, rule->kind, read_ordering(l, 1),
        (TtAccessOperands){.pointers = x[0], .written = x[1], .mask = tt_lower_optional(l, x, 2)});
    op->attributes.atomic_mode = mode;
    return op->results;
}

static TtValue *lower_cas(TtLowering *l, const TtLowerRule *rule, TtValue *const *x) {
    TtAccessOperands operands = {
        .pointers = x[0], .compare = x[1], .written = x[2], .mask = tt_lower_optional(l, x, 3)};
    return build_ordered(l, rule->kind, read_ordering(l, 0), operands)->results;
}

static TtValue *lower_atomic_load(TtLowering *l, const TtLowerRule *rule, TtValue *const *x) {
    TtAccessOperands operands = {.pointers = x[0], .mask = tt_lower_optional(l, x, 1)};
    return build_ordered(l, rule->kind, read_ordering(l, 0), operands)->results;
}

static TtValue *lower_atomic_store(TtLowering *l, const TtLowerRule *rule, TtValue *const *x) {
    build_ordered(
        l, rule->kind, read_ordering(l, 0),
        (TtAccessOperands){.pointers = x[0], .written = x[1], .mask = tt_lower_optional(l, x, 2)});
    return NULL;
}

// Waits for each lane in turn. With a timeout, which may pass at any moment, it looks once.
static TtValue *lower_poll(TtLowering *l, const TtLowerRule *rule, TtValue *const *x) {
    TtBuilder *b = &l->b;
    Ordering ordering = read_ordering(l, 0);
    if (tt_lower_optional(l, x, 2)) {
        TtOp *load = build_ordered(l, rule->kind, ordering, (TtAccessOperands){.pointers = x[0]});
        return tt_build_compare(b, TT_EQ, false, load->results, x[1]);
    }
    TtValue *pointers = tt_make_flat(b, x[0]), *expected = tt_make_flat(b, x[1]);
    TtCountedLoop lanes = tt_lower_begin_loop(l, (int64_t)x[0]->type->count, 1, TT_NO_VALUES);
    TtAccessOperands lane = {.pointers = tt_make_element(b, pointers, lanes.counter)};
    expected = tt_make_element(b, expected, lanes.counter);
    TtOp *wait = tt_build_op(b, TT_OP_LOOP, TT_NO_TYPES, TT_NO_VALUES);
    TtInsertPoint outer = tt_build_enter(b, wait->regions, TT_NO_TYPES);
    TtValue *seen = build_ordered(l, rule->kind, ordering, lane)->results;
    TtOp *test = tt_build_op(b, TT_OP_IF, TT_NO_TYPES,
                             TT_VALUES(tt_build_compare(b, TT_EQ, false, seen, expected)));
    tt_build_op(b, TT_OP_CONTINUE, TT_NO_TYPES, TT_NO_VALUES);
    tt_build_enter(b, test->regions, TT_NO_TYPES);
    tt_build_op(b, TT_OP_BREAK, TT_NO_TYPES, TT_NO_VALUES);
    b->at = outer;
    tt_lower_end_loop(l, &lanes, TT_NO_VALUES);
    return tt_build_splat(b, tt_build_type_like(b, TT_I1, x[0]->type), 1);
}

// ---- Descriptors ----

const TtType *tt_lower_block_type(TtLowering *l, const TtMlirType *type) {
    if (!type->inner || (type->name.length && !tt_lexeme_is(&type->name, "!tt.tensordesc")))
        return NULL;
    const TtType *block = tt_lower_type(l, type->shape.count ? type : type->inner);
    if (block->rank == 0 || block->rank > TT_MAX_DESCRIPTOR_RANK || block->element == TT_PTR)
        tt_lower_fail(l, "a descriptor's block has numbers on 1 to %d axes",
                      TT_MAX_DESCRIPTOR_RANK);
    return l->b.failed ? NULL : block;
}

static TtValue *lower_make_descriptor(TtLowering *l, const TtLowerRule *rule, TtValue *const *x) {
    enum { PAD_ZERO = 1, PAD_NAN };
    (void)rule;
    TtBuilder *b = &l->b;
    int rank = (int)l->op->operands.count / 2;
    bool pads_with_nan = tt_mlir_lookup(&l->op->attributes, "padding") &&
                         tt_lower_integer(l, "padding", PAD_ZERO, PAD_NAN) == PAD_NAN;
    if (l->op->operands.count % 2 == 0)
        return tt_lower_fail(l, "it needs a size and a stride for each axis");
    const TtType *flag = tt_build_tile_type(b, TT_I1, 0, NULL);
    TtDescriptor parts = {.base = x[0], .pads_with_nan = tt_build_splat(b, flag, pads_with_nan)};
    parts.rounds_to_tf32 = tt_build_splat(b, flag, 0);
    for (int axis = 0; axis < rank; axis++) {
        parts.sizes[axis] = tt_make_resize(b, x[1 + axis], TT_I64, true);
        parts.strides[axis] = tt_make_resize(b, x[1 + rank + axis], TT_I64, true);
    }
    return tt_lower_descriptor(l, &parts, rank);
}

static bool locate_block(TtLowering *l, TtValue *const *x, uint32_t starts,
                         TtDescribedBlock *block) {
    const TtMlirType *written = tt_lower_written(l, 0);
    const TtType *type = written ? tt_lower_block_type(l, written) : NULL;
    if (!type || starts != (uint32_t)type->rank)
        return !tt_lower_fail(l, "it needs a descriptor, and an index for each of its axes");
    *block = tt_lower_locate(l, x[0], type, x + 1);
    return !l->b.failed;
}

// `if_set` or `if_clear`, by a flag that is nearly always a constant.
static TtValue *choose(TtBuilder *b, TtValue *flag, TtValue *if_set, TtValue *if_clear) {
    if (!b->failed && flag->op && flag->op->kind == TT_OP_CONSTANT)
        return tt_element_get(TT_I1, flag->op->attributes.value.data, 0) ? if_set : if_clear;
    return tt_make_select(b, tt_make_broadcast(b, flag, if_set->type), if_set, if_clear);
}

static TtValue *lower_descriptor_load(TtLowering *l, const TtLowerRule *rule, TtValue *const *x) {
    TtBuilder *b = &l->b;
    TtDescribedBlock block;
    if (!locate_block(l, x, l->op->operands.count - 1, &block))
        return NULL;
    TtElement element = block.shape->element;
    TtValue *zero = tt_make_zero(b, block.shape);
    TtValue *nan =
        tt_is_float(element) ? tt_build_splat(b, block.shape, tt_format(element)->nan) : zero;
    block.access.padding = choose(b, block.parts.pads_with_nan, nan, zero);
    TtValue *tile = tt_build_access(b, rule->kind, &block.access)->results;
    if (element == TT_F32) {
        TtValue *narrow = tt_make_ftof(b, tile, TT_TF32, TT_ROUND_NEAREST_EVEN);
        narrow = tt_make_ftof(b, narrow, TT_F32, TT_ROUND_NEAREST_EVEN);
        tile = choose(b, block.parts.rounds_to_tf32, narrow, tile);
    }
    const TtType *result = tt_lower_result_type(l, 0);
    return tt_make_reshape(b, tile, result->rank, result->shape);
}

// The descriptor's type says whether its integers are signed.
static TtAtomicMode reduction_mode(TtLowering *l, TtElement element) {
    static const char KINDS[] = "and or xor add max min";
    static const TtAtomicMode MODES[] = {TT_ATOMIC_AND, TT_ATOMIC_OR,  TT_ATOMIC_XOR,
                                         TT_ATOMIC_ADD, TT_ATOMIC_MAX, TT_ATOMIC_MIN};
    TtAtomicMode mode = MODES[tt_lower_word(l, 0, KINDS)];
    if (mode == TT_ATOMIC_ADD && tt_is_float(element))
        return TT_ATOMIC_ADDF;
    if (mode >= TT_ATOMIC_MAX && tt_lower_is_unsigned(l->op->types.items[0]))
        return mode == TT_ATOMIC_MAX ? TT_ATOMIC_UMAX : TT_ATOMIC_UMIN;
    return mode;
}

static void reduce_into(TtLowering *l, TtAccessOperands access, TtAtomicMode mode) {
    TtOp *op = tt_build_access(&l->b, TT_OP_ATOMIC_RMW_TKO, &access);
    tt_lower_set_order(op, TT_RELAXED, TT_SCOPE_DEVICE);
    op->attributes.atomic_mode = mode;
}

// A float's bits are ordered as a signed integer if it is positive, and in reverse as an unsigned
// one if it is negative.
static void reduce_extremum(TtLowering *l, TtAccessOperands access, TtAtomicMode mode) {
    TtBuilder *b = &l->b;
    TtValue *is_number = tt_build_compare(b, TT_EQ, false, access.written, access.written);
    TtValue *mask = tt_make_binary(b, TT_OP_ANDI, access.mask, is_number);
    TtValue *bits = access.written = tt_make_bits(b, access.written);
    const TtType *type = bits->type;
    access.pointers =
        TT_BUILD(b, TT_OP_PTR_TO_PTR,
                 tt_build_pointer_type(b, type->element, type->rank, type->shape), access.pointers);
    access.mask = tt_make_binary(b, TT_OP_ANDI, mask, tt_make_test(b, TT_GE, true, bits, 0));
    reduce_into(l, access, mode);
    access.mask = tt_make_binary(b, TT_OP_XORI, mask, access.mask);
    reduce_into(l, access, mode == TT_ATOMIC_MAX ? TT_ATOMIC_UMIN : TT_ATOMIC_UMAX);
}

static TtValue *lower_descriptor_store(TtLowering *l, const TtLowerRule *rule, TtValue *const *x) {
    uint32_t last = l->op->operands.count - 1;
    TtDescribedBlock block;
    if (!locate_block(l, x, last - 1, &block))
        return NULL;
    block.access.written = tt_make_reshape(&l->b, x[last], block.shape->rank, block.shape->shape);
    if (rule->kind == TT_OP_STORE_PTR_TKO) {
        tt_build_access(&l->b, rule->kind, &block.access);
        return NULL;
    }
    TtAtomicMode mode = reduction_mode(l, block.shape->element);
    bool compares_floats = mode >= TT_ATOMIC_MAX && tt_is_float(block.shape->element);
    (compares_floats ? reduce_extremum : reduce_into)(l, block.access, mode);
    return NULL;
}

enum { MOST_INDEXED = 1 + TT_MAX_DESCRIPTOR_RANK };

const TtLowerRule tt_memory_rules[] = {
    {"tt.load", lower_load, 1, 3, TT_OP_LOAD_PTR_TKO, 0},
    {"tt.store", lower_store, 2, 3, TT_OP_STORE_PTR_TKO, 0},
    {"tt.atomic_rmw", lower_rmw, 2, 3, TT_OP_ATOMIC_RMW_TKO, 0},
    {"tt.atomic_cas", lower_cas, 3, 4, TT_OP_ATOMIC_CAS_TKO, 0},
    {"tt.atomic_load", lower_atomic_load, 1, 2, TT_OP_LOAD_PTR_TKO, 0},
    {"tt.atomic_store", lower_atomic_store, 2, 3, TT_OP_STORE_PTR_TKO, 0},
    {"tt.atomic_poll", lower_poll, 2, 3, TT_OP_LOAD_PTR_TKO, 0},
    {"tt.make_tensor_descriptor", lower_make_descriptor, 3, 1 + 2 * TT_MAX_DESCRIPTOR_RANK, 0, 0},
    {"tt.descriptor_load", lower_descriptor_load, 2, MOST_INDEXED, TT_OP_LOAD_PTR_TKO, 0},
    {"tt.descriptor_gather", lower_descriptor_load, 3, 3, TT_OP_LOAD_PTR_TKO, 0},
    {"tt.descriptor_store", lower_descriptor_store, 3, MOST_INDEXED + 1, TT_OP_STORE_PTR_TKO, 0},
    {"tt.descriptor_scatter", lower_descriptor_store, 4, 4, TT_OP_STORE_PTR_TKO, 0},
    {"tt.descriptor_reduce", lower_descriptor_store, 3, MOST_INDEXED + 1, TT_OP_ATOMIC_RMW_TKO, 0},
    {"gpu.barrier", lower_barrier, 0, 0, 0, 0},
    {"ttg.barrier", lower_barrier, 0, 0, 0, 0},
    {"ttg.local_barrier", lower_barrier, 0, 0, 0, 0},
    {"tt.grid_dependency_wait", lower_nothing, 0, 0, 0, 0},
    {"tt.grid_dependency_launch_dependents", lower_nothing, 0, 0, 0, 0},
    {0},
};
