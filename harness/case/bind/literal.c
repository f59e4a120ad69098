#include "harness/case/bind/literal.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <strings.h>

static bool fail_item(const TtCaseLine *line, const TtCaseItem *item, const char *fault,
                      TtElement element, TtError *error) {
    return TT_LINE_FAIL(line, item->token.position, error, "`%.*s` %s, and `%s` is %s",
                        TT_TOKEN_TEXT(item->token), fault, line->name, tt_format(element)->name);
}

// Tile IR integers have no sign of their own, so either reading of the bits will do. `slack` admits
// the end of a range.
static bool read_integer(const TtCaseLine *line, const TtCaseItem *item, TtElement element,
                         int slack, __int128 *value, TtError *error) {
    TtCaseToken token = item->token;
    bool is_true = token.length == 4 && strncasecmp(token.text, "true", 4) == 0;
    bool is_false = token.length == 5 && strncasecmp(token.text, "false", 5) == 0;
    *value = is_true;
    __int128 end = (__int128)1 << tt_format(element)->bits;
    if ((element == TT_I1 && (is_true || is_false)) ||
        (tt_token_integer(token, value) && *value >= -end / 2 && *value < end + slack))
        return true;
    fail_item(line, item, "is not an integer that fits", element, error);
    return tt_error_hint(error, "write a whole number from %" PRId64 " to %" PRIu64,
                         (int64_t)(-end / 2), (uint64_t)(end - 1));
}

static bool read_raw_bits(const TtCaseLine *line, const TtCaseItem *item, TtElement element,
                          uint64_t *bits, TtError *error) {
    int width = tt_is_nibble(element) ? 4 : 8 * tt_format(element)->bytes;
    __int128 value;
    if (tt_token_integer(item->token, &value) && value >= 0 && value >> width == 0) {
        *bits = (uint64_t)value;
        return true;
    }
    fail_item(line, item, "is not a pattern of bits that fits", element, error);
    return tt_error_hint(error, "write an unsigned integer of at most %d bits", width);
}

// Tile IR text reads this as bits and C as a number, so it is neither.
static bool is_bare_hex(TtCaseToken token) {
    __int128 value;
    return (memchr(token.text, 'x', token.length) || memchr(token.text, 'X', token.length)) &&
           tt_token_integer(token, &value);
}

// Rounding to a narrow format would quietly turn these into ordinary numbers.
static const char *missing_from(const TtFormat *format, double value) {
    if (isnan(value))
        return format->has_nan ? NULL : "needs a type that has a NaN";
    if (isinf(value) && !format->has_infinity)
        return "needs a type that has infinities";
    if (value < 0 && !format->has_sign)
        return "needs a type that has a sign";
    return value == 0 && !format->has_zero ? "needs a type that has a zero" : NULL;
}

static bool read_float(const TtCaseLine *line, const TtCaseItem *item, TtElement element,
                       uint64_t *bits, TtError *error) {
    TtCaseToken token = item->token;
    const TtFormat *format = tt_format(element);
    if (is_bare_hex(token)) {
        fail_item(line, item, "could be a number or a pattern of bits", element, error);
        return tt_error_hint(error, "write %.*sp0 for the number, or bits(%.*s) for the pattern",
                             TT_TOKEN_TEXT(token), TT_TOKEN_TEXT(token));
    }
    bool overflowed = false, ignored;
    if (!tt_float_parse(element, token.text, token.length, bits, &overflowed)) {
        fail_item(line, item, "is not a number", element, error);
        return tt_error_hint(error, "write it like 7, -0.5, 1e-3, 0x1p-126, inf or nan");
    }
    const char *fault = overflowed ? "is too large" : NULL;
    uint64_t wide;
    if (!fault && !format->has_infinity &&
        tt_float_parse(TT_F64, token.text, token.length, &wide, &ignored))
        fault = missing_from(format, tt_float_value(TT_F64, wide));
    if (!fault)
        return true;
    fail_item(line, item, fault, element, error);
    return tt_error_hint(error, "the largest %s is %.9g%s", format->name,
                         tt_float_value(element, format->largest),
                         format->has_infinity ? "; write inf for an infinity" : "");
}

bool tt_literal_bits(const TtCaseLine *line, const TtCaseItem *item, TtElement element,
                     uint64_t *bits, TtError *error) {
    if (item->kind == TT_ITEM_BITS)
        return read_raw_bits(line, item, element, bits, error);
    if (item->kind == TT_ITEM_NULL && element == TT_I64) {
        *bits = 0;
        return true;
    }
    if (tt_is_float(element))
        return read_float(line, item, element, bits, error);
    __int128 value;
    if (!read_integer(line, item, element, 0, &value, error))
        return false;
    *bits = tt_integer_wrap(element, (uint64_t)value);
    return true;
}

static bool read_range(const TtCaseLine *line, TtElement element, TtRange *range, bool *is_valid,
                       TtError *error) {
    const TtCaseItem *ends = line->value.items;
    if (!tt_is_float(element)) {
        if (!read_integer(line, &ends[0], element, 0, &range->low_integer, error) ||
            !read_integer(line, &ends[1], element, 1, &range->high_integer, error))
            return false;
        __int128 span = range->high_integer - range->low_integer;
        *is_valid = span > 0 && span <= (__int128)1 << tt_format(element)->bits;
        return true;
    }
    uint64_t low = 0, high = 0;
    if (!tt_literal_bits(line, &ends[0], element, &low, error) ||
        !tt_literal_bits(line, &ends[1], element, &high, error))
        return false;
    range->low = tt_float_value(element, low);
    range->high = tt_float_value(element, high);
    *is_valid = isfinite(range->low) && isfinite(range->high) && range->low < range->high;
    return true;
}

bool tt_literal_range(const TtCaseLine *line, TtElement element, TtRange *range, TtError *error) {
    *range = tt_default_range(element);
    bool is_valid = true;
    if (line->value.item_count > 0 && !read_range(line, element, range, &is_valid, error))
        return false;
    if (is_valid)
        return true;
    TT_LINE_FAIL(line, line->value.items[0].token.position, error,
                 "this is not a range of %s values", tt_format(element)->name);
    return tt_error_hint(error, "random(LO,HI) draws from LO up to but without HI, so both must be "
                                "finite and LO the lower; fill(V) gives one value");
}
