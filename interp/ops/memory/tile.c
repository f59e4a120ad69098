// Loads, stores and atomics of a view's tiles.
#include <inttypes.h>

#include "interp/arith/exact.h"
#include "interp/block/arrays.h"
#include "interp/block/copy.h"
#include "interp/block/finding.h"
#include "interp/check/hoisted.h"
#include "interp/ops/memory/access.h"
#include "interp/ops/memory/pointer.h"
#include "interp/ops/memory/transfer.h"
#include "interp/ops/memory/view.h"

// The box of a tile's lanes that lies inside a view's tensor. Its bounds are checked once, by its
// corners.

typedef struct {
    const TtType *view;
    int sparse_axis;              // or -1
    TtElement sparse_element;     // of its indices
    ptrdiff_t steps[TT_MAX_RANK]; // between the tile's lanes
    uint64_t padding;             // its bits
    const TtLaneOp *update;       // of an atomic
} TtBoxPlan;

typedef struct {
    uint64_t start, size, stride; // in the tensor, in elements
    size_t count;                 // of the tile's lanes that are inside; all, on the sparse axis
} TtBoxAxis;

typedef struct {
    TtAccess access;
    const TtBoxPlan *plan;
    TtBoxAxis axes[TT_MAX_RANK];
    uint64_t origin; // of the tensor, in half-bytes from the allocation's start; may have wrapped
    bool is_whole, is_empty;
    bool is_refused, is_clipped; // past a finding: no lane is accessed, or only those in the buffer
} TtBox;

// Beyond any allocation, and small enough to add up without overflow.
#define FAR (UINT64_C(1) << 52)

static uint64_t distance(uint64_t position, uint64_t stride) {
    uint64_t elements;
    return __builtin_mul_overflow(position, stride, &elements) || elements > FAR ? FAR : elements;
}

// Where along the tensor's axis the tile's `index`th row lies. It is outside if that is not less
// than the axis's size.
static uint64_t box_position(const TtBox *box, int axis, size_t index) {
    if (axis != box->plan->sparse_axis)
        return box->axes[axis].start + index;
    const TtAccess *access = &box->access;
    const void *indices = tt_at(access->block, access->plan->indices[axis]);
    return tt_element_get(box->plan->sparse_element, indices, index);
}

// Spans that start before the allocation have wrapped round to very large places.
static uint64_t lanes_that_fit(const TtAccess *access, const TtSpan *span) {
    uint64_t end = 2 * (uint64_t)span->allocation->bytes;
    return span->place < end ? (end - span->place) / access->plan->halves : 0;
}

// Visits the spans of the axes from `axis` in, which start `offset` elements into the tensor.
static bool visit_axes(TtBox *box, TtSpanVisitor visit, int axis, uint64_t offset, size_t lane) {
    TtAccess *access = &box->access;
    int rank = box->plan->view->rank;
    const TtBoxAxis *along = axis < rank ? &box->axes[axis] : NULL;
    if (!along || (axis == rank - 1 && along->stride == 1 && axis != box->plan->sparse_axis)) {
        offset += along ? distance(along->start, 1) : 0;
        TtSpan span = {access->home, box->origin + offset * access->plan->halves, lane,
                       along ? along->count : 1};
        if (box->is_clipped && lanes_that_fit(access, &span) < span.count)
            span.count = (size_t)lanes_that_fit(access, &span);
        return tt_block_spend_lane(access->block, access->step->op) &&
               (span.count == 0 || visit(access, &span));
    }
    for (size_t i = 0; i < along->count; i++) {
        uint64_t position = box_position(box, axis, i);
        if (position < along->size &&
            !visit_axes(box, visit, axis + 1, offset + distance(position, along->stride),
                        lane + i * (size_t)box->plan->steps[axis]))
            return false;
    }
    return true;
}

