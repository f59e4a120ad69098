// A source's own headers and macros.
#ifndef TT_GPU_EXPAND_H
#define TT_GPU_EXPAND_H

#include "gpu/source/source.h"
#include "ir/base/process.h"

// In both texts the source's own headers stand in place of their `#include`, and `#line` keeps
// track of the files.
typedef struct {
    TtText whole;    // for the vendor's compiler
    TtText own;      // without the vendor's headers
    bool has_macros; // so `own` has yet to be preprocessed
} TtExpansion;

bool tt_source_expand(const TtKernelSource *source, TtExpansion *expansion, TtError *error);
// Replaces `own`, with the host's C++ compiler. `limits` has only a timeout and an interrupt.
bool tt_source_preprocess(TtExpansion *expansion, TtDialect dialect, const char *compiler,
                          TtCommand limits, TtError *error);
void tt_expansion_free(TtExpansion *expansion);

#endif
