// Ops that move lanes within tiles.
#include <inttypes.h>
#include <string.h>

#include "interp/block/copy.h"
#include "interp/block/finding.h"
#include "interp/block/poison.h"
#include "interp/ops/ops.h"

const TtStep *tt_run_copies(TtBlock *block, const TtStep *step) {
    for (uint32_t i = 0; i < step->out_count; i++) {
        memcpy(tt_at(block, step->out[i]), tt_at(block, step->in[i]), step->out[i]->bytes);
        if (block->careful)
            tt_copy_poison(block, step->out[i], step->in[i]);
    }
    return tt_go_on(block, step->target ? step->target : step->next);
}

void tt_plan_same_bytes(TtPlanner *planner, const TtOp *op) {
    if (planner->style == TT_PLAN_LITERAL)
        tt_plan_op_step(planner, op, tt_run_copies);
    else
        planner->program->slot_of[op->results[0].id] = tt_plan_use(planner, op->operands[0]);
}

static const TtStep *run_rearrangement(TtBlock *block, const TtStep *step) {
    tt_prefetch_some(&block->prefetches, step->lanes);
    tt_copy_lanes(block, step->detail, step->out[0], 0, step->in[0], 0);
    return tt_go_on(block, step->next);
}

TtSlot *tt_plan_widen(TtPlanner *planner, const TtValue *value, TtSlot *slot) {
    TtSlot *wide = tt_plan_typed_slot(planner, value->type);
    TtCopy *copy = TT_PLAN_NEW(planner, TtCopy, 1);
    tt_copy_add_axis(copy, wide->lanes, 1, 0);
    tt_plan_step(planner, NULL, run_rearrangement, TT_SLOTS(slot), TT_SLOTS(wide))->detail = copy;
    return wide;
}

static void plan_rearrangement(TtPlanner *planner, const TtOp *op) {
    TtCopy copy = tt_rearrangement(op);
    if (copy.rank == 0 || (copy.rank == 1 && copy.axes[0].from == 1)) {
        tt_plan_same_bytes(planner, op);
        return;
    }
    TtCopy *kept = TT_PLAN_NEW(planner, TtCopy, 1);
    *kept = copy;
    tt_plan_op_step(planner, op, run_rearrangement)->detail = kept;
}

// A tile that is cut into equal slices.
typedef struct {
    TtCopy copy; // of one slice
    const TtType *whole, *slice;
    ptrdiff_t steps[TT_MAX_RANK]; // of the whole
} Slicing;

static const Slicing *plan_slicing(TtPlanner *planner, const TtType *whole, const TtType *slice,
                                   bool into_whole) {
    Slicing *slicing = TT_PLAN_NEW(planner, Slicing, 1);
    *slicing = (Slicing){tt_slice_copy(whole, slice, into_whole), .whole = whole, .slice = slice};
    tt_lane_steps(whole, slicing->steps);
    return slicing;
}

static size_t lanes_between_slices(const Slicing *slicing, int64_t axis) {
    return (size_t)(slicing->steps[axis] * slicing->slice->shape[axis]);
}

// Sizes are powers of two, so the two parts are the same size.
static const TtStep *run_cat(TtBlock *block, const TtStep *step) {
    const Slicing *slicing = step->detail;
    for (size_t part = 0; part < 2; part++)
        tt_copy_lanes(block, &slicing->copy, step->out[0],
                      part * lanes_between_slices(slicing, step->op->attributes.dim),
                      step->in[part], 0);
    return tt_go_on(block, step->next);
}

