// Vendors' libraries, loaded at run time.
#ifndef TT_GPU_LIBRARY_H
#define TT_GPU_LIBRARY_H

#include "gpu/backend.h"

// The variable's value, or NULL if it is unset or empty.
const char *tt_setting(const char *variable);

// Opens the library that the environment's `variable` names, or else the first of `names` that
// exists. That none does is TT_UNSUPPORTED; one that does not load is TT_FAILED.
void *tt_library_open(const char *variable, const char *const *names, TtError *error);

// Fills in `functions`, a struct of function pointers, by `names`, which end in NULL.
bool tt_library_bind(void *library, const char *const *names, void *functions, TtError *error);

// For the tables in api/.
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define TT_FUNCTION_FIELD(result, name, parameters) result(*name) parameters;
#define TT_FUNCTION_NAME(result, name, parameters) #name,

// The tests' libraries say what they are, so that they never pass for a device.
bool tt_library_is_mock(void *library);

#endif
