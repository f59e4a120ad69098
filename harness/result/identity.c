#include "harness/result/identity.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "harness/result/site.h"
#include "ir/base/file.h"

// ---- Lines of source ----

typedef struct {
    const char *start, *code, *code_end, *comment, *end;
} LineParts;

static bool is_space(char c) {
    return c == ' ' || c == '\t' || c == '\r';
}

static const char *comment_sign(const char *file) {
    const char *extension = strrchr(file, '.');
    return extension && (!strcmp(extension, ".py") || !strcmp(extension, ".jl")) ? "#" : "//";
}

// Of the line that ends at `end`.
static LineParts split_line(const TtSource *source, const char *end) {
    LineParts line = {.start = end, .end = end};
    while (line.start > source->text && line.start[-1] != '\n')
        line.start--;
    const char *sign = comment_sign(source->path);
    line.comment = memmem(line.start, (size_t)(end - line.start), sign, strlen(sign));
    line.code_end = line.comment = line.comment ? line.comment : end;
    for (line.code = line.start; line.code < line.code_end && is_space(*line.code);)
        line.code++;
    while (line.code_end > line.code && is_space(line.code_end[-1]))
        line.code_end--;
    return line;
}

static bool has_same_code(const LineParts *a, const LineParts *b) {
    const char *x = a->code, *y = b->code;
    while (x < a->code_end && y < b->code_end) {
        if (is_space(*x))
            x++;
        else if (is_space(*y))
            y++;
        else if (*x++ != *y++)
            return false;
    }
    return x == a->code_end && y == b->code_end;
}

static bool starts_function(const LineParts *line) {
    static const char *const openings[] = {
        "def ", "fn ", "pub fn ", "function ", "entry ", "cuda_tile.entry ", "tt.func "};
    for (size_t i = 0; i < TT_COUNT(openings); i++)
        if ((size_t)(line->code_end - line->code) > strlen(openings[i]) &&
            memcmp(line->code, openings[i], strlen(openings[i])) == 0)
            return true;
    return false;
}

static const char *copy_between(TtArena *arena, const char *start, const char *end) {
    return tt_arena_string(arena, start, (size_t)(end - start));
}

// Looks up from a line to the header of its function. One that is nested in it is indented further.
static bool look_above(TtSourceLine *line, const TtSource *source, const LineParts *own,
                       TtArena *arena) {
    ptrdiff_t depth = own->code - own->start;
    for (LineParts above = *own; above.start > source->text;) {
        above = split_line(source, above.start - 1);
        if (above.code == above.code_end && above.end + 1 == own->start)
            line->comment_above = copy_between(arena, above.comment, above.end);
        if (above.code == above.code_end || *above.code == ')' ||
            above.code - above.start >= depth) {
            line->repeat += has_same_code(own, &above);
            continue;
        }
        if (starts_function(&above)) {
            const char *bracket = memchr(above.code, '(', (size_t)(above.code_end - above.code));
            line->header = copy_between(arena, above.code, bracket ? bracket : above.code_end);
            break;
        }
        line->repeat += has_same_code(own, &above);
        depth = above.code - above.start;
    }
    return line->comment_above && line->header;
}

static bool describe_line(TtSourceLine *line, const TtSource *source, TtArena *arena) {
    const char *start;
    size_t length;
    line->code = line->comment = line->comment_above = line->header = "";
    if (!source->text || !tt_source_line(source, line->position.line, &start, &length))
        return true;
    LineParts own = split_line(source, start + length);
    line->code = copy_between(arena, own.code, own.code_end);
    line->comment = copy_between(arena, own.comment, own.end);
    for (size_t i = 0; i + 1 < line->position.column && i < length; i++)
        line->offset += !is_space(start[i]);
    return line->code && line->comment && look_above(line, source, &own, arena);
}

bool tt_read_source_line(TtSourceLine *line, TtArena *arena) {
    TtText text = {0};
    bool found = tt_source_read(line->file, &text);
    TtSource source = {line->file, found ? text.data : NULL, text.length};
    bool ok = !text.failed && describe_line(line, &source, arena);
    tt_text_free(&text);
    return ok;
}

// ---- The ends of a finding ----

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
    return describe_line(end->lines, &source, arena);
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
        if (!is_space(*text))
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
