// The walk over an entry, and what it checks of every op from the op's row in the table.
#include "ir/verify/checker.h"

static bool misnumbered(TtChecker *c) {
    return TT_BUG(c->error, "an entry was not numbered after its last change");
}

static bool check_types(TtChecker *c, const TtValue *values, uint32_t count) {
    for (uint32_t i = 0; i < count; i++)
        if (!tt_check_type(c, values[i].type))
            return false;
    return true;
}

static bool define(TtChecker *c, const TtValue *values, uint32_t count, const TtOp *by) {
    for (uint32_t i = 0; i < count; i++) {
        const TtValue *value = &values[i];
        if (value->id >= c->entry->value_count || c->values[value->id].value || value->op != by)
            return misnumbered(c);
        c->values[value->id] = (TtDefinition){value, true};
    }
    return true;
}

static void hide(TtChecker *c, const TtValue *values, uint32_t count) {
    for (uint32_t i = 0; i < count; i++)
        c->values[values[i].id].in_scope = false;
}

static bool check_groups(TtChecker *c, const TtOpInfo *info) {
    const TtOp *op = c->op;
    uint32_t start = 0;
    for (int group = 0; info->operands[group].name; group++) {
        const TtOperandInfo *operand = &info->operands[group];
        uint32_t end = op->group_end[group];
        if (end < start || end > op->operand_count || (end == start && operand->arity == TT_ONE))
            return tt_reject(c, "the operand `%s` is missing", operand->name);
        if (end - start > 1 && operand->arity != TT_MANY)
            return tt_reject(c, "it has more than one `%s`", operand->name);
        start = end;
    }
    return tt_need_count(c, "operands", op->operand_count, start);
}

static bool check_operands(TtChecker *c) {
    for (uint32_t i = 0; i < c->op->operand_count; i++) {
        const TtValue *value = c->op->operands[i];
        if (!value || value->id >= c->entry->value_count || c->values[value->id].value != value ||
            !c->values[value->id].in_scope)
            return tt_reject(
                c, "operand %u is not defined before this op, in its region or one around it", i);
    }
    return true;
}

static bool check_against_row(TtChecker *c, const TtOpInfo *info) {
    const TtOp *op = c->op;
    if (info->op_class == TT_CLASS_DECLARATION)
        return tt_reject(c, "it cannot be inside an entry");
    if (info->op_class == TT_CLASS_TERMINATOR && op->next)
        return tt_reject(c, "it must be the last op of its region");
    if (info->results != TT_ANY_RESULTS &&
        !tt_need_count(c, "results", op->result_count, (size_t)info->results))
        return false;
    for (int i = 0; i < info->regions; i++)
        if (!check_types(c, op->regions[i].arguments, op->regions[i].argument_count))
            return false;
    return check_groups(c, info) && check_operands(c) &&
           check_types(c, op->results, op->result_count) && tt_check_attributes(c);
}

static bool check_rule(TtChecker *c, TtOpClass op_class) {
    switch (op_class) {
    case TT_CLASS_FLOAT:
    case TT_CLASS_INTEGER: return tt_check_arithmetic(c);
    case TT_CLASS_LANEWISE: return tt_check_lanewise(c);
    case TT_CLASS_CONVERT: return tt_check_convert(c);
    case TT_CLASS_SHAPE: return tt_check_shape(c);
    case TT_CLASS_SOURCE: return tt_check_source(c);
    case TT_CLASS_MATRIX: return tt_check_matrix(c);
    case TT_CLASS_COMBINE: return tt_check_combine(c);
    case TT_CLASS_CONTROL: return tt_check_control(c);
    case TT_CLASS_TERMINATOR: return tt_check_terminator(c);
    case TT_CLASS_VIEW: return tt_check_view(c);
    case TT_CLASS_MEMORY: return tt_check_memory(c);
    case TT_CLASS_TOKEN: return tt_check_token(c);
    case TT_CLASS_CHECK: return tt_check_claim(c);
    case TT_CLASS_DECLARATION: break;
    }
    return TT_BUG(c->error, "a class of op has no rule");
}

static bool check_region(TtChecker *c, const TtRegion *region, int depth);

static bool check_regions(TtChecker *c, const TtOpInfo *info, int depth) {
    const TtOp *op = c->op;
    if (depth > TT_MAX_NESTING)
        return tt_reject(c, "regions are nested more than %d deep", TT_MAX_NESTING);
    TtAncestor ancestor = {op, c->parent};
    c->parent = &ancestor;
    bool valid = true;
    for (int i = 0; valid && i < info->regions; i++) {
        bool absent_else = i == 1 && !op->regions[i].first;
        valid = absent_else || check_region(c, &op->regions[i], depth);
    }
    c->parent = ancestor.outer;
    return valid && (info->op_class != TT_CLASS_COMBINE || tt_check_combiner(c));
}

static bool check_op(TtChecker *c, const TtOp *op, int depth) {
    if ((unsigned)op->kind >= TT_OP_COUNT || op->id >= c->entry->op_count || c->ops_seen[op->id])
        return misnumbered(c);
    c->ops_seen[op->id] = true;
    c->op = op;
    const TtOpInfo *info = tt_op_info(op->kind);
    return tt_check_op_location(c) && check_against_row(c, info) && check_rule(c, info->op_class) &&
           (info->regions == 0 || check_regions(c, info, depth + 1)) &&
           define(c, op->results, op->result_count, op);
}

static bool check_region(TtChecker *c, const TtRegion *region, int depth) {
    const TtOp *owner = c->op;
    const TtOp *last = NULL;
    if (!define(c, region->arguments, region->argument_count, NULL))
        return false;
    for (const TtOp *op = region->first; op; last = op, op = op->next)
        if (!check_op(c, op, depth))
            return false;
    c->op = owner;
    if (last != region->last)
        return TT_BUG(c->error, "a region has lost track of its last op");
    if (!last || tt_op_info(last->kind)->op_class != TT_CLASS_TERMINATOR)
        return tt_reject(c, "its region must end in `return`, `yield`, `continue` or `break`");
    hide(c, region->arguments, region->argument_count);
    for (const TtOp *op = region->first; op; op = op->next)
        hide(c, op->results, op->result_count);
    return true;
}

bool tt_check_body(TtChecker *c) {
    c->values = TT_NEW(&c->arena, TtDefinition, c->entry->value_count);
    c->ops_seen = TT_NEW(&c->arena, bool, c->entry->op_count);
    if (!c->values || !c->ops_seen)
        return tt_fail_memory(c->error);
    return check_region(c, &c->entry->body, 0);
}
