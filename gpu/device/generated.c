// The route of the five back ends that run generated source.
#include <stdio.h>
#include <string.h>

#include "gpu/device/run.h"
#include "gpu/emulate/emulate.h"

static TtDialect dialect_of(TtBackendKind kind) {
    if (kind == TT_BACKEND_METAL || kind == TT_BACKEND_METAL_EMU)
        return TT_DIALECT_METAL;
    return kind == TT_BACKEND_OPENCL ? TT_DIALECT_OPENCL : TT_DIALECT_CUDA;
}

static bool write_source(TtRun *run, TtKernel *kernel) {
    static const char *const extensions[] = {
        [TT_DIALECT_METAL] = "metal", [TT_DIALECT_CUDA] = "cu", [TT_DIALECT_OPENCL] = "cl"};
    const TtBackendInfo *backend = run->backend;
    TtDialect dialect = dialect_of(backend->kind);
    TtGenerateOptions limits = {.group_memory = backend->facts.group_memory,
                                .fragile_barriers = backend->facts.fragile_barriers,
                                .no_f64 = backend->facts.no_f64,
                                .no_64_bit_atomics = backend->facts.no_64_bit_atomics};
    if (!tt_dump_module(run, run->launch->module) ||
        !tt_generate(run->launch->module, run->launch->entry, dialect, &limits, kernel, run->error))
        return false;
    tt_text_puts(&run->outcome->explanation, tt_text_string(&kernel->explanation));
    TtText path = {0};
    bool ok = tt_override(run, extensions[dialect], &kernel->source, &path) &&
              tt_dump(run, extensions[dialect], &kernel->source);
    tt_text_free(&path);
    return ok;
}

static bool compile_emulation(TtRun *run, const TtKernel *kernel) {
    for (const char *const *flag = tt_emulation_flags(run->launch); *flag; flag++)
        tt_run_flag(run, "%s", *flag);
    tt_emulation_unit(&run->exchange.program, kernel->dialect, tt_text_string(&kernel->source),
                      kernel->source.length);
    return tt_run_compile(run);
}

// Debug information points at the dumped source.
static bool name_source(TtRun *run) {
    TtJob *job = &run->exchange.job;
    TtText path = {0};
    bool ok = tt_dump_name(run, "cu", &path);
    snprintf(job->source_name, sizeof job->source_name, "%s", tt_text_string(&path));
    tt_text_free(&path);
    return ok;
}

static bool compile_cuda(TtRun *run) {
    const TtBackendInfo *backend = run->backend;
    const char *gpu_name = run->options->gpu_name;
    if (!tt_run_check_nvidia_options(run) || !name_source(run))
        return false;
    bool as_ptx = !gpu_name && backend->has_device && backend->facts.nvrtc_sm != backend->facts.sm;
    if (as_ptx)
        tt_text_printf(&run->outcome->explanation,
                       "this NVRTC does not know sm_%d, so the driver compiles its PTX\n",
                       backend->facts.sm);
    if (gpu_name)
        tt_run_flag(run, "--gpu-architecture=%s", gpu_name);
    else
        tt_run_flag(run, "--gpu-architecture=%s_%d", as_ptx ? "compute" : "sm",
                    backend->facts.nvrtc_sm);
    tt_run_flag(run, "--fmad=false");
    if (run->options->opt_level != TT_OPT_DEFAULT)
        tt_run_flag(run, "--ptxas-options=-O%d", (int)run->options->opt_level - TT_OPT_0);
    if (run->options->device_debug)
        tt_run_flag(run, "--device-debug");
    else if (run->options->line_info || run->options->memcheck)
        tt_run_flag(run, "--generate-line-info");
    return tt_run_compile(run) && tt_dump(run, as_ptx ? "ptx" : "cubin", &run->exchange.program);
}

