// Pieces of a case file that both of its writers need.
#ifndef TT_HARNESS_CASE_WRITE_SYNTAX_H
#define TT_HARNESS_CASE_WRITE_SYNTAX_H

#include "ir/core/launch.h"

// Writes the text between whichever quotes it does not hold. Fails if it holds both, or a newline.
bool tt_case_write_quoted(TtText *out, const char *text, TtError *error);

// Writes `//! launch [ENTRY] grid=...`, without the newline.
bool tt_case_write_launch(TtText *out, const TtModule *module, const TtEntry *entry,
                          const uint32_t grid[3], TtError *error);

// Writes any text as `//` lines.
void tt_case_write_comment(TtText *out, const char *text);

#endif
