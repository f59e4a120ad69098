#include "harness/case/propose/guess.h"

#include "ir/core/launch.h"

// Sizes saturate here, far above what can be allocated, so that no arithmetic overflows.
#define HUGE_SIZE (INT64_C(1) << 60)

typedef struct {
    const TtSurvey *survey;
    const TtPolicy *policy;
    TtGuess *guesses;
    int64_t largest_size;
} Guesser;

static int64_t clamp(int64_t value, int64_t low, int64_t high) {
    return value < low ? low : value > high ? high : value;
}

static int64_t at_least(int64_t value, int64_t low) {
    return clamp(value > low ? value : low, 0, HUGE_SIZE);
}

static int64_t times(int64_t a, int64_t b) {
    int64_t product;
    return __builtin_mul_overflow(a, b, &product) ? HUGE_SIZE : at_least(product, 0);
}

static int64_t round_up(int64_t value, int64_t divisor) {
    return divisor > 1 ? times((value + divisor - 1) / divisor, divisor) : value;
}

// The nearest value that breaks no assumption.
static int64_t allowed(const Guesser *guesser, int parameter, int64_t value) {
    const TtParameterUse *use = &guesser->survey->parameters[parameter];
    value = round_up(at_least(value, use->lower), use->divisor);
    return value <= use->upper ? value : use->upper - use->upper % use->divisor;
}

static int64_t settled(const Guesser *guesser, const TtExtent *extent, int64_t otherwise) {
    if (extent->fixed)
        return at_least(extent->fixed, 0);
    if (extent->parameter != TT_NO_PARAMETER)
        return at_least(guesser->guesses[extent->parameter].value, 0);
    return round_up(otherwise, extent->divisor);
}

// A parameter that several views share is as large as any of them needs.
static void demand(const Guesser *guesser, const TtExtent *extent, int64_t wanted) {
    TtGuess *guess = &guesser->guesses[extent->parameter];
    if (extent->fixed)
        guess->value = at_least(extent->fixed, 0), guess->is_fixed = true;
    else if (!guess->is_fixed)
        guess->value = allowed(guesser, extent->parameter,
                               round_up(at_least(guess->value, wanted), extent->divisor));
}

static void assign_role(const Guesser *guesser, const TtExtent *extent, TtGuess role) {
    if (extent->parameter != TT_NO_PARAMETER &&
        guesser->guesses[extent->parameter].role == TT_ROLE_SCALAR)
        guesser->guesses[extent->parameter] = role;
}

static int64_t wanted_size(const Guesser *guesser, const TtLayout *layout, int index) {
    const TtAxis *axis = &layout->axes[index];
    const TtSurvey *survey = guesser->survey;
    int64_t tiles = guesser->policy->tiles;
    if (guesser->policy->same_sizes && guesser->largest_size)
        return guesser->largest_size;
    if (axis->tile)
        return at_least(axis->varies ? times(axis->tile, tiles) : 0, axis->reach);
    return times(tiles, index + 2 >= layout->rank ? survey->largest_tile_side : 1);
}

// An axis that the kernel never indexes has no say in a size that another has asked for.
static void guess_sizes(Guesser *guesser) {
    int64_t largest = 0;
    for (int indexed = 1; indexed >= 0; indexed--) {
        for (const TtLayout *layout = guesser->survey->layouts; layout; layout = layout->next) {
            for (int i = 0; i < layout->rank; i++) {
                const TtAxis *axis = &layout->axes[i];
                if (axis->size.parameter == TT_NO_PARAMETER || (axis->tile != 0) != indexed)
                    continue;
                assign_role(guesser, &axis->size,
                            (TtGuess){.role = TT_ROLE_SIZE, .pointer = layout->pointer, .axis = i});
                const TtGuess *guess = &guesser->guesses[axis->size.parameter];
                demand(guesser, &axis->size,
                       indexed || !guess->value ? wanted_size(guesser, layout, i) : 0);
                largest = at_least(guess->value, largest);
            }
        }
    }
    guesser->largest_size = largest;
}

typedef struct {
    int64_t sizes[TT_MAX_RANK], strides[TT_MAX_RANK];
    int64_t span; // in elements
} Geometry;

// The arrays of a list have no parameters, so their sizes come from the views of them.
static int64_t size_without_parameter(const Guesser *guesser, const TtLayout *layout, int index) {
    const TtLayout *first = guesser->survey->layouts;
    while (first->pointer != layout->pointer || first->rank != layout->rank)
        first = first->next;
    return wanted_size(guesser, first, index);
}

// Row-major, unless it is the first axis that has a stride of 1.
static Geometry lay_out(const Guesser *guesser, const TtLayout *layout) {
    Geometry geometry = {.span = 1};
    int rank = layout->rank;
    bool by_columns =
        rank > 1 && layout->axes[0].stride.fixed == 1 && layout->axes[rank - 1].stride.fixed != 1;
    int64_t packed = 1;
    for (int step = 0; step < rank; step++) {
        int i = by_columns ? step : rank - 1 - step;
        const TtAxis *axis = &layout->axes[i];
        assign_role(guesser, &axis->stride,
                    (TtGuess){.role = TT_ROLE_STRIDE, .pointer = layout->pointer, .axis = i});
        if (axis->stride.parameter != TT_NO_PARAMETER &&
            guesser->guesses[axis->stride.parameter].role == TT_ROLE_STRIDE)
            demand(guesser, &axis->stride, packed);
        int64_t size = geometry.sizes[i] =
            settled(guesser, &axis->size, size_without_parameter(guesser, layout, i));
        int64_t stride = geometry.strides[i] = settled(guesser, &axis->stride, packed);
        geometry.span = at_least(geometry.span + times(at_least(size, 1) - 1, stride), 0);
        packed = at_least(times(size, stride), packed);
    }
    geometry.span = at_least(geometry.span, packed);
    return geometry;
}

