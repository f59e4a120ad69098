// A mock libcuda. Beyond mock.h:
//
//   MOCK_SM, MOCK_DRIVER, MOCK_DEVICES, MOCK_SHARED  what it claims to be
//   MOCK_PARAMETERS  a letter for each of the kernel's: 1, 2, 4 or 8 bytes, `p` for a pointer,
//                    `t` for a pointer to a pointer, or `m` for a tensor map
//   MOCK_POKE        the "kernel" sets the byte at this offset from its first parameter to 0xFF
//   MOCK_PRINT       and prints this
//   MOCK_CONTEXTS    a file that takes the id of each process that makes a context
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "gpu/backends/api/cuda.h"
#include "tests/devices/mock.h"

TT_CUDA_FUNCTIONS(MOCK_DECLARE)
TT_CUDA_12_FUNCTIONS(MOCK_DECLARE)

enum { DEVICE_HANDLE = 700 }; // so that an ordinal does not pass for a device
enum { MOST_GRID_YZ = 65535 };

static bool initialised, running, has_launched;
static TtCuContext primary, current;
static TtCuResult sticky;

static void *host_pointer(TtCuAddress address) {
    void *pointer;
    memcpy(&pointer, &address, sizeof pointer);
    return pointer;
}

static TtCuResult after_init(int failure) {
    mock_require(initialised, "cuInit comes first");
    return (TtCuResult)failure;
}

static TtCuResult in_context(int failure) {
    mock_require(current && current == primary, "a context is current");
    return sticky ? sticky : (TtCuResult)failure;
}

TtCuResult cuInit(unsigned flags) {
    int failure = mock_call("cuInit %u", flags);
    initialised = !failure;
    return (TtCuResult)failure;
}

TtCuResult cuGetErrorName(TtCuResult result, const char **name) {
    *name = result == 700 ? "CUDA_ERROR_ILLEGAL_ADDRESS" : NULL;
    return *name ? 0 : 1;
}

TtCuResult cuDriverGetVersion(int *version) {
    *version = (int)mock_number("MOCK_DRIVER", 13000);
    return (TtCuResult)mock_call("cuDriverGetVersion");
}

TtCuResult cuDeviceGetCount(int *count) {
    *count = (int)mock_number("MOCK_DEVICES", 1);
    return after_init(mock_call("cuDeviceGetCount"));
}

TtCuResult cuDeviceGet(int *device, int ordinal) {
    *device = DEVICE_HANDLE + ordinal;
    return after_init(mock_call("cuDeviceGet %d", ordinal));
}

TtCuResult cuDeviceGetName(char *name, int size, int device) {
    snprintf(name, (size_t)size, "Mock GPU %d", device - DEVICE_HANDLE);
    return after_init(mock_call("cuDeviceGetName"));
}

TtCuResult cuDeviceGetAttribute(int *value, unsigned attribute, int device) {
    mock_require(device >= DEVICE_HANDLE, "a device comes from cuDeviceGet");
    int sm = (int)mock_number("MOCK_SM", 90);
    *value = attribute == 75   ? sm / 10
             : attribute == 76 ? sm % 10
             : attribute == 97 ? (int)mock_number("MOCK_SHARED", 232448)
             : attribute == 16 ? 58
             : attribute == 5  ? INT32_MAX
                               : MOST_GRID_YZ;
    return after_init(mock_call("cuDeviceGetAttribute %u", attribute));
}

TtCuResult cuDevicePrimaryCtxRetain(TtCuContext *context, int device) {
    int failure = mock_call("cuDevicePrimaryCtxRetain %d", device - DEVICE_HANDLE);
    if (!failure)
        *context = primary = mock_acquire("context", 1);
    FILE *contexts = fopen(mock_text("MOCK_CONTEXTS", "/dev/null"), "a");
    if (!contexts)
        abort();
    fprintf(contexts, "%ld\n", (long)getpid());
    fclose(contexts);
    return after_init(failure);
}

