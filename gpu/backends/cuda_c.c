// The back end `cuda-c`: generated or hand-written CUDA C, NVRTC, and the driver.
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "gpu/backends/api/cuda.h"
#include "gpu/backends/nvidia.h"
#include "gpu/backends/source.h"
#include "gpu/source/nvrtc.h"
#include "ir/base/file.h"

typedef struct {
    TtNvidiaDevice device;
    int nvrtc_sm; // the newest that NVRTC knows, and no newer than the device
} NvrtcFacts;
TT_FACTS_FIT(NvrtcFacts);
#define FACTS(info) TT_FACTS(NvrtcFacts, info)

// Debug information points at the dumped source.
static bool name_source(TtDeviceRun *run) {
    TtWorkerJob *job = &run->exchange.job;
    TtText path = {0};
    bool ok = tt_dump_name(run, "cu", &path);
    snprintf(job->source_name, sizeof job->source_name, "%s", tt_text_string(&path));
    tt_text_free(&path);
    return ok;
}

static bool compile_program(TtDeviceRun *run) {
    const TtBackendInfo *backend = run->backend;
    const char *gpu_name = run->options->gpu_name;
    if (!tt_nvidia_check_options(run) || !name_source(run))
        return false;
    bool as_ptx =
        !gpu_name && backend->has_device && FACTS(backend)->nvrtc_sm != FACTS(backend)->device.sm;
    if (as_ptx)
        tt_text_printf(&run->outcome->explanation,
                       "this NVRTC does not know sm_%d, so the driver compiles its PTX\n",
                       FACTS(backend)->device.sm);
    if (gpu_name)
        tt_run_flag(run, "--gpu-architecture=%s", gpu_name);
    else
        tt_run_flag(run, "--gpu-architecture=%s_%d", as_ptx ? "compute" : "sm",
                    FACTS(backend)->nvrtc_sm);
    tt_run_flag(run, "%s", run->options->source ? "--std=c++17" : "--fmad=false");
    if (run->options->opt_level != TT_OPT_DEFAULT)
        tt_run_flag(run, "--ptxas-options=-O%d", (int)run->options->opt_level - TT_OPT_0);
    if (run->options->device_debug)
        tt_run_flag(run, "--device-debug");
    else if (run->options->line_info || run->options->memcheck)
        tt_run_flag(run, "--generate-line-info");
    return tt_run_compile(run) && tt_dump(run, as_ptx ? "ptx" : "cubin", &run->exchange.program);
}

// The program's first line is a comment that holds an expression for the kernel. What comes back
// ends in a NUL and the name that the driver knows the kernel by.
static bool prepare_source(TtDeviceRun *run) {
    TtReadSource read = {0};
    TtText *program = &run->exchange.program;
    bool ok = tt_source_open(run, &read);
    if (ok) {
        tt_text_printf(program, "//&%s\n", tt_text_string(&read.outline.expression));
        ok = tt_source_for_nvrtc(read.expansion.whole.data, &read.outline, program, run->error) &&
             tt_dump(run, "cu", program) && compile_program(run);
    }
    if (ok) {
        const char *start = tt_text_string(program), *name = start + program->length;
        while (name > start && name[-1])
            name--;
        tt_source_pack(run, &read, name);
    }
    tt_read_source_free(&read);
    return ok;
}

static bool prepare(TtDeviceRun *run) {
    if (run->options->source)
        return prepare_source(run);
    return tt_generated_write(run, TT_DIALECT_CUDA) && compile_program(run);
}

// ---- In the worker ----

typedef struct {
    struct {
        TT_NVRTC_FUNCTIONS(TT_FUNCTION_FIELD)
    } api;
    void *library;
    int major, minor;
    TtWorker *worker;
} Nvrtc;

