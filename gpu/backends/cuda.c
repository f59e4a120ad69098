// The back end `cuda`: Tile IR bytecode, NVIDIA's compiler tileiras, and the driver.
#include <ctype.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "gpu/backends/nvidia.h"
#include "ir/bytecode/bytecode.h"
#include "ir/core/analyse.h"
#include "ir/core/edit.h"
#include "ir/load.h"

typedef struct {
    TtNvidiaDevice device;
    TtVersion bytecode; // the newest that tileiras reads and we write
} TileirasFacts;
TT_FACTS_FIT(TileirasFacts);
#define FACTS(info) TT_FACTS(TileirasFacts, info)

// ---- Writing bytecode ----

// A kernel that was written as text gets that text's lines, for NVIDIA's tools to show. Other
// threads share the original module, so the locations go on a copy.
typedef struct {
    TtModule *copy;
    const char *path;
    const TtDebug *subprogram;
} LineMarker;

static const TtDebug *location_at(const LineMarker *marker, TtPosition position) {
    return tt_module_add_debug(marker->copy, &(TtDebug){.kind = TT_DI_LOCATION,
                                                        .name = marker->path,
                                                        .line = position.line,
                                                        .column = position.column,
                                                        .scope = marker->subprogram});
}

// An implied terminator has no position, and takes that of what came before it.
static bool mark_region(const LineMarker *marker, const TtRegion *region, TtPosition position) {
    for (TtOp *op = region->first; op; op = op->next) {
        if (op->position.line)
            position = op->position;
        op->location = location_at(marker, position);
        if (!op->location)
            return false;
        for (int i = 0; i < tt_op_info(op->kind)->regions; i++)
            if (!mark_region(marker, &op->regions[i], position))
                return false;
    }
    return true;
}

static bool mark_entry(TtModule *copy, const char *path) {
    TtEntry *entry = copy->entries;
    const TtDebug *file =
        tt_module_add_debug(copy, &(TtDebug){.kind = TT_DI_FILE, .name = path, .directory = ""});
    const TtDebug *unit =
        tt_module_add_debug(copy, &(TtDebug){.kind = TT_DI_COMPILE_UNIT, .file = file});
    TtDebug subprogram = {.kind = TT_DI_SUBPROGRAM,
                          .file = file,
                          .scope = unit,
                          .name = entry->name,
                          .linkage_name = entry->name,
                          .line = entry->position.line,
                          .scope_line = entry->position.line};
    LineMarker marker = {copy, path, tt_module_add_debug(copy, &subprogram)};
    entry->location = location_at(&marker, entry->position);
    return file && unit && marker.subprogram && entry->location &&
           mark_region(&marker, &entry->body, entry->position);
}

// For a module with one entry. Adds nothing if that has debug information of its own, or no text.
static bool write_with_lines(TtText *bytecode, const TtModule *module, TtVersion version,
                             TtError *error) {
    const TtEntry *entry = module->entries;
    const char *path = module->source.path;
    if (!path || !entry->position.line || (entry->location && entry->location->scope))
        return tt_bytecode_write(bytecode, module, version, error);
    TtModule *copy = tt_module_clone(module, entry);
    char real[PATH_MAX];
    bool ok = copy && mark_entry(copy, realpath(path, real) ? real : path)
                  ? tt_bytecode_write(bytecode, copy, version, error)
                  : tt_fail_memory(error);
    tt_module_free(copy);
    return ok;
}

static bool same_parameters(const TtRegion *a, const TtRegion *b) {
    if (a->argument_count != b->argument_count)
        return false;
    for (uint32_t i = 0; i < a->argument_count; i++)
        if (a->arguments[i].type->element != b->arguments[i].type->element)
            return false;
    return true;
}

