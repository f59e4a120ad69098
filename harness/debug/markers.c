#include "harness/debug/markers.h"

#include "ir/core/marker.h"

enum { MOST_FRAMES = 64 };

struct TiletestStop {
    const TtLaunch *launch;
    const TtStopRequest *request;
    TtRunResult result;
    const TtBlock *block;
    const TtOp *frames[MOST_FRAMES]; // the latest marker of each function, outermost first
    size_t frame_count;
    bool stepping;
};

// ---- Running ----

static void announce(TiletestStop *stop, TiletestStopReason reason) {
    stop->stepping = stop->request->on_stop(stop->request->context, stop, reason);
}

static void reach(TiletestStop *stop, const TtOp *marker, bool is_breakpoint) {
    size_t depth = tt_call_depth(marker);
    while (stop->frame_count && tt_call_depth(stop->frames[stop->frame_count - 1]) >= depth)
        stop->frame_count--;
    if (stop->frame_count < MOST_FRAMES)
        stop->frames[stop->frame_count++] = marker;
    if (is_breakpoint || stop->stepping)
        announce(stop, is_breakpoint ? TILETEST_AT_BREAKPOINT : TILETEST_AT_STATEMENT);
}

// A new iteration overwrites what the markers of the last one refer to.
static void leave_iteration(TiletestStop *stop, const TtOp *loop) {
    while (stop->frame_count && stop->frames[stop->frame_count - 1]->id > loop->id)
        stop->frame_count--;
}

static void drive(void *context, TtBlock *block) {
    TiletestStop *stop = context;
    size_t findings = stop->result.finding_count;
    stop->block = block;
    stop->frame_count = 0;
    for (const TtOp *op; (op = tt_block_next_op(block)) != NULL; tt_block_advance(block)) {
        const TtOp *loop = tt_block_starting_loop(block);
        if (loop)
            leave_iteration(stop, loop);
        TtMarkerKind kind = tt_op_marker(op);
        if (kind && kind != TT_MARKER_ASSIGNED)
            reach(stop, op, kind == TT_MARKER_BREAKPOINT);
    }
    const TtRunResult *result = &stop->result;
    if (result->finding_count > findings && result->findings[result->finding_count - 1].is_error)
        announce(stop, TILETEST_AT_FINDING);
}

static void after_write(void *context, const TtBlock *block, const TtOp *op, size_t lane,
                        size_t buffer, size_t offset, size_t bytes) {
    (void)block, (void)op, (void)lane;
    TiletestStop *stop = context;
    if (buffer == stop->request->watched_buffer && stop->request->watched_byte - offset < bytes)
        announce(stop, TILETEST_AT_WRITE);
}

bool tt_run_to_markers(const TtLaunch *launch, TtRunOptions options, const TtStopRequest *request,
                       TtError *error) {
    TiletestStop stop = {.launch = launch, .request = request};
    bool watches = request->watched_buffer != TILETEST_NO_BUFFER;
    options.observer = &(TtObserver){.context = &stop,
                                     .only_block = request->only_block,
                                     .drive = drive,
                                     .after_write = watches ? after_write : NULL};
    options.audits = true;
    bool ok = tt_interpret(launch, &options, &stop.result, error);
    tt_run_result_free(&stop.result);
    return ok;
}

// ---- Looking at a stop ----

const uint32_t *tiletest_stop_block(const TiletestStop *stop) {
    return tt_block_id(stop->block);
}

size_t tiletest_stop_frame_count(const TiletestStop *stop) {
    return stop->frame_count;
}

size_t tiletest_stop_marker(const TiletestStop *stop, size_t frame) {
    return frame < stop->frame_count ? tt_marker_number(stop->frames[frame]) : SIZE_MAX;
}

const void *tiletest_stop_value(const TiletestStop *stop, size_t frame, size_t index,
                                const char **type, size_t *rank, const int64_t **shape,
                                const uint32_t **bad) {
    if (frame >= stop->frame_count)
        return NULL;
    TtOperands operands = tt_op_operands(stop->frames[frame], TT_OPERAND_PRINTED);
    if (index >= operands.count)
        return NULL;
    const TtValue *value = operands.values[index];
    *type = tt_format(value->type->element)->name;
    *rank = (size_t)value->type->rank;
    *shape = value->type->shape;
    *bad = tt_block_poison(stop->block, value);
    return tt_block_tile(stop->block, value);
}

uint64_t tiletest_stop_buffer_address(const TiletestStop *stop, size_t buffer) {
    return buffer < stop->launch->buffer_count ? tt_buffer_address(stop->launch, buffer) : 0;
}
