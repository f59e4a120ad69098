// Some checks of one group as a launch, with the interpreter's answers.
#ifndef TT_HARNESS_SHEET_H
#define TT_HARNESS_SHEET_H

#include "harness/selftest/checks.h"
#include "interp/interp.h"

enum { TT_SHEET_VALUES = 2048, TT_SHEET_INPUTS = 3 };

// The interpreter's own results, and those of devices that are known to exist.
typedef enum {
    TT_ANSWER_EXACT,
    TT_ANSWER_FLUSHED_F32, // and bf16, which has its exponent
    TT_ANSWER_FLUSHED_ALL,
    TT_ANSWER_CONTRACTED,
    TT_ANSWER_TRUNCATED,
    TT_ANSWER_COUNT
} TtAnswer;

// The inputs are its first buffers. The last has a row of TT_SHEET_VALUES results for each check.
typedef struct {
    TtLaunch launch;
    TtBuffer buffers[TT_SHEET_INPUTS + 1];
    uint64_t arguments[TT_SHEET_INPUTS + 1];
    TtModule *module;
    TtLaunch answers[TT_ANSWER_COUNT];
    TtText printed; // by the interpreter
} TtSheet;

// The sheet must not move afterwards. Free it either way.
bool tt_sheet_create(TtSheet *sheet, const TtGroup *group, const TtCheck *checks, size_t count,
                     TtError *error);
// Fills in `answers` and `printed`.
bool tt_sheet_answer(TtSheet *sheet, const atomic_bool *interrupted, TtError *error);
void tt_sheet_free(TtSheet *sheet);

#endif
