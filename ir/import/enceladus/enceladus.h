// Enceladus's IR, as 0.1.76 prints it before or after its passes.
#ifndef TT_IR_IMPORT_ENCELADUS_H
#define TT_IR_IMPORT_ENCELADUS_H

#include "ir/core/module.h"

// Whether the text starts with a line `module @name ...`, and the next starts with `func`.
bool tt_is_enceladus_ir(const char *text, size_t length);

// Returns a verified module with one entry, or NULL. An op that cannot be lowered is
// TT_UNSUPPORTED.
TtModule *tt_enceladus_import(const TtSource *source, TtError *error);

#endif
