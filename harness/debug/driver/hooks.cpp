// Built without debug information, so that `step` never leads into the interpreter.
extern "C" {
TtDebugHost *tiletest_host;

#define TT_HOOK_FUNCTION(result, name, parameters, arguments)                                      \
    __attribute__((visibility("hidden"))) result tt_debug_##name parameters {                      \
        return tiletest_host->name(tiletest_host, TT_UNWRAPPED arguments);                         \
    }
TT_DEBUG_HOOKS(TT_HOOK_FUNCTION)
}
