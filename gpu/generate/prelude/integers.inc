// Every element is held as its bits, in a uint or a ulong whose unused high bits are zero.
#define tt_ones(width) (~0ul >> (64 - (width)))
#define tt_signed(x, width) ((long)((ulong)(x) << (64 - (width))) >> (64 - (width)))

TT_FUNCTION ulong tt_magnitude(long x) {
    return x < 0 ? 0ul - (ulong)x : (ulong)x;
}

TT_FUNCTION ulong tt_shift_left(ulong x, ulong by) {
    return by < 64 ? x << by : 0ul;
}

TT_FUNCTION ulong tt_shift_right(ulong x, ulong by) {
    return by < 64 ? x >> by : 0ul;
}

TT_FUNCTION ulong tt_shift_right_signed(long x, ulong by) {
    return (ulong)(x >> (by < 64 ? by : 63ul));
}

TT_FUNCTION ulong tt_multiply_high(ulong a, ulong b) {
    ulong a0 = (uint)a, a1 = a >> 32, b0 = (uint)b, b1 = b >> 32;
    ulong middle = a1 * b0 + (a0 * b0 >> 32);
    return a1 * b1 + (middle >> 32) + ((a0 * b1 + (uint)middle) >> 32);
}

TT_FUNCTION ulong tt_remainder(ulong a, ulong b) {
    TT_HIDDEN ulong dividend = a;
    return b == 0 ? 0ul : dividend % b;
}

// `toward` is -1 for the floor, 1 for the ceiling and 0 to truncate.
TT_FUNCTION ulong tt_divide(ulong a, ulong b, int toward) {
    return b == 0 ? 0ul : a / b + (toward > 0 && tt_remainder(a, b) != 0 ? 1ul : 0ul);
}

TT_FUNCTION ulong tt_divide_signed(long a, long b, int toward) {
    bool negative = (a < 0) != (b < 0);
    ulong quotient = tt_divide(tt_magnitude(a), tt_magnitude(b), negative ? -toward : toward);
    return negative ? 0ul - quotient : quotient;
}

TT_FUNCTION ulong tt_remainder_signed(long a, long b) {
    ulong rest = tt_remainder(tt_magnitude(a), tt_magnitude(b));
    return a < 0 ? 0ul - rest : rest;
}

TT_FUNCTION uint tt_clamp_i32(long x) {
    return x > 2147483647l ? 0x7FFFFFFFu : x < -2147483647l ? 0x80000000u : (uint)x;
}
