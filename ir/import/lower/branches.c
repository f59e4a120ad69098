// Regions, and the branches between their blocks.
//
// An early `return` gives blocks that branch forwards. They become nested `if`s. A piece of lowered
// code ends in an Exit, which says where control may go next. Once every branch to a block lies in
// one piece, the block is lowered after that piece, under a test if control may go elsewhere too.
#include "ir/import/lower/lower.h"

typedef struct BranchTarget {
    const TtMlirBlock *block; // NULL for the way out of the region
    uint32_t branches;        // that lead there
    TtOperands arguments;
    struct BranchTarget *next;
} BranchTarget;

typedef struct {
    BranchTarget *targets; // NULL after a failure
    TtValue *selector;     // the number of the target that is taken; NULL if there is only one
} Exit;

// One side of an `if` that is not yet built.
typedef struct {
    TtRegion region;
    Exit exit;
} Arm;

static int64_t number_of(const BranchTarget *target) {
    return target->block ? target->block->index : 0;
}

static BranchTarget *new_target(TtLowering *l, BranchTarget target) {
    BranchTarget *copy = tt_arena_copy(&l->reader->scratch, &target, 1, sizeof target);
    l->b.failed |= !copy;
    return l->b.failed ? NULL : copy;
}

static Exit jump(TtLowering *l, const TtMlirBlock *block, TtOperands arguments) {
    return (Exit){.targets = new_target(l, (BranchTarget){block, 1, arguments, NULL})};
}

static const BranchTarget *find_target(Exit exit, const TtMlirBlock *block) {
    const BranchTarget *target = exit.targets;
    while (target && target->block != block)
        target = target->next;
    return target;
}

static bool deepen(TtLowering *l) {
    if (++l->depth > TT_MAX_NESTING + 1) // a function's own region does not count
        tt_lower_fail(l, "branches and calls are nested more than %d deep, which is the limit",
                      TT_MAX_NESTING);
    return !l->b.failed;
}

// The targets of both, each with the arguments of one side, for their types.
static BranchTarget *unite(TtLowering *l, Exit a, Exit b) {
    enum { MOST_TARGETS = TT_MAX_NESTING };
    BranchTarget *all = NULL;
    int count = 0;
    for (int side = 0; side < 2; side++) {
        for (const BranchTarget *own = side ? b.targets : a.targets; own; own = own->next) {
            const BranchTarget *other = find_target(side ? a : b, own->block);
            if (other && other->arguments.count != own->arguments.count)
                tt_lower_fail(l, "its branches give different numbers of values");
            if (side && other)
                continue;
            if (++count > MOST_TARGETS)
                tt_lower_fail(l, "it may lead to more than %d blocks", MOST_TARGETS);
            uint32_t branches = own->branches + (other ? other->branches : 0);
            all = new_target(l, (BranchTarget){own->block, branches, own->arguments, all});
        }
    }
    return all;
}

// Ends the arm with the selector, if one is needed, and the arguments of every target.
static TtOperands end_arm(TtLowering *l, Arm *arm, const BranchTarget *all) {
    size_t capacity = 1;
    for (const BranchTarget *target = all; target; target = target->next)
        capacity += target->arguments.count;
    TtValue **values = tt_lower_values(l, capacity);
    if (!values)
        return TT_NO_VALUES;
    uint32_t count = 0;
    l->b.at = tt_at_end(&arm->region);
    if (all->next)
        values[count++] = arm->exit.selector ? arm->exit.selector
                                             : tt_make_i32(&l->b, number_of(arm->exit.targets));
    for (const BranchTarget *target = all; target; target = target->next) {
        const BranchTarget *own = find_target(arm->exit, target->block);
        for (uint32_t i = 0; i < target->arguments.count; i++)
            values[count++] = own ? own->arguments.values[i]
                                  : tt_make_zero(&l->b, target->arguments.values[i]->type);
    }
    return tt_build_op(&l->b, TT_OP_YIELD, TT_NO_TYPES, (TtOperands){values, count})->operand_count
               ? (TtOperands){values, count}
               : TT_NO_VALUES;
}

// Builds the `if` at `at`.
static Exit branch(TtLowering *l, TtInsertPoint at, TtValue *condition, Arm arms[2]) {
    BranchTarget *all = l->b.failed ? NULL : unite(l, arms[0].exit, arms[1].exit);
    TtTypeList types = TT_NO_TYPES;
    for (int side = 0; all && side < 2; side++)
        types = tt_lower_types_of(l, end_arm(l, &arms[side], all));
    l->b.at = at;
    TtOp *op = tt_build_op(&l->b, TT_OP_IF, types, TT_VALUES(condition));
    TtOperands results = tt_lower_array(l, op->results, op->result_count);
    if (l->b.failed || !all)
        return (Exit){0};
    op->regions[0] = arms[0].region;
    op->regions[1] = arms[1].region;
    Exit exit = {all, all->next ? *results.values++ : NULL};
    for (BranchTarget *target = all; target; target = target->next) {
        target->arguments.values = results.values;
        results.values += target->arguments.count;
    }
    return exit;
}

