// How grave a finding is, by the options, the comments in the kernel and the baseline.
#ifndef TT_GATE_SEVERITY_H
#define TT_GATE_SEVERITY_H

#include "harness/gate/comment.h"
#include "harness/options/options.h"

// Whether the search is on, by its own option or because a rule names one of its kinds.
bool tt_search_is_on(const TtOptions *options, TtSearch search);
bool tt_looks_for(const TtOptions *options, TtFindingKind kind);

// `severity` is at first that of its kind. False if memory runs out.
bool tt_weigh_finding(const TtOptions *options, const TtIdentity *identity, TtSeverity *severity);

// tt_weigh_finding for the interpreter, which borrows the options.
TtGate tt_gate(const TtOptions *options);
// For a launch that expects an error, which no baseline is to take from it.
TtGate tt_gate_without_baseline(const TtOptions *options);

#endif
