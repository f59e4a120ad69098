#include "interp/ops/memory/rows.h"

#include <string.h>

#include "interp/block/copy.h"
#include "interp/ops/memory/audit.h"
#include "interp/ops/memory/pointer.h"
#include "interp/ops/memory/transfer.h"

// ---- Taking an address apart ----

enum { MOST_TERMS = 12, MOST_PARTS = 48, SHORTEST_ROW = 4 };

// What the lanes of a value stand for, in the tile that is accessed.
typedef enum { NO_AXIS, ROWS, COLUMNS, BOTH_AXES } LaneAxes;

typedef struct {
    const TtValue *value;
    LaneAxes varies;
} AddressTerm;

typedef struct {
    size_t rows, columns;
    const TtValue *base, *column_term; // that is not among `terms`
    AddressTerm terms[MOST_TERMS];
    size_t term_count;
    const TtValue *parts[MOST_PARTS]; // the values on the way to those
    size_t part_count;
} Address;

static size_t last_axis(const TtType *type) {
    return type->rank ? (size_t)type->shape[type->rank - 1] : 1;
}

static bool add_term(Address *address, const TtValue *value, LaneAxes varies) {
    TtElement element = value->type->element;
    if (element == TT_PTR) {
        address->base = value;
        return varies == NO_AXIS;
    }
    if ((element != TT_I32 && element != TT_I64) || varies == BOTH_AXES ||
        (varies == COLUMNS ? address->column_term != NULL : address->term_count == MOST_TERMS))
        return false;
    if (varies == COLUMNS)
        address->column_term = value;
    else
        address->terms[address->term_count++] = (AddressTerm){value, varies};
    return true;
}

// How the op's first operand varies, if the op only repeats or renames its lanes. Otherwise -1.
static int variation_before(const Address *address, const TtOp *op, LaneAxes varies) {
    const TtType *source = op->operands[0]->type, *result = op->results[0].type;
    if (source->count == 1)
        return NO_AXIS;
    if (source->count == result->count)
        return varies != BOTH_AXES || last_axis(source) == address->columns ? (int)varies : -1;
    if (varies != BOTH_AXES)
        return -1;
    if (last_axis(source) == 1)
        return source->count == address->rows ? ROWS : -1;
    return source->count == address->columns ? COLUMNS : -1;
}

static bool is_splat(const TtValue *value) {
    const TtOp *op = value->op;
    return op && ((op->kind == TT_OP_BROADCAST && op->operands[0]->type->count == 1) ||
                  (op->kind == TT_OP_CONSTANT && op->attributes.value.count == 1));
}

// How many of the op's first operands add up to its result; 0 if it is a term itself.
static uint32_t summands(const TtOp *op, LaneAxes varies) {
    switch (op->kind) {
    case TT_OP_OFFSET: return 2;
    case TT_OP_ADDI:
        return op->attributes.overflow == TT_WRAP &&
                       (varies == BOTH_AXES || is_splat(op->operands[0]) ||
                        is_splat(op->operands[1]))
                   ? 2
                   : 0;
    case TT_OP_EXTI: return op->attributes.is_signed && op->operands[0]->type->element == TT_I32;
    default: return tt_times_one(op) != NULL;
    }
}

static bool take_apart(Address *address, const TtValue *value, LaneAxes varies) {
    const TtOp *op = value->op;
    if (!op || varies == NO_AXIS)
        return add_term(address, value, varies);
    if (op->kind == TT_OP_CONSTANT)
        return add_term(address, value, is_splat(value) ? NO_AXIS : varies);
    bool moves = op->kind == TT_OP_BROADCAST || op->kind == TT_OP_RESHAPE;
    int before = moves ? variation_before(address, op, varies) : (int)varies;
    uint32_t count = moves ? before >= 0 : summands(op, varies);
    if (count == 0 || address->part_count == MOST_PARTS)
        return add_term(address, value, varies);
    address->parts[address->part_count++] = value;
    for (uint32_t i = 0; i < count; i++)
        if (!take_apart(address, op->operands[i], (LaneAxes)before))
            return false;
    return true;
}

