#include "interp/check/hoisted.h"

#include <stdlib.h>
#include <string.h>

#include "interp/block/finding.h"
#include "interp/check/race.h"
#include "interp/check/wrap.h"
#include "ir/core/analyse.h"

typedef struct TtLoadUses {
    bool *depends; // on the load, by value id
    bool *is_use;  // by op id: it takes such a value, under later control flow
    bool has_use;  // of that kind
    bool is_hoisted;
} TtLoadUses;

typedef struct TtDeferred {
    TtFinding draft; // with a count of 0 if the load is only watched
    TtMoment moment; // in that case
    const TtLoadUses *uses;
    struct TtDeferred *next;
} TtDeferred;

static bool takes(const TtLoadUses *uses, const TtOp *op) {
    bool has_body = tt_op_info(op->kind)->op_class == TT_CLASS_COMBINE;
    for (const TtOp *inner = has_body ? op->regions->first : NULL; inner; inner = inner->next)
        if (takes(uses, inner))
            return true;
    for (uint32_t i = 0; i < op->operand_count; i++)
        if (uses->depends[op->operands[i]->id])
            return true;
    return false;
}

static void pass_on(TtLoadUses *uses, const TtOp *op) {
    for (uint32_t r = 0; r < op->result_count; r++)
        uses->depends[op->results[r].id] = op->results[r].type->kind != TT_TOKEN;
}

static bool note_use(void *context, TtOp *op) {
    TtLoadUses *uses = context;
    if (takes(uses, op)) {
        uses->has_use = uses->is_use[op->id] = true;
        pass_on(uses, op);
    }
    return true;
}

// A load through pointers really is made, so it is let off only where cuTile may have put it.
static bool find_uses(const TtOp *load, TtLoadUses *uses) {
    bool has_guard = false;
    pass_on(uses, load);
    for (const TtOp *op = load->next; op; op = op->next) {
        TtOpClass op_class = tt_op_info(op->kind)->op_class;
        bool starts_loop = tt_op_has(op->kind, TT_PROP_LOOP);
        if (takes(uses, op)) {
            if (starts_loop || op_class == TT_CLASS_TERMINATOR || tt_op_has_effect(op))
                return false;
            pass_on(uses, op);
        }
        uses->has_use = false;
        for (int r = 0; op_class == TT_CLASS_CONTROL && r < tt_op_info(op->kind)->regions; r++)
            tt_region_walk(&op->regions[r], note_use, uses);
        if (uses->has_use && !starts_loop && load->kind == TT_OP_LOAD_PTR_TKO)
            return false;
        has_guard |= uses->has_use;
    }
    return has_guard;
}

typedef struct {
    const TtEntry *entry;
    TtLoadUses uses;
    bool *is_use;
} UseSearch;

static bool add_uses(void *context, TtOp *op) {
    UseSearch *search = context;
    if (!tt_op_is_load(op->kind))
        return true;
    memset(search->uses.depends, 0, search->entry->value_count * sizeof(bool));
    memset(search->uses.is_use, 0, search->entry->op_count * sizeof(bool));
    bool is_hoisted = find_uses(op, &search->uses);
    for (uint32_t id = 0; is_hoisted && id < search->entry->op_count; id++)
        search->is_use[id] |= search->uses.is_use[id];
    return true;
}

const bool *tt_find_guarded_uses(const TtLaunch *launch, TtArena *arena) {
    const TtEntry *entry = launch->entry;
    UseSearch search = {entry,
                        {.depends = TT_NEW(arena, bool, entry->value_count),
                         .is_use = TT_NEW(arena, bool, entry->op_count)},
                        TT_NEW(arena, bool, entry->op_count)};
    if (!search.uses.depends || !search.uses.is_use || !search.is_use)
        return NULL;
    if (launch->module->language == TT_TILE_IR)
        tt_region_walk(&entry->body, add_uses, &search);
    return search.is_use;
}

static const TtLoadUses *uses_of(TtBlock *block, const TtOp *load) {
    TtInterpreter *run = block->run;
    const TtEntry *entry = run->launch->entry;
    if (!run->load_uses)
        run->load_uses = TT_NEW(&run->arena, TtLoadUses, entry->op_count);
    TtLoadUses *uses = run->load_uses ? &run->load_uses[load->id] : NULL;
    if (uses && uses->is_use)
        return uses;
    if (!uses || !(uses->depends = TT_NEW(&run->arena, bool, entry->value_count)) ||
        !(uses->is_use = TT_NEW(&run->arena, bool, entry->op_count))) {
        tt_block_out_of_memory(block);
        return NULL;
    }
    uses->is_hoisted = find_uses(load, uses);
    return uses;
}

