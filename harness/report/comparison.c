// The lines below a verdict.
#include <inttypes.h>
#include <string.h>

#include "harness/report/terminal.h"
#include "harness/result/element.h"
#include "ir/base/file.h"

enum { MOST_QUOTED = 100, LEAST_MAPPED = 8, MOST_CHANGES_SHOWN = 30, LONGEST_CHANGE = 160 };

typedef struct {
    TtText *out;
    const TtResult *result;
    const TtComparison *comparison;
    bool colour;
    // If this is set, it gets the first line of the first reason for the verdict.
    TtText *summary;
} DetailWriter;

static const char *plural(size_t count) {
    return count == 1 ? "" : "s";
}

static const TtBuffer *layout_of(const DetailWriter *w, size_t buffer) {
    return tt_compared_layout(w->result, w->comparison, buffer);
}

static size_t compared_buffers(const DetailWriter *w) {
    return w->comparison->buffers ? w->result->buffer_count : 0;
}

static void write_lines(TtText *out, const char *indent, TtString lines) {
    for (size_t start = 0; start < lines.length;) {
        const char *line = lines.data + start, *end = memchr(line, '\n', lines.length - start);
        size_t length = end ? (size_t)(end - line) : lines.length - start;
        tt_text_puts(out, length ? indent : "");
        tt_text_append(out, line, length);
        tt_text_putc(out, '\n');
        start += length + 1;
    }
}

// Frees the text.
static void indent_text(TtText *out, const char *indent, TtText *text) {
    write_lines(out, indent, (TtString){text->data, text->length});
    out->failed |= text->failed;
    tt_text_free(text);
}

static void write_block(TtText *out, const uint32_t block[3]) {
    tt_text_printf(out, "block (%u,%u,%u)", block[0], block[1], block[2]);
}

static void write_site(TtText *out, const TtSite *site) {
    tt_text_printf(out, " at %s:%u%s", site->path, site->position.line,
                   site->in_listing ? " (as --print shows it)" : "");
    if (site->frame_count)
        tt_text_printf(out, ", from %s:%u", site->frames->file, site->frames->position.line);
}

// ---- Reasons other than the elements' values ----

static void write_reason(const DetailWriter *w, const char *format, ...) TT_PRINTF(2, 3);
static void write_reason(const DetailWriter *w, const char *format, ...) {
    TtText reason = {0};
    va_list arguments;
    va_start(arguments, format);
    tt_text_vprintf(&reason, format, arguments);
    va_end(arguments);
    const char *text = tt_text_string(&reason);
    if (w->summary && w->summary->length == 0)
        tt_text_append(w->summary, text, strcspn(text, "\n"));
    indent_text(w->out, "    ", &reason);
}

static void write_problem(const DetailWriter *w, const TtBackendProblem *problem) {
    const char *stage = problem->stage ? problem->stage : "", *colon = problem->stage ? ": " : "";
    if (problem->line)
        write_reason(w, "%s%s%s:%u: %s", stage, colon, problem->path, problem->line,
                     problem->message);
    else
        write_reason(w, "%s%s%s", stage, colon, problem->message);
    write_lines(w->out, "      ", problem->log);
    if (problem->hint)
        tt_text_printf(w->out, "    hint: %s\n", problem->hint);
}

static void write_candidate_run(const DetailWriter *w) {
    const TtComparison *comparison = w->comparison;
    write_lines(w->out, "    ", comparison->explanation);
    if (comparison->overridden)
        tt_text_puts(w->out, "    ran the source from --override\n");
    if (comparison->problem.message &&
        !(comparison->pass && comparison->verdict == TT_VERDICT_UNSUPPORTED))
        write_problem(w, &comparison->problem);
    if (comparison->missed_assert)
        write_reason(w, "no assert failed here, but one did on the interpreter: %s",
                     comparison->missed_assert);
    if (comparison->fault)
        write_reason(w, "%s", comparison->fault);
    if (comparison->fault_site.op) {
        tt_text_printf(w->out, "      in %s", comparison->fault_site.op);
        write_site(w->out, &comparison->fault_site);
        tt_text_putc(w->out, '\n');
    }
    for (size_t i = 0; i < comparison->finding_count; i++) {
        const TtFindingResult *finding = &comparison->findings[i];
        write_reason(w, "the second module has a finding of its own: %s",
                     tt_finding_name(finding->kind));
        TtText text = {0};
        tt_write_finding(&text, finding, tt_finding_buffer(w->result, finding),
                         &(TtStyle){.colour = w->colour, .shows_ir = true});
        indent_text(w->out, "      ", &text);
    }
    if (comparison->races_unchecked)
        tt_text_puts(w->out,
                     "    new races were not looked for, since the kernel fails under --strict\n");
    if (comparison->prints == TT_PRINTS_OVERFLOWED)
        tt_text_puts(w->out, "    what the kernel prints is not compared\n");
}

