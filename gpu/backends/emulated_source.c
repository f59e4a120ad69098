// A hand-written kernel on `cuda-emu` or `metal-emu`.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "gpu/backends/source.h"
#include "gpu/emulate/emulate.h"
#include "gpu/emulate/source/run.h"
#include "gpu/emulate/source/translate.h"

#ifdef __x86_64__
#define IS_X86 true
#else
#define IS_X86 false
#endif

// ---- In the caller's process ----

// The machine relies on frame pointers, and on calls that stay in the order of the text. gcc's -Og
// can keep to that, and none of clang's levels does.
static void set_flags(TtDeviceRun *run) {
    tt_run_flag(run, "-std=gnu++17 -w -pipe -shared -fPIC -fvisibility=hidden -g1 -gdwarf-4 "
                     "-ffp-contract=off -fno-strict-aliasing -fwrapv -fsigned-char -fno-exceptions "
                     "-fno-rtti -fno-threadsafe-statics -fno-asynchronous-unwind-tables "
                     "-fno-omit-frame-pointer -fno-stack-protector -fsanitize=thread");
    const char *toolchain = run->backend->toolchain, *version = strstr(toolchain, ") ");
    bool is_clang = strstr(toolchain, "clang") != NULL;
    bool is_new_gcc = !is_clang && version && strtol(version + 1, NULL, 10) >= 12;
    // Otherwise a variable that was never set is most often zero.
    if (is_clang || is_new_gcc)
        tt_run_flag(run, "-ftrivial-auto-var-init=pattern");
    // Otherwise halves stay floats to the end of an expression. clang takes this only for x86.
    if (is_new_gcc || (is_clang && IS_X86))
        tt_run_flag(run, "-fexcess-precision=16");
    if (is_clang)
        tt_run_flag(run, "-fno-sanitize-link-runtime -fno-sanitize-thread-func-entry-exit "
                         "-fno-sanitize-thread-atomics -ferror-limit=1 -Wno-c++11-narrowing "
                         "-mllvm -tsan-instrument-read-before-write "
                         "-mllvm -tsan-distinguish-volatile");
    else
        tt_run_flag(run,
                    "-nostdlib -Wfatal-errors -Wno-narrowing "
                    "--param=tsan-instrument-func-entry-exit=0 "
                    "--param=tsan-distinguish-volatile=1%s",
                    tt_emulation_looks_long(run->launch)
                        ? " -Og -fno-reorder-blocks -fno-thread-jumps"
                        : "");
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2")) // each such processor converts halves too
        tt_run_flag(run, "-mf16c");
#endif
}

// The log is mostly of our own templates, so the error says what there is to say.
static bool compile_translation(TtDeviceRun *run, const TtReadSource *read) {
    if (tt_run_compile(run))
        return true;
    TtText *log = &run->outcome->log;
    if (run->error->status != TT_FAILED ||
        !tt_explain_compile_error(&read->outline, read->binding.dialect, tt_text_string(log),
                                  run->error))
        return false;
    tt_text_clear(log);
    return false;
}

bool tt_emulated_source_prepare(TtDeviceRun *run) {
    TtReadSource read = {0};
    TtText *program = &run->exchange.program;
    set_flags(run);
    bool ok = tt_source_open(run, &read) &&
              tt_translate_source(&read.outline, read.binding.dialect, program, run->error) &&
              tt_dump(run, "cpp", program) && compile_translation(run, &read);
    if (ok)
        tt_source_pack(run, &read, "");
    tt_read_source_free(&read);
    return ok;
}

