// A finding as text for people.
#include <inttypes.h>

#include "harness/report/terminal.h"

static void write_position(TtText *out, const char *path, TtPosition position) {
    tt_text_puts(out, path);
    if (position.line)
        tt_text_printf(out, ":%u", position.line);
    if (position.line && position.column)
        tt_text_printf(out, ":%u", position.column);
}

// Writes whole lines. Calls within a front end's own files are left out.
static void write_end(TtText *out, const TtFindingEnd *end) {
    const TtSite *site = &end->site;
    tt_text_printf(out, "%s\n%s", end->message, end->excerpt);
    for (size_t i = end->frame + 1; i < site->frame_count; i++) {
        const char *callee = site->frames[i - 1].function;
        tt_text_printf(out, "  in %s, inlined at ", *callee ? callee : "a call");
        write_position(out, site->frames[i].file, site->frames[i].position);
        tt_text_putc(out, '\n');
    }
}

// Starts a line.
static void write_block(TtText *out, const TtFindingEnd *end, bool shows_ir) {
    const TtSite *site = &end->site;
    shows_ir |= !end->is_in_source;
    tt_text_printf(out, " %s%s", shows_ir ? " " : "", shows_ir ? site->op : "");
    if (shows_ir && site->position.line && (site->in_listing || site->frame_count))
        tt_text_printf(out, " at %s:%u%s", site->path, site->position.line,
                       site->in_listing ? " (as --print shows it)" : "");
    tt_text_printf(out, " in block (%u,%u,%u)", end->block[0], end->block[1], end->block[2]);
}

static void write_details(TtText *out, const TtFindingResult *finding, const TtBuffer *buffer,
                          bool shows_ir) {
    write_block(out, &finding->at, shows_ir);
    if (finding->lane >= 0 && finding->rank > 1) {
        tt_text_puts(out, ", lane ");
        tt_print_index(out, finding->rank, finding->shape, (size_t)finding->lane);
    } else if (finding->lane >= 0) {
        tt_text_printf(out, ", lane %" PRId64, finding->lane);
    }
    if (buffer) {
        tt_text_puts(out, ", ");
        tt_buffer_describe(out, finding->array ? finding->array : buffer);
    }
    if (finding->count > 1)
        tt_text_printf(out, "; %" PRIu64 " times in all", finding->count);
    tt_text_putc(out, '\n');
}

void tt_write_finding_body(TtText *out, const TtFindingResult *finding, const TtBuffer *buffer,
                           bool shows_ir) {
    write_end(out, &finding->at);
    if (finding->at.site.op)
        write_details(out, finding, buffer, shows_ir);
    if (finding->other.site.op) {
        write_position(out, finding->other.file, finding->other.position);
        tt_text_puts(out, ": note: ");
        write_end(out, &finding->other);
        write_block(out, &finding->other, shows_ir);
        tt_text_putc(out, '\n');
    }
    if (finding->cut_short)
        tt_text_puts(out,
                     "  note: the launch cannot go on past this, so it is an error whatever the "
                     "options say, and the rest is unchecked\n");
    if (finding->hint)
        tt_text_printf(out, "  hint: %s\n", finding->hint);
}

void tt_write_finding(TtText *out, const TtFindingResult *finding, const TtBuffer *buffer,
                      const TtStyle *style) {
    write_position(out, finding->at.file, finding->at.position);
    tt_text_puts(out, ": ");
    tt_paint(out, style->colour, finding->is_error ? TT_PAINT_BAD : TT_PAINT_WARNING,
             tt_severity_name(finding));
    tt_text_printf(out, ": %s: ", tt_finding_name(finding->kind));
    tt_write_finding_body(out, finding, buffer, style->shows_ir);
}