static void write_printed(TtText *out, const char *side, const TtPrinted *printed) {
    tt_text_printf(out, "      %s", side);
    if (!printed->text.data) {
        tt_text_puts(out, " prints nothing more\n");
        return;
    }
    if (printed->has_block) {
        tt_text_puts(out, ", in ");
        write_block(out, printed->block);
    }
    tt_text_puts(out, ": ");
    for (size_t i = 0; i < printed->text.length && i < MOST_QUOTED; i++) {
        unsigned char byte = (unsigned char)printed->text.data[i];
        if (byte == '\n')
            tt_text_puts(out, "\\n");
        else
            tt_text_printf(out, byte < ' ' || byte > '~' ? "\\x%02X" : "%c", byte);
    }
    tt_text_puts(out, printed->text.length > MOST_QUOTED ? "...\n" : "\n");
}

static void write_pass_name(TtText *out, const TtPassResult *pass) {
    tt_text_printf(out, pass->path ? "%s" : "`%s`", pass->name);
    if (pass->line)
        tt_text_printf(out, " at %s:%u", pass->path, pass->line);
    else if (pass->path && strcmp(pass->path, pass->name) != 0)
        tt_text_printf(out, " (%s)", pass->path);
}

// Neighbours that were left out for one reason share a line.
static size_t write_uncompared(const DetailWriter *w) {
    const TtPassResult *passes = w->comparison->passes, *end = passes + w->comparison->pass_count;
    size_t count = 0;
    for (const TtPassResult *pass = passes, *next; pass < end; pass = next) {
        next = pass + 1;
        if (pass->verdict != TT_VERDICT_UNSUPPORTED)
            continue;
        tt_text_printf(w->out, "    not compared: %s", pass->name);
        for (;
             next < end && next->verdict == pass->verdict && !strcmp(next->problem, pass->problem);
             next++)
            tt_text_printf(w->out, ", %s", next->name);
        tt_text_printf(w->out, "\n      %s\n", pass->problem);
        count += (size_t)(next - pass);
    }
    return count;
}

static void write_passes(const DetailWriter *w) {
    const TtComparison *comparison = w->comparison;
    const TtPassResult *pass = comparison->pass;
    if (!pass)
        return;
    size_t compared = comparison->pass_count - write_uncompared(w);
    bool is_wrong = pass->verdict == TT_VERDICT_DIVERGED || pass->verdict == TT_VERDICT_FAILED;
    TtText name = {0};
    write_pass_name(&name, pass);
    if (is_wrong)
        write_reason(w, "the first to go wrong is %s", tt_text_string(&name));
    else if (compared > 1 && pass->verdict == TT_VERDICT_IDENTICAL)
        tt_text_printf(w->out, "    %zu modules were compared\n", compared);
    else if (compared > 1)
        tt_text_printf(w->out, "    of %zu modules, the first that is %s is %s\n", compared,
                       tt_verdict_name(pass->verdict), tt_text_string(&name));
    else if (compared && pass->path)
        tt_text_printf(w->out, "    compared: %s\n", tt_text_string(&name));
    w->out->failed |= name.failed;
    tt_text_free(&name);
}

