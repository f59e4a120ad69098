// Tile IR bytecode, in and out.
#ifndef TT_IR_BYTECODE_H
#define TT_IR_BYTECODE_H

#include "ir/core/module.h"

bool tt_is_bytecode(const void *data, size_t length);

// Returns a numbered module that is not yet verified, or NULL. `path` is for messages.
TtModule *tt_bytecode_read(const char *path, const void *data, size_t length, TtError *error);

// Appends a verified module. Fails, naming the op or type, if the version cannot hold it.
bool tt_bytecode_write(TtText *out, const TtModule *module, TtVersion version, TtError *error);

#endif