// The first lane of the slice that the step's last inputs name.
static bool find_slice(TtBlock *block, const TtStep *step, size_t *lane) {
    const Slicing *slicing = step->detail;
    TtSlot *const *indices = step->in + step->in_count - slicing->whole->rank;
    *lane = 0;
    for (int axis = 0; axis < slicing->whole->rank; axis++) {
        uint64_t index = tt_scalar(block, indices[axis]);
        int64_t slices = slicing->whole->shape[axis] / slicing->slice->shape[axis];
        if (!tt_require_good(block, step->op, indices[axis], "an index"))
            return false;
        if (index >= (uint64_t)slices) {
            TtFinding *finding =
                tt_finding_add_fatal(block, TT_FINDING_OUT_OF_BOUNDS, step->op, NULL, 1);
            if (finding) {
                TT_SAY(finding->message,
                       "index %" PRId64 " is out of bounds for axis %d of size %" PRId64,
                       tt_integer_signed(TT_I32, index), axis, slices);
                TT_SAY(finding->hint, "these indices count slices, not elements");
            }
            return false;
        }
        *lane += index * lanes_between_slices(slicing, axis);
    }
    return true;
}

static const TtStep *run_extract(TtBlock *block, const TtStep *step) {
    const Slicing *slicing = step->detail;
    size_t lane;
    if (find_slice(block, step, &lane)) {
        tt_copy_lanes(block, &slicing->copy, step->out[0], 0, step->in[0], lane);
        tt_settle_poison(block, step->out[0]);
    }
    return tt_go_on(block, step->next);
}

static const TtStep *run_insert(TtBlock *block, const TtStep *step) {
    const Slicing *slicing = step->detail;
    size_t lane;
    if (find_slice(block, step, &lane)) {
        memcpy(tt_at(block, step->out[0]), tt_at(block, step->in[1]), step->out[0]->bytes);
        tt_copy_poison(block, step->out[0], step->in[1]);
        tt_copy_lanes(block, &slicing->copy, step->out[0], lane, step->in[0], 0);
    }
    return tt_go_on(block, step->next);
}

static const TtStep *run_slice_check(TtBlock *block, const TtStep *step) {
    size_t lane;
    find_slice(block, step, &lane);
    return tt_go_on(block, step->next);
}

// Under `addresses_only`, the tiles of an extract or an insert may not be there.
static void plan_slice(TtPlanner *planner, const TtOp *op, TtStepRun run, const Slicing *slicing) {
    const bool *is_needed = planner->is_needed;
    bool has_tiles =
        !is_needed || (is_needed[op->results[0].id] && is_needed[op->operands[0]->id] &&
                       (op->kind != TT_OP_INSERT || is_needed[op->operands[1]->id]));
    tt_plan_op_step(planner, op, has_tiles ? run : run_slice_check)->detail = slicing;
}

// Every size is a power of two, so a lane's number is its coordinates side by side.
typedef struct {
    int inner_bits, length_bits, taken_bits; // of the axes after the gathered one, and of that one
} Gathering;

static inline size_t gathered_lane(Gathering bits, size_t lane, uint64_t index) {
    size_t outer = lane >> (bits.inner_bits + bits.taken_bits);
    size_t along = outer << bits.length_bits | (index & ~(UINT64_MAX << bits.length_bits));
    return along << bits.inner_bits | (lane & ~(SIZE_MAX << bits.inner_bits));
}

// The usual sizes. Returns false if an index is out of bounds.
static bool gather_words(Gathering bits, uint32_t *out, const uint32_t *in, const uint32_t *indices,
                         size_t count) {
    uint32_t all = 0;
    for (size_t lane = 0; lane < count; lane++) {
        out[lane] = in[gathered_lane(bits, lane, indices[lane])];
        all |= indices[lane];
    }
    return all >> bits.length_bits == 0;
}

