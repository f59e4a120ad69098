#include "ir/device/profile.h"

#include <math.h>
#include <string.h>

#include "ir/core/analyse.h"

// clang-format off
// No captured data establishes a floor for fp8, whose products cannot get near the one given.
static const TtGpu gpus[TT_ARCH_COUNT] = {
    [TT_ARCH_NONE] = {.name = "none"},
    [TT_ARCH_A100] = {"a100",  80, { 8, 24, 23, -132, -20}, {4, 24, 23, -132, -132}, {0}},
    [TT_ARCH_ADA]  = {"ada",   89, { 8, 24, 23, -132, -20}, {4, 24, 23, -132, -132}, {16, 13, 13, -132, -132}},
    [TT_ARCH_H100] = {"h100",  90, {16, 25, 23, -133, -21}, {8, 25, 23, -133, -133}, {32, 13, 13, -133, -133}},
    [TT_ARCH_B200] = {"b200", 100, {16, 25, 23, -133, -21}, {8, 25, 23, -133, -133}, {32, 25, 23, -133, -133}},
};

#define ULP(count) {.ulps = (count)}
#define ROW(kind, in_f32, in_f64) {.op = TT_OP_##kind, .f32 = ULP(in_f32), .f64 = ULP(in_f64)}
#define BOUNDS(id, ...) {.op = TT_OP_FUNCTION, .function = TT_FUNCTION_##id, __VA_ARGS__}
#define CALL(id, in_f32, in_f64) BOUNDS(id, .f32 = ULP(in_f32), .f64 = ULP(in_f64))
#define BESSEL(id) BOUNDS(id, .f32 = {9, .absolute = 2.2e-6}, .f64 = {7, .absolute = 5e-12})

// Sines hold to their bound from -pi to pi, and lgamma outside -23.0001 to -2.2637.
#define CUDA_ONLY                                                                                  \
    CALL(ERFCX, 4, 4), CALL(ERFINV, 2, 5), CALL(ERFCINV, 4, 6), CALL(NORMCDF, 5, 5),               \
    CALL(NORMCDFINV, 5, 8), CALL(LGAMMA, 6, 4), CALL(I0, 6, 6), CALL(I1, 6, 6),                    \
    BESSEL(J0), BESSEL(J1), BESSEL(Y0), BESSEL(Y1)
#define FAST(ulps)                                                                                 \
    BOUNDS(FAST_LOG2, .f32 = {ulps, .absolute = 0x1p-22}),                                         \
    BOUNDS(FAST_SIN, .f32 = {ulps, .absolute = 3.59e-7}),                                          \
    BOUNDS(FAST_COS, .f32 = {ulps, .absolute = 4.18e-7})
#define OPENCL_FUNCTIONS                                                                           \
    CALL(ASIN, 4, 4), CALL(ACOS, 4, 4), CALL(ATAN, 5, 5), CALL(ASINH, 4, 4), CALL(ACOSH, 4, 4),    \
    CALL(ATANH, 5, 5), CALL(SINPI, 4, 4), CALL(COSPI, 4, 4),                                       \
    CALL(CBRT, 2, 2), CALL(HYPOT, 4, 4), CALL(ERF, 16, 16), CALL(ERFC, 16, 16),                    \
    CALL(TGAMMA, 16, 16), FAST(4)

#define LIBDEVICE                                                                                  \
    ROW(EXP2, 2, 1), ROW(LOG, 1, 1), ROW(LOG2, 1, 1), ROW(SIN, 2, 2), ROW(COS, 2, 2),              \
    ROW(TAN, 4, 2), ROW(SINH, 3, 2), ROW(COSH, 2, 1), ROW(POW, 4, 2), ROW(FPOWI, 4, 2),            \
    ROW(ATAN2, 3, 2), ROW(RSQRT, 2, 1),                                                            \
    CALL(ASIN, 2, 2), CALL(ACOS, 2, 2), CALL(ATAN, 2, 2), CALL(ASINH, 3, 3), CALL(ACOSH, 4, 3),    \
    CALL(ATANH, 3, 2), CALL(SINPI, 1, 2), CALL(COSPI, 1, 2), CALL(EXP10, 2, 1), CALL(EXPM1, 1, 1), \
    CALL(LOG10, 2, 1), CALL(LOG1P, 1, 1), CALL(CBRT, 1, 1), CALL(HYPOT, 3, 2), CALL(ERF, 2, 2),    \
    CALL(ERFC, 4, 5), CALL(TGAMMA, 5, 10), CUDA_ONLY, FAST(2)