static bool check(const Nvrtc *nvrtc, unsigned result, const char *call) {
    return result == TT_NVRTC_SUCCESS || tt_fail(nvrtc->worker->error, TT_FAILED, "%s failed: %s",
                                                 call, nvrtc->api.nvrtcGetErrorString(result));
}

#define CALL(nvrtc, name, arguments) check((nvrtc), (nvrtc)->api.name arguments, #name)

static bool load(Nvrtc *nvrtc, const char *name) {
    static const char *const functions[] = {TT_NVRTC_FUNCTIONS(TT_FUNCTION_NAME) NULL};
    TtError *error = nvrtc->worker->error;
    nvrtc->library = tt_library_open(NULL, (const char *[]){name, NULL}, error);
    return nvrtc->library && tt_library_bind(nvrtc->library, functions, &nvrtc->api, error) &&
           CALL(nvrtc, nvrtcVersion, (&nvrtc->major, &nvrtc->minor));
}

// The newest architecture that is no newer than `sm`, or 0.
static int newest_architecture(const Nvrtc *nvrtc, int sm) {
    int architectures[256], count = 0, newest = 0;
    if (!CALL(nvrtc, nvrtcGetNumSupportedArchs, (&count)) || count > (int)TT_COUNT(architectures) ||
        !CALL(nvrtc, nvrtcGetSupportedArchs, (architectures)))
        return 0;
    for (int i = 0; i < count; i++)
        if (architectures[i] <= sm && architectures[i] > newest)
            newest = architectures[i];
    return newest;
}

static bool suits_device(const Nvrtc *nvrtc) {
    TtBackendInfo *found = nvrtc->worker->found;
    TtError *error = nvrtc->worker->error;
    int sm = found->has_device ? FACTS(found)->device.sm : TT_SM_WITHOUT_DEVICE;
    int driver_major = FACTS(found)->device.driver / 1000;
    FACTS(found)->nvrtc_sm = newest_architecture(nvrtc, sm);
    if (FACTS(found)->nvrtc_sm && (!found->has_device || nvrtc->major <= driver_major))
        return true;
    tt_fail(error, TT_UNSUPPORTED, "NVRTC %d.%d is too new for this %s", nvrtc->major, nvrtc->minor,
            FACTS(found)->nvrtc_sm ? "driver" : "GPU");
    return tt_error_hint(error,
                         "install an older one, as with `pip install nvidia-cuda-nvrtc-cu%d`",
                         driver_major == 11 ? 11 : 12);
}

// A library that exists but does not serve leaves its reason in the worker's error.
static bool accept_library(void *context, const char *name) {
    Nvrtc nvrtc = {.worker = context};
    TtWorker *worker = nvrtc.worker;
    TtError before = *worker->error;
    bool loaded = load(&nvrtc, name);
    if (!nvrtc.library && worker->error->status == TT_UNSUPPORTED)
        *worker->error = before;
    Dl_info place = {0};
    if (!loaded || !suits_device(&nvrtc) || !dladdr(dlsym(nvrtc.library, "nvrtcVersion"), &place))
        return false;
    snprintf(worker->found->toolchain, sizeof worker->found->toolchain, "NVRTC %d.%d", nvrtc.major,
             nvrtc.minor);
    if (tt_library_is_mock(nvrtc.library))
        worker->found->executor = TT_EXECUTOR_MOCK;
    return tt_tool_record(worker, place.dli_fname);
}

static bool search(TtWorker *worker) {
    static const char *const names[] = {"libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so.11.2",
                                        "libnvrtc.so"};
    const char *chosen = tt_setting("TILETEST_NVRTC_LIBRARY");
    tt_fail(worker->error, TT_UNSUPPORTED, "%s was not found", chosen ? chosen : "NVRTC");
    tt_error_hint(worker->error,
                  "install NVRTC with `pip install nvidia-cuda-nvrtc` or a CUDA toolkit");
    if (chosen)
        return accept_library(worker, chosen);
    for (size_t i = 0; i < TT_COUNT(names); i++)
        if (accept_library(worker, names[i]))
            return true;
    return tt_nvidia_search("lib*/libnvrtc.so.*", "*/lib/libnvrtc.so.*", accept_library, worker);
}