// Leaves `*module` NULL if there is no override.
static bool load_override(TtDeviceRun *run, TtModule **module) {
    TtText contents = {0}, path = {0};
    bool ok = tt_override(run, "mlir", &contents, &path) &&
              (run->outcome->overridden || tt_override(run, "tilebc", &contents, &path));
    if (ok && run->outcome->overridden) {
        const TtEntry *wanted = run->launch->entry;
        *module = tt_module_load(path.data, tt_text_string(&contents), contents.length, run->error);
        const TtEntry *entry = *module ? tt_module_entry(*module, wanted->name) : NULL;
        ok = entry && same_parameters(&entry->body, &wanted->body);
        if (!ok && *module)
            tt_fail(run->error, TT_BAD_INPUT, "%s has no entry @%s with the launch's parameters",
                    path.data, wanted->name);
    }
    tt_text_free(&contents);
    tt_text_free(&path);
    return ok;
}

// The module keeps the version that its compiler chose, if tileiras reads it. Other entries are
// left out, since they may need another GPU.
static bool write_bytecode(TtDeviceRun *run, const TtModule *module) {
    TtVersion newest = FACTS(run->backend)->bytecode;
    TtVersion version = module->version < newest ? module->version : newest;
    TtEntry entry = *tt_module_entry(module, run->launch->entry->name);
    entry.next = NULL;
    TtModule alone = *module;
    alone.entries = alone.last_entry = &entry;
    alone.entry_count = 1;
    tt_text_printf(&run->outcome->explanation, "bytecode 13.%d\n", (int)version);
    const TtBackendOptions *options = run->options;
    bool shows_lines = options->line_info || options->device_debug || run->wants_remarks;
    TtText *bytecode = &run->exchange.program;
    if ((shows_lines ? write_with_lines : tt_bytecode_write)(bytecode, &alone, version, run->error))
        return tt_dump(run, "tilebc", bytecode);
    if (run->error->status != TT_BAD_INPUT && run->error->status != TT_UNSUPPORTED)
        return false;
    run->error->status = TT_UNSUPPORTED;
    return tt_error_hint(
        run->error,
        "this tileiras reads bytecode up to 13.%d; a newer one comes "
        "with `pip install -U 'cuda-tile[tileiras]'`, and TILETEST_TILEIRAS chooses among several",
        (int)newest);
}

static bool choose_flags(TtDeviceRun *run) {
    const TtBackendOptions *options = run->options;
    if (!tt_nvidia_check_options(run))
        return false;
    tt_nvidia_flag_gpu_name(run);
    int level = options->opt_level == TT_OPT_DEFAULT ? 3 : (int)options->opt_level - TT_OPT_0;
    tt_run_flag(run, "-O%d", options->device_debug ? 0 : level);
    if (options->device_debug || options->line_info)
        tt_run_flag(run, options->device_debug ? "--device-debug" : "--lineinfo");
    if (options->memcheck)
        tt_run_flag(run, "--sanitize=memcheck");
    run->wants_remarks = options->explain && FACTS(run->backend)->bytecode >= TT_V13_4;
    if (run->wants_remarks)
        tt_run_flag(run, "--remarks=all --remark-format=command-line");
    return true;
}

typedef struct {
    const char *text; // what a tool said
    const TtOp *op;   // what it was about
} OpSearch;

static bool until_quoted_type(void *context, TtOp *op) {
    OpSearch *search = context;
    for (uint32_t i = 0; i < op->result_count; i++) {
        char quoted[32];
        snprintf(quoted, sizeof quoted, "'%s'", tt_format(op->results[i].type->element)->name);
        if (op->results[i].type->kind == TT_TILE && strstr(search->text, quoted))
            search->op = op;
    }
    return !search->op;
}

// tileiras names a type that the GPU lacks, and we name the first op that makes one.
static bool locate_unsupported(TtDeviceRun *run) {
    char message[sizeof run->error->message];
    memcpy(message, run->error->message, sizeof message);
    OpSearch search = {.text = message};
    if (run->error->status == TT_UNSUPPORTED)
        tt_region_walk(&run->launch->entry->body, until_quoted_type, &search);
    if (!search.op)
        return false;
    tt_fail(run->error, TT_UNSUPPORTED, "%s: %s", tt_op_info(search.op->kind)->name, message);
    return tt_error_at_op(run->error, run->launch->module, search.op);
}

