// A mock Objective-C runtime with just enough of Foundation and Metal. Its methods are typed by
// themselves, not by our table, and objects are counted as Cocoa counts them. Beyond mock.h:
//
//   MOCK_MACOS    before 15, compile options have no setMathMode:
//   MOCK_DEVICES, MOCK_THREADS, MOCK_BUFFER   how many devices there are, and their limits
//   MOCK_HAND_WRITTEN   the kernel is not a generated one, so a dispatch may have three axes
//   MOCK_POKE     the "kernel" sets the byte at this offset from its buffer 0 to 0xFF
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "ir/base/memory.h"
#include "tests/devices/mock.h"

typedef struct {
    void (*method)(void); // first, for the trampoline
    const char *name;
} Selector;

typedef struct {
    const char *class_name;
    int references;
    long number; // a count, a code, or how far a command buffer has come
    char bytes[];
} Object;

typedef struct {
    uint64_t width, height, depth;
} Size;

// objc_msgSend jumps to the method with every register and the stack as they are.
#ifdef __APPLE__
#define SEND "_objc_msgSend"
#else
#define SEND "objc_msgSend"
#endif
#ifdef __x86_64__
__asm__(".text\n.globl " SEND "\n" SEND ":\n xorl %eax, %eax\n testq %rdi, %rdi\n jz 1f\n"
        " jmp *(%rsi)\n1: ret\n");
#else
__asm__(".text\n.p2align 2\n.globl " SEND "\n" SEND ":\n cbz x0, 1f\n ldr x16, [x1]\n br x16\n"
        "1: ret\n");
#endif

enum { RECORDING, ENCODING, ENCODED, COMMITTED, COMPLETED };

static Object *pooled[256];
static size_t pooled_count, pool_depth;
static bool capturing;

static Object *create(const char *class_name, size_t bytes) {
    Object *object = mock_acquire(class_name, sizeof(Object) + bytes + 1);
    object->class_name = class_name;
    object->references = 1;
    return object;
}

static void drop(Object *object) {
    if (--object->references == 0)
        mock_release(object->class_name, object);
}

static Object *autoreleased(const char *class_name, const char *text) {
    mock_require(pool_depth > 0, "there is an autorelease pool");
    if (pooled_count == TT_COUNT(pooled))
        abort();
    Object *object = pooled[pooled_count++] = create(class_name, strlen(text));
    memcpy(object->bytes, text, strlen(text) + 1);
    return object;
}

static void expect(const Object *object, const char *class_name) {
    if (!mock_holds(class_name, object, 1))
        mock_log("violation: expected a live %s", class_name);
}

static Object *receiver(Object *self, const char *class_name) {
    expect(self, class_name);
    return self;
}

// Logs a message to an instance, and says whether it is to fail.
static bool fails(Object *self, const char *class_name, const Selector *selector) {
    expect(self, class_name);
    return mock_call("%s", selector->name) != 0;
}

static Object *with_error(Object **error, const char *text) {
    *error = autoreleased("NSError", text);
    return NULL;
}

// Foundation. A class is its name.

static Object *alloc(const char *class_name, const Selector *selector) {
    return mock_call("%s %s", selector->name, class_name) ? NULL : create(class_name, 0);
}

static Object *init(Object *self) {
    return self;
}

static Object *retain(Object *self) {
    self->references++;
    return self;
}

static bool responds(Object *self, const Selector *selector, const Selector *asked) {
    return !fails(self, "MTLCompileOptions", selector) &&
           (strcmp(asked->name, "setMathMode:") != 0 || mock_number("MOCK_MACOS", 15) >= 15);
}

static Object *string(const char *class_name, const Selector *selector, const char *text,
                      unsigned long encoding) {
    (void)selector;
    mock_require(encoding == 4, "strings are UTF-8");
    return strchr(text, '\xFF') ? NULL : autoreleased(class_name, text);
}

