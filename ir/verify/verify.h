// The rules of Tile IR. Everything that runs or writes a module relies on them.
#ifndef TT_IR_VERIFY_H
#define TT_IR_VERIFY_H

#include "ir/core/module.h"

// Reports the first rule that a numbered module breaks.
bool tt_verify(const TtModule *module, TtError *error);

// Checks a type alone, for readers that know where it was written. Gives no position.
bool tt_verify_type(const TtType *type, TtError *error);

#endif
