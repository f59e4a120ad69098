// The CUDA driver, which runs the cubins of `cuda` and `cuda-c`.
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "gpu/device/api/cuda.h"
#include "gpu/device/layout.h"
#include "gpu/device/worker/library.h"
#include "gpu/device/worker/worker.h"

typedef struct {
    struct {
        TT_CUDA_FUNCTIONS(TT_FUNCTION_FIELD)
    } api;
    TtWorker *worker;
    bool is_mock;
    int device;
    TtCuContext context;
    TtCuModule module;
    TtCuFunction function;
} Cuda;

static bool check(const Cuda *cuda, TtCuResult result, const char *call) {
    if (result == TT_CUDA_SUCCESS)
        return true;
    TtReply *reply = &cuda->worker->reply;
    reply->timed_out = result == TT_CUDA_ERROR_LAUNCH_TIMEOUT;
    reply->trapped = result == TT_CUDA_ERROR_ASSERT || result == TT_CUDA_ERROR_LAUNCH_FAILED ||
                     result == TT_CUDA_ERROR_ILLEGAL_INSTRUCTION;
    const char *name = NULL;
    if (!cuda->api.cuGetErrorName || cuda->api.cuGetErrorName(result, &name) != TT_CUDA_SUCCESS)
        name = NULL;
    return tt_fail(&reply->error, TT_FAILED, "%s failed with %s (%u)", call,
                   name ? name : "an unknown error", result);
}

#define CALL(cuda, name, arguments) check((cuda), (cuda)->api.name arguments, #name)

static bool start_driver(Cuda *cuda) {
    static const char *const names[] = {"libcuda.so.1", "libcuda.so", NULL};
    static const char *const functions[] = {TT_CUDA_FUNCTIONS(TT_FUNCTION_NAME) NULL};
    TtError *error = cuda->worker->error;
    void *library = tt_library_open("TILETEST_CUDA_LIBRARY", names, error);
    if (!library)
        return tt_error_hint(error, "%s NVIDIA's driver",
                             error->status == TT_FAILED ? "reinstall" : "it needs a GPU and");
    cuda->is_mock = tt_library_is_mock(library);
    // What cuInit says matters more than a function that is missing.
    bool complete = tt_library_bind(library, functions, &cuda->api, error);
    if (!cuda->api.cuInit)
        return false;
    TtCuResult result = cuda->api.cuInit(0);
    if (result == TT_CUDA_ERROR_STUB_LIBRARY) {
        tt_fail(error, TT_UNSUPPORTED, "libcuda is the toolkit's stub, not a driver");
        return tt_error_hint(error, "it needs a GPU and NVIDIA's driver");
    }
    if (result == TT_CUDA_ERROR_NO_DEVICE)
        return tt_fail(error, TT_UNSUPPORTED, "NVIDIA's driver sees no GPU");
    if (!check(cuda, result, "cuInit"))
        return tt_error_hint(error, "see whether nvidia-smi works");
    return complete;
}

static bool find_device(Cuda *cuda) {
    unsigned wanted = cuda->worker->job.device;
    int count = 0;
    if (!start_driver(cuda) || !CALL(cuda, cuDeviceGetCount, (&count)))
        return false;
    if (count <= 0 || wanted >= (unsigned)count)
        return tt_fail(cuda->worker->error, TT_UNSUPPORTED,
                       "there is no NVIDIA GPU %u: the driver sees %d", wanted, count);
    return CALL(cuda, cuDeviceGet, (&cuda->device, (int)wanted));
}

bool tt_cuda_probe_device(TtWorker *worker) {
    Cuda cuda = {.worker = worker};
    TtBackendInfo *found = worker->found;
    char name[96] = "";
    int major = 0, minor = 0;
    found->has_device =
        find_device(&cuda) && CALL(&cuda, cuDriverGetVersion, (&found->facts.driver)) &&
        CALL(&cuda, cuDeviceGetName, (name, sizeof name - 1, cuda.device)) &&
        CALL(&cuda, cuDeviceGetAttribute,
             (&major, TT_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, cuda.device)) &&
        CALL(&cuda, cuDeviceGetAttribute,
             (&minor, TT_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, cuda.device));
    found->executor = cuda.is_mock ? TT_EXECUTOR_MOCK : TT_EXECUTOR_HARDWARE;
    found->facts.sm = major * 10 + minor;
    if (found->has_device)
        snprintf(found->device, sizeof found->device, "%s (sm_%d)", name, found->facts.sm);
    return found->has_device;
}

// The device drops prints that do not fit its queue, which is small unless we say otherwise.
static bool load_kernel(Cuda *cuda, const char *name) {
    const TtWorker *worker = cuda->worker;
    return find_device(cuda) &&
           CALL(cuda, cuDevicePrimaryCtxRetain, (&cuda->context, cuda->device)) &&
           CALL(cuda, cuCtxSetCurrent, (cuda->context)) &&
           (!worker->job.prints ||
            CALL(cuda, cuCtxSetLimit, (TT_CU_LIMIT_PRINTF_FIFO_SIZE, TT_MAX_PROCESS_OUTPUT))) &&
           CALL(cuda, cuModuleLoadData, (&cuda->module, tt_text_string(&worker->program))) &&
           CALL(cuda, cuModuleGetFunction, (&cuda->function, cuda->module, name));
}

// After a sticky error these fail too, and the first error is the one to report.
static void unload_kernel(const Cuda *cuda) {
    if (cuda->module)
        cuda->api.cuModuleUnload(cuda->module);
    if (cuda->context)
        cuda->api.cuDevicePrimaryCtxRelease_v2(cuda->device);
}