static void write_changes(const DetailWriter *w) {
    size_t count = w->comparison->change_count;
    tt_text_puts(w->out, count ? "    what changed:\n" : "");
    for (size_t i = 0; i < count && i < MOST_CHANGES_SHOWN; i++) {
        const TtChangedLine *change = &w->comparison->changes[i];
        size_t length = strnlen(change->text, LONGEST_CHANGE);
        tt_text_printf(w->out, "      %c %4.0u | ", change->added ? '+' : '-', change->line);
        tt_write_utf8(w->out, change->text, length, NULL);
        tt_text_puts(w->out, change->text[length] ? "...\n" : "\n");
    }
    if (count > MOST_CHANGES_SHOWN)
        tt_text_printf(w->out, "      and %zu more\n", count - MOST_CHANGES_SHOWN);
}

static void write_reasons(const DetailWriter *w) {
    const TtComparison *comparison = w->comparison;
    write_passes(w);
    write_candidate_run(w);
    if (comparison->omitted == TT_OMITTED_REFERENCE) {
        if (w->summary)
            tt_text_clear(w->summary);
        write_reason(w, "it ran, but the interpreter has no result to compare");
    } else if (comparison->omitted == TT_OMITTED_RESULTS) {
        write_reason(w, "there are no results to compare");
    }
    if (comparison->prints == TT_PRINTS_FREE) {
        if (comparison->verdict != TT_VERDICT_INCONCLUSIVE)
            tt_text_puts(w->out, "    the printed text differs, as that of legal runs does\n");
    } else if (comparison->prints == TT_PRINTS_DIVERGED) {
        write_reason(w, "the printed text differs");
        write_printed(w->out, "interpreter", &comparison->printed[0]);
        write_printed(w->out, comparison->name, &comparison->printed[1]);
    }
    for (size_t b = 0; b < compared_buffers(w); b++) {
        size_t lost = comparison->buffers[b].newly_unspecified;
        if (lost)
            write_reason(w, "`%s` has %zu unspecified element%s in the second module alone",
                         layout_of(w, b)->name, lost, plural(lost));
    }
}

// ---- What was not checked ----

static void write_left_out(const DetailWriter *w) {
    size_t count = w->comparison->unspecified;
    if (count)
        tt_text_printf(w->out, "    %zu unspecified element%s left out\n", count,
                       count == 1 ? " was" : "s were");
}

static const struct {
    const char *reason, *hint;
} unchecked_words[TT_UNCHECKED_REASON_COUNT] = {
    [TT_UNCHECKED_NO_BOUND] = {"legal results have no bound",
                               "use inputs that stay clear of overflow and of division by zero"},
    [TT_UNCHECKED_WIDE] = {"the allowance is too wide to prove anything",
                           "accumulate in a wider type, use inputs whose sums are exact, or set "
                           "your own bound with --rtol and --atol"},
    [TT_UNCHECKED_JUMP] = {"a legal difference might flip an op, though no sample did",
                           "use inputs that are not so near a tie"},
    [TT_UNCHECKED_PUNNED] = {"a value that may differ is stored as elements of another size",
                             "give the buffer the type that the kernel stores"},
    [TT_UNCHECKED_BRANCH] = {"a legal difference may change more branches than could be tried",
                             "use inputs that are not so near a tie, or a smaller launch"},
    [TT_UNCHECKED_ORDER] = {"no order of atomics was found, and none was ruled out",
                            "store what each atomic returns, or use a smaller grid"},
    [TT_UNCHECKED_BUDGET] = {"the analysis reached its limit", "raise --timeout or --max-memory"},
    [TT_UNCHECKED_UNSPECIFIED] = {"the kernel leaves its results unspecified",
                                  "fix the finding that makes them so"},
    [TT_UNCHECKED_MISSING] = {"no values were given",
                              "give a file for each buffer that is written"},
    [TT_UNCHECKED_PRINTS] = {"legal runs may print other text",
                             "store the values instead, or print from one block"},
    [TT_UNCHECKED_FLOAT_BITS] = {"the kernel needs the bits of a float that has been rounded",
                                 "check the parts before and after that op apart"},
    [TT_UNCHECKED_MEMORY_FORMAT] =
        {"the kernel takes floats in memory for another type, or counts their bytes",
         "give each buffer the type that the kernel reads it in"},
    [TT_UNCHECKED_IDEAL_FAULT] = {"the launch ends in an error once its floats are f64",
                                  "run it with --ideal to see the error"},
    [TT_UNCHECKED_HOST_WORK] = {"some of the work between launches cannot be done in f64",
                                "keep values in tensors, or check each launch by itself"},
    [TT_UNCHECKED_TIES] = {"they depend on several values that may round either way",
                           "use inputs that are not so near a tie"},
};

