// Follows a block op by op: passes enclosures into and out of regions, takes one way at each fork,
// and hands every other op to its class.
#include "interp/enclose/evaluator.h"

#include <stdlib.h>

#include "interp/block/finding.h"
#include "interp/enclose/bounds.h"
#include "ir/base/random.h"
#include "ir/core/analyse.h"

typedef struct TtOpState {
    const TtOp *parent; // whose region holds the op
    bool in_body;       // of a reduce or a scan, which sees to it
    void *state;
    struct TtValueState *dying; // the values that are not needed once it has run
} TtOpState;

typedef struct TtValueState {
    const TtOp *parent;   // whose region defines it
    const TtOp *last_use; // in that region, or the op there that holds it
    struct TtValueState *next_dying;
} TtValueState;

typedef struct TtTemporaries {
    struct TtTemporaries *next;
    size_t count;
    TtEnclosure tiles[];
} TtTemporaries;

// ---- Making one ----

static void place_values(TtEvaluator *evaluator, const TtValue *values, uint32_t count,
                         const TtOp *parent, bool in_body) {
    for (uint32_t i = 0; i < count; i++) {
        const TtValue *value = &values[i];
        evaluator->lives[value->id].parent = parent;
        if (value->type->kind == TT_TILE && !in_body)
            evaluator->values[value->id] =
                (TtEnclosure){.element = value->type->element,
                              .count = value->type->count,
                              .capacity = value->type->count,
                              .lanes = (void *)tt_block_tile(evaluator->block, value)};
    }
}

static void note_use(TtEvaluator *evaluator, const TtOp *op, const TtValue *value) {
    TtValueState *life = &evaluator->lives[value->id];
    while (evaluator->ops[op->id].parent != life->parent)
        op = evaluator->ops[op->id].parent;
    life->last_use = op;
}

// A sum looks into a product that may fuse with it, and a select into its comparison.
static void note_uses(TtEvaluator *evaluator, const TtOp *op) {
    for (uint32_t i = 0; i < op->operand_count; i++) {
        int arm;
        const TtOp *source = op->kind == TT_OP_ADDF || op->kind == TT_OP_SUBF
                                 ? tt_fusable_product(op, (int)i)
                                 : tt_moved_value(op->operands[i])->op;
        source = source || i > 1 ? source : tt_selected_product(op, (int)i, &arm);
        note_use(evaluator, op, op->operands[i]);
        bool looks = op->kind == TT_OP_ADDF || op->kind == TT_OP_SUBF || op->kind == TT_OP_SELECT ||
                     tt_op_info(op->kind)->op_class == TT_CLASS_COMBINE;
        if (!looks || !source || (source->kind != TT_OP_MULF && source->kind != TT_OP_CMPF))
            continue;
        note_use(evaluator, op, source->results);
        note_use(evaluator, op, source->operands[0]);
        note_use(evaluator, op, source->operands[1]);
    }
}

static void place_region(TtEvaluator *evaluator, const TtRegion *region, const TtOp *parent,
                         bool in_body) {
    place_values(evaluator, region->arguments, region->argument_count, parent, in_body);
    for (const TtOp *op = region->first; op; op = op->next) {
        const TtOpInfo *info = tt_op_info(op->kind);
        evaluator->ops[op->id] = (TtOpState){.parent = parent, .in_body = in_body};
        place_values(evaluator, op->results, op->result_count, parent, in_body);
        note_uses(evaluator, op);
        for (int r = 0; r < info->regions; r++)
            place_region(evaluator, &op->regions[r], op,
                         in_body || info->op_class == TT_CLASS_COMBINE);
    }
}

