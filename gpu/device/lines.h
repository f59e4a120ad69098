// Debug information for a kernel that was written as text and has none, so that NVIDIA's tools show
// the lines of that text.
#ifndef TT_GPU_LINES_H
#define TT_GPU_LINES_H

#include "ir/core/module.h"

// `bytecode` holds the module, which has one entry. Leaves it alone if the entry has debug
// information of its own, or no text.
bool tt_bytecode_add_lines(TtText *bytecode, const TtModule *module, TtError *error);

#endif