TtCuResult cuDevicePrimaryCtxRelease_v2(int device) {
    mock_release("context", primary);
    primary = NULL;
    return after_init(mock_call("cuDevicePrimaryCtxRelease_v2 %d", device - DEVICE_HANDLE));
}

TtCuResult cuCtxSetCurrent(TtCuContext context) {
    current = context;
    return after_init(mock_call("cuCtxSetCurrent"));
}

TtCuResult cuCtxSetLimit(unsigned limit, size_t value) {
    mock_require(!has_launched, "the print queue is sized before any kernel can have printed");
    return in_context(mock_call("cuCtxSetLimit %u %zu", limit, value));
}

TtCuResult cuModuleLoadData(TtCuModule *module, const void *image) {
    bool is_cubin = memcmp(image, "\177ELF", 4) == 0;
    TtCuResult result = in_context(mock_call("cuModuleLoadData %s", is_cubin ? "cubin" : "ptx"));
    if (!result)
        *module = mock_acquire("module", 1);
    return result;
}

TtCuResult cuModuleUnload(TtCuModule module) {
    mock_release("module", module);
    return in_context(mock_call("cuModuleUnload"));
}

TtCuResult cuModuleGetFunction(TtCuFunction *function, TtCuModule module, const char *name) {
    *function = (TtCuFunction)module;
    return in_context(mock_call("cuModuleGetFunction %s", name));
}

TtCuResult cuOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, TtCuFunction function,
                                                       int threads, size_t shared_bytes) {
    mock_require(function && threads > 0 && shared_bytes == 0, "occupancy is asked of a launch");
    *blocks = 3;
    return in_context(mock_call("cuOccupancyMaxActiveBlocksPerMultiprocessor"));
}

TtCuResult cuMemAlloc_v2(TtCuAddress *address, size_t bytes) {
    mock_require(bytes > 0, "an allocation is not empty");
    TtCuResult result = in_context(mock_call("cuMemAlloc_v2 %zu", bytes));
    if (!result)
        *address = (uintptr_t)mock_acquire("allocation", bytes);
    return result;
}

TtCuResult cuMemFree_v2(TtCuAddress address) {
    mock_release("allocation", host_pointer(address));
    return in_context(mock_call("cuMemFree_v2"));
}

static TtCuResult copy(const char *call, TtCuAddress device, void *to, const void *from,
                       size_t bytes) {
    mock_require(!running, "the kernel has finished before a copy");
    mock_require(mock_holds("allocation", host_pointer(device), bytes), "a copy is in bounds");
    memcpy(to, from, bytes);
    return in_context(mock_call("%s %zu", call, bytes));
}

TtCuResult cuMemcpyHtoD_v2(TtCuAddress to, const void *from, size_t bytes) {
    return copy("cuMemcpyHtoD_v2", to, host_pointer(to), from, bytes);
}

TtCuResult cuMemcpyDtoH_v2(void *to, TtCuAddress from, size_t bytes) {
    return copy("cuMemcpyDtoH_v2", from, to, host_pointer(from), bytes);
}

static void log_pointer(const void *place, bool follow) {
    const unsigned char *pointer;
    memcpy(&pointer, place, sizeof pointer);
    size_t offset = 0;
    int allocation = mock_locate("allocation", pointer, &offset);
    if (allocation < 0)
        mock_log("parameter wild");
    else if (follow)
        log_pointer(pointer, false);
    else
        mock_log("parameter allocation %d + %zu holds %02x", allocation, offset, *pointer);
}

static void log_parameters(void **parameters) {
    const char *kinds = mock_text("MOCK_PARAMETERS", "");
    for (size_t i = 0; kinds[i]; i++) {
        uint64_t bits = 0;
        if (kinds[i] == 'p' || kinds[i] == 't') {
            log_pointer(parameters[i], kinds[i] == 't');
        } else if (kinds[i] == 'm') {
            mock_log("parameter map %s", (const char *)parameters[i] + sizeof(void *));
            log_pointer(parameters[i], false);
        } else {
            memcpy(&bits, parameters[i], (size_t)(kinds[i] - '0'));
            mock_log("parameter %" PRIx64, bits);
        }
    }
}

