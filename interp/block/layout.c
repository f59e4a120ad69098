#include "interp/block/layout.h"

void tt_lay_out(const TtLaunch *launch, int parameter, TtLayout *layout) {
    const TtArray *array = launch->arrays ? &launch->arrays[parameter] : NULL;
    TtElement element = launch->entry->body.arguments[parameter].type->pointee;
    size_t size = tt_format(element)->bytes;
    *layout = (TtLayout){.address = launch->arguments[parameter], .element_bytes = size};
    if (!array || !array->name || tt_is_nibble(element))
        return;
    layout->array = array;
    for (int axis = 0; axis < array->rank; axis++) {
        if (array->shape[axis] == 0) {
            layout->rank = 0;
            return;
        }
        if (array->shape[axis] == 1 || array->strides[axis] == 0)
            continue;
        uint64_t stride = (uint64_t)array->strides[axis] * size;
        int at = layout->rank++;
        for (; at > 0 && layout->axes[at - 1].stride < stride; at--)
            layout->axes[at] = layout->axes[at - 1];
        layout->axes[at].axis = axis;
        layout->axes[at].stride = stride;
    }
    layout->run = layout->extent = size;
    layout->gapped_rank = layout->rank;
    for (int at = layout->rank; at-- > 0;) {
        uint64_t stride = layout->axes[at].stride;
        bool adjoins = layout->gapped_rank == at + 1 && stride == layout->extent;
        layout->interleaves |= stride < layout->extent;
        layout->extent += stride * (uint64_t)(array->shape[layout->axes[at].axis] - 1);
        layout->gapped_rank -= adjoins;
        layout->run = adjoins ? layout->extent : layout->run;
    }
}

uint64_t tt_layout_run(const TtLayout *layout, uint64_t address) {
    uint64_t offset = address - layout->address;
    if (offset >= layout->extent)
        return 0;
    if (layout->interleaves)
        return layout->extent - offset;
    for (int at = 0; at < layout->gapped_rank; at++) {
        if (offset / layout->axes[at].stride >=
            (uint64_t)layout->array->shape[layout->axes[at].axis])
            return 0;
        offset %= layout->axes[at].stride;
    }
    return offset < layout->run ? layout->run - offset : 0;
}

bool tt_layout_index(const TtLayout *layout, uint64_t address, int64_t index[TT_MAX_RANK]) {
    uint64_t offset = address - layout->address;
    if (!layout->array || layout->interleaves || offset > INT64_MAX)
        return false;
    for (int axis = 0; axis < layout->array->rank; axis++)
        index[axis] = 0;
    for (int at = 0; at < layout->rank; at++) {
        index[layout->axes[at].axis] = (int64_t)(offset / layout->axes[at].stride);
        offset %= layout->axes[at].stride;
    }
    return offset < layout->element_bytes;
}

bool tt_layout_fills_buffer(const TtInterpreter *run, const TtLayout *layout) {
    uint64_t window = tt_window_of(layout->address);
    if (window - 1 >= run->allocation_count)
        return true;
    const TtAllocation *allocation = &run->allocations[window - 1];
    return tt_layout_run(layout, allocation->base) >= allocation->bytes;
}
