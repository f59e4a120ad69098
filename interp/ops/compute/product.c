#include "interp/ops/compute/product.h"

#include <math.h>
#include <string.h>

#include "interp/arith/elementary.h"
#include "interp/arith/exact.h"
#include "interp/block/copy.h"

void tt_product_choose(TtProduct *product, const TtOp *op, const TtRunOptions *options) {
    const TtVariation *variation = &options->variation;
    product->op = op;
    if (op->kind == TT_OP_MMAI)
        return;
    product->input = op->operands[0]->type->element;
    product->on_tensor_cores =
        op->kind == TT_OP_MMAF && tt_tensor_core_find(options->arch, product->input,
                                                      op->results[0].type->element, &product->core);
    product->flushes = variation->flushed_formats >> product->working & 1;
    product->truncates = variation->truncate && product->working == TT_F32;
}

size_t tt_product_scratch(const TtProduct *product) {
    if (!product->on_tensor_cores)
        return 0;
    size_t m = product->m, n = product->n, k = product->k;
    return (m * k + k * n) * sizeof(int32_t);
}

static bool spend(const TtProduct *product, size_t work) {
    return tt_running(product->block) && tt_block_spend(product->block, (int64_t)work, product->op);
}

static uint64_t reference_fma(const TtProduct *product, uint64_t a, uint64_t b, uint64_t c) {
    uint64_t sum = tt_exact_fma(product->working, a, b, c,
                                product->truncates ? TT_ROUND_ZERO : TT_ROUND_NEAREST_EVEN);
    return product->flushes ? tt_flushed(product->working, sum) : sum;
}

static void chain_by_reference(const TtProduct *product, void *c, const void *a, const void *b,
                               const void *acc, size_t k) {
    TtElement element = product->working;
    for (size_t i = 0, n = product->n; i < product->m; i++) {
        for (size_t j = 0; j < n; j++) {
            uint64_t sum = tt_element_get(element, acc, i * n + j);
            for (size_t step = 0; step < k; step++) {
                if (!spend(product, TT_WORK_OF_A_LONE_LANE))
                    return;
                sum = reference_fma(product, tt_element_get(element, a, i * k + step),
                                    tt_element_get(element, b, step * n + j), sum);
            }
            tt_element_set(element, c, i * n + j, sum);
        }
    }
}

TT_WITH_FMA
static void make_nans_canonical(float *lanes, size_t count) {
    uint32_t *bits = (uint32_t *)lanes, nan = (uint32_t)tt_format(TT_F32)->nan;
#pragma omp simd
    for (size_t i = 0; i < count; i++)
        bits[i] = (bits[i] & INT32_MAX) > UINT32_C(0x7F800000) ? nan : bits[i];
}

TT_WITH_FMA
static void chain_flushing(const TtProduct *product, float *c, const float *a, const float *b,
                           size_t k) {
    for (size_t i = 0, n = product->n; i < product->m && spend(product, k * n); i++) {
        for (size_t step = 0; step < k; step++) {
#pragma omp simd
            for (size_t j = 0; j < n; j++) {
                float sum = fmaf(a[i * k + step], b[step * n + j], c[i * n + j]);
                c[i * n + j] = fabsf(sum) < 0x1p-126F ? copysignf(0, sum) : sum;
            }
        }
    }
    make_nans_canonical(c, product->m * product->n);
}

// A large product goes in bands of rows, which are tall enough to pay for each pass over `b`.
static void chain_in_vectors(const TtProduct *product, uint8_t *c, const uint8_t *a, const void *b,
                             const uint8_t *acc, size_t k) {
    enum { TERMS_IN_A_BAND = 1 << 29, TERMS_FOR_A_UNIT_OF_WORK = 8 };
    const TtSimd *simd = product->simd;
    size_t n = product->n, size = tt_format(product->working)->bytes;
    size_t band = product->m * n * k <= TERMS_IN_A_BAND ? product->m : TERMS_IN_A_BAND / (n * k);
    for (size_t i = 0; i < product->m; i += band) {
        size_t rows = band < product->m - i ? band : product->m - i;
        if (!spend(product, rows * n * k / TERMS_FOR_A_UNIT_OF_WORK))
            return;
        (product->working == TT_F32 ? simd->matrix_f32 : simd->matrix_f64)(
            c + i * n * size, a + i * k * size, b, acc + i * n * size, rows, n, k,
            &product->block->prefetches);
    }
}

// Each element is one chain of fused multiply-adds, k long.
static void chain(const TtProduct *product, void *c, const void *a, const void *b, const void *acc,
                  size_t k) {
    const TtSimd *simd = product->simd;
    bool single = product->working == TT_F32;
    if (!simd || product->truncates || (product->flushes && !single)) {
        chain_by_reference(product, c, a, b, acc, k);
    } else if (product->flushes) {
        memmove(c, acc, product->m * product->n * sizeof(float));
        chain_flushing(product, c, a, b, k);
    } else {
        chain_in_vectors(product, c, a, b, acc, k);
    }
}

static void on_tensor_cores(const TtProduct *product, float *c, const float *a, const float *b,
                            int32_t *a_exponents) {
    size_t m = product->m, n = product->n, k = product->k, depth = (size_t)product->core.block;
    int32_t *b_exponents = a_exponents + m * k;
    bool moderate = tt_tensor_core_exponents(product->input, a_exponents, a, m * k);
    moderate &= tt_tensor_core_exponents(product->input, b_exponents, b, k * n);
    const TtSimd *simd = moderate ? product->simd : NULL;
    for (size_t first = 0; first < k; first += depth) {
        for (size_t i = 0; i < m && spend(product, depth * n); i++) {
            TtTensorBlock block = {.a = a + i * k + first,
                                   .b = b + first * n,
                                   .a_exponents = a_exponents + i * k + first,
                                   .b_exponents = b_exponents + first * n,
                                   .depth = k - first < depth ? k - first : depth,
                                   .columns = n,
                                   .stride = n,
                                   .accumulators = c + i * n};
            tt_tensor_core_block(&product->core, &block,
                                 simd ? simd->tensor_core_block(&product->core, &block) : 0);
        }
    }
    make_nans_canonical(c, m * n);
}

void tt_product(const TtProduct *product, void *c, const void *a, const void *b, const void *acc,
                void *scratch) {
    if (product->on_tensor_cores) {
        memmove(c, acc, product->m * product->n * sizeof(float));
        on_tensor_cores(product, c, a, b, scratch);
    } else {
        chain(product, c, a, b, acc, product->k);
    }
}
