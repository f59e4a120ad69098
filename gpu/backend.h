// The back ends: ways to run a launch that owe nothing to the interpreter.
//
// Whatever touches a driver, a compiler or generated code happens in a child process, so a crash or
// a hang there fails one call and no more. Every function may be called from many threads at once.
#ifndef TT_GPU_BACKEND_H
#define TT_GPU_BACKEND_H

#include <stdatomic.h>

#include "gpu/generate/generate.h"
#include "gpu/source/source.h"
#include "ir/core/launch.h"
#include "ir/device/profile.h"

typedef struct TtDeviceRun TtDeviceRun;   // gpu/device/run.h
typedef struct TtWorker TtWorker;         // gpu/device/worker.h
typedef struct TtWorkerPool TtWorkerPool; // gpu/device/pool.h

// One back end. Each is a file in gpu/backends, and a row of the table in backends.c.
typedef struct {
    const char *name;  // "cuda-c"
    const char *route; // for --list-backends
    const TtProfile *profile;
    enum {
        TT_INPUT_MODULE, // any verified module, so one that has been rewritten too
        TT_INPUT_ORIGIN, // only what an imported module was made from
    } input;
    // Back ends with the same driver share their workers. An emulation's kernel can damage its
    // process, so it has none, and each run has a new worker.
    enum { TT_DRIVER_NONE, TT_DRIVER_CUDA, TT_DRIVER_METAL, TT_DRIVER_OPENCL } driver;
    bool records_gputrace;
    unsigned sources; // the set of 1 << TtDialect in which it runs hand-written kernels

    // In the caller's process. `prepare` leaves in the exchange a program that `run` can load.
    // `execute` packs the launch, has a worker run it, and reads the results back.
    bool (*prepare)(TtDeviceRun *run);
    bool (*execute)(TtDeviceRun *run);

    // In a worker. A probe fails with TT_UNSUPPORTED for what is not installed, and with TT_FAILED
    // for what is broken.
    bool (*probe)(TtWorker *worker);
    bool (*compile)(TtWorker *worker);
    bool (*run)(TtWorker *worker);
} TtBackend;

enum { TT_BACKEND_COUNT = 7 };
const TtBackend *tt_backend_at(size_t index);
const TtBackend *tt_backend_named(const char *name, size_t length); // or NULL

// What produces a back end's results.
typedef enum {
    TT_EXECUTOR_HARDWARE,
    TT_EXECUTOR_CPU_RUNTIME,
    TT_EXECUTOR_EMULATION,
    TT_EXECUTOR_MOCK, // a library from the tests, which computes nothing
    TT_EXECUTOR_NONE, // no device was found, though a compiler may have been
} TtExecutor;
const char *tt_executor_name(TtExecutor executor); // "cpu-runtime"

// Zeroed options are the defaults, but for `worker`.
typedef struct {
    // The tiletest executable, which serves as the child process. See tt_backend_worker_main.
    const char *worker;
    TtWorkerPool *pool; // keeps workers for later runs; without one, each run makes a context
    double timeout;     // in seconds, for a kernel or a compiler; 0 is TT_BACKEND_TIMEOUT
    const atomic_bool *interrupted;
    uint64_t seed;   // for the order of an emulation's blocks and threads
    unsigned device; // --device N: which of a back end's devices, from 0
    bool no_cache;   // --no-cache
    bool explain;    // --explain
    // --compile-only: needs no device, and leaves the buffers alone.
    bool compile_only;
    // --dump DIR writes, and --override DIR reads, FOLDER/BACKEND/ENTRY.EXTENSION. With several
    // launches, give each a folder of its own. A back end with no file there runs as usual.
    const char *dump_folder, *override_folder;
    const char *gputrace;         // --gputrace FILE: `metal` records a trace for Xcode
    const TtKernelSource *source; // runs in place of the module, or is NULL
    // The rest is for `cuda`, `cuda-c` and `triton`.
    const char *gpu_name; // --gpu-name sm_90: by default the device's, or sm_100 without one
    enum { TT_OPT_DEFAULT, TT_OPT_0, TT_OPT_1, TT_OPT_2, TT_OPT_3 } opt_level; // --opt-level N
    bool line_info;                                                            // --lineinfo
    bool device_debug;                                                         // --device-debug
    bool memcheck;                                                             // --memcheck
} TtBackendOptions;

#define TT_BACKEND_TIMEOUT 120.0

// What a probe found. It travels to and from workers, so `kind` is its only pointer.
typedef struct {
    const TtBackend *kind;
    enum {
        TT_BACKEND_MISSING, // no device, or something is not installed: `skipped`
        TT_BACKEND_BROKEN,  // installed, but it fails, crashes or hangs: `failed`
        TT_BACKEND_READY,
    } state;
    bool has_device;  // even if what compiles for it is missing
    bool can_compile; // `compile_only` works, whatever the state
    TtExecutor executor;
    char device[128];         // "NVIDIA H100 (sm_90)", or empty
    char toolchain[256];      // what compiles for it, or empty
    char problem[512];        // unless it is ready: what is missing or broken
    char hint[256];           // what to install or do about that; may be empty
    char compiler[1024];      // its path, or empty
    char compiler_stamp[64];  // changes when that file does
    TtGenerateOptions limits; // of the device, for generated source
    bool is_second_route;     // to a GPU that its vendor's own back end reaches too
    uint64_t facts[4];        // whatever else the back end keeps; see TT_FACTS
} TtBackendInfo;

