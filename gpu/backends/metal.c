// The back end `metal`, whose device is reached through the Objective-C runtime.
//
// We own what comes from `alloc`, `new...`, Create and Copy, and release it. Everything else
// belongs to the autorelease pool. A message to nil does nothing, and returns zero.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "gpu/backends/api/metal.h"
#include "gpu/backends/backends.h"
#include "ir/base/clock.h"

#define FRAMEWORK(name) "/System/Library/Frameworks/" name ".framework/" name

#define MESSAGE_FIELD(name, selector_text, result, parameters)                                     \
    struct {                                                                                       \
        TT_FUNCTION_FIELD(result, send, parameters)                                                \
        TtSelector selector;                                                                       \
    } name; // NOLINT(bugprone-macro-parentheses)

typedef struct {
    struct {
        TT_OBJC_FUNCTIONS(TT_FUNCTION_FIELD)
    } objc;
    struct {
        TT_METAL_FUNCTIONS(TT_FUNCTION_FIELD)
    } api;
    struct {
        TT_METAL_MESSAGES(MESSAGE_FIELD)
    } to;
    TtWorker *worker;
    bool is_mock;
    TtId device, queue;
    // The rest is one job's.
    void *pool;
    TtId library, function, pipeline, buffer;
    TtId capture; // the manager, while it records
} Metal;

#define ASK(metal, object, message) (metal)->to.message.send((object), (metal)->to.message.selector)
#define SEND(metal, object, message, ...)                                                          \
    (metal)->to.message.send((object), (metal)->to.message.selector, __VA_ARGS__)

static void *open_library(const char *path, TtError *error) {
    return tt_library_open("TILETEST_METAL_LIBRARY", (const char *[]){path, NULL}, error);
}

static bool load(Metal *metal) {
    static const char *const objc_functions[] = {TT_OBJC_FUNCTIONS(TT_FUNCTION_NAME) NULL};
    static const char *const metal_functions[] = {TT_METAL_FUNCTIONS(TT_FUNCTION_NAME) NULL};
    TtError *error = metal->worker->error;
    // Otherwise macOS ends work that holds up the display, whatever our own timeout is.
    setenv("AGX_RELAX_CDM_CTXSTORE_TIMEOUT", "1", 0);
    void *framework = open_library(FRAMEWORK("Metal"), error);
    if (!framework && error->status == TT_UNSUPPORTED) {
        tt_fail(error, TT_UNSUPPORTED, "Metal was not found");
        return tt_error_hint(error, "it needs a Mac; metal-emu runs the same source on the CPU");
    }
    // Without CoreGraphics, a command-line program gets no default device.
    void *runtime = framework && open_library(FRAMEWORK("CoreGraphics"), error)
                        ? open_library("/usr/lib/libobjc.A.dylib", error)
                        : NULL;
    if (!runtime || !tt_library_bind(runtime, objc_functions, &metal->objc, error) ||
        !tt_library_bind(framework, metal_functions, &metal->api, error))
        return false;
    metal->is_mock = tt_library_is_mock(framework);
#define BIND(name, selector_text, result, parameters)                                              \
    memcpy(&metal->to.name.send, &metal->objc.objc_msgSend, sizeof metal->to.name.send);           \
    metal->to.name.selector = metal->objc.sel_registerName(selector_text);
    TT_METAL_MESSAGES(BIND)
#undef BIND
    return true;
}

static void release_device(void *state) {
    const Metal *metal = state;
    if (!metal->device)
        return;
    void *pool = metal->objc.objc_autoreleasePoolPush();
    ASK(metal, metal->queue, release);
    ASK(metal, metal->device, release);
    metal->objc.objc_autoreleasePoolPop(pool);
}

static void end_job(Metal *metal) {
    ASK(metal, metal->capture, stop_capture);
    metal->capture = NULL;
    TtId *owned[] = {&metal->buffer, &metal->pipeline, &metal->function, &metal->library};
    for (size_t i = 0; i < TT_COUNT(owned); i++) {
        ASK(metal, *owned[i], release);
        *owned[i] = NULL;
    }
    metal->objc.objc_autoreleasePoolPop(metal->pool);
}

static TtId new_object(const Metal *metal, const char *class_name) {
    return ASK(metal, ASK(metal, metal->objc.objc_getClass(class_name), alloc), init);
}

// Nil unless the text is UTF-8.
static TtId string_of(const Metal *metal, const char *text) {
    return SEND(metal, metal->objc.objc_getClass("NSString"), string, text, TT_METAL_UTF8);
}

static const char *text_of(const Metal *metal, TtId string) {
    const char *text = ASK(metal, string, utf8);
    return text ? text : "";
}

static bool fail_with(const Metal *metal, const char *what, TtId problem) {
    const char *text = text_of(metal, ASK(metal, problem, description));
    fprintf(stderr, "%s\n", text);
    return tt_fail_with_log(metal->worker->error, what, text);
}

