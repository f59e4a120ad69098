// What is known of floats, which keeps results the same in every legal execution.
#include "harness/hunt/generate/fuzzer.h"

enum { NORMAL_GRAIN = -126, LARGEST_WHOLE = 1 << 20, COARSEST_GRAIN = 64 };

bool tt_fz_may_flush(TtElement element) {
    return element == TT_F32 || element == TT_BF16 || element == TT_TF32 || element == TT_F8E8M0FNU;
}

TtFacts tt_fz_unknown(TtElement element) {
    const TtFormat *format = tt_format(element);
    if (!tt_is_float(element))
        return (TtFacts){0};
    return (TtFacts){.grain = format->has_zero - format->bias - format->fraction_bits,
                     .may_be_nan = format->has_nan};
}

TtFacts tt_fz_pooled(TtElement element) {
    TtFacts facts = tt_fz_unknown(element);
    if (tt_fz_may_flush(element) && element != TT_F8E8M0FNU)
        facts.grain = NORMAL_GRAIN;
    return facts;
}

TtFacts tt_fz_facts_of(TtElement element, uint64_t bits) {
    if (!tt_is_float(element))
        return (TtFacts){0};
    TtFacts facts = {.grain = COARSEST_GRAIN, .may_be_nan = tt_float_is_nan(element, bits)};
    if (!tt_float_is_finite(element, bits))
        return facts;
    TtReal real = tt_float_real(element, bits);
    if (real.significand == 0) {
        facts.whole = !real.negative;
        return facts;
    }
    facts.grain = real.exponent + __builtin_ctzll(real.significand);
    double value = tt_float_value(element, bits), magnitude = real.negative ? -value : value;
    if (facts.grain >= 0 && magnitude <= LARGEST_WHOLE)
        facts.whole = (uint32_t)magnitude;
    return facts;
}

TtFacts tt_fz_either(TtFacts a, TtFacts b) {
    uint32_t larger = a.whole > b.whole ? a.whole : b.whole;
    return (TtFacts){.grain = a.grain < b.grain ? a.grain : b.grain,
                     .whole = a.whole && b.whole ? larger : 0,
                     .may_be_nan = a.may_be_nan || b.may_be_nan,
                     .is_product = a.is_product || b.is_product};
}

uint32_t tt_fz_whole_limit(TtElement element) {
    int precision = tt_format(element)->fraction_bits + 1;
    return precision < 20 ? UINT32_C(1) << precision : LARGEST_WHOLE;
}

// The threshold is far above the subnormals, so a few more products need no second guard.
TtTerm *tt_fz_without_subnormals(TtFuzzer *f, TtTerm *term) {
    const TtType *type = term->type;
    if ((type->element != TT_F32 && type->element != TT_BF16) || term->facts.grain >= NORMAL_GRAIN)
        return term;
    TtTerm *magnitude = tt_fz_emit(f, TT_OP_ABSF, type, term, NULL, NULL);
    TtTerm *is_tiny = tt_fz_compare(f, TT_LT, magnitude, tt_fz_number(f, type, 0x1p-36));
    TtTerm *guarded = tt_fz_select(f, is_tiny, tt_fz_number(f, type, 0), term);
    guarded->facts.grain = -36 - tt_format(type->element)->fraction_bits;
    return guarded;
}

TtTerm *tt_fz_without_nan(TtFuzzer *f, TtTerm *term) {
    TtElement element = term->type->element;
    if (!term->facts.may_be_nan)
        return term;
    if (!(TT_SET(element) & TT_FZ_BASIC_FLOATS))
        term = tt_fz_convert(f, term, TT_F32);
    TtTerm *is_number = tt_fz_compare(f, TT_EQ, term, term);
    TtTerm *guarded = tt_fz_select(f, is_number, term, tt_fz_number(f, term->type, 3));
    guarded->facts.may_be_nan = false;
    return tt_fz_convert(f, guarded, element);
}
