// The back end `triton`: an imported kernel's own TTIR, Triton's compiler, and the driver. A launch
// is set up as Triton's launcher sets it up.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "gpu/backends/nvidia.h"
#include "gpu/generate/embedded.h"
#include "ir/core/analyse.h"

#define SCRIPT "triton_compile.py"

enum { MOST_RANK = 5, STATIC_SHARED_LIMIT = 48 << 10, MOST_PORTABLE_CLUSTER = 8 };

// What the script writes after the cubin: these, and then one Kernel.
typedef struct {
    uint32_t parameter; // the base; `rank` sizes and `rank` strides follow it
    uint32_t type, element_bytes, swizzle, nan_padding, fp4_padded;
    uint32_t rank, box[MOST_RANK]; // innermost first
} TensorMap;

typedef struct {
    uint32_t parameter_count, map_count;
    uint32_t threads, ctas, shared_bytes, scratch_bytes, is_cooperative;
} Kernel;

TT_FACTS_FIT(TtNvidiaDevice);

// ---- In the caller's process ----

static bool choose_flags(TtDeviceRun *run) {
    const TtBackendOptions *options = run->options;
    if (!tt_nvidia_check_options(run))
        return false;
    tt_nvidia_flag_gpu_name(run);
    if (options->device_debug)
        tt_run_flag(run, "--device-debug");
    else if (options->opt_level != TT_OPT_DEFAULT)
        tt_run_flag(run, "--opt-level %d", (int)options->opt_level - TT_OPT_0);
    return true;
}

static bool prepare(TtDeviceRun *run) {
    const TtModule *module = run->launch->module;
    if (module->language != TT_TRITON || !module->origin.length)
        return tt_fail(run->error, TT_UNSUPPORTED, "Triton's compiler takes only unchanged TTIR");
    TtText *program = &run->exchange.program, path = {0};
    tt_text_append(program, module->origin.data, module->origin.length);
    bool ok = choose_flags(run) && tt_override(run, "ttir", program, &path) &&
              (run->outcome->overridden || tt_dump(run, "ttir", program)) && tt_run_compile(run) &&
              tt_dump(run, "cubin", program);
    tt_text_free(&path);
    return ok;
}

static bool execute(TtDeviceRun *run) {
    // CUDA prints "FILE:LINE: FUNCTION: block: [X,Y,Z], thread: [...] Assertion `TEXT` failed."
    static const TtAssertFormat assert_format = {": block: [", "] Assertion `", "` failed."};
    bool ok = tt_nvidia_execute_layout(run, "Triton", &assert_format);
    // Each thread prints the lanes that it holds, so a lane may appear many times.
    run->outcome->prints_overflowed |= run->exchange.job.prints;
    return ok;
}

// ---- Compiling ----

// The rest of the line that starts with `label`, or NULL.
static const char *after_label(const TtText *said, const char *label, int *length) {
    const char *text = tt_text_string(said), *at = strstr(text, label);
    if (!at || (at > text && at[-1] != '\n'))
        return NULL;
    at += strlen(label);
    *length = (int)strcspn(at, "\n");
    return at;
}

// MLIR says `error: `. Otherwise the cause is the last line of Python's traceback.
static bool explain_failure(TtWorker *worker, const TtText *said) {
    int length = 0;
    const char *text = tt_text_string(said), *reason = after_label(said, "unsupported: ", &length);
    if (reason)
        return tt_fail(worker->error, TT_UNSUPPORTED, "%.*s", length, reason);
    if (!strstr(text, "error: "))
        for (const char *end; (end = strchr(text, '\n')) && end[1];)
            text = end + 1;
    return *text && tt_fail_with_log(worker->error, "Triton failed", text);
}

