// Atomics whose outcome no order changes. Either each lane has an address to itself, and what it
// found there is used; or lanes and blocks meet, the updates commute, and only their sum is seen.
#include "harness/hunt/generate/fuzzer.h"

typedef struct {
    TtOpKind kind;
    TtAtomicMode mode;
    TtPlaceNeeds needs;
} Atomic;

static TtElement choose_element(TtFuzzer *f, const Atomic *atomic) {
    TtSet set = TT_SET(TT_I32) | TT_SET(TT_I64);
    if (atomic->kind == TT_OP_ATOMIC_CAS_TKO || atomic->mode == TT_ATOMIC_XCHG)
        set |= TT_SET(TT_F32) | TT_SET(TT_F64);
    else if (atomic->mode == TT_ATOMIC_ADDF)
        set = TT_FZ_BASIC_FLOATS & ~(f->version < TT_V13_3 ? TT_SET(TT_BF16) : 0);
    return (TtElement)tt_fz_member(f, set & ~(f->is_portable ? TT_SET(TT_I64) | f->banned : 0));
}

static Atomic plan(TtFuzzer *f, TtOpKind kind) {
    Atomic atomic = {.kind = kind, .needs.stem = "atomic"};
    TtAtomicMode last = kind == TT_OP_ATOMIC_RMW_TKO ? TT_ATOMIC_XCHG : TT_ATOMIC_UMIN;
    if (kind != TT_OP_ATOMIC_CAS_TKO)
        atomic.mode = tt_fz_chance(f, 20) ? TT_ATOMIC_ADDF : tt_fz_between(f, 0, (int)last);
    TtElement element = choose_element(f, &atomic);
    const TtType *type = tt_fz_any_tile(f, element, kind == TT_OP_ATOMIC_RED_VIEW_TKO);
    atomic.needs.type = type;
    atomic.needs.is_exclusive =
        kind == TT_OP_ATOMIC_CAS_TKO || atomic.mode == TT_ATOMIC_XCHG || tt_fz_chance(f, 40);
    if (kind == TT_OP_ATOMIC_CAS_TKO) // few values, so that many comparisons succeed
        atomic.needs.contents = (TtContents){TT_FZ_WHOLE, 1};
    if (atomic.mode == TT_ATOMIC_ADDF && !atomic.needs.is_exclusive) {
        size_t lanes = kind == TT_OP_ATOMIC_RMW_TKO ? type->count : 1;
        size_t bound = tt_fz_whole_limit(element) / (1 + lanes * f->blocks * f->scope.repeats);
        atomic.needs.is_exclusive = bound == 0;
        if (bound)
            atomic.needs.contents = (TtContents){TT_FZ_WHOLE, bound < 50 ? (uint32_t)bound : 50};
    }
    return atomic;
}

static TtTerm *make_value(TtFuzzer *f, const Atomic *atomic) {
    const TtPlaceNeeds *needs = &atomic->needs;
    if (needs->contents.kind != TT_FZ_WHOLE)
        return tt_fz_operand(f, needs->type);
    return tt_is_float(needs->type->element) ? tt_fz_whole(f, needs->type, needs->contents.bound)
                                             : tt_fz_fresh(f, needs->type, needs->contents);
}

static TtOp *emit_atomic(TtFuzzer *f, const Atomic *atomic, TtTerms *operands) {
    bool is_ordered = f->scope.token && (f->scope.repeats > 1 || tt_fz_chance(f, 50));
    tt_fz_add(operands, is_ordered ? f->scope.token : NULL);
    uint32_t count = (uint32_t)tt_op_info(atomic->kind)->results;
    TtOp *op = tt_fz_op(f, atomic->kind, count, operands);
    TtTerm *token = tt_fz_result(f, op, count - 1, tt_fz_token_type(f));
    if (is_ordered)
        f->scope.token = token;
    bool is_view = atomic->kind == TT_OP_ATOMIC_RED_VIEW_TKO;
    TtAttributes *attributes = &op->attributes;
    attributes->atomic_mode = atomic->mode;
    attributes->memory_order = tt_fz_between(f, TT_RELAXED, is_view ? TT_RELAXED : TT_ACQ_REL);
    attributes->scope =
        tt_fz_between(f, atomic->needs.is_exclusive ? TT_SCOPE_BLOCK : TT_SCOPE_DEVICE,
                      is_view ? TT_SCOPE_DEVICE : TT_SCOPE_SYSTEM);
    return op;
}

static void update_view(TtFuzzer *f, const Atomic *atomic) {
    // The tiles of a strided view may overlap, which the bound on a sum does not allow for.
    bool is_strided = atomic->mode != TT_ATOMIC_ADDF && tt_fz_chance(f, 25);
    TtPlace place =
        tt_fz_view_place(f, &atomic->needs, is_strided ? TT_STRIDED_VIEW : TT_PARTITION_VIEW);
    TtTerms operands = {0};
    tt_fz_add(&operands, place.view);
    tt_fz_add_many(&operands, place.indices, (uint32_t)place.type->rank);
    tt_fz_add(&operands, make_value(f, atomic));
    emit_atomic(f, atomic, &operands);
}

static void update_pointers(TtFuzzer *f, const Atomic *atomic) {
    TtPlace place = tt_fz_pointer_place(f, &atomic->needs);
    TtTerms operands = {0};
    tt_fz_add(&operands, place.pointers);
    if (atomic->kind == TT_OP_ATOMIC_CAS_TKO)
        tt_fz_add(&operands, make_value(f, atomic));
    TtTerm *value = make_value(f, atomic);
    tt_fz_add(&operands, value);
    tt_fz_add(&operands, place.mask);
    TtTerm *old = tt_fz_result(f, emit_atomic(f, atomic, &operands), 0, place.type);
    if (place.mask && atomic->needs.is_exclusive && atomic->kind == TT_OP_ATOMIC_RMW_TKO)
        old = tt_fz_select(f, place.mask, old, value);
    if (atomic->needs.is_exclusive)
        tt_fz_keep(f, old);
}

void tt_fz_atomic_step(TtFuzzer *f, TtOpKind kind) {
    if (!tt_fz_may_store(f))
        return;
    if (kind == TT_OP_ATOMIC_CAS_TKO && tt_fz_chance(f, 50))
        kind = TT_OP_ATOMIC_RMW_TKO; // which has ten modes to cover
    Atomic atomic = plan(f, kind);
    if (kind == TT_OP_ATOMIC_RED_VIEW_TKO)
        update_view(f, &atomic);
    else
        update_pointers(f, &atomic);
}
