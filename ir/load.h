// The usual way in: Tile IR, as text or bytecode, TTIR or Enceladus's IR, to a verified module.
#ifndef TT_IR_LOAD_H
#define TT_IR_LOAD_H

#include "ir/core/module.h"

#define TT_MAX_MODULE_BYTES ((size_t)1 << 30)

// Both return NULL on failure. The contents say which it is, and not the name.
TtModule *tt_module_load(const char *path, const void *data, size_t length, TtError *error);
TtModule *tt_module_load_file(const char *path, TtError *error);

#endif
