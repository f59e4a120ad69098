#include "gpu/backends/source.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "gpu/emulate/emulate.h"

enum { GUARD_BYTES = 4096 };

// Guard bytes would hide a stray access from compute-sanitizer.
static size_t guard_bytes(const TtDeviceRun *run) {
    return run->options->memcheck ? 0 : GUARD_BYTES;
}

// A template that --kernel gives its arguments is instantiated at the end of the text.
static void instantiate(const TtKernelSource *source, TtExpansion *expansion) {
    const char *name = source->kernel;
    if (!tt_source_instantiates(source))
        return;
    tt_cxx_write_line(&expansion->own, 1, "--kernel");
    tt_text_printf(&expansion->own, "template kernel void %s;\n", name);
    if (tt_source_dialect(source) == TT_DIALECT_METAL)
        tt_text_printf(&expansion->whole,
                       "\ntemplate [[host_name(\"" TT_KERNEL_NAME "\")]] kernel decltype(%s) %s;\n",
                       name, name);
}

static bool preprocess(TtDeviceRun *run, TtExpansion *expansion) {
    const TtBackendOptions *options = run->options;
    TtText compiler = {0};
    TtCommand limits = {.timeout = TT_BACKEND_TIMEOUT, .interrupted = options->interrupted};
    bool ok = !expansion->has_macros ||
              (tt_emulation_find_compiler(&compiler, run->error) &&
               tt_source_preprocess(expansion, tt_source_dialect(options->source), compiler.data,
                                    limits, run->error));
    tt_text_free(&compiler);
    return ok;
}

bool tt_source_open(TtDeviceRun *run, TtReadSource *read) {
    const TtKernelSource *source = run->options->source;
    const TtLaunch *launch = run->launch;
    run->outcome->stage = TT_STAGE_COMPILE;
    if (!tt_source_expand(source, &read->expansion, run->error))
        return false;
    instantiate(source, &read->expansion);
    if (read->expansion.own.failed || read->expansion.whole.failed)
        return tt_fail_memory(run->error);
    if (!preprocess(run, &read->expansion) ||
        !tt_outline_source(tt_text_string(&read->expansion.own), source, launch->entry->name,
                           &read->outline, run->error) ||
        !tt_source_bind(source, &read->outline, launch->entry, &read->binding, run->error))
        return false;
    tt_text_printf(&run->description,
                   "`%s` from %s: grid %" PRIu32 ",%" PRIu32 ",%" PRIu32 ", threads %" PRIu32
                   ",%" PRIu32 ",%" PRIu32 "\n",
                   tt_text_string(&read->outline.name), source->path, launch->grid[0],
                   launch->grid[1], launch->grid[2], source->threads[0], source->threads[1],
                   source->threads[2]);
    run->outcome->prints_unknown = true;
    run->exchange.job.has_source = true;
    return true;
}

// The layout ends in the entry's name, which gives way to the kernel's.
void tt_source_pack(TtDeviceRun *run, const TtReadSource *read, const char *kernel) {
    const TtLaunch *launch = run->launch;
    TtText *layout = &run->exchange.layout;
    TtSourceLaunch header = {.binding = read->binding};
    snprintf(header.path, sizeof header.path, "%s", run->options->source->path);
    tt_layout_pack(launch, guard_bytes(run), layout, &run->exchange.input);
    if (!layout->failed)
        layout->length -= strlen(launch->entry->name);
    tt_text_append(layout, kernel, strlen(kernel) + 1);
    tt_text_append(layout, &header, sizeof header);
    for (size_t i = 0; i < launch->buffer_count; i++) {
        const TtBuffer *b = &launch->buffers[i];
        TtSourceBuffer buffer = {.start = guard_bytes(run) + b->skew, .bytes = b->bytes};
        snprintf(buffer.name, sizeof buffer.name, "%s", b->name);
        tt_text_append(layout, &buffer, sizeof buffer);
    }
}

void tt_read_source_free(TtReadSource *read) {
    tt_source_outline_free(&read->outline);
    tt_expansion_free(&read->expansion);
}

bool tt_source_unpack(TtDeviceRun *run, const TtLaunch *launch, const TtText *memory) {
    TtOutcome again = {0}, *outcome = run->outcome->stray_writes ? &again : run->outcome;
    bool ok = tt_layout_unpack(launch, guard_bytes(run), memory, outcome, run->error);
    tt_outcome_free(&again);
    return ok;
}

bool tt_source_or_generated_execute(TtDeviceRun *run) {
    if (!run->options->source)
        return tt_generated_execute(run);
    return tt_run_task(run, TT_TASK_RUN) &&
           tt_source_unpack(run, run->launch, &run->exchange.output);
}

bool tt_source_job_read(TtWorker *worker, TtSourceJob *job) {
    if (!tt_job_read(worker->folder, TT_LAYOUT_FILE, &job->packed, worker->error))
        return false;
    bool ok = tt_layout_view(&job->layout, &job->packed, worker->memory.length);
    const char *rest = ok ? job->layout.entry + strlen(job->layout.entry) : NULL;
    size_t bytes =
        sizeof job->launch + job->layout.header.allocation_count * sizeof(TtSourceBuffer);
    if (!ok || (size_t)(job->packed.data + job->packed.length - rest) != 1 + bytes)
        return tt_fail(worker->error, TT_FAILED, "the layout of the launch is damaged");
    memcpy(&job->launch, rest + 1, sizeof job->launch);
    job->buffers = rest + 1 + sizeof job->launch;
    return true;
}

void tt_source_values(const TtSourceBinding *binding, const TtDeviceLayout *layout,
                      uint8_t values[TT_SOURCE_VALUE_BYTES]) {
    memset(values, 0, TT_SOURCE_VALUE_BYTES);
    for (size_t i = 0; i < layout->header.parameter_count; i++)
        memcpy(values + binding->slots[i].offset, &layout->parameters[i].bits,
               binding->slots[i].bytes);
}
