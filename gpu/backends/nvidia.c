#include "gpu/backends/nvidia.h"

#include <glob.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ir/core/analyse.h"

enum { GUARD_BYTES = 4096 };

// ---- Options ----

static bool is_gpu_name(const char *name) {
    size_t digits = strncmp(name, "sm_", 3) == 0 ? strspn(name + 3, "0123456789") : 0;
    return digits >= 2 && digits <= 3 && name[3 + digits] == '\0';
}

bool tt_nvidia_check_options(TtDeviceRun *run) {
    const TtBackendOptions *options = run->options;
    if (options->gpu_name && !is_gpu_name(options->gpu_name)) {
        tt_fail(run->error, TT_BAD_INPUT, "`%s` is not the name of a GPU architecture",
                options->gpu_name);
        return tt_error_hint(run->error, "write it as in --gpu-name sm_90");
    }
    if (options->device_debug && options->opt_level > TT_OPT_0) {
        tt_fail(run->error, TT_BAD_INPUT, "--device-debug needs optimisation level 0");
        return tt_error_hint(run->error, "drop --opt-level, or use --lineinfo");
    }
    return true;
}

void tt_nvidia_flag_gpu_name(TtDeviceRun *run) {
    const TtBackendInfo *backend = run->backend;
    if (run->options->gpu_name)
        tt_run_flag(run, "--gpu-name %s", run->options->gpu_name);
    else
        tt_run_flag(run, "--gpu-name sm_%d",
                    backend->has_device ? TT_FACTS(TtNvidiaDevice, backend)->sm
                                        : TT_SM_WITHOUT_DEVICE);
}

// ---- A launch on real pointers ----

typedef struct {
    const char *message;
    size_t length;
    const TtOp *op;
} AssertSearch;

static bool until_assert_message(void *context, TtOp *op) {
    AssertSearch *search = context;
    const TtString *message = &op->attributes.string;
    if (op->kind == TT_OP_ASSERT && message->length >= search->length &&
        strncmp(search->message, message->data, message->length) == 0)
        search->op = op;
    return !search->op;
}

static bool read_assert(TtDeviceRun *run, const TtAssertFormat *format) {
    TtOutcome *outcome = run->outcome;
    char *at = strstr(tt_text_string(&outcome->log), format->before_block);
    const char *message = at ? strstr(at, format->before_message) : NULL;
    if (!run->exchange.reply.trapped || !message)
        return false;
    at += strlen(format->before_block);
    for (int axis = 0; axis < 3; axis++)
        outcome->assert_block[axis] = (uint32_t)strtoul(at + (*at == ','), &at, 10);
    message += strlen(format->before_message);
    size_t length = strcspn(message, "\n"), after = strlen(format->after_message);
    AssertSearch search = {message, length < after ? 0 : length - after, NULL};
    tt_region_walk(&run->launch->entry->body, until_assert_message, &search);
    outcome->assert_failed = true;
    outcome->assert_op = outcome->fault_op = search.op;
    snprintf(outcome->fault, sizeof outcome->fault,
             "an assert failed in block (%" PRIu32 ",%" PRIu32 ",%" PRIu32 "): %.*s",
             outcome->assert_block[0], outcome->assert_block[1], outcome->assert_block[2],
             (int)search.length, message);
    return true;
}

static void describe(TtDeviceRun *run, const char *compiler, size_t guard) {
    const TtLaunch *launch = run->launch;
    tt_text_printf(&run->description,
                   "grid %" PRIu32 ",%" PRIu32 ",%" PRIu32
                   "; %s chooses the threads and where tiles live\n",
                   launch->grid[0], launch->grid[1], launch->grid[2], compiler);
    for (size_t i = 0; i < launch->buffer_count; i++)
        tt_text_printf(&run->description,
                       "buffer %s: %zu bytes, with %zu guard bytes at each end\n",
                       launch->buffers[i].name, launch->buffers[i].bytes, guard);
}

