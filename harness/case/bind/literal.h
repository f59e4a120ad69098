// Numbers as a case writes them, turned into elements.
#ifndef TT_HARNESS_CASE_LITERAL_H
#define TT_HARNESS_CASE_LITERAL_H

#include "harness/case/bind/pattern.h"
#include "harness/case/syntax/line.h"

// The bits of an item of the line that is not an address.
bool tt_literal_bits(const TtCaseLine *line, const TtCaseItem *item, TtElement element,
                     uint64_t *bits, TtError *error);

// The range of a line whose value is `random`.
bool tt_literal_range(const TtCaseLine *line, TtElement element, TtRange *range, TtError *error);

#endif
