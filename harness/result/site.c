#include "harness/result/site.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "ir/base/file.h"
#include "ir/core/analyse.h"
#include "ir/text/text.h"

enum { MAX_SOURCE_BYTES = 1 << 26 };

// ---- Lines of bytecode ----

static void list_lines(TtPlaces *places) {
    const TtLaunch *launch = places->launch;
    places->lines = calloc(launch->entry->op_count, sizeof *places->lines);
    if (places->lines && !tt_text_op_lines(launch->module, launch->entry, places->lines))
        memset(places->lines, 0, launch->entry->op_count * sizeof *places->lines);
    places->listed = true;
}

uint32_t tt_places_line(TtPlaces *places, const TtOp *op) {
    if (op->position.line)
        return op->position.line;
    if (!places->listed)
        list_lines(places);
    return places->lines ? places->lines[op->id] : 0;
}

void tt_places_free(TtPlaces *places) {
    free(places->lines);
}

// ---- The user's source ----

static const char *module_path(const TtPlaces *places) {
    const char *path = places->launch->module->source.path;
    return path ? path : "";
}

bool tt_source_is_plain(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

bool tt_source_read(const char *path, TtText *text) {
    TtError error = {0};
    bool ok = tt_source_is_plain(path) && tt_file_read(path, MAX_SOURCE_BYTES, text, &error);
    text->failed |= error.status == TT_NO_MEMORY;
    return ok;
}

// Sets `path` to folder/between/file, and says whether that is a plain file.
static bool try_source(TtText *path, const char *folder, size_t length, const char *between,
                       const char *file) {
    tt_text_clear(path);
    tt_text_append(path, folder, length);
    tt_text_printf(path, "%s%s", between, file);
    return !path->failed && tt_source_is_plain(path->data);
}

// A module is often moved after it is compiled, so its source is also looked for near it.
bool tt_places_find_source(const TtPlaces *places, const TtFrame *frame, TtText *path) {
    const char *module = module_path(places), *base = tt_path_name(frame->file);
    size_t folder = tt_path_folder_length(module);
    return (frame->file[0] != '/' && frame->directory[0] &&
            try_source(path, frame->directory, strlen(frame->directory), "/", frame->file)) ||
           (frame->file[0] == '/' && try_source(path, "", 0, "", frame->file)) ||
           try_source(path, module, folder, "", frame->file) ||
           try_source(path, module, folder, "", base) || try_source(path, "", 0, "", frame->file) ||
           try_source(path, module, folder, "../", base);
}

// ---- Sites and findings ----

// cuTile Python counts columns from 0, and everything else from 1.
TtPosition tt_frame_position(const TtFrame *frame) {
    const char *extension = strrchr(frame->file, '.');
    bool python = extension && strcmp(extension, ".py") == 0;
    return (TtPosition){frame->position.line, frame->position.column + python};
}

static TtFrame copy_frame(TtResult *result, const TtFrame *frame) {
    return (TtFrame){tt_result_string(result, frame->file),
                     tt_result_string(result, frame->directory),
                     tt_result_string(result, frame->function), tt_frame_position(frame)};
}

static void find_tile(int64_t tile[2], const TtOp *op) {
    const TtType *type = tt_access_target(op)->type;
    for (int axis = 0; axis < type->rank; axis++) {
        int place = (tt_is_tile_view(type) ? type->dim_map[axis] : axis) + 2 - type->rank;
        if (place >= 0)
            tile[place] = type->shape[axis];
    }
}

TtSite tt_result_site(TtResult *result, TtPlaces *places, const TtOp *op) {
    if (!op)
        return (TtSite){0};
    TtFrame frames[TT_MOST_FRAMES];
    size_t count = tt_debug_frames(op->location, frames, TT_MOST_FRAMES);
    TtFrame *copies = TT_RESULT_NEW(result, TtFrame, count);
    for (size_t i = 0; copies && i < count; i++)
        copies[i] = copy_frame(result, &frames[i]);
    TtSite site = {.op = tt_op_info(op->kind)->name,
                   .path = tt_result_string(result, module_path(places)),
                   .position = {tt_places_line(places, op), op->position.column},
                   .in_listing = !op->position.line,
                   .frames = copies,
                   .frame_count = copies ? count : 0};
    if (tt_op_has(op->kind, TT_PROP_READS | TT_PROP_WRITES))
        find_tile(site.tile, op);
    return site;
}

bool tt_source_is_library(const char *path) {
    static const char *const folders[] = {"/cuda/tile/", "/triton/language/", "/torch/_inductor/",
                                          "/enceladus/language/"};
    for (size_t i = 0; i < TT_COUNT(folders); i++)
        if (strstr(path, folders[i]))
            return true;
    return false;
}

const TtFrame *tt_users_frame(const TtFrame *frames, size_t count) {
    while (count-- > 1 && tt_source_is_library(frames->file))
        frames++;
    return frames;
}

size_t tt_users_frames(const TtDebug *location, TtFrame frames[TT_MOST_FRAMES]) {
    size_t count = tt_debug_frames(location, frames, TT_MOST_FRAMES);
    size_t skipped = (size_t)(tt_users_frame(frames, count) - frames);
    memmove(frames, frames + skipped, (count - skipped) * sizeof *frames);
    return count - skipped;
}

const char *tt_kernel_name(const TtEntry *entry) {
    const TtDebug *scope = entry->location;
    while (scope && scope->kind != TT_DI_SUBPROGRAM)
        scope = scope->scope;
    return scope && scope->name && *scope->name ? scope->name : entry->name;
}

// Quotes the end's line from its file, if that is the user's source, or else from `fallback`.
static void quote(TtResult *result, TtFindingEnd *end, bool has_file, const TtSource *fallback) {
    TtText source = {0}, excerpt = {0};
    end->is_in_source = has_file && tt_source_read(end->file, &source);
    if (end->is_in_source)
        tt_source_quote(&excerpt, &(TtSource){end->file, source.data, source.length},
                        end->position);
    else if (fallback)
        tt_source_quote(&excerpt, fallback, end->site.position);
    const char *newline = excerpt.length ? strchr(excerpt.data, '\n') : NULL;
    if (newline && end->is_in_source && end->position.column == 0) // the caret would mislead
        excerpt.length = (size_t)(newline + 1 - excerpt.data);
    result->out_of_memory |= source.failed;
    end->excerpt = tt_result_text(result, &excerpt).data;
    tt_text_free(&source);
    tt_text_free(&excerpt);
}

// Without an op, it is at the kernel's own line.
static TtFindingEnd find_end(TtResult *result, TtPlaces *places, const TtOp *op,
                             const uint32_t block[3], const char *message,
                             const TtSourceLine *line) {
    TtFindingEnd end = {.message = tt_result_string(result, message),
                        .site = tt_result_site(result, places, op),
                        .block = {block[0], block[1], block[2]},
                        .file = tt_result_string(result, line->file),
                        .position = line->position};
    if (end.site.frame_count)
        end.frame =
            (size_t)(tt_users_frame(end.site.frames, end.site.frame_count) - end.site.frames);
    const TtSource *module = &places->launch->module->source;
    quote(result, &end, strcmp(line->file, module_path(places)) != 0, op ? module : NULL);
    return end;
}

// NULL if the launch does not describe the parameter.
static const TtBuffer *copy_array(TtResult *result, const TtLaunch *launch, int parameter) {
    const TtArray *array = launch->arrays && parameter >= 0 ? &launch->arrays[parameter] : NULL;
    TtBuffer *copy = array && array->name ? TT_RESULT_NEW(result, TtBuffer, 1) : NULL;
    if (!copy)
        return NULL;
    *copy = (TtBuffer){.name = tt_result_string(result, array->name),
                       .argument = array->position,
                       .element = launch->entry->body.arguments[parameter].type->pointee,
                       .rank = array->rank};
    for (int axis = 0; axis < array->rank; axis++)
        copy->shape[axis] = array->shape[axis];
    return copy;
}

static void identify(TtResult *result, TtFindingResult *finding, const TtIdentity *identity) {
    TtText line = {0};
    tt_identity_write(&line, identity);
    finding->identity = tt_result_text(result, &line).data;
    finding->kernel = tt_result_string(result, identity->kernel);
    tt_text_free(&line);
}

TtFindingResult tt_result_finding(TtResult *result, TtPlaces *places, const TtFinding *finding) {
    const TtLaunch *launch = places->launch;
    TtFindingResult copy = {
        .kind = finding->kind,
        .is_error = finding->is_error,
        .is_known = finding->is_known,
        .cut_short = finding->cut_short,
        .kernel = "",
        .identity = "",
        .at = {.message = "", .file = "", .excerpt = ""},
        .lane = finding->lane,
        .buffer = (size_t)finding->buffer < launch->buffer_count ? finding->buffer : -1,
        .count = finding->count,
        .hint = finding->hint[0] ? tt_result_string(result, finding->hint) : NULL,
    };
    TtIdentity identity;
    if (!tt_identify(&identity, launch, finding, &result->arena)) {
        result->out_of_memory = true;
        return copy;
    }
    identify(result, &copy, &identity);
    copy.at = find_end(result, places, finding->op, finding->block, finding->message,
                       identity.ends[0].lines);
    if (finding->other_op)
        copy.other = find_end(result, places, finding->other_op, finding->other_block,
                              finding->other_message, identity.ends[1].lines);
    if (copy.buffer >= 0) {
        copy.array = copy_array(result, launch, finding->parameter);
        copy.argument = copy.array ? copy.array->name
                                   : tt_result_string(result, launch->buffers[copy.buffer].name);
    }
    for (; finding->lane_shape && copy.rank < finding->lane_shape->rank; copy.rank++)
        copy.shape[copy.rank] = finding->lane_shape->shape[copy.rank];
    return copy;
}

TtFindingResult tt_result_outside_finding(TtResult *result, const TtIdentity *identity,
                                          TtSeverity severity, const char *message,
                                          const char *hint) {
    const TtSourceLine *line = identity->ends[0].lines;
    TtFindingResult finding = {
        .kind = identity->kind,
        .is_error = severity == TT_SEVERITY_ERROR,
        .is_known = severity == TT_SEVERITY_KNOWN,
        .at = {.message = tt_result_string(result, message),
               .file = tt_result_string(result, line->file),
               .position = line->position},
        .lane = -1,
        .buffer = -1,
        .argument = *identity->subject ? tt_result_string(result, identity->subject) : NULL,
        .count = 1,
        .hint = tt_result_string(result, hint),
    };
    identify(result, &finding, identity);
    quote(result, &finding.at, true, NULL);
    return finding;
}