static void describe_unchecked(TtText *out, const DetailWriter *w, const TtUnchecked *unchecked) {
    tt_text_puts(out, "not checked: ");
    if (unchecked->count)
        tt_text_printf(out, "%zu element%s%s", unchecked->count, plural(unchecked->count),
                       unchecked->buffer >= 0 ? " of " : ", since ");
    if (unchecked->buffer >= 0) {
        tt_buffer_describe(out, layout_of(w, (size_t)unchecked->buffer));
        tt_text_puts(out, ", since ");
    }
    tt_text_puts(out, unchecked_words[unchecked->reason].reason);
}

static void write_unchecked(const DetailWriter *w) {
    for (const TtUnchecked *item = w->comparison->unchecked; item; item = item->next) {
        tt_text_puts(w->out, "    ");
        describe_unchecked(w->out, w, item);
        if (item->site.op) {
            tt_text_printf(w->out, "\n      see the %s", item->site.op);
            write_site(w->out, &item->site);
        }
        tt_text_printf(w->out, "\n      hint: %s\n", unchecked_words[item->reason].hint);
    }
}

// ---- Buffers that agree ----

static void write_width(TtText *out, const TtBufferDiff *diff) {
    if (diff->radius > 0)
        tt_text_printf(out,
                       "      allowance: typically +-%.2g (%.1e of the values' size), at most "
                       "+-%.2g\n",
                       diff->radius, diff->width, diff->largest_radius);
}

static void write_freedoms(TtText *out, const TtComparison *comparison) {
    static const char *const names[] = {
        "flushed subnormals",  "the order of atomics", "maths functions",  "the order of sums",
        "fused multiply-adds", "tensor cores",         "the bits of NaNs",
    };
    const char *separator = "";
    if (comparison->ideal) {
        tt_write_ideal_explanation(out, comparison->ideal);
        return;
    }
    tt_text_puts(out, "explained by ");
    if (comparison->rule == TT_RULE_TOLERANCE) {
        tt_text_puts(out, "the given tolerance");
        tt_tolerance_print(out, &comparison->tolerance);
        separator = ", ";
    }
    for (size_t i = 0; i < TT_COUNT(names); i++) {
        if (comparison->freedoms >> i & 1) {
            tt_text_printf(out, "%s%s", separator, names[i]);
            separator = ", ";
        }
    }
}

static void write_agreeing_buffer(TtText *out, const TtBuffer *buffer, const TtBufferDiff *diff) {
    tt_text_puts(out, "    ");
    tt_write_count(out, buffer, diff->differing.count);
    if (tt_is_float(buffer->element) && diff->differing.worst.ulp != UINT64_MAX)
        tt_text_printf(out, ", by up to %" PRIu64 " ULP", diff->differing.worst.ulp);
    tt_text_putc(out, '\n');
    write_width(out, diff);
    if (diff->flipped)
        tt_text_printf(out, "      %zu jumped to another value that a legal run gives\n",
                       diff->flipped);
    if (diff->loose)
        tt_text_printf(out, "      the allowance of %zu is over half the values' size\n",
                       diff->loose);
}

static void write_agreement(const DetailWriter *w) {
    const TtComparison *comparison = w->comparison;
    for (size_t b = 0; b < compared_buffers(w); b++)
        if (comparison->buffers[b].differing.count)
            write_agreeing_buffer(w->out, layout_of(w, b), &comparison->buffers[b]);
    if (comparison->flip.op) {
        tt_text_printf(w->out, "    a legal difference flips the %s in ", comparison->flip.op);
        write_block(w->out, comparison->flip_block);
        write_site(w->out, &comparison->flip);
        tt_text_putc(w->out, '\n');
    }
    if (comparison->verdict == TT_VERDICT_CONSISTENT) {
        tt_text_puts(w->out, "    ");
        write_freedoms(w->out, comparison);
        tt_text_putc(w->out, '\n');
    }
}

