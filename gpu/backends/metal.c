// The back end `metal`, whose device is reached through the Objective-C runtime.
//
// We own what comes from `alloc`, `new...`, Create and Copy, and release it. Everything else
// belongs to the autorelease pool. A message to nil does nothing, and returns zero.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "gpu/backends/api/metal.h"
#include "gpu/backends/source.h"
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

static bool compile(Metal *metal, const char *kernel) {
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
    TtId name = string_of(metal, kernel);
    metal->function = name ? SEND(metal, metal->library, new_function, name) : NULL;
    if (!metal->function)
        return tt_fail(error, TT_FAILED, "the source has no kernel named %s", kernel);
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

// Gives the job its buffer, and returns the contents of that, or NULL.
static char *allocate(Metal *metal, const TtDispatch *dispatch) {
    TtWorker *worker = metal->worker;
    tt_worker_enter(worker, TT_STAGE_LOAD);
    if (!tt_dispatch_fits(dispatch, ASK(metal, metal->pipeline, max_threads),
                          ASK(metal, metal->device, max_buffer), worker->error))
        return NULL;
    if (!metal->queue)
        metal->queue = ASK(metal, metal->device, new_queue);
    if (!metal->queue) {
        tt_fail(worker->error, TT_FAILED, "Metal gave no command queue");
        return NULL;
    }
    metal->buffer =
        SEND(metal, metal->device, new_buffer, dispatch->device_bytes, TT_METAL_STORAGE_SHARED);
    void *contents = ASK(metal, metal->buffer, contents);
    if (!contents)
        tt_fail(worker->error, TT_FAILED, "Metal gave no buffer of %lu bytes",
                (TtUInteger)dispatch->device_bytes);
    return contents;
}

static bool start_any_capture(Metal *metal) {
    const char *path = metal->worker->job.gputrace;
    return !*path || start_capture(metal, path);
}

static bool upload(Metal *metal) {
    const TtWorker *worker = metal->worker;
    char *contents = allocate(metal, &worker->job.dispatch);
    if (contents)
        memcpy(contents, worker->memory.data, worker->memory.length);
    return contents && start_any_capture(metal);
}

// Returns an encoder that has the job's pipeline, or nil.
static TtId begin_commands(const Metal *metal, TtId *commands) {
    *commands = ASK(metal, metal->queue, commands);
    TtId encoder = ASK(metal, *commands, encoder);
    if (!encoder)
        tt_fail(metal->worker->error, TT_FAILED, "Metal gave no command encoder");
    SEND(metal, encoder, set_pipeline, metal->pipeline);
    return encoder;
}

static bool finish_commands(const Metal *metal, TtId commands, TtId encoder, TtMetalSize groups,
                            TtMetalSize threads) {
    TtWorker *worker = metal->worker;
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

static bool run_batch(const Metal *metal, uint64_t first, uint64_t count) {
    TtId commands, encoder = begin_commands(metal, &commands);
    if (!encoder)
        return false;
    SEND(metal, encoder, set_buffer, metal->buffer, 0, 0);
    SEND(metal, encoder, set_bytes, &first, sizeof first, 1);
    return finish_commands(metal, commands, encoder, (TtMetalSize){count, 1, 1},
                           (TtMetalSize){metal->worker->job.dispatch.threads, 1, 1});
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

// ---- A hand-written kernel ----

// Its allocations lie in one buffer, and an address is an offset from here.
#define FIRST_ADDRESS (UINT64_C(1) << 40)
enum { ALLOCATION_ALIGNMENT = 256, GROUP_MEMORY_ALIGNMENT = 16 };

// Returns the size of that buffer.
static uint64_t place_allocations(const TtDeviceLayout *layout) {
    uint64_t bytes = 0;
    for (size_t i = 0; i < layout->header.allocation_count; i++) {
        layout->allocations[i].device_address = FIRST_ADDRESS + bytes;
        bytes += (layout->allocations[i].bytes / ALLOCATION_ALIGNMENT + 1) * ALLOCATION_ALIGNMENT;
    }
    return bytes ? bytes : ALLOCATION_ALIGNMENT;
}

static void copy_allocations(const TtDeviceLayout *layout, char *host, char *contents,
                             bool to_device) {
    for (size_t i = 0; i < layout->header.allocation_count; i++) {
        const TtDeviceAllocation *allocation = &layout->allocations[i];
        char *device = contents + (allocation->device_address - FIRST_ADDRESS);
        if (allocation->bytes)
            memcpy(to_device ? device : host + allocation->offset,
                   to_device ? host + allocation->offset : device, allocation->bytes);
    }
}

// Sets `bytes` to the length of each [[threadgroup(N)]] array.
static bool share_group_memory(const Metal *metal, const TtSourceBinding *binding,
                               TtUInteger *bytes) {
    if (!binding->dynamic_count)
        return true;
    TtUInteger most = ASK(metal, metal->device, max_group_memory);
    TtUInteger declared = ASK(metal, metal->pipeline, declared_group_memory);
    TtUInteger each = declared < most ? (most - declared) / binding->dynamic_count : 0;
    *bytes = binding->shared_bytes ? binding->shared_bytes + GROUP_MEMORY_ALIGNMENT - 1 : each;
    *bytes -= *bytes % GROUP_MEMORY_ALIGNMENT;
    return *bytes <= each ||
           tt_fail(metal->worker->error, TT_UNSUPPORTED,
                   "--shared-memory asks for %lu bytes, and the device has %lu left", *bytes, each);
}

static bool dispatch_source(const Metal *metal, const TtSourceJob *job, uint64_t buffer_bytes) {
    const TtSourceBinding *binding = &job->launch.binding;
    TtUInteger group_memory = 0;
    uint8_t values[TT_SOURCE_VALUE_BYTES];
    tt_source_values(binding, &job->layout, values);
    if (!share_group_memory(metal, binding, &group_memory))
        return false;
    tt_worker_enter(metal->worker, TT_STAGE_RUN);
    TtId commands, encoder = begin_commands(metal, &commands);
    if (!encoder)
        return false;
    for (uint32_t i = 0; i < binding->argument_count; i++) {
        const struct TtSourceArgument *argument = &binding->arguments[i];
        const uint8_t *value = values + argument->slot.offset;
        if (argument->role == TT_TAKES_VALUE) {
            SEND(metal, encoder, set_bytes, value, argument->slot.bytes, argument->index);
        } else if (argument->role == TT_TAKES_SHARED) {
            SEND(metal, encoder, set_group_memory, group_memory, argument->index);
        } else if (argument->role == TT_TAKES_BUFFER) {
            uint64_t offset = tt_element_get(TT_I64, value, 0) - FIRST_ADDRESS;
            bool inside = offset < buffer_bytes;
            SEND(metal, encoder, set_buffer, inside ? metal->buffer : NULL, inside ? offset : 0,
                 argument->index);
        }
    }
    const uint64_t *grid = job->layout.header.grid;
    const uint32_t *threads = binding->threads;
    return finish_commands(metal, commands, encoder, (TtMetalSize){grid[0], grid[1], grid[2]},
                           (TtMetalSize){threads[0], threads[1], threads[2]});
}

static bool run_source(Metal *metal, const TtSourceJob *job) {
    TtWorker *worker = metal->worker;
    const TtDeviceLayout *layout = &job->layout;
    const uint32_t *threads = job->launch.binding.threads;
    if (layout->header.slot_count || job->launch.binding.has_pointer_fields)
        return tt_fail(worker->error, TT_UNSUPPORTED,
                       "a hand-written kernel gets no pointers inside a buffer or a struct");
    TtDispatch needs = {.threads = threads[0] * threads[1] * threads[2],
                        .device_bytes = place_allocations(layout)};
    char *contents = allocate(metal, &needs);
    if (!contents)
        return false;
    tt_layout_relocate(layout, worker->memory.data);
    copy_allocations(layout, worker->memory.data, contents, true);
    if (!start_any_capture(metal) || !dispatch_source(metal, job, needs.device_bytes))
        return false;
    tt_worker_enter(worker, TT_STAGE_READ_BACK);
    copy_allocations(layout, worker->memory.data, ASK(metal, metal->buffer, contents), false);
    return true;
}

static bool prepare_source(TtDeviceRun *run) {
    TtReadSource read = {0};
    bool ok = tt_source_open(run, &read) && tt_dump(run, "metal", &read.expansion.whole);
    if (ok) {
        tt_text_puts(&run->exchange.program, read.expansion.whole.data);
        tt_source_pack(run, &read,
                       tt_source_instantiates(run->options->source) ? TT_KERNEL_NAME
                                                                    : read.outline.name.data);
    }
    tt_read_source_free(&read);
    return ok;
}

// ---- The back end ----

static bool compile_or_run(TtWorker *worker) {
    Metal *metal = begin_job(worker);
    if (!metal)
        return false;
    TtSourceJob job = {0};
    bool ok, runs = worker->job.task == TT_TASK_RUN;
    if (worker->job.has_source)
        ok = tt_source_job_read(worker, &job) && compile(metal, job.layout.entry) &&
             (!runs || run_source(metal, &job));
    else
        ok = compile(metal, TT_KERNEL_NAME) && (!runs || (upload(metal) && run_batches(metal)));
    tt_text_free(&job.packed);
    end_job(metal);
    return ok;
}

// Metal compiles as it loads, and keeps a cache of its own.
static bool prepare(TtDeviceRun *run) {
    return (run->options->source ? prepare_source(run)
                                 : tt_generated_write(run, TT_DIALECT_METAL)) &&
           (!run->options->compile_only || tt_run_task(run, TT_TASK_COMPILE));
}

const TtBackend tt_backend_metal = {
    .name = "metal",
    .route = "generated Metal source, on an Apple GPU",
    .profile = &tt_profile_metal,
    .driver = TT_DRIVER_METAL,
    .records_gputrace = true,
    .sources = 1 << TT_DIALECT_METAL,
    .prepare = prepare,
    .execute = tt_source_or_generated_execute,
    .probe = probe,
    .compile = compile_or_run,
    .run = compile_or_run,
};
