// How values pass into and out of regions, which their operands do not show.
#ifndef TT_IR_FLOW_H
#define TT_IR_FLOW_H

#include "ir/core/module.h"

// A value that control flow passes on.
typedef struct TtFeed {
    const TtValue *value;
    bool is_carried; // from one iteration to the next
    const struct TtFeed *next;
} TtFeed;

// A loop's bounds and step feed its counter. A reduce's or scan's operands, and what its body
// yields, feed both the body's arguments and the results.
typedef struct {
    const TtFeed **feeds; // by value id, for the arguments and results of ops with regions
    const TtOp **owners;  // by value id, for those same values: that op
    const TtOp **parents; // by op id: the op whose region holds it, or NULL
} TtFlow;

// All of it lives in the arena. False if memory runs out.
bool tt_flow(const TtEntry *entry, TtArena *arena, TtFlow *flow);

// The loop that a `continue` or a `break` belongs to; for any other op, the innermost around it.
const TtOp *tt_enclosing_loop(const TtFlow *flow, const TtOp *op);

// Values that are yet to be looked at. Each is added at most once.
typedef struct {
    bool *has; // by value id: it has been added
    const TtValue **waiting;
    size_t count;
} TtWorklist;

// False if memory runs out.
bool tt_worklist_init(TtWorklist *list, const TtEntry *entry, TtArena *arena);

// The value may be NULL.
static inline void tt_worklist_add(TtWorklist *list, const TtValue *value) {
    if (value && !list->has[value->id]) {
        list->has[value->id] = true;
        list->waiting[list->count++] = value;
    }
}

void tt_worklist_add_all(TtWorklist *list, TtOperands values);
void tt_worklist_add_feeds(TtWorklist *list, const TtFlow *flow, const TtValue *value);

// NULL once there are no more.
static inline const TtValue *tt_worklist_take(TtWorklist *list) {
    return list->count ? list->waiting[--list->count] : NULL;
}

static inline TtOperands tt_all_operands(const TtOp *op) {
    return (TtOperands){op->operands, op->operand_count};
}

#endif