// ---- Buffers that diverge ----

// As NumPy spells a slice.
static void write_bounds(TtText *out, const TtBuffer *buffer, const TtAxisSlice *slices) {
    tt_text_printf(out, "      all within %s[", buffer->name);
    for (int axis = 0; axis < buffer->rank; axis++) {
        TtAxisSlice slice = slices[axis];
        tt_text_puts(out, axis ? ", " : "");
        if (slice.first == slice.last)
            tt_text_printf(out, "%zu", slice.first);
        else if (slice.first == 0 && slice.last + 1 == (size_t)buffer->shape[axis] &&
                 slice.step == 1)
            tt_text_putc(out, ':');
        else
            tt_text_printf(out, "%zu:%zu", slice.first, slice.last + 1);
        if (slice.step > 1)
            tt_text_printf(out, ":%zu", slice.step);
    }
    tt_text_puts(out, "]\n");
}

static int label_row(TtText *label, const TtBuffer *buffer, const TtDivergenceMap *map,
                     size_t row) {
    tt_text_clear(label);
    tt_print_index(label, buffer->rank, buffer->shape, row * map->down * map->row_length);
    return (int)label->length;
}

static void write_map(const DetailWriter *w, const TtBuffer *buffer, const TtDivergenceMap *map) {
    TtText *out = w->out, label = {0};
    tt_text_puts(out, "      map");
    if (map->folded && buffer->count > map->row_length)
        tt_text_printf(out, " in rows of %zu", map->row_length);
    if (map->across * map->down > 1)
        tt_text_printf(out, ", %zu x %zu elements to a cell (# all diverge, + some):\n", map->down,
                       map->across);
    else
        tt_text_puts(out, " (# diverges):\n");
    int width = 0;
    for (size_t row = 0; row < map->rows; row++) {
        int length = label_row(&label, buffer, map, row);
        width = length > width ? length : width;
    }
    for (size_t row = 0; row < map->rows; row++) {
        label_row(&label, buffer, map, row);
        tt_text_printf(out, "        %*s ", width, tt_text_string(&label));
        for (size_t column = 0; column < map->columns; column++) {
            struct TtMapCell cell = map->cells[row][column];
            if (cell.diverging)
                tt_paint(out, w->colour, TT_PAINT_BAD, cell.diverging == cell.elements ? "#" : "+");
            else if (cell.elements)
                tt_text_putc(out, '.');
        }
        tt_text_putc(out, '\n');
    }
    out->failed |= label.failed;
    tt_text_free(&label);
}

static void write_diverging_element(const DetailWriter *w, const TtBuffer *buffer,
                                    const char *label, const TtElementDiff *element) {
    tt_text_printf(w->out, "      %s", label);
    tt_buffer_print_index(w->out, buffer, element->index);
    tt_write_pair(w->out, buffer->element, w->comparison->ideal ? "ideal" : "interpreter",
                  element->want, w->comparison->name, element->got);
    if (element->high > element->low)
        tt_text_printf(w->out, "  (off by %.2g, allowed %.2g)",
                       tt_element_distance(buffer->element, element->want, element->got),
                       (element->high - element->low) / 2);
    tt_text_putc(w->out, '\n');
}

static void write_store(const DetailWriter *w, const TtBufferDiff *diff) {
    if (!diff->store.op) {
        tt_text_puts(w->out, "      the interpreter never writes this element\n");
        return;
    }
    tt_text_puts(w->out, "      stored by ");
    write_block(w->out, diff->block);
    write_site(w->out, &diff->store);
    if (diff->writes > 1)
        tt_text_printf(w->out, ", the last of %zu writes", diff->writes);
    tt_text_putc(w->out, '\n');
    if (diff->never_written)
        tt_text_printf(w->out, "      %s never wrote it\n", w->comparison->name);
}