static Object *file_url(const char *class_name, const Selector *selector, Object *path) {
    (void)selector;
    return autoreleased(class_name, receiver(path, "NSString")->bytes);
}

static const char *utf8(Object *self) {
    return receiver(self, "NSString")->bytes;
}

static Object *description(Object *self) {
    return autoreleased("NSString", receiver(self, "NSError")->bytes);
}

static long number(Object *self) {
    return self->number;
}

static Object *item(Object *self, const Selector *selector, unsigned long index) {
    mock_require(index < (unsigned long)receiver(self, "NSArray")->number, "the index is in range");
    mock_call("%s %lu", selector->name, index);
    return autoreleased("MTLDevice", "");
}

// Metal.

static Object *name(Object *self) {
    expect(self, "MTLDevice");
    return autoreleased("NSString", "Mock Apple GPU");
}

static unsigned long limit(Object *self, const Selector *selector) {
    if (strcmp(selector->name, "maxTotalThreadsPerThreadgroup") == 0) {
        expect(self, "MTLComputePipelineState");
        return (unsigned long)mock_number("MOCK_THREADS", 1024);
    }
    expect(self, "MTLDevice");
    bool is_buffer = strcmp(selector->name, "maxBufferLength") == 0;
    return is_buffer ? (unsigned long)mock_number("MOCK_BUFFER", 1L << 30) : 32768;
}

static void set_option(Object *self, const Selector *selector, long value) {
    expect(self, "MTLCompileOptions");
    mock_require(mock_number("MOCK_MACOS", 15) >= 15, "macOS 14 lacks this option");
    mock_call("%s %ld", selector->name, value);
}

static void set_fast_math(Object *self, const Selector *selector, bool value) {
    expect(self, "MTLCompileOptions");
    mock_call("%s %d", selector->name, value);
}

static Object *new_library(Object *self, const Selector *selector, Object *source, Object *options,
                           Object **error) {
    expect(options, "MTLCompileOptions");
    mock_require(getenv("MOCK_HAND_WRITTEN") || strstr(utf8(source), "fp contract(off)"),
                 "generated source bars contraction");
    if (fails(self, "MTLDevice", selector))
        return with_error(error, "program_source:3:1: error: the mock refuses");
    with_error(error, "program_source:1:1: warning: this is no failure");
    return create("MTLLibrary", 0);
}

static Object *new_function(Object *self, const Selector *selector, Object *function_name) {
    expect(self, "MTLLibrary");
    return mock_call("%s %s", selector->name, utf8(function_name)) ? NULL
                                                                   : create("MTLFunction", 0);
}

static Object *new_pipeline(Object *self, const Selector *selector, Object *function,
                            Object **error) {
    expect(function, "MTLFunction");
    return fails(self, "MTLDevice", selector) ? with_error(error, "the mock refuses")
                                              : create("MTLComputePipelineState", 0);
}

static Object *new_queue(Object *self, const Selector *selector) {
    return fails(self, "MTLDevice", selector) ? NULL : create("MTLCommandQueue", 0);
}

static Object *new_buffer(Object *self, const Selector *selector, unsigned long bytes,
                          unsigned long options) {
    mock_require(options == 0, "the buffer is shared");
    return fails(self, "MTLDevice", selector) ? NULL : create("MTLBuffer", bytes);
}

static Object *open_commands; // NULL once they have completed

static void *contents(Object *self) {
    mock_require(!open_commands, "the commands have completed before the buffer is read");
    return receiver(self, "MTLBuffer")->bytes;
}

static Object *commands(Object *self, const Selector *selector) {
    if (fails(self, "MTLCommandQueue", selector))
        return NULL;
    return open_commands = autoreleased("MTLCommandBuffer", "");
}

static void advance(long from, long to) {
    mock_require(open_commands->number == from, "a command buffer's steps are in order");
    open_commands->number = to;
}

static Object *encoder(Object *self, const Selector *selector) {
    advance(RECORDING, ENCODING);
    return fails(self, "MTLCommandBuffer", selector) ? NULL : autoreleased("MTLEncoder", "");
}

