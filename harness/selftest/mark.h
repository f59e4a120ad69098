// Marks one check's results against the interpreter's answers.
#ifndef TT_HARNESS_MARK_H
#define TT_HARNESS_MARK_H

#include "harness/selftest/sheet.h"

// The counts are of values.
typedef struct {
    size_t flushed, contracted, truncated; // differ, in a way that another answer has too
    size_t wrong;                          // differ in any way that the back end does not declare
    size_t first_wrong;
    uint64_t ulp, bound; // of a maths function: the largest error seen, and the largest allowed
} TtMark;

// The device's results are in the sheet's own launch.
TtMark tt_mark(const TtSheet *sheet, const TtCheck *check, size_t row, const TtFreedoms *freedoms);

// Writes the first wrong value with its inputs.
void tt_mark_describe(TtText *out, const TtSheet *sheet, size_t row, const TtMark *mark);

#endif
