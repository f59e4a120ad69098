#include "interp/check/in_place.h"

#include "interp/block/copy.h"
#include "ir/core/analyse.h"

// What lies on a path from a load to a store.
enum {
    MIXES = 1,   // a reduction or a matrix product, which waits for every lane
    CARRIES = 2, // the end of an iteration, so that an earlier run of the load may be meant
    KINDS_OF_PATH = 4,
};

// Each includes those before it.
typedef enum { NEEDS_NOTHING, NEEDS_LATEST_RUN, NEEDS_ANY_RUN } Need;

typedef struct {
    const TtValue *value;
    size_t lane;
    unsigned path;
} LaneVisit;

typedef struct {
    size_t load_lane;
    bool is_known;
    Need need;
} LaneAnswer;

typedef struct StoreNeeds {
    const TtOp *load;
    bool needs_all;      // whatever the lanes
    Need of_same_lane;   // by ops that move no lanes
    LaneAnswer *by_lane; // of the store: the latest answer by any ops
    struct StoreNeeds *next;
} StoreNeeds;

typedef struct TtInPlace {
    const TtFlow *flow;
    TtWorklist stored;  // values whose lanes reach a store unmixed
    StoreNeeds **needs; // by the store's op id
    struct {
        uint64_t search;
        size_t lane;
    } * seen; // by value id and kind of path
    uint64_t searches;
    LaneVisit *stack;
    size_t height, room;
} TtInPlace;

static bool mixes(const TtOp *op) {
    TtOpClass op_class = tt_op_info(op->kind)->op_class;
    return op_class == TT_CLASS_MATRIX || op_class == TT_CLASS_COMBINE;
}

static void find_stored(const TtInterpreter *run, TtInPlace *state) {
    for (uint32_t id = 0; id < run->launch->entry->op_count; id++)
        if (tt_op_is_store(run->ops[id]->kind))
            tt_worklist_add_all(&state->stored, tt_all_operands(run->ops[id]));
    for (const TtValue *value; (value = tt_worklist_take(&state->stored)) != NULL;) {
        const TtOp *op = value->op;
        if (value->type->kind != TT_TILE)
            continue;
        if (op && mixes(op))
            tt_worklist_add(&state->stored, tt_op_info(op->kind)->regions ? NULL : op->operands[2]);
        else if (state->flow->owners[value->id])
            tt_worklist_add_feeds(&state->stored, state->flow, value);
        else if (op)
            tt_worklist_add_all(&state->stored, tt_all_operands(op));
    }
}

static TtInPlace *state_of(TtBlock *block) {
    TtInterpreter *run = block->run;
    if (run->in_place)
        return run->in_place;
    const TtEntry *entry = run->launch->entry;
    TtInPlace *state = TT_NEW(&run->arena, TtInPlace, 1);
    if (state) {
        state->room = (size_t)entry->value_count * KINDS_OF_PATH;
        state->flow = tt_run_flow(run);
        state->needs = TT_NEW(&run->arena, StoreNeeds *, entry->op_count);
        state->seen = tt_arena_alloc(&run->arena, state->room, sizeof *state->seen);
        state->stack = TT_NEW(&run->arena, LaneVisit, state->room);
    }
    if (!state || !state->flow || !state->needs || !state->seen || !state->stack ||
        !tt_worklist_init(&state->stored, entry, &run->arena)) {
        tt_block_out_of_memory(block);
        return NULL;
    }
    find_stored(run, state);
    return run->in_place = state;
}

bool tt_load_feeds_lanes(TtBlock *block, const TtOp *load) {
    const TtInPlace *state = state_of(block);
    return state && state->stored.has[load->results[0].id];
}

static void visit(TtInPlace *state, const TtValue *value, size_t lane, unsigned path) {
    if (value->type->kind != TT_TILE || state->height == state->room)
        return;
    lane = path & MIXES ? 0 : lane;
    size_t at = (size_t)value->id * KINDS_OF_PATH + path;
    if (state->seen[at].search == state->searches && state->seen[at].lane == lane)
        return;
    state->seen[at].search = state->searches;
    state->seen[at].lane = lane;
    state->stack[state->height++] = (LaneVisit){value, lane, path};
}

// Where along an axis the slice of an extract starts, or SIZE_MAX if that is no constant.
static size_t slice_start(const TtOp *op, int axis) {
    const TtOp *index = op->operands[1 + axis]->op;
    if (!index || index->kind != TT_OP_CONSTANT)
        return SIZE_MAX;
    return (size_t)tt_element_get(index->results[0].type->element, index->attributes.value.data,
                                  0) *
           (size_t)op->results[0].type->shape[axis];
}

// Goes on to the lane that a broadcast, a permute, a cat or an extract has moved.
static void visit_moved(TtInPlace *state, const TtOp *op, LaneVisit at) {
    const TtType *source = op->operands[0]->type, *result = at.value->type;
    ptrdiff_t steps[TT_MAX_RANK];
    tt_lane_steps(source, steps);
    size_t lane = 0, part = 0;
    for (int axis = result->rank; axis-- > 0; at.lane /= (size_t)result->shape[axis]) {
        int64_t from = op->kind == TT_OP_PERMUTE ? op->attributes.permutation.items[axis] : axis;
        size_t position = at.lane % (size_t)result->shape[axis], size = (size_t)source->shape[from];
        size_t start = op->kind == TT_OP_EXTRACT ? slice_start(op, axis) : 0;
        if (start >= size)
            return;
        part |= op->kind == TT_OP_CAT && position >= size;
        lane += (start + position) % size * (size_t)steps[from];
    }
    visit(state, op->operands[part], lane, at.path);
}