static bool each_box_span(TtAccess *access, TtSpanVisitor visit) {
    TtBox *box = (TtBox *)access;
    return box->is_empty || visit_axes(box, visit, 0, 0, 0);
}

static const TtTensor *tensor_of(const TtBox *box) {
    return tt_at(box->access.block, box->access.plan->place);
}

// Starts a finding about the box as a whole, and writes " of `x`" if it has an array.
static TtFinding draft_refusal(const TtBox *box, TtPhrase *of_array) {
    const TtBlock *block = box->access.block;
    uint64_t base = tensor_of(box)->base;
    const TtAllocation *allocation = tt_allocation_in(block, tt_window_of(base));
    TtFinding draft = tt_draft(TT_FINDING_OUT_OF_BOUNDS, box->access.step->op, 1);
    *of_array = (TtPhrase){""};
    if (!allocation)
        return draft;
    TtPlace place = {draft.op, allocation, (int64_t)(base - allocation->base)};
    tt_finding_at_place(block, &draft, place);
    if (tt_array_at(block, place))
        TT_SAY(of_array->text, " of `%s`", tt_name_at(block, place));
    return draft;
}

static bool refuse_index(const TtBox *box, int axis, uint64_t index) {
    TtPhrase of_array;
    TtFinding draft = draft_refusal(box, &of_array);
    const TtType *view = box->plan->view;
    TtElement element = tt_op_operands(draft.op, TT_OPERAND_INDICES).values[axis]->type->element;
    TT_SAY(draft.message, "index %" PRId64 " is out of bounds for axis %d of size %" PRIu64 "%s%s",
           tt_integer_signed(element, index), axis, tt_index_space(view, tensor_of(box), axis),
           *of_array.text ? ", counted in tiles" : "", of_array.text);
    TT_SAY(draft.hint,
           "indices count tiles, here %" PRIu64 " elements apart in an extent of %" PRIu64
           "; padding covers only a tile that is partly inside",
           tt_view_pitch(view, axis), box->axes[axis].size);
    tt_report_refusal(box->access.block, &draft);
    return false;
}

static bool refuse_overhang(const TtBox *box, int axis) {
    TtPhrase of_array;
    TtFinding draft = draft_refusal(box, &of_array);
    TT_SAY(
        draft.message,
        "the tile is promised to be inbounds, but passes the end of axis %d%s%s of size %" PRIu64,
        axis, of_array.text, *of_array.text ? "," : "", box->axes[axis].size);
    TT_SAY(draft.hint, "drop the promise, or use sizes that the tile divides");
    tt_report_refusal(box->access.block, &draft);
    return tt_running(box->access.block);
}

// The lowest and highest positions of an axis that are inside.
typedef struct {
    uint64_t lowest, highest;
    size_t inside;
} Extent;

static Extent place_sparse_axis(TtBox *box, int axis) {
    TtBoxAxis *along = &box->axes[axis];
    Extent extent = {UINT64_MAX, 0, 0};
    along->count = (size_t)box->plan->view->shape[axis];
    for (size_t i = 0; i < along->count; i++) {
        uint64_t position = box_position(box, axis, i);
        if (position < along->size) {
            extent.lowest = position < extent.lowest ? position : extent.lowest;
            extent.highest = position > extent.highest ? position : extent.highest;
            extent.inside++;
        }
    }
    return extent;
}

static bool place_axis(TtBox *box, int axis, Extent *extent) {
    const TtType *view = box->plan->view;
    const TtViewAxis *source = &tensor_of(box)->axes[view->dim_map[axis]];
    TtBoxAxis *along = &box->axes[axis];
    *along = (TtBoxAxis){.size = source->size, .stride = source->stride};
    if (axis == box->plan->sparse_axis) {
        *extent = place_sparse_axis(box, axis);
        return true;
    }
    uint64_t index = tt_scalar(box->access.block, box->access.plan->indices[axis]);
    bool outside = __builtin_mul_overflow(index, tt_view_pitch(view, axis), &along->start) ||
                   along->start >= along->size;
    if (outside && view->kind != TT_GATHER_SCATTER_VIEW &&
        !box->access.block->run->options->allow_outside_tiles)
        return refuse_index(box, axis, index);
    uint64_t left = outside ? 0 : along->size - along->start;
    along->count =
        (size_t)(left < (uint64_t)view->shape[axis] ? left : (uint64_t)view->shape[axis]);
    *extent = (Extent){along->start, along->start + along->count - 1, along->count};
    return true;
}

