// What each back end may do differently, from its vendor's manual.
#include "gpu/backend.h"

// In ULP. CUDA's are from the C++ Programming Guide 13.0 ("Mathematical Functions") and the PTX
// ISA, Metal's from chapter 8 of the Shading Language Specification (precise functions), and
// OpenCL's from section 7.4 of the 1.2 specification (full profile, the same for f32 and f64).
static const struct {
    TtOpKind op;
    uint8_t cuda_f32, cuda_f64, metal, opencl;
} bounds[] = {
    {TT_OP_EXP, 2, 1, 4, 3},   {TT_OP_EXP2, 2, 1, 4, 3},  {TT_OP_LOG, 1, 1, 4, 3},
    {TT_OP_LOG2, 1, 1, 4, 3},  {TT_OP_SIN, 2, 2, 4, 4},   {TT_OP_COS, 2, 2, 4, 4},
    {TT_OP_TAN, 4, 2, 6, 5},   {TT_OP_SINH, 3, 2, 4, 4},  {TT_OP_COSH, 2, 1, 4, 4},
    {TT_OP_TANH, 2, 1, 5, 5},  {TT_OP_POW, 4, 2, 16, 16}, {TT_OP_FPOWI, 4, 2, 16, 16},
    {TT_OP_ATAN2, 3, 2, 6, 6}, {TT_OP_RSQRT, 2, 1, 0, 2},
};

// Only NVIDIA's compiler makes use of `approx` and `full` in a division or a square root.
enum { APPROXIMATE_DIVISION_ULP = 2, APPROXIMATE_ROOT_ULP = 2 };

void tt_backend_freedoms(TtBackendKind kind, TtFreedoms *freedoms) {
    // Even CUDA flushes subnormals, in an atomic f32 sum.
    *freedoms = (TtFreedoms){.taken = TT_FREE_SUBNORMALS | TT_FREE_ATOMIC_ORDER | TT_FREE_MATHS};
    for (size_t i = 0; i < TT_COUNT(bounds); i++) {
        uint8_t *f32 = &freedoms->f32_ulp[bounds[i].op], *f64 = &freedoms->f64_ulp[bounds[i].op];
        if (kind == TT_BACKEND_METAL || kind == TT_BACKEND_METAL_EMU) {
            *f32 = bounds[i].metal;
        } else if (kind == TT_BACKEND_OPENCL) {
            *f32 = *f64 = bounds[i].opencl;
        } else {
            *f32 = bounds[i].cuda_f32;
            *f64 = bounds[i].cuda_f64;
        }
    }
    if (kind == TT_BACKEND_CUDA) {
        freedoms->taken |= TT_FREE_SUM_ORDER | TT_FREE_CONTRACTION | TT_FREE_TENSOR_CORES;
        freedoms->f32_ulp[TT_OP_DIVF] = APPROXIMATE_DIVISION_ULP;
        freedoms->f32_ulp[TT_OP_SQRT] = APPROXIMATE_ROOT_ULP;
    }
}
