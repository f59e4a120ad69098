// Buffers, the ways into them, and the ops that read and write them.

#include "harness/hunt/generate/fuzzer.h"

// ---- Pointers ----

static TtExpr *add_offsets(TtFuzzer *f, TtExpr *pointers, TtExpr *offsets) {
    return tt_fz_binary(f, TT_OP_OFFSET, pointers, offsets);
}

// Adds offsets that count bytes, as an integer or through a pointer to bytes.
static TtExpr *add_bytes(TtFuzzer *f, TtExpr *pointers, TtExpr *offsets) {
    const TtType *type = pointers->type;
    offsets = tt_fz_with(f, TT_OP_MULI, offsets, tt_format(type->pointee)->bytes);
    bool as_integer = tt_fz_chance(f, 50);
    const TtType *other = as_integer ? tt_fz_like(f, TT_I64, type) : tt_fz_pointers(f, TT_I8, type);
    pointers = tt_fz_emit(f, as_integer ? TT_OP_PTR_TO_INT : TT_OP_PTR_TO_PTR, other, pointers,
                          NULL, NULL);
    pointers = as_integer ? tt_fz_binary(f, TT_OP_ADDI, pointers, tt_fz_convert(f, offsets, TT_I64))
                          : add_offsets(f, pointers, offsets);
    return tt_fz_emit(f, as_integer ? TT_OP_INT_TO_PTR : TT_OP_PTR_TO_PTR, type, pointers, NULL,
                      NULL);
}

// The offsets are i32, and not negative.
static TtExpr *address(TtFuzzer *f, TtExpr *base, TtExpr *offsets) {
    uint32_t route = tt_fz_below(f, 12);
    if (route == 0) { // forward, and back again by a narrow negative offset
        TtElement narrow = (TtElement)tt_fz_member(f, TT_SET(TT_I8) | TT_SET(TT_I16));
        offsets = tt_fz_with(f, TT_OP_ADDI, offsets, 1);
        TtExpr *pointers = add_offsets(f, tt_fz_fit(f, base, offsets->type), offsets);
        return add_offsets(f, pointers,
                           tt_fz_splat(f, tt_fz_like(f, narrow, offsets->type), UINT64_MAX));
    }
    TtExpr *pointers = tt_fz_fit(f, base, offsets->type);
    if (route == 1)
        return add_bytes(f, pointers, offsets);
    return add_offsets(f, pointers, route == 2 ? tt_fz_convert(f, offsets, TT_I64) : offsets);
}

// A number that is known only at run time, now and then.
static TtExpr *make_size(TtFuzzer *f, const TtType *type, int64_t size) {
    bool is_parameter = f->program->entry->body.argument_count < 32 && tt_fz_chance(f, 60);
    return is_parameter ? tt_fz_parameter(f, "n", type, (uint64_t)size)
                        : tt_fz_splat(f, type, (uint64_t)size);
}

static TtFuzzPlace pointer_place(TtFuzzer *f, const TtPlaceNeeds *needs) {
    const TtType *type = needs->type, *indices = tt_fz_like(f, TT_I32, type);
    uint32_t count = (uint32_t)type->count;
    TtFuzzPlace place = {.type = type, .extent = count};
    TtExpr *offsets;
    if (!needs->is_exclusive && tt_fz_chance(f, 30)) {
        place.extent = 1 + tt_fz_below(f, 2 * count);
        offsets = tt_fz_index(f, indices, (uint32_t)place.extent);
    } else {
        offsets = tt_fz_shuffled(f, type);
        if (f->blocks > 1 && (needs->is_exclusive || (count <= 256 && tt_fz_chance(f, 50)))) {
            TtExpr *start = tt_fz_fit(f, tt_fz_with(f, TT_OP_MULI, f->block, count), type);
            offsets = tt_fz_binary(f, TT_OP_ADDI, offsets, start);
            place.extent *= f->blocks;
        }
    }
    if (!needs->is_complete && tt_fz_chance(f, 30)) {
        place.extent -= tt_fz_below(f, (uint32_t)(place.extent < count ? place.extent : count));
        TtExpr *end = make_size(f, tt_fz_scalar(f, TT_I32), (int64_t)place.extent);
        place.mask = tt_fz_compare(f, TT_LT, offsets, tt_fz_fit(f, end, type));
    } else if (!needs->is_complete && type->rank && tt_fz_chance(f, 15)) {
        place.mask = tt_fz_condition(f, type);
    }
    TtExpr *base = tt_fz_buffer(f, needs->stem, type->element, place.extent, needs->contents);
    place.facts = base->facts;
    place.pointers = address(f, base, offsets);
    return place;
}

