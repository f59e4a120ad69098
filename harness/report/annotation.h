// Findings as workflow commands, which GitHub Actions shows beside the source.
#ifndef TT_REPORT_ANNOTATION_H
#define TT_REPORT_ANNOTATION_H

#include "harness/result/result.h"

// Writes one whole line. `workspace` is the folder of the checkout, or NULL for the current one.
void tt_write_annotation(TtText *out, const TtResult *result, const TtFindingResult *finding,
                         const char *workspace);

#endif
