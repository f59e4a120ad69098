// The back end `opencl`, on a GPU if there is one, otherwise on a CPU runtime such as PoCL.
#include <dlfcn.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "gpu/backends/api/opencl.h"
#include "gpu/backends/backends.h"

#define INSTALL_HINT "install your GPU's OpenCL driver, or PoCL for the CPU (pocl-opencl-icd)"

enum { MAX_PLATFORMS = 16, MAX_DEVICES = 64, USUAL_GROUP_MEMORY = 32768 };

typedef struct {
    bool reports_faults; // whatever the runtime says is a fault, as with Oclgrind
} OpenClFacts;
TT_FACTS_FIT(OpenClFacts);
#define FACTS(info) TT_FACTS(OpenClFacts, info)

// In the order that --device counts them.
typedef enum { OTHER_GPU, GPU_WITH_OWN_BACKEND, NOT_A_GPU, RANK_COUNT } Rank;

typedef struct {
    struct {
        TT_OPENCL_FUNCTIONS(TT_FUNCTION_FIELD)
    } api;
    TtWorker *worker;
    bool is_mock;
    TtClDevice device;
    Rank rank;
    TtClContext context;
    TtClQueue queue;
    TtText built; // the flags and the source of `kernel`, which the next launch may have too
    TtClProgram program;
    TtClKernel kernel;
    TtClBuffer buffer;
    int32_t status; // of the last call that returned an object
} OpenCl;

static bool check(const OpenCl *cl, int32_t status, const char *call) {
    return status == TT_CL_SUCCESS ||
           tt_fail(cl->worker->error, TT_FAILED, "%s failed with error %" PRId32, call, status);
}

