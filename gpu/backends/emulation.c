// The back ends `cuda-emu` and `metal-emu`: the host's C++ compiler, and gpu/emulate.
#include <stdio.h>
#include <string.h>

#include "gpu/backends/source.h"
#include "gpu/emulate/emulate.h"

static bool prepare(TtDeviceRun *run, TtDialect dialect) {
    if (run->options->source)
        return tt_emulated_source_prepare(run);
    if (!tt_generated_write(run, dialect))
        return false;
    for (const char *const *flag = tt_emulation_flags(run->launch); *flag; flag++)
        tt_run_flag(run, "%s", *flag);
    const TtText *source = &run->kernel.source;
    tt_text_clear(&run->exchange.program);
    tt_emulation_unit(&run->exchange.program, dialect, tt_text_string(source), source->length);
    return tt_run_compile(run);
}

static bool prepare_cuda(TtDeviceRun *run) {
    return prepare(run, TT_DIALECT_CUDA);
}

static bool prepare_metal(TtDeviceRun *run) {
    return prepare(run, TT_DIALECT_METAL);
}

static bool execute(TtDeviceRun *run) {
    return run->options->source ? tt_emulated_source_execute(run) : tt_generated_execute(run);
}

static bool probe(TtWorker *worker) {
    TtBackendInfo *found = worker->found;
    found->executor = TT_EXECUTOR_EMULATION;
    found->has_device = true;
    TtText path = {0}, said = {0};
    found->can_compile =
        tt_emulation_find_compiler(&path, worker->error) && tt_tool_record(worker, path.data) &&
        tt_tool_run((const char *[]){path.data, "--version", NULL}, &said, worker->error);
    const char *version = found->can_compile ? tt_text_string(&said) : "";
    snprintf(found->toolchain, sizeof found->toolchain, "%.*s", (int)strcspn(version, "\n"),
             version);
    tt_text_free(&path);
    tt_text_free(&said);
    return found->can_compile;
}

static bool compile(TtWorker *worker) {
    if (worker->job.has_source)
        return tt_emulated_source_compile(worker);
    TtText said = {0};
    bool ok = tt_tool_compile(worker, "kernel.cpp", NULL, &said);
    tt_text_free(&said);
    return ok;
}

static bool emulate(TtWorker *worker) {
    if (worker->job.has_source)
        return tt_emulated_source_run(worker);
    TtText library = {0};
    bool ok = tt_job_path(&library, worker->folder, TT_PROGRAM_FILE, worker->error);
    if (ok) {
        tt_worker_enter(worker, TT_STAGE_RUN);
        ok = tt_emulate(library.data, &worker->job.dispatch, (uint8_t *)worker->memory.data,
                        worker->memory.length, worker->job.seed, worker->error);
    }
    if (ok)
        tt_worker_enter(worker, TT_STAGE_READ_BACK);
    tt_text_free(&library);
    return ok;
}

const TtBackend tt_backend_cuda_emu = {
    .name = "cuda-emu",
    .route = "the source of cuda-c, on the CPU",
    .profile = &tt_profile_cuda_c,
    .sources = 1 << TT_DIALECT_CUDA,
    .prepare = prepare_cuda,
    .execute = execute,
    .probe = probe,
    .compile = compile,
    .run = emulate,
};

const TtBackend tt_backend_metal_emu = {
    .name = "metal-emu",
    .route = "the source of metal, on the CPU",
    .profile = &tt_profile_metal,
    .sources = 1 << TT_DIALECT_METAL,
    .prepare = prepare_metal,
    .execute = execute,
    .probe = probe,
    .compile = compile,
    .run = emulate,
};
