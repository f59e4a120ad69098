// A result as text for people. Other views take their prose from here.
#ifndef TT_REPORT_TERMINAL_H
#define TT_REPORT_TERMINAL_H

#include "harness/result/result.h"

typedef enum { TT_SHOW_PROBLEMS, TT_SHOW_VERDICTS, TT_SHOW_RESULTS, TT_SHOW_ALL } TtDetail;

typedef struct {
    TtDetail detail;
    bool colour;
    bool explain, time; // as their options
    bool shows_ir;      // in findings that have the user's source too
} TtStyle;

// Whether a view in that style shows what a launch wrote.
static inline bool tt_style_shows_outputs(const TtStyle *style, const TtResult *result) {
    return style->detail >= (result->compares ? TT_SHOW_ALL : TT_SHOW_RESULTS);
}

// How much of a growing result has been written. A zeroed cursor is at the start.
typedef struct {
    bool title, inputs, trace, run, precision, saving;
    size_t comparisons;
} TtCursor;

// Writes, in whole lines, what lies past the cursor, and moves that on. Errors are left out.
void tt_write_result(TtText *out, const TtResult *result, const TtStyle *style, TtCursor *cursor);
// The first of those lines, without its newline.
void tt_write_title(TtText *out, const TtResult *result, bool colour);
// One line, without its newline, on why the launch did not pass. Nothing if it did.
void tt_write_summary(TtText *out, const TtResult *result);
// The user's source line with a caret, the calls that were inlined, the block, lane and
// argument, the other end, and the hint. `buffer` is the one that the finding names, or NULL.
void tt_write_finding(TtText *out, const TtFindingResult *finding, const TtBuffer *buffer,
                      const TtStyle *style);
// The same from the message on.
void tt_write_finding_body(TtText *out, const TtFindingResult *finding, const TtBuffer *buffer,
                           bool shows_ir);
static inline const TtBuffer *tt_finding_buffer(const TtResult *result,
                                                const TtFindingResult *finding) {
    return finding->buffer < 0 ? NULL : &result->buffers[finding->buffer].layout;
}

// The indented lines below a verdict, and one plain line, maybe empty, that sums them up.
void tt_write_comparison_details(TtText *out, const TtResult *result,
                                 const TtComparison *comparison, bool colour);
void tt_write_comparison_summary(TtText *out, const TtResult *result,
                                 const TtComparison *comparison);

// For a comparison with a reference. The first writes no newline, and the rest whole lines.
void tt_write_ideal_explanation(TtText *out, const TtIdealFacts *facts);
void tt_write_ideal_roundings(TtText *out, const TtIdealFacts *facts);
void tt_write_error_shape(TtText *out, const TtBuffer *buffer, const TtErrorShape *shape);
void tt_write_precision(TtText *out, const TtResult *result);

// ---- Counts of how launches ended ----

#define TT_ENDING_COUNT 5

// A zeroed tally has counted nothing.
typedef struct {
    TiletestStatus status; // the one that prevails
    size_t launches, warnings, known;
    size_t endings[TT_ENDING_COUNT];
    size_t verdicts[TT_VERDICT_COUNT];
} TtTally;

void tt_tally_add(TtTally *tally, const TtResult *result);
// How a launch that ended so is described. `success` is the word for a pass, such as "passed".
void tt_write_status(TtText *out, TiletestStatus status, const char *success, bool colour);
// Writes `7 passed, 1 failed, 2 warnings`, leaving out what did not happen, with no newline.
void tt_write_tally(TtText *out, const TtTally *tally, const char *success, bool colour);
// Writes a whole line that counts the verdicts, if there were any.
void tt_write_verdict_counts(TtText *out, const TtTally *tally);

// ---- Pieces ----

typedef enum { TT_PAINT_BOLD, TT_PAINT_GOOD, TT_PAINT_WARNING, TT_PAINT_BAD } TtPaint;
// Writes the string, between ANSI escapes if `colour` is set.
void tt_paint(TtText *out, bool colour, TtPaint paint, const char *string);
void tt_write_bits(TtText *out, TtElement element, uint64_t bits);    // 0x3F000000
void tt_write_element(TtText *out, TtElement element, uint64_t bits); // 0.5 (0x3F000000)
// Writes `  A 1.0 (0x3F800000)  B 2.0 (0x40000000)`, and how far apart two floats are.
void tt_write_pair(TtText *out, TtElement element, const char *a, uint64_t a_bits, const char *b,
                   uint64_t b_bits);
// Writes ``argument 1 `out` (f32[8]): 3 of 8 elements differ``.
void tt_write_count(TtText *out, const TtBuffer *buffer, size_t count);
// Writes the bytes as UTF-8, with `\xFF` for each that is no part of a character. `allows`, unless
// it is NULL, says which characters may stay.
void tt_write_utf8(TtText *out, const char *bytes, size_t length, bool (*allows)(uint32_t code));

#endif
