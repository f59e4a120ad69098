// A mock NVRTC, version MOCK_NVRTC, which knows sm_75, sm_80 and sm_90.
#include <string.h>

#include "gpu/backends/api/cuda.h"
#include "tests/devices/mock.h"

TT_NVRTC_FUNCTIONS(MOCK_DECLARE)

static const int architectures[] = {75, 80, 90};
static const char cubin[] = "\177ELF mock", ptx[] = "// mock PTX";
static const char *build_log = "";
static bool has_expression, has_compiled;

unsigned nvrtcVersion(int *major, int *minor) {
    *major = (int)mock_number("MOCK_NVRTC", 13);
    *minor = 0;
    return (unsigned)mock_call("nvrtcVersion");
}

const char *nvrtcGetErrorString(unsigned result) {
    return result == 6 ? "NVRTC_ERROR_COMPILATION" : "NVRTC_ERROR_INTERNAL_ERROR";
}

unsigned nvrtcGetNumSupportedArchs(int *count) {
    *count = sizeof architectures / sizeof *architectures;
    return 0;
}

unsigned nvrtcGetSupportedArchs(int *archs) {
    memcpy(archs, architectures, sizeof architectures);
    return 0;
}

unsigned nvrtcCreateProgram(TtNvrtcProgram *program, const char *source, const char *name,
                            int header_count, const char *const *headers,
                            const char *const *header_names) {
    mock_require(strstr(source, "__global__") != NULL, "the source holds the kernel");
    mock_require(!header_count && !headers && !header_names, "there are no headers");
    int failure = mock_call("nvrtcCreateProgram %s", name);
    if (!failure)
        *program = mock_acquire("program", 1);
    return (unsigned)failure;
}

unsigned nvrtcDestroyProgram(TtNvrtcProgram *program) {
    mock_release("program", *program);
    has_expression = has_compiled = false;
    return (unsigned)mock_call("nvrtcDestroyProgram");
}

static unsigned on(TtNvrtcProgram program, const char *call) {
    mock_require(mock_holds("program", program, 1), "the program is alive");
    return (unsigned)mock_call("%s", call);
}

unsigned nvrtcAddNameExpression(TtNvrtcProgram program, const char *expression) {
    mock_require(!has_compiled, "a name is asked for before the compile");
    has_expression = true;
    mock_log("expression %s", expression);
    return on(program, "nvrtcAddNameExpression");
}

unsigned nvrtcGetLoweredName(TtNvrtcProgram program, const char *expression, const char **name) {
    mock_require(has_expression && has_compiled && *expression == '&', "the name was asked for");
    *name = "_Z7lowered";
    return on(program, "nvrtcGetLoweredName");
}

unsigned nvrtcCompileProgram(TtNvrtcProgram program, int count, const char *const *options) {
    unsigned failure = on(program, "nvrtcCompileProgram");
    has_compiled = true;
    for (int i = 0; i < count; i++)
        mock_log("option %s", options[i]);
    if (failure)
        build_log = "kernel.cu(1): warning: first\nkernel.cu(2): error: the mock refuses\n";
    return failure;
}

#define PRODUCT(get, text)                                                                         \
    unsigned get##Size(TtNvrtcProgram program, size_t *size) {                                     \
        *size = strlen(text) + 1;                                                                  \
        return on(program, #get "Size");                                                           \
    }                                                                                              \
    unsigned get(TtNvrtcProgram program, char *out) {                                              \
        memcpy(out, text, strlen(text) + 1);                                                       \
        return on(program, #get);                                                                  \
    }

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
PRODUCT(nvrtcGetProgramLog, build_log)
PRODUCT(nvrtcGetCUBIN, cubin)
PRODUCT(nvrtcGetPTX, ptx)
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
