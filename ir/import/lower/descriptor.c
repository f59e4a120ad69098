// Tensor descriptors, whose blocks become tiles of pointers.
#include "ir/import/lower/lower.h"

// A descriptor passes through control flow as a tile of i64 with these lanes. Where its parts are
// known they are used instead, and the tile is dropped.
enum {
    BASE,
    PADS_WITH_NAN,
    ROUNDS_TO_TF32,
    SIZES,
    STRIDES = SIZES + TT_MAX_DESCRIPTOR_RANK,
    PACKED_LANES = 16
};

typedef struct {
    const TtValue *packed;
    TtDescriptor parts;
} KnownDescriptor;

static TtValue *pack(TtBuilder *b, TtValue *packed, int lane, TtValue *part) {
    if (!part)
        return packed;
    part = tt_make_resize(b, tt_make_bits(b, part), TT_I64, false);
    return tt_make_with_element(b, packed, tt_make_i32(b, lane), part);
}

TtValue *tt_lower_descriptor(TtLowering *l, const TtDescriptor *parts, int rank) {
    TtBuilder *b = &l->b;
    TtValue *packed = tt_make_zero(b, tt_build_tile_type(b, TT_I64, 1, &(int64_t){PACKED_LANES}));
    packed = pack(b, packed, BASE, parts->base);
    packed = pack(b, packed, PADS_WITH_NAN, parts->pads_with_nan);
    packed = pack(b, packed, ROUNDS_TO_TF32, parts->rounds_to_tf32);
    for (int axis = 0; axis < rank; axis++) {
        packed = pack(b, packed, SIZES + axis, parts->sizes[axis]);
        packed = pack(b, packed, STRIDES + axis, parts->strides[axis]);
    }
    KnownDescriptor *known = TT_NEW(&l->reader->scratch, KnownDescriptor, 1);
    if (known)
        *known = (KnownDescriptor){packed, *parts};
    void **slot =
        known ? tt_map_put(&l->descriptors, (const void *)&known->packed, sizeof(void *)) : NULL;
    if (slot)
        *slot = known;
    b->failed |= !slot;
    return packed;
}

static TtValue *unpack(TtBuilder *b, TtValue *packed, int lane, TtElement element) {
    return tt_make_resize(b, tt_make_element(b, packed, tt_make_i32(b, lane)), element, false);
}

static TtDescriptor parts_of(TtLowering *l, TtValue *packed, const TtType *block) {
    TtBuilder *b = &l->b;
    const KnownDescriptor *known =
        tt_map_get(&l->descriptors, (const void *)&packed, sizeof(void *));
    if (known && known->parts.sizes[block->rank - 1])
        return known->parts;
    TtDescriptor parts;
    parts.base = TT_BUILD(b, TT_OP_INT_TO_PTR, tt_build_pointer_type(b, block->element, 0, NULL),
                          unpack(b, packed, BASE, TT_I64));
    parts.pads_with_nan = unpack(b, packed, PADS_WITH_NAN, TT_I1);
    parts.rounds_to_tf32 = unpack(b, packed, ROUNDS_TO_TF32, TT_I1);
    for (int axis = 0; axis < TT_MAX_DESCRIPTOR_RANK; axis++) {
        parts.sizes[axis] = unpack(b, packed, SIZES + axis, TT_I64);
        parts.strides[axis] = unpack(b, packed, STRIDES + axis, TT_I64);
    }
    return parts;
}

TtDescribedBlock tt_lower_locate(TtLowering *l, TtValue *descriptor, const TtType *type,
                                 TtValue *const *starts) {
    TtBuilder *b = &l->b;
    TtDescribedBlock block = {.parts = parts_of(l, descriptor, type)};
    TtType so_far = {.rank = type->rank};
    for (int axis = 0; axis < type->rank; axis++)
        so_far.shape[axis] = 1;
    TtValue *pointers = block.parts.base, *mask = NULL;
    for (int axis = 0; axis < type->rank; axis++) {
        TtValue *index = tt_make_resize(b, starts[axis], TT_I64, true);
        if (index->type->rank == 0) {
            TtValue *iota = tt_make_iota(b, TT_I64, type->shape[axis]);
            index = tt_make_binary(b, TT_OP_ADDI, tt_make_broadcast(b, index, iota->type), iota);
        }
        so_far.shape[axis] = (int64_t)index->type->count;
        index = tt_make_along(b, index, type->rank, axis);
        TtValue *size = tt_make_broadcast(b, block.parts.sizes[axis], index->type);
        TtValue *inside =
            tt_make_broadcast(b, tt_build_compare(b, TT_LT, false, index, size), &so_far);
        mask = mask ? tt_make_binary(b, TT_OP_ANDI, tt_make_broadcast(b, mask, &so_far), inside)
                    : inside;
        TtValue *stride = tt_make_broadcast(b, block.parts.strides[axis], index->type);
        TtValue *offsets =
            tt_make_broadcast(b, tt_make_binary(b, TT_OP_MULI, index, stride), &so_far);
        pointers =
            tt_make_binary(b, TT_OP_OFFSET, tt_make_broadcast(b, pointers, &so_far), offsets);
    }
    block.access = (TtAccessOperands){.pointers = pointers, .mask = mask};
    block.shape = tt_build_type_like(b, type->element, &so_far);
    return block;
}