// ---- Views ----

// A view and its tensor before any of their sizes is hidden behind a `?`.
typedef struct {
    TtType tensor, view;
    int64_t tiles[TT_FZ_MAX_RANK]; // how many indices each axis of the tile may take
    int block_axis;                // whose index is the block's, or -1
    bool is_ragged;
    uint32_t inbounds;
    size_t extent;
} TensorPlan;

static TtTypeKind view_kind(TtFuzzer *f) {
    if (f->version < TT_V13_3 || tt_fz_chance(f, 65))
        return TT_PARTITION_VIEW;
    return tt_fz_chance(f, 50) ? TT_STRIDED_VIEW : TT_GATHER_SCATTER_VIEW;
}

static void lay_out_axis(TtFuzzer *f, TensorPlan *layout, const TtPlaceNeeds *needs, int axis) {
    TtType *view = &layout->view;
    int64_t size = view->shape[axis], step = size, tiles = 1;
    bool is_sparse = view->kind == TT_GATHER_SCATTER_VIEW && axis == (int)view->sparse_dim;
    if (axis == layout->block_axis)
        tiles = f->blocks;
    else if (!needs->is_exclusive && layout->extent <= 256 && tt_fz_chance(f, 50))
        tiles = tt_fz_between(f, 2, 3);
    if (view->kind == TT_STRIDED_VIEW)
        view->strides[axis] = step =
            tt_fz_between(f, axis == layout->block_axis ? (int)size : 1, (int)size + 2);
    else if (view->kind == TT_GATHER_SCATTER_VIEW && !is_sparse)
        step = 1;
    bool is_cut = !needs->is_complete && !is_sparse && tt_fz_chance(f, 45);
    int64_t cut = is_cut ? tt_fz_below(f, (uint32_t)(size + 1) / 2 + (size == 2)) : 0;
    if (tt_is_nibble(view->element))
        cut -= cut % 2;
    layout->tensor.shape[view->dim_map[axis]] = (tiles - 1) * step + size - cut;
    layout->tiles[axis] = tiles;
    layout->extent *= (size_t)tiles;
    layout->is_ragged |= cut > 0;
    if (!cut && view->kind == TT_PARTITION_VIEW)
        layout->inbounds |= TT_SET(axis);
}

// Axes lie in memory in any order, with gaps. 4-bit elements need even, row-major strides.
static void lay_out_strides(TtFuzzer *f, TensorPlan *layout) {
    TtType *tensor = &layout->tensor;
    bool is_plain = tt_is_nibble(tensor->element) || tt_fz_chance(f, 60);
    int64_t order[TT_FZ_MAX_RANK] = {0, 1, 2, 3};
    if (!is_plain)
        tt_fz_shuffle(f, order, tensor->rank);
    int64_t stride = !is_plain && layout->extent <= 256 ? tt_fz_between(f, 1, 2) : 1;
    layout->extent = 1;
    for (int i = tensor->rank - 1; i >= 0; i--) {
        int64_t size = tensor->shape[order[i]];
        tensor->strides[order[i]] = stride;
        layout->extent += (size_t)((size - 1) * stride);
        stride = stride * size + (is_plain ? 0 : tt_fz_between(f, 0, 2));
    }
}

static TensorPlan lay_out(TtFuzzer *f, const TtPlaceNeeds *needs, TtTypeKind kind) {
    const TtType *type = needs->type;
    TensorPlan layout = {
        .tensor = {.kind = TT_TENSOR_VIEW, .element = type->element, .rank = type->rank},
        .view = *type,
        .block_axis = -1,
        .extent = type->count};
    layout.view.kind = kind;
    int64_t order[TT_FZ_MAX_RANK] = {0, 1, 2, 3};
    if (kind != TT_GATHER_SCATTER_VIEW && !tt_is_nibble(type->element) && tt_fz_chance(f, 25))
        tt_fz_shuffle(f, order, type->rank);
    for (int axis = 0; axis < type->rank; axis++)
        layout.view.dim_map[axis] = (int32_t)order[axis];
    int special = tt_fz_between(f, 0, type->rank - 1);
    if (kind == TT_GATHER_SCATTER_VIEW)
        layout.view.sparse_dim = (uint32_t)special;
    if (needs->is_exclusive)
        layout.block_axis = special;
    for (int axis = 0; axis < type->rank; axis++)
        lay_out_axis(f, &layout, needs, axis);
    lay_out_strides(f, &layout);
    return layout;
}