static void write_diverging_buffer(const DetailWriter *w, const TtBuffer *buffer,
                                   const TtBufferDiff *diff) {
    const TtMismatch *diverging = &diff->diverging;
    tt_text_puts(w->out, "    ");
    tt_write_count(w->out, buffer, diverging->count);
    if (diff->differing.count > diverging->count)
        tt_text_printf(w->out, ", and %zu more within what is allowed",
                       diff->differing.count - diverging->count);
    tt_text_putc(w->out, '\n');
    bool has_worse = diverging->worst.index != diverging->first.index;
    const char *label = has_worse ? "first " : diverging->count > 1 ? "first and worst " : "";
    write_diverging_element(w, buffer, label, &diverging->first);
    if (has_worse)
        write_diverging_element(w, buffer, "worst ", &diverging->worst);
    tt_write_error_shape(w->out, buffer, &diff->shape);
    if (w->result->entry)
        write_store(w, diff);
    write_width(w->out, diff);
    if (buffer->count < LEAST_MAPPED || diverging->count == buffer->count)
        return;
    if (diverging->count > 1)
        write_bounds(w->out, buffer, diff->map->slices);
    write_map(w, buffer, diff->map);
}

// ---- Causes ----

static void write_order_conflict(const DetailWriter *w, const TtOrderConflict *conflict) {
    const TtFindingResult *race = w->comparison->race;
    if (race) {
        TtText text = {0};
        tt_text_puts(w->out, "    blocks race, which no order of atomics excuses:\n");
        tt_write_finding(&text, race, tt_finding_buffer(w->result, race),
                         &(TtStyle){.colour = w->colour});
        indent_text(w->out, "      ", &text);
    }
    if (!conflict->is_proved)
        return;
    tt_text_puts(w->out, "    no order of atomics gives this");
    if (conflict->buffer >= 0) {
        tt_text_printf(w->out, ": of the %zu updates of ", conflict->updates);
        tt_buffer_print_index(w->out, layout_of(w, (size_t)conflict->buffer), conflict->index);
        tt_text_printf(w->out, ", the search could place %zu", conflict->ordered);
    }
    if (conflict->site.op) {
        tt_text_printf(w->out, "\n      see the %s", conflict->site.op);
        write_site(w->out, &conflict->site);
    }
    tt_text_putc(w->out, '\n');
}

static const char *options_for(unsigned freedoms) {
    return freedoms == TT_FREE_SUBNORMALS     ? "--flush-denormals"
           : freedoms == TT_FREE_ATOMIC_ORDER ? "--allow-atomic-reorder"
                                              : "--flush-denormals --allow-atomic-reorder";
}

static const char *describe_cause(unsigned freedoms) {
    switch (freedoms) {
    case 0: return "legal rounding";
    case TT_FREE_SUBNORMALS: return "subnormals were flushed";
    case TT_FREE_ATOMIC_ORDER: return "atomics ran in another order";
    default: return "subnormals were flushed, and atomics ran in another order";
    }
}

static void write_cause(const DetailWriter *w, const TtCause *cause) {
    TtText *out = w->out;
    if (tt_whole_cause(w->comparison)) {
        tt_text_printf(out, "    cause: %s; it agrees under %s\n", describe_cause(cause->freedoms),
                       options_for(cause->freedoms));
        return;
    }
    if (cause->freedoms)
        tt_text_printf(out, "    %zu of these %zu elements diverge%s even if legal %s allowed\n",
                       cause->remaining, w->comparison->diverging, cause->remaining == 1 ? "s" : "",
                       cause->freedoms == TT_FREE_SUBNORMALS     ? "flushing is"
                       : cause->freedoms == TT_FREE_ATOMIC_ORDER ? "reordering is"
                                                                 : "flushing and reordering are");
    if (cause->agrees_if_derived) {
        tt_text_printf(out, "    cause: %s; it agrees ", describe_cause(cause->derived_freedoms));
        if (cause->derived_freedoms)
            tt_text_printf(out, "under %s, ", options_for(cause->derived_freedoms));
        tt_text_printf(out, "without %s\n",
                       w->comparison->rule == TT_RULE_EXACT ? "--exact"
                                                            : "--rtol, --atol and --ulp");
    }
    // After these findings, Tile IR promises nothing.
    if (w->result->finding_count)
        tt_text_printf(out, "    note: the %s warning may be the cause; fix it first\n",
                       tt_finding_name(w->result->findings[0].kind));
}

