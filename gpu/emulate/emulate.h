// Runs Metal or CUDA C source on the CPU. The host's C++ compiler builds the unchanged text between
// a compatibility header and an entry point, and each thread becomes a fiber.
//
//   1. tt_emulation_unit() gives one self-contained C++ file.
//   2. `c++ FLAGS... unit.cpp -o kernel.so`, with tt_emulation_flags(), builds it (gcc or clang).
//   3. tt_emulate() loads and runs it. Call that in a child process: edited source may crash.
#ifndef TT_GPU_EMULATE_H
#define TT_GPU_EMULATE_H

#include "gpu/generate/image.h"

// `source` is a kernel's text, generated or edited, in the Metal or the CUDA dialect.
void tt_emulation_unit(TtText *out, TtDialect dialect, const char *source, size_t length);

bool tt_emulation_looks_long(const TtLaunch *launch);
// Ends with NULL. A launch that looks long is optimised.
const char *const *tt_emulation_flags(const TtLaunch *launch);

// Runs every batch of the dispatch on the image's `bytes` bytes at `data`, in place. `seed` orders
// blocks and threads. Fails with TT_FAILED if the library does not load, or if a barrier is reached
// by only some threads of a block.
bool tt_emulate(const char *library, const TtDispatch *dispatch, uint8_t *data, size_t bytes,
                uint64_t seed, TtError *error);

// Sets `path` to the host's C++ compiler.
bool tt_emulation_find_compiler(TtText *path, TtError *error);

#endif
