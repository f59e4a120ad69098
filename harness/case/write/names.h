// Names for a launch's parameters and buffers that a case file can hold.
#ifndef TT_HARNESS_CASE_WRITE_NAMES_H
#define TT_HARNESS_CASE_WRITE_NAMES_H

#include "harness/case/write.h"

#define TT_NO_OWNER UINT32_MAX

// No two are alike, even as names of files on a disk that ignores case, and as `arg` lines they
// bind in the order of the parameters.
typedef struct {
    const char **parameters, **buffers;
    // For each buffer, the parameter whose `arg` line makes it and whose name it has.
    uint32_t *owners;
} TtCaseNames;

// `as_text` says that the IR will be text, which unlike bytecode names its parameters. Returns
// false if memory runs out.
bool tt_case_choose_names(const TtLaunch *launch, const TtCaseNotes *notes, bool as_text,
                          TtArena *arena, TtCaseNames *names);

#endif