// ---- --locate ----

static void write_lane_name(TtText *out, const TtValueDiff *value, size_t lane) {
    tt_text_printf(out, "%%%s", value->name);
    if (value->rank)
        tt_print_index(out, value->rank, value->shape, lane);
}

static void write_input(const DetailWriter *w, const TtValueDiff *input) {
    TtText *out = w->out;
    tt_text_puts(out, "      input  ");
    write_lane_name(out, input, input->first);
    if (input->count > 1) {
        tt_text_puts(out, " to ");
        write_lane_name(out, input, input->first + (input->count - 1) * input->step);
    }
    for (size_t i = 0; i < input->count && i < TT_SHOWN_LANES; i++) {
        tt_text_puts(out, i ? ", " : " = ");
        (input->count == 1 ? tt_write_element : tt_element_print)(out, input->element,
                                                                  input->want[i]);
    }
    tt_text_puts(out, input->count > TT_SHOWN_LANES ? ", ..." : "");
    if (input->differing && input->count == 1) {
        tt_text_printf(out, "  %s ", w->comparison->name);
        tt_write_element(out, input->element, input->got[0]);
    } else if (input->differing) {
        tt_text_printf(out, "  (%zu differ%s)", input->differing, input->differing == 1 ? "s" : "");
    }
    tt_text_putc(out, '\n');
}

static void write_origin(TtText *out, const char *label, const TtLocated *located) {
    if (!located->origin.op)
        return;
    tt_text_printf(out, "      %s", label);
    write_site(out, &located->origin);
    tt_text_printf(out, "\n      %s\n", located->origin_text);
}

static void write_located_op(const DetailWriter *w, const TtLocated *located) {
    TtText *out = w->out;
    const TtValueDiff *result = &located->result;
    tt_text_printf(out, "the first op to diverge is %s in ", located->site.op);
    write_block(out, located->block);
    if (located->iteration >= 0)
        tt_text_printf(out, ", iteration %" PRId64 ",", located->iteration);
    write_site(out, &located->site);
    tt_text_printf(out, "\n      %s\n", located->text);
    write_origin(out, "made from the op", located);
    if (!result->name)
        return;
    tt_text_puts(out, "      result ");
    write_lane_name(out, result, result->first);
    tt_write_pair(out, result->element, "interpreter", result->want[0], w->comparison->name,
                  result->got[0]);
    if (located->lanes > 1)
        tt_text_printf(out, "  (%zu of %zu lanes)", located->diverging_lanes, located->lanes);
    tt_text_putc(out, '\n');
    for (size_t i = 0; i < located->input_count; i++)
        write_input(w, &located->inputs[i]);
}

static void write_located(const DetailWriter *w, const TtLocated *located, bool has_store) {
    TtText *out = w->out;
    tt_text_puts(out, "    locate: ");
    switch (located->end) {
    case TT_LOCATE_CANNOT_RERUN:
        tt_text_puts(out, "saved results cannot be watched; it needs --backend or --with\n");
        return;
    case TT_LOCATE_NOTHING_WATCHED: tt_text_puts(out, "the tiles are too large to watch\n"); return;
    case TT_LOCATE_DID_NOT_RUN:
        tt_text_printf(out, "the rewritten kernel did not run: %s\n", located->problem);
        return;
    case TT_LOCATE_VANISHED:
        tt_text_printf(out, "the difference vanishes when the kernel is watched; %s\n",
                       w->comparison->has_override
                           ? "--override reads the rewritten kernel from its folder `locate`"
                           : "suspect a race or an optimisation");
        return;
    case TT_LOCATE_UNSEEN:
        tt_text_printf(out, "every value that was watched agrees, so suspect %s\n%s",
                       has_store ? "the store or its address" : "the address or mask of a store",
                       located->every_block ? "" : "      only one block was watched\n");
        write_origin(out, "nothing is left of the op", located);
        break;
    case TT_LOCATE_FOUND: write_located_op(w, located); break;
    }
    if (located->most_visits)
        tt_text_printf(out, "      only the first %zu iterations of a loop were watched\n",
                       located->most_visits);
}