static bool find_address(const TtPlanner *planner, const TtOp *op, Address *address) {
    if ((op->kind != TT_OP_LOAD_PTR_TKO && op->kind != TT_OP_STORE_PTR_TKO) || !planner->simd ||
        planner->style == TT_PLAN_LITERAL)
        return false;
    const TtType *type = op->operands[0]->type;
    *address = (Address){.columns = last_axis(type), .rows = type->count / last_axis(type)};
    if (address->columns == 1) // a column by itself is taken as one row
        *address = (Address){.columns = type->count, .rows = 1};
    return address->columns >= SHORTEST_ROW && !tt_is_nibble(type->pointee) &&
           take_apart(address, op->operands[0], address->rows > 1 ? BOTH_AXES : COLUMNS) &&
           address->column_term;
}

// ---- Putting values off ----

typedef struct {
    const TtValue *value; // if some quick route does without it
    bool is_needed;       // by some quick route
    uint32_t idle_uses;   // that only a usual route makes
} Postponement;

typedef struct {
    TtPlanner *planner;
    Postponement *candidates; // by value id
} RouteSearch;

static bool note_route(void *context, TtOp *op) {
    const RouteSearch *search = context;
    Postponement *candidates = search->candidates;
    const TtValue *pointers = tt_op_operand(op, TT_OPERAND_POINTERS);
    Address address;
    if (find_address(search->planner, op, &address)) {
        for (size_t i = 0; i < address.part_count; i++)
            candidates[address.parts[i]->id].value = address.parts[i];
        for (size_t i = 0; i < address.term_count; i++)
            candidates[address.terms[i].value->id].is_needed = true;
        candidates[address.column_term->id].is_needed = true;
    } else if (pointers && tt_can_index(search->planner, pointers)) {
        candidates[pointers->id].value = pointers;
        candidates[pointers->op->operands[0]->id].value =
            is_splat(pointers->op->operands[0]) ? pointers->op->operands[0] : NULL;
        candidates[pointers->op->operands[1]->id].is_needed = true;
    } else {
        return true;
    }
    candidates[pointers->id].idle_uses++;
    return true;
}

// A value comes after its operands, so going backwards settles its users first.
void tt_find_quick_routes(TtPlanner *planner) {
    const TtEntry *entry = planner->launch->entry;
    RouteSearch search = {planner, TT_PLAN_NEW(planner, Postponement, entry->value_count)};
    tt_region_walk(&entry->body, note_route, &search);
    for (uint32_t id = entry->value_count; id-- > 0;) {
        const Postponement *candidate = &search.candidates[id];
        if (!candidate->value || candidate->is_needed ||
            candidate->idle_uses != planner->uses[id].count)
            continue;
        planner->uses[id].put_off = true;
        const TtOp *op = candidate->value->op;
        for (uint32_t i = 0; i < op->operand_count; i++)
            search.candidates[op->operands[i]->id].idle_uses++;
    }
}

TtSlot *tt_plan_demand(TtPlanner *planner, const TtValue *value) {
    const TtOp *op = value->op;
    if (planner->uses[value->id].put_off) {
        for (uint32_t i = 0; i < op->operand_count; i++)
            tt_plan_demand(planner, op->operands[i]);
        (tt_op_is_lanewise(op->kind) ? tt_plan_lanewise : tt_plan_shape)(planner, op);
    }
    return tt_plan_use(planner, value);
}

// ---- The quick route ----

enum { BASE, COLUMN_TERM, FIRST_TERM };

typedef struct {
    const TtAccessPlan *access;
    Address address;
    bool columns_adjoin; // as is known beforehand
} RowPlan;

typedef struct {
    TtPointerAccess pointers; // of its lanes, only the mask and the count
    const RowPlan *plan;
    int64_t *starts; // of the rows, in elements from the start of their allocation
    int64_t column_step;
    // At least the sum of the i32 terms' magnitudes. While it fits in an i32, no sum of them wraps.
    uint64_t narrow_reach;
} RowAccess;

