// What we use of the Objective-C runtime and of Metal, from plain C.
// tests/cli/test_vendor_headers.py holds selectors, argument types and constants against metal-cpp.
#ifndef TT_GPU_API_METAL_H
#define TT_GPU_API_METAL_H

#include <stdbool.h>
#include <stddef.h>

typedef struct TtObjcObject *TtId;
typedef const struct TtObjcSelector *TtSelector;
typedef unsigned long TtUInteger;
typedef struct {
    TtUInteger width, height, depth;
} TtMetalSize;

// clang-format off
// C(our name, metal-cpp's, value)
#define TT_METAL_CONSTANTS(C) \
    C(TT_METAL_UTF8, UTF8StringEncoding, 4) \
    C(TT_METAL_MATH_SAFE, MathModeSafe, 0) \
    C(TT_METAL_FUNCTIONS_PRECISE, MathFloatingPointFunctionsPrecise, 1) \
    C(TT_METAL_LANGUAGE_3_2, LanguageVersion3_2, 196610) \
    C(TT_METAL_STORAGE_SHARED, ResourceStorageModeShared, 0) \
    C(TT_METAL_COMPLETED, CommandBufferStatusCompleted, 4) \
    C(TT_METAL_ERROR_TIMEOUT, CommandBufferErrorTimeout, 2) \
    C(TT_METAL_TRACE_DOCUMENT, CaptureDestinationGPUTraceDocument, 2)

// F(result, name, parameters)
#define TT_OBJC_FUNCTIONS(F) \
    F(void, objc_msgSend, (void)) \
    F(TtId, objc_getClass, (const char *name)) \
    F(TtSelector, sel_registerName, (const char *name)) \
    F(void *, objc_autoreleasePoolPush, (void)) \
    F(void, objc_autoreleasePoolPop, (void *pool))

#define TT_METAL_FUNCTIONS(F) \
    F(TtId, MTLCreateSystemDefaultDevice, (void)) \
    F(TtId, MTLCopyAllDevices, (void))

// Every message: M(our name, selector, result, parameters). objc_msgSend must be called through
// exactly this type, because Apple's arm64 passes variadic arguments in other places. None returns
// a struct, which would need objc_msgSend_stret on x86-64.
#define TT_METAL_MESSAGES(M) \
    M(alloc, "alloc", TtId, (TtId, TtSelector)) \
    M(init, "init", TtId, (TtId, TtSelector)) \
    M(release, "release", void, (TtId, TtSelector)) \
    M(retain, "retain", TtId, (TtId, TtSelector)) \
    M(responds, "respondsToSelector:", bool, (TtId, TtSelector, TtSelector)) \
    M(count, "count", TtUInteger, (TtId, TtSelector)) \
    M(item, "objectAtIndex:", TtId, (TtId, TtSelector, TtUInteger)) \
    M(string, "stringWithCString:encoding:", TtId, (TtId, TtSelector, const char *, TtUInteger)) \
    M(utf8, "UTF8String", const char *, (TtId, TtSelector)) \
    M(file_url, "fileURLWithPath:", TtId, (TtId, TtSelector, TtId)) \
    M(description, "localizedDescription", TtId, (TtId, TtSelector)) \
    M(code, "code", long, (TtId, TtSelector)) \
    M(name, "name", TtId, (TtId, TtSelector)) \
    M(max_buffer, "maxBufferLength", TtUInteger, (TtId, TtSelector)) \
    M(max_group_memory, "maxThreadgroupMemoryLength", TtUInteger, (TtId, TtSelector)) \
    M(set_math_mode, "setMathMode:", void, (TtId, TtSelector, long)) \
    M(set_math_functions, "setMathFloatingPointFunctions:", void, (TtId, TtSelector, long)) \
    M(set_fast_math, "setFastMathEnabled:", void, (TtId, TtSelector, bool)) \
    M(set_language, "setLanguageVersion:", void, (TtId, TtSelector, TtUInteger)) \
    M(new_library, "newLibraryWithSource:options:error:", TtId, (TtId, TtSelector, TtId, TtId, TtId *)) \
    M(new_function, "newFunctionWithName:", TtId, (TtId, TtSelector, TtId)) \
    M(new_pipeline, "newComputePipelineStateWithFunction:error:", TtId, (TtId, TtSelector, TtId, TtId *)) \
    M(max_threads, "maxTotalThreadsPerThreadgroup", TtUInteger, (TtId, TtSelector)) \
    M(declared_group_memory, "staticThreadgroupMemoryLength", TtUInteger, (TtId, TtSelector)) \
    M(new_queue, "newCommandQueue", TtId, (TtId, TtSelector)) \
    M(new_buffer, "newBufferWithLength:options:", TtId, (TtId, TtSelector, TtUInteger, TtUInteger)) \
    M(contents, "contents", void *, (TtId, TtSelector)) \
    M(commands, "commandBuffer", TtId, (TtId, TtSelector)) \
    M(encoder, "computeCommandEncoder", TtId, (TtId, TtSelector)) \
    M(set_pipeline, "setComputePipelineState:", void, (TtId, TtSelector, TtId)) \
    M(set_buffer, "setBuffer:offset:atIndex:", void, (TtId, TtSelector, TtId, TtUInteger, TtUInteger)) \
    M(set_bytes, "setBytes:length:atIndex:", void, (TtId, TtSelector, const void *, TtUInteger, TtUInteger)) \
    M(set_group_memory, "setThreadgroupMemoryLength:atIndex:", void, (TtId, TtSelector, TtUInteger, TtUInteger)) \
    M(dispatch, "dispatchThreadgroups:threadsPerThreadgroup:", void, (TtId, TtSelector, TtMetalSize, TtMetalSize)) \
    M(end_encoding, "endEncoding", void, (TtId, TtSelector)) \
    M(commit, "commit", void, (TtId, TtSelector)) \
    M(wait, "waitUntilCompleted", void, (TtId, TtSelector)) \
    M(status, "status", TtUInteger, (TtId, TtSelector)) \
    M(error, "error", TtId, (TtId, TtSelector)) \
    M(capture_manager, "sharedCaptureManager", TtId, (TtId, TtSelector)) \
    M(set_captured, "setCaptureObject:", void, (TtId, TtSelector, TtId)) \
    M(set_destination, "setDestination:", void, (TtId, TtSelector, long)) \
    M(set_output, "setOutputURL:", void, (TtId, TtSelector, TtId)) \
    M(start_capture, "startCaptureWithDescriptor:error:", bool, (TtId, TtSelector, TtId, TtId *)) \
    M(stop_capture, "stopCapture", void, (TtId, TtSelector))
// clang-format on

#define TT_CONSTANT(name, theirs, value) name = (value),
enum { TT_METAL_CONSTANTS(TT_CONSTANT) };
#undef TT_CONSTANT

#endif