static void visit_sources(TtInPlace *state, LaneVisit at, bool follows_moves) {
    const TtOp *op = at.value->op;
    if (state->flow->owners[at.value->id] && !(op && mixes(op))) {
        for (const TtFeed *from = state->flow->feeds[at.value->id]; from; from = from->next)
            visit(state, from->value, at.lane, at.path | (from->is_carried ? CARRIES : 0));
        return;
    }
    if (!op)
        return;
    bool moves = op->kind == TT_OP_BROADCAST || op->kind == TT_OP_PERMUTE ||
                 op->kind == TT_OP_CAT || op->kind == TT_OP_EXTRACT;
    if (moves && follows_moves)
        visit_moved(state, op, at);
    bool keeps_lanes =
        tt_op_info(op->kind)->op_class != TT_CLASS_SHAPE || op->kind == TT_OP_RESHAPE;
    for (uint32_t i = 0; i < op->operand_count; i++) {
        const TtValue *operand = op->operands[i];
        if (mixes(op) && (tt_op_info(op->kind)->regions || i != 2))
            visit(state, operand, 0, at.path | MIXES);
        else if (keeps_lanes && operand->type->count == at.value->type->count)
            visit(state, operand, at.lane, at.path);
        else if (!follows_moves) // the lane is lost, but a path that mixes has no need of it
            visit(state, operand, SIZE_MAX, at.path);
    }
}

// Sets `*mixed` if some path mixes. Lanes that go round a loop may differ each time, so there is a
// limit.
static Need search(TtInPlace *state, const TtLanePair *lanes, bool follows_moves, bool *mixed) {
    enum { MOST_VISITS_OF_A_VALUE = 16 };
    Need need = NEEDS_NOTHING;
    state->searches++;
    state->height = 0;
    for (uint32_t i = 0; i < lanes->store->operand_count; i++)
        if (lanes->store->operands[i]->type->count == tt_access_tile(lanes->store)->count)
            visit(state, lanes->store->operands[i], lanes->store_lane, 0);
    for (const TtOp *op = lanes->store; (op = state->flow->parents[op->id]) != NULL;)
        if (op->kind == TT_OP_IF) // no lane is stored until the block has agreed on the branch
            visit(state, op->operands[0], 0, MIXES);
    for (size_t left = state->room * MOST_VISITS_OF_A_VALUE; state->height && left; left--) {
        LaneVisit at = state->stack[--state->height];
        if (at.value != lanes->load->results)
            visit_sources(state, at, follows_moves);
        else if (at.path & MIXES)
            *mixed = true;
        else if (at.lane == lanes->load_lane && need != NEEDS_ANY_RUN)
            need = at.path & CARRIES ? NEEDS_ANY_RUN : NEEDS_LATEST_RUN;
    }
    return need;
}

static StoreNeeds *needs_of(TtBlock *block, TtInPlace *state, const TtLanePair *lanes) {
    StoreNeeds **first = &state->needs[lanes->store->id], *needs = *first;
    while (needs && needs->load != lanes->load)
        needs = needs->next;
    if (needs)
        return needs;
    needs = TT_NEW(&block->run->arena, StoreNeeds, 1);
    if (!needs) {
        tt_block_out_of_memory(block);
        return NULL;
    }
    *needs = (StoreNeeds){.load = lanes->load, .next = *first};
    needs->of_same_lane = search(state, &(TtLanePair){.load = lanes->load, .store = lanes->store},
                                 false, &needs->needs_all);
    return *first = needs;
}

static bool suffices(Need need, const TtLanePair *lanes) {
    return need >= (lanes->is_latest ? NEEDS_LATEST_RUN : NEEDS_ANY_RUN);
}

bool tt_store_needs_load(TtBlock *block, const TtLanePair *lanes, bool *by_lane) {
    TtInPlace *state = state_of(block);
    StoreNeeds *needs = state ? needs_of(block, state, lanes) : NULL;
    if (!needs || needs->needs_all ||
        (lanes->load_lane == lanes->store_lane && suffices(needs->of_same_lane, lanes)))
        return true;
    if (!state->stored.has[lanes->load->results[0].id])
        return false;
    size_t count = tt_access_tile(lanes->store)->count;
    if (!needs->by_lane && tt_block_take(block, count, sizeof(LaneAnswer)))
        needs->by_lane = TT_NEW(&block->run->arena, LaneAnswer, count);
    if (!needs->by_lane)
        return !tt_running(block) || !tt_block_out_of_memory(block);
    LaneAnswer *answer = &needs->by_lane[lanes->store_lane];
    if (!answer->is_known || answer->load_lane != lanes->load_lane) {
        *answer =
            (LaneAnswer){lanes->load_lane, true, search(state, lanes, true, &needs->needs_all)};
        block->budget -= (int64_t)state->room;
    }
    *by_lane = true;
    return suffices(answer->need, lanes);
}