static void encode(Object *self) {
    expect(self, "MTLEncoder");
    advance(ENCODING, ENCODING);
}

static void set_pipeline(Object *self, const Selector *selector, Object *pipeline) {
    encode(self);
    fails(pipeline, "MTLComputePipelineState", selector);
}

static void set_buffer(Object *self, const Selector *selector, Object *buffer, unsigned long offset,
                       unsigned long index) {
    encode(self);
    expect(buffer, "MTLBuffer");
    mock_require(mock_holds("MTLBuffer", buffer->bytes + offset, 1), "the offset is in the buffer");
    if (index == 0 && getenv("MOCK_POKE"))
        buffer->bytes[(long)offset + mock_number("MOCK_POKE", 0)] = '\xFF';
    mock_call("%s %lu %lu", selector->name, offset, index);
}

static void set_bytes(Object *self, const Selector *selector, const void *bytes,
                      unsigned long length, unsigned long index) {
    encode(self);
    uint64_t first = 0;
    memcpy(&first, bytes, length < sizeof first ? length : sizeof first);
    mock_call("%s %" PRIu64 " %lu %lu", selector->name, first, length, index);
}

static unsigned long declared_group_memory(Object *self) {
    expect(self, "MTLComputePipelineState");
    return 1000;
}

static void set_group_memory(Object *self, const Selector *selector, unsigned long length,
                             unsigned long index) {
    encode(self);
    mock_require(length % 16 == 0, "threadgroup memory comes in multiples of 16 bytes");
    mock_call("%s %lu %lu", selector->name, length, index);
}

static void dispatch(Object *self, const Selector *selector, Size groups, Size threads) {
    encode(self);
    if (getenv("MOCK_HAND_WRITTEN"))
        mock_log("groups in y and z %" PRIu64 ",%" PRIu64 ", threads %" PRIu64 ",%" PRIu64,
                 groups.height, groups.depth, threads.height, threads.depth);
    else
        mock_require(groups.height == 1 && groups.depth == 1 && threads.height == 1 &&
                         threads.depth == 1,
                     "a dispatch runs along x");
    mock_call("%s %" PRIu64 " %" PRIu64, selector->name, groups.width, threads.width);
}

static void end_encoding(Object *self, const Selector *selector) {
    fails(self, "MTLEncoder", selector);
    advance(ENCODING, ENCODED);
}

static void commit(Object *self, const Selector *selector) {
    fails(self, "MTLCommandBuffer", selector);
    advance(ENCODED, COMMITTED);
}

static int error_code;

static void await(Object *self, const Selector *selector) {
    expect(self, "MTLCommandBuffer");
    error_code = mock_call("%s", selector->name);
    advance(COMMITTED, COMPLETED);
    open_commands = NULL;
}

static unsigned long status(Object *self) {
    return receiver(self, "MTLCommandBuffer")->number != COMPLETED ? 2 : error_code ? 5 : 4;
}

static Object *commands_error(Object *self) {
    expect(self, "MTLCommandBuffer");
    Object *problem = autoreleased("NSError", "the mock's GPU stopped");
    problem->number = error_code;
    return problem;
}

static Object *capture_manager(const char *class_name) {
    return autoreleased(class_name, "");
}

static void set_object(Object *self, const Selector *selector, Object *value) {
    expect(self, "MTLCaptureDescriptor");
    mock_call("%s %s %s", selector->name, value->class_name, value->bytes);
}

static void set_destination(Object *self, const Selector *selector, long destination) {
    expect(self, "MTLCaptureDescriptor");
    mock_call("%s %ld", selector->name, destination);
}

static bool start_capture(Object *self, const Selector *selector, Object *descriptor,
                          Object **error) {
    expect(descriptor, "MTLCaptureDescriptor");
    mock_require(mock_number("MTL_CAPTURE_ENABLED", 0) == 1, "capture is enabled at the start");
    capturing = !fails(self, "MTLCaptureManager", selector);
    return capturing || with_error(error, "the mock refuses");
}