static bool probe_nvrtc(TtWorker *worker) {
    worker->found->can_compile = search(worker);
    return worker->found->can_compile;
}

static bool probe(TtWorker *worker) {
    return tt_nvidia_probe(worker, probe_nvrtc);
}

// NVRTC asks for this by name alone, which fails unless its folder is on the loader's path.
static void load_builtins(const Nvrtc *nvrtc, const char *library) {
    const char *slash = strrchr(library, '/');
    TtText path = {0};
    tt_text_printf(&path, "%.*slibnvrtc-builtins.so.%d.%d", slash ? (int)(slash + 1 - library) : 0,
                   library, nvrtc->major, nvrtc->minor);
    if (!path.failed)
        dlopen(path.data, RTLD_NOW | RTLD_LOCAL);
    tt_text_free(&path);
}

// NVRTC hands over each product through a pair of calls: its size, then its bytes.
static bool fetch(const Nvrtc *nvrtc, TtNvrtcProgram program,
                  unsigned (*get_size)(TtNvrtcProgram, size_t *),
                  unsigned (*get)(TtNvrtcProgram, char *), TtText *out) {
    size_t size = 0;
    if (!check(nvrtc, get_size(program, &size), "asking NVRTC for a size"))
        return false;
    char *bytes = calloc(size + 1, 1);
    bool ok = bytes ? check(nvrtc, get(program, bytes), "asking NVRTC for its output")
                    : tt_fail_memory(nvrtc->worker->error);
    if (ok)
        tt_text_append(out, bytes, size);
    free(bytes);
    return ok && (!out->failed || tt_fail_memory(nvrtc->worker->error));
}

static bool build(const Nvrtc *nvrtc, TtNvrtcProgram program, TtArguments flags) {
    TtWorker *worker = nvrtc->worker;
    bool as_ptx = strstr(worker->job.flags, "=compute_") != NULL;
    tt_arguments_add_flags(&flags, &worker->job);
    unsigned result = nvrtc->api.nvrtcCompileProgram(program, flags.count, flags.items);
    TtText log = {0};
    bool ok = fetch(nvrtc, program, nvrtc->api.nvrtcGetProgramLogSize,
                    nvrtc->api.nvrtcGetProgramLog, &log);
    fputs(tt_text_string(&log), stderr);
    if (result != TT_NVRTC_SUCCESS)
        ok = tt_fail_with_log(worker->error, nvrtc->api.nvrtcGetErrorString(result),
                              tt_text_string(&log));
    tt_text_free(&log);
    return ok &&
           fetch(nvrtc, program, as_ptx ? nvrtc->api.nvrtcGetPTXSize : nvrtc->api.nvrtcGetCUBINSize,
                 as_ptx ? nvrtc->api.nvrtcGetPTX : nvrtc->api.nvrtcGetCUBIN, &worker->memory);
}

// Headers such as cuda_fp16.h lie near the library, in a toolkit and in NVIDIA's Python packages.
static bool build_source(const Nvrtc *nvrtc, TtNvrtcProgram program) {
    static const char *const folders[] = {"../include", "../../cuda_runtime/include"};
    TtWorker *worker = nvrtc->worker;
    const char *library = worker->job.backend.compiler, *name = NULL;
    const char *comment = tt_text_string(&worker->program);
    char includes[TT_COUNT(folders)][sizeof worker->job.backend.compiler + 64];
    TtArguments flags = {0};
    for (size_t i = 0; i < TT_COUNT(folders); i++) {
        snprintf(includes[i], sizeof includes[i], "--include-path=%.*s%s",
                 (int)tt_path_folder_length(library), library, folders[i]);
        tt_arguments_add(&flags, includes[i]);
    }
    comment += strspn(comment, "/");
    char *expression = strndup(comment, strcspn(comment, "\n"));
    bool ok = (expression || tt_fail_memory(worker->error)) &&
              CALL(nvrtc, nvrtcAddNameExpression, (program, expression)) &&
              build(nvrtc, program, flags) &&
              CALL(nvrtc, nvrtcGetLoweredName, (program, expression, &name));
    free(expression);
    if (ok) {
        tt_text_putc(&worker->memory, '\0');
        tt_text_puts(&worker->memory, name);
    }
    return ok && (!worker->memory.failed || tt_fail_memory(worker->error));
}

