// exp and exp2 in pairs of f32, for AVX-512, which can hold a table of 32 in registers.
//
// With n a multiple of 1/32, the result is 2^n e^r. A table gives the fraction of 2^n as
// `power` e^`excess`, and the sum of `head` and `tail` is within 2^-35 of `power` e^(r + `excess`).
// That settles a lane if everything so near it rounds to one f32. `make sweep` tries every input.

// 2^(i/32), and the logarithm of what rounding took from it.
static const f32 powers_of_two[32] = {
    0x1p0F,        0x1.059b0ep0F, 0x1.0b5586p0F, 0x1.11301ep0F, 0x1.172b84p0F, 0x1.1d4874p0F,
    0x1.2387a6p0F, 0x1.29e9ep0F,  0x1.306fep0F,  0x1.371a74p0F, 0x1.3dea64p0F, 0x1.44e086p0F,
    0x1.4bfdaep0F, 0x1.5342b6p0F, 0x1.5ab07ep0F, 0x1.6247ecp0F, 0x1.6a09e6p0F, 0x1.71f75ep0F,
    0x1.7a1148p0F, 0x1.82589ap0F, 0x1.8ace54p0F, 0x1.93737cp0F, 0x1.9c4918p0F, 0x1.a5503cp0F,
    0x1.ae89fap0F, 0x1.b7f77p0F,  0x1.c199bep0F, 0x1.cb720ep0F, 0x1.d5818ep0F, 0x1.dfc974p0F,
    0x1.ea4afap0F, 0x1.f50766p0F};
static const f32 excesses[32] = {
    0,                -0x1.947416p-25F, 0x1.8d96d4p-25F,  -0x1.dda2fep-25F, -0x1.9c0c22p-27F,
    -0x1.a2fbb4p-25F, 0x1.964902p-25F,  -0x1.2b0dbcp-25F, 0x1.125002p-25F,  -0x1.cde8cep-26F,
    0x1.370be4p-25F,  0x1.336de2p-30F,  -0x1.0a3552p-25F, -0x1.c541b6p-26F, -0x1.00d8acp-27F,
    -0x1.6cb284p-25F, 0x1.26055cp-26F,  0x1.8b2bb8p-26F,  -0x1.05cb44p-25F, -0x1.1c2142p-26F,
    0x1.67a1cap-28F,  -0x1.348e56p-25F, 0x1.a3b5e4p-28F,  -0x1.0b7ec8p-25F, -0x1.f9c306p-27F,
    -0x1.e4c886p-26F, -0x1.6961b4p-28F, -0x1.b5151ep-28F, -0x1.a5217cp-28F, -0x1.ab7132p-26F,
    0x1.61428ep-28F,  -0x1.2ad5f8p-27F};

INLINE Floats look_up(const f32 table[32], Floats shifted) {
    return _mm512_permutex2var_ps(_mm512_loadu_ps(table), _mm512_castps_si512(shifted),
                                  _mm512_loadu_ps(table + FLOAT_LANES));
}

// Clears the lanes of `settled` that it cannot settle: NaNs and subnormal results among them.
INLINE Floats exp_by_table(Floats x, bool base_2, __mmask16 *settled) {
    const Floats ln2 = SPLAT_FLOATS(0x1.62e43p-1F), ln2_rest = SPLAT_FLOATS(-0x1.05c61p-29F);
    const f32 grid_maker = 0x1.8p18F, error = 0x1p-35F;
    __mmask16 nonzero = _mm512_cmp_ps_mask(x, SPLAT_FLOATS(base_2 ? -151 : -105), _CMP_NLT_UQ);
    x = _mm512_maskz_min_ps(nonzero, SPLAT_FLOATS(200), x);
    Floats shifted =
        FMA_FLOATS(x, SPLAT_FLOATS(base_2 ? 1 : 0x1.715476p0F), SPLAT_FLOATS(grid_maker));
    Floats n = shifted - grid_maker, power = look_up(powers_of_two, shifted);
    Floats r, rest = look_up(excesses, shifted);
    if (base_2) {
        r = (x - n) * ln2;
        rest = FMA_FLOATS(x - n, ln2_rest, rest) + _mm512_fmsub_ps(x - n, ln2, r);
    } else {
        r = _mm512_fnmadd_ps(n, ln2, x); // exactly
        rest = _mm512_fnmadd_ps(n, ln2_rest, rest);
    }
    Floats whole = r + rest;
    Floats series = FMA_FLOATS(FMA_FLOATS(whole, SPLAT_FLOATS(1.0F / 24), SPLAT_FLOATS(1.0F / 6)),
                               whole, SPLAT_FLOATS(0.5F));
    Floats head = FMA_FLOATS(power, r, power);
    Floats tail = FMA_FLOATS(power, FMA_FLOATS(whole * whole, series, rest),
                             FMA_FLOATS(power, r, power - head));
    Floats below = head + (tail - error);
    __mmask16 normal = _mm512_cmp_ps_mask(n, SPLAT_FLOATS(-126), _CMP_GT_OQ);
    *settled &= _mm512_mask_cmp_ps_mask(normal, below, head + (tail + error), _CMP_EQ_OQ);
    return _mm512_maskz_scalef_ps(nonzero & normal, below, n);
}

// About one run in thirty goes to the loop in f64.
#define EXP_BY_TABLE(name, base_2)                                                                 \
    static bool table_##name##_f32(void *result, const void *first, const void *second,            \
                                   const void *third, size_t count) {                              \
        enum { VECTORS = 4, LANES = VECTORS * FLOAT_LANES };                                       \
        const f32 *in = first;                                                                     \
        f32 *out = result;                                                                         \
        bool beyond = false;                                                                       \
        for (; count >= LANES; count -= LANES, in += LANES, out += LANES) {                        \
            __mmask16 settled = UINT16_MAX;                                                        \
            PRAGMA(GCC unroll 4) for (size_t v = 0; v < VECTORS; v++)                              \
                ((LooseFloats *)out)[v] = exp_by_table(((const LooseFloats *)in)[v], base_2, &settled); \
            if (settled != UINT16_MAX)                                                             \
                beyond |= quick_##name##_f32(out, in, second, third, LANES);                       \
        }                                                                                          \
        return quick_##name##_f32(out, in, second, third, count) || beyond;                        \
    }
EXP_BY_TABLE(exp, false)
EXP_BY_TABLE(exp2, true)
