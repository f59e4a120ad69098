// NVIDIA's compiler from Tile IR bytecode to a cubin.
#include <stdio.h>
#include <string.h>

#include "gpu/device/worker/library.h"
#include "gpu/device/worker/tool.h"
#include "ir/bytecode/bytecode.h"

#define INSTALL_HINT                                                                               \
    "install tileiras with `pip install 'cuda-tile[tileiras]'` or CUDA 13.1 or later"

enum { OLDEST_SM = 80, OLDEST_DRIVER = 13000 };

static bool compiles_empty_module(TtWorker *worker, TtVersion version) {
    TtModule *module = tt_module_new(NULL);
    TtText said = {0};
    tt_text_clear(&worker->program);
    worker->job.backend.facts = worker->found->facts;
    snprintf(worker->job.flags, sizeof worker->job.flags, "--gpu-name sm_%d", TT_SM_WITHOUT_DEVICE);
    bool ok = module ? tt_bytecode_write(&worker->program, module, version, worker->error) &&
                           tt_tool_compile(worker, "empty.tilebc", &said)
                     : tt_fail_memory(worker->error);
    tt_text_free(&said);
    tt_module_free(module);
    return ok;
}

// Older releases have no --list-versions, and have to be tried.
static bool find_bytecode_version(TtWorker *worker) {
    const char *const arguments[] = {worker->found->facts.compiler, "--list-versions", NULL};
    TtText said = {0};
    bool lists = tt_tool_run(arguments, &said, worker->error) &&
                 strstr(tt_text_string(&said), "13.") != NULL;
    int minor = TT_NEWEST;
    for (; minor >= TT_V13_1; minor--) {
        char line[32];
        snprintf(line, sizeof line, "13.%d\n", minor);
        if (lists ? strstr(said.data, line) != NULL
                  : compiles_empty_module(worker, (TtVersion)minor))
            break;
    }
    tt_text_free(&said);
    if (minor >= TT_V13_1)
        worker->found->facts.bytecode = (TtVersion)minor;
    else if (lists)
        tt_fail(worker->error, TT_UNSUPPORTED, "tileiras reads no bytecode from 13.1 to 13.%d",
                TT_NEWEST);
    return minor >= TT_V13_1;
}

static bool identify(TtWorker *worker) {
    TtBackendInfo *found = worker->found;
    TtText said = {0};
    bool ok = tt_tool_run((const char *[]){found->facts.compiler, "--version", NULL}, &said,
                          worker->error) &&
              find_bytecode_version(worker);
    const char *release = strstr(tt_text_string(&said), ", V");
    release = release ? release + strlen(", V") : "of unknown version";
    if (ok)
        snprintf(found->toolchain, sizeof found->toolchain, "tileiras %.*s, bytecode 13.%d",
                 (int)strcspn(release, "\n"), release, (int)found->facts.bytecode);
    tt_text_free(&said);
    return ok;
}

static bool device_runs_tile_ir(const TtBackendInfo *found, TtError *error) {
    int driver = found->facts.driver;
    if (found->facts.sm < OLDEST_SM) {
        tt_fail(error, TT_UNSUPPORTED, "%s is too old for Tile IR, which needs sm_%d or later",
                found->device, OLDEST_SM);
        return tt_error_hint(error, "--backend cuda-c runs on older GPUs");
    }
    if (driver < OLDEST_DRIVER) {
        tt_fail(error, TT_UNSUPPORTED, "the driver is for CUDA %d.%d, too old for Tile IR",
                driver / 1000, driver % 1000 / 10);
        return tt_error_hint(error, "install driver r580 or later, or use --backend cuda-c");
    }
    return true;
}

static bool suits_device(const TtBackendInfo *found, TtError *error) {
    int sm = found->facts.sm;
    TtVersion needed = sm >= 100 ? TT_V13_1 : sm == 90 ? TT_V13_3 : TT_V13_2;
    if (!found->has_device || found->facts.bytecode >= needed)
        return true;
    tt_fail(error, TT_UNSUPPORTED, "tileiras 13.%d is too old for sm_%d, which needs 13.%d",
            (int)found->facts.bytecode, sm, (int)needed);
    return tt_error_hint(error, "upgrade it with `pip install -U 'cuda-tile[tileiras]'`");
}

// Ends the search unless the program is absent or too old, so that a toolkit on PATH does not hide
// the newer package that we tell the user to install. Leaves its verdict in the worker's error.
static bool try_program(void *context, const char *name) {
    TtWorker *worker = context;
    TtText path = {0};
    bool exists = tt_program_find(name, &path);
    if (exists) {
        worker->found->can_compile = tt_tool_record(worker, path.data) && identify(worker);
        if (worker->found->can_compile && suits_device(worker->found, worker->error))
            *worker->error = (TtError){0};
    }
    tt_text_free(&path);
    return exists && worker->error->status != TT_UNSUPPORTED;
}

bool tt_tileiras_probe(TtWorker *worker) {
    const char *chosen = tt_setting("TILETEST_TILEIRAS");
    if (chosen) {
        tt_fail(worker->error, TT_UNSUPPORTED, "TILETEST_TILEIRAS names no program: %s", chosen);
        try_program(worker, chosen);
    } else {
        tt_fail(worker->error, TT_UNSUPPORTED, "tileiras was not found");
        tt_error_hint(worker->error, INSTALL_HINT);
        if (!try_program(worker, "tileiras"))
            tt_nvidia_search("bin/tileiras", "cu*/bin/tileiras", try_program, worker);
    }
    // Nobody should be told to install what their GPU cannot use.
    return (!worker->found->has_device || device_runs_tile_ir(worker->found, worker->error)) &&
           worker->error->status == TT_OK;
}

// A GPU that lacks a type, or that tileiras does not know, is no failure of either.
static void classify_failure(TtWorker *worker, const char *said) {
    const char *lack = strstr(said, "Incompatibility with architecture");
    if (lack) {
        tt_fail(worker->error, TT_UNSUPPORTED, "tileiras: %.*s", (int)strcspn(lack, "\n"), lack);
    } else if (strstr(said, "for the --gpu-name option")) {
        tt_fail_with_log(worker->error, "this tileiras does not know the GPU", said);
        worker->error->status = TT_UNSUPPORTED;
        tt_error_hint(worker->error, "`tileiras --help` lists those that it knows");
    }
}

bool tt_tileiras_compile(TtWorker *worker) {
    TtText said = {0};
    bool ok = tt_tool_compile(worker, "kernel.tilebc", &said);
    if (!ok)
        classify_failure(worker, tt_text_string(&said));
    tt_text_free(&said);
    return ok;
}
