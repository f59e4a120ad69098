// metal-emu and cuda-emu: the host's C++ compiler, and gpu/emulate.
#include <stdio.h>
#include <string.h>

#include "gpu/device/worker/library.h"
#include "gpu/device/worker/tool.h"
#include "gpu/emulate/emulate.h"

bool tt_emulation_probe(TtWorker *worker) {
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

bool tt_emulation_compile(TtWorker *worker) {
    TtText said = {0};
    bool ok = tt_tool_compile(worker, "kernel.cpp", &said);
    tt_text_free(&said);
    return ok;
}

bool tt_emulation_run(TtWorker *worker) {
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
