// The generator's choices.
#include "ir/base/random.h"

#include "harness/hunt/generate/fuzzer.h"

uint64_t tt_fz_bits(TtFuzzer *f) {
    return tt_random_at(f->stream, f->draws++);
}

uint32_t tt_fz_below(TtFuzzer *f, uint32_t limit) {
    return (uint32_t)((tt_fz_bits(f) >> 32) * limit >> 32);
}

int tt_fz_between(TtFuzzer *f, int low, int high) {
    return low + (int)tt_fz_below(f, (uint32_t)(high - low + 1));
}

bool tt_fz_chance(TtFuzzer *f, uint32_t percent) {
    return tt_fz_below(f, 100) < percent;
}

int tt_fz_member(TtFuzzer *f, TtSet set) {
    for (uint32_t skip = tt_fz_below(f, (uint32_t)__builtin_popcount(set)); skip > 0; skip--)
        set &= set - 1;
    return __builtin_ctz(set);
}

TtElement tt_fz_element(TtFuzzer *f, TtSet set) {
    set &= ~f->banned;
    bool favours = (set & f->palette) && tt_fz_chance(f, 90);
    return (TtElement)tt_fz_member(f, favours ? set & f->palette : set);
}

void tt_fz_shuffle(TtFuzzer *f, int64_t *order, int count) {
    for (int i = 0; i < count; i++) {
        int other = tt_fz_between(f, 0, i);
        order[i] = other == i ? i : order[other];
        order[other] = i;
    }
}

const TtType *tt_fz_spread(TtFuzzer *f, TtElement element, int rank, int log_count) {
    TtType type = {.element = element, .rank = rank};
    for (int axis = 0; axis < rank; axis++)
        type.shape[axis] = 1;
    for (int i = 0; i < log_count; i++)
        type.shape[tt_fz_below(f, (uint32_t)rank)] *= 2;
    return tt_fz_type(f, &type);
}

const TtType *tt_fz_any_tile(TtFuzzer *f, TtElement element, int least_rank) {
    static const int ranks[] = {0, 1, 1, 1, 1, 2, 2, 2, 2, 2, 3, 3, TT_FZ_MAX_RANK};
    int rank = ranks[tt_fz_below(f, TT_COUNT(ranks))];
    rank = rank < least_rank ? least_rank : rank;
    int fewest = tt_fz_chance(f, 75) ? f->largest - 2 : 0;
    return tt_fz_spread(f, element, rank, rank ? tt_fz_between(f, fewest, f->largest) : 0);
}
