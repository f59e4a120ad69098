// What an observer can see of a running block.
#include <inttypes.h>

#include "interp/block/poison.h"
#include "interp/ops/memory/view.h"
#include "ir/core/analyse.h"

// A tile with more lanes than this shows only the ends of each axis.
enum { MOST_LANES_SHOWN = 64, ITEMS_AT_AN_END = 3 };

const uint32_t *tt_block_id(const TtBlock *block) {
    return block->id;
}

const void *tt_block_tile(const TtBlock *block, const TtValue *value) {
    return tt_at(block, block->program->slot_of[value->id]);
}

bool tt_block_lane_is_bad(const TtBlock *block, const TtValue *value, size_t lane) {
    const TtSlot *slot = block->program->slot_of[value->id];
    return tt_lacks_value(tt_poison_at(tt_poison_of(block, slot), lane));
}

const uint32_t *tt_block_poison(const TtBlock *block, const TtValue *value) {
    const TtSlot *slot = block->program->slot_of[value->id];
    const TtPoison *poison = tt_poison_of(block, slot);
    if (!poison || block->causes.count == 0 || !block->run->options->observer)
        return poison;
    TtPoison *shown = block->poison + block->program->scratch_offset + slot->offset, any = 0;
    for (size_t lane = 0; lane < slot->lanes; lane++)
        any |= shown[lane] = tt_lacks_value(poison[lane]) ? poison[lane] : 0;
    return any ? shown : NULL;
}

static TtLanePlace place_in_view(const TtBlock *block, const TtOp *op, size_t lane) {
    const TtType *view = tt_access_target(op)->type;
    const TtTensor *tensor = tt_block_tile(block, tt_access_target(op));
    TtLanePlace place = {.base = tensor->base, .is_active = true};
    for (int axis = view->rank; axis-- > 0; lane /= (size_t)view->shape[axis]) {
        const TtValue *indices = tt_op_operands(op, TT_OPERAND_INDICES).values[axis];
        const TtViewAxis *along = &tensor->axes[view->dim_map[axis]];
        TtElement element = indices->type->element;
        size_t within = lane % (size_t)view->shape[axis];
        bool is_sparse = view->kind == TT_GATHER_SCATTER_VIEW && (uint32_t)axis == view->sparse_dim;
        uint64_t index =
            tt_element_get(element, tt_block_tile(block, indices), is_sparse ? within : 0);
        double position =
            (double)tt_integer_signed(element, index) * (double)tt_view_pitch(view, axis) +
            (is_sparse ? 0 : (double)within);
        bool is_inside = position >= 0 && position < (double)along->size;
        place.is_active &= is_inside;
        if (!is_inside && along->stride == 1)
            place.along += position;
        else
            place.offset += position * (double)along->stride;
    }
    return place;
}

TtLanePlace tt_block_lane_place(const TtBlock *block, const TtOp *op, size_t lane) {
    const TtValue *target = tt_access_target(op), *mask = tt_op_operand(op, TT_OPERAND_MASK);
    if (target->type->kind != TT_TILE)
        return place_in_view(block, op, lane);
    return (TtLanePlace){.base = tt_element_get(TT_PTR, tt_block_tile(block, target), lane),
                         .is_active =
                             !mask || tt_element_get(TT_I1, tt_block_tile(block, mask), lane)};
}

// As `&name[index]`, or `&name+bytes` if it is between elements.
static void print_pointer(TtText *out, const TtBlock *block, uint64_t address, TtElement pointee) {
    const TtAllocation *allocation = tt_allocation_in(block, tt_window_of(address));
    if (!allocation) {
        tt_text_printf(out, "0x%" PRIx64, address);
        return;
    }
    int64_t byte = (int64_t)(address - allocation->base), size = tt_format(pointee)->bytes;
    if (byte % size == 0 && !tt_is_nibble(pointee))
        tt_text_printf(out, "&%s[%" PRId64 "]", allocation->name, byte / size);
    else
        tt_text_printf(out, "&%s%+" PRId64, allocation->name, byte);
}

static void print_lanes(TtText *out, const TtBlock *block, const TtValue *value, int axis,
                        size_t lane) {
    const TtType *type = value->type;
    if (axis == type->rank) {
        uint64_t bits = tt_element_get(type->element, tt_block_tile(block, value), lane);
        if (tt_block_lane_is_bad(block, value, lane))
            tt_text_putc(out, '?');
        else if (type->element == TT_PTR)
            print_pointer(out, block, bits, type->pointee);
        else
            tt_element_print(out, type->element, bits);
        return;
    }
    size_t size = (size_t)type->shape[axis];
    for (size_t i = 0; i < size; i++) {
        tt_text_puts(out, i ? ", " : "[");
        if (i == ITEMS_AT_AN_END && type->count > MOST_LANES_SHOWN && size - i > ITEMS_AT_AN_END) {
            tt_text_puts(out, "..., ");
            i = size - ITEMS_AT_AN_END;
        }
        print_lanes(out, block, value, axis + 1, lane * size + i);
    }
    tt_text_putc(out, ']');
}

static void print_view(TtText *out, const TtBlock *block, const TtValue *value) {
    const TtTensor *tensor = tt_block_tile(block, value);
    print_pointer(out, block, tensor->base, value->type->element);
    tt_text_puts(out, ", shape [");
    for (int axis = 0; axis < value->type->rank; axis++)
        tt_text_printf(out, "%s%" PRIu64, axis ? ", " : "", tensor->axes[axis].size);
    tt_text_puts(out, "], strides [");
    for (int axis = 0; axis < value->type->rank; axis++)
        tt_text_printf(out, "%s%" PRIu64, axis ? ", " : "", tensor->axes[axis].stride);
    tt_text_putc(out, ']');
}

void tt_block_print_value(TtText *out, const TtBlock *block, const TtValue *value) {
    if (value->type->kind == TT_TOKEN)
        tt_text_puts(out, "token");
    else if (value->type->kind == TT_TILE)
        print_lanes(out, block, value, 0, 0);
    else
        print_view(out, block, value);
}

static void trace_values(TtText *out, const TtBlock *block, const TtValue *values, uint32_t count) {
    for (uint32_t i = 0; i < count; i++) {
        if (values[i].type->kind == TT_TOKEN)
            continue;
        tt_text_printf(out, "    %%%s = ", block->run->names.of[values[i].id]);
        tt_block_print_value(out, block, &values[i]);
        tt_text_putc(out, '\n');
    }
}

void tt_trace_op(TtText *out, const TtBlock *block, const TtOp *op) {
    tt_text_write_op(out, op, &block->run->names);
    tt_text_putc(out, '\n');
    trace_values(out, block, op->results, op->result_count);
}

const TtOp *tt_block_starting_loop(const TtBlock *block) {
    const TtOp *op = tt_block_place(block), *before = op->id ? block->run->ops[op->id - 1] : NULL;
    return before && (tt_op_has(before->kind, TT_PROP_LOOP)) ? before : NULL;
}

void tt_trace_iteration(TtText *out, const TtBlock *block, const TtOp *loop) {
    tt_text_printf(out, "an iteration of `%s`\n", tt_op_info(loop->kind)->name);
    trace_values(out, block, loop->regions[0].arguments, loop->regions[0].argument_count);
}