#define FARTHEST (INT64_C(1) << TT_WINDOW_BITS)

static bool is_narrow(const TtSlot *slot) {
    return slot->bytes == slot->lanes * sizeof(int32_t);
}

static int64_t lane_at(const void *lanes, bool narrow, size_t lane) {
    return narrow ? ((const int32_t *)lanes)[lane] : ((const int64_t *)lanes)[lane];
}

static bool is_near(int64_t offset) {
    return offset > -FARTHEST && offset < FARTHEST;
}

static uint64_t farther(uint64_t reach, int64_t offset) {
    uint64_t size = offset < 0 ? -(uint64_t)offset : (uint64_t)offset;
    return size > reach ? size : reach;
}

static bool steps_evenly(const void *lanes, bool narrow, size_t count, int64_t first,
                         int64_t step) {
    uint64_t gaps = 0;
    uint32_t narrow_gaps = 0;
    if (narrow)
        for (uint32_t i = 0; i < (uint32_t)count; i++)
            narrow_gaps |= ((const uint32_t *)lanes)[i] - (uint32_t)first - i * (uint32_t)step;
    else
        for (size_t i = 0; i < count; i++)
            gaps |= ((const uint64_t *)lanes)[i] - (uint64_t)first - i * (uint64_t)step;
    return gaps == 0 && narrow_gaps == 0;
}

// Adds the first column's offset to `start`. False unless the columns are evenly spaced.
static bool measure_columns(RowAccess *rows, const TtSlot *slot, int64_t *start) {
    const void *lanes = tt_at(rows->pointers.access.block, slot);
    bool narrow = is_narrow(slot);
    int64_t first = lane_at(lanes, narrow, 0), second = lane_at(lanes, narrow, 1);
    int64_t last = lane_at(lanes, narrow, slot->lanes - 1), span;
    if (!is_near(first) || !is_near(second) || !is_near(last))
        return false;
    rows->column_step = second - first;
    rows->narrow_reach = narrow ? farther(farther(0, first), last) : 0;
    *start += first;
    return !__builtin_mul_overflow(rows->column_step, slot->lanes - 1, &span) &&
           span == last - first &&
           (rows->plan->columns_adjoin ||
            steps_evenly(lanes, narrow, slot->lanes, first, rows->column_step));
}

// Adds the term's first `count` lanes to as many starts. False if one is too far to be of use.
static bool add_term_lanes(RowAccess *rows, const TtSlot *slot, int64_t *starts, size_t count) {
    const void *lanes = tt_at(rows->pointers.access.block, slot);
    uint64_t bits = 0; // that any magnitude has, less one if it is negative
    if (is_narrow(slot)) {
        for (size_t i = 0; i < count; i++) {
            int32_t offset = ((const int32_t *)lanes)[i];
            bits |= (uint32_t)(offset < 0 ? ~offset : offset);
            starts[i] += offset;
        }
        rows->narrow_reach += bits + 1;
        return true;
    }
    for (size_t i = 0; i < count; i++) {
        int64_t offset = ((const int64_t *)lanes)[i];
        if (!is_near(offset))
            return false;
        starts[i] += offset;
    }
    return true;
}

static bool find_starts(RowAccess *rows, TtSlot *const *terms, int64_t start) {
    const Address *address = &rows->plan->address;
    for (size_t i = 0; i < address->term_count; i++)
        if (address->terms[i].varies == NO_AXIS && !add_term_lanes(rows, terms[i], &start, 1))
            return false;
    int64_t *starts = rows->starts;
    size_t count = address->rows;
    for (size_t row = 0; row < count; row++)
        starts[row] = start;
    for (size_t i = 0; i < address->term_count; i++)
        if (address->terms[i].varies == ROWS && !add_term_lanes(rows, terms[i], starts, count))
            return false;
    return rows->narrow_reach <= INT32_MAX;
}