static const TtMathsBound nvidia[] = {
    LIBDEVICE, ROW(DIVF, 2, 0), ROW(SQRT, 2, 0),
    {TT_OP_EXP, ULP(2), ULP(1), .approx = {.ulps = 2, .ulps_per_unit = 1.173}},
    {TT_OP_TANH, ULP(2), ULP(1), .approx = {.ulps = 1, .relative = 0x1p-11}},
};

// Generated source asks for no approximation.
static const TtMathsBound cuda_c[] = {LIBDEVICE, ROW(EXP, 2, 1), ROW(TANH, 2, 1)};

static const TtMathsBound metal[] = {
    ROW(EXP, 4, 0), ROW(EXP2, 4, 0), ROW(LOG, 4, 0), ROW(LOG2, 4, 0), ROW(SIN, 4, 0),
    ROW(COS, 4, 0), ROW(TAN, 6, 0), ROW(SINH, 4, 0), ROW(COSH, 4, 0), ROW(TANH, 5, 0),
    ROW(POW, 16, 0), ROW(FPOWI, 16, 0), ROW(ATAN2, 6, 0),
    CALL(ASIN, 4, 0), CALL(ACOS, 4, 0), CALL(ATAN, 5, 0), CALL(ASINH, 4, 0), CALL(ACOSH, 4, 0),
    CALL(ATANH, 5, 0), CALL(EXP10, 4, 0), CALL(LOG10, 4, 0), FAST(4),
    // Generated source makes these from exp and log, whose bounds they inherit.
    CALL(ERF, 6, 0), CALL(EXPM1, 20, 0), CALL(LOG1P, 12, 0),
};

// Relaxed maths with precise functions, which may still use a reciprocal. Its own `erf` is a
// polynomial, whose bound was found by evaluating it with its `exp` and its division at theirs.
static const TtMathsBound enceladus[] = {
    ROW(EXP, 4, 0), ROW(EXP2, 4, 0), ROW(LOG, 4, 0), ROW(LOG2, 4, 0), ROW(SIN, 4, 0),
    ROW(COS, 4, 0), ROW(TANH, 5, 0), ROW(DIVF, 3, 0), ROW(RSQRT, 2, 0),
    BOUNDS(ERF, .f32 = {1, .absolute = 2e-6}),
};

static const TtMathsBound opencl[] = {
    ROW(EXP, 3, 3), ROW(EXP2, 3, 3), ROW(LOG, 3, 3), ROW(LOG2, 3, 3), ROW(SIN, 4, 4),
    ROW(COS, 4, 4), ROW(TAN, 5, 5), ROW(SINH, 4, 4), ROW(COSH, 4, 4), ROW(TANH, 5, 5),
    ROW(POW, 16, 16), ROW(FPOWI, 16, 16), ROW(ATAN2, 6, 6), ROW(RSQRT, 2, 2),
    OPENCL_FUNCTIONS, CALL(EXP10, 3, 3), CALL(LOG10, 3, 3), CALL(EXPM1, 3, 3), CALL(LOG1P, 2, 2),
};

