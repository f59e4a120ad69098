// Counts by key, which add up over launches, threads and processes. --coverage and --write-baseline
// are written from them. A key is a line of text, whose first letter says which it is for.
#ifndef TT_GATE_TOTALS_H
#define TT_GATE_TOTALS_H

#include "harness/options/options.h"
#include "ir/base/map.h"

enum { TT_KEY_OF_BASELINE = 'B', TT_KEY_OF_COVERAGE = 'C' };

typedef struct {
    const char *key;
    uint64_t count;
} TtTotal;

// Zeroed totals are empty and ready.
typedef struct {
    TtTotal **items;
    size_t count, capacity;
    TtMap by_key;
    TtArena arena;
    bool out_of_memory; // sticky
} TtTotals;

// The count of a key, which is added with 0 if it is new. NULL if memory runs out, or has for
// `key`.
uint64_t *tt_totals_at(TtTotals *totals, const TtText *key);
void tt_totals_merge(TtTotals *totals, const TtTotals *more);
// `line` is as tt_identity_write gives it.
void tt_totals_add_known(TtTotals *totals, const char *line);
void tt_totals_free(TtTotals *totals); // leaves them empty and ready

// As text, each has a line: its count, a space and its key.
void tt_totals_write(TtText *out, const TtTotals *totals);
bool tt_totals_read(TtTotals *totals, const char *text, TtError *error);

// Writes the files that the options ask for, and appends to `summary` what is in them.
bool tt_totals_save(TtTotals *totals, const TtOptions *options, TtText *summary, TtError *error);

#endif
