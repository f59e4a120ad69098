// Integer arithmetic, comparisons, select and pointer offsets. Lanes are unsigned wherever C's
// signed arithmetic could overflow, and adding 0U keeps narrow ones from being promoted to int.

#define AS_IS(x) (x)

#define ORDER_LOOPS(T)                                                                             \
    COMBINING_LOOP(max_##T, T, x > y ? x : y, AS_IS)                                               \
    COMBINING_LOOP(min_##T, T, x < y ? x : y, AS_IS)                                               \
    LOOP(lt_##T, u8, T, a[i] < b[i])                                                               \
    LOOP(le_##T, u8, T, a[i] <= b[i])                                                              \
    LOOP(gt_##T, u8, T, a[i] > b[i])                                                               \
    LOOP(ge_##T, u8, T, a[i] >= b[i])

#define INTEGER_LOOPS(w)                                                                           \
    COMBINING_LOOP(add_u##w, u##w, x + y, AS_IS)                                                   \
    COMBINING_LOOP(mul_u##w, u##w, (0U + x) * y, AS_IS)                                            \
    COMBINING_LOOP(and_u##w, u##w, x & y, AS_IS)                                                   \
    COMBINING_LOOP(or_u##w, u##w, x | y, AS_IS)                                                    \
    COMBINING_LOOP(xor_u##w, u##w, x ^ y, AS_IS)                                                   \
    LOOP(sub_u##w, u##w, u##w, a[i] - b[i])                                                        \
    LOOP(neg_u##w, u##w, u##w, 0U - a[i])                                                          \
    LOOP(abs_u##w, u##w, u##w, (s##w)a[i] < 0 ? 0U - a[i] : a[i])                                  \
    LOOP(eq_u##w, u8, u##w, a[i] == b[i])                                                          \
    LOOP(ne_u##w, u8, u##w, a[i] != b[i])                                                          \
    CHECKED_LOOP(shl_u##w, u##w, u##w, u##w, (0U + a[i]) << b[i] % (w), b[i] / (w))                \
    CHECKED_LOOP(shr_u##w, u##w, u##w, u##w, a[i] >> b[i] % (w), b[i] / (w))                       \
    CHECKED_LOOP(shr_s##w, u##w, u##w, u##w, (s##w)a[i] >> b[i] % (w), b[i] / (w))                 \
    INLINE u##w pick_u##w(u8 condition, u##w x, u##w y) {                                          \
        return condition ? x : y;                                                                  \
    }                                                                                              \
    TYPED_LOOP(select_u##w, u##w, u8, u##w, u##w, u8, pick_u##w(a[i], b[i], c[i]), 0)              \
    ORDER_LOOPS(u##w)                                                                              \
    ORDER_LOOPS(s##w)
INTEGER_LOOPS(8)
INTEGER_LOOPS(16)
INTEGER_LOOPS(32)
INTEGER_LOOPS(64)

// Truncating division by a divisor that is not 0, nor -1 under the lowest value. A quotient of
// 32-bit integers is exact enough in f64, which vector units can divide.
#define QUOTIENT_s32(x, y) ((s32)((f64)(x) / (y)))
#define QUOTIENT_u32(x, y) ((u32)((f64)(x) / (y)))
#define QUOTIENT_s64(x, y) ((x) / (y))
#define QUOTIENT_u64(x, y) ((x) / (y))
#define UNSAFE_s32(x, y) (((y) == 0) | (((y) == -1) & ((x) == INT32_MIN)))
#define UNSAFE_s64(x, y) (((y) == 0) | (((y) == -1) & ((x) == INT64_MIN)))
#define UNSAFE_u32(x, y) ((y) == 0)
#define UNSAFE_u64(x, y) ((y) == 0)

#define DIVISION_LOOP(name, T, U, value)                                                           \
    INLINE T name##_##T##_of(T x, T divisor) {                                                     \
        T y = UNSAFE_##T(x, divisor) ? 1 : divisor;                                                \
        T quotient = QUOTIENT_##T(x, y), rest = x - quotient * y;                                  \
        (void)rest;                                                                                \
        return value;                                                                              \
    }                                                                                              \
    CHECKED_LOOP(name##_##T, T, T, U, name##_##T##_of(a[i], b[i]), UNSAFE_##T(a[i], b[i]))

#define WIDE_INTEGER_LOOPS(w)                                                                      \
    DIVISION_LOOP(div, s##w, u##w, quotient)                                                       \
    DIVISION_LOOP(rem, s##w, u##w, rest)                                                           \
    DIVISION_LOOP(div_up, s##w, u##w, quotient + ((rest != 0) & ((x ^ y) >= 0)))                   \
    DIVISION_LOOP(div_down, s##w, u##w, quotient - ((rest != 0) & ((x ^ y) < 0)))                  \
    DIVISION_LOOP(div, u##w, u##w, quotient)                                                       \
    DIVISION_LOOP(rem, u##w, u##w, rest)                                                           \
    DIVISION_LOOP(div_up, u##w, u##w, quotient + (rest != 0))                                      \
    CHECKED_LOOP(add_nsw_##w, u##w, u##w, u##w, a[i] + b[i],                                       \
                 (~(a[i] ^ b[i]) & (a[i] ^ (a[i] + b[i]))) >> ((w)-1))                             \
    CHECKED_LOOP(sub_nsw_##w, u##w, u##w, u##w, a[i] - b[i],                                       \
                 ((a[i] ^ b[i]) & (a[i] ^ (a[i] - b[i]))) >> ((w)-1))                              \
    CHECKED_LOOP(mul_nsw_##w, u##w, u##w, u64, a[i] * b[i],                                        \
                 fabs((f64)(s##w)a[i] * (f64)(s##w)b[i]) > 0.999 * (f64)INT##w##_MAX)
WIDE_INTEGER_LOOPS(32)
WIDE_INTEGER_LOOPS(64)

LOOP(mulhi_u32, u32, u32, (u64)a[i] * b[i] >> 32)

// A pointer that leaves its window is beyond the loop, and so is an offset that might overflow.
#define MOVED(scale) (a[i] + (u64)(s64)b[i] * (scale))
#define LEAVES(scale) ((MOVED(scale) ^ a[i]) >> TT_WINDOW_BITS)
#define OFFSET_LOOPS(scale)                                                                        \
    TYPED_LOOP(offset_s32_##scale, u64, u64, s32, u8, u64, MOVED(scale), LEAVES(scale))            \
    TYPED_LOOP(offset_s64_##scale, u64, u64, u64, u8, u64, MOVED(scale),                           \
               LEAVES(scale) | (b[i] + (UINT64_C(1) << 58)) >> 59)
OFFSET_LOOPS(1)
OFFSET_LOOPS(2)
OFFSET_LOOPS(4)
OFFSET_LOOPS(8)

#define ORDER_ROWS(E, T, sign)                                                                     \
    TREE_ROW(MAXI, E, sign, max_##T) TREE_ROW(MINI, E, sign, min_##T)                              \
    ROW(SHRI, E, E, sign, shr_##T)                                                                 \
    ROW(CMPI, E, I1, (sign) | TT_VARIANT_PREDICATE(TT_LT), lt_##T)                                 \
    ROW(CMPI, E, I1, (sign) | TT_VARIANT_PREDICATE(TT_LE), le_##T)                                 \
    ROW(CMPI, E, I1, (sign) | TT_VARIANT_PREDICATE(TT_GT), gt_##T)                                 \
    ROW(CMPI, E, I1, (sign) | TT_VARIANT_PREDICATE(TT_GE), ge_##T)

#define INTEGER_ROWS_OF(E, w)                                                                      \
    TREE_ROW(ADDI, E, 0, add_u##w) TREE_ROW(MULI, E, 0, mul_u##w) TREE_ROW(ANDI, E, 0, and_u##w)   \
    TREE_ROW(ORI, E, 0, or_u##w) TREE_ROW(XORI, E, 0, xor_u##w)                                    \
    ROW(SUBI, E, E, 0, sub_u##w) ROW(NEGI, E, E, 0, neg_u##w) ROW(ABSI, E, E, 0, abs_u##w)         \
    ROW(SHLI, E, E, 0, shl_u##w) ROW(SELECT, E, E, 0, select_u##w)                                 \
    ROW(CMPI, E, I1, TT_VARIANT_PREDICATE(TT_EQ), eq_u##w)                                         \
    ROW(CMPI, E, I1, TT_VARIANT_PREDICATE(TT_NE), ne_u##w)                                         \
    ORDER_ROWS(E, u##w, 0) ORDER_ROWS(E, s##w, SIGNED)

#define DIVISION_ROWS(E, T, sign)                                                                  \
    ROW(DIVI, E, E, (sign) | TT_VARIANT_ROUNDING(TT_ROUND_ZERO), div_##T)                          \
    ROW(DIVI, E, E, (sign) | TT_VARIANT_ROUNDING(TT_ROUND_POSITIVE_INF), div_up_##T)               \
    ROW(REMI, E, E, sign, rem_##T)

#define NO_SIGNED_WRAP TT_VARIANT_OVERFLOW(TT_NO_SIGNED_WRAP)
#define WIDE_INTEGER_ROWS(E, w)                                                                    \
    DIVISION_ROWS(E, u##w, 0) DIVISION_ROWS(E, s##w, SIGNED)                                       \
    ROW(DIVI, E, E, SIGNED | TT_VARIANT_ROUNDING(TT_ROUND_NEGATIVE_INF), div_down_s##w)            \
    ROW(ADDI, E, E, NO_SIGNED_WRAP, add_nsw_##w) ROW(SUBI, E, E, NO_SIGNED_WRAP, sub_nsw_##w)      \
    ROW(MULI, E, E, NO_SIGNED_WRAP, mul_nsw_##w)                                                   \
    ROW(OFFSET, E, PTR, TT_VARIANT_SCALE(1), offset_s##w##_1)                                      \
    ROW(OFFSET, E, PTR, TT_VARIANT_SCALE(2), offset_s##w##_2)                                      \
    ROW(OFFSET, E, PTR, TT_VARIANT_SCALE(4), offset_s##w##_4)                                      \
    ROW(OFFSET, E, PTR, TT_VARIANT_SCALE(8), offset_s##w##_8)

#define INTEGER_ROWS                                                                               \
    INTEGER_ROWS_OF(I32, 32) WIDE_INTEGER_ROWS(I32, 32)                                            \
    INTEGER_ROWS_OF(I64, 64) WIDE_INTEGER_ROWS(I64, 64)                                            \
    INTEGER_ROWS_OF(I8, 8) INTEGER_ROWS_OF(I16, 16) ROW(MULHII, I32, I32, 0, mulhi_u32)
