// The inside of a TiletestReport, for whatever writes one.
#ifndef TT_HARNESS_REPORT_H
#define TT_HARNESS_REPORT_H

#include "harness/tiletest.h"
#include "ir/base/error.h"
#include "ir/base/memory.h"

#define TT_TEXT_COUNT (TILETEST_PRINTS + 1)
#define TT_LIST_COUNT (TILETEST_DIVERGENCES + 1)

struct TiletestReport {
    TiletestStatus status;
    TtText texts[TT_TEXT_COUNT];
    struct {
        struct TtField **records; // each is a chain of fields
        size_t count, capacity;
    } lists[TT_LIST_COUNT];
    TtArena arena;
    bool out_of_memory; // sticky, as in a TtText
};

// Returns a report that has passed so far, and has its TILETEST_LAUNCH record, or NULL.
TiletestReport *tt_report_new(void);
// Whoever wrote a report hands it over through this. It takes NULL, and returns NULL, having freed
// the report, if memory ran out at any point.
TiletestReport *tt_report_finish(TiletestReport *report);
// A finished report of nothing but the error.
TiletestReport *tt_report_of_error(const TtError *error);
// Stores such a report in `*failure`, unless `failure` is NULL. Returns NULL.
void *tt_report_failure(TiletestReport **failure, const TtError *error);

// The status that prevails: an interrupt, and then 3, 2, 1, 77, 0.
TiletestStatus tt_status_worse(TiletestStatus a, TiletestStatus b);
TiletestStatus tt_status_of_error(const TtError *error);

// If `status` is worse than the report's, it replaces that, and the rest becomes the "summary".
void tt_report_worsen(TiletestReport *report, TiletestStatus status, const char *format, ...)
    TT_PRINTF(3, 4);
void tt_report_add_error(TiletestReport *report, const TtError *error);

void tt_report_add_record(TiletestReport *report, TiletestList list);
// Sets a field of the list's last record. `name` is not copied.
void tt_report_set(TiletestReport *report, TiletestList list, const char *name, const char *format,
                   ...) TT_PRINTF(4, 5);
// The same, from a text, which it frees.
void tt_report_set_text(TiletestReport *report, TiletestList list, const char *name, TtText *value);

typedef enum { TT_PAINT_BOLD, TT_PAINT_GOOD, TT_PAINT_WARNING, TT_PAINT_BAD } TtPaint;
// Writes the string, between ANSI escapes if `colour` is set.
void tt_paint(TtText *out, bool colour, TtPaint paint, const char *string);

#endif