static bool find_device(Metal *metal) {
    unsigned wanted = metal->worker->job.device;
    metal->device = wanted == 0 ? metal->api.MTLCreateSystemDefaultDevice() : NULL;
    if (metal->device)
        return true;
    TtId all = metal->api.MTLCopyAllDevices();
    TtUInteger count = ASK(metal, all, count);
    if (wanted < count)
        metal->device = ASK(metal, SEND(metal, all, item, wanted), retain);
    ASK(metal, all, release);
    return metal->device || tt_fail(metal->worker->error, TT_UNSUPPORTED,
                                    "there is no Metal device %u: %lu found", wanted, count);
}

// The worker's device, inside an autorelease pool until end_job; or NULL.
static Metal *begin_job(TtWorker *worker) {
    Metal *metal = tt_worker_driver(worker, sizeof *metal, release_device);
    if (!metal)
        return NULL;
    metal->worker = worker;
    if (!metal->device && !load(metal))
        return NULL;
    metal->pool = metal->objc.objc_autoreleasePoolPush();
    if (metal->device || find_device(metal))
        return metal;
    end_job(metal);
    return NULL;
}

static bool probe(TtWorker *worker) {
    Metal *metal = begin_job(worker);
    if (!metal)
        return false;
    TtBackendInfo *found = worker->found;
    found->has_device = found->can_compile = true;
    found->executor = metal->is_mock ? TT_EXECUTOR_MOCK : TT_EXECUTOR_HARDWARE;
    snprintf(found->device, sizeof found->device, "%s",
             text_of(metal, ASK(metal, metal->device, name)));
    snprintf(found->toolchain, sizeof found->toolchain, "the system's Metal compiler");
    found->limits.group_memory = ASK(metal, metal->device, max_group_memory);
    end_job(metal);
    return true;
}

// Fast maths is the default. Contraction has no option; the source turns it off.
static TtId new_compile_options(const Metal *metal) {
    TtId options = new_object(metal, "MTLCompileOptions");
    if (SEND(metal, options, responds, metal->to.set_math_mode.selector)) { // macOS 15 and later
        SEND(metal, options, set_math_mode, TT_METAL_MATH_SAFE);
        SEND(metal, options, set_math_functions, TT_METAL_FUNCTIONS_PRECISE);
        SEND(metal, options, set_language, TT_METAL_LANGUAGE_3_2);
    } else {
        SEND(metal, options, set_fast_math, false);
    }
    return options;
}

static bool compile(Metal *metal) {
    TtError *error = metal->worker->error;
    tt_worker_enter(metal->worker, TT_STAGE_COMPILE);
    TtId source = string_of(metal, tt_text_string(&metal->worker->program));
    if (!source)
        return tt_fail(error, TT_FAILED, "the source is not UTF-8");
    TtId options = new_compile_options(metal), problem = NULL;
    if (!options)
        return tt_fail(error, TT_FAILED, "Metal gave no compile options");
    // Warnings come back in `problem` too, so only the result counts.
    metal->library = SEND(metal, metal->device, new_library, source, options, &problem);
    ASK(metal, options, release);
    if (!metal->library)
        return fail_with(metal, "Metal did not compile the source", problem);
    metal->function = SEND(metal, metal->library, new_function, string_of(metal, TT_KERNEL_NAME));
    if (!metal->function)
        return tt_fail(error, TT_FAILED, "the source has no kernel named " TT_KERNEL_NAME);
    problem = NULL;
    metal->pipeline = SEND(metal, metal->device, new_pipeline, metal->function, &problem);
    return metal->pipeline || fail_with(metal, "Metal did not build the pipeline", problem);
}

static bool start_capture(Metal *metal, const char *path) {
    TtId name = string_of(metal, path), problem = NULL;
    if (!name)
        return tt_fail(metal->worker->error, TT_FAILED, "the path of the trace is not UTF-8");
    TtId manager = ASK(metal, metal->objc.objc_getClass("MTLCaptureManager"), capture_manager);
    TtId descriptor = new_object(metal, "MTLCaptureDescriptor");
    SEND(metal, descriptor, set_captured, metal->device);
    SEND(metal, descriptor, set_destination, TT_METAL_TRACE_DOCUMENT);
    SEND(metal, descriptor, set_output,
         SEND(metal, metal->objc.objc_getClass("NSURL"), file_url, name));
    if (SEND(metal, manager, start_capture, descriptor, &problem))
        metal->capture = manager;
    ASK(metal, descriptor, release);
    return metal->capture || fail_with(metal, "Metal did not start the trace", problem) ||
           tt_error_hint(metal->worker->error,
                         "the name must end in .gputrace, and must not exist yet");
}

