// What we use of the CUDA driver and of NVRTC, so that no toolkit is needed to build.
// tests/cli/test_vendor_headers.py holds every line of it against cuda.h and nvrtc.h.
#ifndef TT_GPU_API_CUDA_H
#define TT_GPU_API_CUDA_H

#include <stdalign.h>
#include <stddef.h>
#include <stdint.h>

typedef unsigned TtCuResult;
typedef unsigned long long TtCuAddress;
typedef struct CUctx_st *TtCuContext;
typedef struct CUmod_st *TtCuModule;
typedef struct CUfunc_st *TtCuFunction;
typedef struct CUstream_st *TtCuStream;
typedef struct _nvrtcProgram *TtNvrtcProgram; // NOLINT: the tag is NVIDIA's

// The functions take these by NVIDIA's tags.
struct CUlaunchConfig_st;
struct CUtensorMap_st;

typedef struct {
    unsigned id, padding;
    alignas(8) unsigned value[16];
} TtCuLaunchAttribute;

typedef struct {
    unsigned grid[3], block[3], shared_bytes;
    TtCuStream stream;
    TtCuLaunchAttribute *attributes;
    unsigned attribute_count;
} TtCuLaunchConfig;

typedef struct {
    alignas(128) uint64_t opaque[16];
} TtCuTensorMap;

// clang-format off
#define TT_CUDA_CONSTANTS(C) \
    C(CUDA_SUCCESS, 0) \
    C(CUDA_ERROR_INVALID_VALUE, 1) \
    C(CUDA_ERROR_STUB_LIBRARY, 34) \
    C(CUDA_ERROR_NO_DEVICE, 100) \
    C(CUDA_ERROR_LAUNCH_TIMEOUT, 702) \
    C(CUDA_ERROR_ASSERT, 710) \
    C(CUDA_ERROR_ILLEGAL_INSTRUCTION, 715) \
    C(CUDA_ERROR_LAUNCH_FAILED, 719) \
    C(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X, 5) \
    C(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y, 6) \
    C(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z, 7) \
    C(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16) \
    C(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75) \
    C(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76) \
    C(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 97) \
    C(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, 1) \
    C(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 8) \
    C(CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 14) \
    C(CU_LAUNCH_ATTRIBUTE_COOPERATIVE, 2) \
    C(CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, 4) \
    C(CU_TENSOR_MAP_INTERLEAVE_NONE, 0) \
    C(CU_TENSOR_MAP_L2_PROMOTION_L2_128B, 2) \
    C(CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE, 0) \
    C(CU_TENSOR_MAP_FLOAT_OOB_FILL_NAN_REQUEST_ZERO_FMA, 1) \
    C(CU_LIMIT_PRINTF_FIFO_SIZE, 1) \
    C(NVRTC_SUCCESS, 0)