// Without files, the script identifies Triton.
static bool run_script(TtWorker *worker, const char *python, const char *source, const char *output,
                       TtText *said) {
    const char *script = tt_embedded_triton_compile_py;
    TtText path = {0};
    TtArguments arguments = {0};
    // Or a Python that tiletest's switch has started would stop its compiler after TTIR.
    unsetenv("TILETEST_ENABLED");
    bool ok = tt_job_path(&path, worker->folder, SCRIPT, worker->error) &&
              tt_job_write(worker->folder, SCRIPT, script, strlen(script), worker->error);
    if (ok) {
        tt_arguments_add(&arguments, python);
        tt_arguments_add(&arguments, path.data);
        tt_arguments_add_flags(&arguments, &worker->job);
        if (source) {
            tt_arguments_add(&arguments, source);
            tt_arguments_add(&arguments, "-o");
            tt_arguments_add(&arguments, output);
        }
        ok = tt_tool_run(arguments.items, said, worker->error) || explain_failure(worker, said);
    }
    tt_text_free(&path);
    return ok;
}

static bool record(TtWorker *worker, const char *python, const TtText *said) {
    int version_length = 0, path_length = 0;
    const char *version = after_label(said, "found: ", &version_length);
    const char *path = after_label(said, "at: ", &path_length);
    if (!version || !path)
        return tt_fail(worker->error, TT_FAILED, "%s did not say which Triton it has", python);
    if (!tt_tool_record(worker, python))
        return false;
    TtBackendInfo *found = worker->found;
    char package[sizeof found->compiler];
    snprintf(package, sizeof package, "%.*s", path_length, path);
    tt_tool_stamp(worker, package);
    snprintf(found->toolchain, sizeof found->toolchain, "%.*s", version_length, version);
    found->can_compile = true;
    return true;
}

static bool probe_compiler(TtWorker *worker) {
    const char *chosen = tt_setting("TILETEST_PYTHON"), *name = chosen ? chosen : "python3";
    TtText python = {0}, said = {0};
    bool ok = (tt_program_find(name, &python) ||
               tt_fail(worker->error, TT_UNSUPPORTED, "there is no program %s", name)) &&
              run_script(worker, python.data, NULL, NULL, &said) &&
              record(worker, python.data, &said);
    tt_text_free(&python);
    tt_text_free(&said);
    return ok || tt_error_hint(worker->error,
                               "`pip install -U triton`, or name a Python in TILETEST_PYTHON");
}

static bool probe(TtWorker *worker) {
    return tt_nvidia_probe(worker, probe_compiler);
}

static bool compile(TtWorker *worker) {
    const char *folder = worker->folder;
    TtError *error = worker->error;
    TtText source = {0}, output = {0}, said = {0};
    bool ok =
        tt_job_path(&source, folder, "kernel.ttir", error) &&
        tt_job_path(&output, folder, "compiled", error) &&
        tt_job_write(folder, "kernel.ttir", worker->program.data, worker->program.length, error) &&
        run_script(worker, worker->job.backend.compiler, source.data, output.data, &said) &&
        tt_job_read(folder, "compiled", &worker->memory, error);
    fputs(tt_text_string(&said), stderr);
    tt_text_free(&source);
    tt_text_free(&output);
    tt_text_free(&said);
    return ok;
}

// ---- Running ----

typedef struct {
    struct {
        TT_CUDA_12_FUNCTIONS(TT_FUNCTION_FIELD)
    } api;
    const TtCuda *cuda;
    const TtDeviceLayout *layout;
    Kernel kernel;
    const char *maps; // unaligned
} Launcher;

