// What the back ends for NVIDIA's GPUs share: the driver, options, and where the tools are.
#ifndef TT_GPU_NVIDIA_H
#define TT_GPU_NVIDIA_H

#include "gpu/backends/api/cuda.h"
#include "gpu/backends/backends.h"
#include "gpu/backends/layout.h"

// What to compile for when there is neither a GPU nor --gpu-name. It has every type.
#define TT_SM_WITHOUT_DEVICE 100

// The facts of each such back end start with these.
typedef struct {
    int sm, driver; // 90 for sm_90, and 13000 for CUDA 13.0
} TtNvidiaDevice;

// Refuses a malformed --gpu-name, and options that NVIDIA's compilers do not take together.
bool tt_nvidia_check_options(TtDeviceRun *run);
// Adds `--gpu-name sm_N` to the flags.
void tt_nvidia_flag_gpu_name(TtDeviceRun *run);

// How a compiler's kernels print a failed assert, on one line.
typedef struct {
    const char *before_block, *before_message, *after_message;
} TtAssertFormat;

// A whole `execute`, on the allocations of layout.h.
bool tt_nvidia_execute_layout(TtDeviceRun *run, const char *compiler, const TtAssertFormat *format);

// The rest is for a worker.

typedef struct {
    struct {
        TT_CUDA_FUNCTIONS(TT_FUNCTION_FIELD)
    } api;
    void *library;
    TtWorker *worker;
    bool is_mock;
    int device;
    TtCuContext context;
    TtCuModule module;
    TtCuFunction function;
} TtCuda;

bool tt_cuda_check(const TtCuda *cuda, TtCuResult result, const char *call);
#define TT_CUDA_CALL(cuda, name, arguments) tt_cuda_check((cuda), (cuda)->api.name arguments, #name)
// Takes 0 too.
void tt_cuda_free(const TtCuda *cuda, TtCuAddress address);

// Launches the loaded function, and ends with tt_cuda_finish_grid on what the driver said.
typedef bool TtCudaLaunch(const TtCuda *cuda, const TtDeviceLayout *layout);
bool tt_cuda_finish_grid(const TtCuda *cuda, const uint64_t grid[3], TtCuResult result,
                         const char *call);

// Looks for the device, and then for the back end's compiler.
bool tt_nvidia_probe(TtWorker *worker, bool (*probe_compiler)(TtWorker *));
// These run the worker's program: on an image, and on the allocations of layout.h.
bool tt_nvidia_run_image(TtWorker *worker);
bool tt_nvidia_run_layout(TtWorker *worker, TtCudaLaunch *launch);

// Calls `accept` on each file that matches, until it returns true: in CUDA toolkits, and then in
// the `nvidia` folder of Python's packages. Both patterns are for glob().
bool tt_nvidia_search(const char *in_toolkit, const char *in_package,
                      bool (*accept)(void *context, const char *path), void *context);

#endif
