// One build of the inner loops. The file that includes this is compiled for an instruction set,
// and supplies its vector types and the few operations that plain C cannot name.
#include <math.h>
#include <string.h>

#include "interp/arith/elementary.h"
#include "interp/arith/exact.h"

#define INLINE static inline __attribute__((always_inline))
#define PRAGMA(text) _Pragma(#text)
#define FLOAT_LANES (sizeof(Floats) / sizeof(float))
#define DOUBLE_LANES (sizeof(Doubles) / sizeof(double))

// Short names, so that macros can paste them.
typedef float f32;
typedef double f64;
typedef int8_t s8;
typedef int16_t s16;
typedef int32_t s32;
typedef int64_t s64;
typedef uint8_t u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef uint64_t u64;

#define BIT_CASTS(width)                                                                           \
    INLINE u##width bits_of_f##width(f##width x) {                                                 \
        return (union { f##width value; u##width bits; }){.value = x}.bits;                        \
    }                                                                                              \
    INLINE f##width f##width##_of(u##width x) {                                                    \
        return (union { f##width value; u##width bits; }){.bits = x}.value;                        \
    }                                                                                              \
    INLINE f##width canonical_f##width(f##width x) {                                               \
        return x != x ? f##width##_of(UINT##width##_MAX >> 1) : x;                                 \
    }
BIT_CASTS(32)
BIT_CASTS(64)

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types
// Defines a TtLaneLoop. `value` and `beyond` are expressions in the lanes a[i], b[i] and c[i].
// `Flag` is an unsigned type as wide as the lanes that `beyond` looks at.
#define TYPED_LOOP(name, Out, A, B, C, Flag, value, beyond)                                        \
    static bool name(void *result, const void *first, const void *second, const void *third,       \
                     size_t count) {                                                               \
        Out *out = result;                                                                         \
        const A *a = first;                                                                        \
        const B *b = second;                                                                       \
        const C *c = third;                                                                        \
        Flag any = 0;                                                                              \
        (void)b, (void)c;                                                                          \
        PRAGMA(omp simd reduction(| : any))                                                        \
        for (size_t i = 0; i < count; i++) {                                                       \
            out[i] = (Out)(value);                                                                 \
            any |= (Flag)(beyond);                                                                 \
        }                                                                                          \
        return any != 0;                                                                           \
    }
#define LOOP(name, Out, In, value) TYPED_LOOP(name, Out, In, In, In, u8, value, 0)
#define CHECKED_LOOP(name, Out, In, Flag, value, beyond)                                           \
    TYPED_LOOP(name, Out, In, In, In, Flag, value, beyond)

// Defines a TtLaneLoop and a TtTreeLoop from an expression in x and y. Rounds take turns at the two
// halves of the scratch space. `finish` is applied once, to the results.
#define COMBINING_LOOP(name, Type, value, finish)                                                  \
    INLINE Type name##_of(Type x, Type y) {                                                        \
        return (Type)(value);                                                                      \
    }                                                                                              \
    LOOP(name, Type, Type, finish(name##_of(a[i], b[i])))                                          \
    static void name##_tree(void *result, const void *lanes, void *scratch, size_t count,          \
                            size_t results) {                                                      \
        const Type *in = lanes;                                                                    \
        Type *out = result, *next = scratch, *spare = next + count / 2;                            \
        for (; count > results; count /= 2) {                                                      \
            PRAGMA(omp simd)                                                                       \
            for (size_t i = 0; i < count / 2; i++)                                                 \
                next[i] = name##_of(in[2 * i], in[2 * i + 1]);                                     \
            Type *written = next;                                                                  \
            next = spare;                                                                          \
            in = spare = written;                                                                  \
        }                                                                                          \
        for (size_t i = 0; i < results; i++)                                                       \
            out[i] = finish(in[i]);                                                                \
    }
// NOLINTEND(bugprone-macro-parentheses)

#define ROW(op, from, to, variant, loop) {TT_OP_##op, TT_##from, TT_##to, variant, loop, NULL, NULL},
#define TREE_ROW(op, type, variant, loop)                                                          \
    {TT_OP_##op, TT_##type, TT_##type, variant, loop, loop##_tree, NULL},
#define SIGNED TT_VARIANT_SIGNED

#include "interp/simd/floats.inc"
#include "interp/simd/trees.inc"
#include "interp/simd/integers.inc"
#include "interp/simd/conversions.inc"
#include "interp/simd/elementary.inc"
#include "interp/simd/matrix.inc"
#include "interp/simd/tensor_core.inc"
#include "interp/simd/moves.inc"

static const TtLoopRow rows[] = {
    QUICK_TREE_ROWS REPEATED_ROWS FLOAT_ROWS INTEGER_ROWS CONVERSION_ROWS ELEMENTARY_ROWS};

const TtSimd PATH = {
    .rows = rows,
    .row_count = TT_COUNT(rows),
    .fma_to_odd = fma_to_odd,
    .flush = flush,
    .matrix_f32 = matrix_f32,
    .matrix_f64 = matrix_f64,
    .tensor_core_block = tensor_core_block,
    .repeat = repeat,
    .transpose = transpose,
    .copy_rows = copy_rows,
    .stream = stream,
    .within = within,
    .gather = gather,
    .scatter = scatter,
};