#define CALL(launcher, name, arguments)                                                            \
    tt_cuda_check((launcher)->cuda, (launcher)->api.name arguments, #name)

static bool read_kernel(Launcher *launcher) {
    TtWorker *worker = launcher->cuda->worker;
    const TtText *program = &worker->program;
    Kernel *kernel = &launcher->kernel;
    size_t end = program->length - sizeof *kernel;
    if (program->length >= sizeof *kernel)
        memcpy(kernel, program->data + end, sizeof *kernel);
    if (!kernel->ctas || kernel->map_count > end / sizeof(TensorMap))
        return tt_fail(worker->error, TT_FAILED, "the compiled kernel is damaged");
    launcher->maps = program->data + end - kernel->map_count * sizeof(TensorMap);
    return kernel->parameter_count == launcher->layout->header.parameter_count ||
           tt_fail(worker->error, TT_FAILED, "the compiled kernel does not take these parameters");
}

static bool encode(const Launcher *launcher, const TensorMap *map, TtCuTensorMap *out) {
    static const uint32_t every_element[MOST_RANK] = {1, 1, 1, 1, 1};
    uint64_t rank = map->rank, sizes[MOST_RANK] = {0}, strides[MOST_RANK] = {0};
    if (rank > MOST_RANK || map->parameter + 2 * rank >= launcher->kernel.parameter_count)
        return tt_fail(launcher->cuda->worker->error, TT_UNSUPPORTED,
                       "a descriptor is not followed by its shape and strides");
    const TtDeviceParameter *base = &launcher->layout->parameters[map->parameter];
    // The driver takes axes from the innermost, whose stride it leaves out.
    for (uint64_t axis = 0; axis < rank; axis++) {
        sizes[axis] = base[rank - axis].bits;
        if (axis > 0)
            strides[axis - 1] = base[2 * rank - axis].bits * map->element_bytes;
    }
    sizes[0] *= map->fp4_padded ? 2 : 1;
    void *address;
    memcpy((void *)&address, &base->bits, sizeof address);
    if (!CALL(launcher, cuTensorMapEncodeTiled,
              ((struct CUtensorMap_st *)out, map->type, map->rank, address, sizes, strides,
               map->box, every_element, TT_CU_TENSOR_MAP_INTERLEAVE_NONE, map->swizzle,
               TT_CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
               map->nan_padding ? TT_CU_TENSOR_MAP_FLOAT_OOB_FILL_NAN_REQUEST_ZERO_FMA
                                : TT_CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE)))
        return false;
    // Triton and CUTLASS clear this bit for a small tensor, to avoid a fault of these drivers.
    enum { LAST_FAULTY_DRIVER = 13010, SMALL_BYTES = 128 << 10, FAULTY_BIT = 21 };
    uint64_t last = (sizes[0] - 1) * map->element_bytes;
    for (uint64_t axis = 1; axis < rank; axis++)
        last += (sizes[axis] - 1) * strides[axis - 1];
    int driver = TT_FACTS(TtNvidiaDevice, &launcher->cuda->worker->job.backend)->driver;
    if (driver <= LAST_FAULTY_DRIVER && last + 1 < SMALL_BYTES)
        out->opaque[1] &= ~(UINT64_C(1) << FAULTY_BIT);
    return true;
}

static bool allow_resources(const Launcher *launcher) {
    const TtCuda *cuda = launcher->cuda;
    const Kernel *kernel = &launcher->kernel;
    int most = 0;
    if (kernel->shared_bytes > STATIC_SHARED_LIMIT) {
        unsigned limit = TT_CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN;
        if (!TT_CUDA_CALL(cuda, cuDeviceGetAttribute, (&most, limit, cuda->device)))
            return false;
        if (kernel->shared_bytes > (uint32_t)most)
            return tt_fail(cuda->worker->error, TT_UNSUPPORTED,
                           "the kernel needs %u bytes of shared memory, and the GPU has %d",
                           kernel->shared_bytes, most);
        if (!TT_CUDA_CALL(cuda, cuFuncSetAttribute,
                          (cuda->function, TT_CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                           (int)kernel->shared_bytes)))
            return false;
    }
    return kernel->ctas <= MOST_PORTABLE_CLUSTER ||
           TT_CUDA_CALL(
               cuda, cuFuncSetAttribute,
               (cuda->function, TT_CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1));
}

// A program is a cluster of blocks along x.
static bool dispatch(const Launcher *launcher, void **parameters) {
    const Kernel *kernel = &launcher->kernel;
    const uint64_t *grid = launcher->layout->header.grid;
    if (grid[0] * kernel->ctas > INT32_MAX)
        return tt_fail(launcher->cuda->worker->error, TT_UNSUPPORTED, "the grid is too wide");
    TtCuLaunchAttribute attributes[2] = {0};
    TtCuLaunchConfig config = {
        .grid = {(unsigned)grid[0] * kernel->ctas, (unsigned)grid[1], (unsigned)grid[2]},
        .block = {kernel->threads, 1, 1},
        .shared_bytes = kernel->shared_bytes,
        .attributes = attributes};
    if (kernel->is_cooperative)
        attributes[config.attribute_count++] =
            (TtCuLaunchAttribute){.id = TT_CU_LAUNCH_ATTRIBUTE_COOPERATIVE, .value = {1}};
    if (kernel->ctas > 1)
        attributes[config.attribute_count++] = (TtCuLaunchAttribute){
            .id = TT_CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, .value = {kernel->ctas, 1, 1}};
    tt_worker_enter(launcher->cuda->worker, TT_STAGE_RUN);
    TtCuResult result = launcher->api.cuLaunchKernelEx((const struct CUlaunchConfig_st *)&config,
                                                       launcher->cuda->function, parameters, NULL);
    return tt_cuda_finish_grid(launcher->cuda, grid, result, "cuLaunchKernelEx");
}

// Triton adds two parameters: scratch memory for each block, and some for a profiler.
static bool bind_and_dispatch(const Launcher *launcher, void **parameters, TtCuTensorMap *maps) {
    const TtCuda *cuda = launcher->cuda;
    const Kernel *kernel = &launcher->kernel;
    const uint64_t *grid = launcher->layout->header.grid;
    for (uint32_t i = 0; i < kernel->parameter_count; i++)
        parameters[i] = &launcher->layout->parameters[i].bits;
    for (uint32_t i = 0; i < kernel->map_count; i++) {
        TensorMap map;
        memcpy(&map, launcher->maps + i * sizeof map, sizeof map);
        if (!encode(launcher, &map, &maps[i]))
            return false;
        parameters[map.parameter] = &maps[i];
    }
    TtCuAddress scratch = 0, none = 0;
    parameters[kernel->parameter_count] = &scratch;
    parameters[kernel->parameter_count + 1] = &none;
    size_t bytes = grid[0] * grid[1] * grid[2] * kernel->ctas * kernel->scratch_bytes;
    bool ok = (!bytes || TT_CUDA_CALL(cuda, cuMemAlloc_v2, (&scratch, bytes))) &&
              dispatch(launcher, parameters);
    tt_cuda_free(cuda, scratch);
    return ok;
}

static bool launch(const TtCuda *cuda, const TtDeviceLayout *layout) {
    static const char *const functions[] = {TT_CUDA_12_FUNCTIONS(TT_FUNCTION_NAME) NULL};
    TtError *error = cuda->worker->error;
    Launcher launcher = {.cuda = cuda, .layout = layout};
    if (!tt_library_bind(cuda->library, functions, &launcher.api, error) ||
        !read_kernel(&launcher) || !allow_resources(&launcher))
        return false;
    void **parameters = calloc((size_t)launcher.kernel.parameter_count + 2, sizeof *parameters);
    TtCuTensorMap *maps =
        aligned_alloc(_Alignof(TtCuTensorMap), (launcher.kernel.map_count + 1) * sizeof *maps);
    bool ok =
        parameters && maps ? bind_and_dispatch(&launcher, parameters, maps) : tt_fail_memory(error);
    free((void *)parameters);
    free(maps);
    return ok;
}

static bool run_kernel(TtWorker *worker) {
    return tt_nvidia_run_layout(worker, launch);
}

const TtBackend tt_backend_triton = {
    .name = "triton",
    .route = "TTIR through Triton's compiler, on an NVIDIA GPU",
    .profile = &tt_profile_triton,
    .driver = TT_DRIVER_CUDA,
    .input = TT_INPUT_ORIGIN,
    .prepare = prepare,
    .execute = execute,
    .probe = probe,
    .compile = compile,
    .run = run_kernel,
};
