// What the parts of the command share.
#ifndef TT_HARNESS_COMMAND_H
#define TT_HARNESS_COMMAND_H

#include "harness/run/run.h"

// A mode does the command's work, with `session->options`, and returns its exit status. A row of
// options.def declares one.
typedef TiletestStatus TtMode(TiletestSession *session);
#define GROUP(heading)
#define OPTION(...)
#define MODE(field, ...) TtMode tt_mode_##field;
#include "harness/options/options.def"
#undef MODE
#undef OPTION
#undef GROUP
TtMode tt_mode_run; // when no other is asked for

// These write to stdout, and to stderr after flushing stdout.
void tt_print(const char *text, size_t length);
void tt_print_problem(const char *text, size_t length);
// Each of these prints, and returns the status that goes with what it printed. Texts and reports
// are freed.
TiletestStatus tt_print_text(TtText *text);
TiletestStatus tt_print_error(const TtError *error);
TiletestStatus tt_print_failure(TiletestReport *failure);

// Opens the one case that the paths name, for a mode that takes no more. On failure, prints why,
// sets `status` and returns NULL. `option` is the mode's name.
TiletestCase *tt_open_only_case(TiletestSession *session, const char *option,
                                TiletestStatus *status);

#endif
