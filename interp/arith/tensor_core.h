// The dot product that NVIDIA's tensor cores compute, by the models in ir/device.
#ifndef TT_INTERP_TENSOR_CORE_H
#define TT_INTERP_TENSOR_CORE_H

#include <string.h>

#include "interp/interp.h"

typedef struct {
    TtElement output;    // f32 or f16
    int block;           // how many products are added at once
    int aligned_bits;    // fraction bits that each term keeps, counted from the largest term
    int result_bits;     // fraction bits that an f32 result keeps
    int lowest_exponent; // that the terms are aligned to
} TtTensorCore;

// False if that GPU has no tensor-core instruction for these types.
bool tt_tensor_core_find(TtArch arch, TtElement input, TtElement output, TtTensorCore *core);

// An operand's exponent as the hardware sees it: a subnormal has its format's lowest. Zero is
// given one so low that no product with it decides the alignment.
enum { TT_EXPONENT_OF_ZERO = -10000 };
static inline int32_t tt_tensor_core_exponent(float value, int32_t lowest) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    int32_t exponent = (int32_t)(bits >> 23 & 0xFF) - 127;
    return value == 0 ? TT_EXPONENT_OF_ZERO : exponent > lowest ? exponent : lowest;
}

// Returns whether the values are moderate: each is zero, or has an exponent no further from 0 than
// this. Their products are then exact in f32.
enum { TT_MODERATE_EXPONENT = 50 };
bool tt_tensor_core_exponents(TtElement input, int32_t *out, const float *values, size_t count);

// Adds one block of products to each of `columns` accumulators, which hold values of the output
// type. `a` is a row's `depth` elements, and `b` has `depth` rows that lie `stride` apart.
typedef struct {
    const float *a, *b;
    const int32_t *a_exponents, *b_exponents;
    size_t depth, columns, stride;
    float *accumulators;
} TtTensorBlock;

// Does the columns from `first` on.
void tt_tensor_core_block(const TtTensorCore *core, const TtTensorBlock *block, size_t first);

#endif
