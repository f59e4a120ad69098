#include "harness/result/identity.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "harness/result/site.h"
#include "ir/base/file.h"

// ---- The ends of a finding ----

bool tt_read_source_line(TtSourceLine *line, TtArena *arena) {
    TtText text = {0};
    bool found = tt_source_read(line->file, &text);
    bool ok = !text.failed && tt_find_statement(line, found ? text.data : NULL, text.length, arena);
    tt_text_free(&text);
    return ok;
}

typedef struct {
    const TtOp *op;
    uint32_t count;
} OpCount;

static bool count_earlier(void *context, TtOp *op) {
    OpCount *earlier = context;
    earlier->count += op != earlier->op && op->kind == earlier->op->kind;
    return op != earlier->op;
}

static bool add_frame(TtIdentityEnd *end, const TtPlaces *places, const TtFrame *frame,
                      TtArena *arena) {
    TtSourceLine *line = &end->lines[end->line_count++];
    TtText path = {0};
    bool found = tt_places_find_source(places, frame, &path);
    line->file = found ? tt_arena_string(arena, path.data, path.length) : frame->file;
    line->position = tt_frame_position(frame);
    bool ok = !path.failed && line->file && tt_read_source_line(line, arena);
    tt_text_free(&path);
    return ok;
}

static bool find_end(TtIdentityEnd *end, const TtLaunch *launch, const TtOp *op, TtArena *arena) {
    TtFrame frames[TT_MOST_FRAMES];
    size_t count = tt_users_frames(op ? op->location : launch->entry->location, frames);
    OpCount earlier = {op, 0};
    if (op)
        tt_region_walk(&launch->entry->body, count_earlier, &earlier);
    *end = (TtIdentityEnd){.lines = TT_NEW(arena, TtSourceLine, count + 1),
                           .op = op ? tt_op_info(op->kind)->name : "launch",
                           .op_repeat = earlier.count};
    if (!end->lines)
        return false;
    for (size_t i = 0; i < count; i++)
        if (!add_frame(end, &(TtPlaces){.launch = launch}, &frames[i], arena))
            return false;
    if (count)
        return true;
    TtSource source = launch->module->source;
    source.path = source.path ? source.path : "";
    end->lines[end->line_count++] = (TtSourceLine){
        .file = source.path, .position = op ? op->position : launch->entry->position};
    return tt_find_statement(end->lines, source.text, source.length, arena);
}

bool tt_identify(TtIdentity *identity, const TtLaunch *launch, const TtFinding *finding,
                 TtArena *arena) {
    *identity =
        (TtIdentity){.kind = finding->kind, .kernel = tt_kernel_name(launch->entry), .subject = ""};
    return find_end(&identity->ends[0], launch, finding->op, arena) &&
           (!finding->other_op || find_end(&identity->ends[1], launch, finding->other_op, arena));
}

// ---- Fingerprints. Baselines hold them, so they must never change ----

#define FNV_START UINT64_C(0xCBF29CE484222325)

static uint64_t mix_byte(uint64_t hash, unsigned char byte) {
    return (hash ^ byte) * UINT64_C(0x100000001B3);
}

static uint64_t mix_number(uint64_t hash, uint64_t number) {
    for (int shift = 0; shift < 64; shift += 8)
        hash = mix_byte(hash, (unsigned char)(number >> shift));
    return hash;
}

static uint64_t mix_words(uint64_t hash, const char *text) {
    for (; *text; text++)
        if (*text != ' ')
            hash = mix_byte(hash, (unsigned char)*text);
    return mix_byte(hash, 0);
}

static uint64_t hash_end(const TtIdentityEnd *end) {
    uint64_t hash = FNV_START;
    for (const TtSourceLine *line = end->lines; line && line < end->lines + end->line_count;
         line++) {
        hash = mix_words(mix_words(hash, tt_path_name(line->file)), line->header);
        hash = *line->code ? mix_number(mix_words(hash, line->code), line->offset)
                           : mix_words(hash, end->op);
        hash = mix_number(hash, *line->code ? line->repeat : end->op_repeat);
    }
    return hash;
}

static void write_printable(TtText *out, const char *before, const char *text) {
    tt_text_puts(out, before);
    for (; *text; text++)
        tt_text_putc(out, (unsigned char)*text < ' ' ? ' ' : *text);
}

static void write_code(TtText *out, const char *before, const TtIdentityEnd *end) {
    if (end->line_count)
        write_printable(out, before, *end->lines->code ? end->lines->code : end->op);
}

void tt_identity_write(TtText *out, const TtIdentity *identity) {
    const TtIdentityEnd *first = &identity->ends[0], *second = &identity->ends[1];
    // Which access of a race comes first depends on the launch.
    if (second->line_count && hash_end(first) > hash_end(second)) {
        first = &identity->ends[1];
        second = &identity->ends[0];
    }
    const char *kind = tt_finding_name(identity->kind);
    uint64_t hash = mix_words(mix_words(FNV_START, kind), identity->kernel);
    hash = mix_number(mix_words(hash, identity->subject), hash_end(first));
    tt_text_printf(out, "%0*" PRIx64, TT_FINGERPRINT_DIGITS, mix_number(hash, hash_end(second)));
    const char *file = first->lines[first->line_count - 1].file;
    char path[PATH_MAX];
    write_printable(out, "  ", realpath(file, path) ? path : tt_path_name(file));
    write_printable(out, "  ", identity->kernel);
    write_printable(out, "  ", kind);
    write_printable(out, *identity->subject ? "  " : "", identity->subject);
    write_code(out, "  ", &identity->ends[0]);
    write_code(out, "  |  ", &identity->ends[1]);
}
