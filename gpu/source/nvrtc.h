// A .cu file as NVRTC takes it, which has no host code and none of the host's headers.
#ifndef TT_GPU_SOURCE_NVRTC_H
#define TT_GPU_SOURCE_NVRTC_H

#include "gpu/source/outline.h"

// `text` is the whole of an expansion, of which `outline` is.
bool tt_source_for_nvrtc(const char *text, const TtSourceOutline *outline, TtText *out,
                         TtError *error);

#endif