// The lanes of a row from `from` to `to` may lie outside the allocation if all are masked off.
static bool are_idle(const RowAccess *rows, size_t row, int64_t from, int64_t to) {
    const uint8_t *mask = rows->pointers.lanes.mask;
    int64_t columns = (int64_t)rows->plan->address.columns;
    from = from > 0 ? from : 0;
    to = to < columns ? to : columns;
    return from >= to ||
           (mask && !memchr(mask + row * (size_t)columns + from, 1, (size_t)(to - from)));
}

static bool is_inside(const RowAccess *rows) {
    const TtAccess *access = &rows->pointers.access;
    const Address *address = &rows->plan->address;
    int64_t elements = (int64_t)(access->home->bytes / access->plan->size);
    int64_t span = rows->column_step * (int64_t)(address->columns - 1);
    int64_t lowest = span < 0 ? -span : 0, highest = elements - 1 - (span > 0 ? span : 0),
            signs = 0;
    for (size_t row = 0; row < address->rows; row++)
        signs |= (rows->starts[row] - lowest) | (highest - rows->starts[row]);
    for (size_t row = 0; signs < 0 && row < address->rows; row++) {
        int64_t start = rows->starts[row];
        if (rows->column_step != 1 || !are_idle(rows, row, 0, -start) ||
            !are_idle(rows, row, elements - start, INT64_MAX))
            return false;
    }
    return true;
}

static bool each_row_span(TtAccess *access, TtSpanVisitor visit) {
    const RowAccess *rows = (const RowAccess *)access;
    const uint8_t *mask = rows->pointers.lanes.mask;
    size_t columns = rows->plan->address.columns;
    for (size_t row = 0, lane = 0; row < rows->plan->address.rows; row++) {
        for (size_t end = (row + 1) * columns; lane < end;) {
            const uint8_t *active = mask ? memchr(mask + lane, 1, end - lane) : NULL;
            size_t first = !mask ? lane : active ? (size_t)(active - mask) : end;
            const uint8_t *idle = active ? memchr(active, 0, end - first) : NULL;
            lane = idle ? (size_t)(idle - mask) : end;
            uint64_t element = (uint64_t)rows->starts[row] + (first - row * columns);
            if (first < lane &&
                !visit(access, &(TtSpan){access->home, element * access->plan->halves, first,
                                         lane - first}))
                return false;
        }
    }
    return true;
}

static bool open_rows(RowAccess *rows, TtBlock *block, const TtStep *step) {
    const RowPlan *plan = step->detail;
    const TtAccessPlan *own = plan->access;
    const Address *address = &plan->address;
    uint64_t base = tt_scalar(block, step->in[BASE]);
    TtAllocation *home = tt_allocation_in(block, tt_window_of(base));
    rows->pointers.access = (TtAccess){
        .block = block, .step = step, .plan = own, .each_span = each_row_span, .home = home};
    rows->plan = plan;
    rows->starts = tt_scratch(block);
    if (!tt_may_use(&rows->pointers.access, home) || ((base | home->base) & (own->size - 1)))
        return false;
    for (size_t i = 0; block->careful && i < FIRST_TERM + address->term_count; i++)
        if (tt_poison_of(block, step->in[i]) || tt_poison_of(block, own->mask))
            return false;
    int64_t start = (int64_t)(base - home->base) / (int64_t)own->size;
    if (!measure_columns(rows, step->in[COLUMN_TERM], &start) ||
        !find_starts(rows, step->in + FIRST_TERM, start))
        return false;
    rows->pointers.lanes =
        (TtPointerLanes){.mask = tt_active_lanes(block, own), .count = own->shape->count};
    return is_inside(rows);
}

