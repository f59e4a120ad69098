// Findings as the user reads them.
#ifndef TT_HARNESS_FINDING_H
#define TT_HARNESS_FINDING_H

#include "harness/run/report.h"
#include "interp/interp.h"

// Tells where a launch's ops are. Set `launch`, leave the rest zero, and free it afterwards.
typedef struct {
    const TtLaunch *launch;
    bool listed;
    uint32_t *lines; // for bytecode: each op's line in what --print writes, or NULL
} TtPlaces;

// The op's line in the module's text, or for bytecode, in what --print writes. 0 if it has none.
uint32_t tt_places_line(TtPlaces *places, const TtOp *op);
// Sets `path` to the file of a frame of the user's source. Returns false if it cannot be found.
bool tt_places_find_source(const TtPlaces *places, const TtFrame *frame, TtText *path);
// Whether a path that a module names is a plain file, and so safe to read.
bool tt_source_is_plain(const char *path);
void tt_places_free(TtPlaces *places);

// Writes the finding in whole lines: the user's source line with a caret, the calls that were
// inlined, the op, block, lane and argument, the other end, and the hint.
void tt_finding_render(TtText *out, TtPlaces *places, const TtFinding *finding, bool colour);
// Adds it to the report's TILETEST_FINDINGS.
void tt_finding_record(TiletestReport *report, TtPlaces *places, const TtFinding *finding);

#endif
