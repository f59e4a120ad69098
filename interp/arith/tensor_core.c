#include "interp/arith/tensor_core.h"

#include <math.h>
#include <string.h>

#include "interp/arith/elementary.h"

bool tt_tensor_core_find(TtArch arch, TtElement input, TtElement output, TtTensorCore *core) {
    const TtTensorCoreModel *model = tt_gpu_tensor_core(arch, input);
    if (!model || (output != TT_F16 && output != TT_F32))
        return false;
    *core = (TtTensorCore){output, model->block, model->aligned_bits, model->result_bits,
                           output == TT_F16 ? model->floor_f16 : model->floor_f32};
    return true;
}

TT_WITH_FMA
bool tt_tensor_core_exponents(TtElement input, int32_t *out, const float *values, size_t count) {
    int32_t lowest = 1 - tt_format(input)->bias;
    uint32_t extreme = 0;
#pragma omp simd reduction(| : extreme)
    for (size_t i = 0; i < count; i++) {
        out[i] = tt_tensor_core_exponent(values[i], lowest);
        extreme |= (out[i] != TT_EXPONENT_OF_ZERO) &
                   ((out[i] < -TT_MODERATE_EXPONENT) | (out[i] > TT_MODERATE_EXPONENT));
    }
    return !extreme;
}

static inline double power_of_two(int32_t exponent) {
    uint64_t bits = (uint64_t)(exponent + 1023) << 52;
    double power;
    memcpy(&power, &bits, sizeof power);
    return power;
}

static float finish(const TtTensorCore *core, double sum) {
    if (core->output == TT_F16)
        return (float)tt_float_value(TT_F16, tt_float_bits(TT_F16, sum, TT_ROUND_NEAREST_EVEN));
    if (isnan(sum))
        return NAN;
    if (fabs(sum) >= 0x1p128)
        return sum < 0 ? -INFINITY : INFINITY;
    float nearest = (float)sum;
    uint32_t bits;
    memcpy(&bits, &nearest, sizeof bits);
    bits -= fabs((double)nearest) > fabs(sum);
    bits &= UINT32_MAX << (23 - core->result_bits);
    memcpy(&nearest, &bits, sizeof bits);
    return nearest;
}

enum { STRIP = 64 };

// Every step in double is exact: a product has at most 22 bits, and the aligned terms are integers
// below 2^27. Infinities and NaNs pass through it as the hardware treats them.
TT_WITH_FMA
static void add_strip(const TtTensorCore *core, const TtTensorBlock *block, size_t first,
                      size_t width) {
    int32_t largest[STRIP], lowest_c = core->output == TT_F16 ? -14 : -126;
    double scale[STRIP], sum[STRIP];
    float *c = block->accumulators + first;
#pragma omp simd
    for (size_t j = 0; j < width; j++) {
        int32_t exponent = tt_tensor_core_exponent(c[j], lowest_c);
        largest[j] = exponent > core->lowest_exponent ? exponent : core->lowest_exponent;
    }
    for (size_t k = 0; k < block->depth; k++) {
        const int32_t *row = block->b_exponents + k * block->stride + first;
#pragma omp simd
        for (size_t j = 0; j < width; j++) {
            int32_t exponent = block->a_exponents[k] + row[j];
            largest[j] = exponent > largest[j] ? exponent : largest[j];
        }
    }
#pragma omp simd
    for (size_t j = 0; j < width; j++) {
        scale[j] = power_of_two(core->aligned_bits - largest[j]);
        sum[j] = 0.0 + trunc(c[j] * scale[j]);
    }
    for (size_t k = 0; k < block->depth; k++) {
        const float *row = block->b + k * block->stride + first;
        double a = block->a[k];
#pragma omp simd
        for (size_t j = 0; j < width; j++)
            sum[j] += trunc(a * row[j] * scale[j]);
    }
    for (size_t j = 0; j < width; j++)
        c[j] = finish(core, sum[j] * power_of_two(largest[j] - core->aligned_bits));
}

void tt_tensor_core_block(const TtTensorCore *core, const TtTensorBlock *block, size_t first) {
    for (; first < block->columns; first += STRIP)
        add_strip(core, block, first,
                  block->columns - first < STRIP ? block->columns - first : STRIP);
}
