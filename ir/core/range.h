// The values that a launch's integers can take, judged from its text, grid and arguments alone.
#ifndef TT_IR_RANGE_H
#define TT_IR_RANGE_H

#include "ir/core/launch.h"

// Sets, by op id, whether the op is an addi, subi, muli or shli of i32 whose true result might not
// fit, read as signed, or a trunci to i32 of such an op's result in i64. Sets `*any` if some op is.
// False if memory runs out.
bool tt_find_possible_wraps(const TtLaunch *launch, bool *may_wrap, bool *any);

#endif