// Turns some of the numbers into `?`, and adds them as a group of operands.
static void hide(TtFuzzer *f, TtExprs *operands, int64_t *numbers, int rank, const TtType *type,
                 uint32_t percent) {
    TtExpr *exprs[TT_FZ_MAX_RANK];
    uint32_t count = 0;
    for (int axis = 0; axis < rank && operands->count + count < TT_FZ_MAX_OPERANDS; axis++) {
        if (tt_fz_chance(f, numbers[axis] == 1 ? percent / 4 : percent)) {
            exprs[count++] = make_size(f, type, numbers[axis]);
            numbers[axis] = TT_DYNAMIC;
        }
    }
    tt_fz_add_many(operands, exprs, count);
}

static TtExpr *make_tensor(TtFuzzer *f, TtExpr *base, TtType tensor) {
    const TtType *type = tt_fz_scalar(f, tt_fz_chance(f, 75) ? TT_I32 : TT_I64);
    uint32_t percent = !tt_is_nibble(tensor.element) && tt_fz_chance(f, 35) ? 70 : 0;
    TtExprs operands = {0};
    tt_fz_add(&operands, base);
    hide(f, &operands, tensor.shape, tensor.rank, type, percent);
    hide(f, &operands, tensor.strides, tensor.rank, type, percent);
    TtOp *op = tt_fz_op(f, TT_OP_MAKE_TENSOR_VIEW, 1, &operands);
    return tt_fz_result(f, op, 0, tt_fz_type(f, &tensor));
}

static TtExpr *make_view(TtFuzzer *f, TtExpr *tensor, TtType view) {
    static const TtOpKind makers[] = {[TT_PARTITION_VIEW] = TT_OP_MAKE_PARTITION_VIEW,
                                      [TT_STRIDED_VIEW] = TT_OP_MAKE_STRIDED_VIEW,
                                      [TT_GATHER_SCATTER_VIEW] = TT_OP_MAKE_GATHER_SCATTER_VIEW};
    view.tensor = tensor->type;
    return tt_fz_emit(f, makers[view.kind], tt_fz_type(f, &view), tensor, NULL, NULL);
}

static TtExpr *make_rows(TtFuzzer *f, const TensorPlan *layout, int axis) {
    uint32_t size = (uint32_t)layout->view.shape[axis];
    const TtType *type = tt_fz_row(f, TT_I32, size);
    if (axis != layout->block_axis)
        return tt_fz_index(f, type, (uint32_t)layout->tensor.shape[axis]);
    TtExpr *start = tt_fz_fit(f, tt_fz_with(f, TT_OP_MULI, f->block, size), type);
    return tt_fz_binary(f, TT_OP_ADDI, start, tt_fz_shuffled(f, type));
}

// Unlike tt_fz_convert, this keeps the number.
static TtExpr *block_as(TtFuzzer *f, TtElement element) {
    if (element == TT_I32)
        return f->block;
    TtOpKind kind = element == TT_I64 ? TT_OP_EXTI : TT_OP_TRUNCI;
    return tt_fz_emit(f, kind, tt_fz_scalar(f, element), f->block, NULL, NULL);
}

static void make_indices(TtFuzzer *f, const TensorPlan *layout, TtFuzzPlace *place) {
    const TtType *view = &layout->view;
    TtElement element = tt_fz_chance(f, 85) ? TT_I32 : tt_fz_element(f, TT_FZ_WIDE_INTEGERS);
    TtExpr *zero = NULL;
    for (int axis = 0; axis < view->rank; axis++) {
        TtExpr **index = &place->indices[axis];
        if (view->kind == TT_GATHER_SCATTER_VIEW && axis == (int)view->sparse_dim)
            *index = make_rows(f, layout, axis);
        else if (layout->tiles[axis] == 1)
            *index = zero = zero ? zero : tt_fz_splat(f, tt_fz_scalar(f, element), 0);
        else if (axis == layout->block_axis)
            *index = block_as(f, element);
        else
            *index = tt_fz_index(f, tt_fz_scalar(f, element), (uint32_t)layout->tiles[axis]);
    }
}

