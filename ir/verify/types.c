// Which types exist.
#include <inttypes.h>

#include "ir/verify/checker.h"

static bool is_number(TtElement element) {
    return (unsigned)element < TT_ELEMENT_COUNT && (TT_NUMBERS & TT_ONLY(element));
}

static bool check_tile_shape(TtChecker *c, const TtType *type) {
    int64_t count = 1;
    for (int axis = 0; axis < type->rank; axis++) {
        int64_t size = type->shape[axis];
        if (size <= 0 || !tt_is_power_of_two((uint64_t)size)) {
            tt_reject(c, "each dimension of a tile must be a power of two, but %s has %" PRId64,
                      tt_spell_type(c, type), size);
            return tt_suggest(c, "round it up, and let a mask or the edge of a view drop the rest");
        }
        if (size > TT_MAX_TILE_ELEMENTS / count)
            return tt_reject(c, "%s has more than the %" PRId64 " elements that a tile may have",
                             tt_spell_type(c, type), TT_MAX_TILE_ELEMENTS);
        count *= size;
    }
    return type->element != TT_F4E2M1FN || count % 2 == 0 ||
           tt_reject(c, "a tile of f4E2M1FN must have an even number of elements, unlike %s",
                     tt_spell_type(c, type));
}

static bool check_tile(TtChecker *c, const TtType *type) {
    if (type->element == TT_PTR && !is_number(type->pointee))
        return tt_reject(c, "a pointer must point to a number other than i4");
    if (type->bare)
        return type->element != TT_I4 || tt_reject(c, "an i4 can only be inside a tile");
    return check_tile_shape(c, type);
}

static bool check_tensor_view(TtChecker *c, const TtType *type) {
    if (!is_number(type->element))
        return tt_reject(c, "a tensor_view must hold numbers other than i4");
    for (int axis = 0; axis < type->rank; axis++)
        if ((type->shape[axis] <= 0 && type->shape[axis] != TT_DYNAMIC) ||
            (type->strides[axis] <= 0 && type->strides[axis] != TT_DYNAMIC))
            return tt_reject(c, "each size and stride must be positive or `?`, unlike those of %s",
                             tt_spell_type(c, type));
    return true;
}

static bool check_tile_view_axes(TtChecker *c, const TtType *type) {
    uint32_t mapped = 0;
    for (int axis = 0; axis < type->rank; axis++) {
        int32_t target = type->dim_map[axis];
        if (!tt_need_axis(c, "an item of dim_map", target, type->rank))
            return false;
        if (mapped >> target & 1)
            return tt_reject(c, "dim_map names axis %" PRId32 " twice", target);
        mapped |= UINT32_C(1) << target;
        if (type->kind == TT_GATHER_SCATTER_VIEW && target != axis)
            return tt_reject(c, "a gather_scatter_view cannot have a dim_map");
        if (type->kind == TT_STRIDED_VIEW &&
            (type->strides[axis] <= 0 || type->strides[axis] > INT32_MAX))
            return tt_reject(c, "a traversal stride must be a positive i32, but is %" PRId64,
                             type->strides[axis]);
    }
    return type->kind != TT_GATHER_SCATTER_VIEW ||
           tt_need_axis(c, "sparse_dim", type->sparse_dim, type->rank);
}

static bool check_alone(TtChecker *c, const TtType *type);

static bool check_tile_view(TtChecker *c, const TtType *type) {
    const TtType *tensor = type->tensor;
    if (!tensor || tensor->kind != TT_TENSOR_VIEW || tensor->element != type->element)
        return tt_reject(c, "a view must look into a tensor_view of its own element type");
    if (!check_alone(c, tensor))
        return false;
    if (type->rank == 0)
        return tt_reject(c, "the tile of a view must have at least one dimension");
    if (type->rank != tensor->rank)
        return tt_reject(c, "the tile of a view has rank %d, but its tensor_view has rank %d",
                         type->rank, tensor->rank);
    if (type->padding > TT_PAD_ZERO && !tt_is_float(type->element))
        return tt_reject(c, "the only padding_value for a view of %s is zero",
                         tt_format(type->element)->name);
    return check_tile_view_axes(c, type) && check_tile_shape(c, type);
}

static bool check_alone(TtChecker *c, const TtType *type) {
    if ((unsigned)type->kind > TT_GATHER_SCATTER_VIEW || (unsigned)type->rank > TT_MAX_RANK ||
        (unsigned)type->element >= TT_ELEMENT_COUNT || (unsigned)type->padding > TT_PAD_NEG_INF)
        return tt_reject(c, "a type has a kind, rank, element or padding that does not exist");
    switch (type->kind) {
    case TT_TILE: return check_tile(c, type);
    case TT_TOKEN: return true;
    case TT_TENSOR_VIEW: return check_tensor_view(c, type);
    default: return check_tile_view(c, type);
    }
}

bool tt_verify_type(const TtType *type, TtError *error) {
    TtChecker checker = {.error = error};
    bool valid = check_alone(&checker, type);
    tt_arena_free(&checker.arena);
    return valid;
}

bool tt_check_type(TtChecker *c, const TtType *type) {
    if (!type)
        return tt_reject(c, "a value has no type");
    if (type->id < c->module->types.count && c->valid_types[type->id] == type)
        return true;
    if (type->id >= c->module->types.count || c->valid_types[type->id])
        return tt_reject(c, "a type belongs to another module");
    if (!check_alone(c, type))
        return false;
    c->valid_types[type->id] = type;
    return !tt_is_tile_view(type) || tt_check_type(c, type->tensor);
}
