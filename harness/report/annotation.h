// Findings as workflow commands, which GitHub Actions shows beside the source.
#ifndef TT_REPORT_ANNOTATION_H
#define TT_REPORT_ANNOTATION_H

#include "harness/result/result.h"

// Writes one whole line, but only under GitHub Actions, and not for what is known or expected.
void tt_write_annotation(TtText *out, const TtResult *result, const TtFindingResult *finding);

#endif