// Describes the access as one copy, if it is no more than that.
static bool as_one_copy(const RowAccess *rows, TtCopy *copy) {
    const TtAccess *access = &rows->pointers.access;
    const Address *address = &rows->plan->address;
    bool stores = access->plan->effect == TT_WRITES;
    int64_t row_step = address->rows > 1 ? rows->starts[1] - rows->starts[0] : 0;
    if (rows->pointers.lanes.mask || !tt_access_is_plain(access) ||
        (stores && tt_poison_of(access->block, access->plan->value)) ||
        !steps_evenly(rows->starts, false, address->rows, rows->starts[0], row_step))
        return false;
    ptrdiff_t in_memory[] = {row_step, rows->column_step},
              in_tile[] = {(ptrdiff_t)address->columns, 1};
    copy->rank = 0;
    for (int axis = 0; axis < 2; axis++)
        tt_copy_add_axis(copy, axis ? address->columns : address->rows,
                         (stores ? in_memory : in_tile)[axis],
                         (stores ? in_tile : in_memory)[axis]);
    // Lanes of a store that share an element must arrive in order.
    return !stores || rows->column_step == 1;
}

// Rows that lie far apart arrive sooner if they are all asked for at once.
static bool fetch_span(TtAccess *access, const TtSpan *span) {
    enum { MOST_BYTES = 512 };
    size_t bytes = span->count * access->plan->size;
    for (size_t at = 0; at < bytes && at < MOST_BYTES; at += TT_CACHE_LINE)
        __builtin_prefetch(span->allocation->data + span->place / 2 + at);
    return true;
}

static const TtStep *run_rows(TtBlock *block, const TtStep *step) {
    RowAccess rows;
    TtAccess *access = &rows.pointers.access;
    TtCopy copy;
    tt_reclaim(block, step->out[0]); // for the other routes too
    if (!open_rows(&rows, block, step))
        return step->next;
    bool stores = access->plan->effect == TT_WRITES;
    if (block->run->steering && (!access->plan->is_dry || (stores && access->home->data)))
        return step->next;
    if (access->plan->is_dry && !tt_is_confined(block, step->op))
        return step->target;
    bool at_once = as_one_copy(&rows, &copy);
    if (rows.column_step != 1 &&
        (!at_once || tt_is_audited(access) || (block->run->races && access->home->shadowed)))
        return step->next;
    if ((stores && !tt_access_check_value(access)) || !tt_access_announce(access))
        return tt_go_on(block, step->target);
    if (at_once && !access->meets_marks) {
        tt_transfer(access, &copy, access->home->data + (size_t)rows.starts[0] * access->plan->size,
                    true);
    } else if (stores) {
        each_row_span(access, tt_write_span);
    } else {
        each_row_span(access, fetch_span);
        tt_fill_masked(&rows.pointers, access->plan->padding, TT_POISON_MASKED_LOAD);
        each_row_span(access, tt_read_span);
    }
    if (!stores)
        tt_finish_load(access);
    return tt_go_on(block, step->target);
}

TtStep *tt_plan_rows(TtPlanner *planner, const TtOp *op, TtSlots results,
                     const TtAccessPlan *plan) {
    Address address;
    if (!find_address(planner, op, &address))
        return NULL;
    RowPlan *rows = TT_PLAN_NEW(planner, RowPlan, 1);
    const TtOp *columns = address.column_term->op;
    *rows = (RowPlan){plan, address, columns && columns->kind == TT_OP_IOTA};
    TtSlot *in[FIRST_TERM + MOST_TERMS + TT_MAX_OPERAND_GROUPS] = {
        tt_plan_use(planner, address.base), tt_plan_use(planner, address.column_term)};
    uint32_t count = FIRST_TERM;
    for (size_t i = 0; i < address.term_count; i++)
        in[count++] = tt_plan_use(planner, address.terms[i].value);
    for (uint32_t i = 1; i < op->operand_count; i++)
        in[count++] = tt_plan_use(planner, op->operands[i]);
    tt_plan_scratch(planner, address.rows * sizeof(int64_t));
    TtStep *step = tt_plan_step(planner, op, run_rows, (TtSlots){in, count}, results);
    step->detail = rows;
    return step;
}