// The loosest of those above, but for Enceladus, which takes no Tile IR.
// tests/unit/profile.c checks that it is.
static const TtMathsBound any[] = {
    ROW(EXP2, 4, 3), ROW(LOG, 4, 3), ROW(LOG2, 4, 3), ROW(SIN, 4, 4), ROW(COS, 4, 4),
    ROW(TAN, 6, 5), ROW(SINH, 4, 4), ROW(COSH, 4, 4), ROW(POW, 16, 16), ROW(FPOWI, 16, 16),
    ROW(ATAN2, 6, 6), ROW(RSQRT, 2, 2), ROW(DIVF, 2, 0), ROW(SQRT, 2, 0),
    OPENCL_FUNCTIONS, CUDA_ONLY, CALL(EXP10, 4, 3), CALL(LOG10, 4, 3),
    CALL(EXPM1, 20, 3), CALL(LOG1P, 12, 2),
    {TT_OP_EXP, ULP(4), ULP(3), .approx = {.ulps = 4, .ulps_per_unit = 1.173}},
    {TT_OP_TANH, ULP(5), ULP(5), .approx = {.ulps = 5, .relative = 0x1p-11}},
};
// clang-format on

enum {
    // Our generator fixes the order of every sum, and forbids fusing.
    GENERATED = TT_FREE_ATOMIC_ORDER | TT_FREE_MATHS,
    OPTIMISED = GENERATED | TT_FREE_SUBNORMALS | TT_FREE_SUM_ORDER | TT_FREE_CONTRACTION |
                TT_FREE_TENSOR_CORES | TT_FREE_NAN_BITS,
    F32 = 1 << TT_F32,
    // These are computed as f32, and have its range. The subnormals of narrower formats are normal
    // there, and no vendor flushes f64.
    LIKE_F32 = F32 | 1 << TT_TF32 | 1 << TT_BF16,
};

#define MATHS(rows) .maths = (rows), .maths_count = TT_COUNT(rows)
#define TILEIRAS .freedoms = OPTIMISED, .flushing.atomic_sums = F32, MATHS(nvidia)
// What generated code does in integers flushes too, if the device's own comparison does.
#define FLUSHES_F32                                                                                \
    .flushing.atomic_sums = LIKE_F32, .flushing.maths = LIKE_F32, .flushing.arithmetic = LIKE_F32, \
    .flushing.before_rounding = true, .flushing.any_sign = true

const TtProfile tt_profile_any = {.name = "any", .freedoms = OPTIMISED, FLUSHES_F32, MATHS(any)};
const TtProfile tt_profile_cuda = {.name = "cuda", TILEIRAS};
static const TtProfile cuda_a100 = {.name = "cuda-a100", .arch = TT_ARCH_A100, TILEIRAS};
static const TtProfile cuda_ada = {.name = "cuda-ada", .arch = TT_ARCH_ADA, TILEIRAS};
static const TtProfile cuda_h100 = {.name = "cuda-h100", .arch = TT_ARCH_H100, TILEIRAS};
static const TtProfile cuda_b200 = {.name = "cuda-b200", .arch = TT_ARCH_B200, TILEIRAS};
const TtProfile tt_profile_cuda_c = {.name = "cuda-c", .freedoms = GENERATED, MATHS(cuda_c)};
const TtProfile tt_profile_metal = {
    .name = "metal", .freedoms = GENERATED | TT_FREE_SUBNORMALS, FLUSHES_F32, MATHS(metal)};
const TtProfile tt_profile_opencl = {
    .name = "opencl", .freedoms = GENERATED | TT_FREE_SUBNORMALS, FLUSHES_F32, MATHS(opencl)};
// Triton builds libdevice to flush, and computes bf16 functions in f32.
const TtProfile tt_profile_triton = {.name = "triton",
                                     .freedoms = OPTIMISED,
                                     .flushing = {.atomic_sums = F32, .maths = LIKE_F32},
                                     MATHS(nvidia)};
// Apple's matrix instructions are not NVIDIA's tensor cores.
static const TtProfile enceladus_metal = {.name = "enceladus",
                                          .freedoms = OPTIMISED & ~TT_FREE_TENSOR_CORES,
                                          FLUSHES_F32,
                                          MATHS(enceladus)};

static const TtProfile *const profiles[] = {
    &tt_profile_any,    &tt_profile_cuda,   &cuda_a100,         &cuda_ada,
    &cuda_h100,         &cuda_b200,         &tt_profile_cuda_c, &tt_profile_metal,
    &tt_profile_opencl, &tt_profile_triton, &enceladus_metal};

