// The back ends by name, and which of them this machine has.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "gpu/backends/backends.h"

static const TtBackend *const table[] = {
    &tt_backend_cuda,     &tt_backend_metal,     &tt_backend_cuda_c, &tt_backend_opencl,
    &tt_backend_cuda_emu, &tt_backend_metal_emu, &tt_backend_triton};
_Static_assert(TT_COUNT(table) == TT_BACKEND_COUNT, "TT_BACKEND_COUNT counts the table's rows");

const TtBackend *tt_backend_at(size_t index) {
    return table[index];
}

const TtBackend *tt_backend_named(const char *name, size_t length) {
    for (size_t i = 0; i < TT_BACKEND_COUNT; i++)
        if (strlen(table[i]->name) == length && memcmp(table[i]->name, name, length) == 0)
            return table[i];
    return NULL;
}

const char *tt_executor_name(TtExecutor executor) {
    static const char *const names[] = {"hardware", "cpu-runtime", "emulation", "mock",
                                        "no-device"};
    return names[executor];
}

static bool probe(const TtBackend *kind, bool stop_without_device, const TtBackendOptions *options,
                  TtBackendInfo *info, TtError *error) {
    TtExchange exchange = {.job = {.task = TT_TASK_PROBE,
                                   .backend.kind = kind,
                                   .device = options->device,
                                   .stop_without_device = stop_without_device}};
    bool ok = tt_exchange_run(&exchange, options, error);
    const TtError *problem = &exchange.reply.error;
    *info = exchange.reply.backend;
    info->kind = kind;
    if (!info->has_device)
        info->executor = TT_EXECUTOR_NONE;
    info->state = problem->status == TT_OK            ? TT_BACKEND_READY
                  : problem->status == TT_UNSUPPORTED ? TT_BACKEND_MISSING
                                                      : TT_BACKEND_BROKEN;
    snprintf(info->problem, sizeof info->problem, "%.*s", (int)sizeof info->problem - 1,
             problem->message);
    snprintf(info->hint, sizeof info->hint, "%.*s", (int)sizeof info->hint - 1, problem->hint);
    tt_exchange_free(&exchange);
    return ok;
}

bool tt_backend_probe(const TtBackend *kind, const TtBackendOptions *options, TtBackendInfo *info,
                      TtError *error) {
    return probe(kind, false, options, info, error);
}

// Loading an OpenCL runtime can cost more than a whole small diff, so first ask the kernel.
static bool may_have_opencl_gpu(void) {
    static const char *const nodes[] = {"/dev/dri",   "/dev/kfd",      "/dev/dxg",
                                        "/dev/mali0", "/dev/kgsl-3d0", "/dev/nvidiactl"};
    for (size_t i = 0; i < TT_COUNT(nodes); i++)
        if (access(nodes[i], F_OK) == 0)
            return true;
    return getenv("TILETEST_OPENCL_LIBRARY") != NULL;
}

// Without tileiras, or on a GPU that is too old for it, NVRTC still reaches the device.
static bool probe_nvidia(const TtBackendOptions *options, TtBackendInfo *info, TtError *error) {
    if (!probe(&tt_backend_cuda, true, options, info, error))
        return false;
    if (!info->has_device || info->state != TT_BACKEND_MISSING)
        return true;
    TtBackendInfo fallback;
    if (!probe(&tt_backend_cuda_c, true, options, &fallback, error))
        return false;
    if (fallback.state != TT_BACKEND_MISSING)
        *info = fallback;
    return true;
}

// A GPU that lacks its compiler is listed too, so that the user learns why it is not used.
static bool choose_gpus(const TtBackendOptions *options, TtBackendInfo *chosen, size_t *count,
                        TtError *error) {
    if (!probe_nvidia(options, &chosen[*count], error))
        return false;
    *count += chosen[*count].has_device || chosen[*count].state == TT_BACKEND_BROKEN;
    if (!probe(&tt_backend_metal, true, options, &chosen[*count], error))
        return false;
    *count += chosen[*count].state != TT_BACKEND_MISSING;
    if (!may_have_opencl_gpu())
        return true;
    TtBackendInfo *opencl = &chosen[*count];
    if (!probe(&tt_backend_opencl, true, options, opencl, error))
        return false;
    bool covered = opencl->is_second_route && *count && chosen->state == TT_BACKEND_READY;
    *count += opencl->state != TT_BACKEND_MISSING && opencl->executor != TT_EXECUTOR_CPU_RUNTIME &&
              !covered;
    return true;
}

bool tt_backend_defaults(const TtBackendOptions *options, TtBackendInfo chosen[TT_BACKEND_COUNT],
                         size_t *count, TtError *error) {
    *count = 0;
    if (!choose_gpus(options, chosen, count, error))
        return false;
    for (size_t i = 0; i < *count; i++)
        if (chosen[i].state != TT_BACKEND_MISSING)
            return true;
    return tt_backend_probe(&tt_backend_cuda_emu, options, &chosen[(*count)++], error) &&
           tt_backend_probe(&tt_backend_metal_emu, options, &chosen[(*count)++], error);
}

bool tt_backend_for_source(TtDialect dialect, const TtBackendOptions *options, TtBackendInfo *info,
                           TtError *error) {
    bool metal = dialect == TT_DIALECT_METAL;
    if (!probe(metal ? &tt_backend_metal : &tt_backend_cuda_c, true, options, info, error))
        return false;
    return info->state != TT_BACKEND_MISSING ||
           tt_backend_probe(metal ? &tt_backend_metal_emu : &tt_backend_cuda_emu, options, info,
                            error);
}

bool tt_backend_check_options(const TtBackendOptions *options, const TtBackendInfo *backends,
                              size_t count, TtError *error) {
    struct stat folder;
    if (options->override_folder &&
        (stat(options->override_folder, &folder) != 0 || !S_ISDIR(folder.st_mode))) {
        tt_fail(error, TT_BAD_INPUT, "--override names no folder: %s", options->override_folder);
        return tt_error_hint(error, "--dump DIR writes the sources to edit");
    }
    for (size_t i = 0; i < count; i++)
        if (backends[i].kind->records_gputrace)
            return true;
    if (!options->gputrace)
        return true;
    tt_fail(error, TT_BAD_INPUT,
            "--gputrace records only the back end `metal`, which is not in use");
    return tt_error_hint(error, "run it on a Mac, with --backend metal");
}

static void describe_detail(TtText *out, const char *label, const char *value) {
    if (*value)
        tt_text_printf(out, "%11s%-9s %s\n", "", label, value);
}

void tt_backend_describe(TtText *out, const TtBackendInfo *info) {
    static const char *const states[] = {"missing", "broken", "ready"};
    bool ready = info->state == TT_BACKEND_READY;
    tt_text_printf(out, "%-10s %-9s %s\n", info->kind->name, states[info->state],
                   info->kind->route);
    describe_detail(out, "executor", ready ? tt_executor_name(info->executor) : "");
    describe_detail(out, "device", info->device);
    describe_detail(out, "compiler", info->toolchain);
    describe_detail(out, "path", info->compiler);
    describe_detail(out, "problem", info->problem);
    describe_detail(out, "fix", info->hint);
    describe_detail(out, "note", !ready && info->can_compile ? "--compile-only works" : "");
}
