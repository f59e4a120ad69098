// Turns a hand-written kernel into C++ for the host, with the library of gpu/emulate/library.
#ifndef TT_GPU_TRANSLATE_H
#define TT_GPU_TRANSLATE_H

#include "gpu/generate/generate.h"
#include "gpu/source/outline.h"

#define TT_LIBRARY_FILE "<emulation>" // what the compiler calls the lines that are ours

// Writes one self-contained file. Each of the user's tokens stays on its line, and what the kernel
// does not use is left out.
bool tt_translate_source(const TtSourceOutline *outline, TtDialect dialect, TtText *out,
                         TtError *error);

// Sets the error from the compiler's log: TT_UNSUPPORTED for a feature of the vendor's that the
// emulation lacks, and otherwise TT_FAILED. Returns whether the log had an error to explain.
bool tt_explain_compile_error(const TtSourceOutline *outline, TtDialect dialect, const char *log,
                              TtError *error);

#endif