static bool is_identifier(const char *name) {
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_$";
    return !isdigit((unsigned char)*name) && name[strspn(name, allowed)] == '\0';
}

// When its later stages fail, tileiras does not say why. These are the causes that are known.
static bool guess_cause(TtDeviceRun *run) {
    if (run->error->status != TT_FAILED || !strstr(run->error->message, "status 5: error: failed"))
        return false;
    if (!is_identifier(run->launch->entry->name))
        return tt_error_hint(run->error, "tileiras needs an entry whose name is a C identifier");
    return tt_error_hint(
        run->error,
        "if every kernel fails so, see that tileiras has the ptxas and libnvvm of its own release");
}

static bool prepare(TtDeviceRun *run) {
    TtModule *edited = NULL;
    bool ok = choose_flags(run) && load_override(run, &edited);
    // A dump into the folder of the override must not rewrite the user's text.
    ok = ok && (edited || tt_dump_module(run, run->launch->module)) &&
         write_bytecode(run, edited ? edited : run->launch->module);
    tt_module_free(edited);
    return ok && (tt_run_compile(run) || locate_unsupported(run) || guess_cause(run)) &&
           tt_dump(run, "cubin", &run->exchange.program);
}

static bool execute(TtDeviceRun *run) {
    // A false lane prints `tile block: [X, Y, Z], position: [...]: MESSAGE`, and traps.
    static const TtAssertFormat assert_format = {"tile block: [", "]: ", ""};
    return tt_nvidia_execute_layout(run, "tileiras", &assert_format);
}

// ---- In the worker ----

#define INSTALL_HINT                                                                               \
    "install tileiras with `pip install 'cuda-tile[tileiras]'` or CUDA 13.1 or later"

enum { OLDEST_SM = 80, OLDEST_DRIVER = 13000 };

static bool compiles_empty_module(TtWorker *worker, TtVersion version) {
    TtModule *module = tt_module_new(NULL);
    TtText said = {0};
    tt_text_clear(&worker->program);
    memcpy(worker->job.backend.compiler, worker->found->compiler, sizeof worker->found->compiler);
    snprintf(worker->job.flags, sizeof worker->job.flags, "--gpu-name sm_%d", TT_SM_WITHOUT_DEVICE);
    bool ok = module ? tt_bytecode_write(&worker->program, module, version, worker->error) &&
                           tt_tool_compile(worker, "empty.tilebc", NULL, &said)
                     : tt_fail_memory(worker->error);
    tt_text_free(&said);
    tt_module_free(module);
    return ok;
}

// Older releases have no --list-versions, and have to be tried.
static bool find_bytecode_version(TtWorker *worker) {
    const char *const arguments[] = {worker->found->compiler, "--list-versions", NULL};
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
        FACTS(worker->found)->bytecode = (TtVersion)minor;
    else if (lists)
        tt_fail(worker->error, TT_UNSUPPORTED, "tileiras reads no bytecode from 13.1 to 13.%d",
                TT_NEWEST);
    return minor >= TT_V13_1;
}

static bool identify(TtWorker *worker) {
    TtBackendInfo *found = worker->found;
    TtText said = {0};
    bool ok =
        tt_tool_run((const char *[]){found->compiler, "--version", NULL}, &said, worker->error) &&
        find_bytecode_version(worker);
    const char *release = strstr(tt_text_string(&said), ", V");
    release = release ? release + strlen(", V") : "of unknown version";
    if (ok)
        snprintf(found->toolchain, sizeof found->toolchain, "tileiras %.*s, bytecode 13.%d",
                 (int)strcspn(release, "\n"), release, (int)FACTS(found)->bytecode);
    tt_text_free(&said);
    return ok;
}

