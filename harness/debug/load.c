#include "harness/debug/load.h"

#include <dlfcn.h>
#include <string.h>

#include "gpu/emulate/emulate.h"
#include "harness/debug/driver.h"
#include "harness/debug/embedded.h"
#include "ir/base/file.h"
#include "ir/base/process.h"

// Linking the C++ library would take longer than all the rest. Apple's linker insists on libSystem.
#ifdef __APPLE__
#define BARE_LIBRARY "-nostdlib++"
#else
#define BARE_LIBRARY "-nodefaultlibs"
#endif

enum { DRIVER_SOURCE, DRIVER_OBJECT, HOOKS_SOURCE, LIBRARY, PATH_COUNT };

static bool write_sources(const TtText *paths, const TtOutline *outline, const TtDebugHost *host,
                          TtError *error) {
    TtText driver = {0}, hooks = {0};
    tt_driver_write(&driver, outline, host);
    tt_text_printf(&hooks, "%s%s", tt_embedded_hooks_h, tt_embedded_hooks_cpp);
    bool ok = driver.failed || hooks.failed
                  ? tt_fail_memory(error)
                  : tt_file_write(paths[DRIVER_SOURCE].data, driver.data, driver.length, error) &&
                        tt_file_write(paths[HOOKS_SOURCE].data, hooks.data, hooks.length, error);
    tt_text_free(&driver);
    tt_text_free(&hooks);
    return ok;
}

static bool run_compiler(const char *const *arguments, const atomic_bool *interrupted,
                         TtError *error) {
    TtCommand command = {arguments, .interrupted = interrupted, .merge_output = true};
    TtProcessResult result;
    bool ok = tt_process_run(&command, &result, error) &&
              (tt_process_succeeded(&result) ||
               tt_fail(error, TT_FAILED, "%s could not compile the debugger's driver: %s",
                       arguments[0], tt_text_string(&result.out)));
    tt_process_result_free(&result);
    return ok;
}

// The object file stays, because on macOS the debug information does not leave it.
static bool compile(const TtText *paths, const atomic_bool *interrupted, TtError *error) {
    TtText compiler = {0};
    bool ok = tt_emulation_find_compiler(&compiler, error);
    const char *object = paths[DRIVER_OBJECT].data;
    ok = ok &&
         run_compiler((const char *[]){compiler.data, "-std=c++14", "-w", "-O0", "-g", "-fPIC",
                                       "-fno-exceptions", "-c", paths[DRIVER_SOURCE].data, "-o",
                                       object, NULL},
                      interrupted, error) &&
         run_compiler((const char *[]){compiler.data, "-O0", "-fPIC", "-shared", BARE_LIBRARY,
                                       object, paths[HOOKS_SOURCE].data, "-o", paths[LIBRARY].data,
                                       NULL},
                      interrupted, error);
    tt_text_free(&compiler);
    return ok;
}

static bool open_library(TtDriver *driver, const char *path, TtDebugHost *host, TtError *error) {
    driver->library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!driver->library) {
        tt_fail(error, TT_FAILED, "cannot load the debugger's driver: %s", dlerror());
        return tt_error_hint(error, "set TMPDIR to a folder from which programs may run");
    }
    void *kernel = dlsym(driver->library, "tile_kernel");
    TtDebugHost **slot = (TtDebugHost **)dlsym(driver->library, "tiletest_host");
    if (!kernel || !slot)
        return TT_BUG(error, "the driver lacks a symbol");
    memcpy((void *)&driver->kernel, (const void *)&kernel, sizeof kernel);
    *slot = host;
    return true;
}

bool tt_driver_load(TtDriver *driver, const TtOutline *outline, TtDebugHost *host,
                    const atomic_bool *interrupted, TtError *error) {
    static const char *const names[PATH_COUNT] = {"driver.cpp", "driver.o", "hooks.cpp",
                                                  "tiletest-driver.so"};
    TtText paths[PATH_COUNT] = {0};
    bool ok = true;
    for (int i = 0; i < PATH_COUNT; i++) {
        tt_text_printf(&paths[i], "%s/%s", driver->folder.data, names[i]);
        ok = ok && (!paths[i].failed || tt_fail_memory(error));
    }
    ok = ok && write_sources(paths, outline, host, error) && compile(paths, interrupted, error) &&
         open_library(driver, paths[LIBRARY].data, host, error);
    for (int i = 0; i < PATH_COUNT; i++)
        tt_text_free(&paths[i]);
    return ok;
}

void tt_driver_unload(TtDriver *driver) {
    if (driver->library)
        dlclose(driver->library);
    tt_scratch_remove(&driver->folder);
}