bool tt_evaluator_new(TtBlock *block) {
    const TtEntry *entry = block->run->launch->entry;
    TtEvaluator *evaluator = block->evaluator = malloc(sizeof *evaluator);
    if (!evaluator)
        return false;
    *evaluator = (TtEvaluator){.block = block, .enclosing = block->run->options->enclosing};
    evaluator->values = TT_NEW(&evaluator->arena, TtEnclosure, 2 * (size_t)entry->value_count);
    evaluator->ops = TT_NEW(&evaluator->arena, TtOpState, entry->op_count);
    evaluator->allocas = TT_NEW(&evaluator->arena, TtEnclosedArray, block->program->alloca_count);
    evaluator->loops = tt_bounds_loops(block->run->options->path);
    evaluator->lives = TT_NEW(&evaluator->arena, TtValueState, entry->value_count);
    evaluator->uses = TT_NEW(&evaluator->arena, uint32_t, entry->value_count);
    if (!evaluator->values || !evaluator->ops || !evaluator->allocas || !evaluator->uses ||
        !evaluator->lives)
        return false;
    tt_count_uses(entry, evaluator->uses);
    evaluator->wide_values = evaluator->values + entry->value_count;
    place_region(evaluator, &entry->body, NULL, false);
    for (TtValueState *life = evaluator->lives; life < evaluator->lives + entry->value_count;
         life++) {
        if (life->last_use) {
            life->next_dying = evaluator->ops[life->last_use->id].dying;
            evaluator->ops[life->last_use->id].dying = life;
        }
    }
    return true;
}

void tt_evaluator_free(TtEvaluator *evaluator) {
    if (!evaluator)
        return;
    const TtBlock *block = evaluator->block;
    for (size_t i = 0; evaluator->values && i < 2 * (size_t)block->run->launch->entry->value_count;
         i++)
        tt_enclosure_free(&evaluator->values[i]);
    for (TtTemporaries *group = evaluator->temporaries; group; group = group->next)
        for (size_t i = 0; i < group->count; i++)
            tt_enclosure_free(&group->tiles[i]);
    for (size_t i = 0; evaluator->allocas && i < block->program->alloca_count; i++)
        tt_enclosed_array_free(&evaluator->allocas[i]);
    for (size_t i = 0; i < TT_COUNT(evaluator->spare_planes); i++) {
        for (double *planes = evaluator->spare_planes[i], *next; planes; planes = next) {
            memcpy((void *)&next, planes, sizeof next);
            free(planes);
        }
    }
    free(evaluator->scratch);
    tt_arena_free(&evaluator->arena);
    free(evaluator);
}

void tt_evaluator_start(TtEvaluator *evaluator) {
    evaluator->work = evaluator->draws = 0;
    if (evaluator->enclosing->before_block)
        evaluator->enclosing->before_block(evaluator->enclosing->context);
}

double *tt_evaluator_scratch(TtEvaluator *evaluator, size_t count) {
    bool ok = tt_block_reserve(evaluator->block, &evaluator->scratch, &evaluator->scratch_capacity,
                               count, sizeof(double));
    return ok ? evaluator->scratch : NULL;
}

static void *allocate(TtEvaluator *evaluator, size_t bytes) {
    void *memory = tt_arena_alloc(&evaluator->arena, 1, bytes);
    if (!memory)
        tt_block_out_of_memory(evaluator->block);
    return memory;
}

TtEnclosure *tt_evaluator_temporaries(TtEvaluator *evaluator, size_t count) {
    TtTemporaries *group = allocate(evaluator, sizeof *group + count * sizeof(TtEnclosure));
    if (!group)
        return NULL;
    group->next = evaluator->temporaries;
    group->count = count;
    evaluator->temporaries = group;
    return group->tiles;
}

void *tt_op_state(TtEvaluator *evaluator, const TtOp *op, size_t bytes) {
    void **state = &evaluator->ops[op->id].state;
    return *state ? *state : (*state = allocate(evaluator, bytes));
}

bool tt_block_is_loose(const TtBlock *block, const TtValue *value) {
    return block->evaluator->values[value->id].loose;
}

const TtSet *tt_block_enclosure(const TtBlock *block, const TtValue *value, size_t lane,
                                TtSetBuffer *buffer) {
    if (block->evaluator->values[value->id].lanes)
        return tt_enclosure_get(&block->evaluator->values[value->id], lane, buffer);
    tt_set_add_everything(tt_set_empty(buffer), value->type->element);
    return &buffer->set;
}

// ---- Forks ----

