// A baseline is a text file of known findings. Each has a line that starts with its fingerprint.
#ifndef TT_GATE_BASELINE_H
#define TT_GATE_BASELINE_H

#include "harness/result/identity.h"

typedef struct TtBaseline {
    const char **lines;
    size_t count;
} TtBaseline;

// It belongs to the arena. NULL on failure.
const TtBaseline *tt_baseline_read(const char *path, TtArena *arena, TtError *error);
// `line` is as tt_identity_write gives it.
bool tt_baseline_has(const TtBaseline *baseline, const char *line);
// Whether the line starts with a fingerprint.
bool tt_is_baseline_line(const char *line);
// Writes the text for `path`, whose folder exists, and returns how many findings it has. Reorders
// `lines`.
size_t tt_baseline_write(TtText *out, const char *path, const char **lines, size_t count);

#endif
