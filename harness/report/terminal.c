#include "harness/report/terminal.h"

#include <inttypes.h>

// ---- Pieces ----

void tt_paint(TtText *out, bool colour, TtPaint paint, const char *string) {
    static const char *const codes[] = {[TT_PAINT_BOLD] = "1",
                                        [TT_PAINT_GOOD] = "32",
                                        [TT_PAINT_WARNING] = "33",
                                        [TT_PAINT_BAD] = "1;31"};
    if (colour)
        tt_text_printf(out, "\033[%sm%s\033[0m", codes[paint], string);
    else
        tt_text_puts(out, string);
}

void tt_write_bits(TtText *out, TtElement element, uint64_t bits) {
    int digits = tt_is_nibble(element) ? 1 : 2 * tt_format(element)->bytes;
    tt_text_printf(out, "0x%0*" PRIX64, digits, bits);
}

void tt_write_element(TtText *out, TtElement element, uint64_t bits) {
    tt_element_print(out, element, bits);
    tt_text_puts(out, " (");
    tt_write_bits(out, element, bits);
    tt_text_putc(out, ')');
}

void tt_write_pair(TtText *out, TtElement element, const char *a, uint64_t a_bits, const char *b,
                   uint64_t b_bits) {
    tt_text_printf(out, "  %s ", a);
    tt_write_element(out, element, a_bits);
    tt_text_printf(out, "  %s ", b);
    tt_write_element(out, element, b_bits);
    uint64_t ulp = tt_is_float(element) ? tt_ulp_distance(element, a_bits, b_bits) : UINT64_MAX;
    if (ulp != UINT64_MAX)
        tt_text_printf(out, "  %" PRIu64 " ULP apart", ulp);
}

void tt_write_count(TtText *out, const TtBuffer *buffer, size_t count) {
    tt_buffer_describe(out, buffer);
    tt_text_printf(out, ": %zu of %zu elements differ%s", count, buffer->count,
                   count == 1 ? "s" : "");
}

// The length of the character that starts the bytes, or 0 if they start with none.
static size_t decode_utf8(const unsigned char *bytes, size_t left, uint32_t *code) {
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000}; // below these, a form is overlong
    *code = bytes[0];
    if (*code < 0x80)
        return 1;
    size_t length = *code < 0xE0 ? 2 : *code < 0xF0 ? 3 : 4;
    if (*code < 0xC0 || *code >= 0xF8 || length > left)
        return 0;
    *code &= 0x7FU >> length;
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xC0) != 0x80)
            return 0;
        *code = *code << 6 | (bytes[i] & 0x3FU);
    }
    bool surrogate = *code >= 0xD800 && *code <= 0xDFFF;
    return *code >= least[length] && *code <= 0x10FFFF && !surrogate ? length : 0;
}

void tt_write_utf8(TtText *out, const char *bytes, size_t length, bool (*allows)(uint32_t code)) {
    for (size_t i = 0; i < length;) {
        uint32_t code;
        size_t step = decode_utf8((const unsigned char *)bytes + i, length - i, &code);
        if (step && (!allows || allows(code))) {
            tt_text_append(out, bytes + i, step);
            i += step;
        } else {
            tt_text_printf(out, "\\x%02X", (unsigned char)bytes[i++]);
        }
    }
}

// ---- The interpreter's run ----

void tt_write_title(TtText *out, const TtResult *result, bool colour) {
    tt_paint(out, colour, TT_PAINT_BOLD, result->path);
    if (result->number)
        tt_text_printf(out, "  launch %zu", result->number);
    if (!result->entry)
        return;
    tt_text_printf(out, "  @%s  grid ", result->entry);
    int axes = result->grid[2] > 1 ? 3 : 1 + (result->grid[1] > 1);
    for (int axis = 0; axis < axes; axis++)
        tt_text_printf(out, "%s%u", axis ? "," : "", result->grid[axis]);
}

static void write_buffer(TtText *out, const char *verb, const TtBuffer *buffer,
                         const TtBufferSummary *contents) {
    if (!contents)
        return;
    tt_text_printf(out, "  %s", verb);
    tt_buffer_describe(out, buffer);
    tt_text_puts(out, " = [");
    for (size_t i = 0; i < contents->count; i++) {
        bool gap = contents->shortened && i == TT_SHOWN_AT_EACH_END;
        tt_text_puts(out, gap ? ", ..., " : i ? ", " : "");
        tt_element_print(out, buffer->element, contents->bits[i]);
    }
    tt_text_putc(out, ']');
    if (contents->has_range) {
        tt_text_puts(out, ", min ");
        tt_element_print(out, buffer->element, contents->min);
        tt_text_puts(out, ", max ");
        tt_element_print(out, buffer->element, contents->max);
    }
    if (contents->nans)
        tt_text_printf(out, ", %zu NaN", contents->nans);
    tt_text_putc(out, '\n');
}