static TtForks *forks_at(const TtEvaluator *evaluator, const TtOp *op) {
    TtEnclosing *enclosing = evaluator->enclosing;
    enclosing->forked = true;
    if (!enclosing->forks)
        return NULL;
    TtForks *forks = &enclosing->forks[enclosing->forks_by_block ? evaluator->block->linear_id : 0];
    forks->op = forks->op ? forks->op : op;
    return forks;
}

void tt_give_up_paths(TtEvaluator *evaluator, const TtOp *op) {
    TtForks *forks = forks_at(evaluator, op);
    if (forks)
        forks->has_more = true;
}

// Settles each lane of an integer on one of its values. The interpreter's own is the first choice,
// and the value whose place that takes comes where the own one would.
static void steer(TtEvaluator *evaluator, const TtOp *op, const TtValue *value) {
    TtEnclosure *tile = &evaluator->values[value->id];
    for (size_t lane = 0; tile->has_sets && lane < tile->count; lane++) {
        const TtSet *set = tile->sets[lane];
        TtForks *forks = set ? forks_at(evaluator, set->flip ? set->flip : op) : NULL;
        if (!forks)
            continue;
        uint64_t ways = tt_set_size(set);
        forks->has_more |= set->coarse || ways > UINT8_MAX || forks->count == TT_MOST_FORKS;
        if (set->coarse || forks->count == TT_MOST_FORKS)
            continue;
        forks->ways[forks->count] = ways > UINT8_MAX ? UINT8_MAX : (uint8_t)ways;
        uint64_t choice = forks->choices[forks->count++] % ways;
        uint64_t bits = tt_set_value(set, tile->element, choice);
        if (bits == tt_element_get(tile->element, tile->lanes, lane))
            bits = tt_set_value(set, tile->element, 0);
        if (choice > 0)
            tt_element_set(tile->element, tile->lanes, lane, bits);
    }
    tt_enclosure_make_exact(tile);
}

static void steer_all(TtEvaluator *evaluator, const TtOp *op, TtOperands operands) {
    for (uint32_t i = 0; i < operands.count; i++)
        steer(evaluator, op, operands.values[i]);
}

// ---- Samples ----

// The first pairs of samples move every lane the same way, and the last go only part of the way.
enum { UP_AND_DOWN, OUT_AND_IN, FIRST_PARTIAL = 8 };

static uint64_t end_of(const TtEnclosure *tile, size_t lane, bool upper, bool takes_nan,
                       double share) {
    const TtSet *set = tt_enclosure_set(tile, lane);
    if (!set) {
        double end = upper ? tile->high[lane] : tile->low[lane];
        if (share < 1)
            end -= (1 - share) *
                   (end - tt_float_value(tile->element,
                                         tt_element_get(tile->element, tile->lanes, lane)));
        return tt_ordinal_bits(tile->element, tt_value_ordinal(tile->element, end));
    }
    if (!set->count || (set->has_nan && takes_nan))
        return tt_format(tile->element)->nan;
    return tt_ordinal_bits(tile->element,
                           upper ? set->intervals[set->count - 1].high : set->intervals[0].low);
}

void tt_take_sample(TtEvaluator *evaluator, const TtOp *op, TtEnclosure *tile, bool independent) {
    uint32_t sample = evaluator->enclosing->sample, pair = (sample - 1) / 2;
    if (!sample || !tile->uncertain)
        return;
    // A device gives the same result whenever a lanewise op has the same operands.
    bool by_value = tt_op_is_lanewise(op->kind) && !independent;
    uint64_t seed = tt_random_at(pair, by_value ? op->kind : evaluator->draws++);
    seed += by_value ? 0 : tt_random_at(evaluator->block->linear_id, op->id);
    for (size_t lane = 0; lane < tile->count; lane++) {
        if (tt_enclosure_lane_is_exact(tile, lane))
            continue;
        uint64_t own = tt_element_get(tile->element, tile->lanes, lane);
        uint64_t draw = tt_random_at(seed + own, by_value ? 0 : lane);
        double share = pair >= FIRST_PARTIAL && pair % 2 ? (double)(draw >> 40) * 0x1p-24 : 1;
        bool random = independent || pair > OUT_AND_IN;
        bool upper = random ? draw & 1 : pair == UP_AND_DOWN || tt_ordinal(tile->element, own) >= 0;
        tt_element_set(tile->element, tile->lanes, lane,
                       end_of(tile, lane, upper == sample % 2, random && draw % 8 < 2, share));
    }
    bool has_deviation = tile->has_deviation;
    tt_enclosure_make_exact(tile);
    tile->has_deviation = has_deviation;
}