static TtFuzzPlace view_place(TtFuzzer *f, const TtPlaceNeeds *needs, TtTypeKind kind) {
    TtElement element = needs->type->element;
    TensorPlan layout = lay_out(f, needs, kind);
    TtFuzzPlace place = {.type = needs->type, .extent = layout.extent};
    TtExpr *base = tt_fz_buffer(f, needs->stem, element, layout.extent, needs->contents);
    place.facts = base->facts;
    if (needs->wants_padding && (layout.is_ragged || tt_fz_chance(f, 15))) {
        bool is_free =
            needs->contents.kind == TT_FZ_USUAL && (TT_SET(element) & TT_FZ_BASIC_FLOATS);
        layout.view.padding =
            is_free ? (TtPadding)tt_fz_between(f, TT_PAD_ZERO, TT_PAD_NEG_INF) : TT_PAD_ZERO;
        place.facts.may_be_nan |= layout.view.padding == TT_PAD_NAN;
        place.facts.whole *= layout.view.padding == TT_PAD_ZERO;
    }
    place.tensor = make_tensor(f, base, layout.tensor);
    place.view = make_view(f, place.tensor, layout.view);
    make_indices(f, &layout, &place);
    if (f->version >= TT_V13_4 && tt_fz_chance(f, 20))
        place.inbounds = layout.inbounds;
    return place;
}

// The same place in another new buffer, which is for results.
static TtFuzzPlace twin_view(TtFuzzer *f, const TtFuzzPlace *place) {
    TtFuzzPlace twin = *place;
    const TtContents marker = {.kind = TT_FZ_MARKER};
    TtExpr *base = tt_fz_buffer(f, "out", place->type->element, place->extent, marker);
    // Only now, since a new parameter moves the others.
    const TtOp *maker = place->tensor->op;
    TtExprs operands = {0};
    tt_fz_add(&operands, base);
    for (int group = 1; group <= 2; group++) {
        TtExpr *sizes[TT_FZ_MAX_RANK];
        uint32_t count = 0;
        for (uint32_t i = maker->group_end[group - 1]; i < maker->group_end[group]; i++)
            sizes[count++] = tt_fz_expr(f, maker->operands[i], maker->operands[i]->type);
        tt_fz_add_many(&operands, sizes, count);
    }
    TtOp *op = tt_fz_op(f, TT_OP_MAKE_TENSOR_VIEW, 1, &operands);
    twin.tensor = tt_fz_result(f, op, 0, place->tensor->type);
    twin.view = make_view(f, twin.tensor, *place->view->type);
    return twin;
}

// ---- Loads and stores ----

// Loads and stores. Inputs are only read, each result has a buffer of its own, and the one token
// of the scope orders whatever else a block does to its memory.

enum { MOST_PARAMETERS = 96 };

// ---- One access ----

static TtOp *emit_access(TtFuzzer *f, TtOpKind kind, TtExprs *operands, const TtFuzzPlace *place,
                         bool is_ordered) {
    tt_fz_add(operands, is_ordered || tt_fz_chance(f, 30) ? f->scope.token : NULL);
    uint32_t count = (uint32_t)tt_op_info(kind)->results;
    TtOp *op = tt_fz_op(f, kind, count, operands);
    TtExpr *token = tt_fz_result(f, op, count - 1, tt_fz_token_type(f));
    if (is_ordered)
        f->scope.token = token;
    op->attributes.inbounds = place->inbounds;
    // Metal cannot order these, and all of generator 3's kernels are to run there.
    bool stays_weak = f->generator == 3 && tt_format(place->type->element)->bytes == 8;
    if (!tt_is_nibble(place->type->element) && !stays_weak && tt_fz_chance(f, 8)) {
        TtMemoryOrder one_way = count == 2 ? TT_ACQUIRE : TT_RELEASE;
        op->attributes.memory_order = tt_fz_chance(f, 50) ? TT_RELAXED : one_way;
        tt_attribute_set(&op->attributes, TT_ATTR_OPTIONAL_SCOPE,
                         tt_fz_between(f, TT_SCOPE_BLOCK, TT_SCOPE_SYSTEM));
    }
    if (place->view && tt_fz_chance(f, 50))
        tt_fz_draw_hints(f, &op->attributes.hints, "allow_tma", 0, 1);
    else
        tt_fz_draw_hints(f, &op->attributes.hints, "latency", 1, 10);
    return op;
}