#define CALL(cl, name, arguments) check((cl), (cl)->api.name arguments, #name)
#define CREATE(cl, field, name, arguments)                                                         \
    ((cl)->field = (cl)->api.name arguments, check((cl), (cl)->status, #name))

static bool load(OpenCl *cl) {
    static const char *const names[] = {"libOpenCL.so.1", "libOpenCL.so",
                                        "/System/Library/Frameworks/OpenCL.framework/OpenCL", NULL};
    static const char *const functions[] = {TT_OPENCL_FUNCTIONS(TT_FUNCTION_NAME) NULL};
    TtError *error = cl->worker->error;
    // The `oclgrind` command preloads its runtime.
    void *library = dlsym(RTLD_DEFAULT, functions[0])
                        ? dlopen(NULL, RTLD_NOW)
                        : tt_library_open("TILETEST_OPENCL_LIBRARY", names, error);
    if (!library)
        return tt_error_hint(error, INSTALL_HINT);
    cl->is_mock = tt_library_is_mock(library);
    return tt_library_bind(library, functions, &cl->api, error);
}

// Both leave zeros where the device has no answer.
static uint64_t device_number(const OpenCl *cl, TtClDevice device, uint32_t what) {
    uint64_t value = 0;
    cl->api.clGetDeviceInfo(device, what, sizeof value, &value, NULL);
    return value;
}

static bool device_text_has(const OpenCl *cl, TtClDevice device, uint32_t what, const char *word) {
    char text[16384] = "";
    cl->api.clGetDeviceInfo(device, what, sizeof text - 1, text, NULL);
    return strstr(text, word) != NULL;
}

// Oclgrind claims every type at once.
static Rank rank_of(const OpenCl *cl, TtClDevice device) {
    if (device_number(cl, device, TT_CL_DEVICE_TYPE) & TT_CL_DEVICE_TYPE_CPU ||
        device_text_has(cl, device, TT_CL_DEVICE_NAME, "Oclgrind") ||
        device_text_has(cl, device, TT_CL_DEVICE_NAME, "llvmpipe") ||
        device_text_has(cl, device, TT_CL_DEVICE_NAME, "Emulation"))
        return NOT_A_GPU;
#ifdef __APPLE__
    return GPU_WITH_OWN_BACKEND;
#else
    return device_text_has(cl, device, TT_CL_DEVICE_VENDOR, "NVIDIA") ? GPU_WITH_OWN_BACKEND
                                                                      : OTHER_GPU;
#endif
}

// A platform that fails spoils the list only if no other has a device.
static bool list_devices(const OpenCl *cl, TtClDevice devices[MAX_DEVICES], uint32_t *count) {
    const uint64_t types =
        TT_CL_DEVICE_TYPE_CPU | TT_CL_DEVICE_TYPE_GPU | TT_CL_DEVICE_TYPE_ACCELERATOR;
    TtClPlatform platforms[MAX_PLATFORMS];
    uint32_t platform_count = 0;
    int32_t status = cl->api.clGetPlatformIDs(MAX_PLATFORMS, platforms, &platform_count);
    if (status == TT_CL_PLATFORM_NOT_FOUND_KHR)
        return true;
    if (!check(cl, status, "clGetPlatformIDs"))
        return false;
    bool ok = true;
    for (uint32_t i = 0; i < platform_count && i < MAX_PLATFORMS && *count < MAX_DEVICES; i++) {
        uint32_t room = MAX_DEVICES - *count, more = 0;
        status = cl->api.clGetDeviceIDs(platforms[i], types, room, devices + *count, &more);
        if (status == TT_CL_SUCCESS)
            *count += more < room ? more : room;
        else if (status != TT_CL_DEVICE_NOT_FOUND)
            ok = check(cl, status, "clGetDeviceIDs");
    }
    return ok || *count > 0;
}

static bool find_device(OpenCl *cl) {
    TtClDevice devices[MAX_DEVICES];
    uint32_t count = 0, seen = 0;
    unsigned wanted = cl->worker->job.device;
    if (!load(cl) || !list_devices(cl, devices, &count))
        return false;
    for (cl->rank = OTHER_GPU; cl->rank < RANK_COUNT; cl->rank++) {
        for (uint32_t i = 0; i < count; i++) {
            cl->device = devices[i];
            if (rank_of(cl, cl->device) == cl->rank && seen++ == wanted)
                return true;
        }
    }
    tt_fail(cl->worker->error, TT_UNSUPPORTED, "there is no OpenCL device %u: %" PRIu32 " found",
            wanted, count);
    return count == 0 && tt_error_hint(cl->worker->error, INSTALL_HINT);
}

static bool probe(TtWorker *worker) {
    OpenCl cl = {.worker = worker};
    TtBackendInfo *found = worker->found;
    TtClPlatform platform = NULL;
    char name[1024] = "", version[1024] = "";
    if (!find_device(&cl) ||
        !CALL(&cl, clGetDeviceInfo, (cl.device, TT_CL_DEVICE_NAME, sizeof name - 1, name, NULL)) ||
        !CALL(&cl, clGetDeviceInfo,
              (cl.device, TT_CL_DEVICE_PLATFORM, sizeof(TtClPlatform), &platform, NULL)) ||
        !CALL(&cl, clGetPlatformInfo,
              (platform, TT_CL_PLATFORM_VERSION, sizeof version - 1, version, NULL)))
        return false;
    snprintf(found->device, sizeof found->device, "%.*s", (int)sizeof found->device - 1, name);
    snprintf(found->toolchain, sizeof found->toolchain, "%.*s", (int)sizeof found->toolchain - 1,
             version);
    found->has_device = found->can_compile = true;
    found->executor = cl.is_mock             ? TT_EXECUTOR_MOCK
                      : cl.rank == NOT_A_GPU ? TT_EXECUTOR_CPU_RUNTIME
                                             : TT_EXECUTOR_HARDWARE;
    uint64_t local = device_number(&cl, cl.device, TT_CL_DEVICE_LOCAL_MEM_SIZE);
    found->limits.group_memory = local < USUAL_GROUP_MEMORY ? local : USUAL_GROUP_MEMORY;
    found->limits.no_f64 = !device_text_has(&cl, cl.device, TT_CL_DEVICE_EXTENSIONS, "cl_khr_fp64");
    found->limits.no_64_bit_atomics =
        !device_text_has(&cl, cl.device, TT_CL_DEVICE_EXTENSIONS, "cl_khr_int64_base_atomics");
    found->limits.inexact_division =
        !(device_number(&cl, cl.device, TT_CL_DEVICE_SINGLE_FP_CONFIG) &
          TT_CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT);
    found->is_second_route = cl.rank == GPU_WITH_OWN_BACKEND;
    // On a GPU, PoCL leaves barriers to the hardware.
    found->limits.fragile_barriers = cl.rank == NOT_A_GPU && strstr(version, "PoCL");
    FACTS(found)->reports_faults = strstr(name, "Oclgrind") != NULL;
    return true;
}

static bool report_build_failure(const OpenCl *cl, int32_t status) {
    size_t size = 0;
    cl->api.clGetProgramBuildInfo(cl->program, cl->device, TT_CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
    char *log = calloc(size + 1, 1);
    if (!log)
        return tt_fail_memory(cl->worker->error);
    cl->api.clGetProgramBuildInfo(cl->program, cl->device, TT_CL_PROGRAM_BUILD_LOG, size, log,
                                  NULL);
    char what[64];
    snprintf(what, sizeof what, "clBuildProgram failed with error %" PRId32, status);
    fputs(log, stderr);
    tt_fail_with_log(cl->worker->error, what, log);
    free(log);
    return false;
}

static bool compile(OpenCl *cl) {
    TtWorker *worker = cl->worker;
    const char *source = tt_text_string(&worker->program);
    tt_worker_enter(worker, TT_STAGE_COMPILE);
    if (!CREATE(cl, program, clCreateProgramWithSource,
                (cl->context, 1, &source, NULL, &cl->status)))
        return false;
    int32_t status =
        cl->api.clBuildProgram(cl->program, 1, &cl->device, worker->job.flags, NULL, NULL);
    if (status != TT_CL_SUCCESS)
        return report_build_failure(cl, status);
    return CREATE(cl, kernel, clCreateKernel, (cl->program, TT_KERNEL_NAME, &cl->status));
}

static bool check_limits(const OpenCl *cl) {
    const TtDispatch *dispatch = &cl->worker->job.dispatch;
    size_t threads = 0;
    return CALL(cl, clGetKernelWorkGroupInfo,
                (cl->kernel, cl->device, TT_CL_KERNEL_WORK_GROUP_SIZE, sizeof threads, &threads,
                 NULL)) &&
           tt_dispatch_fits(dispatch, threads,
                            device_number(cl, cl->device, TT_CL_DEVICE_MAX_MEM_ALLOC_SIZE),
                            cl->worker->error);
}

// Oclgrind takes whatever lies past the host's last write for uninitialised, even once the kernel
// has written it. So the blocks' scratch is sent too.
static bool send_image(const OpenCl *cl) {
    const TtWorker *worker = cl->worker;
    size_t bytes = worker->job.dispatch.device_bytes;
    void *padded = bytes > worker->memory.length ? calloc(bytes, 1) : NULL;
    if (bytes > worker->memory.length && !padded)
        return tt_fail_memory(worker->error);
    const void *image =
        padded ? memcpy(padded, worker->memory.data, worker->memory.length) : worker->memory.data;
    bool sent = CALL(cl, clEnqueueWriteBuffer,
                     (cl->queue, cl->buffer, TT_CL_TRUE, 0, bytes, image, 0, NULL, NULL));
    free(padded);
    return sent;
}

static bool upload(OpenCl *cl) {
    TtWorker *worker = cl->worker;
    tt_worker_enter(worker, TT_STAGE_LOAD);
    return check_limits(cl) &&
           CREATE(cl, buffer, clCreateBuffer,
                  (cl->context, TT_CL_MEM_READ_WRITE, worker->job.dispatch.device_bytes, NULL,
                   &cl->status)) &&
           send_image(cl) &&
           CALL(cl, clSetKernelArg, (cl->kernel, 0, sizeof(TtClBuffer), &cl->buffer));
}

static bool run_batches(const OpenCl *cl) {
    TtWorker *worker = cl->worker;
    const TtDispatch *dispatch = &worker->job.dispatch;
    tt_worker_enter(worker, TT_STAGE_RUN);
    for (uint64_t first = 0; first < dispatch->blocks; first += dispatch->batch) {
        size_t local = dispatch->threads, global = local * tt_batch_size(dispatch, first);
        if (!CALL(cl, clSetKernelArg, (cl->kernel, 1, sizeof first, &first)) ||
            !CALL(cl, clEnqueueNDRangeKernel,
                  (cl->queue, cl->kernel, 1, NULL, &global, &local, 0, NULL, NULL)))
            return false;
    }
    if (!CALL(cl, clFinish, (cl->queue)))
        return false;
    tt_worker_enter(worker, TT_STAGE_READ_BACK);
    return CALL(cl, clEnqueueReadBuffer,
                (cl->queue, cl->buffer, TT_CL_TRUE, 0, worker->memory.length, worker->memory.data,
                 0, NULL, NULL));
}

static bool open_context(OpenCl *cl) {
    return find_device(cl) &&
           CREATE(cl, context, clCreateContext, (NULL, 1, &cl->device, NULL, NULL, &cl->status)) &&
           CREATE(cl, queue, clCreateCommandQueue, (cl->context, cl->device, 0, &cl->status));
}

static void release_kernel(OpenCl *cl) {
    if (cl->kernel)
        cl->api.clReleaseKernel(cl->kernel);
    if (cl->program)
        cl->api.clReleaseProgram(cl->program);
    cl->kernel = NULL;
    cl->program = NULL;
    tt_text_free(&cl->built);
}

static void release_context(void *state) {
    OpenCl *cl = state;
    release_kernel(cl);
    if (cl->queue)
        cl->api.clReleaseCommandQueue(cl->queue);
    if (cl->context)
        cl->api.clReleaseContext(cl->context);
}

// Even from a driver's cache, a build takes far longer than a small launch. An OpenCL 1.2 program
// has no variables that one launch could leave to the next.
static bool find_kernel(OpenCl *cl) {
    const TtWorker *worker = cl->worker;
    TtText wanted = {0};
    tt_text_printf(&wanted, "%s\n%s", worker->job.flags, tt_text_string(&worker->program));
    if (wanted.failed || strcmp(wanted.data, tt_text_string(&cl->built)) == 0) {
        bool ok = !wanted.failed || tt_fail_memory(worker->error);
        tt_text_free(&wanted);
        return ok;
    }
    release_kernel(cl);
    cl->built = wanted;
    return compile(cl);
}

static bool compile_or_run(TtWorker *worker) {
    OpenCl *cl = tt_worker_driver(worker, sizeof *cl, release_context);
    if (!cl)
        return false;
    cl->worker = worker;
    bool ok = (cl->context || open_context(cl)) && find_kernel(cl) &&
              (worker->job.task != TT_TASK_RUN || (upload(cl) && run_batches(cl)));
    worker->is_spent = cl->buffer && cl->api.clReleaseMemObject(cl->buffer) != TT_CL_SUCCESS;
    cl->buffer = NULL;
    return ok;
}

// OpenCL compiles as it loads, and its drivers keep caches of their own.
static bool prepare(TtDeviceRun *run) {
    if (!tt_generated_write(run, TT_DIALECT_OPENCL))
        return false;
    tt_run_flag(run, "-cl-std=CL1.2 -w");
    // Oclgrind does not know all the instructions that its own optimiser makes.
    if (FACTS(run->backend)->reports_faults)
        tt_run_flag(run, "-cl-opt-disable");
    if (run->backend->limits.inexact_division)
        tt_text_puts(&run->outcome->explanation, "integer code does f32 division and square roots, "
                                                 "which this device cannot round correctly\n");
    else
        tt_run_flag(run, "-cl-fp32-correctly-rounded-divide-sqrt");
    return !run->options->compile_only || tt_run_task(run, TT_TASK_COMPILE);
}

static bool execute(TtDeviceRun *run) {
    bool ok = tt_generated_execute(run);
    const TtExchange *exchange = &run->exchange;
    if (!FACTS(run->backend)->reports_faults || !exchange->streams.err.length ||
        !exchange->reply.finished || exchange->reply.error.status != TT_OK)
        return ok;
    run->outcome->stage = TT_STAGE_RUN;
    const char *report = exchange->streams.err.data;
    report += strspn(report, "\n");
    return tt_fail(run->error, TT_FAILED, "%s reports: %.*s", run->backend->device,
                   (int)strcspn(report, "\n"), report);
}

const TtBackend tt_backend_opencl = {
    .name = "opencl",
    .route = "generated OpenCL C, on any OpenCL device",
    .profile = &tt_profile_opencl,
    .driver = TT_DRIVER_OPENCL,
    .prepare = prepare,
    .execute = execute,
    .probe = probe,
    .compile = compile_or_run,
    .run = compile_or_run,
};
