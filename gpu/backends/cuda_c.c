// The back end `cuda-c`: generated CUDA C, NVRTC, and the driver.
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "gpu/backends/api/cuda.h"
#include "gpu/backends/nvidia.h"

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

static bool prepare(TtDeviceRun *run) {
    const TtBackendInfo *backend = run->backend;
    const char *gpu_name = run->options->gpu_name;
    if (!tt_generated_write(run, TT_DIALECT_CUDA) || !tt_nvidia_check_options(run) ||
        !name_source(run))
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
    tt_run_flag(run, "--fmad=false");
    if (run->options->opt_level != TT_OPT_DEFAULT)
        tt_run_flag(run, "--ptxas-options=-O%d", (int)run->options->opt_level - TT_OPT_0);
    if (run->options->device_debug)
        tt_run_flag(run, "--device-debug");
    else if (run->options->line_info || run->options->memcheck)
        tt_run_flag(run, "--generate-line-info");
    return tt_run_compile(run) && tt_dump(run, as_ptx ? "ptx" : "cubin", &run->exchange.program);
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

static bool build(const Nvrtc *nvrtc, TtNvrtcProgram program) {
    TtWorker *worker = nvrtc->worker;
    bool as_ptx = strstr(worker->job.flags, "=compute_") != NULL;
    TtArguments flags = {0};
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
    bool ok = build(&nvrtc, program);
    nvrtc.api.nvrtcDestroyProgram(&program);
    return ok;
}

const TtBackend tt_backend_cuda_c = {
    .name = "cuda-c",
    .route = "generated CUDA C through NVRTC, on an NVIDIA GPU",
    .profile = &tt_profile_cuda_c,
    .driver = TT_DRIVER_CUDA,
    .prepare = prepare,
    .execute = tt_generated_execute,
    .probe = probe,
    .compile = compile,
    .run = tt_nvidia_run_image,
};