static bool check_span(TtAccess *access, const TtSpan *span) {
    const TtAllocation *allocation = span->allocation;
    uint64_t halves = access->plan->halves, fitting = lanes_that_fit(access, span);
    if (fitting >= span->count)
        return true;
    int64_t byte = (int64_t)((span->place + fitting * halves) & ~UINT64_C(1)) / 2;
    tt_refuse_access(access, allocation, allocation->base + (uint64_t)byte, span->lane + fitting,
                     1);
    return false;
}

static bool check_bounds(TtBox *box, uint64_t nearest, uint64_t farthest) {
    TtAccess *access = &box->access;
    uint64_t base = tensor_of(box)->base, halves = access->plan->halves;
    access->home = tt_allocation_in(access->block, tt_window_of(base));
    if (!tt_may_use(access, access->home) || (base & (access->plan->size - 1))) {
        tt_refuse_access(access, access->home, base, 0, 1);
        return false;
    }
    box->origin = 2 * (base - access->home->base);
    uint64_t end = 2 * (uint64_t)access->home->bytes, last = box->origin + farthest * halves;
    if ((box->origin + nearest * halves < end && last < end && end - last >= halves) ||
        each_box_span(access, check_span))
        return true;
    box->is_clipped = true;
    box->is_whole = false;
    return tt_running(access->block);
}

// An index into a padded gather view is safe whatever it is, so a bad one only spoils the result.
static bool check_index_poison(TtBox *box) {
    TtAccess *access = &box->access;
    const TtType *view = box->plan->view;
    TtOperands indices = tt_op_operands(access->step->op, TT_OPERAND_INDICES);
    for (int axis = 0; axis < view->rank; axis++) {
        const TtSlot *index = access->plan->indices[axis];
        const TtPoison *poison = tt_poison_of(access->block, index);
        TtSink sink = {access->step->op, "the index of a view",
                       .shape = indices.values[axis]->type};
        bool is_safe = axis == box->plan->sparse_axis && access->plan->effect == TT_READS &&
                       view->padding != TT_PAD_NONE;
        if (is_safe &&
            !tt_report_poison_of_kind(access->block, &sink, poison, TT_POISON_WRAPPED_INDEX))
            return false;
        if (!poison || is_safe)
            continue;
        if (!tt_report_poison(access->block, &sink, poison, NULL))
            return false;
        for (size_t i = 0; i < index->lanes; i++)
            access->doubt = tt_graver(access->doubt, poison[i]);
    }
    return true;
}

static bool place_box(TtBox *box, TtBlock *block, const TtStep *step) {
    const TtAccessPlan *plan = step->detail;
    box->access =
        (TtAccess){.block = block, .step = step, .plan = plan, .each_span = each_box_span};
    box->plan = plan->detail;
    box->is_whole = true;
    box->is_empty = box->is_refused = box->is_clipped = false;
    if (block->is_poisoned && !check_index_poison(box))
        return false;
    uint64_t nearest = 0, farthest = 0;
    for (int axis = 0; axis < box->plan->view->rank; axis++) {
        Extent extent = {0};
        if (!place_axis(box, axis, &extent))
            return false;
        bool is_whole = extent.inside == (size_t)box->plan->view->shape[axis];
        if (!is_whole && (step->op->attributes.inbounds >> axis & 1) && !refuse_overhang(box, axis))
            return false;
        box->is_whole &= is_whole;
        box->is_empty |= extent.inside == 0;
        nearest += distance(extent.lowest, box->axes[axis].stride);
        farthest += distance(extent.highest, box->axes[axis].stride);
    }
    return box->is_empty || check_bounds(box, nearest, farthest);
}