static void add_view(TtExprs *operands, const TtFuzzPlace *place) {
    tt_fz_add(operands, place->view);
    tt_fz_add_many(operands, place->indices, (uint32_t)place->type->rank);
}

// `other` is for the lanes that the mask leaves out.
static TtExpr *load(TtFuzzer *f, const TtFuzzPlace *place, TtExpr *other, bool is_ordered) {
    bool is_padded = other && tt_fz_chance(f, 70);
    TtExprs operands = {0};
    if (place->view) {
        add_view(&operands, place);
    } else {
        tt_fz_add(&operands, place->pointers);
        tt_fz_add(&operands, place->mask);
        tt_fz_add(&operands, is_padded ? other : NULL);
    }
    TtOpKind kind = place->view ? TT_OP_LOAD_VIEW_TKO : TT_OP_LOAD_PTR_TKO;
    TtOp *op = emit_access(f, kind, &operands, place, is_ordered);
    TtExpr *expr = tt_fz_result(f, op, 0, place->type);
    expr->facts = other ? tt_fz_either(place->facts, other->facts) : place->facts;
    return other && !is_padded ? tt_fz_select(f, place->mask, expr, other) : expr;
}

static void store(TtFuzzer *f, const TtFuzzPlace *place, TtExpr *expr, bool is_ordered) {
    TtExprs operands = {0};
    tt_fz_add(&operands, place->view ? expr : place->pointers);
    if (place->view) {
        add_view(&operands, place);
    } else {
        tt_fz_add(&operands, expr);
        tt_fz_add(&operands, place->mask);
    }
    TtOpKind kind = place->view ? TT_OP_STORE_VIEW_TKO : TT_OP_STORE_PTR_TKO;
    emit_access(f, kind, &operands, place, is_ordered);
}

static TtFuzzPlace make_place(TtFuzzer *f, const TtPlaceNeeds *needs) {
    if (tt_is_nibble(needs->type->element))
        return view_place(f, needs, TT_PARTITION_VIEW);
    if (needs->type->rank == 0 || tt_fz_chance(f, 35))
        return pointer_place(f, needs);
    return view_place(f, needs, view_kind(f));
}

// ---- Inputs and results ----

static TtPlaceNeeds input_needs(const TtType *type, TtContents contents) {
    bool has_zero = type->element != TT_F8E8M0FNU;
    return (TtPlaceNeeds){.type = type,
                          .stem = "in",
                          .contents = contents,
                          .is_complete = !has_zero,
                          .wants_padding = has_zero};
}

TtExpr *tt_fz_load(TtFuzzer *f, const TtType *type, TtContents contents) {
    TtPlaceNeeds needs = input_needs(type, contents);
    TtFuzzPlace place = make_place(f, &needs);
    return load(f, &place, place.mask ? tt_fz_constant(f, type, contents) : NULL, false);
}

static bool may_store(const TtFuzzer *f) {
    return (f->scope.repeats == 1 || f->scope.token) &&
           f->program->entry->body.argument_count < MOST_PARAMETERS;
}

static TtPlaceNeeds result_needs(const TtType *type) {
    return (TtPlaceNeeds){
        .type = type, .stem = "out", .contents.kind = TT_FZ_MARKER, .is_exclusive = true};
}

void tt_fz_expose(TtFuzzer *f, TtExpr *expr) {
    if (!may_store(f))
        return;
    if (tt_is_nibble(expr->type->element) && expr->type->shape[expr->type->rank - 1] == 1)
        expr = tt_fz_fit(f, expr, tt_fz_row(f, TT_I1, expr->type->count));
    expr->used = true;
    TtPlaceNeeds needs = result_needs(expr->type);
    needs.is_complete = tt_fz_chance(f, 50);
    TtFuzzPlace place = make_place(f, &needs);
    store(f, &place, expr, f->scope.repeats > 1);
}

void tt_fz_expose_unused(TtFuzzer *f, size_t first) {
    for (size_t i = first; i < f->scope.pool_count; i++)
        if (!f->pool[i]->used)
            tt_fz_expose(f, f->pool[i]);
}