static bool compile(TtWorker *worker) {
    const char *library = worker->job.backend.compiler;
    Nvrtc nvrtc = {.worker = worker};
    TtNvrtcProgram program = NULL;
    if (!load(&nvrtc, library))
        return false;
    load_builtins(&nvrtc, library);
    if (!CALL(&nvrtc, nvrtcCreateProgram,
              (&program, tt_text_string(&worker->program), worker->job.source_name, 0, NULL, NULL)))
        return false;
    bool ok = worker->job.has_source ? build_source(&nvrtc, program)
                                     : build(&nvrtc, program, (TtArguments){0});
    nvrtc.api.nvrtcDestroyProgram(&program);
    return ok;
}

static bool size_shared_memory(const TtCuda *cuda, const TtSourceBinding *binding, int *bytes) {
    int declared = 0;
    if (!binding->dynamic_count)
        return true;
    if (!TT_CUDA_CALL(cuda, cuFuncGetAttribute,
                      (&declared, TT_CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, cuda->function)))
        return false;
    *bytes = binding->shared_bytes ? (int)binding->shared_bytes : TT_CUDA_SHARED_BYTES - declared;
    return declared + *bytes <= TT_CUDA_SHARED_BYTES ||
           TT_CUDA_CALL(
               cuda, cuFuncSetAttribute,
               (cuda->function, TT_CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, *bytes));
}

static bool launch_source(const TtCuda *cuda, const TtDeviceLayout *layout) {
    TtSourceJob job = {0};
    const TtSourceBinding *binding = &job.launch.binding;
    int shared = 0;
    bool ok = tt_source_job_read(cuda->worker, &job) && size_shared_memory(cuda, binding, &shared);
    tt_text_free(&job.packed);
    if (!ok)
        return false;
    alignas(16) uint8_t values[TT_SOURCE_VALUE_BYTES];
    void *parameters[TT_MAX_SOURCE_ARGUMENTS];
    tt_source_values(binding, layout, values);
    for (uint32_t i = 0; i < binding->argument_count; i++)
        parameters[i] = values + binding->arguments[i].slot.offset;
    const uint64_t *grid = layout->header.grid;
    const uint32_t *threads = binding->threads;
    tt_worker_enter(cuda->worker, TT_STAGE_RUN);
    TtCuResult result = cuda->api.cuLaunchKernel(
        cuda->function, (unsigned)grid[0], (unsigned)grid[1], (unsigned)grid[2], threads[0],
        threads[1], threads[2], (unsigned)shared, NULL, parameters, NULL);
    return tt_cuda_finish_grid(cuda, grid, result, "cuLaunchKernel");
}

static bool run(TtWorker *worker) {
    return worker->job.has_source ? tt_nvidia_run_layout(worker, launch_source)
                                  : tt_nvidia_run_image(worker);
}

const TtBackend tt_backend_cuda_c = {
    .name = "cuda-c",
    .route = "generated CUDA C through NVRTC, on an NVIDIA GPU",
    .profile = &tt_profile_cuda_c,
    .driver = TT_DRIVER_CUDA,
    .sources = 1 << TT_DIALECT_CUDA,
    .prepare = prepare,
    .execute = tt_source_or_generated_execute,
    .probe = probe,
    .compile = compile,
    .run = run,
};