// ---- Regions ----

static bool is_last_use(const TtEvaluator *evaluator, const TtOp *op, const TtValue *value) {
    return value->op && evaluator->uses[value->id] == 1 &&
           evaluator->ops[value->op->id].parent == evaluator->ops[op->id].parent &&
           tt_op_info(op->kind)->op_class == TT_CLASS_TERMINATOR;
}

// Assigns to all of `to` at once.
static bool pass(TtEvaluator *evaluator, const TtOp *op, const TtValue *to, TtOperands from) {
    TtEnclosure **spare = tt_op_state(evaluator, op, sizeof(TtEnclosure *));
    if (!spare || (!*spare && !(*spare = tt_evaluator_temporaries(evaluator, from.count))))
        return false;
    for (int stage = 0; stage < 2; stage++) {
        for (uint32_t i = 0; i < from.count; i++) {
            TtEnclosure *source = &evaluator->values[from.values[i]->id], *kept = &(*spare)[i];
            if (!source->lanes || from.values[i] == &to[i])
                continue;
            bool overwritten = from.values[i]->id - to[0].id < from.count, ok = true;
            if (stage == 1 && is_last_use(evaluator, op, from.values[i]))
                tt_enclosure_move(&evaluator->values[to[i].id], source);
            else if (stage == 1)
                ok = tt_enclosure_assign(evaluator->block, &evaluator->values[to[i].id],
                                         overwritten ? kept : source);
            else if (overwritten)
                ok = tt_enclosure_reshape(evaluator->block, kept, source->element, source->count) &&
                     tt_enclosure_assign(evaluator->block, kept, source);
            if (!ok)
                return false;
        }
    }
    return true;
}

static const TtValue *carried_values(const TtOp *loop) {
    return loop->regions->argument_count ? loop->regions->arguments + (loop->kind == TT_OP_FOR)
                                         : NULL;
}

static void enter(TtEvaluator *evaluator, const TtOp *op) {
    uint32_t deciding = op->kind == TT_OP_IF ? 1 : op->kind == TT_OP_FOR ? 3 : 0;
    steer_all(evaluator, op, (TtOperands){op->operands, deciding});
    if (op->kind != TT_OP_IF)
        pass(evaluator, op, carried_values(op), tt_op_operands(op, TT_OPERAND_INITIAL));
}

static void leave(TtEvaluator *evaluator, const TtOp *op) {
    const TtOp *scope = evaluator->ops[op->id].parent;
    if (op->kind == TT_OP_RETURN)
        return;
    while (op->kind != TT_OP_YIELD && scope->kind == TT_OP_IF)
        scope = evaluator->ops[scope->id].parent;
    pass(evaluator, op, op->kind == TT_OP_CONTINUE ? carried_values(scope) : scope->results,
         (TtOperands){op->operands, op->operand_count});
}

static bool finish_for(TtEvaluator *evaluator, const TtOp *op) {
    for (uint32_t i = 0; i < op->result_count; i++)
        if (op->results[i].type->kind == TT_TILE &&
            !tt_enclosure_assign(evaluator->block, &evaluator->values[op->results[i].id],
                                 &evaluator->values[carried_values(op)[i].id]))
            return false;
    return true;
}

// ---- Each op ----

static bool count_op(TtEvaluator *evaluator, const TtOp *op) {
    TtEnclosing *enclosing = evaluator->enclosing;
    enum { COST_OF_AN_OP = 64 };
    evaluator->work +=
        COST_OF_AN_OP + (op->result_count ? evaluator->values[op->results->id].count : 0);
    if (evaluator->work > enclosing->longest_block)
        enclosing->longest_block = evaluator->work;
    if (!enclosing->most_work || evaluator->work <= enclosing->most_work)
        return true;
    tt_finding_add_fatal(evaluator->block, TT_FINDING_HANG, op, NULL, 1);
    return false;
}

