// The ways in which one legal execution of a kernel may differ from another. A back end declares
// which it takes, and the interpreter can be told to take them.
#ifndef TT_IR_FREEDOM_H
#define TT_IR_FREEDOM_H

#include "ir/core/op.h"

typedef enum {
    TT_FREE_SUBNORMALS = 1 << 0,   // subnormal operands and results may become zero
    TT_FREE_ATOMIC_ORDER = 1 << 1, // blocks, and the lanes of an atomic, run in any order
    TT_FREE_MATHS = 1 << 2,        // maths functions, and `approx` and `full` ops, are a little off
    TT_FREE_SUM_ORDER = 1 << 3,    // reduce, scan and matrix products group their terms freely
    TT_FREE_CONTRACTION = 1 << 4,  // a multiply and an add may fuse
    TT_FREE_TENSOR_CORES = 1 << 5,
    TT_FREE_TRUNCATION = 1 << 6, // f32 arithmetic may round toward zero
} TtFreedom;

typedef struct {
    unsigned taken; // a set of TtFreedom
    // Under TT_FREE_MATHS, the vendor's bound for each op, in ULP from the correctly rounded
    // result.
    uint8_t f32_ulp[TT_OP_COUNT], f64_ulp[TT_OP_COUNT];
} TtFreedoms;

#endif
