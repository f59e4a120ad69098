// Several launches, with the caller's own work between them, judged as one against a reference.
#include <stdlib.h>
#include <string.h>

#include "harness/api/launch.h"
#include "harness/report/records.h"
#include "harness/run/run.h"

struct TiletestSequence {
    const char *name;
    TtBuffer *buffers; // with copies of their contents
    uintptr_t *homes;  // where the caller has each
    size_t buffer_count, buffer_capacity, home_capacity;
    TtSequenceStep *steps;
    size_t step_count, step_capacity;
    bool loses_bits;
    TtError mistake; // the first
    TtArena arena;
};

int tiletest_widen(const char *type, size_t count, const void *from, double *to) {
    TtBuffer buffer = {.data = (uint8_t *)from}; // only ever read
    if (!tt_element_named(type, strlen(type), &buffer.element) || !tt_is_float(buffer.element) ||
        count > INT64_MAX || !tt_buffer_set_shape(&buffer, 1, &(int64_t){(int64_t)count}))
        return 0;
    tt_widen_elements(&buffer, to);
    return 1;
}

TiletestSequence *tiletest_sequence_new(const char *name, TiletestReport **failure) {
    TiletestSequence *sequence = calloc(1, sizeof *sequence);
    if (sequence && (sequence->name = tt_arena_string(&sequence->arena, name, strlen(name))))
        return sequence;
    TtError error;
    tt_fail_memory(&error);
    tiletest_sequence_free(sequence);
    return tt_report_failure(failure, &error);
}

void tiletest_sequence_free(TiletestSequence *sequence) {
    if (!sequence)
        return;
    free(sequence->buffers);
    free(sequence->homes);
    free(sequence->steps);
    tt_arena_free(&sequence->arena);
    free(sequence);
}

static void *keep(TiletestSequence *sequence, const void *items, size_t count, size_t item_size) {
    void *copy = tt_arena_copy(&sequence->arena, items, count, item_size);
    if (!copy)
        tt_fail_memory(&sequence->mistake);
    return copy;
}

size_t tiletest_sequence_add_buffer(TiletestSequence *sequence, const char *name, const char *type,
                                    size_t rank, const int64_t *shape, const void *data) {
    size_t index = sequence->buffer_count;
    if (sequence->mistake.status != TT_OK)
        return index;
    TtBuffer buffer = {
        .name = keep(sequence, name, strlen(name) + 1, 1), .argument = -1, .data = (uint8_t *)data};
    if (!buffer.name || !tt_api_define_buffer(&buffer, type, rank, shape, &sequence->mistake))
        return index;
    buffer.data = keep(sequence, data, buffer.bytes, 1);
    if (TT_RESERVE(sequence->buffers, sequence->buffer_capacity, index + 1) &&
        TT_RESERVE(sequence->homes, sequence->home_capacity, index + 1)) {
        sequence->buffers[sequence->buffer_count++] = buffer;
        sequence->homes[index] = (uintptr_t)data;
    } else {
        tt_fail_memory(&sequence->mistake);
    }
    return index;
}

static void add_step(TiletestSequence *sequence, TtSequenceStep step) {
    if (TT_RESERVE(sequence->steps, sequence->step_capacity, sequence->step_count + 1))
        sequence->steps[sequence->step_count++] = step;
    else
        tt_fail_memory(&sequence->mistake);
}

// The buffer keeps a copy of its contents, unless it lies in one of the sequence's.
static TtSequencePlace place_buffer(TiletestSequence *sequence, TtBuffer *buffer) {
    uintptr_t address = (uintptr_t)buffer->data;
    buffer->name = keep(sequence, buffer->name, strlen(buffer->name) + 1, 1);
    for (size_t i = sequence->buffer_count; !tt_buffer_holds_addresses(buffer) && i-- > 0;) {
        size_t offset = address - sequence->homes[i], bytes = sequence->buffers[i].bytes;
        if (offset < bytes && buffer->bytes <= bytes - offset) {
            buffer->data = NULL;
            return (TtSequencePlace){i, offset};
        }
    }
    sequence->loses_bits |= buffer->count && tt_is_float(buffer->element);
    buffer->data = keep(sequence, buffer->data, buffer->bytes, 1);
    buffer->pointers = keep(sequence, buffer->pointers, buffer->pointer_count, sizeof(size_t));
    return (TtSequencePlace){TT_OWN_BUFFER, 0};
}

void tiletest_sequence_add_launch(TiletestSequence *sequence, TiletestLaunch *launch) {
    const TtLaunch *callers =
        sequence->mistake.status == TT_OK ? tt_api_enter(launch, &sequence->mistake) : NULL;
    if (!callers)
        return;
    size_t count = callers->buffer_count;
    TtLaunch own = *callers;
    own.arrays = NULL;
    own.arguments = keep(sequence, own.arguments, own.entry->body.argument_count, sizeof(uint64_t));
    own.buffers = keep(sequence, own.buffers, count, sizeof(TtBuffer));
    TtSequencePlace *places = TT_NEW(&sequence->arena, TtSequencePlace, count);
    if (!places)
        tt_fail_memory(&sequence->mistake);
    for (size_t i = 0; places && own.buffers && i < count; i++)
        places[i] = place_buffer(sequence, &own.buffers[i]);
    add_step(sequence,
             (TtSequenceStep){.launch = keep(sequence, &own, 1, sizeof own), .places = places});
    tt_api_leave(launch);
}

void tiletest_sequence_add_work(TiletestSequence *sequence, TiletestWork *work, void *context) {
    if (work)
        add_step(sequence, (TtSequenceStep){.work = work, .context = context});
    else
        sequence->loses_bits = true;
}

TiletestReport *tiletest_sequence_match(const TiletestSequence *sequence, TiletestSession *session,
                                        const void *const *references) {
    const TtConfig *config = &session->config;
    TtSequence whole = {sequence->buffers,    sequence->buffer_count, sequence->steps,
                        sequence->step_count, config->judge.run,      sequence->loses_bits};
    return tt_report_new(sequence->mistake.status == TT_OK
                             ? tt_sequence_match(&whole, sequence->name, references)
                             : tt_result_of_error(sequence->name, &sequence->mistake),
                         &config->style);
}
