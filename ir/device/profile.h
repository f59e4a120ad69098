// What is known of each GPU, and of how each compiler's results on it may differ from the
// interpreter's. These are facts from vendors' documents, and no arithmetic, so both sides of a
// diff may read them. docs/profiles.md has the sources.
#ifndef TT_IR_PROFILE_H
#define TT_IR_PROFILE_H

#include "ir/core/module.h"

// ---- GPUs ----

typedef enum {
    TT_ARCH_NONE,
    TT_ARCH_A100,
    TT_ARCH_ADA,
    TT_ARCH_H100,
    TT_ARCH_B200,
    TT_ARCH_COUNT
} TtArch;

// One tensor-core instruction, in the model of Khattak and Mikaitis, "Accurate Models of NVIDIA
// Tensor Cores" (doi:10.1145/3830409).
typedef struct {
    int block;                // how many products are added at once; 0 if the GPU has none
    int aligned_bits;         // fraction bits that each term keeps, counted from the largest term
    int result_bits;          // fraction bits that an f32 result keeps
    int floor_f32, floor_f16; // the lowest exponent that terms are aligned to, by the result's type
} TtTensorCoreModel;

typedef struct {
    const char *name;
    int sm;
    TtTensorCoreModel half, tf32, fp8;
} TtGpu;

const TtGpu *tt_gpu(TtArch arch);
bool tt_arch_named(const char *name, TtArch *arch);
// NULL if the GPU has no instruction for such operands.
const TtTensorCoreModel *tt_gpu_tensor_core(TtArch arch, TtElement input);

// ---- Profiles ----

// The ways in which one legal execution of a kernel may differ from another.
typedef enum {
    TT_FREE_SUBNORMALS = 1 << 0,   // subnormal operands and results may become zero
    TT_FREE_ATOMIC_ORDER = 1 << 1, // blocks, and the lanes of an atomic, run in any order
    TT_FREE_MATHS = 1 << 2,        // maths functions, and `approx` and `full` ops, are a little off
    TT_FREE_SUM_ORDER = 1 << 3,    // reduce, scan and matrix products group their terms freely
    TT_FREE_CONTRACTION = 1 << 4,  // a multiply and an add may fuse
    TT_FREE_TENSOR_CORES = 1 << 5,
    TT_FREE_NAN_BITS = 1 << 6, // a NaN that an op computes may be any quiet one
} TtFreedom;

// How far a result may be from the correctly rounded one. The parts add up. An ULP is the spacing
// at the exact result, so just above a power of two it spans two of the values below.
typedef struct {
    double ulps, ulps_per_unit; // the second times the first operand's magnitude, rounded down
    double relative, absolute;
} TtErrorBound;

typedef struct {
    TtOpKind op;
    TtErrorBound f32, f64;
    TtErrorBound approx; // f32 with rounding<approx>; zeroed if that changes nothing
    TtFunction function; // if the op is TT_OP_FUNCTION
} TtMathsBound;

// Where a device may take subnormals as zero, unasked. No flush is ever certain: each operand and
// each result may be kept instead.
typedef struct {
    // Each is a set of 1 << TtElement.
    unsigned atomic_sums;
    unsigned maths;       // maths functions, division, roots, remf, floor and ceil
    unsigned arithmetic;  // every other op that computes with floats, conversions included
    bool before_rounding; // also a result that is subnormal only until it is rounded
    bool any_sign;        // the zero need not have the subnormal's sign
} TtFlushing;

// One compiler on one vendor's GPUs.
typedef struct {
    const char *name;
    unsigned freedoms; // a set of TtFreedom
    TtArch arch;       // under TT_FREE_TENSOR_CORES: whose they are, or TT_ARCH_NONE for any
    TtFlushing flushing;
    const TtMathsBound *maths; // an op with no row is correctly rounded
    size_t maths_count;
} TtProfile;

extern const TtProfile tt_profile_any; // whatever some device may do with Tile IR
extern const TtProfile tt_profile_cuda, tt_profile_cuda_c, tt_profile_metal, tt_profile_opencl,
    tt_profile_triton;

const TtProfile *tt_profile_at(size_t index);        // NULL past the last
const TtProfile *tt_profile_of_gpu(TtArch arch);     // NVIDIA's compiler on it; `any` for none
const TtProfile *tt_profile_named(const char *name); // or NULL
// That of the compiler which a lowered language has to itself.
const TtProfile *tt_profile_of_language(TtLanguage language, const TtProfile *for_tile_ir);

// The bound for an op of that kind and format; zeroed if the op is exact. f16 and bf16 compute in
// f32, where the bound applies, and round again.
TtErrorBound tt_profile_bound(const TtProfile *profile, TtOpKind kind, TtElement element,
                              TtRounding rounding);
// The row for one function, or NULL if the device lacks it.
const TtMathsBound *tt_profile_function(const TtProfile *profile, TtFunction function);
// The bound for an op with a float result. A division or a root that names its rounding is exact.
TtErrorBound tt_profile_error(const TtProfile *profile, const TtOp *op);

// The set of 1 << TtElement whose subnormals may be flushed, as the op's operands or its result.
unsigned tt_profile_flushed_formats(const TtProfile *profile, const TtOp *op);

#endif
