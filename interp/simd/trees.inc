// Faster trees for the reductions of f32 that nearly every kernel has. The plain ones take the rounds
// that are too short for whole vectors, and the tiles that have a NaN.

typedef f32 LooseFloats __attribute__((vector_size(sizeof(Floats)), aligned(sizeof(f32))));
typedef s32 Ints __attribute__((vector_size(sizeof(Floats)), aligned(sizeof(s32))));

INLINE Floats pair_sums(Floats a, Floats b) {
    return EVENS(a, b) + ODDS(a, b);
}

// Two rounds at a time, from four vectors to one.
static void quick_add_tree(void *result, const void *lanes, void *scratch, size_t count,
                           size_t results) {
    const LooseFloats *in = lanes;
    LooseFloats *next = scratch;
    for (; count / 4 >= results && count / 4 >= FLOAT_LANES; count /= 4) {
        size_t vectors = count / 4 / FLOAT_LANES;
        for (size_t v = 0; v < vectors; v++)
            next[v] = AFTER_TWO_ROUNDS(pair_sums(pair_sums(in[4 * v], in[4 * v + 1]),
                                                 pair_sums(in[4 * v + 2], in[4 * v + 3])));
        in = next;
        next += vectors;
    }
    add_f32_tree(result, in, next, count, results);
}

// Without a NaN, a maximum is the same in any order, and is that of integers whose order is the
// floats'. This maps each to the other. A minimum is the maximum of their complements.
INLINE Ints in_order(Ints bits) {
    return bits ^ ((bits >> 31) & INT32_MAX);
}

INLINE Ints pair_maxima(Ints a, Ints b) {
    return MAX_INTS((Ints)EVENS((Floats)a, (Floats)b), (Ints)ODDS((Floats)a, (Floats)b));
}

// Each row becomes one vector, and those are then combined as the sums are. False if a lane is NaN.
INLINE bool find_extrema(s32 *out, const Ints *in, Ints *rows, size_t vectors, size_t results,
                         s32 flip) {
    Ints magnitudes = {0};
    for (size_t row = 0; row < results; row++) {
        Ints highest = (Ints){0} + INT32_MIN;
        for (size_t v = 0; v < vectors; v++, in++) {
            highest = MAX_INTS(highest, in_order(*in) ^ flip);
            magnitudes = MAX_INTS(magnitudes, *in & INT32_MAX);
        }
        rows[row] = highest;
    }
    size_t left = FLOAT_LANES; // lanes for each row
    for (; left >= 4 && results * left / 4 >= FLOAT_LANES; left /= 4)
        for (size_t v = 0; v < results * left / 4 / FLOAT_LANES; v++)
            rows[v] = (Ints)AFTER_TWO_ROUNDS((Floats)pair_maxima(
                pair_maxima(rows[4 * v], rows[4 * v + 1]), pair_maxima(rows[4 * v + 2], rows[4 * v + 3])));
    for (size_t row = 0; row < results; row++) {
        const s32 *lanes = (const s32 *)rows + row * left;
        s32 highest = lanes[0];
        for (size_t i = 1; i < left; i++)
            highest = lanes[i] > highest ? lanes[i] : highest;
        highest ^= flip;
        out[row] = highest < 0 ? highest ^ INT32_MAX : highest;
    }
    s32 largest = 0;
    for (size_t i = 0; i < FLOAT_LANES; i++)
        largest = magnitudes[i] > largest ? magnitudes[i] : largest;
    return largest <= (s32)bits_of_f32(INFINITY);
}

#define QUICK_EXTREMUM(name, flip)                                                                 \
    static void quick_##name##_tree(void *result, const void *lanes, void *scratch, size_t count,  \
                                    size_t results) {                                              \
        size_t vectors = count / results / FLOAT_LANES;                                            \
        if (vectors == 0 || !find_extrema(result, lanes, scratch, vectors, results, flip))         \
            name##_f32_tree(result, lanes, scratch, count, results);                               \
    }
QUICK_EXTREMUM(max, 0)
QUICK_EXTREMUM(min, -1)
QUICK_EXTREMUM(max_nan, 0)
QUICK_EXTREMUM(min_nan, -1)

#define QUICK_TREE_ROW(op, variant, name)                                                          \
    {TT_OP_##op, TT_F32, TT_F32, variant, name##_f32, quick_##name##_tree, NULL},
#define QUICK_TREE_ROWS                                                                            \
    QUICK_TREE_ROW(MAXF, 0, max) QUICK_TREE_ROW(MINF, 0, min)                                      \
    QUICK_TREE_ROW(MAXF, TT_VARIANT_PROPAGATES, max_nan)                                           \
    QUICK_TREE_ROW(MINF, TT_VARIANT_PROPAGATES, min_nan)
