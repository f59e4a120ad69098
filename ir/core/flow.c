#include "ir/core/flow.h"

typedef struct {
    TtFlow *flow;
    TtArena *arena;
} FlowSearch;

static bool feed(const FlowSearch *search, const TtValue *to, const TtValue *from,
                 bool is_carried) {
    TtFeed *added = TT_NEW(search->arena, TtFeed, 1);
    if (added) {
        *added = (TtFeed){from, is_carried, search->flow->feeds[to->id]};
        search->flow->feeds[to->id] = added;
    }
    return added != NULL;
}

static bool feed_each(const FlowSearch *search, const TtValue *to, TtOperands from,
                      bool is_carried) {
    bool ok = true;
    for (uint32_t i = 0; ok && i < from.count; i++)
        ok = feed(search, &to[i], from.values[i], is_carried);
    return ok;
}

static bool feed_combination(const FlowSearch *search, const TtOp *op, TtOperands from) {
    bool ok = feed_each(search, op->results, from, false);
    for (uint32_t i = 0; ok && i < 2 * from.count; i++)
        ok = feed(search, &op->regions[0].arguments[i], from.values[i / 2], false);
    return ok;
}

// Its last arguments are what a loop carries.
static bool feed_loop(const FlowSearch *search, const TtOp *loop, TtOperands from,
                      bool is_carried) {
    const TtRegion *body = loop->regions;
    if (from.count == 0)
        return true;
    return feed_each(search, body->arguments + (body->argument_count - from.count), from,
                     is_carried) &&
           (loop->kind != TT_OP_FOR || feed_each(search, loop->results, from, is_carried));
}

static void adopt(TtFlow *flow, const TtOp *op) {
    for (int r = 0; r < tt_op_info(op->kind)->regions; r++) {
        const TtRegion *region = &op->regions[r];
        for (const TtOp *inner = region->first; inner; inner = inner->next)
            flow->parents[inner->id] = op;
        for (uint32_t i = 0; i < region->argument_count; i++)
            flow->owners[region->arguments[i].id] = op;
        for (uint32_t i = 0; i < op->result_count; i++)
            flow->owners[op->results[i].id] = op;
    }
}

static bool follow(void *context, TtOp *op) {
    const FlowSearch *search = context;
    const TtOp *parent = search->flow->parents[op->id];
    TtOperands operands = tt_all_operands(op);
    adopt(search->flow, op);
    for (uint32_t i = 0; op->kind == TT_OP_FOR && i < 3; i++)
        if (!feed(search, op->regions[0].arguments, op->operands[i], false))
            return false;
    switch (op->kind) {
    case TT_OP_FOR:
    case TT_OP_LOOP: return feed_loop(search, op, tt_op_operands(op, TT_OPERAND_INITIAL), false);
    case TT_OP_CONTINUE:
        return feed_loop(search, tt_enclosing_loop(search->flow, op), operands, true);
    case TT_OP_BREAK:
        return feed_each(search, tt_enclosing_loop(search->flow, op)->results, operands, false);
    case TT_OP_REDUCE:
    case TT_OP_SCAN: return feed_combination(search, op, operands);
    case TT_OP_YIELD:
        return parent->kind == TT_OP_IF ? feed_each(search, parent->results, operands, false)
                                        : feed_combination(search, parent, operands);
    default: return true;
    }
}

bool tt_flow(const TtEntry *entry, TtArena *arena, TtFlow *flow) {
    *flow = (TtFlow){TT_NEW(arena, const TtFeed *, entry->value_count),
                     TT_NEW(arena, const TtOp *, entry->value_count),
                     TT_NEW(arena, const TtOp *, entry->op_count)};
    return flow->feeds && flow->owners && flow->parents &&
           tt_region_walk(&entry->body, follow, &(FlowSearch){flow, arena});
}

const TtOp *tt_enclosing_loop(const TtFlow *flow, const TtOp *op) {
    do {
        op = flow->parents[op->id];
    } while (op && !tt_op_has(op->kind, TT_PROP_LOOP));
    return op;
}

bool tt_worklist_init(TtWorklist *list, const TtEntry *entry, TtArena *arena) {
    *list = (TtWorklist){.has = TT_NEW(arena, bool, entry->value_count),
                         .waiting = TT_NEW(arena, const TtValue *, entry->value_count)};
    return list->has && list->waiting;
}

void tt_worklist_add_all(TtWorklist *list, TtOperands values) {
    for (uint32_t i = 0; i < values.count; i++)
        tt_worklist_add(list, values.values[i]);
}

void tt_worklist_add_feeds(TtWorklist *list, const TtFlow *flow, const TtValue *value) {
    for (const TtFeed *from = flow->feeds[value->id]; from; from = from->next)
        tt_worklist_add(list, from->value);
}