static void choose_opencl_flags(TtRun *run) {
    tt_run_flag(run, "-cl-std=CL1.2 -w");
    // Oclgrind does not know all the instructions that its own optimiser makes.
    if (run->backend->facts.reports_faults)
        tt_run_flag(run, "-cl-opt-disable");
    if (run->backend->facts.inexact_division)
        tt_text_puts(&run->outcome->explanation,
                     "this device cannot round f32 division and square roots correctly\n");
    else
        tt_run_flag(run, "-cl-fp32-correctly-rounded-divide-sqrt");
}

// Metal and OpenCL compile as they load, and their drivers keep caches of their own.
static bool compile(TtRun *run, const TtKernel *kernel) {
    TtBackendKind kind = run->backend->kind;
    if (kind == TT_BACKEND_CUDA_EMU || kind == TT_BACKEND_METAL_EMU)
        return compile_emulation(run, kernel);
    tt_text_append(&run->exchange.program, tt_text_string(&kernel->source), kernel->source.length);
    if (kind == TT_BACKEND_CUDA_C)
        return compile_cuda(run);
    if (kind == TT_BACKEND_OPENCL)
        choose_opencl_flags(run);
    return !run->options->compile_only || tt_run_task(run, TT_TASK_COMPILE);
}

static bool report_fault(TtRun *run, const TtFault *fault) {
    TtOutcome *outcome = run->outcome;
    if (fault->kind == TT_FAULT_NONE)
        return true;
    if (fault->kind == TT_FAULT_STEPS) {
        outcome->stage = TT_STAGE_RUN;
        outcome->timed_out = true;
        tt_fail(run->error, TT_FAILED, "%s", fault->message);
        return fault->op && tt_error_at_op(run->error, run->launch->module, fault->op);
    }
    snprintf(outcome->fault, sizeof outcome->fault, "%s", fault->message);
    outcome->fault_op = fault->op;
    if (fault->kind == TT_FAULT_ASSERT) {
        outcome->assert_failed = true;
        outcome->assert_op = fault->op;
        memcpy(outcome->assert_block, fault->block, sizeof fault->block);
    }
    return true;
}

static bool read_back(TtRun *run, const TtKernel *kernel, const TtImage *sent) {
    const TtExchange *exchange = &run->exchange;
    if (run->backend->facts.reports_faults && exchange->streams.err.length) {
        run->outcome->stage = TT_STAGE_RUN;
        const char *report = exchange->streams.err.data;
        report += strspn(report, "\n");
        return tt_fail(run->error, TT_FAILED, "%s reports: %.*s", run->backend->device,
                       (int)strcspn(report, "\n"), report);
    }
    if (exchange->output.length != sent->bytes)
        return tt_fail(run->error, TT_FAILED, "the image came back with another size");
    TtImage image = *sent;
    image.data = (uint8_t *)exchange->output.data;
    TtLaunch launch = *run->launch;
    TtFault fault = {0};
    return tt_image_unpack(kernel, &image, &launch, &run->outcome->prints, &fault, run->error) &&
           report_fault(run, &fault);
}

static bool execute(TtRun *run, const TtKernel *kernel) {
    TtImage image = {0};
    run->outcome->stage = TT_STAGE_LOAD;
    bool ok = tt_image_pack(kernel, run->launch, NULL, &image, run->error);
    if (ok) {
        tt_image_describe(&run->description, kernel, run->launch, &image);
        run->exchange.job.dispatch = image.dispatch;
        // The exchange only writes its input out, so it may borrow the image.
        run->exchange.input = (TtText){.data = (char *)image.data, .length = image.bytes};
        ok = tt_run_task(run, TT_TASK_RUN) && read_back(run, kernel, &image);
        run->exchange.input = (TtText){0};
    }
    tt_image_free(&image);
    return ok;
}

bool tt_run_generated(TtRun *run) {
    TtKernel kernel = {0};
    bool ok = write_source(run, &kernel) && compile(run, &kernel) &&
              (run->options->compile_only || execute(run, &kernel));
    tt_kernel_free(&kernel);
    return ok;
}