// The usual ragged kernel: lanes past the edge are unspecified, and the store's edge drops them.
static void copy_ragged(TtFuzzer *f) {
    TtPlaceNeeds needs = result_needs(tt_fz_any_tile(f, tt_fz_element(f, TT_FZ_NUMBERS), 1));
    needs.stem = "in";
    needs.contents.kind = TT_FZ_USUAL;
    TtFuzzPlace source = view_place(f, &needs, view_kind(f));
    TtExpr *expr = load(f, &source, NULL, false);
    TtFuzzSet element = TT_SET(expr->type->element);
    if (element & (TT_FZ_INTEGERS | TT_FZ_BASIC_FLOATS))
        expr = tt_fz_binary(f, element & TT_FZ_INTEGERS ? TT_OP_XORI : TT_OP_MAXF, expr,
                            tt_fz_operand(f, expr->type));
    TtFuzzPlace target = twin_view(f, &source);
    store(f, &target, expr, f->scope.repeats > 1);
}

void tt_fz_view_step(TtFuzzer *f, TtOpKind kind) {
    bool asks = kind == TT_OP_GET_TENSOR_SHAPE || kind == TT_OP_GET_INDEX_SPACE_SHAPE;
    if (!asks && may_store(f) && tt_fz_chance(f, 50)) {
        copy_ragged(f);
        return;
    }
    const TtType *type = tt_fz_any_tile(f, tt_fz_element(f, TT_FZ_NUMBERS), 1);
    TtPlaceNeeds needs = input_needs(type, (TtContents){0});
    TtTypeKind view = kind == TT_OP_MAKE_STRIDED_VIEW          ? TT_STRIDED_VIEW
                      : kind == TT_OP_MAKE_GATHER_SCATTER_VIEW ? TT_GATHER_SCATTER_VIEW
                                                               : view_kind(f);
    TtFuzzPlace place = view_place(f, &needs, view);
    tt_fz_keep(f, load(f, &place, NULL, false));
    if (!asks)
        return;
    TtExprs operands = {0};
    tt_fz_add(&operands, kind == TT_OP_GET_TENSOR_SHAPE ? place.tensor : place.view);
    TtOp *op = tt_fz_op(f, kind, (uint32_t)type->rank, &operands);
    const TtType *size = tt_fz_scalar(f, tt_fz_chance(f, 70) ? TT_I32 : TT_I64);
    TtExpr *all = tt_fz_result(f, op, 0, size);
    for (uint32_t axis = 1; axis < op->result_count; axis++) {
        all = tt_fz_with(f, TT_OP_MULI, all, 100);
        all = tt_fz_binary(f, TT_OP_ADDI, all, tt_fz_result(f, op, axis, size));
    }
    tt_fz_keep(f, all);
}

// ---- Cells ----

// Each access has its own order of lanes, so that threads must see each other's writes.
static TtFuzzPlace cell_place(TtFuzzer *f, const TtCell *cell) {
    return (TtFuzzPlace){.type = cell->type,
                         .pointers = address(f, cell->base, tt_fz_shuffled(f, cell->type)),
                         .facts = tt_fz_pooled(cell->type->element)};
}

static TtExpr *allocate(TtFuzzer *f, const TtType *type) {
    const TtType *pointer = tt_fz_pointers(f, type->element, &(TtType){0});
    TtExpr *base = tt_fz_emit(f, TT_OP_ALLOCA, pointer, NULL, NULL, NULL);
    base->attributes->num_elem = (int64_t)type->count;
    base->attributes->alignment = (int64_t)tt_format(type->element)->bytes << tt_fz_below(f, 3);
    base->attributes->global = tt_fz_chance(f, 30);
    return base;
}

// `kind` is the op that gives the memory, if it is not a parameter.
static void open_cell(TtFuzzer *f, TtOpKind kind) {
    TtExpr *expr = tt_fz_pick(f, TT_FZ_NUMBERS, 1);
    const TtType *type = expr->type;
    TtCell *cell = &f->cells[f->scope.cell_count++];
    *cell = (TtCell){.type = type};
    if (kind == TT_OP_ALLOCA) {
        cell->base = allocate(f, type);
    } else {
        size_t count = type->count * 8; // the grid has no more blocks
        TtExpr *all = kind == TT_OP_GET_GLOBAL && count <= 256
                          ? tt_fz_global(f, type->element, count, false)
                          : tt_fz_buffer(f, "scratch", type->element, type->count * f->blocks,
                                         (TtContents){.kind = TT_FZ_MARKER});
        cell->base = address(f, all, tt_fz_with(f, TT_OP_MULI, f->block, type->count));
    }
    TtFuzzPlace place = cell_place(f, cell);
    store(f, &place, expr, true);
    place = cell_place(f, cell);
    tt_fz_keep(f, load(f, &place, NULL, true));
}

