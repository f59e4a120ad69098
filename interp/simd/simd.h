// The inner loops. One source, in the .inc files beside this, is built once for each vector
// instruction set, and a launch picks one build. Every loop gives the bits of the reference
// arithmetic in arith/, and none is needed: the scalar path runs without any.
#ifndef TT_INTERP_SIMD_H
#define TT_INTERP_SIMD_H

#include "interp/arith/lane.h"
#include "interp/arith/tensor_core.h"
#include "interp/simd/prefetch.h"

// Computes `count` lanes; `out` overlaps no operand. Returns true if some lane is beyond it, being
// faulty or a rare hard case, and then the reference arithmetic does the work again.
typedef bool (*TtLaneLoop)(void *out, const void *a, const void *b, const void *c, size_t count);

// Combines neighbours, round after round, until `results` of the `count` lanes are left. `scratch`
// has room for `count` lanes.
typedef void (*TtTreeLoop)(void *out, const void *in, void *scratch, size_t count, size_t results);

// A TtLaneLoop whose second operand has one lane for each row of the first. No lane is beyond it.
// `columns` is a multiple of 16.
typedef void (*TtRepeatedLoop)(void *out, const void *a, const void *b, size_t rows,
                               size_t columns);

typedef struct {
    TtOpKind kind;
    TtElement from, to;
    unsigned variant; // see tt_lane_loop
    TtLaneLoop loop;
    TtTreeLoop tree;         // or NULL
    TtRepeatedLoop repeated; // or NULL
} TtLoopRow;

// c = a b + acc, each a dense row-major matrix, as one chain of fused multiply-adds per element.
// `c` may be `acc`.
typedef void (*TtMatrixLoop)(void *c, const void *a, const void *b, const void *acc, size_t m,
                             size_t n, size_t k, TtPrefetchQueue *queue);

// Lanes that are all meant for one stretch of memory. A lane's element lies at `data` + (its place
// - `base`) * `scale`. Places are addresses, with a scale of 1, or else indices of elements.
typedef struct {
    uint8_t *data;
    uint64_t base;
    const void *places;
    bool narrow; // places have 32 bits, and not 64
    size_t scale;
    const uint8_t *mask; // or NULL
    size_t count;
    size_t size; // of an element: 1, 2, 4 or 8
} TtPointerLanes;

// `count` rows of `bytes` each.
typedef struct {
    uint8_t *out;
    const uint8_t *in;
    ptrdiff_t out_step, in_step;
    size_t count, bytes;
    // The rows that will be wanted next are thought to lie this far from `in`, or if it `stores`,
    // `out`.
    ptrdiff_t ahead;
    bool stores;
} TtRows;

typedef struct {
    const TtLoopRow *rows;
    size_t row_count;
    // fma of f32 lanes, rounded to odd, so that a second rounding to f16 or bf16 is harmless.
    TtLaneLoop fma_to_odd;
    // Subnormals become zeros. `out` may be `in`.
    void (*flush)(void *out, const void *in, TtElement element, size_t count);
    TtMatrixLoop matrix_f32, matrix_f64;
    // tt_tensor_core_block for moderate operands. Returns how many of the first columns it did.
    size_t (*tensor_core_block)(const TtTensorCore *core, const TtTensorBlock *block);
    // Writes each of `count` elements `times` times over.
    void (*repeat)(void *out, const void *in, size_t size, size_t count, size_t times);
    // out[i][j] = in[j][i]. Returns false, and does nothing, if it has no loop for these sizes.
    bool (*transpose)(uint8_t *out, ptrdiff_t out_step, const uint8_t *in, ptrdiff_t in_step,
                      ptrdiff_t rows, ptrdiff_t columns, ptrdiff_t size);
    void (*copy_rows)(const TtRows *rows);
    // Writes whole cache lines, past the caches. Other threads see them only after a fence.
    void (*stream)(void *out, const void *in, size_t bytes);
    // Whether every active lane is aligned, and its place at most `last` past the base. `last`
    // leaves the top bit of a place clear.
    bool (*within)(const TtPointerLanes *lanes, uint64_t last);
    // Both need `within` to hold. Masked lanes of `out` are left as they are.
    void (*gather)(const TtPointerLanes *lanes, void *out);
    void (*scatter)(const TtPointerLanes *lanes, const void *in);
} TtSimd;

// NULL for the scalar path. The path must be available.
const TtSimd *tt_simd(TtVectorPath path);

// The row for an op that neither flushes nor varies, or NULL. `simd` may be NULL.
const TtLoopRow *tt_lane_loop(const TtSimd *simd, const TtLaneOp *op);
// The loop for a nearest-even ftof, or NULL.
TtLaneLoop tt_convert_loop(const TtSimd *simd, TtElement from, TtElement to);

// What tells apart the rows of one op.
enum {
    TT_VARIANT_SIGNED = 1 << 0,
    TT_VARIANT_ORDERED = 1 << 1,
    TT_VARIANT_PROPAGATES = 1 << 2,
};
#define TT_VARIANT_PREDICATE(predicate) ((unsigned)(predicate) << 3)
#define TT_VARIANT_ROUNDING(rounding) ((unsigned)(rounding) << 6)
#define TT_VARIANT_OVERFLOW(overflow) ((unsigned)(overflow) << 9)
#define TT_VARIANT_SCALE(bytes) ((unsigned)(bytes) << 11)
#define TT_VARIANT_FUNCTION(function) ((unsigned)(function) << 15)

extern const TtSimd tt_simd_avx2, tt_simd_avx512, tt_simd_neon;

#endif
