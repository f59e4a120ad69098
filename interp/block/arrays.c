#include "interp/block/arrays.h"

#include <inttypes.h>

#include "interp/block/finding.h"
#include "interp/block/layout.h"
#include "ir/core/analyse.h"

bool tt_find_sources(TtInterpreter *run) {
    const TtEntry *entry = run->launch->entry;
    uint64_t *arguments = TT_NEW(&run->arena, uint64_t, entry->body.argument_count);
    TtLaunch apart = {.module = run->launch->module, .entry = entry, .arguments = arguments};
    for (uint32_t i = 0; arguments && i < entry->body.argument_count; i++)
        if (entry->body.arguments[i].type->element == TT_PTR)
            arguments[i] = tt_window_middle(++apart.buffer_count);
    TtReach ignored;
    run->sources = TT_NEW(&run->arena, TtParameterSet, entry->value_count);
    return arguments && run->sources && tt_reach_by_value(&apart, &ignored, run->sources);
}

TtParameterSet tt_sources_of(const TtInterpreter *run, const TtOp *op) {
    bool is_access = tt_op_info(op->kind)->op_class == TT_CLASS_MEMORY;
    const TtValue *pointers = is_access ? tt_access_target(op) : op->operands[0];
    return run->sources ? run->sources[pointers->id] : UINT64_MAX;
}

// Of the parameters that the op may have gone through, one whose array holds the place, or else the
// nearest below it. -1 if there is none.
static int parameter_at(const TtBlock *block, TtPlace place, TtLayout *layout) {
    const TtLaunch *launch = block->run->launch;
    TtParameterSet sources = tt_sources_of(block->run, place.op);
    uint64_t address = tt_address_of(place), nearest = 0;
    int found = -1;
    *layout = (TtLayout){0};
    for (uint32_t i = 0, pointers = 0; i < launch->entry->body.argument_count; i++) {
        if (launch->entry->body.arguments[i].type->element != TT_PTR ||
            !(sources & tt_parameter_set(pointers++)) ||
            tt_window_of(launch->arguments[i]) != tt_window_of(place.allocation->base))
            continue;
        TtLayout own;
        tt_lay_out(launch, (int)i, &own);
        uint64_t distance = tt_layout_run(&own, address) ? 0 : address - own.address;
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
    return layout.array ? (int64_t)(tt_address_of(place) - layout.address) : place.byte;
}

const char *tt_name_at(const TtBlock *block, TtPlace place) {
    const TtArray *array = tt_array_at(block, place);
    return array ? array->name : place.allocation->name;
}

TtPhrase tt_list_numbers(const int64_t *numbers, int count) {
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
    int64_t byte = layout.array ? (int64_t)(tt_address_of(place) - layout.address) : place.byte;
    bool has_index = layout.element_bytes == (size_t)size && layout.array &&
                     layout.array->rank > 0 &&
                     tt_layout_index(&layout, tt_address_of(place), index);
    TtPhrase phrase;
    if (has_index && layout.array->rank > 1)
        TT_SAY(phrase.text, "`%s[%s]`", name, tt_list_numbers(index, layout.array->rank).text);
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

bool tt_explain_outside_view(const TtBlock *block, TtFinding *finding, TtPlace place) {
    TtLayout layout;
    parameter_at(block, place, &layout);
    if (!layout.array || tt_layout_fills_buffer(block->run, &layout))
        return false;
    TT_SAY(finding->message,
           "offset %" PRId64 " is out of bounds for `%s`, a view of shape [%s], and for the "
           "memory around it",
           (int64_t)(tt_address_of(place) - layout.address) / (int64_t)layout.element_bytes,
           layout.array->name, tt_list_numbers(layout.array->shape, layout.array->rank).text);
    return true;
}
