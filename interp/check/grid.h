// Finds a grid that a GPU would refuse.
#ifndef TT_INTERP_GRID_H
#define TT_INTERP_GRID_H

#include "interp/block/block.h"

// Before any block runs. False if the run's error is set.
bool tt_check_grid(TtInterpreter *run);

#endif