static void stop_capture(Object *self, const Selector *selector) {
    mock_require(capturing, "a capture is running");
    fails(self, "MTLCaptureManager", selector);
}

#define METHOD(name, function)                                                                     \
    { (void (*)(void))(function), (name) }
static const Selector selectors[] = {
    METHOD("alloc", alloc),
    METHOD("init", init),
    METHOD("retain", retain),
    METHOD("release", drop),
    METHOD("respondsToSelector:", responds),
    METHOD("count", number),
    METHOD("code", number),
    METHOD("objectAtIndex:", item),
    METHOD("stringWithCString:encoding:", string),
    METHOD("UTF8String", utf8),
    METHOD("fileURLWithPath:", file_url),
    METHOD("localizedDescription", description),
    METHOD("name", name),
    METHOD("maxBufferLength", limit),
    METHOD("maxThreadgroupMemoryLength", limit),
    METHOD("maxTotalThreadsPerThreadgroup", limit),
    METHOD("setMathMode:", set_option),
    METHOD("setMathFloatingPointFunctions:", set_option),
    METHOD("setLanguageVersion:", set_option),
    METHOD("setFastMathEnabled:", set_fast_math),
    METHOD("newLibraryWithSource:options:error:", new_library),
    METHOD("newFunctionWithName:", new_function),
    METHOD("newComputePipelineStateWithFunction:error:", new_pipeline),
    METHOD("newCommandQueue", new_queue),
    METHOD("newBufferWithLength:options:", new_buffer),
    METHOD("contents", contents),
    METHOD("commandBuffer", commands),
    METHOD("computeCommandEncoder", encoder),
    METHOD("setComputePipelineState:", set_pipeline),
    METHOD("setBuffer:offset:atIndex:", set_buffer),
    METHOD("setBytes:length:atIndex:", set_bytes),
    METHOD("dispatchThreadgroups:threadsPerThreadgroup:", dispatch),
    METHOD("staticThreadgroupMemoryLength", declared_group_memory),
    METHOD("setThreadgroupMemoryLength:atIndex:", set_group_memory),
    METHOD("endEncoding", end_encoding),
    METHOD("commit", commit),
    METHOD("waitUntilCompleted", await),
    METHOD("status", status),
    METHOD("error", commands_error),
    METHOD("sharedCaptureManager", capture_manager),
    METHOD("setCaptureObject:", set_object),
    METHOD("setOutputURL:", set_object),
    METHOD("setDestination:", set_destination),
    METHOD("startCaptureWithDescriptor:error:", start_capture),
    METHOD("stopCapture", stop_capture),
};

// The runtime.

const Selector *sel_registerName(const char *text) {
    for (size_t i = 0; i < TT_COUNT(selectors); i++)
        if (strcmp(selectors[i].name, text) == 0)
            return &selectors[i];
    mock_log("violation: unknown selector %s", text);
    return NULL;
}

const char *objc_getClass(const char *class_name) {
    return class_name;
}

void *objc_autoreleasePoolPush(void) {
    pool_depth++;
    return (void *)&pooled[pooled_count];
}

void objc_autoreleasePoolPop(void *pool) {
    pool_depth--;
    while ((void *)&pooled[pooled_count] != pool)
        drop(pooled[--pooled_count]);
}

Object *MTLCreateSystemDefaultDevice(void) {
    mock_require(getenv("AGX_RELAX_CDM_CTXSTORE_TIMEOUT") != NULL, "the watchdog is relaxed");
    bool absent = mock_call("MTLCreateSystemDefaultDevice") || !mock_number("MOCK_DEVICES", 1);
    return absent ? NULL : create("MTLDevice", 0);
}

Object *MTLCopyAllDevices(void) {
    if (mock_call("MTLCopyAllDevices"))
        return NULL;
    Object *all = create("NSArray", 0);
    all->number = mock_number("MOCK_DEVICES", 1);
    return all;
}
