#include "gpu/source/source.h"

#include <inttypes.h>
#include <string.h>

static bool ends_in(const char *path, const char *ending) {
    const char *dot = strrchr(path, '.');
    return dot && strcmp(dot, ending) == 0;
}

TtDialect tt_source_dialect(const TtKernelSource *source) {
    return ends_in(source->path, ".metal") ? TT_DIALECT_METAL : TT_DIALECT_CUDA;
}

bool tt_source_instantiates(const TtKernelSource *source) {
    return source->kernel && strchr(source->kernel, '<');
}

bool tt_source_check(const TtKernelSource *source, TtError *error) {
    if (!ends_in(source->path, ".metal") && !ends_in(source->path, ".cu"))
        return tt_fail(error, TT_BAD_INPUT, "a source's name must end in .metal or .cu: %s",
                       source->path);
    const uint32_t *threads = source->threads;
    if (!threads[0] && !threads[1] && !threads[2]) {
        tt_fail(error, TT_BAD_INPUT, "--source needs --threads");
        return tt_error_hint(error, "say how many threads a block has, as in --threads 128");
    }
    double count = (double)threads[0] * threads[1] * threads[2];
    if (count < 1 || count > TT_MAX_BLOCK_THREADS)
        return tt_fail(error, TT_BAD_INPUT,
                       "a block has from 1 to %d threads, not %" PRIu32 " x %" PRIu32 " x %" PRIu32,
                       TT_MAX_BLOCK_THREADS, threads[0], threads[1], threads[2]);
    return source->shared_bytes <= TT_MAX_SHARED_BYTES ||
           tt_fail(error, TT_BAD_INPUT, "no GPU gives a block more than %d bytes of shared memory",
                   TT_MAX_SHARED_BYTES);
}