// F(result, the name that the library exports, parameters)
#define TT_CUDA_FUNCTIONS(F) \
    F(TtCuResult, cuInit, (unsigned flags)) \
    F(TtCuResult, cuGetErrorName, (TtCuResult result, const char **name)) \
    F(TtCuResult, cuDriverGetVersion, (int *version)) \
    F(TtCuResult, cuDeviceGetCount, (int *count)) \
    F(TtCuResult, cuDeviceGet, (int *device, int ordinal)) \
    F(TtCuResult, cuDeviceGetName, (char *name, int size, int device)) \
    F(TtCuResult, cuDeviceGetAttribute, (int *value, unsigned attribute, int device)) \
    F(TtCuResult, cuDevicePrimaryCtxRetain, (TtCuContext *context, int device)) \
    F(TtCuResult, cuDevicePrimaryCtxRelease_v2, (int device)) \
    F(TtCuResult, cuCtxSetCurrent, (TtCuContext context)) \
    F(TtCuResult, cuCtxSetLimit, (unsigned limit, size_t value)) \
    F(TtCuResult, cuCtxSynchronize, (void)) \
    F(TtCuResult, cuModuleLoadData, (TtCuModule *module, const void *image)) \
    F(TtCuResult, cuModuleUnload, (TtCuModule module)) \
    F(TtCuResult, cuModuleGetFunction, \
      (TtCuFunction *function, TtCuModule module, const char *name)) \
    F(TtCuResult, cuFuncGetAttribute, (int *value, unsigned attribute, TtCuFunction function)) \
    F(TtCuResult, cuFuncSetAttribute, (TtCuFunction function, unsigned attribute, int value)) \
    F(TtCuResult, cuOccupancyMaxActiveBlocksPerMultiprocessor, \
      (int *blocks, TtCuFunction function, int threads, size_t shared_bytes)) \
    F(TtCuResult, cuMemAlloc_v2, (TtCuAddress *address, size_t bytes)) \
    F(TtCuResult, cuMemFree_v2, (TtCuAddress address)) \
    F(TtCuResult, cuMemcpyHtoD_v2, (TtCuAddress to, const void *from, size_t bytes)) \
    F(TtCuResult, cuMemcpyDtoH_v2, (void *to, TtCuAddress from, size_t bytes)) \
    F(TtCuResult, cuLaunchKernel, \
      (TtCuFunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, \
       unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes, \
       TtCuStream stream, void **parameters, void **extra))

// Only `triton` needs a driver that is new enough for these.
#define TT_CUDA_12_FUNCTIONS(F) \
    F(TtCuResult, cuLaunchKernelEx, \
      (const struct CUlaunchConfig_st *config, TtCuFunction function, void **parameters, \
       void **extra)) \
    F(TtCuResult, cuTensorMapEncodeTiled, \
      (struct CUtensorMap_st *map, unsigned type, uint32_t rank, void *address, \
       const uint64_t *sizes, const uint64_t *strides, const uint32_t *box, \
       const uint32_t *element_strides, unsigned interleave, unsigned swizzle, \
       unsigned promotion, unsigned fill))

#define TT_NVRTC_FUNCTIONS(F) \
    F(unsigned, nvrtcVersion, (int *major, int *minor)) \
    F(const char *, nvrtcGetErrorString, (unsigned result)) \
    F(unsigned, nvrtcGetNumSupportedArchs, (int *count)) \
    F(unsigned, nvrtcGetSupportedArchs, (int *archs)) \
    F(unsigned, nvrtcCreateProgram, \
      (TtNvrtcProgram *program, const char *source, const char *name, int header_count, \
       const char *const *headers, const char *const *header_names)) \
    F(unsigned, nvrtcDestroyProgram, (TtNvrtcProgram *program)) \
    F(unsigned, nvrtcAddNameExpression, (TtNvrtcProgram program, const char *expression)) \
    F(unsigned, nvrtcGetLoweredName, \
      (TtNvrtcProgram program, const char *expression, const char **name)) \
    F(unsigned, nvrtcCompileProgram, \
      (TtNvrtcProgram program, int count, const char *const *options)) \
    F(unsigned, nvrtcGetProgramLogSize, (TtNvrtcProgram program, size_t *size)) \
    F(unsigned, nvrtcGetProgramLog, (TtNvrtcProgram program, char *log)) \
    F(unsigned, nvrtcGetCUBINSize, (TtNvrtcProgram program, size_t *size)) \
    F(unsigned, nvrtcGetCUBIN, (TtNvrtcProgram program, char *cubin)) \
    F(unsigned, nvrtcGetPTXSize, (TtNvrtcProgram program, size_t *size)) \
    F(unsigned, nvrtcGetPTX, (TtNvrtcProgram program, char *ptx))
// clang-format on

#define TT_CONSTANT(name, value) TT_##name = (value),
enum { TT_CUDA_CONSTANTS(TT_CONSTANT) };
#undef TT_CONSTANT

#endif
