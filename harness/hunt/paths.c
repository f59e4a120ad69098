#include "harness/hunt/paths.h"

#include <string.h>

#include "interp/interp.h"

static bool run_copy(TtLaunch *copy, const TtLaunch *launch, const TtRunOptions *options,
                     TtError *error) {
    TtRunResult result = {0};
    bool ok = tt_launch_copy(copy, launch, error) && tt_interpret(copy, options, &result, error);
    tt_run_result_free(&result);
    return ok;
}

static bool gives_the_same(const TtLaunch *launch, const TtLaunch *plain, bool strict,
                           TtError *error) {
    TtLaunch fast = {0};
    bool ok = run_copy(&fast, launch, &(TtRunOptions){.strict = strict}, error);
    for (size_t i = 0; ok && i < fast.buffer_count; i++)
        if (memcmp(fast.buffers[i].data, plain->buffers[i].data, fast.buffers[i].bytes) != 0)
            ok = tt_fail(error, TT_INTERNAL, "the interpreter's fast paths%s change `%s`",
                         strict ? " under --strict" : "", fast.buffers[i].name);
    tt_launch_free_copy(&fast);
    return ok;
}

bool tt_check_paths(const TtLaunch *launch, TtError *error) {
    TtLaunch plain = {0};
    TtRunOptions op_by_op = {.path = TT_PATH_SCALAR, .observer = &(TtObserver){0}};
    bool ok = run_copy(&plain, launch, &op_by_op, error) &&
              gives_the_same(launch, &plain, false, error) &&
              gives_the_same(launch, &plain, true, error);
    tt_launch_free_copy(&plain);
    return ok;
}
