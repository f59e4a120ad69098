// Where operands come from. Values that nothing has used yet go first, so that ops form chains.
#include "harness/hunt/generate/fuzzer.h"

enum { MANY_PARAMETERS = 24 };

void tt_fz_keep(TtFuzzer *f, TtTerm *term) {
    term = tt_fz_without_subnormals(f, term);
    if (f->scope.pool_count < TT_FZ_MAX_POOL)
        f->pool[f->scope.pool_count++] = term;
}

typedef struct {
    const TtType *type; // or NULL for any
    TtSet elements;
    int least_rank;
} Wish;

static TtTerm *find(TtFuzzer *f, Wish wish) {
    TtTerm *found = NULL;
    uint32_t total = 0;
    for (size_t i = 0; i < f->scope.pool_count; i++) {
        TtTerm *term = f->pool[i];
        const TtType *type = term->type;
        if (wish.type ? type != wish.type
                      : !(TT_SET(type->element) & wish.elements) || type->rank < wish.least_rank)
            continue;
        uint32_t weight = (term->used ? 1 : 6) * (type->rank ? 3 : 1);
        total += weight;
        if (tt_fz_below(f, total) < weight)
            found = term;
    }
    return found;
}

static TtTerm *adapt(TtFuzzer *f, TtTerm *term, const TtType *type) {
    return tt_fz_convert(f, tt_fz_fit(f, term, type), type->element);
}

TtTerm *tt_fz_fresh(TtFuzzer *f, const TtType *type, TtContents contents) {
    const TtSet parameters = TT_FZ_INTEGERS | TT_FZ_BASIC_FLOATS;
    bool has_room = f->sample->entry->body.argument_count < MANY_PARAMETERS;
    if (!has_room || tt_fz_chance(f, 20))
        return tt_fz_constant(f, type, contents);
    if (type->rank == 0 && (TT_SET(type->element) & parameters) && tt_fz_chance(f, 70))
        return tt_fz_parameter(f, "x", type, tt_fz_draw(f, type->element, contents));
    return tt_fz_load(f, type, contents);
}

TtTerm *tt_fz_pick(TtFuzzer *f, TtSet elements, int least_rank) {
    TtTerm *term = find(f, (Wish){.elements = elements, .least_rank = least_rank});
    if (term && tt_fz_chance(f, term->type->rank ? 85 : 25))
        return term;
    TtElement element = tt_fz_element(f, elements);
    term = find(f, (Wish){.elements = TT_FZ_NUMBERS, .least_rank = least_rank ? least_rank : 1});
    if (term && tt_fz_chance(f, 60))
        return tt_fz_convert(f, term, element);
    term = tt_fz_fresh(f, tt_fz_any_tile(f, element, least_rank), (TtContents){0});
    tt_fz_keep(f, term);
    return term;
}

TtTerm *tt_fz_operand(TtFuzzer *f, const TtType *type) {
    TtTerm *term = find(f, (Wish){.type = type});
    if (term && tt_fz_chance(f, term->used ? 55 : 90))
        return term;
    term = find(f, (Wish){.elements = TT_FZ_NUMBERS});
    if (term && tt_fz_chance(f, term->used ? 25 : 70))
        return adapt(f, term, type);
    term = tt_fz_fresh(f, type, (TtContents){0});
    tt_fz_keep(f, term);
    return term;
}

TtTerm *tt_fz_derived(TtFuzzer *f, const TtType *type) {
    size_t chosen = f->scope.pool_count - 1;
    for (size_t i = 0; i < f->scope.pool_count; i++)
        if (!f->pool[i]->used)
            chosen = i;
    return adapt(f, f->pool[chosen], type);
}

TtTerm *tt_fz_index(TtFuzzer *f, const TtType *type, uint32_t limit) {
    if (limit == 1 || (type->rank == 0 && tt_fz_chance(f, 45)))
        return tt_fz_splat(f, type, tt_fz_below(f, limit));
    // Never a load of its own, whose address would need another index.
    TtTerm *term = find(f, (Wish){.type = type});
    if (!term && type->rank == 0)
        term = tt_fz_convert(f, f->block, type->element);
    if (!term)
        term = find(f, (Wish){.elements = TT_FZ_WIDE_INTEGERS, .least_rank = 1});
    term = adapt(f, term ? term : tt_fz_shuffled(f, type), type);
    if ((limit & (limit - 1)) == 0)
        return tt_fz_with(f, TT_OP_ANDI, term, limit - 1);
    return tt_fz_with(f, TT_OP_REMI, term, limit);
}

TtTerm *tt_fz_condition(TtFuzzer *f, const TtType *shaped) {
    TtTerm *term = find(f, (Wish){.type = tt_fz_like(f, TT_I1, shaped)});
    if (term && tt_fz_chance(f, term->used ? 40 : 90))
        return term;
    term = find(f, (Wish){.elements = TT_FZ_WIDE_INTEGERS | TT_FZ_BASIC_FLOATS});
    if (term->type->count < shaped->count && tt_fz_chance(f, 70))
        term = tt_fz_shuffled(f, shaped);
    return adapt(f, term, tt_fz_like(f, TT_I1, shaped));
}

TtTerm *tt_fz_whole(TtFuzzer *f, const TtType *type, uint32_t bound) {
    TtTerm *term = find(f, (Wish){.type = type});
    if (term && term->facts.whole && term->facts.whole <= bound)
        return term;
    if (tt_fz_chance(f, 60))
        return tt_fz_fresh(f, type, (TtContents){TT_FZ_WHOLE, bound});
    term = tt_fz_operand(f, tt_fz_like(f, TT_I32, type));
    term = tt_fz_signed_with(f, TT_OP_REMI, term, bound + 1);
    term = tt_fz_emit(f, TT_OP_ITOF, type, term, NULL, NULL);
    term->attributes->is_signed = true;
    term->facts = (TtFacts){.whole = bound};
    return term;
}
