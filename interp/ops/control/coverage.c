// Counts how often ops run, and how often masks and edges cut lanes off. The counting is done by
// steps of its own, so a launch that does not ask for it has none.
#include <stdlib.h>
#include <string.h>

#include "interp/ops/memory/view.h"
#include "interp/ops/ops.h"
#include "ir/core/analyse.h"

// ---- An access's edges ----

typedef struct {
    struct TtEdgeCoverage edges[TT_MOST_EDGES];
    const TtValue *conditions[TT_MOST_EDGES];
    size_t count;
} AccessEdges;

// A mask of rows and columns can hide an edge that is never reached behind one that is.
static void add_conditions(AccessEdges *found, const TtValue *mask, size_t room) {
    mask = tt_moved_value(mask);
    const TtOp *op = mask->op;
    if (op && op->kind == TT_OP_ANDI && room > 1) {
        size_t before = found->count;
        add_conditions(found, op->operands[0], room - 1);
        add_conditions(found, op->operands[1], room - (found->count - before));
    } else if (!op || op->kind != TT_OP_CONSTANT) {
        found->conditions[found->count] = mask;
        found->edges[found->count++] = (struct TtEdgeCoverage){.axis = -1, .condition = op};
    }
}

// A tile that is one element long is either inside or an error.
static bool has_edge(const TtOp *op, const TtType *view, int axis) {
    return (view->shape[axis] > 1 || view->kind == TT_GATHER_SCATTER_VIEW) &&
           !(op->attributes.inbounds >> axis & 1);
}

static AccessEdges edges_of(const TtOp *op) {
    AccessEdges found = {0};
    if (tt_op_info(op->kind)->op_class != TT_CLASS_MEMORY)
        return found;
    const TtValue *mask = tt_op_operand(op, TT_OPERAND_MASK);
    const TtValue *view = tt_op_operand(op, TT_OPERAND_VIEW);
    if (mask)
        add_conditions(&found, mask, TT_MOST_EDGES);
    for (int axis = 0; view && axis < view->type->rank && found.count < TT_MOST_EDGES; axis++)
        if (has_edge(op, view->type, axis))
            found.edges[found.count++].axis = (int)view->type->dim_map[axis];
    return found;
}

static bool count_edges(void *context, TtOp *op) {
    *(size_t *)context += edges_of(op).count;
    return true;
}

typedef struct {
    TtOpCoverage *ops;
    struct TtEdgeCoverage *next;
} EdgeRoom;

static bool place_edges(void *context, TtOp *op) {
    EdgeRoom *room = context;
    AccessEdges found = edges_of(op);
    room->ops[op->id] = (TtOpCoverage){.edges = room->next, .edge_count = found.count};
    memcpy(room->next, found.edges, found.count * sizeof *room->next);
    room->next += found.count;
    return true;
}

TtOpCoverage *tt_op_coverage_new(const TtEntry *entry) {
    size_t edges = 0;
    tt_region_walk(&entry->body, count_edges, &edges);
    TtOpCoverage *ops = malloc(entry->op_count * sizeof *ops + edges * sizeof *ops->edges);
    if (ops)
        tt_region_walk(&entry->body, place_edges,
                       &(EdgeRoom){ops, (struct TtEdgeCoverage *)(ops + entry->op_count)});
    return ops;
}

// ---- Steps ----

static TtOpCoverage *count_run(TtBlock *block, const TtStep *step) {
    TtOpCoverage *coverage = &block->run->result->coverage[step->op->id];
    coverage->runs++;
    return coverage;
}

static const TtStep *run_count(TtBlock *block, const TtStep *step) {
    count_run(block, step);
    return step->next;
}

static bool has_lane(const TtBlock *block, const TtSlot *mask, bool value) {
    return memchr(tt_at(block, mask), value, mask->lanes) != NULL;
}

// Its inputs are the mask, and then its conditions.
static const TtStep *run_count_mask(TtBlock *block, const TtStep *step) {
    TtOpCoverage *coverage = count_run(block, step);
    coverage->active_runs += has_lane(block, step->in[0], true);
    for (size_t i = 0; i < coverage->edge_count; i++)
        coverage->edges[i].runs += has_lane(block, step->in[1 + i], false);
    return step->next;
}

static bool crosses(const TtBlock *block, const TtStep *step, const TtType *view, int axis) {
    const TtTensor *tensor = tt_at(block, step->in[0]);
    const TtSlot *indices = step->in[1 + axis];
    TtElement element = tt_op_operands(step->op, TT_OPERAND_INDICES).values[axis]->type->element;
    uint64_t size = tensor->axes[view->dim_map[axis]].size, start;
    uint64_t length = (uint64_t)view->shape[axis] / indices->lanes;
    for (size_t i = 0; i < indices->lanes; i++)
        if (__builtin_mul_overflow(tt_element_get(element, tt_at(block, indices), i),
                                   tt_view_pitch(view, axis), &start) ||
            start >= size || size - start < length)
            return true;
    return false;
}

// Its inputs are the view, and then the indices.
static const TtStep *run_count_edges(TtBlock *block, const TtStep *step) {
    TtOpCoverage *coverage = count_run(block, step);
    const TtType *view = tt_op_operand(step->op, TT_OPERAND_VIEW)->type;
    size_t edge = 0;
    for (int axis = 0; axis < view->rank && edge < coverage->edge_count; axis++)
        if (has_edge(step->op, view, axis))
            coverage->edges[edge++].runs += crosses(block, step, view, axis);
    return step->next;
}

void tt_plan_coverage(TtPlanner *planner, const TtOp *op) {
    AccessEdges found = edges_of(op);
    if (found.count == 0) {
        tt_plan_step(planner, op, run_count, TT_NO_SLOTS, TT_NO_SLOTS);
        return;
    }
    const TtValue *view = tt_op_operand(op, TT_OPERAND_VIEW);
    TtOperands indices = tt_op_operands(op, TT_OPERAND_INDICES);
    uint32_t count = view ? indices.count : (uint32_t)found.count;
    TtSlot **in = TT_PLAN_NEW(planner, TtSlot *, 1 + count);
    in[0] = tt_plan_use(planner, view ? view : tt_op_operand(op, TT_OPERAND_MASK));
    for (uint32_t i = 0; i < count; i++)
        in[1 + i] = tt_plan_use(planner, view ? indices.values[i] : found.conditions[i]);
    tt_plan_step(planner, op, view ? run_count_edges : run_count_mask, (TtSlots){in, 1 + count},
                 TT_NO_SLOTS);
}