static bool upload(Metal *metal) {
    TtWorker *worker = metal->worker;
    const TtDispatch *dispatch = &worker->job.dispatch;
    tt_worker_enter(worker, TT_STAGE_LOAD);
    if (!tt_dispatch_fits(dispatch, ASK(metal, metal->pipeline, max_threads),
                          ASK(metal, metal->device, max_buffer), worker->error))
        return false;
    if (!metal->queue)
        metal->queue = ASK(metal, metal->device, new_queue);
    if (!metal->queue)
        return tt_fail(worker->error, TT_FAILED, "Metal gave no command queue");
    metal->buffer =
        SEND(metal, metal->device, new_buffer, dispatch->device_bytes, TT_METAL_STORAGE_SHARED);
    void *contents = ASK(metal, metal->buffer, contents);
    if (!contents)
        return tt_fail(worker->error, TT_FAILED, "Metal gave no buffer of %lu bytes",
                       (TtUInteger)dispatch->device_bytes);
    memcpy(contents, worker->memory.data, worker->memory.length);
    return !worker->job.gputrace[0] || start_capture(metal, worker->job.gputrace);
}

static bool run_batch(const Metal *metal, uint64_t first, uint64_t count) {
    TtWorker *worker = metal->worker;
    const TtDispatch *dispatch = &worker->job.dispatch;
    TtId commands = ASK(metal, metal->queue, commands);
    TtId encoder = ASK(metal, commands, encoder);
    if (!encoder)
        return tt_fail(worker->error, TT_FAILED, "Metal gave no command encoder");
    TtMetalSize groups = {count, 1, 1}, threads = {dispatch->threads, 1, 1};
    SEND(metal, encoder, set_pipeline, metal->pipeline);
    SEND(metal, encoder, set_buffer, metal->buffer, 0, 0);
    SEND(metal, encoder, set_bytes, &first, sizeof first, 1);
    SEND(metal, encoder, dispatch, groups, threads);
    ASK(metal, encoder, end_encoding);
    ASK(metal, commands, commit);
    ASK(metal, commands, wait);
    if (ASK(metal, commands, status) == TT_METAL_COMPLETED)
        return true;
    TtId problem = ASK(metal, commands, error);
    worker->reply.timed_out = ASK(metal, problem, code) == TT_METAL_ERROR_TIMEOUT;
    return fail_with(metal, "the command buffer failed", problem);
}

// The system's watchdog times each command buffer, so batches start small, grow while they are
// quick, and shrink while they are slow. The least still gives each of a GPU's cores a block.
static bool run_batches(const Metal *metal) {
    enum { LEAST_BATCH = 64, FIRST_BATCH = 1024, GROWTH = 4 };
    const double quick_seconds = 0.05, slow_seconds = 0.25;
    TtWorker *worker = metal->worker;
    const TtDispatch *dispatch = &worker->job.dispatch;
    tt_worker_enter(worker, TT_STAGE_RUN);
    for (uint64_t first = 0, most = FIRST_BATCH; first < dispatch->blocks;) {
        uint64_t count = tt_batch_size(dispatch, first);
        count = count < most ? count : most;
        double start = tt_clock();
        void *pool = metal->objc.objc_autoreleasePoolPush();
        bool ok = run_batch(metal, first, count);
        metal->objc.objc_autoreleasePoolPop(pool);
        if (!ok)
            return false;
        first += count;
        double seconds = tt_clock() - start;
        if (count == most && seconds < quick_seconds)
            most *= GROWTH;
        else if (seconds > slow_seconds)
            most = count / GROWTH > LEAST_BATCH ? count / GROWTH : LEAST_BATCH;
    }
    tt_worker_enter(worker, TT_STAGE_READ_BACK);
    memcpy(worker->memory.data, ASK(metal, metal->buffer, contents), worker->memory.length);
    return true;
}

static bool compile_or_run(TtWorker *worker) {
    Metal *metal = begin_job(worker);
    if (!metal)
        return false;
    bool ok = compile(metal) &&
              (worker->job.task != TT_TASK_RUN || (upload(metal) && run_batches(metal)));
    end_job(metal);
    return ok;
}

// Metal compiles as it loads, and keeps a cache of its own.
static bool prepare(TtDeviceRun *run) {
    return tt_generated_write(run, TT_DIALECT_METAL) &&
           (!run->options->compile_only || tt_run_task(run, TT_TASK_COMPILE));
}

const TtBackend tt_backend_metal = {
    .name = "metal",
    .route = "generated Metal source, on an Apple GPU",
    .profile = &tt_profile_metal,
    .driver = TT_DRIVER_METAL,
    .records_gputrace = true,
    .prepare = prepare,
    .execute = tt_generated_execute,
    .probe = probe,
    .compile = compile_or_run,
    .run = compile_or_run,
};