static void write_inputs(TtText *out, const TtResult *result) {
    for (size_t i = 0; i < result->buffer_count; i++)
        write_buffer(out, "", &result->buffers[i].layout, result->buffers[i].before);
    for (size_t i = 0; i < result->scalar_count; i++) {
        const TtScalarArgument *scalar = &result->scalars[i];
        tt_text_printf(out, "  argument %u ", scalar->position);
        if (scalar->name)
            tt_text_printf(out, "`%s` ", scalar->name);
        tt_text_printf(out, "(%s) = ", tt_format(scalar->element)->name);
        tt_element_print(out, scalar->element, scalar->bits);
        tt_text_putc(out, '\n');
    }
}

static void write_outputs(TtText *out, const TtResult *result) {
    bool any = false;
    for (size_t i = 0; i < result->buffer_count; i++) {
        write_buffer(out, "wrote ", &result->buffers[i].layout, result->buffers[i].after);
        any |= result->buffers[i].written;
    }
    if (!any)
        tt_text_puts(out, "  wrote nothing\n");
}

// The option without which the expected kind of finding is no error, if that option is off.
static const char *missing_option(const TtResult *result) {
    TtFindingKind kind = result->expected_error;
    if (tt_finding_search(kind) == TT_SEARCH_STOP_AT_NAN)
        return result->stop_at_nan ? NULL : "--stop-at-nan";
    bool needs_strict = tt_finding_severity(kind, true) == TT_SEVERITY_ERROR &&
                        (tt_finding_search(kind) == TT_SEARCH_STRICT ||
                         tt_finding_severity(kind, false) != TT_SEVERITY_ERROR);
    return needs_strict && !result->strict ? "--strict" : NULL;
}

static void write_expected_error(TtText *out, const TtResult *result, const TtStyle *style) {
    const char *name = tt_finding_name(result->expected_error), *option = missing_option(result);
    if (result->expected_error_met) {
        if (style->detail >= TT_SHOW_RESULTS)
            tt_text_printf(out, "  expect error %s: met\n", name);
        return;
    }
    tt_text_printf(out, "  expect error %s: not met; the launch ended ", name);
    if (result->stopped)
        tt_text_printf(out, "in %s\n",
                       tt_finding_name(result->findings[result->finding_count - 1].kind));
    else
        tt_text_puts(out, "without an error\n");
    if (option)
        tt_text_printf(out, "  hint: %s is an error only under %s; add `//! options %s`\n", name,
                       option, option);
}

static void write_unexpected(TtText *out, const char *label, const TtBuffer *buffer,
                             const TtElementDiff *element) {
    tt_text_printf(out, "      %s", label);
    tt_buffer_print_index(out, buffer, element->index);
    tt_write_pair(out, buffer->element, "got", element->got, "expected", element->want);
    tt_text_putc(out, '\n');
}

static void write_expectation(TtText *out, const TtResult *result,
                              const TtExpectationResult *expectation, const TtStyle *style) {
    const TtBuffer *buffer = &result->buffers[expectation->buffer].layout;
    const TtMismatch *mismatch = &expectation->mismatch;
    if (expectation->met) {
        if (style->detail >= TT_SHOW_RESULTS)
            tt_text_printf(out, "  expect %s: met\n", buffer->name);
        return;
    }
    tt_text_printf(out, "  expect %s: ", buffer->name);
    tt_paint(out, style->colour, TT_PAINT_BAD, "not met");
    tt_text_printf(out, " (%s:%u)\n    ", result->path, expectation->line);
    if (expectation->unreadable) {
        tt_text_printf(out, "%s could no longer be read\n", expectation->unreadable);
        return;
    }
    tt_write_count(out, buffer, mismatch->count);
    if (!tt_tolerance_is_exact(&expectation->tolerance))
        tt_text_puts(out, " beyond");
    tt_tolerance_print(out, &expectation->tolerance);
    tt_text_putc(out, '\n');
    write_unexpected(out, mismatch->count > 1 ? "first " : "", buffer, &mismatch->first);
    if (mismatch->worst.index != mismatch->first.index)
        write_unexpected(out, "worst ", buffer, &mismatch->worst);
}

static void write_findings(TtText *out, const TtResult *result, const TtStyle *style) {
    for (size_t i = 0; i < result->finding_count; i++) {
        const TtFindingResult *finding = &result->findings[i];
        if (style->detail >= (finding->is_known   ? TT_SHOW_ALL
                              : finding->expected ? TT_SHOW_RESULTS
                                                  : TT_SHOW_PROBLEMS))
            tt_write_finding(out, finding, tt_finding_buffer(result, finding), style);
    }
}

