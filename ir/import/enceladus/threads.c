// Scalars and threads. Every thread of a program loads a scalar, and the first alone stores one. So
// the two race if any other SIMD group needs the loaded value, as it does for a tile that spans it.
#include "ir/core/analyse.h"
#include "ir/import/enceladus/lower.h"

enum { SIMD_WIDTH = 32 };

typedef struct {
    const TtOp *owner; // of the region whose argument it is; NULL for a result or a parameter
    bool is_needed;    // by more than one SIMD group
} Use;

typedef struct {
    TtLowering *l;
    Use *uses; // by value id
    TtValue **pending;
    size_t pending_count;
    unsigned stored; // a set of 1 << TtElement: what scalars are written
    int64_t simd_groups;
} Search;

static void need(Search *search, TtValue *value) {
    if (!search->uses[value->id].is_needed)
        search->pending[search->pending_count++] = value;
    search->uses[value->id].is_needed = true;
}

static void need_operands(Search *search, const TtOp *op, uint32_t first, uint32_t count) {
    for (uint32_t i = first; i < op->operand_count && i - first < count; i++)
        need(search, op->operands[i]);
}

static bool is_control(const TtOp *op) {
    return op->kind == TT_OP_IF || op->kind == TT_OP_FOR;
}

// That of an `if`, or the bounds and the step of a `for`.
static void need_condition(Search *search, const TtOp *op) {
    need_operands(search, op, 0, op->kind == TT_OP_FOR ? 3 : 1);
}

// Starts from the ops on wide tiles, and returns whether the region has any.
static bool find_wide(Search *search, const TtRegion *region, const TtOp *owner) {
    bool found = false;
    for (uint32_t i = 0; i < region->argument_count; i++)
        search->uses[region->arguments[i].id].owner = owner;
    for (const TtOp *op = region->first; op; op = op->next) {
        bool is_wide = op->result_count && op->results[0].type->count > SIMD_WIDTH;
        for (uint32_t i = 0; i < op->operand_count; i++)
            is_wide |= op->operands[i]->type->count > SIMD_WIDTH;
        for (int i = 0; i < tt_op_info(op->kind)->regions; i++)
            is_wide |= find_wide(search, &op->regions[i], op);
        if (is_wide && is_control(op))
            need_condition(search, op);
        else if (is_wide && tt_op_info(op->kind)->op_class != TT_CLASS_TERMINATOR)
            need_operands(search, op, 0, op->operand_count);
        if (tt_op_has(op->kind, TT_PROP_WRITES) && tt_access_tile(op)->count == 1)
            search->stored |= 1U << tt_access_tile(op)->element;
        found |= is_wide;
    }
    return found;
}

// Value `index` of those that an `if` gives or a `for` carries.
static void need_passed(Search *search, const TtOp *op, uint32_t index) {
    need_condition(search, op);
    need_operands(search, op, 3 + index, 1);
    for (int i = 0; i < tt_op_info(op->kind)->regions; i++)
        need_operands(search, op->regions[i].last, index, 1);
}

// One thread makes an atomic, and hands the result to the others.
static void follow(Search *search, const TtValue *value) {
    const TtOp *op = value->op, *owner = search->uses[value->id].owner;
    if (op && is_control(op))
        need_passed(search, op, (uint32_t)(value - op->results));
    else if (op && !tt_op_has(op->kind, TT_PROP_ATOMIC))
        need_operands(search, op, 0, op->operand_count);
    else if (owner && owner->kind == TT_OP_FOR && value != owner->regions->arguments)
        need_passed(search, owner, (uint32_t)(value - owner->regions->arguments) - 1);
}

static TtValue *repeated(TtBuilder *b, const TtOp *load, TtOperandRole role, int64_t count) {
    TtValue *scalar = tt_op_operand(load, role);
    return scalar ? tt_make_broadcast(b, scalar, tt_make_type(b, scalar->type, 1, &count)) : NULL;
}

// The load itself becomes the op that takes a lane of the new one, so it keeps its users.
static void repeat(TtBuilder *b, TtOp *load, int64_t count) {
    b->position = load->position;
    b->location = load->location;
    TtAccessOperands lanes = {.pointers = repeated(b, load, TT_OPERAND_POINTERS, count)};
    lanes.mask = repeated(b, load, TT_OPERAND_MASK, count);
    lanes.padding = repeated(b, load, TT_OPERAND_PADDING, count);
    TtValue *tile = tt_build_access(b, load->kind, &lanes)->results;
    TtValue *last = tt_make_i32(b, count - 1);
    TtValue *one =
        TT_BUILD(b, TT_OP_EXTRACT, tt_make_type(b, tile->type, 1, &(int64_t){1}), tile, last);
    load->kind = TT_OP_RESHAPE;
    load->attributes = tt_default_attributes(TT_OP_RESHAPE);
    load->result_count = 1;
    b->failed |= !tt_op_set_operands(b->module, load, &one, 1, NULL);
}

static void repeat_in(Search *search, TtRegion *region) {
    TtBuilder *b = &search->l->b;
    for (TtOp *op = region->first, *before = NULL; op && !b->failed; before = op, op = op->next) {
        for (int i = 0; i < tt_op_info(op->kind)->regions; i++)
            repeat_in(search, &op->regions[i]);
        const TtValue *loaded = tt_op_is_load(op->kind) ? op->results : NULL;
        if (loaded && loaded->type->rank == 0 && search->uses[loaded->id].is_needed &&
            search->stored >> loaded->type->element & 1) {
            b->at = (TtInsertPoint){region, before};
            repeat(b, op, search->simd_groups);
        }
    }
}

void tt_enceladus_repeat_loads(TtLowering *l, TtEntry *entry, int64_t simd_groups) {
    Search search = {.l = l, .simd_groups = simd_groups};
    search.uses = TT_NEW(&l->reader->scratch, Use, entry->value_count);
    search.pending = tt_lower_values(l, entry->value_count);
    l->b.failed |= !search.uses;
    if (l->b.failed || simd_groups == 1)
        return;
    find_wide(&search, &entry->body, NULL);
    while (search.pending_count)
        follow(&search, search.pending[--search.pending_count]);
    repeat_in(&search, &entry->body);
    if (!l->b.failed)
        tt_entry_number(entry);
}
