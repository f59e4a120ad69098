#include "harness/hunt/sample.h"

#include <string.h>

#include "harness/case/write/syntax.h"
#include "ir/text/text.h"

static TtModule *copy_module(const TtLaunch *launch, bool locations, TtError *error) {
    TtEntry entry = *launch->entry;
    entry.next = NULL;
    TtModule alone = *launch->module;
    alone.entries = alone.last_entry = &entry;
    alone.entry_count = 1;
    TtText text = {0};
    tt_text_write(&text, &alone, &(TtPrintOptions){.locations = locations, .renumber = true});
    TtSource source = {alone.source.path, text.data, text.length};
    TtModule *module = text.failed ? NULL : tt_text_read(&source, error);
    if (text.failed)
        tt_fail_memory(error);
    else if (!module && error->status == TT_BAD_INPUT)
        error->status = TT_INTERNAL; // we wrote that text
    tt_text_free(&text);
    return module;
}

static const char *copy_name(TtArena *arena, const char *name) {
    return tt_arena_string(arena, name, strlen(name));
}

static bool copy_buffer(TtArena *arena, TtBuffer *buffer) {
    buffer->name = copy_name(arena, buffer->name);
    buffer->data = tt_arena_copy(arena, buffer->data, buffer->bytes, 1);
    buffer->pointers =
        tt_arena_copy(arena, buffer->pointers, buffer->pointer_count, sizeof *buffer->pointers);
    return buffer->name && buffer->data && buffer->pointers;
}

static bool copy_inputs(TtSample *copy, const TtLaunch *launch, const char *const *names) {
    TtArena *arena = &copy->module->arena;
    uint32_t count = launch->entry->body.argument_count;
    copy->launch.arguments = copy->arguments =
        tt_arena_copy(arena, launch->arguments, count, sizeof *launch->arguments);
    copy->launch.buffers =
        tt_arena_copy(arena, launch->buffers, launch->buffer_count, sizeof *launch->buffers);
    copy->names = TT_NEW(arena, const char *, count);
    bool ok = copy->arguments && copy->launch.buffers && copy->names;
    for (uint32_t i = 0; ok && i < count; i++) {
        copy->names[i] = names ? copy_name(arena, names[i]) : "";
        ok = copy->names[i] != NULL;
    }
    for (size_t i = 0; ok && i < launch->buffer_count; i++)
        ok = copy_buffer(arena, &copy->launch.buffers[i]);
    return ok;
}

bool tt_sample_copy(TtSample *copy, const TtLaunch *launch, const char *const *names,
                    bool locations, TtError *error) {
    *copy = (TtSample){.launch = *launch, .is_bare = !names};
    copy->launch.module = copy->module = copy_module(launch, locations, error);
    if (!copy->module)
        return false;
    copy->launch.entry = copy->entry = copy->module->entries;
    if (copy_inputs(copy, launch, names))
        return true;
    tt_sample_free(copy);
    return tt_fail_memory(error);
}

void tt_sample_free(TtSample *sample) {
    tt_module_free(sample->module);
    *sample = (TtSample){0};
}

// Returns a copy of the array with room for one more item.
static void *grow(TtSample *sample, const void *items, size_t count, size_t item_size) {
    void *grown = tt_arena_alloc(&sample->module->arena, count + 1, item_size);
    if (grown && count)
        memcpy(grown, items, count * item_size);
    return grown;
}

typedef struct {
    const TtRegion *body;
    TtValue *moved;
} Move;

static bool follow_move(void *context, TtOp *op) {
    const Move *move = context;
    for (uint32_t i = 0; i < op->operand_count; i++) {
        uint32_t id = op->operands[i]->id;
        if (id < move->body->argument_count && op->operands[i] == &move->body->arguments[id])
            op->operands[i] = &move->moved[id];
    }
    return true;
}

TtValue *tt_sample_add_parameter(TtSample *sample, const char *name, const TtType *type,
                                 uint64_t bits) {
    TtRegion *body = &sample->entry->body;
    uint32_t count = body->argument_count;
    TtValue *parameters = grow(sample, body->arguments, count, sizeof *parameters);
    uint64_t *arguments = grow(sample, sample->arguments, count, sizeof *arguments);
    const char **names = grow(sample, (const void *)sample->names, count, sizeof *names);
    name = copy_name(&sample->module->arena, name);
    if (!parameters || !arguments || !names || !name || !type)
        return NULL;
    tt_region_walk(body, follow_move, &(Move){body, parameters});
    parameters[count] = (TtValue){.type = type, .name = name, .id = count};
    arguments[count] = bits;
    names[count] = name;
    body->arguments = parameters;
    body->argument_count++;
    sample->launch.arguments = sample->arguments = arguments;
    sample->names = names;
    return &parameters[count];
}

TtBuffer *tt_sample_add_buffer(TtSample *sample, const char *name, TtElement element,
                               size_t count) {
    TtLaunch *launch = &sample->launch;
    TtBuffer buffer = {.name = copy_name(&sample->module->arena, name),
                       .argument = (int)sample->entry->body.argument_count,
                       .element = element,
                       .rank = 1,
                       .shape = {(int64_t)count},
                       .count = count,
                       .bytes = count / 2 + count % 2};
    if (!tt_is_nibble(element) && !tt_size_mul(count, tt_format(element)->bytes, &buffer.bytes))
        return NULL;
    buffer.data = tt_arena_alloc(&sample->module->arena, buffer.bytes, 1);
    TtBuffer *buffers = grow(sample, launch->buffers, launch->buffer_count, sizeof *buffers);
    if (!buffer.name || !buffer.data || !buffers)
        return NULL;
    launch->buffers = buffers;
    buffers[launch->buffer_count] = buffer;
    return &buffers[launch->buffer_count++];
}

bool tt_sample_write(TtText *out, const TtSample *sample, TtCaseNotes notes, TtError *error) {
    notes.parameter_names = sample->names;
    if (!sample->is_bare)
        return tt_case_write(out, &sample->launch, &notes, error);
    if (notes.comment)
        tt_case_write_comment(out, notes.comment);
    tt_text_write(out, sample->module, &(TtPrintOptions){.locations = notes.locations});
    return !out->failed || tt_fail_memory(error);
}
