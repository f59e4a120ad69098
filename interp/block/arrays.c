#include "interp/block/arrays.h"

#include <inttypes.h>

#include "interp/block/finding.h"
#include "ir/core/analyse.h"

// An array's axes that have several elements, from the longest stride to the shortest, in bytes.
typedef struct TtLayout {
    const TtArray *array; // NULL if the launch does not say
    uint64_t address;
    size_t element_bytes;
    struct {
        int axis;
        uint64_t stride;
    } axes[TT_MAX_RANK];
    int rank;
    int gapped_rank;      // the axes after so many have no gaps between their elements
    uint64_t run, extent; // the bytes that those span, and that all do
    bool interleaves;     // its axes do, or overlap, so that division finds no index
} TtLayout;

static const TtValue *parameter_value(const TtLaunch *launch, int parameter) {
    return &launch->entry->body.arguments[parameter];
}

static void lay_out(const TtLaunch *launch, int parameter, TtLayout *layout) {
    const TtArray *array = launch->arrays ? &launch->arrays[parameter] : NULL;
    TtElement element = parameter_value(launch, parameter)->type->pointee;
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

// How many bytes from the address on are the array's, without a gap.
static uint64_t run_from(const TtLayout *layout, uint64_t address) {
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

// The index that an address would have. It may be past the end of an axis.
static bool index_of(const TtLayout *layout, uint64_t address, int64_t index[TT_MAX_RANK]) {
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

// ---- Naming ----

// Sets of pointer parameters are those of windows, as if each pointed into a buffer of its own.
typedef TtWindowSet ParameterSet;
enum { MOST_TOLD_APART = 62, SET_BITS = 64 };

static ParameterSet parameter_set(uint32_t pointers_before) {
    return tt_window_set(1 + (uint64_t)pointers_before);
}

static bool find_sources(TtInterpreter *run) {
    const TtEntry *entry = run->launch->entry;
    uint64_t *arguments = TT_NEW(&run->arena, uint64_t, entry->body.argument_count);
    TtLaunch apart = {.module = run->launch->module, .entry = entry, .arguments = arguments};
    for (uint32_t i = 0; arguments && i < entry->body.argument_count; i++)
        if (entry->body.arguments[i].type->element == TT_PTR)
            arguments[i] = tt_window_middle(++apart.buffer_count);
    TtReach ignored;
    run->sources = TT_NEW(&run->arena, ParameterSet, entry->value_count);
    return arguments && run->sources && tt_reach_by_value(&apart, &ignored, run->sources);
}

static ParameterSet sources_of(const TtInterpreter *run, const TtOp *op) {
    bool is_access = tt_op_info(op->kind)->op_class == TT_CLASS_MEMORY;
    const TtValue *pointers = is_access ? tt_access_target(op) : op->operands[0];
    return run->sources ? run->sources[pointers->id] : UINT64_MAX;
}

static uint64_t address_of(TtPlace place) {
    return place.allocation->base + (uint64_t)place.byte;
}

// Of the parameters that the op may have gone through, one whose array holds the place, or else the
// nearest below it. -1 if there is none.
static int parameter_at(const TtBlock *block, TtPlace place, TtLayout *layout) {
    const TtLaunch *launch = block->run->launch;
    ParameterSet sources = sources_of(block->run, place.op);
    uint64_t address = address_of(place), nearest = 0;
    int found = -1;
    *layout = (TtLayout){0};
    for (uint32_t i = 0, pointers = 0; i < launch->entry->body.argument_count; i++) {
        if (parameter_value(launch, (int)i)->type->element != TT_PTR ||
            !(sources & parameter_set(pointers++)) ||
            tt_window_of(launch->arguments[i]) != tt_window_of(place.allocation->base))
            continue;
        TtLayout own;
        lay_out(launch, (int)i, &own);
        uint64_t distance = run_from(&own, address) ? 0 : address - own.address;
        if (found < 0 || distance < nearest) {
            found = (int)i;
            nearest = distance;
            *layout = own;
        }
    }
    return found;
}

void tt_finding_at_place(const TtBlock *block, TtFinding *finding, TtPlace place) {
    TtLayout layout;
    finding->buffer = place.allocation->buffer;
    finding->parameter = parameter_at(block, place, &layout);
}

const TtArray *tt_array_at(const TtBlock *block, TtPlace place) {
    TtLayout layout;
    parameter_at(block, place, &layout);
    return layout.array;
}

int64_t tt_byte_in_array(const TtBlock *block, TtPlace place) {
    TtLayout layout;
    parameter_at(block, place, &layout);
    return layout.array ? (int64_t)(address_of(place) - layout.address) : place.byte;
}

const char *tt_name_at(const TtBlock *block, TtPlace place) {
    const TtArray *array = tt_array_at(block, place);
    return array ? array->name : place.allocation->name;
}

// Writes "4, 8". The list is cut short if it does not fit.
static TtPhrase list_numbers(const int64_t *numbers, int count) {
    TtPhrase list = {""}, longer;
    for (int i = 0; i < count; i++) {
        TT_SAY(longer.text, "%s%s%" PRId64, list.text, i ? ", " : "", numbers[i]);
        list = longer;
    }
    return list;
}

// Treats a whole buffer as an array.
static void lay_out_buffer(const TtBuffer *buffer, uint64_t address, TtArray *array,
                           TtLayout *layout) {
    *array = (TtArray){.name = buffer->name, .rank = buffer->rank};
    *layout = (TtLayout){.array = array,
                         .address = address,
                         .element_bytes = tt_format(buffer->element)->bytes,
                         .rank = buffer->rank};
    uint64_t stride = layout->element_bytes;
    for (int axis = buffer->rank; axis-- > 0; stride *= (uint64_t)buffer->shape[axis]) {
        layout->axes[axis].axis = axis;
        layout->axes[axis].stride = stride;
    }
}

TtPhrase tt_element_phrase(const TtBlock *block, TtPlace place) {
    const TtAllocation *allocation = place.allocation;
    const TtBuffer *buffer =
        allocation->buffer >= 0 ? &block->run->launch->buffers[allocation->buffer] : NULL;
    TtElement element = tt_access_tile(place.op)->element;
    int64_t size = tt_format(element)->bytes, index[TT_MAX_RANK];
    TtLayout layout;
    TtArray whole;
    parameter_at(block, place, &layout);
    if (!layout.array && buffer && buffer->count && !tt_is_nibble(buffer->element))
        lay_out_buffer(buffer, allocation->base, &whole, &layout);
    const char *name = layout.array ? layout.array->name : allocation->name;
    int64_t byte = layout.array ? (int64_t)(address_of(place) - layout.address) : place.byte;
    bool has_index = layout.element_bytes == (size_t)size && layout.array &&
                     layout.array->rank > 0 && index_of(&layout, address_of(place), index);
    TtPhrase phrase;
    if (has_index && layout.array->rank > 1)
        TT_SAY(phrase.text, "`%s[%s]`", name, list_numbers(index, layout.array->rank).text);
    else if (has_index)
        TT_SAY(phrase.text, "element %" PRId64 " of `%s`", index[0], name);
    else if (tt_is_nibble(element) || byte % size != 0)
        TT_SAY(phrase.text, "byte %" PRId64 " of `%s`", byte, name);
    else if (layout.gapped_rank > 0)
        TT_SAY(phrase.text, "offset %" PRId64 " of `%s`", byte / size, name);
    else
        TT_SAY(phrase.text, "element %" PRId64 " of `%s`", byte / size, name);
    return phrase;
}

// ---- Confinement ----

static bool fills_its_buffer(const TtInterpreter *run, const TtLayout *layout) {
    uint64_t window = tt_window_of(layout->address);
    if (window - 1 >= run->allocation_count)
        return true;
    const TtAllocation *allocation = &run->allocations[window - 1];
    return run_from(layout, allocation->base) >= allocation->bytes;
}

bool tt_explain_outside_view(const TtBlock *block, TtFinding *finding, TtPlace place) {
    TtLayout layout;
    parameter_at(block, place, &layout);
    if (!layout.array || fills_its_buffer(block->run, &layout))
        return false;
    TT_SAY(finding->message,
           "offset %" PRId64 " is out of bounds for `%s`, a view of shape [%s], and for the "
           "memory around it",
           (int64_t)(address_of(place) - layout.address) / (int64_t)layout.element_bytes,
           layout.array->name, list_numbers(layout.array->shape, layout.array->rank).text);
    return true;
}

bool tt_place_arrays(TtInterpreter *run) {
    if (!find_sources(run))
        return false;
    const TtLaunch *launch = run->launch;
    ParameterSet confined = 0, partial = 0;
    uint32_t count = launch->arrays ? launch->entry->body.argument_count : 0;
    for (uint32_t i = 0, pointers = 0; i < count && pointers < MOST_TOLD_APART; i++) {
        if (parameter_value(launch, (int)i)->type->element != TT_PTR)
            continue;
        TtLayout layout;
        uint32_t bit = pointers++;
        lay_out(launch, (int)i, &layout);
        if (!layout.array || !layout.array->is_confined)
            continue;
        confined |= parameter_set(bit);
        if (!run->layouts && !(run->layouts = TT_NEW(&run->arena, TtLayout *, SET_BITS)))
            return false;
        if (!(run->layouts[1 + bit] = tt_arena_copy(&run->arena, &layout, 1, sizeof layout)))
            return false;
        partial |= fills_its_buffer(run, &layout) ? 0 : parameter_set(bit);
    }
    if (partial && !(run->confined = TT_NEW(&run->arena, bool, launch->entry->op_count)))
        return false;
    for (uint32_t id = 0; partial && id < launch->entry->op_count; id++) {
        const TtOp *op = run->ops[id];
        ParameterSet sources = tt_op_has(op->kind, TT_PROP_WRITES) ? sources_of(run, op) : 0;
        run->confined[id] = (sources & partial) && !(sources & ~confined);
    }
    return true;
}

static bool holds_tensor(const TtLayout *layout, const TtType *view, const TtTensor *tensor) {
    const TtArray *array = layout->array;
    int64_t index[TT_MAX_RANK];
    if (view->rank != array->rank || tt_format(view->element)->bytes != layout->element_bytes ||
        !run_from(layout, tensor->base) || !index_of(layout, tensor->base, index))
        return false;
    for (int axis = 0; axis < array->rank; axis++) {
        TtViewAxis along = tensor->axes[axis];
        if (along.size > (uint64_t)(array->shape[axis] - index[axis]) ||
            (along.size > 1 && along.stride != (uint64_t)array->strides[axis]))
            return false;
    }
    return true;
}

bool tt_tensor_is_inside(const TtBlock *block, const TtOp *op, const TtTensor *tensor) {
    for (ParameterSet left = sources_of(block->run, op); left; left &= left - 1)
        if (holds_tensor(block->run->layouts[__builtin_ctzll(left)], tt_access_target(op)->type,
                         tensor))
            return true;
    return false;
}

size_t tt_bytes_inside(const TtBlock *block, TtPlace place, size_t bytes) {
    size_t inside = 0;
    for (uint64_t run = 1; run && inside < bytes; inside += run) {
        run = 0;
        for (ParameterSet left = sources_of(block->run, place.op); left && !run; left &= left - 1)
            run = run_from(block->run->layouts[__builtin_ctzll(left)], address_of(place) + inside);
    }
    return inside < bytes ? inside : bytes;
}

void tt_report_escape(TtBlock *block, TtPlace place, size_t lane) {
    TtFinding *finding = tt_finding_add(block, TT_FINDING_OUT_OF_BOUNDS, place.op, NULL, 1);
    const TtArray *array = finding ? tt_array_at(block, place) : NULL;
    if (!array)
        return;
    tt_finding_at_lane(finding, tt_access_tile(place.op), lane);
    tt_finding_at_place(block, finding, place);
    TT_SAY(finding->message,
           "%s is out of bounds for `%s`, a view of shape [%s], so this writes to what lies "
           "beside it",
           tt_element_phrase(block, place).text, array->name,
           list_numbers(array->shape, array->rank).text);
    TT_SAY(finding->hint, "mask the lanes that are outside");
}
