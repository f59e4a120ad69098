// Follows each new NaN or infinity as a bad lane, until some op makes a finite value of it.
#ifndef TT_INTERP_NAN_H
#define TT_INTERP_NAN_H

#include "interp/block/arrays.h"

// A NaN is new if no operand is one, and an infinity if all are finite. The step is from a literal
// program, and has just run.
void tt_look_for_nan(TtBlock *block, const TtStep *step);

// For a lane of an atomic sum, which goes straight to memory. False if the block has stopped.
bool tt_look_for_nan_in_sum(TtBlock *block, TtPlace place, size_t lane, uint64_t old,
                            uint64_t operand, uint64_t sum);

// An observer is better served by a stop where the NaN arises, but only later is it known to
// matter. So this runs a copy of the launch first. False if the run's error is set.
bool tt_foresee_nan(TtInterpreter *run);

#endif