static Exit follow(TtLowering *l, Exit exit);

static Exit lower_conditional_branch(TtLowering *l, const TtMlirOp *op, TtValue *condition) {
    TtInsertPoint at = l->b.at;
    Arm arms[2] = {0};
    for (int side = 0; side < 2; side++) {
        const TtMlirSuccessor *successor = &op->successors.items[side];
        l->b.at = tt_at_start(&arms[side].region);
        arms[side].exit =
            follow(l, jump(l, successor->block, tt_lower_uses(l, successor->operands)));
    }
    tt_lower_move_to(l, op);
    return branch(l, at, condition, arms);
}

static bool leaves_region(const TtLowering *l, const TtMlirOp *op) {
    return tt_lower_find_word(l->dialect->terminators, op->name.text, op->name.length) >= 0;
}

static Exit lower_block(TtLowering *l, const TtMlirBlock *block, TtOperands arguments) {
    tt_lower_bind(l, block->arguments, arguments);
    const TtMlirOp *op = block->first;
    for (; op && !l->b.failed && !op->successors.count && !leaves_region(l, op); op = op->next)
        tt_lower_op(l, op);
    if (!op || l->b.failed) // `scf.yield` is implied
        return jump(l, NULL, TT_NO_VALUES);
    tt_lower_move_to(l, op);
    if (op->next)
        tt_lower_fail(l, "it must be the last op of its block");
    TtOperands operands = tt_lower_uses(l, op->operands);
    const TtMlirSuccessor *next = op->successors.items;
    if (leaves_region(l, op))
        return jump(l, NULL, operands);
    if (tt_lexeme_is(&op->name, "cf.br") && op->successors.count == 1)
        return jump(l, next->block, tt_lower_uses(l, next->operands));
    if (tt_lexeme_is(&op->name, "cf.cond_br") && op->successors.count == 2 && operands.count == 1)
        return lower_conditional_branch(l, op, operands.values[0]);
    tt_lower_unsupported(l, "this form of `%.*s`", TT_SHOW(op->name));
    return (Exit){0};
}

// Unlinks a target that every branch to its block is part of, if there is one.
static BranchTarget *take_ready(Exit *exit) {
    for (BranchTarget **link = &exit->targets; *link; link = &(*link)->next) {
        BranchTarget *target = *link;
        if (target->block && target->block->index &&
            target->branches == target->block->predecessors) {
            *link = target->next;
            return target;
        }
    }
    return NULL;
}

// Lowers every block that can only be reached through this exit.
static Exit follow(TtLowering *l, Exit exit) {
    for (deepen(l); !l->b.failed;) {
        const BranchTarget *ready = take_ready(&exit);
        if (!ready)
            break;
        if (!exit.targets) {
            exit = lower_block(l, ready->block, ready->arguments);
            continue;
        }
        TtValue *taken =
            tt_make_test(&l->b, TT_EQ, false, exit.selector, (uint64_t)number_of(ready));
        TtInsertPoint at = l->b.at;
        Arm arms[2] = {[1].exit = {exit.targets, exit.targets->next ? exit.selector : NULL}};
        l->b.at = tt_at_start(&arms[0].region);
        arms[0].exit = follow(l, lower_block(l, ready->block, ready->arguments));
        exit = branch(l, at, taken, arms);
    }
    l->depth--;
    return l->b.failed ? (Exit){0} : exit;
}

TtOperands tt_lower_region(TtLowering *l, const TtMlirBlock *region, TtOperands arguments) {
    const TtMlirOp *op = l->op;
    Exit exit = deepen(l) ? lower_block(l, region, arguments) : (Exit){0};
    l->depth--;
    exit = follow(l, exit);
    tt_lower_move_to(l, op);
    if (exit.targets && (exit.targets->block || exit.targets->next))
        tt_lower_unsupported(l, "a loop that is made of branches between blocks");
    return exit.targets && !l->b.failed ? exit.targets->arguments : TT_NO_VALUES;
}

TtOperands tt_lower_own_region(TtLowering *l, uint32_t index, TtOperands arguments) {
    if (index < l->op->regions.count)
        return tt_lower_region(l, l->op->regions.items[index], arguments);
    tt_lower_fail(l, "a region is missing");
    return TT_NO_VALUES;
}

TtValue *tt_lower_if(TtLowering *l, const TtLowerRule *rule, TtValue *const *x) {
    (void)rule;
    TtInsertPoint at = l->b.at;
    Arm arms[2] = {0};
    for (uint32_t side = 0; side < 2; side++) {
        l->b.at = tt_at_start(&arms[side].region);
        bool absent = side == 1 && l->op->regions.count == 1;
        arms[side].exit =
            jump(l, NULL, absent ? TT_NO_VALUES : tt_lower_own_region(l, side, TT_NO_VALUES));
    }
    Exit exit = branch(l, at, x[0], arms);
    return exit.targets ? tt_lower_results(l, exit.targets->arguments) : NULL;
}