// A name with other characters might mean something to gdb, or end its command.
static bool is_plain_name(const char *name) {
    for (const char *c = name; *c; c++)
        if (!(*c >= 'a' && *c <= 'z') && !(*c >= 'A' && *c <= 'Z') && !(*c >= '0' && *c <= '9') &&
            !strchr(c == name ? "_" : "_-.+", *c))
            return false;
    return *name != '\0';
}

// The command that stops the debugger at the op in that block.
static void write_debug_command(const DetailWriter *w, const TtSite *site,
                                const uint32_t block[3]) {
    if (!w->result->debug_arguments)
        return;
    bool in_source = site->in_listing && site->frame_count;
    const char *file = in_source ? site->frames->file : site->path, *name = tt_path_name(file);
    uint32_t line = in_source ? site->frames->position.line : site->position.line;
    tt_text_printf(w->out, "    debug: tiletest --gdb %s --block %u,%u,%u%s -- -ex '",
                   w->result->debug_arguments, block[0], block[1], block[2],
                   site->in_listing && !in_source ? " --view ir" : "");
    if (is_plain_name(name))
        tt_text_printf(w->out, "break %s:%u' -ex run\n", name, line);
    else
        tt_text_printf(w->out, "tbreak tile_kernel' -ex run -ex 'advance %u'\n", line);
}

// ---- The whole comparison ----

static void write_divergence(const DetailWriter *w) {
    const TtComparison *comparison = w->comparison;
    const TtLocated *located = comparison->located;
    const TtBufferDiff *stored = NULL;
    for (size_t b = 0; b < compared_buffers(w); b++) {
        const TtBufferDiff *diff = &comparison->buffers[b];
        if (diff->diverging.count)
            write_diverging_buffer(w, layout_of(w, b), diff);
        stored = !stored && diff->store.op ? diff : stored;
    }
    write_order_conflict(w, &comparison->order);
    write_left_out(w);
    write_unchecked(w);
    write_cause(w, &comparison->cause);
    write_changes(w);
    if (located)
        write_located(w, located, stored != NULL);
    if (located && located->end == TT_LOCATE_FOUND && !comparison->changes)
        write_debug_command(w, &located->site, located->block);
    else if (stored)
        write_debug_command(w, &stored->store, stored->block);
}

void tt_write_comparison_details(TtText *out, const TtResult *result,
                                 const TtComparison *comparison, bool colour) {
    DetailWriter w = {.out = out, .result = result, .comparison = comparison, .colour = colour};
    write_reasons(&w);
    if (comparison->ideal)
        tt_write_ideal_roundings(out, comparison->ideal);
    if (comparison->diverging) {
        write_divergence(&w);
    } else if (comparison->verdict != TT_VERDICT_DIVERGED) {
        write_agreement(&w);
        write_left_out(&w);
        write_unchecked(&w);
    } else {
        write_changes(&w);
        if (comparison->located)
            write_located(&w, comparison->located, false);
    }
}

void tt_write_comparison_summary(TtText *out, const TtResult *result,
                                 const TtComparison *comparison) {
    TtText details = {0}, line = {0};
    DetailWriter w = {
        .out = &details, .result = result, .comparison = comparison, .summary = &line};
    write_reasons(&w);
    for (size_t b = 0; b < compared_buffers(&w); b++) {
        if (comparison->buffers[b].diverging.count) {
            tt_text_puts(&line, line.length ? "; " : "");
            tt_write_count(&line, layout_of(&w, b), comparison->buffers[b].diverging.count);
        }
    }
    if (tt_whole_cause(comparison))
        tt_text_printf(&line, "; %s", describe_cause(comparison->cause.freedoms));
    if (comparison->verdict == TT_VERDICT_CONSISTENT) {
        write_freedoms(&line, comparison);
    } else if (comparison->verdict == TT_VERDICT_INCONCLUSIVE && comparison->unchecked) {
        describe_unchecked(&line, &w, comparison->unchecked);
    }
    tt_text_append(out, tt_text_string(&line), line.length);
    out->failed |= line.failed || details.failed;
    tt_text_free(&details);
    tt_text_free(&line);
}