void tt_enclose_before(TtEvaluator *evaluator, const TtStep *step) {
    const TtOp *op = step->op;
    if (evaluator->ops[op->id].in_body || !count_op(evaluator, op))
        return;
    switch (tt_op_info(op->kind)->op_class) {
    case TT_CLASS_CONTROL: enter(evaluator, op); break;
    case TT_CLASS_TERMINATOR: leave(evaluator, op); break;
    case TT_CLASS_VIEW:
        steer_all(evaluator, op, (TtOperands){op->operands, op->operand_count});
        break;
    case TT_CLASS_SHAPE:
    case TT_CLASS_MEMORY:
        steer_all(evaluator, op, tt_op_operands(op, TT_OPERAND_INDICES));
        if (tt_op_has(op->kind, TT_PROP_WRITES))
            tt_enclose_write(evaluator, step);
        break;
    default: break;
    }
}

static bool enclose_results(TtEvaluator *evaluator, const TtStep *step) {
    const TtOp *op = step->op;
    const TtEnclosing *enclosing = evaluator->enclosing;
    TtEnclosure *values = evaluator->values;
    if (tt_op_has(op->kind, TT_PROP_READS))
        return tt_enclose_read(evaluator, step);
    if (op->kind == TT_OP_ALLOCA)
        return tt_enclose_alloca(evaluator, step);
    if (op->kind == TT_OP_PRINT_TKO && enclosing->after_print)
        return enclosing->after_print(enclosing->context, evaluator->block, op) ||
               tt_block_out_of_memory(evaluator->block);
    if (!enclosing->freedoms)
        return true;
    if (tt_op_is_lanewise(op->kind))
        return tt_enclose_lanewise(evaluator, op, values, 0);
    if (op->kind == TT_OP_FOR)
        return finish_for(evaluator, op);
    if (op->kind == TT_OP_ASSUME && values[op->results->id].lanes)
        return tt_enclose_shape(evaluator, op);
    switch (tt_op_info(op->kind)->op_class) {
    case TT_CLASS_SHAPE: return tt_enclose_shape(evaluator, op);
    case TT_CLASS_MATRIX: return tt_enclose_matrix(evaluator, op);
    case TT_CLASS_COMBINE: return tt_enclose_combine(evaluator, op);
    default: return true;
    }
}

static double widest_lane(const TtEnclosure *tile) {
    double widest = 0;
    for (size_t lane = 0; tile->uncertain && lane < tile->count; lane++) {
        const TtSet *set = tt_enclosure_set(tile, lane);
        if (set && (set->has_nan || !tt_is_float(tile->element)))
            return INFINITY;
        if (tt_is_float(tile->element))
            widest = fmax(widest, tile->high[lane] - tile->low[lane]);
    }
    return widest;
}

static void note_radii(TtEvaluator *evaluator, const TtValue *values, uint32_t count) {
    double *radii = evaluator->enclosing->radii;
    for (const TtValue *value = values; radii && value < values + count; value++)
        radii[value->id] = fmax(radii[value->id], widest_lane(&evaluator->values[value->id]));
}

void tt_enclose_after(TtEvaluator *evaluator, const TtStep *step) {
    const TtOp *op = step->op, *parent = evaluator->ops[op->id].parent;
    if (evaluator->ops[op->id].in_body || !enclose_results(evaluator, step))
        return;
    for (uint32_t i = 0; i < op->result_count; i++) {
        const TtValue *result = &op->results[i];
        tt_take_sample(evaluator, op, &evaluator->values[result->id], false);
        if (evaluator->enclosing->forks_at_flips && tt_is_integer(result->type->element))
            steer(evaluator, op, result);
    }
    if (op->result_count)
        note_radii(evaluator, op->results, op->result_count);
    if (parent && op == parent->regions->first && parent->regions->argument_count)
        note_radii(evaluator, parent->regions->arguments, parent->regions->argument_count);
    for (const TtValueState *life = evaluator->ops[op->id].dying; life; life = life->next_dying)
        tt_enclosure_release(evaluator->block, &evaluator->values[life - evaluator->lives]);
}