TtCuResult cuLaunchKernel(TtCuFunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                          unsigned block_x, unsigned block_y, unsigned block_z,
                          unsigned shared_bytes, TtCuStream stream, void **parameters,
                          void **extra) {
    mock_require(mock_holds("module", function, 1), "the function's module is loaded");
    mock_require(!stream && !extra, "a launch uses the default stream and kernelParams");
    TtCuResult result =
        in_context(mock_call("cuLaunchKernel grid %u,%u,%u block %u,%u,%u shared %u", grid_x,
                             grid_y, grid_z, block_x, block_y, block_z, shared_bytes));
    if (grid_y > MOST_GRID_YZ || grid_z > MOST_GRID_YZ)
        return 1;
    log_parameters(parameters);
    if (getenv("MOCK_POKE"))
        (*(unsigned char **)parameters[0])[mock_number("MOCK_POKE", 0)] = 0xFF;
    running = !result;
    has_launched = true;
    return result;
}

TtCuResult cuFuncGetAttribute(int *value, unsigned attribute, TtCuFunction function) {
    mock_require(mock_holds("module", function, 1), "the function's module is loaded");
    mock_require(attribute == 1, "only the size of static shared memory is asked for");
    *value = 1000;
    return in_context(mock_call("cuFuncGetAttribute"));
}

TtCuResult cuFuncSetAttribute(TtCuFunction function, unsigned attribute, int value) {
    mock_require(mock_holds("module", function, 1), "the function's module is loaded");
    return in_context(mock_call("cuFuncSetAttribute %u %d", attribute, value));
}

TtCuResult cuLaunchKernelEx(const struct CUlaunchConfig_st *config, TtCuFunction function,
                            void **parameters, void **extra) {
    const TtCuLaunchConfig *c = (const TtCuLaunchConfig *)config;
    for (unsigned i = 0; i < c->attribute_count; i++) {
        const unsigned *value = c->attributes[i].value;
        mock_log("attribute %u %u,%u,%u", c->attributes[i].id, value[0], value[1], value[2]);
    }
    return cuLaunchKernel(function, c->grid[0], c->grid[1], c->grid[2], c->block[0], c->block[1],
                          c->block[2], c->shared_bytes, c->stream, parameters, extra);
}

// A map holds the address, and then the rest as text.
TtCuResult cuTensorMapEncodeTiled(struct CUtensorMap_st *map, unsigned type, uint32_t rank,
                                  void *address, const uint64_t *sizes, const uint64_t *strides,
                                  const uint32_t *box, const uint32_t *element_strides,
                                  unsigned interleave, unsigned swizzle, unsigned promotion,
                                  unsigned fill) {
    mock_require((uintptr_t)map % 64 == 0 && (uintptr_t)address % 16 == 0, "a map is aligned");
    char text[512];
    int length = snprintf(text, sizeof text, "type %u modes %u,%u,%u,%u", type, interleave, swizzle,
                          promotion, fill);
    for (uint32_t i = 0; i < rank; i++)
        length += snprintf(text + length, sizeof text - (size_t)length,
                           " axis %" PRIu64 ",%" PRIu64 ",%u,%u", sizes[i], i ? strides[i - 1] : 0,
                           box[i], element_strides[i]);
    memcpy(map, (void *)&address, sizeof address);
    int room = (int)(sizeof(TtCuTensorMap) - sizeof address);
    snprintf((char *)map + sizeof address, (size_t)room, "%.*s", room - 1, text);
    return in_context(mock_call("cuTensorMapEncodeTiled"));
}

TtCuResult cuCtxSynchronize(void) {
    fputs(mock_text("MOCK_PRINT", ""), stdout);
    running = false;
    sticky = in_context(mock_call("cuCtxSynchronize"));
    return sticky;
}