bool tt_nvidia_execute_layout(TtDeviceRun *run, const char *compiler,
                              const TtAssertFormat *format) {
    TtExchange *exchange = &run->exchange;
    TtOutcome *outcome = run->outcome;
    // Guard bytes would hide a stray access from compute-sanitizer.
    size_t guard = run->options->memcheck ? 0 : GUARD_BYTES;
    describe(run, compiler, guard);
    tt_layout_pack(run->launch, guard, &exchange->layout, &exchange->input);
    exchange->job.prints = tt_region_has(&run->launch->entry->body, TT_PROP_OUTPUT);
    if (!tt_run_task(run, TT_TASK_RUN))
        return run->error->status == TT_FAILED && read_assert(run, format);
    // Tools that attach to the worker write there too, so a silent kernel gets no prints.
    if (exchange->job.prints && exchange->streams.out.length)
        tt_text_append(&outcome->prints.text, exchange->streams.out.data,
                       exchange->streams.out.length);
    outcome->prints_overflowed = exchange->streams.truncated;
    return tt_layout_unpack(run->launch, guard, &exchange->output, outcome, run->error);
}

// ---- The driver ----

bool tt_cuda_check(const TtCuda *cuda, TtCuResult result, const char *call) {
    if (result == TT_CUDA_SUCCESS)
        return true;
    TtWorkerReply *reply = &cuda->worker->reply;
    reply->timed_out = result == TT_CUDA_ERROR_LAUNCH_TIMEOUT;
    reply->trapped = result == TT_CUDA_ERROR_ASSERT || result == TT_CUDA_ERROR_LAUNCH_FAILED ||
                     result == TT_CUDA_ERROR_ILLEGAL_INSTRUCTION;
    const char *name = NULL;
    if (!cuda->api.cuGetErrorName || cuda->api.cuGetErrorName(result, &name) != TT_CUDA_SUCCESS)
        name = NULL;
    return tt_fail(&reply->error, TT_FAILED, "%s failed with %s (%u)", call,
                   name ? name : "an unknown error", result);
}

static bool start_driver(TtCuda *cuda) {
    static const char *const names[] = {"libcuda.so.1", "libcuda.so", NULL};
    static const char *const functions[] = {TT_CUDA_FUNCTIONS(TT_FUNCTION_NAME) NULL};
    TtError *error = cuda->worker->error;
    void *library = tt_library_open("TILETEST_CUDA_LIBRARY", names, error);
    if (!library)
        return tt_error_hint(error, "%s NVIDIA's driver",
                             error->status == TT_FAILED ? "reinstall" : "it needs a GPU and");
    cuda->library = library;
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
    if (!tt_cuda_check(cuda, result, "cuInit"))
        return tt_error_hint(error, "see whether nvidia-smi works");
    return complete;
}

static bool find_device(TtCuda *cuda) {
    unsigned wanted = cuda->worker->job.device;
    int count = 0;
    if (!start_driver(cuda) || !TT_CUDA_CALL(cuda, cuDeviceGetCount, (&count)))
        return false;
    if (count <= 0 || wanted >= (unsigned)count)
        return tt_fail(cuda->worker->error, TT_UNSUPPORTED,
                       "there is no NVIDIA GPU %u: the driver sees %d", wanted, count);
    return TT_CUDA_CALL(cuda, cuDeviceGet, (&cuda->device, (int)wanted));
}

static bool probe_device(TtWorker *worker) {
    TtCuda cuda = {.worker = worker};
    TtBackendInfo *found = worker->found;
    TtNvidiaDevice *device = TT_FACTS(TtNvidiaDevice, found);
    char name[96] = "";
    int major = 0, minor = 0;
    found->has_device =
        find_device(&cuda) && TT_CUDA_CALL(&cuda, cuDriverGetVersion, (&device->driver)) &&
        TT_CUDA_CALL(&cuda, cuDeviceGetName, (name, sizeof name - 1, cuda.device)) &&
        TT_CUDA_CALL(&cuda, cuDeviceGetAttribute,
                     (&major, TT_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, cuda.device)) &&
        TT_CUDA_CALL(&cuda, cuDeviceGetAttribute,
                     (&minor, TT_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, cuda.device));
    found->executor = cuda.is_mock ? TT_EXECUTOR_MOCK : TT_EXECUTOR_HARDWARE;
    device->sm = major * 10 + minor;
    if (found->has_device)
        snprintf(found->device, sizeof found->device, "%s (sm_%d)", name, device->sm);
    return found->has_device;
}