// Looks for one back end. Do it once, not for each launch. It is quick where nothing is installed.
// Fails only for a lack of memory, an interrupt, or a worker that does not start.
bool tt_backend_probe(const TtBackend *kind, const TtBackendOptions *options, TtBackendInfo *info,
                      TtError *error);

// Probes for what a plain --diff uses, and puts that first in `chosen`: one back end for each kind
// of GPU that is there, ready or broken, and the two emulations if there is none.
bool tt_backend_defaults(const TtBackendOptions *options, TtBackendInfo chosen[TT_BACKEND_COUNT],
                         size_t *count, TtError *error);

// Probes for what runs a hand-written kernel by default: the GPU, or without one, its emulation.
bool tt_backend_for_source(TtDialect dialect, const TtBackendOptions *options, TtBackendInfo *info,
                           TtError *error);

// Whether tt_backend_run gets any further than to repeat the probe's problem.
static inline bool tt_backend_is_usable(const TtBackendInfo *info,
                                        const TtBackendOptions *options) {
    return options->compile_only ? info->can_compile : info->state == TT_BACKEND_READY;
}

// Refuses, as TT_BAD_INPUT, options that would have no effect on these back ends without a word.
bool tt_backend_check_options(const TtBackendOptions *options, const TtBackendInfo *backends,
                              size_t count, TtError *error);

// Appends ENTRY.EXTENSION as --dump and --override name it, after a slash unless `path` is empty.
void tt_backend_file_name(TtText *path, const TtEntry *entry, const char *extension);

// Writes the back end's lines of --list-backends.
void tt_backend_describe(TtText *out, const TtBackendInfo *info);

typedef enum {
    TT_STAGE_PROBE,
    TT_STAGE_GENERATE, // writing source or bytecode
    TT_STAGE_COMPILE,
    TT_STAGE_LOAD, // the compiled kernel and the buffers onto the device
    TT_STAGE_RUN,
    TT_STAGE_READ_BACK,
} TtStage;
const char *tt_stage_name(TtStage stage); // "compile"

// Bytes that changed in the guard around a buffer.
typedef struct {
    size_t buffer;  // of the launch
    int64_t offset; // of the first, from the buffer's start: negative, or at least its size
    size_t count;
} TtStrayWrite;

typedef struct {
    enum {
        TT_OUTCOME_RAN,         // the buffers hold the back end's results
        TT_OUTCOME_COMPILED,    // under `compile_only`
        TT_OUTCOME_SKIPPED,     // the back end is missing
        TT_OUTCOME_UNSUPPORTED, // `problem` names the op and its line
        TT_OUTCOME_FAILED,      // at `stage`
    } status;
    TtStage stage;
    bool timed_out;
    TtError problem; // for the last three statuses
    TtText log;      // what the compiler or the child said, in full; worth showing if it failed

    // If it ran. `fault` describes a failed assert, a stray write or a wild access, and is empty if
    // there was none. It is a divergence unless the interpreter found the same; the buffers may
    // then hold a part of the results, or none. The fields on asserts and stray writes only add
    // detail.
    char fault[1024];
    const TtOp *fault_op;   // or NULL
    TtPrintLog prints;      // in no order of blocks; `cuda` has only text, which may interleave
    bool prints_overflowed; // the device had no room for them all, or repeats them
    bool prints_unknown;    // a hand-written kernel need not print as its module does
    bool assert_failed;
    const TtOp *assert_op;    // NULL if the device does not say
    uint32_t assert_block[3]; // with `assert_op`
    TtStrayWrite *stray_writes;
    size_t stray_write_count;

    // If an emulation's threads gave other results in another order: those, and what is known of
    // why.
    TtLaunch reordered;
    TtText ordering;
    bool is_race; // so the kernel is at fault, even if both results are close enough

    bool cached;        // the compiled kernel came from the cache
    bool overridden;    // a file from `override_folder` ran
    double seconds;     // on the device
    TtText explanation; // whole lines, not indented; without `explain`, only a warning
} TtOutcome;

// Runs the launch in place on a probed back end, whatever its state: how that went is the outcome.
// Fails only for a lack of memory, an interrupt, a bug of ours, or a dump or override that cannot
// be written or read (TT_BAD_INPUT). Free the outcome either way.
bool tt_backend_run(const TtBackendInfo *backend, const TtLaunch *launch,
                    const TtBackendOptions *options, TtOutcome *outcome, TtError *error);
void tt_outcome_free(TtOutcome *outcome);

// The first thing that main() does:
//     if (tt_backend_is_worker(argc, argv))
//         return tt_backend_worker_main(argc, argv);
bool tt_backend_is_worker(int argc, char *const *argv);
int tt_backend_worker_main(int argc, char *const *argv);

#endif
