// How bad lanes pass through lanewise ops.
#include "interp/check/marks.h"
#include "interp/ops/compute/lanewise.h"

bool tt_absorbs(TtOpKind kind, TtElement element, uint64_t bits) {
    if (kind == TT_OP_ORI)
        return bits == tt_integer_wrap(element, UINT64_MAX);
    return (kind == TT_OP_ANDI || kind == TT_OP_MULI) && bits == 0;
}

static void mark_selected(const TtBlock *block, const TtStep *step, TtMark *out) {
    const uint8_t *condition = tt_at(block, step->in[0]);
    const TtMark *undecided = tt_marks(block, step->in[0]);
    const TtMark *if_true = tt_marks(block, step->in[1]), *if_false = tt_marks(block, step->in[2]);
    for (size_t i = 0; i < step->lanes; i++)
        out[i] =
            tt_graver(tt_mark_at(undecided, i), tt_mark_at(condition[i] ? if_true : if_false, i));
}

static void drop_absorbed(const TtBlock *block, const TtStep *step, TtMark *out) {
    TtElement element = step->op->results[0].type->element;
    for (uint32_t operand = 0; operand < 2; operand++) {
        const void *lanes = tt_at(block, step->in[operand]);
        const TtMark *marks = tt_marks(block, step->in[operand]);
        for (size_t i = 0; i < step->lanes; i++)
            if (out[i] && !tt_mark_at(marks, i) &&
                tt_absorbs(step->op->kind, element, tt_element_get(element, lanes, i)))
                out[i] = 0;
    }
}

void tt_mark_lanewise(TtBlock *block, const TtStep *step) {
    TtOpKind kind = step->op->kind;
    TtMark *out = tt_edit_marks(block, step->out[0]);
    if (!out)
        return;
    if (kind == TT_OP_SELECT) {
        mark_selected(block, step, out);
        tt_settle_marks(block, step->out[0]);
        return;
    }
    for (uint32_t operand = 0; operand < step->in_count; operand++) {
        const TtMark *marks = tt_marks(block, step->in[operand]);
        size_t count = marks ? step->lanes : 0;
#pragma omp simd
        for (size_t i = 0; i < count; i++)
            out[i] = tt_graver(out[i], marks[i]);
    }
    if (kind == TT_OP_ANDI || kind == TT_OP_ORI || kind == TT_OP_MULI) {
        drop_absorbed(block, step, out);
        tt_settle_marks(block, step->out[0]);
    }
}
