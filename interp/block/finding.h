// Recording a kernel's faults.
#ifndef TT_INTERP_FINDING_H
#define TT_INTERP_FINDING_H

#include "interp/block/block.h"

// Counts `count` more of a fault, and stops the block if it is an error. Any kind may be let pass,
// so the caller must go on safely for as long as the block runs. Returns the finding if it is new
// and is to be reported, for the caller to describe, and otherwise NULL. `op` may be NULL.
TtFinding *tt_finding_add(TtBlock *block, TtFindingKind kind, const TtOp *op, const TtOp *other_op,
                          uint64_t count);
// The same for a fault that nothing can follow, which is an error whatever the options say.
TtFinding *tt_finding_add_fatal(TtBlock *block, TtFindingKind kind, const TtOp *op,
                                const TtOp *other_op, uint64_t count);
// Whether the options would have the launch go on past such a fault, even if it were an error.
bool tt_finding_is_let_pass(TtBlock *block, TtFindingKind kind, const TtOp *op,
                            const TtOp *other_op);
// If the launch has gone past errors, it now ends in the last of them.
void tt_findings_finish(TtRunResult *result);

static inline void tt_finding_at_lane(TtFinding *finding, const TtType *shape, size_t lane) {
    finding->lane = shape->rank > 0 ? (int64_t)lane : -1;
    finding->lane_shape = shape->rank > 0 ? shape : NULL;
}

// Formats into one of a finding's arrays, in any locale. No argument may point into that array.
void tt_say(char *field, size_t size, const char *format, ...) TT_PRINTF(3, 4);
#define TT_SAY(field, ...) tt_say((field), sizeof(field), __VA_ARGS__)

#endif