// The device's problem comes first, but the compiler is looked for either way: it may be enough.
bool tt_nvidia_probe(TtWorker *worker, bool (*probe_compiler)(TtWorker *)) {
    if (probe_device(worker))
        return probe_compiler(worker);
    if (worker->job.stop_without_device)
        return false;
    TtError device = *worker->error;
    if (!probe_compiler(worker)) {
        const TtError compiler = *worker->error;
        tt_fail(worker->error, device.status, "%s; and %s", device.message, compiler.message);
        return tt_error_hint(worker->error, "%s%s%s", device.hint,
                             *device.hint && *compiler.hint ? "; " : "", compiler.hint);
    }
    *worker->error = device;
    return false;
}

static void release_context(void *state) {
    const TtCuda *cuda = state;
    if (cuda->context)
        cuda->api.cuDevicePrimaryCtxRelease_v2(cuda->device);
}

// The device drops prints that do not fit its queue, which is small unless we say otherwise. That
// cannot be said once any kernel has printed, so it is said for all.
static bool open_context(TtCuda *cuda) {
    return find_device(cuda) &&
           TT_CUDA_CALL(cuda, cuDevicePrimaryCtxRetain, (&cuda->context, cuda->device)) &&
           TT_CUDA_CALL(cuda, cuCtxSetCurrent, (cuda->context)) &&
           TT_CUDA_CALL(cuda, cuCtxSetLimit, (TT_CU_LIMIT_PRINTF_FIFO_SIZE, TT_MAX_PROCESS_OUTPUT));
}

// The worker's driver with its context current, or NULL.
static TtCuda *enter_context(TtWorker *worker) {
    TtCuda *cuda = tt_worker_driver(worker, sizeof *cuda, release_context);
    if (!cuda)
        return NULL;
    cuda->worker = worker;
    return cuda->context || open_context(cuda) ? cuda : NULL;
}

// Each launch loads its module anew, and so starts with fresh globals.
static bool load_kernel(TtCuda *cuda, const char *name) {
    return TT_CUDA_CALL(cuda, cuModuleLoadData,
                        (&cuda->module, tt_text_string(&cuda->worker->program))) &&
           TT_CUDA_CALL(cuda, cuModuleGetFunction, (&cuda->function, cuda->module, name));
}

// After a sticky error these two fail too, and the first error is the one to report.
static void unload_kernel(TtCuda *cuda) {
    if (cuda->module && cuda->api.cuModuleUnload(cuda->module) != TT_CUDA_SUCCESS)
        cuda->worker->is_spent = true;
    cuda->module = NULL;
}

void tt_cuda_free(const TtCuda *cuda, TtCuAddress address) {
    if (address && cuda->api.cuMemFree_v2(address) != TT_CUDA_SUCCESS)
        cuda->worker->is_spent = true;
}

static bool finish(const TtCuda *cuda) {
    if (!TT_CUDA_CALL(cuda, cuCtxSynchronize, ()))
        return false;
    tt_worker_enter(cuda->worker, TT_STAGE_READ_BACK);
    return true;
}

// A block that waited for one which the device has no room for would wait for ever.
static bool fit_batch(const TtCuda *cuda) {
    TtDispatch *dispatch = &cuda->worker->job.dispatch;
    int each = 0, processors = 0;
    if (!dispatch->waits)
        return true;
    if (!TT_CUDA_CALL(cuda, cuOccupancyMaxActiveBlocksPerMultiprocessor,
                      (&each, cuda->function, (int)dispatch->threads, 0)) ||
        !TT_CUDA_CALL(cuda, cuDeviceGetAttribute,
                      (&processors, TT_CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, cuda->device)))
        return false;
    int64_t resident = (int64_t)each * processors;
    if (resident > 0 && (uint64_t)resident < dispatch->batch)
        dispatch->batch = cuda->worker->reply.resident_blocks = (uint32_t)resident;
    return true;
}

