// Tile IR as text, in and out.
#ifndef TT_IR_TEXT_FORM_H
#define TT_IR_TEXT_FORM_H

#include "ir/core/module.h"

// Returns a numbered module that is not yet verified, or NULL.
TtModule *tt_text_read(const TtSource *source, TtError *error);

typedef struct {
    bool locations; // write debug information too
} TtPrintOptions;

// Writes a verified module. Check `out->failed` afterwards.
void tt_text_write(TtText *out, const TtModule *module, const TtPrintOptions *options);

#endif