static void write_run(TtText *out, const TtResult *result, const TtStyle *style) {
    bool detailed = style->detail >= TT_SHOW_RESULTS;
    if (result->prints.length && style->detail > TT_SHOW_PROBLEMS) {
        tt_text_append(out, result->prints.data, result->prints.length);
        if (result->prints.data[result->prints.length - 1] != '\n')
            tt_text_putc(out, '\n');
    }
    write_findings(out, result, style);
    if (result->addresses_only && detailed)
        tt_text_puts(out, "  note: only addresses were checked; no results were computed\n");
    if (!result->stopped && !result->addresses_only && tt_style_shows_outputs(style, result))
        write_outputs(out, result);
    for (size_t i = 0; detailed && i < result->buffer_count; i++) {
        const TtBufferResult *buffer = &result->buffers[i];
        if (buffer->unwritten)
            tt_text_printf(out,
                           "  note: %zu of %zu elements of `%s` still hold the marker of `empty`\n",
                           buffer->unwritten, buffer->layout.count, buffer->layout.name);
    }
    if (result->expects_error)
        write_expected_error(out, result, style);
    for (size_t i = 0; i < result->expectation_count; i++)
        write_expectation(out, result, &result->expectations[i], style);
    if (result->skipped_expectations && style->detail > TT_SHOW_PROBLEMS)
        tt_text_printf(out, "  note: under --%s, %zu `expect` line%s not checked\n",
                       result->is_ideal ? "ideal" : "addresses-only", result->skipped_expectations,
                       result->skipped_expectations == 1 ? " is" : "s are");
    if (style->time)
        tt_text_printf(out, "interpreter: %.6f s\n", result->seconds);
    if (result->has_hash)
        tt_text_printf(out, "hash: %016" PRIx64 "\n", result->hash);
    if (result->withheld && !result->stopped)
        tt_text_puts(out,
                     "  nothing is compared, since the launch went past a fault at which a GPU "
                     "may crash\n");
    else if (result->withheld && detailed)
        tt_text_puts(out, "  nothing is compared, since the launch ended in an error\n");
}

// ---- The whole result ----

static void write_comparison(TtText *out, const TtResult *result, const TtComparison *comparison,
                             const TtStyle *style) {
    TtVerdict verdict = comparison->verdict;
    bool bad = verdict == TT_VERDICT_DIVERGED || verdict == TT_VERDICT_FAILED;
    bool weak = verdict == TT_VERDICT_UNSUPPORTED || verdict == TT_VERDICT_SKIPPED ||
                verdict == TT_VERDICT_INCONCLUSIVE;
    if (style->detail == TT_SHOW_PROBLEMS && !bad && !weak && !style->explain &&
        !tt_lacks_override(comparison))
        return;
    tt_text_printf(out, "  %-9s  %-9s  ", comparison->name, comparison->executor);
    tt_paint(out, style->colour,
             bad    ? TT_PAINT_BAD
             : weak ? TT_PAINT_WARNING
                    : TT_PAINT_GOOD,
             tt_verdict_name(verdict));
    tt_text_putc(out, '\n');
    tt_write_comparison_details(out, result, comparison, style->colour);
}

// Whether a part is ready and has not been written, which it then counts as.
static bool is_due(bool ready, bool *written) {
    bool due = ready && !*written;
    *written |= ready;
    return due;
}

void tt_write_result(TtText *out, const TtResult *result, const TtStyle *style, TtCursor *cursor) {
    const uint32_t *block = result->traced_block;
    if (is_due(result->path, &cursor->title)) {
        tt_write_title(out, result, style->colour);
        tt_text_putc(out, '\n');
    }
    if (is_due(result->started, &cursor->inputs) && style->detail == TT_SHOW_ALL)
        write_inputs(out, result);
    if (is_due(result->traced, &cursor->trace)) {
        tt_text_printf(out, "  trace of block (%u,%u,%u):\n", block[0], block[1], block[2]);
        tt_text_append(out, tt_text_string(&result->trace), result->trace.length);
    }
    if (is_due(result->interpreted || result->finding_count, &cursor->run))
        (result->interpreted ? write_run : write_findings)(out, result, style);
    while (cursor->comparisons < result->comparison_count)
        write_comparison(out, result, &result->comparisons[cursor->comparisons++], style);
    if (result->totals.length)
        tt_text_append(out, result->totals.data, result->totals.length);
    if (is_due(result->precision, &cursor->precision))
        tt_write_precision(out, result);
    if (!is_due(result->saved || result->save_refused, &cursor->saving) ||
        style->detail < TT_SHOW_RESULTS)
        return;
    if (result->saved)
        tt_text_printf(out, "  saved in %s\n", result->saved);
    else
        tt_text_puts(out, "  nothing is saved, since the launch ended in an error\n");
}