static bool launch_batches(const TtCuda *cuda, TtCuAddress image) {
    const TtDispatch *dispatch = &cuda->worker->job.dispatch;
    tt_worker_enter(cuda->worker, TT_STAGE_RUN);
    for (uint64_t first = 0; first < dispatch->blocks; first += dispatch->batch) {
        void *parameters[] = {&image, &first};
        if (!TT_CUDA_CALL(cuda, cuLaunchKernel,
                          (cuda->function, (unsigned)tt_batch_size(dispatch, first), 1, 1,
                           dispatch->threads, 1, 1, 0, NULL, parameters, NULL)))
            return false;
    }
    return finish(cuda);
}

bool tt_nvidia_run_image(TtWorker *worker) {
    TtCuda *cuda = enter_context(worker);
    if (!cuda)
        return false;
    TtText *memory = &worker->memory;
    TtCuAddress image = 0;
    bool ok = load_kernel(cuda, TT_KERNEL_NAME) && fit_batch(cuda) &&
              TT_CUDA_CALL(cuda, cuMemAlloc_v2, (&image, worker->job.dispatch.device_bytes)) &&
              TT_CUDA_CALL(cuda, cuMemcpyHtoD_v2, (image, memory->data, memory->length)) &&
              launch_batches(cuda, image) &&
              TT_CUDA_CALL(cuda, cuMemcpyDtoH_v2, (memory->data, image, memory->length));
    tt_cuda_free(cuda, image);
    unload_kernel(cuda);
    return ok;
}

static bool allocate(const TtCuda *cuda, const TtDeviceLayout *layout) {
    for (size_t i = 0; i < layout->header.allocation_count; i++) {
        TtDeviceAllocation *allocation = &layout->allocations[i];
        TtCuAddress address = 0;
        if (!TT_CUDA_CALL(cuda, cuMemAlloc_v2,
                          (&address, allocation->bytes ? allocation->bytes : 1)))
            return false;
        allocation->device_address = address;
    }
    return true;
}

static bool transfer(const TtCuda *cuda, const TtDeviceLayout *layout, bool to_device) {
    for (size_t i = 0; i < layout->header.allocation_count; i++) {
        const TtDeviceAllocation *allocation = &layout->allocations[i];
        if (allocation->bytes == 0)
            continue;
        char *host = cuda->worker->memory.data + allocation->offset;
        TtCuAddress device = allocation->device_address;
        if (!(to_device ? TT_CUDA_CALL(cuda, cuMemcpyHtoD_v2, (device, host, allocation->bytes))
                        : TT_CUDA_CALL(cuda, cuMemcpyDtoH_v2, (host, device, allocation->bytes))))
            return false;
    }
    return true;
}

// Tile IR allows more blocks along y and z than a GPU may.
static bool grid_fits(const TtCuda *cuda, const uint64_t grid[3]) {
    static const unsigned limits[] = {TT_CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X,
                                      TT_CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y,
                                      TT_CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z};
    for (int axis = 0; axis < 3; axis++) {
        int most = 0;
        if (!TT_CUDA_CALL(cuda, cuDeviceGetAttribute, (&most, limits[axis], cuda->device)))
            return false;
        if (most > 0 && grid[axis] > (uint64_t)most)
            return tt_fail(cuda->worker->error, TT_UNSUPPORTED,
                           "the grid has %" PRIu64 " blocks along %c, and the GPU allows %d",
                           grid[axis], "xyz"[axis], most);
    }
    return true;
}

bool tt_cuda_finish_grid(const TtCuda *cuda, const uint64_t grid[3], TtCuResult result,
                         const char *call) {
    if (result == TT_CUDA_ERROR_INVALID_VALUE && !grid_fits(cuda, grid))
        return false;
    return tt_cuda_check(cuda, result, call) && finish(cuda);
}

static bool run_layout(TtWorker *worker, const TtDeviceLayout *layout, TtCudaLaunch *launch) {
    TtCuda *cuda = enter_context(worker);
    if (!cuda)
        return false;
    bool ok = load_kernel(cuda, layout->entry) && allocate(cuda, layout);
    if (ok) {
        tt_layout_relocate(layout, worker->memory.data);
        ok = transfer(cuda, layout, true) && launch(cuda, layout) && transfer(cuda, layout, false);
        tt_layout_restore(layout, worker->memory.data);
    }
    for (size_t i = 0; i < layout->header.allocation_count; i++)
        tt_cuda_free(cuda, layout->allocations[i].device_address);
    unload_kernel(cuda);
    return ok;
}