static const TtStep *run_gather(TtBlock *block, const TtStep *step) {
    const TtOp *op = step->op;
    const TtType *source = op->operands[0]->type, *result = op->results[0].type;
    TtElement integer = op->operands[1]->type->element;
    ptrdiff_t steps[TT_MAX_RANK];
    tt_lane_steps(source, steps);
    int64_t axis = op->attributes.dim;
    size_t size = tt_format(source->element)->bytes, length = (size_t)source->shape[axis];
    Gathering bits = {__builtin_ctzll((uint64_t)steps[axis]), __builtin_ctzll(length),
                      __builtin_ctzll((uint64_t)result->shape[axis])};
    const uint8_t *in = tt_at(block, step->in[0]);
    uint8_t *out = tt_at(block, step->out[0]);
    const TtPoison *of_source = tt_poison_of(block, step->in[0]);
    const TtPoison *of_index = tt_poison_of(block, step->in[1]);
    if (block->run->simd && size == sizeof(uint32_t) && integer == TT_I32 && !of_source &&
        !of_index &&
        gather_words(bits, (void *)out, (const void *)in, tt_at(block, step->in[1]), step->lanes))
        return step->next;
    for (size_t lane = 0; lane < step->lanes; lane++) {
        uint64_t index = tt_element_get(integer, tt_at(block, step->in[1]), lane);
        size_t from = gathered_lane(bits, lane, index);
        memcpy(out + lane * size, in + from * size, size);
        TtPoison cause = tt_poison_at(of_index, lane);
        if (!cause)
            cause = index < length ? tt_poison_at(of_source, from)
                                   : tt_poison(TT_POISON_LANE_INDEX, op);
        if (cause && !tt_poison_lane(block, step->out[0], lane, cause))
            return NULL;
    }
    return step->next;
}

static const TtStep *run_repack(TtBlock *block, const TtStep *step) {
    const uint8_t *in = tt_at(block, step->in[0]);
    uint8_t *out = tt_at(block, step->out[0]);
    size_t in_bytes = step->in[0]->bytes, out_bytes = step->out[0]->bytes;
    if (in_bytes == out_bytes) {
        memcpy(out, in, out_bytes);
    } else if (in_bytes > out_bytes) {
        size_t in_a_byte = in_bytes / out_bytes;
        memset(out, 0, out_bytes);
        for (size_t i = 0; i < in_bytes; i++)
            out[i / in_a_byte] |= (uint8_t)(in[i] << i % in_a_byte * (8 / in_a_byte));
    } else {
        size_t in_a_byte = out_bytes / in_bytes, bits = 8 / in_a_byte;
        for (size_t i = 0; i < out_bytes; i++)
            out[i] = (uint8_t)(in[i / in_a_byte] >> i % in_a_byte * bits & ((1U << bits) - 1));
    }
    return step->next;
}

static void poison_repack(TtBlock *block, const TtStep *step) {
    const TtPoison *in = tt_poison_of(block, step->in[0]);
    TtPoison *out = tt_edit_poison(block, step->out[0]);
    size_t in_lanes = step->in[0]->lanes, most = in_lanes > step->lanes ? in_lanes : step->lanes;
    for (size_t i = 0; out && i < most; i++) {
        TtPoison *cause = &out[i / (most / step->lanes)];
        *cause = tt_graver(*cause, in[i / (most / in_lanes)]);
    }
}

void tt_plan_shape(TtPlanner *planner, const TtOp *op) {
    const TtType *source = op->operands[0]->type, *result = op->results[0].type;
    switch (op->kind) {
    case TT_OP_RESHAPE: tt_plan_same_bytes(planner, op); break;
    case TT_OP_BROADCAST:
    case TT_OP_PERMUTE: plan_rearrangement(planner, op); break;
    case TT_OP_CAT:
        tt_plan_op_step(planner, op, run_cat)->detail = plan_slicing(planner, result, source, true);
        break;
    case TT_OP_GATHER: tt_plan_op_step(planner, op, run_gather); break;
    case TT_OP_INSERT:
        plan_slice(planner, op, run_insert, plan_slicing(planner, result, source, true));
        break;
    case TT_OP_EXTRACT:
        plan_slice(planner, op, run_extract, plan_slicing(planner, source, result, false));
        break;
    default: tt_plan_op_step(planner, op, run_repack)->spread = poison_repack; break;
    }
}