static bool device_runs_tile_ir(const TtBackendInfo *found, TtError *error) {
    int driver = FACTS(found)->device.driver;
    if (FACTS(found)->device.sm < OLDEST_SM) {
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
    int sm = FACTS(found)->device.sm;
    TtVersion needed = sm >= 100 ? TT_V13_1 : sm == 90 ? TT_V13_3 : TT_V13_2;
    if (!found->has_device || FACTS(found)->bytecode >= needed)
        return true;
    tt_fail(error, TT_UNSUPPORTED, "tileiras 13.%d is too old for sm_%d, which needs 13.%d",
            (int)FACTS(found)->bytecode, sm, (int)needed);
    return tt_error_hint(error, "upgrade it with `pip install -U 'cuda-tile[tileiras]'`");
}

// tileiras leaves the last stage to the ptxas beside it, which comes in another package.
static bool record(TtWorker *worker, const char *path) {
    char real[PATH_MAX], ptxas[PATH_MAX + sizeof "/ptxas"];
    if (!tt_tool_record(worker, path))
        return false;
    if (realpath(path, real)) {
        snprintf(ptxas, sizeof ptxas, "%s/ptxas", dirname(real));
        tt_tool_stamp(worker, ptxas);
    }
    return true;
}

// Ends the search unless the program is absent or too old, so that a toolkit on PATH does not hide
// the newer package that we tell the user to install. Leaves its verdict in the worker's error.
static bool try_program(void *context, const char *name) {
    TtWorker *worker = context;
    TtText path = {0};
    bool exists = tt_program_find(name, &path);
    if (exists) {
        worker->found->can_compile = record(worker, path.data) && identify(worker);
        if (worker->found->can_compile && suits_device(worker->found, worker->error))
            *worker->error = (TtError){0};
    }
    tt_text_free(&path);
    return exists && worker->error->status != TT_UNSUPPORTED;
}

static bool probe_tileiras(TtWorker *worker) {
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

static bool probe(TtWorker *worker) {
    return tt_nvidia_probe(worker, probe_tileiras);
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

static bool compile(TtWorker *worker) {
    TtText said = {0};
    bool ok = tt_tool_compile(worker, "kernel.tilebc", NULL, &said);
    if (!ok)
        classify_failure(worker, tt_text_string(&said));
    tt_text_free(&said);
    return ok;
}

// A tile kernel's grid counts tile blocks, and the cubin itself says how many threads each has.
// The driver reads as many of a parameter's low bytes as its type takes.
static bool launch_tiles(const TtCuda *cuda, const TtDeviceLayout *layout) {
    const uint64_t *grid = layout->header.grid;
    void **parameters = calloc(layout->header.parameter_count + 1, sizeof *parameters);
    if (!parameters)
        return tt_fail_memory(cuda->worker->error);
    for (size_t i = 0; i < layout->header.parameter_count; i++)
        parameters[i] = &layout->parameters[i].bits;
    tt_worker_enter(cuda->worker, TT_STAGE_RUN);
    TtCuResult result =
        cuda->api.cuLaunchKernel(cuda->function, (unsigned)grid[0], (unsigned)grid[1],
                                 (unsigned)grid[2], 1, 1, 1, 0, NULL, parameters, NULL);
    free((void *)parameters);
    return tt_cuda_finish_grid(cuda, grid, result, "cuLaunchKernel");
}

static bool run_kernel(TtWorker *worker) {
    return tt_nvidia_run_layout(worker, launch_tiles);
}

const TtBackend tt_backend_cuda = {
    .name = "cuda",
    .route = "bytecode through NVIDIA's tileiras, on an NVIDIA GPU",
    .profile = &tt_profile_cuda,
    .driver = TT_DRIVER_CUDA,
    .prepare = prepare,
    .execute = execute,
    .probe = probe,
    .compile = compile,
    .run = run_kernel,
};
