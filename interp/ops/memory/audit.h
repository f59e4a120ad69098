// What some launches ask of an access that is in bounds, besides the search for races: that it keep
// to its array, that it note what it writes, or that it do without data.
#ifndef TT_INTERP_AUDIT_H
#define TT_INTERP_AUDIT_H

#include "interp/check/confine.h"
#include "interp/ops/memory/pointer.h"

// Whether tt_audit_access has anything to do. If so, the access needs its `each_span`.
static inline bool tt_is_audited(const TtAccess *access) {
    const TtInterpreter *run = access->block->run;
    return run->steering || tt_is_confined(access->block, access->step->op) ||
           (run->has_marks && (!access->home || access->home->marks));
}

// Returns whether the access goes on to move its data.
bool tt_audit_access(TtAccess *access);

// These are for an access that `meets_marks`, and return false if the block has stopped.
// After a span has been read, if it has data to read.
bool tt_audit_read(TtAccess *access, const TtSpan *span);
// After a span has been written. `poison` may be NULL.
bool tt_audit_write(TtAccess *access, const TtSpan *span, const TtPoison *poison);
// Before a lane of an atomic. Sets `*is_done` if nothing can be computed for it.
bool tt_audit_update(TtAccess *access, const TtSpan *lane, bool *is_done);

// Under `addresses_only`: switches off the lanes that cannot be shown to be in bounds, since their
// address or their mask is not known. False if the block has stopped.
bool tt_set_aside_undecided(TtPointerAccess *pointers);
// Reports that `what` about a memory op depends on an unknown value, and forgets all that it may
// write.
void tt_leave_undecided(TtBlock *block, const TtOp *op, TtPoison cause, const char *what);

#endif