static bool finish(const Cuda *cuda) {
    if (!CALL(cuda, cuCtxSynchronize, ()))
        return false;
    tt_worker_enter(cuda->worker, TT_STAGE_READ_BACK);
    return true;
}

static bool launch_batches(const Cuda *cuda, TtCuAddress image) {
    const TtDispatch *dispatch = &cuda->worker->job.dispatch;
    tt_worker_enter(cuda->worker, TT_STAGE_RUN);
    for (uint64_t first = 0; first < dispatch->blocks; first += dispatch->batch) {
        void *parameters[] = {&image, &first};
        if (!CALL(cuda, cuLaunchKernel,
                  (cuda->function, (unsigned)tt_batch_size(dispatch, first), 1, 1,
                   dispatch->threads, 1, 1, 0, NULL, parameters, NULL)))
            return false;
    }
    return finish(cuda);
}

bool tt_cuda_run_generated(TtWorker *worker) {
    Cuda cuda = {.worker = worker};
    TtText *memory = &worker->memory;
    TtCuAddress image = 0;
    bool ok = load_kernel(&cuda, TT_KERNEL_NAME) &&
              CALL(&cuda, cuMemAlloc_v2, (&image, worker->job.dispatch.device_bytes)) &&
              CALL(&cuda, cuMemcpyHtoD_v2, (image, memory->data, memory->length)) &&
              launch_batches(&cuda, image) &&
              CALL(&cuda, cuMemcpyDtoH_v2, (memory->data, image, memory->length));
    if (image)
        cuda.api.cuMemFree_v2(image);
    unload_kernel(&cuda);
    return ok;
}

static bool allocate(const Cuda *cuda, const TtLayout *layout) {
    for (size_t i = 0; i < layout->header.allocation_count; i++) {
        TtAllocation *allocation = &layout->allocations[i];
        TtCuAddress address = 0;
        if (!CALL(cuda, cuMemAlloc_v2, (&address, allocation->bytes ? allocation->bytes : 1)))
            return false;
        allocation->device_address = address;
    }
    return true;
}

static bool transfer(const Cuda *cuda, const TtLayout *layout, bool to_device) {
    for (size_t i = 0; i < layout->header.allocation_count; i++) {
        const TtAllocation *allocation = &layout->allocations[i];
        if (allocation->bytes == 0)
            continue;
        char *host = cuda->worker->memory.data + allocation->offset;
        TtCuAddress device = allocation->device_address;
        if (!(to_device ? CALL(cuda, cuMemcpyHtoD_v2, (device, host, allocation->bytes))
                        : CALL(cuda, cuMemcpyDtoH_v2, (host, device, allocation->bytes))))
            return false;
    }
    return true;
}

// Tile IR allows more blocks along y and z than a GPU may.
static bool grid_fits(const Cuda *cuda, const uint64_t grid[3]) {
    static const unsigned limits[] = {TT_CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X,
                                      TT_CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y,
                                      TT_CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z};
    for (int axis = 0; axis < 3; axis++) {
        int most = 0;
        if (!CALL(cuda, cuDeviceGetAttribute, (&most, limits[axis], cuda->device)))
            return false;
        if (most > 0 && grid[axis] > (uint64_t)most)
            return tt_fail(cuda->worker->error, TT_UNSUPPORTED,
                           "the grid has %" PRIu64 " blocks along %c, and the GPU allows %d",
                           grid[axis], "xyz"[axis], most);
    }
    return true;
}

// A tile kernel's grid counts tile blocks, and the cubin itself says how many threads each has.
// The driver reads as many of a parameter's low bytes as its type takes.
static bool launch_tiles(const Cuda *cuda, const TtLayout *layout) {
    const uint64_t *grid = layout->header.grid;
    void **parameters = calloc(layout->header.parameter_count + 1, sizeof *parameters);
    if (!parameters)
        return tt_fail_memory(cuda->worker->error);
    for (size_t i = 0; i < layout->header.parameter_count; i++)
        parameters[i] = &layout->parameters[i].bits;
    tt_worker_enter(cuda->worker, TT_STAGE_RUN);
    TtCuResult result =
        cuda->api.cuLaunchKernel(cuda->function, (unsigned)grid[0], (unsigned)grid[1],
                                 (unsigned)grid[2], 1, 1, 1, 0, NULL, parameters, NULL);
    free((void *)parameters);
    if (result == TT_CUDA_ERROR_INVALID_VALUE && !grid_fits(cuda, grid))
        return false;
    return check(cuda, result, "cuLaunchKernel") && finish(cuda);
}

static bool run_layout(TtWorker *worker, const TtLayout *layout) {
    Cuda cuda = {.worker = worker};
    bool ok = load_kernel(&cuda, layout->entry) && allocate(&cuda, layout);
    if (ok) {
        tt_layout_relocate(layout, worker->memory.data);
        ok = transfer(&cuda, layout, true) && launch_tiles(&cuda, layout) &&
             transfer(&cuda, layout, false);
        tt_layout_restore(layout, worker->memory.data);
    }
    for (size_t i = 0; cuda.context && i < layout->header.allocation_count; i++)
        if (layout->allocations[i].device_address)
            cuda.api.cuMemFree_v2(layout->allocations[i].device_address);
    unload_kernel(&cuda);
    return ok;
}

bool tt_cuda_run_bytecode(TtWorker *worker) {
    TtText packed = {0};
    TtLayout layout = {0};
    bool ok = tt_job_read(worker->folder, TT_LAYOUT_FILE, &packed, worker->error);
    if (ok)
        ok = tt_layout_view(&layout, &packed, worker->memory.length)
                 ? run_layout(worker, &layout)
                 : tt_fail(worker->error, TT_FAILED, "the layout of the launch is damaged");
    tt_text_free(&packed);
    return ok;
}