// Returns NULL unless the draft's op is a load that may have been hoisted.
static TtDeferred *defer(TtBlock *block, const TtFinding *draft) {
    if (block->speculative || !tt_op_is_load(draft->op->kind) ||
        block->run->launch->module->language != TT_TILE_IR)
        return NULL;
    const TtLoadUses *uses = uses_of(block, draft->op);
    if (!uses || !uses->is_hoisted)
        return NULL;
    TtDeferred *deferred = malloc(sizeof *deferred);
    if (!deferred) {
        tt_block_out_of_memory(block);
        return NULL;
    }
    *deferred = (TtDeferred){*draft, .uses = uses, .next = block->deferred};
    block->careful = true;
    return block->deferred = deferred;
}

static TtDeferred *find_like(const TtBlock *block, const TtFinding *draft) {
    TtDeferred *known = block->deferred;
    while (known && (known->draft.op != draft->op || known->draft.kind != draft->kind ||
                     known->draft.other_op != draft->other_op))
        known = known->next;
    return known;
}

bool tt_watch_load(TtBlock *block, const TtOp *load, TtMoment moment) {
    const TtLoadUses *uses = uses_of(block, load);
    if (!uses || !uses->is_hoisted)
        return false;
    TtFinding draft = tt_draft(TT_FINDING_RACE, load, 0);
    TtDeferred *deferred = defer(block, &draft);
    if (deferred)
        deferred->moment = moment;
    return deferred != NULL;
}

TtFinding *tt_defer_race(TtBlock *block, const TtOp *load, const TtOp *other_op) {
    TtFinding draft = tt_draft(TT_FINDING_RACE, load, 1);
    draft.other_op = other_op;
    TtDeferred *deferred = find_like(block, &draft) ? NULL : defer(block, &draft);
    return deferred ? &deferred->draft : NULL;
}

// The finding may be NULL.
static void fill_in(TtFinding *finding, const TtFinding *draft) {
    if (!finding)
        return;
    finding->lane = draft->lane;
    finding->lane_shape = draft->lane_shape;
    finding->buffer = draft->buffer;
    finding->parameter = draft->parameter;
    if (draft->kind == TT_FINDING_RACE)
        memcpy(finding->other_block, draft->other_block, sizeof draft->other_block);
    memcpy(finding->message, draft->message, sizeof draft->message);
    memcpy(finding->other_message, draft->other_message, sizeof draft->other_message);
    memcpy(finding->hint, draft->hint, sizeof draft->hint);
}

static void report(TtBlock *block, const TtFinding *draft) {
    if (!tt_blame_wrap(block, draft))
        fill_in(tt_finding_add(block, draft->kind, draft->op, draft->other_op, draft->count),
                draft);
}

void tt_report_refusal(TtBlock *block, const TtFinding *draft) {
    if (draft->kind != TT_FINDING_OUT_OF_BOUNDS ||
        !(find_like(block, draft) || defer(block, draft)))
        report(block, draft);
}

static void settle(TtBlock *block, TtDeferred **link, bool is_used) {
    TtDeferred *deferred = *link;
    TtFinding *draft = &deferred->draft;
    *link = deferred->next;
    if (draft->kind == TT_FINDING_RACE) {
        if (!is_used && deferred->moment)
            tt_race_withdraw(block, deferred->moment);
        if (is_used && draft->count)
            fill_in(tt_finding_add(block, draft->kind, draft->op, draft->other_op, 1), draft);
    } else if (is_used) {
        report(block, draft);
    } else if (draft->op->kind == TT_OP_LOAD_PTR_TKO) {
        TT_SAY(draft->hint, "its value is not used, but the load stands above its guard, where a "
                            "GPU may fault on it; give it a mask of its own");
        fill_in(tt_finding_add(block, TT_FINDING_HOISTED_LOAD, draft->op, NULL, draft->count),
                draft);
    }
    free(deferred);
}

void tt_look_for_use(TtBlock *block, const TtStep *step) {
    for (TtDeferred **link = &block->deferred; *link && step->op;) {
        bool is_used = (*link)->uses->is_use[step->op->id];
        if (is_used || (step->op == (*link)->draft.op && step->begins_op))
            settle(block, link, is_used);
        else
            link = &(*link)->next;
    }
}

const TtOp *tt_deferred_load_behind(const TtBlock *block, const TtOp *op) {
    const TtDeferred *deferred = block->deferred;
    while (deferred && !deferred->uses->is_use[op->id])
        deferred = deferred->next;
    return deferred ? deferred->draft.op : NULL;
}

void tt_settle_deferred(TtBlock *block) {
    while (block->deferred)
        settle(block, &block->deferred, false);
}

void tt_deferred_free(TtBlock *block) {
    for (TtDeferred *next; block->deferred; block->deferred = next) {
        next = block->deferred->next;
        free(block->deferred);
    }
}
