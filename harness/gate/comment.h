// Comments that set severities, such as `# tiletest: ignore race`.
#ifndef TT_GATE_COMMENT_H
#define TT_GATE_COMMENT_H

#include "harness/result/identity.h"

// The comment that is nearest to where the finding is reported has the last word.
TtSeverity tt_severity_by_comments(const TtIdentity *identity, TtSeverity severity);
// A line of the finding whose comment is meant to set a severity but is misspelt, or NULL.
const TtSourceLine *tt_malformed_comment(const TtIdentity *identity);

// Whether there may be comments that set severities: in the module's own text, and in the files
// that the launch's entry was compiled from.
bool tt_text_has_gate_comments(const TtModule *module);
bool tt_sources_have_gate_comments(const TtLaunch *launch);

#endif