// Returns false if the interpreter's run has not failed.
static bool summarise_run(TtText *out, const TtResult *result) {
    if (result->stopped && !result->expected_error_met) {
        const TtFindingResult *last = &result->findings[result->finding_count - 1];
        tt_text_printf(out, "%s: %s", tt_finding_name(last->kind), last->at.message);
        return true;
    }
    if (result->expects_error && !result->expected_error_met) {
        tt_text_printf(out, "the expected error %s did not happen",
                       tt_finding_name(result->expected_error));
        return true;
    }
    for (size_t i = 0; i < result->expectation_count; i++) {
        if (!result->expectations[i].met) {
            tt_text_printf(out, "`%s` is not as expected",
                           result->buffers[result->expectations[i].buffer].layout.name);
            return true;
        }
    }
    return false;
}

// It speaks of the first thing that earned the launch its status.
void tt_write_summary(TtText *out, const TtResult *result) {
    if (result->status == TILETEST_PASSED ||
        (result->status == TILETEST_FAILED && summarise_run(out, result)))
        return;
    for (size_t i = 0; i < result->comparison_count; i++) {
        const TtComparison *comparison = &result->comparisons[i];
        if (comparison->status != result->status)
            continue;
        TtText reason = {0};
        tt_write_comparison_summary(&reason, result, comparison);
        tt_text_printf(out, "%s %s%s%s", comparison->name, tt_verdict_name(comparison->verdict),
                       reason.length ? ": " : "", tt_text_string(&reason));
        out->failed |= reason.failed;
        tt_text_free(&reason);
        return;
    }
    if (result->error.status != TT_OK)
        tt_text_puts(out, result->error.message);
    else if (result->withheld)
        tt_text_puts(out, "the launch went past a fault at which a GPU may crash");
    else
        tt_text_printf(out, "no back end could %s this launch",
                       result->compile_only ? "compile" : "run");
}

// ---- Counts of how launches ended ----

static const struct {
    const char *word;
    TiletestStatus status;
    TtPaint paint;
} endings[TT_ENDING_COUNT] = {
    {NULL, TILETEST_PASSED, TT_PAINT_GOOD},
    {"failed", TILETEST_FAILED, TT_PAINT_BAD},
    {"not compared", TILETEST_NOT_COMPARED, TT_PAINT_WARNING},
    {"invalid", TILETEST_BAD_INPUT, TT_PAINT_BAD},
    {"hit an internal error", TILETEST_INTERNAL_ERROR, TT_PAINT_BAD},
};

static size_t ending_of(TiletestStatus status) {
    size_t i = 0;
    while (i + 1 < TT_ENDING_COUNT && endings[i].status != status)
        i++;
    return i;
}

void tt_write_status(TtText *out, TiletestStatus status, const char *success, bool colour) {
    size_t i = ending_of(status);
    tt_paint(out, colour, endings[i].paint, endings[i].word ? endings[i].word : success);
}

void tt_tally_add(TtTally *tally, const TtResult *result) {
    tally->status = tt_status_worse(tally->status, result->status);
    tally->launches++;
    tally->endings[ending_of(result->status)]++;
    for (size_t i = 0; i < result->finding_count; i++) {
        tally->warnings += !result->findings[i].is_error && !result->findings[i].is_known;
        tally->known += result->findings[i].is_known;
    }
    for (size_t i = 0; i < result->comparison_count; i++)
        tally->verdicts[result->comparisons[i].verdict]++;
}

void tt_write_tally(TtText *out, const TtTally *tally, const char *success, bool colour) {
    const char *separator = "";
    for (size_t i = 0; i < TT_ENDING_COUNT; i++) {
        if (tally->endings[i]) {
            tt_text_printf(out, "%s%zu ", separator, tally->endings[i]);
            tt_write_status(out, endings[i].status, success, colour);
            separator = ", ";
        }
    }
    if (tally->warnings) {
        tt_text_printf(out, "%s%zu ", separator, tally->warnings);
        tt_paint(out, colour, TT_PAINT_WARNING, tally->warnings == 1 ? "warning" : "warnings");
    }
    if (tally->known)
        tt_text_printf(out, ", %zu known finding%s", tally->known, tally->known == 1 ? "" : "s");
}

void tt_write_verdict_counts(TtText *out, const TtTally *tally) {
    bool any = false;
    for (TtVerdict verdict = 0; verdict < TT_VERDICT_COUNT; verdict++) {
        if (tally->verdicts[verdict]) {
            tt_text_printf(out, "%s%zu %s", any ? ", " : "verdicts: ", tally->verdicts[verdict],
                           tt_verdict_name(verdict));
            any = true;
        }
    }
    if (any)
        tt_text_putc(out, '\n');
}