// Checks the indices and the bounds. False if the block has stopped.
static bool open_box(TtBox *box, TtBlock *block, const TtStep *step) {
    if (place_box(box, block, step))
        return true;
    // It was refused. If the block goes on all the same, no lane is inside.
    for (int axis = 0; axis < box->plan->view->rank; axis++)
        box->axes[axis] = (TtBoxAxis){0};
    box->access.home = NULL;
    box->is_whole = false;
    box->is_empty = box->is_refused = true;
    return tt_running(block);
}

bool tt_visit_box(TtBlock *block, const TtStep *step, TtSpanVisitor visit, void *context) {
    TtBox box;
    if (!open_box(&box, block, step))
        return false;
    box.access.context = context;
    return each_box_span(&box.access, visit);
}

static bool can_copy(const TtBox *box) {
    return box->plan->sparse_axis < 0 && !box->is_clipped && tt_access_is_plain(&box->access);
}

// Copies the box in one go. The bounds check has shown that no step or offset here is large.
static void copy_box(const TtBox *box) {
    const TtAccess *access = &box->access;
    bool stores = access->plan->effect == TT_WRITES;
    TtCopy copy;
    uint64_t offset = 0;
    copy.rank = 0;
    for (int axis = 0; axis < box->plan->view->rank; axis++) {
        const TtBoxAxis *along = &box->axes[axis];
        ptrdiff_t in_tile = box->plan->steps[axis];
        ptrdiff_t in_memory = along->count > 1 ? (ptrdiff_t)along->stride : 0;
        tt_copy_add_axis(&copy, along->count, stores ? in_memory : in_tile,
                         stores ? in_tile : in_memory);
        offset += along->start * along->stride;
    }
    uint8_t *memory = access->home->data + (box->origin + offset * access->plan->halves) / 2;
    tt_transfer(access, &copy, memory, box->is_whole);
}

// Poisons the lanes of the result whose `index`th row along the axis, and `count` - 1 more, it is.
static void poison_rows(const TtBox *box, int axis, size_t index, size_t count, TtPoison cause) {
    const TtAccess *access = &box->access;
    TtPoison *poison = tt_edit_poison(access->block, access->plan->result);
    size_t row = (size_t)box->plan->steps[axis], plane = row * (size_t)box->plan->view->shape[axis];
    for (size_t first = index * row; poison && first < access->plan->result->lanes; first += plane)
        for (size_t lane = first; lane < first + count * row; lane++)
            poison[lane] = tt_graver(poison[lane], cause);
}

static void poison_sparse_rows(const TtBox *box) {
    const TtAccess *access = &box->access;
    int axis = box->plan->sparse_axis;
    const TtPoison *index_poison = tt_poison_of(access->block, access->plan->indices[axis]);
    for (size_t i = 0; i < box->axes[axis].count; i++) {
        TtPoison cause = tt_poison_at(index_poison, i);
        if (!tt_lacks_value(cause) && box->plan->view->padding == TT_PAD_NONE &&
            box_position(box, axis, i) >= box->axes[axis].size)
            cause = tt_poison(TT_POISON_GATHER_INDEX, access->step->op);
        if (cause)
            poison_rows(box, axis, i, 1, cause);
    }
}

