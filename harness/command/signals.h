// How the command ends when it is told to, or when it crashes.
#ifndef TT_HARNESS_SIGNALS_H
#define TT_HARNESS_SIGNALS_H

#include "harness/tiletest.h"

// From now on, Ctrl-C and its like interrupt the session, so that child processes and temporary
// files are cleaned up on the way out; and a crash is reported as an internal error.
void tt_signals_catch(TiletestSession *session);
// If one of those signals came, ends the process by it, as the caller's shell expects.
void tt_signals_release(void);

// Names what the calling thread is working on, for the report of a crash. NULL is nothing.
void tt_signals_note_work(const char *path);

#endif
