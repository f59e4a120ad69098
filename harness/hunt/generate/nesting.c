// Generator 3: lanes that meet inside loops and branches. There a GPU's threads pass barriers under
// control flow, and use the same shared memory again on each trip.
#include "harness/hunt/generate/fuzzer.h"

void tt_fz_nesting_character(TtFuzzer *f) {
    // From fewer lanes than a warp has to several for each thread.
    f->largest = tt_fz_between(f, 4, 8);
    f->steps = tt_fz_between(f, 3, 7);
    // One branch changes how a compiler treats all of a kernel's barriers, so some have none.
    f->favours_for = tt_fz_chance(f, 30);
}

static void nest(TtFuzzer *f) {
    static const TtOpKind kinds[] = {TT_OP_FOR, TT_OP_LOOP, TT_OP_IF, TT_OP_IF};
    tt_fz_control_step(f, f->favours_for ? TT_OP_FOR : kinds[tt_fz_below(f, TT_COUNT(kinds))]);
}

// One lane of the latest tile, which all threads then share: a running total, a bound or a test.
static void share_a_lane(TtFuzzer *f) {
    TtExpr *tile = f->pool[f->scope.pool_count - 1];
    if (tile->type->count == 1)
        return;
    bool was_used = tile->used;
    tt_fz_keep(f, tt_fz_fit(f, tile, tt_fz_scalar(f, TT_I1)));
    tile->used = was_used; // its other lanes have yet to be seen
}

static void combine(TtFuzzer *f) {
    tt_fz_combine_step(f, tt_fz_chance(f, 60) ? TT_OP_SCAN : TT_OP_REDUCE);
    if (tt_fz_chance(f, 40))
        share_a_lane(f);
}

static void move_lanes(TtFuzzer *f) {
    static const TtOpKind kinds[] = {TT_OP_PERMUTE, TT_OP_EXTRACT, TT_OP_CAT, TT_OP_BROADCAST};
    tt_fz_shape_step(f, kinds[tt_fz_below(f, TT_COUNT(kinds))]);
}

bool tt_fz_nesting_step(TtFuzzer *f) {
    uint32_t choice = tt_fz_below(f, 100);
    if (f->scope.depth == 0 ? choice < 85 : choice < 15) {
        nest(f);
        return true;
    }
    if (f->scope.depth == 0 || choice >= 85)
        return false;
    combine(f);
    if (choice < 35)
        combine(f);
    else if (choice < 50)
        move_lanes(f);
    else if (choice < 58)
        tt_fz_memory_step(f, TT_OP_STORE_PTR_TKO);
    else if (choice < 68 && !f->favours_for)
        tt_fz_exit_step(f, TT_OP_CONTINUE);
    return true;
}
