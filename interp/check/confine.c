#include "interp/check/confine.h"

#include "interp/block/finding.h"
#include "interp/block/layout.h"
#include "ir/core/analyse.h"

enum { MOST_TOLD_APART = 62, SET_BITS = 64 };

bool tt_find_confined_writes(TtInterpreter *run) {
    const TtLaunch *launch = run->launch;
    TtParameterSet confined = 0, partial = 0;
    uint32_t count = launch->arrays ? launch->entry->body.argument_count : 0;
    for (uint32_t i = 0, pointers = 0; i < count && pointers < MOST_TOLD_APART; i++) {
        if (launch->entry->body.arguments[i].type->element != TT_PTR)
            continue;
        TtLayout layout;
        uint32_t bit = pointers++;
        tt_lay_out(launch, (int)i, &layout);
        if (!layout.array || !layout.array->is_confined)
            continue;
        confined |= tt_parameter_set(bit);
        if (!run->layouts && !(run->layouts = TT_NEW(&run->arena, TtLayout *, SET_BITS)))
            return false;
        if (!(run->layouts[1 + bit] = tt_arena_copy(&run->arena, &layout, 1, sizeof layout)))
            return false;
        partial |= tt_layout_fills_buffer(run, &layout) ? 0 : tt_parameter_set(bit);
    }
    if (partial && !(run->confined = TT_NEW(&run->arena, bool, launch->entry->op_count)))
        return false;
    for (uint32_t id = 0; partial && id < launch->entry->op_count; id++) {
        const TtOp *op = run->ops[id];
        TtParameterSet sources = tt_op_has(op->kind, TT_PROP_WRITES) ? tt_sources_of(run, op) : 0;
        run->confined[id] = (sources & partial) && !(sources & ~confined);
    }
    return true;
}

static bool holds_tensor(const TtLayout *layout, const TtType *view, const TtTensor *tensor) {
    const TtArray *array = layout->array;
    int64_t index[TT_MAX_RANK];
    if (view->rank != array->rank || tt_format(view->element)->bytes != layout->element_bytes ||
        !tt_layout_run(layout, tensor->base) || !tt_layout_index(layout, tensor->base, index))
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
    for (TtParameterSet left = tt_sources_of(block->run, op); left; left &= left - 1)
        if (holds_tensor(block->run->layouts[__builtin_ctzll(left)], tt_access_target(op)->type,
                         tensor))
            return true;
    return false;
}

size_t tt_bytes_inside(const TtBlock *block, TtPlace place, size_t bytes) {
    size_t inside = 0;
    for (uint64_t run = 1; run && inside < bytes; inside += run) {
        run = 0;
        for (TtParameterSet left = tt_sources_of(block->run, place.op); left && !run;
             left &= left - 1)
            run = tt_layout_run(block->run->layouts[__builtin_ctzll(left)],
                                tt_address_of(place) + inside);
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
           tt_list_numbers(array->shape, array->rank).text);
    TT_SAY(finding->hint, "mask the lanes that are outside");
}