static bool guess_arrays(const Guesser *guesser, TtArena *arena) {
    // A later view may still raise a stride, so the first round only settles those.
    for (const TtLayout *layout = guesser->survey->layouts; layout; layout = layout->next)
        lay_out(guesser, layout);
    for (const TtLayout *layout = guesser->survey->layouts; layout; layout = layout->next) {
        Geometry geometry = lay_out(guesser, layout);
        TtGuess *guess = &guesser->guesses[layout->pointer];
        guess->value = at_least(guess->value, geometry.span);
        if (guess->rank >= 0 && !layout->is_declared)
            continue;
        guess->rank = layout->rank;
        guess->sizes = tt_arena_copy(arena, geometry.sizes, TT_MAX_RANK, sizeof(int64_t));
        guess->strides = tt_arena_copy(arena, geometry.strides, TT_MAX_RANK, sizeof(int64_t));
        if (!guess->sizes || !guess->strides)
            return false;
        if (guesser->survey->parameters[layout->pointer].is_list)
            guess[1] = (TtGuess){.role = TT_ROLE_LENGTH,
                                 .pointer = layout->pointer,
                                 .value = TT_GUESSED_LIST_LENGTH};
    }
    return true;
}

// A block id that is an index can count no further than that axis has tiles. One that is split
// into several indices of an output counts all of their tiles.
static int64_t guess_blocks(const Guesser *guesser, unsigned grid_axis) {
    int64_t most = TT_MAX_GRID, covering = 0;
    for (const TtLayout *layout = guesser->survey->layouts; layout; layout = layout->next) {
        int64_t stored = 0;
        for (int i = 0; i < layout->rank; i++) {
            const TtAxis *axis = &layout->axes[i];
            if (axis->tile == 0)
                continue;
            int64_t size = settled(guesser, &axis->size, wanted_size(guesser, layout, i));
            int64_t tiles = size / axis->tile + (size % axis->tile != 0);
            if (axis->block_ids & grid_axis)
                most = clamp(tiles, 1, most);
            if (axis->stored_by == grid_axis)
                stored = times(at_least(stored, 1), tiles);
        }
        covering = at_least(stored, covering);
    }
    if (most < TT_MAX_GRID)
        return most;
    return clamp(covering ? covering : guesser->policy->tiles, 1, TT_MAX_GRID);
}

static void guess_the_rest(const Guesser *guesser, const uint32_t grid[3]) {
    const TtSurvey *survey = guesser->survey;
    const TtRegion *body = &survey->entry->body;
    int64_t lanes = times(times(survey->largest_tile, grid[0]), times(grid[1], grid[2]));
    int64_t scalar = 1;
    for (uint32_t i = 0; i < body->argument_count; i++) {
        if (guesser->guesses[i].role == TT_ROLE_POINTER && guesser->guesses[i].rank < 0) {
            guesser->guesses[i].value = times(lanes, guesser->policy->slack);
            scalar = lanes;
        }
    }
    for (uint32_t i = 0; i < body->argument_count; i++) {
        TtElement element = body->arguments[i].type->element;
        if (guesser->guesses[i].role != TT_ROLE_SCALAR)
            continue;
        int64_t wanted = guesser->policy->scalar ? guesser->policy->scalar : scalar;
        bool is_count = (element == TT_I32 || element == TT_I64) && survey->parameters[i].is_used;
        guesser->guesses[i].value = allowed(guesser, (int)i, is_count ? wanted : 1);
    }
}

TtGuess *tt_guess_launch(const TtSurvey *survey, const TtPolicy *policy, TtArena *arena,
                         uint32_t grid[3]) {
    const TtRegion *body = &survey->entry->body;
    Guesser guesser = {survey, policy, TT_NEW(arena, TtGuess, body->argument_count), 0};
    if (!guesser.guesses)
        return NULL;
    for (uint32_t i = 0; i < body->argument_count; i++)
        if (body->arguments[i].type->element == TT_PTR)
            guesser.guesses[i] = (TtGuess){.role = TT_ROLE_POINTER, .rank = -1};
    guess_sizes(&guesser);
    if (policy->same_sizes) {
        for (uint32_t i = 0; i < body->argument_count; i++)
            guesser.guesses[i].value = 0;
        guess_sizes(&guesser);
    }
    if (!guess_arrays(&guesser, arena))
        return NULL;
    for (unsigned axis = 0; axis < 3; axis++) {
        bool is_used = survey->block_ids >> axis & 1 && !policy->single_block;
        grid[axis] = is_used ? (uint32_t)guess_blocks(&guesser, 1U << axis) : 1;
    }
    guess_the_rest(&guesser, grid);
    return guesser.guesses;
}