bool tt_nvidia_run_layout(TtWorker *worker, TtCudaLaunch *launch) {
    TtText packed = {0};
    TtDeviceLayout layout = {0};
    bool ok = tt_job_read(worker->folder, TT_LAYOUT_FILE, &packed, worker->error);
    if (ok)
        ok = tt_layout_view(&layout, &packed, worker->memory.length)
                 ? run_layout(worker, &layout, launch)
                 : tt_fail(worker->error, TT_FAILED, "the layout of the launch is damaged");
    tt_text_free(&packed);
    return ok;
}

// ---- Where the tools are ----

typedef struct {
    bool (*accept)(void *context, const char *path);
    void *context;
} Visitor;

// The folder is taken literally. Later names go first, as they are likely to be newer versions.
static bool search_folder(const Visitor *visitor, const char *folder, size_t length,
                          const char *middle, const char *pattern) {
    TtText whole = {0};
    for (size_t i = 0; i < length; i++) {
        if (strchr("*?[\\", folder[i]))
            tt_text_putc(&whole, '\\');
        tt_text_putc(&whole, folder[i]);
    }
    tt_text_printf(&whole, "%s/%s", middle, pattern);
    glob_t matches = {0};
    bool accepted = false;
    if (!whole.failed && glob(whole.data, 0, NULL, &matches) == 0)
        for (size_t i = matches.gl_pathc; !accepted && i-- > 0;)
            accepted = visitor->accept(visitor->context, matches.gl_pathv[i]);
    globfree(&matches);
    tt_text_free(&whole);
    return accepted;
}

static bool search_toolkits(const Visitor *visitor, const char *pattern) {
    static const char *const variables[] = {"CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"};
    static const char *const usual[] = {"/usr/local/cuda", "/usr/local/cuda-*", "/opt/cuda"};
    for (size_t i = 0; i < TT_COUNT(variables); i++) {
        const char *folder = tt_setting(variables[i]);
        if (folder && search_folder(visitor, folder, strlen(folder), "", pattern))
            return true;
    }
    for (size_t i = 0; i < TT_COUNT(usual); i++)
        if (search_folder(visitor, "", 0, usual[i], pattern))
            return true;
    return false;
}

// From a wheel, we lie in the same site-packages as NVIDIA's packages.
static bool search_beside_us(const Visitor *visitor, const char *pattern) {
    static const char packages[] = "-packages";
    TtText self = {0};
    const char *end = tt_program_self(&self) ? strstr(self.data, "-packages/") : NULL;
    bool accepted =
        end && search_folder(visitor, self.data, (size_t)(end - self.data) + strlen(packages),
                             "/nvidia", pattern);
    tt_text_free(&self);
    return accepted;
}

// Only absolute entries count, which leaves out the current folder.
static bool search_python(const Visitor *visitor, const char *pattern) {
    const char *const arguments[] = {"python3", "-c", "import sys; print(*sys.path, sep='\\n')",
                                     NULL};
    TtText said = {0};
    TtError ignored;
    bool accepted = false;
    const char *line = tt_tool_run(arguments, &said, &ignored) ? tt_text_string(&said) : "";
    while (*line && !accepted) {
        size_t length = strcspn(line, "\n");
        accepted = *line == '/' && search_folder(visitor, line, length, "/nvidia", pattern);
        line += length + (line[length] == '\n');
    }
    tt_text_free(&said);
    return accepted;
}

bool tt_nvidia_search(const char *in_toolkit, const char *in_package,
                      bool (*accept)(void *context, const char *path), void *context) {
    Visitor visitor = {accept, context};
    const char *environment = tt_setting("VIRTUAL_ENV");
    return search_toolkits(&visitor, in_toolkit) || search_beside_us(&visitor, in_package) ||
           (environment && search_folder(&visitor, environment, strlen(environment),
                                         "/lib/python3*/site-packages/nvidia", in_package)) ||
           search_python(&visitor, in_package);
}