// The worker returns one order's memory, another's if it differs, and then its report.
bool tt_emulated_source_execute(TtDeviceRun *run) {
    if (!tt_run_task(run, TT_TASK_RUN))
        return false;
    TtOutcome *outcome = run->outcome;
    const TtText *output = &run->exchange.output;
    size_t bytes = run->exchange.input.length;
    TtEmulatedReport report;
    if (output->length != bytes + sizeof report && output->length != 2 * bytes + sizeof report)
        return tt_fail(run->error, TT_FAILED, "the memory came back with another size");
    memcpy(&report, output->data + output->length - sizeof report, sizeof report);
    if (report.fault[0]) {
        snprintf(outcome->fault, sizeof outcome->fault, "%.*s", (int)sizeof report.fault - 1,
                 report.fault);
        outcome->assert_failed = report.assert_failed;
        return true;
    }
    if (!tt_source_unpack(run, run->launch, output))
        return false;
    if (output->length == bytes + sizeof report)
        return true;
    tt_text_printf(&outcome->ordering, "%.*s", (int)sizeof report.ordering, report.ordering);
    outcome->is_race = report.is_race;
    return (!outcome->ordering.failed || tt_fail_memory(run->error)) &&
           tt_launch_copy(&outcome->reordered, run->launch, run->error) &&
           tt_source_unpack(run, &outcome->reordered,
                            &(TtText){.data = output->data + bytes, .length = bytes});
}

// ---- In the worker ----

// gcc would link ThreadSanitizer's own library with its usual ones, so it is given none. What the
// kernel needs of libc and libm, the worker has.
bool tt_emulated_source_compile(TtWorker *worker) {
    const char *library = strstr(worker->job.flags, "-nostdlib") ? "-lgcc" : "-lm";
    TtText said = {0};
    bool ok = tt_tool_compile(worker, "kernel.cpp", library, &said);
    tt_text_free(&said);
    return ok;
}

static bool run_on_machine(TtWorker *worker, const TtSourceJob *job,
                           const TtEmulatedLaunch *launch) {
    TtMachine *machine = tt_machine_new(launch, worker->error);
    if (!machine)
        return false;
    TtText *memory = &worker->memory;
    size_t bytes = memory->length;
    for (size_t i = 0; i < launch->buffer_count; i++)
        job->layout.allocations[i].device_address = (uintptr_t)launch->buffers[i].address;
    tt_layout_relocate(&job->layout, memory->data);
    uint8_t values[TT_SOURCE_VALUE_BYTES];
    tt_source_values(launch->binding, &job->layout, values);
    TtEmulatedReport report = {0};
    tt_worker_enter(worker, TT_STAGE_RUN);
    bool ok = tt_machine_run(machine, values, memory, &report);
    tt_machine_free(machine);
    if (!ok)
        return false;
    tt_worker_enter(worker, TT_STAGE_READ_BACK);
    for (size_t at = 0; at < memory->length; at += bytes)
        tt_layout_restore(&job->layout, memory->data + at);
    tt_text_append(memory, &report, sizeof report);
    return !memory->failed || tt_fail_memory(worker->error);
}

static bool run_job(TtWorker *worker, const TtSourceJob *job, const char *library) {
    const struct TtDeviceLayoutHeader *header = &job->layout.header;
    TtEmulatedLaunch launch = {
        .library = library,
        .source_path = job->launch.path,
        .binding = &job->launch.binding,
        .grid = {(uint32_t)header->grid[0], (uint32_t)header->grid[1], (uint32_t)header->grid[2]},
        .seed = worker->job.seed,
        .buffers = calloc(header->allocation_count + 1, sizeof *launch.buffers),
        .buffer_count = header->allocation_count};
    if (!launch.buffers)
        return tt_fail_memory(worker->error);
    for (size_t i = 0; i < launch.buffer_count; i++) {
        const TtDeviceAllocation *allocation = &job->layout.allocations[i];
        const char *packed = job->buffers + i * sizeof(TtSourceBuffer);
        TtSourceBuffer buffer;
        memcpy(&buffer, packed, sizeof buffer);
        launch.buffers[i] = (TtEmulatedBuffer){.name = packed + offsetof(TtSourceBuffer, name),
                                               .offset = allocation->offset,
                                               .length = allocation->bytes,
                                               .start = buffer.start,
                                               .bytes = buffer.bytes};
    }
    bool ok = run_on_machine(worker, job, &launch);
    free(launch.buffers);
    return ok;
}

bool tt_emulated_source_run(TtWorker *worker) {
    TtSourceJob job = {0};
    TtText library = {0};
    bool ok = tt_source_job_read(worker, &job) &&
              tt_job_path(&library, worker->folder, TT_PROGRAM_FILE, worker->error) &&
              run_job(worker, &job, library.data);
    tt_text_free(&job.packed);
    tt_text_free(&library);
    return ok;
}
