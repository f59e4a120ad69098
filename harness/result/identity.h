// What a finding is, in terms of the user's source: the lines that rules and comments apply to, and
// a fingerprint that outlasts edits elsewhere.
#ifndef TT_RESULT_IDENTITY_H
#define TT_RESULT_IDENTITY_H

#include "harness/result/statement.h"
#include "interp/interp.h"

typedef struct {
    TtSourceLine *lines; // innermost first, without those in a front end's own files
    size_t line_count;
    // They stand in for lines that cannot be read.
    const char *op;
    uint32_t op_repeat; // how many ops of that kind come before it
} TtIdentityEnd;

typedef struct {
    TtFindingKind kind;
    const char *kernel;
    const char *subject; // what tells apart findings that have no op, or ""
    TtIdentityEnd ends[2];
} TtIdentity;

// These return false if memory runs out. What they fill in points into the arena and their inputs.
bool tt_identify(TtIdentity *identity, const TtLaunch *launch, const TtFinding *finding,
                 TtArena *arena);
// `line` has its file and its position.
bool tt_read_source_line(TtSourceLine *line, TtArena *arena);

#define TT_FINGERPRINT_DIGITS 16

// Writes its line of a baseline, without a newline: the fingerprint, the whole path of the kernel's
// file, and words for people, with two spaces between each two.
void tt_identity_write(TtText *out, const TtIdentity *identity);

#endif
