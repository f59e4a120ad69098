#include "gpu/device/worker/library.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

const char *tt_setting(const char *variable) {
    const char *value = getenv(variable);
    return value && *value ? value : NULL;
}

// dlopen() has only words to tell a library that is not there from one whose dependency is not.
static bool says_absent(const char *why, const char *name) {
    return strstr(why, name) && strcasestr(why, "no such file") && !strstr(why, "needed by");
}

void *tt_library_open(const char *variable, const char *const *names, TtError *error) {
    const char *chosen[] = {variable ? tt_setting(variable) : NULL, NULL};
    if (chosen[0])
        names = chosen;
    for (const char *const *name = names; *name; name++) {
        void *library = dlopen(*name, RTLD_NOW | RTLD_LOCAL);
        if (library)
            return library;
        const char *why = dlerror();
        if (why && !says_absent(why, *name)) {
            tt_fail(error, TT_FAILED, "%s does not load: %s", *name, why);
            return NULL;
        }
    }
    tt_fail(error, TT_UNSUPPORTED, "%s was not found", names[0]);
    return NULL;
}

bool tt_library_bind(void *library, const char *const *names, void *functions, TtError *error) {
    for (size_t i = 0; names[i]; i++) {
        void *symbol = dlsym(library, names[i]);
        if (!symbol)
            return tt_fail(error, TT_FAILED, "the library has no %s", names[i]);
        memcpy((char *)functions + i * sizeof symbol, &symbol, sizeof symbol);
    }
    return true;
}

bool tt_library_is_mock(void *library) {
    return dlsym(library, "tiletest_mock") != NULL;
}