static void use_cell(TtFuzzer *f) {
    const TtCell *cell = &f->cells[tt_fz_below(f, (uint32_t)f->scope.cell_count)];
    TtFuzzPlace place = cell_place(f, cell);
    tt_fz_keep(f, load(f, &place, NULL, true));
    place = cell_place(f, cell);
    if (tt_fz_chance(f, 40))
        place.mask = tt_fz_condition(f, cell->type);
    store(f, &place, tt_fz_operand(f, cell->type), true);
}

static bool may_open_cell(const TtFuzzer *f) {
    return f->scope.token && f->scope.cell_count < TT_FZ_MAX_CELLS && may_store(f);
}

// `context` is two orders of one cell's lanes, which alias although their pointers differ.
static void access_places(TtFuzzer *f, const void *context) {
    const TtFuzzPlace *places = context;
    bool stores = tt_fz_chance(f, 40);
    for (int count = tt_fz_between(f, 2, 4); count > 0; count--) {
        TtFuzzPlace place = places[tt_fz_chance(f, 30)];
        if (stores && tt_fz_chance(f, 35))
            place.mask = tt_fz_condition(f, place.type);
        if (stores)
            store(f, &place, tt_fz_operand(f, place.type), true);
        else
            tt_fz_keep(f, load(f, &place, NULL, true));
        stores ^= tt_fz_chance(f, 80);
    }
}

void tt_fz_revisit_memory(TtFuzzer *f) {
    if (!f->scope.cell_count && may_open_cell(f))
        open_cell(f, TT_OP_STORE_PTR_TKO);
    if (!f->scope.cell_count || !f->scope.token)
        return;
    const TtCell *cell = &f->cells[tt_fz_below(f, (uint32_t)f->scope.cell_count)];
    TtFuzzPlace places[2];
    for (int i = 0; i < 2; i++)
        places[i] = cell_place(f, cell);
    if (f->scope.depth < 2 && tt_fz_chance(f, 45))
        tt_fz_repeat(f, access_places, places);
    else
        access_places(f, places);
}

void tt_fz_memory_step(TtFuzzer *f, TtOpKind kind) {
    if (tt_op_has_attribute(kind, TT_ATTR_SCOPE))
        tt_fz_atomic_step(f, kind);
    else if (f->scope.token && f->scope.cell_count && tt_fz_chance(f, 70))
        use_cell(f);
    else if (may_open_cell(f) && tt_fz_chance(f, 60))
        open_cell(f, kind);
    else
        tt_fz_expose(f, tt_fz_pick(f, TT_FZ_NUMBERS, 0));
}

// ---- Ops without operands ----

static TtExpr *look_up(TtFuzzer *f) {
    TtElement element = tt_fz_element(f, TT_FZ_NUMBERS);
    uint32_t count = UINT32_C(1) << tt_fz_below(f, 6);
    TtExpr *table = tt_fz_global(f, element, count, true);
    TtExpr *offsets = tt_fz_index(f, tt_fz_any_tile(f, TT_I32, 0), count);
    TtFuzzPlace place = {.type = tt_fz_like(f, element, offsets->type), .facts = table->facts};
    place.pointers = address(f, table, offsets);
    return load(f, &place, NULL, false);
}

static TtExpr *count_up(TtFuzzer *f) {
    TtElement element = tt_fz_element(f, TT_FZ_INTEGERS);
    int bits = tt_format(element)->bits;
    size_t count = (size_t)1 << tt_fz_between(f, 0, f->largest < bits ? f->largest : bits);
    return tt_fz_emit(f, TT_OP_IOTA, tt_fz_row(f, element, count), NULL, NULL, NULL);
}

