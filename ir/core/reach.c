// Pointers and views that can flow into one another form a family, and a family can reach whatever
// any member starts out pointing at.
#include "ir/core/reach.h"

#include <stdlib.h>

#include "ir/core/analyse.h"

typedef struct {
    uint32_t parent; // one more than a value's id; 0 at the head of a family
    TtWindowSet windows;
} Member;

typedef struct {
    const TtLaunch *launch;
    Member *members; // by value id
    TtReach *reach;
} Analysis;

static bool points(const TtValue *value) {
    return value->type->kind == TT_TILE ? value->type->element == TT_PTR
                                        : value->type->kind != TT_TOKEN;
}

static Member *head_of(Analysis *analysis, const TtValue *value) {
    Member *member = &analysis->members[value->id];
    while (member->parent) {
        Member *parent = &analysis->members[member->parent - 1];
        if (parent->parent)
            member->parent = parent->parent;
        member = parent;
    }
    return member;
}

static void unite(Analysis *analysis, const TtValue *a, const TtValue *b) {
    Member *x = head_of(analysis, a), *y = head_of(analysis, b);
    if (x != y && points(a) && points(b)) {
        x->windows |= y->windows;
        y->parent = (uint32_t)(x - analysis->members) + 1;
    }
}

// Pairs the last operands of `op` with the last of `targets`.
static void flow(Analysis *analysis, const TtOp *op, const TtValue *targets, uint32_t count) {
    for (uint32_t i = 1; i <= count && i <= op->operand_count; i++)
        unite(analysis, op->operands[op->operand_count - i], &targets[count - i]);
}

// Where a pointer that the op makes from no other pointer may point.
static TtWindowSet origin(const Analysis *analysis, const TtOp *op) {
    TtWindowSet past_buffers = ~(tt_window_set(1 + analysis->launch->buffer_count) - 1);
    if (op->kind == TT_OP_GET_GLOBAL || op->kind == TT_OP_ALLOCA)
        return past_buffers;
    TtOpClass op_class = tt_op_info(op->kind)->op_class;
    bool unknown = op->kind == TT_OP_INT_TO_PTR || op_class == TT_CLASS_SOURCE ||
                   op_class == TT_CLASS_MEMORY || op_class == TT_CLASS_COMBINE;
    return unknown ? UINT64_MAX : 0;
}

static void follow_op(Analysis *analysis, const TtOp *op) {
    for (uint32_t r = 0; r < op->result_count; r++) {
        if (!points(&op->results[r]))
            continue;
        head_of(analysis, &op->results[r])->windows |= origin(analysis, op);
        for (uint32_t i = 0; i < op->operand_count; i++)
            unite(analysis, op->operands[i], &op->results[r]);
    }
}

static void follow_region(Analysis *analysis, const TtRegion *region, const TtOp *parent,
                          const TtOp *loop) {
    for (const TtOp *op = region->first; op; op = op->next) {
        bool is_loop = tt_op_has(op->kind, TT_PROP_LOOP);
        for (int r = 0; r < tt_op_info(op->kind)->regions; r++)
            follow_region(analysis, &op->regions[r], op, is_loop ? op : loop);
        if (is_loop)
            flow(analysis, op, op->regions[0].arguments, op->regions[0].argument_count);
        if (op->kind == TT_OP_FOR) // its results are what it carries, and so are its operands
            flow(analysis, op, op->results, op->result_count);
        else if (op->kind == TT_OP_CONTINUE && loop)
            flow(analysis, op, loop->regions[0].arguments, loop->regions[0].argument_count);
        else if (op->kind == TT_OP_BREAK && loop)
            flow(analysis, op, loop->results, loop->result_count);
        else if (op->kind == TT_OP_YIELD && parent)
            flow(analysis, op, parent->results, parent->result_count);
        else if (op->kind != TT_OP_IF && !is_loop)
            follow_op(analysis, op);
    }
}

static bool note_access(void *context, TtOp *op) {
    Analysis *analysis = context;
    TtReach *reach = analysis->reach;
    reach->order_shows |= op->kind == TT_OP_PRINT_TKO || op->kind == TT_OP_ALLOCA;
    if (tt_op_info(op->kind)->op_class != TT_CLASS_MEMORY)
        return true;
    bool loads = tt_op_is_load(op->kind);
    const TtValue *target = tt_access_target(op);
    const TtType *type = target->type;
    TtWindowSet windows = head_of(analysis, target)->windows;
    *(loads ? &reach->read : &reach->written) |= windows;
    if (tt_op_is_plain_access(op))
        reach->plain |= windows;
    else if (op->attributes.memory_order != TT_RELAXED)
        reach->ordered |= windows;
    reach->order_shows |= !loads && (tt_is_nibble(type->element) || tt_is_nibble(type->pointee));
    return true;
}

bool tt_reach(const TtLaunch *launch, TtReach *reach) {
    return tt_reach_by_value(launch, reach, NULL);
}

bool tt_reach_by_value(const TtLaunch *launch, TtReach *reach, TtWindowSet *windows) {
    const TtRegion *body = &launch->entry->body;
    Analysis analysis = {launch, calloc((size_t)launch->entry->value_count + 1, sizeof(Member)),
                         reach};
    if (!analysis.members)
        return false;
    *reach = (TtReach){0};
    for (uint32_t i = 0; i < body->argument_count; i++) {
        uint64_t window = tt_window_of(launch->arguments[i]);
        // Any address may be built up from null.
        if (points(&body->arguments[i]))
            analysis.members[body->arguments[i].id].windows =
                window ? tt_window_set(window) : UINT64_MAX;
    }
    follow_region(&analysis, body, NULL, NULL);
    tt_region_walk(body, note_access, &analysis);
    for (uint32_t id = 0; windows && id < launch->entry->value_count; id++)
        windows[id] = head_of(&analysis, &(TtValue){.id = id})->windows;
    free(analysis.members);
    return true;
}
