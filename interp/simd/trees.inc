// Faster trees for the reductions of f32 that nearly every kernel has. The plain ones take the rounds
// that are too short for whole vectors, and the tiles that have a NaN.

typedef f32 LooseFloats __attribute__((vector_size(sizeof(Floats)), aligned(sizeof(f32))));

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

// Without a NaN, a maximum or a minimum is the same in any order, and is that of integers whose order
// is the floats'. This maps each to the other.
INLINE s32 in_order(s32 bits) {
    return bits ^ (s32)((u32)(bits >> 31) >> 1);
}

#define QUICK_EXTREMUM(name, winner)                                                               \
    static void quick_##name##_tree(void *result, const void *lanes, void *scratch, size_t count,  \
                                    size_t results) {                                              \
        const s32 infinity = 0x7F800000;                                                           \
        size_t length = count / results, row = 0;                                                  \
        for (; length >= 4 * FLOAT_LANES && row < results; row++) {                                \
            const s32 *in = (const s32 *)lanes + row * length;                                     \
            s32 highest = INT32_MIN, lowest = INT32_MAX;                                           \
            for (size_t i = 0; i < length / FLOAT_LANES * FLOAT_LANES; i++) {                      \
                highest = in_order(in[i]) > highest ? in_order(in[i]) : highest;                   \
                lowest = in_order(in[i]) < lowest ? in_order(in[i]) : lowest;                      \
            }                                                                                      \
            if (highest > infinity || lowest < ~infinity)                                          \
                break;                                                                             \
            ((s32 *)result)[row] = in_order(winner);                                               \
        }                                                                                          \
        if (row < results)                                                                         \
            name##_f32_tree(result, lanes, scratch, count, results);                               \
    }
QUICK_EXTREMUM(max, highest)
QUICK_EXTREMUM(min, lowest)
QUICK_EXTREMUM(max_nan, highest)
QUICK_EXTREMUM(min_nan, lowest)

#define QUICK_TREE_ROW(op, variant, name)                                                          \
    {TT_OP_##op, TT_F32, TT_F32, variant, name##_f32, quick_##name##_tree},
#define QUICK_TREE_ROWS                                                                            \
    QUICK_TREE_ROW(ADDF, 0, add) QUICK_TREE_ROW(MAXF, 0, max) QUICK_TREE_ROW(MINF, 0, min)         \
    QUICK_TREE_ROW(MAXF, TT_VARIANT_PROPAGATES, max_nan)                                           \
    QUICK_TREE_ROW(MINF, TT_VARIANT_PROPAGATES, min_nan)