const TtGpu *tt_gpu(TtArch arch) {
    return &gpus[arch];
}

bool tt_arch_named(const char *name, TtArch *arch) {
    for (int i = TT_ARCH_NONE + 1; i < TT_ARCH_COUNT; i++) {
        if (strcmp(name, gpus[i].name) == 0) {
            *arch = (TtArch)i;
            return true;
        }
    }
    return false;
}

const TtTensorCoreModel *tt_gpu_tensor_core(TtArch arch, TtElement input) {
    const TtTensorCoreModel *model;
    switch (input) {
    case TT_F16:
    case TT_BF16: model = &gpus[arch].half; break;
    case TT_TF32: model = &gpus[arch].tf32; break;
    case TT_F8E4M3FN:
    case TT_F8E5M2: model = &gpus[arch].fp8; break;
    default: return NULL;
    }
    return model->block ? model : NULL;
}

const TtProfile *tt_profile_at(size_t index) {
    return index < TT_COUNT(profiles) ? profiles[index] : NULL;
}

const TtProfile *tt_profile_of_gpu(TtArch arch) {
    for (size_t i = 0; i < TT_COUNT(profiles); i++)
        if (profiles[i]->arch == arch)
            return profiles[i];
    return &tt_profile_any;
}

const TtProfile *tt_profile_of_language(TtLanguage language, const TtProfile *for_tile_ir) {
    return language == TT_TRITON      ? &tt_profile_triton
           : language == TT_ENCELADUS ? &enceladus_metal
                                      : for_tile_ir;
}

const TtProfile *tt_profile_named(const char *name) {
    for (size_t i = 0; i < TT_COUNT(profiles); i++)
        if (strcmp(name, profiles[i]->name) == 0)
            return profiles[i];
    return NULL;
}

TtErrorBound tt_profile_bound(const TtProfile *profile, TtOpKind kind, TtElement element,
                              TtRounding rounding) {
    for (const TtMathsBound *row = profile->maths; row < profile->maths + profile->maths_count;
         row++)
        if (row->op == kind)
            return element == TT_F64                                     ? row->f64
                   : rounding == TT_ROUND_APPROX && row->approx.ulps > 0 ? row->approx
                                                                         : row->f32;
    return (TtErrorBound){0};
}

const TtMathsBound *tt_profile_function(const TtProfile *profile, TtFunction function) {
    for (size_t i = 0; i < profile->maths_count; i++)
        if (profile->maths[i].op == TT_OP_FUNCTION && profile->maths[i].function == function)
            return &profile->maths[i];
    return NULL;
}

TtErrorBound tt_profile_error(const TtProfile *profile, const TtOp *op) {
    if (op->kind == TT_OP_FUNCTION) {
        const TtMathsBound *row = tt_profile_function(profile, op->attributes.function);
        return !row                                     ? (TtErrorBound){0}
               : op->results[0].type->element == TT_F64 ? row->f64
                                                        : row->f32;
    }
    if (!tt_op_is_approximate(op))
        return (TtErrorBound){0};
    return tt_profile_bound(profile, op->kind, op->results[0].type->element,
                            op->attributes.rounding);
}

unsigned tt_profile_flushed_formats(const TtProfile *profile, const TtOp *op) {
    const TtFlushing *flushing = &profile->flushing;
    if (tt_op_has(op->kind, TT_PROP_ATOMIC))
        return op->attributes.atomic_mode == TT_ATOMIC_ADDF ? flushing->atomic_sums : 0;
    if (tt_op_has(op->kind, TT_PROP_MATHS | TT_PROP_APPROXIMABLE))
        return flushing->maths;
    switch (op->kind) {
    case TT_OP_REMF:
    case TT_OP_FLOOR:
    case TT_OP_CEIL: return flushing->maths;
    case TT_OP_MMAF:
    case TT_OP_MMAF_SCALED:
    case TT_OP_CMPF:
    case TT_OP_FTOF: return flushing->arithmetic;
    default: return tt_op_info(op->kind)->op_class == TT_CLASS_FLOAT ? flushing->arithmetic : 0;
    }
}