static void poison_result(const TtBox *box) {
    const TtType *view = box->plan->view;
    bool lacks_lanes = box->is_clipped || (box->is_refused && view->padding == TT_PAD_NONE);
    for (size_t i = 0; lacks_lanes && i < box->access.plan->result->lanes; i++)
        if (!tt_poison_lane(box->access.block, box->access.plan->result, i,
                            tt_poison(TT_POISON_EXCUSED, box->access.step->op)))
            return;
    if (box->is_refused)
        return;
    for (int axis = 0; !box->is_whole && view->padding == TT_PAD_NONE && axis < view->rank;
         axis++) {
        size_t inside = box->axes[axis].count, outside = (size_t)view->shape[axis] - inside;
        if (outside)
            poison_rows(box, axis, inside, outside,
                        tt_poison(TT_POISON_VIEW_EDGE, box->access.step->op));
    }
    if (box->plan->sparse_axis >= 0)
        poison_sparse_rows(box);
    if (box->access.doubt)
        poison_rows(box, 0, 0, (size_t)view->shape[0], box->access.doubt);
}

static const TtStep *run_load(TtBlock *block, const TtStep *step) {
    const TtAccessPlan *plan = step->detail;
    tt_reclaim(block, plan->result);
    TtBox box;
    if (!open_box(&box, block, step) || !tt_access_announce(&box.access))
        return tt_go_on(block, step->next);
    if (!box.is_whole)
        tt_fill(block->run->simd, tt_at(block, plan->result), box.plan->padding, plan->size,
                step->lanes);
    if (can_copy(&box))
        copy_box(&box);
    else
        box.access.each_span(&box.access, tt_read_span);
    tt_finish_load(&box.access);
    poison_result(&box);
    return tt_go_on(block, step->next);
}

static const TtStep *run_store(TtBlock *block, const TtStep *step) {
    TtBox box;
    TtAccess *access = &box.access;
    if (!open_box(&box, block, step) || !tt_access_check_value(access) ||
        !tt_access_announce(access))
        return tt_go_on(block, step->next);
    if (can_copy(&box))
        copy_box(&box);
    else
        access->each_span(access, tt_write_span);
    return tt_go_on(block, step->next);
}

static bool update_span(TtAccess *access, const TtSpan *span) {
    return tt_update_span(access, ((const TtBox *)access)->plan->update, span);
}

static const TtStep *run_atomic(TtBlock *block, const TtStep *step) {
    TtBox box;
    TtAccess *access = &box.access;
    if (open_box(&box, block, step) && tt_access_check_value(access) && tt_access_begin(access))
        access->each_span(access, update_span);
    return tt_go_on(block, step->next);
}

static uint64_t padding_bits(const TtType *view) {
    const TtFormat *format = tt_format(view->element);
    switch (view->padding) {
    case TT_PAD_NEG_ZERO: return tt_sign_bit(view->element);
    case TT_PAD_NAN: return format->has_nan ? format->nan : format->largest;
    case TT_PAD_POS_INF:
    case TT_PAD_NEG_INF: return tt_float_infinity(view->element, view->padding == TT_PAD_NEG_INF);
    default: return 0;
    }
}

void tt_plan_view_access(TtPlanner *planner, TtStep *step, TtAccessPlan *plan) {
    const TtOp *op = step->op;
    const TtType *view = tt_op_operand(op, TT_OPERAND_VIEW)->type;
    TtOperands indices = tt_op_operands(op, TT_OPERAND_INDICES);
    TtBoxPlan *box = TT_PLAN_NEW(planner, TtBoxPlan, 1);
    box->view = view;
    box->sparse_axis = view->kind == TT_GATHER_SCATTER_VIEW ? (int)view->sparse_dim : -1;
    box->sparse_element = indices.values[view->sparse_dim]->type->element;
    box->padding = padding_bits(view);
    tt_lane_steps(view, box->steps);
    if (plan->effect == TT_UPDATES)
        box->update = tt_plan_update(planner, op, plan->element);
    plan->indices = tt_plan_use_all(planner, indices.values, indices.count);
    plan->detail = box;
    step->run = plan->effect == TT_READS    ? run_load
                : plan->effect == TT_WRITES ? run_store
                                            : run_atomic;
}
