// Coverage of the user's source. coverage.c counts it, and lcov.c writes it.
#ifndef TT_GATE_COVERAGE_H
#define TT_GATE_COVERAGE_H

#include "harness/gate/totals.h"

// A key among the totals is its letter, a path and a tab, and then these numbers. They have fixed
// widths, so that sorted keys are in the order of the source.
typedef enum {
    TT_COVER_LINE,
    TT_COVER_COLUMN,
    TT_COVER_CONSTRUCT,
    TT_COVER_EDGE,
    TT_COVER_WHICH,        // the axis, or the line of the condition
    TT_COVER_WHICH_COLUMN, // of the condition
    TT_COVER_REPEAT,       // how many earlier conditions of the mask are at the same place
    TT_COVER_OUTCOME,      // for an edge, 1 if it cut a lane off
    TT_COVER_FIELD_COUNT,
} TtCoverField;

typedef enum {
    TT_COVERS_LINE,
    TT_COVERS_BRANCH,
    TT_COVERS_LOAD,
    TT_COVERS_STORE,
    TT_COVERS_ATOMIC,
    TT_CONSTRUCT_COUNT,
} TtConstruct;

// An access with a mask also has TT_EDGE_NONE, whose outcome is 1 if the mask left a lane on.
typedef enum { TT_EDGE_NONE, TT_EDGE_AXIS, TT_EDGE_CONDITION } TtEdgeKind;

// Fills in empty totals from the counts of one run.
void tt_coverage_count(TtTotals *totals, const TtLaunch *launch, const TtOpCoverage *ops);

// The totals are sorted. `summary` gets the figures, and the accesses that were not exercised.
void tt_coverage_write(TtText *lcov, TtText *summary, const TtTotals *totals, const char *path);

#endif
