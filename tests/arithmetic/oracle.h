// What floats ought to be, according to MPFR. Of the code under test it shares only the enums: the
// formats are described afresh, from IEEE 754, the OCP specifications and docs/semantics.md.
#ifndef TT_TESTS_ORACLE_H
#define TT_TESTS_ORACLE_H

#include <stdint.h> // before mpfr.h, which then declares its intmax_t functions

#include <mpfr.h>

#include "ir/core/number.h"

typedef struct {
    const char *name;
    int width; // of a pattern of bits
    int exponent_bits, fraction_bits, padding_bits;
    bool has_sign;
    enum { NO_SPECIALS, ONLY_NAN, INFINITY_AND_NAN } specials;
} Format;

const Format *format_of(TtElement element); // of an integer, only the name and the width
uint64_t all_bits(TtElement element);
uint64_t sign_bit(TtElement element); // or 0
int exponent_bias(TtElement element);
int64_t as_signed(TtElement element, uint64_t bits);
const char *mode_name(TtRounding mode);

// Holds any element exactly, with bits to spare for rounding to odd.
#define REAL(name) MPFR_DECL_INIT(name, 64)

void decode(mpfr_ptr value, TtElement element, uint64_t bits);
uint64_t encode(TtElement element, mpfr_srcptr value, TtRounding mode);
uint64_t convert(TtElement to, TtElement from, uint64_t bits, TtRounding mode);
uint64_t flushed(TtElement element, uint64_t bits);

typedef struct {
    const char *name;
    bool if_less, if_equal, if_greater;
} Predicate;

enum { PREDICATE_COUNT = 6 };
extern const Predicate predicates[PREDICATE_COUNT];
bool holds(const Predicate *predicate, int order); // as strcmp gives it

// A function of up to three reals, with the conventions of MPFR's own.
typedef int (*Function)(mpfr_ptr result, mpfr_srcptr a, mpfr_srcptr b, mpfr_srcptr c, mpfr_rnd_t);
Function function_of(const char *op); // by Tile IR's name

// The result rounded to odd, so that `encode` then rounds the true result once.
void evaluate(mpfr_ptr result, Function function, mpfr_srcptr a, mpfr_srcptr b, mpfr_srcptr c,
              TtRounding mode);
// The correctly rounded result in the format `to`.
uint64_t correctly_rounded(TtElement to, Function function, TtElement from,
                           const uint64_t operands[3], TtRounding mode);

#endif