static TtExpr *ask_grid(TtFuzzer *f, TtOpKind kind) {
    TtOp *op = tt_fz_op(f, kind, 3, &(TtExprs){0});
    TtExpr *axes[3];
    for (uint32_t axis = 0; axis < 3; axis++)
        axes[axis] = tt_fz_result(f, op, axis, tt_fz_scalar(f, TT_I32));
    return axes[tt_fz_below(f, 3)];
}

void tt_fz_source_step(TtFuzzer *f, TtOpKind kind) {
    if (may_open_cell(f) &&
        (kind == TT_OP_ALLOCA || (kind == TT_OP_GET_GLOBAL && tt_fz_chance(f, 30))))
        open_cell(f, kind);
    else if (kind == TT_OP_GET_GLOBAL)
        tt_fz_keep(f, look_up(f));
    else if (kind == TT_OP_IOTA)
        tt_fz_keep(f, count_up(f));
    else if (tt_op_info(kind)->results == 3)
        tt_fz_keep(f, ask_grid(f, kind));
    else
        tt_fz_keep(f, tt_fz_constant(f, tt_fz_any_tile(f, tt_fz_element(f, TT_FZ_NUMBERS), 0),
                                     (TtContents){0}));
}

// ---- Atomics ----

typedef struct {
    TtOpKind kind;
    TtAtomicMode mode;
    TtPlaceNeeds needs;
} Atomic;

static TtElement choose_element(TtFuzzer *f, const Atomic *atomic) {
    TtFuzzSet set = TT_SET(TT_I32) | TT_SET(TT_I64);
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

static TtExpr *make_value(TtFuzzer *f, const Atomic *atomic) {
    const TtPlaceNeeds *needs = &atomic->needs;
    if (needs->contents.kind != TT_FZ_WHOLE)
        return tt_fz_operand(f, needs->type);
    return tt_is_float(needs->type->element) ? tt_fz_whole(f, needs->type, needs->contents.bound)
                                             : tt_fz_fresh(f, needs->type, needs->contents);
}

static TtOp *emit_atomic(TtFuzzer *f, const Atomic *atomic, TtExprs *operands) {
    bool is_ordered = f->scope.token && (f->scope.repeats > 1 || tt_fz_chance(f, 50));
    tt_fz_add(operands, is_ordered ? f->scope.token : NULL);
    uint32_t count = (uint32_t)tt_op_info(atomic->kind)->results;
    TtOp *op = tt_fz_op(f, atomic->kind, count, operands);
    TtExpr *token = tt_fz_result(f, op, count - 1, tt_fz_token_type(f));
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
    TtFuzzPlace place =
        view_place(f, &atomic->needs, is_strided ? TT_STRIDED_VIEW : TT_PARTITION_VIEW);
    TtExprs operands = {0};
    tt_fz_add(&operands, place.view);
    tt_fz_add_many(&operands, place.indices, (uint32_t)place.type->rank);
    tt_fz_add(&operands, make_value(f, atomic));
    emit_atomic(f, atomic, &operands);
}

static void update_pointers(TtFuzzer *f, const Atomic *atomic) {
    TtFuzzPlace place = pointer_place(f, &atomic->needs);
    TtExprs operands = {0};
    tt_fz_add(&operands, place.pointers);
    if (atomic->kind == TT_OP_ATOMIC_CAS_TKO)
        tt_fz_add(&operands, make_value(f, atomic));
    TtExpr *value = make_value(f, atomic);
    tt_fz_add(&operands, value);
    tt_fz_add(&operands, place.mask);
    TtExpr *old = tt_fz_result(f, emit_atomic(f, atomic, &operands), 0, place.type);
    if (place.mask && atomic->needs.is_exclusive && atomic->kind == TT_OP_ATOMIC_RMW_TKO)
        old = tt_fz_select(f, place.mask, old, value);
    if (atomic->needs.is_exclusive)
        tt_fz_keep(f, old);
}

void tt_fz_atomic_step(TtFuzzer *f, TtOpKind kind) {
    if (!may_store(f))
        return;
    if (kind == TT_OP_ATOMIC_CAS_TKO && tt_fz_chance(f, 50))
        kind = TT_OP_ATOMIC_RMW_TKO; // which has ten modes to cover
    Atomic atomic = plan(f, kind);
    if (kind == TT_OP_ATOMIC_RED_VIEW_TKO)
        update_view(f, &atomic);
    else
        update_pointers(f, &atomic);
}
