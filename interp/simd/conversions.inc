// Conversions, nearly all to nearest-even. Narrow floats go to and from f32.

#define RESIZE_LOOPS(narrow, wide)                                                                 \
    LOOP(u##narrow##_to_u##wide, u##wide, u##narrow, a[i])                                         \
    LOOP(s##narrow##_to_s##wide, s##wide, s##narrow, a[i])                                         \
    LOOP(u##wide##_to_u##narrow, u##narrow, u##wide, a[i])
#define RESIZE_ROWS(narrow, wide)                                                                  \
    ROW(EXTI, I##narrow, I##wide, 0, u##narrow##_to_u##wide)                                       \
    ROW(EXTI, I##narrow, I##wide, SIGNED, s##narrow##_to_s##wide)                                  \
    ROW(TRUNCI, I##wide, I##narrow, 0, u##wide##_to_u##narrow)
#define RESIZES(X) X(8, 16) X(8, 32) X(8, 64) X(16, 32) X(16, 64) X(32, 64)
RESIZES(RESIZE_LOOPS)
LOOP(u8_to_u8, u8, u8, a[i])

// Converting a float that does not fit is undefined in C, so such a lane is never converted.
#define FITS(low, high) ((a[i] > (low)) & (a[i] < (high)))
#define CROSSING_LOOPS(I, T, sign, F, float_width, low, high)                                      \
    LOOP(T##_to_f##float_width, f##float_width, T, a[i])                                           \
    CHECKED_LOOP(f##float_width##_to_##T, T, f##float_width, u##float_width,                       \
                 FITS(low, high) ? a[i] : 0, !FITS(low, high))
#define CROSSING_ROWS(I, T, sign, F, float_width, low, high)                                       \
    ROW(ITOF, I, F, sign, T##_to_f##float_width) ROW(FTOI, F, I, sign, f##float_width##_to_##T)
#define CROSSINGS(X)                                                                               \
    X(I8, s8, SIGNED, F32, 32, -129.0F, 128.0F) X(I8, u8, 0, F32, 32, -1.0F, 256.0F)               \
    X(I16, s16, SIGNED, F32, 32, -32769.0F, 32768.0F)                                              \
    X(I32, s32, SIGNED, F32, 32, -0x1p31F, 0x1p31F) X(I32, u32, 0, F32, 32, -1.0F, 0x1p32F)        \
    X(I64, s64, SIGNED, F32, 32, -0x1p63F, 0x1p63F)                                                \
    X(I32, s32, SIGNED, F64, 64, -0x1p31, 0x1p31) X(I64, s64, SIGNED, F64, 64, -0x1p63, 0x1p63)
CROSSINGS(CROSSING_LOOPS)
LOOP(i1_to_f32, f32, u8, a[i])

LOOP(f32_to_f64, f64, f32, canonical_f64(a[i]))
LOOP(f64_to_f32, f32, f64, canonical_f32((f32)a[i]))

// bf16 and tf32 are f32 without its lowest bits.
INLINE u32 without_low_bits(u32 bits, int dropped) {
    u32 low = (1U << dropped) - 1, rounded = bits + (low >> 1) + (bits >> dropped & 1);
    return ((bits & INT32_MAX) > 0x7F800000 ? INT32_MAX : rounded) & ~low;
}
LOOP(f32_to_bf16, u16, u32, without_low_bits(a[i], 16) >> 16)
LOOP(f32_to_tf32, u32, u32, without_low_bits(a[i], 13))
// Triton's products take f32 to tf32 in these ways.
INLINE u32 cut_to_tf32(u32 bits, u32 increment) {
    return ((bits & INT32_MAX) > 0x7F800000 ? INT32_MAX : bits + increment) & ~0x1FFFU;
}
LOOP(f32_to_tf32_toward_zero, u32, u32, cut_to_tf32(a[i], 0))
LOOP(f32_to_tf32_ties_away, u32, u32, cut_to_tf32(a[i], 0x1000))
LOOP(bf16_to_f32, f32, u16, canonical_f32(f32_of((u32)a[i] << 16)))
LOOP(tf32_to_f32, f32, u32, canonical_f32(f32_of(a[i] & ~0x1FFFU)))

// Rounding to f32 first does no harm: it has more than twice the precision.
#define BF16_LOOP(name, operator)                                                                  \
    LOOP(name##_bf16, u16, u16,                                                                    \
         without_low_bits(bits_of_f32(f32_of((u32)a[i] << 16) operator f32_of((u32)b[i] << 16)), 16) >> 16)
BF16_LOOP(add, +)
BF16_LOOP(sub, -)
BF16_LOOP(mul, *)

// A small float with a sign. `largest` is the code of its largest finite value.
INLINE f32 small_float(u32 code, int bits, int fraction_bits, int bias, u32 largest, u32 infinity) {
    u32 magnitude = code & ((1U << (bits - 1)) - 1), sign = code >> (bits - 1) << 31;
    f32 normal = f32_of((magnitude << (23 - fraction_bits)) + ((u32)(127 - bias) << 23));
    f32 subnormal = (f32)(s32)magnitude * f32_of((u32)(128 - bias - fraction_bits) << 23);
    f32 value = magnitude >> fraction_bits ? normal : subnormal;
    value = magnitude > largest ? NAN : value;
    value = magnitude == infinity ? INFINITY : value;
    return canonical_f32(f32_of(bits_of_f32(value) | sign));
}
LOOP(e4m3_to_f32, f32, u8, small_float(a[i], 8, 3, 7, 0x7E, 0x100))
LOOP(e5m2_to_f32, f32, u8, small_float(a[i], 8, 2, 15, 0x7B, 0x7C))
LOOP(e2m1_to_f32, f32, u8, small_float(a[i], 4, 1, 1, 0x7, 0x100))

// A subnormal result is rounded by adding a number whose last place is the format's smallest step.
INLINE u32 fp8_code(u32 bits, int fraction_bits, int bias, u32 largest, u32 nan) {
    u32 magnitude = bits & INT32_MAX, rebias = (u32)(127 - bias) << 23;
    u32 magic = (u32)(127 + 23 + 1 - bias - fraction_bits) << 23;
    u32 subnormal = bits_of_f32(f32_of(magnitude) + f32_of(magic)) - magic;
    u32 normal = (without_low_bits(magnitude, 23 - fraction_bits) - rebias) >> (23 - fraction_bits);
    u32 code = magnitude < rebias + (1U << 23) ? subnormal : normal;
    return magnitude > 0x7F800000 ? nan : (code < largest ? code : largest) | bits >> 31 << 7;
}
LOOP(f32_to_e4m3, u8, u32, fp8_code(a[i], 3, 7, 0x7E, 0x7E))
LOOP(f32_to_e5m2, u8, u32, fp8_code(a[i], 2, 15, 0x7B, 0x7F))

INLINE Floats canonical_floats(Floats x) {
    Ints nan = (Ints)(x != x); // NOLINT(misc-redundant-expression)
    return (Floats)(((Ints)x & ~nan) | (nan & INT32_MAX));
}

INLINE void widen_halves(f32 *out, const u16 *in) {
    Floats lanes = canonical_floats(LOAD_HALVES(in));
    memcpy(out, &lanes, sizeof lanes);
}

// The hardware keeps the top of a NaN's payload, so f32's canonical NaN becomes f16's.
INLINE void narrow_to_halves(u16 *out, const f32 *in) {
    Floats lanes;
    memcpy(&lanes, in, sizeof lanes);
    STORE_HALVES(out, canonical_floats(lanes));
}

// Defines a TtLaneLoop from a function that converts one whole vector.
#define VECTOR_LOOP(name, Out, In, convert)                                                        \
    static bool name(void *result, const void *a, const void *b, const void *c, size_t count) {    \
        size_t i = 0;                                                                              \
        (void)b, (void)c;                                                                          \
        for (; i + FLOAT_LANES <= count; i += FLOAT_LANES)                                         \
            convert((Out *)result + i, (const In *)a + i);                                         \
        if (i < count) {                                                                           \
            In in[FLOAT_LANES] = {0};                                                              \
            Out out[FLOAT_LANES];                                                                  \
            memcpy(in, (const In *)a + i, (count - i) * sizeof(In));                               \
            convert(out, in);                                                                      \
            memcpy((Out *)result + i, out, (count - i) * sizeof(Out));                             \
        }                                                                                          \
        return false;                                                                              \
    }
VECTOR_LOOP(f16_to_f32, f32, u16, widen_halves)
VECTOR_LOOP(f32_to_f16, u16, f32, narrow_to_halves)

#define FLOAT_PAIR_ROWS(E, name) ROW(FTOF, E, F32, 0, name##_to_f32) ROW(FTOF, F32, E, 0, f32_to_##name)
#define CONVERSION_ROWS                                                                            \
    RESIZES(RESIZE_ROWS) CROSSINGS(CROSSING_ROWS)                                                  \
    ROW(EXTI, I8, I8, 0, u8_to_u8) ROW(ITOF, I1, F32, 0, i1_to_f32)                                \
    FLOAT_PAIR_ROWS(F64, f64) FLOAT_PAIR_ROWS(F16, f16) FLOAT_PAIR_ROWS(BF16, bf16)                \
    FLOAT_PAIR_ROWS(TF32, tf32) FLOAT_PAIR_ROWS(F8E4M3FN, e4m3) FLOAT_PAIR_ROWS(F8E5M2, e5m2)      \
    ROW(FTOF, F32, TF32, TT_VARIANT_ROUNDING(TT_ROUND_ZERO), f32_to_tf32_toward_zero)              \
    ROW(FTOF, F32, TF32, TT_VARIANT_ROUNDING(TT_ROUND_NEAREST_AWAY), f32_to_tf32_ties_away)        \
    ROW(ADDF, BF16, BF16, 0, add_bf16) ROW(SUBF, BF16, BF16, 0, sub_bf16)                          \
    ROW(MULF, BF16, BF16, 0, mul_bf16) ROW(FTOF, F4E2M1FN, F32, 0, e2m1_to_f32)
