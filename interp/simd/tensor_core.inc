// A tensor core's block of products, as arith/tensor_core.c defines it, in f32 and i32.

enum { TENSOR_VECTORS = 4, TERMS_IN_AN_I32 = 8 }; // a term is less than 2^27

INLINE f64 power_of_two(s32 exponent) {
    return f64_of((u64)(exponent + 1023) << 52);
}

INLINE f32 nearest_f16(f64 sum) {
    f64 binade = f64_of(bits_of_f64(sum) & UINT64_C(0x7FF) << 52);
    f64 grid_maker = (binade > 0x1p-14 ? binade : 0x1p-14) * 0x1.8p42;
    f64 size = fabs(sum) >= 65520 ? INFINITY : (fabs(sum) + grid_maker) - grid_maker;
    return (f32)copysign(size, sum);
}

// Dropping bits in f64 first leaves the conversion exact, unless the result is subnormal.
INLINE f32 truncated_f32(f64 sum, int result_bits) {
    f64 kept = f64_of(bits_of_f64(sum) & UINT64_MAX << (52 - result_bits));
    return (f32)kept;
}

// Returns false, having changed nothing, if some sum may be a subnormal f32.
INLINE bool add_tensor_strip(const TtTensorCore *core, const TtTensorBlock *block, size_t first,
                             size_t vectors) {
    union {
        s32 lanes[TENSOR_VECTORS * FLOAT_LANES];
        Ints vectors[TENSOR_VECTORS];
    } largest, terms;
    f64 sums[TENSOR_VECTORS * FLOAT_LANES];
    f32 *restrict c = block->accumulators + first;
    const size_t width = vectors * FLOAT_LANES, stride = block->stride, depth = block->depth;
    const s32 aligned_bits = core->aligned_bits, lowest = core->lowest_exponent;
    const s32 lowest_c = core->output == TT_F16 ? -14 : -126;

    Ints top[TENSOR_VECTORS], total[TENSOR_VECTORS];
    UNROLLED for (size_t v = 0; v < vectors; v++)
        top[v] = (Ints){0} + lowest;
    for (size_t k = 0; k < depth; k++)
        UNROLLED for (size_t v = 0; v < vectors; v++)
            top[v] = MAX_INTS(top[v], ((const Ints *)(block->b_exponents + k * stride + first))[v] +
                                          block->a_exponents[k]);
    UNROLLED for (size_t v = 0; v < vectors; v++)
        largest.vectors[v] = top[v];
    u32 tiny = 0;
    PRAGMA(omp simd reduction(| : tiny))
    for (size_t j = 0; j < width; j++) {
        s32 own = tt_tensor_core_exponent(c[j], lowest_c);
        s32 exponent = own > largest.lanes[j] ? own : largest.lanes[j];
        tiny |= (exponent < -2 * TT_MODERATE_EXPONENT) & (c[j] != 0);
        // Below this every term is zero, and any scale will do.
        largest.lanes[j] = exponent > -2 * TT_MODERATE_EXPONENT ? exponent : -2 * TT_MODERATE_EXPONENT;
    }
    if (tiny)
        return false;

    union {
        f32 lanes[TENSOR_VECTORS * FLOAT_LANES];
        Floats vectors[TENSOR_VECTORS];
    } scales;
    PRAGMA(omp simd)
    for (size_t j = 0; j < width; j++) {
        scales.lanes[j] = f32_of((u32)(aligned_bits - largest.lanes[j] + 127) << 23);
        sums[j] = 0.0F + truncf(c[j] * scales.lanes[j]);
    }
    for (size_t k = 0; k < depth;) {
        UNROLLED for (size_t v = 0; v < vectors; v++)
            total[v] = (Ints){0};
        for (size_t end = depth - k < TERMS_IN_AN_I32 ? depth : k + TERMS_IN_AN_I32; k < end; k++)
            UNROLLED for (size_t v = 0; v < vectors; v++)
                total[v] += __builtin_convertvector(
                    ((const LooseFloats *)(block->b + k * stride + first))[v] * block->a[k] *
                        scales.vectors[v], Ints);
        UNROLLED for (size_t v = 0; v < vectors; v++)
            terms.vectors[v] = total[v];
        PRAGMA(omp simd)
        for (size_t j = 0; j < width; j++)
            sums[j] += terms.lanes[j];
    }
    int result_bits = core->result_bits;
    if (core->output == TT_F16) {
        PRAGMA(omp simd)
        for (size_t j = 0; j < width; j++)
            c[j] = nearest_f16(sums[j] * power_of_two(largest.lanes[j] - aligned_bits));
    } else {
        PRAGMA(omp simd)
        for (size_t j = 0; j < width; j++)
            c[j] = truncated_f32(sums[j] * power_of_two(largest.lanes[j] - aligned_bits), result_bits);
    }
    return true;
}

static size_t tensor_core_block(const TtTensorCore *core, const TtTensorBlock *block) {
    size_t done = 0;
    while (block->columns - done >= TENSOR_VECTORS * FLOAT_LANES &&
           add_tensor_strip(core, block, done, TENSOR_VECTORS))
        done += TENSOR_VECTORS * FLOAT_LANES;
    while (block->columns - done >= FLOAT_LANES && add_tensor_strip(core, block, done, 1))
        done += FLOAT_LANES;
    return done;
}
