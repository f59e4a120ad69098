#include "gpu/device/worker/library.h"
#include "gpu/emulate/emulate.h"
#include "ir/base/process.h"

bool tt_emulation_find_compiler(TtText *path, TtError *error) {
    const char *chosen = tt_setting("TILETEST_CXX");
    if (chosen)
        return tt_program_find(chosen, path) ||
               tt_fail(error, TT_UNSUPPORTED, "TILETEST_CXX names no program: %s", chosen);
    const char *names[] = {tt_setting("CXX"), "c++", "g++", "clang++"};
    for (size_t i = 0; i < TT_COUNT(names); i++)
        if (names[i] && tt_program_find(names[i], path))
            return true;
    tt_fail(error, TT_UNSUPPORTED, "no C++ compiler was found");
    return tt_error_hint(error, "install g++ or clang++, or name one in TILETEST_CXX");
}
